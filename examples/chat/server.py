"""A chat server over TLS. docs/tutorial-python.md builds it step by step."""

import argparse
import hmac
import signal
from pathlib import Path

import actorrt


class Accounts(actorrt.Actor, on_error="stop"):
    """Checks logins against a directory, which has a file for each user with that one's token."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def check(self, name: str, token: bytes) -> None:
        file = self.directory / name
        is_known = name.isalnum() and len(name) < 64 and file.exists()
        expected = file.read_bytes().strip() if is_known else b""  # A disk that fails is a crash.
        if not (expected and hmac.compare_digest(token, expected)):
            actorrt.abort(ValueError("wrong name or token"))


class Session(actorrt.Actor, capacity=64):
    """One connection."""

    def __init__(self, stream: actorrt.Stream, accounts: Accounts) -> None:
        self.stream, self.accounts = stream, accounts
        self.subscription: actorrt.Subscription | None = None
        stream.deliver_to(self)
        stream.on_frame(self._log_in, actorrt.Framing.delimiter(b"\n"))
        stream.on_disconnected(lambda _: actorrt.stop(self))
        self.login_deadline = self.tell(after=30)._dismiss("too slow to log in")

    async def _log_in(self, line: bytes) -> None:
        with actorrt.exclusive():  # The next lines wait.
            name, _, token = line.partition(b" ")
            self.name = name.decode(errors="replace")
            try:
                await self.accounts.ask.check(self.name, token).within(2)
            except ValueError:
                self._dismiss("cannot log in: wrong name or token")
            except (OSError, actorrt.Error):  # Its text may name our files.
                self._dismiss("cannot log in: try again later")
            else:
                self.login_deadline.cancel()
                self.stream.on_frame(self._say)
                self._join("lobby")

    def _say(self, line: bytes) -> None:
        text = line.decode(errors="replace")
        if text.startswith("/join "):
            self._join(text.removeprefix("/join "))
        else:
            self.room.publish(self.name, text)

    def _join(self, room: str) -> None:
        if self.subscription:
            self.subscription.cancel()
        self.room = actorrt.topic(f"room {room!r}")
        self.subscription = self.room.subscribe(self._hear)
        self._write(f"* you are in {room}")

    def _hear(self, speaker: str, text: str) -> None:
        self._write(f"{speaker}: {text}")

    def _write(self, text: str) -> None:
        try:
            self.stream.write_frame(text.encode())
        except actorrt.Full:
            # A client that does not read must not hold the room up, or fill our memory.
            self.stream.abort()
        except (actorrt.Closed, actorrt.ConnectionFailed):
            pass  # Its disconnect is on the way.

    def _dismiss(self, reason: str) -> None:
        self._write(f"* {reason}")
        self.stream.close()

    def on_stop(self) -> None:
        self._write("* goodbye")


class Door(actorrt.Actor):
    """Makes the sessions. That waits for their asyncio loop, which would hold up an event loop."""

    def __init__(self, accounts: Accounts, options: actorrt.StreamOptions) -> None:
        self.accounts = accounts
        self.listener = actorrt.EventLoop.of(self).listen("localhost", 0, self._admit, options)

    def port(self) -> int:
        return self.listener.port

    def _admit(self, stream: actorrt.Stream) -> None:
        Session(stream, self.accounts)


def serve_metrics(client: actorrt.Stream) -> None:
    """Answer any HTTP request with the metrics."""

    def answer(_: bytes) -> None:
        client.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n")
        client.write(actorrt.metrics().encode())
        client.close()

    client.on_frame(answer, actorrt.Framing.delimiter(b"\r\n\r\n"))


def serve(chain: Path, key: Path, users: Path) -> None:
    loop = actorrt.EventLoop.current()
    terminate = loop.watch_signal(signal.SIGTERM, lambda _: loop.stop())
    interrupt = loop.watch_signal(signal.SIGINT, lambda _: loop.stop())

    with terminate, interrupt, actorrt.Scope(timeout=30):  # What outlasts that is killed.
        supervisor = actorrt.Supervisor()
        accounts = supervisor.supervise(Accounts, users)

        tls = actorrt.Tls.server(chain, key)
        options = actorrt.StreamOptions(tls=tls, max_frame=4 << 10, max_output=256 << 10)
        door = Door(accounts, options)
        metrics = loop.listen("localhost", 0, serve_metrics)
        print("chat", door.port(), "metrics", metrics.port, flush=True)

        loop.run()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A chat server over TLS.")
    for argument in ("chain", "key", "users"):
        parser.add_argument(argument, type=Path)
    serve(**vars(parser.parse_args()))
