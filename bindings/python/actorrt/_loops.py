"""An asyncio loop as an executor, and the loops that the package runs itself.

Importing this does not import asyncio, which a program with no use for it should not pay for.
"""

from __future__ import annotations

import contextlib
import contextvars
import os
import sys
import threading
import time
import weakref
from typing import TYPE_CHECKING, Any

from . import _cpython, _native
from ._errors import Error, Exhausted
from ._log import logger
from ._native import running_loop
from ._threads import RuntimeThread

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task
    from concurrent.futures import ThreadPoolExecutor

    from ._tasks import AsyncCall


class HostedExecutor(_native.Host):
    """The executor of one loop. It closes with the loop, which stops its actors."""

    def __init__(self, simulation: _native.Executor | None = None) -> None:
        # The unfinished `async` calls, which this keeps alive.
        self.calls: set[AsyncCall] = set()

    def attach(self, loop: AbstractEventLoop) -> None:
        # The loop keeps the context of a callback, so that must not be the first caller's.
        in_empty_context = contextvars.Context().run
        if running_loop() is loop:
            in_empty_context(_Sentinel(self).attach, loop)
            in_empty_context(self._add_reader, loop)
        else:
            in_empty_context(loop.call_soon_threadsafe, _Sentinel(self).attach, loop)
            in_empty_context(loop.call_soon_threadsafe, self._add_reader, loop)

    def _add_reader(self, loop: AbstractEventLoop) -> None:
        loop.add_reader(self.descriptor, self._read, loop)
        if self.is_open:
            self.follow_loop()

    def _read(self, loop: AbstractEventLoop) -> None:
        self.on_readable(loop)

    def close(self) -> None:
        if self.close_executor():
            for call in self.calls.copy():
                call.abandon()


class _Sentinel:
    """Only the loop refers to this, so its end tells of the loop's, which has no other hook.

    It reads a descriptor that is never ready. A reader that runs is in the frames of a traceback.
    """

    def __init__(self, host: HostedExecutor) -> None:
        import socket

        self._host = host
        try:
            self._idle = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        except OSError as cause:
            raise Exhausted(f"cannot make a descriptor: {cause}") from None

    def attach(self, loop: AbstractEventLoop) -> None:
        loop.add_reader(self._idle.fileno(), id, self)

    def __del__(self, inherited: type[Error] = Error) -> None:
        if hasattr(self, "_idle"):
            self._idle.close()
        # Not a global, which may be gone when this runs.
        try:  # noqa: SIM105
            self._host.close()
        except inherited:
            pass


class LoopThread:
    """A loop that runs on a thread of its own for as long as this object lives."""

    def __init__(self, name: str) -> None:
        import asyncio

        self.loop = asyncio.new_event_loop()
        _stop_after(self, self.loop)
        is_running = threading.Event()
        self.loop.call_soon(is_running.set)
        thread = _LoopRunner(name, self.loop)
        contextvars.Context().run(thread.start)
        is_running.wait()
        self.thread = thread.ident


class _LoopRunner(RuntimeThread):
    def __init__(self, name: str, loop: AbstractEventLoop) -> None:
        super().__init__(name, lambda: _serve(loop))
        self._loop = loop

    def wake_for_hooks(self) -> None:
        with contextlib.suppress(RuntimeError):  # It has closed.
            self._loop.call_soon_threadsafe(self.apply_hooks, context=contextvars.Context())


class _ThreadLoop(threading.local):
    """The loop of a `_LoopRunner`. The child of a fork inherits it, with the parent's tasks."""

    loop: AbstractEventLoop | None = None
    generation = 0
    forking_task: weakref.ref[Task[object]] | None = None


_thread_loop = _ThreadLoop()


def note_fork() -> None:
    """In the child, asyncio no longer tells which task is running."""
    if _thread_loop.loop:
        task = sys.modules["asyncio"].current_task(_thread_loop.loop)
        _thread_loop.forking_task = task and weakref.ref(task)


def _end_after_callback(loop: AbstractEventLoop) -> None:
    """For the child of a fork."""
    task = _thread_loop.forking_task and _thread_loop.forking_task()

    def end(failure: BaseException | None = None) -> None:
        if task:
            failure = task.exception() if task.done() and not task.cancelled() else None
        _native.end_if_child(_thread_loop.generation, failure)

    def on_error(loop: AbstractEventLoop, context: dict[str, Any]) -> None:
        # In a newer asyncio each step of a task fails in a child, and that hides a `SystemExit`.
        if "handle" in context:
            end(context.get("exception"))
        loop.default_exception_handler(context)

    loop.set_exception_handler(on_error)
    _cpython.call_first(loop, end)


def _serve(loop: AbstractEventLoop) -> None:
    _native.adopt_thread()
    run_until_stopped(loop)
    loop.close()


def run_until_stopped(loop: AbstractEventLoop) -> None:
    """For a loop that the package runs, which outlasts a task's `SystemExit`."""
    _thread_loop.loop, _thread_loop.generation = loop, _native.generation()
    while True:
        try:
            loop.run_forever()
            break
        except (KeyboardInterrupt, SystemExit) as failure:
            _native.end_if_child(_thread_loop.generation, failure)
            logger.exception("a task tried to end the loop of %r", threading.current_thread().name)
    _thread_loop.loop = None


_watches: set[weakref.ref[LoopThread]] = set()


def _stop_after(owner: LoopThread, loop: AbstractEventLoop) -> None:
    # Not `weakref.finalize`, whose exit hook fails if another thread runs a finalizer meanwhile.
    pid, is_finalizing = os.getpid(), sys.is_finalizing

    def stop(watch: weakref.ref[LoopThread]) -> None:
        if not is_finalizing():
            _watches.discard(watch)
            # A forked child shares the loop's descriptors with its parent.
            if os.getpid() == pid:
                with contextlib.suppress(RuntimeError):
                    loop.call_soon_threadsafe(loop.stop)

    _watches.add(weakref.ref(owner, stop))


class _Registry:
    def __init__(self) -> None:
        # A `__del__` may come back in while it is held.
        self.lock = threading.RLock()
        self.hosts: weakref.WeakKeyDictionary[AbstractEventLoop, HostedExecutor] = (
            weakref.WeakKeyDictionary()
        )
        self.background: LoopThread | None = None
        self.late_executor: ThreadPoolExecutor | None = None


_registry = _Registry()


def is_simulated(loop: object) -> bool:
    return hasattr(loop, "actorrt_host")


def host_of(loop: AbstractEventLoop) -> HostedExecutor:
    # A simulation's loop comes with its own, which is not listed, since only its driver ends it.
    if host := _registry.hosts.get(loop) or getattr(loop, "actorrt_host", None):
        return host
    with _registry.lock:
        host = _registry.hosts.get(loop)
        if host is None:
            host = HostedExecutor()
            host.attach(loop)
            _registry.hosts[loop] = host
            if _registry.late_executor:
                loop.set_default_executor(_registry.late_executor)
        return host


def background_loop() -> AbstractEventLoop:
    with _registry.lock:
        if _registry.background is None or _registry.background.loop.is_closed():
            _registry.background = LoopThread("actorrt-asyncio")
        return _registry.background.loop


def _hosts() -> list[tuple[AbstractEventLoop, HostedExecutor]]:
    with _registry.lock:
        return list(_registry.hosts.items())


def close_stalled_hosts() -> None:
    """Close the executors of the loops that cannot run while this thread waits."""
    for loop, host in _hosts():
        if loop is running_loop() or not loop.is_running():
            host.close()


def replace_default_executors() -> None:
    """For an exit, just before `threading` closes the standard ones."""
    with contextlib.suppress(RuntimeError):  # It has closed them already.
        from ._late_executor import LateExecutor

        _registry.late_executor = LateExecutor()
        for loop, _ in _hosts():
            loop.set_default_executor(_registry.late_executor)


def close_all_hosts(timeout: float) -> None:
    """Close each from its own loop if there is time, so that none is left inside a turn."""
    deadline = time.monotonic() + timeout
    for loop, host in _hosts():
        if host.is_open:
            is_closed = threading.Event()
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(host.close)
                loop.call_soon_threadsafe(is_closed.set)
                is_closed.wait(min(deadline - time.monotonic(), threading.TIMEOUT_MAX))
            host.close()


def forget_parent() -> None:
    global _registry
    _registry = _Registry()
    if _thread_loop.loop:
        _end_after_callback(_thread_loop.loop)
        _thread_loop.loop = None
