"""Decorated and mocked methods behave as plain ones."""

import asyncio
import functools
from unittest import mock

import actorrt
import pytest
from support import CHECKED, on_a_loop

pytestmark = CHECKED


def wrapped(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def bare(function):
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def awaiting(function):
    @functools.wraps(function)
    async def wrapper(*args, **kwargs):
        await asyncio.sleep(0)
        result = function(*args, **kwargs)
        return await result if asyncio.iscoroutine(result) else result

    return wrapper


def class_with(decorator, is_async):
    class Plain(actorrt.Actor, on_error="stop"):
        @decorator
        def halve(self, n):
            return self.halve() if n is None else n / 2

    class Async(actorrt.Actor, on_error="stop"):
        @decorator
        async def halve(self, n):
            return await self.halve() if n is None else n / 2

    return Async if is_async else Plain


every_decorator = pytest.mark.parametrize("decorator", [wrapped, bare, awaiting])


@every_decorator
@pytest.mark.parametrize("is_async", [False, True])
def test_wrong_arguments_do_the_actor_no_harm(decorator, is_async, log):
    actor = class_with(decorator, is_async)()
    for args, kwargs in [((), {}), ((1, 2), {}), ((1,), {"n": 1}), ((), {"m": 1})]:
        with pytest.raises(TypeError, match="halve"):
            actor.halve(*args, **kwargs)
    actor.tell.halve()
    log.take("missing 1 required")
    assert actor.halve(4) == 2


@every_decorator
@pytest.mark.parametrize("argument", ["text", None])
def test_a_type_error_of_the_methods_own_still_crashes_it(decorator, argument, log):
    log.allow("crashed")
    actor = class_with(decorator, is_async=True)()
    with pytest.raises(TypeError):
        actor.halve(argument)
    with pytest.raises(TypeError):
        actorrt.monitor(actor).result()


@every_decorator
@on_a_loop
async def test_a_decorated_async_method_can_be_awaited(decorator):
    assert await class_with(decorator, is_async=True)().halve(4) == 2


def test_a_cache_keeps_its_own_functions():
    class Squarer(actorrt.Actor):
        @functools.lru_cache  # noqa: B019
        def square(self, n):
            return n * n

        def hits(self):
            return self.square.cache_info().hits

    squarer = Squarer()
    assert (squarer.square(2), squarer.square(2), squarer.hits()) == (4, 4, 1)
    Squarer.square.cache_clear()


def new_client_class():
    class Fetching:
        async def inherited(self):
            return "real"

    class Client(Fetching, actorrt.Actor):
        async def fetch(self):
            return "real"

    return Client


@pytest.mark.parametrize("name", ["fetch", "inherited"])
@pytest.mark.parametrize("was_used", [False, True])
@pytest.mark.parametrize("options", [{}, {"autospec": True}, {"new_callable": mock.Mock}])
def test_a_patch_holds_for_as_long_as_it_is_in_force(name, was_used, options):
    cls = new_client_class()
    earlier = cls() if was_used else None
    with mock.patch.object(cls, name, return_value="fake", **options) as fake:
        assert isinstance(fake, mock.AsyncMock) == (not options)
        during = cls()
        assert getattr(during, name)() == getattr(earlier or during, name)() == "fake"
        assert getattr(cls, name).call_count == 2
    assert getattr(during, name)() == getattr(cls(), name)() == "real"


def test_a_patched_hook_counts_only_while_it_is_there():
    class Plain(actorrt.Actor):
        def ping(self):
            pass

    Plain()
    with mock.patch.object(Plain, "after_event") as after_event:
        actor = Plain()
        actor.ping()
        actorrt.stop(actor).result()
    assert after_event.called


def test_a_method_that_is_added_later_is_offered():
    class Growing(actorrt.Actor):
        made = 0

        def __init__(self):
            Growing.made += 1

    Growing()
    Growing.added = lambda self: self.made
    assert Growing().added() == 2


def test_a_property_can_be_mocked():
    class Gauge(actorrt.Actor):
        @property
        def level(self):
            return 1

    with mock.patch.object(Gauge, "level", new_callable=mock.PropertyMock, return_value=5):
        gauge = Gauge()
        assert gauge.level == 5
    assert gauge.level == 1
    with pytest.raises(AttributeError, match="patch the class"), mock.patch.object(gauge, "level"):
        pass
