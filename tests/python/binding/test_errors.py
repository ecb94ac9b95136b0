"""Where an exception goes, and what it does to the actor."""

import concurrent.futures
import gc
import pickle
import queue
import traceback
import weakref

import actorrt
import pytest
from support import CHECKED, Counter, held, wait_until

pytestmark = CHECKED


class Fragile(Counter, on_error="stop"): ...


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize(
    ("cls", "built_in"),
    [
        (actorrt.Cancelled, concurrent.futures.CancelledError),
        (actorrt.Closed, RuntimeError),
        (actorrt.Deadlock, RuntimeError),
        (actorrt.Exhausted, RuntimeError),
        (actorrt.Full, queue.Full),
        (actorrt.Inherited, RuntimeError),
        (actorrt.InvalidArgument, ValueError),
        (actorrt.NotFound, KeyError),
        (actorrt.Timeout, TimeoutError),
    ],
)
def test_each_error_is_also_a_standard_one(cls, built_in):
    error = pickle.loads(pickle.dumps(cls("why")))
    assert isinstance(error, actorrt.Error)
    assert isinstance(error, built_in)
    assert str(error) == "why"


def test_a_remote_error_has_a_type_name_and_a_message():
    error = pickle.loads(pickle.dumps(actorrt.RemoteError("std::range_error", "far")))
    assert (error.type_name, error.message) == ("std::range_error", "far")
    assert str(error) == "std::range_error: far"


@pytest.mark.parametrize(
    "make",
    [
        lambda: OSError(2, "missing"),
        lambda: ValueError("\0\ud800"),
        lambda: actorrt.Timeout("inner"),
        StopIteration,
        SystemExit,
        GeneratorExit,
        Unprintable,
    ],
)
def test_an_exception_reaches_the_caller_as_itself_and_the_actor_goes_on(make):
    counter, exception = Counter(), make()
    with pytest.raises(type(exception)) as caught:
        counter.fail(exception)
    assert caught.value is exception is counter.ask.fail(exception).exception()
    assert counter.add(1) == 1


def test_the_traceback_runs_from_the_caller_through_each_actor():
    with pytest.raises(ValueError, match="deep") as caught:
        Counter().run(Counter().fail, ValueError("deep"))
    assert [frame.name for frame in traceback.extract_tb(caught.tb)][1:] == ["run", "fail"]


def test_reading_a_failure_again_does_not_lengthen_its_traceback():
    future, lengths = Counter().ask.fail(KeyError()), set()
    for _ in range(3):
        with pytest.raises(KeyError) as caught:
            future.result()
        lengths.add(len(traceback.extract_tb(caught.tb)))
    assert lengths == {2}


def test_a_failed_tell_is_logged_with_its_traceback(log):
    actorrt.spawn(Counter, name="clicks").tell.fail(ValueError("one\ntwo"))
    first_line, rest = log.take("clicks").split("\n", 1)
    assert first_line.startswith("ERROR")
    assert r"ValueError: one\ntwo" in first_line
    assert "in fail" in rest


def test_a_failure_that_nobody_reads_is_logged(log):
    Counter().ask.fail(ValueError("unread"))
    log.take("unread")


def test_caught_exception_gets_the_failures_of_tells_only():
    class Careful(Counter):
        def caught_exception(self, exception):
            caught.append(exception)

    caught, careful, told = [], Careful(), ValueError()
    careful.tell.fail(told)
    careful.ask.fail(KeyError()).exception()
    assert caught == [told]


def test_a_failing_caught_exception_has_both_exceptions_logged(log):
    class Careless(Counter):
        def caught_exception(self, exception):
            raise KeyError("second")

    Careless().tell.fail(ValueError("first"))
    log.take("failed: 'ValueError: first")
    log.take("KeyError")


@pytest.mark.parametrize("hook", ["after_event", "on_stop"])
def test_a_failing_hook_is_logged(hook, log):
    counter = type("Hooked", (Counter,), {hook: lambda self: 1 / 0})()
    assert counter.add(1) == 1
    failure = actorrt.stop(counter).exception()
    assert isinstance(failure, ZeroDivisionError if hook == "on_stop" else type(None))
    log.take("ZeroDivisionError")


def test_on_error_stop_ends_the_actor_and_tells_the_others_why(log):
    fragile, exception = Fragile(), ValueError("fatal")
    with held(fragile):
        failed, queued = fragile.ask.fail(exception), fragile.ask.add(1)
    assert failed.exception() is exception is actorrt.monitor(fragile).exception()
    for call in (queued.result, lambda: fragile.add(1)):
        with pytest.raises(actorrt.Closed, match="fatal"):
            call()
    log.take("crashed")


def test_on_error_is_inherited_and_can_be_overridden(log):
    class Heir(Fragile, capacity=5): ...

    heir, sturdy = Heir(), actorrt.spawn(Heir, on_error="resume")
    for actor in (heir, sturdy):
        actor.ask.fail(ValueError()).exception()
    assert sturdy.add(1) == 1
    assert isinstance(actorrt.monitor(heir).exception(), ValueError)
    log.take("crashed")


def test_wrong_arguments_are_the_callers_mistake_and_no_crash(log):
    fragile = Fragile()
    with pytest.raises(TypeError, match="missing"):
        fragile.add()
    fragile.tell.add(1, tims=2)
    log.take("tims")
    assert fragile.add(1) == 1


class Falsy(Exception):
    def __bool__(self):
        return False


class Careless(actorrt.Actor):
    def plain(self):
        raise Falsy("spilt")

    async def awaiting(self):
        raise Falsy("spilt")


@pytest.mark.parametrize("method", ["plain", "awaiting"])
def test_an_unread_failure_is_logged_with_its_actor_method_and_traceback(method, log):
    getattr(actorrt.spawn(Careless, name="waiter").ask, method)()
    entry = log.take("nobody read")
    assert f'in method "{method}" of actor "waiter"' in entry
    assert 'raise Falsy("spilt")' in entry


@pytest.mark.parametrize("method", ["plain", "awaiting"])
def test_a_falsy_exception_is_raised_and_logged_like_any_other(method, log):
    careless = Careless()
    with pytest.raises(Falsy):
        getattr(careless, method)()
    getattr(careless.tell, method)()
    assert 'raise Falsy("spilt")' in log.take("failed")


def test_a_crashed_actor_is_collected_though_its_exception_leads_back_to_it(log):
    def crash():
        careless = actorrt.spawn(Careless, on_error="stop")
        with pytest.raises(Falsy):
            careless.plain()
        return weakref.ref(careless)

    proxy = crash()
    log.take("crashed")
    wait_until(lambda: gc.collect() is not None and proxy() is None)
