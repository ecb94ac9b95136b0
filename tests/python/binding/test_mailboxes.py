"""Urgent calls, and mailboxes that drop."""

import actorrt
import pytest
from support import CHECKED, PATIENCE, AsyncRunner, Runner, held

pytestmark = CHECKED


@pytest.fixture(params=["plain", "async", "supervised", "routed"])
def make(request):
    """Makes a runner with some options, behind one kind of proxy."""
    with actorrt.Supervisor() as supervisor:
        yield {
            "plain": lambda **options: actorrt.spawn(Runner, **options),
            "async": lambda **options: actorrt.spawn(AsyncRunner, **options),
            "supervised": lambda **options: supervisor.supervise(actorrt.spawn, Runner, **options),
            "routed": lambda **options: actorrt.Router([actorrt.spawn(Runner, **options)]),
        }[request.param]
    supervisor = None  # pytest keeps the function until after the check for leaks.


def test_urgent_calls_go_first_and_need_no_room(make):
    actor, order = make(capacity=1), []
    with held(actor):
        actor.tell.run(order.append, "ordinary")
        actor.tell(urgent=True).run(order.append, 1)
        answer = actor.ask(urgent=True).run(order.copy)
        actorrt.tell(actor.tell(urgent=True).run, order.append, 2)
    assert answer.result(PATIENCE) == [1]
    assert actor.run(order.copy) == [1, 2, "ordinary"]


@pytest.mark.parametrize(("overflow", "kept"), [("drop_oldest", [2, 3]), (" Drop-Newest", [0, 1])])
def test_a_full_mailbox_drops_and_fails_the_call_s_future(make, overflow, kept):
    actor = make(capacity=2, overflow=overflow)
    with held(actor):
        calls = [actor.ask.run(int, number) for number in range(4)]
    for number, call in enumerate(calls):
        if number in kept:
            assert call.result(PATIENCE) == number
        else:
            assert isinstance(call.exception(PATIENCE), actorrt.Full)


def test_a_dropped_tell_does_not_wait_and_a_try_is_told(make):
    actor, order = make(capacity=1, overflow="drop_newest"), []
    with held(actor):
        for number in range(3):
            actor.tell.run(order.append, number)
        with pytest.raises(actorrt.Full):
            actor.tell(timeout=0).run(order.append, "tried")
    actorrt.wait_till_caught_up(actor)
    assert order == [0]


def test_the_policy_is_a_class_keyword_that_subclasses_inherit():
    class Lossy(Runner, capacity=1, overflow="drop_oldest"):
        pass

    class Derived(Lossy, stop_timeout=1):
        pass

    actor, order = Derived(), []
    with held(actor):
        actorrt.tell_all(actor.run, [lambda n=n: order.append(n) for n in range(3)])
    actorrt.wait_till_caught_up(actor)
    assert order == [2]


def test_mistakes_are_named():
    with pytest.raises(actorrt.InvalidArgument, match="needs a capacity"):
        actorrt.spawn(Runner, overflow="drop_oldest")
    with pytest.raises(actorrt.InvalidArgument, match="overflow must be one of"):
        actorrt.spawn(Runner, capacity=1, overflow="drop")
    with pytest.raises(TypeError, match="one of after, every, timeout and urgent"):
        Runner().tell(urgent=True, after=1)
    with pytest.raises(TypeError, match="plain method"):
        actorrt.ask(Runner().ask(urgent=True).run, print)
