"""Collecting items for an actor to process together."""

import inspect
import weakref
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from . import _hooks, _native, _settings
from ._calls import from_inside, owner_of
from ._errors import InvalidArgument
from ._settings import Duration
from ._waiting import exclusive

T = TypeVar("T")


class Batcher(Generic[T]):
    """Takes items from any thread, and calls `flush(items)` as a message of its actor.

    That happens `latency` after the first item of a batch, or once there are `capacity` items. At
    `limit` items, `push` waits. The actor is the one whose method `flush` is, or the running one.
    """

    __module__ = "actorrt"

    def __init__(
        self,
        flush: Callable[[list[T]], object],
        latency: Duration = 0.01,
        capacity: int | None = 500,
        limit: int | None = None,
    ) -> None:
        actor = owner_of(flush)
        resident = _native.Resident.current() if actor is None else _native.resident_of(actor)
        if resident is None:
            raise InvalidArgument("outside an actor, `flush` must be an actor's method")
        self._flush = from_inside(resident, flush)
        # Weak, since the collector cannot see what the runtime holds.
        process = weakref.WeakMethod(self._process)
        self._batcher = _native.Batcher(
            resident.proxy,
            lambda: (method := process()) and method(),
            latency,
            _settings.bound("capacity", capacity),
            _settings.bound("limit", limit),
        )

    def push(self, item: T, timeout: Duration | None = None) -> None:
        """Add an item. At the limit, wait up to `timeout` for room, unless this is its actor."""
        self._batcher.push(item, timeout)

    @_hooks.isolated
    def _process(self) -> Awaitable[None] | None:
        items = self._batcher.pop()
        result = self._flush(items) if items else None
        return _exclusively(result) if inspect.iscoroutine(result) else None


async def _exclusively(flush: Awaitable[object]) -> None:
    # So batches stay in order, and a stop waits for the last.
    with exclusive():
        await flush
