"""Making actors, calling them, and ending them."""

import abc
import contextvars
import dataclasses
import queue
import threading
import traceback
import typing
import weakref
from pathlib import Path

import actorrt
import pytest
from support import CHECKED, NEVER, PATIENCE, Counter, Runner, held, wait_until

pytestmark = CHECKED
request_id = contextvars.ContextVar("request_id", default="unset")


class Journal(Runner):
    def __init__(self, lines):
        self.lines = lines

    def write(self, line):
        self.lines.append(line)

    def on_stop(self):
        self.lines.append("stopped")


def test_a_call_waits_a_tell_does_not_and_an_ask_gives_a_future():
    counter = Counter(10)
    assert counter.add(1) == 11
    with held(counter):
        assert counter.tell.add(1) is None
        future = counter.ask.add(2, times=3)
        assert isinstance(future, actorrt.Future)
        assert not future.done()
    assert future.result() == 18


def test_calls_run_one_at_a_time_and_in_each_senders_order():
    lines = []
    journal = Journal(lines)

    def write(sender):
        for number in range(500):
            journal.tell.write((sender, number))

    threads = [threading.Thread(target=write, args=(sender,)) for sender in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    actorrt.wait_till_caught_up(journal)
    for sender in range(4):
        assert [number for who, number in lines if who == sender] == list(range(500))


def test_any_object_passes_uncopied():
    runner, lock = Runner(), threading.Lock()
    for value in (lock, [lock], 2**100, "\ud800\0", None, False, ValueError()):
        assert runner.run(lambda it: it, value) is value


def test_an_unknown_class_keyword_is_named():
    with pytest.raises(TypeError, match="unknown class keyword 'capcity'"):

        class Mistyped(actorrt.Actor, capcity=1):
            pass


def test_keywords_may_have_the_names_that_the_package_uses():
    class Echo(actorrt.Actor):
        def __init__(self, **keywords):
            self.first = keywords

        def echo(self, **keywords):
            return self.first, keywords

    keywords = dict.fromkeys(["cls", "name", "timeout", "after", "method", "executor"], 1)
    echo = Echo(**keywords)
    assert echo.echo(**keywords) == (keywords, keywords)
    assert actorrt.ask(echo.echo, **keywords).result() == (keywords, keywords)


@pytest.mark.parametrize("dedicated", [False, True])
def test_init_is_the_first_turn(dedicated):
    class Eager(Journal):
        def __init__(self, lines):
            self.tell.write("told")
            super().__init__(lines)
            lines.append(actorrt.current())

    lines = []
    eager = actorrt.spawn(Eager, [lines], dedicated=dedicated)
    actorrt.wait_till_caught_up(eager)
    assert lines == [eager, "told"]


@pytest.mark.parametrize("dedicated", [False, True])
def test_an_exception_in_init_reaches_the_caller_and_nothing_else_runs(dedicated):
    class Broken(Journal):
        def __init__(self, lines, futures):
            super().__init__(lines)
            futures.append(self.ask.write("asked"))
            raise KeyError("setting")

    lines, futures = [], []
    with pytest.raises(KeyError, match="setting") as caught:
        actorrt.spawn(Broken, [lines, futures], dedicated=dedicated)
    assert traceback.extract_tb(caught.tb)[-1].name == "__init__"
    assert isinstance(futures.pop().exception(), actorrt.Closed)
    assert lines == []


def test_init_checks_its_arguments():
    with pytest.raises(TypeError, match="takes no arguments"):
        Runner(1)
    with pytest.raises(TypeError, match="lines"):
        Journal()


def test_dataclasses_generics_and_abstract_classes_can_be_actors():
    T = typing.TypeVar("T")

    class Source(actorrt.Actor, abc.ABC, typing.Generic[T]):
        @abc.abstractmethod
        def read(self): ...

    @dataclasses.dataclass(frozen=True)
    class Constant(Source[T]):
        value: T

        def read(self):
            return self.value

    assert Constant[int](3).read() == 3
    with pytest.raises(TypeError, match="abstract"):
        Source()


@pytest.mark.parametrize("name", ["tell", "ask"])
def test_a_class_cannot_define_or_inherit_a_reserved_name(name):
    namespace = {name: lambda self: None}
    mixin = type("Mixin", (), namespace)
    with pytest.raises(TypeError, match=name):
        type("Own", (actorrt.Actor,), namespace)
    for bases in [(mixin, actorrt.Actor), (actorrt.Actor, mixin)]:
        with pytest.raises(TypeError, match=name):
            type("Heir", bases, {})


@pytest.mark.parametrize("name", ["__init__", "after_event", "caught_exception"])
def test_a_class_cannot_define_or_inherit_an_async_form_of_what_cannot_wait(name):
    async def method(self): ...

    mixin = type("Mixin", (), {name: method})
    with pytest.raises(TypeError, match="cannot be async"):
        type("Own", (actorrt.Actor,), {name: method})
    with pytest.raises(TypeError, match="cannot be async"):
        type("Heir", (mixin, actorrt.Actor), {})


def test_spawn_passes_arguments_and_names_the_actor():
    counter = actorrt.spawn(Counter, kwargs={"start": 5}, name="clicks")
    assert (counter.add(1), actorrt.actor_name(counter)) == (6, "clicks")
    assert actorrt.actor_name(Counter()) == "Counter"


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"capacity": -1}, actorrt.InvalidArgument),
        ({"capacity": 1.5}, TypeError),
        ({"on_error": "explode"}, actorrt.InvalidArgument),
        ({"name": 3}, TypeError),
        ({"name": "a\0b"}, ValueError),
        ({"executor": "fast"}, TypeError),
        ({"capcity": 1}, TypeError),
    ],
)
def test_bad_options_are_refused(options, error):
    with pytest.raises(error):
        actorrt.spawn(Counter, **options)
    with pytest.raises((error, TypeError)):
        type("Bad", (actorrt.Actor,), {}, **options)


def test_spawn_needs_an_actor_class():
    for wrong in (dict, Counter()):
        with pytest.raises(TypeError, match="subclass"):
            actorrt.spawn(wrong)


def test_actors_share_an_executor_that_is_passed():
    executor = actorrt.Executor.dedicated()
    first, second = (actorrt.spawn(Runner, executor=executor) for _ in range(2))
    elsewhere = actorrt.spawn(Runner, executor=actorrt.Executor.scheduler(threads=2))
    thread = first.run(threading.get_ident)
    assert second.run(threading.get_ident) == thread != elsewhere.run(threading.get_ident)
    with pytest.raises(actorrt.InvalidArgument):
        actorrt.spawn(Runner, executor=executor, dedicated=True)
    with pytest.raises(TypeError, match="scheduler"):
        actorrt.Executor()


def test_current_is_the_running_actor():
    runner = Runner()
    assert actorrt.current() is None
    assert runner.run(actorrt.current) is runner
    assert runner.run(lambda: (Counter(), actorrt.current())[1]) is runner


def test_event_count_covers_running_queued_and_delayed_calls():
    counter = Counter()
    with held(counter):
        counter.tell.add(1)
        timer = counter.tell(after=NEVER).add(1)
        assert actorrt.event_count(counter) == 3
        timer.cancel()
        assert actorrt.event_count(counter) == 2


def test_the_callers_context_reaches_every_kind_of_call():
    class Reader(Runner):
        def __init__(self):
            read()

    seen = queue.SimpleQueue()

    def read():
        seen.put(request_id.get())

    def call():
        request_id.set("mine")
        reader = Reader()
        actorrt.spawn(Reader, dedicated=True)
        reader.run(read)
        reader.tell.run(read)
        reader.ask.run(read)
        reader.tell(after=0.001).run(read)
        actorrt.Router([reader]).run(read)
        actorrt.Router([reader]).tell(after=0.001).run(read)
        actorrt.asynchronize(reader, read)()
        request_id.set("too late")

    contextvars.Context().run(call)
    assert [seen.get(timeout=PATIENCE) for _ in range(9)] == ["mine"] * 9


def test_what_a_call_sets_in_its_context_stays_there():
    runner = Runner()
    runner.run(request_id.set, "private")
    assert (runner.run(request_id.get), request_id.get()) == ("unset", "unset")


def test_what_a_hook_a_flush_or_a_handler_sets_in_its_context_stays_there():
    class Nosy(Counter):
        def __init__(self):
            self.batcher = actorrt.Batcher(self._look, latency=NEVER)
            self.batcher.push(None)
            actorrt.monitor(self, Runner(), self._look)

        def _look(self, _=None):
            seen.add(request_id.get())
            request_id.set("private")

        after_event = caught_exception = on_stop = _look

    seen, executor = set(), actorrt.Executor.dedicated()
    for _ in range(2):
        nosy = actorrt.spawn(Nosy, executor=executor)
        nosy.tell.fail(ValueError())
        actorrt.stop(nosy).result()
    assert seen == {"unset"}


def test_after_event_follows_each_message_failed_or_not():
    class Audited(Journal):
        def after_event(self):
            self.lines.append("after")

    lines = []
    audited = Audited(lines)
    audited.write("one")
    audited.ask.run(int, "x").exception()
    actorrt.stop(audited).result()
    assert lines == ["one", "after", "after", "stopped"]


def test_stop_runs_the_accepted_calls_and_then_the_hook():
    lines = []
    journal = Journal(lines)
    with held(journal):
        journal.tell.write("accepted")
        stopped = actorrt.stop(journal)
        for call in (journal.write, journal.tell.write):
            with pytest.raises(actorrt.Closed):
                call("refused")
        assert isinstance(journal.ask.write("refused").exception(), actorrt.Closed)
        assert not stopped.done()
    assert stopped.result() is None
    assert actorrt.stop(journal).result() is None
    assert lines == ["accepted", "stopped"]


def test_kill_drops_the_queue_and_runs_the_hook(log):
    lines = []
    journal = Journal(lines)
    with held(journal):
        asked = journal.ask.write("asked")
        journal.tell.write("told")
        killed = actorrt.kill(journal)
    assert killed.result() is None
    assert isinstance(asked.exception(), actorrt.Closed)
    assert lines == ["stopped"]
    log.take("Journal")


def test_an_actor_can_stop_itself():
    lines = []
    journal = Journal(lines)
    assert journal.run(lambda: actorrt.stop(actorrt.current()).done()) is False
    actorrt.monitor(journal).result()
    assert lines == ["stopped"]


def test_a_stopped_actor_lets_go_of_its_state():
    class State: ...

    state = State()
    counter, reference = Counter(state), weakref.ref(state)
    del state
    actorrt.stop(counter).result()
    assert reference() is None


def test_an_actor_that_is_only_released_runs_its_queue_and_then_the_hook():
    class Mortal(Journal):
        def __del__(self):
            destroyed.set()

    lines, destroyed = [], threading.Event()
    Mortal(lines).tell.write("last")
    # Without a GIL, an object is freed by the thread that made it, and not while that blocks.
    wait_until(destroyed.is_set)
    assert lines == ["last", "stopped"]


@pytest.mark.parametrize(
    "name", ["stop", "kill", "actor_name", "event_count", "wait_till_caught_up", "monitor"]
)
@pytest.mark.parametrize("wrong", [None, "counter", Counter])
def test_functions_of_an_actor_refuse_anything_else(name, wrong):
    with pytest.raises(TypeError, match="expected an actor"):
        getattr(actorrt, name)(wrong)


def test_every_public_name_is_documented():
    assert [name for name in actorrt.__all__ if not getattr(actorrt, name).__doc__] == []


def test_the_package_finds_its_headers_and_library():
    assert Path(actorrt.get_include(), "actorrt.h").is_file()
    assert Path(actorrt.get_library_dir(), "libactorrt.so.1").is_file()


def test_a_token_of_one_call_is_no_good_in_the_next():
    variable, runner = contextvars.ContextVar("variable"), Runner()
    in_empty_context = contextvars.Context().run
    token = in_empty_context(runner.run, variable.set, 1)
    assert in_empty_context(runner.run, variable.get, None) is None
    with pytest.raises(ValueError, match="different Context"):
        in_empty_context(runner.run, variable.reset, token)
