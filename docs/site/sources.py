"""Writes Sphinx's sources into the directory that is given: the pages, and the API reference.

Each page keeps its path in the repository, so a link that works on a git host works in the site.
A linked file that is no page becomes one, which shows its text.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import c_reference
import python_reference

ROOT = Path(__file__).resolve().parents[2]
CONTENTS = Path("docs/README.md")
HOME = Path("README.md")
LANGUAGES = {".c": "c", ".h": "c", ".cpp": "cpp", ".hpp": "cpp", ".py": "python", ".rb": "ruby"}
IMAGES = {".svg", ".png"}
# Out of the navigation and of the search.
UNLISTED = "---\norphan: true\nno-search: true\n---\n\n"

Links = list[tuple[str, Path]]


def links_in(page: Path, text: str) -> Links:
    """Return the title and the target of each link to a path in the repository."""
    found = re.findall(r"\[([^\]]*)\]\((?![a-z]+:)([^)#\s]+)[^)]*\)", text)
    return [(title, Path(os.path.normpath(page.parent / target))) for title, target in found]


def navigation() -> dict[str, Links]:
    _, *sections = re.split(r"^## ", (ROOT / CONTENTS).read_text(), flags=re.M)
    return {section.partition("\n")[0]: links_in(CONTENTS, section) for section in sections}


def find_pages() -> set[Path]:
    patterns = ("*.md", "docs/**/*.md", "examples/**/*.md")
    return {page.relative_to(ROOT) for pattern in patterns for page in ROOT.glob(pattern)}


def toctree(group: str, links: Links) -> str:
    entries = (f"{title} <{'self' if it == HOME else it.with_suffix('')}>" for title, it in links)
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {group}", *entries, "```", ""])


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def add_linked(target: Path, out: Path) -> None:
    """Sphinx reports a link to anything that this leaves out."""
    source = ROOT / target
    if target.suffix == ".md" or target.parts[:1] in ((), ("..",)) or not source.exists():
        return
    if target.suffix in IMAGES:
        (out / target).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, out / target)
        return
    if source.is_dir():
        names = sorted(it.name for it in source.iterdir() if not it.name.startswith((".", "__")))
        body = "\n".join(f"- [`{name}`]({target.name}/{name})" for name in names)
        for name in names:
            add_linked(target / name, out)
    else:
        fence = "`" * 10
        body = f"{fence}{LANGUAGES.get(target.suffix, 'text')}\n{source.read_text()}\n{fence}"
    write(out / f"{target}.md", f"{UNLISTED}# {target}\n\n{body}\n")


def main(work: Path) -> None:
    out, pages, groups = work / "sources", find_pages(), navigation()
    listed = {page for links in groups.values() for _, page in links} | {CONTENTS}
    if missing := sorted(pages - listed):
        sys.exit(f"Add to the navigation in {CONTENTS}: {', '.join(map(str, missing))}")

    reference = c_reference.pages(ROOT, work) | python_reference.pages()
    for name, text in reference.items():
        write(out / "reference" / f"{name}.rst", text)
    indexes = {"C++": "cpp", "Python": "python", "C": "c"}
    groups["Reference"][:0] = [(it, Path("reference", name)) for it, name in indexes.items()]

    for page in pages:
        text = (ROOT / page).read_text()
        for _, target in links_in(page, text):
            add_linked(target, out)
        if page == HOME:
            text += "".join(toctree(group, links) for group, links in groups.items() if links)
        write(out / page, UNLISTED + text if page == CONTENTS else text)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
