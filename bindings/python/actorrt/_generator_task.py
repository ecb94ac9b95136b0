"""One asyncio task for all the steps of an async generator.

A timeout or a task group that is open across a `yield` belongs to the task that opened it.
"""

import asyncio
import contextvars
import sys
from collections.abc import Callable, Coroutine
from typing import Any

OnEnd = Callable[[asyncio.Task[None]], None]


class GeneratorTask:
    """Runs one job at a time. A cancel between two is kept for the next."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self._context = loop, contextvars.copy_context()
        self._task: asyncio.Task[None] | None = None
        self._job: tuple[Coroutine[Any, Any, None], OnEnd] | None = None
        self._idle: asyncio.Future[None] | None = None
        self._cancel: asyncio.CancelledError | None = None
        self._is_finished = False
        self.is_free = asyncio.Event()
        self.is_free.set()

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def run(self, job: Coroutine[Any, Any, None], on_end: OnEnd) -> asyncio.Task[None]:
        self._job = job, on_end
        self.is_free.clear()
        if self._task is None or self._task.done():
            if sys.version_info >= (3, 11):
                self._task = asyncio.Task(self._serve(), loop=self._loop, context=self._context)
            else:
                self._task = self._context.copy().run(asyncio.Task, self._serve(), loop=self._loop)
            self._task.add_done_callback(self._end_job)
        self._wake()
        return self._task

    def take_cancel(self) -> asyncio.CancelledError | None:
        cancel, self._cancel = self._cancel, None
        return cancel

    def finish(self) -> None:
        """Let the task end, once it has no job."""
        self._is_finished = True
        self._wake()

    def _wake(self) -> None:
        if self._idle and not self._idle.done() and not self._loop.is_closed():
            self._idle.set_result(None)

    async def _serve(self) -> None:
        while self._job and self._task:
            await self._job[0]
            self._end_job(self._task)
            if self._is_finished:
                return
            self._idle = self._loop.create_future()
            try:
                await self._idle
            except asyncio.CancelledError as cancel:
                # With no job the task ends all the same, since the end of a loop waits for that.
                self._cancel = cancel.with_traceback(None)

    def _end_job(self, task: asyncio.Task[None]) -> None:
        if self._job and task is self._task:
            (job, on_end), self._job = self._job, None
            job.close()
            on_end(task)
            self.is_free.set()
