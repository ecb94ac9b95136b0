"""The names of actors and spaces."""

from typing import Any

from . import _native
from ._actor import Reference
from ._native import Space


def register(name: str, actor: Reference) -> None:
    """Give `actor` a name that every language can look up. It is kept alive until it ends."""
    _native.register(name, actor)


def lookup(name: str) -> Any:
    """Return the proxy of the actor, of any language, that has the name, or raise `NotFound`."""
    return _native.lookup(name)


def unregister(name: str) -> None:
    """Free the name, or raise `NotFound`."""
    _native.unregister(name)


def registered_names() -> list[str]:
    """Return the names that actors have, sorted."""
    return _native.registered_names()


def register_space(name: str, space: Space) -> None:
    """Give `space` a name that every language can look up. It is kept alive while it has one."""
    _native.register_space(name, space)


def lookup_space(name: str) -> Space:
    """Return the space that has the name, or raise `NotFound`."""
    return _native.lookup_space(name)


def unregister_space(name: str) -> None:
    """Free the name, or raise `NotFound`."""
    _native.unregister_space(name)
