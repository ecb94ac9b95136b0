"""`ThreadPool` as an executor, with asyncio and actors, and at the ends of a process."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import gc
import os
import signal
import sys
import threading
import time
import weakref
from datetime import timedelta

import actorrt
import pytest
from actorrt import ThreadPool
from process import HAS_GIL, isolated, output_of, run
from support import BRIEF, CHECKED, NEVER, PATIENCE, AsyncRunner, Runner, on_a_loop, wait_until
from test_fork import in_child
from test_interrupt import interrupted

pytestmark = CHECKED


class Gate:
    """A task that runs until it is let go."""

    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    def __call__(self):
        self.entered.set()
        assert self.released.wait(PATIENCE)
        return "released"


class Thing:
    pass


@contextlib.contextmanager
def occupied(pool):
    """Keep one of the pool's threads in a task, whose future this gives."""
    gate = Gate()
    future = pool.submit(gate)
    assert gate.entered.wait(PATIENCE)
    try:
        yield future
    finally:
        gate.released.set()


@contextlib.contextmanager
def ending(**options):
    """A pool that leaves no task behind, even when a test fails."""
    pool = ThreadPool(**options)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)


@pytest.fixture
def pool(log):
    """It has one thread."""
    with ending(max_threads=1) as pool:
        # pytest keeps a fixture's value until after the check for leaked handles.
        yield weakref.proxy(pool)


@pytest.fixture
def others(log):
    """Threads that are not the library's."""
    with concurrent.futures.ThreadPoolExecutor(8) as others:
        yield others


def blocked(others, function, *args):
    """Start a call on another thread, and return its future once that thread stays asleep."""
    ids = []
    call = others.submit(lambda: (ids.append(threading.get_native_id()), function(*args))[1])
    wait_until(lambda: ids)
    sightings = 0

    def stays_asleep():
        nonlocal sightings
        with open(f"/proc/self/task/{ids[0]}/stat") as stat:
            sightings = sightings + 1 if stat.read().rpartition(")")[2].split()[0] == "S" else 0
        return sightings == 5

    wait_until(stays_asleep)
    assert not call.done()
    return call


def fail(exception):
    raise exception


# As an executor


def test_a_task_gets_its_arguments_and_runs_on_another_thread(pool):
    future = pool.submit(dict, [("a", 1)], fn=2, self=3, timeout=4)
    assert isinstance(pool, concurrent.futures.Executor)
    assert isinstance(future, concurrent.futures.Future)
    assert future.result(PATIENCE) == {"a": 1, "fn": 2, "self": 3, "timeout": 4}
    assert future.exception() is None
    assert pool.submit(threading.get_ident).result(PATIENCE) != threading.get_ident()


def test_a_future_tells_its_state(pool):
    def state(future):
        return future.running(), future.done(), future.cancelled()

    with occupied(pool) as first:
        second = pool.submit(int)
        assert state(first) == (True, False, False)
        assert state(second) == (False, False, False)
    second.result(PATIENCE)
    assert state(first) == state(second) == (False, True, False)


@pytest.mark.parametrize("kind", [ValueError, SystemExit, KeyboardInterrupt, actorrt.Closed])
def test_a_task_that_raises_fails_its_future_and_kills_no_thread(pool, kind):
    thread, failure = pool.submit(threading.get_native_id).result(PATIENCE), kind("mine")
    future = pool.submit(fail, failure)
    assert future.exception(PATIENCE) is failure
    with pytest.raises(kind) as raised:
        future.result()
    assert raised.traceback[-1].name == "fail"
    assert pool.submit(threading.get_native_id).result(PATIENCE) == thread


class FalsyError(Exception):
    def __len__(self):
        return 0


class UndecidedError(Exception):
    def __bool__(self):
        raise AssertionError("its truth was asked for")


class Failing:
    def __call__(self, exception):
        fail(exception)

    def __getattr__(self, name):
        raise KeyError(name)


def settle(pool):
    assert pool.wait(PATIENCE)
    # Without a GIL, what an idle thread has made is freed only by a collection.
    gc.collect()


@pytest.mark.parametrize(
    ("function", "name", "kind"),
    [
        (fail, "fail", ValueError),
        (functools.partial(fail), "fail", FalsyError),
        (Failing(), "Failing", ValueError),
    ],
    ids=["function", "partial", "object"],
)
def test_a_failure_that_nobody_reads_is_logged(log, function, name, kind):
    with ThreadPool(name="mine") as pool:
        pool.submit(function, kind("unread"))
        settle(pool)
    entry = log.take(f"nobody read the failure of {name}, a task of the pool 'mine'")
    assert f"{kind.__name__}: unread" in entry
    assert "in fail" in entry


def test_a_standard_wait_reads_no_failure(pool, log):
    future = pool.submit(int, "x")
    assert pool.wait(PATIENCE)
    assert concurrent.futures.wait([future], PATIENCE, "FIRST_EXCEPTION").done == {future}
    del future
    settle(pool)
    log.take("nobody read the failure of int")


def keep_failures(ending):
    pool = ThreadPool()
    sys.kept = read, _ = pool.submit(int, "read"), pool.submit(int, "unread")
    read.exception()
    pool.wait()
    if ending == "fork" and os.fork():
        os.wait()
    elif ending == "sigterm":
        sys.actor = Runner()
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait()


@pytest.mark.parametrize("ending", ["exit", "fork", "sigterm"])
def test_a_failure_that_is_unread_when_the_process_ends_is_logged_once(ending):
    _, err = run(keep_failures, ending=ending, status=-signal.SIGTERM * (ending == "sigterm"))
    assert err.count("nobody read") == err.count("ValueError") == 1
    assert "'unread'" in err


async def failure_of(start):
    try:
        await start()
    except Exception as failure:
        return failure


def raise_from_await(start):
    failure = asyncio.run(failure_of(start))
    if failure is not None:
        raise failure


WAYS_TO_READ = {
    "result": lambda pool, *call: pool.submit(*call).result(),
    "map": lambda pool, function, argument: list(pool.map(function, [argument])),
    "wait": lambda pool, *call: concurrent.futures.wait([pool.submit(*call)]).done.pop().result(),
    "as_completed": lambda pool, *call: next(
        concurrent.futures.as_completed([pool.submit(*call)])
    ).result(),
    "await": lambda pool, *call: raise_from_await(lambda: pool.submit(*call)),
    "run_in_executor": lambda pool, *call: raise_from_await(
        lambda: asyncio.get_running_loop().run_in_executor(pool, *call)
    ),
    "then": lambda pool, *call: pool.submit(*call).then(id).result(),
    "when_all": lambda pool, *call: actorrt.when_all([pool.submit(*call)]).result(),
    "method": lambda pool, *call: Runner().run(pool.submit, *call),
}


@pytest.mark.parametrize("kind", [FalsyError, UndecidedError])
@pytest.mark.parametrize("way", WAYS_TO_READ)
def test_a_failure_is_raised_whatever_its_truth_and_then_not_logged(pool, way, kind):
    with contextlib.suppress(kind):
        WAYS_TO_READ[way](pool, fail, kind())
        pytest.fail("nothing was raised")
    settle(pool)


def test_the_repr_of_a_future_names_a_falsy_failure(pool):
    future = pool.submit(fail, FalsyError())
    future.exception(PATIENCE)
    assert "raised FalsyError" in repr(future)


@pytest.mark.parametrize("wait", ["result", "exception"])
@pytest.mark.parametrize("timeout", [0, -1, BRIEF, timedelta(seconds=BRIEF)])
def test_a_wait_times_out_in_the_standard_way_and_cancels_nothing(pool, wait, timeout):
    with occupied(pool):
        future = pool.submit(abs, -1)
        with pytest.raises(concurrent.futures.TimeoutError):
            getattr(future, wait)(timeout)
    assert future.result(PATIENCE) == 1


def test_only_a_task_that_has_not_started_can_be_cancelled(pool):
    ran = []
    with occupied(pool) as running:
        queued = pool.submit(ran.append, 1)
        assert not running.cancel()
        assert queued.cancel()
        assert queued.cancel()
        with pytest.raises(concurrent.futures.CancelledError):
            queued.result(PATIENCE)
    assert running.result(PATIENCE) == "released"
    assert not running.cancel()
    assert concurrent.futures.wait([queued], PATIENCE).done == {queued}
    assert pool.wait(PATIENCE)
    assert ran == []


def test_cancelling_wakes_a_thread_that_waits_for_the_result(pool, others):
    with occupied(pool):
        future = pool.submit(int)
        waiter = blocked(others, future.result, PATIENCE)
        assert future.cancel()
        assert isinstance(waiter.exception(PATIENCE), concurrent.futures.CancelledError)


def test_callbacks_run_once_whatever_the_outcome(pool):
    seen = []
    with occupied(pool):
        futures = [pool.submit(int), pool.submit(fail, KeyError()), pool.submit(int)]
        for future in futures:
            future.add_done_callback(seen.append)
        futures[2].cancel()
    assert pool.wait(PATIENCE)
    futures[0].add_done_callback(seen.append)
    assert seen == [futures[2], futures[0], futures[1], futures[0]]
    assert isinstance(futures[1].exception(), KeyError)


def test_a_slow_callback_does_not_hold_up_the_result(pool, others):
    gate = Gate()
    with occupied(pool) as future:
        future.add_done_callback(lambda _: gate())
        waiter = blocked(others, future.result, PATIENCE)
    assert waiter.result(PATIENCE / 2) == "released"
    gate.released.set()


def test_a_task_sees_a_copy_of_its_submitters_context(pool):
    variable = contextvars.ContextVar("variable")
    variable.set("submitter's")
    pool.submit(variable.set, "task's").result(PATIENCE)
    assert pool.submit(variable.get).result(PATIENCE) == variable.get() == "submitter's"


def test_map_keeps_the_order_of_more_items_than_the_queue_holds():
    with ThreadPool(max_threads=4, queue_size=2) as pool:
        assert list(pool.map(pow, range(200), [2] * 200)) == [n * n for n in range(200)]


def test_map_raises_a_failure_in_its_place(pool):
    results = pool.map(int, ["1", "x", "3"])
    assert next(results) == 1
    with pytest.raises(ValueError, match="'x'"):
        next(results)


def test_map_times_out_and_cancels_the_rest(pool):
    ran = []
    with occupied(pool), pytest.raises(concurrent.futures.TimeoutError):
        next(pool.map(ran.append, range(3), timeout=BRIEF))
    assert pool.wait(PATIENCE)
    assert ran == []


def test_as_completed_gives_futures_as_they_end():
    gates = [Gate() for _ in range(3)]
    with ThreadPool(max_threads=3) as pool:
        futures = [pool.submit(gate) for gate in gates]
        completed = concurrent.futures.as_completed(futures, PATIENCE)
        for index in (2, 0, 1):
            gates[index].released.set()
            assert next(completed) is futures[index]


@pytest.mark.parametrize("until", ["FIRST_COMPLETED", "FIRST_EXCEPTION"])
def test_the_standard_wait_takes_its_futures_among_others(others, until):
    with ThreadPool(max_threads=2) as pool:
        with occupied(pool) as slow:
            failing = pool.submit_after(BRIEF, fail, KeyError())
            assert concurrent.futures.wait([slow, failing], PATIENCE, until) == ({failing}, {slow})
        futures = {slow, failing, others.submit(int)}
        assert concurrent.futures.wait(futures, PATIENCE).done == futures
    assert isinstance(failing.exception(), KeyError)


# Delays, priorities and bounds


@pytest.mark.parametrize("delay", [BRIEF, timedelta(seconds=BRIEF)])
def test_a_delayed_task_never_starts_early(pool, delay):
    start = time.monotonic()
    future = pool.submit_after(delay, lambda *, delay: time.monotonic() - delay, delay=start)
    assert future.result(PATIENCE) >= BRIEF


def test_a_delayed_task_holds_no_thread_and_cancelling_it_frees_its_place(pool):
    future = pool.submit_after(NEVER, int)
    assert pool.submit(abs, -1).result(PATIENCE) == 1
    assert (pool.queued_count, pool.delayed_count) == (0, 1)
    assert not pool.wait(BRIEF)
    assert future.cancel()
    assert pool.wait(PATIENCE)
    assert pool.delayed_count == 0
    assert concurrent.futures.wait([future], PATIENCE).done == {future}


@pytest.mark.parametrize(
    ("order", "expected"),
    [("mixed", "cab"), ("fifo", "abc"), ("priority", "bac"), ("delay", "abc")],
)
def test_the_order_decides_which_due_task_goes_first(order, expected):
    ran = []
    with ThreadPool(max_threads=1, order=order) as pool, occupied(pool):
        pool.schedule(ran.append, ["a"])
        pool.schedule(ran.append, ["b"], priority=1)
        pool.schedule(ran.append, ["c"], delay=0.001)
        actorrt.delay(BRIEF).result()
    assert "".join(ran) == expected


def test_schedule_copies_its_arguments(pool):
    args, kwargs = ["ff"], {"base": 16}
    with occupied(pool):
        future = pool.schedule(int, args, kwargs)
        args.clear()
        kwargs.clear()
    assert future.result(PATIENCE) == 255


@pytest.mark.parametrize("delay", [0, NEVER])
@pytest.mark.parametrize("timeout", [0, BRIEF])
def test_a_submit_to_a_full_queue_times_out_and_queues_nothing(delay, timeout):
    with ending(queue_size=1, delay_queue_size=1, start=False) as pool:
        pool.schedule(int, delay=delay)
        start = time.monotonic()
        with pytest.raises(actorrt.Timeout):
            pool.schedule(int, delay=delay, timeout=timeout)
        assert time.monotonic() - start >= timeout
        assert pool.queued_count + pool.delayed_count == 1


def test_a_submit_to_a_full_queue_waits_for_room(others):
    with ThreadPool(max_threads=1, queue_size=1) as pool:
        with occupied(pool):
            pool.submit(int)
            submitter = blocked(others, pool.submit, abs, -1)
        assert submitter.result(PATIENCE).result(PATIENCE) == 1


def test_a_task_never_waits_for_room_in_its_own_pool():
    with ThreadPool(max_threads=1, queue_size=1) as pool:
        futures = pool.submit(lambda: [pool.submit(abs, -n) for n in range(5)]).result(PATIENCE)
    assert [future.result() for future in futures] == [0, 1, 2, 3, 4]


def test_tasks_wait_for_start_and_none_is_no_bound():
    ran = []
    with ThreadPool(max_threads=1, queue_size=None, start=False) as pool:
        for n in range(1500):
            pool.schedule(ran.append, [n], timeout=0)
        assert not pool.wait(BRIEF)
        assert (ran, pool.thread_count, pool.queued_count) == ([], 0, 1500)
        pool.start()
        assert pool.wait(PATIENCE)
        assert ran == list(range(1500))


# Growth and settings


def test_it_grows_from_no_threads_to_the_maximum_and_back():
    with ThreadPool(min_threads=0, max_threads=3, keep_alive=BRIEF) as pool:
        for _ in range(2):
            assert pool.thread_count == 0
            with occupied(pool), occupied(pool), occupied(pool):
                extra = pool.submit(int)
                assert not concurrent.futures.wait([extra], BRIEF).done
                assert (pool.thread_count, pool.queued_count) == (3, 1)
            assert extra.result(PATIENCE) == 0
            wait_until(lambda: pool.thread_count == 0)


def test_growing_when_full_takes_a_submitter_that_has_waited():
    options = {"max_threads": 2, "queue_size": 1, "growth": "when_full", "scale_out": BRIEF}
    with ThreadPool(**options) as pool, occupied(pool):
        first = pool.submit(int)
        assert not concurrent.futures.wait([first], 2 * BRIEF).done
        assert pool.thread_count == 1
        assert pool.schedule(abs, [-1], timeout=PATIENCE).result(PATIENCE) == 1
        assert pool.thread_count == 2


def test_a_higher_maximum_starts_a_queued_task_and_a_lower_one_ends_none(pool):
    gate = Gate()
    with occupied(pool) as first:
        second = pool.submit(gate)
        pool.configure(max_threads=2)
        assert gate.entered.wait(PATIENCE)
        pool.configure(max_threads=1)
        gate.released.set()
    assert first.result(PATIENCE) == second.result(PATIENCE) == "released"
    wait_until(lambda: pool.thread_count == 1)


def test_idle_threads_follow_a_new_minimum_and_keep_alive():
    with ThreadPool(max_threads=4, keep_alive=None) as pool:
        pool.configure(min_threads=3)
        wait_until(lambda: pool.thread_count == 3)
        pool.configure(min_threads=0, keep_alive=timedelta(milliseconds=1))
        wait_until(lambda: pool.thread_count == 0)


def test_a_larger_queue_lets_a_blocked_submitter_in(others):
    with ending(queue_size=1, start=False) as pool:
        pool.submit(int)
        submitter = blocked(others, pool.submit, int)
        pool.configure(queue_size=2)
        submitter.result(PATIENCE)
        assert pool.queued_count == 2


def test_the_settings_are_a_copy_with_the_defaults_and_the_changes(pool):
    pool.configure(scale_out=1)
    pool.settings.clear()
    assert pool.settings == {
        "min_threads": 1,
        "max_threads": 1,
        "queue_size": 1000,
        "delay_queue_size": 1000,
        "keep_alive": 10,
        "scale_out": 1,
        "growth": "eager",
    }


def test_settings_that_are_changed_at_once_all_take_effect(pool, others):
    def count_up(setting):
        for size in range(1, 3000):
            pool.configure(**{setting: size})
            assert pool.settings[setting] == size

    with frequent_switches():
        list(others.map(count_up, ["queue_size", "delay_queue_size", "keep_alive"]))


BAD_SETTINGS = [
    ({"max_threads": 0}, actorrt.InvalidArgument, "maximum"),
    ({"max_threads": 4097}, actorrt.InvalidArgument, "4096"),
    ({"min_threads": 3, "max_threads": 2}, actorrt.InvalidArgument, "above the maximum"),
    ({"min_threads": -1}, actorrt.InvalidArgument, "min_threads"),
    ({"max_threads": 1.5}, TypeError, "max_threads"),
    ({"queue_size": -1}, actorrt.InvalidArgument, "queue_size"),
    ({"delay_queue_size": "1"}, TypeError, "delay_queue_size"),
    ({"keep_alive": "1"}, TypeError, "duration"),
    ({"scale_out": float("nan")}, ValueError, "NaN"),
    ({"growth": "lazy"}, actorrt.InvalidArgument, "'when_full'"),
    ({"workers": 2}, TypeError, "workers"),
]


@pytest.mark.parametrize(("settings", "kind", "message"), BAD_SETTINGS)
def test_a_bad_setting_is_refused_and_changes_nothing(pool, settings, kind, message):
    before = pool.settings
    with pytest.raises(kind, match=message):
        ThreadPool(**settings)
    with pytest.raises(kind, match=message):
        pool.configure(**settings)
    assert pool.settings == before


def test_the_order_is_checked_and_fixed(pool):
    with pytest.raises(actorrt.InvalidArgument, match="'fifo'"):
        ThreadPool(order="lifo")
    with pytest.raises(TypeError, match="'order' is not a setting"):
        pool.configure(order="fifo")


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({"delay": "1"}, TypeError),
        ({"delay": ""}, TypeError),
        ({"delay": float("nan")}, ValueError),
        ({"timeout": "1"}, TypeError),
        ({"priority": 0.5}, TypeError),
        ({"priority": 2**63}, OverflowError),
        ({"args": 1}, TypeError),
    ],
)
def test_a_bad_option_queues_nothing(options, kind):
    with ending(start=False) as pool:
        with pytest.raises(kind):
            pool.schedule(int, **options)
        assert pool.wait(0)


def test_what_cannot_be_called_fails_its_future(pool):
    assert isinstance(pool.submit(3).exception(PATIENCE), TypeError)


# Tasks that wait for tasks


@pytest.mark.parametrize("max_threads", [1, 3])
@pytest.mark.parametrize(
    "wait",
    [
        lambda future: future.result(),
        lambda future: future.result(PATIENCE),
        lambda future: concurrent.futures.wait([future], PATIENCE).done.pop().result(),
    ],
    ids=["result", "result with a timeout", "standard wait"],
)
def test_subtasks_complete_twenty_deep(max_threads, wait):
    def descend(depth):
        return depth and 1 + wait(pool.submit(descend, depth - 1))

    with ending(max_threads=max_threads, scale_out=0.002) as pool:
        assert pool.submit(descend, 20).result(PATIENCE) == 20
        wait_until(lambda: pool.thread_count <= max_threads)


def test_a_subtasks_callback_does_not_end_the_wait_for_its_parent(pool):
    gate = Gate()

    def parent():
        child = pool.submit(int)
        child.add_done_callback(id)
        child.result()
        return gate()

    future = pool.submit(parent)
    assert gate.entered.wait(PATIENCE)
    with pytest.raises(actorrt.Timeout):
        future.result(BRIEF)
    gate.released.set()
    assert future.result(PATIENCE) == "released"


def test_a_task_cannot_wait_for_its_pool_to_be_idle(pool):
    assert isinstance(pool.submit(pool.wait).exception(PATIENCE), actorrt.Deadlock)


# Ending


@pytest.mark.parametrize("start", [True, False])
def test_leaving_the_block_runs_every_task_and_refuses_more(start):
    ran = []
    with ThreadPool(max_threads=1, start=start, name="mine") as pool:
        pool.submit_after(BRIEF, ran.append, "delayed")
        pool.submit(ran.append, "queued")
    assert sorted(ran) == ["delayed", "queued"]
    assert pool.thread_count == 0
    with pytest.raises(RuntimeError, match="mine") as refusal:
        pool.submit(int)
    assert refusal.type is actorrt.Closed
    pool.shutdown()


def test_a_shutdown_that_does_not_wait_still_runs_the_queue(pool):
    with occupied(pool):
        queued = pool.submit(abs, -1)
        pool.shutdown(wait=False)
        assert not queued.done()
    assert queued.result(PATIENCE) == 1


@pytest.mark.parametrize("after_a_gentle_one", [False, True])
def test_cancel_futures_cancels_what_has_not_started_and_waits_for_the_rest(
    pool, others, after_a_gentle_one
):
    with occupied(pool) as running:
        dropped = {pool.submit(int), pool.submit_after(NEVER, int)}
        if after_a_gentle_one:
            pool.shutdown(wait=False)
        shutdown = blocked(others, lambda: pool.shutdown(cancel_futures=True))
        assert concurrent.futures.wait(dropped, PATIENCE).done == dropped
        assert all(future.cancelled() for future in dropped)
        assert not shutdown.done()
    shutdown.result(PATIENCE)
    assert running.result(0) == "released"


def test_futures_are_cancelled_by_the_time_that_shutdown_returns():
    for _ in range(20):
        pool = ThreadPool(start=False)
        futures = [pool.submit(int), pool.submit_after(NEVER, int)]
        pool.shutdown(wait=False, cancel_futures=True)
        assert all(future.cancelled() for future in futures)


@pytest.mark.parametrize("cancel_futures", [False, True])
def test_a_shutdown_wakes_blocked_submitters(others, cancel_futures):
    with ThreadPool(max_threads=1, queue_size=1) as pool, occupied(pool):
        pool.submit(int)
        submitters = [blocked(others, pool.submit, int) for _ in range(2)]
        pool.shutdown(wait=False, cancel_futures=cancel_futures)
        assert [type(it.exception(PATIENCE)) for it in submitters] == [actorrt.Closed] * 2


@pytest.mark.parametrize("cancel_futures", [False, True])
def test_a_task_may_shut_down_its_own_pool(pool, cancel_futures):
    with occupied(pool):
        stopper = pool.submit(pool.shutdown, cancel_futures=cancel_futures)
        later = pool.submit(int)
    assert stopper.result(PATIENCE) is None
    assert concurrent.futures.wait([later], PATIENCE).done
    assert later.cancelled() == cancel_futures


def test_a_task_may_drop_the_last_reference_to_its_pool():
    owner = [ThreadPool(max_threads=1)]
    reference = weakref.ref(owner[0])
    gate = Gate()
    futures = [owner[0].submit(task) for task in (gate, owner.clear, reference)]
    gate.released.set()
    assert [future.result(PATIENCE) for future in futures[:2]] == ["released", None]
    # Without a GIL it is this thread, which made the pool, that frees it.
    assert futures.pop().result(PATIENCE) is None or not HAS_GIL
    wait_until(lambda: reference() is None)


def test_a_pool_that_is_dropped_runs_its_tasks_and_ends_its_threads():
    thread = ThreadPool().submit_after(BRIEF, threading.get_native_id).result(PATIENCE)
    wait_until(lambda: not os.path.exists(f"/proc/self/task/{thread}"))


@pytest.mark.parametrize("cancel_futures", [False, True])
def test_under_racing_submits_cancels_and_shutdowns_a_task_runs_once_or_is_cancelled(
    others, cancel_futures
):
    def race():
        pool = ThreadPool(min_threads=0, max_threads=3, queue_size=4, delay_queue_size=4)
        accepted, ran, withdrawn = {}, [], set()

        def submit_until_refused():
            with contextlib.suppress(actorrt.Closed):
                while True:
                    key, count = object(), len(accepted)
                    accepted[key] = pool.submit_after(count % 2 * 0.0002, ran.append, key)
                    if count % 5 == 0 and accepted[key].cancel():
                        withdrawn.add(key)

        calls = [others.submit(submit_until_refused) for _ in range(4)]
        wait_until(lambda: len(accepted) > 50)
        calls += [others.submit(pool.shutdown, cancel_futures=it) for it in (False, cancel_futures)]
        for call in calls:
            call.result(PATIENCE)
        assert not concurrent.futures.wait(accepted.values(), PATIENCE).not_done
        cancelled = {key for key, future in accepted.items() if future.cancelled()}
        assert sorted(ran, key=id) == sorted(accepted.keys() - cancelled, key=id)
        assert cancelled >= withdrawn if cancel_futures else cancelled == withdrawn

    with frequent_switches():
        for _ in range(15):
            race()


@pytest.mark.parametrize("fate", ["run", "cancelled", "dropped"])
def test_a_future_does_not_keep_its_arguments(pool, fate):
    with occupied(pool):
        thing = Thing()
        reference, future = weakref.ref(thing), pool.submit(id, thing)
        del thing
        if fate == "cancelled":
            future.cancel()
        elif fate == "dropped":
            pool.shutdown(wait=False, cancel_futures=True)
    wait_until(lambda: reference() is None)


@pytest.mark.parametrize("awaited", [False, True])
@on_a_loop
async def test_a_failed_future_is_freed_without_the_collector(pool, awaited):
    gc.disable()
    try:
        futures = [pool.submit(int, "x")]
        reference = weakref.ref(futures[0])
        with contextlib.suppress(ValueError):
            await futures.pop() if awaited else futures.pop().result()
        wait_until(lambda: reference() is None)
    finally:
        gc.enable()


# With asyncio

each_way_to_await = pytest.mark.parametrize(
    "start",
    [
        lambda pool, *call: asyncio.ensure_future(pool.submit(*call)),
        lambda pool, *call: asyncio.get_running_loop().run_in_executor(pool, *call),
    ],
    ids=["await", "run_in_executor"],
)


@each_way_to_await
@on_a_loop
async def test_awaiting_gives_the_outcome_and_leaves_the_loop_free(pool, start):
    gate = Gate()
    waiting = start(pool, gate)
    await asyncio.sleep(0)
    gate.released.set()
    assert await waiting == "released"
    with pytest.raises(KeyError, match="mine"):
        await start(pool, fail, KeyError("mine"))


@each_way_to_await
@on_a_loop
async def test_cancelling_an_await_skips_a_queued_task(pool, start):
    ran = []
    with occupied(pool):
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(start(pool, ran.append, 1), BRIEF)
        await asyncio.sleep(0)
    await pool.submit(ran.append, 2)
    assert ran == [2]


@on_a_loop
async def test_cancelling_an_await_leaves_a_running_task_its_result(pool):
    with occupied(pool) as running:
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(running, BRIEF)
        assert running.running()
        with pytest.raises(actorrt.Timeout):
            running.result(0)
    assert await running == "released"


@each_way_to_await
@on_a_loop
async def test_dropping_a_task_cancels_its_await(pool, start):
    with occupied(pool):
        waiting = start(pool, int)
        await asyncio.sleep(0)
        pool.shutdown(wait=False, cancel_futures=True)
        await asyncio.wait([waiting])
    assert waiting.cancelled()


@on_a_loop
async def test_gather_and_as_completed_take_its_futures(pool):
    futures = [pool.submit_after(BRIEF, abs, -n) for n in range(3)]
    assert {await it for it in asyncio.as_completed(futures)} == {0, 1, 2}
    assert await asyncio.gather(*futures) == [0, 1, 2]


@pytest.mark.skipif(sys.version_info < (3, 11), reason="asyncio.wait wraps its arguments")
@on_a_loop
async def test_asyncio_wait_asks_for_a_wrapped_future_rather_than_hang(pool):
    future = pool.submit_after(BRIEF, int)
    with pytest.raises(TypeError, match="wrap_future"):
        await asyncio.wait([future], timeout=PATIENCE)
    done, _ = await asyncio.wait([asyncio.wrap_future(future)])
    assert done.pop().result() == 0


# With actors


def test_an_actor_takes_other_calls_while_it_awaits_a_task(pool):
    actor, gate = AsyncRunner(), Gate()

    async def hand_over():
        return await pool.submit(gate), actorrt.current()

    call = actor.ask.run_async(hand_over)
    assert gate.entered.wait(PATIENCE)
    assert actor.run(abs, -1) == 1
    gate.released.set()
    assert call.result(PATIENCE) == ("released", actor)


@pytest.mark.parametrize("end", [actorrt.stop, actorrt.kill])
def test_ending_an_actor_ends_its_await_and_not_the_task(pool, log, end):
    log.allow("killed")
    log.allow("cut off 2 suspended")
    actor, seen = actorrt.spawn(AsyncRunner, stop_timeout=BRIEF), []

    async def wait(future):
        seen.append("waiting")
        try:
            await future
        except actorrt.Closed:
            seen.append("closed")

    with occupied(pool) as running:
        queued = pool.submit(abs, -1)
        calls = [actor.ask.run_async(wait, future) for future in (running, queued)]
        wait_until(lambda: len(seen) == 2)
        end(actor).exception(PATIENCE)
        assert seen[2:] == ["closed"] * 2
    assert (running.result(PATIENCE), queued.result(PATIENCE)) == ("released", 1)
    for call in calls:
        call.exception(PATIENCE)


def test_stopping_a_reentrant_actor_ends_its_blocking_wait_and_not_the_task(pool, log):
    log.allow("cut off 1 suspended")
    actor = actorrt.spawn(Runner, reentrant=True, stop_timeout=BRIEF)
    with occupied(pool):
        queued = pool.submit(abs, -1)
        call = actor.ask.run(queued.result)
        assert actor.run(abs, -2) == 2
        assert isinstance(actorrt.stop(actor).exception(PATIENCE), actorrt.Timeout)
        assert isinstance(call.exception(PATIENCE), actorrt.Closed)
    assert queued.result(PATIENCE) == 1


def test_an_actor_and_a_task_that_block_on_each_other_get_deadlock(pool):
    actor = Runner()
    call = actor.ask.run(lambda: pool.submit(actor.run, int).result())
    assert isinstance(call.exception(PATIENCE), actorrt.Deadlock)


# Ctrl-C, exit and fork


@isolated
def test_ctrl_c_ends_each_wait_and_loses_no_task():
    pool, ran = ThreadPool(max_threads=1, queue_size=1), []
    with occupied(pool):
        queued = pool.submit(ran.append, "queued")
        with interrupted():
            pool.submit(ran.append, "interrupted")
        for wait in (queued.result, queued.exception, pool.wait, pool.shutdown):
            with interrupted():
                wait()
    pool.shutdown()
    assert queued.result(0) is None
    assert ran == ["queued"]


def leave_tasks_queued():
    pool = ThreadPool(max_threads=1)
    pool.submit(time.sleep, BRIEF)
    for n in range(3):
        pool.submit(print, n)
    return pool


def test_exit_runs_the_queued_tasks():
    assert output_of(leave_tasks_queued) == ["0", "1", "2"]


def leave_a_delayed_task():
    pool = ThreadPool()
    pool.submit_after(NEVER, print, "ran").add_done_callback(lambda it: print(it.cancelled()))
    return pool


def test_exit_cancels_a_task_that_is_not_due():
    assert run(leave_a_delayed_task)[0] == "True\n"


def leave_a_task_running():
    actorrt.set_exit_grace(BRIEF)
    pool, entered = ThreadPool(max_threads=1, name="stuck"), threading.Event()
    pool.submit(lambda: (entered.set(), time.sleep(NEVER)))
    pool.submit(print, "ran")
    entered.wait()
    return pool


def test_exit_gives_up_on_a_task_that_never_ends_and_names_its_pool():
    out, err = run(leave_a_task_running)
    assert out == ""
    assert "stuck" in err


def wait_after_the_runtime_gave_up():
    pool = ThreadPool(max_threads=1)
    with occupied(pool) as running:
        queued = pool.submit(int)
        with pytest.raises(actorrt.Timeout):
            actorrt.shutdown(BRIEF)
        with pytest.raises(concurrent.futures.CancelledError):
            queued.result(PATIENCE)
    print(running.result(PATIENCE))
    for refused in (lambda: pool.submit(int), ThreadPool):
        with pytest.raises(actorrt.Closed):
            refused()


def test_a_runtime_shutdown_that_gives_up_cancels_only_the_queued_tasks():
    assert run(wait_after_the_runtime_gave_up)[0] == "released\n"


def test_the_child_of_a_fork_makes_its_own_pools_and_leaves_the_parents_alone():
    prelude = "import warnings; warnings.simplefilter('ignore', DeprecationWarning)"
    assert run(fork_with_a_busy_pool, prelude=prelude) == ("ran\n", "")


def fork_with_a_busy_pool():
    pool = ThreadPool(max_threads=1)
    finished = pool.submit(abs, -1)

    def child():
        assert finished.result() == 1
        for use in (lambda: pool.submit(int), pool.wait, pool.shutdown, queued.result):
            with pytest.raises(actorrt.Inherited):
                use()
        with ThreadPool() as own:
            assert list(own.map(abs, [-1, -2])) == [1, 2]

    with occupied(pool):
        queued = pool.submit(print, "ran", flush=True)
        in_child(child)
    queued.result(PATIENCE)


def test_the_default_maximum_makes_room_for_the_minimum():
    least = (os.cpu_count() or 1) + 2
    with actorrt.ThreadPool(min_threads=least) as pool:
        assert pool.settings["max_threads"] == pool.thread_count == least


def test_an_actor_passes_its_proxy_to_a_task():
    class Sender(actorrt.Actor):
        def send(self, pool):
            return pool.submit(lambda a, *, b: (type(a), type(b)), self, b=self)

    with actorrt.ThreadPool() as pool:
        assert Sender().send(pool) == (actorrt.Proxy, actorrt.Proxy)


def test_a_pools_futures_combine_and_continue_like_the_others():
    with actorrt.ThreadPool() as pool:
        never = pool.submit_after(3600, abs, 0)
        assert actorrt.when_all([pool.submit(abs, -1), actorrt.delay(0)]).result() == [1, None]
        assert actorrt.when_any([never, pool.submit(abs, -1)]).result() == 1
        assert pool.submit(abs, -1).then(lambda n: pool.submit(abs, n - 3)).result() == 2
        assert isinstance(pool.submit(int, "x").then(abs).exception(), ValueError)
        chained = never.then(abs)
        assert never.cancel()
        assert isinstance(chained.exception(), actorrt.Cancelled)
