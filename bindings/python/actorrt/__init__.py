"""Actors for Python, on the same runtime as C and C++."""

from . import _native
from ._paths import get_include, get_library_dir

__all__ = ["_native", "get_include", "get_library_dir"]
