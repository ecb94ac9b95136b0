"""The `async` calls of an actor: each is an asyncio task whose steps run as that actor."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import enum
import sys
import types
from collections.abc import Coroutine, Generator
from typing import TYPE_CHECKING, Any, TypeVar

from . import _cpython, _deferring, _hooks, _lazy, _members, _native, _unmade_task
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


@types.coroutine
def _suspend_on(awaited: object) -> Generator[Any, None, None]:
    yield awaited


def _raise(failure: BaseException) -> None:
    raise failure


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


class AsyncCall(_native.Steps):
    """One of the runtime's coroutines. That decides when it may take a step, and what ends it."""

    is_stop_hook = False
    # Why the runtime has cancelled the task.
    interruption: BaseException | None = None
    # What the task sleeps on while a section keeps it out.
    _admission: asyncio.Future[None] | None = None
    _is_cancelled = False
    _reads_by_children = 0
    # What the steps that came before its task have ended on.
    _first_awaited: object = None
    # Whether `init_task` has begun.
    has_made_task = False
    # For the base class.
    _set_origin = _hooks.task_origin.set
    _unmade_task = _unmade_task.UnmadeTask

    @property
    def _is_done(self) -> bool:
        return self.future is None

    @property
    def is_cancelled(self) -> bool:
        """Whether its future is, which the task may have yet to hear."""
        return (future := self.future) is not None and future.done()

    def _is_on_this_loop(self) -> bool:
        return _native.running_loop() is self.placement.loop

    # Its task, which is never from the loop's factory: that may take a step inside the message.

    def begin_in(self, runner: GeneratorTask, is_stop_hook: bool) -> _native.Future[Any]:
        future = self.begin(is_stop_hook, True)
        self.task = runner.run(self._run(), self._clean_up)
        return future

    def start_soon(self) -> asyncio.Task[None]:
        """Return its task. If it has none yet, the loop is to start one."""
        if (task := self.task) is None:
            kind = _HookTask if self.is_stop_hook else asyncio.Task
            task = self.context.run(kind, self._run(), loop=self.placement.loop, name=self.name)
            if isinstance(task, _HookTask):
                task.placement = self.placement
            task.add_done_callback(self._clean_up)
            self.task = task
        return _unmade_task.make(task)

    def _see_to_end(self) -> None:
        """For a call that was started at once, and has not simply finished."""
        task = self.task
        if task is None or isinstance(task, _unmade_task.Task):
            self.start_soon()
        elif task.done():
            self._clean_up(task)
        else:
            task.add_done_callback(self._clean_up, context=self.context.copy())

    def init_task(self, task: asyncio.Task[None]) -> None:
        """For an unmade task, which goes on from the first steps in the loop's next iteration."""
        self.has_made_task = True
        rest = self._take_over()
        rest.send(None)  # So that it can catch a cancel.
        options: Any = {"context": self.context} if sys.version_info >= (3, 11) else {}
        base = _unmade_task.Task  # `asyncio.Task` may have been replaced since.
        base.__init__(task, rest, loop=self.placement.loop, name=self.name, **options)
        base.add_done_callback(task, self._clean_up, context=self.context.copy())

    def _hand_over(self, awaited: object) -> None:
        if asyncio.isfuture(awaited):
            _cpython.mark_as_yielded(awaited, False)
        self._first_awaited = None if awaited is self else awaited

    async def _take_over(self) -> None:
        try:
            await _suspend_on(None)
        except asyncio.CancelledError as cancel:
            if self._is_done:
                raise
            first = self._first_awaited
            if not (asyncio.isfuture(first) and first.cancel(*cancel.args[:1])):
                self._first_awaited = None
                self.throw(cancel)
        if asyncio.isfuture(self._first_awaited):
            _cpython.mark_as_yielded(self._first_awaited, True)
        if not self._is_done:
            await self._run(is_in_context=sys.version_info >= (3, 11))

    # Steps.

    async def _run(self, is_in_context: bool = True) -> None:
        awaited, self._first_awaited = self._first_awaited, None
        while awaited is not self:
            try:
                if awaited is not None:
                    await _suspend_on(awaited)
                awaited = self.advance() if is_in_context else self.context.run(self.advance)
                if awaited is None:
                    await _suspend_on(None)
            except GeneratorExit:
                raise
            except BaseException as thrown:
                if self.placement.is_inherited:
                    raise asyncio.CancelledError from None
                if self._is_done:
                    raise
                awaited = None
                self.throw(thrown)

    def _await_admission(self) -> object:
        self._admission = self.placement.loop.create_future()
        return next(iter(self._admission))

    def _serve(self, awaited: _native.Future[Any]) -> None:
        """As on the loop, what this runs has no task's variables, and no coroutine for a caller."""
        placement = self.placement
        try:
            contextvars.Context().run(placement.host.serve_until, placement.loop, awaited)
        finally:
            del awaited  # Its failure's traceback may lead here.

    def _leave_to_loop(self, failure: BaseException) -> None:
        """For what came of running other actors, such as Ctrl-C."""
        self.placement.loop.call_soon(_raise, failure)

    @_deferring.drives_coroutines
    def _resume(self, thrown: BaseException | None) -> Any:
        """Take a step that raises, or one of a coroutine that has no frames."""
        try:
            try:
                return self.coroutine.send(None) if thrown is None else self.coroutine.throw(thrown)
            finally:
                del thrown  # Its traceback may lead here.
                _native.end_if_child(self.placement.generation, sys.exc_info()[1])
        except StopIteration as end:
            self._answer(end.value)
        except BaseException as failure:
            self._fail(without_catcher(failure))
        return None

    def _answer(self, result: object) -> None:
        self.forget_future()
        answer(self.promise, _lazy.stream(self.cell, self.member, result))

    def _fail(self, failure: BaseException) -> None:
        if isinstance(failure, asyncio.CancelledError):
            self.forget_future()
            self.promise.set_exception(self.interruption or Cancelled("its task was cancelled"))
            return
        if self.note_cancel() and isinstance(failure, Cancelled):
            self.interruption = failure
        is_unheard = self._is_cancelled or self.is_cancelled
        self.forget_future()
        if member := self.member:
            self.promise.fail_call(failure, member.name, _members.is_refusal(member, failure))
        else:
            self.promise.set_exception(failure)
        if is_unheard and failure is not self.interruption:
            _hooks.on_failure(self.cell, failure)
        if isinstance(failure, KeyboardInterrupt):
            raise failure

    def end_exclusive(self) -> None:
        """For a section that is left outside a step, as when asyncio closes a generator."""
        if self._is_done:
            return  # Its end closes them all.
        if self._is_on_this_loop():
            self._follow_loop()
            self.cell.end_exclusive(self.id)
        else:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self.placement.loop.call_soon_threadsafe(self.end_exclusive)

    def _follow_loop(self) -> None:
        with contextlib.suppress(Closed):
            self.placement.host.follow_loop()

    # What it awaits.

    def wait_for(self, future: _native.Future[Any], waiter: asyncio.Future[None]) -> None:
        """The runtime may end that wait by failing `waiter`. A stop may refuse it with `Closed`."""
        _native.set_awaited(future)
        self.waiter = waiter

    def read_for_child(self, future: _native.Future[T]) -> T:
        """What a task takes may be on its way to this call, which meanwhile cannot be cancelled."""
        self._reads_by_children += 1
        self.placement.loop.call_soon(
            self._await_handover, asyncio.current_task(), self._reads_by_children, 0
        )
        return self.promise.run_step(_native.Future.result, future)

    def _await_handover(self, child: asyncio.Task[Any] | None, read: int, iterations: int) -> None:
        if self._is_done or read != self._reads_by_children:
            return
        if child and child.done() and iterations < NESTING_ITERATIONS:
            self.placement.loop.call_soon(self._await_handover, child, read, iterations + 1)
        else:
            self.cell.allow_cancel(self.id)

    # What the runtime tells it.

    def note_cancel(self) -> bool:
        """Return true, once, if it has been cancelled. The caller then tells the coroutine."""
        if is_cancelled := self.cell.take_cancel(self.id):
            self._set_cancelled()
        return is_cancelled

    def _set_cancelled(self) -> None:
        self.interruption, self._is_cancelled = Cancelled("the call's future was cancelled"), True

    def deliver_cancel(self) -> None:
        """Cancel the task now if the call has been, since the notice may come too late."""
        if self.note_cancel():
            self.start_soon().cancel()

    def _on_notice(self, notice: int, error: BaseException) -> None:
        match notice:
            case _Notice.ORPHANED:
                self.coroutine.close()
            case _Notice.ADMITTED if self._admission and not self._admission.done():
                self._admission.set_result(None)
            case _Notice.WAIT_FAILED if self.will_throw:
                pass  # A cancel that a section has kept out ends the wait, and must not be lost.
            case _Notice.WAIT_FAILED if self.waiter and not self.waiter.done():
                self.waiter.set_exception(error)
            case _Notice.WAIT_FAILED if not self.waiter:
                self.throw(error)
            case _Notice.CANCELLED if not self._is_done:
                self._set_cancelled()
                self.start_soon().cancel()
            case _Notice.ABORTED if not self._is_done:
                self.interruption = error
                self.start_soon().cancel()

    # Its end.

    def abandon(self) -> None:
        if self.is_stop_hook and (future := self.future) and not self.placement.has_begun_hook:
            self.coroutine.close()
            self.placement.stop_without_loop(self.cell, (self.promise, future))
        else:
            name = self.cell.name
            self.promise.set_exception(Closed(f"the loop of actor {name!r} has closed"))
        self.end()

    def _clean_up(self, task: asyncio.Task[None]) -> None:
        if not self.placement.is_inherited:
            if task.done() and not task.cancelled():
                task.exception()  # Only Ctrl-C, which the loop has raised.
            if not self._is_done and self.placement.host.is_open:
                # It was cancelled before its first step.
                self.forget_future()
                self.coroutine.close()
                cancelled = self.interruption or Closed("the call's task was cancelled")
                self.promise.set_exception(cancelled)
            self._follow_loop()
        self.end()
