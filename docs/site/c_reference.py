"""The reference for C and C++. Doxygen reads the headers, and Breathe shows what it has found."""

import os
import re
import subprocess
from pathlib import Path

import rst

NAME = r"(?:actorrt|ACTORRT)_\w+"
# The name that a declaration in the C header is for: that of a macro, a type or a function.
DECLARED = re.compile(rf"#define ({NAME}) |\(\*({NAME})\)|({NAME})\(|({NAME});\s*\Z")
# What Doxygen's XML has that is not for users. Breathe has no option to leave it out of a file.
UNWANTED = re.compile(
    r'<sectiondef kind="(?:private-[a-z-]+|friend)">.*?</sectiondef>'
    r'|<innerclass [^>]*(?:prot="private"|>std::).*?</innerclass>| inline="yes"'
    # A deduction guide, which Sphinx would take for a second declaration of its class.
    r"|<memberdef [^>]*>(?:(?!</memberdef>).)*?<definition>actorrt::[A-Z]\w*</.*?</memberdef>",
    re.S,
)


def pages(root: Path, work: Path) -> dict[str, str]:
    return _c_pages(root, work) | _cpp_pages(root, work)


def _run_doxygen(language: str, headers: Path, work: Path) -> None:
    settings = {"HEADERS": str(headers), "OUTPUT": str(work / f"doxygen-{language}")}
    settings["IS_C"] = "YES" if language == "c" else "NO"
    command = ["doxygen", str(Path(__file__).with_name("Doxyfile"))]
    subprocess.run(command, env={**os.environ, **settings}, check=True)
    for file in Path(settings["OUTPUT"], "xml").glob("*.xml"):
        file.write_text(UNWANTED.sub("", file.read_text()))


def _opening_comment(source: Path, marker: str) -> str:
    """Return its first paragraph."""
    comment = re.match(rf"(?:{marker} .*\n)*", source.read_text())
    assert comment
    return rst.from_comment(" ".join(comment[0].replace(marker, "").split()))


def _cpp_pages(root: Path, work: Path) -> dict[str, str]:
    include, pages, summaries = root / "include" / "actorrt", {}, {}
    _run_doxygen("cpp", include, work)
    for header in sorted(include.glob("*.hpp")):
        name = f"cpp/{header.stem}"
        summaries[name] = summary = _opening_comment(header, "//")
        pages[name] = (
            f"{rst.heading(header.name)}{summary}\n\n"
            + rst.directive("code-block", "cpp", "", f"#include <actorrt/{header.name}>")
            + rst.directive("doxygenfile", header.name, ":project: cpp")
        )
    introduction = (
        "There is a page for each header. ``<actorrt/actorrt.hpp>`` includes all of them but "
        "``coroutine.hpp``. The porting pages describe those in ``compat``."
    )
    return pages | {"cpp": rst.index("C++ reference", introduction, summaries)}


def _c_pages(root: Path, work: Path) -> dict[str, str]:
    """The one header is parted as its source is, which has a file for each noun."""
    ffi, parts, pages, summaries = root / "ffi" / "src", work / "c-headers", {}, {}
    parts.mkdir(parents=True)
    for noun, declarations in sorted(_declarations_by_noun(root).items()):
        (parts / f"{noun}.h").write_text("\n\n".join(declarations) + "\n")
        summaries[f"c/{noun}"] = summary = _opening_comment(ffi / f"{noun}.rs", "//!")
        title = noun.upper() if noun in ("tls", "udp") else noun.replace("_", " ").capitalize()
        contents = rst.directive("doxygenfile", f"{noun}.h", ":project: c")
        pages[f"c/{noun}"] = f"{rst.heading(title)}{summary}\n\n{contents}"
    _run_doxygen("c", parts, work)
    introduction = (
        "All of this is in ``<actorrt.h>``. The :doc:`conventions </docs/c-api>` hold for every "
        "function."
    )
    return pages | {"c": rst.index("C reference", introduction, summaries)}


def _declarations_by_noun(root: Path) -> dict[str, list[str]]:
    definition = re.compile(rf"\bpub (?:[a-zC\" ]+ )?(?:fn|struct|enum|type|const) ({NAME})")
    sources = (root / "ffi" / "src").glob("*.rs")
    nouns = {name: it.stem for it in sources for name in definition.findall(it.read_text())}
    by_noun: dict[str, list[str]] = {}
    for block in (root / "include" / "actorrt.h").read_text().split("\n\n"):
        code = re.sub(r"^\s*//.*\n?", "", block, flags=re.M)
        # A struct's fields may be pointers to functions, so only its last line names it.
        if match := DECLARED.search(code.rpartition("\n}")[2]):
            noun = nouns["".join(match.groups(""))]
            by_noun.setdefault(noun, []).append(_for_doxygen(block))
    return by_noun


def _for_doxygen(declaration: str) -> str:
    """Each type has a typedef of the same name, which would give it two entries."""
    declaration = re.sub(r"^(\s*)//", r"\1///", declaration, flags=re.M)
    declaration = re.sub(rf"^typedef (struct {NAME}) {NAME};", r"\1 {};", declaration, flags=re.M)
    declaration = re.sub(r"^typedef (?=(?:struct|enum) \w+ \{)", "", declaration, flags=re.M)
    declaration = re.sub(rf"^\}} {NAME};", "};", declaration, flags=re.M)
    return re.sub(rf"\b(?:struct|enum) (?={NAME} [^{{])", "", declaration)
