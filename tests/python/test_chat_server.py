"""The chat example, in C++ and in Python, against Python's own TLS."""

import asyncio
import contextlib
import os
import resource
import signal
import ssl
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
import trustme
from prometheus_client.parser import text_string_to_metric_families

EXAMPLE = Path(__file__).parents[2] / "examples" / "chat"
PATIENCE = 120


class Client:
    def __init__(self, reader, writer):
        self.reader, self.writer = reader, writer

    def say(self, *lines):
        self.writer.write("".join(f"{line}\n" for line in lines).encode())

    async def hear(self):
        return (await self.reader.readline()).decode().removesuffix("\n")

    async def hear_the_rest(self):
        return (await self.reader.read()).decode().splitlines()


class Server:
    def __init__(self, process, authority, users, log):
        _, chat, _, metrics = process.stdout.readline().split()
        self.process, self.users, self.log = process, users, log
        self.port, self.metrics_port = int(chat), int(metrics)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority.configure_trust(self.context)
        self.clients = []

    async def connect(self):
        options = {"ssl": self.context, "server_hostname": "localhost"}
        self.clients.append(
            Client(*await asyncio.open_connection("127.0.0.1", self.port, **options))
        )
        return self.clients[-1]

    async def log_in(self, name):
        (self.users / name).write_text(f"token of {name}\n")
        client = await self.connect()
        client.say(f"{name} token of {name}")
        assert await client.hear() == "* you are in lobby"
        return client

    def metric(self, name, actor):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.metrics_port}/metrics", timeout=30) as page:
            families = list(text_string_to_metric_families(page.read().decode()))
        samples = (it for family in families for it in family.samples if it.name == name)
        return next(it.value for it in samples if it.labels["actor"].lower() == actor)

    def run(self, test):
        async def run_and_hang_up():
            try:
                await asyncio.wait_for(test, PATIENCE)
            finally:
                for client in self.clients:
                    client.writer.transport.abort()

        asyncio.run(run_and_hang_up())

    def terminate(self):
        self.process.send_signal(signal.SIGTERM)


@pytest.fixture(params=["c++", "python"])
def language(request):
    return request.param


@pytest.fixture
def server(language, build_dir, tmp_path):
    if language == "python" and not (build_dir / "python").exists():
        pytest.skip("the Python package is not built")
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 20_000), most))
    authority, users, log = trustme.CA(), tmp_path / "users", tmp_path / "log"
    certificate = authority.issue_cert("localhost")
    certificate.cert_chain_pems[0].write_to_path(tmp_path / "chain.pem")
    certificate.private_key_pem.write_to_path(tmp_path / "key.pem")
    users.mkdir()
    programs = {
        "c++": [build_dir / "examples" / "chat_server"],
        "python": [sys.executable, EXAMPLE / "server.py"],
    }
    command = [*programs[language], tmp_path / "chain.pem", tmp_path / "key.pem", users]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            yield Server(process, authority, users, log)
            process.send_signal(signal.SIGTERM)
            assert process.wait(PATIENCE) == 0, log.read_text()
        finally:
            process.kill()


def test_five_thousand_sessions_hear_every_line_and_a_goodbye(server, monkeypatch):
    # Or else each client takes a buffer of 256 KB.
    monkeypatch.setattr(asyncio.sslproto.SSLProtocol, "max_size", 1 << 14, raising=False)
    sessions, lines = 5000, [f"line {n}" for n in range(10)]
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < sessions + 100:
        pytest.skip("the limit of open files is too low")

    async def test():
        clients = []
        for first in range(0, sessions, 100):
            clients += await asyncio.gather(*(server.log_in(f"u{first + n}") for n in range(100)))
        clients[0].say(*lines)
        for client in clients:
            assert [await client.hear() for _ in lines] == [f"u0: {line}" for line in lines]
        assert server.metric("actorrt_actors", "session") == sessions
        assert server.metric("actorrt_messages_handled_total", "accounts") == sessions

        server.terminate()
        for client in clients:
            assert await client.hear_the_rest() == ["* goodbye"]
            client.writer.close()

    server.run(test())
    assert server.process.wait(PATIENCE) == 0
    assert server.log.read_text() == ""


def test_a_line_reaches_only_its_room(server):
    async def test():
        ann, bob, eve = [await server.log_in(name) for name in ("ann", "bob", "eve")]
        for client in (ann, bob):
            client.say("/join attic")
            assert await client.hear() == "* you are in attic"
        ann.say("a secret")
        assert await bob.hear() == "ann: a secret"
        eve.say("anyone here?")
        assert await eve.hear() == "eve: anyone here?"

    server.run(test())
    assert server.log.read_text() == ""


def test_lines_that_follow_a_login_wait_for_it(server):
    async def test():
        (server.users / "ann").write_text("secret")
        client = await server.connect()
        client.say("ann secret", "hello")
        assert [await client.hear(), await client.hear()] == ["* you are in lobby", "ann: hello"]

    server.run(test())


@pytest.mark.parametrize("line", ["ann wrong", "nobody token", "../key.pem x", "", "\0 \0"])
def test_a_wrong_login_is_refused_and_harms_nothing(server, line):
    async def test():
        await server.log_in("ann")
        client = await server.connect()
        client.say(line, "hello")
        assert await client.hear_the_rest() == ["* cannot log in: wrong name or token"]
        assert server.metric("actorrt_restarts_total", "accounts") == 0

    server.run(test())


def test_a_login_that_crashes_the_accounts_is_followed_by_a_restart(server):
    async def test():
        (server.users / "broken").mkdir()
        client = await server.connect()
        client.say("broken token")
        assert await client.hear_the_rest() == ["* cannot log in: try again later"]
        await server.log_in("ann")
        assert server.metric("actorrt_restarts_total", "accounts") == 1

    server.run(test())


def test_a_login_that_hangs_times_out_while_the_others_chat(server):
    async def test():
        ann = await server.log_in("ann")
        os.mkfifo(server.users / "slow")
        client = await server.connect()
        client.say("slow token")
        ann.say("still here")
        assert await ann.hear() == "ann: still here"
        assert await client.hear_the_rest() == ["* cannot log in: try again later"]
        # Nobody is left to hear that it is wrong, which is no failure of the server's.
        (server.users / "slow").write_text("another token")
        await server.log_in("bob")

    server.run(test())


def test_a_client_that_does_not_read_is_dropped_and_the_others_lose_nothing(server):
    async def test():
        ann, deaf = await server.log_in("ann"), await server.log_in("deaf")
        deaf.writer.transport.pause_reading()
        padding, sent = "x" * 4000, 0
        while server.metric("actorrt_actors", "session") == 2:
            for _ in range(20):
                numbers = range(sent, sent := sent + 25)
                ann.say(*(f"{n} {padding}" for n in numbers))
                assert [await ann.hear() for _ in numbers] == [
                    f"ann: {n} {padding}" for n in numbers
                ]
        deaf.writer.transport.resume_reading()
        heard = []
        with contextlib.suppress(ConnectionResetError):
            heard = await deaf.hear_the_rest()
        assert len(heard) < sent

    server.run(test())
