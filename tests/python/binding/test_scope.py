"""Scopes, and how "inside" follows the context."""

import asyncio
import contextlib
import contextvars
import gc
import os
import re
import socket
import sys
import threading
import time
import weakref

import actorrt
import process
import pytest
from actorrt._native import live_handles
from support import (
    BRIEF,
    CHECKED,
    NEVER,
    PATIENCE,
    AsyncRunner,
    Counter,
    Runner,
    held,
    on_a_loop,
    wait_until,
)

pytestmark = CHECKED


class Noting(Runner):
    def __init__(self, notes, name):
        self.notes, self.name = notes, name

    def on_stop(self):
        self.notes.append(self.name)


class Fragile(Counter, on_error="stop"):
    pass


def in_thread(function, *args):
    results = []
    thread = threading.Thread(
        target=contextvars.Context().run, args=(lambda: results.append(function(*args)),)
    )
    thread.start()
    thread.join()
    return results.pop()


def test_it_stops_its_actors_newest_first_and_can_be_entered_again():
    notes, scope = [], actorrt.Scope()
    outsider = Noting(notes, "outsider")
    for _ in range(3):
        with scope as entered:
            kept = [Noting(notes, name) for name in "abc"]
        assert entered is scope
        assert notes == list("cba")
        assert not any(map(actorrt.is_alive, kept))
        notes.clear()
    assert actorrt.is_alive(outsider)


def test_it_holds_them_weakly():
    with actorrt.Scope():
        actor = weakref.ref(Counter())
        wait_until(lambda: actor() is None)


def test_what_a_member_makes_is_inside_and_what_an_outsider_makes_is_not():
    outsider, async_outsider = Runner(), AsyncRunner()

    async def from_a_task():
        async def make():
            return Counter()

        return await asyncio.create_task(make()), await asyncio.to_thread(Counter)

    with actorrt.ThreadPool() as outer_pool:
        with actorrt.Scope():
            member, async_member, pool = Runner(), AsyncRunner(), actorrt.ThreadPool()
            inside = [
                in_thread(member.run, Counter),
                *in_thread(async_member.run_async, from_a_task),
                in_thread(pool.submit, Counter).result(),
                outer_pool.submit(Counter).result(),
            ]
            outside = [
                outsider.run(Counter),
                *async_outsider.run_async(from_a_task),
                outsider.run(outer_pool.submit, Counter),
                in_thread(Counter),
            ]
        assert [actorrt.is_alive(it) for it in inside] == [False] * 5
        assert [actorrt.is_alive(it) for it in outside] == [True] * 5
    with pytest.raises(actorrt.Closed):
        pool.submit(print)


@on_a_loop
async def test_tasks_on_one_loop_each_have_their_own():
    async def work(pause, other):
        async with actorrt.Scope():
            await asyncio.sleep(0)
            actor = AsyncRunner()
            other.append(actor)
            await pause.wait()
        return actor

    first, second, made = asyncio.Event(), asyncio.Event(), []
    tasks = [asyncio.create_task(work(it, made)) for it in (first, second)]
    while len(made) < 2:
        await asyncio.sleep(0)
    first.set()
    assert not actorrt.is_alive(await tasks[0])
    assert actorrt.is_alive(made[1])
    second.set()
    assert not actorrt.is_alive(await tasks[1])


@on_a_loop
async def test_it_stops_actors_that_live_on_the_loop_that_closes_it():
    async with actorrt.Scope():
        actor = actorrt.spawn(AsyncRunner, executor=asyncio.get_running_loop())
        late = actor.ask.run_async(asyncio.sleep, BRIEF, "done")
    assert late.result(0) == "done"
    assert not actorrt.is_alive(actor)


def test_an_actor_can_have_a_scope_of_its_own():
    def work():
        with actorrt.Scope():
            return Counter()

    async def work_async():
        async with actorrt.Scope():
            await asyncio.sleep(0)
            return Counter()

    assert not actorrt.is_alive(Runner().run(work))
    assert not actorrt.is_alive(AsyncRunner().run_async(work_async))


def test_others_can_join_it_until_it_has_closed():
    def by_join():
        with scope.join():
            return Counter()

    def by_entering():
        with scope:
            return Counter()

    with actorrt.Scope() as scope:
        made = [in_thread(by_join), in_thread(by_entering), Runner().run(by_entering)]
        assert all(map(actorrt.is_alive, made))
    assert not any(map(actorrt.is_alive, made))
    with pytest.raises(actorrt.Closed):
        by_join()


def test_what_outlives_a_scope_belongs_to_the_one_around_it():
    with actorrt.Scope():
        with actorrt.Scope(), actorrt.Scope():
            context = contextvars.copy_context()
        late = context.run(Counter)
        assert actorrt.is_alive(late)
    assert not actorrt.is_alive(late)
    assert actorrt.is_alive(context.run(Counter))


def test_timers_listeners_and_subscriptions_end_wherever_they_lead():
    outsider, topic, loop = Counter(), actorrt.Topic(), actorrt.EventLoop.current()
    with actorrt.Scope():
        timers = [
            outsider.tell(after=NEVER).add(1),
            outsider.tell(every=NEVER).add(1),
            loop.call_later(NEVER, print),
        ]
        topic.subscribe(outsider.add)
        listener = loop.listen("127.0.0.1", 0, print)
    assert [timer.cancel() for timer in timers] == [False] * 3
    assert topic.subscriber_count == 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", listener.port))
    loop.close()


def test_a_loop_s_callback_is_inside_the_scope_that_has_set_it_up():
    loop, made = actorrt.EventLoop.current(), {}
    loop.post(lambda: made.update(outside=Counter()))
    with actorrt.Scope():
        loop.post(lambda: made.update(inside=Counter()))
        with actorrt.Scope():
            loop.run()
        assert actorrt.is_alive(made["inside"])
    assert (actorrt.is_alive(made["inside"]), actorrt.is_alive(made["outside"])) == (False, True)
    loop.close()


def test_restarts_and_new_workers_stay_in_the_scope_of_the_first(log):
    with actorrt.Supervisor() as supervisor:
        with actorrt.Scope():
            child, router = supervisor.supervise(Fragile), actorrt.Router.of(Counter, 1)
            child.tell.fail(KeyError("heard by its supervisor"))
            assert child.add(1) == 1
            with actorrt.Scope():
                actorrt.resize(router, 2).result()
            assert [router.add(1) for _ in range(2)] == [1, 1]
        assert not actorrt.is_alive(child)
        assert not actorrt.is_alive(router)
    log.take("failed")
    log.take("crashed")


def fail(exception):
    raise exception


class FailsToStop(Noting):
    def on_stop(self):
        raise self.name


def on_a_thread_s_loop(failure):
    loop = actorrt.EventLoop.current()
    loop.post(fail, failure)
    loop.run()
    loop.close()


def in_an_unread_task(failure):
    pool = actorrt.ThreadPool()
    pool.submit(fail, failure)
    pool.wait()


def in_a_subscriber(failure):
    topic, counter = actorrt.Topic(), Counter()
    topic.subscribe(counter.fail)
    topic.publish(failure)


def in_an_abort(failure):
    supervisor = actorrt.Supervisor()
    supervisor.supervise(Fragile).tell.run(actorrt.abort, failure)
    return supervisor


UNHEARD = {
    "tell": lambda it: Counter().tell.fail(it),
    "async tell": lambda it: AsyncRunner().tell.run_async(fail, it),
    "timer": lambda it: Counter().tell(after=0).fail(it),
    "unread ask": lambda it: Counter().ask.fail(it) and None,
    "crash": lambda it: Fragile().tell.fail(it),
    "stop hook": lambda it: FailsToStop([], it),
    "callback": on_a_thread_s_loop,
    "task": in_an_unread_task,
    "subscriber": in_a_subscriber,
    "abort": in_an_abort,
}


@pytest.mark.parametrize("way", UNHEARD)
def test_it_raises_a_failure_that_nobody_has_heard_of(way, log):
    kept = []
    log.allow("crashed")
    with pytest.raises(KeyError, match="unheard"), actorrt.Scope():
        kept.append(UNHEARD[way](KeyError("unheard")))
    kept.clear()
    log.take("unheard")


def test_it_does_not_raise_what_someone_has_heard_of(log):
    class Careful(Counter):
        def caught_exception(self, exception):
            pass

    outsider = Counter()
    with actorrt.Scope():
        Careful().tell.fail(KeyError())
        with pytest.raises(KeyError):
            Counter().fail(KeyError())
        outsider.tell.fail(KeyError("not ours"))
        log.take("not ours")


def test_the_block_s_own_exception_wins_and_it_still_closes(log):
    made = []

    def block():
        with actorrt.Scope():
            made.append(Counter())
            made[0].tell.fail(KeyError("lesser"))
            raise ValueError("own")

    with pytest.raises(ValueError, match="own"):
        block()
    assert not actorrt.is_alive(made.pop())
    log.take("lesser")


def test_a_drain_raises_once_and_stops_nothing(log):
    with actorrt.Scope() as scope:
        counter = Counter()
        counter.tell.fail(KeyError("early"))
        with pytest.raises(KeyError):
            scope.drain()
        assert counter.add(1) == 1
    log.take("early")


def test_after_its_timeout_it_kills_and_names_what_is_busy(log):
    scope = actorrt.Scope(timeout=BRIEF)
    with scope.join():
        stuck = actorrt.spawn(Runner, name="stuck")
    with held(stuck), pytest.raises(actorrt.Timeout, match='"stuck"'):
        scope.close()
    assert not actorrt.is_alive(stuck)
    log.take("gave up")


@on_a_loop
async def test_a_blocking_close_on_its_members_loop_is_a_deadlock_and_no_hang():
    scope = actorrt.Scope()
    with scope.join():
        actor = actorrt.spawn(AsyncRunner, executor=asyncio.get_running_loop())
    with pytest.raises(actorrt.Deadlock):
        scope.close()
    await scope.close_async()
    assert not actorrt.is_alive(actor)


@pytest.mark.parametrize("behind", ["a muted actor", "a caller", "a section", "a task"])
def test_a_wait_for_input_holds_up_nothing(behind, log):
    space, began, ran = actorrt.QueueSpace(), threading.Event(), []

    def consume():
        began.set()
        space.get(int)

    async def consume_in_a_section():
        with actorrt.exclusive():
            began.set()
            await space.get_async(int)

    log.allow("Closed")
    with actorrt.Scope():
        consumer, producer, pool = actorrt.spawn(Runner, capacity=1), Runner(), actorrt.ThreadPool()
        newest = Runner()
        if behind == "a section":
            consumer = producer = AsyncRunner()
            consumer.tell.run_async(consume_in_a_section)
        elif behind == "a task":
            pool.submit(consume)
        else:
            consumer.tell.run(consume)
        assert began.wait(PATIENCE)
        for _ in range(4):
            producer.tell.run(consumer.run if behind == "a caller" else consumer.tell.run, int)
        # It is stopped first, so this must run before the stops begin.
        if behind != "a section":
            producer.tell.run(newest.tell.run, ran.append, "last")
    assert ran == ([] if behind == "a section" else ["last"])


def blocked_in_get(actor, space):
    began = threading.Event()
    got = actor.ask.run(lambda: began.set() or space.get(int))
    assert began.wait(PATIENCE)
    return got


@pytest.mark.parametrize("who", ["a task", "an await", "an await in a section", "a long chain"])
def test_a_drain_and_a_close_see_who_is_stuck_behind_a_wait_for_input(who):
    async def call():
        return await consumer.ask.run(int, "7")

    async def call_in_a_section():
        with actorrt.exclusive():
            return await call()

    with actorrt.Scope(timeout=PATIENCE) as scope:
        consumer = Runner()
        got = blocked_in_get(consumer, actorrt.QueueSpace())
        if who == "a task":
            pool = actorrt.ThreadPool()
            answer = pool.submit(consumer.run, int, "7")
        elif who == "a long chain":
            chain = [Runner().run for _ in range(40)]
            answer = Runner().ask.run(*chain, consumer.run, int, "7")
        else:
            caller = actorrt.spawn(AsyncRunner, stop_timeout=NEVER)
            answer = caller.ask.run_async(call if who == "an await" else call_in_a_section)
        scope.drain()
        assert not got.done()
    assert answer.result(0) == 7
    assert isinstance(got.exception(0), actorrt.Closed)


@pytest.mark.parametrize("other", ["another stuck call", "input"])
def test_the_first_of_several_is_stuck_if_none_of_them_can_come(other):
    with actorrt.Scope(timeout=PATIENCE) as scope:
        space, consumers = actorrt.QueueSpace(), [Runner(), Runner()]
        gets = [blocked_in_get(consumer, space) for consumer in consumers]
        second = space.get_async(str) if other == "input" else consumers[1].ask.run(int)
        first = actorrt.when_any([consumers[0].ask.run(int), second])
        answer = Runner().ask.run(first.result)
        scope.drain()
        assert not answer.done()
    assert answer.result(0) in (0, 1)
    assert all(isinstance(got.exception(0), actorrt.Closed) for got in gets)


@pytest.mark.parametrize("calls", [0, 1])
def test_a_member_is_stuck_behind_a_wait_for_input_on_the_thread_that_it_shares(calls):
    thread = actorrt.Executor.dedicated("shared")
    with actorrt.Scope(timeout=PATIENCE) as scope:
        consumer, newer = (actorrt.spawn(Runner, executor=thread) for _ in range(2))
        got = blocked_in_get(consumer, actorrt.QueueSpace())
        answers = [newer.ask.run(int, "7") for _ in range(calls)]
        scope.drain()
    assert [answer.result(0) for answer in answers] == [7] * calls
    assert isinstance(got.exception(0), actorrt.Closed)


def test_a_wait_for_input_that_ends_by_itself_during_a_close_fails_nobody():
    def poll(space):
        with contextlib.suppress(actorrt.Closed):
            for _ in range(100):
                with contextlib.suppress(actorrt.Timeout):
                    space.get(int, timeout=0.001)
                time.sleep(0.001)

    def call_both(poller, newest):
        return poller.run(int) + newest.run(int, "7")

    for _ in range(200):
        with actorrt.Scope():
            poller, caller = Runner(), Runner()
            awaiter = actorrt.spawn(AsyncRunner, stop_timeout=NEVER)
            idle = [Runner() for _ in range(200)]
            poller.tell.run(poll, actorrt.QueueSpace())
            called = caller.ask.run(call_both, poller, idle[-1])
            awaited = awaiter.ask.run_async(poller.ask.run, int, "7")
            time.sleep(0.003)
        assert (called.result(0), awaited.result(0)) == (7, 7)


def test_a_long_backlog_of_waits_for_input_is_ended_for_those_behind_it():
    async def call():
        with pytest.raises(actorrt.Closed, match="its scope is closing"):
            await consumer.ask.run(space.get, int)
        return await newest.ask.run(int, "7")

    with actorrt.Scope(timeout=PATIENCE):
        consumer, space = Runner(), actorrt.QueueSpace()
        caller, newest = actorrt.spawn(AsyncRunner, stop_timeout=NEVER), Runner()
        answers = [caller.ask.run_async(call) for _ in range(500)]
    assert [answer.result(0) for answer in answers] == [7] * 500


def test_a_close_scales_a_stuck_pool_out_at_once_since_a_queued_task_may_supply_the_input():
    with actorrt.Scope(timeout=PATIENCE):
        consumer, space = Runner(), actorrt.QueueSpace()
        got = blocked_in_get(consumer, space)
        pool = actorrt.ThreadPool(max_threads=1, scale_out=NEVER)
        answers = [pool.submit(consumer.run, int, "7") for _ in range(20)]
        pool.submit(space.put, 1)
    assert got.result(0) == (1,)
    assert [answer.result(0) for answer in answers] == [7] * 20


def test_a_close_scales_a_stuck_pool_out_at_once_for_a_member_that_waits_for_its_task():
    with actorrt.Scope(timeout=PATIENCE):
        pool, space = actorrt.ThreadPool(max_threads=1, scale_out=NEVER), actorrt.QueueSpace()
        got = pool.submit(space.get, int)
        answer = Runner().ask.run(pool.submit(space.put, 1).result)
    assert (got.result(0), answer.exception(0)) == ((1,), None)


@pytest.mark.parametrize("producer", ["a running call", "a suspended call", "a task"])
def test_a_close_keeps_to_the_maximum_of_a_pool_that_a_member_feeds(producer):
    space, running, peaks = actorrt.QueueSpace(), set(), []

    def consume(number):
        running.add(number)
        peaks.append(len(running))
        space.get(int)
        running.remove(number)

    def produce():
        for number in range(30):
            time.sleep(0.004)
            space.put(number)

    async def produce_async():
        await outside.submit(produce)

    with actorrt.ThreadPool() as outside, actorrt.Scope(timeout=PATIENCE):
        if producer == "a suspended call":
            actorrt.spawn(AsyncRunner, stop_timeout=NEVER).tell.run_async(produce_async)
        elif producer == "a task":
            actorrt.ThreadPool().submit(produce)
        else:
            Runner().tell.run(produce)
        pool = actorrt.ThreadPool(max_threads=2, scale_out=NEVER)
        answers = [pool.submit(consume, number) for number in range(30)]
    assert [answer.result(0) for answer in answers] == [None] * 30
    assert max(peaks) <= 2


def test_a_stop_hook_that_waits_for_a_pool_to_scale_out_is_not_stuck():
    class Supplier(Runner):
        def on_stop(self):
            pool.submit(space.put, 1).result()

    with actorrt.Scope(timeout=PATIENCE):
        pool, space = actorrt.ThreadPool(max_threads=1), actorrt.QueueSpace()
        got, supplier = pool.submit(space.get, int), Supplier()
    assert got.result(0) == (1,)
    assert not actorrt.is_alive(supplier)


@pytest.mark.parametrize("drains", [False, True])
def test_a_member_that_waits_for_a_pool_outside_to_scale_out_is_not_stuck(drains):
    with actorrt.ThreadPool(max_threads=1) as pool, actorrt.Scope(timeout=PATIENCE) as scope:
        consumer, space = Runner(), actorrt.QueueSpace()
        got = blocked_in_get(consumer, space)
        pool.submit(consumer.run, int, "7")
        answer = Runner().ask.run(pool.submit(space.put, 1).result)
        if drains:
            scope.drain()
            assert answer.done()
    assert got.result(0) == (1,)


def test_an_outsider_that_waits_for_the_first_of_a_stuck_call_and_input_is_left_alone():
    outsider, outside = Runner(), actorrt.QueueSpace()
    supply = threading.Timer(0.3, outside.put, [1])
    with actorrt.Scope(timeout=PATIENCE):
        consumer, space = Runner(), actorrt.QueueSpace()
        got = blocked_in_get(consumer, space)
        first = actorrt.when_any([consumer.ask.run(int), outside.get_async(int)])
        outsider.tell.run(first.result)
        Runner().tell.run(lambda: space.put(outsider.run(int, "5")))
        supply.start()
    supply.join()
    assert got.result(0) == (5,)


@pytest.mark.parametrize("end", ["close_async", "drain_async"])
def test_a_member_that_waits_for_the_first_of_its_scopes_end_and_input_holds_nothing_up(end):
    def wait():
        first = actorrt.when_any([getattr(scope, end)(), space.get_async(int)])
        begun.set()
        with contextlib.suppress(actorrt.Closed):
            first.result()
        return "ended"

    with actorrt.Scope(timeout=PATIENCE) as scope:
        space, begun = actorrt.QueueSpace(), threading.Event()
        answer = Runner().ask.run(wait)
        assert begun.wait(PATIENCE)
    assert answer.result(PATIENCE) == "ended"


def test_a_pool_that_will_not_scale_out_for_a_wait_for_an_exit_is_stuck():
    outsider = Runner()
    with actorrt.Scope(timeout=PATIENCE) as scope:
        consumer, pool = Runner(), actorrt.ThreadPool(max_threads=1)
        ended = consumer.ask.run(lambda: actorrt.monitor(outsider).result())
        answers = [pool.submit(consumer.run, int, "7") for _ in range(3)]
        scope.drain()
    assert isinstance(ended.exception(0), actorrt.Closed)
    assert [answer.result(0) for answer in answers] == [7] * 3


def test_a_drain_follows_tasks_that_wait_for_tasks_and_awaits_a_delayed_one():
    with actorrt.Scope(timeout=PATIENCE) as scope:
        consumer, pool = Runner(), actorrt.ThreadPool(max_threads=4)
        got = blocked_in_get(consumer, actorrt.QueueSpace())
        first = pool.submit(consumer.run, int, "7")
        wait_until(first.running)
        answers = [pool.submit(first.result), Runner().ask.run(first.result)]
        delayed = Runner().ask.run(lambda: pool.submit_after(5 * BRIEF, int).result())
        scope.drain()
        assert (got.done(), delayed.done()) == (False, True)
    assert [answer.result(0) for answer in answers] == [7, 7]
    assert isinstance(got.exception(0), actorrt.Closed)


def test_the_waits_for_input_in_a_backlog_do_not_use_up_the_grace():
    def consume_and_work(space):
        with contextlib.suppress(actorrt.Closed):
            space.get(int)
        time.sleep(BRIEF)

    actorrt.set_exit_grace(0)
    try:
        with actorrt.Scope():
            consumer, space = Runner(), actorrt.QueueSpace()
            for _ in range(20):
                consumer.tell.run(consume_and_work, space)
            caller, newest = Runner(), Runner()
            answer = caller.ask.run(lambda: consumer.run(int) + newest.run(int, "7"))
    finally:
        actorrt.set_exit_grace(3)
    assert answer.result(0) == 7


def test_tasks_that_are_queued_behind_waits_for_input_get_their_turns():
    space = actorrt.QueueSpace()
    with actorrt.Scope(timeout=PATIENCE):
        pool = actorrt.ThreadPool(max_threads=1, scale_out=None)
        waits = [pool.submit(space.get, int) for _ in range(3)]
        last = pool.submit(int, "7")
    assert all(isinstance(it.exception(0), actorrt.Closed) for it in waits)
    assert last.result(0) == 7


def test_a_member_that_is_behind_an_outsider_s_wait_for_input_is_awaited():
    space, outsider, ran = actorrt.QueueSpace(), Runner(), []
    got = blocked_in_get(outsider, space)
    with actorrt.Scope() as scope:
        caller, newest = Runner(), Runner()
        caller.tell.run(outsider.run, int)
        caller.tell.run(newest.tell.run, ran.append, "last")
        closed = scope.close_async()
        time.sleep(5 * BRIEF)
        assert actorrt.is_alive(newest)
        space.put(1)
        closed.result(PATIENCE)
    assert (got.result(0), ran) == ((1,), ["last"])


def test_a_muted_actor_whose_call_still_runs_is_awaited():
    space = actorrt.QueueSpace()
    with actorrt.Scope():
        consumer, producer = actorrt.spawn(Runner, capacity=1), Runner()
        got = blocked_in_get(consumer, space)

        def produce():
            for _ in range(3):
                consumer.tell.run(int)
            time.sleep(5 * BRIEF)
            space.put(1)

        producer.tell.run(produce)
    assert got.result(0) == (1,)


def test_members_that_only_begin_new_waits_for_input_are_stopped_after_the_grace(log):
    log.allow("Closed")
    log.allow("went on sending")
    space = actorrt.QueueSpace()

    def again_and_again(actor, function, *args):
        with contextlib.suppress(actorrt.Closed):
            function(*args)
        with contextlib.suppress(actorrt.Closed):
            actor.tell.run(again_and_again, actor, function, *args)

    with contextlib.suppress(actorrt.Timeout), actorrt.Scope(timeout=2):
        poller, watcher = Runner(), Runner()
        poller.tell.run(again_and_again, poller, space.get, int)
        watcher.tell.run(again_and_again, watcher, poller.run, int)
    # After a kill, the log would have said that the scope gave up.
    assert not actorrt.is_alive(poller)


@pytest.mark.parametrize("pause", [0, BRIEF])
def test_a_member_that_awaits_a_drain_gets_a_deadlock(pause):
    async def drain():
        drained = scope.drain_async()
        await asyncio.sleep(pause)
        await drained

    with actorrt.Scope() as scope, pytest.raises(actorrt.Deadlock):
        AsyncRunner().ask.run_async(drain).result(PATIENCE)


def test_a_call_that_suspends_late_in_the_close_has_its_stop_timeout():
    ran = []
    with actorrt.Scope():
        first, slow, late = Runner(), Runner(), actorrt.spawn(AsyncRunner, stop_timeout=0.5)

        def work():
            time.sleep(0.6)
            ran.append(late.ask.run_async(asyncio.sleep, BRIEF, "done"))

        first.tell.run(lambda: time.sleep(BRIEF) or slow.tell.run(work))
    assert ran.pop().result(0) == "done"


def test_a_drain_outlasts_a_stop_timeout_and_follows_a_close():
    with actorrt.Scope() as scope:
        actor = actorrt.spawn(AsyncRunner, stop_timeout=0)
        call = actor.ask.run_async(asyncio.sleep, 5 * BRIEF)
        scope.drain()
        assert call.done()
        call = actor.ask.run(time.sleep, 5 * BRIEF)
        scope.close_async()
        scope.drain()
        assert call.done()


def test_calls_that_wait_for_a_restart_run_before_the_stops(log):
    notes = []
    with actorrt.Supervisor(backoff=0.3) as supervisor, actorrt.Scope():
        store, child = Runner(), supervisor.supervise(Fragile)
        actorrt.kill(child).result()
        child.tell.run(store.tell.run, notes.append, "saved")
    assert notes == ["saved"]


def test_it_raises_the_failure_of_an_open_scope_inside(log):
    with pytest.raises(KeyError), actorrt.Scope(), actorrt.Scope().join():
        Counter().tell.fail(KeyError("inner"))
    log.take("inner")


def test_one_that_was_never_entered_says_so():
    with pytest.raises(actorrt.InvalidArgument, match="enter it"):
        actorrt.Scope().close()


def test_a_chain_of_calls_keeps_no_earlier_scope():
    done, actor = actorrt.Promise(), Runner()

    def tick(left):
        with actorrt.Scope():
            actor.tell.run(tick, left - 1) if left else done.set_result(live_handles())

    before = live_handles()
    actor.tell.run(tick, 300)
    assert done.future.result(PATIENCE) < before + 100


def test_many_in_a_row_leave_nothing_behind():
    scope = actorrt.Scope()
    for _ in range(300):
        with scope:
            AsyncRunner().tell(every=NEVER).run(print)
    gc.collect()


@process.isolated
def test_the_child_of_a_fork_leaves_the_parent_s_scope_alone():
    with actorrt.Scope():
        counter = Counter()
        if is_parent := os.fork():
            assert os.wait()[1] == 0
            assert counter.add(1) == 1
        else:
            own = Counter()
    if not is_parent:
        os._exit(own.add(1) - 1)


TESTS = """
import asyncio
import unittest

import actorrt
import pytest

made = []


class Stock(actorrt.Actor):
    def check(self, count):
        assert count > 0

    async def check_later(self, count):
        await asyncio.sleep(0.01)
        assert count > 0


@pytest.fixture
def stock():
    made.append(stock := Stock())
    yield stock
    stock.check(1)


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.mark.parametrize("count", [0, 1])
def test_plain(stock, actorrt_scope, count):
    stock.tell.check(count)


@pytest.mark.anyio
@pytest.mark.parametrize("count", [0, 1])
async def test_async(actorrt_scope, stock, count):
    made.append(actorrt.spawn(Stock, executor=asyncio.get_running_loop()))
    made[-1].tell.check_later(count)


class TestInAClass:
    def test_expected(self, actorrt_scope, stock):
        stock.tell.check(0)
        with pytest.raises(AssertionError):
            actorrt_scope.drain()


@pytest.mark.usefixtures("actorrt_scope")
class TestIsolated(unittest.IsolatedAsyncioTestCase):
    async def test_isolated(self):
        Stock().tell.check(0)


def test_nothing_is_left():
    assert len(made) == 7
    assert actorrt.actors() == []
"""


def test_the_pytest_fixture_fails_the_test_and_leaks_nothing(tmp_path):
    pytest.importorskip("anyio")
    (tmp_path / "test_stock.py").write_text(TESTS)
    options = ["-q", "-rfE", "-p", "no:cacheprovider", f"--rootdir={tmp_path}"]
    report, _ = process.execute(sys.executable, "-m", "pytest", *options, tmp_path, status=1)
    assert report.splitlines()[-1].startswith("3 failed, 4 passed in")
    assert re.findall(r"(?m)^FAILED .*::(\S+)", report) == [
        "test_plain[0]",
        "test_async[0]",
        "test_isolated",
    ]
    assert report.count("E       assert 0 > 0") == 3
