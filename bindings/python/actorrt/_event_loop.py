"""The event loop."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from typing import Any, Protocol

from . import _native, _settings
from ._actor import Reference
from ._errors import InvalidArgument
from ._events import Change, Handler, PathEvent, Ready
from ._executor import Executor, Placement
from ._native import InactivityTimeout, Listener, Timer, UdpSocket, Watcher, in_scope
from ._settings import Duration
from ._streams import Stream, StreamOptions, checked

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

_MAX_PORT = 65535


class _HasDescriptor(Protocol):
    def fileno(self) -> int: ...


class _File(_HasDescriptor, Protocol):
    def close(self) -> None: ...


def _port(port: int) -> int:
    if _settings.count("port", port) > _MAX_PORT:
        raise InvalidArgument(f"port must be from 0 to {_MAX_PORT}, not {port!r}")
    return port


def _accepting(on_accept: Callable[[Stream], object]) -> Handler:
    return Handler(on_accept, lambda native: (Stream(native),))


class EventLoop:
    """An event loop. A thread's loop, and all that is made from it, are for that thread alone.

    No callback runs inside the call that sets it off. An `Exception` that one raises is logged. Any
    other, such as `KeyboardInterrupt`, ends the run and is raised from it.
    """

    _handle: _native.Loop
    _thread: int

    def __init__(self) -> None:
        raise TypeError("use EventLoop.current() or EventLoop.of(actor)")

    @classmethod
    def _wrap(cls, native: _native.Loop) -> EventLoop:
        loop = cls.__new__(cls)
        loop._handle, loop._thread = native, threading.get_ident()
        return loop

    @classmethod
    def current(cls) -> EventLoop:
        """Return the calling thread's, which closes when the thread ends."""
        return cls._wrap(_native.Loop.current())

    @classmethod
    def of(cls, actor: Reference) -> EventLoop:
        """Return one whose callbacks are messages of `actor`.

        Any thread may use it, and nobody has to run it. What is made from it ends with the actor.
        """
        return cls._wrap(_native.Loop.of(actor))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, EventLoop) and self._handle.identity == other._handle.identity

    def __hash__(self) -> int:
        return self._handle.identity

    def run(self) -> None:
        """Run until it is stopped, or nothing is left that could make an event."""
        self._handle.run()

    def run_forever(self) -> None:
        """Run until it is stopped."""
        self._handle.run_forever()

    def run_once(self, timeout: Duration | None = None) -> int:
        """Wait for events, unless nothing is left, and return how many callbacks ran."""
        return self._handle.run_once(timeout)

    def poll(self) -> int:
        """Like `run_once`, without waiting."""
        return self._handle.run_once(0)

    def run_while(self, condition: Callable[[], object]) -> None:
        """Run until it is stopped or `condition()` is false. That is asked at least every 10 ms."""
        self._handle.run_while(condition)

    def stop(self) -> None:
        """End the current run after its iteration, or else the next. Any thread may do this."""
        self._handle.stop()

    def close(self) -> None:
        """End all that it has, as the end of its thread would. `current` then makes a new one."""
        self._handle.close()

    def post(self, callback: Callable[..., object], /, *args: Any) -> None:
        """Run `callback(*args)` soon. Any thread may do this."""
        in_scope(self._handle.post, Handler(callback, lambda: args))

    def call_later(self, delay: Duration, callback: Callable[..., object], /, *args: Any) -> Timer:
        """Run `callback(*args)` after `delay`."""
        return in_scope(self._handle.call_later, delay, Handler(callback, lambda: args))

    def call_every(self, period: Duration, callback: Callable[..., object], /, *args: Any) -> Timer:
        """Run `callback(*args)` every `period`, and skip the beats that it has missed."""
        return in_scope(self._handle.call_every, period, Handler(callback, lambda: args))

    def watch_inactivity(
        self, timeout: Duration | None, callback: Callable[[], object]
    ) -> InactivityTimeout:
        """Run `callback()` once `timeout` has passed without a reset."""
        return in_scope(self._handle.watch_inactivity, timeout, Handler(callback))

    def watch_fd(
        self, descriptor: int | _HasDescriptor, wanted: Ready, callback: Callable[[Ready], object]
    ) -> Watcher:
        """Run `callback` in each iteration in which it is ready. Stop this before closing it."""
        number = descriptor if isinstance(descriptor, int) else descriptor.fileno()
        return in_scope(
            self._handle.watch_fd, number, wanted, Handler(callback, lambda it: (Ready(it),))
        )

    def watch_signal(self, signal: int, callback: Callable[[int], object]) -> Watcher:
        """Run `callback` in place of the process's own handler, until the last watcher ends."""
        return in_scope(self._handle.watch_signal, signal, Handler(callback))

    def watch_path(self, path: Path, callback: Callable[[PathEvent], object]) -> Watcher:
        """Hear of whichever file has that name, and of a directory's entries."""
        handler = Handler(callback, lambda change, where: (PathEvent(Change(change), where),))
        return in_scope(self._handle.watch_path, os.fsdecode(path), handler)

    def follow_file(
        self, path: Path, callback: Callable[[bytes, int], object], *, from_start: bool = False
    ) -> Watcher:
        """Give `callback` what is added, and its offset. A truncated file is read anew."""
        return in_scope(
            self._handle.follow_file, os.fsdecode(path), bool(from_start), Handler(callback)
        )

    def listen(
        self,
        host: str,
        port: int,
        on_accept: Callable[[Stream], object],
        options: StreamOptions | None = None,
    ) -> Listener:
        """Accept TCP connections. `host` is numeric or "localhost", and port 0 is any."""
        return in_scope(
            self._handle.listen, host, _port(port), checked(options), _accepting(on_accept)
        )

    def listen_unix(
        self,
        path: Path,
        on_accept: Callable[[Stream], object],
        options: StreamOptions | None = None,
    ) -> Listener:
        """Like `listen`. The file replaces only a dead socket's, and is removed at the close.

        A path that begins with a NUL names an abstract socket, which has no file.
        """
        return in_scope(
            self._handle.listen_unix, os.fsdecode(path), checked(options), _accepting(on_accept)
        )

    def connect(self, host: str, port: int, options: StreamOptions | None = None) -> Stream:
        """Return a stream that takes writes at once. If the connection fails, it disconnects."""
        return Stream(in_scope(self._handle.connect, host, _port(port), checked(options)))

    def connect_unix(self, path: Path, options: StreamOptions | None = None) -> Stream:
        """Like `connect`. A path that begins with a NUL names an abstract socket."""
        return Stream(in_scope(self._handle.connect_unix, os.fsdecode(path), checked(options)))

    def adopt(self, file: int | _File, options: StreamOptions | None = None) -> Stream:
        """Take over a pipe or a connected socket. An object is closed, a number given up."""
        if isinstance(file, int):
            return Stream(in_scope(self._handle.adopt, file, checked(options)))
        duplicate = os.dup(file.fileno())
        try:
            stream = self.adopt(duplicate, options)
        except Exception:
            os.close(duplicate)
            raise
        file.close()
        return stream

    def bind_udp(
        self,
        host: str,
        port: int,
        on_datagram: Callable[[bytes, tuple[str, int]], object],
        *,
        reuse_port: bool = False,
    ) -> UdpSocket:
        """Give `on_datagram` each that arrives, and its sender."""
        return in_scope(
            self._handle.bind_udp, host, _port(port), bool(reuse_port), Handler(on_datagram)
        )

    def executor(self) -> Executor:
        """Return the executor of the actors that are to live on the loop's thread."""
        return Executor._of(Placement(self._handle.executor(), self._thread))

    def descriptor(self) -> int:
        """Return one for another loop to watch. It is readable whenever `poll` has work."""
        return self._handle.descriptor()

    fileno = descriptor

    def next_timeout(self) -> float | None:
        """Return the seconds until its next deadline, if it has one."""
        return self._handle.next_timeout()
