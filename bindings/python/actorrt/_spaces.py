"""The five strategies of tuple space."""

import operator
from typing import Any, ClassVar, Final, TypeVar

from . import _matching, _native, _settings
from ._native import Space

S = TypeVar("S", bound="_Strategy")

ANY: Final[Any] = _native.Wildcard()
"""In a template, it matches any field, as `object` does."""


class _Strategy(Space):
    # As in `actorrt_retrieval`.
    _retrieval: ClassVar[int]
    # `Space` calls these for the fields of a template.
    _check_actual: Any = staticmethod(_matching.check_actual)
    _check_formal: Any = staticmethod(_matching.check_formal)

    def __new__(cls: type[S], capacity: int | None = None) -> S:
        return cls._create(capacity, None)

    @classmethod
    def _create(cls: type[S], capacity: int | None, seed: int | None) -> S:
        init = _native.SpaceInit(cls._retrieval, _settings.bound("capacity", capacity), seed)
        return Space.__new__(cls, init)


class SequentialSpace(_Strategy):
    """Finds the oldest tuple that matches. With `capacity` tuples in it, a put waits."""

    _retrieval = 0


class QueueSpace(_Strategy):
    """Finds the oldest tuple, if it matches. With `capacity` tuples in it, a put waits."""

    _retrieval = 1


class StackSpace(_Strategy):
    """Finds the newest tuple, if it matches. With `capacity` tuples in it, a put waits."""

    _retrieval = 2


class PileSpace(_Strategy):
    """Finds the newest tuple that matches. With `capacity` tuples in it, a put waits."""

    _retrieval = 3


class RandomSpace(_Strategy):
    """Finds any tuple that matches, each as likely. With a `seed`, the same calls find the same."""

    _retrieval = 4

    def __new__(cls, capacity: int | None = None, *, seed: int | None = None) -> "RandomSpace":
        return cls._create(capacity, None if seed is None else operator.index(seed) % 2**64)


def _wrap(init: _native.SpaceInit, retrieval: int) -> Space:
    classes = (cls for cls in _Strategy.__subclasses__() if cls._retrieval == retrieval)
    return Space.__new__(next(classes, _Strategy), init)


_native.set_space_factory(_wrap)
