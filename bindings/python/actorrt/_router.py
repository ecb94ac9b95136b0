"""Routers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from . import _native, _settings, _special
from ._actor import Reference

# In the order of `actorrt_routing`.
_ROUTINGS = ("round_robin", "least_busy")


class Router(_native.Proxy):
    """A proxy that passes each call to one of `workers`, which may be supervised."""

    __slots__ = ()

    def __new__(
        cls,
        workers: Iterable[Reference],
        routing: Literal["round_robin", "least_busy"] = "round_robin",
    ) -> Router:
        how = _settings.choice("routing", routing, _ROUTINGS)
        plain = _native.router(list(workers), how)
        return super().__new__(_special.proxy_class(cls, dir(plain)), plain)
