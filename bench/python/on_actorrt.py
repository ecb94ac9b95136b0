"""The Python workloads on actorrt."""

from __future__ import annotations

import asyncio
import ctypes
import os
import threading
from typing import Any

import actorrt
from harness import (
    WORKERS,
    main,
    microseconds_each,
    microseconds_per_task,
    resident_bytes,
    sum_below,
)


class Counter(actorrt.Actor):
    def __init__(self) -> None:
        self.total = 0

    def add(self, number: int) -> int:
        self.total += number
        return self.total


class AsyncCounter(actorrt.Actor):
    def __init__(self) -> None:
        self.total = 0

    async def add(self, number: int) -> int:
        self.total += number
        return self.total


class Client(actorrt.Actor):
    async def count(self, counter: AsyncCounter, size: int) -> int:
        total = 0
        for number in range(size):
            total = await counter.add(number)
        return total


class Player(actorrt.Actor):
    def __init__(self, done: threading.Event) -> None:
        self.done = done
        self.hits = 0

    def face(self, other: Player) -> None:
        self.other = other

    def hit(self, left: int) -> None:
        self.hits += 1
        if left > 1:
            self.other.tell.hit(left - 1)
        else:
            self.done.set()

    def score(self) -> int:
        return self.hits


def started_counter() -> Counter:
    counter = Counter()
    counter.add(0)
    return counter


def tell(size: int) -> float:
    counter = started_counter()

    def run() -> int:
        for number in range(size):
            counter.tell.add(number)
        return counter.add(0)

    return microseconds_each(size, run, sum_below(size))


def ping_pong(size: int) -> float:
    done = threading.Event()
    ping, pong = Player(done), Player(done)
    ping.face(pong)
    pong.face(ping)

    def run() -> int:
        ping.tell.hit(size)
        done.wait()
        return ping.score() + pong.score()

    return microseconds_each(size, run, size)


def call(size: int) -> float:
    counter = started_counter()
    return microseconds_each(size, lambda: max(map(counter.add, range(size))), sum_below(size))


def await_actor(size: int) -> float:
    client: Any = Client()  # From plain code its method blocks, and gives the result.
    counter = AsyncCounter()
    client.count(counter, 1)
    return microseconds_each(size, lambda: client.count(counter, size), sum_below(size))


def loop_ask(size: int) -> float:
    counter = started_counter()

    async def count() -> int:
        total = 0
        for number in range(size):
            total = await counter.ask.add(number)
        return total

    return microseconds_each(size, lambda: asyncio.run(count()), sum_below(size))


def from_cpp(size: int) -> float:
    count = ctypes.CDLL(os.environ["BENCH_CALLER"]).count_on_a_thread
    count.argtypes, count.restype = [ctypes.c_char_p, ctypes.c_int64], ctypes.c_int64
    actorrt.register("counter", started_counter())
    return microseconds_each(size, lambda: count(b"counter", size), sum_below(size))


def spawn(size: int) -> float:
    counters = [started_counter()]

    def run() -> int:
        counters.extend(Counter() for _ in range(size))
        return counters[-1].add(size)

    return microseconds_each(size, run, size)


def memory(size: int) -> float:
    counters = [started_counter()]
    before = resident_bytes()
    counters.extend(started_counter() for _ in range(size))
    return (resident_bytes() - before) / size


def pool(size: int) -> float:
    return microseconds_per_task(size, actorrt.ThreadPool(max_threads=WORKERS, queue_size=None))


if __name__ == "__main__":
    main(
        "this checkout",
        {
            "py-tell": tell,
            "py-ping-pong": ping_pong,
            "py-call": call,
            "py-await": await_actor,
            "py-loop-ask": loop_ask,
            "py-from-cpp": from_cpp,
            "py-spawn": spawn,
            "py-memory": memory,
            "py-pool": pool,
        },
    )
