"""Every block of code in the docs is a whole program, and the text block after it its output.

The exception is a block marked `c++` or `py`, which is an excerpt from the file that it names.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(r"^```(c|cpp|python)\n(.*?)^```\n(?:\s*```text\n(.*?)^```)?", re.M | re.S)
EXCERPT = re.compile(r"^(?:<!-- from (\S+) -->\n)?```(?:c\+\+|py)\n(.*?)^```", re.M | re.S)
FLAGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-pthread", f"-I{ROOT / 'include'}"]
NAME = re.compile(r"(?:\b|(?<=-D))(?:actorrt|ACTORRT)_\w+")


def examples():
    for page in PAGES:
        for number, match in enumerate(EXAMPLE.finditer(page.read_text()), start=1):
            yield pytest.param(*match.groups(), id=f"{page.stem}-{number}")


@pytest.fixture(scope="module")
def precompiled(tmp_path_factory):
    """A directory in which GCC finds the main header ready, for a program that begins with it."""
    directory = tmp_path_factory.mktemp("precompiled")
    (directory / "actorrt").mkdir()
    # A header of its own, since GCC warns of `#pragma once` in the file that it is given.
    source = ["-x", "c++-header", directory / "whole.hpp"]
    source[-1].write_text("#include <actorrt/actorrt.hpp>\n")
    output = ["-o", directory / "actorrt" / "actorrt.hpp.gch"]
    subprocess.run([os.environ["CXX"], "-std=c++17", *FLAGS, *source, *output], check=True)
    return directory


def command_for(language, code, build_dir, tmp_path, precompiled):
    if language == "python":
        if not (build_dir / "python").exists():
            pytest.skip("the Python package is not built")
        return [sys.executable, "-c", code]
    if language == "c":
        compiler = [os.environ["CC"], "-std=c99"]
    else:
        compiler = [os.environ["CXX"], "-std=c++20" if "coroutine.hpp" in code else "-std=c++17"]
    source, program, lib = tmp_path / f"example.{language}", tmp_path / "example", build_dir / "lib"
    source.write_text(code)
    link = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lactorrt"]
    flags = [f"-I{precompiled}", *FLAGS]
    subprocess.run([*compiler, *flags, source, "-o", program, *link], check=True)
    return [program]


@pytest.mark.parametrize(("language", "code", "output"), list(examples()))
def test_example(language, code, output, build_dir, tmp_path, precompiled):
    command = command_for(language, code, build_dir, tmp_path, precompiled)

    result = subprocess.run(command, capture_output=True, text=True, timeout=60)

    assert (result.returncode, result.stdout, result.stderr) == (0, output, "")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_excerpts_are_in_their_files(page):
    for source, code in EXCERPT.findall(page.read_text()):
        assert source, "an excerpt names no file"
        assert code in (ROOT / source).read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.fixture(scope="module")
def project_names():
    """Those of the header, and the options and variables in the other tracked sources."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    setting = "(actorrt|ACTORRT)_[A-Z][A-Z0-9_]*"
    search = ["git", "grep", "-IEho", setting, "--", ":!*.md", ":!tests", ":!bench"]
    settings = subprocess.run(search, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    return {*NAME.findall((ROOT / "include" / "actorrt.h").read_text()), *settings.split()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_names_exist(page, project_names):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    names = set(NAME.findall(" ".join(re.findall(r"`(.*?)`", prose, flags=re.S))))
    # A name that ends in an underscore stands for a family, as `actorrt_pool_` does.
    families = {name for name in names if name.endswith("_")}
    real = {family for family in families if any(it.startswith(family) for it in project_names)}
    assert sorted(names - real - project_names) == []
