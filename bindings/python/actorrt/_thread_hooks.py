"""What the user has each thread of an executor or a pool run, first and last."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable

from . import _log, _native

ThreadHook = Callable[[], object]


def check_hook(setting: str, hook: Callable[..., object]) -> None:
    if not callable(hook) or inspect.iscoroutinefunction(hook):
        raise TypeError(f"{setting} must be a plain function, not {hook!r}")


class ThreadHooks:
    """The native module calls `start` and `stop` on each thread, always as a pair."""

    def __init__(self, on_start: ThreadHook | None, on_stop: ThreadHook | None) -> None:
        self._hooks = {"on_thread_start": on_start, "on_thread_stop": on_stop}
        for setting, hook in self._hooks.items():
            if hook is not None:
                check_hook(setting, hook)

    @classmethod
    def of(cls, on_start: ThreadHook | None, on_stop: ThreadHook | None) -> ThreadHooks | None:
        return None if on_start is None and on_stop is None else cls(on_start, on_stop)

    def start(self) -> None:
        self._run("on_thread_start")

    def stop(self) -> None:
        self._run("on_thread_stop")

    def _run(self, setting: str) -> None:
        """The thread goes on after a failure, since it has accepted work to do."""
        try:
            if (hook := self._hooks[setting]) is not None:
                _native.fork_guarded(hook)
        except BaseException as failure:
            _log.log_failure(f"{setting} of thread {threading.current_thread().name!r}", failure)
