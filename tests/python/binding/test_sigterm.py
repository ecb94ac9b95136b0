"""SIGTERM with its default action lets the actors finish, and then ends the process."""

import asyncio
import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
from concurrent.futures import Future
from pathlib import Path

import actorrt
import pytest
from process import HAS_GIL, isolated, output_of, run

KILLED = -signal.SIGTERM


class Store(actorrt.Actor):
    def __init__(self):
        self.rows = actorrt.Batcher(self.flush, latency=3600)
        self.rows.push(1)

    def run(self, function, *args):
        function(*args)

    def flush(self, rows):
        print(rows)  # It stays in the buffer.

    def on_stop(self):
        print("stopped")


class AsyncStore(Store):
    async def flush(self, rows):
        await asyncio.to_thread(print, rows)


FINISHED = ["[1]", "stopped"]


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


def is_caught():
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return bool(int(status["SigCgt"], 16) >> (signal.SIGTERM - 1) & 1)


def be_terminated(where):
    actorrt.set_exit_grace(None)

    async def main():
        _store = actorrt.spawn(AsyncStore, executor=asyncio.get_running_loop())
        terminate()
        await asyncio.sleep(3600)

    if where == "asyncio.run":
        asyncio.run(main())
    elif where == "a stalled loop":
        loop = asyncio.new_event_loop()
        store = actorrt.spawn(AsyncStore, executor=loop)
    else:
        store = Store()
    terminate()
    if where == "a loop in Python":
        while True:
            pass
    elif where == "a call to C":
        while True:
            ctypes.CDLL(None).pause()
    elif where == "our wait":
        promise = actorrt.Promise()
        promise.future.result()
    elif where != "the exit":
        time.sleep(3600)
    return store


@pytest.mark.parametrize(
    "where",
    [
        "sleep",
        "a call to C",
        "our wait",
        "a loop in Python",
        "asyncio.run",
        "a stalled loop",
        "the exit",
    ],
)
def test_the_actors_finish_wherever_the_main_thread_is(where):
    assert output_of(be_terminated, where=where, status=KILLED) == FINISHED


def leave_a_refusal_unread():
    store = actorrt.spawn(Store, name="closed")
    actorrt.stop(store).result()
    _unread = store.ask.run(print)
    terminate()
    time.sleep(3600)


def test_a_failure_of_the_runtimes_own_that_nobody_read_is_logged():
    _, err = run(leave_a_refusal_unread, status=KILLED)
    assert "nobody read" in err
    assert '"closed" has stopped' in err


def exit_during_the_last_flush():
    actorrt.set_exit_grace(None)
    is_flushing, stdout = threading.Event(), sys.stdout

    class SlowStream:
        write = stdout.write

        def flush(self):
            stdout.flush()
            if threading.current_thread() is not threading.main_thread():
                is_flushing.set()
                while True:
                    time.sleep(0.001)

    sys.stdout = SlowStream()
    store = Store()
    terminate()
    is_flushing.wait()
    return store


def test_an_exit_that_overtakes_the_last_flush_still_dies_by_the_signal():
    assert output_of(exit_during_the_last_flush, status=KILLED) == FINISHED


def hold_the_gil(has_actors):
    actorrt.set_exit_grace(0.2 if has_actors else None)
    store = actorrt.spawn(Store, name="starved")
    if not has_actors:
        actorrt.stop(store).result()
        del store
        while actorrt._native.has_actors():
            time.sleep(0.001)
    libc = ctypes.PyDLL(None)
    sys.setswitchinterval(3600)
    libc.kill(os.getpid(), signal.SIGTERM)
    while True:
        libc.pause()


@pytest.mark.skipif(not HAS_GIL, reason="there is no GIL to hold")
def test_a_main_thread_that_keeps_the_gil_delays_the_end_only_by_the_grace():
    assert "starved" in run(hold_the_gil, has_actors=True, status=KILLED)[1]


def test_with_no_actor_left_nothing_is_waited_for():
    run(hold_the_gil, has_actors=False, status=KILLED)


class Tally(actorrt.Actor, capacity=20):
    def __init__(self, sent):
        self.sent, self.count = sent, 0

    def add(self):
        time.sleep(0.001)
        self.count += 1

    def on_stop(self):
        print(self.sent.result() - self.count)


def be_terminated_under_load():
    actorrt.set_exit_grace(2)
    sent, count = Future(), 0
    tally = Tally(sent)
    with contextlib.suppress(actorrt.Closed):
        while True:
            tally.tell.add()
            count += 1
            if count == 50:
                terminate()
    sent.set_result(count)
    time.sleep(3600)


def test_an_actor_that_is_kept_busy_from_outside_finishes_what_it_accepted():
    assert run(be_terminated_under_load, status=KILLED)[0] == "0\n"


def be_terminated_twice():
    actorrt.set_exit_grace(None)
    stuck, draining = actorrt.spawn(Store, name="slowpoke"), threading.Event()
    stuck.tell.run(threading.Event().wait)
    witness = Store()
    actorrt.asynchronize(witness, lambda: actorrt.Batcher(lambda _: draining.set(), 3600).push(1))()
    actorrt.wait_till_caught_up(witness)
    terminate()
    draining.wait()
    terminate()
    time.sleep(3600)


def test_a_second_signal_ends_the_drain_and_reports():
    assert "slowpoke" in run(be_terminated_twice, status=KILLED)[1]


def have_a_handler(when):
    handled = threading.Event()
    if when == "before":
        signal.signal(signal.SIGTERM, lambda *_: handled.set())
    store = Store()
    if when == "after":
        assert signal.signal(signal.SIGTERM, lambda *_: handled.set()) == signal.SIG_DFL
    terminate()
    while not handled.wait(0.01):
        pass
    store.run(print, "still running")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    terminate()
    time.sleep(3600)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_hosts_handler_is_never_replaced_and_ours_comes_back_with_the_default(when):
    assert output_of(have_a_handler, when=when, status=KILLED) == ["still running", *FINISHED]


def ignore_it():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    store = Store()
    terminate()
    store.run(print, "still running")
    return store


def test_a_signal_that_is_ignored_stays_so():
    assert output_of(ignore_it) == ["still running", *FINISHED]


def watch_on_a_loop(when):
    loop = actorrt.EventLoop.current()
    store = Store() if when == "after" else None
    with loop.watch_signal(signal.SIGTERM, lambda _: loop.stop()):
        store = store or Store()
        terminate()
        loop.run()
    store.run(print, "still running")
    terminate()
    time.sleep(3600)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_loops_watch_comes_first_while_it_lasts(when):
    assert output_of(watch_on_a_loop, when=when, status=KILLED) == ["still running", *FINISHED]


def terminate_a_child(has_actors):
    store = Store()
    if (child := os.fork()) == 0:
        assert not is_caught()
        _own = Store() if has_actors else None
        terminate()
        time.sleep(3600)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == KILLED
    store.run(print, "still running")
    return store


@pytest.mark.parametrize("has_actors", [False, True])
def test_a_forked_child_inherits_no_handler_and_finishes_only_its_own_actors(has_actors):
    expected = [*FINISHED * has_actors, "still running", *FINISHED]
    assert output_of(terminate_a_child, has_actors=has_actors) == expected


@isolated
def test_there_is_no_handler_before_the_first_actor():
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    assert not is_caught()
    _actor = actorrt.Actor()
    assert is_caught()


@isolated
def test_an_embedding_host_gets_no_handler():
    sys.orig_argv = []
    _actor = actorrt.Actor()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    assert not is_caught()
