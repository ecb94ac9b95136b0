"""The Python shapes of the growth table. Each gives the process's CPU time in milliseconds."""

from __future__ import annotations

import asyncio
import contextlib
import datetime
import functools
import gc
import sys
import time
from collections.abc import Callable, Sequence

import actorrt
from harness import main

PUTS = 500


def cpu_milliseconds(job: Callable[[], object]) -> float:
    gc.disable()  # as timeit does, since the collector's passes have a growth of their own
    start = time.process_time()
    job()
    return (time.process_time() - start) * 1e3


class Store(actorrt.Actor):
    async def save(self, gate: actorrt.Promise[None]) -> None:
        await gate.future
        with actorrt.exclusive():
            await asyncio.sleep(0)


def exclusive(size: int) -> float:
    store = Store()

    def job() -> None:
        gate: actorrt.Promise[None] = actorrt.Promise()
        calls = [actorrt.ask(store.save, gate) for _ in range(size)]
        actorrt.wait_till_caught_up(store)
        gate.set_result(None)
        actorrt.when_all(calls).result()

    return cpu_milliseconds(job)


def done_callbacks(size: int) -> float:
    """One future has callbacks, and as many tasks that await it. Half of each go away."""
    promise: actorrt.Promise[None] = actorrt.Promise()
    future = promise.future

    async def wait() -> None:
        await future

    async def job() -> None:
        called: list[object] = []
        tasks = [asyncio.create_task(wait()) for _ in range(size)]
        callbacks = [functools.partial(called.append) for _ in range(size)]
        for callback in callbacks:
            future.add_done_callback(callback)
        await asyncio.sleep(0)
        for number in range(1, size, 2):
            tasks[number].cancel()
            future.remove_done_callback(callbacks[number])
        await asyncio.sleep(0)
        promise.set_result(None)
        await asyncio.wait(tasks)
        while len(called) < size - size // 2:
            await asyncio.sleep(0.001)

    return cpu_milliseconds(lambda: asyncio.run(job()))


def templates(size: int) -> float:
    """Each waiter has its wildcards in other places, and its own number last."""
    space, fields = actorrt.SequentialSpace(), range(19)

    def job() -> None:
        waits = [
            space.get_async(*(1 if number >> it & 1 else actorrt.ANY for it in fields), number)
            for number in range(size)
        ]
        for number in range(size):
            space.put(*(1 for _ in fields), number)
        actorrt.when_all(waits).result()

    return cpu_milliseconds(job)


def find_each(fields: Sequence[object], templates: Sequence[object]) -> float:
    """Each template finds its own field, newest first: as a waiter, and then among them all."""
    space = actorrt.SequentialSpace()

    def job() -> None:
        waits = [space.query_async("key", template) for template in reversed(templates)]
        for field in fields:
            space.put("key", field)
        actorrt.when_all(waits).result()
        for template in reversed(templates):
            space.get("key", template, timeout=0)

    return cpu_milliseconds(job)


def equal_objects(size: int) -> float:
    def days() -> list[datetime.date]:
        return [datetime.date.fromordinal(number + 1) for number in range(size)]

    return find_each(days(), days())


def base_classes(size: int) -> float:
    bases = [type("Base", (Exception,), {}) for _ in range(size)]
    return find_each([type("Derived", (base,), {})() for base in bases], bases)


def shared_lists(levels: int) -> float:
    space = actorrt.SequentialSpace()
    shared: list[object] = [1]
    for _ in range(levels):
        shared = [shared, shared]

    def job() -> None:
        for _ in range(PUTS):
            with contextlib.suppress(actorrt.InvalidArgument):
                space.put(shared)

    return cpu_milliseconds(job)


def cyclic_list(size: int) -> float:
    space = actorrt.SequentialSpace()
    cyclic: list[object] = [0] * size
    cyclic.append(cyclic)

    def job() -> None:
        # One refusal mostly measures the first touch of fresh pages, which varies tenfold.
        for _ in range(10):
            with contextlib.suppress(actorrt.InvalidArgument):
                space.put(cyclic)
                sys.exit("a list that holds itself was accepted")

    return cpu_milliseconds(job)


if __name__ == "__main__":
    main(
        "this checkout",
        {
            "py-exclusive": exclusive,
            "py-done-callbacks": done_callbacks,
            "py-templates": templates,
            "py-equal-objects": equal_objects,
            "py-base-classes": base_classes,
            "py-shared-lists": shared_lists,
            "py-cyclic-list": cyclic_list,
        },
    )
