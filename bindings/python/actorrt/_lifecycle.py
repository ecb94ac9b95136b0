"""Asking about actors, ending them, and hearing of their end."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, overload

from . import _hooks, _native
from ._actor import Reference
from ._calls import from_inside
from ._errors import Closed, Inherited
from ._native import Future
from ._supervisor import Supervisor, reference_to


def current() -> Any:
    """Return the proxy of the actor that this thread is running, or `None`."""
    call = _native.stepping_call()
    return None if call and not call.is_own_task() else _native.current()


def stop(actor: Reference | Supervisor) -> Future[None]:
    """Refuse new calls, finish the accepted ones, and then run `on_stop`. It does not wait.

    The future fails if the last flush or `on_stop` does, or if `stop_timeout` cuts a call off.
    """
    return _native.stop(reference_to(actor))


def kill(actor: Reference | Supervisor) -> Future[None]:
    """Like `stop`, but drop the queued calls and fail the actor's waits. It counts as a crash."""
    return _native.kill(reference_to(actor))


class Exit(NamedTuple):
    """The notice of an actor's end."""

    actor: Any
    """Its proxy, or `None` if it was destroyed."""
    name: str
    reason: BaseException | None
    """`None` after a normal exit."""


Handler = Callable[[Exit], object]


class _Listener:
    """What the runtime holds of a handler.

    The actor holds the handler itself, so a cycle through that is one that the collector can see.
    """

    def __init__(self, actor: Reference, handler: Handler) -> None:
        cell = _native.cell_of(actor)
        kept = functools.partial(from_inside(cell, handler))
        cell.keep_alive.add(kept)
        self._handler, self._keep_alive = weakref.ref(kept), weakref.ref(cell.keep_alive)

    @_hooks.isolated
    def __call__(self, actor: Any, name: str, reason: BaseException | None) -> object:
        handler = self._handler()
        return handler(Exit(actor, name, reason)) if handler else None

    def __del__(self) -> None:
        if hasattr(self, "_keep_alive") and (keep_alive := self._keep_alive()):
            keep_alive.discard(self._handler())


def trap_exits(actor: Reference, handler: Handler | None) -> None:
    """Have `actor` run `handler(exit)` when a linked actor ends, in place of crashing.

    With `None` it stops trapping them.
    """
    _native.trap_exits(actor, None if handler is None else _Listener(actor, handler))


@overload
def monitor(target: Reference | Supervisor) -> Future[None]: ...
@overload
def monitor(watcher: Reference, target: Reference, handler: Handler, /) -> None: ...
def monitor(*arguments: Any, **named: Any) -> Future[None] | None:
    """Have `watcher` run `handler(exit)` when `target` ends.

    With only a target, return a future for its end, which fails if that is a crash or a kill.
    """
    match [*arguments, *named.values()], list(named):
        case [target], [] | ["target"]:
            return _native.watch(reference_to(target))
        case [watcher, target, handler], []:
            _native.monitor(watcher, target, _Listener(watcher, handler))
            return None
    raise TypeError("monitor takes a target, or a watcher, a target and a handler")


def is_alive(actor: Reference | Supervisor) -> bool:
    """Return whether it takes calls, or will after a restart.

    That ends as soon as it is stopped, is killed or crashes. A router is alive while any worker is.
    """
    try:
        return _native.is_alive(reference_to(actor))
    except (Closed, Inherited):  # It is a `self` whose actor is gone, or is the parent process's.
        return False


def actors() -> list[Any]:
    """Return the proxies of the actors of every language that are alive, oldest first."""
    return _native.actors()


def actor_name(actor: Reference | Supervisor) -> str:
    """Return the name given to `spawn`, or else that of the class. A router has its workers'."""
    return _native.actor_name(reference_to(actor))


def event_count(actor: Reference) -> int:
    """Return how many calls are queued, delayed, suspended or running."""
    return _native.event_count(actor)


def wait_till_caught_up(actor: Reference) -> None:
    """Wait until the calls queued so far have run, but not for timers or suspended calls."""
    _native.wait_till_caught_up(actor)


def link(actor: Reference, other: Reference) -> None:
    """Have either crash when the other crashes or is killed, unless it traps exits."""
    _native.link(actor, other)


def unlink(actor: Reference, other: Reference) -> None:
    """Remove the link, if there is one."""
    _native.unlink(actor, other)


def links(actor: Reference) -> list[Any]:
    """Return the proxies of the actors that are linked to it, oldest link first."""
    return _native.links(actor)


def demonitor(watcher: Reference, target: Reference) -> None:
    """Remove the watcher's monitors of `target`. A notice that is already queued still runs."""
    _native.demonitor(watcher, target)


def is_monitoring(watcher: Reference, target: Reference) -> bool:
    """Return whether `watcher` has a monitor of `target` whose notice has yet to be sent."""
    return _native.is_monitoring(watcher, target)
