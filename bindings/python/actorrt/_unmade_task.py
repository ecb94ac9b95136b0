"""A task that is made only if it is needed, for the versions whose tasks cannot start eagerly.

An `async` call takes its first steps with one as the current task. If it finishes there and nobody
has looked at the task, that was never more than an allocation.
"""

import asyncio
from collections.abc import Callable, Generator
from typing import Any

from ._native import running_loop

_get, _set = object.__getattribute__, object.__setattr__

# Only its loop's thread may make a task. Any other gets these, which the base class has yet to
# learn. Whoever holds the task has it made by the end of those steps.
_STAND_INS: dict[str, Callable[[Any], object]] = {
    "get_loop": lambda call: lambda: call.placement.loop,
    "get_name": lambda call: lambda: call.name,
    "get_coro": lambda call: lambda: call.coroutine,
    "_loop": lambda call: call.placement.loop,
    "_coro": lambda call: call.coroutine,
    "_exception": lambda _: None,
}


class Task(asyncio.Task[None]):
    """What an `UnmadeTask` becomes."""

    __slots__ = ("call",)
    call: Any


class UnmadeTask(Task):
    """Its `__init__` has not run. Any use of it on its loop has `call.init_task` see to that."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        if (call := _make_if_here(self)) and name in _STAND_INS:
            return _STAND_INS[name](call)
        return _get(self, name)

    def __setattr__(self, name: str, value: object) -> None:
        _make_if_here(self)
        _set(self, name, value)

    def __repr__(self) -> str:
        call = _make_if_here(self)
        return f"<Task pending name={call.name!r}>" if call else repr(self)

    def __await__(self) -> Generator[Any, None, None]:
        return make(self).__await__()

    __iter__ = __await__


def _make_if_here(task: UnmadeTask) -> Any:
    """Return its call, if it is still not made."""
    if (call := _get(task, "call")) and running_loop() is call.placement.loop:
        make(task)
    return _get(task, "call")


def make(task: Any) -> asyncio.Task[None]:
    """Return the same object, as a real task."""
    if type(task) is UnmadeTask and not (call := _get(task, "call")).has_made_task:
        call.init_task(task)
        # Last, since another thread may be looking.
        _set(task, "__class__", Task)
        task.call = None
    made: asyncio.Task[None] = task
    return made
