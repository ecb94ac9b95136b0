"""Calls that a type checker can follow, callbacks, and timers for references."""

from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar, overload

from . import _hooks, _native
from ._actor import Actor, Reference
from ._errors import Closed
from ._native import Future

P = ParamSpec("P")
T = TypeVar("T")


def owner_of(method: object) -> Reference | None:
    """Return the actor of `proxy.method` or `self.method`."""
    owner = getattr(method, "__self__", None)
    return owner if isinstance(owner, Reference) else None


def _owner(method: object) -> Any:
    owner = owner_of(method)
    if owner is None:
        raise TypeError(f"expected an actor's method, as in counter.add, not {method!r}")
    return owner


def tell(method: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
    """`tell(actor.method, ...)` is `actor.tell.method(...)`, with its arguments type-checked."""
    getattr(_owner(method).tell, method.__name__)(*args, **kwargs)


@overload
def ask(
    method: Callable[P, Coroutine[Any, Any, T]], /, *args: P.args, **kwargs: P.kwargs
) -> Future[T]: ...
@overload
def ask(method: Callable[P, Future[T]], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]: ...
@overload
def ask(method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]: ...
def ask(method: Callable[..., object], /, *args: Any, **kwargs: Any) -> Any:
    """`ask(actor.method, ...)` is `actor.ask.method(...)`, with its types checked."""
    return getattr(_owner(method).ask, method.__name__)(*args, **kwargs)


@overload
def asynchronize(function: Callable[P, Any], /) -> Callable[P, Future[Any]]: ...
@overload
def asynchronize(actor: Reference, function: Callable[P, Any], /) -> Callable[P, Future[Any]]: ...
def asynchronize(*arguments: Any) -> Any:
    """Return a callback that any thread may call, and that runs `function` as a message.

    The actor, if it is left out, is the one whose method `function` is, or else the running one.
    The callback keeps it alive, never waits for room, and returns a future for the result.
    """
    if len(arguments) not in (1, 2) or not callable(arguments[-1]):
        raise TypeError("asynchronize takes a function, or an actor and a function")
    function = arguments[-1]
    actor = arguments[0] if len(arguments) == 2 else owner_of(function)
    if actor is None:
        actor = _hooks.running_resident().proxy
    return _native.bind(actor, from_inside(_native.resident_of(actor), function))


def from_inside(resident: _native.Resident, callback: Callable[..., T]) -> Callable[..., T]:
    """Return what the actor should call for `callback`.

    Its own method is looked up when it is needed. Through a proxy it would deadlock, and as a
    bound method it would keep the instance alive.
    """
    if not callable(callback):
        raise TypeError(f"expected a function, not {callback!r}")
    owner: Any = owner_of(callback)
    if owner is None or _native.proxy_of(owner) != resident.proxy:
        return callback
    if isinstance(callback, _native.Method):
        name = callback.__name__
        return lambda *args, **kwargs: getattr(_running_instance(), name)(*args, **kwargs)
    function = callback.__func__  # type: ignore[attr-defined]
    return lambda *args, **kwargs: function(_running_instance(), *args, **kwargs)


def _running_instance() -> Any:
    instance = _hooks.running_resident().instance
    if instance is None:
        raise Closed("the actor's __init__ failed")
    return instance


class _Relay(Actor):
    """Holds the timer for a reference, whose actors may change, or are of another language."""

    def __init__(self, send: Callable[..., None], repeats: bool) -> None:
        self._send, self._repeats = send, repeats

    def forward(self, /, *args: object, **kwargs: object) -> None:
        try:
            self._send(*args, **kwargs)
        except Exception as refusal:
            _native.stop(self)
            if not (self._repeats and isinstance(refusal, Closed)):
                raise


def relay_timer(
    send: Callable[..., None],
    args: tuple[object, ...],
    kwargs: dict[str, object] | None,
    seconds: float,
    repeats: bool,
) -> _native.Timer:
    relay = _Relay(send, repeats)
    sender = relay.tell(every=seconds) if repeats else relay.tell(after=seconds)
    timer: _native.Timer = sender.forward(*args, **kwargs or {})
    return timer
