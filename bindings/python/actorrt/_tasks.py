"""The `async` calls of an actor: each is an asyncio task whose steps run as that actor."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import sys
import types
import weakref
from collections.abc import Coroutine, Generator
from typing import TYPE_CHECKING, Any, TypeVar

from . import _deferring, _hooks, _lazy, _members, _native
from ._errors import Cancelled, Closed, Deadlock, without_catcher
from ._futures import answer
from ._sections import SectionLock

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


def end_if_input(future: _native.Future[Any]) -> Closed | None:
    """Withdraw from a wait for input, if the running actor's stop has ended those, and say so."""
    try:
        _native.check_wait(future)
    except Closed as closed:
        _native.withdraw(future)
        return closed.with_traceback(None)
    return None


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
    """To the runtime, this is a call that is suspended on a gate, which opens when the task ends.

    So the runtime keeps the actor alive and counts the call, and it resumes the call early to tell
    of a cancel, a deadlock, a stop or a kill. After each step the call says what it now awaits.
    """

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
        self._opener, self._gate = _native.Promise.create()
        self._opener.set_hosted()
        # Stands for the call where a cancel must not reach what it awaits.
        self._detached: PromiseAndFuture | None = None
        self._wait: tuple[_native.Future[Any], asyncio.Future[None]] | None = None
        self._is_stop_hook, self._member = is_stop_hook, member
        self._shares_task = runner is not None
        self._is_busy = self._is_cancelled = False
        self._sections = self._reads_by_children = 0
        self._cause = _native.Cause.current()
        # Why the runtime has cancelled the task.
        self.interruption: BaseException | None = None
        try:
            if not is_stop_hook:
                _native.resume(self._gate, self._interrupt, self._promise)
            # Calls begin in order, so the next message waits for this one's first step.
            cell.pause()
        except BaseException:
            self._future = None
            coroutine.close()
            self._promise.set_result(None)
            self._opener.set_result(None)
            raise
        self._holds_mailbox = True
        self._set_busy(True)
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

    @property
    def is_exclusive(self) -> bool:
        return self._sections > 0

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
                if placement.section.excludes(self):
                    yield from placement.section.wait(self)
                    continue
                if self.deliver_cancel():
                    yield
                try:
                    placement.host.follow_loop()
                    awaited = self._cell.run(self._take_caused_step, step)
                except Closed:
                    return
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

    def _take_caused_step(self, step: functools.partial[Any]) -> Any:
        return self._cause.run(self._take_step, step) if self._cause else self._take_step(step)

    @_deferring.drives_coroutines
    def _take_step(self, step: functools.partial[Any]) -> Any:
        self._placement.running, self._wait = self, None
        try:
            try:
                # While it unwinds it may have to take a tuple, such as a lock.
                return (
                    step() if self.interruption else self._promise.run_step(step.func, *step.args)
                )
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
            self._placement.section.pass_on(self)
            self._release_mailbox()
            self._announce_wait()
        return None

    def _fail(self, failure: BaseException) -> None:
        if self.note_cancel() and isinstance(failure, Cancelled):
            self.interruption = failure
        self._future = None
        if member := self._member:
            self._promise.fail_call(failure, member.name, _members.is_refusal(member, failure))
        else:
            self._promise.set_exception(failure)
        if self._is_cancelled and failure is not self.interruption:
            _hooks.on_failure(self._cell, failure)

    def _release_mailbox(self) -> None:
        if self._holds_mailbox:
            self._holds_mailbox = False
            with contextlib.suppress(Closed):
                self._cell.resume()

    def _set_busy(self, is_busy: bool) -> None:
        change, self._is_busy = is_busy - self._is_busy, is_busy
        self._placement.host.count_busy(change)

    # What it awaits.

    def wait_for(self, future: _native.Future[Any], waiter: asyncio.Future[None]) -> None:
        """The runtime may end that wait by failing `waiter`. A stop may refuse it with `Closed`."""
        if not self._sections and (closed := end_if_input(future)):
            raise closed
        self._wait = future, waiter

    def _announce_wait(self) -> None:
        """Tell the runtime what the call awaits, for a cancel, a stop and the deadlock check."""
        if self._is_done:
            return
        awaited = self._wait[0] if self._wait else self._gate
        if self._sections or self._is_cancelled:
            self._promise.depend_on(self._gate)
            self._detached_promise().depend_on(awaited)
        else:
            self._promise.depend_on(awaited)
        if self._sections:
            self._cell.pause_awaits(self._detached_promise())
        # A stop timeout does not apply to these, so a drain has to wait for them.
        is_unwinding = isinstance(self.interruption, Closed)
        self._set_busy(self._sections > 0 or self._is_stop_hook or is_unwinding)

    def _detached_promise(self) -> _native.Promise:
        self._detached = self._detached or _native.Promise.create()
        return self._detached[0]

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
            self._announce_wait()

    # What the runtime tells it.

    def note_cancel(self) -> bool:
        """Return true, once, if it has been cancelled. The caller then tells the coroutine."""
        if self.interruption or not self.is_cancelled:
            return False
        self.interruption, self._is_cancelled = Cancelled("the call's future was cancelled"), True
        # Any later answer would be logged as unread.
        self._promise.set_exception(self.interruption)
        return True

    def deliver_cancel(self) -> bool:
        """Cancel the task now if the call has been, since the runtime's word may come too late."""
        return not self._sections and self.note_cancel() and self._task.cancel()

    def _interrupt(self, reason: BaseException | None) -> None:
        if not self._placement.host.is_open:
            self._coroutine.close()
            return
        if reason is None or self._is_done:
            return
        try:
            self._suspend_again()
        except Closed:
            # It was killed, or the stop timeout has run out.
            self.interruption = reason if isinstance(reason, Closed) else Closed(*reason.args)
            self._task.cancel()
        else:
            self._end_wait(reason)
        self._announce_wait()

    def _suspend_again(self) -> None:
        """Even a cancelled task may go on for a while, and a stop must still reach it."""
        try:
            _native.resume(self._gate, self._interrupt, self._promise)
        except Cancelled:
            self.deliver_cancel()
            _native.resume(self._gate, self._interrupt, self._detached_promise())

    def _end_wait(self, reason: BaseException) -> None:
        if not self._wait or self._wait[0].done() or self._wait[1].done():
            return
        future, waiter = self._wait
        # The task may have gone on to another wait, which a stop lets be.
        if ending := reason if isinstance(reason, Deadlock) else end_if_input(future):
            self._wait = None
            waiter.set_exception(ending)

    # Its end.

    def _abandon(self) -> None:
        if self._is_stop_hook and self._future and not self._placement.has_begun_hook:
            self._coroutine.close()
            self._placement.stop_without_loop(self._cell, (self._promise, self._future))
        else:
            name = self._cell.name
            self._promise.set_exception(Closed(f"the loop of actor {name!r} has closed"))
        self._open_gate()
        self._placement.section = SectionLock()
        self._leave_placement()

    def _leave_placement(self) -> None:
        self._placement.tasks.discard(self._task)
        self._placement.host.on_close.discard(self._abandon)

    def _open_gate(self) -> None:
        self._future = self._wait = None
        self._opener.set_result(None)
        if self._detached:
            self._detached[0].set_result(None)

    def _clean_up(self, task: asyncio.Task[None]) -> None:
        placement = self._placement
        self._leave_placement()
        if placement.is_inherited:
            return
        if task.done() and not task.cancelled():
            task.exception()  # Only Ctrl-C, which the loop has raised.
        if not self._is_done and placement.host.is_open:
            # It was cancelled before its first step.
            self._future = None
            self._coroutine.close()
            self._promise.set_exception(
                self.interruption or Closed("the call's task was cancelled")
            )
        self._release_mailbox()
        while self._sections:
            self.end_exclusive()
        if placement.host.is_open:
            placement.section.pass_on(self)
        if self._is_done:
            self._open_gate()
        self._set_busy(False)

    # Exclusive sections.

    def begin_exclusive(self) -> None:
        if not self._sections:
            self._cell.pause()
            self._placement.section.owner = self
        self._sections += 1

    def end_exclusive(self) -> None:
        self._sections -= 1
        if self._sections:
            return
        with contextlib.suppress(Closed):
            if self._detached:
                self._cell.pause_awaits(None)
                self._detached[0].depend_on(self._gate)
            if self._placement.host.is_open:
                self._placement.section.owner = None
                self._cell.resume()
