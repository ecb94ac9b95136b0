"""Objects that run more of an actor's code when they are used, and so must not leave it."""

import concurrent.futures
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Coroutine, Generator, Iterator
from typing import Any

from . import _guards, _hooks, _native
from ._deferring import PendingCall
from ._errors import Error
from ._generators import RemoteContext, RemoteGenerator
from ._members import Unread
from ._native import ActorCell, Member
from ._pool_future import adopt


def _managing(manager: Any) -> Generator[Any, None, None]:
    with manager as value:
        yield value


async def _managing_async(manager: Any) -> AsyncGenerator[Any, None]:
    async with manager as value:
        yield value


def _draining(iterator: Iterator[Any]) -> Generator[Any, None, None]:
    # Not `yield from`, which needs an `__iter__` too.
    with contextlib.suppress(StopIteration):
        while True:
            yield next(iterator)


async def _draining_async(iterator: AsyncIterator[Any]) -> AsyncGenerator[Any, None]:
    with contextlib.suppress(StopAsyncIteration):
        while True:
            yield await anext(iterator)


# The two classes have no public names.
_Manager = type(contextlib.contextmanager(_managing)(None))
_AsyncManager = type(contextlib.asynccontextmanager(_managing_async)(None))


def continue_call(cell: ActorCell, member: Member | None, result: Any, is_read: bool) -> object:
    """Return what takes the place of a call's result."""
    if isinstance(result, PendingCall):
        return result.future
    if issubclass(type(result), concurrent.futures.Future):
        return adopt(result)
    if isinstance(result, Coroutine):
        return _hooks.start_coroutine(cell, result, member)
    streamed = stream(cell, member, result)
    if streamed is not result and not is_read:
        raise Unread(f"nobody can iterate or enter {result!r}, so its code will never run")
    return streamed


def stream(cell: ActorCell, member: Member | None, result: Any) -> Any:
    """Return something whose steps are calls, if `result` has steps."""
    kind, name = type(result), member.name if member else None
    is_on_loop = _hooks.loop_placement_of(cell) is not None
    if kind is RemoteGenerator or issubclass(kind, _native.Proxy) or result is cell.instance:
        return result
    if kind is _Manager:
        return RemoteContext(RemoteGenerator(cell, _managing(result)))
    if kind is _AsyncManager and is_on_loop:
        return RemoteContext(RemoteGenerator(cell, _managing_async(result)))
    if issubclass(kind, Generator) or (issubclass(kind, AsyncGenerator) and is_on_loop):
        return RemoteGenerator(cell, result)
    # These iterators read the actor's state or call its functions, as a generator would.
    is_adapter = kind in (map, filter, zip, enumerate) or kind.__module__ == "itertools"
    if (is_adapter or name in ("__iter__", "__reversed__")) and hasattr(kind, "__next__"):
        return RemoteGenerator(cell, _draining(result))
    if name == "__aiter__" and hasattr(kind, "__anext__") and is_on_loop:
        return RemoteGenerator(cell, _draining_async(result))
    return result


def marshal(instance: Any, lazy: Any) -> Any:
    """Replace a generator, a coroutine or a context manager that a method of `instance` made."""
    try:
        proxy = _guards.proxy_for(instance)
    except Error:  # It has stopped.
        return lazy
    if isinstance(lazy, Coroutine):
        return _as_call(proxy, lazy)
    return stream(_native.cell_of(proxy), None, lazy)


async def _as_call(proxy: _native.Proxy, coroutine: Coroutine[Any, Any, Any]) -> Any:
    if _native.current() == proxy:
        return await coroutine
    return await _native.bind(proxy, lambda: coroutine)()
