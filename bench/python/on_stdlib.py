"""The Python workloads on the standard library."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from harness import WORKERS, main, microseconds_each, microseconds_per_task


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


def pool(size: int) -> float:
    return microseconds_per_task(size, ThreadPoolExecutor(WORKERS))


if __name__ == "__main__":
    main("asyncio and concurrent.futures", {"py-ping-pong": ping_pong, "py-pool": pool})
