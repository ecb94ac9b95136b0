"""Running an actor on an asyncio loop."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import weakref
from collections.abc import Coroutine
from typing import Any

from . import _hooks, _loops, _native, _simulated_loop
from ._errors import Closed
from ._executor import Placement
from ._futures import answer
from ._generator_task import GeneratorTask
from ._late_calls import LateCall, LateLoop
from ._tasks import AnyCoroutine, AsyncCall, PromiseAndFuture


class LoopPlacement(Placement):
    """The loop of one actor, and the `async` calls that the actor has there."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        if loop.is_closed():
            raise Closed("the asyncio loop is closed")
        self.loop = loop
        self.host = _loops.host_of(loop)
        super().__init__(self.host.executor)
        self.calls: set[AsyncCall] = set()
        self.weak = weakref.ref(self)
        # The tasks that a plain method starts are this actor's, and not its caller's.
        self.adopt_context = functools.partial(_hooks.task_origin.set, (self.weak, None))
        # The actor's own, for the tasks that it starts.
        self.scopes = (scope,) if (scope := _native.Scope.current()) else ()
        self.has_begun_hook = False
        self.generation = _native.generation()
        self._own_loop: _loops.LoopThread | None = None
        self._late_loop: LateLoop | None = None

    @classmethod
    def on(cls, loop: object) -> LoopPlacement:
        if loop is None:
            return cls(_loops.background_loop())
        if not isinstance(loop, asyncio.AbstractEventLoop):
            raise TypeError(f"an executor is an actorrt.Executor or an asyncio loop, not {loop!r}")
        return cls(loop)

    @classmethod
    def dedicated(cls, name: str) -> LoopPlacement:
        own_loop = _loops.LoopThread(name)
        placement = cls(own_loop.loop)
        placement._own_loop, placement.thread = own_loop, own_loop.thread
        return placement

    @classmethod
    def simulated(cls, simulation: _native.Executor) -> LoopPlacement:
        return cls(_simulated_loop.loop_of(simulation))

    @property
    def is_inherited(self) -> bool:
        """The child of a fork may go on with the user's loop, as `asyncio.run` does at its end."""
        return self.generation != _native.generation()

    def can_initialize_here(self) -> bool:
        if _native.running_loop() is self.loop:
            return True
        # A simulation's loop starts as soon as anything waits for it.
        return not self.loop.is_running() and not _loops.is_simulated(self.loop)

    def start(
        self,
        cell: _native.ActorCell,
        coroutine: AnyCoroutine,
        member: _native.Member | None = None,
        runner: GeneratorTask | None = None,
    ) -> _native.Future[Any]:
        if self.host.is_open:
            call = AsyncCall(cell, self, coroutine, member)
            return call.begin_in(runner, False) if runner else call.begin(False, False)
        if self.has_begun_hook:
            # The loop has gone, and the stop hook cannot suspend.
            value = asyncio.run(coroutine)
            promise, future = _native.Promise.create()
            answer(promise, value)
            return future
        promise, future = _native.Promise.create()
        if self._late_loop is None or self._late_loop.loop.is_closed():
            self._late_loop = LateLoop()
        result = promise, future
        LateCall(
            cell, self._late_loop, coroutine, result, member, is_generator_step=bool(runner)
        ).proceed()
        return future

    def start_in_stop(
        self, cell: _native.ActorCell, coroutine: AnyCoroutine, runner: GeneratorTask | None = None
    ) -> _native.Future[Any]:
        """Like `start`, for a part of the stop hook."""
        call = AsyncCall(cell, self, coroutine, None)
        call.is_stop_hook = True
        return call.begin_in(runner, True) if runner else call.begin(True, False)

    def defer_stop(self, cell: _native.ActorCell) -> bool:
        if self.host.is_open:
            for unfinished in _hooks.Unfinished.all_of(cell):
                unfinished.wind_down()
            unwinding = {call.start_soon() for call in self.calls.copy()}
            _native.defer_exit(self.start_in_stop(cell, self._stop(cell, unwinding)))
            return True
        self.has_begun_hook = True
        return False

    def stop_without_loop(self, cell: _native.ActorCell, result: PromiseAndFuture) -> None:
        """Run the hook on a worker, since the loop has closed before it could begin."""

        def run(_: object) -> None:
            try:
                asyncio.run(self._stop(cell, set()))
            except BaseException as failure:
                result[0].set_exception(failure)
            else:
                result[0].set_result(None)

        with contextlib.suppress(Closed):  # The runtime has ended.
            _native.resume_on(_native.when_all([]), None, run, None)

    async def _stop(self, cell: _native.ActorCell, unwinding: set[asyncio.Task[None]]) -> None:
        """A fork's child does none of the rest, whether it forked here or only collects this."""
        if unwinding:
            await asyncio.wait(unwinding)
        self.has_begun_hook = True
        for unfinished in _hooks.Unfinished.all_of(cell):
            try:
                if isinstance(rest := unfinished.close(), Coroutine):
                    await rest
            except Exception as failure:
                if self.is_inherited:
                    raise
                _hooks.on_failure(cell, failure)
            if self.is_inherited:
                return
        try:
            if isinstance(rest := cell.instance.on_stop(), Coroutine):
                await rest
        except BaseException as failure:
            if not self.is_inherited:
                _hooks.on_failure(cell, failure)
            raise
        finally:
            if not self.is_inherited:
                cell.release_instance()
