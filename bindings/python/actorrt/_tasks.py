"""The `async` calls of an actor: each is an asyncio task whose steps run as that actor."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import types
from collections.abc import Callable, Coroutine, Generator
from typing import Any

from . import _hooks, _loops, _native
from ._errors import Cancelled, Closed, without_catcher
from ._executor import Home
from ._futures import answer
from ._sections import SectionLock

AnyCoroutine = Coroutine[Any, Any, Any]


class Tenant(Home):
    """One actor's place on a loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        if loop.is_closed():
            raise Closed("the asyncio loop is closed")
        self.loop = loop
        self.host = _loops.host_of(loop)
        super().__init__(self.host.executor)
        self.tasks: set[asyncio.Task[None]] = set()
        self.section = SectionLock()
        self._own_loop: _loops.LoopThread | None = None

    @classmethod
    def on(cls, loop: object) -> Tenant:
        if loop is None:
            return cls(_loops.background_loop())
        if not isinstance(loop, asyncio.AbstractEventLoop):
            raise TypeError(f"an executor is an actorrt.Executor or an asyncio loop, not {loop!r}")
        return cls(loop)

    @classmethod
    def dedicated(cls, name: str) -> Tenant:
        own_loop = _loops.LoopThread(name)
        tenant = cls(own_loop.loop)
        tenant._own_loop, tenant.thread = own_loop, own_loop.thread
        return tenant

    def can_initialize_here(self) -> bool:
        return _loops.running_loop() is self.loop or not self.loop.is_running()

    def start(self, resident: _native.Resident, coroutine: AnyCoroutine) -> _native.Future[Any]:
        if self.host.is_open:
            promise, future = _native.Promise.create()
            AsyncCall(resident, self, coroutine, promise, is_stop_hook=False)
            return future
        # The loop has gone, and a worker is finishing what the actor had accepted.
        result = asyncio.run(coroutine)
        promise, future = _native.Promise.create()
        answer(promise, result)
        return future

    def defer_stop(self, resident: _native.Resident) -> bool:
        if self.host.is_open:
            promise, stopped = _native.Promise.create()
            AsyncCall(resident, self, _stop(resident, set(self.tasks)), promise, is_stop_hook=True)
            _native.defer_exit(stopped)
            return True
        return False


async def _stop(resident: _native.Resident, unwinding: set[asyncio.Task[None]]) -> None:
    try:
        if unwinding:
            await asyncio.wait(unwinding)
        if inspect.iscoroutine(rest := resident.instance.on_stop()):
            await rest
    except BaseException as failure:
        _hooks.on_failure(resident, failure)
    resident.vacate()


class AsyncCall:
    """To the runtime, this is a call that is suspended on a gate, which opens when the task ends.

    So the runtime keeps the actor alive and counts the call, and it resumes the call early to tell
    of a cancel, a stop or a kill.
    """

    def __init__(
        self,
        resident: _native.Resident,
        tenant: Tenant,
        coroutine: AnyCoroutine,
        promise: _native.Promise,
        *,
        is_stop_hook: bool,
    ) -> None:
        self._resident, self._tenant, self._coroutine = resident, tenant, coroutine
        # Not its future too: a failure's traceback leads here, and the collector misses that.
        self._promise = promise
        self._opener, self._gate = _native.Promise.create()
        self._is_done = self._is_busy = self._is_cancelled = False
        self._sections = 0
        self._cause = _native.Cause.current()
        # Why the runtime has cancelled the task.
        self.interruption: BaseException | None = None
        try:
            if not is_stop_hook:
                _native.resume(self._gate, self._interrupt, self._promise)
            # Calls begin in order, so the next message waits for this one's first step.
            resident.pause()
        except BaseException:
            self._is_done = True
            coroutine.close()
            self._promise.set_result(None)
            self._opener.set_result(None)
            raise
        self._holds_mailbox = True
        self._set_busy(True)
        name = getattr(coroutine, "__qualname__", None)
        # Not by the loop's factory, which may start a task before it returns.
        self._task = asyncio.Task(self._run(), loop=tenant.loop, name=name)
        self._task.add_done_callback(self._clean_up)
        tenant.tasks.add(self._task)
        tenant.host.on_close.add(self._abandon)

    async def _run(self) -> None:
        await self._steps()

    @types.coroutine
    def _steps(self) -> Generator[Any, None, None]:
        tenant, coroutine = self._tenant, self._coroutine
        step = proceed = functools.partial(coroutine.send, None)
        while True:
            try:
                if tenant.section.excludes(self):
                    yield from tenant.section.wait(self)
                    continue
                try:
                    tenant.host.follow_loop()
                    awaited = self._resident.run(self._take_caused_step, step)
                except Closed:
                    return
                if self._is_done:
                    return
                step = proceed
                yield awaited
            except GeneratorExit:
                raise
            except BaseException as thrown:
                if self._is_done:
                    raise
                step = functools.partial(coroutine.throw, thrown)

    def _take_caused_step(self, step: Callable[[], Any]) -> Any:
        return self._cause.run(self._take_step, step) if self._cause else self._take_step(step)

    def _take_step(self, step: Callable[[], Any]) -> Any:
        self._tenant.running = self
        try:
            return step()
        except StopIteration as end:
            answer(self._promise, end.value)
        except asyncio.CancelledError:
            self._promise.set_exception(self.interruption or Cancelled("its task was cancelled"))
        except BaseException as failure:
            self._promise.set_exception(without_catcher(failure))
            if self._is_cancelled and failure is not self.interruption:
                _hooks.on_failure(self._resident, failure)
            if isinstance(failure, KeyboardInterrupt):
                self._is_done = True
                raise
        finally:
            self._tenant.running = None
            self._tenant.section.pass_on(self)
            self._release_mailbox()
        self._is_done = True
        return None

    def _interrupt(self, reason: BaseException | None) -> None:
        if not self._tenant.host.is_open:
            self._coroutine.close()
            return
        if reason is None or self._is_done:
            return
        self.interruption = reason
        self._set_busy(True)
        self._task.cancel()
        if isinstance(reason, Cancelled):
            self._is_cancelled = True
            # Any later answer would be logged as unread.
            self._promise.set_exception(reason)
            # The task may go on for a while, and a stop must still reach it.
            with contextlib.suppress(Closed):
                _native.resume(self._gate, self._interrupt, None)

    def _abandon(self) -> None:
        self._promise.set_exception(Closed(f"the loop of actor {self._resident.name!r} has closed"))
        self._opener.set_result(None)
        self._tenant.section = SectionLock()
        self._leave_tenant()

    def _leave_tenant(self) -> None:
        self._tenant.tasks.discard(self._task)
        self._tenant.host.on_close.discard(self._abandon)

    def _clean_up(self, task: asyncio.Task[None]) -> None:
        tenant = self._tenant
        self._leave_tenant()
        if not task.cancelled():
            task.exception()  # Only Ctrl-C, which the loop has raised.
        if not self._is_done and tenant.host.is_open:
            # It was cancelled before its first step.
            self._is_done = True
            self._coroutine.close()
            self._promise.set_exception(
                self.interruption or Closed("the call's task was cancelled")
            )
        self._release_mailbox()
        while self._sections:
            self.end_exclusive()
        if tenant.host.is_open:
            tenant.section.pass_on(self)
        if self._is_done:
            self._opener.set_result(None)
        self._set_busy(False)

    def _release_mailbox(self) -> None:
        if self._holds_mailbox:
            self._holds_mailbox = False
            with contextlib.suppress(Closed):
                self._resident.resume()

    def _set_busy(self, is_busy: bool) -> None:
        change, self._is_busy = is_busy - self._is_busy, is_busy
        self._tenant.host.count_busy(change)

    def is_own_task(self) -> bool:
        """False in a task that the call has started eagerly, which begins inside its step."""
        return asyncio.current_task() is self._task

    def wait_for(self, future: _native.Future[Any]) -> None:
        """Tell the runtime what the call awaits, for its deadlock check and its shutdown."""
        self._promise.depend_on(future)
        # A stop cannot reach a call in an exclusive section, so a shutdown has to wait for it.
        self._set_busy(self._sections > 0 or self.interruption is not None)

    def end_wait(self) -> None:
        self._promise.depend_on(self._gate)
        self._set_busy(not self._is_done)

    def begin_exclusive(self) -> None:
        if not self._sections:
            self._resident.pause()
            self._tenant.section.owner = self
        self._sections += 1

    def end_exclusive(self) -> None:
        self._sections -= 1
        tenant = self._tenant
        if self._sections or not tenant.host.is_open:
            return
        tenant.section.owner = None
        with contextlib.suppress(Closed):
            self._resident.resume()
