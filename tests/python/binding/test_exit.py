"""The end of the interpreter. This does not import pytest, which each run would pay for."""

import asyncio
import contextlib
import ctypes
import gc
import logging
import os
import signal
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import actorrt
from process import PATIENCE, eventually, isolated, load_plugin, output_of, run


def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


def exit_signal():
    """An event that is set just before the exit drains."""
    exiting, drain_and_join = threading.Event(), threading._shutdown
    threading._shutdown = lambda: exiting.set() or drain_and_join()
    actorrt.set_exit_grace(PATIENCE)
    return exiting


def error_of(action):
    try:
        action()
    except actorrt.Error as error:
        return error
    return None


class Printer(actorrt.Actor):
    def __init__(self):
        self.batcher = actorrt.Batcher(self.flush, latency=3600)

    def hold(self, event):
        event.wait()

    def say(self, word):
        say(word)

    def forward(self, other, word):
        other.tell.say(word)

    def push(self, item):
        self.batcher.push(item)

    def flush(self, items):
        say(items)

    def on_stop(self):
        say("stopped")


class AsyncPrinter(Printer):
    async def say(self, word):
        with actorrt.exclusive():
            await asyncio.sleep(0.001)
            say(word)

    async def flush(self, items):
        await asyncio.sleep(0.001)
        say(items)

    async def on_stop(self):
        await asyncio.sleep(0.001)
        say("stopped")


def leave_work(is_async, dedicated):
    printer = actorrt.spawn(AsyncPrinter if is_async else Printer, dedicated=dedicated)
    printer.tell.hold(exit_signal())
    for number in range(20):
        printer.tell.say(number)
        printer.tell.push(number)
    return printer


def check_work_is_finished(**options):
    expected = [*map(str, range(20)), str(list(range(20))), "stopped"]
    assert output_of(leave_work, **options) == expected


def test_queued_messages_run_and_batchers_flush():
    check_work_is_finished(is_async=False, dedicated=False)


def test_a_dedicated_actor_finishes_its_work():
    check_work_is_finished(is_async=False, dedicated=True)


def test_an_async_actor_finishes_its_work():
    check_work_is_finished(is_async=True, dedicated=False)


def test_a_dedicated_async_actor_finishes_its_work():
    check_work_is_finished(is_async=True, dedicated=True)


def leave_a_conversation(ending):
    first, second = Printer(), Printer()
    first.tell.hold(exit_signal())
    first.tell.forward(second, "passed on")
    exec(ending)


def test_actors_that_nobody_refers_to_finish_talking_to_each_other():
    assert "passed on" in output_of(leave_a_conversation, ending="")


def test_the_exit_status_is_kept():
    out, _ = run(leave_a_conversation, ending="sys.exit(7)", status=7)
    assert "passed on" in out


def test_an_uncaught_exception_still_lets_the_actors_finish():
    out, err = run(leave_a_conversation, ending="1 / 0", status=1)
    assert "passed on" in out
    assert "ZeroDivisionError" in err


def leave_a_thread():
    def work():
        threading.main_thread().join()
        Printer().say("from the thread")

    threading.Thread(target=work).start()


def test_a_thread_that_outlives_the_main_one_can_use_actors():
    assert output_of(leave_a_thread)[0] == "from the thread"


def leave_an_actor_on_a_finished_loop():
    async def main():
        printer = actorrt.spawn(AsyncPrinter, executor=asyncio.get_running_loop())
        await printer.ask.push("last")
        return printer

    return asyncio.run(main())


def test_an_actor_whose_loop_has_closed_flushes_and_stops():
    assert output_of(leave_an_actor_on_a_finished_loop) == ["['last']", "stopped"]


class Waiter(actorrt.Actor):
    async def wait(self, started):
        started.set()
        try:
            await actorrt.receive_async()
        finally:
            say("unwound")

    def tick(self):
        say("tick")


def leave_waits_and_timers():
    actorrt.set_exit_grace(None)
    waiter, started = Waiter(), threading.Event()
    waiter.ask.wait(started).add_done_callback(lambda future: future.exception())
    waiter.tell(every=3600).tick()
    started.wait()


def test_timers_and_suspended_calls_are_not_waited_for():
    out, err = run(leave_waits_and_timers)
    assert out == "unwound\n"
    assert "still busy" not in err


def leave_a_stuck_actor(grace):
    if grace is not None:
        actorrt.set_exit_grace(grace)
    stuck = actorrt.spawn(Printer, name="slowpoke")
    stuck.tell.hold(threading.Event())
    stuck.tell.say("too late")
    began = time.monotonic()
    logger = logging.getLogger("actorrt")
    logger.addFilter(lambda it: "busy" not in it.getMessage() or not say(time.monotonic() - began))


def test_a_warning_names_what_was_cut_off_after_three_seconds():
    out, err = run(leave_a_stuck_actor, grace=None)
    assert 3 <= float(out) < PATIENCE
    assert any("still busy" in line and "slowpoke" in line for line in err.splitlines())


def test_the_grace_can_be_set():
    out, err = run(leave_a_stuck_actor, grace=0.05)
    assert 0.05 <= float(out) < 3
    assert "slowpoke" in err


class Interrupter(actorrt.Actor):
    def interrupt_the_exit(self, is_draining):
        is_draining.wait()
        os.kill(os.getpid(), signal.SIGINT)
        threading.Event().wait()


def leave_an_endless_exit():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    actorrt.set_exit_grace(None)
    is_draining = threading.Event()
    Interrupter().tell.interrupt_the_exit(is_draining)
    Restless().run(lambda: actorrt.Batcher(lambda _: is_draining.set(), latency=3600).push(0))


def test_ctrl_c_ends_the_grace():
    _, err = run(leave_an_endless_exit)
    assert "KeyboardInterrupt" in err


class Restless(actorrt.Actor):
    def echo(self, value):
        return value

    def run(self, action):
        action()

    def spin(self):
        with contextlib.suppress(actorrt.Closed):
            self.tell.spin()

    def rally(self, other):
        with contextlib.suppress(actorrt.Closed):
            other.tell.rally(self)

    def repeat(self, started, action):
        started.release()
        while True:
            with contextlib.suppress(actorrt.Error):
                action()
            time.sleep(0.0005)


class AsyncRestless(actorrt.Actor):
    async def repeat(self, started, other):
        started.release()
        while True:
            with contextlib.suppress(actorrt.Error, asyncio.CancelledError):
                await other.ask.echo(1)
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(0.0005)


class Lingerer:
    """Lets go of the GIL during finalization, so that the other threads try to take it."""

    def __del__(self, sleep=time.sleep):
        sleep(0.02)


def never_go_idle():
    actorrt.set_exit_grace(0.01)
    Restless().tell.spin()
    Restless().tell.rally(actorrt.spawn(Restless, dedicated=True))
    ticker = Restless()
    ticker.tell(every=0.001).echo(1)
    ticker.echo(1)
    return Lingerer()


def never_return():
    actorrt.set_exit_grace(0.01)
    started, echo = threading.Semaphore(0), Restless()
    full = actorrt.spawn(Printer, capacity=1)
    full.tell.hold(threading.Event())
    usleep = ctypes.CDLL(None).usleep
    actions = [
        lambda: time.sleep(0.001),
        lambda: usleep(1000),
        lambda: actorrt.sleep(0.001),
        lambda: actorrt.Promise().future.result(0.001),
        lambda: full.tell(timeout=0.001).say(0),
        lambda: echo.echo(Lingerer()),
        Restless,
    ]
    for action in actions:
        Restless().tell.repeat(started, action)
        threading.Thread(target=Restless.repeat, args=(None, started, action), daemon=True).start()
    actorrt.spawn(Restless, dedicated=True).tell.repeat(started, actions[0])
    AsyncRestless().tell.repeat(started, echo)
    for _ in range(2 * len(actions) + 2):
        started.acquire()
    actorrt.register("python", echo)
    load_plugin().call_forever()
    return Lingerer()


class Garbage:
    def __init__(self):
        self.cycle = self

    def __del__(self, sleep=time.sleep):
        sleep(0.001)


def collect_inside_calls():
    actorrt.set_exit_grace(0.01)
    gc.set_threshold(3)
    started, echo = threading.Semaphore(0), Restless()

    def call():
        garbage = weakref.ref(Garbage())
        while True:
            # One at a time, or it could come faster than another thread collects it.
            if not garbage():
                garbage = weakref.ref(Garbage())
            echo.ask.echo(1).exception()
            started.release()

    threading.Thread(target=call, daemon=True).start()
    started.acquire()
    return Lingerer()


def describe_an_unknown_method():
    method = actorrt.Router([Printer(), Restless()]).say

    def describe():
        while method.__doc__:
            pass

    for _ in range(3):
        threading.Thread(target=describe, daemon=True).start()
    time.sleep(0.05)


def check_runs(scenario, count, at_once=2):
    with ThreadPoolExecutor(at_once) as pool:
        for _, err in pool.map(lambda _: run(scenario), range(count)):
            assert "panicked" not in err
            assert "Fatal" not in err


def test_actors_that_never_go_idle_end_with_status_0():
    check_runs(never_go_idle, 8)


def test_methods_and_threads_that_never_return_end_with_status_0():
    check_runs(never_return, 4)


def test_a_daemon_thread_that_is_running_a_del_inside_a_call_ends_with_status_0():
    check_runs(collect_inside_calls, 4)


def test_daemon_threads_that_are_describing_a_method_end_with_status_0():
    check_runs(describe_an_unknown_method, 8)


class Witness(actorrt.Actor):
    calls = 0

    def echo(self, value):
        Witness.calls += 1


def watch_finalization(calls):
    """Registered before the package's handler, so it runs after that."""
    before = calls()
    time.sleep(0.1)
    say(before > 0, calls() - before)


def be_called_during_finalization():
    actorrt.register("python", Witness())
    load_plugin().call_forever()
    eventually(lambda: Witness.calls)


def test_no_call_enters_python_once_finalization_has_begun():
    watch = "lambda: test_exit.watch_finalization(lambda: test_exit.Witness.calls)"
    for embedding in ("", "sys.orig_argv = []"):
        prelude = f"import atexit, sys; atexit.register({watch}); {embedding}"
        assert run(be_called_during_finalization, prelude=prelude)[0] == "True 0\n"


class SlowToGo:
    def __init__(self, going):
        self.going = going

    def __del__(self):
        self.going.set()
        time.sleep(0.3)
        say("gone")


def exit_as_a_worker_stops():
    local, going = threading.local(), threading.Event()
    actor = actorrt.spawn(Restless, dedicated=True)
    actor.run(lambda: setattr(local, "value", SlowToGo(going)))
    del actor
    eventually(going.is_set, collect=True)
    actorrt.set_exit_grace(0)
    return local


def test_exit_waits_for_a_worker_that_is_stopping():
    assert run(exit_as_a_worker_stops)[0] == "gone\n"


class Latecomer:
    def __init__(self):
        self.printer = Printer()

    def __del__(self, error_of=error_of, make=Printer, write=os.write):
        errors = error_of(lambda: self.printer.say("no")), error_of(make)
        write(1, " ".join(type(error).__name__ for error in errors).encode())


def test_a_call_from_a_destructor_during_finalization_is_refused():
    assert run(Latecomer)[0] == "stopped\nClosed Closed"


def shut_down_first():
    printer = AsyncPrinter()
    printer.tell.push(1)
    actorrt.shutdown(PATIENCE)
    say("returned")
    actorrt.shutdown(PATIENCE)
    for action in (Printer, AsyncPrinter, lambda: printer.push(2)):
        say(type(error_of(action)).__name__)


def test_shutdown_finishes_the_work_and_is_final():
    assert run(shut_down_first)[0].splitlines() == ["[1]", "stopped", "returned", *["Closed"] * 3]


def shut_down_too_soon():
    actorrt.set_exit_grace(None)
    actorrt.spawn(Printer, name="slowpoke").tell.hold(threading.Event())
    error = error_of(lambda: actorrt.shutdown(0.01))
    assert isinstance(error, actorrt.Timeout)
    assert "slowpoke" in str(error)


def test_a_shutdown_that_times_out_names_the_busy_actors_and_the_exit_does_not_wait_again():
    _, err = run(shut_down_too_soon)
    assert err.count("still busy") == 1


@isolated
def test_an_actor_cannot_shut_down():
    actor = Restless()
    assert isinstance(actorrt.asynchronize(actor, actorrt.shutdown)().exception(), actorrt.Deadlock)
    assert actor.echo(1) == 1


@isolated
def test_importing_starts_no_thread():
    assert len(os.listdir("/proc/self/task")) == 1
    assert "actorrt" in sys.modules
