import os

import pytest
from support import BUILD_DIR, SOURCE_DIR, run


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """An installation that has been moved, so any absolute path in it leads nowhere."""
    root = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD_DIR, "--prefix", root / "installed")
    return (root / "installed").rename(root / "moved")


@pytest.fixture(scope="session")
def lib_dir(prefix):
    """Its name depends on the distribution: lib, lib64 or lib/<triple>."""
    (library,) = prefix.rglob("libactorrt.so.1")
    return library.parent


@pytest.fixture
def repository(tmp_path):
    """A git repository of the working tree, which may itself be a source archive."""
    git = ["git", f"--git-dir={tmp_path}/actorrt.git", f"--work-tree={SOURCE_DIR}"]
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    run(*git, "init", "--initial-branch=main", **isolated)
    if BUILD_DIR.is_relative_to(SOURCE_DIR):
        # The build directory may have a name that .gitignore doesn't know.
        exclude = tmp_path / "actorrt.git/info/exclude"
        exclude.write_text(f"/{BUILD_DIR.relative_to(SOURCE_DIR)}/\n")
    run(*git, "add", "--all", **isolated)
    run(*git, *identity, "commit", "--message=Snapshot", **isolated)
    return (tmp_path / "actorrt.git").as_uri()
