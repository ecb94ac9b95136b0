"""What the packaging tests share. CTest sets the environment variables."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE_DIR = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ["ACTORRT_BUILD_DIR"])
CARGO_DIR = Path(os.environ["ACTORRT_CARGO_TARGET_DIR"])
# Another source tree must not write to the main cargo build. This one is kept between runs.
CARGO_DIR_FOR_COPIES = BUILD_DIR / "tests/fetched-cargo"
VERSION = os.environ["ACTORRT_VERSION"]
CC = os.environ["CC"]
CXX = os.environ["CXX"]


def run(*command, succeeds=True, cwd=None, **env):
    """Runs a command with extra environment variables, and returns all that it printed."""
    command = [str(word) for word in command]
    result = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in env.items()}},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert (result.returncode == 0) == succeeds, f"{shlex.join(command)}\n{result.stdout}"
    return result.stdout


def dynamic_section(binary):
    return run("readelf", "--dynamic", binary, LC_ALL="C")


def installed(program):
    """Skips the test without it. `.ci/run` installs them all."""
    return program if shutil.which(program) else pytest.skip(f"{program} is missing")


def pkg_config(lib_dir, *options):
    output = run("pkg-config", *options, "actorrt", PKG_CONFIG_PATH=lib_dir / "pkgconfig")
    return shlex.split(output)
