"""The C++ echo example, against Python's own sockets."""

import contextlib
import random
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def program(build_dir):
    return build_dir / "examples" / "echo_server"


@pytest.fixture
def connect(program):
    with subprocess.Popen([program], stdout=subprocess.PIPE) as server:
        try:
            port = int(server.stdout.readline())
            yield lambda: socket.create_connection(("127.0.0.1", port), timeout=30)
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.wait(30) == 0


def echoed(client, data):
    with client, ThreadPoolExecutor(1) as reader:
        answer = reader.submit(client.makefile("rb").read)
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        return answer.result()


@pytest.mark.parametrize("size", [0, 1, 40_000_000])
def test_it_sends_back_every_byte(connect, size):
    data = random.Random(size).randbytes(size)
    assert echoed(connect(), data) == data


def test_a_client_that_does_not_read_is_held_back_and_loses_nothing(connect):
    with connect() as greedy:
        greedy.settimeout(0.3)
        sent = 0
        with contextlib.suppress(TimeoutError):
            while sent < 100_000_000:
                sent += greedy.send(bytes(65536))
        assert sent < 100_000_000

        assert echoed(connect(), b"hello") == b"hello"

        greedy.settimeout(30)
        assert len(echoed(greedy, b"")) == sent


@pytest.mark.parametrize("port", ["http", "65536", "80x"])
def test_a_bad_port_is_refused(program, port):
    result = subprocess.run([program, port], capture_output=True, text=True, timeout=30)
    assert (result.returncode, result.stderr) == (2, "usage: echo_server [port]\n")
