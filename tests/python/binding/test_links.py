"""Links and monitors."""

import queue

import actorrt
import pytest
from support import CHECKED, PATIENCE, Counter

pytestmark = CHECKED


class Fragile(Counter, on_error="stop"): ...


class Watcher(Counter):
    def __init__(self):
        super().__init__()
        self.exits = queue.SimpleQueue()

    def notices(self):
        return self.exits

    def hear(self, notice):
        self.exits.put(notice)

    def adopt(self, other):
        actorrt.trap_exits(self, self.hear)
        actorrt.link(self, other)


class AsyncWatcher(Watcher):
    async def hear(self, notice):
        await actorrt.delay(0.001)
        self.exits.put(notice)


def next_notice(watcher):
    return watcher.notices().get(timeout=PATIENCE)


def test_a_crash_spreads_along_links_with_its_reason(log):
    first, second, third, reason = Fragile(), Counter(), Counter(), ValueError("fatal")
    actorrt.link(first, second)
    actorrt.link(third, second)
    first.ask.fail(reason).exception()
    assert actorrt.monitor(third).exception(PATIENCE) is reason
    for _ in range(3):
        log.take("fatal")


def test_a_normal_stop_does_not_spread():
    first, second = Counter(), Counter()
    actorrt.link(first, second)
    actorrt.stop(first).result()
    assert second.add(1) == 1


def test_unlink_keeps_a_kill_from_spreading():
    first, second = Counter(), Counter()
    actorrt.link(first, second)
    actorrt.unlink(second, first)
    actorrt.kill(first).result()
    assert second.add(1) == 1


@pytest.mark.parametrize("cls", [Watcher, AsyncWatcher])
def test_an_actor_that_traps_exits_gets_notices_instead(cls, log):
    watcher, crashing, stopping, reason = cls(), Fragile(), Counter(), ValueError()
    watcher.adopt(crashing)
    watcher.adopt(stopping)
    crashing.ask.fail(reason).exception()
    assert next_notice(watcher) == actorrt.Exit(crashing, "Fragile", reason)
    actorrt.stop(stopping)
    assert next_notice(watcher) == actorrt.Exit(stopping, "Counter", None)
    log.take("crashed")


def test_trapping_can_be_turned_off(log):
    watcher, other = Watcher(), Counter()
    watcher.adopt(other)
    actorrt.trap_exits(watcher, None)
    actorrt.kill(other)
    assert isinstance(actorrt.monitor(watcher).exception(PATIENCE), actorrt.Closed)
    log.take("Watcher")


@pytest.mark.parametrize("is_early", [True, False])
def test_a_monitor_hears_of_an_exit_whenever_it_happens(is_early):
    watcher, target = Watcher(), Counter()
    if is_early:
        actorrt.kill(target).result()
    actorrt.monitor(watcher, target, watcher.hear)
    actorrt.kill(target)
    notice = next_notice(watcher)
    assert notice.actor is target
    assert isinstance(notice.reason, actorrt.Closed)


def test_a_monitor_keeps_nobody_alive_and_destruction_is_a_normal_exit():
    watcher = Watcher()
    actorrt.monitor(watcher, Counter(), watcher.hear)
    assert next_notice(watcher) == (None, "Counter", None)
    ended = actorrt.monitor(Counter())
    assert ended.result(PATIENCE) is None


def test_a_handler_runs_as_the_watcher():
    watcher, target, seen = Counter(), Counter(), queue.SimpleQueue()
    actorrt.monitor(watcher, target, lambda _: seen.put(actorrt.current()))
    actorrt.stop(target)
    assert seen.get(timeout=PATIENCE) is watcher


def test_a_supervised_watchers_own_method_can_be_the_handler():
    with actorrt.Supervisor() as supervisor:
        watcher = supervisor.supervise(Watcher)
        actorrt.monitor(watcher, Counter(), watcher.hear)
        assert next_notice(watcher).name == "Counter"


def test_demonitor_removes_the_monitor():
    watcher, target = Watcher(), Counter()
    actorrt.monitor(watcher, target, watcher.hear)
    actorrt.demonitor(watcher, target)
    actorrt.stop(target).result()
    assert watcher.notices().empty()


def test_a_monitor_has_one_direction_and_lasts_until_its_notice():
    watcher, target, linked = Watcher(), Counter(), Counter()
    actorrt.link(watcher, linked)
    actorrt.monitor(watcher, target, watcher.hear)
    assert actorrt.is_monitoring(watcher, target)
    assert not actorrt.is_monitoring(target, watcher)
    assert not actorrt.is_monitoring(watcher, linked)
    actorrt.stop(target)
    next_notice(watcher)
    assert not actorrt.is_monitoring(watcher, target)


def test_a_failing_handler_is_logged(log):
    watcher = Counter()
    actorrt.monitor(watcher, Counter(), lambda _: 1 / 0)
    log.take("ZeroDivisionError")
    assert watcher.add(1) == 1


def test_bad_arguments_are_refused():
    counter = Counter()
    for misuse in (
        lambda: actorrt.monitor(counter, Counter()),
        lambda: actorrt.monitor(counter, Counter(), None),
        lambda: actorrt.monitor(counter, None, print),
        lambda: actorrt.trap_exits(counter, True),
        lambda: actorrt.link(counter, "other"),
    ):
        with pytest.raises(TypeError):
            misuse()


def test_monitor_takes_its_only_target_by_name():
    counter = Counter()
    ended = actorrt.monitor(target=counter)
    actorrt.stop(counter)
    assert ended.result(PATIENCE) is None
    with pytest.raises(TypeError):
        actorrt.monitor(counter, target=counter)
