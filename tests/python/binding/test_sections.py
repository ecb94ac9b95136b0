"""`exclusive()` around an `await`, and the tasks that a call starts."""

import asyncio
import os
import sys

import actorrt
import pytest
from support import CHECKED, NEVER, PATIENCE, AsyncRunner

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
    if sys.version_info < (3, 12):
        coroutine.close()
        pytest.skip("tasks can start eagerly from 3.12")
    return asyncio.eager_task_factory(asyncio.get_running_loop(), coroutine)


each_start = pytest.mark.parametrize("start", [start_lazily, start_eagerly])


@each_start
def test_a_task_that_a_call_starts_is_not_the_actors(start):
    async def child():
        with pytest.raises(actorrt.InvalidArgument), actorrt.exclusive():
            pass
        return actorrt.current()

    assert AsyncRunner().run_async(lambda: start(child())) is None
