"""What a type checker must make of the package. `make lint` checks this, and nothing runs it.

Strict mode reports an unused `type: ignore`, so each of those asserts an error.
"""

from datetime import timedelta

import actorrt
from actorrt import Future
from typing_extensions import assert_type


class Counter(actorrt.Actor, capacity=10, on_error="stop", stop_timeout=1):
    def __init__(self, start: int = 0) -> None:
        self.total = start
        self.batcher = actorrt.Batcher(self._flush, latency=timedelta(seconds=1))

    def add(self, n: int) -> int:
        return n

    def later(self) -> Future[int]:
        return actorrt.ask(self.add, 1)

    async def fetch(self) -> str:
        return ""

    def _flush(self, items: list[int]) -> None:
        assert_type(self.batcher, actorrt.Batcher[int])


async def accepted(supervisor: actorrt.Supervisor) -> None:
    counter = assert_type(Counter(1), Counter)
    assert_type(actorrt.spawn(Counter, name="clicks"), Counter)
    assert_type(supervisor.supervise(Counter, 1), Counter)
    assert_type(counter.add(1), int)
    future = assert_type(actorrt.ask(counter.add, 1), Future[int])
    assert_type(actorrt.ask(counter.later), Future[int])
    assert_type(actorrt.ask(counter.fetch), Future[str])
    assert_type(future.result(), int)
    assert_type(await future, int)
    assert_type(future.then(hex), Future[str])
    assert_type(future.then(lambda _: counter.later()), Future[int])
    assert_type(actorrt.when_all([future]), Future[list[int]])
    assert_type(actorrt.Promise[str]().future, Future[str])
    assert_type(actorrt.stop(counter), Future[None])
    assert_type(actorrt.tell_async(counter.add, 1), Future[None])
    assert_type(counter.batcher.push_async(1), Future[None])
    assert_type(counter.batcher.flush(), Future[None])
    actorrt.tell_all(counter.add, range(3))


def routed(supervisor: actorrt.Supervisor) -> None:
    router = assert_type(actorrt.Router([Counter(), Counter()], "by_key"), Counter)
    assert_type(actorrt.Router(supervisor.supervise(Counter) for _ in range(2)), Counter)
    assert_type(actorrt.Router.of(Counter, 4, 1, routing="least_busy"), Counter)
    assert_type(supervisor.supervise_router(Counter, 4, start=1), Counter)
    assert_type(actorrt.ask(router.add, 1), Future[int])
    assert_type(actorrt.resize(router, 3), Future[None])
    assert_type(actorrt.is_alive(supervisor), bool)
    assert_type(actorrt.registered_names(), list[str])
    router.addd(1)  # type: ignore[attr-defined]
    supervisor.supervise(Counter).add("one")  # type: ignore[arg-type]
    actorrt.Router([router], "random")  # type: ignore[arg-type]


async def scoped(counter: Counter) -> None:
    async with actorrt.Scope(timeout=timedelta(seconds=1)) as scope:
        with scope.join() as joined, actorrt.topic("numbers").subscribe(counter.add) as heard:
            assert_type(joined, actorrt.Scope)
            assert_type(heard, actorrt.Subscription)
    assert_type(actorrt.metrics(), str)
    actorrt.spawn(Counter, overflow="drop")  # type: ignore[arg-type]


def positive(n: int) -> int:
    return n if n > 0 else actorrt.abort(ValueError(n))


def refused(counter: Counter) -> None:
    Counter("one")  # type: ignore[arg-type]
    counter.addd(1)  # type: ignore[attr-defined]
    actorrt.tell(counter.add, "one")  # type: ignore[arg-type]
    actorrt.tell_async(counter.add, "one")  # type: ignore[arg-type]
    actorrt.tell_all(counter.add, ["one"])  # type: ignore[arg-type]
    actorrt.ask(counter.add, "one")  # type: ignore[call-overload]
    actorrt.stop("counter")  # type: ignore[arg-type]
