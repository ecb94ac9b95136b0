"""The log-ingest example, as a process with real sockets and a real database."""

import asyncio
import contextlib
import json
import os
import re
import resource
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "log_ingest"
PATIENCE = 120
MALFORMED = [b"", b"soon INFO x", b"1 LOUD x", b"1 INFO \xff", b"9" * 30 + b" INFO x"]
# Runs the service, and kills its parsers for each line on standard input.
SABOTAGED = """
import sys, threading, actorrt, service
def sabotage():
    for _ in sys.stdin:
        actorrt.kill(actorrt.lookup("parsers"))
threading.Thread(target=sabotage, daemon=True).start()
service.main()
"""


class Service:
    def __init__(self, process, database):
        self.process, self.database = process, database
        self.port = int(process.stdout.readline())

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def exchange(self, lines, on_answer=lambda: None):
        with self.connect() as client, ThreadPoolExecutor(1) as writer:
            writer.submit(send_all, client, b"".join(line + b"\n" for line in lines))
            return read_answers(client, on_answer)

    def exchange_without_end(self, lines, on_answer):
        """After `lines`, it goes on sending others until the service hangs up."""
        has_ended = threading.Event()

        def send():
            client.sendall(b"".join(line + b"\n" for line in lines))
            while not has_ended.wait(0.01):
                client.sendall(b"0 DEBUG more\n" * 10)
            client.shutdown(socket.SHUT_WR)

        with self.connect() as client, ThreadPoolExecutor(1) as writer:
            writer.submit(send)
            try:
                return read_answers(client, on_answer)
            finally:
                has_ended.set()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        self.await_end()

    def await_end(self):
        assert self.process.wait(PATIENCE) == -signal.SIGTERM

    def query(self, sql):
        with contextlib.closing(sqlite3.connect(self.database)) as db:
            return db.execute(sql).fetchall()

    def messages(self):
        archive = self.query("select data from archive")
        old = [row[2] for (data,) in archive for row in json.loads(zlib.decompress(data))]
        return Counter(old + [it for (it,) in self.query("select message from entries")])

    def status(self, field):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1])

    def resident_bytes(self):
        return self.status("VmRSS") * 1024


def send_all(client, data):
    client.sendall(data)
    client.shutdown(socket.SHUT_WR)


def read_answers(client, on_answer=lambda: None):
    answers = {}
    for line in client.makefile():
        number, answer = line.rstrip("\n").split(" ", 1)
        assert answers.setdefault(int(number), answer) is answer
        on_answer()
    return [answers[number] for number in range(1, len(answers) + 1)]


@pytest.fixture
def start(build_dir, tmp_path):
    def start(*program):
        module, database = build_dir / "examples" / "libintake.so", tmp_path / "logs.db"
        command = [sys.executable, "-B", *(program or ["service.py"]), module, database]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        process = stack.enter_context(subprocess.Popen(command, cwd=EXAMPLE, **pipes))
        stack.callback(process.kill)
        return Service(process, database)

    with contextlib.ExitStack() as stack:
        yield start


def lines_of(sender, count):
    good = (b"%d INFO sender %d line %d" % (n, sender, n) for n in range(count))
    return [MALFORMED[n % 5] if n % 97 == 0 else line for n, line in enumerate(good)]


def acknowledged(lines, answers):
    stored = (line for line, answer in zip(lines, answers, strict=False) if answer == "stored")
    return Counter(line.split(b" ", 2)[2].decode() for line in stored)


def once_after(calls, action):
    lock, numbers = threading.Lock(), iter(range(1, sys.maxsize))

    def count():
        with lock:
            if next(numbers) == calls:
                action()

    return count


def test_each_kind_of_line_has_its_answer(start, capfd):
    service = start()
    cases = {
        b"1 INFO plain": "stored",
        b"  2  warning  Token=abc '); drop table entries; -- \xc3\xa9\r": "stored",
        b"3 DEBUG noise": "skipped",
        b"4x INFO x": "malformed: the time is not a whole number",
        b"5 LOUD x": "malformed: the level is not DEBUG, INFO, WARNING or ERROR",
        b"6 INFO \xff": "malformed: the message is not UTF-8",
    }
    assert service.exchange(cases) == list(cases.values())
    service.stop()
    assert service.query("select time, level, message from entries order by time") == [
        (1, "INFO", "plain"),
        (2, "WARNING", "Token=*** '); drop table entries; -- é"),
    ]
    assert capfd.readouterr().err == ""


def test_a_line_that_is_too_long_ends_only_its_connection(start, capfd):
    service = start()
    assert service.exchange([b"1 INFO before", b"2 INFO " + b"x" * 9000]) == ["stored"]
    assert service.exchange([b"3 INFO after"]) == ["stored"]
    service.stop()
    assert service.messages() == Counter(["before", "after"])
    assert "over the limit of 8192 bytes" in capfd.readouterr().err


def test_stopped_mid_stream_it_has_stored_exactly_what_it_acknowledged(start, capfd):
    service = start()
    sent = [lines_of(sender, 4000) for sender in range(50)]
    count = once_after(120_000, service.process.terminate)
    with ThreadPoolExecutor(len(sent)) as senders:
        answered = list(senders.map(lambda it: service.exchange_without_end(it, count), sent))
    service.await_end()

    assert sum(map(len, answered)) >= 120_000
    for lines, answers in zip(sent, answered, strict=True):
        assert set(answers[len(lines) :]) <= {"skipped"}
        del answers[len(lines) :]
        expected = ["malformed" if line in MALFORMED else "stored" for line in lines]
        assert [it.split(":")[0] for it in answers] == expected[: len(answers)]
    assert service.messages() == sum(map(acknowledged, sent, answered), Counter())
    assert service.query("select segment from archive") != []

    service = start()
    for lines, answers in zip(sent, answered, strict=True):
        answers += service.exchange(lines[len(answers) :])
    service.stop()
    assert sum(map(len, answered)) == 200_000
    assert service.messages() == sum(map(acknowledged, sent, answered), Counter())
    assert capfd.readouterr().err == ""


@pytest.fixture
def many_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], min(limits[1], 8192)), limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.usefixtures("many_descriptors")
def test_thousands_of_senders_need_no_more_threads_and_each_line_is_stored_once(start, capfd):
    connections, total = 3000, 200_000
    service = start()
    sent = [[] for _ in range(connections)]
    for number in range(total):
        sent[number % connections].append(b"%d INFO line %d" % (number, number))
    assert service.exchange([b"0 DEBUG warm up"]) == ["skipped"]
    threads = [service.status("Threads")]

    async def exchange(connection, lines):
        reader, writer = connection
        writer.write(b"".join(line + b"\n" for line in lines))
        writer.write_eof()
        answers = (await reader.read()).splitlines()
        writer.close()
        await writer.wait_closed()
        assert sorted(answers) == sorted(b"%d stored" % (it + 1) for it in range(len(lines)))

    async def flood():
        opened = [await asyncio.open_connection("127.0.0.1", service.port) for _ in sent]
        done = asyncio.gather(*map(exchange, opened, sent))
        while not done.done():
            threads.append(service.status("Threads"))
            await asyncio.wait([done], timeout=0.02)
        await done

    asyncio.run(asyncio.wait_for(flood(), 3 * PATIENCE))
    service.stop()
    assert service.messages() == Counter(f"line {number}" for number in range(total))
    # Workers start when they are first needed, and a few spare ones stand in for slow calls.
    assert max(threads) <= threads[0] + 2 * os.cpu_count() + 8
    assert capfd.readouterr().err == ""


def test_a_stalled_disk_holds_the_senders_back(start):
    service, line, offered = start(), b"1 INFO " + b"x" * 1016 + b"\n", 100_000_000
    assert service.exchange([line[:-1]] * 1000) == ["stored"] * 1000
    before = service.resident_bytes()

    def flood(client):
        client.settimeout(1)
        sent = 0
        with contextlib.suppress(TimeoutError):
            while sent < offered:
                sent += client.send(line[sent % len(line) :])
        client.settimeout(PATIENCE)
        return sent

    with contextlib.ExitStack() as stack, ThreadPoolExecutor(8) as senders:
        clients = [stack.enter_context(service.connect()) for _ in range(8)]
        with contextlib.closing(sqlite3.connect(service.database)) as db:
            db.execute("begin immediate")
            sent = list(senders.map(flood, clients))
            assert max(sent) < offered
            # The kernel holds the rest: 8 x 64 lines are half a megabyte.
            assert service.resident_bytes() - before < 8_000_000

        answers = senders.map(read_answers, clients)
        for client, size in zip(clients, sent, strict=True):
            send_all(client, line[size % len(line) :])
        counts = [size // len(line) + 1 for size in sent]
        assert list(answers) == [["stored"] * count for count in counts]
    service.stop()
    assert service.messages().total() == 1000 + sum(counts)


def test_killed_parsers_come_back_and_no_line_is_lost(start):
    service, lines = start("-c", SABOTAGED), lines_of(0, 5000)
    answers = service.exchange(lines, once_after(500, lambda: service.process.stdin.write(b"\n")))
    again = [line for line, answer in zip(lines, answers, strict=True) if answer == "retry"]
    assert "retry" not in service.exchange(again)
    service.stop()
    expected = acknowledged(lines, ["" if it in MALFORMED else "stored" for it in lines])
    assert service.messages() == expected


def test_parsers_that_keep_failing_end_the_service(start, capfd):
    service = start("-c", SABOTAGED)
    with contextlib.suppress(BrokenPipeError):
        while service.process.poll() is None:
            service.process.stdin.write(b"\n")
            time.sleep(0.05)
    assert service.process.wait(PATIENCE) == 1
    assert "more than 5 restart(s)" in capfd.readouterr().err
