"""Keeping an actor's other `async` calls out of an exclusive section."""

from __future__ import annotations

import asyncio
from collections import OrderedDict


class SectionLock:
    """Says which call is in a section, and queues those that woke up meanwhile.

    Only the first in the queue is woken, since it may well begin a section of its own. If it does
    not, it wakes the next.
    """

    def __init__(self) -> None:
        self.owner: object = None
        self._waiters: OrderedDict[object, asyncio.Future[None]] = OrderedDict()

    def excludes(self, call: object) -> bool:
        return self.owner is not None and self.owner is not call

    def wait(self, call: object) -> asyncio.Future[None]:
        """A call that waits again keeps its place."""
        self._waiters[call] = woken = asyncio.get_running_loop().create_future()
        return woken

    def pass_on(self, call: object) -> None:
        """For a call that has taken its step, or has ended."""
        if self._waiters:
            self._waiters.pop(call, None)
            first = next(iter(self._waiters.values()), None)
            if first and self.owner is None and not first.done():
                first.set_result(None)
