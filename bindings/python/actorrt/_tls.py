"""TLS settings for streams."""

from __future__ import annotations

import os
from collections.abc import Iterable

from . import _native

Pem = str | bytes | bytearray | memoryview | os.PathLike[str] | os.PathLike[bytes]


def _encoded(setting: str, pem: Pem | None) -> bytes | None:
    if pem is None:
        return None
    if isinstance(pem, bytearray | memoryview):
        return bytes(pem)
    if not isinstance(pem, str | bytes | os.PathLike):
        # Only its type, since it may hold a key.
        raise TypeError(f"{setting} must be PEM text or a path, not {type(pem).__name__}")
    return os.fsencode(pem)


def _protocols(alpn: Iterable[str]) -> list[str]:
    if isinstance(alpn, str | bytes):
        raise TypeError(f"alpn must be a list of protocols, not {alpn!r}")
    return list(alpn)


class Tls:
    """The settings of one side, for `StreamOptions.tls`. Any number of streams may share them.

    A chain, a key or roots are PEM text if they hold `-----BEGIN`, and otherwise the path of a PEM
    file, which is read at once. `alpn` lists the application protocols, best first.
    """

    __slots__ = ("_handle",)

    def __init__(self, native: _native.Tls, /) -> None:
        if not isinstance(native, _native.Tls):
            raise TypeError("call Tls.server or Tls.client to make one")
        self._handle = native

    @classmethod
    def server(
        cls,
        chain: Pem,
        key: Pem,
        *,
        client_roots: Pem | None = None,
        client_optional: bool = False,
        alpn: Iterable[str] = (),
    ) -> Tls:
        """`chain` is the server's certificate, and then those that lead from it to a root.

        With `client_roots`, each client must show a certificate that leads to one of them. With
        `client_optional` too, it may instead show none.
        """
        pems = _encoded("chain", chain), _encoded("key", key), _encoded("roots", client_roots)
        return cls(_native.Tls.create(True, *pems, bool(client_optional), _protocols(alpn)))

    @classmethod
    def client(
        cls,
        roots: Pem | None = None,
        *,
        chain: Pem | None = None,
        key: Pem | None = None,
        alpn: Iterable[str] = (),
    ) -> Tls:
        """Verify the server's name, and that its certificate leads to one of `roots`.

        Those are by default the system's. `chain` and `key` are for a server that asks for them.
        """
        pems = _encoded("chain", chain), _encoded("key", key), _encoded("roots", roots)
        return cls(_native.Tls.create(False, *pems, False, _protocols(alpn)))
