"""What the runtime calls on an actor, other than its methods."""

import contextvars
import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from . import _log
from ._errors import InvalidArgument
from ._native import Future, Promise, Resident, defer_exit

if TYPE_CHECKING:
    from ._tasks import AsyncCall

P = ParamSpec("P")
T = TypeVar("T")


def isolated(callback: Callable[P, T]) -> Callable[P, T]:
    """Give each run a new context, as a call has, since actors share their thread's."""

    @functools.wraps(callback)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        return contextvars.Context().run(callback, *args, **kwargs)

    return run


def running_resident() -> Resident:
    resident = Resident.current()
    if resident is None:
        raise InvalidArgument("this thread is not running a Python actor's call")
    return resident


def stepping_call() -> "AsyncCall | None":
    """Return the `async` call whose step this thread is in."""
    resident = Resident.current()
    return resident.home.running if resident and resident.home else None


def log_failure(resident: Resident, exception: BaseException) -> None:
    _log.log_failure(f"actor {resident.name!r}", exception)


@isolated
def on_failure(resident: Resident, exception: BaseException) -> None:
    instance = resident.instance
    if instance is None:
        log_failure(resident, exception)
        return
    try:
        instance.caught_exception(exception)
    except BaseException as failure:
        if failure is not exception:
            log_failure(resident, exception)
        log_failure(resident, failure)


@isolated
def after_event(resident: Resident) -> None:
    try:
        if (instance := resident.instance) is not None:
            instance.after_event()
    except BaseException as failure:
        on_failure(resident, failure)


@isolated
def on_stop(resident: Resident) -> None:
    if resident.instance is None:
        return
    home = resident.home
    if home and home.defer_stop(resident):
        return
    try:
        if inspect.iscoroutine(rest := resident.instance.on_stop()):
            start_coroutine(resident, rest)
    except BaseException as failure:
        on_failure(resident, failure)
        _fail_stop(failure)
    resident.vacate()


def _fail_stop(failure: BaseException) -> None:
    # Not in a frame of the traceback, since the collector misses a cycle through an unread future.
    promise, failed = Promise.create()
    promise.set_exception(failure)
    defer_exit(failed)


def start_coroutine(resident: Resident, coroutine: Coroutine[Any, Any, Any]) -> Future[Any]:
    """Run what a call returned as the rest of that call."""
    future = resident.home.start(resident, coroutine) if resident.home else None
    if future is None:
        coroutine.close()
        raise TypeError(
            f"actor {resident.name!r} is on no asyncio loop, so it cannot run {coroutine!r}: give "
            "its class an async method, or spawn it with a loop as the executor"
        )
    return future
