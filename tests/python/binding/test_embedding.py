"""A program that embeds Python: it outlives the interpreter, or has more than one."""

import asyncio
import importlib
import os
import sys
import sysconfig
import threading
from pathlib import Path

import actorrt
import pytest
from process import execute, output_of, run, source_of_call
from test_exit import exit_signal

LIBPYTHON = Path(
    sysconfig.get_config_var("LIBDIR"),
    "libpython{LDVERSION}.so.1.0".format_map(sysconfig.get_config_vars()),
)
needs_libpython = pytest.mark.skipif(not LIBPYTHON.exists(), reason="Python has no shared library")
MAIN = """
extern "C" int embed_python(char** arguments);
int main(int, char** arguments) { return embed_python(arguments); }
"""


class Guest(actorrt.Actor):
    def echo(self, value):
        return value

    def run(self, function, *args):
        function(*args)

    def on_stop(self):
        os.write(1, b"stopped\n")


class AsyncGuest(Guest):
    async def on_stop(self):
        await asyncio.sleep(0)
        super().on_stop()


def leave_guests():
    exiting = exit_signal()
    guests = [Guest(), actorrt.spawn(Guest, dedicated=True), AsyncGuest()]
    guests[0].tell.run(exiting.wait)
    guests[0].tell.run(os.write, 1, b"queued\n")
    actorrt.lookup("native").keep([*guests, object()])


def leave_a_stuck_guest():
    actorrt.set_exit_grace(0.01)
    guest = actorrt.spawn(Guest, name="slowpoke")
    guest.tell.run(threading.Event().wait)
    actorrt.lookup("native").keep([guest])


def check_guests_have_left(out, *rest):
    lines = out.splitlines()
    assert sorted(lines[:4]) == ["queued", "stopped", "stopped", "stopped"]
    assert lines[4:] == ["python: Closed", "native: 42", *rest]


@needs_libpython
def test_the_host_goes_on_after_py_finalize(tmp_path):
    source, host = tmp_path / "host.cpp", tmp_path / "host"
    source.write_text(MAIN)
    plugin = os.path.abspath(os.environ["ACTORRT_TEST_PLUGIN"])
    execute(os.environ.get("CXX", "c++"), source, plugin, "-ldl", "-o", host)
    script = f"import sys; sys.path += {sys.path!r}; {source_of_call(leave_guests)}"
    out, err = execute(host, LIBPYTHON, script, PYTHONHOME=sys.base_prefix)
    check_guests_have_left(out, "shutdown: Ok")
    assert err == "actorrt: Python has gone\n"


# The handler is registered before the package's, so it runs after that.
AS_IF_EMBEDDED = """
import atexit, process, sys
sys.orig_argv = []
process.load_plugin().register_native()
atexit.register(process.load_plugin().report_on_actors)
"""


def test_only_pythons_actors_are_stopped():
    out, err = run(leave_guests, prelude=AS_IF_EMBEDDED)
    check_guests_have_left(out)
    assert err == ""


def test_a_warning_names_an_actor_that_was_cut_off():
    out, err = run(leave_a_stuck_guest, prelude=AS_IF_EMBEDDED)
    assert out.splitlines() == ["python: Closed", "native: 42"]
    assert "slowpoke" in err


def test_a_python_program_ends_the_native_actors_too():
    prelude = AS_IF_EMBEDDED.replace("sys.orig_argv = []", "")
    assert run(leave_guests, prelude=prelude)[0].splitlines()[4:] == ["native: NotFound"]


# Its arguments are libpython, and then steps: Python source, or one of the words below.
STEPPER = r"""
#include <dlfcn.h>
#include <string.h>

#define CALL(library, result, name, ...) ((result (*)())dlsym(library, #name))(__VA_ARGS__)

int main(int count, char** steps) {
    void *python = dlopen(steps[1], RTLD_NOW | RTLD_GLOBAL), *outer = 0, *inner = 0;
    for (int i = 2; i < count; ++i) {
        if (!strcmp(steps[i], "initialize")) {
            CALL(python, void, Py_Initialize);
        } else if (!strcmp(steps[i], "finalize")) {
            CALL(python, void, Py_Finalize);
        } else if (!strcmp(steps[i], "enter")) {
            outer = CALL(python, void*, PyThreadState_Get);
            inner = CALL(python, void*, Py_NewInterpreter);
        } else if (!strcmp(steps[i], "leave")) {
            CALL(python, void, Py_EndInterpreter, inner);
            CALL(python, void*, PyThreadState_Swap, outer);
        } else if (!strcmp(steps[i], "log")) {
            CALL(dlopen("libactorrt.so.1", RTLD_NOW), int, actorrt_log_write, 2, "from the host");
        } else if (CALL(python, int, PyRun_SimpleString, steps[i])) {
            return 1;
        }
    }
}
"""
USE_IF_POSSIBLE = """
try:
    import actorrt
except ImportError as refusal:
    print(refusal, flush=True)
else:
    class Greeter(actorrt.Actor):
        def greet(self):
            print("it works", flush=True)

    Greeter().greet()
"""


@pytest.fixture(scope="module")
def embed(tmp_path_factory):
    host = tmp_path_factory.mktemp("stepper") / "host"
    host.with_suffix(".c").write_text(STEPPER)
    execute(os.environ.get("CC", "cc"), "-std=c17", host.with_suffix(".c"), "-ldl", "-o", host)

    def embed(*steps):
        out, err = execute(host, LIBPYTHON, *steps, PYTHONHOME=sys.base_prefix)
        return out.splitlines(), err

    return embed


@needs_libpython
def test_a_subinterpreter_is_refused_and_the_main_one_works_before_and_after(embed):
    steps = ["enter", USE_IF_POSSIBLE, "leave", USE_IF_POSSIBLE]
    lines, err = embed("initialize", *steps, *steps, "finalize")
    assert ["subinterpreter" in line for line in lines[::2]] == [True, True]
    assert (lines[1::2], err) == (["it works"] * 2, "")


@needs_libpython
def test_only_the_first_interpreter_to_import_the_package_gets_it(embed):
    second = ["initialize", USE_IF_POSSIBLE, "finalize"]
    third = ["initialize", USE_IF_POSSIBLE, "log", USE_IF_POSSIBLE, "finalize"]
    lines, err = embed("initialize", "finalize", *second, *third)
    assert lines[0] == "it works"
    assert ["has been finalized" in line for line in lines[1:]] == [True, True]
    assert err == "actorrt: from the host\n"


def import_in_an_isolated_interpreter():
    name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = importlib.import_module(name)
    isolated = interpreters.create()
    assert interpreters.run_string(isolated, USE_IF_POSSIBLE) is None
    interpreters.destroy(isolated)
    assert Guest().echo(1) == 1


def test_an_isolated_interpreter_is_refused():
    assert "subinterpreter" in output_of(import_in_an_isolated_interpreter)[0]
