"""The child of a fork has a runtime of its own, and leaves the parent's alone."""

import asyncio
import concurrent.futures
import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import actorrt
import pytest
from process import HAS_GIL, PATIENCE, eventually, isolated, output_of, run

each_start_method = pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])


class Worker(actorrt.Actor):
    def echo(self, value):
        return value

    def run(self, function, *args):
        return function(*args)

    def spin(self, stop):
        if not stop.is_set():
            self.tell.spin(stop)


class AsyncWorker(Worker):
    async def echo(self, value):
        await actorrt.delay(0.001)
        return value


def one_of_each():
    classes = (Worker, AsyncWorker)
    return [actorrt.spawn(cls, dedicated=it) for cls in classes for it in (False, True)]


def use_new_actors(value=1):
    assert [actor.echo(value) for actor in one_of_each()] == [value] * 4
    return value


def in_child(action):
    if (child := os.fork()) == 0:
        try:
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


@isolated
def test_inherited_handles_raise_a_clear_error():
    logging.disable()
    actors, promise, condition = one_of_each(), actorrt.Promise(), actorrt.Condition()
    actor = actors[0]
    timer, batcher = actor.tell(after=3600).echo(1), actorrt.Batcher(actor.echo)
    router, supervisor = actorrt.Router([actor]), actorrt.Supervisor()
    supervised, executor = supervisor.supervise(Worker), actorrt.Executor.dedicated()
    actorrt.register("parent's", actor)
    pool = actorrt.ThreadPool()
    task = pool.submit_after(3600, print)

    async def wait():
        await promise.future

    uses = [
        *(lambda it=it: it.echo(1) for it in (*actors, router, supervised)),
        *(lambda it=it: it.tell.echo(1) for it in (actor, router)),
        *(lambda it=it: it.ask.echo(1) for it in (actor, router)),
        lambda: actor.tell(after=1).echo(1),
        lambda: actorrt.send(actor, 1),
        lambda: actorrt.stop(actor),
        lambda: actorrt.link(Worker(), actor),
        lambda: actorrt.spawn(Worker, executor=executor),
        lambda: asyncio.run(wait()),
        lambda: batcher.push(1),
        lambda: promise.set_result(1),
        lambda: supervisor.supervise(Worker),
        promise.future.result,
        condition.signal,
        timer.cancel,
        task.result,
        task.done,
        lambda: task.add_done_callback(print),
        lambda: concurrent.futures.wait([task]),
        lambda: next(concurrent.futures.as_completed([task])),
    ]

    def child():
        for use in uses:
            with pytest.raises(actorrt.Inherited, match="fork"):
                use()
        with pytest.raises(actorrt.NotFound):
            actorrt.lookup("parent's")
        assert "parent" in repr(actor)
        assert "parent" in repr(promise.future)

    in_child(child)
    assert task.cancel()
    assert timer.cancel()
    assert promise.set_result(1)


@isolated
def test_the_parent_is_unharmed_by_a_child_that_drops_everything():
    actors = one_of_each()

    def child():
        actors.clear()
        gc.collect()
        use_new_actors()
        actorrt.shutdown(PATIENCE)

    in_child(child)
    assert [actor.echo(2) for actor in actors] == [2] * 4


@isolated
def test_forking_while_actors_are_busy():
    stop = threading.Event()
    for actor in one_of_each():
        actor.tell.spin(stop)
    for _ in range(20):
        in_child(use_new_actors)
    stop.set()


@isolated
def test_a_child_can_fork_again_also_after_a_shutdown():
    use_new_actors()
    actorrt.shutdown(PATIENCE)
    in_child(lambda: (use_new_actors(), in_child(use_new_actors)))


def fork_with_work_queued():
    actor, release = Worker(), threading.Event()
    actor.tell.run(release.wait)
    actor.tell.run(os.write, 1, b"parent's\n")
    if (child := os.fork()) == 0:
        Worker().tell.run(lambda: (time.sleep(0.05), os.write(1, b"child's\n")))
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    release.set()


def test_each_process_runs_only_its_own_queued_messages_at_exit():
    assert output_of(fork_with_work_queued) == ["child's", "parent's"]


def leave_messages(results):
    actorrt.set_exit_grace(PATIENCE)
    results.put("started")
    for cls in (Worker, AsyncWorker):
        actor = cls()
        # Long enough that the process would otherwise have ended.
        actor.tell.run(time.sleep, 0.2)
        actor.tell.run(results.put, "ran")


def check_child_finishes(method):
    context = multiprocessing.get_context(method)
    results = context.Queue()
    child = context.Process(target=leave_messages, args=(results,))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert [results.get(timeout=PATIENCE) for _ in range(3)] == ["started", "ran", "ran"]


@each_start_method
@isolated
def test_a_childs_queued_messages_run(method):
    actors = one_of_each()
    check_child_finishes(method)
    assert [actor.echo(2) for actor in actors] == [2] * 4


@isolated
def test_so_do_those_of_a_server_that_has_imported_the_package():
    multiprocessing.set_forkserver_preload(["actorrt"])
    check_child_finishes("forkserver")


@each_start_method
@isolated
def test_a_method_can_start_a_process(method):
    Worker().run(check_child_finishes, method)


def be_an_ordinary_child(results):
    def finish_last():
        threading.main_thread().join()
        results.put("waited for")

    assert threading.enumerate() == [threading.current_thread()] == [threading.main_thread()]
    threading.Thread(target=finish_last).start()


def stay(results):
    results.put("started")
    time.sleep(PATIENCE)


def check_children_are_ordinary(method):
    context = multiprocessing.get_context(method)
    results = context.SimpleQueue()
    child = context.Process(target=be_an_ordinary_child, args=(results,))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert not results.empty()
    assert results.get() == "waited for"
    child = context.Process(target=stay, args=(results,))
    child.start()
    assert results.get() == "started"
    child.terminate()
    child.join()
    assert child.exitcode == -signal.SIGTERM


class AsyncRunner(Worker):
    async def run(self, function, *args):
        return function(*args)


@each_start_method
@isolated
def test_the_child_of_a_worker_is_like_that_of_any_thread(method):
    actorrt.ThreadPool().submit(check_children_are_ordinary, method).result()
    if method == "fork":  # Only this one inherits anything from the kind of thread.
        for actor in (Worker(), AsyncRunner()):
            actor.run(check_children_are_ordinary, method)


def leave_a_thread(results):
    def work():
        threading.main_thread().join()
        Worker().tell.run(results.put, use_new_actors("ran"))

    threading.Thread(target=work).start()


@each_start_method
@isolated
def test_a_childs_threads_can_use_actors_until_they_end(method):
    context = multiprocessing.get_context(method)
    results = context.SimpleQueue()
    child = context.Process(target=leave_a_thread, args=(results,))
    child.start()
    child.join()
    assert not results.empty()


@each_start_method
@isolated
def test_the_workers_of_a_pool_can_use_actors(method):
    use_new_actors()
    with ProcessPoolExecutor(2, multiprocessing.get_context(method)) as pool:
        assert list(pool.map(use_new_actors, range(4))) == [0, 1, 2, 3]
        with pytest.raises(TypeError, match="one process"):
            pool.submit(print, Worker()).result()


@pytest.mark.parametrize("name", ["ThreadPool", "Supervisor", "Simulation"])
@isolated
def test_a_child_can_exit_from_a_with_block(name):
    try:
        with getattr(actorrt, name)():
            if (child := os.fork()) == 0:
                sys.exit(7)
    except SystemExit as end:
        os._exit(end.code)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def exit_from_a_section():
    with actorrt.exclusive():
        return os.fork() or sys.exit(7)


LEAVINGS = {
    "exit": lambda: os.fork() or sys.exit(7),
    "exit from a section": exit_from_a_section,
    "exit after a send": lambda: os.fork() or (Worker().tell.run(print, "child's"), sys.exit()),
    "exit with a reason": lambda: os.fork() or sys.exit("no way"),
    "failed exec": lambda: os.fork() or os.execv("/nonexistent", ["it"]),
    "return": os.fork,
}


class SubtaskRunner(Worker):
    async def run(self, function, *args):
        async def call():
            return function(*args)

        return await asyncio.create_task(call())


RUNNERS = {"plain": Worker, "async": AsyncRunner, "subtask": SubtaskRunner}


def leave_a_call_in_a_child(kind, how):
    submit = actorrt.ThreadPool(max_threads=1).submit if kind == "pool" else RUNNERS[kind]().ask.run
    is_queued = threading.Event()
    child = submit(lambda: is_queued.wait() and LEAVINGS[how]())
    later = submit(os.write, 1, b"parent's\n")
    is_queued.set()
    later.result()
    print(os.waitstatus_to_exitcode(os.waitpid(child.result(), 0)[1]))


@pytest.mark.parametrize("kind", [*RUNNERS, "pool"])
@pytest.mark.parametrize(
    ("how", "printed", "causes"),
    [
        ("exit", ["7"], []),
        ("exit after a send", ["0", "child's"], []),
        ("exit with a reason", ["1"], ["no way"]),
        ("failed exec", ["1"], ["FileNotFoundError", "the child of a fork has left"]),
        ("return", ["1"], ["the child of a fork has left"]),
    ],
)
def test_a_child_ends_where_it_leaves_the_call_that_forked(kind, how, printed, causes):
    out, err = run(leave_a_call_in_a_child, kind=kind, how=how)
    assert sorted(out.splitlines()) == [*printed, "parent's"]
    assert all(cause in err for cause in causes) if causes else err == ""


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_so_it_does_from_an_exclusive_section(kind):
    lines = output_of(leave_a_call_in_a_child, kind=kind, how="exit from a section")
    assert lines == ["parent's", "7"]


def leave_a_loops_callback_in_a_child(how):
    class Starter(actorrt.Actor):
        async def start(self):
            loop, children = asyncio.get_running_loop(), []
            loop.call_soon(lambda: children.append(LEAVINGS[how]()))
            loop.call_soon(os.write, 1, b"parent's\n")
            await asyncio.sleep(0)
            return children[0]

    print(os.waitstatus_to_exitcode(os.waitpid(Starter().start(), 0)[1]))


@pytest.mark.parametrize(("how", "status"), [("exit", "7"), ("failed exec", "1"), ("return", "1")])
def test_a_child_runs_none_of_the_callbacks_that_its_loop_has_ready(how, status):
    out, _ = run(leave_a_loops_callback_in_a_child, how=how)
    assert out.splitlines() == ["parent's", status]


def exit_a_child_from(place):
    status = concurrent.futures.Future()

    def fork(*_):
        if not status.done():
            status.set_result(os.waitstatus_to_exitcode(os.waitpid(LEAVINGS["exit"](), 0)[1]))

    def in_hook(hook, base=Worker):
        actor = type("Hooked", (base,), {hook: fork})()
        if hook == "caught_exception":
            actor.tell.run(int, "one")
        actor.echo(1)
        actorrt.stop(actor)

    def in_callback(method):
        promise = actorrt.Promise()
        getattr(promise.future, method)(fork)
        promise.set_result(1)

    def in_pools_callback():
        release, parent = threading.Event(), os.getpid()
        task = actorrt.ThreadPool().submit(release.wait)
        task.add_done_callback(fork)
        task.add_done_callback(lambda _: os.getpid() == parent or os._exit(2))
        release.set()

    match place.split():
        case ["pool"]:
            in_pools_callback()
        case ["future", method]:
            in_callback(method)
        case ["async", hook]:
            in_hook(hook, AsyncWorker)
        case [hook]:
            in_hook(hook)
    print(status.result(PATIENCE))


@pytest.mark.parametrize(
    "place",
    [
        *("__init__", "after_event", "caught_exception", "on_stop"),
        *("async __init__", "async on_stop"),
        *("future then", "future add_done_callback", "pool"),
    ],
)
def test_a_childs_exit_status_is_kept_wherever_it_was_forked(place):
    assert output_of(exit_a_child_from, place=place) == ["7"]


@isolated
def test_a_child_that_exits_from_a_call_flushes_its_multiprocessing_queues():
    results, item = multiprocessing.Queue(), bytes(1 << 22)
    child = Worker().run(lambda: os.fork() or (results.put(item), sys.exit()))
    assert results.get(timeout=PATIENCE) == item
    assert os.waitpid(child, 0)[1] == 0


@isolated
def test_a_child_can_read_the_tasks_that_ended_before_the_fork():
    task = actorrt.ThreadPool().submit(int, "7")
    concurrent.futures.wait([task])

    def child():
        assert [it.result() for it in concurrent.futures.as_completed([task])] == [7]

    in_child(child)


@isolated
def test_a_child_cannot_wait_for_a_task_that_the_parent_is_cancelling():
    task, outcome = actorrt.ThreadPool().submit_after(3600, print), concurrent.futures.Future()

    def child():
        with pytest.raises(actorrt.Inherited):
            concurrent.futures.wait([task], PATIENCE)

    task.add_done_callback(lambda _: outcome.set_result(in_child(child)))
    assert task.cancel()
    outcome.result(0)


@isolated
def test_a_child_can_leave_the_parents_as_completed():
    pool = actorrt.ThreadPool()
    tasks = [pool.submit(int), pool.submit_after(3600, print)]
    completed = concurrent.futures.as_completed(tasks)
    assert next(completed) is tasks[0]
    in_child(completed.close)
    assert tasks[1].cancel()
    assert list(completed) == [tasks[1]]


def exit_a_child_through_the_users_loop(kind):
    async def main():
        loop, begun, release = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()

        class Guest(actorrt.Actor):
            async def call(self):
                begun.set()
                await release.wait()
                print("parent's")

            async def steps(self):
                yield await self.call()

            async def on_stop(self):
                if kind == "hook":
                    await self.call()

        async def use(guest):
            if kind == "call":
                await guest.call()
            if kind == "generator":
                assert [it async for it in await guest.ask.steps()] == [None]

        def fork():
            print(os.waitstatus_to_exitcode(os.waitpid(LEAVINGS["exit"](), 0)[1]))
            release.set()

        using = asyncio.create_task(use(actorrt.spawn(Guest, executor=loop)))
        await begun.wait()
        # In Python 3.15 a child that exits from a task hangs, with or without actors.
        loop.call_soon(fork)
        await release.wait()
        await using

    asyncio.run(main())


@pytest.mark.parametrize("kind", ["call", "generator", "hook"])
def test_a_child_can_exit_through_a_loop_that_has_the_parents_calls(kind):
    out, _ = run(exit_a_child_through_the_users_loop, kind=kind)
    assert out.splitlines() == ["7", "parent's"]


@isolated
def test_a_child_outlives_the_collection_of_the_parents_stop_hook():
    logging.disable()
    gc.disable()
    loop, begun = asyncio.new_event_loop(), asyncio.Event()

    class Guest(actorrt.Actor):
        async def on_stop(self):
            begun.set()
            await asyncio.Event().wait()

    actorrt.spawn(Guest, executor=loop)
    loop.run_until_complete(begun.wait())
    loop.close()
    del loop
    in_child(gc.collect)


def leave_a_stop_in_a_child(kind, place, how):
    freed = threading.Event()

    def fork_in(here):
        if here == place and (child := LEAVINGS[how]()):
            os.waitpid(child, 0)

    class State:
        def __del__(self):
            os.write(1, b"freed\n")
            freed.set()

    class Stopping(RUNNERS[kind]):
        def items(self):
            self.state = State()
            try:
                yield
            finally:
                fork_in("generator")

        def caught_exception(self, exception):
            os.write(1, b"caught\n")

        def on_stop(self):
            os.write(1, b"stopped\n")
            fork_in("hook")

    actor = Stopping()
    next(items := actor.items())
    actorrt.stop(actor)
    del actor, items
    # Without a GIL, what an idle worker has made is freed only by a collection.
    eventually(freed.is_set, collect=not HAS_GIL)


@pytest.mark.parametrize("kind", ["plain", "async"])
@pytest.mark.parametrize("place", ["generator", "hook"])
@pytest.mark.parametrize("how", ["failed exec", "return"])
def test_a_child_does_not_finish_the_parents_stop(kind, place, how):
    out, _ = run(leave_a_stop_in_a_child, kind=kind, place=place, how=how)
    assert out.splitlines() == ["stopped", "freed"]
