"""`tell(after=...)` and `tell(every=...)`, on an actor and on a reference to one."""

import queue
import threading
import time
import weakref
from datetime import timedelta

import actorrt
import pytest
from support import BRIEF, CHECKED, NEVER, PATIENCE, Counter, held, wait_until

pytestmark = CHECKED
on_any_proxy = pytest.mark.parametrize(
    "make", [Counter, lambda: actorrt.Router([Counter()])], ids=["actor", "router"]
)


@on_any_proxy
@pytest.mark.parametrize("delay", [BRIEF, timedelta(seconds=BRIEF)])
def test_a_timer_fires_once_never_early_and_keeps_its_actor_alive(make, delay):
    fired, start = queue.SimpleQueue(), time.monotonic()
    timer = make().tell(after=delay).run(lambda: fired.put(time.monotonic()))
    assert fired.get(timeout=PATIENCE) - start >= BRIEF
    assert isinstance(timer, actorrt.Timer)
    assert timer.cancel() is False


@on_any_proxy
def test_timers_fire_in_order_even_if_they_are_dropped(make):
    counter, fired = make(), queue.SimpleQueue()
    for number in range(50):
        counter.tell(after=BRIEF).run(fired.put, number)
    assert [fired.get(timeout=PATIENCE) for _ in range(50)] == list(range(50))


def test_a_delay_of_zero_or_less_queues_the_call_at_once():
    counter = Counter()
    counter.tell(after=0).add(1)
    counter.tell(after=-1).add(1, times=2)
    assert counter.add(0) == 3


def test_cancel_prevents_a_call_that_is_already_due():
    counter = Counter()
    with held(counter):
        timer = counter.tell(after=0).add(1)
        assert (timer.cancel(), timer.cancel()) == (True, False)
    assert counter.add(0) == 0


@on_any_proxy
def test_cancel_frees_the_arguments(make):
    argument = threading.Event()
    timer, reference = make().tell(after=NEVER).add(argument), weakref.ref(argument)
    del argument
    assert timer.cancel()
    wait_until(lambda: reference() is None)


@on_any_proxy
def test_a_repeating_timer_runs_until_it_is_cancelled(make):
    counter, beats = make(), threading.Semaphore(0)
    timer = counter.tell(every=0.001).run(beats.release)
    assert all(beats.acquire(timeout=PATIENCE) for _ in range(3))
    assert timer.cancel()
    assert not timer.cancel()


def test_a_repeating_timer_skips_the_beats_that_it_misses():
    counter = Counter()
    with held(counter):
        timer = counter.tell(every=0.001).add(1)
        actorrt.sleep(BRIEF)
        cancelled = counter.ask.run(timer.cancel)
    assert cancelled.result()
    assert counter.add(0) <= 1


def test_a_repeating_timer_outlives_a_failure():
    class Patient(Counter):
        def caught_exception(self, exception):
            failures.release()

    failures, patient = threading.Semaphore(0), Patient()
    patient.tell(every=0.001).run(lambda: 1 / 0)
    assert all(failures.acquire(timeout=PATIENCE) for _ in range(2))
    actorrt.stop(patient).result()


@on_any_proxy
def test_a_stop_ends_a_repeating_timer(make):
    counter, argument = make(), threading.Event()
    reference = weakref.ref(argument)
    counter.tell(every=0.001).run(id, argument)
    del argument
    actorrt.stop(counter).result()
    wait_until(lambda: reference() is None)


def test_a_stop_drops_timers_and_refuses_new_ones(log):
    counter = Counter()
    timer = counter.tell(after=NEVER).add(1)
    actorrt.wait_till_caught_up(counter)
    actorrt.stop(counter).result(PATIENCE)
    assert not timer.cancel()
    with pytest.raises(actorrt.Closed):
        counter.tell(after=0).add(1)
    log.allow("refused")


@on_any_proxy
@pytest.mark.parametrize("period", [0, -1])
def test_a_period_must_be_above_zero(make, period, log):
    log.allow("refused")
    with pytest.raises(actorrt.InvalidArgument):
        make().tell(every=period).add(1)


def test_options_that_do_not_fit_are_refused():
    counter = Counter()
    for misuse in (
        lambda: counter.tell(after=1, every=1),
        lambda: counter.tell(after=1)(timeout=1),
        lambda: counter.tell(after="soon"),
        lambda: counter.tell(1),
        lambda: counter.ask(after=1),
    ):
        with pytest.raises(TypeError):
            misuse()
