"""The asyncio loop of a simulation, which all of its async actors share.

It is asyncio's own loop, with the simulation for its selector: between two iterations it lets the
others run, and the virtual clock move. It keeps one of the simulation's threads, from its first
actor until the close.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import heapq
import itertools
import math
from collections.abc import Callable
from typing import Any, NoReturn

from . import _cpython, _loops, _native
from ._errors import Closed, Inherited, InvalidArgument

_NANOSECONDS = 1_000_000_000
# A time in seconds that the simulation's clock cannot reach.
_NEVER = 9e9
# What each stage of a close may take, in virtual seconds and in iterations, since a task that
# repeats would keep it going for ever.
_STAGE_TIME = 60
_STAGE_ITERATIONS = 100_000

# The methods of a loop that reach outside the simulation.
_REAL = (
    *("add_reader", "add_writer", "add_signal_handler", "run_in_executor"),
    *("getaddrinfo", "getnameinfo", "sendfile", "start_tls"),
    *("connect_accepted_socket", "connect_read_pipe", "connect_write_pipe"),
    *("create_connection", "create_datagram_endpoint", "create_server"),
    *("create_unix_connection", "create_unix_server", "subprocess_exec", "subprocess_shell"),
    *(name for name in dir(asyncio.AbstractEventLoop) if name.startswith("sock_")),
)


def _now() -> int:
    return round(_native.now() * _NANOSECONDS)


class _Timers:
    """In whole nanoseconds, so that sleeps add up exactly. Those for one time keep their order."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, asyncio.TimerHandle]] = []
        self._numbers = itertools.count()
        self._size_to_sweep = 0

    def add(self, timer: asyncio.TimerHandle) -> None:
        if timer.when() >= _NEVER:
            return
        if len(self._heap) > self._size_to_sweep:
            self._heap = [entry for entry in self._heap if not entry[2].cancelled()]
            heapq.heapify(self._heap)
            self._size_to_sweep = 2 * len(self._heap)
        due = round(max(timer.when(), 0) * _NANOSECONDS)
        heapq.heappush(self._heap, (due, next(self._numbers), timer))

    def next_due(self) -> int | None:
        while self._heap and self._heap[0][2].cancelled():
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def take_due(self, now: int) -> list[asyncio.TimerHandle]:
        due = []
        while self._heap and self._heap[0][0] <= now:
            due.append(heapq.heappop(self._heap)[2])
        return due


class SimulatedLoop(asyncio.BaseEventLoop):
    def __init__(self, simulation: _native.Executor) -> None:
        super().__init__()
        try:
            self.actorrt_host = _loops.HostedExecutor(simulation)
        except BaseException:
            self.close()
            raise
        # A virtual sleep is not a slow callback.
        self.slow_callback_duration = math.inf
        self._selector = self
        self._simulation = simulation
        self._timers = _Timers()
        self._is_closing = False
        # While it is closing, whether to stop.
        self._is_stage_over: Callable[[], bool] = lambda: False

    def time(self) -> float:
        return _native.now()

    def call_at(  # type: ignore[override]  # Its variadic type needs Python 3.11.
        self,
        when: float,
        callback: Callable[..., object],
        *args: Any,
        context: contextvars.Context | None = None,
    ) -> asyncio.TimerHandle:
        if self.is_closed():
            raise RuntimeError("Event loop is closed")
        if math.isnan(when):
            raise ValueError("a time cannot be NaN")
        timer = asyncio.TimerHandle(when, callback, args, self, context)
        self._timers.add(timer)
        return timer

    # What the base class leaves to its selector.

    def select(self, timeout: float | None) -> list[asyncio.TimerHandle]:
        """Return the timers that are due. `timeout` is 0 if callbacks are ready, or else `None`."""
        if self._is_stage_over():
            self.stop()
            return []
        try:
            self.actorrt_host.wait(0 if timeout == 0 else self._time_to_next_timer())
        except Closed:
            self._is_closing = True
            self.stop()
        except Inherited:
            return []  # The child of a fork ends in this iteration.
        if self.actorrt_host.has_work():
            self.call_soon(self.actorrt_host.on_readable, self, context=contextvars.Context())
        return self._timers.take_due(_now())

    def _time_to_next_timer(self) -> int | None:
        due = self._timers.next_due()
        return None if due is None else max(due - _now(), 0)

    def _process_events(self, due: list[asyncio.TimerHandle]) -> None:
        for timer in due:
            self.call_soon(_cpython.run_timer, timer)

    def _write_to_self(self) -> None:
        with contextlib.suppress(Closed, Inherited):
            self.actorrt_host.executor.post(lambda: None)

    # Its life.

    def live(self) -> None:
        try:
            while not self._is_closing:
                _loops.run_until_stopped(self)
            host = self.actorrt_host
            # The actors have been killed. Their stop hooks may still need their tasks.
            self._run_stage(lambda: not host.calls and not host.has_work())
            ending = self.create_task(self._end_tasks())
            self._run_stage(lambda: ending.done() and not host.has_work())
        finally:
            del _loops_by_simulation[self._simulation.address]
            self.actorrt_host.close()
            self.close()

    def _run_stage(self, is_done: Callable[[], bool]) -> None:
        iterations = itertools.count()
        self._is_stage_over = lambda: is_done() or next(iterations) > _STAGE_ITERATIONS
        limit = self.call_later(_STAGE_TIME, self.stop)
        _loops.run_until_stopped(self)
        limit.cancel()

    async def _end_tasks(self) -> None:
        """As `asyncio.run` does, but in an order that is the same in each run."""
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in sorted(tasks, key=lambda it: (len(it.get_name()), it.get_name())):
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)
        await self.shutdown_asyncgens()


def _refusal(method: str) -> Callable[..., NoReturn]:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise InvalidArgument(
            f"a simulation cannot model real I/O or threads, as asyncio's {method}() needs"
        )

    return refuse


for _method in _REAL:
    setattr(SimulatedLoop, _method, _refusal(_method))

# Each loop keeps its simulation's executor, so no address is reused. Only one thread of a
# simulation runs at a time, so this needs no lock.
_loops_by_simulation: dict[int, SimulatedLoop] = {}


def loop_of(simulation: _native.Executor) -> SimulatedLoop:
    loop = _loops_by_simulation.get(simulation.address)
    if loop is None:
        loop = _loops_by_simulation[simulation.address] = SimulatedLoop(simulation)
        simulation.post(lambda: contextvars.Context().run(loop.live))
    return loop
