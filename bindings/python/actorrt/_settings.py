"""Checking the settings that users pass."""

import operator
import re
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from ._errors import InvalidArgument

Duration = float | timedelta


def choice(setting: str, value: str, choices: Sequence[str]) -> int:
    """Return the index of `value`, whatever its case and however its words are joined."""
    word = re.sub(r"[\s_-]+", "_", value.strip().lower()) if isinstance(value, str) else value
    if word not in choices:
        listed = ", ".join(map(repr, choices))
        raise InvalidArgument(f"{setting} must be one of {listed}, not {value!r}")
    return choices.index(word)


def count(setting: str, value: int, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{setting} must be an integer, not {value!r}") from None
    if not least <= number <= sys.maxsize:
        raise InvalidArgument(f"{setting} must be from {least} to {sys.maxsize}, not {value!r}")
    return number


def bound(setting: str, value: int | None) -> int:
    """Return a count for the runtime, to which 0 means no bound."""
    return 0 if value is None else count(setting, value)


def function(value: Any) -> None:
    if not callable(value):
        raise TypeError(f"expected a function, not {value!r}")
