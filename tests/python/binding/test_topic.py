"""Topics."""

import asyncio
import contextvars
import gc
import threading
import weakref

import actorrt
import pytest
from support import CHECKED, PATIENCE, Runner, held, on_a_loop, wait_until

pytestmark = CHECKED

request = contextvars.ContextVar("request", default=None)


class Reader(Runner, on_error="stop"):
    def __init__(self, topic=None):
        self.heard = []
        if topic:
            topic.subscribe(self._hear_privately)

    def hear(self, *args, **kwargs):
        self.heard.append((*args, kwargs) if kwargs else args)

    def _hear_privately(self, item):
        self.heard.append(item)

    def note_request(self):
        self.heard.append(request.get())
        request.set("changed")

    def all(self):
        return self.heard


def subscribed(topic, **options):
    reader = actorrt.spawn(Reader, **options)
    topic.subscribe(reader.hear)
    return reader


def test_each_subscriber_gets_each_publisher_s_messages_in_order():
    topic = actorrt.Topic()
    readers = [subscribed(topic, capacity=capacity) for capacity in (0, 0, 2)]

    def publish(name):
        for number in range(300):
            topic.publish(name, number)

    threads = [threading.Thread(target=publish, args=(name,)) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for reader in readers:
        for name in "ab":
            assert [n for who, n in reader.all() if who == name] == list(range(300))


def test_they_share_the_objects_and_each_has_a_copy_of_the_context():
    topic, other, item = actorrt.Topic(), actorrt.Topic(), object()
    readers = [subscribed(topic), subscribed(topic)]
    for reader in readers:
        other.subscribe(reader.note_request)
    topic.publish(item, flag=1)
    context = contextvars.copy_context()
    context.run(request.set, "ours")
    context.run(other.publish)
    assert [reader.all() for reader in readers] == [[(item, {"flag": 1}), "ours"]] * 2


def test_a_subscription_ends_with_a_cancel_a_block_a_stop_or_the_last_proxy():
    topic = actorrt.Topic()
    cancelled, in_block, stopped, dropped = Reader(), Reader(), subscribed(topic), Reader(topic)
    subscription = topic.subscribe(cancelled.hear)
    with topic.subscribe(in_block.hear):
        assert topic.subscriber_count == 4
        topic.publish(1)
    assert (subscription.cancel(), subscription.cancel()) == (True, False)
    assert dropped.all() == [1]
    actorrt.stop(stopped).result()
    watch = weakref.ref(dropped)
    del dropped
    wait_until(lambda: gc.collect() >= 0 and topic.subscriber_count == 0 and watch() is None)
    topic.publish(2)
    assert cancelled.all() == in_block.all() == [(1,)]


def test_a_full_subscriber_holds_the_publisher_back_or_drops():
    topic = actorrt.Topic()
    waits = subscribed(topic, capacity=1)
    drops = subscribed(topic, capacity=1, overflow="drop_oldest")
    with held(waits), held(drops):
        assert topic.try_publish(1)
        assert not topic.try_publish(2)
        sent = topic.publish_async(3)
        assert not sent.done()
    sent.result(PATIENCE)
    actorrt.wait_till_caught_up(drops)
    assert (waits.all(), drops.all()) == ([(1,), (3,)], [(3,)])


def test_one_full_subscriber_does_not_delay_another():
    topic = actorrt.Topic()
    slow, quick = subscribed(topic, capacity=1), subscribed(topic, capacity=1)
    publisher = threading.Thread(target=topic.publish, args=(2,))
    with held(slow):
        with held(quick):
            topic.publish(1)
            publisher.start()
            wait_until(lambda: actorrt.event_count(quick) == 3)
        assert quick.all() == [(1,), (2,)]
        assert publisher.is_alive()
    publisher.join()


def test_a_try_is_not_refused_by_a_stopping_subscriber_or_a_router_with_room():
    topic, workers = actorrt.Topic(), [actorrt.spawn(Reader, capacity=1) for _ in range(2)]
    stopping, router = subscribed(topic, capacity=9), actorrt.Router(workers)
    topic.subscribe(router.hear)
    with held(stopping), held(workers[0]):
        actorrt.stop(stopping)
        workers[0].tell.hear()
        assert topic.try_publish(1)
    assert workers[1].all() == [(1,)]


@on_a_loop
async def test_an_async_method_can_subscribe():
    class Sleeper(actorrt.Actor):
        async def hear(self, promise):
            await asyncio.sleep(0)
            promise.set_result("heard")

    topic, sleeper, promise = actorrt.Topic(), Sleeper(), actorrt.Promise()
    topic.subscribe(sleeper.hear)
    await topic.publish_async(promise)
    assert await promise.future == "heard"


def test_through_a_supervised_proxy_it_outlives_restarts():
    topic = actorrt.Topic()
    with actorrt.Supervisor() as supervisor:
        reader = supervisor.supervise(Reader)
        topic.subscribe(reader.hear)
        actorrt.kill(reader).result()
        topic.publish(1)
        assert reader.all() == [(1,)]


@pytest.mark.parametrize("make", [actorrt.Topic, lambda: actorrt.topic("keys")])
def test_a_router_by_key_gives_each_key_to_one_worker(make):
    topic, workers = make(), [Reader() for _ in range(3)]
    router = actorrt.Router(workers, "by_key")
    with topic.subscribe(router.hear):
        for key in [*range(30)] * 2:
            topic.publish(key)
    shares = [worker.all() for worker in workers]
    assert sum(map(len, shares)) == 60
    assert all(share.count(key) == 2 for share in shares for key in share)


def test_a_named_topic_is_found_again_and_copies_its_arguments():
    reader, sent = subscribed(actorrt.topic("news")), [1, {"a": b"b"}]
    assert actorrt.topic("news") == actorrt.topic("news") != actorrt.topic("other")
    actorrt.topic("news").publish(sent, None)
    actorrt.topic("news").publish()
    assert reader.all() == [(sent, None), ()]
    assert reader.all()[0][0] is not sent


def test_mistakes_are_named(log):
    topic = actorrt.Topic()
    reader = Reader(topic)
    with pytest.raises(TypeError, match="an actor's method"):
        topic.subscribe(print)
    with pytest.raises(TypeError, match="plain method"):
        topic.subscribe(reader.tell(after=1).hear)
    with pytest.raises(TypeError, match="keyword"):
        actorrt.topic("news").publish(text="hello")
    with pytest.raises(TypeError, match="string"):
        actorrt.topic(None)
    topic.publish(1, 2)
    log.take("positional argument")
    assert reader.all() == []
