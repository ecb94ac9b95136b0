"""Keeping the runtime's threads out of the way of the interpreter's finalization."""

import gc
import sys
import time

from . import _native

# Bounded, since a `__del__` may never return.
_COLLECTION_WAIT = 1.0


def prepare() -> None:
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
