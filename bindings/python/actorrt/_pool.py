"""Threads for work that blocks or takes long."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import operator
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar

from . import _native, _queues, _settings
from ._errors import Error, Inherited, InvalidArgument, Timeout
from ._pool_future import Origin, PoolFuture
from ._pool_map import map_buffered
from ._settings import Duration
from ._thread_hooks import ThreadHook, ThreadHooks, check_hook

P = ParamSpec("P")
T = TypeVar("T")

# In the order of `actorrt_growth`.
_GROWTHS = ("eager", "when_full")

# How long a submit waits for a thread to start, at most.
_THREAD_START = 0.05
# Stands for a setting that was left out, where `None` means something.
_DEFAULT: Any = object()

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

    def updated(self, max_threads: int | None, **given: Any) -> _Settings:
        settings = self._replace(**{key: it for key, it in given.items() if it is not _DEFAULT})
        if max_threads is None:
            max_threads = max(
                self.max_threads, _settings.count("min_threads", settings.min_threads)
            )
        return settings._replace(max_threads=max_threads)


def _default_settings(is_standard: bool) -> _Settings:
    ours = _Settings(1, _native.default_max_threads(), 1000, 1000, 10, 0.3, "eager")
    if not is_standard:
        return ours
    # Code for the standard executor counts on a submit that never waits, on threads that last, and
    # on their maximum. Ours is the CPUs plus one, and its is the CPUs plus four.
    most = min(32, ours.max_threads + 3)
    return ours._replace(
        min_threads=0, max_threads=most, queue_size=None, keep_alive=None, scale_out=None
    )


class ThreadPool(concurrent.futures.Executor):
    """An executor that grows from `min_threads` to `max_threads`, by default the CPUs plus one.

    A thread above the minimum retires when it has been idle for `keep_alive`. With `queue_size`
    tasks waiting, or `delay_queue_size` delayed ones, a submit waits; `None` is no bound. From an
    actor or a running asyncio loop it waits inside its future, unless it has a timeout.

    `on_thread_start` and `on_thread_stop` run first and last on each thread. An exception of either
    is logged, and the thread goes on.

    The first four parameters are those of `ThreadPoolExecutor`. Given any of them, it takes that
    one's defaults too: no bound, and threads that start on demand and then stay. Otherwise
    `min_threads` is 1, `queue_size` 1000, `keep_alive` 10 s and `scale_out` 0.3 s.
    """

    def __init__(
        self,
        max_workers: int | None = _DEFAULT,
        thread_name_prefix: str = _DEFAULT,
        initializer: Callable[..., object] | None = _DEFAULT,
        initargs: Iterable[Any] = (),
        *,
        min_threads: int = _DEFAULT,
        max_threads: int | None = None,
        queue_size: int | None = _DEFAULT,
        delay_queue_size: int | None = 1000,
        keep_alive: Duration | None = _DEFAULT,
        scale_out: Duration | None = _DEFAULT,
        growth: Literal["eager", "when_full"] = "eager",
        order: Literal["mixed", "fifo", "priority", "delay"] = "mixed",
        queue: _queues.TaskQueue | None = None,
        name: str = _DEFAULT,
        start: bool = True,
        on_thread_start: ThreadHook | None = None,
        on_thread_stop: ThreadHook | None = None,
    ) -> None:
        standard: list[Any] = [max_workers, thread_name_prefix, initializer]
        is_standard = any(it is not _DEFAULT for it in standard)
        max_workers, prefix, initializer = (None if it is _DEFAULT else it for it in standard)
        for pair, are_both_given in {
            "max_workers and max_threads": max_workers is not None and max_threads is not None,
            "thread_name_prefix and name": bool(prefix) and name is not _DEFAULT,
            "initializer and on_thread_start": None not in (initializer, on_thread_start),
        }.items():
            if are_both_given:
                raise TypeError(f"{pair} are for the same thing: give only one")
        if max_workers is not None:
            max_threads = operator.index(max_workers)
            if max_threads < 1:
                raise InvalidArgument(f"max_workers must be greater than 0, not {max_workers!r}")
        self._settings = _default_settings(is_standard).updated(
            min_threads=min_threads,
            max_threads=max_threads,
            queue_size=queue_size,
            delay_queue_size=delay_queue_size,
            keep_alive=keep_alive,
            scale_out=scale_out,
            growth=growth,
        )
        self._origin = Origin(prefix or ("actorrt-pool" if name is _DEFAULT else name))
        if initializer is not None:
            check_hook("initializer", initializer)
            on_thread_start = self._origin.initializing(functools.partial(initializer, *initargs))
        self._awaits_first_thread = is_standard and initializer is None
        self._configuring = threading.RLock()
        self._pool = _native.Pool(
            self._settings.native(),
            self._origin.name,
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
        future = self._submit(PoolFuture(self._origin, fn, args, kwargs), 0.0, 0, None)
        if self._awaits_first_thread:
            self._await_first_thread()
        return future

    def _await_first_thread(self) -> None:
        """As in the standard executor, the first task has begun by the time of a shutdown.

        A new thread needs the GIL, which its submitter might otherwise keep until then.
        """
        self._awaits_first_thread = False
        deadline = time.monotonic() + _THREAD_START
        while self.queued_count and self.thread_count and time.monotonic() < deadline:
            time.sleep(_THREAD_START / 500)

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
        future = PoolFuture(self._origin, fn, tuple(args), dict(kwargs or {}))
        # To the runtime, `None` is for ever.
        return self._submit(future, 0.0 if delay is None else delay, priority, timeout)

    def _submit(
        self, future: PoolFuture[T], delay: Duration, priority: int, timeout: Duration | None
    ) -> PoolFuture[T]:
        self._origin.check()
        try:
            future._ended = self._pool.submit(future, delay, priority, timeout)
        except Error:
            if not _queues.failed_push.exceptions:
                raise
        else:
            return future
        raise _queues.failed_push.exceptions.pop()

    def map(
        self,
        fn: Callable[..., T],
        *iterables: Iterable[Any],
        timeout: Duration | None = None,
        chunksize: int = 1,
        buffersize: int | None = None,
    ) -> Iterator[T]:
        """Return an iterator over the results of `fn`, in order. `chunksize` has no effect.

        With a `buffersize`, it reads the arguments only that far ahead of the results.
        """
        if buffersize is None:
            seconds = None if timeout is None else _native.to_seconds(timeout)
            return super().map(fn, *iterables, timeout=seconds)
        return map_buffered(lambda args: self.submit(fn, *args), iterables, timeout, buffersize)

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
