"""Many done callbacks on one future, of which any may be taken back."""

import dataclasses
import functools
import random

import actorrt
from support import CHECKED, PATIENCE, Runner

pytestmark = CHECKED


def test_those_that_are_left_run_in_order():
    promise, actor, ran = actorrt.Promise(), Runner(), []
    callbacks = [functools.partial(lambda n, _: ran.append(n), n) for n in range(3000)]

    def add_and_remove():
        for callback in callbacks:
            promise.future.add_done_callback(callback)
        for callback in random.Random(14).sample(callbacks[::2], 1500):
            assert promise.future.remove_done_callback(callback) == 1

    actor.run(add_and_remove)
    promise.set_result(None)
    assert actor.ask.run(ran.copy).result(PATIENCE) == list(range(1, 3000, 2))


def test_callbacks_with_no_hash_are_taken_back_by_equality():
    @dataclasses.dataclass
    class Callback:
        name: str

        def __call__(self, future):
            raise AssertionError("it was taken back")

    promise = actorrt.Promise()
    for name in "aba":
        promise.future.add_done_callback(Callback(name))
    assert [promise.future.remove_done_callback(Callback(name)) for name in "aab"] == [2, 0, 1]
    promise.set_result(None)
