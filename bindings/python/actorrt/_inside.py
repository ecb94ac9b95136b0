"""Which scopes the running code is inside.

A block's entry lies in a context variable, so its tasks inherit it. So do the calls that it makes
to actors, which belong to those actors' own scopes. Hence an entry counts only for the actor that
has made it, or for none. Where no entry counts, the runtime knows the scope.
"""

from __future__ import annotations

import contextvars
import weakref
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

from . import _hooks, _native

T = TypeVar("T")

# Innermost first. The first that is open takes what is made.
Scopes = tuple[_native.Scope, ...]


class Block:
    """One `with` statement of a scope."""

    def __init__(self, scope: object = None) -> None:
        self.scope, self.is_over = scope, False


class Entry(NamedTuple):
    scopes: Scopes
    # What stands for the actor that has made it.
    actor: weakref.ref[Any] | None
    # The block that is to remove it, and what that puts back.
    block: Block | None = None
    previous: Entry | None = None


entry: contextvars.ContextVar[Entry | None] = contextvars.ContextVar("actorrt scope", default=None)


def _running_actor() -> Any:
    if cell := _native.ActorCell.current():
        return _hooks.loop_placement_of(cell) or cell.keep_alive
    return _hooks.origin_of_task()


def _entry(scopes: Scopes, actor: object, block: Block | None = None) -> Entry:
    previous = entry.get()
    # Or else a chain of calls, each sent from inside a block, would keep all their entries.
    if previous and (previous.block is None or previous.block.is_over):
        previous = previous._replace(previous=None)
    return Entry(scopes, None if actor is None else weakref.ref(actor), block, previous)


def scopes() -> Scopes:
    latest = entry.get()
    if latest is None and _hooks.task_origin.get() is None:
        return ()
    actor = _running_actor()
    if latest and (latest.actor() if latest.actor else None) is actor:
        return latest.scopes
    # The runtime does not know whose task this is.
    return getattr(actor, "scopes", ())


def enter(scope: _native.Scope, block: Block) -> None:
    outer = (it for it in scopes() if it is not scope and it.is_open())
    entry.set(_entry((scope, *outer), _running_actor(), block))


def latest_of(scope: object) -> Block | None:
    """Return the innermost of its `with` statements that this context is in."""
    return next((it.block for it in _entries() if it.block and it.block.scope is scope), None)


def leave(block: Block) -> None:
    block.scope, block.is_over = None, True
    if own := next((it for it in _entries() if it.block is block), None):
        entry.set(own.previous)


def _entries() -> Iterator[Entry]:
    latest = entry.get()
    while latest:
        yield latest
        latest = latest.previous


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
        context.run(entry.set, _entry(scopes(), _hooks.origin_of_task())._replace(previous=None))
    return context


_native.set_scope_finder(scopes)
