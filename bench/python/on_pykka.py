"""The Python workloads on Pykka, by plain messages, which are faster than its proxies."""

import importlib.metadata
import threading
from typing import Any

import pykka
from harness import main, microseconds_each, resident_bytes, sum_below


class Counter(pykka.ThreadingActor):
    use_daemon_thread = True

    def __init__(self) -> None:
        super().__init__()
        self.total = 0

    def on_receive(self, message: int) -> int:
        self.total += message
        return self.total


class Player(pykka.ThreadingActor):
    use_daemon_thread = True

    def __init__(self, done: threading.Event) -> None:
        super().__init__()
        self.done = done
        self.hits = 0

    def on_receive(self, message: Any) -> int:
        if type(message) is int:
            self.hits += 1
            if message > 1:
                self.other.tell(message - 1)
            else:
                self.done.set()
        elif message is not None:
            self.other: pykka.ActorRef[Player] = message
        return self.hits


def started_counter() -> Any:
    counter = Counter.start()
    counter.ask(0)
    return counter


def tell(size: int) -> float:
    counter = started_counter()

    def run() -> int:
        for number in range(size):
            counter.tell(number)
        return int(counter.ask(0))

    return microseconds_each(size, run, sum_below(size))


def ping_pong(size: int) -> float:
    done = threading.Event()
    ping: Any = Player.start(done)
    pong: Any = Player.start(done)
    ping.ask(pong)
    pong.ask(ping)

    def run() -> int:
        ping.tell(size)
        done.wait()
        return int(ping.ask(None) + pong.ask(None))

    return microseconds_each(size, run, size)


def call(size: int) -> float:
    counter = started_counter()
    return microseconds_each(size, lambda: max(map(counter.ask, range(size))), sum_below(size))


def spawn(size: int) -> float:
    counters = [started_counter()]

    def run() -> int:
        counters.extend(Counter.start() for _ in range(size))
        return int(counters[-1].ask(size))

    return microseconds_each(size, run, size)


def memory(size: int) -> float:
    counters = [started_counter()]
    before = resident_bytes()
    counters.extend(started_counter() for _ in range(size))
    return (resident_bytes() - before) / size


if __name__ == "__main__":
    main(
        importlib.metadata.version("pykka"),
        {
            "py-tell": tell,
            "py-ping-pong": ping_pong,
            "py-call": call,
            "py-spawn": spawn,
            "py-memory": memory,
        },
    )
