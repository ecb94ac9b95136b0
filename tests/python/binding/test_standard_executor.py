"""`ThreadPool` in the place of `ThreadPoolExecutor`, and standard futures in the place of ours."""

import concurrent.futures
import contextvars
import decimal
import gc
import itertools
import threading
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.thread import BrokenThreadPool

import actorrt
import pytest
from actorrt import ThreadPool
from actorrt._native import live_handles
from support import BRIEF, CHECKED, PATIENCE, AsyncRunner, Runner, wait_until
from test_pool import Gate, Thing, occupied

pytestmark = CHECKED


def test_the_standard_parameters_bring_the_standard_defaults():
    with ThreadPool(2) as pool:
        assert pool.thread_count == 0
        assert (pool.settings["max_threads"], pool.settings["keep_alive"]) == (2, None)
        with occupied(pool), occupied(pool):
            futures = [pool.submit(int, n) for n in range(3000)]
            assert (pool.thread_count, pool.queued_count) == (2, 3000)
    assert [it.result(0) for it in futures] == list(range(3000))


@pytest.mark.parametrize("name", ["max_workers", "thread_name_prefix", "initializer"])
def test_a_standard_parameter_counts_even_with_its_default_value(name):
    with ThreadPool(**{name: "" if "name" in name else None}) as pool:
        assert pool.settings["queue_size"] is None


def test_our_own_settings_still_apply_beside_them():
    with ThreadPool(max_workers=1, queue_size=1) as pool, occupied(pool):
        pool.submit(int)
        with pytest.raises(actorrt.Timeout):
            pool.schedule(int, timeout=0)


@pytest.mark.parametrize(
    ("settings", "error", "cause"),
    [
        ({"max_workers": 0}, ValueError, "max_workers must be greater than 0"),
        ({"max_workers": 1.5}, TypeError, "integer"),
        ({"initializer": 3}, TypeError, "initializer must be"),
        ({"max_workers": 1, "max_threads": 1}, TypeError, "only one"),
        ({"thread_name_prefix": "a", "name": "b"}, TypeError, "only one"),
        ({"initializer": int, "on_thread_start": int}, TypeError, "only one"),
    ],
)
def test_wrong_parameters_are_refused(settings, error, cause):
    with pytest.raises(error, match=cause):
        ThreadPool(**settings)


def test_each_thread_has_the_prefix_and_runs_the_initializer_first():
    local, both = threading.local(), threading.Barrier(2)

    def look(_):
        both.wait(PATIENCE)
        return threading.current_thread().name, local.token

    with ThreadPool(2, "fetcher-of-pages", setattr, (local, "token", 5)) as pool:
        seen = dict(pool.map(look, range(2)))
    assert list(seen.values()) == [5, 5]
    assert all(name.startswith("fetcher-of-pages") for name in seen)


def test_a_task_sees_its_initializers_variables_over_its_submitters():
    connection, request = contextvars.ContextVar("connection"), contextvars.ContextVar("request")

    def connect():
        connection.set("the thread's")
        decimal.getcontext().prec = 3

    def look():
        return connection.get(), request.get(), str(decimal.Decimal(1) / 3)

    connection.set("the submitter's")
    request.set(7)
    with ThreadPool(1, initializer=connect) as pool:
        assert pool.submit(look).result() == ("the thread's", 7, "0.333")


def test_an_initializer_that_fails_breaks_the_pool(log):
    gate = Gate()

    def fail():
        gate()
        raise OSError("no database")

    with ThreadPool(1, initializer=fail) as pool:
        futures = [pool.submit(pytest.fail, "it ran") for _ in range(3)]
        gate.released.set()
        for future in futures:
            with pytest.raises(BrokenThreadPool, match="no database"):
                future.result(PATIENCE)
        with pytest.raises(BrokenThreadPool):
            pool.submit(int)
    log.take("no database")


def test_the_first_task_has_begun_before_a_shutdown_can_cancel_it():
    for _ in range(20):
        pool = ThreadPool(1)
        future = pool.submit(int)
        pool.shutdown(cancel_futures=True)
        assert future.result(0) == 0


def test_a_buffered_map_reads_only_so_far_ahead():
    numbers = itertools.count()
    with ThreadPool(2) as pool:
        results = pool.map(pow, numbers, itertools.repeat(2), buffersize=3)
        assert list(itertools.islice(results, 4)) == [0, 1, 4, 9]
        assert next(numbers) == 7
        assert list(pool.map(max, [1, 5], [3, 4, 9], buffersize=8)) == [3, 5]


@pytest.mark.parametrize(("size", "error"), [(0, ValueError), (-1, ValueError), (2.0, TypeError)])
def test_a_wrong_buffersize_is_refused_at_once(size, error):
    with ThreadPool(1) as pool, pytest.raises(error, match="buffersize"):
        pool.map(str, [], buffersize=size)


def test_a_buffered_map_that_times_out_cancels_the_rest():
    with ThreadPool(1) as pool, occupied(pool):
        results = pool.map(pytest.fail, itertools.repeat("it ran"), timeout=BRIEF, buffersize=4)
        with pytest.raises(concurrent.futures.TimeoutError):
            next(results)
        assert pool.queued_count == 0


def test_a_buffered_map_raises_in_order_and_keeps_no_result():
    with ThreadPool(1) as pool:
        results = pool.map(lambda cls: cls(), [Thing, None], buffersize=1)
        first = weakref.ref(next(results))
        wait_until(lambda: gc.collect() >= 0 and first() is None)
        with pytest.raises(TypeError, match="not callable"):
            next(results)


def test_a_method_answers_with_the_outcome_of_a_standard_future():
    runner, later = Runner(), Future()
    answer = runner.ask.run(lambda: later)
    with ThreadPoolExecutor(1) as pool:
        assert runner.run(pool.submit, pow, 2, 5) == 32
        assert AsyncRunner().run_async(pool.submit, pow, 2, 3) == 8
        with pytest.raises(ValueError, match="invalid literal"):
            runner.run(pool.submit, int, "x")
    assert not answer.done()
    later.set_result("late")
    assert answer.result(PATIENCE) == "late"


def test_standard_futures_combine_with_ours():
    first, second = Future(), Future()
    both = actorrt.when_all([first, Runner().ask.run(int), second])
    either = actorrt.when_any([first, second])
    second.set_result(2)
    assert either.result(PATIENCE) == 1
    first.set_result(1)
    assert both.result(PATIENCE) == [1, 0, 2]
    assert actorrt.delay(0).then(lambda _: first).result(PATIENCE) == 1


def test_a_caller_that_gives_up_leaves_a_standard_future_to_the_others():
    runner, shared = Runner(), Future()
    impatient, patient = (runner.ask.run(lambda: shared) for _ in range(2))
    with pytest.raises(actorrt.Timeout):
        impatient.within(BRIEF).result()
    assert actorrt.when_all([shared]).cancel()
    late = actorrt.when_all([shared])
    shared.set_result(1)
    assert (patient.result(PATIENCE), late.result(PATIENCE)) == (1, [1])


def test_the_cancel_of_a_standard_future_reaches_its_caller():
    source = Future()
    answer = Runner().ask.run(lambda: source)
    assert source.cancel()
    wait_until(answer.cancelled)


def test_waits_that_have_ended_leave_nothing_on_a_standard_future():
    stopping = Future()

    def wait(rounds):
        for _ in range(rounds):
            assert actorrt.when_any([stopping, actorrt.delay(0)]).result(PATIENCE) == 1
            assert actorrt.when_all([stopping]).cancel()

    before = live_handles()
    wait(200)
    wait_until(lambda: live_handles() < before + 10)


def test_a_standard_future_is_kept_for_as_long_as_its_caller_waits():
    pending = weakref.WeakSet()
    runner = Runner()
    answer = runner.ask.run(lambda: pending.add(made := Future()) or made)
    actorrt.wait_till_caught_up(runner)
    gc.collect()
    assert len(pending) == 1
    with pytest.raises(actorrt.Timeout):
        answer.within(BRIEF).result()
    wait_until(lambda: gc.collect() >= 0 and not pending)
