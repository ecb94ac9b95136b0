"""Actors for Python, on the same runtime as C and C++."""

from . import _wiring
from ._actor import Actor, spawn
from ._batcher import Batcher
from ._calls import ask, asynchronize, tell
from ._errors import (
    Cancelled,
    Closed,
    Deadlock,
    Error,
    Exhausted,
    Full,
    Inherited,
    InvalidArgument,
    NotFound,
    RemoteError,
    Timeout,
)
from ._executor import Executor
from ._futures import Promise, delay, when_all, when_any
from ._lifecycle import actor_name, current, event_count, kill, stop, wait_till_caught_up
from ._links import Exit, demonitor, link, monitor, trap_exits, unlink
from ._native import Future, Opaque, Proxy, Space, Task, Timer
from ._paths import get_include, get_library_dir
from ._pool import ThreadPool
from ._pool_future import PoolFuture
from ._process import set_exit_grace, shutdown
from ._queues import DelayQueue, FifoQueue, MixedQueue, PriorityQueue, TaskQueue
from ._registry import Router, lookup, register, unregister
from ._spaces import (
    ANY,
    PileSpace,
    QueueSpace,
    RandomSpace,
    SequentialSpace,
    StackSpace,
    lookup_space,
    register_space,
    unregister_space,
)
from ._supervisor import Supervisor
from ._waiting import Condition, exclusive, receive, receive_async, send, sleep

__all__ = [
    "ANY",
    "Actor",
    "Batcher",
    "Cancelled",
    "Closed",
    "Condition",
    "Deadlock",
    "DelayQueue",
    "Error",
    "Executor",
    "Exhausted",
    "Exit",
    "FifoQueue",
    "Full",
    "Future",
    "Inherited",
    "InvalidArgument",
    "MixedQueue",
    "NotFound",
    "Opaque",
    "PileSpace",
    "PoolFuture",
    "PriorityQueue",
    "Promise",
    "Proxy",
    "QueueSpace",
    "RandomSpace",
    "RemoteError",
    "Router",
    "SequentialSpace",
    "Space",
    "StackSpace",
    "Supervisor",
    "Task",
    "TaskQueue",
    "ThreadPool",
    "Timeout",
    "Timer",
    "actor_name",
    "ask",
    "asynchronize",
    "current",
    "delay",
    "demonitor",
    "event_count",
    "exclusive",
    "get_include",
    "get_library_dir",
    "kill",
    "link",
    "lookup",
    "lookup_space",
    "monitor",
    "receive",
    "receive_async",
    "register",
    "register_space",
    "send",
    "set_exit_grace",
    "shutdown",
    "sleep",
    "spawn",
    "stop",
    "tell",
    "trap_exits",
    "unlink",
    "unregister",
    "unregister_space",
    "wait_till_caught_up",
    "when_all",
    "when_any",
]

_wiring.install()
