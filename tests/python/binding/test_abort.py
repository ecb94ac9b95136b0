"""`abort` fails one call, and spares its actor."""

import asyncio
import dataclasses
import queue
import sys

import actorrt
import pytest
from support import CHECKED, PATIENCE, AsyncRunner, Runner, wait_until

pytestmark = CHECKED


class Strict(Runner, on_error="stop"):
    def __init__(self, caught=None):
        self.caught = caught

    def steps(self, exception):
        yield 1
        actorrt.abort(exception)

    def caught_exception(self, exception):
        self.caught.put(exception)


class AsyncStrict(Strict, AsyncRunner):
    pass


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    code: int


async def abort_at_once(exception):
    actorrt.abort(exception)


async def abort_later(exception):
    await asyncio.sleep(0.001)
    await asyncio.create_task(abort_at_once(exception))


async def abort_in_a_continuation(exception):
    await actorrt.delay(0).then(lambda _: actorrt.abort(exception))


def test_the_caller_gets_the_original_and_the_actor_goes_on():
    with actorrt.Supervisor() as supervisor:
        for actor in (Strict(), supervisor.supervise(Strict), actorrt.Router([Strict()])):
            before, exception = actor.run(actorrt.current), KeyError("k")
            assert actor.ask.run(actorrt.abort, exception).exception(PATIENCE) is exception
            assert not vars(exception)
            with pytest.raises(ValueError, match=r"^$"):
                actor.run(actorrt.abort, ValueError)
            assert actor.ask.run(actorrt.abort, Frozen(1)).exception(PATIENCE) == Frozen(1)
            assert actor.run(actorrt.current) == before


@pytest.mark.parametrize("how", [abort_at_once, abort_later, abort_in_a_continuation])
def test_an_async_method_aborts(how):
    caught, exception = queue.SimpleQueue(), KeyError("k")
    actor = AsyncStrict(caught)
    assert actor.ask.run_async(how, exception).exception(PATIENCE) is exception
    actor.tell.run_async(how, exception)
    assert caught.get(timeout=PATIENCE) is exception
    assert actor.run(int) == 0
    actorrt.stop(actor).result(PATIENCE)


@pytest.mark.skipif(sys.version_info < (3, 11), reason="it has no TaskGroup")
@pytest.mark.parametrize("is_spared", [True, False])
def test_a_task_group_aborts_if_all_its_failures_do(is_spared, log):
    log.allow("ExceptionGroup")

    async def fail():
        raise ValueError

    async def in_group(*coroutines):
        async with asyncio.TaskGroup() as group:
            for coroutine in coroutines:
                group.create_task(coroutine)

    async def nested():
        second = abort_at_once(ValueError) if is_spared else fail()
        await in_group(in_group(abort_at_once(KeyError), second))

    actor = AsyncStrict()
    (inner,) = actor.ask.run_async(nested).exception(PATIENCE).exceptions
    assert [type(it) for it in inner.exceptions] == [KeyError, ValueError]
    if is_spared:
        assert actor.run(int) == 0
        actorrt.stop(actor).result(PATIENCE)
    wait_until(lambda: not actorrt.is_alive(actor))


def test_in_a_tell_it_goes_to_the_hook():
    caught, exception = queue.SimpleQueue(), KeyError("k")
    actor = Strict(caught)
    actor.tell.run(actorrt.abort, exception)
    assert caught.get(timeout=PATIENCE) is exception
    assert actor.run(int) == 0


def test_a_generator_aborts():
    actor = Strict()
    with pytest.raises(KeyError):
        list(actor.steps(KeyError("k")))
    assert actor.run(int) == 0


def test_it_spares_only_the_actor_that_raised_it(log):
    inner = Strict()
    for call in (inner.run, inner.ask.run):
        outer = Strict()
        with pytest.raises(KeyError):
            outer.run(call, actorrt.abort, KeyError("k"))
        wait_until(lambda outer=outer: not actorrt.is_alive(outer))
        log.take("crashed")
    assert actorrt.is_alive(inner)


def test_it_needs_an_exception():
    with pytest.raises(KeyError):
        actorrt.abort(KeyError("k"))
    for wrong in ("text", int):
        with pytest.raises(TypeError, match="abort needs an exception"):
            actorrt.abort(wrong)


def test_two_calls_may_abort_with_one_exception():
    class Tidy(actorrt.Actor, on_error="stop"):
        async def get(self, failure, both):
            try:
                actorrt.abort(failure)
            finally:
                await both

    actor, failure, both = Tidy(), KeyError(), actorrt.Promise()
    calls = [actor.ask.get(failure, both.future) for _ in range(2)]
    actorrt.wait_till_caught_up(actor)
    both.set_result(None)
    assert [call.exception() for call in calls] == [failure] * 2
    assert actorrt.is_alive(actor)
