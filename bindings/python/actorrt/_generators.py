"""A generator that stays in its actor, and the one that stands for it elsewhere.

Each step is a call, so nothing is produced before it is asked for.
"""

from __future__ import annotations

import collections
import contextlib
import contextvars
import enum
import sys
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

from . import _hooks, _log, _native
from ._errors import Closed, Error, InvalidArgument

if TYPE_CHECKING:
    from ._generator_task import GeneratorTask

# The name of a generator's method: "send", "throw" or "close".
Verb = str


class _How(enum.Enum):
    """How a step ended. An exception that is not the actor's fault is returned, not raised."""

    YIELDED = 1
    RETURNED = 2
    RAISED = 3


Outcome = tuple[_How, Any]
# Where a step also leaves its outcome, which is then not lost if its reader has given up.
Receipt = list[Outcome]


def _open_section() -> InvalidArgument:
    return InvalidArgument("an exclusive section cannot last across a yield: each step is a call")


class _Steps(_hooks.Unfinished):
    """The actor's side. Only the actor calls its methods."""

    def __init__(self, cell: _native.ActorCell, generator: Any) -> None:
        self._cell, self._generator = cell, generator
        self._context = contextvars.copy_context()
        self._has_begun = False
        # Readers add to it, from any thread.
        self.abandoned: collections.deque[Receipt] = collections.deque()

    def take(self, verb: Verb, argument: Any, receipt: Receipt) -> object:
        while self.abandoned and verb == "send":
            if self.abandoned[0] and argument is not None:
                return _How.RAISED, RuntimeError(
                    "a step that was given up has left its item unread"
                )
            if unread := self.abandoned.popleft():
                receipt.extend(unread)
                return unread[0]
        if self._generator is None:
            return _How.RAISED, Closed(f"actor {self._cell.name!r} has stopped")
        if not self._has_begun:
            self._has_begun = True
            self._cell.keep_alive.add(self)
            self._context.run(_native.lend_decimal, self._cell)
        return self._take(verb, argument, receipt)

    def _take(self, verb: Verb, argument: Any, receipt: Receipt) -> object:
        generator, was_exclusive = self._generator, _native.is_exclusive()
        if getattr(generator, "gi_running", False):
            return _How.RAISED, ValueError("generator already executing")
        try:
            if verb == "close":
                return self._end(_How.RETURNED, self._context.run(generator.close))
            value = self._context.run(getattr(generator, verb), argument)
            if _native.is_exclusive() and not was_exclusive:
                value = self._context.run(generator.throw, _open_section())
        except StopIteration as end:
            receipt.append(self._end(_How.RETURNED, end.value))
            return receipt[0]
        except BaseException as failure:
            if self._note_failure(failure, verb, argument, receipt):
                return receipt[0]
            raise
        receipt.append((_How.YIELDED, _native.marshal(value)))
        return receipt[0]

    def _note_failure(
        self, failure: BaseException, verb: Verb, thrown: object, receipt: Receipt
    ) -> bool:
        """Return whether it is only what the caller threw in, and so no failure of the actor's."""
        # A generator wraps the two that end an iteration.
        is_wrapped = isinstance(thrown, (StopIteration, StopAsyncIteration))
        is_same = failure is thrown or (is_wrapped and failure.__cause__ is thrown)
        outcome, is_passed_on = self._end(_How.RAISED, failure), verb == "throw" and is_same
        if is_passed_on or isinstance(failure, Exception):  # As opposed to a cancel.
            receipt.append(outcome)
        return is_passed_on

    def _end(self, how: _How, value: object) -> Outcome:
        self._cell.keep_alive.discard(self)
        return how, _native.marshal(value)

    def close(self) -> object:
        generator, self._generator = self._generator, None
        return self._context.run(generator.close)


class _AsyncSteps(_Steps):
    _runner: GeneratorTask | None = None

    def take(self, verb: Verb, argument: Any, receipt: Receipt) -> object:
        if self._runner and self._runner.is_busy and (self.abandoned or verb == "close"):
            return self._take_later(self._runner, verb, argument, receipt)
        return super().take(verb, argument, receipt)

    async def _take_later(
        self, runner: GeneratorTask, verb: Verb, argument: Any, receipt: Receipt
    ) -> object:
        """A step that was cancelled may still be unwinding."""
        await runner.is_free.wait()
        return super().take(verb, argument, receipt)

    def _take(self, verb: Verb, argument: Any, receipt: Receipt) -> object:
        from ._generator_task import GeneratorTask

        placement = _hooks.loop_placement_of(self._cell)
        assert placement
        self._runner = self._runner or self._context.run(GeneratorTask, placement.loop)
        if self._runner.is_busy:
            return _How.RAISED, RuntimeError("asynchronous generator is already running")
        step = self._step(self._runner, verb, argument, receipt)
        return placement.start(self._cell, step, None, self._runner)

    async def _step(
        self, runner: GeneratorTask, verb: Verb, argument: Any, receipt: Receipt
    ) -> Outcome:
        generator = self._generator
        cancel = runner.take_cancel()
        try:
            if verb == "close":
                return self._end(_How.RETURNED, await generator.aclose())
            if verb == "throw" or cancel:
                value = await generator.athrow(argument if verb == "throw" else cancel)
            else:
                value = await generator.asend(argument)
            if _native.is_exclusive():
                value = await generator.athrow(_open_section())
        except StopAsyncIteration:
            return self._end(_How.RETURNED, None)
        except BaseException as failure:
            if self._note_failure(failure, verb, argument, receipt):
                return receipt[0]
            raise
        receipt.append((_How.YIELDED, _native.marshal(value)))
        return receipt[0]

    def _end(self, how: _How, value: object) -> Outcome:
        if self._runner:
            self._runner.finish()
        return super()._end(how, value)

    def wind_down(self) -> None:
        if self._runner and self._runner.is_busy:
            self._runner.finish()

    async def close(self) -> None:
        generator, self._generator = self._generator, None

        async def close() -> None:
            await generator.aclose()

        placement = _hooks.loop_placement_of(self._cell)
        if not (self._runner and placement and placement.host.is_open):
            return await close()
        closed = placement.start_in_stop(self._cell, close(), self._runner)
        self._runner.finish()
        await closed


class RemoteGenerator(Generator[Any, Any, Any], AsyncGenerator[Any, Any]):
    """Stands for a generator of either kind, and serves as both. It keeps the actor alive."""

    _has_begun = _has_returned = False
    _latest: _native.Future[Outcome] | None = None

    def __init__(self, cell: _native.ActorCell, generator: object) -> None:
        steps = (_AsyncSteps if isinstance(generator, AsyncGenerator) else _Steps)(cell, generator)
        member = _native.Member("step", steps.take, "function", None)
        self._call = _native.call_back(cell.proxy, member)
        self._abandoned = steps.abandoned
        self._reply = _native.bind(cell.proxy, steps.take)

    def _send(self, verb: Verb, argument: object, receipt: Receipt) -> _native.Future[Outcome]:
        # A stopping actor takes steps, but will see to the close itself.
        send = _native.asking(self._reply) if verb == "close" else self._reply
        outcome: _native.Future[Outcome] = send(verb, argument, receipt)
        return outcome

    def _wait(self, verb: Verb, argument: object) -> Outcome:
        if self._has_returned:
            return (_How.RAISED, argument) if verb == "throw" else (_How.RETURNED, None)
        with self._stepping() as receipt:
            outcome: Outcome = self._call(verb, argument, receipt)
            return outcome

    async def _await(self, verb: Verb, argument: object) -> Outcome:
        if self._has_returned:
            return self._wait(verb, argument)
        with self._stepping() as receipt:
            earlier, self._latest = self._latest, self._send(verb, argument, receipt)
            outcome = await self._latest
        if outcome[0] is _How.RAISED and earlier is not None and earlier.done():
            earlier.exception()  # This step has passed its failure on, so that is not unread.
        return outcome

    @contextlib.contextmanager
    def _stepping(self) -> Iterator[Receipt]:
        self._has_begun = True
        receipt: Receipt = []
        try:
            yield receipt
        except BaseException as reason:
            if not receipt or receipt[0][1] is not reason:
                self._abandoned.append(receipt)
            raise

    def _unpack(self, outcome: Outcome, end: Callable[[Any], BaseException | None]) -> Any:
        how, value = outcome
        self._has_returned |= how is _How.RETURNED
        if how is _How.RAISED:
            raise value
        if how is _How.RETURNED and (stop := end(value)) is not None:
            raise stop
        return value

    def send(self, value: object, /) -> Any:
        return self._unpack(self._wait("send", value), StopIteration)

    def throw(self, *exception: Any) -> Any:
        return self._unpack(self._wait("throw", _instance_of(*exception)), StopIteration)

    def close(self) -> Any:
        with contextlib.suppress(Closed):  # The stop has closed it.
            return self._unpack(self._wait("close", None), lambda _: None)

    async def asend(self, value: object, /) -> Any:
        return self._unpack(await self._await("send", value), lambda _: StopAsyncIteration())

    async def athrow(self, *exception: Any) -> Any:
        outcome = await self._await("throw", _instance_of(*exception))
        return self._unpack(outcome, lambda _: StopAsyncIteration())

    async def aclose(self) -> None:
        with contextlib.suppress(Closed):
            self._unpack(await self._await("close", None), lambda _: None)

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if self._has_begun and not self._has_returned and not is_finalizing():
            with contextlib.suppress(Error):  # It is the parent process's.
                closed = self._send("close", None, [])
                # If it is refused, the stop has closed the generator.
                if closed.done() and not isinstance(failure := closed.exception(), Closed | None):
                    _log.log_failure("closing a generator", failure)


def _instance_of(kind: Any, value: object = None, _traceback: object = None) -> BaseException:
    """From the arguments of `throw`, in its old form or its new."""
    if isinstance(value, BaseException):
        return value
    if isinstance(kind, type) and issubclass(kind, BaseException):
        return kind() if value is None else kind(value)
    if not isinstance(kind, BaseException):
        raise TypeError(f"expected an exception, not {kind!r}")
    return kind


class RemoteContext:
    """Stands for a context manager of either kind, given a generator that yields inside it."""

    def __init__(self, steps: RemoteGenerator) -> None:
        self._plain = contextlib.contextmanager(lambda: steps)()
        self._async = contextlib.asynccontextmanager(lambda: steps)()

    def __enter__(self) -> Any:
        return self._plain.__enter__()

    def __exit__(self, *exception: Any) -> bool | None:
        return self._plain.__exit__(*exception)

    async def __aenter__(self) -> Any:
        return await self._async.__aenter__()

    async def __aexit__(self, *exception: Any) -> bool | None:
        return await self._async.__aexit__(*exception)
