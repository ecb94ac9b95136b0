"""The end of the runtime: by `shutdown`, with the interpreter, and in the child of a fork."""

import atexit
import contextlib
import gc
import os
import sys
import time

from . import _loops, _native
from ._errors import Error, Timeout
from ._log import logger
from ._settings import Duration

# Above those of multiprocessing's queues and pools, which the actors may still be using.
_FINALIZER_PRIORITY = 20

_exit_grace = 3.0


def shutdown(timeout: Duration | None = 3) -> None:
    """End the runtime for good, in every language: let the actors finish, and stop them all.

    After `timeout`, drop what is still queued and raise `Timeout`, naming the busy actors.
    """
    seconds = _native.to_seconds(timeout)
    # Inside an actor the runtime refuses, and then nothing should have been closed.
    if _native.current() is None:
        _loops.close_stalled_hosts()
    _native.shutdown(seconds)


def set_exit_grace(duration: Duration | None) -> None:
    """Set how long the actors get to finish when the interpreter exits. It is 3 s at first."""
    global _exit_grace
    _exit_grace = _native.to_seconds(duration)


def _stop_python_actors() -> None:
    deadline = time.monotonic() + _exit_grace
    _loops.close_stalled_hosts()
    stopping = []
    for resident in gc.get_objects():
        if type(resident) is _native.Resident:
            with contextlib.suppress(Error):
                stopping.append((resident.proxy, _native.stop(resident.proxy)))
    for actor, stopped in stopping:
        try:
            stopped.exception(deadline - time.monotonic())
        except Timeout:
            logger.warning("the interpreter is exiting, and %r is still busy", actor)
            _native.kill(actor)


def _at_exit() -> None:
    try:
        # A program that embeds Python passes it no command line, and may go on using the runtime.
        if sys.orig_argv:
            shutdown(_exit_grace)
        else:
            _stop_python_actors()
    except Error:
        pass  # The runtime has logged what was cut off.
    finally:
        _native.close_gate()


def _finish_with_worker_process(_: object = None) -> None:
    """A forked multiprocessing child ends by `os._exit`, which calls nothing of `atexit`'s."""
    import multiprocessing.util

    multiprocessing.util.Finalize(None, _finish_actors, exitpriority=_FINALIZER_PRIORITY)


def _finish_actors() -> None:
    with contextlib.suppress(Error):
        shutdown(_exit_grace)


def _after_fork() -> None:
    _native.forget_parent()
    _loops.forget_parent()
    # Such a child is about to drop the finalizers that it has now.
    if util := sys.modules.get("multiprocessing.util"):
        util.register_after_fork(_after_fork, _finish_with_worker_process)


def install_hooks() -> None:
    atexit.register(_at_exit)
    os.register_at_fork(after_in_child=_after_fork)
    if (process := sys.modules.get("multiprocessing.process")) and process.parent_process():
        _finish_with_worker_process()
    elif util := sys.modules.get("multiprocessing.util"):
        util.register_after_fork(_after_fork, _finish_with_worker_process)
