"""Blocking waits inside an actor: reentrancy, exclusive sections, receive, conditions, deadlock."""

import threading
import time

import actorrt
import pytest
from support import BRIEF, CHECKED, NEVER, PATIENCE, Counter, Runner, held, wait_until

pytestmark = CHECKED


class Reentrant(Counter, reentrant=True): ...


def start_waiting(actor, wait, *args):
    """Return the future of a call that has begun."""
    began = threading.Event()
    future = actor.ask.run(lambda: began.set() or wait(*args))
    assert began.wait(PATIENCE)
    return future


def assert_takes_nothing(counter, wait, promise):
    waiting, later = start_waiting(counter, wait), counter.ask.add(1)
    with pytest.raises(actorrt.Timeout):
        later.result(BRIEF)
    promise.set_result("answer")
    assert (waiting.result(), later.result()) == ("answer", 1)


def test_a_waiting_actor_takes_nothing_by_default():
    promise = actorrt.Promise()
    assert_takes_nothing(Counter(), promise.future.result, promise)


def test_a_reentrant_actor_takes_calls_while_it_waits():
    counter, promise = Reentrant(), actorrt.Promise()
    waiting = start_waiting(counter, promise.future.result)
    assert counter.add(1) == 1
    with held(counter):
        promise.set_result("answer")
        with pytest.raises(actorrt.Timeout):
            waiting.result(BRIEF)
    assert waiting.result() == "answer"


def test_an_exclusive_section_keeps_calls_out_until_the_outermost_ends():
    promise = actorrt.Promise()

    def wait():
        with actorrt.exclusive():
            with actorrt.exclusive():
                pass
            return promise.future.result()

    assert_takes_nothing(Reentrant(), wait, promise)


def test_an_exception_ends_an_exclusive_section():
    counter = Reentrant()

    def recover():
        with pytest.raises(actorrt.Deadlock), actorrt.exclusive():
            counter.add(1)
        return counter.add(0)

    assert counter.run(recover) == 0


def test_some_waits_need_an_actor():
    for function in (actorrt.exclusive().__enter__, actorrt.receive, actorrt.receive_async):
        with pytest.raises(actorrt.InvalidArgument):
            function()


def test_sleep_is_never_short():
    start = time.monotonic()
    Runner().run(actorrt.sleep, BRIEF)
    assert time.monotonic() - start >= BRIEF


def test_a_kill_ends_a_sleep():
    runner = Runner()
    sleeping = start_waiting(runner, actorrt.sleep, NEVER)
    actorrt.kill(runner).result(PATIENCE)
    assert isinstance(sleeping.exception(), actorrt.Closed)


def test_the_stop_timeout_ends_the_sleep_of_a_reentrant_actor(log):
    counter = actorrt.spawn(Reentrant, stop_timeout=BRIEF)
    sleeping = start_waiting(counter, actorrt.sleep, NEVER)
    assert counter.add(1) == 1
    assert isinstance(actorrt.stop(counter).exception(PATIENCE), actorrt.Timeout)
    assert isinstance(sleeping.exception(), actorrt.Closed)
    log.take("stop timeout")


def test_receive_takes_the_oldest_match_and_leaves_the_rest():
    runner, item = Runner(), object()
    for value in (item, 1, None, 2):
        actorrt.send(runner, value)
    assert runner.run(actorrt.receive, lambda value: isinstance(value, int)) == 1
    assert [runner.run(actorrt.receive) for _ in range(3)] == [item, None, 2]


@pytest.mark.parametrize("receive", [actorrt.receive, actorrt.receive_async])
def test_receive_waits_for_a_value_or_times_out(receive):
    runner = Runner()
    with pytest.raises(actorrt.Timeout):
        runner.run(receive, None, BRIEF)
    waiting = start_waiting(runner, receive)
    actorrt.send(runner, "late")
    assert waiting.result() == "late"


@pytest.mark.parametrize("receive", [actorrt.receive, actorrt.receive_async])
def test_a_stop_ends_a_receive(receive):
    runner = Runner()
    waiting = start_waiting(runner, receive)
    actorrt.stop(runner).result(PATIENCE)
    assert isinstance(waiting.exception(), actorrt.Closed)
    with pytest.raises(actorrt.Closed):
        actorrt.send(runner, 1)


def test_a_value_that_makes_the_predicate_raise_is_left(log):
    runner = Runner()
    actorrt.send(runner, "text")
    actorrt.send(runner, 20)
    assert runner.run(actorrt.receive, lambda value: value > 10) == 20
    assert runner.run(actorrt.receive) == "text"
    log.take("TypeError")


def test_a_timeout_in_place_of_the_predicate_is_refused():
    with pytest.raises(TypeError, match="predicate"):
        Runner().run(actorrt.receive, 5)


def test_a_value_that_is_never_received_is_logged(log):
    runner = actorrt.spawn(Runner, name="deaf")
    actorrt.send(runner, 1)
    actorrt.stop(runner).result()
    log.take("deaf")


def test_a_signal_wakes_the_oldest_waiter_and_a_broadcast_the_rest():
    condition, counter = actorrt.Condition(), Reentrant()
    waiters = [counter.ask.run(condition.wait) for _ in range(3)]
    assert counter.run(condition.signal) is True
    assert actorrt.when_any(waiters).result() == 0
    assert counter.run(condition.broadcast) == 2
    assert actorrt.when_all(waiters).result() == [None] * 3


def test_a_signal_is_not_kept_or_spent_on_a_wait_that_has_ended():
    condition = actorrt.Condition()
    assert condition.signal() is False
    with pytest.raises(actorrt.Timeout):
        condition.wait(BRIEF)
    assert isinstance(condition.wait_async(BRIEF).exception(), actorrt.Timeout)
    assert condition.wait_async().cancel()
    runner = Runner()
    killed = start_waiting(runner, condition.wait)
    actorrt.kill(runner).result()
    assert isinstance(killed.exception(), actorrt.Closed)
    assert condition.broadcast() == 0


@pytest.mark.parametrize(
    "wait",
    [
        lambda me: me.add(1),
        lambda me: me.ask.add(1).result(NEVER),
        lambda me: actorrt.stop(me).result(),
        lambda me: actorrt.when_all([me.ask.add(1)]).result(),
        actorrt.wait_till_caught_up,
    ],
)
def test_waiting_for_oneself_is_a_deadlock(wait):
    counter = Counter()
    with pytest.raises(actorrt.Deadlock, match="Counter"):
        counter.run(wait, counter)


def test_a_cycle_of_waits_names_its_actors_and_leaves_them_working():
    ping, pong = (actorrt.spawn(Counter, name=name) for name in ("ping", "pong"))
    with pytest.raises(actorrt.Deadlock, match=r"ping.*pong|pong.*ping"):
        ping.run(pong.run, ping.add, 1)
    assert ping.run(pong.add, 1) == 1


def test_a_reentrant_actor_breaks_the_cycle():
    ping, pong = Reentrant(), Counter()
    assert ping.run(pong.run, ping.add, 1) == 1


def test_a_signal_carries_its_value():
    condition, parcel = actorrt.Condition(), object()
    assert not condition.signal("not kept")
    blocked = Runner().ask.run(condition.wait)
    wait_until(lambda: condition.signal(parcel))
    assert blocked.result(PATIENCE) is parcel
    waits = [condition.wait_async() for _ in range(3)]
    condition.signal()
    assert condition.broadcast(parcel) == 2
    assert [it.result(0) for it in waits] == [None, parcel, parcel]


def test_an_actor_that_signals_itself_as_the_value_gives_its_proxy():
    class Announcer(actorrt.Actor):
        def announce(self, condition):
            condition.signal(self)

    condition, announcer = actorrt.Condition(), Announcer()
    wait = condition.wait_async()
    announcer.announce(condition)
    assert type(wait.result(0)) is type(announcer)


def test_a_signal_that_is_passed_over_keeps_its_value():
    condition = actorrt.Condition()
    first, second = condition.wait_async(), condition.wait_async()
    assert actorrt.when_any([actorrt.delay(0), first]).result(PATIENCE) == 0
    condition.signal("parcel")
    del first
    assert second.result(PATIENCE) == "parcel"
