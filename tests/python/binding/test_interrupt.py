"""Ctrl-C ends every blocking call, and the call has then sent and taken nothing."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import actorrt
import pytest
from process import PATIENCE, eventually, isolated


@contextlib.contextmanager
def interrupted(before_raising=lambda: None):
    """Expects Ctrl-C, which comes once the main thread has stopped moving."""
    main, sent = threading.get_ident(), []

    def place():
        frame = sys._current_frames()[main]
        return frame.f_code, frame.f_lasti

    def press():
        is_inside.wait()
        last = None
        while last != (last := place()) or not is_asleep():
            time.sleep(0.02)
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    def is_asleep():
        with open(f"/proc/self/task/{os.getpid()}/stat") as stat:
            return stat.read().rpartition(")")[2].split()[0] == "S"

    def handle(*_):
        before_raising()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, handle)
    is_inside = threading.Event()
    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        is_inside.set()
        yield
    assert time.monotonic() - sent[0] < 2


class Recorder(actorrt.Actor):
    def __init__(self):
        self.items = []
        self.batcher = actorrt.Batcher(self.items.extend, latency=0, limit=1)

    def hold(self, started, release):
        started.set()
        release.wait()

    def add(self, item):
        self.items.append(item)

    def take(self):
        with contextlib.suppress(actorrt.Timeout):
            while True:
                self.items.append(actorrt.receive(timeout=0))

    def get_batcher(self):
        return self.batcher

    @property
    def seen(self):
        return list(self.items)


def hold(actor):
    """Keeps the actor busy, and returns the function that lets it go."""
    started, release = threading.Event(), threading.Event()
    actor.tell.hold(started, release)
    started.wait()
    return release.set


@pytest.mark.parametrize("routed", [False, True])
@isolated
def test_an_interrupted_call_is_withdrawn(routed):
    recorder = Recorder()
    target = actorrt.Router([recorder]) if routed else recorder
    release = hold(recorder)
    with interrupted():
        target.add("interrupted")
    with interrupted():
        _ = target.seen
    release()
    assert recorder.seen == []


@pytest.mark.parametrize("wait", ["result", "exception"])
@pytest.mark.parametrize("timeout", [None, 3600])
@isolated
def test_a_future_can_be_waited_for_again(wait, timeout):
    promise = actorrt.Promise()
    with interrupted():
        getattr(promise.future, wait)(timeout)
    assert promise.set_result(1)
    assert promise.future.result() == 1


def sender(kind, recorder):
    return {
        "tell": recorder.tell.add,
        "tell with a timeout": recorder.tell(timeout=3600).add,
        "tell through a router": actorrt.Router([recorder]).tell.add,
        "send": lambda item: actorrt.send(recorder, item),
        "push": recorder.get_batcher().push,
    }[kind]


each_sender = pytest.mark.parametrize(
    "kind", ["tell", "tell with a timeout", "tell through a router", "send", "push"]
)


def drain(recorder):
    actorrt.asynchronize(recorder.take)().result()
    actorrt.wait_till_caught_up(recorder)


@each_sender
@isolated
def test_a_wait_for_room_sends_nothing_and_keeps_no_place(kind):
    recorder = actorrt.spawn(Recorder, capacity=1)
    send = sender(kind, recorder)
    release = hold(recorder)
    send("first")
    with interrupted():
        send("interrupted")
    release()
    drain(recorder)
    send("last")
    drain(recorder)
    assert recorder.seen == ["first", "last"]


@each_sender
@isolated
def test_ctrl_c_is_not_lost_when_room_comes_at_the_same_time(kind):
    recorder = actorrt.spawn(Recorder, capacity=1)
    send = sender(kind, recorder)
    release = hold(recorder)
    send("first")
    with interrupted(lambda: (release(), actorrt.asynchronize(recorder.take)().result())):
        send("interrupted")
    drain(recorder)
    assert recorder.seen == ["first"]


@pytest.mark.parametrize("signalled_meanwhile", [False, True])
@isolated
def test_a_condition_wait_uses_up_no_signal(signalled_meanwhile):
    condition, others = actorrt.Condition(), []

    def queue_another():
        others.append(condition.wait_async())
        if signalled_meanwhile:
            condition.signal()

    with interrupted(queue_another):
        condition.wait()
    if not signalled_meanwhile:
        condition.signal()
    others[0].result(PATIENCE)


@pytest.mark.parametrize("sent_meanwhile", [False, True])
@isolated
def test_a_receive_takes_nothing(sent_meanwhile):
    class Receiver(actorrt.Actor):
        def __init__(self):
            with interrupted(lambda: sent_meanwhile and actorrt.send(self, "value")):
                actorrt.receive()
            if not sent_meanwhile:
                actorrt.send(self, "value")

        def take(self):
            return actorrt.receive(timeout=PATIENCE)

    assert Receiver().take() == "value"


@isolated
def test_sleep_and_catching_up_end():
    recorder = Recorder()
    release = hold(recorder)
    recorder.tell.add(1)
    with interrupted():
        actorrt.sleep(3600)
    with interrupted():
        actorrt.wait_till_caught_up(recorder)
    release()
    assert recorder.seen == [1]


@pytest.mark.parametrize("is_async", [False, True])
@isolated
def test_waiting_for_init_on_another_thread_ends(is_async):
    release, destroyed = threading.Event(), threading.Event()

    class Slow(actorrt.Actor, dedicated=True):
        def __init__(self):
            release.wait()

        def __del__(self):
            destroyed.set()

    class AsyncSlow(Slow):
        async def method(self):
            pass

    with interrupted():
        (AsyncSlow if is_async else Slow)()
    release.set()
    eventually(destroyed.is_set, collect=True)


@isolated
def test_waiting_for_a_supervisor_ends():
    supervisor = actorrt.Supervisor(stop_timeout=3600)
    release = hold(supervisor.supervise(Recorder))
    with interrupted(), supervisor:
        pass
    release()
    actorrt.stop(supervisor).result(PATIENCE)


@isolated
def test_shutdown_can_be_taken_up_again():
    recorder, done = Recorder(), threading.Event()
    release = hold(recorder)
    actorrt.asynchronize(recorder, done.set)()
    with interrupted():
        actorrt.shutdown(None)
    release()
    actorrt.shutdown(PATIENCE)
    assert done.is_set()


@isolated
def test_awaiting_ends():
    promise = actorrt.Promise()

    async def main():
        await promise.future

    with interrupted():
        asyncio.run(main())


@isolated
def test_a_handler_that_does_not_raise_may_call_actors_and_the_wait_goes_on():
    recorder, promise = Recorder(), actorrt.Promise()

    def handle(*_):
        recorder.add("signal")
        if len(recorder.seen) == 2:
            signal.setitimer(signal.ITIMER_REAL, 0)
            promise.set_result("done")

    signal.signal(signal.SIGALRM, handle)
    signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
    assert promise.future.result(PATIENCE) == "done"


@pytest.mark.parametrize("dedicated", [False, True])
@isolated
def test_a_program_that_a_method_starts_gets_signals(dedicated):
    class Launcher(actorrt.Actor):
        def launch(self):
            return subprocess.Popen(["sleep", str(PATIENCE)])

    with actorrt.spawn(Launcher, dedicated=dedicated).launch() as child:
        child.terminate()
    assert child.returncode == -signal.SIGTERM


@isolated
def test_workers_leave_alone_a_signal_that_the_program_has_blocked():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    assert Recorder().seen == []
    os.kill(os.getpid(), signal.SIGUSR1)
    assert signal.sigwait([signal.SIGUSR1]) == signal.SIGUSR1


class Room(Recorder):
    def __init__(self, door):
        super().__init__()
        self.door = door

    def __enter__(self):
        self.door.wait()
        self.items.append("entered")

    def __exit__(self, kind, *_):
        self.items.append(kind)


@isolated
def test_a_with_that_is_interrupted_while_it_is_queued_enters_nothing():
    door = threading.Event()
    door.set()
    room = Room(door)
    release = hold(room)
    with interrupted(), room:
        pass
    release()
    assert room.seen == []


@isolated
def test_a_with_that_is_interrupted_while_it_enters_is_left():
    door = threading.Event()
    room = Room(door)
    with interrupted(), room:
        pass
    door.set()
    eventually(lambda: room.seen == ["entered", actorrt.Cancelled])


@isolated
def test_a_with_that_is_interrupted_while_it_leaves_is_left():
    door = threading.Event()
    door.set()
    room = Room(door)
    stack = contextlib.ExitStack()
    stack.enter_context(room)
    release = hold(room)
    with interrupted():
        stack.close()
    release()
    assert room.seen == ["entered", None]
