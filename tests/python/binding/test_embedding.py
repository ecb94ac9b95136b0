"""A C++ program that embeds Python goes on using the runtime after Python has ended."""

import asyncio
import os
import sys
import sysconfig
import threading
from pathlib import Path

import actorrt
import pytest
from process import execute, run, source_of_call
from test_exit import exit_signal

LIBPYTHON = Path(
    sysconfig.get_config_var("LIBDIR"),
    "libpython{LDVERSION}.so.1.0".format_map(sysconfig.get_config_vars()),
)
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


@pytest.mark.skipif(not LIBPYTHON.exists(), reason="the interpreter has no shared library")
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
