"""Objects in a space: found by equality and by class, and the templates that are refused."""

import abc
import collections
import collections.abc
import dataclasses
import datetime
import enum
import fractions
import math
import numbers
import os
import pathlib
import sys
import threading
import types
import typing
import uuid
import weakref
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from unittest import mock

import actorrt
import pytest
from actorrt import ANY, QueueSpace, SequentialSpace, StackSpace
from process import isolated
from support import CHECKED, PATIENCE, Counter, Runner, wait_until
from test_fork import in_child
from test_spaces import FINDS, Job, contents, each_strategy, holding, start_native

pytestmark = CHECKED

Point = collections.namedtuple("Point", "x y")
Level = enum.IntEnum("Level", "LOW HIGH")
Colour = enum.Enum("Colour", "RED GREEN")
Mood = enum.Enum("Mood", {"CALM": "calm", "WORDY": "word " * 100}, type=str)


@dataclasses.dataclass(frozen=True)
class Order:
    number: object


class Caseless(str):
    def __eq__(self, other):
        return self.lower() == other.lower()

    def __hash__(self):
        return hash(self.lower())


class Hooked:
    """It equals those with its number, and calls `on_compare` first."""

    def __init__(self, number, on_compare=lambda: None, *, hashed=0):
        self.number, self.on_compare, self.hashed = number, on_compare, hashed

    def __eq__(self, other):
        self.on_compare()
        return self.number == other.number

    def __hash__(self):
        return self.hashed


def matches(template, field):
    """Also checks that a waiter, a scan and an index agree."""
    space = SequentialSpace()
    waiter = space.query_async(template)
    space.put(field)
    is_match = space.queryp(template) is not None
    assert waiter.done() == is_match
    for n in range(40):
        space.put(n, n)
    assert (space.getp(template) is not None) == is_match
    return is_match


# Equality

MAKERS = {
    "date": lambda n: datetime.date(2030, 5, n),
    "uuid": lambda n: uuid.UUID(int=n),
    "decimal": lambda n: Decimal(n) / 4,
    "fraction": lambda n: fractions.Fraction(n, 3),
    "complex": lambda n: complex(n, 1),
    "path": lambda n: pathlib.Path("logs", str(n)),
    "enum": Colour,
    "int enum": Level,
    "named tuple": lambda n: Point(n, [datetime.date(2030, 5, n)]),
    "dataclass": Order,
    "frozenset": lambda n: frozenset({n, "x"}),
    "set": lambda n: {n, "x"},
    "ordered dict": lambda n: collections.OrderedDict(n=n),
    "range": range,
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_an_equal_object_matches_at_any_depth(make):
    for nest in (lambda it: it, lambda it: [0, (it,)], lambda it: {"at": Point(it, 0)}):
        assert matches(nest(make(1)), nest(make(1)))
        assert not matches(nest(make(1)), nest(make(2)))
    field = make(1)
    assert holding(field).getp(make(1))[0] is field
    assert holding([field]).getp([make(1)])[0][0] is field


@pytest.mark.parametrize("key", ["date", "int enum", "dataclass"])
def test_an_object_can_be_the_key_of_a_dict(key):
    for make in (MAKERS[key], lambda n: (0, MAKERS[key](n)), lambda n: Point(MAKERS[key](n), 0)):
        assert matches({make(1): 0}, {make(1): 0})
        assert not matches({make(1): 0}, {make(2): 0})
        assert repr(contents(holding({make(1): 0}))) == repr([{make(1): 0}])


def test_each_of_several_equal_objects_comes_back_as_itself():
    prices = [Decimal("1.50"), Decimal("1.5"), Decimal("1.500")]
    space = holding(*prices)
    assert [str(space.getp(Decimal("1.5000"))[0]) for _ in prices] == ["1.50", "1.5", "1.500"]


@each_strategy
def test_every_strategy_finds_by_equality_and_by_base_class(cls):
    space, day = cls(), MAKERS["date"]
    waiters = [space.get_async(day(1), Exception), space.get_async(datetime.date, LookupError)]
    for _ in range(42):
        space.put(day(1), KeyError())
    assert all(waiter.done() and waiter.result() for waiter in waiters)
    assert space.query_all(day(2), Exception) == space.query_all(day(1), OSError) == []
    assert len(space.get_all(day(1), LookupError)) == 40


def test_numbers_of_different_types_still_differ():
    ones = [1, 1.0, True, Decimal(1), Point(1, 1), Point(1.0, 1), Point(True, 1)]
    for template in ones:
        assert [matches(template, field) for field in ones] == [it is template for it in ones]
    assert [matches(one, Level.LOW) for one in (1, 1.0, True)] == [True, False, False]


def test_every_nan_of_a_type_is_one():
    assert matches(Decimal("NaN"), Decimal("-NaN"))
    assert matches(complex(math.nan, 0), complex(math.nan, 0))
    assert matches(Point(math.nan, 0), Point(-math.nan, 0))
    assert not matches(Decimal("NaN"), math.nan)
    assert not matches(Decimal("NaN"), Decimal(0))


PLAIN = [7, 2.5, "short", "long " * 100, b"bytes", bytearray(b"x"), [1], (1,), {"a": 1}]


@pytest.mark.parametrize("plain", PLAIN, ids=lambda it: type(it).__name__)
def test_a_subclass_of_a_copied_type_equals_its_contents_and_stays_itself(plain):
    derived = type("Derived", (type(plain),), {})
    field = derived(plain)
    for template in (plain, derived(plain), type(plain), derived):
        assert matches(template, field)
        assert holding(field).getp(template)[0] is field
    assert matches(field, plain)
    assert not matches(derived, plain)
    assert not matches(derived(), field)


@pytest.mark.parametrize("member", [*Level, *Mood], ids=lambda it: it.name)
def test_an_enum_with_a_base_type_equals_its_value(member):
    assert matches(member.value, member)
    assert matches(member, member.value)
    assert matches(enum.Enum, member)
    assert not matches(Colour.RED, member)


def test_a_subclass_keeps_an_equality_of_its_own():
    assert matches(Caseless("ACME"), Caseless("acme"))
    assert matches([Caseless("ACME" * 100)], [Caseless("acme" * 100)])
    assert not matches(Caseless("ACME"), Caseless("other"))
    assert matches(str, Caseless("acme"))


def test_a_subclass_whose_contents_cannot_be_copied_is_still_found():
    def chain():
        link = None
        for n in range(100):
            link = Point(n, link)
        return link

    for make in (chain, lambda: Point(2**70, 0), lambda: Point("\ud800", 0)):
        assert matches(make(), make())
    ring = collections.OrderedDict()
    ring["next"] = [ring]
    assert holding(ring).getp(ring)[0] is ring


def test_named_tuples_that_share_their_parts_are_walked_once():
    def tower():
        top = 0
        for _ in range(50):
            top = Point(top, top)
        return top

    is_match = matches(tower(), tower())  # Outside the `assert`, which would print them.
    assert is_match


def test_a_numpy_scalar_is_the_number_that_it_holds(monkeypatch):
    class Generic:
        def __init__(self, kind, number):
            self.dtype, self.item = types.SimpleNamespace(kind=kind), lambda: number

        def __eq__(self, other):
            return self.item() == other.item()

        def __hash__(self):
            return hash(self.item())

    class Float64(Generic, float):
        def __new__(cls, _kind, number):
            return float.__new__(cls, number)

    monkeypatch.setitem(sys.modules, "numpy", types.SimpleNamespace(generic=Generic))
    for field in (Generic("i", 1), Generic("f", 1.0), Generic("b", True), Float64("f", 1.0)):
        ones = (1, 1.0, True)
        assert [matches(it, field) for it in ones] == [
            type(it) is type(field.item()) for it in ones
        ]
        assert holding(field).getp(Generic)[0] is field
    assert matches(Generic("u", 2**63), Generic("u", 2**63))
    assert not matches(1, Generic("m", 1))


@pytest.mark.parametrize(
    "make", [lambda: Job(1), object, lambda: Order([]), lambda: memoryview(bytearray(1))]
)
def test_an_object_without_a_hash_or_an_equality_matches_only_itself(make):
    field = make()
    assert matches(field, field)
    assert matches([field], [field])
    assert not matches(make(), field)


# Classes


def test_a_class_matches_the_instances_of_its_subclasses():
    class Mixin:
        pass

    class Both(Mixin, KeyError):
        pass

    for formal in (Both, Mixin, KeyError, LookupError, BaseException):
        assert matches(formal, Both())
    assert not matches(Both, KeyError())
    assert not matches(IndexError, Both())
    assert matches(pathlib.PurePath, pathlib.Path("a"))
    assert matches(datetime.date, datetime.datetime(2030, 5, 1))
    assert not matches(int, True)


def test_equal_objects_keep_their_own_classes():
    half = Decimal("0.5")
    space = holding(half, fractions.Fraction(1, 2), *range(40))
    assert len(contents(space, half)) == 2
    assert repr(contents(space, Decimal)) == repr([half])


def test_any_number_of_fields_can_be_base_classes():
    space, errors = SequentialSpace(), [KeyError()] * 30
    waiter = space.get_async(OSError, *[LookupError] * 30)
    for _ in range(40):
        space.put(KeyError(), *errors)
    assert not waiter.done()
    space.put(FileExistsError(), *errors)
    assert type(waiter.result(PATIENCE)[0]) is FileExistsError
    assert space.getp(OSError, *[Exception] * 30) is None
    assert len(space.get_all(LookupError, *[Exception] * 30)) == 40


def test_the_oldest_get_is_served_whichever_base_class_it_asks_for():
    space = SequentialSpace()
    gets = [space.get_async(it) for it in (LookupError, KeyError, Exception, KeyError, object)]
    for n in range(len(gets)):
        space.put(KeyError(n))
    assert [get.result(PATIENCE)[0].args[0] for get in gets] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("field", [None, 1, "a", [1], Job(1), Level.LOW, int, ...])
def test_object_is_a_wildcard(field):
    assert matches(object, field)


def test_the_class_of_an_actor_or_a_space_matches_its_own_references():
    class Sprinter(Runner):
        pass

    fields = runner, sprinter, counter, queue = Runner(), Sprinter(), Counter(), QueueSpace()
    space = holding(*fields, *range(40))
    assert contents(space, Sprinter) == [sprinter]
    assert contents(space, Runner) == [runner, sprinter]
    assert contents(space, actorrt.Actor) == [runner, sprinter, counter]
    assert contents(space, actorrt.Space) == contents(space, QueueSpace) == [queue]
    assert contents(space, StackSpace) == []
    assert not matches(Sprinter, runner)
    assert matches(Runner, actorrt.Router([runner, Runner()]))


class Drawable(typing.Protocol):
    def draw(self): ...


def test_an_abstract_class_works_until_it_has_virtual_subclasses():
    class Figure(abc.ABC):
        @abc.abstractmethod
        def draw(self): ...

    class Square(Figure, Drawable):
        def draw(self): ...

    assert matches(Figure, Square())
    assert matches(Square, Square())
    assert matches(collections.UserDict, collections.UserDict())

    # It has a name, since a registry holds its classes weakly.
    @Square.register
    class Tile:
        pass

    with pytest.raises(
        TypeError, match=r"Figure cannot be a formal.*Square has virtual subclasses"
    ):
        matches(Figure, Square())


class Checking(type):
    def __instancecheck__(cls, instance):
        return isinstance(instance, int)


def test_a_class_with_instances_of_its_own_may_have_a_metaclass_that_checks():
    model = Checking("Model", (), {"__init__": lambda _: None})
    assert matches(model, model())


# Templates that are refused


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (..., "no wildcard"),
        ([1, ...], "no wildcard"),
        (mock.ANY, "no wildcard"),
        ([int], "class int is nested"),
        ((1, object), "class object is nested"),
        ({"job": Job}, "class Job is nested"),
        ({(str, 1): 1}, "class str is nested"),
        (Point(int, 1), "class int is nested"),
        (frozenset({int}), "class int is nested"),
        (Point(ANY, 1), "whole field"),
        ({ANY}, "whole field"),
        (Order(ANY), "Order.number is actorrt.ANY"),
        (list[int], "a formal is a class"),
        ([list[int]], "a formal is a class"),
        (int | str, "a formal is a class"),
        (typing.Any, "a formal is a class"),
        (typing.Literal[1], "a formal is a class"),
        (typing.Sequence, "a formal is a class"),
        (typing.NamedTuple, "a formal is a class"),
        (typing.TypeVar("T"), "a formal is a class"),
        (typing.NewType("Id", int), "a formal is a class"),
        (typing.TypedDict("Row", {"id": int}), "TypedDict"),
        (Drawable, "protocol"),
        (collections.abc.Sequence, "virtual subclasses"),
        (collections.abc.Hashable, "virtual subclasses"),
        (numbers.Number, "virtual subclasses"),
        (os.PathLike, "virtual subclasses"),
        (Checking("Whole", (), {}), "Checking.__instancecheck__"),
        (actorrt.Opaque, "match nothing"),
    ],
    ids=repr,
)
def test_a_template_that_would_miss_what_it_means_is_refused(template, cause):
    space = SequentialSpace()
    space.close()  # So that a template which is let through fails, and does not wait.
    for name in FINDS:
        with pytest.raises((TypeError, actorrt.InvalidArgument), match=cause):
            getattr(space, name)(template)


def test_an_object_that_merely_has_args_is_no_annotation():
    field = type("Command", (), {"__args__": ()})()
    assert matches(field, field)


# The table of equal objects


def test_a_look_up_compares_with_one_object_however_many_there_are():
    compared = []
    fields = [Hooked(n % 50, lambda: compared.append(1), hashed=n % 50) for n in range(500)]
    space = holding(*fields)
    assert len(compared) == 450
    assert len(space.get_all(Hooked(7, lambda: compared.append(1), hashed=7))) == 10
    assert len(compared) == 451


def test_nothing_is_kept_of_a_tuple_or_a_template_that_is_gone():
    kind = type("Kind", (Order,), {})
    objects = taken, left, asked, awaited = kind(1), kind(1), kind(1), kind(2)
    space = holding(taken, left)
    waiter = space.get_async(awaited)
    assert space.getp(asked)[0] is taken
    references = [weakref.ref(it) for it in objects]
    del objects, taken, left, asked, awaited
    wait_until(lambda: [it() is None for it in references] == [True, False, True, False])
    assert waiter.cancel()
    assert space.getp(kind(1)) is not None
    wait_until(lambda: all(it() is None for it in references))


def test_changing_an_object_that_was_taken_hides_none_that_equalled_it():
    space = holding(Hooked(1), Hooked(1))
    space.getp(Hooked(1))[0].number = 2
    assert space.getp(Hooked(2)) is None
    assert space.getp(Hooked(1)) is not None


def fail():
    raise ZeroDivisionError


def test_a_hash_or_a_comparison_that_raises_fails_the_call_and_changes_nothing():
    space = holding(Hooked(1))
    for field in (Hooked(1, fail), type("Broken", (Hooked,), {"__hash__": lambda _: fail()})(1)):
        for name in [*FINDS, "put", "put_async"]:
            with pytest.raises(ZeroDivisionError):
                getattr(space, name)(field)
    assert len(space.get_all(Hooked(1))) == 1
    assert len(space) == 0


def test_an_object_need_not_be_comparable_with_those_of_other_classes():
    space = holding(Decimal(5), Hooked(1, hashed=5))
    assert type(space.getp(Hooked(1, hashed=5))[0]) is Hooked


def test_a_comparison_may_use_the_space_and_replace_what_it_is_compared_with():
    space = holding(Hooked(1))

    def replace():
        field.on_compare = lambda: None
        space.getp(Hooked(1))
        space.put(Hooked(1))

    field = Hooked(1, replace)
    space.put(field)
    assert len(space.query_all(Hooked(1))) == 2


@isolated
def test_a_slow_comparison_holds_up_no_other_thread_and_no_forked_child():
    space, has_begun, may_end = holding(Hooked(1)), threading.Event(), threading.Event()

    def compare_slowly():
        has_begun.set()
        assert may_end.wait(PATIENCE)

    def child():
        assert matches(Hooked(1), Hooked(1))

    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(space.put, Hooked(1, compare_slowly))
        assert has_begun.wait(PATIENCE)
        space.put(Hooked(1))
        in_child(child)
        may_end.set()
        slow.result(PATIENCE)
    assert len(space.get_all(Hooked(1))) == 3


def test_threads_that_race_to_put_equal_objects_find_each_others():
    space = SequentialSpace()

    def exchange(_):
        for n in range(300):
            space.put(Hooked(n % 3, os.sched_yield))
            assert space.getp(Hooked(n % 3, os.sched_yield)) is not None

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(exchange, range(4)))
    assert len(space) == 0


# C++


@isolated
def test_cpp_reads_and_matches_a_subclass_as_its_contents():
    native = start_native()
    assert native.take_int(holding("other", Level.HIGH)) == 2
    for field, plain in [(Mood.CALM, "calm"), (Point(1, Level.LOW), [1, 1])]:
        assert native.take(holding(field), plain)[0] is field


@isolated
def test_an_object_that_went_through_cpp_is_found_by_equality_and_by_class():
    native, space = start_native(), SequentialSpace()
    native.put(space, Decimal("1.50"))
    assert space.queryp(Decimal) == space.queryp(Decimal("1.5")) == (Decimal("1.5"),)
    assert str(native.take(space, Decimal("1.500"))[0]) == "1.50"
    space.put(Hooked(1))
    native.put(space, Hooked(1, fail))
    assert len(contents(space, Hooked)) == 2


@isolated
def test_a_reference_that_cpp_put_matches_the_class_of_its_actor():
    native, runner, space = start_native(), Runner(), holding(Counter(), *range(40))
    waiter = space.query_async(Runner)
    native.put(space, runner)
    assert waiter.result(PATIENCE) == space.getp(Runner) == (runner,)


def test_an_object_that_changes_in_one_space_spoils_no_other():
    @dataclasses.dataclass(unsafe_hash=True)
    class Job:
        number: int

    first, second, job = actorrt.SequentialSpace(), actorrt.SequentialSpace(), Job(1)
    first.put(job)
    second.put(Job(1))
    job.number = 2
    assert second.queryp(Job(1)) == (Job(1),)


def test_an_unhashable_container_with_its_own_equality_matches_only_itself():
    class Tagged(list):
        def __eq__(self, other):
            return self is other

    space, tagged = actorrt.SequentialSpace(), Tagged()
    space.put(tagged)
    assert space.queryp(Tagged()) is None
    assert space.queryp(tagged)[0] is tagged
