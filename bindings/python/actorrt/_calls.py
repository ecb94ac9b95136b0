"""Calls that a type checker can follow, and callbacks."""

import functools
from collections.abc import Callable, Coroutine, Iterable
from types import MethodType
from typing import Any, ParamSpec, TypeVar, overload

from . import _hooks, _native, _settings
from ._actor import Reference
from ._errors import Closed, Error
from ._native import Future

P = ParamSpec("P")
T = TypeVar("T")

_CHUNK = 256


def owner_of(method: object) -> Reference | None:
    """Return the actor of `proxy.method` or `self.method`."""
    owner = getattr(method, "__self__", None)
    return owner if isinstance(owner, Reference) else None


def _locate(method: Any) -> tuple[Any, str]:
    """Return the actor of a method, and the name by which to call it."""
    # Not `isinstance`, which a mock with a spec would pass.
    if type(method) is _native.Method:
        return method.__self__, method.__name__
    owner = owner_of(method)
    if owner is not None and isinstance(method, MethodType):
        cls, function = owner.__class__, method.__func__
        if function == getattr(cls, getattr(method, "__name__", ""), None):
            return owner, method.__name__
        # It is mangled or decorated, or else it is what `super()` gave, and has no name here.
        for name in dir(cls):
            if function == getattr(cls, name, None):
                return owner, name
    for proxy in list(_native.mocked_proxies().values()):
        for name, mock in list(vars(proxy).items()):
            if mock is method:
                return proxy, name
    raise TypeError(f"expected an actor's method, as in counter.add, not {method!r}")


def _teller(method: Any) -> Any:
    """Return `method` as a tell. One from `tell(after=...)` or its likes keeps that option."""
    if _has_options(method):
        return method
    actor, name = _locate(method)
    return getattr(actor.tell, name)


def _has_options(method: object) -> bool:
    return type(method) is _native.Method and _native.has_options(method)


def locate_plain(
    method: Any, function: str, hint: str = ": use within on its future"
) -> tuple[Any, str]:
    if _has_options(method):
        raise TypeError(
            f"{function} takes a plain method, with no after, every, timeout or urgent{hint}"
        )
    return _locate(method)


def tell(method: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> None:
    """`tell(actor.method, ...)` is `actor.tell.method(...)`, with its arguments type-checked."""
    _teller(method)(*args, **kwargs)


def tell_async(method: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> Future[None]:
    """Like `tell`, with a future for when the call is within the bound of the mailbox.

    It never blocks. Cancelling the future takes the call back.
    """
    actor, name = locate_plain(method, "tell_async")
    sent: Future[None] = _native.telling_async(getattr(actor.tell, name))(*args, **kwargs)
    return sent


def tell_all(method: Callable[[T], object], items: Iterable[T], /) -> None:
    """Tell `method(item)` for each item, in order."""
    send = _teller(method)
    # Any other iterable may wait for an earlier item to run.
    if (type(items) is list or type(items) is tuple or type(items) is range) and not _has_options(
        send
    ):
        sent = 0
        # In chunks, between which other threads and signal handlers get their turn.
        while chunk := items[sent : sent + _CHUNK]:
            _native.tell_each(send, chunk)
            sent += len(chunk)
    else:
        for item in items:
            send(item)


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
    actor, name = locate_plain(method, "ask")
    return getattr(actor.ask, name)(*args, **kwargs)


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
        actor = _hooks.running_cell().proxy
    if isinstance(function, _native.Method) and function.__self__ == actor and _is_indirect(actor):
        return getattr(actor.ask, function.__name__)
    cell = _native.cell_of(actor)
    # Wrapped, so that it does not pass for one of the actor's methods.
    return functools.partial(_native.bind(cell.proxy, from_inside(cell, function)))


def _cell_behind(actor: Reference) -> _native.ActorCell | None:
    try:
        return _native.cell_of(actor)
    except Error:
        return None


def _is_indirect(actor: Reference) -> bool:
    cell = _cell_behind(actor)
    return cell is None or cell.proxy != actor


def from_inside(cell: _native.ActorCell, callback: Callable[..., T]) -> Callable[..., T]:
    """Return what the actor should call for `callback`.

    Its own method is looked up when it is needed. Through a proxy it would deadlock, and as a
    bound method it would keep the instance alive.
    """
    _settings.function(callback)
    owner = owner_of(callback) if isinstance(callback, (_native.Method, MethodType)) else None
    if owner is None or _cell_behind(owner) is not cell:
        return callback
    if isinstance(callback, _native.Method):
        name = callback.__name__
        return lambda *args, **kwargs: getattr(_running_instance(), name)(*args, **kwargs)
    function = callback.__func__  # type: ignore[attr-defined]
    return lambda *args, **kwargs: function(_running_instance(), *args, **kwargs)


def _running_instance() -> Any:
    instance = _hooks.running_cell().instance
    if instance is None:
        raise Closed("the actor's __init__ failed")
    return instance
