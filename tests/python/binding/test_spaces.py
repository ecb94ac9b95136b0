"""Tuple spaces: what they find, and that no way of giving up a wait loses a tuple."""

import asyncio
import collections
import contextlib
import copy
import dataclasses
import datetime
import math
import os
import pickle
import random
import signal
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import actorrt
import pytest
from actorrt import ANY, PileSpace, QueueSpace, RandomSpace, SequentialSpace, StackSpace
from process import HAS_GIL, isolated, load_plugin
from support import BRIEF, CHECKED, NEVER, PATIENCE, AsyncRunner, Runner, on_a_loop, wait_until
from test_fork import in_child
from test_interrupt import interrupted

pytestmark = CHECKED

STRATEGIES = [SequentialSpace, QueueSpace, StackSpace, PileSpace, RandomSpace]
each_strategy = pytest.mark.parametrize("cls", STRATEGIES)
FINDS = ["get", "getp", "get_all", "get_async", "query", "queryp", "query_all", "query_async"]


def holding(*fields, cls=SequentialSpace, **options):
    """A space with a tuple of one field for each of `fields`."""
    space = cls(**options)
    for field in fields:
        space.put(field)
    return space


def contents(space, template=ANY):
    return [field for (field,) in space.query_all(template)]


def matches(template, field):
    return holding(field).queryp(template) is not None


# Operations and strategies


@each_strategy
def test_a_query_leaves_the_tuple_and_a_get_takes_it(cls):
    space, milk = cls(), ("milk", 2)
    assert space.put(*milk) is None
    assert space.query("milk", int) == space.queryp(str, 2) == milk
    assert space.query_async(ANY, ANY).result(PATIENCE) == milk
    assert space.query_all(*milk) == [milk]
    assert space.get("milk", int) == milk
    for take, expected in [
        (space.getp, milk),
        (space.get_all, [milk]),
        (lambda *template: space.get_async(*template).result(PATIENCE), milk),
    ]:
        assert space.put_async(*milk).result(PATIENCE) is None
        assert len(space) == 1
        assert take("milk", int) == expected
        assert len(space) == 0


@each_strategy
def test_an_empty_space_is_true_and_misses(cls):
    space = cls()
    assert space
    assert isinstance(space, actorrt.Space)
    assert (space.getp(ANY), space.queryp(ANY)) == (None, None)
    assert (space.get_all(ANY), space.query_all(ANY)) == ([], [])


@pytest.mark.parametrize(
    ("cls", "first", "every"),
    [
        (SequentialSpace, 1, [1, 2, 3, 4]),
        (QueueSpace, 1, [1, 2]),
        (StackSpace, 4, [4, 3]),
        (PileSpace, 4, [4, 3, 2, 1]),
    ],
)
def test_each_strategy_has_its_order(cls, first, every):
    space = holding(1, 2, "between", 3, 4, cls=cls)
    assert space.queryp(int) == (first,)
    assert contents(space, int) == every
    assert space.get_all(int) == [(n,) for n in every]
    assert len(space) == 5 - len(every)


@pytest.mark.parametrize("cls", [QueueSpace, StackSpace])
def test_taking_the_head_serves_a_waiter_for_the_next(cls):
    space = holding(1, "between", 1, cls=cls)
    waiter = space.get_async(str)
    assert not waiter.done()
    assert space.get(int) == (1,)
    assert waiter.result(PATIENCE) == ("between",)


def test_a_seed_decides_what_a_random_space_finds():
    def order(seed):
        space = holding(*range(50), cls=RandomSpace, seed=seed)
        assert contents(space) == list(range(50))
        return tuple(space.get(int)[0] for _ in range(50))

    seeds = [0, 1, -1, 2**70 + 2]
    assert [order(seed) for seed in seeds] == [order(seed) for seed in seeds]
    assert len({order(seed) for seed in [*seeds, None, None]}) == 6
    assert sorted(order(0)) == list(range(50))


def test_a_random_space_is_uniform_over_unevenly_spread_matches():
    space = holding(0, 1, *["other"] * 200, 2, "other", 3, cls=RandomSpace, seed=1)
    counts = collections.Counter(space.query(int)[0] for _ in range(4000))
    assert all(850 < counts[n] < 1150 for n in range(4)), counts


@each_strategy
def test_random_operations_agree_with_a_list(cls):
    rng, space, model = random.Random(1), cls(), []
    values = [0, 1, 1.0, True, "1", b"1", None]

    def fits(template, row):
        return len(template) == len(row) and all(
            want is ANY or want is type(field) or repr(want) == repr(field)
            for want, field in zip(template, row, strict=True)
        )

    def visible(template):
        rows = model[::-1] if cls in (StackSpace, PileSpace) else model
        if cls in (QueueSpace, StackSpace):
            end = next((i for i, row in enumerate(rows) if not fits(template, row)), len(rows))
            return rows[:end]
        return [row for row in rows if fits(template, row)]

    for serial in range(1500):
        fields = rng.choices(values, k=rng.randint(1, 2))
        if rng.random() < 0.6:
            model.append((*fields, serial))
            space.put(*fields, serial)
            continue
        template = [*(rng.choice([it, it, type(it), ANY]) for it in fields), int]
        expected = visible(template)
        name = rng.choices(["getp", "queryp", "query_all", "get_all"], [8, 4, 4, 1])[0]
        found = getattr(space, name)(*template)
        if name.endswith("all"):
            assert found == expected
        else:
            assert found in ((expected if cls is RandomSpace else expected[:1]) or [None])
            found = [found]
        if name.startswith("get"):
            model = [row for row in model if row not in found]
        assert len(space) == len(model)


def test_a_put_serves_every_query_and_then_the_oldest_get():
    space = SequentialSpace()
    older, query, newer = space.get_async(ANY), space.query_async(int), space.get_async(1)
    last_query = space.query_async(1)
    space.put(1)
    assert [it.result(PATIENCE) for it in (older, query, last_query)] == [(1,)] * 3
    assert newer.cancel()
    assert len(space) == 0


# Matching


def test_only_a_template_of_the_same_length_matches():
    space = SequentialSpace()
    rows = [(), (1,), (1, 1), ((1, 1),), tuple(range(1024))]
    for row in rows:
        space.put(*row)
    assert space.get_all(ANY) == [(1,), ((1, 1),)]
    assert [space.get_all(*[ANY] * n) for n in (0, 2, 3, 1024)] == [[()], [(1, 1)], [], rows[-1:]]


# A large space answers from an index, which must agree with a scan.
@pytest.mark.parametrize("padding", [0, 100])
def test_values_of_different_types_differ(padding):
    values = [1, 1.0, True, 0, 0.0, False, None, "1", b"1", "", b"", [], {}, [1], [1.0], [True]]
    values += [-(2**63), 2**63 - 1, 2**53, 2**53 + 1, math.inf, math.nan, "a\0b", "a\0c", "é😀"]
    space = holding(*values, *(object() for _ in range(padding)))
    for value in values:
        assert repr(contents(space, value)) == repr([value])
        of_its_type = [it for it in values if type(it) is type(value)]
        assert repr(contents(space, type(value))) == repr(of_its_type)


@pytest.mark.parametrize("padding", [0, 100])
@pytest.mark.parametrize(
    ("template", "field"),
    [
        (0.0, -0.0),
        (math.nan, -math.nan),
        ([0.0, math.nan], [-0.0, -math.nan]),
        ([1, (2,)], (1, [2])),
        ({"a": 1, "b": [2]}, {"b": (2,), "a": 1}),
        (list, ()),
        (tuple, []),
    ],
)
def test_what_is_equal_matches_and_comes_back_as_it_was_put(template, field, padding):
    space = holding(*range(padding), field)
    assert repr(space.getp(template)) == repr((field,))


def test_a_stored_tuple_is_a_copy():
    data = bytearray(b"x")
    field = {"list": [1, (2, [3])], "data": data}
    space = holding(field)
    field["list"][1][1].append(4)
    data[0] = 0
    space.query(dict)[0]["list"].clear()
    assert repr(contents(space)) == "[{'list': [1, (2, [3])], 'data': b'x'}]"


def test_a_bytearray_is_bytes():
    assert matches(bytearray, b"x")
    assert matches(bytearray(b"x"), b"x")
    assert matches(bytes, bytearray(b"x"))


@dataclasses.dataclass
class Job:
    number: int


def test_two_classes_of_one_name_differ():
    first, second = (type("Same", (), {}) for _ in range(2))
    assert matches(first, first())
    assert not matches(first, second())


def test_a_class_that_is_put_is_an_object():
    space = holding(int)
    assert space.queryp(int) is None
    assert space.get(type) == (int,)


def test_proxies_and_spaces_are_references():
    actor, other, inner = Runner(), Runner(), StackSpace()
    space = holding(other, actor, StackSpace(), inner, 1)
    assert contents(space, actor) == [actor]
    assert space.query(actor)[0].run(abs, -1) == 1
    (found,) = contents(space, inner)
    assert type(found) is StackSpace
    found.put("shared")
    assert contents(inner) == ["shared"]


def test_an_actor_that_puts_itself_puts_its_proxy():
    class Announcer(actorrt.Actor):
        def announce(self, space):
            space.put(self)

    space, actor = SequentialSpace(), Announcer()
    actor.announce(space)
    assert type(space.query(actor)[0]) is type(actor)


def test_an_object_lives_as_long_as_a_space_holds_it():
    space = holding(Job(1), Job(2))
    taken, left = map(weakref.ref, contents(space))
    assert space.get(Job) == (Job(1),)
    wait_until(lambda: taken() is None)
    assert left() == Job(2)
    del space
    wait_until(lambda: left() is None)


def test_a_finalizer_may_use_the_space_that_let_its_object_go():
    space, job = SequentialSpace(), Job(1)
    weakref.finalize(job, space.put, "finalized")
    space.put(job)
    del job
    space.get(Job)
    assert space.get(str, timeout=PATIENCE) == ("finalized",)


# Capacity, timeouts and closing


@each_strategy
def test_puts_wait_for_room_oldest_first(cls):
    space = holding(0, cls=cls, capacity=1)
    puts = [space.put_async(n) for n in (1, 2, 3)]
    assert not any(put.done() for put in puts)
    assert puts[1].cancel()
    del puts
    assert [space.get(int, timeout=PATIENCE) for _ in range(3)] == [(0,), (1,), (3,)]
    assert len(space) == 0


@pytest.mark.parametrize("capacity", [None, 0])
def test_no_capacity_is_no_bound(capacity):
    assert len(holding(*range(100), capacity=capacity)) == 100


@pytest.mark.parametrize("timeout", [0, -1, BRIEF, datetime.timedelta(seconds=BRIEF)])
@pytest.mark.parametrize("name", ["put", "get", "query"])
def test_a_timeout_changes_nothing(name, timeout):
    space = holding("full", capacity=1)
    with pytest.raises(actorrt.Timeout, match=r"stayed full|no tuple matched"):
        getattr(space, name)(1, timeout=timeout)
    future = getattr(space, f"{name}_async")(1, timeout=timeout)
    assert isinstance(future.exception(PATIENCE), actorrt.Timeout)
    assert space.get(str, timeout=timeout) == ("full",)
    space.put(1, timeout=timeout)
    assert contents(space) == [1]


def test_closing_ends_every_wait_and_keeps_the_tuples():
    space = holding(1, 2, capacity=2)
    with ThreadPoolExecutor(3) as pool:
        calls = (space.put, space.get, space.query)
        waits = [pool.submit(call, "x", timeout=PATIENCE) for call in calls]
        waits += [space.put_async("x"), space.get_async("x"), space.query_async("x")]
        space.close()
        assert [type(wait.exception(PATIENCE)) for wait in waits] == [actorrt.Closed] * 6
    space.close()
    assert space.query(int) == space.get(int) == (1,)
    assert space.get_async(int).result(PATIENCE) == (2,)
    assert space.getp(int) is None
    for call in calls:
        with pytest.raises(actorrt.Closed, match="the space is closed"):
            call(1)


# Futures and asyncio


def test_a_cancelled_get_takes_nothing():
    space = SequentialSpace()
    future = space.get_async(int)
    assert future.cancel()
    space.put(1)
    assert future.cancelled()
    assert contents(space) == [1]


def test_a_get_that_is_dropped_unread_gives_its_tuple_back():
    space = holding(1, 2, capacity=2)
    future = space.get_async(int)
    assert future.done()
    space.put(3)
    space.close()
    del future
    assert contents(space) == [1, 2, 3]


def test_the_loser_of_when_any_takes_nothing():
    space = SequentialSpace()
    gets = [space.get_async(int), space.get_async(str)]
    first = actorrt.when_any(gets)
    space.put("won")
    space.put(1)
    assert gets[first.result(PATIENCE)].result() == ("won",)
    del gets, first
    wait_until(lambda: contents(space) == [1])


async def awaiting(future):
    """A task that has begun to await `future`."""
    task = asyncio.ensure_future(future)
    await asyncio.sleep(0)
    return task


@on_a_loop
async def test_coroutines_hand_over_through_a_full_space():
    space = QueueSpace(1)

    async def produce():
        for n in range(20):
            await space.put_async(n)

    async def consume():
        return [(await space.query_async(int), await space.get_async(int)) for _ in range(20)]

    assert (await asyncio.gather(consume(), produce()))[0] == [((n,), (n,)) for n in range(20)]


@pytest.mark.parametrize("is_served", [False, True])
@on_a_loop
async def test_a_cancelled_task_takes_nothing(is_served):
    space = SequentialSpace()
    future = space.get_async(int)
    task = await awaiting(future)
    if is_served:
        space.put(1)
        assert future.done()
    task.cancel()
    await asyncio.wait([task])
    if not is_served:
        space.put(1)
    assert task.cancelled()
    assert contents(space) == [1]


@on_a_loop
async def test_wait_for_that_times_out_takes_and_adds_nothing():
    space = holding("full", capacity=1)
    with pytest.raises(asyncio.TimeoutError) as get:
        await asyncio.wait_for(space.get_async(int), BRIEF)
    with pytest.raises(asyncio.TimeoutError) as put:
        await asyncio.wait_for(space.put_async("late"), BRIEF)
    space.get("full")
    space.put(1, timeout=0)
    assert contents(space) == [1]
    del get, put  # Until here, their tracebacks kept the futures alive.


@on_a_loop
async def test_the_losers_of_asyncio_wait_take_nothing():
    space = SequentialSpace()
    tasks = [await awaiting(space.get_async(formal)) for formal in (int, str, float)]
    space.put(1)
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    space.put("served")
    for task in pending:
        task.cancel()
    await asyncio.wait(pending)
    space.put(0.5)
    assert [task.result() for task in done] == [(1,)]
    assert contents(space) == ["served", 0.5]


def start_getting(actor, space):
    """Returns the call once it awaits an integer."""
    call = actor.ask.run_async(space.get_async, int)
    assert actor.run(call.done) is False
    return call


def test_an_async_actor_takes_calls_while_it_awaits():
    space, actor = SequentialSpace(), AsyncRunner()
    call = start_getting(actor, space)
    actor.run(space.put, 1)
    assert call.result(PATIENCE) == (1,)


@pytest.mark.parametrize("end", [actorrt.stop, actorrt.kill])
def test_an_async_actor_that_is_ended_while_it_awaits_takes_nothing(end):
    space, actor = SequentialSpace(), AsyncRunner()
    call = start_getting(actor, space)
    end(actor)
    assert isinstance(call.exception(PATIENCE), actorrt.Closed)
    space.put(1)
    assert space.getp(int) == (1,)


def test_a_cancelled_call_of_an_async_actor_takes_nothing():
    space, actor = SequentialSpace(), AsyncRunner()
    call = start_getting(actor, space)
    assert call.cancel()
    space.put(1)
    assert space.get(int, timeout=PATIENCE) == (1,)


def test_a_reentrant_actor_takes_calls_while_it_blocks():
    space, actor = SequentialSpace(), actorrt.spawn(Runner, reentrant=True)
    call = actor.ask.run(lambda: space.get(int, timeout=PATIENCE))
    actor.run(space.put, 1)
    assert call.result(PATIENCE) == (1,)


def test_a_reentrant_actor_that_is_stopped_while_it_blocks_takes_nothing():
    space, actor = SequentialSpace(), actorrt.spawn(Runner, reentrant=True)
    call = actor.ask.run(space.get, int)
    assert actor.run(call.done) is False
    actorrt.stop(actor)
    assert isinstance(call.exception(PATIENCE), actorrt.Closed)
    space.put(1)
    assert contents(space) == [1]


@each_strategy
def test_racing_consumers_take_each_tuple_once(cls):
    space, count = cls(4), 100

    def produce(producer):
        for n in range(count):
            space.put(producer, n, timeout=PATIENCE)

    def by_timeout():
        return space.get(int, int, timeout=1e-4)

    def by_cancel():
        future = space.get_async(int, int)
        return None if future.cancel() else future.result(PATIENCE)

    def by_future_timeout():
        return space.get_async(int, int, timeout=1e-4).result(PATIENCE)

    def consume(seed):
        rng, taken = random.Random(seed), []
        with contextlib.suppress(actorrt.Closed):
            while True:
                with contextlib.suppress(actorrt.Timeout):
                    taken.append(rng.choice([by_timeout, by_cancel, by_future_timeout])())
        return filter(None, taken)

    with ThreadPoolExecutor(16) as pool:
        consumers = pool.map(consume, range(8))
        with contextlib.closing(space):
            list(pool.map(produce, range(8)))
        taken = sorted(row for rows in consumers for row in rows)
    assert taken == [(producer, n) for producer in range(8) for n in range(count)]


@on_a_loop
async def test_racing_wait_for_takes_each_tuple_once():
    space, taken, rng = QueueSpace(), [], random.Random(1)

    async def produce():
        with contextlib.closing(space):
            for n in range(500):
                space.put(n)
                for _ in range(rng.randrange(6)):
                    await asyncio.sleep(0)

    async def consume(timeout):
        with contextlib.suppress(actorrt.Closed):
            while True:
                with contextlib.suppress(asyncio.TimeoutError):
                    taken.extend(await asyncio.wait_for(space.get_async(int), timeout))

    await asyncio.gather(produce(), *map(consume, [1e-6, 1e-5, 1e-4, 1e-3]))
    assert sorted(taken + contents(space)) == list(range(500))


# Ctrl-C and fork


@pytest.mark.parametrize("name", ["put", "get", "query"])
@isolated
def test_ctrl_c_ends_a_wait_and_changes_nothing(name):
    space = holding("full", capacity=1)
    with interrupted():
        getattr(space, name)(1)
    assert space.get(ANY) == ("full",)
    space.put(1, timeout=0)
    assert contents(space) == [1]


@isolated
def test_a_tuple_that_comes_while_ctrl_c_is_handled_stays():
    space = SequentialSpace()
    with interrupted(lambda: space.put(1)):
        space.get(int)
    assert contents(space) == [1]


@pytest.mark.skipif(not HAS_GIL, reason="the GIL orders its steps")
@isolated
def test_a_tuple_that_comes_just_after_ctrl_c_stays():
    space, is_waiting = SequentialSpace(), threading.Event()

    def press_and_put():
        is_waiting.wait()
        signal.raise_signal(signal.SIGINT)
        space.put(1)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setswitchinterval(NEVER)  # The thread runs only once the get lets go of the GIL.
    thread = threading.Thread(target=press_and_put)
    thread.start()
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        is_waiting.set()
        space.get(int)
    thread.join()
    assert contents(space) == [1]


@isolated
def test_a_forked_child_cannot_use_its_parents_spaces():
    space = holding(1)
    waiting = space.get_async(str, timeout=NEVER)
    actorrt.register_space("parent's", space)

    def child():
        for name in [*FINDS, "put", "put_async"]:
            with pytest.raises(actorrt.Inherited):
                getattr(space, name)(1)
        for call in (space.close, space.__len__, waiting.result):
            with pytest.raises(actorrt.Inherited):
                call()
        with pytest.raises(actorrt.NotFound):
            actorrt.lookup_space("parent's")
        assert holding(os.getpid()).get(int) == (os.getpid(),)

    in_child(child)
    space.put("later")
    assert waiting.result(PATIENCE) == ("later",)
    assert contents(space) == [1]


# Bad input


def holds_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ([2**63], actorrt.InvalidArgument, "64 signed bits"),
        ([{"deep": [-(2**63) - 1]}], actorrt.InvalidArgument, "64 signed bits"),
        ([0] * 1025, actorrt.InvalidArgument, "limit of 1024"),
        ([holds_itself()], actorrt.InvalidArgument, "64 deep"),
        ([[ANY]], actorrt.InvalidArgument, "whole field"),
        ([{math.nan: 1, -math.nan: 2}], actorrt.InvalidArgument, "key"),
        (["\ud800"], UnicodeEncodeError, "surrogates"),
    ],
)
def test_a_bad_field_is_refused_at_once(fields, error, message):
    space = holding(1)
    for name in [*FINDS, "put", "put_async"]:
        with pytest.raises(error, match=message):
            getattr(space, name)(*fields)
    assert len(space) == 1


def test_the_wildcard_cannot_be_put():
    with pytest.raises(actorrt.InvalidArgument, match="template"):
        SequentialSpace().put(ANY)


@pytest.mark.parametrize(("timeout", "error"), [("1", TypeError), (math.nan, ValueError)])
def test_a_bad_timeout_is_refused_even_if_there_is_no_wait(timeout, error):
    space = holding(1)
    for call in (space.put, space.put_async, space.get, space.get_async, space.query):
        with pytest.raises(error, match="duration"):
            call(1, timeout=timeout)
    assert contents(space) == [1]


@each_strategy
def test_a_bad_capacity_is_refused(cls):
    for capacity, error in [(-1, actorrt.InvalidArgument), (2**64, ValueError), (1.5, TypeError)]:
        with pytest.raises(error, match="capacity"):
            cls(capacity)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_space_cannot_be_copied(duplicate):
    with pytest.raises(TypeError, match="one process"):
        duplicate(SequentialSpace())


# Names, and C++


@each_strategy
def test_a_name_keeps_the_last_space_to_be_given_it(cls):
    actorrt.register_space("kept", holding("replaced"))
    actorrt.register_space("kept", holding(1, cls=cls))
    space, again = (actorrt.lookup_space("kept") for _ in range(2))
    with pytest.raises(actorrt.NotFound):
        actorrt.lookup("kept")
    actorrt.unregister_space("kept")
    assert type(space) is cls
    assert len({space, again, cls()}) == 2
    assert contents(space) == [1]
    for call in (actorrt.lookup_space, actorrt.unregister_space):
        with pytest.raises(actorrt.NotFound, match="kept"):
            call("kept")


def start_native():
    load_plugin().register_native()
    return actorrt.lookup("native")


@isolated
def test_cpp_fills_a_named_space_that_python_drains():
    space, jobs = QueueSpace(4), []
    actorrt.register_space("jobs", space)
    filled = start_native().ask.fill("jobs", 500)
    with contextlib.suppress(actorrt.Closed):
        while True:
            jobs.append(space.get("job", int, timeout=PATIENCE))
    assert filled.result(PATIENCE) is None
    assert jobs == [("job", n) for n in range(500)]


@isolated
def test_python_fills_a_named_space_that_cpp_drains():
    space = QueueSpace(4)
    actorrt.register_space("jobs", space)
    drained = start_native().ask.drain("jobs", 500)
    for n in range(500):
        space.put("job", n, timeout=PATIENCE)
    assert drained.result(PATIENCE) == list(range(500))


@isolated
def test_a_space_that_cpp_made_has_its_class_in_python():
    native = start_native()
    native.open_stack("jobs")
    native.fill("jobs", 2)
    space = actorrt.lookup_space("jobs")
    assert type(space) is StackSpace
    assert space.get_all("job", int) == [("job", 1), ("job", 0)]


@isolated
def test_fields_match_across_languages():
    native, space = start_native(), SequentialSpace()
    for field in [*native.sample(), native, QueueSpace(), native.seal(1)]:
        native.put(space, field)
        assert space.getp(field) is not None
        space.put(field)
        assert len(native.take(space, field)) == 1
    assert len(space) == 0


@isolated
def test_an_object_keeps_its_identity_and_class_through_cpp():
    job, target = Job(1), SequentialSpace()
    start_native().move(holding(job), target)
    assert target.getp(Job)[0] is job
