"""Generator and context-manager methods, whose steps run in the actor."""

import asyncio
import contextlib
import contextvars
import sys
import threading

import actorrt
import pytest
from support import BRIEF, CHECKED, NEVER, PATIENCE, AsyncRunner, Runner, held, on_a_loop

pytestmark = CHECKED

variable = contextvars.ContextVar("variable")


class Store(Runner, on_error="stop"):
    def __init__(self, events=None):
        self.events = [] if events is None else events

    def note(self, event):
        self.events.append(event if actorrt.current() == self else f"{event} outside")

    def seen(self):
        return self.events.copy()

    def rows(self, count=3):
        token = variable.set("set")
        try:
            for row in range(count):
                self.note(row)
                yield row
            return "done"
        finally:
            variable.reset(token)
            self.note("closed")

    def echo(self):
        received = yield self
        while True:
            try:
                received = yield received
            except KeyError:
                received = "caught"

    def broken(self):
        yield 1
        raise ValueError("broken")

    def locked(self):
        with actorrt.exclusive():
            yield

    @contextlib.contextmanager
    def transaction(self):
        self.note("begin")
        try:
            yield self
        except KeyError:
            self.note("ignored")
        except BaseException:
            self.note("rollback")
            raise
        else:
            self.note("commit")

    def feed(self, consumer):
        return consumer.ask.run(list, self.rows(2))

    def on_stop(self):
        self.note("stop")


class AsyncStore(Store):
    async def rows(self, count=3):
        token = variable.set("set")
        try:
            for row in range(count):
                await asyncio.sleep(0)
                self.note(row)
                yield row
        finally:
            await asyncio.sleep(0)
            variable.reset(token)
            self.note("closed")

    async def locked(self):
        with actorrt.exclusive():
            yield

    async def tasks(self):
        for _ in range(2):
            yield asyncio.current_task()

    async def stuck(self):
        try:
            await actorrt.delay(NEVER)
            yield
        finally:
            self.note("closed")

    async def timed(self, is_late):
        async with asyncio.timeout(BRIEF):
            asyncio.current_task().add_done_callback(lambda _: is_late.set_result(None))
            yield
            await actorrt.delay(NEVER)

    @contextlib.asynccontextmanager
    async def transaction(self):
        with super().transaction() as it:
            await asyncio.sleep(0)
            yield it


both_kinds = pytest.mark.parametrize("cls", [Store, AsyncStore])


@both_kinds
def test_each_step_runs_in_the_actor_when_it_is_asked_for(cls):
    store = cls()
    rows = store.rows()
    assert store.seen() == []
    assert (next(rows), store.seen()) == (0, [0])
    assert (list(rows), store.seen()) == ([1, 2], [0, 1, 2, "closed"])
    actorrt.stop(store).result()
    assert list(rows) == []


@both_kinds
@on_a_loop
async def test_a_coroutine_iterates_either_kind_without_blocking(cls):
    store = cls()
    rows = await store.ask.rows()
    with held(store):
        first = asyncio.ensure_future(anext(rows))
        await asyncio.sleep(0)
    assert [await first] + [row async for row in rows] == [0, 1, 2]
    assert await store.ask.seen() == [0, 1, 2, "closed"]


def test_an_actor_on_the_same_loop_iterates_an_async_generator():
    store = AsyncStore()

    async def collect():
        async with store.transaction():
            return [row async for row in store.rows(2)]

    assert AsyncRunner().run_async(collect) == [0, 1]
    assert store.seen() == ["begin", 0, 1, "closed", "commit"]


def test_values_and_exceptions_go_both_ways():
    store = Store()
    echo = store.echo()
    assert next(echo) is store
    assert (echo.send(1), echo.throw(KeyError())) == (1, "caught")
    with pytest.raises(OSError, match="thrown"):
        echo.throw(OSError("thrown"))
    with pytest.raises(StopIteration, match="done"):
        next(store.rows(0))


def test_a_step_that_raises_is_a_failed_call(log):
    log.allow("crashed")
    store = Store()
    with pytest.raises(ValueError, match="broken"):
        list(store.broken())
    with pytest.raises(ValueError, match="broken"):
        actorrt.monitor(store).result()


@both_kinds
def test_one_that_is_dropped_is_closed_in_the_actor(cls):
    events = []
    store = cls(events)
    for _ in store.rows():
        break
    actorrt.stop(store).result()
    assert events == [0, "closed", "stop"]


@both_kinds
def test_a_stop_closes_it_before_the_hook_and_its_reader_is_told(cls):
    events = []
    store = cls(events)
    rows = store.rows()
    next(rows)
    actorrt.stop(store).result()
    assert events == [0, "closed", "stop"]
    with pytest.raises(actorrt.Closed):
        next(rows)


@both_kinds
def test_it_keeps_its_actor_alive(cls):
    assert list(cls().rows()) == [0, 1, 2]


@both_kinds
def test_a_context_manager_enters_and_leaves_in_the_actor(cls):
    store = cls()
    with store.transaction() as inside:
        assert inside is store
    with store.transaction():
        raise KeyError
    for kind in (OSError, StopIteration):
        with pytest.raises(kind), store.transaction():
            raise kind
    assert store.seen()[1::2] == ["commit", "ignored", "rollback", "rollback"]


def test_a_generator_of_self_that_is_passed_on_stays_in_its_actor():
    store = Store()
    assert store.feed(Runner()) == [0, 1]
    assert store.seen() == [0, 1, "closed"]


def test_a_supervised_actor_streams_too():
    with actorrt.Supervisor() as supervisor:
        assert list(supervisor.supervise(Store).rows()) == [0, 1, 2]


def test_telling_a_generator_method_is_reported(log):
    store = Store()
    store.tell.rows()
    log.take("nobody can iterate")
    assert store.seen() == []


@both_kinds
def test_an_exclusive_section_cannot_last_across_a_yield(cls):
    store = actorrt.spawn(cls, on_error="resume")
    with pytest.raises(actorrt.InvalidArgument, match="across a yield"):
        next(store.locked())
    assert store.seen() == []


def test_an_async_generator_keeps_to_one_task():
    first, second = AsyncStore().tasks()
    assert first is second


@pytest.mark.skipif(sys.version_info < (3, 11), reason="asyncio.timeout is newer")
def test_a_timeout_that_passes_between_two_steps_is_raised_by_the_next():
    is_late = actorrt.Promise()
    steps = actorrt.spawn(AsyncStore, on_error="resume").timed(is_late)
    next(steps)
    is_late.future.result()
    with pytest.raises(TimeoutError):
        next(steps)


@on_a_loop
async def test_cancelling_its_reader_ends_an_async_step():
    store = AsyncStore()
    steps = await store.ask.stuck()
    step = asyncio.ensure_future(anext(steps))
    while actorrt.event_count(store) == 0:
        await asyncio.sleep(0)
    await store.ask.seen()
    step.cancel()
    await asyncio.wait([step])
    while await store.ask.seen() != ["closed"]:
        await asyncio.sleep(0)


@on_a_loop
async def test_a_plain_step_that_outlasts_its_reader_loses_no_item():
    began, go = actorrt.Promise(), actorrt.Promise()

    def rows():
        began.set_result(None)
        go.future.result()
        yield from "ab"

    steps = await Runner().ask.run(rows)
    first = asyncio.ensure_future(anext(steps))
    await began.future
    first.cancel()
    await asyncio.wait([first])
    go.set_result(None)
    assert [row async for row in steps] == ["a", "b"]


@on_a_loop
async def test_an_async_step_that_yields_as_its_reader_gives_up_loses_no_item():
    began, go = actorrt.Promise(), threading.Event()

    async def rows():
        began.set_result(None)
        go.wait(PATIENCE)
        yield "a"
        yield "b"

    steps = await AsyncRunner().ask.run(rows)
    first = asyncio.ensure_future(anext(steps))
    await began.future
    first.cancel()
    await asyncio.wait([first])
    go.set()
    assert [row async for row in steps] == ["a", "b"]


@on_a_loop
async def test_tasks_that_share_one_get_each_item_once():
    steps = await Store().ask.rows(40)

    async def read():
        return [row async for row in steps]

    shares = await asyncio.gather(*(read() for _ in range(4)))
    assert sorted(row for share in shares for row in share) == list(range(40))


def test_one_that_is_part_of_a_result_or_behind_an_adapter_stays_in_its_actor():
    class Pager(Store):
        def page(self):
            return self.rows(1), "more"

        def numbered(self):
            return enumerate(self.rows(1))

    pager = Pager()
    assert (list(pager.page()[0]), list(pager.numbered())) == ([0], [(0, 0)])
    assert pager.seen() == [0, "closed"] * 2


@on_a_loop
async def test_a_failure_that_outlasts_its_reader_is_no_clean_end(log):
    log.allow("spoilt")
    began, go = actorrt.Promise(), actorrt.Promise()

    def rows():
        began.set_result(None)
        go.future.result()
        yield int("spoilt")

    steps = await Runner().ask.run(rows)
    first = asyncio.ensure_future(anext(steps))
    await began.future
    first.cancel()
    await asyncio.wait([first])
    go.set_result(None)
    with pytest.raises(ValueError, match="spoilt"):
        await anext(steps)
    assert [row async for row in steps] == []
