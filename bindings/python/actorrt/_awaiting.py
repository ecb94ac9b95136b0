"""`await future`, on any asyncio loop."""

import asyncio
import contextlib
from collections.abc import Generator
from typing import Any, TypeVar

from . import _hooks, _loops, _native
from ._errors import Cancelled, Closed, InvalidArgument

T = TypeVar("T")


def await_future(future: _native.Future[T]) -> Generator[Any, None, T]:
    if not future.done():
        yield from _wait_until_done(future)
    try:
        return future.result()
    except Cancelled as cancelled:
        raise asyncio.CancelledError(str(cancelled)) from cancelled


def _wait_until_done(future: _native.Future[Any]) -> Generator[Any, None, None]:
    if _native.Simulation.is_in_force():
        raise InvalidArgument("a simulation cannot model asyncio: call result() instead")
    loop = asyncio.get_running_loop()
    host, waiter = _loops.host_of(loop), loop.create_future()
    call = _hooks.stepping_call()
    call = call if call and call.is_own_task() else None
    # Cancelling the ticket ends the wait, and leaves a later failure unread, so that it is logged.
    ticket_promise, ticket = _native.Promise.create()

    def wake() -> None:
        if not waiter.done():
            waiter.set_result(None)
            if call:
                call.end_wait()

    def on_ready(_: BaseException | None) -> None:
        ticket_promise.set_result(None)
        if host.is_open:
            wake()
        else:
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(wake)

    _native.resume_on(future, host.executor, on_ready, ticket_promise)
    if call:
        call.wait_for(future)
    try:
        yield from waiter
    except GeneratorExit:
        ticket.cancel()
        raise
    except asyncio.CancelledError:
        is_answered = not ticket.cancel()
        if call:
            call.end_wait()
        if call and isinstance(call.interruption, Closed):
            # As in any other wait, a stop ends the waiting and not the call that is waited for.
            if is_answered:
                _native.withdraw(future)
            raise call.interruption from None
        _native.withdraw(future)
        raise
