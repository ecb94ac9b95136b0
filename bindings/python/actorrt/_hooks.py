"""What the runtime calls on an actor, other than its methods."""

import contextvars
import functools
import weakref
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from . import _log, _loops, _native
from ._errors import InvalidArgument
from ._native import Future, Member, Promise, Resident, confined, defer_exit

if TYPE_CHECKING:
    from ._tasks import AsyncCall
    from ._tenant import Tenant

P = ParamSpec("P")
T = TypeVar("T")

# The actor's place and the `async` call that a task was started from, which its tasks inherit.
task_origin: contextvars.ContextVar[
    "tuple[weakref.ref[Tenant], weakref.ref[AsyncCall] | None] | None"
] = contextvars.ContextVar("actorrt call", default=None)


class Unfinished:
    """Something of a call's that outlasts it, and that the actor closes before its `on_stop`."""

    def close(self) -> object:
        """It may give a coroutine, which is to be awaited."""
        raise NotImplementedError

    def wind_down(self) -> None:
        """Let a task that is in the middle of it end, since the stop will wait for that."""

    @classmethod
    def all_of(cls, resident: Resident) -> "list[Unfinished]":
        return [it for it in resident.anchors.copy() if isinstance(it, cls)]


def isolated(callback: Callable[P, T]) -> Callable[P, T]:
    """Give each run a new context, as a call has, since actors share their thread's."""

    @functools.wraps(callback)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        call = functools.partial(callback, *args, **kwargs)
        result: T = _native.run_in(contextvars.Context(), call)
        return result

    return run


def running_resident() -> Resident:
    resident = Resident.current()
    if resident is None:
        raise InvalidArgument("this thread is not running a Python actor's call")
    return resident


def tenant_of(resident: Resident) -> "Tenant | None":
    """Return the actor's place on an asyncio loop, if it has one."""
    home: Any = resident.home
    return home if hasattr(home, "loop") else None


def stepping_call() -> "AsyncCall | None":
    """Return the `async` call whose step this thread is in."""
    resident = Resident.current()
    return resident.home.running if resident and resident.home else None


def home_of_task() -> "Tenant | None":
    """Return the place of the actor whose code started the running asyncio task, if any did."""
    origin = task_origin.get()
    home = origin[0]() if origin else None
    return home if home and home.loop is _loops.running_loop() else None


def log_failure(resident: Resident, exception: BaseException) -> None:
    _log.log_failure(f"actor {resident.name!r}", exception)


@isolated
def on_failure(resident: Resident, exception: BaseException) -> None:
    instance = resident.instance
    if instance is None:
        log_failure(resident, exception)
        return
    try:
        confined(instance.caught_exception, exception)
    except BaseException as failure:
        if failure is not exception:
            log_failure(resident, exception)
        log_failure(resident, failure)


@isolated
def after_event(resident: Resident) -> None:
    try:
        if (instance := resident.instance) is not None:
            confined(instance.after_event)
    except BaseException as failure:
        on_failure(resident, failure)


@isolated
def on_stop(resident: Resident) -> None:
    if resident.instance is None:
        return
    home = resident.home
    if home and home.defer_stop(resident):
        return
    for unfinished in Unfinished.all_of(resident):
        try:
            if isinstance(rest := confined(unfinished.close), Coroutine):
                start_coroutine(resident, rest)
        except BaseException as failure:
            on_failure(resident, failure)
    try:
        if isinstance(rest := confined(resident.instance.on_stop), Coroutine):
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


def start_coroutine(
    resident: Resident, coroutine: Coroutine[Any, Any, Any], member: Member | None = None
) -> Future[Any]:
    """Run what a call returned as the rest of that call."""
    home = tenant_of(resident)
    if home is None:
        coroutine.close()
        raise TypeError(
            f"actor {resident.name!r} is on no asyncio loop, so it cannot run {coroutine!r}: give "
            "its class an async method, or spawn it with a loop as the executor"
        )
    return home.start(resident, coroutine, member)
