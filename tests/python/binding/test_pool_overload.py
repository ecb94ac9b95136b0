"""A full `ThreadPool`, its maximum, and cycles of waits that lead through it."""

import asyncio
import concurrent.futures
import threading
import weakref

import actorrt
import pytest
from actorrt import ThreadPool
from support import BRIEF, CHECKED, PATIENCE, Runner, wait_until
from test_pool import Thing, occupied

pytestmark = CHECKED


def test_a_cancelled_task_is_done_and_frees_its_arguments_and_its_place():
    with ThreadPool(max_threads=1, queue_size=1) as pool, occupied(pool):
        future = pool.submit(id, thing := Thing())
        watch = weakref.ref(thing)
        del thing
        assert future.cancel()
        assert watch() is None
        assert concurrent.futures.wait([future], timeout=0).done == {future}
        pool.schedule(int, timeout=0)


@pytest.mark.parametrize("is_plugged", [False, True])
def test_a_submit_from_an_asyncio_loop_waits_for_room_in_its_future(is_plugged):
    async def main(pool):
        with occupied(pool):
            futures = [pool.submit(order.append, number) for number in range(50)]
            assert pool.queued_count == 50
            with pytest.raises(actorrt.Timeout):
                pool.schedule(int, timeout=0.001)
        for future in futures:
            await future

    order = []
    queue = actorrt.FifoQueue(1) if is_plugged else None
    with ThreadPool(max_threads=1, queue_size=None if queue else 1, queue=queue) as pool:
        asyncio.run(main(pool))
    assert order == list(range(50))


def test_a_submit_from_an_actor_waits_for_room_in_its_future():
    with ThreadPool(max_threads=1, queue_size=1) as pool:
        with occupied(pool):
            futures = Runner().run(lambda: [pool.submit(abs, -number) for number in range(50)])
        assert [future.result(PATIENCE) for future in futures] == list(range(50))


def test_an_actor_that_waits_for_a_pool_whose_task_calls_it_is_a_deadlock():
    def call_back():
        try:
            runner.run(int)
        except actorrt.Deadlock:
            failures.append("task")

    def wait():
        pool.submit(call_back)
        try:
            pool.wait()
        except actorrt.Deadlock:
            failures.append("actor")

    runner, failures = Runner(), []
    with ThreadPool() as pool:
        runner.ask.run(wait).result(PATIENCE)
    assert failures


class Service(actorrt.Actor):
    async def nap(self, entered, is_over):
        entered.set()
        while not is_over.is_set():
            await asyncio.sleep(0.001)

    async def offload(self, pool):
        return await asyncio.wrap_future(pool.submit(abs, -7))


def test_a_wait_for_an_async_call_keeps_to_the_maximum():
    entered, is_over = threading.Event(), threading.Event()
    with ThreadPool(max_threads=1, scale_out=0.001) as pool:
        pool.submit(Service().nap, entered, is_over)
        wait_until(entered.is_set)
        second = pool.submit(int)
        early = concurrent.futures.wait([second], timeout=0.1).done
        is_over.set()
    assert not early


def test_a_wait_for_an_async_call_that_needs_the_pool_is_rescued():
    with ThreadPool(max_threads=1, scale_out=BRIEF) as pool:
        assert pool.submit(Service().offload, pool).result(PATIENCE) == 7
