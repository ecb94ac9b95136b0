"""The rows of the table. Every figure is a cost, so lower is better.

To add a workload, add its entry here and a function to the table of each program that can run
it. A program that lacks it gets a dash. Each program checks the sum of the numbers that its
messages carry, and sets up its runtime before it starts to measure.
"""

from dataclasses import dataclass, replace

WORKERS = 2


@dataclass(frozen=True)
class Speedup:
    """The target of being this many times as fast as `peer`, or else as the best one."""

    factor: float
    peer: str | None = None


@dataclass(frozen=True)
class AtMost:
    """The target of staying within a limit, in the workload's unit."""

    limit: float


@dataclass(frozen=True)
class AtMostTimes:
    """The target of costing no more than `factor` times what another workload does."""

    factor: float
    workload: str


Goal = Speedup | AtMost | AtMostTimes


@dataclass(frozen=True)
class Workload:
    """A job that programs run at a given size, and the figures that actorrt aims for."""

    name: str
    unit: str
    size: int
    target: Goal | None
    # The least that the project accepts.
    floor: Goal | None = None
    # Set when it runs another workload's code, at another size or number of workers.
    varies: str | None = None
    workers: int = WORKERS


def _ping_pongs(count: float) -> AtMostTimes:
    return AtMostTimes(count, "ping-pong")


_ACTORS = (
    # An outside thread sends `size` messages to one actor.
    Workload("count", "ns/message", 5_000_000, None, Speedup(4)),
    # The same with a batch send.
    Workload("count-all", "ns/message", 5_000_000, Speedup(8)),
    # Two actors pass one token back and forth, for `size` messages in all.
    Workload("ping-pong", "ns/message", 1_000_000, Speedup(5), Speedup(3)),
    # 1,000 actors pass one token round, for `size` messages in all.
    Workload("ring", "ns/message", 1_000_000, Speedup(5), Speedup(3)),
    # 100 actors send `size` messages between them to one actor.
    Workload("fan-in", "ns/message", 5_000_000, Speedup(6), Speedup(3)),
    # Each actor spawns ten more, down to `size` leaves, whose numbers are summed on the way up.
    Workload("skynet", "ms", 1_000_000, Speedup(10), Speedup(5)),
    # An outside thread asks one actor `size` times, and waits for each answer.
    Workload("ask", "ns/round trip", 50_000, Speedup(6), Speedup(3)),
    # Growth in resident memory for `size` actors that have each handled one message. It includes
    # one word of state and one handle for each.
    Workload("idle-memory", "bytes/actor", 200_000, AtMost(192), AtMost(256)),
    # An actor sends itself `size` messages, with delays scattered over a span of one second.
    Workload("timers", "CPU ns/timer", 1_000_000, Speedup(3), Speedup(1)),
    # The same, measuring how long after its deadline each message is handled.
    Workload("timer-lateness", "p99 µs", 20_000, Speedup(1), Speedup(0.5)),
)

_SERVICES = (
    # An actor awaits another's answer `size` times: plainly, or within a timeout that never fires.
    Workload("await-ask", "ns/round trip", 1_000_000, Speedup(3), Speedup(1.5)),
    Workload("await-within", "ns/round trip", 1_000_000, Speedup(4), Speedup(2)),
    # The same, but the second actor awaits a third before it answers.
    Workload("await-nested", "ns/round trip", 500_000, None),
    # 1 or 100 actors send `size` messages between them to a mailbox of 64, and await each send.
    Workload("bounded-1", "ns/message", 2_000_000, Speedup(1.5), Speedup(1)),
    Workload("bounded-100", "ns/message", 1_000_000, Speedup(5), Speedup(2)),
    # The same with plain sends: one in each of the sender's own messages, or all in one loop.
    Workload("muted-1", "ns/message", 2_000_000, None),
    Workload("muted-100", "ns/message", 1_000_000, None),
    Workload("blocked-1", "ns/message", 2_000_000, None),
    Workload("blocked-100", "ns/message", 1_000_000, None),
    # As ping-pong, by the method's name, or cancelling and setting a timer at each message.
    Workload("named", "ns/message", 1_000_000, _ping_pongs(2), _ping_pongs(3)),
    Workload("timeout-reset", "ns/message", 1_000_000, _ping_pongs(2), _ping_pongs(3)),
    # How long a message waits when its sender goes on computing, or when every worker is busy.
    Workload("behind-long-call", "p99 µs", 500, AtMost(1000)),
    Workload("among-busy", "p99 µs", 500, AtMost(1000)),
)

_TOPICS = (
    # An actor sends each number to 10,000 others, for `size` messages: one by one, or by a topic.
    # It lets three of them catch up before the next.
    Workload("fan-out", "ns/message", 5_000_000, None),
    Workload("publish", "ns/message", 5_000_000, None, AtMostTimes(1, "fan-out")),
    # The same, with a string of 40 bytes beside each number.
    Workload("fan-out-text", "ns/message", 5_000_000, None),
    Workload("publish-text", "ns/message", 5_000_000, None, AtMostTimes(1, "fan-out-text")),
)

_CROWDS = (
    # One or 100 walkers hop at random over 257 actors, with a string of 40 bytes.
    Workload("walk-1", "ns/message", 1_000_000, Speedup(5, "asio")),
    Workload("walk-100", "ns/message", 2_000_000, Speedup(5, "asio")),
    # Each of 120 actors pings a random one, and waits for its pong.
    Workload("big", "ns/message", 2_400_000, Speedup(2.5), Speedup(1.3)),
    # A mall pairs off 100 creatures, which change each other's colour.
    Workload("chameneos", "ns/meeting", 500_000, Speedup(2.5), Speedup(1.3)),
    # 20 philosophers ask a waiter for their forks, until they get them.
    Workload("philosophers", "ns/meal", 200_000, Speedup(3), Speedup(1.5)),
    # A manager passes items from 40 producers to 40 consumers, through a buffer of 50.
    Workload("bounded-buffer", "ns/item", 400_000, Speedup(3), Speedup(1.5)),
    # As count, with 1 KB in each message.
    Workload("kilobytes", "ns/message", 500_000, Speedup(2.5), Speedup(1.3)),
    # An outside thread sends a message each millisecond, to an actor that is otherwise idle.
    Workload("trickle-p50", "µs", 1_000, Speedup(1)),
    Workload("trickle-p99", "µs", 1_000, Speedup(1)),
    Workload("trickle-cpu", "CPU µs/message", 1_000, Speedup(1.2), Speedup(0.75)),
)


def _named(name: str) -> Workload:
    return next(workload for workload in (*_ACTORS, *_CROWDS) if workload.name == name)


def _on_workers(base: Workload, workers: int, target: AtMostTimes | None = None) -> Workload:
    name = f"{base.name}@{workers}"
    return replace(base, name=name, target=target, floor=None, varies=base.name, workers=workers)


def _tenfold(base: Workload) -> Workload:
    target = AtMostTimes(1.5 if "/" in base.unit else 15, base.name)
    name = f"{base.name}-x10"
    return replace(
        base, name=name, size=base.size * 10, target=target, floor=None, varies=base.name
    )


# 64 actors send themselves messages that each take about 20 µs.
_BUSY = Workload("busy", "ns/message", 32_000, AtMostTimes(0.526, "busy@1"))
_SCALED = [_named(name) for name in ("count", "ping-pong", "fan-in", "skynet", "big", "chameneos")]

_SCALING = (
    _BUSY,
    *(
        row
        for base in (_BUSY, *_SCALED)
        for row in (_on_workers(base, 1), _on_workers(base, 16, AtMostTimes(1.5, base.name)))
    ),
    *(_tenfold(base) for base in (*_SCALED, _named("ring"), _named("ask"), _named("timers"))),
    # How long after a backlog of `size` messages has run until 95% of its memory is back.
    Workload("burst-return", "s", 10_000_000, AtMost(10)),
)

_POOL = (
    # An outside thread gives a pool `size` tiny tasks, and waits for the last.
    Workload("pool-post", "ns/task", 1_000_000, Speedup(4), Speedup(2)),
    # The same with a future for each, which it then reads.
    Workload("pool-submit", "ns/task", 1_000_000, Speedup(4), Speedup(2)),
)

_SPACES = (
    # Among 10, 1,000 or a million tuples, one thread takes one by its key and puts it back.
    Workload("space-10", "ns/get and put", 2_000_000, Speedup(1), Speedup(0.6)),
    Workload("space-1k", "ns/get and put", 200_000, None),
    Workload("space-1m", "ns/get and put", 2_000_000, AtMostTimes(10, "space-1k")),
    # One thread puts `size` tuples, beside no waiters or 10,000 that want other keys.
    Workload("space-put", "ns/put", 1_000_000, None),
    Workload("space-put-waiters", "ns/put", 1_000_000, AtMostTimes(2, "space-put")),
)

_LOOP = (
    # As timers, on an event loop.
    Workload("loop-timers", "CPU ns/timer", 1_000_000, Speedup(2), Speedup(1.2)),
    # One thread puts off 10,000 inactivity timeouts, in a scattered order.
    Workload("loop-reset", "ns/reset", 5_000_000, Speedup(1)),
    # A client thread keeps a 64-byte message in flight on each of 1 or 100 TCP connections.
    Workload("echo-1", "ns/echo", 50_000, Speedup(1)),
    Workload("echo-100", "ns/echo", 200_000, Speedup(1), Speedup(0.95)),
)

_PYTHON = (
    # The main thread sends `size` messages to one actor, and waits until they have run.
    Workload("py-tell", "µs/message", 500_000, Speedup(30), Speedup(15)),
    Workload("py-ping-pong", "µs/message", 100_000, Speedup(5)),
    # The main thread calls one actor `size` times, and waits for each result.
    Workload("py-call", "µs/round trip", 20_000, Speedup(3)),
    # An async actor awaits another's answer, and an asyncio loop a plain actor's.
    Workload("py-await", "µs/round trip", 20_000, Speedup(2), Speedup(0.5)),
    Workload("py-loop-ask", "µs/round trip", 10_000, Speedup(8), Speedup(4)),
    # A C++ thread calls a Python actor, and waits for each result.
    Workload("py-from-cpp", "µs/round trip", 20_000, None),
    # The main thread makes `size` actors, and keeps them. Pykka needs a thread for each.
    Workload("py-spawn", "µs/actor", 5_000, Speedup(100), Speedup(60)),
    Workload("py-memory", "bytes/actor", 5_000, AtMost(1024)),
    # As pool-submit.
    Workload("py-pool", "µs/task", 100_000, Speedup(3), Speedup(1.8)),
)

# Each is a table of its own, since it has its own peers.
SUITES = (_ACTORS, _SERVICES, _TOPICS, _CROWDS, _SCALING, _POOL, _SPACES, _LOOP, _PYTHON)
WORKLOADS = tuple(workload for suite in SUITES for workload in suite)
