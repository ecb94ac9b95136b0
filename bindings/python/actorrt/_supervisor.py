"""Restarting the actors that fail."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable
from typing import Any, Literal, TypeVar

from . import _inside, _native, _settings
from ._actor import Reference
from ._errors import Closed, Inherited
from ._router import Router
from ._settings import Duration

R = TypeVar("R", bound=Reference)

# In the order of `actorrt_strategy` and `actorrt_restart`.
_STRATEGIES = ("one_for_one", "one_for_all", "rest_for_one")
_RESTARTS = ("on_failure", "always", "never")


class Supervisor:
    """Makes actors, and makes them again when they crash or are killed.

    With more than `max_restarts` in `period` it gives up. The pause before a restart doubles from
    `backoff` to `max_backoff`. Dropping it, or leaving its `with` block, stops its children.
    """

    def __init__(
        self,
        strategy: Literal["one_for_one", "one_for_all", "rest_for_one"] = "one_for_one",
        *,
        max_restarts: int = 5,
        period: Duration = 10,
        backoff: Duration = 0.01,
        max_backoff: Duration = 1,
        stop_timeout: Duration = 5,
        name: str = "supervisor",
    ) -> None:
        self._reference = _native.supervisor(
            name,
            _settings.choice("strategy", strategy, _STRATEGIES),
            _settings.count("max_restarts", max_restarts),
            [_native.to_seconds(it) for it in (period, backoff, max_backoff, stop_timeout)],
        )

    def supervise(
        self,
        factory: Callable[..., R],
        /,
        *args: Any,
        restart: Literal["on_failure", "always", "never"] = "on_failure",
        **kwargs: Any,
    ) -> R:
        """Make a child with `factory(*args, **kwargs)`, and return a proxy that outlives it."""
        when = _settings.choice("restart", restart, _RESTARTS)
        make = _inside.bound(functools.partial(factory, *args, **kwargs))
        # Made here, so that the caller gets its exception as it is.
        first = [_native.proxy_of(make())]

        def make_child() -> Reference:
            return first.pop() if first else make()

        child: R = _native.supervise(self._reference, when, make_child)
        # So that a weak reference to the proxy lasts for as long as it is a child.
        vars(make_child)["proxy"] = child
        return child

    def supervise_router(
        self,
        factory: Callable[..., R],
        count: int,
        /,
        *args: Any,
        routing: Literal["round_robin", "least_busy", "by_key"] = "round_robin",
        restart: Literal["on_failure", "always", "never"] = "on_failure",
        **kwargs: Any,
    ) -> R:
        """Like `Router.of`, but each worker is a child, and so are those that a resize adds.

        The router does not keep the supervisor alive.
        """
        weak = weakref.ref(self)

        def add_child() -> R:
            if (supervisor := weak()) is None:
                raise Closed("the router's supervisor has been dropped")
            return supervisor.supervise(factory, *args, restart=restart, **kwargs)

        return Router.of(add_child, count, routing=routing)

    def nest(self, inner: Supervisor) -> None:
        """Make `inner` a child: when it gives up, all of its children are restarted."""
        if not isinstance(inner, Supervisor):
            raise TypeError(f"expected a Supervisor, not {inner!r}")
        _native.nest(self._reference, inner._reference)

    def __enter__(self) -> Supervisor:
        return self

    def __exit__(self, *_: object) -> None:
        # The child of a fork leaves the parent's actors alone.
        with contextlib.suppress(Inherited):
            _native.stop(self._reference).result()


def reference_to(target: Reference | Supervisor) -> Reference:
    return target._reference if isinstance(target, Supervisor) else target
