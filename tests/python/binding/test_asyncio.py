"""Awaiting a future, from any loop."""

import asyncio
import gc
import threading

import actorrt
import pytest
from support import BRIEF, CHECKED, PATIENCE, Counter, Runner, held, on_a_loop

pytestmark = CHECKED


async def waiting_task(future):
    task = asyncio.ensure_future(future)
    await asyncio.sleep(0)
    assert not task.done()
    return task


@on_a_loop
async def test_await_gives_the_result_or_the_exception_as_often_as_it_is_asked():
    counter, exception = Counter(), KeyError()
    succeeded, failed = counter.ask.add(1), counter.ask.fail(exception)
    for _ in range(2):
        assert await succeeded == 1
        with pytest.raises(KeyError) as caught:
            await failed
        assert caught.value is exception
        assert caught.traceback[-1].name == "fail"


@on_a_loop
async def test_the_loop_runs_while_a_task_waits():
    counter = Counter()
    with held(counter):
        task = await waiting_task(counter.ask.add(1))
        await asyncio.sleep(BRIEF)
        assert not task.done()
    assert await task == 1


@on_a_loop
async def test_futures_work_with_asyncios_functions():
    counter = Counter()
    futures = [counter.ask.add(1) for _ in range(200)]
    assert await asyncio.gather(*futures) == list(range(1, 201))
    assert await asyncio.wait_for(counter.ask.add(0), PATIENCE) == 200
    assert [await it for it in asyncio.as_completed([counter.ask.add(0)])] == [200]


def test_several_loops_can_await_one_future():
    promise, results, waiting = actorrt.Promise(), [], threading.Barrier(4)

    async def read():
        task = await waiting_task(promise.future)
        waiting.wait(PATIENCE)
        results.append(await task)

    threads = [threading.Thread(target=asyncio.run, args=(read(),)) for _ in range(3)]
    for thread in threads:
        thread.start()
    waiting.wait(PATIENCE)
    promise.set_result("shared")
    for thread in threads:
        thread.join()
    assert results == ["shared"] * 3


def test_a_loop_may_move_to_another_thread():
    counter, loop = Counter(), asyncio.new_event_loop()
    try:
        assert loop.run_until_complete(counter.ask.add(1)) == 1
        assert Runner().run(loop.run_until_complete, actorrt.delay(BRIEF).then(str)) == "None"
    finally:
        loop.close()


@on_a_loop
async def test_a_timeout_of_asyncios_cancels_the_queued_call():
    counter = Counter()
    with held(counter):
        future = counter.ask.add(1)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(future, BRIEF)
        assert future.cancelled()
    assert await counter.ask.add(0) == 0


@on_a_loop
async def test_cancelling_the_future_cancels_the_task():
    promise = actorrt.Promise()
    task = await waiting_task(promise.future)
    promise.future.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


@on_a_loop
async def test_cancelling_a_task_cancels_the_future_for_all_as_in_asyncio():
    promise = actorrt.Promise()
    first, second = [await waiting_task(promise.future) for _ in range(2)]
    first.cancel()
    await asyncio.wait([first, second])
    assert promise.future.cancelled()
    assert second.cancelled()


@on_a_loop
async def test_a_shield_keeps_the_call():
    counter = Counter()
    with held(counter), pytest.raises(asyncio.TimeoutError):
        await asyncio.wait_for(asyncio.shield(counter.ask.add(1)), BRIEF)
    assert await counter.ask.add(0) == 1


def test_a_running_call_outlives_a_cancelled_wait_and_its_failure_is_logged(log):
    began, given_up = threading.Event(), threading.Event()

    def fail_late():
        began.set()
        given_up.wait(PATIENCE)
        raise ValueError("late")

    async def give_up():
        future = Runner().ask.run(fail_late)
        began.wait(PATIENCE)
        await waiting_task(future)

    asyncio.run(give_up())
    gc.collect()  # A cancelled task's traceback may hold the future, in a cycle.
    given_up.set()
    log.take("late")


def test_a_future_outlives_a_loop_that_closed_while_it_waited():
    promise, loop = actorrt.Promise(), asyncio.new_event_loop()

    async def begin():
        next(promise.future.__await__())

    loop.run_until_complete(begin())
    loop.close()
    assert promise.set_result(1)
    assert promise.future.result() == 1


@on_a_loop
async def test_a_long_blocking_wait_on_a_loop_is_warned_of(log):
    actorrt.sleep(0.3)
    assert "test_asyncio.py" in log.take("holding up an asyncio loop")


@pytest.mark.parametrize("name", ["then", "add_done_callback"])
def test_an_async_continuation_outside_an_actor_is_refused(name, log):
    async def proceed(_): ...

    if chained := getattr(actorrt.delay(0), name)(proceed):
        assert isinstance(chained.exception(), actorrt.InvalidArgument)
    else:
        log.take("InvalidArgument")


@on_a_loop
async def test_asyncio_wait_takes_futures():
    done, _ = await asyncio.wait([Counter().ask.add(1)])
    assert [future.result() for future in done] == [1]


@on_a_loop
async def test_asyncio_wait_leaves_what_is_pending():
    slow = actorrt.Promise()
    _, pending = await asyncio.wait(
        [slow.future, Counter().ask.add(1)], return_when=asyncio.FIRST_COMPLETED
    )
    (waiting,) = pending  # On 3.10 it is a task for that future.
    slow.set_result(2)
    assert await waiting == 2


@on_a_loop
async def test_a_done_callback_runs_on_the_loop_that_added_it():
    loop = asyncio.get_running_loop()
    seen = loop.create_future()
    Counter().ask.add(1).add_done_callback(lambda _: seen.set_result(asyncio.get_running_loop()))
    assert await seen is loop


@on_a_loop
async def test_a_removed_callback_never_runs():
    promise, ran = actorrt.Promise(), []
    promise.future.add_done_callback(ran.append)
    assert promise.future.remove_done_callback(ran.append) == 1
    assert promise.future.remove_done_callback(ran.append) == 0
    promise.set_result(1)
    await asyncio.wait([promise.future.then(str)])
    assert ran == []


@on_a_loop
async def test_a_timed_out_asyncio_wait_keeps_its_place_at_a_condition():
    condition = actorrt.Condition()
    signalled = condition.wait_async()
    await asyncio.wait([signalled], timeout=0.01)
    assert condition.signal()
    await signalled
