"""`await proxy.method()`."""

import asyncio
import inspect

import actorrt
import pytest
from support import CHECKED, NEVER, AsyncRunner, Runner, on_a_loop

pytestmark = CHECKED


class Cache(Runner):
    def __init__(self):
        self.keys = []

    async def get(self, key):
        self.keys.append(key)
        return key

    @property
    async def size(self):
        return len(self.keys)

    async def hang(self, began, ended):
        try:
            began.set_result(None)
            await actorrt.delay(NEVER)
        finally:
            ended.set_result(None)

    async def relay(self, other):
        return other.get("passed on")


@on_a_loop
async def test_a_coroutine_gets_an_awaitable_that_was_sent_at_once():
    cache = Cache()
    first, second = cache.get("a"), cache.get("b")
    assert await cache.size == 2
    assert (await second, await first) == ("b", "a")


def gather_all(calls):
    return asyncio.gather(*calls)


@on_a_loop
async def test_it_serves_wherever_a_coroutine_does():
    cache = Cache()
    assert await asyncio.create_task(cache.get("a")) == "a"
    assert await asyncio.wait_for(cache.get("b"), NEVER) == "b"
    assert await asyncio.gather(*[cache.get(key) for key in "ab"]) == ["a", "b"]
    assert await asyncio.gather(*map(cache.get, "ab")) == ["a", "b"]
    assert await gather_all(cache.get(key) for key in "ab") == ["a", "b"]
    assert await (lambda: cache.get("c"))() == "c"
    assert await cache.relay(Cache()) == "passed on"


def test_a_framework_can_tell_that_it_is_to_be_awaited():
    cache = Cache()
    methods = (cache.get, cache.run, cache.tell.get)
    assert [inspect.iscoroutinefunction(it) for it in methods] == [True, False, False]


def test_actors_on_one_loop_await_each_other():
    async def use(cache):
        return await cache.get("a")

    assert AsyncRunner().run_async(use, Cache()) == "a"


@on_a_loop
async def test_references_give_awaitables_too():
    class Other(Cache):
        pass

    with actorrt.Supervisor() as supervisor:
        assert await supervisor.supervise(Cache).get("a") == "a"
    assert await actorrt.Router([Cache(), Other()]).get("b") == "b"


@on_a_loop
async def test_plain_code_gets_the_result_even_on_a_running_loop():
    cache, cell = Cache(), {}
    # As a notebook runs a cell.
    exec("results = cache.get('a'), [cache.get(key) for key in 'b']", {"cache": cache}, cell)
    assert cell["results"] == ("a", ["b"])
    assert await asyncio.to_thread(lambda: cache.get("c")) == "c"


@pytest.mark.parametrize("steps", [0, 1])
@on_a_loop
async def test_cancelling_its_task_cancels_the_call(steps):
    began, ended = actorrt.Promise(), actorrt.Promise()
    call = Cache().hang(began, ended)
    await began.future
    task = asyncio.create_task(call)
    for _ in range(steps):
        await asyncio.sleep(0)
    task.cancel()
    await ended.future
    await asyncio.wait([task])
    assert task.cancelled()
