"""What the packaging tests share. CTest sets the environment variables."""

import os
import shlex
import subprocess
from pathlib import Path

SOURCE_DIR = Path(__file__).resolve().parents[2]
BUILD_DIR = Path(os.environ["ACTORRT_BUILD_DIR"])
CC = os.environ["CC"]
CXX = os.environ["CXX"]


def run(*command, succeeds=True, **env):
    """Runs a command with extra environment variables, and returns all that it printed."""
    command = [str(word) for word in command]
    result = subprocess.run(
        command,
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
