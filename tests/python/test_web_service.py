"""The FastAPI example under uvicorn: what it has answered is stored, however it is stopped."""

import contextlib
import http.client
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

EXAMPLE = Path(__file__).parents[2] / "examples" / "web"
PATIENCE = 60


class Service:
    def __init__(self, process, port, database):
        self.process, self.port, self.database = process, port, database

    def connect(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE))

    def request(self, method, path):
        with self.connect() as connection:
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def stop(self, how):
        self.process.send_signal(how)
        _, log = self.process.communicate(timeout=PATIENCE)
        assert log == ""

    def rows(self):
        with contextlib.closing(sqlite3.connect(self.database)) as database:
            return database.execute("select * from events order by rowid").fetchall()


@pytest.fixture
def service(tmp_path):
    database = tmp_path / "events.db"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, descriptor = listener.getsockname()[1], listener.fileno()
        command = ["-m", "uvicorn", "sessions:app", "--fd", str(descriptor), "--log-level=warning"]
        process = subprocess.Popen(
            [sys.executable, *command],
            cwd=EXAMPLE,
            env={**os.environ, "DATABASE": str(database)},
            pass_fds=[descriptor],
            stderr=subprocess.PIPE,
            text=True,
        )
    with process:
        try:
            yield Service(process, port, database)
        finally:
            process.kill()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT], ids=lambda it: it.name)
def test_every_answered_request_and_each_last_record_is_stored(service, how):
    clients, sessions_each, is_busy = 8, 25, threading.Event()

    def post_until_refused(client):
        answered = []
        with (
            service.connect() as connection,
            contextlib.suppress(OSError, http.client.HTTPException),
        ):
            while True:
                session, event = f"s{client}-{len(answered) % sessions_each}", f"e{len(answered)}"
                connection.request("POST", f"/sessions/{session}/events/{event}")
                response = connection.getresponse()
                assert response.status == 200
                answered.append((session, int(response.read()), event))
                if len(answered) == 200:
                    is_busy.set()
        return answered

    with ThreadPoolExecutor(clients) as threads:
        results = threads.map(post_until_refused, range(clients))
        is_under_load = is_busy.wait(PATIENCE)
        service.stop(how)
        answered = {row for result in results for row in result}

    assert is_under_load
    rows, events = service.rows(), {}
    assert answered <= set(rows)
    for session, number, event in rows:
        events.setdefault(session, []).append(event)
        assert number == len(events[session])
    assert all(it.index("end") == len(it) - 1 for it in events.values())


def test_a_session_that_is_ended_early_is_counted_and_stored(service):
    assert service.request("POST", "/sessions/ann/events/hello") == (200, "1")
    assert service.request("DELETE", "/sessions/ann")[0] == 200
    assert service.request("DELETE", "/sessions/ann")[0] == 404

    families = text_string_to_metric_families(service.request("GET", "/metrics")[1])
    samples = {(it.name, it.labels.get("actor")): it.value for f in families for it in f.samples}
    assert samples["actorrt_messages_handled_total", "Session"] == 1
    assert samples["actorrt_actors", "Session"] == 0

    service.stop(signal.SIGTERM)
    assert service.rows() == [("ann", 1, "hello"), ("ann", 2, "end")]
