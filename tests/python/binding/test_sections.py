"""`exclusive()` around an `await`, and the tasks that a call starts."""

import asyncio
import contextlib
import os
import sys
import threading

import actorrt
import pytest
from support import BRIEF, CHECKED, NEVER, PATIENCE, AsyncRunner

pytestmark = CHECKED


class Journal(AsyncRunner):
    def __init__(self):
        self.lines = []

    async def write(self, gate, number, is_exclusive=True):
        await asyncio.shield(gate)
        if not is_exclusive:
            self.lines += [number, number]
            return
        with actorrt.exclusive():
            self.lines.append(number)
            await asyncio.sleep(0)
            self.lines.append(number)

    def read(self):
        return self.lines


def new_gate(actor):
    return actor.run(lambda: [asyncio.get_running_loop().create_future()])[0]


def test_calls_that_wake_together_take_their_sections_in_order_and_hold_no_thread():
    journal, count = Journal(), 2000
    gate, threads = new_gate(journal), len(os.listdir("/proc/self/task"))
    calls = [journal.ask.write(gate, number, number % 3 != 1) for number in range(count)]
    journal.run(gate.set_result, None)
    actorrt.when_all(calls).result(3 * PATIENCE)
    assert journal.read() == [number for number in range(count) for _ in range(2)]
    assert len(os.listdir("/proc/self/task")) <= threads + 2


def test_a_call_whose_task_is_cancelled_while_it_is_kept_out_passes_its_place_on():
    journal, tasks = Journal(), []
    gate = new_gate(journal)

    async def cancel_the_next():
        await asyncio.shield(gate)
        with actorrt.exclusive():
            for _ in range(3):
                await asyncio.sleep(0)
            tasks[0].cancel()
            await asyncio.sleep(0)

    async def be_cancelled():
        tasks.append(asyncio.current_task())
        await asyncio.shield(gate)
        await asyncio.sleep(NEVER)

    journal.tell.run_async(cancel_the_next)
    cancelled, last = journal.ask.run_async(be_cancelled), journal.ask.write(gate, 1)
    journal.run(gate.set_result, None)
    last.result(PATIENCE)
    assert isinstance(cancelled.exception(PATIENCE), actorrt.Cancelled)


def start_lazily(coroutine):
    return asyncio.create_task(coroutine)


def start_eagerly(coroutine):
    return asyncio.eager_task_factory(asyncio.get_running_loop(), coroutine)


has_eager_tasks = pytest.mark.skipif(sys.version_info < (3, 12), reason="they came with 3.12")
each_start = pytest.mark.parametrize(
    "start", [start_lazily, pytest.param(start_eagerly, marks=has_eager_tasks)]
)


@each_start
def test_a_task_that_a_call_starts_is_not_the_actors(start):
    async def child():
        with pytest.raises(actorrt.InvalidArgument), actorrt.exclusive():
            pass
        return actorrt.current()

    assert AsyncRunner().run_async(lambda: start(child())) is None


@each_start
def test_a_stop_does_not_take_a_child_tasks_wait_for_the_calls(start):
    async def save():
        heartbeat = start(wait_for_signal())
        await gate.future
        return heartbeat.cancel()

    async def wait_for_signal():
        await condition.wait_async()

    actor, gate, condition = AsyncRunner(), actorrt.Promise(), actorrt.Condition()
    call, stopped = actor.ask.run_async(save), actorrt.stop(actor)
    with pytest.raises(actorrt.Timeout):
        stopped.result(BRIEF)
    gate.set_result(None)
    assert (call.result(PATIENCE), stopped.result(PATIENCE)) == (True, None)


async def exclusively(function, *args):
    with actorrt.exclusive():
        return await function(*args)


@pytest.mark.parametrize("through_another", [False, True])
@pytest.mark.parametrize("is_told", [False, True])
def test_awaiting_ones_own_actor_in_a_section_is_a_deadlock(is_told, through_another, log):
    actor, other = AsyncRunner(), AsyncRunner()
    ask_back = (other.ask.run_async, actor.ask.run) if through_another else (actor.ask.run,)
    if is_told:
        actor.tell.run_async(exclusively, *ask_back, int)
        log.take("Deadlock")
    else:
        with pytest.raises(actorrt.Deadlock):
            actor.ask.run_async(exclusively, *ask_back, int).result(PATIENCE)
    assert actor.ask.run(int).result(PATIENCE) == 0


def test_a_section_may_await_another_actor_of_the_same_loop():
    assert AsyncRunner().run_async(exclusively, AsyncRunner().ask.run_async, int, "1") == 1


@pytest.mark.parametrize("length", [1, 2, 5])
def test_a_cycle_among_async_calls_alone_is_a_deadlock(length):
    calls, gate = [], actorrt.Promise()

    async def wait_for_next(index):
        await gate.future
        try:
            return await calls[(index + 1) % length]
        except actorrt.Deadlock:
            await asyncio.sleep(0)
            return "gave way"

    calls += [AsyncRunner().ask.run_async(wait_for_next, index) for index in range(length)]
    gate.set_result(None)
    assert actorrt.when_all(calls).result(PATIENCE) == ["gave way"] * length


def test_awaiting_ones_own_stop_is_a_deadlock():
    actor = actorrt.spawn(AsyncRunner, stop_timeout=NEVER)
    with pytest.raises(actorrt.Deadlock):
        actor.ask.run_async(actorrt.stop, actor).result(PATIENCE)
    actorrt.monitor(actor).result(PATIENCE)


def test_a_cancel_does_not_reach_the_call_that_a_section_awaits():
    actor, other, gate, lines = AsyncRunner(), AsyncRunner(), actorrt.Promise(), []

    async def transfer():
        with actorrt.exclusive():
            lines.append(await other.ask.run_async(lambda: began.set() or gate.future))

    began = threading.Event()
    call = actor.ask.run_async(transfer)
    assert began.wait(PATIENCE)
    assert call.cancel()
    gate.set_result("committed")
    assert actor.run(lambda: lines) == ["committed"]


def test_a_section_that_awaits_a_receive_is_a_deadlock():
    async def receive_exclusively():
        with actorrt.exclusive():
            await actorrt.receive_async()

    actor = AsyncRunner()
    with pytest.raises(actorrt.Deadlock):
        actor.ask.run_async(receive_exclusively).result(PATIENCE)
    actorrt.stop(actor).result(PATIENCE)


@pytest.mark.parametrize("is_async", [True, False])
def test_a_section_ends_when_its_generator_is_closed_outside_a_step(is_async):
    journal = Journal()

    async def async_rows():
        async with actorrt.exclusive():
            yield

    def rows():
        with actorrt.exclusive():
            yield

    async def read_first():
        if is_async:
            async for _ in async_rows():
                break  # Then asyncio closes it, in a task of its own.
        else:
            next(unfinished := rows())
            await asyncio.to_thread(unfinished.close)
        await asyncio.sleep(BRIEF)
        return await journal.ask.read()

    assert journal.ask.run_async(read_first).result(PATIENCE) == []


def test_a_failure_is_logged_when_a_kill_follows_a_cancel_in_a_section(log):
    began, journal = threading.Event(), Journal()

    async def work():
        async with actorrt.exclusive():
            try:
                asyncio.get_running_loop().call_soon(began.set)
                await asyncio.sleep(NEVER)
            finally:
                raise ValueError("rollback failed")

    future = journal.ask.run_async(work)
    assert began.wait(PATIENCE)
    assert future.cancel()
    actorrt.kill(journal).result(PATIENCE)
    log.take("rollback failed")


@pytest.mark.parametrize("cancel", ["before", "after", "never"])
@pytest.mark.parametrize("steps_aside", [True, False])
def test_a_cancel_that_is_kept_out_wins_over_the_failure_of_its_wait(steps_aside, cancel):
    journal, bystander, tasks = Journal(), Journal(), []
    gate = new_gate(journal)

    async def hold():
        await gate
        with actorrt.exclusive():
            if cancel == "before":
                tasks[0].cancel()
            for _ in range(3):
                await asyncio.sleep(0)
            # So that the executor runs, and fails the wait, between the section and the next step.
            bystander.tell.read()
            await asyncio.sleep(0)
            if cancel == "after":
                gate.get_loop().call_soon(tasks[0].cancel)

    async def wait():
        tasks.append(asyncio.current_task())
        await bystander.ask.read()
        # One run of the executor begins the stop and wakes `hold`, whose section delays the rest.
        actorrt.stop(journal)
        bystander.tell.run(gate.set_result, None)
        # With nothing else ready, an await steps aside and has no asyncio future to fail.
        if not steps_aside:
            gate.get_loop().call_soon(int)
        try:
            await actorrt.receive_async()
        except (actorrt.Closed, asyncio.CancelledError) as failure:
            return type(failure).__name__

    journal.tell.run_async(hold)
    raised = journal.ask.run_async(wait).result(PATIENCE)
    assert raised == ("Closed" if cancel == "never" else "CancelledError")
    actorrt.stop(journal).result(PATIENCE)


class Baker(actorrt.Actor, reentrant=True):
    def __init__(self):
        self.steps = []

    @actorrt.exclusive
    def bake(self, seconds: float) -> bool:
        """Take no other call meanwhile."""
        actorrt.sleep(seconds)
        self.steps.append("baked")
        return actorrt.is_exclusive()

    def note(self, step):
        self.steps.append(step)
        return self.steps, actorrt.is_exclusive()


class AsyncBaker(Baker):
    @actorrt.exclusive()
    async def bake(self, seconds):
        await asyncio.sleep(seconds)
        self.steps.append("baked")
        return actorrt.is_exclusive()


@pytest.mark.parametrize("cls", [Baker, AsyncBaker])
def test_a_decorated_method_is_one_section(cls):
    baker = cls()
    baked = baker.ask.bake(BRIEF)
    assert baker.note("other") == (["baked", "other"], False)
    assert baked.result()
    assert not actorrt.is_exclusive()


def test_a_decorated_method_keeps_its_doc_and_its_section_ends_when_it_raises():
    baker = Baker()
    assert baker.bake.__doc__ == "Take no other call meanwhile."
    with pytest.raises(TypeError):
        baker.bake("long")
    assert baker.note("other") == (["other"], False)


def test_only_a_function_that_is_no_generator_can_be_exclusive():
    def rows():
        yield

    async def pages():
        yield

    for wrong, cause in [
        (rows, "generator"),
        (pages, "generator"),
        (contextlib.contextmanager(rows), "generator"),
        (contextlib.asynccontextmanager(pages), "generator"),
        (Baker, "leave reentrant false"),
        (staticmethod(print), "below @staticmethod"),
        (5, "function|callable"),
    ]:
        with pytest.raises(TypeError, match=cause):
            actorrt.exclusive(wrong)


def test_a_task_that_a_call_starts_is_not_in_its_section():
    async def look():
        return actorrt.is_exclusive()

    async def compare():
        with actorrt.exclusive():
            return await look(), await asyncio.create_task(look())

    assert AsyncRunner().run_async(compare) == (True, False)
