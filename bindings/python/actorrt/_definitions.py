"""Reading what a class defines, through decorators and through our own guards."""

import functools
import inspect
from collections.abc import Iterator
from types import FunctionType
from typing import Any, Literal

from ._native import Guard

_FUNCTOOLS = (functools.partialmethod, functools.singledispatchmethod)
_LOOP_RUNNERS = {"run", "run_until_complete"}
_MAX_LAYERS = 100


class Wrapper:
    """What we put in a class in place of `definition`. With `None`, a base has the real one."""

    def __init__(self, definition: Any) -> None:
        self.definition = definition


def of_class(cls: type) -> dict[str, Any]:
    """Return what each name stands for, as it was written. Those of `object` are left out."""
    found: dict[str, Any] = {}
    for base in reversed(cls.__mro__[:-1]):
        for name, value in vars(base).copy().items():
            if not issubclass(type(value), Wrapper):
                found[name] = Guard.remove(value)
            elif value.definition is not None:
                found[name] = value.definition
    return found


def is_method(definition: Any) -> bool:
    return isinstance(definition, (classmethod, *_FUNCTOOLS)) or (
        callable(definition) and not isinstance(definition, type)
    )


def layers(name: str, definition: Any) -> Iterator[Any]:
    """Yield `definition`, and then each function that it wraps."""
    for _ in range(_MAX_LAYERS):
        yield definition
        definition = Guard.remove(_inside(name, definition))
        if definition is None:
            return


def _inside(name: str, layer: Any) -> Any:
    if isinstance(layer, property):
        return layer.fget
    if isinstance(layer, (functools.cached_property, *_FUNCTOOLS)):
        return layer.func
    if not is_method(layer):
        return None
    return getattr(layer, "__wrapped__", None) or _find_by_name(name, layer)


def _find_by_name(name: str, wrapper: Any) -> Any:
    """A decorator that does without `functools.wraps` still holds the function somewhere."""
    if type(wrapper) is not FunctionType:
        held = list(getattr(wrapper, "__dict__", {}).values())
    elif wrapper.__name__ == name or _LOOP_RUNNERS & set(wrapper.__code__.co_names):
        return None
    else:
        held = [_contents(cell) for cell in wrapper.__closure__ or ()]
    return next((it for it in held if type(it) is FunctionType and it.__name__ == name), None)


def _contents(cell: Any) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # It is empty.
        return None


def async_kind(name: str, definition: Any) -> Literal["coroutine", "generator"] | None:
    """Say whether calling it gives something that needs an asyncio loop, and what."""
    for layer in filter(callable, layers(name, definition)):
        if inspect.iscoroutinefunction(layer):
            return "coroutine"
        if inspect.isasyncgenfunction(layer):
            return "generator"
    return None
