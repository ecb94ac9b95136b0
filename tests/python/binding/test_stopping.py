"""What a stop waits for, what its future says, and who gets `on_stop`."""

import asyncio
import gc
import math
import queue
import threading

import actorrt
import pytest
from support import BRIEF, CHECKED, NEVER, PATIENCE, AsyncRunner, Runner, held, wait_until

pytestmark = CHECKED


class Patient(AsyncRunner, stop_timeout=math.inf): ...


def test_a_stop_lets_suspended_calls_finish_before_the_hook():
    class Store(Patient):
        async def save(self, number):
            await gate.future
            await asyncio.sleep(0.001)
            lines.append(await Runner().ask.run(int, number))

        def on_stop(self):
            lines.append("stopped")

    store, gate, lines = Store(), actorrt.Promise(), []
    for number in range(10):
        store.tell.save(number)
    stopped = actorrt.stop(store)
    with pytest.raises(actorrt.Timeout):
        stopped.result(BRIEF)
    gate.set_result(None)
    stopped.result(PATIENCE)
    assert (sorted(lines[:-1]), lines[-1]) == (list(range(10)), "stopped")


@pytest.mark.parametrize("begins_late", [False, True])
@pytest.mark.parametrize("kind", ["receive", "condition", "space"])
def test_a_stop_ends_a_wait_for_input_and_the_call_may_go_on(kind, begins_late):
    condition, space, gate = actorrt.Condition(), actorrt.SequentialSpace(), actorrt.Promise()
    wait = {
        "receive": actorrt.receive_async,
        "condition": condition.wait_async,
        "space": lambda: space.get_async(int),
    }[kind]

    async def serve():
        if begins_late:
            await gate.future
        try:
            await wait()
        except actorrt.Closed:
            await asyncio.sleep(0.001)
            return await Runner().ask.run(str, "tidied up")

    server = Patient()
    call, stopped = server.ask.run_async(serve), actorrt.stop(server)
    actorrt.delay(BRIEF).then(gate.set_result).result()
    assert (call.result(PATIENCE), stopped.result(PATIENCE)) == ("tidied up", None)
    space.put(1)
    assert (condition.signal(), len(space)) == (False, 1)


def test_a_stop_does_not_end_a_wait_for_another_actors_call():
    server, other = Patient(), Patient()
    call = server.ask.run_async(other.ask.run_async, actorrt.receive_async)
    stopped = actorrt.stop(server)
    with pytest.raises(actorrt.Timeout):
        stopped.result(BRIEF)
    actorrt.send(other, 1)
    assert (call.result(PATIENCE), stopped.result(PATIENCE)) == (1, None)


class Hasty(AsyncRunner, stop_timeout=BRIEF): ...


class HastyToo(Hasty): ...


@pytest.mark.parametrize(
    "make", [Hasty, HastyToo, lambda: actorrt.spawn(Patient, stop_timeout=BRIEF)]
)
def test_the_stop_timeout_cuts_a_call_off_and_fails_the_stop(make, log):
    actor, promise = make(), actorrt.Promise()
    calls = [
        actor.ask.run_async(asyncio.sleep, NEVER),
        actor.ask.run_async(lambda: promise.future),
    ]
    assert isinstance(actorrt.stop(actor).exception(PATIENCE), actorrt.Timeout)
    assert [type(call.exception(0)) for call in calls] == [actorrt.Closed] * 2
    assert promise.set_result("not cancelled")
    log.take("timeout")


def test_a_stop_timeout_must_be_a_duration():
    with pytest.raises(TypeError, match="duration"):
        actorrt.spawn(Runner, stop_timeout="soon")


def fail_now(*_):
    raise OSError("disk full")


async def fail_later(*_):
    await asyncio.sleep(0)
    fail_now()


each_failure = pytest.mark.parametrize(
    ("base", "fail"), [(Runner, fail_now), (AsyncRunner, fail_now), (AsyncRunner, fail_later)]
)


@each_failure
def test_a_stop_fails_with_the_exception_of_its_hook(base, fail, log):
    actor = type("Clumsy", (base,), {"on_stop": fail})()
    with pytest.raises(OSError, match="disk full"):
        actorrt.stop(actor).result(PATIENCE)
    log.take("disk full")


@each_failure
def test_a_stop_fails_with_the_exception_of_the_last_flush(base, fail, log):
    actor = base()
    actor.run(actorrt.Batcher, fail, NEVER).push(1)
    with pytest.raises(OSError, match="disk full"):
        actorrt.stop(actor).result(PATIENCE)
    log.take("disk full")


class Keeper(Runner):
    def __init__(self, report):
        self.report, self.kept = report, []

    def keep(self, thing):
        self.kept.append(thing)

    def on_stop(self):
        self.report((actorrt.current() is not None, [it.closed for it in self.files()]))

    def files(self):
        return [it for it in self.kept if hasattr(it, "closed")]


class AsyncKeeper(Keeper):
    async def on_stop(self):
        await asyncio.sleep(0)
        super().on_stop()


@pytest.mark.parametrize("ending", ["release", "cycle", "stop", "kill", "queued call"])
@pytest.mark.parametrize("dedicated", [False, True])
@pytest.mark.parametrize("cls", [Keeper, AsyncKeeper])
def test_the_hook_runs_once_with_the_actors_state_intact(cls, dedicated, ending, tmp_path):
    reports = queue.SimpleQueue()
    with (tmp_path / "file").open("w") as file:
        keeper = actorrt.spawn(cls, [reports.put], dedicated=dedicated)
        keeper.keep(file)
        ended = actorrt.monitor(keeper)
        if ending == "queued call":
            keeper.tell(after=BRIEF).keep(1)
        elif ending != "release":
            keeper.keep(keeper)
        if ending in ("stop", "kill"):
            getattr(actorrt, ending)(keeper)
        del keeper
        wait_until(lambda: ended.done() or (gc.collect() and False))
        ended.exception()
    gc.collect()
    assert reports.get_nowait() == (True, [False])
    assert reports.empty()
    assert not gc.garbage


def test_the_collector_finalizes_nothing_of_a_cycle_before_the_hook():
    class Resource:
        closed = False

        def __del__(self):
            self.closed = True

    reports, resource = queue.SimpleQueue(), Resource()
    keeper = Keeper(reports.put)
    keeper.keep(resource)
    keeper.keep(keeper)
    del keeper, resource
    wait_until(lambda: reports.qsize() or (gc.collect() and False))
    assert reports.get() == (True, [False])


def test_the_actors_of_a_cycle_stop_newest_first():
    class Store(Keeper):
        def on_stop(self):
            self.report(self.kept[1:])

    class Session(Keeper):
        def on_stop(self):
            self.kept[0].tell.keep("last words")

    reports = queue.SimpleQueue()
    store, session = Store(reports.put), Session(None)
    store.keep(session)
    session.keep(store)
    del store, session
    wait_until(lambda: reports.qsize() or (gc.collect() and False))
    assert reports.get() == ["last words"]


def test_a_cycle_that_is_still_at_work_is_not_stopped():
    reports = queue.SimpleQueue()
    keeper = Keeper(reports.put)
    keeper.keep(keeper)
    with held(keeper):
        answer = keeper.ask.run(actorrt.current)
        del keeper
        gc.collect()
    assert answer.result(PATIENCE).run(reports.empty)


@pytest.mark.parametrize("options", [{}, {"dedicated": True}], ids=["plain", "dedicated"])
@pytest.mark.parametrize("base", [Runner, AsyncRunner])
def test_an_init_that_fails_tells_its_links_and_monitors_why(base, options):
    reason, exits, hooks = KeyError("no settings"), queue.SimpleQueue(), threading.Event()
    linked, watcher = Runner(), Runner()
    actorrt.trap_exits(linked, exits.put)

    class Broken(base):
        def __init__(self, ends):
            actorrt.link(self, linked)
            actorrt.monitor(watcher, self, exits.put)
            ends.append(actorrt.monitor(self))
            raise reason

        def on_stop(self):
            hooks.set()

    ends = []
    with pytest.raises(KeyError):
        actorrt.spawn(Broken, [ends], **options)
    assert [exits.get(timeout=PATIENCE).reason for _ in range(2)] == [reason] * 2
    assert ends.pop().exception(PATIENCE) is reason
    assert not hooks.is_set()
    reason.__traceback__ = None


def test_an_actor_that_a_finalizer_keeps_is_not_stopped_nor_is_its_child():
    class Connection(Runner):
        def __init__(self, child=None):
            self.child = child

        def query(self):
            return self.child.query() if self.child else "answer"

        def on_stop(self):
            stopped.put(None)

    class Lease:
        def __init__(self):
            self.connection, self.cycle = Connection(Connection()), self

        def __del__(self):
            free.append(self.connection)

    free, stopped = [], queue.SimpleQueue()
    Lease()
    gc.collect()
    assert free[0].query() == "answer"
    assert stopped.empty()
    free.clear()
    assert [stopped.get(timeout=PATIENCE) for _ in range(2)] == [None, None]
