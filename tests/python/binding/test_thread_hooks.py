"""What an executor's or a pool's threads run first and last."""

import functools
import os
import signal
import sqlite3
import sys
import threading

import actorrt
import process
import pytest
from actorrt import Executor
from support import CHECKED, NEVER, PATIENCE, Runner, held, wait_until

pytestmark = CHECKED
each_kind = pytest.mark.parametrize("kind", ["dedicated", "scheduler", "pool"])


def start(kind, **hooks):
    """Return a function that makes a call on such threads, which last as long as it does."""
    if kind == "pool":
        pool = actorrt.ThreadPool(max_threads=1, name="hooked", **hooks)
        return lambda *call: pool.submit(*call).result()
    options = {"threads": 1} if kind == "scheduler" else {}
    executor = getattr(Executor, kind)("hooked", **options, **hooks)
    return actorrt.spawn(Runner, executor=executor).run


class Connections(threading.local):
    """SQLite refuses a connection's use, and its close, on any thread but its own."""

    def __init__(self, events):
        self.events = events

    def open(self):
        self.connection = sqlite3.connect(":memory:")
        self.events.append(("open", threading.current_thread()))

    def select(self):
        return self.connection.execute("select 42").fetchone()[0]

    def close(self):
        self.connection.close()
        self.events.append(("close", threading.current_thread()))


def threads_of(events, kind):
    return {thread for event, thread in events.copy() if event == kind}


@each_kind
def test_a_thread_keeps_its_locals_from_the_first_hook_to_the_last(kind):
    local = Connections(events := [])
    call = start(kind, on_thread_start=local.open, on_thread_stop=local.close)
    assert call(local.select) == 42
    thread = call(threading.current_thread)
    assert thread.name.startswith("hooked")
    assert (thread in threads_of(events, "open"), threads_of(events, "close")) == (True, set())
    del call
    wait_until(lambda: threads_of(events, "close") == threads_of(events, "open"))


def test_a_spare_thread_runs_them_too():
    local = Connections(events := [])
    hooks = {"on_thread_start": local.open, "on_thread_stop": local.close}
    executor = Executor.scheduler(threads=1, **hooks)
    blocked, other = (actorrt.spawn(Runner, executor=executor) for _ in range(2))
    with held(blocked):
        assert other.run(local.select) == 42
    assert len(threads_of(events, "open")) >= 2
    del executor, blocked, other
    wait_until(lambda: threads_of(events, "close") == threads_of(events, "open"))


def test_the_shutdown_of_a_pool_waits_for_each_threads_last_hook():
    local, together = Connections(events := []), threading.Barrier(4, timeout=PATIENCE)
    hooks = {"on_thread_start": local.open, "on_thread_stop": local.close}
    with actorrt.ThreadPool(max_threads=4, **hooks) as pool:
        answers = [pool.submit(lambda: (together.wait(), local.select())[1]) for _ in range(4)]
        assert [answer.result() for answer in answers] == [42] * 4
    assert sorted(event for event, _ in events) == ["close"] * 4 + ["open"] * 4


@each_kind
@pytest.mark.parametrize("failure", [ValueError, SystemExit])
def test_a_hook_that_raises_is_logged_and_no_work_is_lost(kind, failure, log):
    def fail():
        raise failure("planned")

    call = start(kind, on_thread_start=fail, on_thread_stop=fail)
    assert call(abs, -1) == 1
    assert "in fail" in log.take("on_thread_start of thread 'hooked")
    del call
    assert f"{failure.__name__}: planned" in log.take("on_thread_stop of thread 'hooked")


@each_kind
def test_a_hook_can_tell_an_actor(kind):
    runner, told = Runner(), []
    hook = functools.partial(runner.tell.run, told.append, 1)
    call = start(kind, on_thread_start=hook, on_thread_stop=hook)
    call(int)
    del call
    wait_until(lambda: len(told) >= 2)


def test_a_wait_in_an_executors_first_hook_is_refused(log):
    assert start("dedicated", on_thread_start=lambda: actorrt.sleep(NEVER))(abs, -1) == 1
    log.take("Deadlock: an executor's hook may not wait")


async def coroutine_hook():
    pass


@each_kind
@pytest.mark.parametrize("setting", ["on_thread_start", "on_thread_stop"])
@pytest.mark.parametrize("hook", [0, coroutine_hook, functools.partial(coroutine_hook)])
def test_a_hook_that_could_not_run_is_refused(kind, setting, hook):
    with pytest.raises(TypeError, match=f"{setting} must be a plain function"):
        start(kind, **{setting: hook})


def say(line):
    return functools.partial(print, line, flush=True)


def end_with_threads(kind, ending):
    call = start(kind, on_thread_start=say("start"), on_thread_stop=say("stop"))
    call(say("call"))
    if ending == "shutdown":
        actorrt.shutdown(PATIENCE)
        say("over")()
    elif ending == "sigterm":
        kept = Runner()  # The signal is handled only while there are actors.
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait(PATIENCE)
        return kept
    return call


@each_kind
def test_the_last_hook_runs_however_the_program_ends(kind):
    lines = ["start", "call", "stop"]
    assert process.output_of(end_with_threads, kind=kind, ending="exit") == lines
    assert process.output_of(end_with_threads, kind=kind, ending="shutdown") == [*lines, "over"]
    out, err = process.run(end_with_threads, status=-signal.SIGTERM, kind=kind, ending="sigterm")
    assert (out.splitlines(), err) == (lines, "")


def exit_with_a_stuck_hook():
    call = start("dedicated", on_thread_stop=threading.Event().wait)
    call(int)
    actorrt.set_exit_grace(0.2)
    return call


def test_an_exit_gives_up_on_a_hook_that_never_returns():
    assert "a hook" in process.run(exit_with_a_stuck_hook)[1]


def fork_beside_threads(kind):
    call = start(kind, on_thread_start=say("start"), on_thread_stop=say("stop"))
    call(int)
    if (child := os.fork()) == 0:
        sys.exit()
    os.waitpid(child, 0)
    call(lambda: os.waitpid(os.fork() or sys.exit(), 0))
    say("forked")()
    return call


@pytest.mark.parametrize("kind", ["dedicated", "pool"])
def test_the_child_of_a_fork_runs_none_of_its_parents_hooks(kind):
    out, _ = process.run(fork_beside_threads, kind=kind)
    assert out.splitlines() == ["start", "forked", "stop"]


def fork_in_a_hook():
    statuses = []
    call = start(
        "dedicated",
        on_thread_start=lambda: statuses.append(os.waitpid(os.fork() or sys.exit(7), 0)),
    )
    print(call(lambda: os.waitstatus_to_exitcode(statuses[0][1])))


def test_the_child_of_a_fork_in_a_hook_ends_with_the_hook():
    assert process.run(fork_in_a_hook)[0] == "7\n"
