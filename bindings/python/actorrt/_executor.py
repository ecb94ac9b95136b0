"""Where actors run when it is not on the Python actors' shared scheduler."""

from __future__ import annotations

import threading
from collections.abc import Callable

from . import _native, _settings
from ._thread_hooks import ThreadHook, ThreadHooks

# Bounded, since a `__del__` may need what the collecting thread holds.
_FINALIZER_WAIT = 1.0


class Placement:
    """The executor that an actor runs on, and what the package knows of its thread."""

    def __init__(self, executor: _native.Executor, thread: int | None = None) -> None:
        self.executor = executor
        # The only thread that may touch a dedicated actor.
        self.thread = thread
        self.is_simulated = False

    def can_initialize_here(self) -> bool:
        return self.is_simulated or self.thread == threading.get_ident()

    def defer_stop(self, cell: _native.ActorCell) -> bool:
        """Take over running the stop hook, if that has to wait for anything."""
        return False

    def run_if_elsewhere(self, finalize: Callable[[], object]) -> bool:
        """Leave a `__del__` to the dedicated thread, unless there is none or this is it."""
        if self.thread in (None, threading.get_ident()):
            return False
        is_done = threading.Event()
        self.executor.post(finalize)
        self.executor.post(is_done.set)
        # The collector goes on to finalize the actor's attributes, such as its open files.
        is_done.wait(_FINALIZER_WAIT)
        return True


class Executor:
    """Threads apart from the shared ones. They end when this and its actors are gone.

    `on_thread_start` and `on_thread_stop` run first and last on each of them, as to open and close
    what a `threading.local` holds. An exception of either is logged, and the thread goes on.
    """

    _placement: Placement

    def __init__(self) -> None:
        raise TypeError("use Executor.scheduler() or Executor.dedicated()")

    @classmethod
    def scheduler(
        cls,
        name: str = "actorrt-own",
        *,
        threads: int | None = None,
        on_thread_start: ThreadHook | None = None,
        on_thread_stop: ThreadHook | None = None,
    ) -> Executor:
        """Start workers: one if there is a GIL, or else `threads`, by default one for each CPU."""
        hooks = ThreadHooks.of(on_thread_start, on_thread_stop)
        native = _native.Executor(name, _settings.bound("threads", threads), False, hooks)
        return cls._of(Placement(native))

    @classmethod
    def dedicated(
        cls,
        name: str = "actorrt-own",
        *,
        on_thread_start: ThreadHook | None = None,
        on_thread_stop: ThreadHook | None = None,
    ) -> Executor:
        """Start one thread, which runs all of its actors' code."""
        return cls._of(dedicated_placement(name, ThreadHooks.of(on_thread_start, on_thread_stop)))

    @classmethod
    def _of(cls, placement: Placement) -> Executor:
        executor = cls.__new__(cls)
        executor._placement = placement
        return executor


def dedicated_placement(name: str, hooks: ThreadHooks | None = None) -> Placement:
    placement = Placement(_native.Executor(name, 1, True, hooks))
    placement.executor.post(lambda: setattr(placement, "thread", threading.get_ident()))
    return placement
