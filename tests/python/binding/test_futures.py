"""Futures, promises, and going on from them."""

import contextvars
import math
import queue
import time
from datetime import timedelta
from fractions import Fraction
from types import SimpleNamespace

import actorrt
import pytest
from actorrt._native import to_seconds
from support import BRIEF, CHECKED, NEVER, PATIENCE, Counter, Runner, held

pytestmark = CHECKED


@pytest.mark.parametrize("timeout", [0, -1, BRIEF, timedelta(seconds=BRIEF)])
def test_a_timeout_cancels_nothing(timeout):
    counter = Counter()
    with held(counter):
        future = counter.ask.add(1)
        for read in (future.result, future.exception):
            with pytest.raises(actorrt.Timeout):
                read(timeout)
    assert (future.result(float("inf")), future.exception(), future.done()) == (1, None, True)


@pytest.mark.parametrize(("wrong", "error"), [("1", TypeError), (float("nan"), ValueError)])
def test_a_duration_must_be_a_number(wrong, error):
    for function in (actorrt.delay(0).result, actorrt.delay, actorrt.sleep):
        with pytest.raises(error, match="duration"):
            function(wrong)


@pytest.mark.parametrize(
    "kind", [int, Fraction, lambda n: SimpleNamespace(total_seconds=lambda: n)]
)
def test_a_duration_that_is_too_large_for_a_float_is_infinite(kind):
    huge, negative = kind(10**400), kind(-(10**400))
    assert (to_seconds(huge), to_seconds(negative)) == (to_seconds(math.inf), to_seconds(-math.inf))
    assert actorrt.delay(BRIEF).within(huge).result(huge) is None
    never = actorrt.delay(huge)
    with pytest.raises(actorrt.Timeout):
        never.result(negative)
    assert never.cancel()

    counter = actorrt.spawn(Counter, stop_timeout=huge)
    counter.tell(timeout=huge).add(1)
    assert counter.tell(after=huge).add(1).cancel()
    assert counter.add(0) == 1
    with actorrt.ThreadPool(keep_alive=huge, scale_out=huge) as pool:
        assert pool.schedule(int, timeout=huge).result(huge) == 0
        assert pool.schedule(int, delay=huge).cancel()


def test_cancelling_skips_a_queued_call_but_not_a_running_one():
    counter = Counter()
    with held(counter) as running:
        queued = counter.ask.add(1)
        assert (running.cancel(), queued.cancel(), queued.cancel()) == (False, True, False)
    with pytest.raises(actorrt.Cancelled):
        queued.result()
    assert counter.add(0) == 0
    assert (queued.cancelled(), running.cancelled(), running.cancel()) == (True, False, False)


def test_dropping_a_future_does_not_cancel_its_call():
    counter = Counter()
    with held(counter):
        counter.ask.add(1)
    assert counter.add(0) == 1


def test_a_promises_first_answer_wins():
    promise = actorrt.Promise()
    assert not promise.future.done()
    assert promise.set_result(1)
    assert not promise.set_result(2)
    assert not promise.set_exception(ValueError())
    assert promise.future.result() == 1


def test_a_promise_fails_with_an_exception_only():
    promise, exception = actorrt.Promise(), ValueError()
    with pytest.raises(TypeError):
        promise.set_exception("oops")
    assert promise.set_exception(exception)
    assert promise.future.exception() is exception


def test_a_dropped_promise_fails_its_future():
    future = actorrt.Promise().future
    assert isinstance(future.exception(PATIENCE), actorrt.Closed)


def test_a_cancelled_promise_takes_no_answer():
    promise = actorrt.Promise()
    assert promise.future.cancel()
    assert not promise.set_result(1)


def test_a_method_that_returns_a_future_answers_later_and_frees_the_actor():
    counter, promise = Counter(), actorrt.Promise()
    future = counter.ask.run(lambda: promise.future)
    assert counter.add(1) == 1
    assert not future.done()
    promise.set_result("later")
    assert future.result() == "later"


def test_cancelling_a_call_cancels_the_future_that_it_returned():
    runner, promise = Runner(), actorrt.Promise()
    future = runner.ask.run(lambda: promise.future)
    actorrt.wait_till_caught_up(runner)
    assert future.cancel()
    assert isinstance(promise.future.exception(PATIENCE), actorrt.Cancelled)


def test_then_chains_values_and_futures():
    counter = Counter()
    assert counter.ask.add(1).then(counter.ask.add).then(str).result() == "2"


def test_a_failure_skips_the_rest_of_a_chain():
    skipped = []
    chain = Counter().ask.add(0).then(lambda n: 1 / n).then(skipped.append)
    assert isinstance(chain.exception(), ZeroDivisionError)
    assert skipped == []


def test_then_runs_as_a_message_of_the_actor_that_called_it():
    runner = Runner()
    assert runner.run(lambda: actorrt.delay(0).then(lambda _: actorrt.current())) is runner
    assert actorrt.delay(0).then(lambda _: actorrt.current()).result() is None


def test_a_failure_in_then_does_not_crash_the_actor():
    counter, chains = actorrt.spawn(Counter, on_error="stop"), []
    counter.run(lambda: chains.append(actorrt.delay(0).then(lambda _: 1 / 0)))
    assert isinstance(chains[0].exception(), ZeroDivisionError)
    assert counter.add(1) == 1


def test_cancelling_a_chained_future_skips_its_function():
    runner, promise, calls, chains = Runner(), actorrt.Promise(), [], []
    runner.run(lambda: chains.append(promise.future.then(calls.append)))
    assert chains[0].cancel()
    promise.set_result(1)
    actorrt.stop(runner).result()
    assert calls == []


@pytest.mark.parametrize("name", ["then", "add_done_callback"])
def test_a_continuation_has_the_context_in_which_it_was_added(name):
    variable, promise, seen = contextvars.ContextVar("v"), actorrt.Promise(), queue.SimpleQueue()
    token = variable.set("then")
    getattr(promise.future, name)(lambda _: seen.put(variable.get()))
    variable.reset(token)
    promise.set_result(None)
    assert seen.get(timeout=PATIENCE) == "then"


@pytest.mark.parametrize("name", ["then", "add_done_callback"])
def test_a_continuation_must_be_a_function(name):
    with pytest.raises(TypeError, match="function"):
        getattr(actorrt.delay(0), name)(3)


@pytest.mark.parametrize("is_early", [True, False])
@pytest.mark.parametrize(
    "finish",
    [lambda p: p.set_result(1), lambda p: p.set_exception(KeyError()), lambda p: p.future.cancel()],
)
def test_a_done_callback_gets_the_future_however_and_whenever_it_ends(finish, is_early):
    promise, seen = actorrt.Promise(), queue.SimpleQueue()
    if is_early:
        finish(promise)
        promise.future.exception()
    promise.future.add_done_callback(lambda future: seen.put((future, future.done())))
    finish(promise)
    assert seen.get(timeout=PATIENCE) == (promise.future, True)
    promise.future.exception()


@pytest.mark.parametrize("is_in_actor", [True, False])
def test_a_failing_done_callback_is_logged(is_in_actor, log):
    def add():
        actorrt.delay(0).add_done_callback(lambda _: 1 / 0)

    Runner().run(add) if is_in_actor else add()
    assert "Traceback" in log.take("ZeroDivisionError")


def test_the_stop_timeout_ends_an_actors_continuations_with_closed(log):
    runner, promise, seen = actorrt.spawn(Runner, stop_timeout=0.01), actorrt.Promise(), []
    runner.run(promise.future.add_done_callback, lambda future: seen.append(future.exception()))
    chained = runner.ask.run(promise.future.then, seen.append)
    assert isinstance(actorrt.stop(runner).exception(), actorrt.Timeout)
    log.take("stop timeout")
    assert [type(it) for it in (*seen, chained.exception())] == [actorrt.Closed] * 2
    assert promise.set_result("not cancelled")


def test_when_all_gives_the_results_in_order():
    promises, item = [actorrt.Promise() for _ in range(3)], object()
    combined = actorrt.when_all(promise.future for promise in promises)
    for index, result in [(2, item), (0, None), (1, (1,))]:
        assert not combined.done()
        promises[index].set_result(result)
    assert combined.result() == [None, (1,), item]
    assert actorrt.when_all([]).result() == []


def test_when_all_fails_with_the_first_failure_and_cancels_nothing():
    pending, exception = actorrt.Promise(), ValueError()
    assert (
        actorrt.when_all([pending.future, Counter().ask.fail(exception)]).exception() is exception
    )
    assert pending.set_result(1)


def test_when_any_gives_the_index_of_the_first_to_be_done():
    pending, failed = actorrt.Promise(), Counter().ask.fail(ValueError())
    assert actorrt.when_any([pending.future, failed]).result() == 1
    assert isinstance(failed.exception(), ValueError)
    assert pending.set_result(1)


def test_the_combiners_refuse_what_could_not_work():
    with pytest.raises(actorrt.InvalidArgument):
        actorrt.when_any([])
    for combine in (actorrt.when_all, actorrt.when_any):
        with pytest.raises(TypeError):
            combine([1])


def test_a_delay_is_never_early_and_can_be_cancelled():
    start = time.monotonic()
    assert actorrt.delay(BRIEF).result() is None
    assert time.monotonic() - start >= BRIEF
    assert actorrt.delay(NEVER).cancel()
