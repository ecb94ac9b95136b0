"""The Python actors' scheduler, and the GIL."""

import ctypes
import logging
import os
import queue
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
    # A stand-in may come when the system preempts the worker.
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
    # Neither ever blocks, so neither gets a stand-in, and they meet only on two workers.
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
