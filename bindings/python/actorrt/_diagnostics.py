"""Seeing what the actors do."""

import os
from typing import Literal

from . import _native, _settings
from ._backtraces import Backtraces
from ._settings import Duration


def dump(format: Literal["text", "json"] = "text") -> str:
    """Return each named or busy actor's state, queue, waits and backtraces, and some counters."""
    return _native.dump(_settings.choice("format", format, ("text", "json")), Backtraces())


def metrics() -> str:
    """Return the counters of the actors, schedulers, pools and spaces, as Prometheus text."""
    return _native.metrics()


def set_debug(enabled: bool) -> None:
    """As `ACTORRT_DEBUG=1`: have a failure or a deadlock show the messages that led to it."""
    _native.set_debug(bool(enabled))


def start_trace(path: str | bytes | os.PathLike[str], max_turns: int | None = None) -> None:
    """As `ACTORRT_TRACE=path`: keep the latest turns, by default 100,000, for a Chrome trace."""
    _native.start_trace(os.fsdecode(path), _settings.bound("max_turns", max_turns))


def stop_trace() -> None:
    """Write the trace now, and not at the shutdown or the exit."""
    _native.stop_trace()


def set_long_turn_limit(limit: Duration | None) -> None:
    """Have a turn that runs for longer log a warning. It is 10 s at first."""
    _native.set_long_turn_limit(limit)
