"""Actors for Python, on the same runtime as C and C++."""

from . import _continuations, _native, _process
from ._actor import Actor, spawn
from ._batcher import Batcher
from ._calls import ask, asynchronize, tell, tell_all, tell_async
from ._diagnostics import dump, metrics, set_debug, set_long_turn_limit, start_trace, stop_trace
from ._errors import (
    AccessDenied,
    Cancelled,
    Closed,
    ConnectionFailed,
    Deadlock,
    Error,
    Exhausted,
    Full,
    Inherited,
    InvalidArgument,
    NotFound,
    RemoteError,
    Timeout,
    abort,
)
from ._event_loop import EventLoop
from ._events import Change, Disconnect, DisconnectReason, PathEvent, Ready
from ._executor import Executor
from ._futures import Promise, delay, when_all, when_any
from ._lifecycle import (
    Exit,
    actor_name,
    actors,
    current,
    demonitor,
    event_count,
    is_alive,
    is_monitoring,
    kill,
    link,
    links,
    monitor,
    stop,
    trap_exits,
    unlink,
    wait_till_caught_up,
)
from ._native import (
    Future,
    InactivityTimeout,
    Listener,
    Opaque,
    Proxy,
    Space,
    Subscription,
    Task,
    Timer,
    UdpSocket,
    Watcher,
    now,
)
from ._paths import get_include, get_library_dir
from ._pool import ThreadPool
from ._pool_future import PoolFuture
from ._process import set_exit_grace, shutdown
from ._queues import DelayQueue, FifoQueue, MixedQueue, PriorityQueue, TaskQueue
from ._registry import (
    lookup,
    lookup_space,
    register,
    register_space,
    registered_names,
    unregister,
    unregister_space,
)
from ._router import Router, resize
from ._scope import Scope
from ._simulation import SeedFailed, Simulation
from ._spaces import ANY, PileSpace, QueueSpace, RandomSpace, SequentialSpace, StackSpace
from ._streams import Framing, Stream, StreamOptions
from ._supervisor import Supervisor
from ._tls import Tls
from ._topic import Topic, topic
from ._waiting import Condition, exclusive, is_exclusive, receive, receive_async, send, sleep

__version__: str = _native.VERSION

__all__ = [
    "ANY",
    "AccessDenied",
    "Actor",
    "Batcher",
    "Cancelled",
    "Change",
    "Closed",
    "Condition",
    "ConnectionFailed",
    "Deadlock",
    "DelayQueue",
    "Disconnect",
    "DisconnectReason",
    "Error",
    "EventLoop",
    "Executor",
    "Exhausted",
    "Exit",
    "FifoQueue",
    "Framing",
    "Full",
    "Future",
    "InactivityTimeout",
    "Inherited",
    "InvalidArgument",
    "Listener",
    "MixedQueue",
    "NotFound",
    "Opaque",
    "PathEvent",
    "PileSpace",
    "PoolFuture",
    "PriorityQueue",
    "Promise",
    "Proxy",
    "QueueSpace",
    "RandomSpace",
    "Ready",
    "RemoteError",
    "Router",
    "Scope",
    "SeedFailed",
    "SequentialSpace",
    "Simulation",
    "Space",
    "StackSpace",
    "Stream",
    "StreamOptions",
    "Subscription",
    "Supervisor",
    "Task",
    "TaskQueue",
    "ThreadPool",
    "Timeout",
    "Timer",
    "Tls",
    "Topic",
    "UdpSocket",
    "Watcher",
    "abort",
    "actor_name",
    "actors",
    "ask",
    "asynchronize",
    "current",
    "delay",
    "demonitor",
    "dump",
    "event_count",
    "exclusive",
    "get_include",
    "get_library_dir",
    "is_alive",
    "is_exclusive",
    "is_monitoring",
    "kill",
    "link",
    "links",
    "lookup",
    "lookup_space",
    "metrics",
    "monitor",
    "now",
    "receive",
    "receive_async",
    "register",
    "register_space",
    "registered_names",
    "resize",
    "send",
    "set_debug",
    "set_exit_grace",
    "set_long_turn_limit",
    "shutdown",
    "sleep",
    "spawn",
    "start_trace",
    "stop",
    "stop_trace",
    "tell",
    "tell_all",
    "tell_async",
    "topic",
    "trap_exits",
    "unlink",
    "unregister",
    "unregister_space",
    "wait_till_caught_up",
    "when_all",
    "when_any",
]

for _name in __all__:
    if isinstance(_public := globals()[_name], type):
        _public.__module__ = __name__

_continuations.extend_future()
_process.install_hooks()
