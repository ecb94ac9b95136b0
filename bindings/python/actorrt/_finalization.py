"""Keeping the runtime's threads out of the way of the interpreter's finalization."""

import gc
import sys
import threading
import time
import types
import weakref

from . import _native

# Bounded, since a `__del__` may never return.
_COLLECTION_WAIT = 1.0


def prepare() -> None:
    _native.close_gate()
    if sys.version_info < (3, 12):
        _end_collections()
    _stop_tracking_workers()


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
