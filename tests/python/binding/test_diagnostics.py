import asyncio
import gc
import json
import os
import re
import sys
import time
import weakref

import actorrt
import process
import pytest
from support import CHECKED, AsyncRunner, Counter, Runner, held, wait_until

pytestmark = CHECKED
HOSTILE = 'a"\\\n\u2028</script>'


@pytest.fixture
def debug():
    actorrt.set_debug(True)
    yield
    actorrt.set_debug(False)


def here(offset=0):
    return f"{__file__}:{sys._getframe(1).f_lineno + offset}"


def test_a_chain_passes_through_an_await(debug, log):
    async def forward(counter):
        await asyncio.sleep(0)
        actorrt.tell(counter.fail, ValueError("bad"))

    AsyncRunner().run_async(forward, Counter())
    assert log.take("a call failed").endswith(
        f'ValueError: bad; it was fail on actor "Counter" from {here(-4)}'
        f' <- run_async on actor "AsyncRunner" from {here(-3)}'
    )
    log.take("actor 'Counter' failed")


def test_a_dump_is_text_or_json():
    runner = actorrt.spawn(Runner, name=HOSTILE)
    with held(runner):
        runner.tell.run(int)
        whole = json.loads(actorrt.dump(" JSON "))
        assert ": running, 1 queued, 0 delayed\n" in actorrt.dump()
    (entry,) = [it for it in whole["actors"] if it["name"] == HOSTILE]
    assert (entry["state"], entry["queued"], entry["waits"]) == ("running", 1, [])
    assert whole["complete"]
    assert all(it["turns"] > 0 for it in whole["schedulers"] if it["name"] == "actorrt-py")
    with pytest.raises(actorrt.InvalidArgument):
        actorrt.dump("xml")


def test_a_long_turn_is_logged(log):
    actorrt.set_long_turn_limit(0.05)
    try:
        slow = actorrt.spawn(Runner, name="slow")
        slow.run(wait_until, lambda: any('actor "slow" has run' in it for it in log.unread()))
    finally:
        actorrt.set_long_turn_limit(10)
    log.allow("has run for more than 50ms")


def test_a_long_step_of_an_async_call_is_logged(log):
    async def dawdle():
        time.sleep(0.06)

    actorrt.set_long_turn_limit(0.05)
    try:
        slow = actorrt.spawn(AsyncRunner, name="slow")
        slow.run_async(dawdle)
        wait_until(lambda: any('actor "slow" has run' in it for it in log.unread()))
    finally:
        actorrt.set_long_turn_limit(10)
    log.allow("has run for more than 50ms")


def turns_of(trace):
    return [event for event in trace["traceEvents"] if "actor" in event.get("args", {})]


def test_a_trace_has_an_arrow_from_each_send_to_its_turn(tmp_path):
    counter, runner = actorrt.spawn(Counter, name=HOSTILE), Runner()
    actorrt.start_trace(tmp_path / "trace")
    with pytest.raises(actorrt.InvalidArgument, match="already"):
        actorrt.start_trace(tmp_path / "other")
    runner.run(counter.add, 1)
    for actor in (counter, runner):
        actorrt.wait_till_caught_up(actor)
    actorrt.stop_trace()

    trace = json.loads((tmp_path / "trace").read_text())
    add, run = sorted(turns_of(trace), key=lambda turn: turn["name"])
    assert (add["name"], run["name"], run["args"]["from"]) == ("add", "run", here(-7))
    arrows = {(it["ph"], it["id"]): it for it in trace["traceEvents"] if it["ph"] in "sf"}
    (end,) = [it for (kind, _), it in arrows.items() if kind == "f" and it["ts"] == add["ts"]]
    start = arrows["s", end["id"]]
    assert (end["tid"], start["tid"], len(arrows)) == (add["tid"], run["tid"], 4)
    assert end["cat"] == start["cat"] == add["cat"]
    assert run["ts"] <= start["ts"] <= add["ts"] <= run["ts"] + run["dur"]
    names = {it["tid"]: it["args"]["name"] for it in trace["traceEvents"] if it["ph"] == "M"}
    assert names[run["tid"]].startswith("actorrt-py")


def test_a_trace_keeps_only_its_latest_turns(tmp_path):
    counter = Counter()
    actorrt.start_trace(tmp_path / "trace", max_turns=10)
    for _ in range(99):
        counter.tell.add(1)
    counter.tell.run(int)
    actorrt.wait_till_caught_up(counter)
    actorrt.stop_trace()
    trace = json.loads((tmp_path / "trace").read_text())
    assert [turn["name"] for turn in turns_of(trace)] == ["add"] * 9 + ["run"]
    assert trace["otherData"]["droppedTurns"] == 90


def test_a_trace_replaces_its_file_only_when_written_and_shows_a_stuck_turn(tmp_path):
    path, runner = tmp_path / "trace", Runner()
    path.write_text("earlier " * 1000)
    actorrt.start_trace(path)
    with held(runner):
        assert path.read_text().startswith("earlier")
        actorrt.stop_trace()
    (turn,) = turns_of(json.loads(path.read_text()))
    assert turn["args"]["unfinished"]


@pytest.mark.parametrize(("setting", "is_refused"), [(" Off", False), ("0", False), ("1", True)])
def test_a_switch_is_not_the_name_of_a_trace(tmp_path, monkeypatch, setting, is_refused):
    monkeypatch.chdir(tmp_path)
    source = "import actorrt; actorrt.Actor()"
    _, err = process.execute(sys.executable, "-c", source, ACTORRT_TRACE=setting)
    assert ("not the name of a file" in err, os.listdir()) == (is_refused, [])


def count_and_fork():
    Counter().add(1)
    if (child := os.fork()) == 0:
        Counter().run(int)
        sys.exit()
    os.waitpid(child, 0)


@pytest.mark.parametrize("name", ["trace.json", "no/trace.json"])
def test_the_environment_asks_for_a_trace(tmp_path, name):
    source = process.source_of_call(count_and_fork)
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", source]
    _, err = process.execute(*command, ACTORRT_TRACE=f" {tmp_path / name} ")
    if name == "trace.json":
        assert [it["name"] for it in turns_of(json.loads((tmp_path / name).read_text()))] == ["add"]
    else:
        assert "ACTORRT_TRACE is ignored: cannot write a trace to" in err


def backtraces_of(name):
    (entry,) = [it for it in json.loads(actorrt.dump("json"))["actors"] if it["name"] == name]
    return entry["backtraces"]


def test_a_dump_shows_where_a_busy_actor_is():
    busy, idle = actorrt.spawn(Runner, name="busy"), actorrt.spawn(Runner, name="idle")
    idle.run(int)
    with held(busy):
        (backtrace,) = backtraces_of("busy")
        assert backtraces_of("idle") == []
        assert "\n      return function(*args)\n" in actorrt.dump()
    assert backtrace.startswith("a call on thread 'actorrt-py")
    assert re.findall(r", in (\w+)", backtrace)[:2] == ["run", "hold"]


def test_a_dump_shows_each_blocked_call_of_a_reentrant_actor():
    runner, condition = actorrt.spawn(Runner, name="open", reentrant=True), actorrt.Condition()
    calls = [runner.ask.run(condition.wait) for _ in range(3)]
    runner.run(int)
    assert sum(", in run\n" in it for it in backtraces_of("open")) == 3
    condition.broadcast()
    actorrt.when_all(calls).result()


def test_a_dump_shows_where_async_calls_are_suspended_and_counts_the_alike():
    runner, condition = actorrt.spawn(AsyncRunner, name="waiter"), actorrt.Condition()

    async def wait_for_parcel():
        await condition.wait_async()

    calls = [runner.ask.run_async(wait_for_parcel) for _ in range(100)]
    runner.run_async(asyncio.sleep, 0)
    (backtrace,) = [it for it in backtraces_of("waiter") if "suspended" in it]
    assert backtrace.startswith("100 suspended call(s):")
    assert re.findall(r", in (\w+)", backtrace) == ["run_async", "wait_for_parcel"]
    condition.broadcast()
    actorrt.when_all(calls).result()


def test_a_dump_shows_a_constructor_and_an_async_call_that_take_it():
    class Slow(actorrt.Actor):
        def __init__(self, seen):
            seen += backtraces_of("Slow")

    async def look():
        return backtraces_of("AsyncRunner")

    Slow(seen := [])
    assert ", in __init__\n" in seen[0]
    (backtrace,) = AsyncRunner().run_async(look)
    assert re.findall(r", in (\w+)", backtrace)[:2] == ["run_async", "look"]


def test_a_dump_counts_the_waits_that_are_alike():
    runner, condition = actorrt.spawn(Runner, reentrant=True), actorrt.Condition()
    calls = [runner.ask.run(condition.wait) for _ in range(3)]
    runner.run(int)
    assert "  waits for a condition's signal, in 3 calls\n" in actorrt.dump()
    condition.broadcast()
    actorrt.when_all(calls).result()


def test_a_dump_does_not_keep_the_locals_of_the_call_that_takes_it():
    def look():
        local = set()
        actorrt.dump()
        return [weakref.ref(local)]

    gc.disable()
    try:
        assert Runner().run(look)[0]() is None
    finally:
        gc.enable()
