"""The names that an actor's class answers through `__getattr__`."""

import asyncio
import copy

import actorrt
import pytest
from support import CHECKED, PATIENCE, on_a_loop

pytestmark = CHECKED


class Shelf:
    size = 3

    def __init__(self):
        self.books = []

    def add(self, book, *, times=1):
        assert actorrt.current() is not None
        self.books += [book] * times
        return len(self.books)

    def lose(self):
        return self.catalogue

    def titles(self):
        yield from self.books

    async def count(self):
        await asyncio.sleep(0)
        return len(self.books)


class Facade(actorrt.Actor, on_error="stop"):
    limit = 10

    def __init__(self):
        self.shelf = Shelf()

    def __getattr__(self, name):
        assert actorrt.current() == self
        return getattr(self.shelf, name)


class AsyncFacade(Facade):
    async def open(self): ...


def test_a_method_from_getattr_runs_in_the_actor_in_each_form_of_call():
    facade = Facade()
    facade.tell.add("a")
    assert facade.ask.add("b", times=2).result() == 3
    assert facade.add("c") == actorrt.ask(facade.add, "d").result() - 1
    assert list(facade.titles()) == list("abbcd")


def test_any_other_value_is_read_like_a_property():
    assert Facade().size == 3


@on_a_loop
async def test_an_async_method_is_awaited():
    facade = AsyncFacade()
    assert await facade.ask.add("a") == await facade.count() == await facade.ask.count() == 1


def test_an_unknown_name_is_an_attribute_error_and_no_crash(log):
    facade = Facade()
    assert hasattr(facade, "add")
    assert not hasattr(facade, "burn")
    assert isinstance(facade.ask.burn().exception(), AttributeError)
    facade.tell.burn()
    log.take("burn")
    assert facade.add("a") == 1


def test_an_attribute_error_inside_a_method_is_still_a_crash(log):
    facade = Facade()
    with pytest.raises(AttributeError, match="catalogue"):
        facade.lose()
    assert actorrt.monitor(facade).exception(PATIENCE)
    log.take("catalogue")


@pytest.mark.parametrize("name", ["shelf", "limit", "_secret", "on_stop"])
def test_the_actors_state_and_private_names_stay_hidden(name):
    facade = Facade()
    assert not hasattr(facade, name)
    with pytest.raises(AttributeError):
        getattr(facade.ask, name)().result()
    assert facade.add("a") == 1


def test_a_callable_in_the_actors_state_cannot_be_called_by_name():
    class Keeper(Facade):
        def __init__(self):
            super().__init__()
            self.secret = lambda: pytest.fail("it was called")

    with pytest.raises(AttributeError):
        Keeper().ask.secret().result()


def test_it_passes_through_supervisors_routers_and_names():
    with actorrt.Supervisor() as supervisor:
        assert supervisor.supervise(Facade).add("a") == 1
    router = actorrt.Router.of(Facade, 2)
    assert [router.ask.add("a").result() for _ in range(4)] == [1, 1, 2, 2]
    assert router.size == 3


def test_pythons_own_probes_do_not_reach_it():
    class Anything(actorrt.Actor):
        def __getattr__(self, name):
            return lambda *args: (name, *args)

    anything = Anything()
    assert anything.find_by_colour("red") == ("find_by_colour", "red")
    assert not hasattr(anything, "__array__")
    assert copy.copy(anything) == anything
    actorrt.stop(anything).result()
