"""Each actor has a `decimal` context of its own."""

import asyncio
import contextvars
import decimal

import actorrt
import pytest
from support import CHECKED, AsyncRunner, Runner

pytestmark = CHECKED


def precision():
    return decimal.getcontext().prec


def change(digits):
    decimal.getcontext().prec = digits


def replace(digits):
    decimal.setcontext(decimal.Context(prec=digits))


def in_a_call(actor, function, *args):
    return getattr(actor, "run_async", actor.run)(function, *args)


@pytest.mark.parametrize("cls", [Runner, AsyncRunner])
@pytest.mark.parametrize("how", [change, replace])
@pytest.mark.parametrize("has_caller_used_it", [False, True])
def test_a_change_lasts_and_reaches_nobody_else(cls, how, has_caller_used_it):
    def scenario():
        if has_caller_used_it:
            precision()
        actor, other = cls(), cls()
        in_a_call(actor, how, 2)
        assert in_a_call(actor, precision) == actor.run(precision) == 2
        assert in_a_call(other, precision) == precision() == 28
        assert actor.run(lambda: other.ask.run(precision)) == 28

    contextvars.Context().run(scenario)


@pytest.mark.parametrize("dedicated", [False, True])
def test_a_change_in_the_constructor_reaches_all_of_the_actors_code(dedicated):
    seen = []

    class Money(Runner):
        def __init__(self):
            change(3)
            self.batcher = actorrt.Batcher(lambda _: seen.append(precision()))

        def use(self):
            self.batcher.push(None)
            yield precision()

        def on_stop(self):
            seen.append(precision())

    money = actorrt.spawn(Money, dedicated=dedicated)
    seen.extend(money.use())
    seen.append(money.run(lambda: actorrt.delay(0).then(lambda _: precision())))
    actorrt.stop(money).result()
    assert seen == [3] * 4
    assert precision() == 28


def test_it_begins_as_a_copy_of_its_creators():
    with decimal.localcontext() as context:
        context.prec = 50
        actor = Runner()
        context.prec = 5
        assert actor.run(precision) == 50


def test_a_local_context_stays_with_its_call():
    began, go = actorrt.Promise(), actorrt.Promise()

    async def locally():
        with decimal.localcontext() as context:
            context.prec = 2
            began.set_result(None)
            await go.future
            await asyncio.sleep(0)
            return precision()

    actor = AsyncRunner()
    inside = actor.ask.run_async(locally)
    began.future.result()
    assert actor.run(precision) == 28
    go.set_result(None)
    assert (inside.result(), actor.run(precision)) == (2, 28)


def test_a_pools_task_gets_a_copy_of_its_submitters():
    def submit(pool):
        change(5)
        seen = pool.submit(precision).result()
        pool.submit(change, 2).result()
        return seen, precision()

    with actorrt.ThreadPool() as pool:
        assert Runner().run(submit, pool) == (5, 5)
