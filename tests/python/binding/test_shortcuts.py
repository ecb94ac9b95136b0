"""An `await` that does without an iteration of its loop, and a call that does without a task."""

import asyncio
import contextvars
import sys

import actorrt
import pytest
from support import CHECKED, NEVER, PATIENCE, AsyncRunner, Counter, on_a_loop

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
