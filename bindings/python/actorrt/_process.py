"""The end of the runtime: by `shutdown`, with the interpreter, and in the child of a fork."""

import atexit
import contextlib
import gc
import os
import sys
import threading
import time
import types
import weakref

from . import _loops, _native
from ._errors import Error, Timeout
from ._log import logger
from ._pool import ThreadPool
from ._settings import Duration

# Above those of multiprocessing's queues and pools, which the actors may still be using.
_FINALIZER_PRIORITY = 20
# Bounded, since a `__del__` may never return.
_COLLECTION_WAIT = 1.0

_exit_grace = 3.0
# Whether a shutdown has timed out, so that the exit need not wait for the same actors again.
_has_given_up = False


def shutdown(timeout: Duration | None = 3) -> None:
    """End the runtime for good, in every language: let the actors finish, and stop them all.

    After `timeout`, drop what is still queued and raise `Timeout`, naming the busy actors.
    """
    global _has_given_up
    seconds = _native.to_seconds(timeout)
    # Inside an actor the runtime refuses, and then nothing should have been closed.
    if _native.current() is None:
        _loops.close_stalled_hosts()
    try:
        _native.shutdown(seconds)
    except Timeout:
        _has_given_up = True
        raise


def set_exit_grace(duration: Duration | None) -> None:
    """Set how long the actors get to finish when the interpreter exits. It is 3 s at first."""
    global _exit_grace
    _exit_grace = _native.to_seconds(duration)


def _stop_python_side() -> None:
    deadline = time.monotonic() + _exit_grace
    _loops.close_stalled_hosts()
    stopping, pools = [], []
    for found in gc.get_objects():
        if type(found) is _native.Resident:
            with contextlib.suppress(Error):
                stopping.append((found.proxy, _native.stop(found.proxy)))
        elif issubclass(type(found), ThreadPool):
            pools.append(found)
    for actor, stopped in stopping:
        try:
            stopped.exception(deadline - time.monotonic())
        except Timeout:
            logger.warning("the interpreter is exiting, and %r is still busy", actor)
            _native.kill(actor)
    for pool in pools:
        with contextlib.suppress(Error, AttributeError):  # It is inherited, or was never made.
            if not pool.wait(deadline - time.monotonic()):
                logger.warning("the interpreter is exiting, and %r is still busy", pool)
            pool.shutdown(wait=False, cancel_futures=True)
    _loops.close_all_hosts(deadline)


def _finish_actors() -> None:
    # The runtime logs what is cut off.
    with contextlib.suppress(Error):
        if not _has_given_up:
            shutdown(_exit_grace)


def _end_collections() -> None:
    """Up to 3.11 any allocation may run a `__del__`, and `shim.c` cannot guard them all."""
    gc.set_threshold(0)
    deadline = time.monotonic() + _COLLECTION_WAIT
    # Collecting does nothing while another thread is at it.
    counts = gc.get_stats()
    gc.collect(0)
    while gc.get_stats() == counts and time.monotonic() < deadline:
        time.sleep(0.001)


def _stop_tracking_workers() -> None:
    """From 3.13, `threading` tracks each worker that has called `current_thread`, under two locks.

    Finalization takes both, and would wait for ever if it had halted a thread that holds one.
    """
    internals = vars(threading)
    if not internals.keys() >= {"_DeleteDummyThreadOnDel", "_thread_local_info"}:
        return
    internals["_DeleteDummyThreadOnDel"].__del__ = lambda _: None
    # The other lock is inside this `local`, which lives on while any thread is using it.
    tracked = weakref.ref(internals["_thread_local_info"])
    internals["_thread_local_info"] = types.SimpleNamespace()
    for pause in (0, 0.001, 0.01, 0.1):
        if tracked() is None:
            return
        time.sleep(pause)
        gc.collect()  # Without a GIL, nothing else frees it.


def _at_exit() -> None:
    try:
        # A program that embeds Python passes it no command line, and may go on using the runtime.
        if sys.orig_argv:
            _finish_actors()
        else:
            _stop_python_side()
    finally:
        _native.close_gate()
        if sys.version_info < (3, 12):
            _end_collections()
        _stop_tracking_workers()


def _finish_with_worker_process(_: object = None) -> None:
    """A multiprocessing child closes its queues before `atexit`, which a forked one skips."""
    import multiprocessing.util

    multiprocessing.util.Finalize(None, _finish_worker_process, exitpriority=_FINALIZER_PRIORITY)


def _finish_worker_process() -> None:
    # Unlike the interpreter, multiprocessing waits for the threads only after its finalizers.
    threading._shutdown()  # type: ignore[attr-defined]
    _finish_actors()


def _watch_for_worker_process() -> None:
    # One that is starting drops the finalizers that it has now.
    if util := sys.modules.get("multiprocessing.util"):
        util.register_after_fork(_after_fork, _finish_with_worker_process)


def _after_fork() -> None:
    global _has_given_up
    _has_given_up = False
    _native.forget_parent()
    _loops.forget_parent()
    _watch_for_worker_process()


def install_hooks() -> None:
    atexit.register(_at_exit)
    os.register_at_fork(after_in_child=_after_fork)
    _watch_for_worker_process()
    # A spawned child imports its modules before it knows its parent.
    if (process := sys.modules.get("multiprocessing.process")) and (
        process.parent_process() or hasattr(process.current_process(), "_inheriting")
    ):
        _finish_with_worker_process()
