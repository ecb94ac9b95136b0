"""The fixture `actorrt_scope`. pytest loads this module by the package's entry point."""

import asyncio
import functools
import inspect
import unittest
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from . import _native
from ._scope import Scope

_TIMEOUT = 30


@pytest.fixture(autouse=True)
def _actorrt_scope_first(request: pytest.FixtureRequest) -> None:
    """So that the test's other fixtures are inside it, in whatever order it lists them."""
    if "actorrt_scope" in request.fixturenames:
        request.getfixturevalue("actorrt_scope")


@pytest.fixture
def actorrt_scope(request: pytest.FixtureRequest) -> Iterator[Scope]:
    """Wrap the test in an `actorrt.Scope`, so that a failure inside a `tell` fails it."""
    loops: list[asyncio.AbstractEventLoop] = []
    with Scope(timeout=_TIMEOUT) as scope, pytest.MonkeyPatch.context() as patch:
        # What a fixture's teardown raises is an error beside a passed test, and not a failure.
        if isinstance(node := request.node, pytest.Function):
            test = _draining(node.obj, scope, loops)
            patch.setattr(node, "obj", test)
            if isinstance(request.instance, unittest.IsolatedAsyncioTestCase):
                patch.setitem(vars(request.instance), node.name, test)
        yield scope
        # Some of its actors may live on the test's loop, which nobody runs any more.
        if loops and not loops[0].is_closed():
            loops[0].run_until_complete(_close(scope))


async def _close(scope: Scope) -> None:
    await scope.close_async()


def _draining(
    test: Callable[..., Any], scope: Scope, loops: list[asyncio.AbstractEventLoop]
) -> Callable[..., Any]:
    @functools.wraps(test)
    def run(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        # It may have another context than the fixture.
        with scope.join():
            result = test(*args, **kwargs)
        scope.drain()
        return result

    @functools.wraps(test)
    async def run_async(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        if loop := _native.running_loop():
            loops.append(loop)
        with scope.join():
            result = await test(*args, **kwargs)
        if loop:
            await scope.drain_async()
        else:  # It is another framework's loop, on which no actor lives.
            scope.drain()
        return result

    return run_async if inspect.iscoroutinefunction(test) else run
