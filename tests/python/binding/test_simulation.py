import asyncio
import contextlib
import os
import signal
import threading

import actorrt
import process
import pytest
from actorrt import Simulation
from support import CHECKED, AsyncRunner, Counter, Runner

pytestmark = CHECKED
HOUR = 3600


def order_of(seed):
    seen = []
    with Simulation(seed) as simulation:
        for name in "abc":
            runner = Runner()
            runner.tell.run(seen.append, name)
            runner.ask.run(actorrt.sleep, 1).add_done_callback(lambda _, it=name: seen.append(it))
        simulation.run()
    return "".join(seen)


def test_a_seed_decides_the_order():
    orders = [order_of(seed) for seed in range(20)]
    assert orders == [order_of(seed) for seed in range(20)]
    assert len(set(orders)) > 5
    assert all(sorted(order) == list("aabbcc") for order in orders)


def test_timers_batchers_and_timeouts_follow_its_clock():
    class Writer(actorrt.Actor):
        def __init__(self):
            self.rows, self.flushes = actorrt.Batcher(self.flush, latency=HOUR), []

        def add(self, row):
            self.rows.push(row)

        def flush(self, rows):
            self.flushes.append((actorrt.now(), rows))

        def report(self):
            return self.flushes

    with Simulation() as simulation:
        writer = actorrt.spawn(Writer, executor=simulation.executor())
        writer.tell.add(1)
        writer.tell(after=HOUR / 2).add(2)
        simulation.advance(HOUR - 1)
        assert writer.report() == []
        with pytest.raises(actorrt.Timeout):
            actorrt.SequentialSpace().get(1, timeout=HOUR)
        assert writer.report() == [(HOUR, [1, 2])]
        assert simulation.now() == actorrt.now() == 2 * HOUR - 1


def test_a_supervisor_backs_off_on_its_clock(log):
    log.allow("crashed")
    with Simulation() as simulation:
        supervisor = actorrt.Supervisor(backoff=HOUR, max_backoff=HOUR)
        counter = supervisor.supervise(lambda: actorrt.spawn(Counter, (5,), on_error="stop"))
        with pytest.raises(ValueError, match="planned"):
            counter.fail(ValueError("planned"))
        assert counter.add(1) == 6
        assert simulation.now() == HOUR


def test_a_stuck_run_says_who_waits_on_what(log):
    log.allow("was killed")
    with Simulation() as simulation:
        Runner().tell.run(actorrt.receive)
        with pytest.raises(actorrt.Deadlock, match='actor "Runner" waits for a value to receive'):
            simulation.run()


def test_explore_finds_a_lost_update_and_the_seed_replays_it(monkeypatch):
    def increment(counter):
        before = counter.add(0)
        counter.add(before + 1 - counter.add(0))

    def body(simulation):
        counter = Counter()
        for _ in range(2):
            Runner().tell.run(increment, counter)
        simulation.run()
        assert counter.add(0) == 2, "an update was lost"

    with pytest.raises(actorrt.SeedFailed, match="an update was lost") as first:
        Simulation.explore(100, body)
    assert isinstance(first.value.__cause__, AssertionError)
    monkeypatch.setenv("ACTORRT_SEED", str(first.value.seed))
    with pytest.raises(AssertionError, match=f"seed {first.value.seed} failed, in run 1 of 1"):
        Simulation.explore(100, body, first_seed=999)
    del first


def test_what_it_cannot_model_is_refused():
    async def wait(future):
        await future

    with Simulation():
        for attempt in (
            lambda: actorrt.spawn(AsyncRunner, dedicated=True),
            lambda: actorrt.spawn(Runner, dedicated=True),
            actorrt.EventLoop.current,
            actorrt.ThreadPool,
            lambda: asyncio.run(wait(actorrt.delay(1))),
        ):
            with pytest.raises(actorrt.InvalidArgument, match="a simulation cannot model"):
                attempt()


async def coroutine_body(simulation):
    raise AssertionError


def generator_body(simulation):
    yield


@pytest.mark.parametrize("body", [coroutine_body, generator_body, lambda simulation: False])
def test_explore_refuses_a_body_that_could_not_fail(body):
    with pytest.raises(actorrt.SeedFailed, match="TypeError: the body must be a plain function"):
        Simulation.explore(1, body)


@pytest.mark.parametrize("seed", [-1, 2**64])
def test_a_seed_out_of_range_is_refused(seed):
    with pytest.raises(actorrt.InvalidArgument):
        Simulation(seed)


def test_dropping_it_closes_it():
    simulation, runner = Simulation(), Runner()
    assert runner.run(threading.get_ident) != threading.get_ident()
    del simulation
    with pytest.raises(actorrt.Closed):
        runner.run(print)


@process.isolated
def test_ctrl_c_ends_a_run():
    with Simulation(max_steps=2**62) as simulation:
        Runner().tell(every=1e-9).run(int)
        Runner().tell.run(os.kill, os.getpid(), signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            simulation.advance(HOUR)


def leave_one_open():
    def wait():
        with contextlib.suppress(actorrt.Closed):
            actorrt.sleep(HOUR)
        print("unwound")

    simulation = Simulation()
    Runner().tell.run(wait)
    simulation.advance(1)
    return simulation


def test_the_interpreter_exits_with_one_open():
    assert process.output_of(leave_one_open) == ["unwound"]
