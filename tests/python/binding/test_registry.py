"""Names, and routers."""

import actorrt
import pytest
from support import CHECKED, Counter, Runner, held

pytestmark = CHECKED


def test_a_name_keeps_its_actor_alive_until_it_is_freed():
    actorrt.register("zähler", Counter(1))
    assert actorrt.lookup("zähler").add(1, times=2) == 3
    actorrt.unregister("zähler")
    for function in (actorrt.lookup, actorrt.unregister):
        with pytest.raises(actorrt.NotFound, match="zähler"):
            function("zähler")


def test_a_name_goes_to_the_latest_actor_and_ends_with_it():
    class Named(actorrt.Actor):
        def __init__(self):
            actorrt.register("named", self)

    first, second = Named(), Named()
    actorrt.stop(first).result()
    assert actorrt.lookup("named") is second
    actorrt.stop(second).result()
    with pytest.raises(actorrt.NotFound):
        actorrt.lookup("named")


@pytest.mark.parametrize(("name", "error"), [(None, TypeError), ("a\0b", ValueError)])
def test_a_name_is_text(name, error):
    with pytest.raises(error):
        actorrt.register(name, Counter())
    with pytest.raises(error):
        actorrt.lookup(name)


def test_a_router_takes_its_workers_in_turn():
    router = actorrt.Router(Counter(start) for start in (10, 20))
    assert [router.add(1) for _ in range(4)] == [11, 21, 12, 22]


def test_least_busy_passes_over_a_busy_worker():
    busy, idle = Runner(), Runner()
    router = actorrt.Router([busy, idle], "least_busy")
    with held(busy):
        for _ in range(5):
            busy.tell.run(int)
        assert [router.run(actorrt.current) for _ in range(3)] == [idle] * 3


def test_a_router_passes_over_a_stopped_worker_and_stops_the_rest():
    stopped, live = Runner(), Runner()
    router = actorrt.Router([stopped, live])
    actorrt.stop(stopped).result()
    assert [router.run(actorrt.current) for _ in range(2)] == [live] * 2
    actorrt.stop(router).result()
    for proxy in (router, live):
        with pytest.raises(actorrt.Closed):
            proxy.run(int)


def test_a_router_passes_objects_keywords_and_exceptions():
    router, exception = actorrt.Router([Counter()]), ValueError()
    actorrt.register("router", router)
    found = actorrt.lookup("router")
    actorrt.unregister("router")
    assert found == router
    found.tell.add(2, times=2)
    assert actorrt.ask(router.add, 1).result() == 5
    assert router.ask.fail(exception).exception() is exception
    assert not hasattr(router, "addd")


def test_a_router_of_several_classes_finds_a_method_when_it_is_called():
    router = actorrt.Router([Counter(), Runner()])
    assert router.add(1) == 1
    with pytest.raises(actorrt.NotFound, match="add"):
        router.add(1)


def test_a_routers_workers_may_be_supervised():
    with actorrt.Supervisor(backoff=0) as supervisor:
        worker = supervisor.supervise(Counter)
        router = actorrt.Router([worker])
        router.add(1)
        actorrt.kill(worker).result()
        assert router.add(1) == 1


def test_a_router_refuses_what_could_not_work():
    router = actorrt.Router([Counter()])
    for misuse in (
        lambda: actorrt.Router([]),
        lambda: actorrt.Router([Counter()], "random"),
        lambda: actorrt.Router([router]),
        lambda: actorrt.link(router, Counter()),
    ):
        with pytest.raises(actorrt.InvalidArgument):
            misuse()
    with pytest.raises(TypeError):
        actorrt.Router([Counter])
