"""Routers that change their size, and routers by key."""

import asyncio
import collections
import dataclasses
import itertools
import threading

import actorrt
import pytest
from support import CHECKED, PATIENCE, Counter, Runner, on_a_loop

pytestmark = CHECKED


class Clerk(actorrt.Actor, on_error="stop"):
    def __init__(self, numbers):
        self.number = next(numbers)

    def who(self, key=None, other=None):
        return self.number

    def run(self, key, function, *args):
        return function(*args)


class Sleeper(actorrt.Actor):
    async def who(self, key):
        await asyncio.sleep(0)
        return id(self)


@dataclasses.dataclass(frozen=True)
class Point:
    x: int


class Caseless(str):
    def __eq__(self, other):
        return self.lower() == other.lower()

    def __hash__(self):
        return hash(self.lower())


def clerks(count, routing="by_key"):
    return actorrt.Router.of(Clerk, count, itertools.count(), routing=routing)


def numbers_of(router):
    return {router.who(key) for key in range(100)}


@pytest.mark.parametrize("routing", ["round_robin", "by_key"])
def test_a_router_grows_and_shrinks(routing):
    router = clerks(2, routing)
    actorrt.resize(router, 4).result(PATIENCE)
    assert numbers_of(router) == {0, 1, 2, 3}
    actorrt.register("clerks", router)
    actorrt.resize(actorrt.lookup("clerks"), 1).result(PATIENCE)
    assert numbers_of(router) == {0}
    assert isinstance(router, actorrt.Router)
    assert actorrt.actor_name(router) == "Clerk"
    actorrt.stop(router).result(PATIENCE)
    with pytest.raises(actorrt.Closed):
        actorrt.resize(router, 2)


def test_given_workers_are_added_to_only_if_that_needs_no_guess():
    plain = actorrt.Router([actorrt.spawn(Runner, name="fast")])
    actorrt.resize(plain, 3).result(PATIENCE)
    workers = {plain.run(actorrt.current) for _ in range(3)}
    assert [actorrt.actor_name(it) for it in workers] == ["fast"] * 3
    actorrt.resize(actorrt.Router([Counter(1)], factory=Counter), 2).result(PATIENCE)

    with actorrt.Supervisor() as supervisor:
        for given in ([Counter(5)], [Runner(), Counter()], [supervisor.supervise(Runner)]):
            router = actorrt.Router(given)
            with pytest.raises(actorrt.InvalidArgument, match=r"Router\.of"):
                actorrt.resize(router, 3)
            actorrt.resize(router, 1).result(PATIENCE)


def test_a_resize_that_fails_changes_nothing():
    router = actorrt.Router.of(Clerk, 2, iter(range(3)))
    with pytest.raises(StopIteration):
        actorrt.resize(router, 5)
    for target, count in ((router, 0), (router, -1), (Counter(), 1)):
        with pytest.raises(actorrt.InvalidArgument):
            actorrt.resize(target, count)
    assert numbers_of(router) == {0, 1}
    with pytest.raises(TypeError):
        actorrt.resize(actorrt.Router([Counter()], factory=int), 2)


def test_equal_keys_reach_one_worker():
    router, pair = clerks(8), collections.namedtuple("pair", "a b")
    for n in range(-20, 20):
        assert router.who(n) == router.who(float(n)) == router.who(key=n) == router.who(n, "x")
        assert router.who(other=0, key=str(n)) == router.ask.who(str(n)).result(PATIENCE)
        assert router.who((n, "a")) == router.who(pair(n, "a"))
        assert router.who(Point(n)) == router.who(Point(n))
        assert router.who(Caseless(f"a{n}")) == router.who(Caseless(f"A{n}"))
        assert router.who(2**70 + n) == router.who(2**70 + n)
    assert router.who(True) == router.who(1)
    assert router.who(2**63) == router.who(float(2**63))
    assert router.who(None) == router.who(None)
    assert len({router.who(Point(n)) for n in range(200)}) == 8


def test_a_call_without_a_key_is_refused():
    router = clerks(2)
    for send in (router.who, router.tell.who, router.ask.who, router.tell(every=1).who):
        with pytest.raises(actorrt.InvalidArgument, match="first argument"):
            send()
        with pytest.raises(actorrt.InvalidArgument, match="first argument"):
            send(other=1)
        with pytest.raises(TypeError, match="hashable first argument, not a list"):
            send((1, []))


def test_a_timer_goes_by_its_key():
    router, fired = clerks(4), actorrt.Promise()
    worker = router.run("k", actorrt.current)
    router.tell(after=0.001).run("k", lambda: fired.set_result(actorrt.current()))
    assert fired.future.result(PATIENCE) == worker


def test_resizes_keep_each_keys_order_and_move_few_keys():
    router, seen, gate = clerks(4), collections.defaultdict(list), threading.Event()
    before = [router.who(key) for key in range(2000)]
    actorrt.resize(router, 5).result(PATIENCE)
    moved = [now for key, was in enumerate(before) if (now := router.who(key)) != was]
    assert set(moved) == {4}
    assert 300 < len(moved) < 500

    router.tell.run(0, gate.wait, PATIENCE)
    sizes = [2, 7, 1, 3]
    for turn, size in enumerate(sizes):
        for key in range(50):
            router.tell.run(key, seen[key].append, turn)
        actorrt.resize(router, size)
    stopped = actorrt.stop(router)
    gate.set()
    stopped.result(PATIENCE)
    assert list(seen.values()) == [[0, 1, 2, 3]] * 50


def test_a_supervised_router_restarts_the_workers_that_it_adds(log):
    log.allow("crashed")
    with actorrt.Supervisor(backoff=0) as supervisor:
        router = supervisor.supervise_router(Clerk, 1, itertools.count(), routing="by_key")
        actorrt.resize(router, 2).result(PATIENCE)
        key = next(key for key in range(100) if router.who(key) == 1)
        with pytest.raises(ZeroDivisionError):
            router.run(key, divmod, 1, 0)
        assert router.who(key) == 2
    assert not actorrt.is_alive(router)


@on_a_loop
async def test_async_workers_are_resized_from_their_loop():
    router = actorrt.Router([Sleeper()], "by_key")
    await actorrt.resize(router, 3)
    assert len({await router.who(key) for key in range(50)}) == 3
    await actorrt.resize(router, 2)
    await actorrt.stop(router)
