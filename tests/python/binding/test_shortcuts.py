"""An `await` that does without an iteration of its loop, and a call that does without a task."""

import asyncio
import contextvars
import sys
import threading
import time
import traceback

import actorrt
import pytest
from process import HAS_GIL
from support import CHECKED, NEVER, PATIENCE, AsyncRunner, Counter, Runner, on_a_loop

pytestmark = CHECKED


@pytest.mark.parametrize("on_worker", [False, True])
def test_timers_run_while_a_call_awaits_quick_answers_for_ever(on_worker):
    async def keep_asking():
        fired = []
        asyncio.get_running_loop().call_later(0.005, fired.append, True)
        while not fired:
            await (other.ask.add(1) if on_worker else other.run_async(int))
        return True

    other = Counter() if on_worker else AsyncRunner()
    assert AsyncRunner().ask.run_async(keep_asking).result(PATIENCE)


def test_a_timeout_ends_a_task_that_awaits_quick_answers_for_ever():
    async def keep_asking():
        while True:
            await counter.ask.add(1)

    counter = Counter()
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(keep_asking(), 0.005))


@pytest.mark.skipif(not HAS_GIL, reason="there is no GIL to keep")
@pytest.mark.parametrize("in_call", [False, True])
def test_timers_run_while_a_task_awaits_answers_that_keep_the_gil(in_call):
    def compute():
        end = time.perf_counter() + 0.001
        while time.perf_counter() < end:
            pass

    async def count_late_timers():
        late = 0
        for _ in range(100):
            fired = []
            asyncio.get_running_loop().call_later(0, fired.append, True)
            for _ in range(3):
                await worker.ask.run(compute)
            late += not fired
        return late

    worker = Runner()
    run = AsyncRunner().run_async if in_call else lambda it: asyncio.run(it())
    # An `await` of an answer that is there already does not yield.
    assert run(count_late_timers) <= 1


def test_what_the_loop_has_ready_runs_before_an_await_ends():
    async def call():
        soon = asyncio.get_running_loop().call_soon
        for _ in range(20):
            order = []
            soon(order.append, "caller's")
            await other.run_async(int)
            assert order == ["caller's"]
            await other.run_async(soon, order.append, "callee's")
            assert order == ["caller's", "callee's"]

    other = AsyncRunner()
    AsyncRunner().run_async(call)


def test_each_call_has_a_real_task_of_its_own_even_if_it_never_suspends():
    async def call_twice():
        tasks = []
        for _ in range(2):
            await other.ask.run_async(lambda: tasks.append(asyncio.current_task()))
        assert len({*tasks, asyncio.current_task()}) == 3
        assert await asyncio.gather(*tasks) == [None, None]
        assert {it.get_name() for it in tasks} == {"AsyncRunner.run_async"}
        assert await other.ask.run(asyncio.current_task) is None

    other = AsyncRunner()
    AsyncRunner().run_async(call_twice)


def test_a_call_is_among_all_tasks_from_its_first_step_to_its_end():
    async def callee(suspends):
        assert asyncio.current_task() in asyncio.all_tasks()
        if suspends:
            await asyncio.sleep(0)
            assert asyncio.current_task() in asyncio.all_tasks()

    async def call():
        before = asyncio.all_tasks()
        for suspends in (False, True):
            await other.run_async(callee, suspends)
        await other.run_async(int)
        await asyncio.sleep(0.001)
        assert asyncio.all_tasks() <= before

    other = AsyncRunner()
    AsyncRunner().run_async(call)


def test_another_thread_can_look_at_a_task_in_its_first_step_and_have_it_cancelled():
    def watch(loop, task):
        seen.extend(
            [task.get_name(), task.get_loop(), task.done(), task in asyncio.all_tasks(loop)]
        )
        seen.append(all([repr(task), task.get_coro(), task.get_stack()]))
        loop.call_soon_threadsafe(task.cancel)

    async def call(loop):
        thread = threading.Thread(target=watch, args=(loop, asyncio.current_task()))
        thread.start()
        thread.join()
        with pytest.raises(asyncio.CancelledError):
            await asyncio.sleep(PATIENCE)

    async def main():
        loop = asyncio.get_running_loop()
        loop.slow_callback_duration = NEVER
        await actorrt.spawn(AsyncRunner, executor=loop).run_async(call, loop).within(PATIENCE)
        assert seen == ["AsyncRunner.run_async", loop, False, True, True]

    seen = []
    asyncio.run(main(), debug=True)  # Its loop then refuses what another thread schedules.


def test_what_an_await_runs_sees_none_of_its_variables():
    class Sink(AsyncRunner):
        def __init__(self):
            self.batcher = actorrt.Batcher(self.flush, latency=NEVER)

        async def flush(self, _):
            seen.append(variable.get())

        async def push(self):
            self.batcher.push(None)
            return self.batcher

    class Argument:
        def __del__(self):
            seen.append(variable.get())

    async def call(batcher):
        variable.set("the caller's")
        await batcher.flush()
        await sink.ask.run(id, Argument())

    variable, seen, sink = contextvars.ContextVar("variable", default="unset"), [], Sink()
    for _ in range(5):
        AsyncRunner().run_async(call, sink.push())
    assert set(seen) == {"unset"}


def test_what_an_await_runs_is_not_taken_for_a_coroutine():
    class Plain(AsyncRunner):
        relay = lambda self: [elsewhere.run_async(int)]  # noqa: E731

    async def call():
        await asyncio.sleep(0)
        return await plain.ask.relay()

    plain, elsewhere = Plain(), actorrt.spawn(AsyncRunner, dedicated=True)
    assert [AsyncRunner().run_async(call) for _ in range(5)] == [[0]] * 5


def test_a_variable_can_be_reset_after_the_first_suspension():
    async def call():
        token = variable.set("set")
        await asyncio.sleep(0.001)
        assert variable.get() == "set"
        variable.reset(token)
        return variable.get()

    variable = contextvars.ContextVar("variable", default="unset")
    assert AsyncRunner().run_async(call) == "unset"


def test_a_callee_sees_nothing_of_the_exception_that_its_caller_is_handling():
    async def call():
        try:
            raise KeyError
        except KeyError:
            return await other.run_async(sys.exc_info)

    other = AsyncRunner()
    assert AsyncRunner().run_async(call) == (None, None, None)


def test_a_cancel_in_the_first_step_reaches_what_that_awaits():
    async def call():
        awaited = asyncio.get_running_loop().create_future()
        asyncio.current_task().cancel("why")
        with pytest.raises(asyncio.CancelledError, match="why"):
            await awaited
        await asyncio.sleep(0)  # It does not come twice.
        return awaited.cancelled()

    assert AsyncRunner().run_async(call)


def test_calls_that_begin_together_can_await_one_asyncio_future():
    async def call():
        shared = asyncio.get_running_loop().create_future()
        calls = [AsyncRunner().ask.run_async(lambda: shared) for _ in range(3)]
        asyncio.get_running_loop().call_later(0.005, shared.set_result, 1)
        return await actorrt.when_all(calls)

    assert AsyncRunner().run_async(call) == [1, 1, 1]


def test_a_callee_can_cancel_the_task_that_awaits_it():
    async def call():
        await asyncio.sleep(0)
        with pytest.raises(asyncio.CancelledError):
            await other.run_async(asyncio.current_task().cancel)
        await asyncio.sleep(0)

    other = AsyncRunner()
    AsyncRunner().run_async(call)


def test_a_deep_chain_of_awaits_takes_no_deep_stack():
    class Chain(actorrt.Actor):
        async def depth(self, left):
            return left and 1 + await self.ask.depth(left - 1)

    assert Chain().depth(2 * sys.getrecursionlimit()) == 2 * sys.getrecursionlimit()


def test_ctrl_c_in_a_callee_ends_the_run_of_the_loop(log):
    def interrupt():
        raise KeyboardInterrupt

    async def call(other):
        with pytest.raises(KeyboardInterrupt):
            await other.run_async(interrupt)

    async def main():
        loop = asyncio.get_running_loop()
        caller, other = (actorrt.spawn(AsyncRunner, executor=loop) for _ in range(2))
        caller.ask.run_async(call, other).add_done_callback(lambda it: it.exception())
        await asyncio.sleep(NEVER)

    log.allow("nobody read a future that failed: KeyboardInterrupt")
    with pytest.raises(KeyboardInterrupt):
        asyncio.run(main())


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="its two kinds of task do not mix")
def test_there_are_no_shortcuts_once_the_task_class_is_replaced(monkeypatch):
    """`nest_asyncio` does that, and a step can then run its loop again."""

    def replace():
        for module in (asyncio, asyncio.tasks):
            monkeypatch.setattr(module, "Task", asyncio.tasks._PyTask)
        return asyncio.sleep(0.001)

    def is_called_by_its_task():
        callers = [frame.name for frame in traceback.extract_stack()]
        return (
            callers.count("__step") == 1 and callers.count("_run") == 2
        )  # The handle's, and ours.

    async def call():
        assert is_called_by_its_task()
        return await other.run_async(is_called_by_its_task)

    other = AsyncRunner()
    other.ask.run_async(replace).result(PATIENCE)
    assert AsyncRunner().ask.run_async(call).result(PATIENCE)


@on_a_loop
async def test_asyncio_has_the_private_names_that_the_shortcuts_need():
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    before = len(loop._ready)
    loop.call_soon(int)
    assert len(loop._ready) == before + 1
    assert task._must_cancel is False
    task.cancel()
    assert task._must_cancel is True
    with pytest.raises(asyncio.CancelledError):
        await asyncio.sleep(0)
