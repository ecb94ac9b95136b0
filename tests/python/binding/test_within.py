"""`future.within(timeout)`."""

import asyncio
import datetime
import threading

import actorrt
import pytest
from support import BRIEF, CHECKED, NEVER, PATIENCE, AsyncRunner, Counter, held, on_a_loop

pytestmark = CHECKED


@pytest.mark.parametrize("timeout", [NEVER, datetime.timedelta(hours=1), None])
def test_an_outcome_that_comes_in_time_is_passed_on(timeout):
    counter, exception = Counter(), KeyError()
    assert counter.ask.add(1).within(timeout).result() == 1
    assert counter.ask.fail(exception).within(timeout).exception() is exception


def test_a_future_that_has_been_read_needs_no_time():
    future = Counter().ask.add(1)
    assert future.result() == future.within(0).result() == 1


def test_a_timeout_is_a_duration():
    with pytest.raises(TypeError, match="duration"):
        actorrt.delay(0).within("soon")


@on_a_loop
async def test_a_timeout_cancels_a_queued_call():
    counter = Counter()
    with held(counter):
        future = counter.ask.add(1)
        with pytest.raises(actorrt.Timeout):
            await future.within(BRIEF)
    assert await counter.ask.add(0) == 0
    assert future.cancelled()


@on_a_loop
async def test_a_timeout_cancels_an_async_call():
    async def hang():
        try:
            began.set_result(None)
            await asyncio.sleep(NEVER)
        finally:
            ended.set_result(None)

    began, ended = actorrt.Promise(), actorrt.Promise()
    call = AsyncRunner().run_async(hang)
    await began.future
    with pytest.raises(actorrt.Timeout):
        await call.within(BRIEF)
    await ended.future


def test_an_actor_goes_on_after_its_timeout_which_takes_no_tuple():
    async def call():
        with pytest.raises(actorrt.Timeout):
            await space.get_async("job").within(BRIEF)
        space.put("job")
        return len(space)

    space = actorrt.SequentialSpace()
    assert AsyncRunner().run_async(call) == 1


def test_a_timeout_cancels_a_pools_task_unless_that_has_begun():
    began, release, ran = threading.Event(), threading.Event(), []
    with actorrt.ThreadPool(max_threads=1) as pool:
        running = pool.submit(lambda: began.set() or release.wait(PATIENCE))
        queued = pool.submit(ran.append, 1)
        assert began.wait(PATIENCE)
        for future in (queued, running):
            assert isinstance(future.within(BRIEF).exception(PATIENCE), actorrt.Timeout)
        release.set()
        assert running.result() is True
        assert pool.submit(abs, -1).within(NEVER).result() == 1
    assert (ran, queued.cancelled()) == ([], True)


@on_a_loop
async def test_an_async_call_with_a_deadline_can_be_made_a_task():
    with pytest.raises(actorrt.Timeout):
        await asyncio.create_task(AsyncRunner().run_async(asyncio.sleep, NEVER).within(BRIEF))
