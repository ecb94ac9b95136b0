"""The installed library and headers."""

import re

import pytest
from support import BUILD_DIR, CC, CXX, SOURCE_DIR, dynamic_section, installed, run

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
INCLUDE_DIR = SOURCE_DIR / "include"
# These go around the body of another header, so neither means anything alone.
BRACKETS = {"actorrt/detail/push_macros.hpp", "actorrt/detail/pop_macros.hpp"}
HEADERS = sorted({str(p.relative_to(INCLUDE_DIR)) for p in INCLUDE_DIR.rglob("*.h*")} - BRACKETS)
NEEDS_CPP20 = {"actorrt/coroutine.hpp"}
# They are built on the host's classes, and cannot stand beside compat/litecore.hpp.
NEEDS_LITECORE = {"actorrt/compat/litecore/actor.hpp", "actorrt/compat/litecore/batcher.hpp"}


def includes(headers):
    return "".join(f"#include <{header}>\n" for header in headers)


def test_exports_exactly_the_functions_of_the_header(prefix, lib_dir):
    code = run(CC, "-E", "-P", prefix / "include/actorrt.h")
    declared = set(re.findall(r"\b(actorrt_\w+)\s*\((?!\s*\*)", code))
    symbols = run("nm", "--dynamic", "--defined-only", lib_dir / "libactorrt.so.1")
    assert "actorrt_abi_version" in declared
    assert {line.split()[-1] for line in symbols.splitlines()} == declared


def test_has_its_soname_and_is_never_unloaded(lib_dir):
    section = dynamic_section(lib_dir / "libactorrt.so.1")
    assert "Library soname: [libactorrt.so.1]" in section
    assert "NODELETE" in section


def test_the_link_name_is_a_relative_symlink(lib_dir):
    assert str((lib_dir / "libactorrt.so").readlink()) == "libactorrt.so.1"


def test_package_files_do_not_lead_back_to_the_build(lib_dir):
    for path in [lib_dir / "pkgconfig/actorrt.pc", *(lib_dir / "cmake/actorrt").iterdir()]:
        assert str(SOURCE_DIR) not in path.read_text()
        assert str(BUILD_DIR) not in path.read_text()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_c_header_is_c99(prefix, tmp_path, compiler):
    unit = tmp_path / "unit.c"
    unit.write_text(includes(["actorrt.h"] * 2))
    flags = ["-std=c99", *STRICT, "-Wstrict-prototypes", "-fsyntax-only", f"-I{prefix}/include"]
    run(installed(compiler), *flags, unit)


@pytest.mark.parametrize("header", HEADERS)
def test_header_compiles_alone(prefix, tmp_path, header):
    unit = tmp_path / "unit.cpp"
    unit.write_text(includes([header] * 2))  # twice, to check its guard
    standard = "c++20" if header in NEEDS_CPP20 else "c++17"
    folders = ["tests", "tests/hosts/litecore"] if header in NEEDS_LITECORE else []
    host = [f"-I{SOURCE_DIR / it}" for it in folders]
    run(CXX, f"-std={standard}", *STRICT, "-fsyntax-only", f"-I{prefix}/include", *host, unit)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("standard", ["c++17", "c++20"])
def test_two_units_with_every_header_link(prefix, lib_dir, tmp_path, standard, compiler):
    """A definition that lacks `inline` fails here, and so does a warning in a template in use."""
    together = [h for h in HEADERS if h not in NEEDS_LITECORE]
    code = includes(h for h in together if standard == "c++20" or h not in NEEDS_CPP20)
    units = [tmp_path / "first.cpp", tmp_path / "second.cpp"]
    units[0].write_text(code)
    units[1].write_text(code + includes(["every_part.hpp"]) + "void use() { useEveryPart(); }")
    flags = [f"-std={standard}", *STRICT, f"-I{prefix}/include", f"-L{lib_dir}", "-lactorrt"]
    run(installed(compiler), *units, *flags, f"-I{SOURCE_DIR}/tests", "-o", tmp_path / "program")
