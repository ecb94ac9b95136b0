"""The threads that run Python actors and tasks, and the GIL."""

import asyncio
import ctypes
import logging
import os
import queue
import sys
import threading
import time

import actorrt
import pytest
from process import HAS_GIL, PATIENCE, eventually, isolated, load_plugin, thread_exists


class Worker(actorrt.Actor):
    def echo(self, value):
        return value

    def run(self, function, *args):
        return function(*args)


class AsyncWorker(Worker):
    async def run(self, function, *args):
        return function(*args)


def runners():
    """For each kind of thread, by the start of its name, a way to call a function on one."""
    pool = actorrt.ThreadPool(max_threads=1, name="a-pool-with-a-long-name")
    own = actorrt.Executor.scheduler("own", threads=1)
    return {
        "actorrt-py-": Worker().run,
        "own-": actorrt.spawn(Worker, executor=own).run,
        "alone": actorrt.spawn(Worker, executor=actorrt.Executor.dedicated("alone")).run,
        "a-pool-with-a-long-name-": lambda *call: pool.submit(*call).result(),
        "actorrt-asyncio": AsyncWorker().run,
        "AsyncWorker": actorrt.spawn(AsyncWorker, dedicated=True).run,
    }


def run_on_each(actors, function, *args):
    return actorrt.when_all([actor.ask.run(function, *args) for actor in actors]).result(PATIENCE)


@isolated
def test_50_sleepers_finish_in_under_a_second():
    sleepers = [Worker() for _ in range(50)]
    began = time.monotonic()
    run_on_each(sleepers, time.sleep, 0.2)
    assert time.monotonic() - began < 1


@isolated
def test_workers_appear_for_blocked_methods_and_retire():
    barrier = threading.Barrier(20)

    def meet():
        barrier.wait(PATIENCE)
        return threading.get_native_id()

    threads = set(run_on_each([Worker() for _ in range(20)], meet))
    assert len(threads) == 20
    eventually(lambda: sum(map(thread_exists, threads)) <= (1 if HAS_GIL else os.cpu_count()))


@isolated
def test_100_000_actors_exist_at_once():
    actors = [Worker() for _ in range(100_000)]
    answers = actorrt.when_all([actor.ask.echo(n) for n, actor in enumerate(actors)])
    assert answers.result() == list(range(100_000))
    assert len(os.listdir("/proc/self/task")) < 20 + os.cpu_count()


@isolated
def test_a_worker_keeps_one_thread_state():
    local, actor, counts = threading.local(), Worker(), {}

    def count():
        local.calls = getattr(local, "calls", 0) + 1
        return threading.get_native_id(), local.calls

    for _ in range(1000):
        thread, calls = actor.run(count)
        counts[thread] = counts.get(thread, 0) + 1
        assert calls == counts[thread]
    assert len(counts) < 100


@isolated
def test_a_workers_thread_state_ends_with_it():
    local, dropped = threading.local(), threading.Event()

    class Resource:
        def __del__(self):
            Worker().echo(1)
            dropped.set()

    actorrt.spawn(Worker, dedicated=True).run(lambda: setattr(local, "resource", Resource()))
    eventually(dropped.is_set)


@pytest.mark.skipif(not HAS_GIL, reason="the interpreter has no GIL")
@isolated
def test_short_calls_share_one_worker():
    # One call each, so that each is a turn of its own, and noted in the order in which they ran.
    threads = []
    run_on_each(
        [Worker() for _ in range(10_000)], lambda: threads.append(threading.get_native_id())
    )
    # A spare thread may come when the system preempts the worker.
    assert sum(a != b for a, b in zip(threads[1:], threads, strict=False)) < len(threads) / 100


@isolated
def test_busy_actors_starve_neither_threads_nor_other_actors():
    stop = threading.Event()

    class Spinner(actorrt.Actor):
        def by_messages(self):
            if not stop.is_set():
                self.tell.by_messages()

        def in_a_loop(self):
            while not stop.is_set():
                pass

    Spinner().tell.by_messages()
    Spinner().tell.in_a_loop()
    assert [Worker().ask.echo(n).result(PATIENCE) for n in range(10)] == list(range(10))
    stop.set()


@isolated
def test_calls_from_many_threads_run_one_at_a_time_and_in_order():
    class Tally(actorrt.Actor, capacity=16):
        def __init__(self):
            self.seen, self.total = {}, 0

        def add(self, sender, number):
            total = self.total
            self.seen.setdefault(sender, []).append(number)
            if number % 100 == 0:
                time.sleep(0)
            self.total = total + 1

        def state(self):
            return self.total, self.seen

    def send(sender):
        for number in range(2000):
            (tally.tell.add if number % 7 else tally.add)(sender, number)

    tally = Tally()
    threads = [threading.Thread(target=send, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert tally.state() == (8000, {n: list(range(2000)) for n in range(4)})


@isolated
def test_native_actors_run_while_python_keeps_the_gil():
    plugin, dropped, lines = load_plugin(ctypes.PyDLL), threading.Event(), queue.SimpleQueue()
    plugin.work_beside_python.restype = ctypes.c_bool
    plugin.register_native()
    logging.getLogger("actorrt").addFilter(lambda record: lines.put(record.getMessage()))

    class Kept:
        def __del__(self):
            dropped.set()

    actorrt.register("python", Worker())
    actorrt.lookup("native").keep(Kept())
    assert plugin.work_beside_python()
    assert dropped.wait(PATIENCE)
    assert "logged without the GIL" in lines.get(timeout=PATIENCE)


@pytest.mark.skipif(HAS_GIL, reason="the interpreter has a GIL")
@isolated
def test_without_a_gil_actors_run_in_parallel():
    # Neither ever blocks, so neither gets a spare thread, and they meet only on two workers.
    executor, arrived = actorrt.Executor.scheduler(threads=2), []

    def meet():
        arrived.append(threading.get_native_id())
        while len(arrived) < 2:
            pass

    run_on_each([actorrt.spawn(Worker, executor=executor) for _ in range(2)], meet)
    assert len(set(arrived)) == 2
    if len(os.sched_getaffinity(0)) > 1:
        arrived.clear()
        run_on_each([Worker(), Worker()], meet)
        assert len(set(arrived)) == 2


# As ordinary Python threads


def describe_own_thread():
    thread = threading.current_thread()
    assert (thread.ident, thread.native_id) == (threading.get_ident(), threading.get_native_id())
    assert not threading.Thread().daemon
    with pytest.raises(RuntimeError, match="current thread"):
        thread.join()
    return thread


@isolated
def test_a_thread_is_named_and_listed_for_as_long_as_it_lives():
    runs = runners()
    threads = {name: run(describe_own_thread) for name, run in runs.items()}
    for name, thread in threads.items():
        assert thread.name.startswith(name)
        assert thread.name in repr(thread)
        assert thread in threading.enumerate()
        thread.join(0)
        assert thread.is_alive()
        assert thread.daemon, "code that joins all the others would hang"
        with pytest.raises(RuntimeError, match="once"):
            thread.start()
    runs.clear()
    del threads["actorrt-py-"], threads["actorrt-asyncio"]
    eventually(lambda: not any(it.is_alive() for it in threads.values()), collect=True)
    for thread in threads.values():
        thread.join()
    shared = ("MainThread", "actorrt-py-", "actorrt-asyncio")
    assert [it for it in threading.enumerate() if not it.name.startswith(shared)] == []


@isolated
def test_a_pools_threads_are_listed_before_their_first_task_and_gone_after_its_shutdown():
    # Like a profiler that keeps its figures by thread.
    threading.setprofile(lambda *_: threading.current_thread())
    pool = actorrt.ThreadPool(min_threads=3, name="idle")
    eventually(lambda: threading.active_count() == 4)
    threads = [it for it in threading.enumerate() if it is not threading.main_thread()]
    assert sorted(it.name for it in threads) == ["idle-0", "idle-1", "idle-2"]
    pool.shutdown(wait=False)
    for thread in threads:
        thread.join()
    assert threading.enumerate() == [threading.main_thread()]


def probe():
    pass


def recorder(seen):
    def record(frame, event, _):
        if frame.f_code is probe.__code__ and event == "call":
            seen.append(threading.current_thread().name)

    return record


@pytest.mark.parametrize("setter", ["settrace", "setprofile"])
@isolated
def test_threads_follow_the_hooks_of_threading(setter):
    first, second, set_hook = [], [], getattr(threading, setter)
    set_hook(recorder(first))
    runs = runners()
    for hook in (recorder(second), None, None):
        for run in runs.values():
            run(probe)
        set_hook(hook)
    for seen in (first, second):
        assert all(name.startswith(stem) for name, stem in zip(seen, runs, strict=True))


@isolated
def test_a_hook_reaches_work_that_was_accepted_before_it():
    seen, entered, released = [], threading.Semaphore(0), threading.Event()

    def hold():
        entered.release()
        released.wait()

    actor, pool = actorrt.spawn(Worker, dedicated=True), actorrt.ThreadPool(max_threads=1)
    actor.tell.run(hold)
    pool.submit(hold)
    futures = [actor.ask.run(probe), pool.submit(probe)]
    loop = AsyncWorker().run(asyncio.get_running_loop)
    assert all(entered.acquire(timeout=PATIENCE) for _ in futures)
    threading.settrace(recorder(seen))
    loop.call_soon_threadsafe(probe)
    released.set()
    eventually(lambda: len(seen) == 3)


@isolated
def test_without_a_hook_no_thread_sets_one():
    # On an interpreter without a GIL, that could leave the child of a fork unable to run actors.
    events = []
    sys.addaudithook(lambda event, _: event.startswith("sys.set") and events.append(event))
    with actorrt.ThreadPool() as pool:
        pool.submit(probe).result()
    assert events == []


@isolated
def test_a_hook_replaces_neither_another_kind_nor_that_of_the_users_thread():
    def debugger(*_):
        pass

    actor = actorrt.spawn(Worker, dedicated=True)
    actor.run(sys.settrace, debugger)
    threading.setprofile(recorder([]))
    assert actor.run(sys.gettrace) is debugger

    async def main():
        hosted = actorrt.spawn(Worker, executor=asyncio.get_running_loop())
        return await hosted.ask.run(sys.getprofile)

    assert asyncio.run(main()) is None


def test_a_worker_is_unlisted_though_its_locals_ask_for_it_as_they_end():
    local, names = threading.local(), []

    class Connection:
        def __del__(self):
            names.append(threading.current_thread().name)

    with actorrt.ThreadPool(name="brief", max_threads=1) as pool:
        worker = pool.submit(
            lambda: setattr(local, "it", Connection()) or threading.current_thread()
        )
    worker.result().join(PATIENCE)
    assert names == [worker.result().name]
    assert worker.result().ident not in [thread.ident for thread in threading.enumerate()]
