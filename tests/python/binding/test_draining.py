"""An exit finishes the work that was accepted, while the standard library still works."""

import asyncio
import atexit
import gc
import multiprocessing
import multiprocessing.connection
import os
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import actorrt
import pytest
from process import PATIENCE, execute, isolated, output_of, run
from test_exit import Printer, exit_signal, say

starts_threads_at_exit = pytest.mark.skipif(
    (3, 12) <= sys.version_info < (3, 12, 3), reason="it starts no thread during an exit"
)


class Stage(actorrt.Actor):
    def __init__(self, following, pause):
        self.following, self.pause, self.count = following, pause, 0

    def work(self, item):
        time.sleep(self.pause)
        self.pass_on(item)

    def pass_on(self, item):
        self.count += 1
        if self.following:
            self.following.tell.work(item)

    def on_stop(self):
        say(self.count)


class AsyncStage(Stage):
    async def work(self, item):
        self.lock = getattr(self, "lock", None) or asyncio.Lock()
        async with self.lock:
            await asyncio.sleep(self.pause)
        self.pass_on(item)


def leave_a_pipeline(is_async):
    """It takes several times the grace, and ever longer from stage to stage."""
    actorrt.set_exit_grace(1)
    first = None
    for pause in (0.05, 0.02, 0.01):
        first = actorrt.spawn(AsyncStage if is_async else Stage, [first, pause], stop_timeout=1)
    actorrt.tell_all(first.work, range(60))


@pytest.mark.parametrize("is_async", [False, True])
def test_a_backlog_is_finished_however_long_it_takes(is_async):
    assert output_of(leave_a_pipeline, is_async=is_async) == ["60"] * 3


class Librarian(actorrt.Actor):
    def __init__(self):
        self.rows = actorrt.Batcher(self.use_threads, latency=3600)
        self.rows.push("flush")

    async def use_threads(self, rows):
        loop = asyncio.get_running_loop()
        await loop.getaddrinfo("127.0.0.1", 0, flags=socket.AI_NUMERICHOST)
        await asyncio.to_thread(say, *rows)

    def use_an_executor(self, exiting):
        exiting.wait()
        with ThreadPoolExecutor() as executor:
            executor.submit(say, "call").result()

    async def on_stop(self):
        await self.use_threads(["hook"])


def leave_work_for_threads():
    Librarian().tell.use_an_executor(exit_signal())


@starts_threads_at_exit
def test_the_last_calls_can_use_threads():
    assert output_of(leave_work_for_threads) == ["call", "flush", "hook"]


def make_an_actor_late():
    def work():
        threading.main_thread().join()
        sys.kept = Librarian()

    threading.Thread(target=work).start()


@starts_threads_at_exit
def test_so_can_those_of_an_actor_that_is_made_after_the_drain():
    assert output_of(make_an_actor_late) == ["flush", "hook"]


class Delegator(actorrt.Actor):
    def __init__(self):
        self.printer = Printer()

    async def on_stop(self):
        async def report():
            await self.printer.ask.say("from a task")

        await asyncio.gather(report())
        await asyncio.to_thread(self.printer.tell.say, "from a thread")


def test_the_tasks_and_threads_of_a_stop_hook_can_still_send():
    assert output_of(Delegator) == ["from a task", "from a thread", "stopped"]


class Session(actorrt.Actor):
    def __init__(self, name, store=None):
        self.name, self.store = name, store or Printer()

    def on_stop(self):
        self.store.tell.push(self.name)


class AsyncSession(Session):
    async def on_stop(self):
        await asyncio.sleep(0)
        super().on_stop()


def leave_sessions(is_async):
    cls, store = AsyncSession if is_async else Session, Printer()
    return store, cls("older", store), cls("newer", store), cls("parent")


@pytest.mark.parametrize("is_async", [False, True])
def test_actors_stop_newest_first_and_a_parent_before_its_children(is_async):
    assert output_of(leave_sessions, is_async=is_async) == [
        "['parent']",
        "stopped",
        "['newer']",
        "['older']",
        "stopped",
    ]


def leave_later_users():
    printer = Printer()
    printer.push("main")
    atexit.register(printer.tell.push, "atexit")

    def work():
        threading.main_thread().join()
        printer.tell(after=0.001).say("timer")
        actorrt.sleep(0.002)
        actorrt.wait_till_caught_up(printer)
        printer.tell.push("thread")

    threading.Thread(target=work).start()
    return printer


def test_threads_and_atexit_functions_have_their_use_of_actors_after_the_drain():
    expected = ["['main']", "timer", "['thread', 'atexit']", "stopped"]
    assert output_of(leave_later_users) == expected


def leave_a_call_that_atexit_releases():
    actorrt.set_exit_grace(None)
    printer, released = Printer(), threading.Event()
    atexit.register(released.set)
    printer.tell.hold(released)
    printer.tell.say("released")


def test_a_call_may_wait_for_an_atexit_function():
    assert output_of(leave_a_call_that_atexit_releases) == ["released", "stopped"]


def leave_a_stuck_and_an_idle_actor(grace):
    actorrt.set_exit_grace(grace)
    idle, stuck = Printer(), actorrt.spawn(Printer, name="slowpoke")
    stuck.tell.hold(threading.Event())
    return idle


def test_an_idle_actor_is_stopped_although_another_is_cut_off():
    out, err = run(leave_a_stuck_and_an_idle_actor, grace=0.5)
    assert out == "stopped\n"
    assert "slowpoke" in err


def test_a_grace_of_zero_skips_the_drain_and_reports():
    assert "slowpoke" in run(leave_a_stuck_and_an_idle_actor, grace=0)[1]


class Player(actorrt.Actor):
    async def rally(self, other):
        await asyncio.sleep(0.001)
        other.tell.rally(self)

    async def serve_for_ever(self, other):
        while True:
            await other.ask.wait(0.001)

    async def wait(self, seconds):
        await asyncio.sleep(seconds)


def never_go_idle(method):
    actorrt.set_exit_grace(0.2)
    player = actorrt.spawn(Player, name="tireless", stop_timeout=3600)
    getattr(player.tell, method)(3600 if method == "wait" else Player())


@pytest.mark.parametrize("method", ["rally", "serve_for_ever", "wait"])
def test_async_actors_that_never_finish_are_cut_off_and_reported(method):
    assert run(never_go_idle, method=method)[1]


def leave_a_frozen_actor():
    printer = Printer()
    printer.push(1)
    gc.freeze()
    return printer


def test_an_embedding_hosts_exit_finds_frozen_actors():
    prelude = "import sys; sys.orig_argv = []"
    assert output_of(leave_a_frozen_actor, prelude=prelude) == ["[1]", "stopped"]


def leave_tasks_in_a_pool():
    actorrt.set_exit_grace(PATIENCE)
    pool, printer = actorrt.ThreadPool(max_threads=1), Printer()
    pool.submit(exit_signal().wait)
    pool.submit(printer.say, "from the pool")
    return pool, printer


@pytest.mark.parametrize("prelude", ["", "import sys; sys.orig_argv = []"])
def test_a_pools_tasks_can_use_actors(prelude):
    assert output_of(leave_tasks_in_a_pool, prelude=prelude) == ["from the pool", "stopped"]


def say_later(word):
    time.sleep(0.1)  # By then an exit that does not wait is over.
    say(word)


def start_thread(word):
    threading.Thread(target=say_later, args=(word,)).start()


class Starter(actorrt.Actor):
    def __init__(self, start, last_word):
        self.start, self.last_word = start, last_word

    def start_after(self, event, word):
        event.wait()
        self.start(word)

    def on_stop(self):
        self.start(self.last_word)


class AsyncStarter(Starter):
    async def on_stop(self):
        await asyncio.to_thread(super().on_stop)


def start_threads_to_the_end():
    exiting, pool = exit_signal(), actorrt.ThreadPool()
    starters = Starter(start_thread, "hook"), AsyncStarter(start_thread, "async-hook")
    for starter in starters:
        starter.tell.start_after(exiting, "drain")
    pool.submit(start_thread, "task")
    return starters, pool


def start_threads_in_a_child():
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: setattr(sys, "kept", start_threads_to_the_end()))
    child.start()
    child.join()


@starts_threads_at_exit
@pytest.mark.parametrize("scenario", [start_threads_to_the_end, start_threads_in_a_child])
def test_exit_waits_for_the_threads_that_calls_tasks_and_hooks_start(scenario):
    assert sorted(output_of(scenario)) == ["async-hook", "drain", "drain", "hook", "task"]


class Spawner(actorrt.Actor):
    """Each of its threads lasts until the next has started, or the actor has stopped."""

    def __init__(self):
        self.release = threading.Event()

    def spawn(self):
        previous, self.release = self.release, threading.Event()
        say("started")
        threading.Thread(target=self.work, args=(self.release,)).start()
        previous.set()

    @staticmethod
    def work(release):
        release.wait()
        say_later("ended")

    def on_stop(self):
        self.release.set()


def keep_starting_threads():
    spawner = Spawner()
    spawner.spawn()
    spawner.tell(every=0.01).spawn()
    return spawner


@starts_threads_at_exit
def test_an_actor_that_keeps_starting_threads_ends_and_so_do_they():
    words = output_of(keep_starting_threads)
    assert words.count("started") == words.count("ended") > 1


def start_threads_in_a_call_that_is_cut_off():
    def spawn_for_ever():
        while True:
            threading.Thread(target=time.sleep, args=(0.05,)).start()
            time.sleep(0.005)

    actorrt.set_exit_grace(0.01)
    actorrt.ThreadPool(name="tireless").submit(spawn_for_ever)


@starts_threads_at_exit
def test_a_task_that_is_cut_off_cannot_prolong_the_exit_with_threads():
    assert "tireless" in run(start_threads_in_a_call_that_is_cut_off)[1]


def work_after_the_main_thread():
    def use_later(word):
        time.sleep(0.1)  # By then the actors have stopped, unless the exit waits.
        printer.say(word)

    def start(word):
        thread = threading.Thread(target=use_later, args=(word,))
        assert not thread.daemon
        thread.start()

    def work():
        threading.main_thread().join()
        actorrt.asynchronize(printer, start)("late").result()

    printer = Printer()
    threading.Thread(target=work).start()
    return printer


@starts_threads_at_exit
def test_a_thread_that_a_call_starts_for_a_thread_that_outlives_the_main_one_can_use_actors():
    assert output_of(work_after_the_main_thread) == ["late", "stopped"]


# It imports `multiprocessing` only when it needs it, unlike this file.
LATE_STARTER = """
import actorrt, sys, time

def start(word):
    import multiprocessing
    say_later = f"import time; time.sleep(0.1); print({word!r})"
    multiprocessing.get_context("spawn").Process(target=exec, args=(say_later,)).start()

class Starter(actorrt.Actor):
    def work(self):
        time.sleep(0.1)
        start("drain")

    def on_stop(self):
        start("hook")

starter = Starter()
if sys.argv[1] == "drain":
    starter.tell.work()
"""


@pytest.mark.parametrize("first", ["drain", "hook"])
def test_exit_waits_for_a_process_although_multiprocessing_is_imported_during_it(first):
    # It runs last, and a child that is not waited for would print after it.
    prelude = "import atexit; atexit.register(print, 'end', flush=True)"
    out, err = execute(sys.executable, "-c", prelude + LATE_STARTER, first)
    *words, last = out.split()
    assert (set(words), last, err) == ({first, "hook"}, "end", "")


def interrupt_the_wait_for_a_thread():
    def interrupt_and_stay():
        threading.main_thread().join()
        while not has_stopped.wait(0.2):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        threading.Event().wait()

    def handle(*_):
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    has_stopped = threading.Event()
    signal.signal(signal.SIGINT, handle)
    starter = Starter(lambda word: (say(word), has_stopped.set()), "stopped")
    threading.Thread(target=interrupt_and_stay).start()
    return starter


def test_a_thread_is_not_waited_for_again_after_ctrl_c():
    out, err = run(interrupt_the_wait_for_a_thread)
    assert out == "stopped\n"
    assert "KeyboardInterrupt" in err


class Feeder(actorrt.Actor):
    def __init__(self, items):
        self.items = items

    def feed(self, item, exiting):
        exiting.wait()
        self.items.put(item)

    def on_stop(self):
        self.items.put(None)


def consume(items):
    say(*iter(lambda: items.get(timeout=PATIENCE), None))


def feed_a_process():
    context = multiprocessing.get_context("fork")
    items = context.Queue()
    context.Process(target=consume, args=(items,)).start()
    feeder, exiting = Feeder(items), exit_signal()
    feeder.tell.feed("call", exiting)
    atexit.register(feeder.tell.feed, "atexit", exiting)


@starts_threads_at_exit
@pytest.mark.parametrize("prelude", ["import actorrt", "import multiprocessing.util"])
def test_multiprocessing_closes_its_queues_after_the_actors_have_stopped(prelude):
    assert output_of(feed_a_process, prelude=prelude) == ["call atexit"]


def wait_for_a_daemon_process(uses_actors):
    helper = multiprocessing.get_context("fork").Process(target=signal.pause, daemon=True)
    helper.start()
    threading.Thread(target=multiprocessing.connection.wait, args=([helper.sentinel],)).start()
    if uses_actors:
        sys.kept = Printer()


def run_a_child_with_a_daemon(uses_actors):
    context = multiprocessing.get_context("fork")
    child = context.Process(target=wait_for_a_daemon_process, args=(uses_actors,))
    child.start()
    child.join()


@pytest.mark.skipif(sys.version_info >= (3, 13), reason="such a child hangs without the package")
@pytest.mark.parametrize("uses_actors", [False, True])
def test_a_child_ends_its_daemon_processes_before_it_joins_its_threads(uses_actors):
    expected = ["stopped"] * uses_actors
    assert output_of(run_a_child_with_a_daemon, uses_actors=uses_actors) == expected


@isolated
def test_the_grace_must_be_a_duration():
    with pytest.raises(TypeError, match="duration"):
        actorrt.set_exit_grace("long")


def interrupt_twice():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    exiting, slow = exit_signal(), actorrt.spawn(Printer, name="slowpoke")
    actorrt.set_exit_grace(None)
    slow.tell.hold(exiting)
    actorrt.asynchronize(slow, os.kill)(os.getpid(), signal.SIGINT)
    slow.tell.hold(threading.Event())
    signal.raise_signal(signal.SIGINT)


def test_a_second_ctrl_c_ends_the_drain_and_reports():
    assert "slowpoke" in run(interrupt_twice, status=-signal.SIGINT)[1]


def test_a_failure_in_a_global_future_is_logged_at_exit():
    program = """if True:
        import actorrt
        class Saver(actorrt.Actor):
            def save(self):
                raise OSError("disk full")
        unread, read = Saver().ask.save(), Saver().ask.save()
        read.exception()
    """
    _, err = execute(sys.executable, "-c", program)
    assert err.count('in method "save" of actor "Saver"') == 1
    assert "Traceback" in err


def test_an_exit_that_waits_for_a_thread_that_on_stop_would_end_says_so():
    program = """if True:
        import actorrt, logging, threading
        done = threading.Event()
        class Poller(actorrt.Actor):
            def start(self):
                threading.Thread(target=done.wait, name="poll").start()
            def on_stop(self):
                done.set()
        logging.getLogger("actorrt").addFilter(lambda _: done.set() or True)
        actorrt.set_exit_grace(0.1)
        poller = Poller()
        poller.start()
    """
    _, err = execute(sys.executable, "-c", program)
    assert "['poll']" in err
    assert "'Poller'" in err
