"""The methods of `Future` that go on from its result: `then`, the callbacks and `await`."""

import contextvars
import threading
from collections.abc import Callable, Coroutine, Generator
from typing import Any, TypeVar

from . import _hooks, _loops, _native, _settings
from ._errors import InvalidArgument, without_catcher
from ._futures import answer
from ._log import logger
from ._native import Future

T = TypeVar("T")


class _Callbacks:
    """A future's callbacks that have not run, each by the signal that it waits for."""

    def __init__(self) -> None:
        # Reentrant, since the collector may run a finalizer at any point.
        self._lock = threading.RLock()
        # Only callbacks with one hash, or with none, can be equal. No group is empty.
        self._by_hash: dict[int | None, dict[Future[int], object]] = {}

    @classmethod
    def of(cls, future: Future[Any]) -> "_Callbacks":
        callbacks: _Callbacks = vars(future).setdefault("_callbacks", cls())
        return callbacks

    def add(self, key: int | None, signal: Future[int], callback: object) -> None:
        group: dict[Future[int], object] = {}
        with self._lock:
            self._by_hash.setdefault(key, group)[signal] = callback

    def take(self, key: int | None, signal: Future[int]) -> bool:
        nobody: dict[Future[int], object] = {}
        with self._lock:
            group = self._by_hash.get(key, nobody)
            callback = group.pop(signal, None)
            if not group:
                self._by_hash.pop(key, None)
        return callback is not None

    def take_equals(self, callback: object) -> list[Future[int]]:
        own = _hash_of(callback)
        keys = list(self._by_hash.copy()) if own is None else [own, None]
        return [
            signal
            for key in keys
            for signal, other in self._by_hash.get(key, {}).copy().items()
            if other == callback and self.take(key, signal)
        ]


def _hash_of(callback: object) -> int | None:
    try:
        return hash(callback)
    except TypeError:
        return None


def add_done_callback(self: Future[T], callback: Callable[[Future[T]], object]) -> None:
    """Call `callback(future)` when it is done.

    That is as a message of the calling actor, or else on the calling asyncio loop, or on a worker.
    """
    _settings.function(callback)
    context = contextvars.copy_context()
    # Cancelling this ends the wait, and leaves the future alone.
    signal = _native.when_any([self])
    callbacks, key = _Callbacks.of(self), _hash_of(callback)

    def proceed(failure: BaseException | None) -> object:
        if not callbacks.take(key, signal):
            return None
        done = self
        if failure is not None and not self.done():
            # The actor is stopping, and cannot wait any longer.
            promise, done = _native.Promise.create()
            promise.set_exception(failure)
            done.exception()
        try:
            result = _native.run_in(context, callback, done)
            return context.run(_start, result) if isinstance(result, Coroutine) else None
        except BaseException:
            if _native.ActorCell.current():
                raise
            logger.exception("a future's callback failed")
            return None

    callbacks.add(key, signal, callback)
    loop = None if _native.ActorCell.current() else _native.running_loop()
    try:
        if loop:
            _native.resume_on(signal, _loops.host_of(loop).executor, proceed, None)
        else:
            _native.resume(signal, proceed, None)
    except BaseException:
        callbacks.take(key, signal)
        raise


def remove_done_callback(self: Future[T], callback: Callable[[Future[T]], object]) -> int:
    """Take back the callbacks that equal `callback` and have not run, and return how many."""
    removed = _Callbacks.of(self).take_equals(callback)
    for signal in removed:
        signal.cancel()
    return len(removed)


def then(self: Future[T], function: Callable[[T], object]) -> Future[Any]:
    """Return a future for `function(value)`, which a failure skips.

    It runs as a message of the calling actor, if there is one.
    """
    _settings.function(function)
    context = contextvars.copy_context()
    promise, chained = _native.Promise.create()

    def proceed(failure: BaseException | None) -> None:
        if failure is not None:
            promise.set_exception(failure)
            return
        try:
            result = _native.run_in(context, function, self.result())
            answer(
                promise, context.run(_start, result) if isinstance(result, Coroutine) else result
            )
        except BaseException as raised:
            promise.set_exception(without_catcher(raised))

    _native.resume(self, proceed, promise)
    return chained


def _start(coroutine: Any) -> Future[Any]:
    if cell := _native.ActorCell.current():
        return _hooks.start_coroutine(cell, coroutine)
    coroutine.close()
    raise InvalidArgument(f"only an actor's continuation can be async, as {coroutine!r} is")


def __await__(self: Future[T]) -> Generator[Any, None, T]:
    """Wait on any asyncio loop, and return the value or raise the exception."""
    from ._awaiting import await_future  # It imports asyncio, and takes the place of this.

    await_future.__qualname__ = __await__.__qualname__
    Future.__await__ = await_future  # type: ignore[method-assign,assignment]
    return await_future(self)


def extend_future() -> None:
    """They are not in a subclass, since each `ask` would then have to make an instance of that."""
    for method in (add_done_callback, remove_done_callback, then, __await__):
        method.__qualname__ = f"Future.{method.__name__}"
        setattr(Future, method.__name__, method)
