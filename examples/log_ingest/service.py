"""Stores the log lines that it is sent over TCP. It prints its port, and ends on SIGTERM."""

import argparse
import contextlib
import ctypes
import re
import signal
import sqlite3

import actorrt
from store import Entry, Store, compress_segments

COMPRESSORS = 2
SECRET = re.compile(r"\b(password|token)=\S+", re.IGNORECASE)


class Rule(actorrt.Actor):
    def apply(self, entry: Entry) -> Entry | None:
        """Gives what to store, if anything."""
        if entry["level"] == "DEBUG":
            return None
        entry["message"] = SECRET.sub(r"\1=***", entry["message"])
        return entry


def serve(database: str, port: int) -> None:
    loop, chores = actorrt.EventLoop.current(), actorrt.QueueSpace()
    intake, store = actorrt.lookup("intake"), Store(database, chores)
    with (
        loop.watch_signal(signal.SIGTERM, lambda _: loop.stop()),
        loop.watch_signal(signal.SIGINT, lambda _: loop.stop()),
        actorrt.ThreadPool(min_threads=COMPRESSORS, max_threads=COMPRESSORS) as pool,
        contextlib.closing(chores),
    ):
        # These end before the close only by failing, which ends the service.
        intake_ended = intake.ask.until_ended()
        compressors = [pool.submit(compress_segments, chores, store) for _ in range(COMPRESSORS)]
        for part in (intake_ended, *compressors):
            part.add_done_callback(lambda _: loop.stop())

        print(intake.open(port, Rule(), store), flush=True)
        loop.run()
        intake.close()
    for part in (intake_ended, *compressors):
        part.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", help="the path of libintake.so")
    parser.add_argument("database", help="an SQLite file, which is made if it is missing")
    parser.add_argument("--port", type=int, default=0, help="on loopback (default: any)")
    arguments = parser.parse_args()
    try:
        ctypes.CDLL(arguments.module)
        serve(arguments.database, arguments.port)
    except (OSError, sqlite3.Error, actorrt.Error) as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
