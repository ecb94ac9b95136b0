"""The runtime's threads, as the `threading` module sees them."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any, final

from . import _cpython, _native
from ._errors import Error
from ._log import logger


class _Hook:
    """Tracing or profiling: `threading` has the function for all, and `sys` that of one thread."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        # Replaced whenever `threading` is given a function, even the same one.
        self.setting = object()

    def wanted(self) -> object:
        return getattr(threading, f"get{self.kind}")()

    def set_here(self, function: object) -> None:
        # Without a GIL, even setting none stops the world, under a lock that a fork leaves held.
        if function is not None or getattr(sys, f"get{self.kind}")() is not None:
            getattr(sys, f"set{self.kind}")(function)


_HOOKS = (_Hook("trace"), _Hook("profile"))


@final
class _Mark(int):
    """A value of `daemon` that tells when a thread was started. Its own threads inherit it."""


# Step 2 of an exit joins the threads while the actors still run, and a timer might start new ones
# for ever. So those that come in that step prolong it only while an earlier one does too.
_LATE: Any = _Mark(False)
_JOINED_AFTER_ACTORS: Any = _Mark(True)

_is_in_join = False
# What still runs on our threads after that has been cut off, and is not waited for.
_have_actors_stopped = False
# Those that outlasted the join. From 3.13, that is the only sign that Ctrl-C has ended it.
_given_up: set[threading.Thread] = set()


# The name of the last actor to have made a thread that its `on_stop` might be meant to end.
_last_starter: str | None = None


def _daemon_of_new_thread() -> bool:
    global _last_starter
    if (cell := _native.ActorCell.current()) and cell.has_on_stop:
        _last_starter = cell.name
    if not _is_in_join:
        return _have_actors_stopped
    has_earlier = any(it.daemon is not _LATE for it in others_to_wait_for())
    mark: bool = _LATE if has_earlier else _JOINED_AFTER_ACTORS
    return mark


class RuntimeThread(threading.Thread):
    """A thread that runs the user's code, and that an exit does not wait for."""

    _is_running = False

    def __init__(self, name: str, target: Callable[[], object] | None = None) -> None:
        super().__init__(target=target, name=name, daemon=True)
        self._applied = {hook: hook.setting for hook in _HOOKS}

    @property
    def daemon(self) -> bool:
        """False only to the thread itself, which is whom a new thread inherits it from.

        To all others it is a daemon, so that code which joins the rest does not wait for it.
        """
        is_own = self._is_running and self.ident == threading.get_ident()
        return _daemon_of_new_thread() if is_own else True

    @daemon.setter
    def daemon(self, _: bool) -> None:
        raise RuntimeError("cannot set daemon status of active thread")

    def run(self) -> None:
        self._is_running = True
        try:
            self.apply_hooks()
            super().run()
        finally:
            self._is_running = False

    def apply_hooks(self) -> None:
        """Only those that have changed, since the user may have given this thread a debugger."""
        for hook in _HOOKS:
            if self._applied.get(hook) is not (setting := hook.setting):
                self._applied[hook] = setting
                hook.set_here(hook.wanted())

    def wake_for_hooks(self) -> None:
        """Have it call `apply_hooks`, if it runs code outside the runtime's calls and tasks."""


class _Worker(RuntimeThread, _cpython.ForeignThread):
    """The calling thread, which the runtime has started."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._ids = threading.get_ident(), threading.get_native_id()
        self._has_left = threading.Event()
        self._is_running = True
        self._applied.clear()

    @property
    def ident(self) -> int:
        return self._ids[0]

    @property
    def native_id(self) -> int:
        return self._ids[1]

    def start(self) -> None:
        raise RuntimeError("threads can only be started once")

    def is_alive(self) -> bool:
        return self.is_listed()

    def join(self, timeout: float | None = None) -> None:
        if self is threading.current_thread():
            raise RuntimeError("cannot join current thread")
        if self.is_alive():
            self._has_left.wait(timeout)

    def leave(self) -> None:
        # A hook that asked for the current thread would have it listed again.
        for hook in _HOOKS:
            hook.set_here(None)
        self._is_running = False
        self.unlist()
        self._has_left.set()

    def __repr__(self) -> str:
        state = "started" if self.is_alive() else "stopped"
        return f"<actorrt worker({self.name}, {state} {self.ident})>"


def _enter(name: str) -> None:
    worker = _Worker(name)
    worker.enlist()
    worker.apply_hooks()


def _leave() -> None:
    if isinstance(thread := _cpython.listed_thread(), _Worker):
        thread.leave()


def _apply_hooks() -> None:
    """Any thread may run a call, and those of the user are left alone."""
    if isinstance(thread := _cpython.listed_thread(), RuntimeThread):
        thread.apply_hooks()


def _announce_changes(hook: _Hook) -> None:
    """`threading` hooks only new threads, but ours outlast a test or a measurement."""
    set_hook = getattr(threading, f"set{hook.kind}")

    @functools.wraps(set_hook)
    def set_and_announce(func: Any) -> None:
        set_hook(func)
        hook.setting = object()
        _native.note_tracer_change()
        for thread in threading.enumerate():
            if isinstance(thread, RuntimeThread):
                thread.wake_for_hooks()

    setattr(threading, f"set{hook.kind}", set_and_announce)


for _hook in _HOOKS:
    _announce_changes(_hook)
_has_gil = sys.version_info < (3, 13) or sys._is_gil_enabled()
_native.set_worker_hooks(_enter, _leave, _apply_hooks, _has_gil)


def forget_parent() -> None:
    """In the child of a fork, the thread that forked is an ordinary main thread."""
    global _is_in_join, _have_actors_stopped
    _is_in_join = _have_actors_stopped = False
    _given_up.clear()
    if isinstance(threading.main_thread(), RuntimeThread):
        _cpython.renew_main_thread()


def _others() -> list[threading.Thread]:
    ours = (threading.current_thread(), threading.main_thread())
    return [thread for thread in threading.enumerate() if thread not in ours]


def others_to_wait_for() -> list[threading.Thread]:
    """Return the threads that `threading` would join at an exit."""
    return [thread for thread in _others() if not thread.daemon]


def _explain_join(_: object) -> None:
    if _is_in_join and (threads := others_to_wait_for()):
        logger.warning(
            "the exit is waiting for the threads %r, and runs no on_stop until they have ended: if "
            "that of actor %r is to end one, start it with daemon=True",
            [thread.name for thread in threads],
            _last_starter,
        )


@contextlib.contextmanager
def joining(grace: float) -> Iterator[None]:
    """For as long as `threading` is doing that."""
    global _is_in_join
    _is_in_join = True
    reminder = None
    if _last_starter and others_to_wait_for():
        with contextlib.suppress(Error):  # The runtime has shut down.
            reminder = _native.delay(grace)
            _native.resume_on(reminder, None, _explain_join, None)
    try:
        yield
        _given_up.update(others_to_wait_for())
    finally:
        _is_in_join = False
        if reminder:
            reminder.cancel()


def join_after_actors() -> None:
    """Wait for the threads that the last calls and the stop hooks have started."""
    global _have_actors_stopped
    _have_actors_stopped = True

    def is_awaited(thread: threading.Thread) -> bool:
        return (not thread.daemon or thread.daemon is _JOINED_AFTER_ACTORS) and thread.is_alive()

    while threads := list(filter(is_awaited, set(_others()) - _given_up)):
        for thread in threads:
            thread.join()
