"""Where each actor's calls are, for the dump."""

import collections
import itertools
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator
from types import FrameType

from . import _hooks, _native

Place = tuple[str, int, str]

# What lies under an actor's call on a loop's thread.
_RUNNERS = ("asyncio.", "threading")


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _places(frames: Iterable[FrameType]) -> tuple[Place, ...]:
    """`frames` has the outermost first. Our own are left out."""
    theirs = (it for it in frames if not _module(it).startswith("actorrt."))
    shown = itertools.dropwhile(lambda it: _module(it).startswith(_RUNNERS), theirs)
    return tuple((it.f_code.co_filename, it.f_lineno or 0, it.f_code.co_name) for it in shown)


def _stack_under(frame: FrameType) -> list[FrameType]:
    return [it for it, _ in traceback.walk_stack(frame)][::-1]


def _awaiting_frames(awaited: object) -> Iterator[FrameType]:
    """Follow a suspended coroutine down to what it awaits."""
    while kind := next((it for it in ("cr", "gi", "ag") if hasattr(awaited, f"{it}_frame")), None):
        if frame := getattr(awaited, f"{kind}_frame"):
            yield frame
        awaited = getattr(awaited, "gi_yieldfrom" if kind == "gi" else f"{kind}_await", None)


def _text(title: str, places: tuple[Place, ...]) -> str:
    lines = traceback.format_list([traceback.FrameSummary(*place) for place in places])
    # A file's name may not be valid text.
    return f"{title}:\n{''.join(lines)}".encode(errors="backslashreplace").decode()


class Backtraces:
    """It takes the threads' stacks when it is made. The dump then calls it for each busy actor."""

    def __init__(self) -> None:
        running, frames = _native.running_actors(), sys._current_frames()
        names = {thread.ident: thread.name for thread in threading.enumerate()}
        self._on_threads = collections.defaultdict[int, list[str]](list)
        for ident, actor in running:
            if ident in frames and (places := _places(_stack_under(frames[ident]))):
                title = f"a call on thread {names.get(ident, ident)!r}"
                self._on_threads[actor].append(_text(title, places))
        del frames  # This frame is among them.

    def __call__(self, cell: _native.ActorCell, actor: int) -> list[str]:
        placement = _hooks.loop_placement_of(cell)
        coroutines = (call.coroutine for call in (placement.calls.copy() if placement else ()))
        suspended = collections.Counter(
            _places(_awaiting_frames(it)) for it in coroutines if not getattr(it, "cr_running", 0)
        )
        return self._on_threads[actor] + [
            _text(f"{count} suspended call(s)", places)
            for places, count in suspended.most_common()
            if places
        ]
