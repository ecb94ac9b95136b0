"""The disk side: recent entries as rows, and old ones as compressed segments."""

import contextlib
import json
import sqlite3
import zlib
from typing import TypedDict

import actorrt

# How many messages may wait for each step.
CAPACITY = 256
SEGMENT_ROWS = 10_000
SCHEMA = """
    pragma journal_mode = wal;
    pragma synchronous = full;
    create table if not exists entries (id integer primary key, time, level, message);
    create table if not exists archive (segment integer primary key, data blob);
"""


class Entry(TypedDict):
    time: int
    level: str
    message: str


class Store(actorrt.Actor, dedicated=True, capacity=CAPACITY):  # sqlite3 insists on one thread
    """Commits entries in batches, and puts the number of each full segment in `chores`."""

    def __init__(self, path: str, chores: actorrt.Space) -> None:
        self.db = sqlite3.connect(path, timeout=20)
        self.db.executescript(SCHEMA)
        self.batcher = actorrt.Batcher(self._commit, latency=0.005, capacity=1000)
        self.chores, self.gateway = chores, actorrt.lookup("gateway")
        self.next_segment = self._segment_of("min(id)")
        self._offer_full_segments()

    def add(self, entry: Entry, receipt: actorrt.Opaque) -> None:
        self.batcher.push((entry, receipt))

    def read(self, segment: int) -> list[tuple[int, str, str]]:
        query = "select time, level, message from entries where id between ? and ? order by id"
        return self.db.execute(query, _ids_of(segment)).fetchall()

    def replace(self, segment: int, data: bytes) -> None:
        with self.db:
            self.db.execute("insert into archive values (?, ?)", (segment, data))
            self.db.execute("delete from entries where id between ? and ?", _ids_of(segment))

    def on_stop(self) -> None:
        self.db.close()

    def _commit(self, batch: list[tuple[Entry, actorrt.Opaque]]) -> None:
        # If this raises, the receipts are dropped, which fails their futures.
        with self.db:
            insert = "insert into entries values (null, :time, :level, :message)"
            self.db.executemany(insert, (entry for entry, _ in batch))
        self.gateway.tell.answer([receipt for _, receipt in batch], "stored")
        self._offer_full_segments()

    def _offer_full_segments(self) -> None:
        # The newest row always stays, so SQLite never uses an id again.
        while self.next_segment < self._segment_of("max(id)"):
            self.chores.put("compress", self.next_segment)
            self.next_segment += 1

    def _segment_of(self, aggregate: str) -> int:
        (row_id,) = self.db.execute(f"select {aggregate} from entries").fetchone()
        return int(row_id or 0) // SEGMENT_ROWS


def _ids_of(segment: int) -> tuple[int, int]:
    return segment * SEGMENT_ROWS, (segment + 1) * SEGMENT_ROWS - 1


class Archiver(actorrt.Actor):
    async def run(self, chores: actorrt.Space, store: Store, pool: actorrt.ThreadPool) -> None:
        """Compresses segments until it is stopped. What it leaves, the next start offers again."""
        with contextlib.suppress(actorrt.Closed):
            while True:
                _, segment = await chores.get_async("compress", int)
                if rows := await actorrt.ask(store.read, segment):
                    data = await pool.submit(zlib.compress, json.dumps(rows).encode())
                    await actorrt.ask(store.replace, segment, data)
