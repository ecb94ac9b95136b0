"""Copying values in and out: a shared part is copied once, and a failure takes nothing."""

import asyncio
import random
import threading

import actorrt
import pytest
from actorrt import ANY, PileSpace, SequentialSpace
from support import CHECKED, PATIENCE

pytestmark = CHECKED


class Key:
    """As a key of a dict, it makes a tuple that cannot be converted while it is broken."""

    is_broken = False

    def __hash__(self):
        if self.is_broken:
            raise LookupError("broken")
        return 1


def put_broken(space):
    key = Key()
    space.put({key: 1})
    key.is_broken = True
    return key


async def await_get(space):
    return await space.get_async(dict)


TAKES = {
    "get": lambda space: space.get(dict),
    "getp": lambda space: space.getp(dict),
    "get_all": lambda space: space.get_all(ANY),
    "result": lambda space: space.get_async(dict).result(),
    "await": lambda space: asyncio.run(await_get(space)),
    "then": lambda space: space.get_async(dict).then(len).result(),
    "when_all": lambda space: actorrt.when_all(map(space.get_async, (str, dict))).result(),
}


@pytest.mark.parametrize("cls", [SequentialSpace, PileSpace])
@pytest.mark.parametrize("take", TAKES.values(), ids=TAKES)
def test_a_tuple_that_cannot_be_converted_stays_in_its_place(cls, take):
    space = cls()
    space.put("before")
    key = put_broken(space)
    space.put("after")
    with pytest.raises(LookupError, match="broken"):
        take(space)
    key.is_broken = False
    expected = [("before",), ({key: 1},), ("after",)]
    assert space.get_all(ANY) == (expected[::-1] if cls is PileSpace else expected)


def test_failed_conversions_and_timeouts_that_race_puts_lose_nothing():
    space, rounds, choose = SequentialSpace(), 2000, random.Random(14)
    keys = [Key() for _ in range(rounds)]
    putter = threading.Thread(target=lambda: [space.put({key: 1}) for key in keys])
    taken = []

    def fail_by_chance(key):
        if threading.current_thread() is not putter and choose.random() < 0.5:
            raise LookupError("broken")
        return 1

    takes = [
        lambda: space.get(dict, timeout=1e-5),
        lambda: space.getp(dict),
        lambda: space.get_async(dict, timeout=1e-5).result(PATIENCE),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Key, "__hash__", fail_by_chance)
        putter.start()
        while putter.is_alive() or len(space):
            try:
                (found,) = choose.choice(takes)() or ({},)
                taken.extend(found)
            except (LookupError, actorrt.Timeout):
                pass
    assert taken == keys


@pytest.mark.parametrize(
    "pair", [lambda it: [it, it], lambda it: (it, it), lambda it: {0: it, 1: it}]
)
def test_a_shared_part_is_copied_once_and_comes_back_shared(pair):
    value = "leaf"
    for _ in range(60):
        value = pair(value)
    space = SequentialSpace()
    space.put(value)
    (copy,) = space.get(value)
    for _ in range(60):
        # Not in the assert, whose report would print it.
        is_shared = copy is not value and (copy[0] is copy[1] or isinstance(copy[0], str))
        assert is_shared
        copy, value = copy[0], value[0]
    assert copy == "leaf"


@pytest.mark.parametrize("text", ["x" * 100_000, b"x" * 100_000], ids=["str", "bytes"])
def test_long_text_in_many_places_is_copied_once(text):
    space = SequentialSpace()
    space.put([text] * 1000)
    (copy,) = space.get(list)
    assert copy[0] == text
    assert len(set(map(id, copy))) == 1


def test_a_list_that_holds_itself_is_refused():
    cyclic = [0] * 1000
    cyclic.append({"back": cyclic})
    with pytest.raises(actorrt.InvalidArgument, match="holds itself"):
        SequentialSpace().put(cyclic)


def test_a_shared_part_counts_at_its_deepest_place():
    part = deep = [[[]]]
    for _ in range(61):
        deep = [deep]
    with pytest.raises(actorrt.InvalidArgument, match="deep"):
        SequentialSpace().put(part, deep)
