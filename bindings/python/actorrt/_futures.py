"""Making futures, and going on from them."""

import contextvars
import threading
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, Generic, TypeVar

from . import _hooks, _loops, _native
from ._deferring import PendingCall
from ._errors import Cancelled, InvalidArgument, without_catcher
from ._log import logger
from ._native import Future
from ._pool_future import PoolFuture, adopt
from ._settings import Duration

T = TypeVar("T")


class Promise(Generic[T]):
    """The writing end of `future`. The first answer wins, and with none it fails with `Closed`."""

    __module__ = "actorrt"
    future: Future[T]

    def __init__(self) -> None:
        self._promise, self.future = _native.Promise.create()

    def set_result(self, result: T) -> bool:
        """Answer with a value, and return whether this was the first answer."""
        return self._promise.set_result(result)

    def set_exception(self, exception: BaseException) -> bool:
        """Answer with an exception, and return whether this was the first answer."""
        if not isinstance(exception, BaseException):
            raise TypeError(f"expected an exception, not {exception!r}")
        return self._promise.set_exception(exception)


def delay(duration: Duration) -> Future[None]:
    """Return a future that is done after `duration`."""
    return _native.delay(duration)


def when_all(futures: Iterable[Future[T] | PoolFuture[T]]) -> Future[list[T]]:
    """Return a future for all the results, or for the first failure, which cancels nothing."""
    return _native.when_all([_ours(future) for future in futures])


def when_any(futures: Iterable[Future[Any] | PoolFuture[Any]]) -> Future[int]:
    """Return a future for the index of the first to be done, failed or not. It cancels nothing."""
    return _native.when_any([it._ended if isinstance(it, PoolFuture) else it for it in futures])


def _ours(future: Future[T] | PoolFuture[T]) -> Future[T]:
    return adopt(future) if isinstance(future, PoolFuture) else future


def answer(promise: _native.Promise, result: object) -> None:
    if isinstance(result, (Future, PoolFuture)):
        promise.set_future(_ours(result))
    elif isinstance(result, PendingCall):
        promise.set_future(result.future)
    else:
        promise.set_result(result)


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


def add_done_callback(future: Future[T], callback: Callable[[Future[T]], object]) -> None:
    _check_callable(callback)
    context = contextvars.copy_context()
    # Cancelling this ends the wait, and leaves `future` alone.
    signal = _native.when_any([future])
    callbacks, key = _Callbacks.of(future), _hash_of(callback)

    def proceed(failure: BaseException | None) -> object:
        if not callbacks.take(key, signal):
            return None
        done = future
        if failure is not None and not future.done():
            # The actor is stopping, and cannot wait any longer.
            promise, done = _native.Promise.create()
            promise.set_exception(failure)
            done.exception()
        try:
            result = _native.run_in(context, callback, done)
            return context.run(_start, result) if isinstance(result, Coroutine) else None
        except BaseException:
            if _native.Resident.current():
                raise
            logger.exception("a future's callback failed")
            return None

    callbacks.add(key, signal, callback)
    loop = None if _native.Resident.current() else _loops.running_loop()
    try:
        if loop:
            _native.resume_on(signal, _loops.host_of(loop).executor, proceed, None)
        else:
            _native.resume(signal, proceed, None)
    except BaseException:
        callbacks.take(key, signal)
        raise


def remove_done_callback(future: Future[T], callback: Callable[[Future[T]], object]) -> int:
    removed = _Callbacks.of(future).take_equals(callback)
    for signal in removed:
        signal.cancel()
    return len(removed)


def then(future: Future[T], function: Callable[[T], object]) -> Future[Any]:
    _check_callable(function)
    context = contextvars.copy_context()
    promise, chained = _native.Promise.create()

    def proceed(failure: BaseException | None) -> None:
        if failure is not None:
            promise.set_exception(failure)
            return
        try:
            result = _native.run_in(context, function, future.result())
            answer(
                promise, context.run(_start, result) if isinstance(result, Coroutine) else result
            )
        except BaseException as raised:
            promise.set_exception(without_catcher(raised))

    _native.resume(future, proceed, promise)
    return chained


def export_future(future: Future[Any]) -> Future[Any]:
    """Return a future for the same result, as a value that other languages can read."""
    promise, exported = _native.Promise.create()

    def proceed(failure: BaseException | None) -> None:
        if failure is None:
            try:
                promise.set_exported(future.result())
            except Exception as unfit:
                promise.set_exception(unfit)
        else:
            promise.set_exception(failure)
            if isinstance(failure, Cancelled):
                future.cancel()

    _native.resume_on(future, None, proceed, promise)
    return exported


def _start(coroutine: Any) -> Future[Any]:
    if resident := _native.Resident.current():
        return _hooks.start_coroutine(resident, coroutine)
    coroutine.close()
    raise InvalidArgument(f"only an actor's continuation can be async, as {coroutine!r} is")


def _check_callable(function: Any) -> None:
    if not callable(function):
        raise TypeError(f"expected a function, not {function!r}")
