"""What a proxy offers, `self` as one, and the functions that take a method."""

import copy
import functools
import inspect
import pickle
import threading

import actorrt
import pytest
from support import CHECKED, Counter, Runner, held

pytestmark = CHECKED


def unwrapped(method):
    def wrapper(self):
        return method(self)

    return wrapper


class Varied(Runner):
    limit = 3

    def _private(self):
        return "private"

    def __mangled(self):
        return "mangled"

    @unwrapped
    def decorated(self):
        return "decorated"

    def inside(self, function):
        return function(self)

    def mangled_method(self):
        return self.__mangled

    @property
    def runner(self):
        return actorrt.current()

    @functools.cached_property
    def cached(self):
        return object()

    @staticmethod
    def static(n):
        return n

    @classmethod
    def named(cls):
        return cls.__name__

    partial = functools.partialmethod(inside, lambda _: "partial")


def test_calling_the_class_gives_a_proxy_that_passes_for_it():
    counter = Counter()
    assert type(counter) is actorrt.Proxy
    assert isinstance(counter, Counter)
    assert counter.__doc__ == "Keeps a total."
    assert "Counter" in repr(counter)


def test_a_proxy_lists_only_public_methods():
    counter = Counter()
    assert dir(counter) == ["add", "ask", "fail", "run", "tell"]
    assert dir(counter.tell) == dir(counter.ask) == ["add", "fail", "run"]


def test_methods_keep_their_signatures_and_docstrings():
    counter = Counter()
    for method in (counter.add, counter.tell.add, counter.ask.add):
        assert str(inspect.signature(method)) == "(n: int, *, times: int = 1) -> int"
        assert (method.__name__, method.__qualname__) == ("add", "Counter.add")
        assert method.__doc__ == "Add to the total."


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("static", ["n"]), ("named", []), ("partial", [])],
)
def test_other_kinds_of_method_keep_their_signatures(name, parameters):
    method = getattr(Varied(), name)
    assert list(inspect.signature(method).parameters) == parameters
    assert functools.wraps(method)(lambda: None).__name__ == name


def test_other_kinds_of_method_can_be_called():
    varied = Varied()
    assert (varied.static(1), varied.named(), varied.partial()) == (1, "Varied", "partial")


def test_a_method_may_dispatch_on_its_argument():
    # A local class, since the method's cache keeps instances alive in early releases of 3.13.
    class Sorter(actorrt.Actor):
        @functools.singledispatchmethod
        def kind(self, value):
            return "other"

        @kind.register
        def _(self, value: int):
            return "int"

    sorter = Sorter()
    assert (sorter.kind(1), sorter.kind("")) == ("int", "other")
    assert str(inspect.signature(sorter.kind)) == "(value)"


def test_a_property_is_read_by_the_actor():
    varied = Varied()
    assert varied.runner is varied
    assert varied.cached is varied.cached is varied.ask.cached().result()


@pytest.mark.parametrize("name", ["limit", "_private", "on_stop", "after_event", "__dict__"])
def test_a_proxy_hides_the_rest(name):
    varied = Varied()
    for view in (varied, varied.tell, varied.ask):
        assert not hasattr(view, name)


def test_state_cannot_be_read_or_written():
    counter = Counter()
    with pytest.raises(AttributeError, match="no state"):
        _ = counter.total
    with pytest.raises(AttributeError, match="total"):
        counter.total = 1
    with pytest.raises(AttributeError):
        del counter.total


def test_a_misspelt_method_fails_at_the_call_site():
    counter = Counter()
    for view in (counter, counter.tell, counter.ask, counter.tell(after=1)):
        with pytest.raises(AttributeError, match="did you mean 'add'"):
            view.addd(1)


def test_a_users_methods_may_be_named_like_the_packages_functions():
    names = ["stop", "kill", "send", "link", "name", "result"]
    cls = type("Own", (actorrt.Actor,), {name: lambda self, n=name: n for name in names})
    assert [getattr(cls(), name)() for name in names] == names


def test_self_leaves_an_actor_as_its_proxy():
    class Keeper(actorrt.Actor):
        def __init__(self, kept):
            self.kept = kept

        def kind(self):
            return type(self.kept)

    varied, other = Varied(), Runner()
    assert varied.inside(lambda self: self) is varied
    assert varied.inside(lambda self: other.run(type, self)) is actorrt.Proxy
    assert varied.inside(lambda self: Keeper(kept=self).kind()) is actorrt.Proxy

    promise = actorrt.Promise()
    varied.inside(promise.set_result)
    assert promise.future.result() is varied
    varied.inside(lambda self: actorrt.send(other, self))
    assert other.run(lambda: actorrt.receive() is varied)


def test_self_can_tell_and_ask_private_methods():
    varied = Varied()
    assert varied.inside(lambda self: self.ask._private()) == "private"
    assert varied.inside(lambda self: self.tell._private()) is None
    assert varied.inside(lambda self: self.tell(after=60)._private().cancel())


def test_proxies_and_their_methods_compare_by_actor():
    counter, other = Counter(), Counter()
    assert len({counter, copy.copy(counter), copy.deepcopy([counter])[0], other}) == 2
    assert len({counter.add, counter.add, counter.tell.add, other.add}) == 3
    assert counter != 0


def test_neither_a_proxy_nor_self_can_be_pickled():
    varied = Varied()
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(varied)
    with pytest.raises(TypeError, match="pickled"):
        varied.inside(pickle.dumps)


def test_a_method_is_reusable_and_keeps_its_actor_alive():
    add = Counter().ask.add
    assert [add(1).result(), add(1).result()] == [1, 2]


def test_the_functions_tell_and_ask_take_a_method():
    counter = Counter()
    assert actorrt.tell(counter.add, 2, times=2) is None
    assert actorrt.ask(counter.add, 1).result() == 5


@pytest.mark.parametrize(
    ("pick", "expected"),
    [
        (lambda self: self._private, "private"),
        (lambda self: self.mangled_method(), "mangled"),
        (lambda self: self.decorated, "decorated"),
    ],
)
def test_ask_takes_a_method_of_self_whatever_its_function_is_called(pick, expected):
    assert Varied().inside(lambda self: actorrt.ask(pick(self))) == expected


def test_ask_does_not_run_an_override_in_place_of_what_super_gives():
    class Doubler(Counter):
        def add(self, n):
            return n if n > 1 else actorrt.ask(super().add, 2 * n)

    with pytest.raises(TypeError, match="actor's method"):
        Doubler().add(1)


@pytest.mark.parametrize("function", [actorrt.tell, actorrt.ask])
@pytest.mark.parametrize("wrong", [print, Counter.add, [].append, None])
def test_the_functions_tell_and_ask_refuse_other_callables(function, wrong):
    with pytest.raises(TypeError, match="actor's method"):
        function(wrong)


def test_an_asynchronized_function_runs_as_a_message_from_any_thread():
    runner, futures = Runner(), []
    callback = runner.run(actorrt.asynchronize, lambda *, n: (actorrt.current(), n))
    thread = threading.Thread(target=lambda: futures.append(callback(n=1)))
    thread.start()
    thread.join()
    assert futures[0].result() == (runner, 1)


def test_asynchronize_finds_the_actor_of_a_method():
    varied = Varied()
    assert actorrt.asynchronize(varied.static)(1).result() == 1
    callback = varied.inside(lambda self: actorrt.asynchronize(self._private))
    assert callback().result() == "private"


def test_an_asynchronized_function_serves_as_any_other():
    runner = Runner()
    callback = actorrt.asynchronize(runner, lambda n: n + 1)
    assert list(inspect.signature(callback).parameters) == ["n"]
    assert actorrt.asynchronize(runner, callback)(1).result() == 2


def test_an_asynchronized_function_needs_no_room():
    counter = actorrt.spawn(Counter, capacity=1)
    callback = actorrt.asynchronize(counter.add)
    with held(counter):
        futures = [callback(1) for _ in range(3)]
    assert actorrt.when_all(futures).result() == [1, 2, 3]


def test_asynchronize_needs_a_function_and_an_actor():
    with pytest.raises(actorrt.InvalidArgument):
        actorrt.asynchronize(lambda: None)
    for arguments in [(), (Runner(),), (Runner(), 1), (1, print), (Runner(), print, print)]:
        with pytest.raises(TypeError):
            actorrt.asynchronize(*arguments)


def test_a_property_keeps_its_own_attribute_error():
    class Broken(actorrt.Actor):
        @property
        def size(self):
            raise AttributeError("from the property")

    with pytest.raises(AttributeError, match="from the property"):
        _ = Broken().size
