"""A pool's task and its result, as a standard future."""

from __future__ import annotations

import concurrent.futures
import contextvars
import threading
import weakref
from collections.abc import Callable, Generator
from typing import Any, TypeVar

from . import _cpython, _inside, _native, _unread
from ._errors import Cancelled, Closed, Inherited, without_catcher
from ._settings import Duration

T = TypeVar("T")

_INHERITED = "the task was submitted before this process was forked"


class _InheritedWaiters(list[Any]):
    """The waits that began before the fork can still leave."""

    def append(self, waiter: object) -> None:
        raise Inherited(_INHERITED)


class Origin:
    """What a task knows of its pool. It does not keep that alive."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._failure: BaseException | None = None
        # If there is an initializer, its `context` has the variables that that one set on a thread.
        self._initialized: threading.local | None = None

    def initializing(self, initializer: Callable[[], object]) -> Callable[[], None]:
        """Return a thread's start hook, whose failure breaks the pool."""
        # Now, since it cannot be imported once the interpreter has begun to exit.
        from concurrent.futures.thread import BrokenThreadPool

        self._initialized = initialized = threading.local()

        def initialize() -> None:
            initialized.context = contextvars.Context()
            try:
                initialized.context.run(initializer)
            except BaseException as failure:
                self._failure = BrokenThreadPool(
                    f"pool {self.name!r} is broken, since its initializer raised {failure!r}"
                )
                raise

        return initialize

    def check(self) -> None:
        if self._failure is not None:
            raise type(self._failure)(*self._failure.args)

    def prepare(self, context: contextvars.Context) -> None:
        """Let a task on this thread see what the initializer has set."""
        if self._initialized is not None:
            self.check()
            for variable, value in getattr(self._initialized, "context", {}).items():
                context.run(variable.set, value)


class PoolFuture(_cpython.LightFuture[T]):
    """A standard future that can also be awaited. The runtime knows of a wait for it."""

    # Ready when the task has ended, or will never run. The pool sets it.
    _ended: _native.Future[None]
    _failure: _unread.Failure | None = None

    def __init__(
        self,
        pool: Origin,
        function: Callable[..., T],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        _cpython.LightFuture.__init__(self)
        self._generation = _native.generation()
        self._call = pool, _inside.task_context(), function, *_native.with_proxies(args, kwargs)

    def _run(self) -> None:
        pool, context, function, args, kwargs = self._call
        del self._call
        if not self.set_running_or_notify_cancel():
            return
        try:
            pool.prepare(context)
            result = context.run(function, *args, **kwargs)
        except BaseException as failure:
            _native.end_if_child(self._generation, failure)
            unread = without_catcher(failure), function, pool.name
            self._failure = context.run(_unread.Failure, *unread)
            del unread
            self.set_exception(failure)
            del self  # The failure may lead back to this frame.
        else:
            _native.end_if_child(self._generation, None)
            self.set_result(result)

    def _before_callbacks(self) -> None:
        if not self.cancelled():
            # So that no waiter has to wait for them.
            _native.finish_task()

    def _note_read(self) -> None:
        if self._failure and not self._is_inside_standard_wait():
            self._failure.mark_read()

    def _drop(self) -> None:
        del self._call
        super().cancel()
        self.set_running_or_notify_cancel()

    def done(self) -> bool:
        if not (is_done := super().done()) and self._generation != _native.generation():
            raise Inherited(_INHERITED)
        return is_done

    def _guard_waiters(self, waiters: list[Any]) -> list[Any]:
        return waiters if self._generation == _native.generation() else _InheritedWaiters(waiters)

    def _wait(self, timeout: Duration | None) -> None:
        if not self.done():
            self._ended.exception(timeout)
            # This fails unless the task was dropped, and `_drop` has yet to come.
            super().cancel()

    def result(self, timeout: Duration | None = None) -> T:
        if self._has_succeeded():
            return self._result  # type: ignore[return-value]
        try:
            self._wait(timeout)
            # The base class would take a falsy exception for none.
            if self._failure and (failure := self.exception()) is not None:
                raise failure
            return super().result()
        finally:
            self = failure = None  # type: ignore[assignment]  # As above.

    def exception(self, timeout: Duration | None = None) -> BaseException | None:
        self._wait(timeout)
        self._note_read()
        return super().exception()

    def cancel(self) -> bool:
        if not super().cancel():
            return False
        self._ended.cancel()
        return True

    def add_done_callback(self, fn: Callable[[concurrent.futures.Future[T]], object]) -> None:
        # From 3.11 `asyncio.wait` takes anything for a future of its loop. Its callback would run
        # on the pool's thread, where it cannot wake the loop.
        if _cpython.is_callback_of_asyncio_wait(fn):
            raise TypeError("give asyncio.wait a pool's future as asyncio.wrap_future(future)")
        super().add_done_callback(fn if self.done() else lambda it: _native.fork_guarded(fn, it))

    def then(self, function: Callable[[T], Any]) -> _native.Future[Any]:
        """Like `Future.then`: it runs as a message of the calling actor, if there is one."""
        return adopt(self).then(function)

    def within(self, timeout: Duration | None) -> _native.Future[T]:
        """Like `Future.within`. A task that has begun is not cancelled."""
        return adopt(self).within(timeout)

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


def end_of(source: concurrent.futures.Future[Any]) -> _native.Future[Any]:
    """Return a future of the runtime's own that is done when `source` is.

    Only a pool's own task is cancelled with it. Of any other, we cannot tell who else is waiting.
    """
    if isinstance(source, PoolFuture):
        return source._ended
    # One for all its waiters, since a callback cannot be removed.
    promise, fresh = _native.Promise.create()
    ended = vars(source).setdefault("_actorrt_ended", fresh)
    if ended is fresh:
        source.add_done_callback(lambda _: promise.set_result(None))
        # One that is dropped undone is no failure of ours, to be logged.
        weakref.finalize(source, promise.set_result, None).atexit = False
    else:
        promise.set_result(None)
    # A cancel does not pass through this.
    return _native.when_any([ended])


def adopt(source: concurrent.futures.Future[T]) -> _native.Future[T]:
    """Return a future of the runtime's own with the same outcome."""
    promise, future = _native.Promise.create()

    def proceed(interruption: BaseException | None) -> None:
        if interruption is not None:
            if isinstance(source, PoolFuture):
                source.cancel()
            promise.set_exception(interruption)
        elif source.cancelled() or not source.done():
            promise.set_exception(Cancelled("the task was cancelled"))
        elif (failure := source.exception()) is not None:
            promise.set_exception(failure)
        else:
            promise.set_result(source.result())

    _native.resume_on(end_of(source), None, proceed, promise)
    return future
