"""An idle actor that nobody refers to is collected, and nothing else is."""

import asyncio
import contextlib
import gc
import logging
import os
import queue
import sqlite3
import threading
import time
import weakref

import actorrt
import pytest
from actorrt._native import live_handles
from process import PATIENCE, eventually, isolated, output_of, thread_exists

each_kind = pytest.mark.parametrize("kind", ["plain", "dedicated", "async", "dedicated async"])


class Node(actorrt.Actor):
    def __init__(self):
        self.kept = []

    def watch(self):
        return weakref.ref(self)

    def keep(self, *things):
        self.kept += things

    def run(self, function):
        return function(self)

    def fail(self):
        raise ValueError("expected")


def make(kind, base=Node, *args):
    class Async(base):
        async def nap(self):
            await asyncio.sleep(0)

    return actorrt.spawn(Async if "async" in kind else base, args, dedicated="dedicated" in kind)


@each_kind
@isolated
def test_dropping_the_last_proxy_needs_no_collector(kind):
    gc.disable()
    node = make(kind)
    if "async" in kind:
        node.nap()
    instance = node.watch()
    del node
    eventually(lambda: instance() is None)


def through_a_failure(node):
    future = node.ask.fail()
    future.exception()
    node.keep(future, node)


def through_a_result(node):
    future = node.ask.run(lambda self: self)
    future.result()
    node.keep(future)


def through_a_batcher(node):
    batcher = actorrt.Batcher(node.keep, latency=0)
    node.keep(batcher)
    batcher.push(node)


def through_another_actor(node):
    other = Node()
    other.keep(node)
    node.keep(other)


def through_a_monitor(node):
    other = Node()
    node.keep(other)
    actorrt.monitor(node, other, lambda _: node)


def through_a_cancelled_timer(node):
    timer = node.tell(every=3600).keep(node)
    node.keep(timer, node)
    timer.cancel()


CYCLES = {
    "its own proxy": lambda node: node.keep(node),
    "self": lambda node: node.run(lambda self: self.kept.append(self)),
    "a method": lambda node: node.keep(node.keep, node.tell.keep, node.ask.keep),
    "a sender": lambda node: node.run(lambda self: self.kept.append(self.tell)),
    "a callback": lambda node: node.keep(actorrt.asynchronize(node, lambda: node)),
    "a batcher": through_a_batcher,
    "a batcher's function": lambda node: node.run(
        lambda self: self.kept.append(actorrt.Batcher(lambda _: (self, node)))
    ),
    "an exit handler": lambda node: actorrt.trap_exits(node, lambda _: node),
    "a monitor": through_a_monitor,
    "a result": through_a_result,
    "a failure": through_a_failure,
    "a cancelled timer": through_a_cancelled_timer,
    "another actor": through_another_actor,
}


@pytest.mark.parametrize("through", CYCLES)
@isolated
def test_a_cycle_is_collected(through):
    make("async").nap()  # The shared executors stay.
    for kind in ("plain", "dedicated", "async", "dedicated async"):
        handles = live_handles()
        node = make(kind)
        instance = node.watch()
        CYCLES[through](node)
        del node
        eventually(lambda it=instance, n=handles: not it() and live_handles() <= n, collect=True)


@isolated
def test_an_actors_class_is_collected():
    class Temporary(Node):
        pass

    Temporary.only = Temporary()
    cls = weakref.ref(Temporary)
    del Temporary
    eventually(lambda: cls() is None, collect=True)


@pytest.mark.parametrize("holder", ["message", "timer", "continuation", "name", "router"])
@isolated
def test_a_cycle_that_the_runtime_still_needs_is_kept(holder):
    node, answers, promise = Node(), queue.SimpleQueue(), actorrt.Promise()
    node.keep(node)

    def answer(self):
        answers.put(len(self.kept))

    if holder == "message":
        node.tell.run(lambda _: promise.future.result())
        node.tell.run(answer)
    elif holder == "timer":
        node.tell(after=0.3).run(answer)
    elif holder == "continuation":
        node.run(lambda self: promise.future.add_done_callback(lambda _: answer(self)))
    elif holder == "name":
        actorrt.register("node", node)
    else:
        actorrt.register("node", actorrt.Router([node]))
    del node
    gc.collect()
    promise.set_result(None)
    if holder in ("name", "router"):
        actorrt.lookup("node").run(answer)
    assert answers.get(timeout=PATIENCE) == 1


@isolated
def test_collecting_all_the_time_harms_no_call():
    done, rounds = threading.Semaphore(0), 300

    class Player(actorrt.Actor):
        def meet(self, other):
            self.other = other

        def hit(self, left):
            self.other.tell.hit(left - 1) if left else done.release()

    gc.freeze()
    for _ in range(rounds):
        first, second = Player(), Player()
        first.tell.meet(second)
        second.tell.meet(first)
        first.tell.hit(50)
        del first, second
        gc.collect()
    assert all(done.acquire(timeout=PATIENCE) for _ in range(rounds))


@isolated
def test_a_long_chain_does_not_overflow_the_stack():
    head = Node()
    last = head.watch()
    for _ in range(100_000):
        head, previous = Node(), head
        head.tell.keep(previous)
    del head, previous
    eventually(lambda: last() is None)


@each_kind
@pytest.mark.parametrize("in_cycle", [False, True])
@isolated
def test_del_may_call_back_into_the_runtime(kind, in_cycle):
    # An async actor may be destroyed on its loop, where a wait that is slow gets this warning.
    logging.getLogger("actorrt").addFilter(lambda it: "holding up" not in it.getMessage())
    helper, results = Node(), queue.SimpleQueue()

    class Chatty(Node):
        def __del__(self):
            helper.tell.keep(1)
            with contextlib.suppress(actorrt.Closed):
                self.tell.keep(2)
            results.put((helper.run(lambda it: it.kept), Node().run(lambda _: "new")))

    chatty = make(kind, Chatty)
    if in_cycle:
        chatty.keep(chatty)
    del chatty
    eventually(results.qsize, collect=True)
    assert results.get() == ([1], "new")
    gc.collect()
    assert results.empty()


@isolated
def test_an_arguments_del_may_call_the_actor_that_drops_it():
    node, dropped = Node(), threading.Semaphore(0)

    class Argument:
        def __del__(self):
            node.tell.keep(1)
            dropped.release()

    node.tell.run(lambda _, argument=Argument(): None)  # noqa: B008
    node.tell(after=3600).keep(Argument()).cancel()
    node.ask.run(lambda _: Argument())
    assert all(dropped.acquire(timeout=PATIENCE) for _ in range(3))
    assert node.run(lambda self: self.kept) == [1, 1, 1]


class Database(Node):
    def __init__(self, report):
        super().__init__()
        self.report, self.connection = report, sqlite3.connect(":memory:")
        self.connection.execute("create table numbers (n)")

    def insert(self, number):
        self.connection.execute("insert into numbers values (?)", [number])
        return threading.get_native_id()

    def __del__(self):
        (total,) = self.connection.execute("select sum(n) from numbers").fetchone()
        self.connection.close()
        self.report(total)


each_dedicated = pytest.mark.parametrize("kind", ["dedicated", "dedicated async"])


@each_dedicated
@pytest.mark.parametrize("ending", ["drop", "cycle", "stop", "kill", "stop in a cycle"])
@isolated
def test_a_dedicated_actor_has_one_thread_from_init_to_del_which_then_ends(kind, ending):
    totals = queue.SimpleQueue()
    database = make(kind, Database, totals.put)
    (thread,) = {database.insert(number) for number in range(10)}
    assert thread != threading.get_native_id()
    if "cycle" in ending:
        # The collector finalizes a cycle's members in any order, so this one is kept out of it.
        _connection = database.run(lambda self: self.connection)
        database.keep(database)
        database.run(lambda self: self.kept.append(self))
    if "stop" in ending:
        actorrt.stop(database).result()
    elif ending == "kill":
        actorrt.kill(database).result()
    del database
    eventually(totals.qsize, collect=True)
    assert totals.get() == 45
    eventually(lambda: not thread_exists(thread), collect=True)


@each_dedicated
@isolated
def test_the_collector_waits_for_del_before_it_goes_on(kind):
    gc.disable()
    threads = []

    class Mortal(Node):
        def __del__(self):
            time.sleep(0.01)
            threads.append(threading.get_ident())

    mortal = make(kind, Mortal)
    home = mortal.run(lambda self: self.kept.append(self) or threading.get_ident())
    instance = mortal.watch()
    del mortal
    while instance():
        gc.collect()
    assert threads == [home]


def leave_a_database(kind):
    database = make(kind, Database, print)
    database.insert(42)
    return database


@each_dedicated
def test_a_dedicated_actor_is_destroyed_on_its_thread_at_exit(kind):
    assert output_of(leave_a_database, kind=kind) == ["42"]


def leave_a_cycle(kind, shuts_down):
    class Mortal(Node):
        def __del__(self, write=os.write):
            write(1, b"destroyed")

    mortal = make(kind, Mortal)
    mortal.run(lambda self: self.kept.append(self))
    if shuts_down:
        actorrt.shutdown(PATIENCE)
        gc.collect()
        os.write(1, b" by then")
    return mortal


@each_dedicated
@pytest.mark.parametrize("shuts_down", [False, True])
def test_del_still_runs_when_a_cycle_outlives_its_thread(kind, shuts_down):
    expected = "destroyed by then" if shuts_down else "destroyed"
    assert output_of(leave_a_cycle, kind=kind, shuts_down=shuts_down) == [expected]


@each_dedicated
@isolated
def test_a_failed_init_leaves_no_thread_and_no_descriptor(kind):
    class Broken(actorrt.Actor):
        def __init__(self):
            raise ValueError(threading.get_native_id())

    descriptors = len(os.listdir("/proc/self/fd"))
    with pytest.raises(ValueError, match=r"\d+") as failure:
        make(kind, Broken)
    (thread,) = failure.value.args
    del failure
    eventually(lambda: not thread_exists(thread), collect=True)
    eventually(lambda: len(os.listdir("/proc/self/fd")) == descriptors, collect=True)


@isolated
def test_a_future_that_logs_while_an_exception_unwinds_leaves_that_exception_alone():
    logged = []
    logging.getLogger("actorrt").addFilter(lambda record: logged.append(record.getMessage()))

    def failed_future():
        promise = actorrt.Promise()
        promise.set_exception(KeyError("unread"))
        return promise.future

    with pytest.raises(ZeroDivisionError):
        _ = [failed_future(), 1 / 0]
    assert "unread" in logged[0]
