"""The columns of the table, and how to get each one's program.

Every program takes `<workload> <size>` and prints one number. It exits with NO_SUCH_WORKLOAD if it
lacks the workload, and with another non-zero status if its result is wrong. Peers use two workers.
"""

import importlib.util
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from workloads import WORKERS

NO_SUCH_WORKLOAD = 3

SOURCE_DIR = Path(__file__).resolve().parent


class NotInstalledError(Exception):
    """A program, or a tool that builds it, is missing."""


class BuildError(Exception):
    """The tools are there, but they failed."""


@dataclass(frozen=True)
class Program:
    """A built program, which still needs its workload and size."""

    command: tuple[str, ...]
    version: str
    environment: Mapping[str, str] = field(default_factory=dict)


Prepare = Callable[[Path], Program]
"""Finds or builds a program, given the benchmark's folder in the build directory."""


@dataclass(frozen=True)
class Runtime:
    """actorrt or one of its peers."""

    name: str
    prepare: Prepare
    how_to_install: str
    is_peer: bool = True
    slow_to_build: bool = False


def _output_of(*command: str | Path) -> str:
    if shutil.which(command[0]) is None:
        raise NotInstalledError(f"{command[0]} was not found")
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise BuildError(f"{command[0]} failed:\n{process.stdout}{process.stderr}")
    return process.stdout.strip()


def _cmake_program(name: str) -> Prepare:
    def prepare(build_dir: Path) -> Program:
        program = build_dir / f"bench_{name}"
        return Program((str(program),), _output_of(program, "--version"))

    return prepare


def _cargo_program(crate: str) -> Prepare:
    def prepare(build_dir: Path) -> Program:
        name, project, target_dir = f"bench_{crate}", SOURCE_DIR / "rust", build_dir / "cargo"
        paths = (f"--manifest-path={project / 'Cargo.toml'}", f"--target-dir={target_dir}")
        _output_of("cargo", "build", "--release", "--locked", f"--bin={name}", *paths)
        lock_file = (project / "Cargo.lock").read_text(encoding="utf-8")
        (version,) = re.findall(rf'name = "{crate}"\nversion = "(.+)"', lock_file)
        compiler = _output_of("rustc", "--version").partition(" (")[0]
        return Program((str(target_dir / "release" / name),), f"{version}, {compiler}")

    return prepare


def _erlang_program(build_dir: Path) -> Program:
    beam_dir = build_dir / "erlang"
    beam_dir.mkdir(parents=True, exist_ok=True)
    _output_of("erlc", "-Werror", "-o", beam_dir, *SOURCE_DIR.glob("erlang/*.erl"))
    print_version = (
        'io:format("OTP ~s, ERTS ~s, ~s", '
        "[erlang:system_info(Key) || Key <- [otp_release, version, emu_flavor]]), halt()."
    )
    schedulers = ("+S", f"{WORKERS}:{WORKERS}")
    process_limit = ("+P", "4194304")  # skynet exceeds the default
    entry_point = ("-pa", str(beam_dir), "-run", "bench", "main")
    return Program(
        ("erl", "-noinput", *schedulers, *process_limit, *entry_point),
        _output_of("erl", "-noinput", "-eval", print_version),
        {"ERL_CRASH_DUMP_SECONDS": "0"},
    )


def _python_program(name: str, module: str) -> Prepare:
    def prepare(build_dir: Path) -> Program:
        if importlib.util.find_spec(module) is None:
            raise NotInstalledError(f"the module {module} was not found")
        command = (sys.executable, str(SOURCE_DIR / "python" / f"on_{name}.py"))
        caller = {"BENCH_CALLER": str(build_dir.resolve() / "libbench_caller.so")}
        return Program(command, _output_of(*command, "--version"), caller)

    return prepare


_INSTALL_RUST = "install Rust from https://rustup.rs"

RUNTIMES = (
    Runtime(
        "actorrt",
        _cmake_program("actorrt"),
        "run `make bench`, or build with -DACTORRT_BUILD_BENCHMARKS=ON",
        is_peer=False,
    ),
    Runtime("caf", _cmake_program("caf"), "`apt install libcaf-dev` (0.17), then `make bench`"),
    Runtime("asio", _cmake_program("asio"), "`apt install libasio-dev`, then `make bench`"),
    Runtime("tbb", _cmake_program("tbb"), "`apt install libtbb-dev`, then `make bench`"),
    Runtime("scan", _cmake_program("scan"), "run `make bench`"),
    Runtime("erlang", _erlang_program, "`apt install erlang-base`"),
    Runtime("tokio", _cargo_program("tokio"), _INSTALL_RUST, slow_to_build=True),
    Runtime("actix", _cargo_program("actix"), _INSTALL_RUST, slow_to_build=True),
    Runtime("actorrt-loop", _cmake_program("loop"), "run `make bench`", is_peer=False),
    Runtime("libev", _cmake_program("libev"), "`apt install libev-dev`, then `make bench`"),
    Runtime("libuv", _cmake_program("libuv"), "`apt install libuv1-dev`, then `make bench`"),
    Runtime("actorrt-py", _python_program("actorrt", "actorrt"), "run `make bench`", is_peer=False),
    Runtime("pykka", _python_program("pykka", "pykka"), "`pip install pykka`"),
    Runtime("stdlib", _python_program("stdlib", "asyncio"), "install a whole Python"),
)

# The programs of the growth table. The second has the shapes whose names begin with "py-".
GROWTH = Runtime("growth", _cmake_program("growth"), "run `make bench`", is_peer=False)
PYTHON_GROWTH = Runtime(
    "growth-py", _python_program("growth", "actorrt"), "run `make bench`", is_peer=False
)
