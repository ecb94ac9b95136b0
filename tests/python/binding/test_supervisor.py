"""Restarting the actors that fail."""

import threading

import actorrt
import pytest
from support import CHECKED, PATIENCE, AsyncRunner, Counter

pytestmark = CHECKED


class Fragile(Counter, on_error="stop"): ...


class DedicatedFragile(Fragile, dedicated=True): ...


class AsyncFragile(Fragile, AsyncRunner): ...


@pytest.fixture
def crash(log):
    def crash(child):
        assert isinstance(child.ask.fail(ValueError("fatal")).exception(), ValueError)
        log.take("crashed")

    return crash


@pytest.mark.parametrize("cls", [Fragile, DedicatedFragile, AsyncFragile])
def test_a_child_is_made_again_with_its_arguments_behind_the_same_proxy(cls, crash):
    with actorrt.Supervisor(backoff=0) as supervisor:
        child = supervisor.supervise(cls, start=10)
        assert child.add(1, times=2) == 12
        crash(child)
        assert child.add(1) == 11
        actorrt.kill(child).result()
        assert child.add(2) == 12


def test_a_childs_proxy_is_like_any_other():
    with actorrt.Supervisor() as supervisor:
        child, item = supervisor.supervise(Counter), object()
        assert isinstance(child, Counter)
        assert child.run(lambda it: it, item) is item
        assert actorrt.ask(child.add, 1).result() == 1
        assert actorrt.asynchronize(child.add)(1).result() == 2
        assert actorrt.actor_name(child) == "Counter"
        assert not hasattr(child, "addd")


def test_a_name_a_timer_and_a_callback_outlive_a_restart(crash):
    with actorrt.Supervisor(backoff=0) as supervisor:
        child, beats = supervisor.supervise(Fragile), threading.Semaphore(0)
        actorrt.register("child", child)
        callback = actorrt.asynchronize(child.add)
        crash(child)
        timer = child.tell(every=0.001).run(beats.release)
        assert actorrt.lookup("child").add(1) == 1
        assert callback(1).result() == 2
        assert beats.acquire(timeout=PATIENCE)
        timer.cancel()


@pytest.mark.parametrize(
    ("strategy", "totals"),
    [("one_for_one", [1, 0, 1]), ("one_for_all", [0, 0, 0]), ("rest_for_one", [1, 0, 0])],
)
def test_the_strategy_says_who_restarts(strategy, totals, crash):
    with actorrt.Supervisor(strategy, backoff=0) as supervisor:
        children = [supervisor.supervise(Fragile) for _ in range(3)]
        for child in children:
            child.add(1)
        crash(children[1])
        children[1].add(0)
        assert [child.add(0) for child in children] == totals


@pytest.mark.parametrize(
    ("restart", "end", "comes_back"),
    [
        ("on_failure", actorrt.stop, False),
        ("always", actorrt.stop, True),
        ("never", actorrt.kill, False),
    ],
)
def test_restart_says_when(restart, end, comes_back):
    with actorrt.Supervisor(backoff=0) as supervisor:
        child = supervisor.supervise(Counter, restart=restart)
        end(child.run(actorrt.current)).result()
        assert (child.ask.add(1).exception() is None) == comes_back


def test_too_many_restarts_end_the_supervisor_and_its_children(crash, log):
    with actorrt.Supervisor(max_restarts=1, backoff=0, name="boss") as supervisor:
        child, sibling = supervisor.supervise(Fragile), supervisor.supervise(Counter)
        crash(child)
        crash(child)
        assert actorrt.monitor(supervisor).exception(PATIENCE) is not None
        for actor in (child, sibling):
            with pytest.raises(actorrt.Closed):
                actor.add(1)
    assert "boss" in log.take("more than 1 restart")
    log.allow("dead letters")


def test_an_outer_supervisor_restarts_one_that_gives_up(crash, log):
    with actorrt.Supervisor(backoff=0) as outer:
        inner = actorrt.Supervisor(max_restarts=0, name="inner")
        child = inner.supervise(Fragile)
        outer.nest(inner)
        del inner
        crash(child)
        assert child.add(1) == 1
    log.allow("dead letters")


def test_a_factory_that_fails_in_a_restart_is_tried_again(crash, log):
    starts = iter([lambda: Fragile(1), lambda: 1 / 0, lambda: Fragile(3)])
    with actorrt.Supervisor(backoff=0) as supervisor:
        child = supervisor.supervise(lambda: next(starts)())
        crash(child)
        assert child.add(0) == 3
    log.take("ZeroDivisionError")


def test_leaving_the_block_stops_the_children_last_first():
    class Polite(Counter):
        def on_stop(self):
            stopped.append(self.total)

    stopped = []
    with actorrt.Supervisor() as supervisor:
        for number in range(3):
            supervisor.supervise(Polite, number)
    assert stopped == [2, 1, 0]
    with pytest.raises(actorrt.Closed):
        supervisor.supervise(Counter)


def test_dropping_a_supervisor_stops_its_children():
    child = actorrt.Supervisor().supervise(Counter)
    assert actorrt.monitor(child).result(PATIENCE) is None


def test_supervise_raises_what_the_factory_does_and_refuses_bad_arguments():
    with actorrt.Supervisor() as supervisor:
        with pytest.raises(ZeroDivisionError):
            supervisor.supervise(lambda: 1 / 0)
        with pytest.raises(actorrt.InvalidArgument, match="on_failure"):
            supervisor.supervise(Counter, restart="sometimes")
        for factory in (dict, Counter()):
            with pytest.raises(TypeError):
                supervisor.supervise(factory)
        with pytest.raises(TypeError):
            supervisor.nest(Counter())
        with pytest.raises(actorrt.InvalidArgument):
            supervisor.nest(supervisor)


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"strategy": "all_for_one"}, actorrt.InvalidArgument),
        ({"max_restarts": -1}, actorrt.InvalidArgument),
        ({"period": "long"}, TypeError),
        ({"name": None}, TypeError),
    ],
)
def test_bad_settings_are_refused(settings, error):
    with pytest.raises(error):
        actorrt.Supervisor(**settings)


@pytest.mark.parametrize("cls", [Fragile, DedicatedFragile, AsyncFragile])
def test_calls_that_had_not_started_survive_a_restart_in_order(cls, log):
    with actorrt.Supervisor(backoff=0) as supervisor:
        child, gate = supervisor.supervise(cls), threading.Event()
        child.tell.run(gate.wait, PATIENCE)
        fatal = child.ask.fail(ValueError("fatal"))
        child.tell.add(1)
        totals = [child.ask.add(10), child.ask.add(100)]
        actorrt.send(child, "kept")
        gate.set()
        assert isinstance(fatal.exception(PATIENCE), ValueError)
        assert child.add(1000) == 1111
        assert [total.result() for total in totals] == [11, 111]
        if cls is not AsyncFragile:
            assert child.run(actorrt.receive) == "kept"
    log.take("crashed")
    log.allow("dead letter: a value")


def test_async_calls_behind_one_that_crashes_have_not_started(log):
    class Divider(actorrt.Actor, on_error="stop"):
        async def invert(self, number):
            return 1 / number

    with actorrt.Supervisor(backoff=0) as supervisor:
        divider = supervisor.supervise(Divider)
        calls = [divider.ask.invert(number) for number in (0, 2, 0, 4)]
        assert [it.result(PATIENCE) for it in calls[1::2]] == [0.5, 0.25]
        assert all(isinstance(it.exception(), ZeroDivisionError) for it in calls[::2])
    log.allow("crashed")


def test_leaving_the_block_runs_the_calls_that_wait_for_a_restart(crash):
    done = []
    with actorrt.Supervisor(backoff=3600, stop_timeout=7200) as supervisor:
        child = supervisor.supervise(Fragile)
        crash(child)
        child.tell.run(done.append, "accepted")
    assert done == ["accepted"]


def test_a_factory_that_waits_for_a_later_sibling_gets_deadlock(log):
    later = []

    def impatient():
        for sibling in later:
            sibling.add(1)
        return Counter()

    with actorrt.Supervisor("one_for_all", max_restarts=1, backoff=0) as supervisor:
        first = supervisor.supervise(impatient)
        later.append(supervisor.supervise(Counter))
        actorrt.kill(first)
        assert "deadlock" in str(actorrt.monitor(supervisor).exception(PATIENCE))
    log.allow("deadlock")
