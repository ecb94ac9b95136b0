"""A FastAPI service with an actor for each session, and a batched SQLite writer.

Run it from this directory with `DATABASE=events.db uvicorn sessions:app`.
"""

import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import actorrt
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import PlainTextResponse

Row = tuple[str, int, str]


class Writer(actorrt.Actor, dedicated=True, capacity=1000):  # sqlite3 insists on one thread
    def __init__(self, path: str) -> None:
        self.db = sqlite3.connect(path)
        self.db.execute("create table if not exists events (session, number, event)")
        self.rows = actorrt.Batcher(self._commit, latency=1, capacity=500)

    def write(self, row: Row) -> None:
        self.rows.push(row)

    def _commit(self, rows: list[Row]) -> None:
        with self.db:
            self.db.executemany("insert into events values (?, ?, ?)", rows)

    def on_stop(self) -> None:
        self.db.close()


class Session(actorrt.Actor):
    def __init__(self, name: str, writer: Writer) -> None:
        self.name, self.writer, self.count = name, writer, 0

    def record(self, event: str) -> int:
        self.count += 1
        self.writer.tell.write((self.name, self.count, event))
        return self.count

    def on_stop(self) -> None:
        # The writer is older, so it is still there.
        self.record("end")


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, object]]:
    async with actorrt.Scope() as scope:
        yield {"scope": scope, "writer": Writer(os.environ["DATABASE"]), "sessions": {}}
    # Here every session has stopped, and the writer has committed its last batch.


app = FastAPI(lifespan=lifespan)


@app.post("/sessions/{name}/events/{event}")
async def record(name: str, event: str, request: Request) -> int:
    sessions: dict[str, Session] = request.state.sessions
    if name not in sessions:
        with request.state.scope.join():  # A request is not inside the lifespan's task.
            sessions[name] = Session(name, request.state.writer)
    try:
        return await actorrt.ask(sessions[name].record, event).within(5)
    except actorrt.Timeout:
        raise HTTPException(503, "the database is behind") from None


@app.delete("/sessions/{name}")
async def end(name: str, request: Request) -> None:
    if name not in request.state.sessions:
        raise HTTPException(404, "there is no such session")
    await actorrt.stop(request.state.sessions.pop(name))


@app.get("/metrics", response_class=PlainTextResponse)
def metrics() -> str:
    return actorrt.metrics()
