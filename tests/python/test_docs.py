"""Every C and C++ block in the docs is a whole program, and the text block after it its output."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(c|cpp)\n(.*?)^```\n(?:\s*```text\n(.*?)^```)?", re.M | re.S)


def examples():
    for page in PAGES:
        for number, match in enumerate(EXAMPLE.finditer(page.read_text()), start=1):
            yield pytest.param(*match.groups(), id=f"{page.stem}-{number}")


@pytest.mark.parametrize(("language", "code", "output"), list(examples()))
def test_example(language, code, output, build_dir, tmp_path):
    if language == "c":
        compiler = [os.environ["CC"], "-std=c99"]
    else:
        compiler = [os.environ["CXX"], "-std=c++20" if "coroutine.hpp" in code else "-std=c++17"]
    source, program, lib = tmp_path / f"example.{language}", tmp_path / "example", build_dir / "lib"
    source.write_text(code)
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    link = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lactorrt", "-pthread"]
    subprocess.run(
        [*compiler, *warnings, f"-I{ROOT / 'include'}", source, "-o", program, *link], check=True
    )

    result = subprocess.run([program], capture_output=True, text=True, timeout=60)

    assert (result.returncode, result.stdout, result.stderr) == (0, output, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
