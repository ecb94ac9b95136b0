"""Endings that come while the program is still at work, or that its loop does not outlast."""

import asyncio
import contextlib
import os
import signal
import socket
import threading
import time

import actorrt
import pytest
from process import run
from test_exit import say

KILLED = -signal.SIGTERM


class Server(actorrt.Actor):
    def __init__(self):
        self.listener = actorrt.EventLoop.of(self).listen("127.0.0.1", 0, self.serve)

    def port(self):
        return self.listener.address[1]

    def serve(self, stream):
        stream.write(bytes(8_000_000))
        stream.close()

    def on_stop(self):
        say("stopped")


def leave_a_server_with_clients():
    def fetch_for_ever():
        with contextlib.suppress(OSError):
            while True:
                with socket.create_connection(("127.0.0.1", port)) as connection:
                    while connection.recv(1 << 18):
                        time.sleep(0.01)

    actorrt.set_exit_grace(0.5)
    server = Server()
    port = server.port()
    for _ in range(8):
        threading.Thread(target=fetch_for_ever, daemon=True).start()
        time.sleep(0.04)
    return server


def test_clients_that_keep_coming_do_not_keep_a_server_from_ending():
    assert run(leave_a_server_with_clients)[0] == "stopped\n"


class Worker(actorrt.Actor, reentrant=True):
    def work(self, seconds, word=None):
        time.sleep(seconds)
        if word:
            say(word)

    def loop(self, other):
        while True:
            other.ask.work(0.01).then(lambda _: None).result()


def keep_sending_after_sigterm():
    actorrt.set_exit_grace(1.5)
    worker = Worker()
    with contextlib.suppress(actorrt.Closed):
        for number in range(100):
            worker.tell.work(0.5, "done")
            say("accepted")
            if number == 0:
                os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.4)
    threading.Event().wait()


def test_calls_that_are_accepted_during_the_drain_get_the_whole_grace():
    words = run(keep_sending_after_sigterm, status=KILLED)[0].split()
    assert words.count("done") == words.count("accepted") > 2


def leave_a_loop_of_continuations():
    actorrt.set_exit_grace(0.1)
    actorrt.spawn(Worker, name="tireless").tell.loop(Worker())


def test_a_call_that_keeps_making_continuations_is_no_progress():
    assert "tireless" in run(leave_a_loop_of_continuations)[1]


class Hooked(actorrt.Actor):
    def __init__(self, seconds=0):
        self.seconds = seconds

    def work(self): ...

    def on_stop(self):
        time.sleep(self.seconds)
        say("stopped")


class AsyncHooked(Hooked):
    async def on_stop(self):
        await asyncio.sleep(0.01)
        say("stopped")


def leave_a_hook_that_hangs():
    actorrt.set_exit_grace(1)
    return [Hooked(0.3) for _ in range(5)], actorrt.spawn(Hooked, [3600], name="stuck")


def test_the_older_actors_stop_after_a_hook_that_hangs():
    out, err = run(leave_a_hook_that_hangs)
    assert out.split() == ["stopped"] * 5
    assert "stuck" in err


def release_as_the_loop_ends(is_async, cancels_tasks):
    async def main():
        cls = AsyncHooked if is_async else Hooked
        actor = actorrt.spawn(cls, executor=asyncio.get_running_loop())
        await actor.ask.work()
        await asyncio.sleep(0.02)

    if cancels_tasks:
        asyncio.run(main())
    else:
        with contextlib.closing(asyncio.new_event_loop()) as loop:
            loop.run_until_complete(main())


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("cancels_tasks", [False, True])
def test_an_actor_that_is_released_as_its_loop_ends_gets_its_hook(is_async, cancels_tasks):
    out, _ = run(release_as_the_loop_ends, is_async=is_async, cancels_tasks=cancels_tasks)
    assert out == "stopped\n"
