"""The names that an actor's class answers through `__getattr__`."""

from typing import Any

from . import _deferring, _definitions, _native
from ._native import Member, Proxy


def _find(instance: Any, name: str) -> tuple[bool, Any]:
    """Run in the actor. Return whether it is a method, and its kind or else its value."""
    # Not `getattr`, which would show the actor's state.
    found = type(instance).__getattr__(instance, name)
    if _definitions.is_method(found) and not isinstance(found, Proxy):
        return True, _definitions.async_kind(name, found)
    return False, found


def look_up(proxy: Proxy, name: str) -> Any:
    """Ask the actor, since only it can tell whether it has `name`, and what that is."""
    is_method, found = _native.call_back(proxy, Member(name, _find, "unbound", None))(name)
    if not is_method:
        return found
    return _native.waiting(proxy, Member(name, None, "dynamic", _deferring.BY_KIND.get(found)))


def is_unknown_name(member: Member, exception: BaseException) -> bool:
    """Whether it is how `__getattr__` says that it has no such name."""
    if not isinstance(exception, AttributeError):
        return False
    return member.definition is _find or (
        member.definition is None and exception.name == member.name
    )
