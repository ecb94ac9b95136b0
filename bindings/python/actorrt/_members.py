"""What a proxy offers of a class, and what it says about that."""

import difflib
import functools
import re
import traceback

from . import _deferring, _definitions, _dynamic
from ._native import Member
from ._special import SPECIAL_METHODS

_HOOKS = ("after_event", "caught_exception", "on_stop")
_SENDERS = ("tell", "ask")
# The exceptions by which these methods answer, and which are no failure of the actor's.
_ANSWERS: dict[str, type[Exception]] = {
    "__next__": StopIteration,
    "__anext__": StopAsyncIteration,
    "__getitem__": LookupError,
}


class Unread(TypeError):
    """A method was told, and all that it does is in a result that nobody gets."""


def check_class(cls: type) -> None:
    """Refuse the definitions that could not work."""
    for name in _SENDERS:
        # `Actor` is one of them.
        if sum(name in vars(base) for base in cls.__mro__) > 1:
            raise TypeError(f"{cls.__name__} cannot define {name!r}: every actor has its own")
    definitions = _definitions.of_class(cls)
    for name in ("__init__", "after_event", "caught_exception"):
        if _definitions.async_kind(name, definitions.get(name)):
            raise TypeError(f"{cls.__name__}.{name} cannot be async")


def has_async_methods(cls: type) -> bool:
    return any(_definitions.async_kind(*item) for item in _definitions.of_class(cls).items())


def members_of(cls: type) -> tuple[dict[str, Member], dict[str, Member]]:
    """Return the public methods and properties, and the private ones."""
    public: dict[str, Member] = {}
    private: dict[str, Member] = {}
    for name, definition in sorted(_definitions.of_class(cls).items()):
        is_special = name in SPECIAL_METHODS
        if (name.startswith("__") and not is_special) or name in _HOOKS or name in _SENDERS:
            continue
        # The second kind is such as a `PropertyMock`.
        is_property = isinstance(definition, (property, functools.cached_property)) or (
            callable(definition) and hasattr(type(definition), "__set__")
        )
        if is_property or _definitions.is_method(definition):
            members = private if name.startswith("_") and not is_special else public
            deferral = _deferring.BY_KIND.get(_definitions.async_kind(name, definition))
            members[name] = Member(
                name, definition, "property" if is_property else "method", deferral
            )
    return public, private


def is_refusal(member: Member, exception: BaseException) -> bool:
    """Whether a call that raised this has left its actor unharmed."""
    if type(exception) is not TypeError:
        is_answer = isinstance(exception, (Unread, _ANSWERS.get(member.name, ())))
        return is_answer or _dynamic.is_unknown_name(member, exception)
    if exception.__traceback__ is None:
        return True  # It came from binding the arguments.
    # Behind a decorator it has that one's frames, but the function that it names never began.
    *_, function = _definitions.layers(member.name, member.definition)
    name = getattr(function, "__name__", member.name)
    code = getattr(function, "__code__", None)
    has_begun = any(it.f_code is code for it, _ in traceback.walk_tb(exception.__traceback__))
    complaint = next(iter(exception.args), None)
    return (
        not has_begun
        and isinstance(complaint, str)
        and re.match(rf"(\S*\.)?{re.escape(name)}\(\) (takes|missing|got) ", complaint) is not None
    )


def missing_member(cls: type, members: dict[str, Member], name: str) -> AttributeError:
    message = f"{cls.__name__} has no public method or property {name!r}"
    similar = difflib.get_close_matches(name, members, n=1)
    hint = f"did you mean {similar[0]!r}?" if similar else "a proxy shows no state"
    if name in ("stop", "kill"):
        hint = f"use actorrt.{name}(actor)"
    elif name == "resize":
        hint = "use actorrt.resize(router, count)"
    return AttributeError(f"{message}: {hint}")
