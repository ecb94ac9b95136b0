"""Actors with `async def` methods, and the loops that they run on."""

import asyncio
import contextlib
import contextvars
import functools
import threading

import actorrt
import pytest
from support import (
    BRIEF,
    CHECKED,
    NEVER,
    PATIENCE,
    AsyncRunner,
    Counter,
    Runner,
    on_a_loop,
    wait_until,
)

pytestmark = CHECKED


class Worker(AsyncRunner):
    def __init__(self, lines=None):
        self.lines = [] if lines is None else lines

    def write(self, line):
        self.lines.append(line)

    async def wait(self, began, awaited=None):
        began.set()
        try:
            return await (asyncio.sleep(NEVER) if awaited is None else awaited)
        except BaseException as ending:
            await asyncio.sleep(0)
            self.lines.append(type(ending))
            raise

    async def on_stop(self):
        await asyncio.sleep(0.001)
        await actorrt.delay(0.001)
        self.lines.append("stopped")


def start_waiting(worker, awaited=None):
    began = threading.Event()
    future = worker.ask.wait(began, awaited)
    assert began.wait(PATIENCE)
    return future


@contextlib.contextmanager
def loop_on_a_thread():
    loop, running = asyncio.new_event_loop(), threading.Event()
    loop.call_soon(running.set)
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    running.wait(PATIENCE)
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def test_an_async_method_can_use_any_asyncio_library():
    async def greet(reader, writer):
        writer.write(b"hello")
        writer.close()

    async def fetch():
        async with await asyncio.start_server(greet, "127.0.0.1", 0) as server:
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            with contextlib.closing(writer):
                return await reader.read()

    assert Worker().run_async(fetch) == b"hello"


def test_async_actors_share_a_loop_for_all_their_code_unless_they_are_dedicated():
    class Placed(Worker):
        def __init__(self, loops):
            super().__init__()
            loops.append(asyncio.get_running_loop())

    loops = []
    actors = [Placed(loops), Placed(loops), actorrt.spawn(Placed, [loops], dedicated=True)]
    assert [actor.run(asyncio.get_running_loop) for actor in actors] == loops
    assert [actor.run_async(asyncio.get_running_loop) for actor in actors] == loops
    assert loops[0] is loops[1] is not loops[2]


def test_an_actor_takes_other_calls_while_one_awaits():
    worker, event = Worker(), asyncio.Event()
    waiting = start_waiting(worker, event.wait())
    worker.write("meanwhile")
    assert not waiting.done()
    worker.run(event.set)
    assert waiting.result() is True


def test_calls_begin_in_order_whether_they_are_async_or_not():
    lines = []
    worker = Worker(lines)
    for number in range(100):
        (worker.tell.run if number % 3 else worker.tell.run_async)(lines.append, number)
    actorrt.wait_till_caught_up(worker)
    assert lines == list(range(100))


def test_a_call_is_still_its_actors_and_has_its_callers_context_after_an_await():
    variable, worker = contextvars.ContextVar("variable"), Worker()

    async def look():
        await asyncio.sleep(0)
        await worker.ask.run_async(variable.set, "another call's")
        return actorrt.current(), variable.get()

    def call():
        variable.set("mine")
        return worker.run_async(look)

    assert contextvars.Context().run(call) == (worker, "mine")


def test_self_and_a_future_are_returned_as_from_any_method():
    class Fluent(actorrt.Actor):
        async def itself(self):
            return self

        async def later(self):
            return self.ask.itself()

        @property
        async def answer(self):
            return 42

    fluent = Fluent()
    assert (fluent.itself(), fluent.later(), fluent.answer) == (fluent, fluent, 42)


def test_a_decorated_async_method_is_recognised():
    def traced(method):
        return functools.wraps(method)(lambda self: method(self))

    class Traced(actorrt.Actor):
        @traced
        async def one(self):
            return 1

    assert Traced().one() == 1


def test_a_coroutine_from_an_actor_without_a_loop_is_refused():
    with pytest.raises(TypeError, match="no asyncio loop"):
        Runner().run(asyncio.sleep, 0)
    with pytest.raises(actorrt.InvalidArgument, match="asyncio loop"):
        actorrt.spawn(Worker, executor=actorrt.Executor.dedicated())


def test_a_waiting_call_keeps_its_actor_alive():
    promise = actorrt.Promise()
    waiting = start_waiting(Worker(), promise.future)
    promise.set_result(1)
    assert waiting.result() == 1


async def fail(exception):
    await asyncio.sleep(0)
    raise exception


@pytest.mark.parametrize("cls", [ValueError, SystemExit, GeneratorExit])
def test_an_exception_keeps_its_type_and_traceback_and_harms_no_loop(cls):
    worker = Worker()
    with pytest.raises(cls) as caught:
        worker.run_async(fail, cls())
    assert [entry.name for entry in caught.traceback][1:] == ["run_async", "fail"]
    assert worker.run_async(int) == 0


def test_a_failed_tell_is_logged(log):
    Worker().tell.run_async(fail, ValueError("told"))
    assert "in fail" in log.take("told")


def test_a_failure_after_an_await_crashes_the_actor_and_its_other_calls(log):
    lines, reason = [], ValueError("fatal")
    worker = actorrt.spawn(Worker, [lines], on_error="stop")
    waiting = start_waiting(worker)
    assert worker.ask.run_async(fail, reason).exception() is reason
    assert actorrt.monitor(worker).exception() is reason
    assert isinstance(waiting.exception(), actorrt.Closed)
    assert lines == [asyncio.CancelledError, "stopped"]
    log.take("crashed")


def test_an_exception_in_init_reaches_the_caller():
    with pytest.raises(TypeError, match="positional"):
        Worker(1, 2)


def test_cancelling_the_future_cancels_the_method_and_is_no_crash():
    lines = []
    worker = actorrt.spawn(Worker, [lines], on_error="stop")
    waiting = start_waiting(worker)
    actorrt.wait_till_caught_up(worker)
    assert waiting.cancel()
    assert waiting.cancelled()
    wait_until(lambda: actorrt.event_count(worker) == 0)
    worker.write("alive")
    assert lines == [asyncio.CancelledError, "alive"]


@on_a_loop
async def test_cancellation_passes_from_a_task_through_a_chain_of_actors():
    outer, inner, promise = Worker(), Worker(), actorrt.Promise()
    waiting = start_waiting(outer, start_waiting(inner, promise.future))
    await outer.ask.write("both are suspended")
    with pytest.raises(asyncio.TimeoutError):
        await asyncio.wait_for(waiting, BRIEF)
    await actorrt.when_any([promise.future])
    assert promise.future.cancelled()


def test_a_method_whose_task_is_cancelled_has_its_future_cancelled():
    async def cancel_itself():
        asyncio.current_task().cancel()
        await asyncio.sleep(NEVER)

    assert isinstance(Worker().ask.run_async(cancel_itself).exception(), actorrt.Cancelled)


def test_a_method_goes_on_after_its_own_timeout():
    async def be_impatient():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(promise.future, BRIEF)
        return await Counter().ask.add(1)

    promise = actorrt.Promise()
    assert Worker().run_async(be_impatient) == 1
    assert promise.future.cancelled()


@pytest.mark.parametrize("end", [actorrt.stop, actorrt.kill])
def test_an_end_unwinds_waiting_calls_before_the_hook(end, log):
    log.allow("stop timeout")
    lines, promise = [], actorrt.Promise()
    worker = actorrt.spawn(Worker, [lines], stop_timeout=BRIEF)
    waits = [start_waiting(worker), start_waiting(worker, promise.future)]
    actorrt.wait_till_caught_up(worker)
    assert isinstance(end(worker).exception(PATIENCE), actorrt.Timeout) == (end is actorrt.stop)
    assert [type(it.exception()) for it in waits] == [actorrt.Closed] * 2
    assert lines == [asyncio.CancelledError, actorrt.Closed, "stopped"]
    assert promise.set_result("not cancelled")


def test_a_told_call_that_a_stop_cuts_off_is_logged(log):
    worker = actorrt.spawn(Worker, stop_timeout=BRIEF)
    worker.tell.run_async(asyncio.sleep, NEVER)
    assert isinstance(actorrt.stop(worker).exception(PATIENCE), actorrt.Timeout)
    log.take("stop timeout")
    log.take("Closed")


def test_a_stop_runs_the_accepted_async_calls():
    worker = Worker()

    def ask_and_stop():
        futures.extend(worker.ask.run_async(str, number) for number in range(3))
        actorrt.stop(worker)

    futures = []
    worker.run(ask_and_stop)
    assert actorrt.when_all(futures).result() == ["0", "1", "2"]


def test_a_stop_reaches_a_call_that_ignored_a_cancel(log):
    began, ignored = threading.Event(), threading.Event()

    async def be_stubborn():
        began.set()
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(NEVER)
        ignored.set()
        await asyncio.sleep(NEVER)

    worker = actorrt.spawn(Worker, stop_timeout=BRIEF)
    future = worker.ask.run_async(be_stubborn)
    actorrt.wait_till_caught_up(worker)
    assert future.cancel()
    assert ignored.wait(PATIENCE)
    assert isinstance(actorrt.stop(worker).exception(PATIENCE), actorrt.Timeout)
    log.take("stop timeout")


def test_a_failure_after_a_cancel_is_logged_once(log):
    async def tidy_up_badly():
        try:
            await asyncio.sleep(NEVER)
        finally:
            raise ValueError("untidy")

    worker = Worker()
    call = worker.ask.run_async(tidy_up_badly)
    actorrt.wait_till_caught_up(worker)
    assert call.cancel()
    log.take("untidy")


def test_a_failing_async_stop_hook_is_logged(log):
    class Clumsy(actorrt.Actor):
        async def on_stop(self):
            await fail(ValueError("clumsy"))

    assert isinstance(actorrt.stop(Clumsy()).exception(), ValueError)
    log.take("clumsy")


def test_an_exclusive_section_holds_back_new_and_resumed_calls():
    lines, early, late = [], actorrt.Promise(), actorrt.Promise()
    worker = Worker(lines)

    async def section():
        async with actorrt.exclusive():
            await late.future
            lines.append("section")

    resumed = start_waiting(worker, early.future)
    worker.tell.run_async(section)
    new = worker.ask.write("new")
    Worker().run_async(asyncio.sleep, 0.001)
    early.set_result(None)
    with pytest.raises(actorrt.Timeout):
        actorrt.when_any([resumed, new]).result(BRIEF)
    late.set_result(None)
    actorrt.when_all([resumed, new]).result()
    assert lines == ["section", "new"]


async def exclusively(function, *args):
    with actorrt.exclusive():
        return await function(*args)


def test_a_stop_waits_for_an_exclusive_section():
    worker, promise = Worker(), actorrt.Promise()
    call = start_waiting(worker, exclusively(lambda: promise.future))
    stopped = actorrt.stop(worker)
    with pytest.raises(actorrt.Timeout):
        stopped.result(BRIEF)
    promise.set_result(1)
    assert (call.result(), stopped.result()) == (1, None)


def test_a_kill_ends_an_exclusive_section():
    worker = Worker()
    call = start_waiting(worker, exclusively(asyncio.sleep, NEVER))
    actorrt.kill(worker).result(PATIENCE)
    assert isinstance(call.exception(), actorrt.Closed)


def test_a_cancel_takes_effect_after_an_exclusive_section():
    lines, promise = [], actorrt.Promise()
    worker = Worker(lines)

    async def commit():
        lines.append(await exclusively(lambda: promise.future))
        await asyncio.sleep(NEVER)

    call = start_waiting(worker, commit())
    Worker().write("the loop has finished that step")
    assert call.cancel()
    promise.set_result("committed")
    wait_until(lambda: lines == ["committed", asyncio.CancelledError])


def test_blocking_on_an_actor_of_the_same_loop_is_a_deadlock():
    with pytest.raises(actorrt.Deadlock):
        Worker().run_async(Worker().write, "never")


def test_an_async_actor_can_make_another():
    assert Worker().run_async(lambda: Worker().ask.run_async(int, "1")) == 1


def test_receive_and_conditions_can_be_awaited():
    worker, condition = Worker(), actorrt.Condition()
    received = worker.ask.run_async(actorrt.receive_async, lambda value: value == "wanted")
    signalled = worker.ask.run_async(condition.wait_async)
    assert worker.run(condition.signal)
    actorrt.send(worker, "wanted")
    assert (received.result(), signalled.result()) == ("wanted", None)


def test_a_cancelled_wait_uses_up_no_value_or_signal():
    worker, condition = Worker(), actorrt.Condition()

    async def give_up(future):
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(future, 0.001)

    worker.run_async(lambda: give_up(actorrt.receive_async()))
    worker.run_async(give_up, condition.wait_async())
    actorrt.send(worker, "kept")
    assert worker.run_async(actorrt.receive_async, None, PATIENCE) == "kept"
    assert not condition.signal()


def test_a_stop_takes_a_waiter_out_of_a_conditions_line():
    worker, condition = Worker(), actorrt.Condition()
    waiting = worker.ask.run_async(condition.wait_async)
    actorrt.stop(worker).result()
    assert isinstance(waiting.exception(), actorrt.Closed)
    assert not condition.signal()


def test_continuations_callbacks_and_timers_may_be_async():
    worker, promise = Worker(), actorrt.Promise()

    async def report(_=None):
        await asyncio.sleep(0)
        return actorrt.current()

    async def fire():
        promise.set_result(await report())

    assert worker.run(lambda: actorrt.delay(0).then(report)) is worker
    assert actorrt.asynchronize(worker, report)().result() is worker
    worker.tell(after=0.001).run_async(fire)
    assert promise.future.result(PATIENCE) is worker


@pytest.mark.parametrize("cls", [Runner, Worker])
@on_a_loop
async def test_an_actor_runs_on_the_loop_that_is_passed(cls):
    loop = asyncio.get_running_loop()
    actor = actorrt.spawn(cls, executor=loop)
    assert await actor.ask.run(asyncio.get_running_loop) is loop
    assert await actor.ask.run(asyncio.sleep, 0, "slept") == "slept"
    with pytest.raises(actorrt.Deadlock):
        actor.run(int)
    await actorrt.stop(actor)


def test_the_loop_may_be_running_on_another_thread():
    with loop_on_a_thread() as loop:
        worker = actorrt.spawn(Worker, executor=loop)
        assert worker.run_async(asyncio.get_running_loop) is loop
        actorrt.stop(worker).result()


def test_calls_wait_for_a_loop_that_has_not_started():
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        worker = actorrt.spawn(Worker, executor=loop)
        future = worker.ask.run_async(asyncio.get_running_loop)
        assert not future.done()
        assert loop.run_until_complete(future) is loop
        loop.run_until_complete(actorrt.stop(worker))


def test_the_end_of_asyncio_run_stops_its_actors():
    async def main():
        worker = actorrt.spawn(Worker, [lines], executor=asyncio.get_running_loop())
        waiting = worker.ask.wait(began := asyncio.Event())
        await began.wait()
        return worker, waiting

    lines = []
    worker, waiting = asyncio.run(main())
    actorrt.monitor(worker).exception(PATIENCE)
    assert isinstance(waiting.exception(0), actorrt.Cancelled)
    assert lines == [asyncio.CancelledError, "stopped"]
    with pytest.raises(actorrt.Closed):
        worker.write("late")


@pytest.mark.parametrize("method", ["run", "run_async"])
def test_a_traceback_does_not_keep_a_closed_loop_from_stopping_its_actors(method):
    def fail():
        raise KeyError

    async def main():
        actor = actorrt.spawn(AsyncRunner, executor=asyncio.get_running_loop())
        with pytest.raises(KeyError) as raised:
            await getattr(actor.ask, method)(fail)
        return [actor, raised.value]

    kept = asyncio.run(main())
    assert isinstance(kept[0].ask.run(int).exception(PATIENCE), actorrt.Closed)
    kept.clear()


def test_calls_that_a_closed_loop_never_ran_still_run():
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        worker = actorrt.spawn(Worker, executor=loop)
        future = worker.ask.run_async(asyncio.sleep, 0, "slept")
        failed = worker.ask.run_async(fail, KeyError())
    assert future.result(PATIENCE) == "slept"
    assert isinstance(failed.exception(PATIENCE), KeyError)
    actorrt.monitor(worker).exception(PATIENCE)
    with pytest.raises(actorrt.Closed):
        actorrt.spawn(Worker, executor=loop)


@pytest.mark.parametrize("is_exclusive", [False, True])
def test_closing_a_loop_fails_the_calls_that_wait_on_it(is_exclusive, log):
    began, promise, lines = threading.Event(), actorrt.Promise(), []

    async def wait():
        with actorrt.exclusive() if is_exclusive else contextlib.nullcontext():
            began.set()
            await promise.future

    with loop_on_a_thread() as loop:
        worker = actorrt.spawn(Worker, [lines], executor=loop)
        waiting = worker.ask.run_async(wait)
        assert began.wait(PATIENCE)
    assert isinstance(waiting.exception(PATIENCE), actorrt.Closed)
    actorrt.monitor(worker).exception(PATIENCE)
    assert lines == ["stopped"]
    assert promise.set_result("not cancelled")
    log.allow("Task was destroyed but it is pending")


def test_a_call_ends_on_the_thread_that_its_loop_has_moved_to():
    async def stop_loop():
        loop.stop()

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        worker = actorrt.spawn(Worker, executor=loop)
        worker.tell.run_async(stop_loop)
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        thread.join()
        loop.run_until_complete(asyncio.wait_for(actorrt.stop(worker), PATIENCE))
