"""Stores the log lines that it is sent over TCP. It prints its port, and ends on SIGTERM."""

import argparse
import ctypes
import re
import sqlite3

import actorrt
from store import CAPACITY, Archiver, Entry, Store

ARCHIVERS = 2
SECRET = re.compile(r"\b(password|token)=\S+", re.IGNORECASE)


class Rule(actorrt.Actor, capacity=CAPACITY):
    """Passes on what is to be stored."""

    def __init__(self, store: Store) -> None:
        self.store, self.gateway = store, actorrt.lookup("gateway")

    def apply(self, entry: Entry, receipt: actorrt.Opaque) -> None:
        if entry["level"] == "DEBUG":
            self.gateway.tell.answer([receipt], "skipped")
        else:
            entry["message"] = SECRET.sub(r"\1=***", entry["message"])
            actorrt.tell(self.store.add, entry, receipt)


def serve(database: str, port: int) -> None:
    """Nothing here stops anything: each actor is newer than those it uses, and so stops first."""
    chores, pool = actorrt.QueueSpace(), actorrt.ThreadPool(max_threads=ARCHIVERS)
    store = Store(database, chores)
    parts = [actorrt.ask(Archiver().run, chores, store, pool) for _ in range(ARCHIVERS)]
    print(actorrt.lookup("gateway").open(port, Rule(store)), flush=True)
    # Before a shutdown these end only by failing, which ends the service.
    parts.append(actorrt.monitor(actorrt.lookup("supervisor")))
    actorrt.when_all(parts).result()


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
