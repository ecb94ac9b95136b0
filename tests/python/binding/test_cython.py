"""Methods that Cython has compiled behave as plain ones."""

import asyncio
import importlib
import os
import subprocess
import sys

import actorrt
import pytest
from support import CHECKED, Runner

pytestmark = CHECKED

SOURCE = """# cython: freethreading_compatible = True
import actorrt

class Compiled(actorrt.Actor, on_error="stop"):
    def who(self):
        return actorrt.current()

    def leak(self):
        return [self]

    @property
    def runner(self):
        return actorrt.current()

    def rows(self):
        yield actorrt.current()

    async def get(self, key):
        return key

    async def relay(self, other):
        return await other.get("passed on")

    async def stream(self):
        yield actorrt.current()
"""


@pytest.fixture(scope="module")
def cls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cython")
    (folder / "compiled.pyx").write_text(SOURCE)
    command = [sys.executable, "-m", "Cython.Build.Cythonize", "-3", "-i", "compiled.pyx"]
    subprocess.run(command, cwd=folder, env=os.environ | {"CFLAGS": "-O0"}, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return importlib.import_module("compiled").Compiled


def test_no_other_actor_runs_them(cls):
    actor = cls()
    found = actor.leak()
    assert Runner().run(lambda: [found[0].who(), found[0].runner]) == [actor, actor]
    assert [*actor.rows(), *actor.stream()] == [actor, actor]


def test_the_async_ones_are_awaited(cls):
    async def main():
        return await cls().relay(cls())

    assert asyncio.run(main()) == "passed on"


@pytest.mark.parametrize("method", ["who", "get"])
def test_wrong_arguments_do_no_harm(cls, method):
    actor = cls()
    with pytest.raises(TypeError):
        getattr(actor, method)(1, 2)
    assert actor.who() is actor
    actorrt.stop(actor).result()
