"""Making futures, and going on from them."""

import contextvars
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from . import _hooks, _loops, _native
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
    """Return a future for all the results, or for the first failure. It cancels nothing."""
    return _native.when_all([_ours(future) for future in futures])


def when_any(futures: Iterable[Future[Any] | PoolFuture[Any]]) -> Future[int]:
    """Return a future for the index of the first to be done, failed or not. It cancels nothing."""
    return _native.when_any([it._ended if isinstance(it, PoolFuture) else it for it in futures])


def _ours(future: Future[T] | PoolFuture[T]) -> Future[T]:
    return adopt(future) if isinstance(future, PoolFuture) else future


def answer(promise: _native.Promise, result: object) -> None:
    if isinstance(result, (Future, PoolFuture)):
        promise.set_future(_ours(result))
    else:
        promise.set_result(result)


def add_done_callback(future: Future[T], callback: Callable[[Future[T]], object]) -> None:
    _check_callable(callback)
    context = contextvars.copy_context()
    # Cancelling this ends the wait, and leaves `future` alone.
    signal = _native.when_any([future])
    entry = signal, callback

    def proceed(failure: BaseException | None) -> object:
        if not _take_entry(future, entry):
            return None
        done = future
        if failure is not None and not future.done():
            # The actor is stopping, and cannot wait any longer.
            promise, done = _native.Promise.create()
            promise.set_exception(failure)
            done.exception()
        try:
            result = context.run(callback, done)
            return context.run(_start, result) if inspect.iscoroutine(result) else None
        except BaseException:
            if _native.Resident.current():
                raise
            logger.exception("a future's callback failed")
            return None

    _callbacks_of(future).append(entry)
    loop = None if _native.Resident.current() else _loops.running_loop()
    try:
        if loop:
            _native.resume_on(signal, _loops.host_of(loop).executor, proceed, None)
        else:
            _native.resume(signal, proceed, None)
    except BaseException:
        _take_entry(future, entry)
        raise


def remove_done_callback(future: Future[T], callback: Callable[[Future[T]], object]) -> int:
    matching = [entry for entry in _callbacks_of(future).copy() if entry[1] == callback]
    removed = [entry for entry in matching if _take_entry(future, entry)]
    for signal, _ in removed:
        signal.cancel()
    return len(removed)


def _take_entry(future: Future[Any], entry: tuple[Future[int], object]) -> bool:
    try:
        _callbacks_of(future).remove(entry)
    except ValueError:
        return False
    return True


def _callbacks_of(future: Future[Any]) -> list[tuple[Future[int], object]]:
    entries: list[tuple[Future[int], object]] = vars(future).setdefault("_callbacks", [])
    return entries


def then(future: Future[T], function: Callable[[T], object]) -> Future[Any]:
    _check_callable(function)
    context = contextvars.copy_context()
    promise, chained = _native.Promise.create()

    def proceed(failure: BaseException | None) -> None:
        if failure is not None:
            promise.set_exception(failure)
            return
        try:
            result = context.run(function, future.result())
            answer(promise, context.run(_start, result) if inspect.iscoroutine(result) else result)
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
