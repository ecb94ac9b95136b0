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


@dataclass(frozen=True)
class Workload:
    """A job that programs run at a given size, and the figure that actorrt aims for."""

    name: str
    unit: str
    size: int
    target: Speedup | AtMost | AtMostTimes | None
    # Set when it runs another workload's code, at another size or number of workers.
    varies: str | None = None
    workers: int = WORKERS


_ACTORS = (
    # An outside thread sends `size` messages to one actor.
    Workload("count", "ns/message", 5_000_000, Speedup(3)),
    # Two actors pass one token back and forth, for `size` messages in all.
    Workload("ping-pong", "ns/message", 1_000_000, Speedup(5)),
    # 1,000 actors pass one token round, for `size` messages in all.
    Workload("ring", "ns/message", 1_000_000, Speedup(5)),
    # 100 actors send `size` messages between them to one actor.
    Workload("fan-in", "ns/message", 5_000_000, Speedup(3)),
    # 1 or 100 actors send `size` messages between them to a mailbox of 64.
    Workload("bounded-1", "ns/message", 2_000_000, None),
    Workload("bounded-100", "ns/message", 1_000_000, None),
    # Each actor spawns ten more, down to `size` leaves, whose numbers are summed on the way up.
    Workload("skynet", "ms", 1_000_000, Speedup(5)),
    # An outside thread asks one actor `size` times, and waits for each answer.
    Workload("ask", "ns/round trip", 50_000, Speedup(3)),
    # Growth in resident memory for `size` actors that have each handled one message. It includes
    # one word of state and one handle for each.
    Workload("idle-memory", "bytes/actor", 200_000, AtMost(256)),
    # An actor sends itself `size` messages, with delays scattered over a span of one second.
    Workload("timers", "CPU ns/timer", 1_000_000, Speedup(3)),
    # The same, measuring how long after its deadline each message is handled.
    Workload("timer-lateness", "p99 µs", 20_000, AtMost(1000)),
)

_CROWDS = (
    # One or 100 walkers hop at random over 257 actors, with a string of 40 bytes.
    Workload("walk-1", "ns/message", 1_000_000, Speedup(5, "asio")),
    Workload("walk-100", "ns/message", 2_000_000, Speedup(5, "asio")),
    # Each of 120 actors pings a random one, and waits for its pong.
    Workload("big", "ns/message", 2_400_000, Speedup(1)),
    # A mall pairs off 100 creatures, which change each other's colour.
    Workload("chameneos", "ns/meeting", 500_000, Speedup(1)),
    # 20 philosophers ask a waiter for their forks, until they get them.
    Workload("philosophers", "ns/meal", 200_000, Speedup(1)),
    # A manager passes items from 40 producers to 40 consumers, through a buffer of 50.
    Workload("bounded-buffer", "ns/item", 400_000, Speedup(1)),
    # As count, with 1 KB in each message.
    Workload("kilobytes", "ns/message", 500_000, Speedup(1)),
    # An outside thread sends a message each millisecond, to an actor that is otherwise idle.
    Workload("trickle-p50", "µs", 1_000, Speedup(1)),
    Workload("trickle-p99", "µs", 1_000, Speedup(1)),
    Workload("trickle-cpu", "CPU µs/message", 1_000, Speedup(1)),
)


def _named(name: str) -> Workload:
    return next(workload for workload in (*_ACTORS, *_CROWDS) if workload.name == name)


def _on_workers(base: Workload, workers: int, target: AtMostTimes | None = None) -> Workload:
    name = f"{base.name}@{workers}"
    return replace(base, name=name, target=target, varies=base.name, workers=workers)


def _tenfold(base: Workload) -> Workload:
    target = AtMostTimes(1.5 if "/" in base.unit else 15, base.name)
    name = f"{base.name}-x10"
    return replace(base, name=name, size=base.size * 10, target=target, varies=base.name)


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
    Workload("pool-post", "ns/task", 1_000_000, Speedup(3)),
    # The same with a future for each, which it then reads.
    Workload("pool-submit", "ns/task", 1_000_000, Speedup(3)),
)

_SPACES = (
    # Among 10, 1,000 or a million tuples, one thread takes one by its key and puts it back.
    Workload("space-10", "ns/get and put", 2_000_000, Speedup(0.5)),
    Workload("space-1k", "ns/get and put", 200_000, None),
    Workload("space-1m", "ns/get and put", 2_000_000, AtMostTimes(10, "space-1k")),
    # One thread puts `size` tuples, beside no waiters or 10,000 that want other keys.
    Workload("space-put", "ns/put", 1_000_000, None),
    Workload("space-put-waiters", "ns/put", 1_000_000, AtMostTimes(2, "space-put")),
)

_LOOP = (
    # As timers, on an event loop.
    Workload("loop-timers", "CPU ns/timer", 1_000_000, Speedup(1.2)),
    # One thread puts off 10,000 inactivity timeouts, in a scattered order.
    Workload("loop-reset", "ns/reset", 5_000_000, Speedup(1)),
    # A client thread keeps a 64-byte message in flight on each of 1 or 100 TCP connections.
    Workload("echo-1", "ns/echo", 50_000, Speedup(1)),
    Workload("echo-100", "ns/echo", 200_000, Speedup(1)),
)

_PYTHON = (
    # The main thread sends `size` messages to one actor, and waits until they have run.
    Workload("py-tell", "µs/message", 500_000, Speedup(20)),
    Workload("py-ping-pong", "µs/message", 100_000, Speedup(5)),
    # The main thread calls one actor `size` times, and waits for each result.
    Workload("py-call", "µs/round trip", 20_000, Speedup(3)),
    # The main thread makes `size` actors, and keeps them. Pykka needs a thread for each.
    Workload("py-spawn", "µs/actor", 5_000, Speedup(100)),
    Workload("py-memory", "bytes/actor", 5_000, AtMost(1024)),
    # As pool-submit.
    Workload("py-pool", "µs/task", 100_000, Speedup(2)),
)

# Each is a table of its own, since it has its own peers.
SUITES = (_ACTORS, _CROWDS, _SCALING, _POOL, _SPACES, _LOOP, _PYTHON)
WORKLOADS = tuple(workload for suite in SUITES for workload in suite)
