"""Setting an attribute of a proxy: a property's setter, or a mock."""

import functools
import gc
import weakref
from unittest import mock

import actorrt
import pytest
from support import CHECKED, PATIENCE, AsyncRunner, Counter, Runner, held, on_a_loop, wait_until

pytestmark = CHECKED


class Thermostat(Runner):
    def __init__(self):
        self._target = 20

    @property
    def target(self):
        return self._target

    @target.setter
    def target(self, degrees):
        assert actorrt.current() == self
        if degrees < 0:
            raise ValueError("too cold")
        self._target = degrees

    @target.deleter
    def target(self):
        self._target = None

    @property
    def model(self):
        return "T1"

    @functools.cached_property
    def serial(self):
        return 7


class Greeter(Runner):
    def greet(self, name):
        return f"hello, {name}"

    def greet_twice(self, name):
        return [self.greet(name), self.ask.greet(name)]


def test_a_setter_and_a_deleter_are_calls_that_wait_behind_the_earlier_ones():
    thermostat = Thermostat()
    with held(thermostat):
        before = thermostat.ask.target()
        setting = Runner().ask.run(setattr, thermostat, "target", 25)
        wait_until(lambda: actorrt.event_count(thermostat) == 3)
    setting.result(PATIENCE)
    thermostat.target += 1
    assert (before.result(), thermostat.target) == (20, 26)
    del thermostat.target
    assert thermostat.target is None


def test_a_setters_exception_reaches_the_caller():
    thermostat = Thermostat()
    with pytest.raises(ValueError, match="too cold"):
        thermostat.target = -1
    actorrt.stop(thermostat).result()
    with pytest.raises(actorrt.Closed):
        thermostat.target = 1


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("model", "has no setter"),
        ("serial", "has no setter"),
        ("_target", "only an actor's own methods"),
        ("taget", "only an actor's own methods"),
        ("run", "only a function or a mock"),
    ],
)
def test_what_cannot_be_set_is_refused_without_harm(name, cause):
    thermostat = actorrt.spawn(Thermostat, on_error="stop")
    with pytest.raises(AttributeError, match=cause):
        setattr(thermostat, name, 1)
    with pytest.raises(AttributeError):
        delattr(thermostat, name)
    assert thermostat.target == 20


def test_a_setter_passes_through_a_supervisor_but_not_a_router():
    with actorrt.Supervisor() as supervisor:
        thermostat = supervisor.supervise(Thermostat)
        thermostat.target = 5
        assert thermostat.target == 5
    with pytest.raises(AttributeError, match="only one worker"):
        actorrt.Router.of(Thermostat, 2).target = 5


@pytest.mark.parametrize("options", [{}, {"autospec": True}])
def test_a_mock_of_a_proxy_holds_for_that_actor_while_it_is_in_force(options):
    greeter, other = Greeter(), Greeter()
    with mock.patch.object(greeter, "greet", return_value="fake", **options) as fake:
        assert greeter.greet("Ada") == "fake"
        assert greeter.ask.greet("Bo").result() == "fake"
        greeter.tell.greet("Cy")
        actorrt.wait_till_caught_up(greeter)
        assert other.greet("Di") == "hello, Di"
    assert fake.call_args_list == [mock.call("Ada"), mock.call("Bo"), mock.call("Cy")]
    assert greeter.greet("Ada") == "hello, Ada"


def test_the_actors_own_calls_do_not_see_a_mock_of_its_proxy():
    greeter = Greeter()
    with mock.patch.object(greeter, "greet") as fake:
        plain, asked = greeter.greet_twice("Ada")
        assert plain == asked.result() == "hello, Ada"
    fake.assert_not_called()


def test_a_mock_that_raises_does_not_crash_the_actor():
    greeter = actorrt.spawn(Greeter, on_error="stop")
    with mock.patch.object(greeter, "greet", side_effect=KeyError), pytest.raises(KeyError):
        greeter.greet("Ada")
    assert greeter.greet("Ada") == "hello, Ada"


def test_mocks_nest_and_monkeypatch_undoes_its_own():
    greeter = Greeter()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(greeter, "greet", str.upper)
        with mock.patch.object(greeter, "greet", str.lower):
            assert greeter.greet("Ada") == "ada"
        assert greeter.greet("Ada") == "ADA"
    assert greeter.greet("Ada") == greeter.ask.greet("Ada").result() == "hello, Ada"


def test_tell_can_be_mocked_as_a_whole():
    counter = Counter()
    with mock.patch.object(counter, "tell") as tell:
        counter.tell.add(1)
    tell.add.assert_called_once_with(1)
    counter.tell.add(2)
    assert counter.add(0) == 2


def test_a_spy_reaches_the_method_in_each_form_of_call():
    counter = Counter()
    with mock.patch.object(counter, "add", wraps=counter.add) as spy:
        counter.tell.add(1)
        assert (counter.ask.add(2).result(), counter.add(4)) == (3, 7)
    assert spy.call_count == 3


@pytest.mark.parametrize("options", [{}, {"autospec": True}])
def test_a_mocked_method_can_be_given_to_tell_and_ask(options):
    greeter = Greeter()
    with mock.patch.object(greeter, "greet", return_value="fake", **options) as fake:
        actorrt.tell(greeter.greet, "Ada")
        assert actorrt.ask(greeter.greet, "Bo").result() == "fake"
    assert fake.call_args_list == [mock.call("Ada"), mock.call("Bo")]


@on_a_loop
async def test_the_mock_of_an_async_method_is_awaited():
    runner = AsyncRunner()
    with mock.patch.object(runner, "run_async", return_value=3) as fake:
        assert await runner.run_async(int) == await runner.ask.run_async(int) == 3
    assert fake.await_count == 2


def test_a_mock_that_refers_to_its_proxy_is_collected():
    greeter = Greeter()
    greeter.greet = lambda name, greeter=greeter: greeter
    gone = weakref.ref(greeter)
    del greeter
    wait_until(lambda: gc.collect() >= 0 and gone() is None)
