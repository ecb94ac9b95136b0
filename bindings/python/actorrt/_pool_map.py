"""`map` with a `buffersize`, which the standard executors have only from Python 3.14."""

import collections
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from . import _native, _settings
from ._pool_future import PoolFuture
from ._settings import Duration

T = TypeVar("T")


def map_buffered(
    submit: Callable[[tuple[Any, ...]], PoolFuture[T]],
    iterables: tuple[Iterable[Any], ...],
    timeout: Duration | None,
    buffersize: int,
) -> Iterator[T]:
    """Submit the first `buffersize` calls, and one more as each result is asked for."""
    _settings.count("buffersize", buffersize, least=1)
    deadline = time.monotonic() + _native.to_seconds(timeout)
    submissions = map(submit, zip(*iterables, strict=False))
    pending = collections.deque(itertools.islice(submissions, buffersize))

    def results() -> Iterator[T]:
        try:
            while pending:
                pending.extend(itertools.islice(submissions, 1))
                yield _take_first(pending, max(0.0, deadline - time.monotonic()))
        finally:
            # The last first, so that none starts in the place of one that was just cancelled.
            while pending:
                pending.pop().cancel()

    return results()


def _take_first(pending: collections.deque[PoolFuture[T]], timeout: float) -> T:
    """No variable keeps the future, and so none keeps its result."""
    pending[0].exception(timeout)
    return pending.popleft().result()
