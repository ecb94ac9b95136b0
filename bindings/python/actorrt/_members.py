"""What a proxy offers of a class, and what it says about that."""

import difflib
import functools
import inspect
from collections.abc import Iterator
from typing import Any

from ._native import Member

_HOOKS = ("after_event", "caught_exception", "on_stop")
_SENDERS = ("tell", "ask")


def _definitions(cls: type) -> Iterator[tuple[str, Any]]:
    return ((name, inspect.getattr_static(cls, name, None)) for name in dir(cls))


def _is_method(definition: Any) -> bool:
    wrappers = (classmethod, functools.partialmethod, functools.singledispatchmethod)
    return isinstance(definition, wrappers) or (
        callable(definition) and not isinstance(definition, type)
    )


def _is_async(definition: Any) -> bool:
    if isinstance(definition, property):
        definition = definition.fget
    elif isinstance(definition, (functools.partialmethod, functools.singledispatchmethod)):
        definition = definition.func
    is_async = inspect.iscoroutinefunction
    return _is_method(definition) and is_async(inspect.unwrap(definition, stop=is_async))


def check_class(cls: type) -> None:
    """Refuse the definitions that could not work."""
    for name in _SENDERS:
        # `Actor` is one of them.
        if sum(name in vars(base) for base in cls.__mro__) > 1:
            raise TypeError(f"{cls.__name__} cannot define {name!r}: every actor has its own")
    for name in ("__init__", "after_event", "caught_exception"):
        if _is_async(inspect.getattr_static(cls, name)):
            raise TypeError(f"{cls.__name__}.{name} cannot be async")


def has_async_methods(cls: type) -> bool:
    return any(_is_async(definition) for _, definition in _definitions(cls))


def members_of(cls: type) -> tuple[dict[str, Member], dict[str, Member]]:
    """Return the public methods and properties, and the private ones."""
    public: dict[str, Member] = {}
    private: dict[str, Member] = {}
    for name, definition in _definitions(cls):
        if name.startswith("__") or name in _HOOKS or name in _SENDERS:
            continue
        is_property = isinstance(definition, (property, functools.cached_property))
        if is_property or _is_method(definition):
            members = private if name.startswith("_") else public
            members[name] = Member(name, definition, is_property)
    return public, private


def _unknown_method(self: object, *args: object) -> None:
    """Call the method of this name."""


def describe_member(member: Member, attribute: str) -> object:
    """Return `__doc__`, `__signature__` or the like, as the bound method would have it."""
    function: Any = member.definition
    if function is None:
        if attribute == "__qualname__":
            return member.name
        function = _unknown_method
    if isinstance(function, property):
        function = function.fget
    elif isinstance(function, (functools.cached_property, functools.singledispatchmethod)):
        function = function.func
    # A function that was given to `asynchronize` is not bound to the actor.
    if member.is_bound and hasattr(type(function), "__get__"):
        function = function.__get__(member, type(member))
    if attribute == "__signature__":
        return inspect.signature(function)
    return getattr(function, attribute)


def missing_member(name: str, known: tuple[type, dict[str, Member]] | None) -> AttributeError:
    if known is None:
        return AttributeError(f"a proxy offers only public methods, not {name!r}")
    cls, members = known
    message = f"{cls.__name__} has no public method or property {name!r}"
    similar = difflib.get_close_matches(name, members, n=1)
    hint = f"did you mean {similar[0]!r}?" if similar else "a proxy shows no state"
    if name in ("stop", "kill"):
        hint = f"use actorrt.{name}(actor)"
    return AttributeError(f"{message}: {hint}")
