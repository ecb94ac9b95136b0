"""Weak references, timers in a `with` block, and the calls that look around."""

import gc
import weakref

import actorrt
import pytest
from process import HAS_GIL, eventually
from support import CHECKED, NEVER, PATIENCE, Counter, Runner, held, wait_until

pytestmark = CHECKED


class Session(Runner):
    def __init__(self, sessions):
        sessions.add(actorrt.current())

    def join(self, other, sessions):
        other.run(sessions.add, self)


class Closing(Session):
    def on_stop(self):
        pass


class Sized(Session):
    def __len__(self):
        return 1


def is_collected(reference):
    gc.collect()
    return reference() is None


def test_a_weak_reference_keeps_nothing_alive():
    sessions = weakref.WeakSet()
    gc.disable()
    try:
        session = Session(sessions)
        assert list(sessions) == [session]
        assert isinstance(session, Session)
        assert session.run(int) == 0
        del session
        wait_until(lambda: not sessions)
    finally:
        gc.enable()


def keep_by_name(actor):
    actorrt.register("kept", actor)
    return lambda: actorrt.unregister("kept")


def keep_by_timer(actor):
    return actor.tell(after=NEVER).run(int).cancel


def keep_by_router(actor):
    return [actorrt.Router([actor])].clear


@pytest.mark.parametrize("keep", [keep_by_name, keep_by_timer, keep_by_router])
@pytest.mark.parametrize("cls", [Runner, Closing, Sized])
def test_a_weak_reference_lives_while_anything_holds_the_actor(keep, cls):
    actor = cls() if cls is Runner else cls(weakref.WeakSet())
    reference, let_go = weakref.ref(actor), keep(actor)
    del actor
    for _ in range(2):
        gc.collect()
        assert reference().run(actorrt.current) is reference()
    let_go()
    wait_until(lambda: is_collected(reference))


def test_a_weak_reference_to_a_supervised_actor_ends_with_that_actor():
    sessions, later = weakref.WeakSet(), weakref.WeakSet()
    with actorrt.Supervisor(backoff=0) as supervisor:
        child = weakref.ref(supervisor.supervise(Session, sessions))
        gc.collect()
        (first,) = map(weakref.ref, sessions)
        actorrt.kill(child()).result(PATIENCE)
        assert child().run(int) == 0
        # Without a GIL, what an idle worker has made is freed only by a collection.
        eventually(lambda: first() is None, collect=not HAS_GIL)
        assert len(sessions) == 1

        supervisor.supervise(Session, set()).join(Runner(), later)
        gc.collect()
        assert len(later) == 1
    eventually(lambda: not sessions and not later, collect=not HAS_GIL)


def test_a_weak_reference_from_inside_lives_during_the_call():
    actor = Runner()
    with held(actor):
        answer = actor.ask.run(lambda: weakref.ref(actorrt.current())() is not None)
        del actor
    assert answer.result(PATIENCE)


def test_a_timer_is_cancelled_at_the_end_of_its_block():
    counter = Counter()
    with counter.tell(after=NEVER).add(1) as timer:
        assert actorrt.event_count(counter) == 1
    with pytest.raises(KeyError), counter.tell(every=NEVER).add(1) as repeating:
        raise KeyError
    assert actorrt.event_count(counter) == 0
    assert not repeating.cancel()
    assert not timer.cancel()


def test_a_reference_is_alive_until_it_begins_to_stop():
    with actorrt.Supervisor(backoff=NEVER, max_backoff=NEVER) as supervisor:
        plain, child = Runner(), supervisor.supervise(Runner)
        router = actorrt.Router([plain, child])
        actorrt.kill(router).result(PATIENCE)
        alive = [actorrt.is_alive(it) for it in (plain, child, router, supervisor)]
        assert alive == [False, True, True, True]
        # The step that has announced an exit counts until it returns.
        wait_until(lambda: actorrt.event_count(plain) == 0)
        waiting = router.ask.run(int)
        assert (actorrt.actor_name(child), actorrt.event_count(router)) == ("Runner", 1)
        waiting.cancel()
    assert not any(actorrt.is_alive(it) for it in (child, router, supervisor))
    with pytest.raises(TypeError):
        actorrt.is_alive("actor")


def test_actors_names_and_links_are_listed():
    earlier = actorrt.actors()
    with actorrt.Supervisor() as supervisor:
        first, child, stopped = Runner(), supervisor.supervise(Runner), Runner()
        actorrt.stop(stopped).result(PATIENCE)
        behind = child.run(actorrt.current)
        with child.tell(after=NEVER).run(int):
            assert [it for it in actorrt.actors() if it not in earlier] == [first, behind]
        actorrt.register("b", child)
        actorrt.register("a", first)
        assert actorrt.registered_names() == ["a", "b"]
        actorrt.link(first, child)
        assert (actorrt.links(first), actorrt.links(child)) == ([behind], [first])
        actorrt.unregister("a")
    assert actorrt.links(first) == []
    wait_until(lambda: not actorrt.registered_names())
