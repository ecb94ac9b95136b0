"""The C ABI only grows. `ffi/abi.txt` has a line for each fact that a built program relies on."""

import ctypes
import os
import re

import pytest
from c_header import HEADER, ROOT, declarations
from clang.cindex import CursorKind

BASELINE = ROOT / "ffi/abi.txt"
# Besides the options, which begin with their size.
MAY_GROW = {"actorrt_event"}
MAY_CHANGE = {"ACTORRT_ABI_VERSION"}


def spelled(type_):
    """With size_t and the like as they are, since other platforms define them otherwise."""
    return re.sub(r"\b(struct|enum) ", "", type_.spelling).replace("_Bool", "bool")


def facts_of(declaration):
    kind, name = declaration.kind, declaration.spelling
    if kind == CursorKind.FUNCTION_DECL:
        yield f"function {name}: {spelled(declaration.type)}"
    elif kind == CursorKind.ENUM_DECL:
        for value in declaration.get_children():
            yield f"enum {name}: {value.spelling} = {value.enum_value}"
    elif kind == CursorKind.STRUCT_DECL and declaration.is_definition():
        fields = list(declaration.type.get_fields())
        for field in fields:
            offset = field.get_field_offsetof() // 8
            yield f"field {name}.{field.spelling}: {spelled(field.type)} at {offset}"
        sort = "options" if name.endswith(("_options", "_settings")) else "struct"
        if name not in MAY_GROW:
            yield f"{sort} {name}: {declaration.type.get_size()} bytes"
    elif kind == CursorKind.TYPEDEF_DECL:
        yield f"typedef {name}: {spelled(declaration.underlying_typedef_type)}"
    elif kind == CursorKind.MACRO_DEFINITION and name not in MAY_CHANGE:
        yield " ".join(["define", *(token.spelling for token in declaration.get_tokens())])


def facts(text=None):
    return [fact for declaration in declarations(text) for fact in facts_of(declaration)]


def baseline():
    return BASELINE.read_text().splitlines()


def broken_by(text=None):
    """An options struct may grow, so long as the library takes each size that it has had."""
    current = set(facts(text))
    return [it for it in baseline() if it not in current and not it.startswith("options ")]


def test_nothing_is_removed_or_changed():
    assert broken_by() == []


def test_each_addition_is_in_the_baseline():
    known = set(baseline())
    added = [fact for fact in facts() if fact not in known]
    if os.environ.get("ACTORRT_WRITE_HEADER"):
        BASELINE.write_text("".join(f"{fact}\n" for fact in baseline() + added))
    else:
        assert added == [], "run `make header`, which only ever adds to the baseline"


def test_the_library_takes_every_size_that_an_options_struct_has_had(build_dir):
    library = ctypes.CDLL(str(build_dir / "lib/libactorrt.so.1"))
    sizes = re.findall(r"^options (\w+): (\d+) bytes$", BASELINE.read_text(), re.M)
    assert sizes
    for name, size in sizes:
        options = ctypes.create_string_buffer(int(size))
        assert library[f"{name}_init"](options, ctypes.c_size_t(int(size))) == 0, name


@pytest.mark.parametrize(
    ("old", "new", "broken"),
    [
        ("uint32_t actorrt_abi_version(void);", "", "function actorrt_abi_version"),
        ("actorrt_shutdown(int64_t", "actorrt_shutdown(int32_t", "function actorrt_shutdown"),
        ("ACTORRT_FULL = 4", "ACTORRT_FULL = 40", "enum actorrt_status: ACTORRT_FULL"),
        ("    ACTORRT_LOG_INFO = 1,", "", "enum actorrt_log_level: ACTORRT_LOG_INFO"),
        ("bool reentrant;", "", "field actorrt_actor_options.reentrant"),
        ("bool reentrant;", "char x; bool reentrant;", "field actorrt_actor_options.reentrant"),
        ("uint16_t port;\n}", "uint16_t port; int x;\n}", "struct actorrt_address"),
        ("(*actorrt_callback)(void *", "(*actorrt_callback)(int *", "typedef actorrt_callback"),
        ("ACTORRT_WRITABLE 2", "ACTORRT_WRITABLE 4", "define ACTORRT_WRITABLE"),
    ],
)
def test_a_break_is_found(old, new, broken):
    (found,) = broken_by(HEADER.read_text().replace(old, new, 1))
    assert found.startswith(broken)


@pytest.mark.parametrize(
    ("old", "addition"),
    [
        ("actorrt_callback release_context;", " size_t later;"),
        ("ACTORRT_FAILED = 14,", " ACTORRT_LATER = 15,"),
        ("uint32_t actorrt_abi_version(void);", " void actorrt_later(void);"),
    ],
)
def test_an_addition_is_no_break(old, addition):
    text = HEADER.read_text().replace(old, old + addition, 1)
    assert broken_by(text) == []
    assert len(facts(text)) == len(facts()) + 1
