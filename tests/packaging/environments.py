"""Python environments that hold the package, for the tests of the wheel."""

import sys
from pathlib import Path

from support import VERSION, run


def pip(python, *arguments, cargo_dir=None, cwd=None):
    """Runs our pip for any interpreter, which spares each environment a pip of its own."""
    env = {"SKBUILD_CMAKE_DEFINE": f"ACTORRT_CARGO_TARGET_DIR={cargo_dir}"} if cargo_dir else {}
    command = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--python", python]
    run(*command, *arguments, cwd=cwd, **env)


class Environment:
    """A new virtual environment, whose programs run outside the checkout."""

    def __init__(self, root, python_path=""):
        run(sys.executable, "-m", "venv", "--without-pip", root)
        self.root = root
        self.executable = root / "bin/python"
        self.python_path = python_path

    def install(self, requirement, **options):
        # With its cache, pip could install a wheel that it built in an earlier run.
        pip(self.executable, "install", "--no-cache-dir", requirement, **options)
        return self

    def python(self, *arguments, succeeds=True):
        options = {"cwd": self.root, "PYTHONPATH": self.python_path, "succeeds": succeeds}
        return run(self.executable, *arguments, **options).strip()

    def evaluate(self, expression):
        return self.python("-c", f"import actorrt, importlib.metadata, sys; print({expression})")

    def directory(self, name):
        return Path(self.python("-m", "actorrt", f"--{name}-dir"))

    def check_installed(self):
        native = self.evaluate("sys.modules['actorrt._native'].__file__")
        assert Path(native).is_relative_to(self.root)
        assert self.evaluate("importlib.metadata.version('actorrt')") == VERSION
        assert self.evaluate("actorrt.__version__") == VERSION
