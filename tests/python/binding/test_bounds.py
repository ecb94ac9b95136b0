"""Mailboxes with a capacity."""

import threading

import actorrt
import pytest
from support import BRIEF, CHECKED, PATIENCE, Counter, held

pytestmark = CHECKED


class Narrow(Counter, capacity=2): ...


def fill(narrow):
    narrow.tell.add(1)
    narrow.tell.add(1)


@pytest.mark.parametrize("timeout", [0, BRIEF])
def test_a_tell_that_finds_no_room_in_time_is_both_full_and_timeout(timeout):
    narrow = Narrow()
    with held(narrow):
        fill(narrow)
        for proxy in (narrow, actorrt.Router([narrow])):
            with pytest.raises(actorrt.Full) as caught:
                proxy.tell(timeout=timeout).add(100)
            assert isinstance(caught.value, actorrt.Timeout)
    assert narrow.add(0) == 2


def test_a_tell_waits_for_room():
    narrow = Narrow()
    sender = threading.Thread(target=narrow.tell.add, args=(1,))
    with held(narrow):
        fill(narrow)
        sender.start()
        sender.join(BRIEF)
        assert sender.is_alive()
    sender.join()
    assert narrow.add(0) == 3


def test_an_ask_never_blocks_and_keeps_its_place():
    narrow = Narrow()
    with held(narrow):
        futures = [narrow.ask.add(1) for _ in range(5)]
    assert actorrt.when_all(futures).result() == [1, 2, 3, 4, 5]


def test_a_stop_works_on_a_full_mailbox_and_turns_away_a_waiting_sender(log):
    log.allow("refused")
    narrow = Narrow()
    with held(narrow):
        fill(narrow)
        sender = Counter().ask.run(narrow.tell(timeout=PATIENCE).add, 1)
        with pytest.raises(actorrt.Timeout):
            sender.result(BRIEF)
        stopped = actorrt.stop(narrow)
        assert isinstance(sender.exception(PATIENCE), actorrt.Closed)
    stopped.result()


def test_an_actors_tells_to_itself_need_no_room():
    narrow = Narrow()
    narrow.run(lambda: fill(narrow) or fill(narrow))
    assert narrow.add(0) == 4


def test_tells_to_an_actor_that_waits_for_the_sender_go_in_past_the_bound(log):
    narrow, sender = Narrow(), Counter()
    narrow.run(sender.run, lambda: actorrt.tell_all(narrow.add, [1] * 100))
    assert narrow.add(0) == 100
    log.take("bound")


def test_sent_values_take_room_until_they_are_received():
    narrow = Narrow()
    actorrt.send(narrow, 1)
    actorrt.send(narrow, 2)
    with pytest.raises(actorrt.Full):
        actorrt.send(narrow, 3, timeout=0)
    assert actorrt.asynchronize(narrow, actorrt.receive)().result() == 1
    assert narrow.run(actorrt.receive) == 2


def test_spawn_can_lift_the_classs_bound():
    wide = actorrt.spawn(Narrow, capacity=0)
    with held(wide):
        for _ in range(10):
            wide.tell(timeout=0).add(1)
    assert wide.add(0) == 10
