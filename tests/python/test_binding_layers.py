"""The Python binding's imports go one way, in the package and in the native module."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

BINDING = Path(__file__).parents[2] / "bindings/python"
PACKAGE = {path.stem: path.read_text() for path in (BINDING / "actorrt").glob("*.py")}
CRATE = {
    path.relative_to(BINDING / "src").with_suffix("").as_posix().removesuffix("/mod"): re.sub(
        r"//.*", "", path.read_text()
    )
    for path in (BINDING / "src").rglob("*.rs")
}

# Lowest first. Those of one rank may not use each other.
RANKS = [
    ["sys"],
    ["capi", "cpython"],
    ["runtime"],
    ["actor"],
    ["value"],
    ["call"],
    ["api"],
    ["lib"],
]
RANK = {layer: rank for rank, layers in enumerate(RANKS) for layer in layers}


def cycle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def python_imports(node, modules):
    """The package's modules that are imported anywhere but under `TYPE_CHECKING`."""
    children = ast.iter_child_nodes(node)
    if isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
        children = node.orelse
    elif isinstance(node, ast.Import | ast.ImportFrom):
        parent = ["actorrt"] * getattr(node, "level", 0) + [getattr(node, "module", None)]
        for alias in node.names:
            package, *inner = ".".join(filter(None, [*parent, alias.name])).split(".")
            if package == "actorrt" and inner[:1] != ["_native"]:
                yield inner[0] if inner and inner[0] in modules else "__init__"
    for child in children:
        yield from python_imports(child, modules)


def python_graph(sources):
    return {name: set(python_imports(ast.parse(it), sources)) for name, it in sources.items()}


def rust_paths(source):
    """Each path that begins with `crate` or `super`, with the braces of a `use` multiplied out."""
    for start in re.finditer(r"\b(?:crate|super)::", source):
        prefixes, path = [], []
        for token in re.finditer(r"\w+|::|\S", source[start.start() :]):
            if (text := token[0]) == "{":
                prefixes.append(list(path))
            elif re.fullmatch(r"\w+|::|\*", text):
                path += [text] if text != "::" else []
            else:
                yield path
                if text == "}" and prefixes:
                    prefixes.pop()
                if not prefixes:
                    break
                path = list(prefixes[-1])


def rust_graph(sources):
    def module_of(path, user):
        parts = user.split("/") if path[0] == "super" else []
        for part in path:
            parts = parts[:-1] if part in ("super", "crate") else [*parts, part]
        prefixes = ("/".join(parts[:size]) for size in range(len(parts), 0, -1))
        return next((it for it in prefixes if it in sources), "lib")

    def used_by(name, source):
        used = {module_of(path, name) for path in rust_paths(source)}
        # Whoever uses a directory's re-exports uses its files.
        exported = {f"{name}/{it}" for it in re.findall(r"pub use (\w+)::", source)}
        return (used | exported & sources.keys()) - {name}

    return {name: used_by(name, source) for name, source in sources.items()}


def upward_imports(graph):
    def is_allowed(user, used):
        if used == "sys":
            return user == "capi"
        return user == used or RANK[used] < RANK[user]

    edges = ((user, used) for user in graph for used in graph[user])
    return sorted(edge for edge in edges if not is_allowed(*(it.split("/")[0] for it in edge)))


def safe_functions_with_raw_pointers(source):
    signatures = re.finditer(r'(unsafe (?:extern "C" )?)?\bfn (\w+)([^{;]*)[{;]', source)
    # Those that C declares are unsafe without saying so.
    declared = "".join(re.findall(r'unsafe extern "C" \{[^}]*\}', source))
    return [
        it[2]
        for it in signatures
        if not it[1]
        and it[0] not in declared
        and re.search(r"\*(mut|const) ", it[3].split(") ->")[0])
    ]


def test_the_package_has_no_cycle():
    graph = python_graph(PACKAGE)
    assert "_loop_placement" in graph["_actor"]
    assert cycle_in(graph) is None


def test_the_crate_has_no_cycle_and_no_upward_import():
    graph = rust_graph(CRATE)
    assert {"actor/cell", "runtime/prelude"} <= graph["call/run"]
    assert {"capi", "runtime/workers"} <= graph["runtime/prelude"]
    assert upward_imports(graph) == []
    assert cycle_in(graph) is None


def test_the_crate_imports_nothing_of_the_package():
    assert [
        name for name, it in CRATE.items() if re.search(r'import\w*!?\((py, )?"?actorrt', it)
    ] == []


def test_no_safe_function_takes_a_raw_pointer():
    assert [
        it for source in CRATE.values() for it in safe_functions_with_raw_pointers(source)
    ] == []
    assert safe_functions_with_raw_pointers("fn bad(it: *mut u8) {}") == ["bad"]


def test_the_classes_that_python_sees_have_no_unsafe_code():
    assert [name for name, it in CRATE.items() if name.startswith("api") and "unsafe" in it] == []


@pytest.mark.parametrize(
    "line",
    [
        "from . import _actor",
        "def later():\n    from ._actor import Actor",
        "import actorrt._actor",
        "from actorrt import Actor",
    ],
)
def test_a_cycle_in_the_package_is_found(line):
    assert cycle_in(python_graph(PACKAGE | {"_errors": line}))


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("actor/cell", "use crate::{capi, call::{future, run::Call}};"),
        ("runtime/held", "fn f() { crate::api::pool::finish_task(); }"),
        ("api/pool", "use crate::sys;"),
        ("capi/raw", "use super::super::cpython::shim;"),
    ],
)
def test_an_upward_import_in_the_crate_is_found(name, line):
    assert upward_imports(rust_graph(CRATE | {name: line}))


def test_a_cycle_inside_a_layer_is_found():
    assert cycle_in(rust_graph(CRATE | {"actor/cell": "use super::proxy::Proxy;"}))
