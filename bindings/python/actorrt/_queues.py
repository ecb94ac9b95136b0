"""Blocking queues of tasks, for use by themselves or in a `ThreadPool`."""

import abc
import queue
import threading

from . import _native, _settings
from ._native import Task
from ._settings import Duration

# In the order of `actorrt_order`.
ORDERS = ("mixed", "fifo", "priority", "delay")


class TaskQueue(abc.ABC):
    """Derive from this to give a pool an order of your own.

    Its methods are called on several threads at once, and must keep to their timeouts. For those
    they raise `TimeoutError`, `queue.Full` or `queue.Empty`.
    """

    @abc.abstractmethod
    def push(self, task: Task, timeout: float | None = None) -> None:
        """Wait for room, and add the task."""

    @abc.abstractmethod
    def pop(self, timeout: float | None = None) -> Task:
        """Wait for a task, and take it."""

    @abc.abstractmethod
    def clear(self) -> None:
        """Drop every task."""


class _BuiltIn(TaskQueue):
    def __init__(self, order: str, size: int | None, delay_size: int | None = None) -> None:
        sizes = _settings.bound("size", size), _settings.bound("delay_size", delay_size)
        self._queue = _native.Queue(ORDERS.index(order), *sizes)

    def push(self, task: Task, timeout: Duration | None = None) -> None:
        self._queue.push(task, timeout)

    def pop(self, timeout: Duration | None = None) -> Task:
        return self._queue.pop(timeout)

    def clear(self) -> None:
        self._queue.clear()

    @property
    def queued_count(self) -> int:
        """How many tasks with no delay it has."""
        return self._queue.sizes()[0]

    @property
    def delayed_count(self) -> int:
        """How many delayed tasks it has, due or not."""
        return self._queue.sizes()[1]


class FifoQueue(_BuiltIn):
    """Of the tasks that are due, the one that came first goes first."""

    def __init__(self, size: int | None = 1000) -> None:
        super().__init__("fifo", size)


class PriorityQueue(_BuiltIn):
    """Of the tasks that are due, the highest priority goes first, and then the first to be due."""

    def __init__(self, size: int | None = 1000) -> None:
        super().__init__("priority", size)


class DelayQueue(_BuiltIn):
    """The task that was due first goes first."""

    def __init__(self, size: int | None = 1000) -> None:
        super().__init__("delay", size)


class MixedQueue(_BuiltIn):
    """Delayed tasks have places of their own, and go ahead of the rest when they are due."""

    def __init__(self, size: int | None = 1000, delay_size: int | None = 1000) -> None:
        super().__init__("mixed", size, delay_size)


class _FailedPush(threading.local):
    """What a user's `push` raised, for its submitter: the runtime keeps only a name and a text."""

    def __init__(self) -> None:
        self.exceptions: list[BaseException] = []


failed_push = _FailedPush()


class _Adapter:
    """A user's queue, with its timeouts as results."""

    def __init__(self, tasks: TaskQueue) -> None:
        self._tasks = tasks

    def push(self, task: Task, timeout: float) -> bool:
        try:
            self._tasks.push(task, timeout)
        except (TimeoutError, queue.Full):
            return False
        except BaseException as failure:
            failed_push.exceptions = [failure]
            raise
        return True

    def pop(self, timeout: float) -> Task | None:
        try:
            return self._tasks.pop(timeout)
        except (TimeoutError, queue.Empty):
            return None

    def clear(self) -> None:
        self._tasks.clear()


def plugged(tasks: TaskQueue) -> _native.Queue:
    if not isinstance(tasks, TaskQueue):
        raise TypeError(f"expected an actorrt.TaskQueue, not {tasks!r}")
    # A subclass may have overridden anything.
    if isinstance(tasks, _BuiltIn) and type(tasks).__base__ is _BuiltIn:
        return tasks._queue
    return _native.Queue.custom(_Adapter(tasks))
