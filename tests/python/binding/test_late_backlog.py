"""Finite work that is sent only while the interpreter exits."""

import asyncio

import actorrt
from process import output_of

# All the writes last longer than the grace, and each is far shorter.
GRACE, STEP, WRITES = 0.5, 0.01, 100
kept: list[object] = []


class Writer(actorrt.Actor):
    def __init__(self) -> None:
        self.written = 0

    async def write(self) -> None:
        async with actorrt.exclusive():
            await asyncio.sleep(STEP)
            self.written += 1

    def on_stop(self) -> None:
        print(self.written)


class Session(actorrt.Actor):
    def __init__(self, writer: Writer) -> None:
        self.writer = writer

    def on_stop(self) -> None:
        for _ in range(WRITES):
            actorrt.tell(self.writer.write)


def leave_a_session() -> None:
    actorrt.set_exit_grace(GRACE)
    kept.append(Session(Writer()))


def test_what_a_stop_hook_sends_to_an_async_actor_is_finished() -> None:
    assert output_of(leave_a_session) == [str(WRITES)]
