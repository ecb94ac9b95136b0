"""Users' sanitizers and valgrind, against the library as it is shipped."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORRECT = [
    "correct_with_every_part",
    "correct_with_plain_data_passed_every_way",
    "correct_with_exceptions_passed_between_threads",
    "correct_with_handles_that_are_cleared_in_a_template",
    "correct_with_no_shutdown",
]
RACES = [
    "race_between_messages",
    "race_between_timers",
    "race_between_delays",
    "race_with_a_sender_that_goes_on",
]
FAULTS = {
    "use_of_a_message_after_it_has_run": ("heap-use-after-free", "Invalid read of size 4"),
    "leak_of_actors": ("detected memory leaks", "definitely lost"),
}


def require(program):
    if not shutil.which(program):
        assert not os.environ.get("CI"), f"{program} is missing"
        pytest.skip(f"{program} is missing")
    return program


def build(compiler, sanitizer, build_dir, directory):
    program, lib = directory / "checked", build_dir / "lib"
    flags = ["-std=c++17", "-g1", f"-fsanitize={sanitizer}", f"-I{ROOT}/include", f"-I{ROOT}/tests"]
    link = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lactorrt", "-pthread"]
    source = ROOT / "tests/guest/checked.cpp"
    subprocess.run([require(compiler), *flags, source, "-o", program, *link], check=True)
    return program


@pytest.fixture(scope="module", params=["g++", "clang++"])
def under_tsan(request, build_dir, tmp_path_factory):
    return build(request.param, "thread", build_dir, tmp_path_factory.mktemp("tsan"))


@pytest.fixture(scope="module")
def under_asan(build_dir, tmp_path_factory):
    return build("g++", "address,undefined", build_dir, tmp_path_factory.mktemp("asan"))


@pytest.fixture
def under_valgrind(build_dir):
    options = ["--quiet", "--error-exitcode=66", "--leak-check=full", "--fair-sched=yes"]
    return [require("valgrind"), *options, build_dir / "tests/guest.checked"]


def verdict(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    return result.returncode, result.stderr


@pytest.mark.parametrize("case", CORRECT)
def test_tsan_is_quiet(under_tsan, case):
    assert verdict(under_tsan, case) == (0, "")


@pytest.mark.parametrize("case", RACES)
def test_tsan_sees_a_race(under_tsan, case):
    status, report = verdict(under_tsan, case)
    assert status == 66
    assert "ThreadSanitizer: data race" in report
    assert "Location is global '(anonymous namespace)::shared'" in report


@pytest.mark.parametrize("case", CORRECT)
def test_asan_is_quiet(under_asan, case):
    assert verdict(under_asan, case) == (0, "")


@pytest.mark.parametrize("case", FAULTS)
def test_asan_sees_a_fault(under_asan, case):
    assert FAULTS[case][0] in verdict(under_asan, case)[1]


@pytest.mark.parametrize("case", CORRECT[:2])
def test_valgrind_is_quiet(under_valgrind, case):
    assert verdict(*under_valgrind, case) == (0, "")


def test_valgrind_finds_nothing_lost_without_a_shutdown(under_valgrind):
    """glibc loses track of its own blocks for the threads that are still there."""
    *valgrind, program = under_valgrind
    kinds = [f"--{option}-leak-kinds=definite,indirect" for option in ("show", "errors-for")]
    assert verdict(
        *valgrind, *kinds, "--run-libc-freeres=no", program, "correct_with_no_shutdown"
    ) == (0, "")


@pytest.mark.parametrize("case", FAULTS)
def test_valgrind_sees_a_fault(under_valgrind, case):
    assert FAULTS[case][1] in verdict(*under_valgrind, case)[1]
