"""Making futures."""

import concurrent.futures
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from . import _native
from ._deferring import PendingCall
from ._native import Future
from ._pool_future import adopt, end_of
from ._settings import Duration

T = TypeVar("T")
_Standard = concurrent.futures.Future


class Promise(Generic[T]):
    """The writing end of `future`. The first answer wins, and with none it fails with `Closed`."""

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


def when_all(futures: Iterable[Future[T] | _Standard[T]]) -> Future[list[T]]:
    """Return a future for all the results, or for the first failure, which cancels nothing."""
    return _native.when_all([_ours(future) for future in futures])


def when_any(futures: Iterable[Future[Any] | _Standard[Any]]) -> Future[int]:
    """Return a future for the index of the first to be done, failed or not. It cancels nothing."""
    return _native.when_any([end_of(it) if isinstance(it, _Standard) else it for it in futures])


def _ours(future: Future[T] | _Standard[T]) -> Future[T]:
    return adopt(future) if isinstance(future, _Standard) else future


def answer(promise: _native.Promise, result: object) -> None:
    if isinstance(result, (Future, _Standard)):
        promise.set_future(_ours(result))
    elif isinstance(result, PendingCall):
        promise.set_future(result.future)
    else:
        promise.set_result(result)


def delay(duration: Duration) -> Future[None]:
    """Return a future that is done after `duration`."""
    return _native.delay(duration)
