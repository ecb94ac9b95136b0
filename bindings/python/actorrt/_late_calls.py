"""The `async` calls that were still queued when their actor's loop closed.

They share a new loop, which has no thread. Each runs that for a moment, and then suspends as a
continuation of the actor, so that a kill and the stop timeout reach it.
"""

from __future__ import annotations

import asyncio
import functools
import types
from collections.abc import Generator
from typing import Any

from . import _hooks, _members, _native
from ._errors import Cancelled, Closed, without_catcher
from ._futures import answer
from ._tasks import AnyCoroutine, PromiseAndFuture

# How long a call runs the loop at a time, and then how long it is suspended, in seconds.
_SLICE = 0.001


class LateLoop:
    """The loop of one actor's late calls. It closes after the last."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.calls: set[LateCall] = set()
        self.running: LateCall | None = None

    def remove(self, call: LateCall) -> None:
        self.calls.remove(call)
        if self.calls:
            return
        try:
            if tasks := asyncio.all_tasks(self.loop):
                for task in tasks:
                    task.cancel()
                self.loop.run_until_complete(asyncio.wait(tasks))
            self.loop.run_until_complete(self.loop.shutdown_asyncgens())
        finally:
            self.loop.close()


class LateCall:
    """It takes steps only in its own continuations, so an exclusive section keeps it out."""

    def __init__(
        self,
        cell: _native.ActorCell,
        late: LateLoop,
        coroutine: AnyCoroutine,
        result: PromiseAndFuture,
        member: _native.Member | None,
        *,
        is_generator_step: bool,
    ) -> None:
        # A blocking wait must let in no call that needs the loop. A generator allows no section.
        self._needs_section = cell.is_reentrant and not is_generator_step
        self._cell, self._late, self._member = cell, late, member
        self._future: _native.Future[Any] | None
        self._promise, self._future = result
        # It counts as suspended on this until its end, so a cancel succeeds even during a slice.
        self._gate, gate = _native.Promise.create()
        _native.resume_on(gate, None, lambda _: None, self._promise)
        self._admission: asyncio.Future[None] | None = None
        self._interruption: BaseException | None = None
        self._is_cancel_due = False
        self._task = asyncio.Task(self._run(coroutine), loop=late.loop)
        late.calls.add(self)

    def proceed(self, abort: BaseException | None = None) -> None:
        if abort is not None:
            self._interruption, self._is_cancel_due = abort, True
            self._run_loop(None)  # It may not suspend again.
        elif self._interruption:
            self._run_loop(_SLICE)
        elif self._future and self._future.done():
            self._interruption = Cancelled("the call's future was cancelled")
            self._is_cancel_due = True
        else:
            self._promise.run_step(self._run_loop, _SLICE)
        if self._task.done():
            self._gate.set_result(None)
            self._late.remove(self)
            return
        try:
            _native.resume(_native.delay(_SLICE), self.proceed, None)
        except Closed as refusal:
            self.proceed(refusal.with_traceback(None))

    def _run_loop(self, timeout: float | None) -> None:
        # A cancel waits for the end of a section.
        if self._is_cancel_due and (timeout is None or not _native.is_exclusive()):
            self._is_cancel_due = False
            self._task.cancel()
        if self._admission and not self._admission.done():
            self._admission.set_result(None)
        if self._needs_section:
            _native.begin_exclusive()
        self._late.running = self
        try:
            self._late.loop.run_until_complete(asyncio.wait([self._task], timeout=timeout))
        finally:
            self._late.running = None
            if self._needs_section:
                _native.end_exclusive()

    async def _run(self, coroutine: AnyCoroutine) -> None:
        try:
            answer(self._promise, await self._steps(coroutine))
        except asyncio.CancelledError:
            self._promise.set_exception(self._interruption or Cancelled("its task was cancelled"))
        except BaseException as raised:
            failure = without_catcher(raised)
            if self._future and self._future.done():
                _hooks.on_failure(self._cell, failure)
            elif member := self._member:
                self._promise.fail_call(failure, member.name, _members.is_refusal(member, failure))
            else:
                self._promise.set_exception(failure)
        finally:
            # A failure's traceback leads here, and the collector misses that cycle.
            self._future = None

    @types.coroutine
    def _steps(self, coroutine: AnyCoroutine) -> Generator[Any, None, Any]:
        step = proceed = functools.partial(coroutine.send, None)
        while True:
            if self._late.running is self:
                try:
                    awaited, step = step(), proceed
                except StopIteration as end:
                    return end.value
            else:
                self._admission = self._late.loop.create_future()
                awaited = next(iter(self._admission))
            try:
                yield awaited
            except GeneratorExit:
                raise
            except BaseException as thrown:
                step = functools.partial(coroutine.throw, thrown)
