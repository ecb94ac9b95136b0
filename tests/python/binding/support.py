"""Actors and waits that several files of tests use."""

import asyncio
import contextlib
import functools
import inspect
import logging
import threading
import time

import actorrt
import pytest

# Seconds: for what must happen, for a timeout that must run out, and for one that must not.
PATIENCE = 10
BRIEF = 0.02
NEVER = 3600

CHECKED = [pytest.mark.usefixtures("log"), pytest.mark.filterwarnings("error")]


def wait_until(condition, complaint="it never happened"):
    """For what has no event to wait on."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            pytest.fail(complaint)
        time.sleep(0.001)


def on_a_loop(test):
    """Run an `async` test on a new loop."""

    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 2 * PATIENCE))

    return run


class Log:
    """A filter that keeps records from pytest, which would hold the actors in their tracebacks."""

    def __init__(self):
        self._entries, self._allowed = [], []

    def filter(self, record):
        if record.levelno >= logging.WARNING:
            self._entries.append(f"{record.levelname} {logging.Formatter().format(record)}")
        return False

    def take(self, text):
        """Wait for an entry that contains `text`, and return it with its level and traceback."""
        wait_until(lambda: any(text in it for it in self.unread()), f"{text!r} was not logged")
        entry = next(it for it in self.unread() if text in it)
        self._entries.remove(entry)
        return entry

    def allow(self, text):
        """Pass over the entries that contain `text`, which may or may not come."""
        self._allowed.append(text)

    def unread(self):
        return [it for it in self._entries.copy() if not any(text in it for text in self._allowed)]


class Counter(actorrt.Actor):
    """Keeps a total."""

    def __init__(self, start=0):
        self.total = start

    def add(self, n: int, *, times: int = 1) -> int:
        """Add to the total."""
        self.total += n * times
        return self.total

    def run(self, function, *args):
        return function(*args)

    def fail(self, exception):
        raise exception


class Runner(actorrt.Actor):
    """Runs a test's functions as its calls."""

    def run(self, function, *args):
        return function(*args)


class AsyncRunner(Runner):
    async def run_async(self, function, *args):
        result = function(*args)
        return await result if inspect.isawaitable(result) else result


@contextlib.contextmanager
def held(actor):
    """Keep an actor that has a `run` method inside a call, so that later ones stay queued."""
    entered, released = threading.Event(), threading.Event()

    def hold():
        entered.set()
        assert released.wait(PATIENCE)

    call = actor.ask.run(hold)
    assert entered.wait(PATIENCE)
    try:
        yield call
    finally:
        released.set()


@functools.cache
def start_shared_executors():
    """They last as long as the process, so they are not a test's leak."""
    for cls in (Runner, AsyncRunner):
        actorrt.stop(cls()).result()
