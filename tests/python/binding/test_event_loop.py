import asyncio
import os
import queue
import signal
import socket
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import actorrt
import process
import pytest
from actorrt import Change, DisconnectReason, EventLoop, Framing, Ready, StreamOptions
from support import BRIEF, CHECKED, NEVER, PATIENCE, Counter, Runner, held, on_a_loop, wait_until

pytestmark = CHECKED
LINES = Framing.delimiter(b"\n")


@pytest.fixture
def loop(log):
    loop = EventLoop.current()
    yield loop
    loop.close()


def elsewhere(function, *args):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *args).result(PATIENCE)


def paired(loop, options=None):
    ours, theirs = socket.socketpair()
    theirs.settimeout(PATIENCE)
    return loop.adopt(ours, options), theirs


def test_calls_and_timers_run_later(loop):
    seen = []
    loop.call_later(timedelta(seconds=BRIEF), seen.append, "later")
    loop.post(seen.append, "soon")
    assert loop.call_later(0, seen.append, "never").cancel()
    assert (seen, loop.next_timeout()) == ([], 0)
    loop.run()
    assert (seen, loop.next_timeout(), loop.poll()) == (["soon", "later"], None, 0)

    timer = loop.call_every(0.001, seen.append, "beat")
    loop.run_while(lambda: seen.count("beat") < 3)
    assert loop.run_once() == 1
    assert timer.cancel()


def test_a_thread_has_one_loop_that_others_may_only_post_to_and_stop(loop):
    assert loop == EventLoop.current() != elsewhere(EventLoop.current)
    with pytest.raises(actorrt.InvalidArgument, match="another thread"):
        elsewhere(loop.call_later, 0, print)
    seen = []
    other = threading.Thread(target=lambda: (loop.post(seen.append, 1), loop.stop()))
    loop.post(other.start)
    loop.run_forever()
    other.join()
    assert seen == [1]


def test_an_exception_is_logged_and_an_exit_ends_the_run(loop, log):
    async def coroutine():
        pass

    def leave():
        raise SystemExit(3)

    loop.post(int, "x\ny")
    loop.post(coroutine)
    loop.call_later(0.001, leave)
    with pytest.raises(SystemExit):
        loop.run_forever()
    assert "Traceback" in log.take('callback failed: "ValueError')
    log.take("only an async actor's callbacks")
    with pytest.raises(ZeroDivisionError):
        loop.run_while(lambda: 1 / 0)
    loop.run()


@process.isolated
def test_ctrl_c_ends_an_idle_run():
    loop = EventLoop.current()
    loop.post(threading.Timer(BRIEF, os.kill, (os.getpid(), signal.SIGINT)).start)
    with pytest.raises(KeyboardInterrupt):
        loop.run_forever()


@process.isolated
def test_a_signal_watcher_stands_in_for_pythons_handler():
    loop, seen = EventLoop.current(), []
    with loop.watch_signal(signal.SIGINT, seen.append):
        signal.raise_signal(signal.SIGINT)
        loop.run_once()
    assert seen == [signal.SIGINT]
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)


@process.isolated
def test_a_new_signal_watcher_works_after_python_has_set_a_handler():
    loop, seen = EventLoop.current(), []
    with loop.watch_signal(signal.SIGUSR1, lambda _: seen.append("older")):
        signal.signal(signal.SIGUSR1, lambda *_: seen.append("python"))
        with loop.watch_signal(signal.SIGUSR1, lambda _: seen.append("newer")):
            signal.raise_signal(signal.SIGUSR1)
            loop.poll()
    signal.raise_signal(signal.SIGUSR1)
    assert seen == ["older", "newer", "python"]


def test_a_watcher_stops_when_it_is_dropped(loop):
    seen = []
    ours, theirs = socket.socketpair()
    with ours, theirs:
        watcher = loop.watch_fd(ours, Ready.READ | Ready.WRITE, seen.append)
        loop.poll()
        theirs.send(b"x")
        loop.poll()
        del watcher
        loop.run()
    assert seen == [Ready.WRITE, Ready.READ | Ready.WRITE]


def test_an_inactivity_timeout_can_be_reset_and_turned_off(loop):
    seen = []
    with loop.watch_inactivity(0.001, lambda: seen.append("idle")) as timeout:
        loop.run()
        timeout.reset()
        loop.run()
        timeout.set(NEVER)
        timeout.set(None)
        loop.run()
    assert seen == ["idle", "idle"]


def test_paths_are_watched_and_followed(loop, tmp_path):
    file, changes, chunks = tmp_path / os.fsdecode(b"log\xff"), [], []
    with (
        loop.watch_path(tmp_path, changes.append),
        loop.follow_file(os.fsencode(file), lambda *chunk: chunks.append(chunk)),
    ):
        file.write_bytes(b"abc")
        loop.run_while(lambda: not chunks)
    assert changes == [(Change.CREATED, str(file)), (Change.CHANGED, str(file))]
    assert chunks == [(b"abc", 0)]
    with pytest.raises(actorrt.NotFound):
        loop.watch_path(tmp_path / "no" / "file", print)


def test_a_stream_raises_its_events(loop):
    stream, peer = paired(loop)
    seen = []
    stream.on_frame(seen.append, Framing.length_prefix(2, " Little"))
    stream.on_pending_read(seen.append).on_eof(seen.append).on_disconnected(seen.append)
    stream.on_eos(lambda: seen.append("eos")).on_pending_write(pytest.fail).on_pending_write(None)
    with peer:
        stream.write_frame(bytearray(b"out"))
        peer.sendall(b"\2\0in\1")
        peer.shutdown(socket.SHUT_WR)
        loop.run()
        assert peer.recv(99) == b"\3\0out"
    end = actorrt.Disconnect(DisconnectReason.PEER_CLOSED, "the peer closed the stream", 0, 0)
    assert seen == ["eos", b"in", 1, b"\1", end]
    with pytest.raises(actorrt.Closed):
        stream.write(b"x")


def test_a_framing_function_measures_or_refuses(loop, log):
    stream, peer = paired(loop)
    seen = []
    stream.on_frame(seen.append, Framing.custom(lambda data: int(data[:1])))
    stream.on_disconnected(lambda end: seen.append(end.reason))
    with peer:
        peer.sendall(b"3ab1x")
        loop.run()
    assert seen == [b"3ab", b"1", DisconnectReason.BAD_FRAME]
    log.take("a framing function failed")


def test_a_full_output_raises_and_takes_nothing(loop):
    stream, peer = paired(loop, StreamOptions(max_output=1000))
    with peer:
        with pytest.raises(actorrt.Full):
            [stream.write(memoryview(bytes(600))) for _ in range(100_000)]
        assert 400 < stream.unsent <= 1000
        ends = []
        stream.on_disconnected(ends.append).abort()
        loop.run()
    assert ends[0].unsent > 400


def test_tcp_unix_and_udp_sockets(loop, tmp_path):
    seen = []

    def greet(client):
        client.write(b"hi\n")
        client.close()

    with (
        loop.listen("localhost", 0, greet) as tcp,
        loop.listen_unix(tmp_path / "socket", greet) as unix,
        loop.bind_udp("::1", 0, lambda *datagram: seen.append(datagram)) as udp,
    ):
        loop.connect("localhost", tcp.port).on_frame(seen.append, LINES)
        loop.connect_unix(unix.address[0]).on_frame(seen.append, LINES)
        udp.send_to(udp.address, b"ping")
        loop.run_while(lambda: len(seen) < 3)
        assert sorted(seen, key=str) == [(b"ping", ("::1", udp.port)), b"hi", b"hi"]
        with pytest.raises(ConnectionError, match="in use"):
            loop.listen(*tcp.address, greet)
    loop.run()


def test_abstract_sockets_are_named_as_in_the_socket_module(loop):
    name, accepted = f"\0actorrt\0{os.getpid()}", []
    with loop.listen_unix(name.encode(), accepted.append) as listener:
        assert listener.address == (name, 0)
        with socket.socket(socket.AF_UNIX) as client:
            client.bind(name + "-client")
            client.connect(name)
            loop.run_while(lambda: not accepted)
        assert accepted.pop().peer_address == (name + "-client", 0)
        stream = loop.connect_unix(name)
        loop.run_while(lambda: not accepted)
        accepted.pop().close()
    loop.run()
    assert (stream.local_address, stream.peer_address) == (("", 0), (name, 0))


def test_a_port_is_shared_on_request(loop):
    shared = StreamOptions(reuse_port=True)
    with (
        loop.listen("localhost", 0, print, shared) as tcp,
        loop.bind_udp("localhost", 0, print, reuse_port=True) as udp,
    ):
        loop.listen(*tcp.address, print, shared).close()
        loop.bind_udp(*udp.address, print, reuse_port=True).close()
        with pytest.raises(ConnectionError, match="in use"):
            loop.bind_udp(*udp.address, print)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (TypeError, lambda loop: loop.post(None)),
        (TypeError, lambda loop: loop.call_later("1", print)),
        (TypeError, lambda loop: loop.connect("localhost", 1, {})),
        (TypeError, lambda loop: Framing.delimiter("\n")),
        (ValueError, lambda loop: loop.connect("localhost", 65536)),
        (ValueError, lambda loop: loop.connect("local\0host", 1)),
        (ValueError, lambda loop: loop.watch_path("a\0b", print)),
        (ValueError, lambda loop: loop.listen("::1", 0, print, StreamOptions(max_frame=-1))),
        (ValueError, lambda loop: loop.watch_signal(signal.SIGKILL, print)),
    ],
)
def test_bad_arguments_are_refused(loop, error, call):
    with pytest.raises(error):
        call(loop)
    loop.run()


def test_an_actor_lives_on_the_loop(loop):
    runner = actorrt.spawn(Runner, executor=loop.executor())
    thread = runner.ask.run(threading.get_ident)
    with pytest.raises(actorrt.Deadlock):
        thread.result()
    loop.run()
    assert thread.result() == threading.get_ident()


def test_a_dedicated_actor_runs_a_loop_with_actors_on_it():
    def host():
        loop = EventLoop.current()
        total = actorrt.spawn(Counter, executor=loop.executor()).ask.add(2)
        loop.run()
        loop.close()
        return total

    assert actorrt.spawn(Runner, dedicated=True).run(host) == 2


class Server(actorrt.Actor):
    def __init__(self, failures):
        self.failures, self.count = failures, 0
        self.listener = EventLoop.of(self).listen("localhost", 0, self.accept)

    @property
    def port(self):
        return self.listener.port

    def accept(self, client):
        self.client = client.on_frame(actorrt.current().answer, LINES)

    def answer(self, line):
        self.count += int(line)
        self.client.write_frame(b"%d" % self.count)

    def caught_exception(self, exception):
        self.failures.put(exception)

    def run(self, function):
        function()


def test_events_are_messages_of_an_actor():
    failures = queue.Queue()
    server = Server(failures)
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE) as client:
        with held(server):
            client.sendall(b"1\nx\n2\n")
        with client.makefile("rb") as answers:
            assert [answers.readline(), answers.readline()] == [b"1\n", b"3\n"]
            assert isinstance(failures.get_nowait(), ValueError)
            actorrt.stop(server).result()
            assert answers.read() == b""


def test_an_actor_that_only_listens_is_freed_and_stops_listening():
    # Connecting to find out would keep it alive.
    listening = f":{Server(None).port:04X} 00000000:0000 0A"
    wait_until(lambda: listening not in Path("/proc/net/tcp").read_text())


def test_a_stream_is_handed_to_an_async_actor(loop):
    class Session(actorrt.Actor):
        def __init__(self, stream):
            self.stream = stream.deliver_to(self).on_frame(self.answer, LINES)

        async def answer(self, line):
            await asyncio.sleep(BRIEF)
            self.stream.write_frame(line.upper())

    stream, peer = paired(loop)
    with peer:
        Session(stream)
        peer.sendall(b"hi\n")
        peer.shutdown(socket.SHUT_WR)
        loop.run()
        assert peer.recv(99) == b"HI\n"


def test_close_after_handlers_sends_their_answers_first(loop):
    class Session(actorrt.Actor):
        def __init__(self, stream):
            self.stream = stream.deliver_to(self).on_frame(self.answer, LINES)

        async def answer(self, line):
            self.stream.close_after_handlers()
            await asyncio.sleep(BRIEF)
            self.stream.write_frame(line.upper())

    def read_then_end():
        with peer, peer.makefile("rb") as answers:
            return answers.read()

    stream, peer = paired(loop)
    Session(stream)
    peer.sendall(b"hi\n")
    with actorrt.ThreadPool() as pool:
        answers = pool.submit(read_then_end)
        loop.run()
    assert answers.result() == b"HI\n"


@on_a_loop
async def test_asyncio_drives_it(loop):
    asyncio.get_running_loop().add_reader(loop, loop.poll)
    with loop.listen("localhost", 0, lambda it: it.on_frame(it.write)) as listener:
        reader, writer = await asyncio.open_connection(*listener.address)
        writer.write(b"echo\n")
        assert await reader.readline() == b"echo\n"
        writer.write_eof()
        assert await reader.read() == b""
        writer.close()
    fired = asyncio.Event()
    loop.call_later(BRIEF, fired.set)
    await fired.wait()
    asyncio.get_running_loop().remove_reader(loop)


def leave_everything_open():
    loop = EventLoop.current()
    server = Server(None)
    stream = loop.connect("localhost", server.port).on_frame(lambda _: loop.stop())
    stream.write(b"1\n")
    loop.run()
    guest = actorrt.spawn(Runner, executor=loop.executor())
    guest.tell.run(print, "ran at exit")
    threading.Thread(target=lambda: EventLoop.current().run_forever(), daemon=True).start()
    return server, stream, guest, loop.watch_signal(signal.SIGTERM, print)


def test_the_interpreter_exits_with_everything_open():
    assert process.output_of(leave_everything_open) == ["ran at exit"]


@pytest.mark.parametrize(
    "event", ["connected", "frame", "pending_read", "pending_write", "eos", "eof", "disconnected"]
)
def test_a_removed_stream_handler_is_let_go(loop, event):
    def handler(*arguments):
        pytest.fail("it was removed")

    stream, peer = paired(loop)
    watched, set_handler = weakref.ref(handler), getattr(stream, f"on_{event}")
    set_handler(handler)
    del handler
    assert watched()
    assert set_handler(None) is stream
    assert not watched()
    with peer:
        stream.write(b"a")
        assert peer.recv(1) == b"a"
    loop.run()
