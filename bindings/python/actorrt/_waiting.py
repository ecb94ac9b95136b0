"""The waits that let a reentrant actor take other messages, and the section that stops that."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

from . import _definitions, _native, _settings
from ._actor import Reference
from ._errors import InvalidArgument
from ._log import logger
from ._native import Future
from ._settings import Duration

if TYPE_CHECKING:
    from ._tasks import AsyncCall

Predicate = Callable[[Any], object]
F = TypeVar("F", bound=Callable[..., Any])


def sleep(duration: Duration) -> None:
    """Like `time.sleep`, but a kill ends it, and a reentrant actor takes messages meanwhile."""
    _native.delay(duration).result()


def receive(predicate: Predicate | None = None, timeout: Duration | None = None) -> Any:
    """Wait until the running actor has been sent a value that matches, and take the oldest."""
    return _native.receive(_as_test(predicate), timeout)


def receive_async(
    predicate: Predicate | None = None, timeout: Duration | None = None
) -> Future[Any]:
    """Like `receive`, as a future to await."""
    return _native.receive_async(_as_test(predicate), timeout)


def _as_test(predicate: Predicate | None) -> Callable[[Any], bool] | None:
    if predicate is None:
        return None
    if not callable(predicate):
        raise TypeError(f"a predicate is a function, not {predicate!r}")

    def test(value: Any) -> bool:
        try:
            return bool(predicate(value))
        except Exception:
            logger.warning("a receive's predicate raised, so the value is left", exc_info=True)
            return False

    return test


class Condition:
    """A queue of waiters. It needs no lock: an actor's own calls already exclude each other."""

    def __init__(self) -> None:
        self._condition = _native.Condition()

    def wait(self, timeout: Duration | None = None) -> Any:
        """Wait for a signal and return its value, or raise `Timeout`."""
        signalled = self._condition.wait(timeout)
        try:
            return signalled.result()
        except BaseException:
            _native.withdraw(signalled)
            raise

    def wait_async(self, timeout: Duration | None = None) -> Future[Any]:
        """Like `wait`, as a future to await."""
        return self._condition.wait(timeout)

    def signal(self, value: object = None) -> bool:
        """Wake the oldest waiter with `value`, and return whether there was one."""
        return self._condition.signal(value)

    def broadcast(self, value: object = None) -> int:
        """Wake every waiter with `value`, and return how many there were."""
        return self._condition.broadcast(value)


class _Section:
    def __init__(self) -> None:
        self._openers: list[tuple[AsyncCall | None, int]] = []

    def __enter__(self) -> None:
        call = _native.stepping_call()
        if call and not call.is_own_task():
            raise InvalidArgument("a task that a method starts is not one of the actor's calls")
        _native.begin_exclusive()
        self._openers.append((call, _native.generation()))

    def __exit__(self, *_: object) -> None:
        call, generation = self._openers.pop()
        if generation != _native.generation():
            return  # The child of a fork has no actor to let messages into.
        if call and call is not _native.stepping_call():
            call.end_exclusive()
        else:
            _native.end_exclusive()

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    def __call__(self, method: F) -> F:
        _settings.function(method)
        if isinstance(method, type):
            raise TypeError("exclusive is for a method: for a whole class, leave reentrant false")
        if isinstance(method, staticmethod):
            raise TypeError("put @exclusive below @staticmethod, and not above it")
        name = getattr(method, "__name__", "")
        kind = _definitions.async_kind(name, method)
        layers = _definitions.layers(name, method)
        if kind == "generator" or any(map(inspect.isgeneratorfunction, layers)):
            raise TypeError("a generator cannot be exclusive: other calls run between its steps")

        def run(*args: object, **kwargs: object) -> object:
            with _Section():
                return method(*args, **kwargs)

        async def run_async(*args: object, **kwargs: object) -> object:
            with _Section():
                return await method(*args, **kwargs)

        return cast("F", functools.wraps(method)(run_async if kind else run))


@overload
def exclusive(method: None = None, /) -> _Section: ...
@overload
def exclusive(method: F, /) -> F: ...
def exclusive(method: Callable[..., Any] | None = None, /) -> Any:
    """Return a context manager in which no other call of the running actor runs, even in a wait.

    As a decorator, it puts the whole of a method in such a section.
    """
    return _Section() if method is None else _Section()(method)


def is_exclusive() -> bool:
    """Return whether the running call is in an exclusive section. Outside an actor it is not."""
    call = _native.stepping_call()
    return _native.is_exclusive() and not (call and not call.is_own_task())


def send(actor: Reference, value: object, timeout: Duration | None = None) -> None:
    """Leave `value` for the actor's `receive`. In a full mailbox, wait up to `timeout` for room."""
    _native.send(actor, value, timeout)
