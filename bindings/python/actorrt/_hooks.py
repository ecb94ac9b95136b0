"""What the runtime calls on an actor, other than its methods."""

import contextvars
import functools
import weakref
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from . import _log, _native
from ._errors import InvalidArgument
from ._native import ActorCell, Future, Member, Promise, defer_exit, fork_guarded

if TYPE_CHECKING:
    from ._loop_placement import LoopPlacement
    from ._tasks import AsyncCall

P = ParamSpec("P")
T = TypeVar("T")

# The actor's placement and the `async` call that a task was started from, which its tasks inherit.
task_origin: contextvars.ContextVar[
    "tuple[weakref.ref[LoopPlacement], weakref.ref[AsyncCall] | None] | None"
] = contextvars.ContextVar("actorrt call", default=None)


class Unfinished:
    """A generator or the like that outlasts its call. The actor closes it before `on_stop`."""

    def close(self) -> object:
        """It may give a coroutine, which is to be awaited."""
        raise NotImplementedError

    def wind_down(self) -> None:
        """Let a task that is in the middle of it end, since the stop will wait for that."""

    @classmethod
    def all_of(cls, cell: ActorCell) -> "list[Unfinished]":
        return [it for it in cell.keep_alive.copy() if isinstance(it, cls)]


def isolated(callback: Callable[P, T]) -> Callable[P, T]:
    """Give each run a new context, as a call has, since actors share their thread's."""

    @functools.wraps(callback)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        call = functools.partial(callback, *args, **kwargs)
        result: T = _native.run_in(contextvars.Context(), call)
        return result

    return run


def running_cell() -> ActorCell:
    cell = ActorCell.current()
    if cell is None:
        raise InvalidArgument("this thread is not running a Python actor's call")
    return cell


def loop_placement_of(cell: ActorCell) -> "LoopPlacement | None":
    """Return the actor's placement, if that is on an asyncio loop."""
    placement: Any = cell.placement
    return placement if hasattr(placement, "loop") else None


def origin_of_task() -> "LoopPlacement | None":
    """Return the placement of the async actor whose code has started this task, if any has."""
    origin = task_origin.get()
    return origin[0]() if origin else None


def placement_of_task() -> "LoopPlacement | None":
    """The same, if the task runs on that actor's loop."""
    placement = origin_of_task()
    return placement if placement and placement.loop is _native.running_loop() else None


def log_failure(cell: ActorCell, exception: BaseException) -> None:
    _log.log_failure(f"actor {cell.name!r}", exception)
    _native.report_unheard(exception)


@isolated
def on_failure(cell: ActorCell, exception: BaseException) -> None:
    instance = cell.instance
    if instance is None:
        log_failure(cell, exception)
        return
    try:
        fork_guarded(instance.caught_exception, exception)
    except BaseException as failure:
        if failure is not exception:
            log_failure(cell, exception)
        log_failure(cell, failure)


@isolated
def after_event(cell: ActorCell) -> None:
    try:
        if (instance := cell.instance) is not None:
            fork_guarded(instance.after_event)
    except BaseException as failure:
        on_failure(cell, failure)


@isolated
def on_stop(cell: ActorCell) -> None:
    if cell.instance is None:
        return
    placement = cell.placement
    if placement and placement.defer_stop(cell):
        return
    for unfinished in Unfinished.all_of(cell):
        try:
            if isinstance(rest := fork_guarded(unfinished.close), Coroutine):
                start_coroutine(cell, rest)
        except BaseException as failure:
            on_failure(cell, failure)
    try:
        if isinstance(rest := fork_guarded(cell.instance.on_stop), Coroutine):
            start_coroutine(cell, rest)
    except BaseException as failure:
        on_failure(cell, failure)
        _fail_stop(failure)
    cell.release_instance()


def _fail_stop(failure: BaseException) -> None:
    # Not in a frame of the traceback, since the collector misses a cycle through an unread future.
    promise, failed = Promise.create()
    promise.set_exception(failure)
    defer_exit(failed)


def start_coroutine(
    cell: ActorCell, coroutine: Coroutine[Any, Any, Any], member: Member | None = None
) -> Future[Any]:
    """Run what a call returned as the rest of that call."""
    placement = loop_placement_of(cell)
    if placement is None:
        coroutine.close()
        raise TypeError(
            f"actor {cell.name!r} is on no asyncio loop, so it cannot run {coroutine!r}: give "
            "its class an async method, or spawn it with a loop as the executor"
        )
    return placement.start(cell, coroutine, member)
