"""`len`, `in`, `with` and the other operators on a proxy."""

import asyncio
import collections.abc
import contextlib
import io
import logging

import actorrt
import pytest
from support import CHECKED, AsyncRunner, Counter, Runner, held, on_a_loop

pytestmark = CHECKED


class Table(collections.abc.MutableMapping, actorrt.Actor, on_error="stop"):
    def __init__(self, **items):
        self._items = items

    def _own(self):
        assert actorrt.current() == self
        return self._items

    def __getitem__(self, key):
        return self._own()[key]

    def __setitem__(self, key, value):
        self._own()[key] = value

    def __delitem__(self, key):
        del self._own()[key]

    def __iter__(self):
        return iter(self._own())

    def __len__(self):
        return len(self._own())

    def __str__(self):
        return f"table of {len(self)}"

    def __format__(self, spec):
        return format(str(self), spec)

    def __repr__(self):
        return "never shown"

    def __call__(self, n, *, times=1):
        return n * times

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        return kind is KeyError

    def describe_to(self, other):
        return other.run(lambda it: (str(it), len(it), bool(it)), self)


def test_a_proxy_uses_the_classs_own_operators():
    table = Table()
    assert not table
    table["a"], table["b"] = 1, 2
    del table["b"]
    assert (len(table), table["a"], "a" in table, "b" in table) == (1, 1, True, False)
    assert (list(table), f"{table}", table(2, times=3)) == (["a"], "table of 1", 6)
    assert f"{table:.5}" == "table"
    with contextlib.ExitStack() as stack:
        assert stack.enter_context(table) is table
    with table:
        table["missing"]
    assert table.ask.__len__().result() == 1


def test_repr_equality_and_hash_stay_local():
    table = Table()
    actorrt.stop(table).result()
    assert "Table" in repr(table)
    assert str(table) == repr(table)
    assert table in {table}
    assert table != Table()
    with pytest.raises(actorrt.Closed):
        len(table)


def test_it_is_still_a_proxy_and_passes_for_its_class():
    table = Table()
    assert isinstance(table, actorrt.Proxy)
    assert isinstance(table, Table)


def test_a_class_without_them_has_none():
    counter = Counter()
    assert counter
    assert not callable(counter)
    assert not isinstance(counter, collections.abc.Sized)
    with pytest.raises(TypeError):
        iter(counter)


def test_describing_an_actor_that_is_blocked_on_us_is_no_deadlock():
    assert Table(a=1).describe_to(Runner()) == ("table of 1", 1, True)


def test_the_end_of_an_iteration_is_no_crash():
    class Countdown(actorrt.Actor, on_error="stop"):
        left = 2

        def __iter__(self):
            return self

        def __next__(self):
            if not self.left:
                raise StopIteration
            self.left -= 1
            return self.left

    class Letters(actorrt.Actor, on_error="stop"):
        def __getitem__(self, index):
            return "ab"[index]

    countdown, letters = Countdown(), Letters()
    assert (list(countdown), list(countdown)) == ([1, 0], [])
    assert (list(letters), list(letters)) == (["a", "b"], ["a", "b"])


def test_routers_and_supervised_proxies_have_them_too():
    assert actorrt.Router([Table(), Table()])(2, times=2) == 4
    with actorrt.Supervisor() as supervisor:
        assert len(supervisor.supervise(Table, a=1)) == 1


class Feed(actorrt.Actor, on_error="stop"):
    left = 2

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.left = 2

    def __aiter__(self):
        return self

    async def __anext__(self):
        if not self.left:
            raise StopAsyncIteration
        self.left -= 1
        return self.left

    async def __call__(self):
        return "called"


async def use(feed):
    async with feed as entered:
        return [item async for item in entered] + [await feed()]


@on_a_loop
async def test_the_async_ones_do_not_block():
    feed = Feed()
    assert await use(feed) == await AsyncRunner().run_async(use, feed) == [1, 0, "called"]


@pytest.mark.parametrize("is_inside", [False, True])
@on_a_loop
async def test_a_cancel_never_skips_the_exit_of_an_async_with(is_inside):
    class Lock(AsyncRunner):
        def __init__(self, left):
            self.left = left

        async def __aenter__(self):
            pass

        async def __aexit__(self, *_):
            self.left.set_result(None)

    left, queued = actorrt.Promise(), asyncio.Event()
    lock = Lock(left)

    async def use():
        if not is_inside:
            busy.enter_context(held(lock))
            queued.set()
        async with lock:
            busy.enter_context(held(lock))
            queued.set()

    with contextlib.ExitStack() as busy:
        task = asyncio.create_task(use())
        await queued.wait()
        task.cancel()
        await asyncio.wait([task])
    await left.future


def test_logging_an_actor_that_is_itself_logging_does_not_hang():
    lines = io.StringIO()
    handler, logger = logging.StreamHandler(lines), logging.Logger("shared")
    logger.addHandler(handler)

    class Chatty(actorrt.Actor):
        def __str__(self):
            return "chatty"

        def chat(self):
            logger.error("inside")

    chatty = Chatty()
    with handler.lock:
        chatted = chatty.ask.chat()
        logger.error("%s", chatty)
    chatted.result()
    assert lines.getvalue().splitlines() == [repr(chatty), "inside"]


class Pile(actorrt.Actor, on_error="stop"):
    def __init__(self):
        self.items = []

    def __lshift__(self, item):
        assert actorrt.current() == self
        self.items.append(item)
        return self

    def __iadd__(self, items):
        self.items += items
        return self

    def __add__(self, other):
        return self.items + other if isinstance(other, list) else NotImplemented

    def __radd__(self, other):
        return other + self.items

    def __neg__(self):
        return self.items[::-1]


def test_arithmetic_is_a_call_of_the_actor():
    pile = same = Pile()
    pile += [1]
    assert pile is same is pile << 2 << 3
    assert (pile + [4], [0] + pile, -pile) == ([1, 2, 3, 4], [0, 1, 2, 3], [3, 2, 1])  # noqa: RUF005
    for undefined in (lambda: pile + 1, lambda: pile * 2, lambda: Counter() + 1):
        with pytest.raises(TypeError, match="unsupported operand"):
            undefined()
    assert actorrt.is_alive(pile)


def test_repr_says_when_the_actor_has_stopped():
    pile = Pile()
    assert "stopped" not in repr(pile)
    actorrt.stop(pile).result()
    assert repr(pile).startswith("<stopped ")
