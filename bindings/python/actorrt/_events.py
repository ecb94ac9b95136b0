"""What an event loop tells its callbacks, and how they are called."""

import contextvars
import enum
from collections.abc import Callable, Coroutine
from typing import Any, NamedTuple

from . import _inside, _settings
from ._calls import from_inside
from ._log import log_failure
from ._native import ActorCell, report_unheard, run_in

# The numbers of these three are those of the C API.


class Ready(enum.IntFlag):
    """What a descriptor is watched for, or is ready for. An error or a hang-up counts as either."""

    READ = 1
    WRITE = 2


class Change(enum.Enum):
    """What has become of a path. After an `OVERFLOW`, some changes are untold."""

    CREATED = 0
    CHANGED = 1
    REMOVED = 2
    OVERFLOW = 3


class DisconnectReason(enum.Enum):
    """Why a stream ended."""

    CLOSED = 0
    PEER_CLOSED = 1
    CONNECT_FAILED = 2
    LOST = 3
    TIMED_OUT = 4
    FRAME_TOO_LARGE = 5
    BAD_FRAME = 6
    TLS_FAILED = 7


class PathEvent(NamedTuple):
    """A change to a watched path."""

    change: Change
    path: str
    """The watched path, with an entry's name after it if the change is to that."""


class Disconnect(NamedTuple):
    """How a stream ended."""

    reason: DisconnectReason
    message: str
    errno: int
    """The system's, or 0."""
    unsent: int
    """How many written bytes were never sent."""


class Handler:
    """A callback, and what turns an event's fields into its arguments."""

    __slots__ = ("arguments", "callback")

    def __init__(
        self,
        callback: Callable[..., object],
        arguments: Callable[..., tuple[object, ...]] = lambda *fields: fields,
    ) -> None:
        _settings.function(callback)
        self.callback, self.arguments = callback, arguments

    def __call__(self, cell: ActorCell | None, fields: tuple[Any, ...]) -> object:
        """On a thread's loop an `Exception` is logged, and any other exception ends the run."""
        arguments = self.arguments(*fields)
        if cell:
            return run_in(contextvars.Context(), from_inside(cell, self.callback), *arguments)
        # It is inside the scope in which it was set up, and not that of the loop's run.
        hidden = _inside.entry.set(None) if _inside.entry.get() else None
        try:
            if isinstance(result := self.callback(*arguments), Coroutine):
                result.close()
                raise TypeError("only an async actor's callbacks can be coroutines")
        except Exception as failure:
            log_failure("an event loop's callback", failure)
            report_unheard(failure)
        finally:
            if hidden:
                _inside.entry.reset(hidden)
        return None
