"""A task that is made only if it is needed, for the versions whose tasks cannot start eagerly.

An `async` call takes its first steps with one as the current task. If it finishes there and nobody
has looked at the task, that was never more than an allocation.
"""

import asyncio
from collections.abc import Generator
from typing import Any


class Task(asyncio.Task[None]):
    """What an `UnmadeTask` becomes."""

    __slots__ = ("call",)
    call: Any


class UnmadeTask(Task):
    """Its `__init__` has not run. Any use of it has `call.init_task` see to that."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        return getattr(make(self), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(make(self), name, value)

    def __repr__(self) -> str:
        return repr(make(self))

    def __await__(self) -> Generator[Any, None, None]:
        return make(self).__await__()

    __iter__ = __await__


def make(task: Any) -> asyncio.Task[None]:
    """Return the same object, as a real task."""
    if type(task) is UnmadeTask:
        object.__setattr__(task, "__class__", Task)
        call = task.call
        del task.call
        call.init_task(task)
    made: asyncio.Task[None] = task
    return made
