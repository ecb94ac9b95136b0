"""Collecting items for an actor to process together."""

import asyncio
import gc
import queue
import threading
import time

import actorrt
import pytest
from support import BRIEF, CHECKED, NEVER, PATIENCE, Runner, held

pytestmark = CHECKED


class Store(Runner):
    def __init__(self, batches, latency=NEVER, **settings):
        self.batches = batches
        self._rows = actorrt.Batcher(self.flush, latency, **settings)

    def rows(self):
        return self._rows

    def flush(self, items):
        self.batches.put(items)


class AsyncStore(Store):
    async def flush(self, items):
        self.batches.put("begin")
        await asyncio.sleep(BRIEF)
        self.batches.put(items)


@pytest.fixture
def batches():
    return queue.SimpleQueue()


def take(batches, count):
    return [batches.get(timeout=PATIENCE) for _ in range(count)]


def test_a_batch_is_flushed_after_the_latency_even_if_its_actor_is_dropped(batches):
    start = time.monotonic()
    store = Store(batches, BRIEF)
    store.rows().push("a")
    del store
    assert take(batches, 1) == [["a"]]
    assert time.monotonic() - start >= BRIEF


def test_the_capacity_ends_the_wait(batches):
    store = Store(batches, capacity=2)
    store.rows().push("a")
    actorrt.wait_till_caught_up(store)
    assert batches.empty()
    store.rows().push(None)
    assert take(batches, 1) == [["a", None]]


def test_a_stop_flushes_even_what_the_actor_pushes_meanwhile(batches):
    store = Store(batches)
    rows = store.rows()
    with held(store):
        rows.push("a")
        store.tell.run(rows.push, "b")
        stopped = actorrt.stop(store)
        with pytest.raises(actorrt.Closed):
            rows.push("refused")
    stopped.result()
    assert [item for batch in take(batches, batches.qsize()) for item in batch] == ["a", "b"]


def test_at_the_limit_a_push_waits_unless_it_is_the_actors_own(batches):
    store = Store(batches, limit=2)
    rows = store.rows()
    with held(store):
        rows.push(1)
        rows.push(2)
        with pytest.raises(actorrt.Full):
            rows.push(3, timeout=BRIEF)
    assert take(batches, 1) == [[1, 2]]
    store.run(lambda: [rows.push(item, timeout=0) for item in range(4)])
    assert take(batches, 1) == [[0, 1, 2, 3]]


def test_items_from_many_threads_all_arrive_in_order(batches):
    store = Store(batches, 0.001, capacity=10, limit=20)
    rows = store.rows()

    def push(sender):
        for number in range(200):
            rows.push((sender, number))

    threads = [threading.Thread(target=push, args=(sender,)) for sender in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    actorrt.stop(store).result()
    items = [item for batch in take(batches, batches.qsize()) for item in batch]
    for sender in range(3):
        assert [number for who, number in items if who == sender] == list(range(200))


def test_a_plain_function_is_flushed_by_the_actor_that_made_the_batcher(batches):
    runner = Runner()
    rows = runner.run(actorrt.Batcher, lambda _: batches.put(actorrt.current()), 0)
    rows.push(1)
    assert take(batches, 1) == [runner]


def test_a_batcher_can_be_made_outside_for_a_proxys_method(batches):
    store = Store(batches)
    rows = actorrt.Batcher(store.flush, latency=0)
    rows.push(1)
    assert take(batches, 1) == [[1]]


def test_an_empty_batcher_does_not_keep_its_actor_alive(batches):
    store = Store(batches)
    rows, ended = store.rows(), actorrt.monitor(store)
    del store
    ended.result(PATIENCE)
    with pytest.raises(actorrt.Closed):
        rows.push(1)


def test_a_failing_flush_is_logged_and_the_next_batch_runs(batches, log):
    runner = Runner()
    rows = runner.run(actorrt.Batcher, lambda items: batches.put(1 / items[0]), 0)
    rows.push(0)
    log.take("ZeroDivisionError")
    rows.push(1)
    assert take(batches, 1) == [1]


def test_pending_items_keep_a_batcher_that_is_dropped_and_its_function(batches):
    runner = Runner()
    runner.run(actorrt.Batcher, lambda items: batches.put(items), NEVER).push(1)
    gc.collect()
    actorrt.stop(runner).result()
    assert take(batches, 1) == [[1]]


def test_async_flushes_do_not_overlap_and_a_stop_waits_for_the_last(batches):
    store = AsyncStore(batches, capacity=1)
    rows = store.rows()
    rows.push(1)
    assert take(batches, 1) == ["begin"]
    rows.push(2)
    actorrt.stop(store).result()
    assert take(batches, batches.qsize()) == [[1], "begin", [2]]


def test_a_stop_waits_for_the_async_flush_that_it_causes(batches):
    store = AsyncStore(batches)
    store.rows().push(1)
    actorrt.stop(store).result()
    assert take(batches, batches.qsize()) == ["begin", [1]]


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"capacity": -1}, actorrt.InvalidArgument),
        ({"limit": "9"}, TypeError),
        ({"latency": "soon"}, TypeError),
    ],
)
def test_bad_settings_are_refused(batches, settings, error):
    with pytest.raises(error):
        Store(batches, **settings)


def test_a_batcher_needs_an_actor_and_a_function():
    with pytest.raises(actorrt.InvalidArgument):
        actorrt.Batcher(lambda items: None)
    with pytest.raises(TypeError, match="function"):
        Runner().run(actorrt.Batcher, None)
