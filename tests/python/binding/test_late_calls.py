"""The `async` calls that are still queued when their loop closes."""

import asyncio
import contextlib
import threading

import actorrt
import pytest
from support import BRIEF, CHECKED, NEVER, PATIENCE
from test_async_actors import Worker

pytestmark = CHECKED


@contextlib.contextmanager
def never_run(lines, stop_timeout=NEVER, **options):
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        yield actorrt.spawn(Worker, [lines], executor=loop, stop_timeout=stop_timeout, **options)


def test_the_stop_timeout_cuts_one_off(log):
    lines = []
    with never_run(lines, BRIEF) as worker:
        future = worker.ask.wait(threading.Event())
    assert isinstance(future.exception(PATIENCE), actorrt.Closed)
    assert isinstance(actorrt.stop(worker).exception(PATIENCE), actorrt.Timeout)
    assert lines == [asyncio.CancelledError, "stopped"]
    log.take("cut off 1")


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_kill_ends_one(reentrant):
    lines, began = [], threading.Event()
    with never_run(lines, reentrant=reentrant) as worker:
        future = worker.ask.wait(began)
    assert began.wait(PATIENCE)
    actorrt.kill(worker).result(PATIENCE)
    assert isinstance(future.exception(PATIENCE), actorrt.Closed)
    assert lines == [asyncio.CancelledError, "stopped"]


def test_a_cancel_ends_one():
    lines = []
    with never_run(lines) as worker:
        future, later = worker.ask.wait(threading.Event()), worker.ask.run(int)
    later.result(PATIENCE)
    assert future.cancel()
    actorrt.stop(worker).result(PATIENCE)
    assert lines == [asyncio.CancelledError, "stopped"]


@pytest.mark.parametrize("reentrant", [False, True])
def test_they_interleave_except_in_a_section(reentrant):
    lines, event = [], asyncio.Event()

    async def follow():
        await event.wait()
        lines.append("followed")

    async def lead():
        async with actorrt.exclusive():
            event.set()
            await asyncio.sleep(BRIEF)
            await actorrt.delay(BRIEF)
            lines.append("led")

    with never_run(lines, reentrant=reentrant) as worker:
        futures = [worker.ask.run_async(it) for it in (follow, follow, lead)]
    actorrt.when_all(futures).result(PATIENCE)
    actorrt.stop(worker).result(PATIENCE)
    assert lines == ["led", "followed", "followed", "stopped"]


def test_a_blocking_wait_lets_no_other_in():
    lines = []
    with never_run(lines, reentrant=True) as worker:
        futures = [worker.ask.run_async(actorrt.sleep, BRIEF) for _ in range(3)]
    actorrt.when_all(futures).result(PATIENCE)
    actorrt.stop(worker).result(PATIENCE)
