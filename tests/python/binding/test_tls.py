"""TLS against other implementations, and the PEM that users pass. cpp/tls.cpp has our own pairs."""

import asyncio
import base64
import contextlib
import queue
import re
import shutil
import socket
import ssl
import subprocess
import textwrap
from concurrent.futures import ThreadPoolExecutor

import actorrt
import pytest
import trustme
from actorrt import DisconnectReason, EventLoop, Framing, StreamOptions, Tls
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat
from support import BRIEF, CHECKED, PATIENCE, Runner, on_a_loop

pytestmark = CHECKED
LINES = Framing.delimiter(b"\n")
VERSIONS = pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
NEEDS_OPENSSL = pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is missing")

CA = trustme.CA()
SERVER = CA.create_child_ca().issue_cert("localhost", "127.0.0.1")
ALICE = CA.issue_cert("alice@example.org", common_name="Alice Ö")
ROOTS = CA.cert_pem.bytes()


def pems(issued):
    return b"".join(it.bytes() for it in issued.cert_chain_pems), issued.private_key_pem.bytes()


CHAIN, KEY = pems(SERVER)


def key_as(form, encryption=None, encoding=Encoding.PEM, key=KEY):
    loaded = serialization.load_pem_private_key(key, None)
    return loaded.private_bytes(encoding, form, encryption or serialization.NoEncryption())


def context(protocol, version=ssl.TLSVersion.TLSv1_3, identity=None):
    made = ssl.SSLContext(protocol)
    made.minimum_version = made.maximum_version = version
    CA.configure_trust(made)
    if identity:
        identity.configure_cert(made)
    return made


class Ours:
    """Streams that echo lines in capitals, on an actor's loop, so that the test may block."""

    def __init__(self):
        self.actor, self.events = Runner(), queue.SimpleQueue()
        self.loop, self.stream, self.listener = EventLoop.of(self.actor), None, None

    def listen(self, tls, **options):
        options = StreamOptions(tls=tls, **options)
        self.listener = self.loop.listen("127.0.0.1", 0, self.serve, options)
        return self.listener.port

    def serve(self, stream):
        self.stream = stream
        stream.on_frame(lambda line: stream.write_frame(line.upper()), LINES)
        stream.on_disconnected(self.events.put)

    def connect(self, port, tls, host="localhost"):
        self.stream = self.loop.connect(host, port, StreamOptions(tls=tls))
        return self.stream.on_frame(self.events.put, LINES).on_disconnected(self.events.put)

    def next(self):
        return self.events.get(timeout=PATIENCE)


@pytest.fixture
def ours(log):
    made = Ours()
    yield made
    actorrt.stop(made.actor).result(PATIENCE)
    vars(made).clear()


def dial(port, client=None):
    plain = socket.create_connection(("127.0.0.1", port), PATIENCE)
    client = client or context(ssl.PROTOCOL_TLS_CLIENT)
    return client.wrap_socket(plain, server_hostname="localhost", suppress_ragged_eofs=False)


@contextlib.contextmanager
def python_server(server, converse):
    """Gives its port, and the future of what `converse` makes of one connection."""

    def serve():
        plain, _ = listener.accept()
        plain.settimeout(PATIENCE)
        with server.wrap_socket(plain, server_side=True, suppress_ragged_eofs=False) as peer:
            return converse(peer)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as thread:
        listener.settimeout(PATIENCE)
        yield listener.getsockname()[1], thread.submit(serve)


def read_all(peer):
    return b"".join(iter(lambda: peer.recv(1 << 16), b""))


def shake_hands(server, client):
    """How the client ends, between two of our streams."""
    loop, ends, sockets = EventLoop.current(), [], socket.socketpair()
    try:
        loop.adopt(sockets[0], StreamOptions(tls=server)).on_disconnected(lambda end: None)
        stream = loop.adopt(sockets[1], StreamOptions(tls=client, server_name="localhost"))
        stream.on_disconnected(ends.append).close_write()
        loop.run()
    finally:
        loop.close()
    return ends[0]


def agree(server, client):
    return shake_hands(server, client).reason is DisconnectReason.PEER_CLOSED


@VERSIONS
def test_a_python_client_with_a_certificate(ours, version):
    port = ours.listen(Tls.server(CHAIN, KEY, client_roots=ROOTS, alpn=["chat", "h2"]))
    client = context(ssl.PROTOCOL_TLS_CLIENT, version, ALICE)
    client.set_alpn_protocols(["h2", "chat"])
    with dial(port, client) as peer, peer.makefile("rb") as reader:
        for line in (b"one\n", b"x" * 500_000 + b"\n"):
            peer.sendall(line)
            assert reader.readline() == line.upper()
        assert peer.selected_alpn_protocol() == "chat"
        peer.unwrap()
    assert ours.next().reason is DisconnectReason.PEER_CLOSED
    stream = ours.stream
    assert stream.peer_certificate == ssl.PEM_cert_to_DER_cert(pems(ALICE)[0].decode())
    assert (stream.peer_common_name, stream.peer_names) == ("Alice Ö", ["alice@example.org"])
    assert stream.alpn == "chat"


@VERSIONS
@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_python_server_that_requires_a_certificate(ours, version, host):
    server, sent = context(ssl.PROTOCOL_TLS_SERVER, version, SERVER), bytes(range(256)) * 20_000
    server.verify_mode = ssl.CERT_REQUIRED

    def converse(peer):
        peer.sendall(b"hello\n")
        seen = read_all(peer), peer.getpeercert()["subjectAltName"]
        peer.unwrap()
        return seen

    chain, key = pems(ALICE)
    with python_server(server, converse) as (port, seen):
        stream = ours.connect(port, Tls.client(ROOTS, chain=chain, key=key), host)
        stream.write(sent)
        stream.close_write()
        assert seen.result(PATIENCE) == (sent, (("email", "alice@example.org"),))
    assert (ours.next(), ours.next().reason) == (b"hello", DisconnectReason.PEER_CLOSED)
    assert (stream.peer_names, stream.alpn) == (["localhost", "127.0.0.1"], None)


def test_a_client_that_only_writes_and_closes_loses_nothing_to_the_servers_tickets(ours):
    server, sent = context(ssl.PROTOCOL_TLS_SERVER, identity=SERVER), b"x" * 5_000_000
    with python_server(server, read_all) as (port, seen):
        stream = ours.connect(port, Tls.client(ROOTS))
        stream.write(sent)
        stream.close()
        assert seen.result(PATIENCE) == sent
    assert ours.next().reason is DisconnectReason.CLOSED


@on_a_loop
async def test_asyncio_streams_meet_an_async_actor():
    class Server(actorrt.Actor):
        async def listen(self):
            options = StreamOptions(tls=Tls.server(CHAIN, KEY))
            self.listener = EventLoop.of(self).listen("127.0.0.1", 0, self.serve, options)
            return self.listener.port

        def serve(self, stream):
            async def answer(line):
                await asyncio.sleep(0)
                stream.write_frame(line.upper())
                stream.close()

            stream.on_frame(answer, LINES)

    server, client = Server(), context(ssl.PROTOCOL_TLS_CLIENT)
    port = await server.ask.listen()
    reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=client)
    writer.write(b"one\n")
    assert await reader.read() == b"ONE\n"
    writer.close()
    await actorrt.stop(server)


@VERSIONS
def test_an_end_with_no_close_notify_is_a_loss(ours, version):
    port = ours.listen(Tls.server(CHAIN, KEY))
    with dial(port, context(ssl.PROTOCOL_TLS_CLIENT, version)) as peer:
        peer.sendall(b"one\n")
        assert peer.recv(100) == b"ONE\n"
    end = ours.next()
    assert (end.reason, end.errno) == (DisconnectReason.LOST, 0)
    assert "no TLS close_notify" in end.message


def test_a_damaged_record_ends_the_stream_and_the_peer_hears_why(ours):
    with dial(ours.listen(Tls.server(CHAIN, KEY))) as peer:
        peer.sendall(b"one\n")
        assert peer.recv(100) == b"ONE\n"
        socket.socket.sendall(peer, b"\x17\x03\x03\x00\x20" + bytes(32))
        with pytest.raises(ssl.SSLError, match="BAD_RECORD_MAC"):
            peer.recv(100)
    assert ours.next()[:2] == (
        DisconnectReason.TLS_FAILED,
        "TLS failed: cannot decrypt peer's message",
    )


@VERSIONS
def test_records_may_arrive_a_byte_at_a_time(log, version):
    loop, (near, far), frames = EventLoop.current(), socket.socketpair(), []
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = context(ssl.PROTOCOL_TLS_CLIENT, version)
    peer = client.wrap_bio(incoming, outgoing, server_hostname="localhost")
    loop.adopt(near, StreamOptions(tls=Tls.server(CHAIN, KEY))).on_frame(frames.append, LINES)

    def trickle():
        for byte in outgoing.read():
            far.send(bytes([byte]))
            loop.poll()
            loop.poll()

    with far, contextlib.closing(loop):
        far.settimeout(PATIENCE)
        while not peer.version():
            with contextlib.suppress(ssl.SSLWantReadError):
                peer.do_handshake()
            trickle()
            if not peer.version():
                incoming.write(far.recv(1 << 16))
        peer.write(b"one\ntwo\n")
        trickle()
        assert frames == [b"one", b"two"]


def test_no_common_protocol_fails_the_handshake():
    end = shake_hands(Tls.server(CHAIN, KEY, alpn=["a"]), Tls.client(ROOTS, alpn=["b"]))
    assert end.reason is DisconnectReason.TLS_FAILED
    assert "NoApplicationProtocol" in end.message


def test_a_silent_client_times_out(ours):
    port = ours.listen(Tls.server(CHAIN, KEY), handshake_timeout=BRIEF)
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as peer:
        assert peer.recv(1) == b""
    end = ours.next()
    assert end.reason is DisconnectReason.TIMED_OUT
    assert "handshake timeout" in end.message


@NEEDS_OPENSSL
@pytest.mark.parametrize(
    # With the last, the server has to ask for a second hello.
    "flags",
    ["-tls1_2", "-tls1_3 -groups X25519", "-tls1_3 -groups P-384:P-256"],
)
def test_openssl_s_client(ours, tmp_path, flags):
    (tmp_path / "ca.pem").write_bytes(ROOTS)
    (tmp_path / "alice.pem").write_bytes(b"".join(pems(ALICE)))
    port = ours.listen(Tls.server(CHAIN, KEY, client_roots=ROOTS))
    command = f"openssl s_client -connect 127.0.0.1:{port} {flags} -quiet -no_ign_eof"
    command += " -CAfile ca.pem -cert alice.pem -verify_return_error -verify_hostname localhost"
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command.split(), cwd=tmp_path, bufsize=0, **pipes) as client:
        client.stdin.write(b"one\n")
        assert client.stdout.readline() == b"ONE\n"
        errors = client.communicate(timeout=PATIENCE)[1]
    assert client.returncode == 0, errors
    assert ours.next().reason is DisconnectReason.PEER_CLOSED
    assert ours.stream.peer_common_name == "Alice Ö"


@NEEDS_OPENSSL
@pytest.mark.parametrize("kind", ["rsa:2048", "ed25519", "ec -pkeyopt ec_paramgen_curve:P-384"])
def test_a_self_signed_certificate_is_its_own_root_unless_it_is_an_authority(tmp_path, kind):
    def connect(constraint):
        command = f"openssl req -x509 -newkey {kind} -nodes -subj /CN=localhost -config /dev/null"
        command += " -keyout key.pem -out cert.pem -addext subjectAltName=DNS:localhost"
        command += f" -addext basicConstraints=critical,{constraint}"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
        chain = tmp_path / "cert.pem"
        return shake_hands(Tls.server(chain, tmp_path / "key.pem"), Tls.client(chain))

    assert connect("CA:FALSE").reason is DisconnectReason.PEER_CLOSED
    assert "it needs CA:FALSE" in connect("CA:TRUE").message


def test_the_default_roots_are_the_systems(tmp_path, monkeypatch):
    store, server = tmp_path / "roots.pem", Tls.server(CHAIN, KEY)
    monkeypatch.setenv("SSL_CERT_FILE", str(store))
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    with pytest.raises(actorrt.NotFound, match="the system has no root certificates"):
        Tls.client()
    store.write_bytes(trustme.CA().cert_pem.bytes())
    assert "unknown issuer" in shake_hands(server, Tls.client()).message
    store.write_bytes(ROOTS)
    assert agree(server, Tls.client())


def test_pem_is_text_or_a_path_of_any_type(tmp_path):
    both, roots = tmp_path / "both.pem", tmp_path / "roots"
    both.write_bytes(KEY + CHAIN)
    roots.write_bytes(ROOTS)
    assert agree(Tls.server(CHAIN.decode(), KEY.decode()), Tls.client(ROOTS.decode()))
    assert agree(Tls.server(bytearray(CHAIN), memoryview(KEY)), Tls.client(bytes(roots)))
    assert agree(Tls.server(both, str(both)), Tls.client(roots))
    assert agree(Tls.server(CHAIN, key_as(PrivateFormat.PKCS8)), Tls.client(ROOTS))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", " \t\n\n").encode(),
        lambda text: text.replace("-----\n-----", "----------").strip().encode(),
        lambda text: textwrap.indent(text, "    ").encode(),
        lambda text: f"Bag Attributes\n  friendlyName: é\n{text}the end".encode("latin-1"),
    ],
)
def test_pem_files_as_editors_and_tools_leave_them(tmp_path, save):
    paths = [tmp_path / name for name in ("chain", "key", "roots")]
    bundle = trustme.CA().cert_pem.bytes() + ROOTS
    for path, pem in zip(paths, (CHAIN, KEY, bundle), strict=True):
        path.write_bytes(save(pem.decode()))
    assert agree(Tls.server(*paths[:2]), Tls.client(paths[2]))


LOCKED = serialization.BestAvailableEncryption(b"password")
KEY_BODY = b"".join(KEY.splitlines()[1:-1])
BAD_PEM = {
    "they are swapped": (KEY, CHAIN),
    "does not match the first certificate": (CHAIN, pems(ALICE)[1]),
    "cannot read a certificate from the TLS chain: its PEM sections": (KEY, KEY),
    "cannot read a private key from the TLS key: its PEM sections": (CHAIN, CHAIN),
    "key is encrypted": (CHAIN, key_as(PrivateFormat.PKCS8, LOCKED)),
    "decrypt it first": (CHAIN, key_as(PrivateFormat.TraditionalOpenSSL, LOCKED)),
    "has no END line": (CHAIN[:-40], KEY),
    "has no line break": (CHAIN, KEY.replace(b"\n", b"\\n")),
    "is not valid Base64": (CHAIN, KEY.replace(b"\n", b"\n!", 1)),
    "is damaged, or is none of": (CHAIN, KEY.replace(b"\n", b"\nAAAA", 1)),
    "certificate 1 of the TLS chain is no valid": (CHAIN.replace(b"\n", b"\nAAAA", 1), KEY),
    "key is neither a readable file's path nor PEM": (CHAIN, KEY_BODY),
    "chain is neither a readable file's path nor PEM": (base64.b64encode(KEY), KEY),
    "contains a NUL": (CHAIN, key_as(PrivateFormat.PKCS8, encoding=Encoding.DER)),
    "is empty": ("", KEY),
    "is a directory": (CHAIN, "."),
    "it is not PEM": (CHAIN, "/dev/null"),
    "over 16 MiB": ("/dev/zero", KEY),
}


@pytest.mark.parametrize("complaint", BAD_PEM)
def test_bad_pem_is_explained_and_never_quoted(complaint):
    with pytest.raises(actorrt.InvalidArgument, match=complaint) as caught:
        Tls.server(*BAD_PEM[complaint])
    assert not re.search(r"[\w+/]{16}", str(caught.value))


def test_a_missing_file_is_named(tmp_path):
    for path in (tmp_path / "absent" / "private", "server.key"):
        with pytest.raises(actorrt.NotFound, match=re.escape(f'the TLS key "{path}"')):
            Tls.server(CHAIN, path)


def test_arguments_of_the_wrong_type(ours):
    with pytest.raises(TypeError, match="key must be PEM text or a path, not list"):
        Tls.server(CHAIN, [KEY])
    with pytest.raises(TypeError, match="alpn must be a list"):
        Tls.client(ROOTS, alpn="h2")
    with pytest.raises(TypeError, match=r"tls must be an actorrt\.Tls, not SSLContext"):
        ours.listen(context(ssl.PROTOCOL_TLS_SERVER))
    with pytest.raises(TypeError, match="server_name must be a string"):
        ours.listen(None, server_name=1)
