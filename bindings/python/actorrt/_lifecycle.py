"""Ending actors, and asking about them."""

from typing import Any

from . import _hooks, _native
from ._actor import Reference
from ._native import Future
from ._supervisor import Supervisor, reference_to


def current() -> Any:
    """Return the proxy of the actor that this thread is running, or `None`."""
    call = _hooks.stepping_call()
    return None if call and not call.is_own_task() else _native.current()


def actor_name(actor: Reference) -> str:
    """Return the name given to `spawn`, or else that of the class."""
    return _native.name_of(actor)


def event_count(actor: Reference) -> int:
    """Return how many calls are queued, delayed, suspended or running."""
    return _native.event_count(actor)


def wait_till_caught_up(actor: Reference) -> None:
    """Wait until the calls queued so far have run, but not for timers or suspended calls."""
    _native.wait_till_caught_up(actor)


def stop(actor: Reference | Supervisor) -> Future[None]:
    """Refuse new calls, finish the accepted ones, and then run `on_stop`. It does not wait.

    The future fails if the last flush or `on_stop` does, or if `stop_timeout` cuts a call off.
    """
    return _native.stop(reference_to(actor))


def kill(actor: Reference | Supervisor) -> Future[None]:
    """Like `stop`, but drop the queued calls and fail the actor's waits. It counts as a crash."""
    return _native.kill(reference_to(actor))
