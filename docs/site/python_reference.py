"""The reference for Python, by autodoc, and the Sphinx extension that it needs.

A native class has its docstrings in the module and its types in the stub, and this joins the two.
"""

import ast
import inspect
import re
import textwrap
from pathlib import Path
from typing import Any

import actorrt
import rst
from sphinx.application import Sphinx


def _parse(source: str) -> list[ast.stmt]:
    """Type variables lose their underscores, and the names of private modules are left out."""
    source = re.sub(r"\b_([A-Z])(?:_co)?\b", r"\1", source)
    return ast.parse(re.sub(r"(?<![\w.])_[a-z]+\.(?=[A-Z])", "", source)).body


def _read_stub() -> dict[str, ast.FunctionDef]:
    """Return its functions and methods by their public names. Of overloads, the last is kept."""
    source = Path(actorrt.__file__).with_name("_native.pyi").read_text()
    functions = {}
    for node in _parse(source):
        if isinstance(node, ast.FunctionDef):
            functions[node.name] = node
        elif isinstance(node, ast.ClassDef):
            methods = (it for it in node.body if isinstance(it, ast.FunctionDef))
            functions |= {f"{node.name}.{it.name}": it for it in methods}
    return functions


_STUB = _read_stub()


def _summary(documented: object) -> str:
    return rst.from_comment(" ".join((documented.__doc__ or "").partition("\n\n")[0].split()))


def _overloads(function: object) -> list[str]:
    """Return their signatures, which autodoc would let no extension replace."""
    if not inspect.isfunction(function):
        return []
    module = _parse(Path(inspect.getfile(inspect.unwrap(function))).read_text())
    found = [
        it for it in module if isinstance(it, ast.FunctionDef) and it.name == function.__name__
    ]
    return [
        f"{it.name}({ast.unparse(it.args)}) -> {ast.unparse(it.returns)}"
        for it in found[:-1]
        if it.returns
    ]


def _entry(name: str, public: object) -> str:
    if overloads := _overloads(public):
        description = rst.from_comment(inspect.getdoc(public) or "", "py:obj").split("\n")
        return rst.directive("py:function", overloads[0], *overloads[1:], "", *description)
    if not isinstance(public, type):
        return rst.directive("autofunction" if callable(public) else "autodata", name)
    if issubclass(public, BaseException):
        return rst.directive("autoexception", name, ":members:", ":show-inheritance:")
    bases = [it for it in public.__mro__[1:] if it is not object]
    is_public = [it.__module__ == "actorrt" or "actorrt" not in it.__module__ for it in bases]
    # What it has from a private base is shown as its own.
    shown = [it.__name__ for it, is_shown in zip(bases, is_public, strict=True) if is_shown]
    options = [
        ":members:",
        ":undoc-members:",
        f":inherited-members: {','.join(shown or ['object'])}",
    ]
    options.append(":special-members: __await__,__len__,__aiter__")
    if bases and is_public[0] and bases[0].__name__ != "Generic":
        options.append(":show-inheritance:")
    return rst.directive("autoclass", name, *options)


def pages() -> dict[str, str]:
    """Each class has a page. The functions share one, and so do the exceptions."""
    entries: dict[str, list[str]] = {"Functions": [], "Exceptions": []}
    summaries = {"Functions": "The functions and the constants.", "Exceptions": "How calls fail."}
    for name in sorted(actorrt.__all__, key=str.lower):
        public = getattr(actorrt, name)
        if not isinstance(public, type):
            title = "Functions"
        elif issubclass(public, BaseException):
            title = "Exceptions"
        else:
            title, summaries[name] = name, _summary(public)
        entries.setdefault(title, []).append(_entry(name, public))
    module = rst.directive("currentmodule", "actorrt")
    pages = {f"python/{it}": rst.heading(it) + module + "".join(entries[it]) for it in entries}
    summaries = {f"python/{title}": summary for title, summary in summaries.items()}
    introduction = (
        "These are the public names of ``actorrt``. A ``Duration`` is a number of seconds, or a "
        "``datetime.timedelta``."
    )
    return pages | {"python": rst.index("Python reference", introduction, summaries)}


def _definition_of(documented: object) -> ast.FunctionDef | None:
    """As it is written, since autodoc spells aliases out and garbles a `ParamSpec`."""
    name = getattr(documented, "__qualname__", "")
    if isinstance(documented, type):
        name, documented = f"{name}.__new__", vars(documented).get("__init__")
    if not inspect.isfunction(documented):
        return _STUB.get(name)
    try:
        definition = _parse(textwrap.dedent(inspect.getsource(documented)))[0]
    except OSError:  # It is generated, as a dataclass's is.
        return None
    return definition if isinstance(definition, ast.FunctionDef) else None


def _sign(
    _app: Sphinx, what: str, _name: str, documented: object, *_: Any
) -> tuple[str, str | None] | None:
    if what not in ("class", "function", "method") or not (stub := _definition_of(documented)):
        return None
    parameters = ast.unparse(stub.args).split(", ")
    own = [it for it in parameters if it not in ("self", "cls")]
    returned = ast.unparse(stub.returns) if stub.returns and what != "class" else None
    return f"({', '.join(own).removeprefix('/').removeprefix(', ')})", returned


def _describe(
    _app: Sphinx, what: str, _name: str, documented: object, _options: Any, lines: list[str]
) -> None:
    lines[:] = rst.from_comment("\n".join(lines), "py:obj").split("\n")
    if what == "attribute" and (stub := _definition_of(documented)) and stub.returns:
        lines += ["", f":Value: ``{ast.unparse(stub.returns)}``"]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("autodoc-process-signature", _sign)
    # Before napoleon, which is for the docstrings that come from the standard library.
    app.connect("autodoc-process-docstring", _describe, priority=400)
    return {"parallel_read_safe": True}
