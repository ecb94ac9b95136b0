"""Runs a scenario, which is a function of a test module, in an interpreter of its own."""

import ctypes
import functools
import gc
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

# Long enough for a loaded machine. Only a test that fails waits this long.
PATIENCE = 30
HAS_GIL = sys.version_info < (3, 13) or sys._is_gil_enabled()


def environment(**extra):
    path = [str(Path(__file__).parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    path = os.pathsep.join(os.path.abspath(entry) for entry in path if entry)
    return {**os.environ, "PYTHONPATH": path, "PYTHONFAULTHANDLER": "1", **extra}


def execute(*command, status=0, **variables):
    """Returns what the command printed, as (stdout, stderr)."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(**variables), **options) as child:
        try:
            out, err = child.communicate(timeout=3 * PATIENCE)
        except subprocess.TimeoutExpired:
            child.send_signal(signal.SIGABRT)  # It prints every thread's stack.
            out, err = child.communicate(timeout=PATIENCE)
            raise AssertionError(f"it hung\n{out}\n{err}") from None
    assert child.returncode == status, f"status {child.returncode}\n{out}\n{err}"
    return out, err


def source_of_call(scenario, **arguments):
    module, name = scenario.__module__, scenario.__name__
    function = f"{module}.{name}" + (".__wrapped__" if hasattr(scenario, "__wrapped__") else "")
    # What it returns lives until the interpreter exits.
    return f"import {module}; kept = {function}(**{arguments!r})"


def run(scenario, *, status=0, prelude="", **arguments):
    source = f"{prelude}\n{source_of_call(scenario, **arguments)}"
    return execute(sys.executable, "-c", source, status=status)


def output_of(scenario, **arguments):
    """The lines that it prints. It must write nothing to stderr."""
    out, err = run(scenario, **arguments)
    assert err == "", err
    return out.splitlines()


def isolated(test):
    """Makes the test's own body the scenario. Its parameters must be literals."""

    @functools.wraps(test)
    def in_own_interpreter(**arguments):
        output_of(in_own_interpreter, **arguments)

    return in_own_interpreter


def eventually(condition, *, collect=False):
    """For a change that has no event to wait on."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        if collect:
            gc.collect()
        time.sleep(0.002)


def thread_exists(native_id):
    return Path(f"/proc/self/task/{native_id}").exists()


def load_plugin(kind=ctypes.CDLL):
    """Loads plugin.cpp. A `ctypes.PyDLL` keeps the GIL during its calls."""
    return kind(os.environ["ACTORRT_TEST_PLUGIN"])
