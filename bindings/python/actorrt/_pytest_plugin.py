"""The fixture `actorrt_scope`. pytest loads this module by the package's entry point."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from . import _native
from ._scope import Scope

_TIMEOUT = 30


@pytest.fixture
def actorrt_scope(request: pytest.FixtureRequest) -> Iterator[Scope]:
    """Wrap the test in an `actorrt.Scope`, so that a failure inside a `tell` fails it."""
    with Scope(timeout=_TIMEOUT) as scope, pytest.MonkeyPatch.context() as patch:
        # What a fixture's teardown raises is an error beside a passed test, and not a failure.
        if isinstance(request.node, pytest.Function):
            patch.setattr(request.node, "obj", _settling(request.node.obj, scope))
        yield scope


def _settling(test: Callable[..., Any], scope: Scope) -> Callable[..., Any]:
    @functools.wraps(test)
    def run(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        result = test(*args, **kwargs)
        scope.drain()
        return result

    @functools.wraps(test)
    async def run_async(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        # Its task may have another context than the fixture, and its loop may end with it.
        with scope.join():
            try:
                result = await test(*args, **kwargs)
            except BaseException:
                await _close(scope)
                raise
        if (failure := await _close(scope)) is not None:
            raise failure
        return result

    return run_async if inspect.iscoroutinefunction(test) else run


async def _close(scope: Scope) -> Exception | None:
    try:
        if _native.running_loop():
            await scope.close_async()
        else:  # It is another framework's loop, on which no actor lives.
            scope.close()
    except Exception as failure:
        return failure
    return None
