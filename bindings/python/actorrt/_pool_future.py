"""A pool's task and its result, as a standard future."""

from __future__ import annotations

import _thread
import concurrent.futures
import contextvars
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from . import _loops, _native
from ._errors import Cancelled, Closed, without_catcher
from ._log import logger
from ._settings import Duration

T = TypeVar("T")


class _Unread:
    """Logs a failure when it is destroyed. Only the futures that fail pay for a `__del__`."""

    def __init__(self, exception: BaseException) -> None:
        self.exception: BaseException | None = exception

    def __del__(self) -> None:
        if self.exception is not None:
            logger.error("nobody read the failure of a pool's task", exc_info=self.exception)


class _Lock(_thread.RLock):  # type: ignore[misc]
    """In place of a standard future's `Condition`, which is half the cost of a small task."""

    __slots__ = ()

    def notify_all(self) -> None:
        """Nobody waits here: they wait in the runtime."""


class PoolFuture(concurrent.futures.Future[T]):
    """A standard future that can also be awaited. The runtime knows of a wait for it."""

    __module__ = "actorrt"
    # Ready when the task has ended, or will never run. The pool sets it.
    _ended: _native.Future[None]
    _unread: _Unread | None = None
    _result = _exception = None

    def __init__(
        self, function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        # What the base class would set, and `concurrent.futures.wait` reads.
        self._condition = _Lock()  # type: ignore[assignment]
        self._state = "PENDING"
        self._waiters = []
        self._done_callbacks: list[object] = []
        self._call = contextvars.copy_context(), function, _native.with_proxies(args, kwargs)

    @staticmethod
    def _is_loop_running() -> bool:
        """Asked when the queue is full: a loop's task waits for room inside its future."""
        return _loops.running_loop() is not None

    def _run(self) -> None:
        context, function, (args, kwargs) = self._call
        del self._call
        if not self.set_running_or_notify_cancel():
            return
        try:
            result = context.run(function, *args, **kwargs)
        except BaseException as failure:
            self._unread = _Unread(without_catcher(failure))
            self.set_exception(failure)
            del self  # The failure may lead back to this frame.
        else:
            self.set_result(result)

    def _invoke_callbacks(self) -> None:
        if self._done_callbacks:
            if not self.cancelled():
                # So that no waiter has to wait for them.
                _native.finish_task()
            super()._invoke_callbacks()  # type: ignore[misc]

    def _drop(self) -> None:
        del self._call
        super().cancel()
        self.set_running_or_notify_cancel()

    def _wait(self, timeout: Duration | None) -> None:
        if not self.done():
            self._ended.exception(timeout)
            # This fails unless the task was dropped, and `_drop` has yet to come.
            super().cancel()
        if self._unread:
            self._unread.exception = None

    def result(self, timeout: Duration | None = None) -> T:
        try:
            self._wait(timeout)
            return super().result()
        finally:
            del self  # As above.

    def exception(self, timeout: Duration | None = None) -> BaseException | None:
        self._wait(timeout)
        return super().exception()

    def cancel(self) -> bool:
        if not super().cancel():
            return False
        self._ended.cancel()
        return True

    def add_done_callback(self, fn: Callable[[concurrent.futures.Future[T]], object]) -> None:
        # From 3.11 `asyncio.wait` takes anything for a future of its loop. Its callback would run
        # on the pool's thread, where it cannot wake the loop.
        if getattr(fn, "__module__", None) == "asyncio.tasks":
            raise TypeError("give asyncio.wait a pool's future as asyncio.wrap_future(future)")
        super().add_done_callback(fn)

    def then(self, function: Callable[[T], Any]) -> _native.Future[Any]:
        """Like `Future.then`: it runs as a message of the calling actor, if there is one."""
        return adopt(self).then(function)

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        try:
            yield from self._ended.__await__()
        except asyncio.CancelledError:
            self.cancel()
            raise
        except Closed:
            # Unless the task was dropped, it is the awaiting actor that is stopping.
            if not self._ended.done():
                raise
        try:
            return self.result()
        except concurrent.futures.CancelledError:
            raise asyncio.CancelledError("the task was cancelled") from None
        finally:
            del self  # As above.


def adopt(source: PoolFuture[T]) -> _native.Future[T]:
    """Return a future of the runtime's own with the same outcome. Cancelling it cancels both."""
    promise, future = _native.Promise.create()

    def proceed(interruption: BaseException | None) -> None:
        if interruption is not None:
            source.cancel()
            promise.set_exception(interruption)
        elif source.cancelled() or not source.done():
            promise.set_exception(Cancelled("the task was cancelled"))
        elif (failure := source.exception()) is not None:
            promise.set_exception(failure)
        else:
            promise.set_result(source.result())

    _native.resume_on(source._ended, None, proceed, promise)
    return future
