"""Routers."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, Literal, NoReturn, TypeVar, cast

from . import _actor, _inside, _native, _settings, _special
from ._actor import Reference
from ._errors import InvalidArgument
from ._native import Future

R = TypeVar("R", bound=Reference)

# In the order of `actorrt_routing`.
_ROUTINGS = ("round_robin", "least_busy", "by_key")


class Router(_native.Proxy):
    """A proxy that passes each call to one of `workers`, which may be supervised.

    With `routing="by_key"`, the calls whose first arguments are equal go to one worker, in order.
    A `resize` calls `factory` for the workers that it adds. To a type checker, a router is an
    instance of its workers' class.
    """

    __slots__ = ()

    def __new__(  # type: ignore[misc]
        cls,
        workers: Iterable[R],
        routing: Literal["round_robin", "least_busy", "by_key"] = "round_robin",
        *,
        factory: Callable[[], R] | None = None,
    ) -> R:
        how = _settings.choice("routing", routing, _ROUTINGS)
        listed: list[Reference] = list(workers)
        if factory is not None:
            _settings.function(factory)
        plain = _native.router(listed, how, _inside.bound(factory or _factory_like(listed)))
        return cast("R", super().__new__(_special.proxy_class(cls, dir(plain)), plain))

    @classmethod
    def of(
        cls,
        factory: Callable[..., R],
        count: int,
        /,
        *args: Any,
        routing: Literal["round_robin", "least_busy", "by_key"] = "round_robin",
        **kwargs: Any,
    ) -> R:
        """Return a router of `count` workers, each made by `factory(*args, **kwargs)`."""
        _settings.function(factory)
        make = functools.partial(factory, *args, **kwargs)
        workers = (make() for _ in range(_settings.count("count", count)))
        return Router.__new__(cls, workers, routing, factory=make)


def resize(router: Reference, count: int) -> Future[None]:
    """Change the number of a router's workers, and lose no call.

    New ones are made at once, and if that raises, nothing changes. Surplus ones are stopped, as by
    `stop`. The future is done when they have, and all keys have moved.
    """
    return _native.resize(router, _settings.count("count", count, least=1))


def _factory_like(workers: list[Reference]) -> Callable[[], Reference]:
    """For workers that were given. It holds none of them."""
    cells = [_native.own_cell(worker) for worker in workers]
    if not cells or not (last := cells[-1]):
        return _cannot_grow
    cls, blueprint, name = workers[-1].__class__, last.blueprint, last.name
    is_placed = last.placement is not None
    if not (issubclass(cls, _actor.Actor) and all(cells)):
        return _cannot_grow
    if any(worker.__class__ is not cls for worker in workers):
        return _cannot_grow

    def make() -> Reference:
        # Nothing keeps the arguments or the executor that an actor was given.
        info = _actor._info_of(cls)
        takes_arguments = (
            info.takes_arguments and len(inspect.signature(cls.__init__).parameters) > 1
        )
        if takes_arguments or is_placed != info.needs_placement:
            _cannot_grow()
        placement = info.new_placement(name, None, cls._actorrt_options.dedicated)
        worker: Reference = info.start(blueprint, placement, (), {})
        return worker

    return make


def _cannot_grow() -> NoReturn:
    raise InvalidArgument(
        "the router does not know how to make another worker: give it a factory, or make it with "
        "Router.of or Supervisor.supervise_router"
    )
