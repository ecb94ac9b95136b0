"""A lifetime for actors, timers, pools and listeners."""

from __future__ import annotations

import contextlib

from . import _inside, _native
from ._errors import Closed, Inherited, InvalidArgument
from ._native import Future
from ._settings import Duration


class Scope:
    """Gathers the actors, timers, pools, listeners and subscriptions that are made in its block.

    Leaving the block drains and stops them, newest first, and raises the first failure that nobody
    has heard of. If that takes longer than `timeout`, it kills what is left. A closed scope can be
    entered again, and entering an open one joins it.
    """

    def __init__(self, *, timeout: Duration | None = None) -> None:
        self._timeout = _native.to_seconds(timeout)
        # Made on first use, since it lies inside whichever scope is current then.
        self._scope: _native.Scope | None = None
        self._is_closed = False
        # The block whose end closes it.
        self._owner: _inside.Block | None = None

    def _opened(self) -> _native.Scope:
        if self._scope is None:
            self._scope = _native.Scope()
        return self._scope

    def _used(self) -> _native.Scope:
        if self._scope is None:
            raise InvalidArgument("nothing has been inside this scope: enter it with `with`")
        return self._scope

    def __enter__(self) -> Scope:
        if self._is_closed:
            self._scope, self._is_closed, self._owner = None, False, None
        scope = self._opened()
        block = _inside.Block(self)
        self._owner = self._owner or block
        _inside.enter(scope, block)
        return self

    def _leave(self) -> bool:
        """Return whether the block that ends is the one that has opened it."""
        # A fixture's block may end in another context than it began in.
        if block := _inside.latest_of(self) or self._owner:
            _inside.leave(block)
        return block is self._owner

    def __exit__(self, _: object, failure: BaseException | None, /, *__: object) -> None:
        if self._leave():
            with _ending(failure):
                self.close()

    async def __aenter__(self) -> Scope:
        return self.__enter__()

    async def __aexit__(self, _: object, failure: BaseException | None, /, *__: object) -> None:
        if self._leave():
            with _ending(failure):
                await self.close_async()

    def join(self) -> _Joined:
        """Put a `with` block of another task or thread inside the scope. Its end closes nothing."""
        return _Joined(self)

    def close(self) -> None:
        """Do what leaving its block does. A later call only waits for the first."""
        _finish(self.close_async())

    def close_async(self) -> Future[None]:
        """Like `close`, with a future in place of the wait."""
        scope, self._is_closed = self._used(), True
        return scope.close(self._timeout)

    def drain(self) -> None:
        """Wait until its members are idle, and stop nothing. It raises as `close` does."""
        _finish(self.drain_async())

    def drain_async(self) -> Future[None]:
        """Like `drain`, with a future in place of the wait."""
        return self._used().drain(self._timeout)


class _Joined:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._block = scope, _inside.Block()

    def __enter__(self) -> Scope:
        if not (scope := self._scope._opened()).is_open():
            raise Closed("the scope has been closed")
        _inside.enter(scope, self._block)
        return self._scope

    def __exit__(self, *_: object) -> None:
        _inside.leave(self._block)

    async def __aenter__(self) -> Scope:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


def _finish(done: Future[None]) -> None:
    _native.Scope.wait(done)
    done.result()


def _ending(failure: BaseException | None) -> contextlib.suppress:
    """A block's own exception wins, and the child of a fork leaves the parent's actors alone."""
    return contextlib.suppress(Inherited if failure is None else Exception)
