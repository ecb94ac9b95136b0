"""Python and the C++ actor of plugin.cpp call each other."""

import asyncio
import enum
import logging
import math
import queue
import re
import sys
import weakref
from pathlib import Path

import actorrt
import pytest
from process import PATIENCE, eventually, isolated, load_plugin, output_of

each_class = pytest.mark.parametrize("cls", ["Python", "AsyncPython"])
SAMPLE = [None, True, -7, 0.5, "é", b"\xff", {"one": 1}]
VALUES = [*SAMPLE, -(2**63), 2**63 - 1, math.inf, "", "a\0b", b"", [], {}, [[{1: [None]}]]]


class Python(actorrt.Actor):
    def echo(self, value):
        return value

    def run(self, function):
        return function(self)

    def fail(self, message):
        raise KeyError(message)

    def me(self, _):
        return self

    def take(self, _):
        return actorrt.receive(timeout=PATIENCE)

    def nullary(self):
        pass

    def _private(self, _):
        pass

    def caught_exception(self, exception):
        pass


class AsyncPython(Python):
    async def echo(self, value):
        await asyncio.sleep(0)
        return value

    async def fail(self, message):
        await asyncio.sleep(0)
        raise KeyError(message)

    async def me(self, _):
        return self

    async def take(self, _):
        return await actorrt.receive_async(timeout=PATIENCE)


def start(cls="Python", **options):
    load_plugin().register_native()
    return actorrt.lookup("native"), actorrt.spawn(globals()[cls], **options)


def fail_across_languages():
    logging.basicConfig(stream=sys.stdout, format="%(message)s")
    actorrt.set_debug(True)
    native, python = start()
    native.notify(python, "fail", "why")
    actorrt.wait_till_caught_up(python)


def test_a_chain_of_causes_passes_between_the_languages():
    (line,) = output_of(fail_across_languages)
    python, native = line.split(" <- ")
    assert re.search(r'KeyError.* fail on actor "Python" from .*plugin\.cpp:\d+$', python)
    assert re.fullmatch(r'notify on actor "native" from .*test_languages\.py:\d+', native)


def call_both_ways():
    native, python = start()
    actorrt.register("python", python)
    print(native.add(40, 2), native.call_named("python", "echo", "back"))
    files = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    print(sum(Path(file).name.startswith("libactorrt") for file in files))


@pytest.mark.parametrize("prelude", ["import process; process.load_plugin()", "import actorrt"])
def test_one_runtime_serves_both_whichever_is_loaded_first(prelude):
    assert output_of(call_both_ways, prelude=prelude) == ["42 back", "1"]


@each_class
@isolated
def test_values_cross_in_both_directions(cls):
    native, python = start(cls)
    assert repr(native.sample()) == repr(SAMPLE)
    assert [native.kind(value) for value in [*SAMPLE, [], python]] == [0, 1, 2, 3, 4, 5, 7, 6, 8]
    for value in VALUES:
        assert repr(native.echo(value)) == repr(value)
        assert repr(native.call(python, "echo", value)) == repr(value)


@isolated
def test_similar_types_arrive_as_the_plain_ones():
    native, _ = start()
    level = enum.IntEnum("Level", ["LOW"]).LOW
    assert repr(native.echo((level, bytearray(b"x")))) == "[1, b'x']"


@isolated
def test_a_value_that_cannot_cross_is_refused():
    native, python = start()
    endless = []
    endless.append(endless)
    for value in (2**63, endless, {(1, 2): 3}):
        with pytest.raises(actorrt.InvalidArgument):
            native.echo(value)
        assert native.error_of(python, "run", lambda _, it=value: it)[0] == "InvalidArgument"
    with pytest.raises(UnicodeError):
        native.echo("\ud800")
    with pytest.raises(TypeError, match="keyword"):
        native.echo(value=1)


@isolated
def test_a_result_that_cannot_cross_does_not_hide_the_next():
    native, python = start("AsyncPython")

    async def too_big(_):
        return 2**64

    assert native.error_of(python, "run", too_big)[0] == "InvalidArgument"
    assert native.call(python, "echo", 1) == 1


@isolated
def test_other_objects_pass_through_unread_and_are_released():
    native, python = start()
    thing = {1, 2}
    assert native.call(python, "echo", [thing])[0] is thing
    native.keep(thing)
    thing = weakref.ref(thing)
    assert native.kept() is thing()
    native.keep(None)
    eventually(lambda: thing() is None)

    sealed = native.seal(42)
    assert isinstance(sealed, actorrt.Opaque)
    assert native.unseal(native.call(python, "echo", sealed)) == 42


@each_class
@isolated
def test_references_keep_their_identity(cls):
    native, python = start(cls)
    assert native.echo(python) is python
    assert native.call(python, "me", None) is python
    assert python.run(lambda self: native.echo([self])) == [python]
    assert native.call(python, "echo", native) == native
    assert native.spawn().add(1, 2) == 3
    assert actorrt.actor_name(native) == "native"


@isolated
def test_a_reference_in_cpp_keeps_a_python_actor_alive():
    native, python = start()
    instance = python.run(weakref.ref)
    native.keep(python)
    del python
    assert native.kept().echo(1) == 1
    native.keep(None)
    eventually(lambda: instance() is None)


@isolated
def test_a_cpp_exception_reaches_python():
    native, python = start()
    with pytest.raises(actorrt.RemoteError) as failure:
        native.fail("too far")
    assert (failure.value.type_name, failure.value.message) == ("std::out_of_range", "too far")
    passed_on = native.spawn().error_of(python, "run", lambda _: native.fail("again"))
    assert passed_on == ["Failed", "std::out_of_range", "again"]
    with pytest.raises(actorrt.NotFound, match="missing"):
        native.missing()
    with pytest.raises(actorrt.InvalidArgument, match="argument 2"):
        native.add(1, "two")


@each_class
@isolated
def test_a_python_exception_reaches_cpp(cls):
    native, python = start(cls)
    assert native.error_of(python, "fail", "gone") == ["Failed", "KeyError", "'gone'"]
    with pytest.raises(KeyError, match="gone"):
        native.call(python, "fail", "gone")


@isolated
def test_a_wrong_call_from_cpp_does_not_harm_the_actor():
    native, python = start(on_error="stop")
    for name in ("missing", "_private", "on_stop"):
        assert native.error_of(python, name, 1)[0] == "NotFound"
    assert native.error_of(python, "nullary", 1)[0] == "InvalidArgument"
    assert python.echo(1) == 1


@isolated
def test_tells_timers_and_awaits_cross():
    native, python = start()
    heard = queue.SimpleQueue()
    assert native.notify(python, "run", lambda _: heard.put("told")) == "Ok"
    assert heard.get(timeout=PATIENCE) == "told"
    native.tell(after=0.001).notify(python, "run", lambda _: heard.put("later"))
    assert heard.get(timeout=PATIENCE) == "later"

    async def main():
        return await native.ask.add(1, 2)

    assert asyncio.run(main()) == 3


@isolated
def test_a_returned_future_reaches_cpp_as_a_value():
    native, python = start()
    other = Python()
    assert native.kind(native.call(python, "run", lambda _: other.ask.echo((1, 2)))) == 6
    assert native.call(python, "run", lambda _: other.ask.echo((1, 2))) == [1, 2]


@isolated
def test_a_cycle_of_waits_across_languages_is_a_deadlock():
    native, python = start()
    # The wait that begins last fails, and the native one may begin before its caller's.
    try:
        status, _, message = python.run(lambda self: native.error_of(self, "echo", 1))
    except actorrt.Error as error:
        status, message = type(error).__name__, str(error)
    assert status == "Deadlock"
    assert "native" in message
    assert "Python" in message


@each_class
@isolated
def test_send_and_receive_cross(cls):
    native, python = start(cls)
    actorrt.send(native, SAMPLE)
    assert native.receive() == SAMPLE
    native.send(python, SAMPLE)
    assert python.take(None) == SAMPLE


@each_class
@isolated
def test_a_value_that_cannot_be_converted_is_left_for_a_later_receive(cls):
    class Key:
        def __hash__(self):
            return hash(self.name)

    (native, python), key = start(cls), Key()
    key.name = "key"
    native.send(python, {key: 1})
    native.send(python, "second")
    del key.name
    with pytest.raises(AttributeError):
        python.take(None)
    key.name = "key"
    assert [python.take(None), python.take(None)] == [{key: 1}, "second"]


@isolated
def test_tell_async_and_tell_all_reach_another_language():
    native, _ = start()
    actorrt.tell_all(native.keep, ["first", "second"])
    assert native.kept() == "second"
    assert actorrt.tell_async(native.keep, "third").result(PATIENCE) is None
    assert native.kept() == "third"


@pytest.mark.parametrize("maker", ["Python", "C++"])
@isolated
def test_a_router_may_mix_languages(maker):
    native, python = start()
    route = actorrt.Router if maker == "Python" else native.router
    mixed = route([native.spawn(), python])
    assert [mixed.echo(n) for n in range(4)] == [0, 1, 2, 3]
    assert [native.call(mixed, "echo", n) for n in range(4)] == [0, 1, 2, 3]
    other = Python()
    pure = route([python, other])
    assert {native.call(pure, "me", None), pure.me(None)} == {python, other}


@isolated
def test_supervised_references_outlive_restarts_in_the_other_language():
    logging.disable()
    native, _ = start()
    with actorrt.Supervisor() as supervisor:
        python = supervisor.supervise(actorrt.spawn, Python, on_error="stop")
        first = native.call(python, "me", None)
        assert native.error_of(python, "fail", "crash")[1] == "KeyError"
        assert native.call(python, "me", None) != first

        for counter in (native.supervised(), supervisor.supervise(native.spawn)):
            assert [counter.count(), counter.count()] == [1, 2]
            assert isinstance(counter.ask.fail("crash").exception(), actorrt.RemoteError)
            assert counter.count() == 1


@isolated
def test_a_crash_crosses_a_link():
    logging.disable()
    native, python = start(on_error="stop")
    linked = native.spawn()
    actorrt.link(python, linked)
    python.ask.fail("crash").exception()
    assert native.end_of(linked) == ["Failed", "KeyError", "'crash'"]

    trapper, linked, exits = Python(), native.spawn(), queue.SimpleQueue()
    actorrt.trap_exits(trapper, exits.put)
    actorrt.link(trapper, linked)
    linked.ask.fail("crash").exception()
    actor, name, reason = exits.get(timeout=PATIENCE)
    assert (actor, name, str(reason)) == (linked, "native", "std::out_of_range: crash")


@isolated
def test_a_named_topic_reaches_both_languages_from_either():
    native, heard = start()[0], queue.Queue()

    class Listener(actorrt.Actor):
        def hear(self, value):
            heard.put(value)

    listener, news = Listener(), actorrt.topic("news")
    news.subscribe(listener.hear)
    news.subscribe(native.keep)
    news.publish(SAMPLE)
    assert heard.get(timeout=PATIENCE) == native.kept() == SAMPLE
    native.publish("news", "from C++")
    assert heard.get(timeout=PATIENCE) == native.kept() == "from C++"
    with pytest.raises(actorrt.InvalidArgument, match="only to a named topic"):
        actorrt.Topic().subscribe(native.keep)
