"""Routers that change their size, and routers by key."""

import asyncio
import collections
import dataclasses
import datetime
import decimal
import fractions
import itertools
import threading
import uuid

import actorrt
import pytest
from support import CHECKED, PATIENCE, Counter, Runner, on_a_loop, wait_until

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


class Jammed:
    """A router by key of one worker, which is held in a call, and a key that a resize moves."""

    def __init__(self, make):
        two = clerks(2)
        self.stays, self.moves = (next(k for k in range(99) if two.who(k) == n) for n in (0, 1))
        self.router, self.go, began = make(), threading.Event(), threading.Event()
        self.router.tell.run(self.stays, lambda: (began.set(), self.go.wait(PATIENCE)))
        assert began.wait(PATIENCE)


def crash():
    raise KeyError


def test_a_restarted_worker_s_own_sends_need_no_room_during_a_resize(log):
    log.allow("KeyError")
    with actorrt.Supervisor() as supervisor:
        clerk = Clerk, [itertools.count()]
        it = Jammed(
            lambda: supervisor.supervise_router(
                actorrt.spawn, 1, *clerk, routing="by_key", capacity=4
            )
        )
        ran = []
        it.router.tell.run(it.stays, crash)
        it.router.tell.run(
            it.stays, lambda: [it.router.tell.run(it.moves, ran.append, n) for n in range(8)]
        )
        it.router.tell.who(it.stays)
        resized = actorrt.resize(it.router, 2)
        it.go.set()
        resized.result(PATIENCE)
    assert ran == list(range(8))


def test_held_calls_outlive_a_crash_during_the_router_s_stop(log):
    log.allow("KeyError")
    with actorrt.Supervisor() as supervisor:
        it = Jammed(
            lambda: supervisor.supervise_router(Clerk, 1, itertools.count(), routing="by_key")
        )
        actorrt.resize(it.router, 2)
        it.router.tell.run(it.moves, crash)
        later = it.router.ask.run(it.moves, int, "7")
        stopped = actorrt.stop(it.router)
        assert not actorrt.is_alive(it.router)
        with pytest.raises(actorrt.Closed):
            it.router.who(it.stays)
        it.go.set()
        assert later.result(PATIENCE) == 7
        stopped.result(PATIENCE)


def test_held_calls_outlive_a_crash_during_their_supervisor_s_stop(log):
    log.allow("KeyError")
    supervisor, ran = actorrt.Supervisor(), []
    it = Jammed(lambda: supervisor.supervise_router(Clerk, 1, itertools.count(), routing="by_key"))
    actorrt.resize(it.router, 2)
    it.router.tell.run(it.moves, crash)
    later = [it.router.ask.run(it.moves, ran.append, number) for number in range(5)]
    stopped = actorrt.stop(supervisor)
    wait_until(lambda: not actorrt.is_alive(it.router))
    it.go.set()
    stopped.result(PATIENCE)
    actorrt.when_all(later).result(PATIENCE)
    assert ran == list(range(5))


@pytest.mark.parametrize("resizes", [0, 1, 2])
def test_a_stop_ends_a_worker_s_receive_which_is_no_crash(resizes):
    it, ran = Jammed(lambda: clerks(1)), []
    received = it.router.ask.run(it.stays, actorrt.receive)
    for count in range(resizes):
        actorrt.resize(it.router, 2 + count)
    for number in range(5):
        it.router.tell.run(it.moves, ran.append, number)
    it.go.set()
    actorrt.stop(it.router).result(PATIENCE)
    assert isinstance(received.exception(0), actorrt.Closed)
    assert ran == list(range(5))


@pytest.mark.parametrize("stops", [False, True])
def test_a_held_call_that_is_cancelled_holds_up_no_supervised_worker(stops):
    supervisor, ran = actorrt.Supervisor(), []
    it = Jammed(lambda: supervisor.supervise_router(Clerk, 1, itertools.count(), routing="by_key"))
    actorrt.resize(it.router, 2)
    first, second = (it.router.ask.run(it.moves, ran.append, number) for number in (1, 2))
    assert first.cancel()
    if stops:
        actorrt.stop(supervisor)
        wait_until(lambda: not actorrt.is_alive(it.router))
    it.go.set()
    second.result(PATIENCE)
    actorrt.stop(supervisor).result(PATIENCE)
    assert ran == [2]


def test_a_receive_that_a_stop_ends_spares_no_later_failure(log):
    log.allow("KeyError")
    it = Jammed(lambda: clerks(1))
    received = it.router.ask.run(it.stays, actorrt.receive)
    it.router.tell.run(it.stays, crash)
    later = it.router.ask.who(it.stays)
    actorrt.stop(it.router)
    it.go.set()
    assert "has crashed" in str(later.exception(PATIENCE))
    assert isinstance(received.exception(0), actorrt.Closed)


@pytest.mark.parametrize("make_topic", [actorrt.Topic, lambda: actorrt.topic("keys")])
def test_a_publication_has_the_key_of_a_call(make_topic):
    class Noting(Clerk):
        def note(self, key):
            noted.append(self.number)

    keys = [None, True, False, Point(1), Caseless("A"), (1.5, uuid.UUID(int=1))]
    for n in range(1, 9):
        keys += [n + 0.5, float(n), uuid.UUID(int=n), datetime.date(2020, 1, n)]
    with actorrt.Scope() as scope:
        router, topic = (
            actorrt.Router.of(Noting, 16, itertools.count(), routing="by_key"),
            make_topic(),
        )
        topic.subscribe(router.note)
        for key in keys:
            noted = []
            topic.publish(key)
            scope.drain()
            assert noted == [router.who(key)], key


@pytest.mark.parametrize("routing", ["round_robin", "by_key"])
def test_a_router_says_why_its_workers_take_no_calls(routing):
    router = actorrt.Supervisor().supervise_router(Clerk, 2, itertools.count(), routing=routing)
    wait_until(lambda: not actorrt.is_alive(router))
    with pytest.raises(actorrt.Closed, match=r"no worker .* its supervisor was dropped"):
        router.who(1)


def test_a_resize_counts_as_no_message():
    router = actorrt.Router.of(actorrt.spawn, 2, Counter, name="resized", routing="by_key")
    actorrt.resize(router, 4).result(PATIENCE)
    assert 'actorrt_messages_handled_total{actor="resized"} 0' in actorrt.metrics()


def test_a_publication_that_only_tries_keeps_to_the_bound_of_the_held_calls():
    clerk, topic = (Clerk, [itertools.count()]), actorrt.Topic()
    it = Jammed(lambda: actorrt.Router.of(actorrt.spawn, 1, *clerk, routing="by_key", capacity=4))
    topic.subscribe(it.router.who)
    actorrt.resize(it.router, 2)
    accepted = sum(topic.try_publish(it.moves) for _ in range(100))
    it.go.set()
    actorrt.stop(it.router).result(PATIENCE)
    assert accepted == 4


@pytest.mark.parametrize(("overflow", "kept"), [("drop_oldest", [8, 9]), ("drop_newest", [0, 1])])
def test_held_calls_are_dropped_as_in_the_old_worker_s_mailbox(overflow, kept):
    clerk, ran = (Clerk, [itertools.count()]), []
    it = Jammed(
        lambda: actorrt.Router.of(
            actorrt.spawn, 1, *clerk, routing="by_key", capacity=2, overflow=overflow
        )
    )
    actorrt.resize(it.router, 2)
    for number in range(10):
        it.router.tell.run(it.moves, ran.append, number)
    it.go.set()
    actorrt.stop(it.router).result(PATIENCE)
    assert ran == kept


def test_a_resize_does_not_wait_for_another_whose_factory_needs_it():
    later = []

    def make():
        if not later:
            later.append(Runner().run(lambda: [actorrt.resize(router, 3)]))
        return Clerk(numbers)

    numbers = itertools.count()
    router = actorrt.Router([Clerk(numbers)], factory=make)
    actorrt.resize(router, 2).result(PATIENCE)
    later[0].pop().result(PATIENCE)
    assert numbers_of(router) == {0, 1, 2}
    actorrt.stop(router).result(PATIENCE)


@pytest.mark.parametrize("kind", [decimal.Decimal, fractions.Fraction])
def test_equal_numbers_of_any_kind_are_one_key(kind):
    router = clerks(16)
    for number in (5, -1, 2**61 + 7, 2**62 + 1, 2**70, 1.5, 0.1, 3.0, 2.0**70, True):
        assert router.who(kind(number)) == router.who(number)


def test_other_objects_that_are_equal_to_a_plain_key_are_that_key():
    router = clerks(16)
    for text in (b"", b"a", b"bc", b"def"):
        assert router.who(memoryview(text)) == router.who(text)
    # Writing these out would take hours.
    assert router.who(decimal.Decimal("1e999999999")) == router.who(decimal.Decimal("10e999999998"))


def test_an_interrupt_while_a_publication_s_key_is_hashed_reaches_the_publisher():
    class Key:
        def __hash__(self):
            raise KeyboardInterrupt

    router, topic = clerks(2), actorrt.Topic()
    topic.subscribe(router.who)
    with pytest.raises(KeyboardInterrupt):
        topic.publish(Key())
