"""The end of the runtime: by `shutdown`, with the interpreter, and in the child of a fork.

An exit takes these steps:

1. Before `threading` closes the executors and joins the threads, the runtime drains.
2. The threads, and the `atexit` functions that are newer than this package, may go on using actors.
3. As in a shutdown, what they left is finished, and the actors stop.
4. The threads that they started meanwhile are joined.
5. `multiprocessing` closes its queues, and joins its children.
6. The gate closes, and the interpreter is finalized.
"""

import atexit
import contextlib
import functools
import gc
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import NoReturn

from . import _cpython, _loops, _native, _pool, _termination, _threads, _unread
from ._errors import Deadlock, Error, Timeout
from ._log import log, logger
from ._settings import Duration

# Above those of multiprocessing's queues and pools, which the actors may still be using.
_FINALIZER_PRIORITY = 20
_DEFAULT_GRACE = 3.0
# Bounded, since a `__del__` may never return.
_COLLECTION_WAIT = 1.0

_grace = _DEFAULT_GRACE
_atexit_count = 0
# Whether `multiprocessing` has an `atexit` function that runs after ours without being moved.
_is_multiprocessing_older = False


class _Exit:
    """How far this process is on its way out."""

    def __init__(self) -> None:
        self.has_begun = False
        # False once what is left has been waited for long enough, and nobody can add to it.
        self.should_drain = True
        self.has_finished = False
        self.is_in_finalizers = False
        # False if Ctrl-C ended the wait for the threads.
        self.has_joined = False


_exit = _Exit()


def shutdown(timeout: Duration | None = 3) -> None:
    """End the runtime for good, in every language: let the actors finish, and stop them all.

    After `timeout`, drop what is still queued and raise `Timeout`, naming the busy actors.
    """
    seconds = _native.to_seconds(timeout)
    # Inside an actor the runtime refuses, and then nothing should have been closed.
    if _native.current() is None:
        _loops.close_stalled_hosts()
    try:
        _native.shutdown(seconds)
    except Timeout:
        _exit.has_finished = True
        raise


def set_exit_grace(duration: Duration | None) -> None:
    """Set how long an exit waits while the actors make no progress. It is 3 s at first."""
    global _grace
    _grace = _native.to_seconds(duration)
    _native.set_exit_grace(_grace)


def _is_embedded() -> bool:
    # A program that embeds Python passes it no command line, and may go on using the runtime.
    return not sys.orig_argv


@contextlib.contextmanager
def _ending_at_interrupt() -> Iterator[None]:
    """After Ctrl-C, nothing more is waited for."""
    try:
        yield
    except BaseException:
        set_exit_grace(0)
        raise


def _drain() -> None:
    with _ending_at_interrupt(), contextlib.suppress(Error):
        try:
            _native.drain(_is_embedded())
        except Deadlock:
            _loops.close_stalled_hosts()
            _native.drain(_is_embedded())
        if _is_embedded():
            _wait_for_pools()


def _has_later_users() -> bool:
    return bool(_threads.others_to_wait_for()) or _cpython.count_atexit_functions() > _atexit_count


def _is_multiprocessing_child() -> bool:
    process = sys.modules.get("multiprocessing.process")
    return process is not None and process.parent_process() is not None


def _newer_multiprocessing_exit() -> Callable[[], None] | None:
    """Return its `atexit` function, if that would run before ours, or has come too late to run."""
    # In a child, a finalizer stops the actors, and our `atexit` function may never run.
    if _is_multiprocessing_older or _is_multiprocessing_child():
        return None
    return _cpython.multiprocessing_exit_function()


def _postpone_multiprocessing() -> None:
    """The actors may use its queues and start its processes until they have stopped."""
    exit_function = _newer_multiprocessing_exit()
    if exit_function and _native.has_actors():
        atexit.unregister(exit_function)


def _drain_early() -> None:
    global _atexit_count
    if _exit.has_begun or _exit.has_finished:
        return
    _exit.has_begun = True
    has_multiprocessing = _cpython.multiprocessing_exit_function() is not None
    if has_multiprocessing and not _is_multiprocessing_older and _native.has_actors():
        _atexit_count += 1
    if not _has_later_users():
        _loops.close_stalled_hosts()
    elif _grace > _DEFAULT_GRACE:
        # A call may be waiting for one of those users, and the next drain has the whole grace.
        _native.set_exit_grace(_DEFAULT_GRACE)
    began = time.monotonic()
    try:
        _drain()
        has_waited = time.monotonic() - began >= min(_grace, _DEFAULT_GRACE)
        _exit.should_drain = _has_later_users() or not has_waited
    finally:
        _native.set_exit_grace(_grace)
    if _has_later_users() or _native.has_actors():
        _loops.replace_default_executors()


def _finish() -> None:
    """The runtime logs what is cut off."""
    if _exit.has_finished:
        return
    _exit.has_finished = True
    _loops.close_stalled_hosts()
    try:
        with _ending_at_interrupt():
            _stop_actors(drains=_exit.should_drain)
    except BaseException:
        _stop_actors(drains=False)
        raise


def _stop_actors(*, drains: bool) -> None:
    with contextlib.suppress(Error):
        if _is_embedded() and drains:
            _wait_for_pools()
    with contextlib.suppress(Error):
        _native.finish(_is_embedded(), drains)
    if _is_embedded():
        _close_pools(drains=drains)
        _loops.close_all_hosts(_grace if drains else 0)


def _wait_for_pools() -> None:
    """Raise `Timeout` once a pool has started none of its tasks for the grace."""
    for pool in list(_pool.live_pools):
        backlog = sys.maxsize
        while (left := pool.queued_count) < backlog and not pool.wait(_grace):
            backlog = left
        if left >= backlog:
            raise Timeout(f"{pool!r} is still busy")


def _close_pools(*, drains: bool) -> None:
    with contextlib.suppress(Error):
        if drains:
            _wait_for_pools()
    for pool in list(_pool.live_pools):
        with contextlib.suppress(Error):  # It is inherited.
            if not pool.wait(0):
                logger.warning("the interpreter is exiting, and %r is still busy", pool)
            pool.shutdown(wait=False, cancel_futures=True)


def _finish_and_join() -> None:
    try:
        _finish()
        if _exit.has_joined:
            _threads.join_after_actors()
    finally:
        _unread.report_all()


def _at_exit() -> None:
    try:
        _finish_and_join()
    finally:
        try:
            if exit_function := _newer_multiprocessing_exit():
                exit_function()
            _termination.flush_if_armed()
        finally:
            _native.close_gate()
            if sys.version_info < (3, 12):
                _end_collections()


def _end_collections() -> None:
    """Up to 3.11 any allocation may run a `__del__`, and `shim.c` cannot guard them all."""
    gc.set_threshold(0)
    deadline = time.monotonic() + _COLLECTION_WAIT
    # Collecting does nothing while another thread is at it.
    counts = gc.get_stats()
    gc.collect(0)
    while gc.get_stats() == counts and time.monotonic() < deadline:
        time.sleep(0.001)


def _around(join_threads: Callable[[], None]) -> Callable[[], None]:
    """`threading`'s own exit hooks run newest first, so ours could come after the executors'."""

    @functools.wraps(join_threads)
    def drain_and_join() -> None:
        try:
            _drain_early()
            with _threads.joining(_grace):
                join_threads()
        finally:
            _postpone_multiprocessing()
        _exit.has_joined = True
        if _exit.is_in_finalizers:
            _finish_and_join()

    return drain_and_join


def _finish_with_worker_process() -> None:
    """A multiprocessing child closes its queues before `atexit`, which a forked one skips."""
    _cpython.add_multiprocessing_finalizer(_finish_worker_process, _FINALIZER_PRIORITY)


def _finish_worker_process() -> None:
    import multiprocessing

    _exit.is_in_finalizers = True
    # Up to 3.12 the threads are joined only after the finalizers, and after the daemon processes
    # have been ended, which one of them may be waiting for. The actors then stop at that join.
    has_threads = bool(_threads.others_to_wait_for())
    if has_threads and (multiprocessing.active_children() or not _native.has_actors()):
        _drain_early()
    else:
        _cpython.shut_down_threads()


def _watch_for_worker_process() -> None:
    # One that is starting drops the finalizers that it has now.
    _cpython.call_in_multiprocessing_children(_finish_with_worker_process)


def _after_fork() -> None:
    global _exit
    _exit = _Exit()
    _native.forget_parent()
    _threads.forget_parent()
    _loops.forget_parent()
    _termination.forget_parent()
    _unread.forget_parent()
    _watch_for_worker_process()


def _report_leaving(failure: BaseException | None) -> int:
    """Print what Python would at the end of a program, and return its exit status."""
    if isinstance(failure, SystemExit):
        if isinstance(failure.code, int | None):
            return failure.code or 0
        print(failure.code, file=sys.stderr)
        return 1
    if failure is not None and not isinstance(failure, StopIteration):
        sys.excepthook(type(failure), failure, failure.__traceback__)
    logger.warning(
        "the child of a fork has left the actor's call or the task that forked, and so it ends; "
        "it should call os.exec*, sys.exit or os._exit there"
    )
    return 1


def _end_child(failure: BaseException | None) -> NoReturn:
    """End as a `multiprocessing` child does, since all that comes next is the parent's work."""
    status = 1
    try:
        status = _report_leaving(failure)
        _cpython.shut_down_threads()
        _finish_and_join()
        _cpython.run_multiprocessing_finalizers()
    finally:
        _termination.flush_streams()
        os._exit(status & 0xFF)


def install_hooks() -> None:
    global _atexit_count, _is_multiprocessing_older
    _native.set_log_handler(log)
    _native.set_child_exit(_end_child)
    atexit.register(_at_exit)
    _atexit_count = _cpython.count_atexit_functions()
    _is_multiprocessing_older = _cpython.multiprocessing_exit_function() is not None
    _cpython.wrap_thread_shutdown(_around)
    os.register_at_fork(
        before=_native.begin_fork, after_in_parent=_native.end_fork, after_in_child=_after_fork
    )
    os.register_at_fork(before=_loops.note_fork)
    _watch_for_worker_process()
    if _is_multiprocessing_child() or _cpython.is_multiprocessing_child_starting():
        _finish_with_worker_process()
