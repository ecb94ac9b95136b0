"""What `proxy.method()` gives for an `async def` method, to a caller that must not block."""

from __future__ import annotations

import inspect
import sys
from collections.abc import AsyncIterator, Callable, Coroutine, Generator, Iterator
from types import CodeType, FrameType
from typing import Any, TypeVar

from . import _native
from ._native import Future
from ._settings import Duration

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_CAN_AWAIT = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR | inspect.CO_ITERABLE_COROUTINE
_ANONYMOUS = {"<lambda>", "<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>"}
_GIVE_AWAITABLES = {"__anext__", "__aenter__", "__aexit__", "__await__"}
_transparent: set[CodeType] = set()
_drivers: set[CodeType] = set()


def transparent(function: F) -> F:
    """Mark a function of ours that only passes its caller's call on."""
    _transparent.add(function.__code__)
    return function


def drives_coroutines(function: F) -> F:
    """Mark one that steps coroutines, and so seems to make the calls of a compiled one."""
    _drivers.add(function.__code__)
    return function


def _is_from_coroutine(frame: FrameType | None) -> bool:
    """A running loop is not enough to tell: a notebook's plain cells have one too."""
    while frame and (frame.f_code in _transparent or frame.f_code.co_name in _ANONYMOUS):
        frame = _writer_of(frame) or frame.f_back
    if frame is None:
        return False
    code = frame.f_code
    if code.co_flags & _CAN_AWAIT or code in _drivers or code.co_name in _GIVE_AWAITABLES:
        return True
    import asyncio

    return frame.f_globals is vars(asyncio.events) and asyncio.current_task() is not None


def _writer_of(frame: FrameType) -> FrameType | None:
    """Return the frame of the function that an expression is written in, if that is running."""
    outer = frame.f_back
    while outer and not any(it is frame.f_code for it in outer.f_code.co_consts):
        outer = outer.f_back
    return outer


async def shielded(future: Future[T]) -> T:
    """A cancel ends the wait, and leaves the call alone."""
    if not future.done():
        await _native.when_any([future])
    return await future


class PendingCall(Coroutine[Any, Any, T]):
    """A call that has been sent. It passes for the coroutine that a type checker expects."""

    __slots__ = ("_steps", "future")

    def __init__(self, future: Future[T]) -> None:
        self.future = future
        self._steps: Generator[Any, Any, T] | None = None

    def __await__(self) -> Generator[Any, Any, T]:
        return self.future.__await__()

    def within(self, timeout: Duration | None) -> PendingCall[T]:
        """Like `Future.within`, and it still passes for a coroutine."""
        return PendingCall(self.future.within(timeout))

    def send(self, value: Any, /) -> Any:
        self._steps = self._steps or self.__await__()
        return self._steps.send(value)

    def throw(self, *exception: Any) -> Any:
        # A task that is cancelled before its first step has to take the call back too.
        if self._steps is None and not _native.withdraw(self.future):
            self.send(None)
        return (self._steps or self.__await__()).throw(*exception)

    def close(self) -> None:
        if self._steps is None:
            self.future.cancel()
        else:
            self._steps.close()


class PendingGenerator:
    """An async generator or context manager that an actor has been asked for."""

    def __init__(self, future: Future[Any]) -> None:
        self._future = future
        self._iterator: AsyncIterator[Any] | None = None

    async def _call(self, name: str, *args: object) -> Any:
        return await getattr(await shielded(self._future), name)(*args)

    def __aiter__(self) -> PendingGenerator:
        return self

    async def __anext__(self) -> Any:
        if self._iterator is None:
            result = await shielded(self._future)
            self._iterator = result if hasattr(type(result), "__anext__") else aiter(result)
        return await anext(self._iterator)

    async def asend(self, value: object) -> Any:
        return await self._call("asend", value)

    async def athrow(self, *exception: object) -> Any:
        return await self._call("athrow", *exception)

    async def aclose(self) -> None:
        await self._call("aclose")

    async def __aenter__(self) -> Any:
        return await self._call("__aenter__")

    async def __aexit__(self, *exception: object) -> Any:
        return await self._call("__aexit__", *exception)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._future.result())

    def __next__(self) -> Any:
        return next(self._future.result())

    def __enter__(self) -> Any:
        return self._future.result().__enter__()

    def __exit__(self, *exception: object) -> Any:
        return self._future.result().__exit__(*exception)


def _for_coroutine() -> type[PendingCall[Any]] | None:
    # The first is the cheaper: up to 3.11 the second asks the system for the process's id.
    if not (_native.stepping_call() or _native.running_loop()):
        return None
    try:
        caller = sys._getframe(1)
    except ValueError:  # The call comes from C.
        return None
    can_await = caller.f_code.co_flags & inspect.CO_COROUTINE or _is_from_coroutine(caller)
    return PendingCall if can_await else None


def _for_generator() -> type[PendingGenerator] | None:
    return PendingGenerator if _native.running_loop() else None


def _for_coroutine_callback() -> type[PendingCall[Any]] | None:
    """Its caller takes it for any `async def` function, and may make a task of the result."""
    return PendingCall if _native.running_loop() else None


# The `deferral` of a `Member`. It runs on the caller's stack, and `None` makes the caller wait.
BY_KIND: dict[str | None, Callable[[], object]] = {
    "coroutine": _for_coroutine,
    "generator": _for_generator,
}
FOR_CALLBACKS = BY_KIND | {"coroutine": _for_coroutine_callback}
