"""The header that promises to work from C++11 on."""

import pytest
from support import CXX, SOURCE_DIR, run


@pytest.mark.parametrize("standard", ["c++11", "c++14", "c++20"])
def test_kthreadpool_compiles_without_warnings(standard):
    """Its own tests instantiate all of it."""
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    includes = [f"-I{SOURCE_DIR / name}" for name in ("include", "tests")]
    source = SOURCE_DIR / "tests/cpp/kthreadpool.cpp"
    run(CXX, f"-std={standard}", *strict, "-fsyntax-only", *includes, source)
