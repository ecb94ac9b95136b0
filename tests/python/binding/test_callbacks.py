"""`self.method` in the hands of another actor."""

import asyncio
import contextlib
import dataclasses
import functools
import gc
import inspect
import sqlite3
import sys
import threading
import time
import traceback
import weakref

import actorrt
import pytest
from support import BRIEF, CHECKED, PATIENCE, AsyncRunner, Runner, held, wait_until

pytestmark = CHECKED


def plainly_decorated(method):
    def wrapper(self):
        return method(self)

    return wrapper


class AsPartial:
    def __init__(self, function):
        self.function = function

    def __call__(self, instance):
        return self.function(instance)

    def __get__(self, instance, owner):
        return self if instance is None else functools.partial(self, instance)


class Mixin:
    def inherited(self):
        return actorrt.current()


class Owner(Mixin, Runner):
    def inside(self, function):
        return function(self)

    def who(self):
        return actorrt.current()

    def _private(self):
        return actorrt.current()

    def fail(self):
        raise ValueError("from the owner")

    @plainly_decorated
    def decorated(self):
        return actorrt.current()

    @AsPartial
    def described(self):
        return actorrt.current()

    partial = functools.partialmethod(inside, lambda _: actorrt.current())

    @property
    def runner(self):
        return actorrt.current()

    def __add__(self, _):
        return actorrt.current()

    def rows(self):
        yield actorrt.current()


def leak(owner):
    """Return the instance, as it would be found in a container."""
    return owner.inside(lambda self: [self])[0]


def call_first(container):
    return container[0]()


def test_a_callback_loses_no_update():
    class Tally(actorrt.Actor):
        n = 0

        def count(self):
            n = self.n
            time.sleep(0.0001)
            self.n = n + 1
            return self.n

        def start(self, source):
            return source.ask.run(lambda: [self.count() for _ in range(100)])

    tally = Tally()
    done = tally.ask.start(Runner())
    for _ in range(100):
        tally.tell.count()
    done.result()
    assert tally.count() == 201


@pytest.mark.parametrize(
    "use",
    [
        lambda it: it.who(),
        lambda it: it._private(),
        lambda it: it.decorated(),
        lambda it: it.described(),
        lambda it: it.partial(),
        lambda it: it.inherited(),
        lambda it: it.runner,
        lambda it: it + 1,
        lambda it: Owner.who(it),
        lambda it: next(it.rows()),
    ],
)
def test_every_kind_of_method_runs_in_its_owner(use):
    owner = Owner()
    assert Runner().run(lambda found: use(found[0]), [leak(owner)]) is owner


def test_it_waits_its_turn_in_the_mailbox():
    owner, other = Owner(), Runner()
    instance = leak(owner)
    with held(owner):
        answer = other.ask.run(call_first, [instance.who])
        wait_until(lambda: actorrt.event_count(owner) == 2)
        assert not answer.done()
    assert answer.result() is owner


@pytest.mark.parametrize("options", [{}, {"dedicated": True}, {"reentrant": True}])
def test_it_runs_while_its_owner_is_blocked_on_the_caller(options):
    owner, middle, last = actorrt.spawn(Owner, **options), Runner(), Runner()
    assert owner.inside(lambda self: last.run(self.who)) is owner
    assert owner.inside(lambda self: middle.run(last.run, call_first, [self.who])) is owner


def test_it_runs_if_its_owner_blocks_only_afterwards():
    owner, other = Owner(), Runner()

    def ask_then_wait(self):
        answer = other.ask.run(self.who)
        wait_until(lambda: actorrt.event_count(self) == 2)
        return answer.result()

    assert owner.inside(ask_then_wait) is owner


def test_two_actors_may_call_each_other_back_and_forth():
    class Player(actorrt.Actor):
        def hit(self, back, count):
            return 0 if count == 0 else 1 + back(self.hit, count - 1)

        def serve(self):
            return self.hit

    assert Player().hit(Player().serve(), 20) == 20


def test_the_owners_timeout_does_not_let_it_run_beside_its_callback():
    class Slow(actorrt.Actor):
        def __init__(self):
            self.events = []

        def slow(self):
            time.sleep(5 * BRIEF)
            self.events.append("callback")

        def go(self, other):
            answer = other.ask.run(self.slow)
            wait_until(lambda: actorrt.event_count(self) == 2)
            with contextlib.suppress(actorrt.Timeout):
                answer.result(BRIEF)
            return [*self.events, "owner"]

    assert Slow().go(Runner()) == ["callback", "owner"]


def test_a_dedicated_owner_runs_it_on_its_own_thread():
    class Store(actorrt.Actor, dedicated=True):
        def __init__(self, source):
            self.db = sqlite3.connect(":memory:")
            self.first = source.run(self.query)

        def query(self):
            return self.db.execute("select 1").fetchone()

        def result(self):
            return self.first

        def on_stop(self):
            self.db.close()

    assert Store(Runner()).result() == (1,)


def test_a_constructor_may_call_its_creator_back():
    class Child(actorrt.Actor):
        def __init__(self, callback, seen):
            seen.append(callback())

    owner, seen = Owner(), []
    owner.inside(lambda self: Child(self.who, seen))
    assert seen.pop() is owner


def test_a_stop_hook_may_be_called_back():
    other, seen = Runner(), []

    class Saver(actorrt.Actor):
        def save(self):
            seen.append(actorrt.current() == self)

        def on_stop(self):
            other.run(self.save)

    actorrt.stop(Saver()).result()
    assert seen == [True]


@pytest.mark.parametrize("executor", ["loop", "thread"])
def test_actors_that_share_a_thread_may_call_each_other_back(executor):
    class AsyncOwner(Owner, AsyncRunner):
        pass

    if executor == "loop":
        owner, other = AsyncOwner(), AsyncRunner()
    else:
        thread = actorrt.Executor.dedicated()
        owner, other = (actorrt.spawn(cls, executor=thread) for cls in (Owner, Runner))
    assert other.run(call_first, [leak(owner).who]) is owner


def test_it_does_not_enter_a_suspended_exclusive_section():
    class Locked(Owner, AsyncRunner):
        async def within_section(self, other):
            with actorrt.exclusive():
                return await other.ask.run(self.who)

    for other in (Runner(), AsyncRunner()):
        with pytest.raises(actorrt.Deadlock):
            Locked().within_section(other)


def test_an_async_callback_is_awaited_as_a_call_of_its_owner():
    class Fetcher(Owner):
        async def fetch(self):
            await asyncio.sleep(0)
            return actorrt.current()

        async def pass_coroutine(self, other):
            return await other.run_async(lambda it: it, self.fetch())

    async def in_a_task(callbacks):
        async def call():
            return await callbacks[0]()

        return [await callbacks[0](), *await asyncio.gather(call())]

    owner, other = Fetcher(), AsyncRunner()
    assert other.run_async(in_a_task, [leak(owner).fetch]) == [owner, owner]
    assert owner.pass_coroutine(other) is owner


def test_an_actors_own_tasks_call_it_directly():
    class Poller(actorrt.Actor):
        def start(self):
            self.task = asyncio.get_running_loop().create_task(self._poll())

        async def _poll(self):
            return self._who()

        def _who(self):
            return actorrt.current()

        async def result(self):
            return await self.task

    poller = Poller()
    AsyncRunner().run_async(poller.ask.start)
    assert poller.result() is None


def test_a_pool_and_a_thread_run_it_themselves():
    class Offloader(Owner):
        async def in_thread(self):
            return await asyncio.to_thread(self.who)

    assert Offloader().in_thread() is None
    with actorrt.ThreadPool() as pool:
        assert Owner().inside(lambda self: pool.submit(self.who).result()) is None
        assert Owner().inside(lambda self: pool.submit(lambda it: it(), self.who).result()) is None


def test_its_exception_reaches_the_caller():
    with pytest.raises(ValueError, match="from the owner"):
        Owner().inside(lambda self: Runner().run(self.fail))


def test_a_callback_keeps_its_actor_alive_and_can_be_found_again():
    owner = Owner()
    callback, alive = owner.inside(lambda self: self.who), weakref.ref(owner)
    assert callback == owner.inside(lambda self: self.who)
    assert inspect.ismethod(callback)
    weak = weakref.WeakMethod(callback)
    del owner
    gc.collect()
    assert callback() is weak()() is alive()


def test_an_instance_that_has_outlived_its_actor_still_runs_one_call_at_a_time():
    owner = Owner()
    found, ended = [leak(owner)], actorrt.monitor(owner)
    del owner
    ended.result(PATIENCE)
    assert Runner().run(lambda: found[0].who() == found[0])


def test_a_stopped_owner_refuses_it():
    owner = Owner()
    callbacks = [leak(owner).who]
    actorrt.stop(owner).result()
    with pytest.raises(actorrt.Closed, match="stopped"):
        Runner().run(call_first, callbacks)


def test_a_finalizer_calls_its_own_methods_wherever_it_runs():
    closed = threading.Event()

    class Closer(Owner):
        def __del__(self):
            self.close()

        def close(self):
            closed.set()

    owner = Closer()
    found = [leak(owner)]
    actorrt.stop(owner).result()
    Runner().run(found.clear)
    assert closed.wait(PATIENCE)


def test_self_equals_its_proxy():
    @dataclasses.dataclass
    class Record(Owner):
        key: int = 0

    owner, other = Owner(), Owner()
    assert owner.inside(lambda self: (self == owner, owner == self, self in {owner})) == (True,) * 3
    assert owner.inside(lambda self: (self != owner, self == other)) == (False, False)
    assert Record().inside(lambda self: self == actorrt.current())


def test_a_guarded_method_passes_for_its_function():
    with pytest.raises(ValueError, match="from the owner") as raised:
        Owner().inside(lambda self: self.fail())
    names = [frame.name for frame in traceback.extract_tb(raised.tb)]
    assert names[-3:] == ["inside", "<lambda>", "fail"]
    assert inspect.isfunction(Owner.who)
    assert inspect.getsource(Owner.who).lstrip().startswith("def who")
    assert Owner.who(object()) is None
    assert "inherited" in vars(Mixin)
    assert type(vars(Mixin)["inherited"]) is type(leak)


def test_a_mixins_method_can_still_be_overridden_further_down():
    class Other(Mixin):
        def inherited(self):
            return "other"

    class Diamond(Owner, Other):
        def inherited(self):
            return super().inherited()

    Owner()
    assert Diamond().inherited() == "other"


@pytest.mark.skipif(sys.version_info < (3, 11), reason="every call takes the C stack there")
def test_a_method_recurses_as_deep_as_any_other():
    class Walking:
        def inherited(self, left):
            return left and 1 + self.inherited(left - 1)

    class Walker(Walking, actorrt.Actor):
        def depth(self, left):
            return left and 1 + self.depth(left - 1)

        def by_class(self, left):
            return left and 1 + Walker.by_class(self, left - 1)

    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(101_000)
    try:
        walker = Walker()
        for method in (walker.depth, walker.inherited, walker.by_class):
            assert method(100_000) == 100_000
    finally:
        sys.setrecursionlimit(limit)


def test_an_async_stop_hook_may_be_called_back():
    other, seen = Runner(), []

    class Saver(Owner):
        async def on_stop(self):
            seen.append(await other.ask.run(self.who) == self)

    actorrt.stop(Saver()).result()
    assert seen == [True]


def test_one_that_answers_later_outlasts_the_wait_that_it_ran_in():
    began, late = actorrt.Promise(), actorrt.Promise()

    class Later(Owner):
        def later(self):
            began.set_result(None)
            return late.future

        def go(self, other):
            answer = other.ask.run(self.later)
            while not began.future.done():
                with contextlib.suppress(actorrt.Timeout):
                    answer.result(BRIEF)
            return [answer]

    owner = Later()
    (answer,) = owner.go(Runner())
    actorrt.wait_till_caught_up(owner)
    late.set_result("late")
    assert answer.result() == "late"


class Constructed(actorrt.Actor):
    def __init__(self, callback):
        callback()


def test_a_constructor_in_a_pools_task_may_call_back_whoever_waits_for_that():
    with actorrt.ThreadPool() as pool:
        Owner().inside(lambda self: pool.submit(lambda: Constructed(self.who)).result(PATIENCE))


def test_a_reentrant_owner_takes_calls_while_a_nested_callback_waits():
    class Reentrant(Owner, reentrant=True):
        def ask_around(self):
            assert Runner().run(lambda it: it.who(), self) == self

    Reentrant().inside(lambda self: Constructed(self.ask_around))


def test_a_plain_method_may_start_a_task_for_an_async_callback():
    class Listener(Owner):
        async def hear(self):
            return actorrt.current()

    listener, emitter = Listener(), AsyncRunner()
    task = emitter.run(lambda it: [asyncio.create_task(it[0]())], [leak(listener).hear])
    assert emitter.run_async(task.pop) is listener


def test_a_weak_method_of_a_mixin_lasts():
    owner = Owner()
    assert owner.inside(lambda self: weakref.WeakMethod(self.inherited)()()) is owner


def test_a_method_that_super_gives_is_guarded_as_it_leaves():
    owner = Owner()
    assert owner.inside(lambda self: Runner().run(super(Owner, self).inherited)) is owner


def test_the_main_thread_does_not_run_it_either():
    owner = Owner()
    instance = leak(owner)
    assert instance.who() is owner
    actorrt.stop(owner).result()
    assert instance.who() is None


def test_it_runs_while_its_owner_waits_for_the_first_of_several():
    def race(self):
        answer = Runner().ask.run(self.who)
        timeout = actorrt.delay(PATIENCE)
        return actorrt.when_any([answer, timeout]).result()

    assert Owner().inside(race) == 0


def test_one_that_is_stuck_behind_an_unknown_wait_is_logged(log):
    owner, go = actorrt.spawn(Owner, name="sleeper"), actorrt.Promise()
    callbacks = [leak(owner).who]
    owner.tell.run(go.future.result)
    answer = Runner().ask.run(call_first, callbacks)
    assert 'for actor "sleeper", which is waiting for a promise' in log.take(
        "a callback has waited"
    )
    go.set_result(None)
    assert answer.result() is owner
