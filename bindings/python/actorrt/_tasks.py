"""The `async` calls of an actor: each is an asyncio task whose steps run as that actor."""

from __future__ import annotations

import asyncio
import contextlib
import enum
import functools
import sys
import types
import weakref
from collections.abc import Coroutine, Generator
from typing import TYPE_CHECKING, Any, TypeVar

from . import _deferring, _hooks, _lazy, _members, _native
from ._errors import Cancelled, Closed, without_catcher
from ._futures import answer

if TYPE_CHECKING:
    from ._generator_task import GeneratorTask
    from ._loop_placement import LoopPlacement

T = TypeVar("T")
AnyCoroutine = Coroutine[Any, Any, Any]
PromiseAndFuture = tuple[_native.Promise, _native.Future[Any]]

# How many iterations of the loop a result or a cancel gets, to pass through nested tasks.
NESTING_ITERATIONS = 12
# How long the end of a loop waits for a stop hook, in seconds.
_HOOK_WAIT = 3.0


def parent_call() -> AsyncCall | None:
    """Return the call that started the running task, unless that call has ended."""
    origin = _hooks.task_origin.get()
    call = origin and origin[1] and origin[1]()
    return call if call and not call._is_done and call._is_on_this_loop() else None


class _Notice(enum.IntEnum):
    """`actorrt_coroutine_notice`."""

    ADMITTED = 0
    CANCELLED = 1
    WAIT_FAILED = 2
    ABORTED = 3
    ORPHANED = 4


class _HookTask(asyncio.Task[None]):
    """`asyncio.run` ends by cancelling every task, just after `main` has released its actors."""

    placement: LoopPlacement

    def cancel(self, msg: object = None) -> bool:
        loop = self.get_loop()
        # The hook may cancel itself, as by a timeout.
        is_own = loop.is_running() and self.placement.has_begun_hook
        if is_own or self.done() or loop.is_closed() or self.placement.is_inherited:
            return super().cancel(msg)
        timer = loop.call_later(_HOOK_WAIT, super().cancel, msg)
        self.add_done_callback(lambda _: timer.cancel())
        return True


class AsyncCall:
    """One of the runtime's coroutines. That decides when it may take a step, and what ends it."""

    def __init__(
        self,
        cell: _native.ActorCell,
        placement: LoopPlacement,
        coroutine: AnyCoroutine,
        result: PromiseAndFuture,
        *,
        is_stop_hook: bool = False,
        member: _native.Member | None = None,
        runner: GeneratorTask | None = None,
    ) -> None:
        self._cell, self._placement, self._coroutine = cell, placement, coroutine
        # The future is kept only until the end: a failure's traceback leads here, and the
        # collector misses that cycle.
        self._future: _native.Future[Any] | None
        self._promise, self._future = result
        # What the task sleeps on: for one of our futures, or while a section keeps it out.
        self._waiter: asyncio.Future[None] | None = None
        self._admission: asyncio.Future[None] | None = None
        self._is_stop_hook, self._member = is_stop_hook, member
        self._shares_task = runner is not None
        self._is_cancelled = False
        self._reads_by_children = 0
        # Why the runtime has cancelled the task.
        self.interruption: BaseException | None = None
        try:
            self._id = _native.begin_coroutine(self._promise, is_stop_hook, self._on_notice)
        except BaseException:
            self._future = None
            coroutine.close()
            self._promise.set_result(None)
            raise
        self._task = runner.run(self._run(), self._clean_up) if runner else self._start_task()
        placement.tasks.add(self._task)
        placement.host.on_close.add(self._abandon)

    def _start_task(self) -> asyncio.Task[None]:
        name = getattr(self._coroutine, "__qualname__", None)
        # Not by the loop's factory, which may start a task before it returns.
        kind = _HookTask if self._is_stop_hook else asyncio.Task
        task: asyncio.Task[None] = kind(self._run(), loop=self._placement.loop, name=name)
        if isinstance(task, _HookTask):
            task.placement = self._placement
        task.add_done_callback(self._clean_up)
        return task

    @property
    def _is_done(self) -> bool:
        return self._future is None

    @property
    def is_cancelled(self) -> bool:
        """Whether its future is, which the task may have yet to hear."""
        return self._future is not None and self._future.done()

    def is_own_task(self) -> bool:
        """False in a task that the call has started eagerly, which begins inside its step."""
        return asyncio.current_task() is self._task

    def _is_on_this_loop(self) -> bool:
        return _native.running_loop() is self._placement.loop

    # Steps.

    async def _run(self) -> None:
        _hooks.task_origin.set((weakref.ref(self._placement), weakref.ref(self)))
        if self._shares_task:
            return await self._steps()
        lent = _native.lend_decimal(self._cell)
        await self._steps()
        _native.keep_decimal(self._cell, lent)

    @types.coroutine
    def _steps(self) -> Generator[Any, None, None]:
        placement, coroutine = self._placement, self._coroutine
        step = proceed = functools.partial(coroutine.send, None)
        while True:
            try:
                try:
                    placement.host.follow_loop()
                    has_run, awaited = self._cell.step(self._id, self._take_step, step)
                except Closed:
                    return
                if not has_run:
                    self._admission = placement.loop.create_future()
                    yield from self._admission
                    continue
                if self._is_done:
                    return
                step = proceed
                yield awaited
            except GeneratorExit:
                raise
            except BaseException as thrown:
                if placement.is_inherited:
                    raise asyncio.CancelledError from None
                if self._is_done:
                    raise
                step = functools.partial(coroutine.throw, thrown)

    @_deferring.drives_coroutines
    def _take_step(self, step: functools.partial[Any]) -> Any:
        self._placement.running, self._waiter = self, None
        try:
            try:
                return step()
            finally:
                _native.end_if_child(self._placement.generation, sys.exc_info()[1])
        except StopIteration as end:
            self._future = None
            answer(self._promise, _lazy.stream(self._cell, self._member, end.value))
        except asyncio.CancelledError:
            self._future = None
            self._promise.set_exception(self.interruption or Cancelled("its task was cancelled"))
        except BaseException as failure:
            self._fail(without_catcher(failure))
            if isinstance(failure, KeyboardInterrupt):
                raise
        finally:
            self._placement.running = None
        return None

    def _fail(self, failure: BaseException) -> None:
        if self.note_cancel() and isinstance(failure, Cancelled):
            self.interruption = failure
        is_unheard = self._is_cancelled or self.is_cancelled
        self._future = None
        if member := self._member:
            self._promise.fail_call(failure, member.name, _members.is_refusal(member, failure))
        else:
            self._promise.set_exception(failure)
        if is_unheard and failure is not self.interruption:
            _hooks.on_failure(self._cell, failure)

    def end_exclusive(self) -> None:
        """For a section that is left outside a step, as when asyncio closes a generator."""
        if self._is_done:
            return  # Its end closes them all.
        if self._is_on_this_loop():
            self._follow_loop()
            self._cell.end_exclusive(self._id)
        else:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._placement.loop.call_soon_threadsafe(self.end_exclusive)

    def _follow_loop(self) -> None:
        with contextlib.suppress(Closed):
            self._placement.host.follow_loop()

    # What it awaits.

    def wait_for(self, future: _native.Future[Any], waiter: asyncio.Future[None]) -> None:
        """The runtime may end that wait by failing `waiter`. A stop may refuse it with `Closed`."""
        _native.set_awaited(future)
        self._waiter = waiter

    def read_for_child(self, future: _native.Future[T]) -> T:
        """What a task takes may be on its way to this call, which meanwhile cannot be cancelled."""
        self._reads_by_children += 1
        self._placement.loop.call_soon(
            self._await_handover, asyncio.current_task(), self._reads_by_children, 0
        )
        return self._promise.run_step(_native.Future.result, future)

    def _await_handover(self, child: asyncio.Task[Any] | None, read: int, iterations: int) -> None:
        if self._is_done or read != self._reads_by_children:
            return
        if child and child.done() and iterations < NESTING_ITERATIONS:
            self._placement.loop.call_soon(self._await_handover, child, read, iterations + 1)
        else:
            self._cell.allow_cancel(self._id)

    # What the runtime tells it.

    def note_cancel(self) -> bool:
        """Return true, once, if it has been cancelled. The caller then tells the coroutine."""
        if is_cancelled := self._cell.take_cancel(self._id):
            self._set_cancelled()
        return is_cancelled

    def _set_cancelled(self) -> None:
        self.interruption, self._is_cancelled = Cancelled("the call's future was cancelled"), True

    def deliver_cancel(self) -> None:
        """Cancel the task now if the call has been, since the notice may come too late."""
        if self.note_cancel():
            self._task.cancel()

    def _on_notice(self, notice: int, error: BaseException) -> None:
        match notice:
            case _Notice.ORPHANED:
                self._coroutine.close()
            case _Notice.ADMITTED if self._admission and not self._admission.done():
                self._admission.set_result(None)
            case _Notice.WAIT_FAILED if self._waiter and not self._waiter.done():
                self._waiter.set_exception(error)
                self._waiter = None
            case _Notice.CANCELLED if not self._is_done:
                self._set_cancelled()
                self._task.cancel()
            case _Notice.ABORTED if not self._is_done:
                self.interruption = error
                self._task.cancel()

    # Its end.

    def _abandon(self) -> None:
        if self._is_stop_hook and self._future and not self._placement.has_begun_hook:
            self._coroutine.close()
            self._placement.stop_without_loop(self._cell, (self._promise, self._future))
        else:
            name = self._cell.name
            self._promise.set_exception(Closed(f"the loop of actor {name!r} has closed"))
        self._leave_placement()
        self._end()

    def _leave_placement(self) -> None:
        self._placement.tasks.discard(self._task)
        self._placement.host.on_close.discard(self._abandon)

    def _end(self) -> None:
        self._future = self._waiter = None
        self._cell.end_coroutine(self._id)

    def _clean_up(self, task: asyncio.Task[None]) -> None:
        self._leave_placement()
        if self._placement.is_inherited:
            return
        if task.done() and not task.cancelled():
            task.exception()  # Only Ctrl-C, which the loop has raised.
        if not self._is_done and self._placement.host.is_open:
            # It was cancelled before its first step.
            self._future = None
            self._coroutine.close()
            self._promise.set_exception(
                self.interruption or Closed("the call's task was cancelled")
            )
        self._follow_loop()
        self._end()
