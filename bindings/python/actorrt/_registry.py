"""Names, and routers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from . import _native, _settings, _special
from ._actor import Reference

# In the order of `actorrt_routing`.
_ROUTINGS = ("round_robin", "least_busy")


def register(name: str, actor: Reference) -> None:
    """Give `actor` a name that every language can look up. It is kept alive until it ends."""
    _native.register(name, actor)


def lookup(name: str) -> Any:
    """Return the proxy of the actor, of any language, that has the name, or raise `NotFound`."""
    return _native.lookup(name)


def unregister(name: str) -> None:
    """Free the name, or raise `NotFound`."""
    _native.unregister(name)


class Router(_native.Proxy):
    """A proxy that passes each call to one of `workers`, which may be supervised."""

    __module__ = "actorrt"
    __slots__ = ()

    def __new__(
        cls,
        workers: Iterable[Reference],
        routing: Literal["round_robin", "least_busy"] = "round_robin",
    ) -> Router:
        how = _settings.choice("routing", routing, _ROUTINGS)
        plain = _native.router(list(workers), how)
        return super().__new__(_special.proxy_class(cls, dir(plain)), plain)
