// Streams: their events, framing, limits and ends.
#include "loop_support.hpp"

#include <netinet/tcp.h>
#include <termios.h>

#include <future>

namespace {

constexpr std::size_t moreThanSocketsHold = 12 << 20;

/// Each frame begins with a digit, which is its size.
int64_t measureByDigit(std::string_view bytes) {
    if (bytes[0] == '!')
        throw std::runtime_error("no digit");
    return bytes[0] - '0';
}

/// Reads to the end on another thread, while the loop runs.
std::string drain(Descriptor& peer) {
    auto all =
        std::async(std::launch::async, [&] { return Descriptor(std::move(peer)).receive(); });
    loop().run();
    return all.get();
}

struct Terminal {
    Terminal() {
        CHECK(grantpt(master) == 0 && unlockpt(master) == 0);
        char name[64];
        CHECK_EQ(ptsname_r(master, name, sizeof name), 0);
        slave = Descriptor(open(name, O_RDWR | O_NOCTTY));
        termios settings{};
        CHECK_EQ(tcgetattr(slave, &settings), 0);
        cfmakeraw(&settings);
        CHECK_EQ(tcsetattr(slave, TCSANOW, &settings), 0);
    }
    Descriptor master{posix_openpt(O_RDWR | O_NOCTTY)}, slave;
};

bool blocks(int descriptor) {
    return (fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0;
}

} // namespace

TEST(frames_are_whole_wherever_the_input_is_split) {
    using namespace std::string_literals;
    const struct {
        Framing framing;
        std::string wire, frames;
    } cases[] = {
        {Framing::delimiter("\r\n"), "a\rb\r\n\r\n\nc\r\r\n", "[a\rb], [], [\nc\r]"},
        {Framing::lengthPrefix(2), "\0\3abc\0\0\0\1d"s, "[abc], [], [d]"},
        {Framing::lengthPrefix(3, true), "\2\0\0ab\1\0\0c"s, "[ab], [c]"},
        {Framing::custom(measureByDigit), "3ab14xyz", "[3ab], [1], [4xyz]"},
    };
    for (const auto& [framing, wire, frames] : cases) {
        // A split of 0 stands for one at every byte.
        for (std::size_t split = 0; split < wire.size(); ++split) {
            Connection connection;
            const Journal journal = record(connection.stream, framing);
            for (std::size_t at = 0, size = 0; at < wire.size(); at += size) {
                size = split == 0 ? 1 : at == 0 ? split : wire.size() - at;
                connection.peer.send(wire.substr(at, size));
                CHECK(isReadable(loop().descriptor(), CHECK_PATIENCE));
                settle();
            }
            connection.peer.close();
            loop().run();
            CHECK_TEXT(journal.text(), frames + ", PeerClosed");
        }
    }
}

TEST(a_handler_may_change_the_framing_for_the_next_frame) {
    Connection connection;
    const Journal journal;
    const Stream& stream = connection.stream;
    stream.onFrame(Framing::delimiter("\n"), [&](std::string frame) {
        journal.add(frame);
        stream.setFraming(Framing::lengthPrefix(1));
    });
    connection.peer.send("head\n\3a\nb");
    connection.peer.close();
    loop().run();
    CHECK_TEXT(journal.text(), "head, a\nb");
}

TEST(a_removed_handler_is_destroyed_at_once) {
    Connection connection;
    const Stream& stream = connection.stream;
    const Token token = makeToken();
    const auto setAll = [&](const auto& handler) {
        stream.onConnected(handler).onFrame(handler).onPendingRead(handler).onPendingWrite(handler);
        stream.onEos(handler).onEof(handler).onDisconnected(handler);
    };
    setAll([token] { mustNotRun(); });
    CHECK_EQ(token.use_count(), 1 + 7);
    setAll(nullptr);
    CHECK(isReturned(token));
    CHECK_OK(stream.write("a"));
    CHECK_TEXT(connection.peer.receive(1), "a");
    connection.peer.close();
    loop().run();
}

TEST(a_frame_handler_may_remove_itself_and_the_rest_waits_for_the_next) {
    Connection connection;
    const Stream& stream = connection.stream;
    const Token token = makeToken();
    const Journal first;
    stream.onFrame(Framing::delimiter("\n"), [&, held = token](std::string frame) {
        stream.onFrame(nullptr);
        CHECK(!isReturned(held));
        first.add(frame);
    });
    connection.peer.send("a\nb\n");
    connection.peer.close();
    runUntil(first, "a");
    settle();
    CHECK(isReturned(token));
    const Journal rest = record(stream);
    loop().run();
    CHECK_TEXT(first.text() + " " + rest.text(), "a [b], PeerClosed");
}

TEST(an_exit_sends_what_was_closed_in_a_program_with_no_actor) {
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    Descriptor ours(ends[0]), theirs(ends[1]);
    const std::string sent = pattern(moreThanSocketsHold);
    const pid_t child = fork();
    if (child == 0) {
        const Stream stream = loop().adopt(theirs.release());
        CHECK_OK(stream.write(sent));
        stream.close();
        std::exit(0);
    }
    theirs.close();
    CHECK(ours.receive() == sent);
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

TEST(write_frame_adds_the_delimiter_or_the_prefix) {
    Connection connection;
    const Stream& stream = connection.stream;
    CHECK_OK(stream.setFraming(Framing::delimiter("--")).writeFrame("a"));
    CHECK_STATUS(stream.writeFrame("a--b"), Status::InvalidArgument);
    CHECK_STATUS(stream.writeFrame("a-"), Status::InvalidArgument);
    CHECK_OK(stream.setFraming(Framing::lengthPrefix(1)).writeFrame("bc"));
    CHECK_STATUS(stream.writeFrame(std::string(256, 'x')), Status::InvalidArgument);
    CHECK_THROWS(Status::InvalidArgument, stream.setFraming(Framing::delimiter("")));
    CHECK_THROWS(Status::InvalidArgument, stream.setFraming(Framing::lengthPrefix(9)));
    stream.close();
    CHECK_TEXT(drain(connection.peer), "a--\2bc");
}

TEST(it_raises_each_event_in_its_order) {
    Connection connection;
    const Stream& stream = connection.stream;
    const Journal journal = record(stream);
    stream.onPendingRead([&](std::size_t size) { journal.add("pending " + std::to_string(size)); })
        .onEos(journal.adding("eos"))
        .onPendingWrite(mustNotRun)
        .onEof([&](std::string rest) {
            journal.add("eof " + rest);
            CHECK_OK(stream.write("bye"));
        });
    connection.peer.send("a\nbc");
    shutdown(connection.peer, SHUT_WR);
    CHECK_TEXT(drain(connection.peer), "bye");
    CHECK_TEXT(journal.text(), "[a], pending 2, eof bc, eos, PeerClosed");
    CHECK_STATUS(stream.write("x"), Status::Closed);
    stream.close();
    stream.abort();
    CHECK_EQ(loop().poll(), 0);
}

TEST(input_that_ends_inside_a_frame_is_a_failure_unless_the_rest_is_taken) {
    Connection connection;
    const Journal journal = record(connection.stream);
    connection.peer.send("a\nb");
    connection.peer.close();
    loop().run();
    CHECK_TEXT(journal.text(), "[a], BadFrame");
}

TEST(a_framing_function_may_refuse_the_input) {
    const Journal log = captureLog();
    for (const char* wire : {"2a ", "2a!"}) {
        Connection connection;
        const Journal journal = record(connection.stream, Framing::custom(measureByDigit));
        connection.peer.send(wire);
        loop().run();
        CHECK_TEXT(journal.text(), "[2a], BadFrame");
    }
    CHECK_TEXT(log.text(), "a framing function threw: no digit");
}

TEST(a_close_sends_everything_first_even_to_a_peer_that_keeps_talking) {
    Connection connection;
    const std::string bytes = pattern(moreThanSocketsHold);
    const Journal journal = record(connection.stream);
    std::size_t pending = 0;
    connection.stream.onEos(journal.adding("eos")).onPendingWrite([&](std::size_t size) {
        CHECK(size > 0 && size <= bytes.size());
        pending = size;
    });
    CHECK_OK(connection.stream.write(bytes));
    connection.stream.close();
    CHECK_STATUS(connection.stream.write("x"), Status::Closed);
    auto isWhole = std::async(std::launch::async, [&peer = connection.peer, &bytes] {
        std::string all;
        while (all.size() < moreThanSocketsHold) {
            send(peer, "chatter\n", 8, MSG_NOSIGNAL);
            all += peer.receive(1 << 16);
        }
        return all == bytes;
    });
    loop().run();
    CHECK(isWhole.get() && pending > 0);
    CHECK_TEXT(journal.text(), "eos, Closed");
}

TEST(a_close_does_not_wait_for_the_peer_to_close) {
    StreamOptions options;
    options.closeTimeout = 1h;
    Connection connection(options);
    const Journal journal = record(connection.stream);
    connection.stream.write("last words");
    connection.stream.close();
    loop().run();
    CHECK_TEXT(journal.text(), "Closed");
    CHECK_TEXT(connection.peer.receive(), "last words");
}

TEST(either_side_may_half_close) {
    StreamOptions options;
    options.halfOpen = true;
    Connection theirs(options);
    const Journal first = record(theirs.stream);
    theirs.stream.onEof(first.adding("eof"));
    shutdown(theirs.peer, SHUT_WR);
    runUntil(first, "eof");
    CHECK_OK(theirs.stream.write("still here"));
    theirs.stream.closeWrite();
    CHECK_TEXT(drain(theirs.peer), "still here");
    CHECK_TEXT(first.text(), "eof, PeerClosed");

    Connection ours;
    const Journal second = record(ours.stream);
    ours.stream.closeWrite();
    CHECK_STATUS(ours.stream.write("x"), Status::Closed);
    CHECK_TEXT(ours.peer.receive(), "");
    ours.peer.send("answer\n");
    ours.peer.close();
    loop().run();
    CHECK_TEXT(second.text(), "[answer], PeerClosed");
}

TEST(a_peer_that_never_reads_fills_the_output_and_harms_no_other) {
    StreamOptions options;
    options.maxOutput = 100'000;
    options.sendTimeout = 50ms;
    Connection deaf(options), other;
    Disconnect end{};
    deaf.stream.onDisconnected([&](Disconnect it) { end = std::move(it); });
    while (deaf.stream.write(std::string(30'000, 'x')) == Status::Ok)
        CHECK_LE(deaf.stream.unsent(), 100'000);
    CHECK_CONTAINS(actorrt::lastError(), "are unsent, of at most 100000");
    CHECK_STATUS(deaf.stream.write(std::string(30'000, 'x')), Status::Full);

    const Journal journal = record(other.stream);
    other.peer.send("fine\n");
    runUntil(journal, "[fine]");
    other.stream.abort();
    deaf.stream.write("x");
    // The kernel may yet make room for what is unsent, so keep it full.
    runUntil([&] {
        deaf.stream.write(std::string(30'000, 'x'));
        return !end.message.empty();
    });
    CHECK(end.reason == Disconnect::TimedOut && end.unsent > 0);
    CHECK_CONTAINS(end.message, "send timeout");
}

TEST(a_close_gives_up_on_a_peer_that_never_reads) {
    const Journal log = captureLog();
    StreamOptions options;
    options.closeTimeout = 20ms;
    Connection connection(options);
    connection.stream.write(pattern(moreThanSocketsHold));
    std::exchange(connection.stream, {}).close();
    loop().run();
    CHECK_CONTAINS(log.text(), "byte(s) unsent: the peer did not take the output");
}

TEST(an_endless_frame_disconnects_and_harms_no_other) {
    StreamOptions options;
    options.maxFrame = 10'000;
    const auto unknown = [](std::string_view) { return 0; };
    for (const auto& framing :
         {Framing::delimiter("\n"), Framing::lengthPrefix(8), Framing::custom(unknown)}) {
        Connection endless(options), other(options);
        const Journal journal = record(endless.stream, framing), others = record(other.stream);
        endless.stream.onPendingRead([](std::size_t size) { CHECK_LE(size, 10'000); });
        std::thread sender([&peer = endless.peer] {
            const std::string bytes(4096, 'x');
            while (send(peer, bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0) {
            }
        });
        other.peer.send(std::string(10'000, 'y') + "\n");
        other.peer.close();
        loop().run();
        sender.join();
        CHECK_TEXT(journal.text(), "FrameTooLarge");
        CHECK_TEXT(others.text(), "[" + std::string(10'000, 'y') + "], PeerClosed");
    }
}

TEST(a_pause_holds_back_buffered_frames_and_the_peer) {
    Connection connection;
    const Stream& stream = connection.stream;
    const Journal journal;
    stream.onFrame(Framing::delimiter("\n"), [&](std::string frame) {
        journal.add(frame);
        stream.pauseReads();
    });
    connection.peer.send("a\nb\n");
    runUntil(journal, "a");
    std::size_t sent = 0, received = 0;
    for (int round = 0; round < 200; ++round) {
        sent += connection.peer.flood();
        CHECK_EQ(loop().poll(), 0);
    }
    CHECK_LE(sent, moreThanSocketsHold);
    stream.resumeReads();
    runUntil(journal, "a, b");
    stream.onFrame(Framing::raw(), [&](std::string_view bytes) { received += bytes.size(); });
    stream.resumeReads();
    connection.peer.close();
    loop().run();
    CHECK_EQ(received, sent);
}

TEST(input_and_the_disconnect_wait_for_their_handlers) {
    Connection connection;
    connection.peer.send("early\n");
    connection.peer.close();
    settle();
    const Journal journal;
    connection.stream.onFrame([&](std::string bytes) { journal.add(bytes); });
    loop().run();
    connection.stream.onDisconnected([&](const Disconnect& end) { journal.add(nameOf(end)); });
    loop().run();
    CHECK_TEXT(journal.text(), "early\n, PeerClosed");
}

TEST(input_that_waits_long_for_a_handler_is_logged_and_kept) {
    const Journal log = captureLog();
    Connection paused, late, forgotten;
    paused.stream.pauseReads();
    for (const Connection* connection : {&paused, &late, &forgotten})
        connection->peer.send("a\n");
    settle();
    runUntil(record(late.stream), "[a]");
    runUntil(log, "no frame handler");
    forgotten.peer.send("b\n");
    runUntil(record(forgotten.stream), "[a], [b]");
    CHECK_TEXT(log.text(), "a stream has input and no frame handler, "
                           "so neither that nor its end is delivered");
    loop().close();
}

TEST(a_stream_that_nobody_holds_ends_with_its_peer) {
    const Journal log = captureLog();
    Connection connection;
    connection.stream = {};
    connection.peer.send("unwanted");
    connection.peer.close();
    loop().run();
    CHECK_TEXT(log.text(),
               "a stream was dropped with no frame handler, so its input is thrown away");
}

TEST(a_reset_is_told_after_the_input_that_came_before_it) {
    for (const bool isPaused : {false, true}) {
        Connection connection;
        const Journal journal = record(connection.stream);
        connection.stream.onEof(mustNotRun).onDisconnected([&](const Disconnect& end) {
            journal.add(nameOf(end));
            CHECK_EQ(end.errorNumber, ECONNRESET);
        });
        isPaused ? connection.stream.pauseReads() : void();
        connection.peer.send("a\n");
        connection.peer.reset();
        settle();
        connection.stream.resumeReads();
        loop().run();
        CHECK_TEXT(journal.text(), "[a], Lost");
    }
}

TEST(a_paused_stream_is_lost_at_once_with_no_input_or_with_output_unsent) {
    for (const bool hasOutput : {false, true}) {
        Connection connection;
        const Journal journal = record(connection.stream);
        connection.stream.pauseReads();
        if (hasOutput) {
            connection.stream.write(pattern(moreThanSocketsHold));
            connection.peer.send("a\n");
        }
        connection.peer.reset();
        loop().run();
        CHECK_TEXT(journal.text(), "Lost");
    }
}

TEST(a_failed_write_disconnects_though_the_peer_stays) {
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    const Stream stream = loop().adopt(ends[0]);
    CHECK_THROWS(Status::InvalidArgument, loop().adopt(ends[0]));
    const Journal journal = record(stream);
    shutdown(ends[1], SHUT_RD);
    CHECK_STATUS(stream.write("x"), Status::ConnectionFailed);
    loop().run();
    CHECK_TEXT(journal.text(), "Lost");
}

TEST(a_producer_that_writes_at_each_eos_still_hears_its_peer) {
    Connection connection;
    const Stream& stream = connection.stream;
    int writes = 0;
    stream.onFrame([&] { stream.abort(); }).onEos([&] {
        CHECK_LE(++writes, 3);
        stream.write("x");
    });
    connection.peer.send("stop");
    CHECK(isReadable(loop().descriptor(), CHECK_PATIENCE));
    stream.write("x");
    loop().run();
}

TEST(a_peer_that_reads_slowly_does_not_time_out) {
    StreamOptions options;
    options.sendTimeout = 300ms;
    Connection connection(options);
    connection.stream.onDisconnected(mustNotRun).write(pattern(moreThanSocketsHold));
    int reads = 0;
    const auto reader = loop().callEvery(100ms, [&] {
        connection.peer.receive(100'000);
        ++reads;
    });
    runUntil([&] { return reads == 8; });
    reader.cancel();
    connection.stream.onDisconnected(doNothing);
    loop().close();
}

TEST(no_event_follows_a_handler_that_closes_the_loop) {
    const Token token = makeToken();
    Connection connection;
    connection.stream.onFrame([] { loop().close(); }).onDisconnected(mustNotRun);
    connection.peer.send("x");
    loop().run();
    connection.stream.onDisconnected([token] { mustNotRun(); });
    CHECK(isReturned(token));
}

TEST(the_child_of_a_handler_leaves_the_stream_alone) {
    Connection connection;
    pid_t child = -1;
    connection.stream.onFrame([&] {
        child = fork();
        if (child > 0)
            CHECK_EQ(waitpid(child, nullptr, 0), child);
        connection.stream.write("reply");
    });
    connection.peer.send("x");
    shutdown(connection.peer, SHUT_WR);
    if (actorrt_loop_run(loop().handle()) == ACTORRT_INHERITED)
        _exit(0);
    CHECK_TEXT(connection.peer.receive(), "reply");
}

TEST(shutdown_lets_the_streams_of_this_threads_loop_finish_closing) {
    Connection closed, owned;
    const std::string bytes = pattern(moreThanSocketsHold);
    closed.stream.write(bytes);
    closed.stream.close();
    owned.stream.deliverTo(spawn()).write(bytes);
    auto received = std::async(std::launch::async, [&] {
        return closed.peer.receive() == bytes && owned.peer.receive() == bytes;
    });
    CHECK_OK(actorrt::shutdown(patience));
    CHECK(received.get());
}

TEST(an_abort_that_drops_output_resets_the_peer) {
    Connection connection;
    const Journal journal = record(connection.stream);
    connection.stream.write(pattern(moreThanSocketsHold));
    connection.stream.abort();
    loop().run();
    CHECK_TEXT(journal.text(), "Closed");
    std::string chunk(1 << 16, 0);
    ssize_t size = 1;
    while (size > 0)
        size = read(connection.peer, chunk.data(), chunk.size());
    CHECK(size < 0 && errno == ECONNRESET);
}

TEST(an_abort_resets_the_peer_also_with_nothing_unsent_or_beside_a_duplicate) {
    Connection connection;
    const Journal journal = record(connection.stream);
    const Stream other = loop().adopt(dup(connection.peer));
    CHECK_OK(other.write("a\n"));
    other.abort();
    runUntil(journal, "[a], Lost");
}

TEST(the_first_refused_write_of_each_kind_is_logged) {
    const Journal log = captureLog();
    StreamOptions options;
    options.maxOutput = 1;
    Connection connection(options);
    const Stream& stream = connection.stream;
    CHECK(stream.tryWrite("ab") == Status::Full && stream.tryWriteFrame("ab") == Status::Full);
    CHECK_TEXT(log.text(), "");
    CHECK_STATUS(stream.writeFrame("ab"), Status::Full);
    const std::string first = log.text();
    CHECK_CONTAINS(first, "a stream write was refused");
    CHECK_STATUS(stream.write("ab"), Status::Full);
    CHECK_TEXT(log.text(), first);
    std::thread([&] { stream.write("a"); }).join();
    CHECK_CONTAINS(log.text(), "belongs to another thread");
    stream.abort();
    stream.write("a");
    CHECK_CONTAINS(log.text(), "the stream was closed");
}

TEST(a_handler_may_close_its_own_and_another_ready_stream) {
    Connection connections[2];
    int frames = 0, ends = 0;
    for (auto& [stream, peer] : connections) {
        peer.send("a\nb\n");
        stream.onDisconnected([&] { ++ends; }).onFrame(Framing::delimiter("\n"), [&] {
            ++frames;
            std::exchange(connections[0].stream, {}).close();
            std::exchange(connections[1].stream, {}).abort();
        });
    }
    loop().run();
    CHECK(frames == 1 && ends == 2);
}

TEST(input_behind_urgent_data_is_not_missed) {
    Connection connection;
    const Journal journal = record(connection.stream);
    connection.peer.send("a\n");
    CHECK_EQ(send(connection.peer, "!", 1, MSG_OOB), 1);
    connection.peer.send("b\n");
    runUntil(journal, "[a], [b]");
}

TEST(a_pipe_carries_a_stream_one_way) {
    Pipe pipe;
    const Stream reader = loop().adopt(pipe.in.release()),
                 writer = loop().adopt(pipe.out.release());
    const std::string bytes = pattern(1'000'000);
    std::string received;
    const Journal writers = record(writer);
    reader.onFrame([&](std::string_view chunk) { received += chunk; });
    CHECK_STATUS(reader.write("x"), Status::Closed);
    CHECK_OK(writer.write(bytes));
    CHECK_TEXT(writer.peerAddress().host, "");
    writer.closeWrite();
    loop().run();
    CHECK(received == bytes);
    CHECK_TEXT(writers.text(), "Closed");
}

TEST(a_pipe_whose_reader_goes_disconnects) {
    Pipe pipe;
    const Journal journal = record(loop().adopt(pipe.out.release()));
    pipe.in.close();
    loop().run();
    CHECK_TEXT(journal.text(), "PeerClosed");
}

TEST(a_file_can_be_adopted_and_other_things_stay_the_callers) {
    const TemporaryDirectory directory;
    Descriptor(creat((directory / "file").c_str(), 0600)).send("a\nb\n");
    const Journal journal = record(loop().adopt(open((directory / "file").c_str(), O_RDONLY)));
    loop().run();
    CHECK_TEXT(journal.text(), "[a], [b], PeerClosed");

    const Descriptor datagrams(socket(AF_INET, SOCK_DGRAM, 0));
    const Pipe watched;
    const auto watcher = loop().watchFd(watched.in, Ready::Read, mustNotRun);
    for (const int descriptor : {-1, int(datagrams), int(watched.in)})
        CHECK_THROWS(Status::InvalidArgument, loop().adopt(descriptor));
    CHECK(fcntl(datagrams, F_GETFD) == 0 && fcntl(watched.in, F_GETFD) == 0);
}

TEST(a_terminal_ends_like_a_pipe) {
    for (const bool isMaster : {true, false}) {
        Terminal terminal;
        const Stream stream = loop().adopt((isMaster ? terminal.master : terminal.slave).release());
        Descriptor& peer = isMaster ? terminal.slave : terminal.master;
        const Journal journal = record(stream);
        stream.onEof([&](std::string rest) { journal.add("eof " + rest); });
        stream.onPendingRead([&](std::size_t size) { size == 2 ? peer.close() : void(); });
        peer.send("a\nbc");
        loop().run();
        CHECK_TEXT(journal.text(), "[a], eof bc, PeerClosed");
    }
}

TEST(output_does_not_wait_for_a_terminal_that_has_hung_up) {
    Terminal terminal;
    StreamOptions options;
    options.closeTimeout = 1h;
    const Stream stream = loop().adopt(terminal.master.release(), options);
    const Journal journal = record(stream);
    CHECK_OK(stream.write(pattern(1'000'000)));
    terminal.slave.close();
    runUntil(journal, "Lost");
}

TEST(an_adopted_descriptor_never_blocks_the_loop_though_its_duplicates_still_block) {
    Pipe pipe;
    Terminal one, other;
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    const Descriptor sockets[] = {Descriptor(ends[0]), Descriptor(ends[1])};
    const std::pair<int, int> ways[] = {{pipe.out, pipe.in},
                                        {one.master, one.slave},
                                        {other.slave, other.master},
                                        {sockets[0], sockets[1]}};
    const std::string bytes = pattern(500'000);
    for (const auto& [from, to] : ways) {
        const Stream writer = loop().adopt(dup(from)), reader = loop().adopt(dup(to));
        std::string received;
        reader.onFrame([&](std::string_view chunk) { received += chunk; });
        CHECK_OK(writer.write(bytes));
        CHECK(writer.unsent() > 0);
        runUntil([&] { return received == bytes; });
        settle();
        CHECK(blocks(from) && blocks(to));
        loop().close();
        CHECK(blocks(from) && blocks(to));
    }
}

TEST(an_adopted_socket_gets_its_delay_back) {
    Connection connection;
    const auto hasNoDelay = [&] {
        int value = 0;
        socklen_t size = sizeof value;
        CHECK_EQ(getsockopt(connection.peer, IPPROTO_TCP, TCP_NODELAY, &value, &size), 0);
        return value != 0;
    };
    const Stream stream = loop().adopt(dup(connection.peer));
    CHECK(hasNoDelay());
    loop().close();
    CHECK(!hasNoDelay());
}

TEST(children_keep_an_adopted_standard_descriptor) {
    Pipe pipe;
    CHECK_EQ(dup2(pipe.in, STDIN_FILENO), STDIN_FILENO);
    const Stream input = loop().adopt(STDIN_FILENO);
    // With no exit, at which a leak check would miss what the parent's loop holds.
    runInChild([] { _exit(fcntl(STDIN_FILENO, F_GETFD)); });
    input.abort();
}
