"""`tell_all`, which sends a sequence in chunks."""

import contextvars
import threading

import actorrt
import pytest
from support import CHECKED, PATIENCE, Runner, held

pytestmark = CHECKED

variable = contextvars.ContextVar("variable")


class Collector(Runner):
    def __init__(self):
        self.items = []

    def add(self, item):
        self.items.append(item)

    def swap(self, item):
        self.items.append(variable.get())
        variable.set(item)

    def taken(self):
        return self.items

    def give_itself(self, other):
        actorrt.tell_all(other.add, [self])


@pytest.mark.parametrize("capacity", [0, 1, 100])
@pytest.mark.parametrize("kind", [list, tuple, iter, lambda it: it])
def test_each_item_arrives_in_order(kind, capacity):
    collector = actorrt.spawn(Collector, capacity=capacity)
    actorrt.tell_all(collector.add, kind(range(700)))
    assert collector.taken() == list(range(700))


def test_a_router_takes_them_too():
    collector = Collector()
    actorrt.tell_all(actorrt.Router([collector]).add, [1, 2])
    assert collector.taken() == [1, 2]


def test_each_call_has_its_own_copy_of_the_callers_variables():
    def send():
        variable.set("caller's")
        actorrt.tell_all(collector.swap, [1, 2])

    collector = Collector()
    contextvars.Context().run(send)
    assert collector.taken() == ["caller's"] * 2


def test_self_becomes_its_proxy():
    giver, collector = Collector(), Collector()
    giver.give_itself(collector)
    assert collector.taken()[0] is giver


def test_an_iterator_may_wait_for_its_earlier_items():
    def items():
        yield ran.set
        assert ran.wait(PATIENCE)

    ran = threading.Event()
    actorrt.tell_all(Runner().run, items())


def test_an_actor_that_has_stopped_refuses():
    collector = Collector()
    actorrt.stop(collector).result()
    actorrt.tell_all(collector.add, [])
    with pytest.raises(actorrt.Closed):
        actorrt.tell_all(collector.add, [1])


def test_a_delay_that_the_method_carries_is_kept():
    with actorrt.Simulation(1) as simulation:
        collector = Collector()
        actorrt.tell_all(collector.tell(after=60).add, [1, 2])
        actorrt.tell(collector.tell(after=60).add, 3)
        assert collector.taken() == []
        simulation.run()
        assert collector.taken() == [1, 2, 3]


def test_a_timeout_that_the_method_carries_is_kept():
    collector = actorrt.spawn(Collector, capacity=1)
    with held(collector), pytest.raises((actorrt.Full, actorrt.Timeout)):
        actorrt.tell_all(collector.tell(timeout=0).add, [1, 2, 3])
    assert collector.taken() == [1]


@pytest.mark.parametrize("send", [actorrt.tell_async, actorrt.ask])
def test_a_send_with_a_future_refuses_those_options(send):
    with pytest.raises(TypeError, match="within"):
        send(Collector().tell(timeout=1).add, 1)
