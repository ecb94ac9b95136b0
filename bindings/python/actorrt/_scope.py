"""A lifetime for actors, timers, pools and listeners."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from . import _inside, _native
from ._errors import Closed, Inherited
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
        self._owner: object = None

    def _opened(self) -> _native.Scope:
        if self._scope is None:
            self._scope = _native.Scope()
        return self._scope

    def __enter__(self) -> Scope:
        if self._is_closed:
            self._scope, self._is_closed, self._owner = None, False, None
        scope = self._opened()
        block = _Block(self)
        self._owner = self._owner or block
        _inside.enter(scope, block)
        return self

    def _leave(self) -> bool:
        """Return whether the block that ends is the one that has opened it."""
        latest = _inside.entry.get()
        while latest and getattr(latest.block, "scope", None) is not self:
            latest = latest.previous
        # A fixture's block may end in another context than it began in.
        block = latest.block if latest else self._owner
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

    @contextlib.contextmanager
    def join(self) -> Iterator[Scope]:
        """Put a block of another task or thread inside the scope. Its end closes nothing."""
        scope, block = self._opened(), object()
        if not scope.is_open():
            raise Closed("the scope has been closed")
        _inside.enter(scope, block)
        try:
            yield self
        finally:
            _inside.leave(block)

    def close(self) -> None:
        """Do what leaving its block does. A later call only waits for the first."""
        _finish(self.close_async())

    def close_async(self) -> Future[None]:
        """Like `close`, with a future in place of the wait."""
        self._is_closed = True
        return self._opened().close(self._timeout)

    def drain(self) -> None:
        """Wait until its members are idle, and stop nothing. It raises as `close` does."""
        _finish(self.drain_async())

    def drain_async(self) -> Future[None]:
        """Like `drain`, with a future in place of the wait."""
        return self._opened().drain(self._timeout)


class _Block:
    """One `with` statement of a scope."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope


def _finish(done: Future[None]) -> None:
    _native.Scope.wait(done)
    done.result()


def _ending(failure: BaseException | None) -> contextlib.suppress:
    """A block's own exception wins, and the child of a fork leaves the parent's actors alone."""
    return contextlib.suppress(Inherited if failure is None else Exception)
