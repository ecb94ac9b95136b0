"""SIGTERM with its default action: the actors finish, and the process then dies by the signal.

The handler is the runtime's, so it needs neither the main thread nor the GIL. To the `signal`
module the action is still the default one.
"""

import contextlib
import functools
import logging
import signal
import sys
from collections.abc import Callable

from . import _cpython, _loops, _native, _unread

is_armed = False
_is_following_handlers = False


def arm() -> None:
    """For the first actor of a process."""
    global is_armed, _is_following_handlers
    is_armed = True
    if not sys.orig_argv:
        return  # The signals are the business of the program that embeds Python.
    if not _is_following_handlers:
        _is_following_handlers = True
        _cpython.wrap_signal_setter(_rearming)
    rearm()


def rearm() -> None:
    """Do nothing unless the action is the default one."""
    if is_armed and sys.orig_argv:
        _native.finish_on_sigterm(_loops.close_stalled_hosts, _flush)


def _rearming(set_handler: Callable[..., object]) -> Callable[..., object]:
    """A server restores the default action when it is done, and may then raise the signal again."""

    @functools.wraps(set_handler)
    def set_and_rearm(number: int, handler: object, /) -> object:
        previous = set_handler(number, handler)
        if number == signal.SIGTERM:
            rearm()
        return previous

    return set_and_rearm


def _flush() -> None:
    """Death by a signal skips the flushes of a normal exit."""
    _unread.report_all()
    flush_streams()
    logging.shutdown()


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # It is closed or gone.
            stream.flush()


def flush_if_armed() -> None:
    """For an exit, which the signal may overtake once the gate has closed."""
    if is_armed:
        flush_streams()


def forget_parent() -> None:
    global is_armed
    is_armed = False
