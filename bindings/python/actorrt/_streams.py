"""Buffered streams over sockets and pipes."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import NamedTuple

from . import _native, _settings
from ._actor import Reference
from ._events import Disconnect, DisconnectReason, Handler
from ._log import log_failure
from ._settings import Duration
from ._tls import Tls

Bytes = bytes | bytearray | memoryview


class StreamOptions(NamedTuple):
    """The settings of a stream. A timeout of `None` is never."""

    max_frame: int = 1 << 20
    """A larger frame disconnects it."""
    max_output: int = 16 << 20
    """How many bytes may wait to be sent."""
    connect_timeout: Duration | None = 30
    """For the lookup, the connection and a TLS handshake together."""
    send_timeout: Duration | None = None
    """How long output may wait without the peer taking any."""
    close_timeout: Duration | None = 30
    """How long a close may take to send what is left."""
    half_open: bool = False
    """Whether it stays open for writing after the peer has finished sending."""
    reuse_port: bool = False
    """Whether a TCP listener shares its port with others that ask for that."""
    tls: Tls | None = None
    """A server's for a listener, a client's for a connect, and either for `adopt`."""
    server_name: str | None = None
    """What a TLS client expects in the server's certificate, in place of the host."""
    handshake_timeout: Duration | None = 10
    """How long a TLS handshake may take."""


def checked(options: StreamOptions | None) -> StreamOptions:
    if options is None:
        return StreamOptions()
    if not isinstance(options, StreamOptions):
        raise TypeError(f"expected actorrt.StreamOptions, not {options!r}")
    if not isinstance(options.tls, Tls | None):
        raise TypeError(f"tls must be an actorrt.Tls, not {type(options.tls).__name__}")
    if not isinstance(options.server_name, str | None):
        raise TypeError(f"server_name must be a string, not {options.server_name!r}")
    return options._replace(
        max_frame=_settings.count("max_frame", options.max_frame),
        max_output=_settings.count("max_output", options.max_output),
        half_open=bool(options.half_open),
        reuse_port=bool(options.reuse_port),
    )


class Framing:
    """Where one frame ends and the next begins."""

    def __init__(self, apply: Callable[[_native.Stream], None], /) -> None:
        self._apply = apply

    @classmethod
    def raw(cls) -> Framing:
        """A frame is whatever has arrived."""
        return cls(_native.Stream.frame_raw)

    @classmethod
    def delimiter(cls, delimiter: Bytes) -> Framing:
        """Each frame is followed by these 1 to 256 bytes."""
        copy = bytes(memoryview(delimiter))
        return cls(lambda stream: stream.frame_by_delimiter(copy))

    @classmethod
    def length_prefix(cls, width: int = 4, byteorder: str = "big") -> Framing:
        """Each frame follows its size, which takes 1 to 8 bytes and does not count them."""
        width = _settings.count("width", width)
        is_little = bool(_settings.choice("byteorder", byteorder, ("big", "little")))
        return cls(lambda stream: stream.frame_by_length(width, is_little))

    @classmethod
    def custom(cls, measure: Callable[[bytes], int | None]) -> Framing:
        """`measure` gives the size of the frame that the bytes begin with.

        That may be more than there are, or 0 or `None` if it cannot tell yet. To refuse the bytes,
        it raises, or gives a negative number.
        """
        _settings.function(measure)

        def guarded(data: bytes) -> int:
            try:
                return max(-1, min(operator.index(measure(data) or 0), sys.maxsize))
            except Exception as failure:
                log_failure("a framing function", failure)
                return -1

        return cls(lambda stream: stream.frame_by_function(guarded))


def _disconnect(reason: int, message: str, errno: int, unsent: int) -> tuple[Disconnect]:
    return (Disconnect(DisconnectReason(reason), message, errno, unsent),)


class Stream:
    """A connection or a pipe. It lives on without this object until it is closed or disconnects.

    Each `on_` method replaces a handler, or with `None` removes it, and returns the stream. The old
    one is let go as soon as no call of it runs.
    """

    def __init__(self, native: _native.Stream, /) -> None:
        self._handle = native

    def _on(self, kind: int, callback: Callable[..., object] | None) -> Stream:
        self._handle.set_handler(kind, None if callback is None else Handler(callback))
        return self

    def on_frame(
        self, handler: Callable[[bytes], object] | None, framing: Framing | None = None
    ) -> Stream:
        """Hear of each frame. Input waits until there is a handler."""
        if framing is not None:
            self.set_framing(framing)
        return self._on(_native.Stream.FRAME, handler)

    def on_connected(self, handler: Callable[[], object] | None) -> Stream:
        """Hear that a connect has succeeded or, on any stream with TLS, the handshake."""
        return self._on(_native.Stream.CONNECTED, handler)

    def on_disconnected(self, handler: Callable[[Disconnect], object] | None) -> Stream:
        """Hear of the end, once and last."""
        converting = None if handler is None else Handler(handler, _disconnect)
        self._handle.set_handler(_native.Stream.DISCONNECTED, converting)
        return self

    def on_eof(self, handler: Callable[[bytes], object] | None) -> Stream:
        """Hear that the peer has finished sending, with an unfinished last frame or `b""`."""
        return self._on(_native.Stream.EOF, handler)

    def on_eos(self, handler: Callable[[], object] | None) -> Stream:
        """Hear that all output is sent."""
        return self._on(_native.Stream.EOS, handler)

    def on_pending_read(self, handler: Callable[[int], object] | None) -> Stream:
        """Hear how much of an unfinished frame a read has left in the buffer."""
        return self._on(_native.Stream.PENDING_READ, handler)

    def on_pending_write(self, handler: Callable[[int], object] | None) -> Stream:
        """Hear how much is unsent, when the system did not take it all."""
        return self._on(_native.Stream.PENDING_WRITE, handler)

    def set_framing(self, framing: Framing) -> Stream:
        """Use it from the next frame on. A frame's handler may do this."""
        if not isinstance(framing, Framing):
            raise TypeError(f"expected an actorrt.Framing, not {framing!r}")
        framing._apply(self._handle)
        return self

    def deliver_to(self, actor: Reference) -> Stream:
        """Run the handlers as messages of `actor` from now on, and let any thread use the stream.

        It keeps the actor alive, and closes when that stops.
        """
        self._handle.deliver_to(actor)
        return self

    def write(self, data: Bytes) -> None:
        """Take all of `data` without blocking, or raise `Full` past the limit and take none."""
        self._handle.write(data, False)

    def write_frame(self, frame: Bytes) -> None:
        """Like `write`, with the framing's delimiter or prefix."""
        self._handle.write(frame, True)

    @property
    def unsent(self) -> int:
        """How many bytes wait to be sent."""
        return self._handle.unsent()

    @property
    def local_address(self) -> tuple[str, int]:
        """The host and the port, or a path and 0. It is known after the disconnect too."""
        return self._handle.address(False)

    @property
    def peer_address(self) -> tuple[str, int]:
        """Like `local_address`."""
        return self._handle.address(True)

    @property
    def peer_certificate(self) -> bytes | None:
        """The peer's verified certificate in DER, once a TLS handshake has succeeded."""
        return self._handle.peer_certificate()

    @property
    def peer_common_name(self) -> str | None:
        """The common name of that certificate's subject."""
        return self._handle.peer_common_name()

    @property
    def peer_names(self) -> list[str]:
        """Its alternative names: DNS names, IP addresses, e-mail addresses and URIs."""
        return self._handle.peer_names()

    @property
    def alpn(self) -> str | None:
        """The application protocol that the TLS handshake has agreed on."""
        return self._handle.alpn()

    def pause_reads(self) -> None:
        """Deliver no frame and read nothing, which holds the peer back."""
        self._handle.set_paused(True)

    def resume_reads(self) -> None:
        """Undo `pause_reads`."""
        self._handle.set_paused(False)

    def close_write(self) -> None:
        """Tell the peer, after what is unsent, that no more will come. It goes on reading."""
        self._handle.close_write()

    def close(self) -> None:
        """Deliver no more frames, send what is unsent, and then disconnect."""
        self._handle.close()

    def close_after_handlers(self) -> None:
        """Deliver no more frames, and close once the `async` handlers that have begun are done."""
        self._handle.close_after_handlers()

    def abort(self) -> None:
        """Disconnect at once, whatever is unsent. Only TCP can show that to the peer as a reset."""
        self._handle.abort()
