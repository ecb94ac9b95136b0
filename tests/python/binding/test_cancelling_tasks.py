"""No cancel or timeout of a task loses a tuple, a signal or a received value."""

import asyncio
import random
import sys
import threading

import actorrt
import pytest
from support import CHECKED, NEVER, PATIENCE, AsyncRunner, Runner, on_a_loop, wait_until

pytestmark = CHECKED

ROUNDS = 1000


class Tuples:
    def __init__(self, _):
        self.space = actorrt.SequentialSpace()

    def give(self):
        self.space.put("job")

    def take(self, timeout=None):
        return self.space.get_async("job", timeout=timeout)


class Values:
    def __init__(self, taker):
        self.taker = taker

    def give(self):
        actorrt.send(self.taker, "job")

    def take(self, timeout=None):
        return actorrt.receive_async(None, timeout)


class Signals:
    """A signal that nobody takes goes to the next in line, which is the witness."""

    def __init__(self, _):
        self.condition = actorrt.Condition()

    def give(self):
        self.condition.signal()

    def take(self):
        return self.condition.wait_async()


async def directly(take):
    return await take()


async def in_a_task(take):
    return await asyncio.create_task(directly(take))


async def under_wait_for(take):
    return await asyncio.wait_for(take(), NEVER)


async def in_two_tasks(take):
    return await asyncio.wait_for(in_a_task(take), NEVER)


NESTINGS = [directly, in_a_task, under_wait_for, in_two_tasks]


async def with_wait_for(future, seconds):
    try:
        await asyncio.wait_for(future, seconds)
    except asyncio.TimeoutError:
        return False
    return True


async def with_timeout(future, seconds):
    if sys.version_info < (3, 11):
        return await with_wait_for(future, seconds)
    try:
        async with asyncio.timeout(seconds):
            await future
    except TimeoutError:
        return False
    await asyncio.sleep(0)  # No cancel is left over.
    return True


async def with_cancel(future, seconds):
    await actorrt.delay(seconds)
    if future.cancel():
        return False
    await future
    return True


GIVING_UP = [with_wait_for, with_timeout, with_cancel]


async def race(give, future, give_up, draw):
    """Return whether `future` delivered what was given at about the time that it was given up."""
    seconds = draw.choice([1e-6, 2e-4, 1e-3])
    given = actorrt.delay(draw.uniform(0, 2 * seconds + 2e-4))
    given = await asyncio.to_thread(given.then, lambda _: give())
    is_delivered = await give_up(future(), seconds)
    await given
    return is_delivered


@pytest.mark.parametrize(
    ("kind", "nest"),
    # Only the call's own task can begin a receive.
    [*((Tuples, nest) for nest in NESTINGS), (Values, directly), (Values, under_wait_for)],
)
@on_a_loop
async def test_giving_up_on_an_ask_loses_nothing(kind, nest):
    taker, draw = AsyncRunner(), random.Random(1)
    source = kind(taker)
    for round_ in range(ROUNDS // 2):
        give_up = GIVING_UP[round_ % 3]
        if not await race(
            source.give, lambda: taker.ask.run_async(nest, source.take), give_up, draw
        ):
            await taker.ask.run_async(source.take, PATIENCE)
    with pytest.raises(actorrt.Timeout):
        await taker.ask.run_async(source.take, 0.01)


@pytest.mark.parametrize("give_up", GIVING_UP)
@on_a_loop
async def test_giving_up_on_a_get_loses_nothing(give_up):
    source, draw = Tuples(None), random.Random(2)
    for _ in range(ROUNDS):
        if not await race(source.give, source.take, give_up, draw):
            await source.take(PATIENCE)
    assert len(source.space) == 0


@pytest.mark.parametrize("give_up", GIVING_UP)
@on_a_loop
async def test_giving_up_on_a_plain_method_that_takes_loses_nothing(give_up):
    taker, source, draw = Runner(), Tuples(None), random.Random(3)
    for _ in range(ROUNDS // 2):
        if not await race(
            source.give, lambda: taker.ask.run(source.space.get, "job"), give_up, draw
        ):
            await source.take(PATIENCE)
    await taker.ask.run(int)
    assert len(source.space) == 0


@pytest.mark.parametrize("nest", NESTINGS)
@on_a_loop
async def test_a_signal_that_a_cancelled_call_does_not_deliver_goes_to_the_next(nest):
    taker, source, draw = AsyncRunner(), Signals(None), random.Random(4)
    for round_ in range(ROUNDS // 2):
        first, witness = [source.take()], source.take()
        call = taker.ask.run_async(nest, first.pop)
        while first:
            await taker.ask.run(int)
        if await race(source.give, lambda it=call: it, GIVING_UP[round_ % 3], draw):
            assert witness.cancel()
        else:
            await asyncio.wait_for(witness, PATIENCE)


@pytest.mark.parametrize("nest", NESTINGS)
def test_a_cancel_reaches_through_nested_tasks_and_actors(nest):
    condition, began, unwound = actorrt.Condition(), threading.Event(), threading.Event()

    async def wait():
        try:
            signalled = condition.wait_async()
            began.set()
            await signalled
        finally:
            await asyncio.sleep(0.001)  # One cancel does not come twice.
            unwound.set()

    outer, inner = AsyncRunner(), AsyncRunner()
    call = outer.ask.run_async(nest, lambda: inner.ask.run_async(nest, wait))
    assert began.wait(PATIENCE)
    wait_until(call.cancel)
    assert unwound.wait(PATIENCE)
    assert not condition.signal()


def test_a_call_that_has_taken_tuples_for_a_while_can_be_cancelled_and_returns_none_of_them():
    space, count = actorrt.SequentialSpace(), threading.Semaphore(0)

    async def work():
        while True:
            await space.get_async(int)
            count.release()

    call = AsyncRunner().ask.run_async(lambda: asyncio.gather(work(), work()))
    for number in range(10):
        space.put(number)
        assert count.acquire(timeout=PATIENCE)
    wait_until(call.cancel)
    assert len(space) == 0


@on_a_loop
async def test_a_cancel_that_comes_after_a_call_has_taken_is_put_off_to_the_next_await():
    space, taken, release, got = actorrt.SequentialSpace(), *(threading.Event() for _ in "ab"), []

    def take():
        job = space.get("job")
        taken.set()
        release.wait(PATIENCE)
        return job

    async def fetch():
        got.append(await Runner().ask.run(take))
        await asyncio.sleep(NEVER)

    space.put("job")
    task = asyncio.create_task(fetch())
    await asyncio.to_thread(taken.wait, PATIENCE)
    task.cancel()
    await asyncio.sleep(0)
    release.set()
    await asyncio.wait([task])
    assert (got, task.cancelled()) == ([("job",)], True)


def test_a_timeout_loses_no_tuple_that_a_call_returns_after_another_await():
    class Taker(actorrt.Actor):
        async def take(self, space):
            job = await space.get_async("job")
            await asyncio.sleep(0.001)
            return job

    async def race():
        space, taker, chance = actorrt.SequentialSpace(), Taker(), random.Random(1)

        async def take():
            return await taker.ask.take(space)

        for _ in range(300):
            space.put("job")
            task = asyncio.ensure_future(take())
            await asyncio.sleep(chance.random() * 0.002)
            task.cancel()
            try:
                await task
            except asyncio.CancelledError:
                await space.get_async("job", timeout=PATIENCE)
            assert len(space) == 0

    asyncio.run(race())
