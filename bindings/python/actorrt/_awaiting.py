"""`await future`, on any asyncio loop."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import sys
from collections.abc import Generator
from typing import Any, TypeVar

from . import _loops, _native, _tasks
from ._errors import Cancelled, Closed, InvalidArgument

T = TypeVar("T")

# How long a cancelled task waits for the result of a call that has taken something.
_HANDOVER_WAIT = 1.0
_COUNTS_CANCELS = sys.version_info >= (3, 11)


def await_future(future: _native.Future[T]) -> Generator[Any, None, T]:
    """Wait on any asyncio loop, and return the value or raise the exception."""
    call = _native.own_call()
    parent = None if call else _tasks.parent_call()
    if not future.done() or (parent and parent.is_cancelled):
        if _native.Executor.simulated() and not _loops.is_simulated(_native.running_loop()):
            raise InvalidArgument("a simulation cannot model a real asyncio loop: call result()")
        if call:
            earlier_cancels = call.count_cancels() if _COUNTS_CANCELS else 0
        else:
            task = asyncio.current_task(loop := asyncio.get_running_loop())
            earlier_cancels = _count_cancels(task)
        try:
            if call:
                if call.hasten(future):
                    yield
            elif (host := _loops.host_of(loop)).spin(future, loop, task):
                yield
                host.begin_slice()
            if not future.done():
                yield from _wait_until_done(future, call)
            if parent and parent.is_cancelled:
                # That cancel may be on its way to this task, which then must have taken nothing.
                parent.deliver_cancel()
                yield from itertools.repeat(None, _tasks.NESTING_ITERATIONS)
                parent = None
        except asyncio.CancelledError as cancel:
            if call and isinstance(call.interruption, Closed):
                # As in any other wait, a stop ends the waiting and not the call that is waited for.
                raise call.interruption from None
            if _native.withdraw(future) or not (yield from _wait_for_handover(future)):
                raise
            # Nothing can give back what the result holds, so the task gets it before its cancel.
            if task := asyncio.current_task():
                task.get_loop().call_soon(_cancel_again, task, earlier_cancels, cancel.args)
    try:
        return parent.read_for_child(future) if parent else future.result()
    except Cancelled as cancelled:
        if call:
            call.note_cancel()
        raise asyncio.CancelledError(str(cancelled)) from cancelled


def _wait_until_done(
    future: _native.Future[Any], call: _tasks.AsyncCall | None, timeout: float | None = None
) -> Generator[Any, None, None]:
    loop = call.placement.loop if call else asyncio.get_running_loop()
    host, waiter = _loops.host_of(loop), loop.create_future()

    def wake() -> None:
        if not waiter.done():
            waiter.set_result(None)

    def on_ready(_: BaseException | None) -> None:
        if host.is_open:
            wake()
        else:
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(wake)

    if call:
        call.wait_for(future, waiter)
    # Cancelling the ticket ends the wait, and leaves a later failure unread, so that it is logged.
    ticket = _native.when_any([future] if timeout is None else [future, _native.delay(timeout)])
    _native.resume_on(ticket, host.executor, on_ready, None)
    try:
        yield from waiter
    finally:
        ticket.cancel()


def _wait_for_handover(future: _native.Future[Any]) -> Generator[Any, None, bool]:
    """Return whether a result has come. A further cancel only adds to the first."""
    deadline = _native.now() + _HANDOVER_WAIT
    while not future.done() and (left := deadline - _native.now()) > 0:
        with contextlib.suppress(asyncio.CancelledError):
            yield from _wait_until_done(future, None, left)
    return future.done() and not future.cancelled()


def _count_cancels(task: asyncio.Task[Any] | None) -> int:
    if sys.version_info >= (3, 11):
        return task.cancelling() if task else 0
    return 0


def _cancel_again(task: asyncio.Task[Any], earlier_cancels: int, message: tuple[Any, ...]) -> None:
    if sys.version_info >= (3, 11):
        if task.done() or task.cancelling() <= earlier_cancels:
            return  # It was a timeout, whose block has ended.
        task.uncancel()
    task.cancel(*message[:1])
