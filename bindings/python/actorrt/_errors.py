"""The exceptions, and their translation to and from the runtime's statuses."""

import builtins
import concurrent.futures
import queue
import sys
from typing import NoReturn

from . import _native


class Error(Exception):
    """The base of every exception that the runtime raises."""


class InvalidArgument(Error, ValueError):
    """An argument can never work, or the call cannot be made from here."""


if sys.version_info >= (3, 11):
    _StandardTimeout = TimeoutError
else:

    class _StandardTimeout(TimeoutError, concurrent.futures.TimeoutError):
        """The two were not yet the same."""


class Timeout(Error, _StandardTimeout):
    """The deadline came first."""


class Closed(Error, RuntimeError):
    """The receiver has stopped or is gone, or the runtime has shut down."""


class Full(Error, queue.Full):
    """There is no room."""


class Cancelled(Error, concurrent.futures.CancelledError):
    """The future was cancelled."""


class Deadlock(Error, RuntimeError):
    """The wait could never end."""


class NotFound(Error, KeyError):
    """Nothing has that name."""

    def __str__(self) -> str:
        # `KeyError` would put the message in quotes.
        return Exception.__str__(self)


class Exhausted(Error, RuntimeError):
    """Memory, a thread or a descriptor could not be had."""


class Inherited(Error, RuntimeError):
    """The object belongs to the process that this one was forked from."""


class ConnectionFailed(Error, ConnectionError):
    """A connection could not be made or was lost, or an address is in use."""


class AccessDenied(Error, PermissionError):
    """The system denied access."""


class RemoteError(Error):
    """An actor in another language failed."""

    def __init__(self, type_name: str, message: str) -> None:
        super().__init__(type_name, message)
        self.type_name = type_name
        self.message = message

    def __str__(self) -> str:
        return f"{self.type_name}: {self.message}" if self.type_name else self.message


class NoRoom(Full, Timeout):
    """A send's timeout ran out, which is both."""


def abort(exception: BaseException | type[BaseException]) -> NoReturn:
    """Raise `exception`, so that it fails the running call and leaves the actor unharmed.

    That holds whatever the actor's `on_error`. The caller, or else `caught_exception`, gets it.
    """
    raised: object = exception() if isinstance(exception, type) else exception
    if not isinstance(raised, BaseException):
        raise TypeError(f"abort needs an exception, not {exception!r}")
    _native.mark_abort(raised)
    try:
        raise raised
    finally:
        del exception, raised  # Its traceback leads here.


# The numbers are those of `actorrt_status`, and `NO_ROOM` in the native module.
_FAILED = 14
_NO_ROOM = 2**32 - 1
_CLASSES: dict[int, type[Error]] = {
    1: InvalidArgument,
    2: Timeout,
    3: Closed,
    4: Full,
    5: Cancelled,
    6: Deadlock,
    7: NotFound,
    8: Exhausted,
    10: Inherited,
    12: ConnectionFailed,
    13: AccessDenied,
}
_STATUSES: dict[type, int] = {cls: status for status, cls in _CLASSES.items()} | {NoRoom: 4}


def to_exception(status: int, type_name: str, message: str) -> Error:
    if status == _FAILED:
        return RemoteError(type_name, message)
    return NoRoom(message) if status == _NO_ROOM else _CLASSES.get(status, Error)(message)


def describe_exception(exception: BaseException) -> tuple[int, str, str]:
    """Return the status, the type's name and the message that other languages see."""
    if isinstance(exception, RemoteError):
        return _FAILED, c_text(exception.type_name), c_text(exception.message)
    try:
        message = c_text(str(exception))
    except Exception:
        message = "<exception str() failed>"
    cls = type(exception)
    if cls in _STATUSES:
        return _STATUSES[cls], "", message
    name = f"{cls.__module__}.{cls.__qualname__}".removeprefix("builtins.")
    return _FAILED, c_text(name), message


def _ungroup(exception: BaseException) -> tuple[BaseException, ...]:
    if sys.version_info >= (3, 11) and isinstance(exception, builtins.BaseExceptionGroup):
        return tuple(exception.exceptions)
    return ()


_native.set_error_translator(to_exception, describe_exception, _ungroup)


def without_catcher(failure: BaseException) -> BaseException:
    """Drop the first frame of the traceback, which is the package's own."""
    return failure.with_traceback(failure.__traceback__ and failure.__traceback__.tb_next)


def c_text(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", r"\x00")
