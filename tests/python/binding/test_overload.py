"""Overload slows senders down. It loses nothing, and takes no thread for each of them."""

import asyncio
import contextlib
import os
import queue
import threading
import weakref

import actorrt
import pytest
from process import isolated
from support import (
    BRIEF,
    CHECKED,
    NEVER,
    PATIENCE,
    AsyncRunner,
    Runner,
    held,
    on_a_loop,
    wait_until,
)

pytestmark = CHECKED


def thread_count():
    return len(os.listdir("/proc/self/task"))


class Sink(Runner, capacity=1):
    def __init__(self):
        self.items, self.most_threads = [], 0

    def put(self, item):
        self.put_all([item])

    def put_all(self, items):
        self.items += items
        if len(self.items) % 1000 < len(items):
            self.most_threads = max(self.most_threads, thread_count())

    def read(self):
        return self.items

    def threads(self):
        return self.most_threads


class Sender(Runner):
    def send(self, put, item):
        put(item)


class AsyncSender(Runner):
    async def send(self, put, item):
        await asyncio.sleep(0)
        put(item)


@pytest.mark.parametrize("target", ["mailbox", "batcher"])
@pytest.mark.parametrize(("kind", "count"), [("plain", 100_000), ("async", 10_000)])
@isolated
def test_many_senders_lose_nothing_and_hold_no_thread(kind, count, target):
    sink = actorrt.spawn(Sink, capacity=64)
    rows = actorrt.Batcher(sink.put_all, latency=NEVER, limit=64)
    put = sink.tell.put if target == "mailbox" else rows.push
    senders = [(Sender if kind == "plain" else AsyncSender)() for _ in range(count)]
    release = threading.Event()
    sink.tell.run(release.wait)
    actorrt.when_all(it.ask.send(put, (number, 0)) for number, it in enumerate(senders)).result()
    last = [it.ask.send(put, (number, 1)) for number, it in enumerate(senders)]
    assert thread_count() < 16 + os.cpu_count()
    assert sum(it.done() for it in last) <= 64
    release.set()
    actorrt.when_all(last).result()
    rows.flush().result()
    rounds = [0] * count
    for number, round_ in sink.read():
        assert round_ == rounds[number]
        rounds[number] += 1
    assert rounds == [2] * count
    assert sink.threads() < 16 + os.cpu_count()


@pytest.mark.parametrize("base", [Runner, AsyncRunner])
def test_a_ring_of_full_actors_finishes(base):
    class Link(base, capacity=1):
        def meet(self, other):
            self.next = other

        def pass_on(self, left):
            if left:
                self.next.tell.pass_on(left - 1)
            else:
                arrived.release()

    ring, arrived = [Link() for _ in range(5)], threading.Semaphore(0)
    for link, other in zip(ring, ring[1:] + ring[:1], strict=True):
        link.meet(other)
    sent = [link.ask.pass_on(50) for link in ring for _ in range(4)]
    assert all(arrived.acquire(timeout=PATIENCE) for _ in sent)
    actorrt.when_all(map(actorrt.stop, ring)).result(PATIENCE)


def test_a_muted_actor_takes_no_call_but_its_awaits_go_on():
    sink, sender = Sink(), AsyncRunner()

    async def send_and_go_on():
        actorrt.tell_all(sink.put, [1, 2])
        return await Runner().ask.run(str, "answered")

    with held(sink):
        assert sender.ask.run_async(send_and_go_on).result(PATIENCE) == "answered"
        later = sender.ask.run(int)
        with pytest.raises(actorrt.Timeout):
            later.result(BRIEF)
    assert (later.result(PATIENCE), sink.read()) == (0, [1, 2])


@on_a_loop
async def test_a_tell_from_the_loop_that_the_receiver_needs_overdraws(log):
    log.allow("bound")
    sink = actorrt.spawn(Sink, executor=asyncio.get_running_loop())
    actorrt.tell_all(sink.put, range(100))
    assert await sink.ask.read() == list(range(100))


@pytest.mark.parametrize("timeout", [0, 0.001])
@pytest.mark.parametrize("cls", [Runner, AsyncRunner])
def test_an_actors_tell_with_a_timeout_is_refused_and_leaves_nothing(cls, timeout, log):
    class Item: ...

    def send():
        item = Item()
        try:
            sink.tell(timeout=timeout).put(item)
        except actorrt.Full:
            return weakref.ref(item)
        return None

    log.allow("holding up")
    sink, sender = Sink(), cls()
    with held(sink):
        sink.tell.put(1)
        assert sender.run(send)() is None
        assert sender.ask.run(actorrt.event_count, sink).result(PATIENCE) == 2
    assert sink.read() == [1]


@pytest.fixture(params=["direct", "router", "supervised"])
def make(request):
    """Not the proxy itself, which pytest would keep."""
    kept = []

    def make():
        if request.param == "supervised":
            kept.append(actorrt.Supervisor())
            return kept[-1].supervise(Sink)
        return Sink() if request.param == "direct" else actorrt.Router([Sink()])

    yield make
    kept.clear()


@on_a_loop
async def test_tell_async_waits_for_room_in_its_future(make):
    proxy = make()
    with held(proxy):
        await actorrt.tell_async(proxy.put, 1)
        second, third = (actorrt.tell_async(proxy.put, item=item) for item in (2, 3))
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(second, BRIEF)
        assert not third.done()
    assert await third is None
    assert await proxy.ask.read() == [1, 3]


@isolated
def test_tell_async_gives_a_future_that_is_done_if_there_is_room():
    sink, handles = actorrt.spawn(Sink, capacity=8), actorrt._native.live_handles()
    sent = [actorrt.tell_async(sink.put, item) for item in range(3)]
    assert (sent[0].done(), sent[0].cancel(), sent[0].cancelled()) == (True, False, False)
    assert actorrt.when_all(sent).result(PATIENCE) == [None] * 3
    assert sent[1].within(0).result(PATIENCE) is None
    assert sink.read() == [0, 1, 2]
    del sent
    wait_until(lambda: actorrt._native.live_handles() <= handles, "handles leaked")


async def cancel_once_it_is_in(sent, make_room):
    """Cancels a task that awaits `sent`, after the room has come and before the task resumes."""

    async def send():
        await sent
        return "sent"

    task = asyncio.ensure_future(send())
    await asyncio.sleep(0)
    assert not sent.done()
    make_room()
    wait_until(sent.done)
    task.cancel()
    assert await task == "sent"


@on_a_loop
async def test_a_tell_async_that_has_gone_in_is_not_reported_as_cancelled(make):
    proxy = make()
    with contextlib.ExitStack() as hold:
        hold.enter_context(held(proxy))
        await actorrt.tell_async(proxy.put, 1)
        await cancel_once_it_is_in(actorrt.tell_async(proxy.put, 2), hold.close)
    assert await proxy.ask.read() == [1, 2]


@on_a_loop
async def test_nor_is_a_push_async_or_a_put_async():
    sink, space = Sink(), actorrt.SequentialSpace(1)
    rows = actorrt.Batcher(sink.put_all, latency=NEVER, limit=1)
    with contextlib.ExitStack() as hold:
        hold.enter_context(held(sink))
        rows.push(1)
        await cancel_once_it_is_in(rows.push_async(2), hold.close)
    await rows.flush()
    assert await sink.ask.read() == [1, 2]
    space.put(1)
    await cancel_once_it_is_in(space.put_async(2), lambda: space.get(1))
    assert len(space) == 1


def test_tell_async_reports_a_refusal_in_its_future(make):
    proxy = make()
    actorrt.stop(proxy).result()
    assert isinstance(actorrt.tell_async(proxy.put, 1).exception(PATIENCE), actorrt.Closed)


def test_the_failure_of_a_call_that_tell_async_sent_is_the_receivers(make, log):
    proxy = make()
    assert actorrt.tell_async(proxy.run, int, "?").result(PATIENCE) is None
    log.take("ValueError")


def test_tell_all_sends_each_item_in_order(make):
    proxy = make()
    actorrt.tell_all(proxy.put, ((number,) for number in range(50)))
    assert proxy.read() == [(number,) for number in range(50)]


@pytest.mark.parametrize("send", [actorrt.tell_async, actorrt.tell_all])
def test_only_an_actors_method_can_be_sent(send):
    with pytest.raises(TypeError, match="actor's method"):
        send(print, [])


@on_a_loop
async def test_push_async_waits_for_room_in_its_future():
    sink = Sink()
    rows = actorrt.Batcher(sink.put_all, latency=NEVER, limit=1)
    with held(sink):
        await rows.push_async(1)
        second, third = rows.push_async(2), rows.push_async(3)
        assert second.cancel()
        assert not third.done()
    await third
    await rows.flush()
    assert await sink.ask.read() == [1, 3]
    await actorrt.stop(sink)
    with pytest.raises(actorrt.Closed):
        await rows.push_async(4)


def test_the_future_of_a_flush_follows_an_async_one_to_its_end():
    gate, batches = actorrt.Promise(), queue.SimpleQueue()

    async def flush(items):
        await gate.future
        batches.put([1 / item for item in items])

    owner = AsyncRunner()
    rows = owner.run(actorrt.Batcher, flush, NEVER)
    assert rows.flush().result(PATIENCE) is None
    rows.push(1)
    flushed = rows.flush()
    with pytest.raises(actorrt.Timeout):
        flushed.result(BRIEF)
    gate.set_result(None)
    assert (flushed.result(PATIENCE), batches.get_nowait()) == (None, [1])


@pytest.mark.parametrize("is_async", [False, True])
def test_the_future_of_a_flush_fails_with_it(is_async, log):
    async def fail_later(items):
        await asyncio.sleep(0)
        fail(items)

    def fail(items):
        raise KeyError(*items)

    log.allow("KeyError")
    owner = AsyncRunner()
    rows = owner.run(actorrt.Batcher, fail_later if is_async else fail, NEVER)
    rows.push("bad")
    with pytest.raises(KeyError, match="bad"):
        rows.flush().result(PATIENCE)
