"""Running actors in a seeded order, on a virtual clock."""

from __future__ import annotations

import contextlib
import inspect
import operator
from collections.abc import Callable

from . import _native, _settings
from ._errors import Error, Inherited, InvalidArgument
from ._executor import Executor, Placement
from ._settings import Duration

_MAX_STEPS = 10_000_000


class SeedFailed(Error, AssertionError):
    """What `Simulation.explore` raises, from what the body did."""

    def __init__(self, message: str, seed: int) -> None:
        super().__init__(message, seed)
        self.seed = seed

    def __str__(self) -> str:
        return str(self.args[0])


def _seed(seed: int) -> int:
    if not 0 <= operator.index(seed) < 2**64:
        raise InvalidArgument(f"a seed must be from 0 to 2**64 - 1, not {seed!r}")
    return seed


def _require_finished(result: object) -> None:
    """A body that has not run, or that tries to fail by its result, would pass every seed."""
    if inspect.iscoroutine(result) or inspect.isgenerator(result):
        result.close()
    elif result is not False and not inspect.isasyncgen(result):
        return
    raise TypeError(f"the body must be a plain function that fails by raising, and gave {result!r}")


class Simulation:
    """Until it is closed, its thread's new actors are simulated, and that thread's waits run it.

    Use it in a `with` statement. Closing it kills its actors, which runs their `on_stop`.
    """

    def __init__(self, seed: int = 0, *, max_steps: int = _MAX_STEPS) -> None:
        self._handle = _native.Simulation(_seed(seed), _settings.count("max_steps", max_steps))

    def __enter__(self) -> Simulation:
        return self

    def __exit__(self, *_: object) -> None:
        # The child of a fork leaves the parent's actors alone.
        with contextlib.suppress(Inherited):
            self.close()

    @classmethod
    def explore(
        cls,
        count: int,
        body: Callable[[Simulation], object],
        *,
        first_seed: int = 0,
        max_steps: int = _MAX_STEPS,
    ) -> None:
        """Call `body` with a simulation for each of `count` seeds, or for that in `ACTORRT_SEED`.

        Raise `SeedFailed` for the first with which it raises.
        """
        _settings.function(body)

        def attempt(handle: _native.Simulation) -> None:
            simulation = cls.__new__(cls)
            simulation._handle = handle
            _require_finished(body(simulation))

        limits = _seed(first_seed), _settings.count("max_steps", max_steps)
        if failure := _native.explore(attempt, _settings.count("count", count), *limits):
            seed, report, cause = failure
            if isinstance(cause, (KeyboardInterrupt, SystemExit)):
                raise cause
            raise SeedFailed(report, seed) from cause

    @property
    def seed(self) -> int:
        """As it was made."""
        return self._handle.describe()[0]

    def now(self) -> float:
        """Return how many seconds its clock has come."""
        return self._handle.describe()[1]

    def executor(self) -> Executor:
        """Return it as an executor. Without one, an actor joins its thread's latest simulation."""
        placement = Placement(self._handle.executor())
        placement.is_simulated = True
        return Executor._of(placement)

    def run(self) -> None:
        """Run until only repeating timers are left. Raise `Deadlock` if calls then still wait."""
        self._handle.run()

    def advance(self, time: Duration) -> None:
        """Run all that is due within `time`, and move the clock on by that."""
        self._handle.advance(time)

    def close(self) -> None:
        """Kill its actors, and take its thread out of it."""
        self._handle.close()
