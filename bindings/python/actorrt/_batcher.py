"""Collecting items for an actor to process together."""

import functools
from collections.abc import Awaitable, Callable, Coroutine
from typing import Generic, TypeVar

from . import _hooks, _native, _settings
from ._calls import from_inside, owner_of
from ._errors import InvalidArgument
from ._native import Future
from ._settings import Duration
from ._waiting import exclusive

T = TypeVar("T")


class Batcher(Generic[T]):
    """Takes items from any thread, and calls `flush(items)` as a message of its actor.

    That happens `latency` after the first item of a batch, or once there are `capacity` items. At
    `limit` items, pushers are held back. The actor is the one whose method `flush` is, or the
    running one. Pending items keep it and the batcher alive.
    """

    def __init__(
        self,
        flush: Callable[[list[T]], object],
        latency: Duration = 0.01,
        capacity: int | None = 500,
        limit: int | None = None,
    ) -> None:
        actor = owner_of(flush)
        cell = _native.ActorCell.current() if actor is None else _native.cell_of(actor)
        if cell is None:
            raise InvalidArgument("outside an actor, `flush` must be an actor's method")
        self._batcher = _native.Batcher(
            cell.proxy,
            functools.partial(_process, from_inside(cell, flush)),
            (latency, _settings.bound("capacity", capacity), _settings.bound("limit", limit)),
        )

    def push(self, item: T, timeout: Duration | None = None) -> None:
        """Add an item. At the limit, hold the caller back, or wait up to `timeout` for room."""
        self._batcher.push(item, timeout)

    def push_async(self, item: T) -> Future[None]:
        """Add an item, and return a future for when it is within the limit.

        Cancelling that takes the item back.
        """
        return self._batcher.push_async(item)

    def flush(self) -> Future[None]:
        """Flush the items that have been pushed, and return a future for the end of that."""
        return self._batcher.flush()


@_hooks.isolated
def _process(flush: Callable[[list[T]], object], items: list[T]) -> Awaitable[None] | None:
    result = flush(items)
    return _exclusively(result) if isinstance(result, Coroutine) else None


async def _exclusively(flush: Awaitable[object]) -> None:
    # So batches stay in order, and a stop waits for the last.
    with exclusive():
        await flush
