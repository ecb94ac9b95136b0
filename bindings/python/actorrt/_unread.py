"""The failures that nobody has read. The runtime keeps all but those of pools' tasks."""

from __future__ import annotations

import contextlib
import functools
import sys
import weakref
from typing import Any

from . import _native
from ._log import exc_info, logger

# In the order in which they failed.
_failures: dict[weakref.ref[Failure], None] = {}


class Failure:
    """It is logged when it is destroyed. Only the futures that fail pay for a `__del__`."""

    def __init__(self, exception: BaseException, function: object, pool: str) -> None:
        self._unread = [(exception, _name_of(function), pool)]
        self._scope = _native.Scope.current()
        _failures[weakref.ref(self, _failures.pop)] = None

    def mark_read(self) -> None:
        self._unread.clear()

    def report(self) -> None:
        try:
            exception, function, pool = self._unread.pop()
        except IndexError:
            return
        message = "nobody read the failure of %s, a task of the pool %r"
        logger.error(message, function, pool, exc_info=exc_info(exception))
        if self._scope:
            self._scope.report(exception)

    __del__ = report


def _name_of(function: Any) -> str:
    """Not its `repr`, which may be huge, or fail."""
    while type(function) is functools.partial:
        function = function.func
    with contextlib.suppress(Exception):  # It has no name, or a `__getattr__` that fails.
        return str(function.__qualname__)
    return type(function).__qualname__


def _living() -> list[Failure]:
    return [failure for watch in _failures.copy() if (failure := watch())]


def report_all() -> None:
    """For the end of the process, which destroys its objects too late for `logging`, or never."""
    for failure in _living():
        failure.report()
    # A program that embeds Python has no command line, and may yet read its own futures.
    _native.report_unread(only_python=not sys.orig_argv)


def forget_parent() -> None:
    for failure in _living():
        failure.mark_read()
