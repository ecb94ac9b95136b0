"""Installing the Python package from its source. test_wheel.py has the built wheel."""

import sys
import tarfile

import pytest
from environments import Environment
from support import CARGO_DIR, CARGO_DIR_FOR_COPIES, SOURCE_DIR, run


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "venv")


def test_from_the_checkout(environment):
    environment.install(".", cwd=SOURCE_DIR, cargo_dir=CARGO_DIR).check_installed()


def test_from_git(environment, repository):
    environment.install(f"git+{repository}", cargo_dir=CARGO_DIR_FOR_COPIES).check_installed()


def test_from_the_sdist(environment, tmp_path):
    # With the files' real times in it, cargo can tell what an earlier build left stale.
    options = ["--sdist", "--config-setting=sdist.reproducible=false", "--outdir", tmp_path]
    run(sys.executable, "-m", "build", *options, SOURCE_DIR, cwd=tmp_path)
    (sdist,) = tmp_path.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        parts = {part for name in archive.getnames() for part in name.split("/")}
    assert not parts & {".tools", "build", "target", "__pycache__"}

    environment.install(sdist, cargo_dir=CARGO_DIR_FOR_COPIES).check_installed()
