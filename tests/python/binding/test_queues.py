"""Task queues, by themselves and as a pool's."""

import concurrent.futures
import contextlib
import queue
import threading
import time
import weakref
from datetime import timedelta
from functools import partial

import actorrt
import pytest
from actorrt import DelayQueue, FifoQueue, MixedQueue, PriorityQueue, Task, TaskQueue, ThreadPool
from process import isolated
from support import BRIEF, CHECKED, NEVER, PATIENCE, wait_until
from test_interrupt import interrupted

pytestmark = CHECKED

each_queue = pytest.mark.parametrize("kind", [FifoQueue, PriorityQueue, DelayQueue, MixedQueue])


class Stack(TaskQueue):
    def __init__(self, size=0):
        self.tasks = queue.LifoQueue(size)

    def push(self, task, timeout=None):
        self.tasks.put(task, timeout=timeout)

    def pop(self, timeout=None):
        return self.tasks.get(timeout=timeout)

    def clear(self):
        with contextlib.suppress(queue.Empty):
            while True:
                self.tasks.get_nowait()


def run_due(tasks):
    with contextlib.suppress(actorrt.Timeout):
        while True:
            tasks.pop(0).run()


def test_a_task_runs_at_most_once_due_or_not():
    ran = []
    task = Task(lambda: ran.append(threading.get_ident()), delay=NEVER)
    assert [task.run(), task.run()] == [True, False]
    assert ran == [threading.get_ident()]


def test_a_task_tells_its_priority_and_remaining_delay():
    plain, special = Task(int), Task(int, delay=timedelta(seconds=NEVER), priority=-7)
    assert (plain.priority, plain.remaining_delay) == (0, 0)
    assert special.priority == -7
    assert NEVER - PATIENCE < special.remaining_delay <= NEVER


def test_a_tasks_exception_is_logged(log):
    assert Task(partial(int, "bad")).run()
    assert "ValueError" in log.take("'bad'")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [(FifoQueue, "abcd"), (PriorityQueue, "cbad"), (DelayQueue, "bcda"), (MixedQueue, "abcd")],
)
def test_each_queue_has_its_order(kind, expected):
    tasks, ran = kind(), []
    while True:
        delayed = Task(partial(ran.append, "a"), delay=BRIEF)
        tasks.push(delayed)
        for name, priority in (("b", 0), ("c", 1), ("d", -1)):
            tasks.push(Task(partial(ran.append, name), priority=priority))
        if delayed.remaining_delay > 0:
            break
        tasks.clear()  # The machine stalled, so that the first was not the last to be due.
    wait_until(lambda: delayed.remaining_delay == 0)
    run_due(tasks)
    assert "".join(ran) == expected


def test_a_mixed_queue_puts_a_due_delayed_task_ahead_of_earlier_ones():
    tasks, ran = MixedQueue(), []
    tasks.push(Task(partial(ran.append, "plain")))
    tasks.push(delayed := Task(partial(ran.append, "delayed"), delay=0.001))
    wait_until(lambda: delayed.remaining_delay == 0)
    run_due(tasks)
    assert ran == ["delayed", "plain"]


@each_queue
def test_pop_waits_until_a_task_is_due_and_passes_over_the_rest(kind):
    tasks, start = kind(), time.monotonic()
    tasks.push(Task(int, delay=NEVER, priority=2))
    tasks.push(Task(int, delay=BRIEF, priority=1))
    assert tasks.pop(PATIENCE).priority == 1
    assert time.monotonic() - start >= BRIEF
    with pytest.raises(actorrt.Timeout):
        tasks.pop(timedelta(milliseconds=1))


@each_queue
def test_push_times_out_on_a_full_queue_and_the_task_can_be_pushed_again(kind):
    tasks, refused = kind(1), Task(int)
    tasks.push(Task(int))
    with pytest.raises(actorrt.Timeout):
        tasks.push(refused, BRIEF)
    tasks.pop(0)
    tasks.push(refused, 0)
    assert tasks.pop(0).run()
    assert not refused.run()


def test_a_mixed_queue_bounds_its_delayed_tasks_apart():
    tasks = MixedQueue(size=None, delay_size=1)
    tasks.push(Task(int, delay=NEVER), 0)
    for _ in range(1500):
        tasks.push(Task(int), 0)
    with pytest.raises(actorrt.Timeout):
        tasks.push(Task(int, delay=NEVER), 0)


@each_queue
def test_clear_frees_the_tasks_and_makes_room(kind):
    tasks, function = kind(1), partial(int)
    reference = weakref.ref(function)
    tasks.push(Task(function))
    del function
    tasks.clear()
    wait_until(lambda: reference() is None)
    tasks.push(Task(int, priority=1), 0)
    assert tasks.pop(0).priority == 1


@each_queue
def test_racing_threads_pass_each_task_once_through_a_small_queue(kind):
    tasks, ran = kind(2), []

    def produce(first):
        for n in range(first, first + 200):
            tasks.push(Task(partial(ran.append, n)), PATIENCE)

    def consume():
        for _ in range(200):
            assert tasks.pop(PATIENCE).run()

    with concurrent.futures.ThreadPoolExecutor(6) as threads:
        calls = [threads.submit(produce, first) for first in (0, 200, 400)]
        calls += [threads.submit(consume) for _ in range(3)]
    assert [call.result() for call in calls] == [None] * 6
    assert sorted(ran) == list(range(600))


@pytest.mark.parametrize(
    ("mistake", "kind", "message"),
    [
        (lambda: Task(3), TypeError, "function"),
        (lambda: Task(int, delay="1"), TypeError, "duration"),
        (lambda: FifoQueue(-1), actorrt.InvalidArgument, "size"),
        (lambda: MixedQueue(1, 0.5), TypeError, "delay_size"),
        (lambda: FifoQueue().push(int), TypeError, "Task"),
        (lambda: FifoQueue().pop(float("nan")), ValueError, "NaN"),
        (lambda: ThreadPool(queue=queue.Queue()), TypeError, "TaskQueue"),
        (lambda: ThreadPool(queue=FifoQueue), TypeError, "TaskQueue"),
        (TaskQueue, TypeError, "abstract"),
    ],
)
def test_bad_input_is_refused(mistake, kind, message):
    with pytest.raises(kind, match=message):
        mistake()


@isolated
def test_ctrl_c_ends_a_push_or_a_pop_which_then_moves_no_task():
    tasks = FifoQueue(1)
    with interrupted():
        tasks.pop()
    tasks.push(Task(int, priority=1))
    with interrupted():
        tasks.push(Task(int, priority=2))
    assert tasks.pop(0).priority == 1
    with pytest.raises(actorrt.Timeout):
        tasks.pop(0)


# As a pool's queue


@pytest.mark.parametrize(
    ("kind", "expected"), [(FifoQueue, [1, 3, 2]), (PriorityQueue, [3, 2, 1]), (Stack, [2, 3, 1])]
)
def test_a_pool_follows_the_order_of_its_queue(kind, expected):
    ran = []
    with ThreadPool(max_threads=1, queue=kind(), start=False) as pool:
        for n in (1, 3, 2):
            pool.schedule(ran.append, [n], priority=n)
        assert pool.queued_count == 3
        pool.start()
    assert ran == expected


def test_a_pool_calls_the_overrides_of_a_ready_made_queue():
    priorities = []

    class Watched(PriorityQueue):
        def push(self, task, timeout=None):
            priorities.append(task.priority)
            super().push(task, timeout)

    with ThreadPool(queue=Watched()) as pool:
        assert pool.schedule(abs, [-1], priority=5).result(PATIENCE) == 1
    assert priorities == [5]


def test_a_task_that_a_queue_gives_early_waits_until_it_is_due():
    start = time.monotonic()
    with ThreadPool(queue=Stack()) as pool:
        assert pool.submit_after(BRIEF, time.monotonic).result(PATIENCE) - start >= BRIEF


@pytest.mark.parametrize("kind", [Stack, FifoQueue])
def test_the_size_of_a_pools_queue_holds_submitters_back(kind):
    with ThreadPool(max_threads=2, queue=kind(1), start=False) as pool:
        pool.submit(int)
        with pytest.raises(actorrt.Timeout):
            pool.schedule(int, timeout=BRIEF)
        assert pool.queued_count == 1
        pool.start()
        assert list(pool.map(abs, range(50))) == list(range(50))


def test_cancel_futures_empties_a_users_queue():
    stack = Stack()
    pool = ThreadPool(queue=stack, start=False)
    futures = [pool.submit(int), pool.submit_after(NEVER, int)]
    pool.shutdown(cancel_futures=True)
    assert all(future.cancelled() for future in futures)
    assert stack.tasks.empty()


def test_subtasks_complete_twenty_deep_through_a_users_queue():
    def descend(depth):
        return depth and 1 + pool.submit(descend, depth - 1).result()

    with ThreadPool(max_threads=1, queue=Stack(), scale_out=0.002) as pool:
        assert pool.submit(descend, 20).result(PATIENCE) == 20


def test_a_task_that_a_queue_drops_is_cancelled_and_logged(log):
    class Choosy(Stack):
        def push(self, task, timeout=None):
            if task.priority >= 0:
                super().push(task, timeout)

    with ThreadPool(queue=Choosy()) as pool:
        dropped = pool.schedule(int, priority=-1)
        assert concurrent.futures.wait([dropped], PATIENCE).done
        assert dropped.cancelled()
        assert pool.submit(abs, -1).result(PATIENCE) == 1
    log.take("dropped")


@pytest.mark.parametrize("kind", [KeyError, SystemExit, actorrt.Closed, actorrt.Cancelled])
def test_an_exception_from_push_reaches_the_submitter_and_no_later_one(kind):
    class Broken(Stack):
        def push(self, task, timeout=None):
            raise kind("no push")

    with ThreadPool(queue=Broken()) as pool:
        with pytest.raises(kind, match="no push") as raised:
            pool.submit(int)
        assert raised.traceback[-1].name == "push"
        assert pool.wait(PATIENCE)
    with pytest.raises(actorrt.Closed, match="has stopped"):
        pool.submit(int)


@pytest.mark.parametrize(
    ("pop", "complaint"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: "a task", "TypeError")]
)
def test_a_broken_pop_is_logged_and_the_task_still_runs(log, pop, complaint):
    class Broken(Stack):
        def pop(self, timeout=None):
            return pop()

    with ThreadPool(max_threads=1, queue=Broken()) as pool:
        assert pool.submit(abs, -1).result(PATIENCE) == 1
    log.take(complaint)


def test_a_pool_lets_go_of_its_queue():
    stack = Stack()
    reference = weakref.ref(stack)
    with ThreadPool(queue=stack) as pool:
        pool.submit(int)
    del stack, pool
    wait_until(lambda: reference() is None)


@isolated
def test_ctrl_c_ends_a_submit_that_waits_in_a_users_queue():
    class Full(Stack):
        def push(self, task, timeout=None):
            time.sleep(PATIENCE)

    with ThreadPool(queue=Full()) as pool:
        with interrupted():
            pool.submit(int)
        assert pool.wait(PATIENCE)


def test_a_worker_that_waits_on_a_built_in_queue_lets_go_of_the_gil():
    tasks = actorrt.FifoQueue()
    with actorrt.ThreadPool(queue=tasks, start=False) as pool:
        future = pool.submit(abs, -1)
        task = tasks.pop()
        pool.start()
        # The worker now polls for a task that only this thread can give back.
        while pool.queued_count:
            pass
        tasks.push(task)
        assert future.result() == 1


def test_a_queue_may_run_a_task_in_its_push():
    class CallerRuns(actorrt.FifoQueue):
        def push(self, task, timeout=None):
            task.run()

    with actorrt.ThreadPool(queue=CallerRuns()) as pool:
        assert pool.submit(threading.get_ident).result() == threading.get_ident()


def test_ctrl_c_in_a_task_reaches_whoever_runs_it(log):
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        actorrt.Task(interrupted).run()
    log.take("KeyboardInterrupt")


@each_queue
def test_a_queue_counts_its_delayed_tasks_apart(kind):
    tasks = kind()
    for delay in (0, NEVER, NEVER):
        tasks.push(Task(int, delay=delay))
    assert (tasks.queued_count, tasks.delayed_count) == (1, 2)
    tasks.clear()
    assert (tasks.queued_count, tasks.delayed_count) == (0, 0)
