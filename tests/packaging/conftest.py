import pytest
from support import BUILD_DIR, run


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
