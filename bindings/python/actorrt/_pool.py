"""Threads for work that blocks or takes long."""

from __future__ import annotations

import concurrent.futures
import contextlib
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar

from . import _native, _queues, _settings
from ._errors import Error, Inherited, Timeout
from ._pool_future import PoolFuture
from ._settings import Duration
from ._thread_hooks import ThreadHook, ThreadHooks

P = ParamSpec("P")
T = TypeVar("T")

# In the order of `actorrt_growth`.
_GROWTHS = ("eager", "when_full")

# For the exit of an embedding host, which stops only what Python has made.
live_pools: weakref.WeakSet[ThreadPool] = weakref.WeakSet()


class _Settings(NamedTuple):
    min_threads: int
    max_threads: int
    queue_size: int | None
    delay_queue_size: int | None
    keep_alive: Duration | None
    scale_out: Duration | None
    growth: str

    def native(self) -> tuple[int, int, int, int, float, float, int]:
        return (
            _settings.count("min_threads", self.min_threads),
            _settings.count("max_threads", self.max_threads),
            _settings.bound("queue_size", self.queue_size),
            _settings.bound("delay_queue_size", self.delay_queue_size),
            _native.to_seconds(self.keep_alive),
            _native.to_seconds(self.scale_out),
            _settings.choice("growth", self.growth, _GROWTHS),
        )


class ThreadPool(concurrent.futures.Executor):
    """An executor that grows from `min_threads` to `max_threads`, by default the CPUs plus one.

    A thread above the minimum retires when it has been idle for `keep_alive`. With `queue_size`
    tasks waiting, or `delay_queue_size` delayed ones, a submit waits; `None` is no bound. From an
    actor or a running asyncio loop it waits inside its future, unless it has a timeout.

    `on_thread_start` and `on_thread_stop` run first and last on each thread. An exception of either
    is logged, and the thread goes on.
    """

    def __init__(
        self,
        *,
        min_threads: int = 1,
        max_threads: int | None = None,
        queue_size: int | None = 1000,
        delay_queue_size: int | None = 1000,
        keep_alive: Duration | None = 10,
        scale_out: Duration | None = 0.3,
        growth: Literal["eager", "when_full"] = "eager",
        order: Literal["mixed", "fifo", "priority", "delay"] = "mixed",
        queue: _queues.TaskQueue | None = None,
        name: str = "actorrt-pool",
        start: bool = True,
        on_thread_start: ThreadHook | None = None,
        on_thread_stop: ThreadHook | None = None,
    ) -> None:
        if max_threads is None:
            max_threads = max(
                _native.default_max_threads(), _settings.count("min_threads", min_threads)
            )
        self._name = name
        self._configuring = threading.RLock()
        self._settings = _Settings(
            min_threads, max_threads, queue_size, delay_queue_size, keep_alive, scale_out, growth
        )
        self._pool = _native.Pool(
            self._settings.native(),
            name,
            _settings.choice("order", order, _queues.ORDERS),
            None if queue is None else _queues.plugged(queue),
            ThreadHooks.of(on_thread_start, on_thread_stop),
        )
        live_pools.add(self)
        if start:
            self.start()

    def start(self) -> None:
        """Let a pool that was made with `start=False` run its tasks."""
        self._pool.start()

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> PoolFuture[T]:
        """Queue `fn(*args, **kwargs)`, and return a standard future that can also be awaited."""
        return self._submit(PoolFuture(self._name, fn, args, kwargs), 0.0, 0, None)

    def submit_after(
        self, delay: Duration, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> PoolFuture[T]:
        """Like `submit`, but it starts no sooner than `delay` from now."""
        return self.schedule(fn, args, kwargs, delay=delay)

    def schedule(
        self,
        fn: Callable[..., T],
        args: Iterable[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
        *,
        delay: Duration = 0,
        priority: int = 0,
        timeout: Duration | None = None,
    ) -> PoolFuture[T]:
        """Like `submit`, with a delay, a priority, or a timeout on the wait for room."""
        future = PoolFuture(self._name, fn, tuple(args), dict(kwargs or {}))
        # To the runtime, `None` is for ever.
        return self._submit(future, 0.0 if delay is None else delay, priority, timeout)

    def _submit(
        self, future: PoolFuture[T], delay: Duration, priority: int, timeout: Duration | None
    ) -> PoolFuture[T]:
        try:
            future._ended = self._pool.submit(future, delay, priority, timeout)
        except Error:
            if not _queues.failed_push.exceptions:
                raise
        else:
            return future
        raise _queues.failed_push.exceptions.pop()

    def wait(self, timeout: Duration | None = None) -> bool:
        """Wait until no task is queued, delayed or running. Return false on a timeout."""
        try:
            self._pool.wait(timeout)
        except Timeout:
            return False
        return True

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Refuse new tasks. Run the accepted ones, each when it is due, or else cancel them."""
        stopped = self._pool.stop(bool(cancel_futures))
        if wait:
            stopped.result()

    def __exit__(self, *_: object) -> None:
        # The child of a fork leaves the parent's pool alone.
        with contextlib.suppress(Inherited):
            self.shutdown()

    @property
    def settings(self) -> dict[str, Any]:
        """Those that `configure` can change."""
        return self._settings._asdict()

    def configure(self, **changes: Any) -> None:
        """Change the threads, the queue sizes, the two times or the growth, by their keywords."""
        if unknown := changes.keys() - self._settings._fields:
            raise TypeError(f"{min(unknown)!r} is not a setting that can be changed")
        with self._configuring:
            settings = self._settings._replace(**changes)
            self._pool.configure(settings.native())
            self._settings = settings

    @property
    def thread_count(self) -> int:
        """How many threads it has, busy or idle."""
        return self._pool.sizes()[0]

    @property
    def queued_count(self) -> int:
        """How many tasks with no delay have yet to start."""
        return self._pool.sizes()[1]

    @property
    def delayed_count(self) -> int:
        """How many delayed tasks have yet to start."""
        return self._pool.sizes()[2]
