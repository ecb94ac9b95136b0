"""Keeping other actors from running an actor's methods.

`self.method` can reach another actor in any number of ways, so the check is made at the call. Each
function of the class gets a `Guard`, which asks `route_call` unless its own actor is running.
"""

import contextvars
import functools
import inspect
import os
import threading
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from . import _deferring, _definitions, _hooks, _native
from ._definitions import Wrapper
from ._errors import Closed
from ._native import ActorCell, Guard, Member, Proxy
from ._special import SPECIAL_METHODS

# The ids of the instances whose `__del__` is running, on whichever thread the collector chose.
finalizing: set[int] = set()
_reviving = threading.RLock()
_main_thread = threading.main_thread().ident

_OTHERS = "lt le gt ge int float index bytes format missing"
# The other special methods are the plumbing of any object, which Python uses from anywhere.
_OPERATORS = {*SPECIAL_METHODS, *(f"__{name}__" for name in _OTHERS.split())}


def install(cls: type, root: type) -> None:
    """Guard the methods of `cls`, which derives from `root`, that are not guarded yet."""
    own = [base for base in cls.__mro__ if issubclass(base, root) and base is not root]
    for base in own:
        for name, definition in vars(base).copy().items():
            if (guarded := _guarded(name, definition)) is not definition:
                type.__setattr__(base, name, guarded)
    # A mixin is not ours to change.
    taken = {name for base in (*own, root) for name in vars(base)}
    for name, definition in _definitions.of_class(cls).items():
        if name not in taken and _runs_on_self(name, definition):
            type.__setattr__(cls, name, _Inherited(cls, name))
        elif hasattr(type(definition), "__set__") and _is_shadowed(cls, name):
            type.__setattr__(cls, name, _guarded(name, definition))


def _is_shadowed(cls: type, name: str) -> bool:
    return type(inspect.getattr_static(cls, name)) is _Inherited


def _runs_on_self(name: str, definition: Any) -> bool:
    """A descriptor with no function inside, such as a toolkit's signal, is left alone."""
    *_, innermost = _definitions.layers(name, definition)
    return (
        (not name.startswith("__") or name in _OPERATORS)
        and _definitions.is_method(definition)
        and hasattr(innermost, "__code__")
        and hasattr(type(definition), "__get__")
        and not hasattr(type(definition), "__set__")
        and not isinstance(definition, (staticmethod, classmethod))
    )


def _guarded(name: str, definition: Any) -> Any:
    kind = type(definition)
    if kind is Guard or issubclass(kind, Wrapper):
        return definition
    if kind is property and definition.fget and type(definition.fget) is not Guard:
        parts = (definition.fget, definition.fset, definition.fdel)
        get, assign, delete = (it and Guard(Guard.remove(it), route_call) for it in parts)
        return property(get, assign, delete, definition.__doc__)
    if kind is FunctionType and name == "__eq__":
        return _Equality(definition)
    if not _runs_on_self(name, definition):
        return definition
    return Guard(definition, route_call) if kind is FunctionType else _Descriptor(definition)


class _Descriptor(Wrapper):
    """Guards what another descriptor gives, and otherwise passes for that one."""

    _guard: Guard | None = None

    def _get(self, instance: object, owner: type | None) -> Any:
        return self.definition.__get__(instance, owner)

    def _real(self) -> Any:
        return self.definition

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        bound = self._get(instance, owner)
        kind = type(bound)
        if instance is None:
            return bound
        if kind is MethodType and bound.__self__ is instance:
            # Kept, since a `weakref.WeakMethod` lasts only as long as the function.
            guard = self._guard
            if guard != bound.__func__ or guard is None:
                self._guard = guard = Guard(Guard.remove(bound.__func__), route_call)
            return guard.__get__(instance, owner)
        # Anything else may be more than a function, such as an event that takes `+=`.
        if isinstance(bound, (FunctionType, MethodType)) or kind.__module__ == functools.__name__:
            return MethodType(Guard(_AlreadyBound(bound), route_call), instance)
        return bound

    def __call__(self, *args: object, **kwargs: object) -> object:
        return self._real()(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    def __deepcopy__(self, _memo: object) -> "_Descriptor":
        return self

    __class__: Any = property(lambda self: self._real().__class__)


class _Inherited(_Descriptor):
    """For a mixin's method. It is looked up each time, since a subclass may put another first."""

    def __init__(self, cls: type, name: str) -> None:
        super().__init__(None)
        self._cls: Any = cls
        self._name = name

    def _get(self, instance: object, owner: type | None) -> Any:
        return getattr(super(self._cls, owner if instance is None else instance), self._name)

    def _real(self) -> Any:
        return self._get(None, self._cls)


class _AlreadyBound:
    """Takes an instance first, as a method's function does, and has no use for it."""

    def __init__(self, bound: Callable[..., object]) -> None:
        self._bound = bound

    def __call__(self, _: object, /, *args: object, **kwargs: object) -> object:
        return self._bound(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._bound, name)


class _Equality(Wrapper):
    """An `__eq__` of the class's own, such as a dataclass's, would look for state in the proxy."""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self.definition if instance is None else MethodType(self._equals, instance)

    def _equals(self, instance: object, other: object) -> object:
        is_own_proxy = isinstance(other, Proxy) and other == instance
        return is_own_proxy or self.definition(instance, other)


def route_call(function: Any, owner: Any) -> Callable[..., object] | None:
    """Return what to call in place of `function` on `owner`, or `None` if it may run here."""
    if isinstance(owner, Proxy):
        running = ActorCell.current()
        if running and (instance := running.instance) is not None and owner == instance:
            return MethodType(function, instance)
    elif _is_from_outside(owner):
        owner = proxy_for(owner)
    else:
        return None
    name = getattr(function, "__name__", "callback")
    deferral = _deferring.FOR_CALLBACKS.get(_definitions.async_kind(name, function))
    return _native.call_back(owner, Member(name, function, "unbound", deferral))


def _is_from_outside(instance: Any) -> bool:
    """Whoever gave the method to a pool or a thread of its own meant it to run there."""
    in_call = _native.current() is not None
    placement = None if in_call else _hooks.placement_of_task()
    is_main = threading.get_ident() == _main_thread
    if not (in_call or placement or is_main) or id(instance) in finalizing:
        return False
    try:
        cell: ActorCell = object.__getattribute__(instance, "_actorrt")
    except AttributeError:  # It is still in `__new__`.
        return False
    if in_call or placement:
        return in_call or placement is not cell.placement
    own = _hooks.loop_placement_of(cell)
    is_on_own_loop = own is not None and (
        own.loop is _native.running_loop() or not own.loop.is_running()
    )
    return cell.is_running and not is_on_own_loop


def proxy_for(instance: Any) -> Proxy:
    """An instance can outlive its actor. Unless that was stopped, it is given another."""
    with _reviving:
        cell: ActorCell = instance._actorrt
        try:
            return cell.proxy
        except Closed:
            if not cell.can_be_revived:
                raise Closed(
                    f"actor {cell.name!r} has stopped, or was released and has an on_stop"
                ) from None
        return contextvars.Context().run(_revive, instance, cell)


def _revive(instance: Any, last: ActorCell) -> Proxy:
    _native.lend_decimal(last)  # For the next to inherit.
    executor = last.placement.executor if last.placement else None
    proxy = _native.create(last.blueprint, instance, last.placement, executor)
    _native.start(proxy)
    return proxy


def forget_parent() -> None:
    # The parent's actors do not run here, and a child that it started has its own main thread.
    global _reviving, _main_thread
    _reviving, _main_thread = threading.RLock(), threading.get_ident()


os.register_at_fork(after_in_child=forget_parent)
