"""What keeps `asyncio.to_thread` and `getaddrinfo` working for the stop hooks at exit."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from . import _native
from ._threads import RuntimeThread

T = TypeVar("T")


class LateExecutor(ThreadPoolExecutor):
    """By then the standard one refuses all work. A loop insists on that class."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as failure:
                    future.set_exception(failure)

        def serve() -> None:
            _native.adopt_thread()
            run()

        try:
            RuntimeThread("actorrt-exit", serve).start()
        except RuntimeError:
            run()  # The first releases of 3.12 start no thread during an exit.
        return future
