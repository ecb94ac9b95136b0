"""The Python workloads on the standard library."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from harness import WORKERS, main, microseconds_each, microseconds_per_task, sum_below

Requests = asyncio.Queue[tuple[int, asyncio.Future[int]]]


def ping_pong(size: int) -> float:
    async def player(inbox: asyncio.Queue[int], other: asyncio.Queue[int]) -> int:
        hits = 0
        while left := await inbox.get():
            hits += 1
            other.put_nowait(left - 1)
        other.put_nowait(0)
        return hits

    async def play() -> int:
        ping, pong = asyncio.Queue[int](), asyncio.Queue[int]()
        ping.put_nowait(size)
        return sum(await asyncio.gather(player(ping, pong), player(pong, ping)))

    return microseconds_each(size, lambda: asyncio.run(play()), size)


def await_task(size: int) -> float:
    async def counter(requests: Requests) -> None:
        total = 0
        while True:
            number, answer = await requests.get()
            total += number
            answer.set_result(total)

    async def count() -> int:
        loop, requests, total = asyncio.get_running_loop(), Requests(), 0
        server = asyncio.create_task(counter(requests))
        for number in range(size):
            answer: asyncio.Future[int] = loop.create_future()
            requests.put_nowait((number, answer))
            total = await answer
        server.cancel()
        return total

    return microseconds_each(size, lambda: asyncio.run(count()), sum_below(size))


def loop_ask(size: int) -> float:
    total = 0

    def add(number: int) -> int:
        nonlocal total
        total += number
        return total

    async def count() -> int:
        last = 0
        for number in range(size):
            last = await asyncio.to_thread(add, number)
        return last

    return microseconds_each(size, lambda: asyncio.run(count()), sum_below(size))


def pool(size: int) -> float:
    return microseconds_per_task(size, ThreadPoolExecutor(WORKERS))


if __name__ == "__main__":
    main(
        "asyncio and concurrent.futures",
        {
            "py-ping-pong": ping_pong,
            "py-await": await_task,
            "py-loop-ask": loop_ask,
            "py-pool": pool,
        },
    )
