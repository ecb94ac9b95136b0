"""What a space matches an object by, and which templates it refuses.

The native module asks before it calls the space, so none of this runs under a space's lock.
"""

import abc
import sys
import types
import weakref
from collections.abc import Callable
from typing import Any

from . import _native
from ._errors import InvalidArgument

# None of these calls a method of the subclass.
_COPIERS: dict[type, Callable[[Any], object]] = {
    int: int.__int__,
    float: float.__float__,
    str: str.__str__,
    bytes: lambda data: bytes.__getnewargs__(data)[0],
    bytearray: bytearray.copy,
    list: list.copy,
    tuple: lambda items: tuple(tuple.__iter__(items)),
    dict: lambda entries: dict(dict.items(entries)),
}
_COPIED = tuple(_COPIERS)
_TYPING_MODULES = ("typing", "typing_extensions")
_ALIASES = (types.GenericAlias, types.UnionType)
_NAN = object()


def _loaded(module: str, name: str) -> Any:
    """The class, or no classes if its module has not been imported and so it has no instances."""
    return getattr(sys.modules.get(module), name, ())


def _hash_of(field: object) -> int | None:
    try:
        return hash(field)
    except (TypeError, ValueError):  # The second is how a writable memoryview refuses.
        return None


def describe_field(field: Any, may_copy: bool) -> tuple[object, object, int | None]:
    """Return an equal object of a copied type or `None`, and then what to intern and its hash.

    With no hash, the field is compared as that copy, or else by identity.
    """
    cls: Any = type(field)
    is_numpy = issubclass(cls, _loaded("numpy", "generic"))
    if may_copy and issubclass(cls, _COPIED):
        base = next(it for it in _COPIED if issubclass(cls, it))
        has_own_equality = cls.__eq__ is not base.__eq__ and not is_numpy
        key_hash = _hash_of(field) if has_own_equality else None
        if has_own_equality and key_hash is None and cls.__module__ != "collections":
            return None, field, None  # Its contents are not all that it compares.
        return _COPIERS[base](field), field, key_hash
    if may_copy and is_numpy and field.dtype.kind in "biuf":
        number = field.item()
        if type(number) in (bool, int, float):  # A long double stays as it is.
            return number, None, None
    key = frozenset(field) if issubclass(cls, set) else field
    key_hash = _hash_of(key)
    may_be_nan = is_numpy or issubclass(cls, (complex, _loaded("decimal", "Decimal")))
    if key_hash is not None and may_be_nan and field != field:
        key = (_NAN, cls)
        key_hash = hash(key)
    return None, key, key_hash


def is_equal(field: object, other: object, their_hash: int) -> bool | None:
    """`None` if `other` has changed since both had that hash."""
    try:
        if field == other:
            return True
        return False if _hash_of(other) == their_hash else None
    except Exception:
        # `other` may be in any space, and many an `__eq__` expects only its own class.
        if type(field) is type(other):
            raise
        return False


_native.set_key_functions(describe_field, is_equal)


def check_actual(field: Any, may_copy: bool) -> None:
    """Refuse a value in a template that was meant as a pattern. A copy's items come one by one."""
    cls = type(field)
    if cls is _native.Wildcard:
        raise InvalidArgument("ANY can only be a whole field of a template")
    if field is ... or cls is _loaded("unittest.mock", "_ANY"):
        name = "..." if field is ... else "mock.ANY"
        raise TypeError(f"{name} is no wildcard: use actorrt.ANY or object, as a whole field")
    if issubclass(cls, type):
        raise TypeError(
            f"the class {field.__qualname__} is nested in a field of the template, where it would "
            "match no instance: a formal can only be a whole field"
        )
    origin = field if cls is types.FunctionType else cls
    if origin.__module__ in _TYPING_MODULES or issubclass(cls, _ALIASES):
        raise _annotation(field)
    if issubclass(cls, (set, frozenset)) or (issubclass(cls, tuple) and not may_copy):
        for item in field:
            check_actual(item, may_copy=False)
    for name in getattr(cls, "__dataclass_fields__", ()):
        part = getattr(field, name, None)
        if part is ... or type(part) is _native.Wildcard:
            raise TypeError(
                f"{cls.__qualname__}.{name} is {part!r}, which would match nothing: a wildcard can "
                "only be a whole field"
            )


def _annotation(form: object) -> TypeError:
    return TypeError(
        f"{form!r} is an annotation, and would match nothing: a formal is a class, or ANY"
    )


def check_formal(cls: type) -> None:
    """Refuse a class that has no instances, or has some that do not inherit from it."""
    meta = type(cls)
    if cls.__module__ in _TYPING_MODULES:
        raise _annotation(cls)
    if cls is _native.Opaque or cls is _native.Wildcard:
        raise TypeError(f"{cls.__name__} would match nothing, since no field has it as its class")
    if meta is type:
        return
    if getattr(cls, "_is_protocol", False):
        cause = "it is a protocol"
    elif issubclass(cls, dict) and meta.__module__ in _TYPING_MODULES and not _is_abstract(cls):
        cause = "it is a TypedDict, whose instances are plain dicts"
    elif _is_only_a_check(cls):
        cause = f"{meta.__name__}.__instancecheck__ decides what its instances are"
    elif _is_abstract(cls) and (source := _source_of_virtual_subclasses(cls)):
        cause = f"{source} has virtual subclasses, by register() or __subclasshook__"
    else:
        return
    raise TypeError(
        f"{cls.__qualname__} cannot be a formal, which matches by inheritance alone: {cause}. "
        "Use a class that the fields inherit from, or ANY"
    )


def _is_abstract(cls: type) -> bool:
    return isinstance(cls, abc.ABCMeta)


def _is_only_a_check(cls: Any) -> bool:
    """Ordinary classes, such as pydantic's, also have a check of their own, to make it faster."""
    checker = next(it for it in type(cls).__mro__ if "__instancecheck__" in vars(it))
    return (
        checker.__module__ not in ("builtins", "abc", *_TYPING_MODULES)
        and cls.__init__ is object.__init__
        and cls.__new__ is object.__new__
    )


# The classes that have no virtual subclasses, by their id and a token that `register` changes.
_checked: weakref.WeakValueDictionary[tuple[int, object], type] = weakref.WeakValueDictionary()


def _source_of_virtual_subclasses(cls: type) -> str | None:
    """The name of `cls`, or of a subclass, that accepts classes which do not inherit from it."""
    key = (id(cls), abc.get_cache_token())
    if _checked.get(key) is cls:
        return None
    seen, left = set(), [cls]
    while left:
        if id(it := left.pop()) not in seen:
            if _has_hook(it) or _has_registered(it):
                return it.__qualname__
            seen.add(id(it))
            left += type.__subclasses__(it)
    _checked[key] = cls
    return None


def _has_hook(cls: type) -> bool:
    # `typing` gives one to every class that implements a protocol, where it does nothing.
    hook = vars(cls).get("__subclasshook__")
    return hook is not None and getattr(hook, "__module__", None) not in _TYPING_MODULES


def _has_registered(cls: type) -> bool:
    # No public function lists what has been registered.
    dump = getattr(abc, "_get_dump", None)
    return bool(dump(cls)[0] if dump else getattr(cls, "_abc_registry", ()))
