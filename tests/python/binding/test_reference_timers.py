"""A timer on a router or a supervised proxy behaves as one on a plain actor does."""

import threading
import time
import weakref
from pathlib import Path

import actorrt
import pytest
from actorrt import _native
from process import eventually, output_of, run
from support import BRIEF, CHECKED, NEVER, PATIENCE, Runner, held, wait_until

pytestmark = CHECKED
on_each_kind = pytest.mark.parametrize("kind", ["router", "supervised"])
supervisors = []


class Bounded(Runner, capacity=2):
    pass


@pytest.fixture(autouse=True)
def stop_supervisors(log):
    yield
    while supervisors:
        actorrt.stop(supervisors.pop()).result(PATIENCE)


def make(kind, cls=Runner):
    if kind == "router":
        return actorrt.Router([cls()])
    supervisors.append(actorrt.Supervisor())
    return supervisors[-1].supervise(cls)


@on_each_kind
def test_no_delay_queues_the_call_at_once(kind):
    target, seen = make(kind), []
    for number in range(0, 100, 2):
        target.tell(after=0).run(seen.append, number)
        target.tell.run(seen.append, number + 1)
    actorrt.stop(target).result(PATIENCE)
    assert seen == list(range(100))


@on_each_kind
def test_a_stop_runs_the_due_calls_that_had_no_room(kind):
    target, seen = make(kind, Bounded), []
    with held(target):
        timers = [target.tell(after=0.001).run(seen.append, number) for number in range(20)]
        time.sleep(BRIEF)
        assert timers.pop().cancel()
        stopped = actorrt.stop(target)
        assert not any(timer.cancel() for timer in timers)
    stopped.result(PATIENCE)
    assert seen == list(range(19))


@on_each_kind
def test_a_stop_drops_the_timers_and_refuses_new_ones(kind, log):
    target, argument = make(kind), threading.Event()
    timer, reference = target.tell(after=NEVER).run(id, argument), weakref.ref(argument)
    del argument
    actorrt.stop(target).result(PATIENCE)
    wait_until(lambda: reference() is None)
    assert not timer.cancel()
    log.allow("a timer was refused")
    for when in ({"after": 0}, {"after": NEVER}, {"every": NEVER}):
        with pytest.raises(actorrt.Closed):
            target.tell(**when).run(int)


@on_each_kind
def test_an_error_names_the_target(kind, log):
    log.allow("a timer was refused")
    with pytest.raises(actorrt.InvalidArgument, match=f'"{kind}( of)? Runner"'):
        make(kind).tell(every=0).run(int)


@on_each_kind
def test_a_simulation_leaves_an_outside_target_on_the_real_clock(kind):
    target, fired = make(kind), threading.Event()
    with actorrt.Simulation():
        target.tell(after=BRIEF).run(fired.set)
    assert fired.wait(PATIENCE)


def exit_with_slow_beats(kind):
    actorrt.set_exit_grace(NEVER)
    target, beats = make(kind), threading.Semaphore(0)
    target.tell(every=0.005).run(lambda: time.sleep(BRIEF) or beats.release())
    assert beats.acquire(timeout=PATIENCE)
    return target


@on_each_kind
def test_the_exit_does_not_wait_for_the_beats_of_a_slow_method(kind):
    run(exit_with_slow_beats, kind=kind)


def print_new_threads(kind):
    def names():
        return {
            it.read_text().rstrip("0123456789\n") for it in Path("/proc/self/task").glob("*/comm")
        }

    target, fired = make(kind), threading.Event()
    plain = Runner()
    plain.tell(after=0.001).run(fired.set)
    assert fired.wait(PATIENCE)
    # A thread names itself, which a busy machine may put off.
    eventually(lambda: "actorrt-signals" in names())
    before, fired = names(), threading.Event()
    target.tell(after=0.001).run(fired.set)
    assert fired.wait(PATIENCE)
    print(sorted(names() - before))


@on_each_kind
def test_a_timer_starts_no_native_workers(kind):
    assert output_of(print_new_threads, kind=kind) == ["[]"]


def end_only_python(kind):
    timer = make(kind).tell(after=NEVER).run(int)
    _native.finish(True, True)
    print(timer.cancel())


@on_each_kind
def test_an_embedding_hosts_exit_drops_the_timers(kind):
    assert run(end_only_python, kind=kind) == ("False\n", "")
