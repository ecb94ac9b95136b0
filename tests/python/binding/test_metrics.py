"""The metrics, as the Prometheus client's own parser reads them."""

import actorrt
import process
import pytest
from prometheus_client.parser import text_string_to_metric_families
from support import CHECKED, Counter, Runner, held

pytestmark = CHECKED


def samples():
    families = text_string_to_metric_families(actorrt.metrics())
    listed = [(it.name, *it.labels.values(), it.value) for f in families for it in f.samples]
    found = {(name.removeprefix("actorrt_"), label): value for name, label, value in listed}
    assert len(found) == len(listed), "a series is there twice"
    return found


def test_an_actor_s_counters(log):
    options = {"name": "counted", "capacity": 2, "overflow": "drop_newest", "on_error": "stop"}
    with actorrt.Supervisor() as supervisor:
        actor = supervisor.supervise(actorrt.spawn, Counter, **options)
        with held(actor):
            for _ in range(5):
                actor.tell.add(1)
            assert samples()["mailbox_depth", "counted"] == 2
        actorrt.wait_till_caught_up(actor)
        with pytest.raises(KeyError):
            actor.fail(KeyError())
        actor.add(1)
        log.take("crashed")
        assert {name: value for (name, it), value in samples().items() if it == "counted"} == {
            "actors": 1,
            "messages_handled_total": 5,
            "messages_failed_total": 1,
            "messages_dropped_total": 3,
            "mailbox_depth": 0,
            "mailbox_high_water": 2,
            "restarts_total": 1,
        }


@pytest.mark.parametrize("name", ['a "b"', "c\\", "d\nactorrt_forged 1", "e\\n", "f\r", "ü}{,= #"])
def test_any_name_stays_one_label(name):
    actor, space = actorrt.spawn(Counter, name=name), actorrt.SequentialSpace()
    actorrt.register_space(name, space)
    with actorrt.ThreadPool(name=name) as pool:
        pool.submit(actor.add, 1).result()
        space.put(1)
        found = samples()
    actorrt.unregister_space(name)
    assert found["messages_handled_total", name] == 1
    assert found["pool_threads", name] == 1
    assert found["space_tuples", name] == 1


@process.isolated
def test_the_number_of_series_is_bounded():
    for number in range(2000):
        actorrt.spawn(Counter, name=f"counter {number}").add(1)
    Runner().run(int)
    handled = {it: n for (name, it), n in samples().items() if name == "messages_handled_total"}
    assert len(handled) == 502
    assert (handled["Counter"], handled["Runner"]) == (1500, 1)
