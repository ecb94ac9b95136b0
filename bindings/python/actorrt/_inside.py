"""Which scopes the running code is inside.

A block's entry lies in a context variable, so its tasks inherit it. So do the calls that it makes
to actors, which belong to those actors' own scopes. Hence an entry counts only for the actor that
has made it, or for none. Where no entry counts, the runtime knows the scope.
"""

from __future__ import annotations

import contextvars
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from . import _hooks, _native

T = TypeVar("T")

# Innermost first. The first that is open takes what is made.
Scopes = tuple[_native.Scope, ...]


class Entry(NamedTuple):
    scopes: Scopes
    # What stands for the actor that has made it.
    actor: weakref.ref[Any] | None
    # The block that is to remove it, and what that puts back.
    block: object = None
    previous: Entry | None = None


entry: contextvars.ContextVar[Entry | None] = contextvars.ContextVar("actorrt scope", default=None)


def _running_actor() -> Any:
    if cell := _native.ActorCell.current():
        return _hooks.loop_placement_of(cell) or cell.keep_alive
    return _origin()


def _origin() -> Any:
    """Return the placement of the async actor whose code has started this task, if any has."""
    origin = _hooks.task_origin.get()
    return origin[0]() if origin else None


def _entry(scopes: Scopes, actor: object, block: object = None) -> Entry:
    return Entry(scopes, None if actor is None else weakref.ref(actor), block, entry.get())


def scopes() -> Scopes:
    latest = entry.get()
    if latest is None and _hooks.task_origin.get() is None:
        return ()
    actor = _running_actor()
    if latest and (latest.actor() if latest.actor else None) is actor:
        return latest.scopes
    # The runtime does not know whose task this is.
    return getattr(actor, "scopes", ())


def enter(scope: _native.Scope, block: object) -> None:
    entry.set(_entry((scope, *scopes()), _running_actor(), block))


def leave(block: object) -> bool:
    """Return false unless it was entered in this context."""
    latest = entry.get()
    while latest and latest.block is not block:
        latest = latest.previous
    if latest:
        entry.set(latest.previous)
    return latest is not None


def bound(make: Callable[[], T]) -> Callable[[], T]:
    """Return a function that calls `make` inside the scopes that this code is in."""
    own = scopes()

    def make_inside() -> T:
        token = entry.set(_entry(own, _running_actor()))
        try:
            return make()
        finally:
            entry.reset(token)

    return make_inside


def task_context() -> contextvars.Context:
    """Return a copy of the context, for a pool's task. That is no actor's call."""
    context = _native.task_context()
    if entry.get():
        context.run(entry.set, _entry(scopes(), _origin())._replace(previous=None))
    return context


_native.set_scope_finder(scopes)
