"""Stopping the actors that have an `on_stop`, when only a cycle still refers to them.

The collector finalizes a cycle's members in any order, so the hook would find its files closed. But
it leaves alone all that an object with a legacy finalizer refers to, and lists that object in
`gc.garbage`. Each such actor holds one. The stop then breaks the cycle.
"""

import contextlib
import functools
import gc
import itertools

from . import _native
from ._errors import Error

_Sentinel = _native.uncollectable_tuple_class()
_ages = itertools.count()


def watch(cell: _native.ActorCell) -> None:
    if _callback not in gc.callbacks:
        gc.callbacks.append(_callback)
    cell.keep_alive.add(_Sentinel((next(_ages), cell)))


def _stop_garbage(count: int) -> None:
    """At most the last `count` entries are new."""
    newest = gc.garbage[-count:]
    gc.garbage[-count:] = [it for it in newest if type(it) is not _Sentinel]
    sentinels = sorted(it for it in newest if type(it) is _Sentinel)
    # Such an actor may hold any of the others. Those that are garbage will be listed again.
    if any(cell.is_resurrected for _, cell in sentinels):
        return
    actors = []
    for sentinel in sentinels:
        _, cell = sentinel
        cell.keep_alive.discard(sentinel)
        with contextlib.suppress(Error):  # It is being stopped already.
            actors.append(cell.proxy)
    _stop_newest_first(actors)


_callback = functools.partial(_native.if_uncollectable, _stop_garbage)


def _stop_newest_first(actors: list[_native.Proxy], _: object = None) -> None:
    while actors:
        with contextlib.suppress(Error):  # It is inherited, or the runtime has shut down.
            stopped = _native.stop(actors.pop())
            proceed = functools.partial(_stop_newest_first, actors)
            _native.resume_on(stopped, None, proceed, None)
            return
