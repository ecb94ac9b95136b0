"""Async actors in a simulation."""

import asyncio
import gc
import math
import os
import signal
import socket
import sys
import threading
import weakref

import actorrt
import process
import pytest
from actorrt import Simulation
from support import CHECKED, AsyncRunner, Counter, Runner

pytestmark = CHECKED
HOUR = 3600
YEAR = 365 * 24 * HOUR


@pytest.fixture
def simulation():
    with Simulation() as simulation:
        yield weakref.proxy(simulation)  # pytest keeps it for longer than a handle may live.


def run(function, *args):
    return AsyncRunner().run_async(function, *args)


class Heart(actorrt.Actor):
    """Has a task that never ends."""

    def __init__(self, events, period=1):
        self.events, self.beats = events, 0
        self.task = asyncio.create_task(self._beat(period))

    async def _beat(self, period):
        try:
            while True:
                await asyncio.sleep(period)
                self.beats += 1
        finally:
            self.events.append("task")

    async def wait(self, function):
        try:
            await function()
        finally:
            self.events.append("call")

    def count(self):
        return self.beats

    async def on_stop(self):
        await asyncio.sleep(0)
        self.events.append("stop")


# Order.


def order_of(seed):
    seen = []

    async def visit(name, counter, other):
        for step in (
            lambda: asyncio.sleep(0),
            lambda: counter.ask.add(1),
            lambda: asyncio.sleep(1),
            lambda: other.run_async(asyncio.sleep, 1),
            lambda: asyncio.gather(actorrt.delay(1), asyncio.sleep(1)),
        ):
            await step()
            seen.append(name)

    with Simulation(seed) as simulation:
        counter, other = Counter(), AsyncRunner()
        for name, runner in [(name, AsyncRunner()) for name in "abc"]:
            runner.tell.run_async(visit, name, counter, other)
        simulation.run()
        assert simulation.now() == 3
    return "".join(seen)


def test_a_seed_decides_the_order():
    orders = [order_of(seed) for seed in range(30)]
    assert orders == [order_of(seed) for seed in range(30)]
    assert len(set(orders)) > 20
    assert {order[0] for order in orders} == set("abc")
    assert all(sorted(order) == sorted("abc" * 5) for order in orders)


def print_orders():
    print([order_of(seed) for seed in range(10)])


def test_the_order_is_the_same_in_another_process():
    assert process.output_of(print_orders) == [str([order_of(seed) for seed in range(10)])]


def test_calls_callbacks_and_timers_keep_the_order_that_they_have_on_a_real_loop():
    def schedule(seen):
        loop = asyncio.get_running_loop()
        for number in range(20):
            loop.call_later(1, seen.append, 30 + number)
        for number in range(5):
            loop.call_soon(seen.append, 25 + number)

    def body(simulation):
        runner, seen = AsyncRunner(), []
        for number in range(25):
            runner.tell.run_async(seen.append, number)
        runner.tell.run(schedule, seen)
        simulation.run()
        assert seen == list(range(50))

    Simulation.explore(20, body)


class Account(actorrt.Actor):
    balance = 0

    async def pay(self, bank):
        balance = self.balance
        await bank.ask.run(int)
        self.balance = balance + 1

    async def pay_exclusively(self, bank):
        async with actorrt.exclusive():
            await self.pay(bank)

    def read(self):
        return self.balance


def two_payments(method):
    def body(simulation):
        account, bank = Account(), Runner()
        for _ in range(2):
            Runner().tell.run(lambda: getattr(account.tell, method)(bank))
        simulation.run()
        assert account.read() == 2, "a payment was lost"

    return body


def test_explore_finds_an_update_that_is_lost_across_an_await_and_passes_its_fix():
    def passes(seed):
        try:
            Simulation.explore(1, two_payments("pay"), first_seed=seed)
        except actorrt.SeedFailed as failure:
            return "a payment was lost" not in str(failure)
        return True

    outcomes = [passes(seed) for seed in range(50)]
    assert set(outcomes) == {True, False}
    assert outcomes == [passes(seed) for seed in range(50)]
    Simulation.explore(50, two_payments("pay_exclusively"))


# The clock.


def test_sleeps_add_up_exactly_on_its_clock(simulation):
    async def nap():
        for _ in range(30):
            await asyncio.sleep(0.1)
        times = [asyncio.get_running_loop().time()]
        await asyncio.sleep(10 * YEAR)
        await asyncio.sleep(0.5)
        return [*times, actorrt.now()]

    assert run(nap) == [3, 10 * YEAR + 3.5]
    assert simulation.now() == 10 * YEAR + 3.5


def test_timeouts_follow_its_clock_and_cancel_what_they_wait_for(simulation):
    jobs = actorrt.SequentialSpace()

    async def give_up():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(AsyncRunner().run_async(jobs.get_async, int), HOUR)
        with pytest.raises(actorrt.Timeout):
            await AsyncRunner().run_async(asyncio.sleep, YEAR).within(HOUR)
        if sys.version_info < (3, 11):
            return await asyncio.sleep(HOUR)
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(HOUR):
                await asyncio.Event().wait()

    run(give_up)
    jobs.put(1)
    simulation.run()
    assert (simulation.now(), len(jobs)) == (3 * HOUR, 1)


def test_advance_stops_between_a_loops_timers(simulation):
    heart = Heart([])
    simulation.advance(HOUR + 0.5)
    assert (heart.count(), simulation.now()) == (HOUR, HOUR + 0.5)


def test_a_cancelled_or_endless_timer_keeps_no_run_going_and_is_freed(simulation):
    def set_timers():
        loop = asyncio.get_running_loop()
        loop.call_later(math.inf, pytest.fail, "it rang")
        loop.call_later(1, int)
        timers = weakref.WeakSet()
        for number in range(1000):
            timers.add(timer := loop.call_later(HOUR + number, pytest.fail, "it rang"))
            timer.cancel()
        return len(timers)

    assert AsyncRunner().run(set_timers) < 10
    simulation.run()
    assert simulation.now() == 1


def test_its_actors_timers_batchers_stops_and_restarts_follow_its_clock(simulation, log):
    class Writer(actorrt.Actor, on_error="stop", stop_timeout=HOUR):
        def __init__(self):
            self.rows = actorrt.Batcher(self.flush, latency=HOUR)

        async def add(self, row):
            self.rows.push(1 / row)

        async def flush(self, rows):
            await asyncio.sleep(1)
            flushes.append((actorrt.now(), rows))

        async def hang(self):
            await asyncio.Event().wait()

    log.allow("crashed")
    flushes, supervisor = [], actorrt.Supervisor(backoff=HOUR, max_backoff=HOUR)
    writer = supervisor.supervise(Writer)
    with pytest.raises(ZeroDivisionError):
        writer.add(0)
    writer.tell(after=2 * HOUR).add(1)
    simulation.run()
    assert flushes == [(3 * HOUR + 1, [1])]

    hanging = (writer := Writer()).ask.hang()
    assert isinstance(actorrt.stop(writer).exception(), actorrt.Timeout)
    assert isinstance(hanging.exception(), actorrt.Closed)
    assert simulation.now() == 4 * HOUR + 1
    log.take("cut off 1 suspended call")


# Other actors.


def test_async_and_plain_actors_wait_for_each_other(simulation):
    async def ask_plain(plain, other):
        return await plain.ask.run(lambda: other.run_async(asyncio.sleep, HOUR, "far"))

    assert run(ask_plain, Runner(), AsyncRunner()) == "far"
    assert simulation.now() == HOUR


def test_a_blocking_wait_holds_up_the_loop_as_it_would_a_real_one(simulation):
    first, second = AsyncRunner(), AsyncRunner()
    napping = second.ask.run_async(asyncio.sleep, 1)
    simulation.advance(0)
    first.tell.run(actorrt.sleep, HOUR)
    napping.result()
    assert simulation.now() == HOUR
    with pytest.raises(actorrt.Deadlock, match="on the only thread that runs it"):
        first.run(lambda: second.run(int))


def test_its_actors_share_one_loop_and_so_asyncios_queues(simulation):
    queue = asyncio.Queue()
    taken = AsyncRunner().ask.run_async(queue.get)
    AsyncRunner().tell(after=HOUR).run_async(queue.put, "item")
    assert taken.result() == "item"
    loop = AsyncRunner().run(asyncio.get_running_loop)
    assert actorrt.spawn(Runner, executor=loop).run(asyncio.get_running_loop) is loop


def test_a_full_mailbox_and_an_async_generator_work(simulation):
    class Source(actorrt.Actor):
        async def numbers(self):
            for number in range(50):
                await asyncio.sleep(1)
                yield number

    async def pump(sink):
        async for number in Source().numbers():
            await actorrt.tell_async(
                sink.run, lambda it: (actorrt.sleep(2), seen.append(it)), number
            )

    seen = []
    run(pump, actorrt.spawn(Runner, capacity=1))
    simulation.run()
    assert (seen, simulation.now()) == (list(range(50)), 101)


def test_each_simulation_has_a_loop_of_its_own():
    with Simulation() as first, Simulation() as second:
        older = actorrt.spawn(AsyncRunner, executor=first.executor())
        older.run_async(asyncio.sleep, 1)
        run(asyncio.sleep, 2)
        assert (first.now(), second.now()) == (1, 2)


# Reports.


def test_a_call_that_nothing_can_wake_is_a_deadlock_and_an_idle_task_is_not(simulation):
    runner, event = AsyncRunner(), asyncio.Event()
    task = runner.run(lambda: [asyncio.create_task(event.wait())])
    simulation.run()
    waiting = runner.ask.run_async(event.wait)
    with pytest.raises(actorrt.Deadlock, match='actor "AsyncRunner" waits for'):
        simulation.run()
    with pytest.raises(actorrt.Deadlock, match="its thread waits for"):
        waiting.result()
    runner.tell.run(event.set)
    simulation.run()
    assert waiting.result() is task[0].result() is True


def test_a_report_says_what_a_call_awaits(simulation):
    AsyncRunner().tell.run_async(actorrt.SequentialSpace().get_async, int)
    with pytest.raises(actorrt.Deadlock, match='actor "AsyncRunner" waits for a tuple'):
        simulation.run()


def test_an_await_that_closes_a_cycle_raises(simulation):
    async def call_back(first, second):
        async with actorrt.exclusive():
            await second.run_async(first.ask.run, int)

    first = AsyncRunner()
    with pytest.raises(actorrt.Deadlock, match='actor "AsyncRunner" waits for itself'):
        first.run_async(call_back, first, AsyncRunner())


@pytest.mark.parametrize("period", [0, 1])
def test_a_task_that_never_ends_exhausts_a_run_and_not_the_close(period):
    with Simulation(max_steps=1000) as simulation:
        heart = Heart(events := [], period)
        with pytest.raises(actorrt.Exhausted, match="still busy after 1000 steps"):
            simulation.run()
    assert events == ["stop", "task"]
    del heart


async def connect():
    await asyncio.open_connection("127.0.0.1", 1)


async def read():
    with socket.socket() as unconnected:
        await asyncio.get_running_loop().sock_recv(unconnected, 1)


@pytest.mark.parametrize(
    "attempt",
    [
        connect,
        read,
        lambda: asyncio.start_server(print, "127.0.0.1"),
        lambda: asyncio.to_thread(print),
        lambda: asyncio.create_subprocess_exec("true"),
        lambda: asyncio.get_running_loop().add_reader(0, print),
        lambda: asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, print),
    ],
)
def test_real_io_is_refused(simulation, attempt):
    with pytest.raises(actorrt.InvalidArgument, match="a simulation cannot model real I/O"):
        run(attempt)


def test_a_real_loop_is_refused(simulation):
    async def main():
        actorrt.spawn(AsyncRunner, executor=asyncio.get_running_loop())

    with pytest.raises(actorrt.InvalidArgument, match="the real loop of AsyncRunner"):
        asyncio.run(main())


def test_a_wake_from_another_thread_is_reported(simulation):
    loop = AsyncRunner().run(asyncio.get_running_loop)
    simulation.run()
    thread = threading.Thread(target=loop.call_soon_threadsafe, args=[int])
    thread.start()
    thread.join()
    with pytest.raises(actorrt.InvalidArgument, match="the other thread"):
        simulation.run()


def test_a_task_cannot_end_the_loop(simulation, log):
    runner = AsyncRunner()
    runner.run(lambda: asyncio.get_running_loop().stop())
    runner.run(lambda: asyncio.get_running_loop().call_soon(sys.exit) and None)
    assert runner.run_async(asyncio.sleep, 1, "alive") == "alive"
    log.take("a task tried to end the loop")


# The close.


@pytest.mark.parametrize(
    "wait", [lambda: asyncio.sleep(HOUR), lambda: asyncio.Event().wait(), actorrt.receive_async]
)
def test_a_close_ends_the_calls_then_the_actors_then_the_tasks_and_logs_nothing(wait):
    def body(simulation):
        heart = Heart(events := [])
        asked = heart.ask.wait(wait)
        heart.tell.wait(wait)
        loop = AsyncRunner().run(asyncio.get_running_loop)
        simulation.advance(1)
        simulation.close()
        assert events == ["call", "call", "stop", "task"]
        assert isinstance(asked.exception(0), actorrt.Closed)
        assert loop.is_closed()
        assert simulation.now() == 1

    Simulation.explore(10, body)


def test_a_close_gives_a_stop_hook_a_minute(log):
    class Slow(actorrt.Actor):
        def __init__(self, time):
            self.time = time

        async def on_stop(self):
            await asyncio.sleep(self.time)
            finished.append(self.time)

    finished = []
    with Simulation():
        actors = [Slow(59), Slow(math.inf), Heart([])]
    assert finished == [59]
    assert "in on_stop" in log.take("actor 'Slow' failed")
    del actors


def test_a_closed_simulation_leaves_no_thread_or_loop_and_takes_no_actor():
    threads = set(threading.enumerate())
    with Simulation() as simulation:
        executor = simulation.executor()
        loop = weakref.ref(AsyncRunner().run(asyncio.get_running_loop))
    with pytest.raises(actorrt.Closed):
        actorrt.spawn(AsyncRunner, executor=executor)
    gc.collect()
    assert loop() is None
    assert set(threading.enumerate()) <= threads


@process.isolated
def test_ctrl_c_ends_a_run():
    with Simulation(max_steps=2**62) as simulation:
        heart = Heart([])
        AsyncRunner().tell(after=10).run(os.kill, os.getpid(), signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            simulation.run()
        assert heart.count() >= 9


class Printing(list):
    def append(self, event):
        print(event)


def leave_one_open():
    simulation, heart = Simulation(), Heart(Printing())
    heart.tell.wait(lambda: asyncio.sleep(HOUR))
    simulation.advance(1)
    return simulation, heart


def test_the_interpreter_exits_with_one_open():
    assert process.output_of(leave_one_open) == ["call", "stop", "task"]


def fork_in_one():
    def wait_for(child):
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)

    def fork():
        asyncio.get_running_loop().call_soon(lambda: wait_for(os.fork() or sys.exit(4)))

    with Simulation() as simulation:
        runner = AsyncRunner()
        runner.run(fork)
        simulation.run()
        wait_for(os.fork() or sys.exit(5))
        print(runner.run_async(asyncio.sleep, HOUR, "alive"))


def test_the_child_of_a_fork_leaves_the_loop_alone():
    assert process.run(fork_in_one)[0].split() == ["4", "5", "alive"]
