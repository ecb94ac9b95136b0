"""All that the package needs of CPython's private parts, each for want of a public way.

`test_cpython.py` checks each of them, and that no other module has any.
"""

import _signal  # type: ignore[import-not-found]
import _thread
import atexit
import concurrent.futures
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_threading: Any = threading


# `threading` has no way to list a thread that it did not start, other than as a nameless daemon.


class ForeignThread(threading.Thread):
    """Each change to the list is one atomic step, and takes no lock that finalization needs."""

    def enlist(self) -> None:
        _threading._active[self.ident] = self

    def unlist(self) -> None:
        del _threading._active[self.ident]

    def is_listed(self) -> bool:
        return _threading._active.get(self.ident) is self

    def _after_fork(self, new_ident: int | None = None) -> None:
        """From 3.13 the base class checks a handle here, which only its own threads have."""


def listed_thread() -> threading.Thread | None:
    """Unlike `current_thread`, this lists no thread that is not."""
    thread: threading.Thread | None = _threading._active.get(threading.get_ident())
    return thread


def renew_main_thread() -> None:
    """For the child of a fork."""
    _threading._main_thread = _threading._MainThread()


# Nothing public runs before the standard executors close, or tells what else will run at exit.


def wrap_thread_shutdown(wrap: Callable[[Callable[[], None]], Callable[[], None]]) -> None:
    _threading._shutdown = wrap(_threading._shutdown)


def shut_down_threads() -> None:
    _threading._shutdown()


def count_atexit_functions() -> int:
    return atexit._ncallbacks()


# `multiprocessing` documents no hook for the start or the end of a child.


def multiprocessing_exit_function() -> Callable[[], None] | None:
    """Return its `atexit` function, if it has one yet. That does nothing when it is run again."""
    return getattr(sys.modules.get("multiprocessing.util"), "_exit_function", None)


def add_multiprocessing_finalizer(finalize: Callable[[], None], priority: int) -> None:
    import multiprocessing.util

    multiprocessing.util.Finalize(None, finalize, exitpriority=priority)


def run_multiprocessing_finalizers() -> None:
    """They flush its queues. Unlike its exit function, this leaves a parent's children alone."""
    if util := sys.modules.get("multiprocessing.util"):
        util._run_finalizers()


def call_in_multiprocessing_children(function: Callable[[], None]) -> None:
    """It is for the forked ones, and lasts as long as `function` does."""
    if util := sys.modules.get("multiprocessing.util"):
        util.register_after_fork(function, lambda it: it())


def is_multiprocessing_child_starting() -> bool:
    """A spawned child imports its modules before it knows its parent."""
    process = sys.modules.get("multiprocessing.process")
    return process is not None and hasattr(process.current_process(), "_inheriting")


# A loop that is told to stop still runs the callbacks that are ready.


def call_first(loop: Any, callback: Callable[[], object]) -> None:
    """On a loop that is not asyncio's own, this is only `call_soon`."""
    loop.call_soon(callback)
    if ready := getattr(loop, "_ready", None):
        ready.rotate(1)


# A loop that keeps its own timers has no public way to run one.


def run_timer(timer: Any) -> None:
    if not timer.cancelled():
        timer._run()


# A future that a coroutine has yielded is marked, and cannot be awaited, until a task takes it.


def mark_as_yielded(future: Any, is_yielded: bool) -> None:
    future._asyncio_future_blocking = is_yielded


# Wrapping `signal.signal` would miss whoever has imported that by name.


def wrap_signal_setter(wrap: Callable[[Callable[..., object]], Callable[..., object]]) -> None:
    _signal.signal = wrap(_signal.signal)


# `concurrent.futures.wait` and asyncio take only the standard future, and read its fields.


class _Lock(_thread.RLock):  # type: ignore[misc]
    """In place of a standard future's `Condition`, which is half the cost of a small task."""

    __slots__ = ()

    def notify_all(self) -> None:
        """Nobody waits here: they wait in the runtime."""


class LightFuture(concurrent.futures.Future[T]):
    """A standard future whose `result` and `exception` are for when it is done."""

    _state = "PENDING"
    _result: T | None = None
    _exception: BaseException | None = None
    # Most futures get neither, and the collector would walk the lists. These two stay empty.
    _waits: list[Any] = []  # noqa: RUF012
    _done_callbacks: list[object] = []  # noqa: RUF012

    def __init__(self) -> None:
        self._condition = _Lock()  # type: ignore[assignment]

    @property
    def _waiters(self) -> list[Any]:  # type: ignore[override]
        """`wait` and `as_completed` add themselves here, and call no method of the future."""
        with self._condition:
            if self._waits is LightFuture._waits:
                self._waits = []
        is_over = self._state in ("FINISHED", "CANCELLED_AND_NOTIFIED")
        return self._waits if is_over else self._guard_waiters(self._waits)

    def add_done_callback(self, fn: Callable[[concurrent.futures.Future[T]], object]) -> None:
        with self._condition:
            if self._done_callbacks is LightFuture._done_callbacks:
                self._done_callbacks = []
        super().add_done_callback(fn)

    def set_result(self, result: T) -> None:
        with self._condition:
            if self._state == "RUNNING" and not (self._waits or self._done_callbacks):
                self._result = result
                self._state = "FINISHED"
                return
        super().set_result(result)

    def _has_succeeded(self) -> bool:
        """If so, `_result` may be read. It needs no lock, since the state is written last."""
        return self._state == "FINISHED" and self._exception is None

    def _guard_waiters(self, waiters: list[Any]) -> list[Any]:
        """Called for as long as they would have to wait."""
        return waiters

    def done(self) -> bool:
        # One read needs no lock, and each wait begins with this.
        return self._state not in ("PENDING", "RUNNING")

    def __repr__(self) -> str:
        if self._exception is None:
            return super().__repr__()
        # The base class would take a falsy exception for none.
        raised = type(self._exception).__name__
        return f"<{type(self).__name__} at {id(self):#x} state=finished raised {raised}>"

    def _before_callbacks(self) -> None:
        """Called when it is done, if it has any."""

    def _note_read(self) -> None:
        """Called when asyncio takes its outcome."""

    def _is_inside_standard_wait(self) -> bool:
        """That holds the lock while it looks for a failure, which it does not hand on."""
        return bool(self._condition._is_owned())  # type: ignore[attr-defined]

    def _invoke_callbacks(self) -> None:
        if self._done_callbacks:
            self._before_callbacks()
            super()._invoke_callbacks()  # type: ignore[misc]

    def _get_snapshot(self) -> Any:
        """From 3.15, asyncio calls this in place of `result` and `exception`."""
        self._note_read()
        return super()._get_snapshot()  # type: ignore[misc]


def is_callback_of_asyncio_wait(callback: object) -> bool:
    return getattr(callback, "__module__", None) == "asyncio.tasks"
