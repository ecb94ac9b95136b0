// TLS between two of our own streams. test_tls.py has other implementations at the far end.
#include "loop_support.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <random>

using actorrt::Tls;

namespace {

constexpr std::size_t moreThanSocketsHold = 12 << 20;

std::string file(const std::string& name) {
    return "certificates/" + name;
}

StreamOptions with(const Tls& tls) {
    StreamOptions options;
    options.tls = tls;
    return options;
}

StreamOptions serving(const std::string& name = "server",
                      const actorrt::TlsServerOptions& options = {}) {
    return with(Tls::server(file(name + ".pem"), file(name + ".key"), options));
}

StreamOptions trusting(const actorrt::TlsClientOptions& options = {}) {
    return with(Tls::client(file("ca.pem"), options));
}

StreamOptions showing(const std::string& name) {
    return trusting({file(name + ".pem"), file(name + ".key")});
}

enum class Over { Tcp, Unix };

/// Both ends on this thread's loop, before their handshake is over.
struct Pair {
    explicit Pair(Over over = Over::Tcp, const StreamOptions& ofServer = serving(),
                  StreamOptions ofClient = trusting()) {
        if (over == Over::Unix) {
            int ends[2];
            CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
            ofClient.serverName = "localhost";
            server = loop().adopt(ends[0], ofServer);
            client = loop().adopt(ends[1], ofClient);
            return;
        }
        const auto listener =
            loop().listen("127.0.0.1", 0, [&](Stream it) { server = std::move(it); }, ofServer);
        client = loop().connect("127.0.0.1", listener.port(), ofClient);
        runUntil([&] { return server.handle() != nullptr; });
    }

    void shakeHands() const {
        const Tally connected;
        for (const Stream& it : {server, client})
            it.onConnected([connected] { connected.add(); });
        runUntil([&] { return connected == 2; });
    }

    Stream server, client;
};

/// Records the connect, the frames, and the disconnect with its message.
Journal explain(const Stream& stream) {
    const Journal journal = record(stream);
    stream.onConnected(journal.adding("connected"));
    stream.onDisconnected(
        [journal](const Disconnect& end) { journal.add(nameOf(end) + ": " + end.message); });
    return journal;
}

/// Appends its input to `received`, and records only its disconnect.
Journal collect(const Stream& stream, std::string& received) {
    const Journal journal = record(stream);
    stream.onFrame(Framing::raw(), [&received](std::string_view bytes) { received += bytes; });
    return journal;
}

void echo(const Stream& stream) {
    stream.onFrame([stream](std::string_view bytes) { CHECK_OK(stream.write(bytes)); });
}

} // namespace

TEST(what_is_written_before_the_handshake_arrives_after_it) {
    for (const Over over : {Over::Tcp, Over::Unix}) {
        const Pair pair(over);
        const Journal server = record(pair.server), client = record(pair.client);
        pair.server.onConnected(server.adding("connected")).onEof([&] {
            CHECK_OK(pair.server.write("bye\n"));
        });
        pair.client.onConnected(client.adding("connected"));
        CHECK_OK(pair.server.write("hello\n"));
        CHECK_OK(pair.client.write("a\nb\n"));
        CHECK_EQ(pair.server.unsent(), 6);
        pair.client.closeWrite();
        loop().run();
        CHECK_TEXT(server.text(), "connected, [a], [b], PeerClosed");
        CHECK_TEXT(client.text(), "connected, [hello], [bye], PeerClosed");
    }
}

TEST(a_close_before_the_handshake_still_delivers_everything) {
    const std::string sent = pattern(moreThanSocketsHold);
    for (const Over over : {Over::Tcp, Over::Unix}) {
        const Pair pair(over);
        std::string received;
        const Journal client = collect(pair.client, received), server = record(pair.server);
        CHECK_OK(pair.server.write(sent));
        pair.server.close();
        loop().run();
        CHECK(received == sent);
        CHECK_TEXT(server.text() + " " + client.text(), "Closed PeerClosed");
    }
}

TEST(a_close_with_no_output_calls_the_handshake_off) {
    const Connection connection(serving());
    const Journal journal = record(connection.stream);
    connection.stream.close();
    loop().run();
    CHECK_TEXT(journal.text(), "Closed");
}

TEST(writes_of_any_size_keep_their_order_while_the_output_wraps_around) {
    const std::string sent = pattern(moreThanSocketsHold / 2);
    StreamOptions small = trusting();
    small.maxOutput = 100'000;
    const Pair pair(Over::Unix, serving(), small);
    std::string received;
    const Journal server = collect(pair.server, received);
    std::minstd_rand random(1); // NOLINT(bugprone-random-generator-seed): it is to repeat.
    std::size_t at = 0;
    const auto fill = [&] {
        while (at < sent.size()) {
            const auto part = std::string_view(sent).substr(at, 1 + random() % 40'000);
            if (pair.client.tryWrite(part) != Status::Ok)
                return;
            at += part.size();
            CHECK_LE(pair.client.unsent(), *small.maxOutput);
        }
        pair.client.close();
    };
    runUntil([&] { return fill(), server.has("PeerClosed"); });
    loop().run();
    CHECK(received == sent);
}

TEST(a_pause_holds_the_peer_back_and_strands_nothing) {
    const Pair pair;
    pair.server.pauseReads();
    std::string received;
    collect(pair.server, received);
    pair.shakeHands();
    const std::string sent = pattern(moreThanSocketsHold);
    CHECK_OK(pair.client.write(sent));
    settle();
    CHECK(received.empty() && pair.client.unsent() > 0);
    CHECK_STATUS(pair.client.tryWrite(std::string(16 << 20, 'x')), Status::Full);

    // No close follows the last bytes, to push them through.
    pair.server.onFrame([&](std::string_view bytes) {
        received += bytes;
        pair.server.pauseReads();
        loop().post([&] { pair.server.resumeReads(); });
    });
    pair.server.resumeReads();
    runUntil([&] { return received.size() == sent.size(); });
    CHECK(received == sent && pair.client.unsent() == 0);
    pair.client.close();
    loop().run();
}

TEST(a_half_open_stream_answers_after_the_eof) {
    StreamOptions options = serving();
    options.halfOpen = true;
    const Pair pair(Over::Tcp, options);
    const Journal server = record(pair.server), client = record(pair.client);
    pair.server.onEof(server.adding("eof"));
    pair.client.closeWrite();
    runUntil(server, "eof");
    settle();
    CHECK_OK(pair.server.write("late\n"));
    pair.server.close();
    loop().run();
    CHECK_TEXT(client.text(), "[late], PeerClosed");
}

TEST(a_close_notify_that_finds_the_peer_gone_is_no_failure) {
    for (const Over over : {Over::Tcp, Over::Unix}) {
        for (const auto end : {&Stream::close, &Stream::closeWrite}) {
            const Pair pair(over);
            const Journal server = record(pair.server), client = record(pair.client);
            pair.shakeHands();
            pair.server.pauseReads();
            CHECK_OK(pair.client.write("a\n"));
            pair.client.close();
            runUntil(client, "Closed");
            (pair.server.*end)();
            settle();
            pair.server.resumeReads();
            loop().run();
            CHECK_TEXT(server.text(), end == &Stream::close ? "Closed" : "[a], PeerClosed");
        }
    }
}

TEST(both_sides_may_close_at_once) {
    for (const Over over : {Over::Tcp, Over::Unix}) {
        const Pair pair(over);
        const Journal server = record(pair.server), client = record(pair.client);
        pair.shakeHands();
        pair.client.close();
        pair.server.close();
        loop().run();
        CHECK_TEXT(server.text() + " " + client.text(), "Closed Closed");
    }
}

TEST(an_abort_is_lost_to_the_peer_even_on_a_unix_socket) {
    for (const Over over : {Over::Tcp, Over::Unix}) {
        const Pair pair(over);
        const Journal server = record(pair.server);
        pair.server.onEof(mustNotRun);
        pair.shakeHands();
        CHECK_OK(pair.client.write("a\n"));
        pair.client.abort();
        loop().run();
        CHECK_TEXT(server.text(), "[a], Lost");
    }
}

TEST(output_that_the_peer_never_takes_times_out) {
    StreamOptions options = trusting();
    options.sendTimeout = std::chrono::milliseconds(20);
    const Pair pair(Over::Unix, serving(), options);
    const Journal client = explain(pair.client);
    record(pair.server);
    pair.server.pauseReads();
    CHECK_OK(pair.client.write(pattern(moreThanSocketsHold)));
    runUntil(client, "TimedOut");
    CHECK_TEXT(client.text(),
               "connected, TimedOut: the peer took no output within the send timeout");
    pair.server.abort();
    loop().run();
}

TEST(a_bad_server_certificate_disconnects_both_with_its_reason) {
    const struct {
        const char *name, *ours, *theirs;
    } cases[] = {
        {"stranger", "unknown issuer", "UnknownCA"},
        {"expired", "certificate expired", "CertificateExpired"},
        {"elsewhere", "not valid for name \"127.0.0.1\"", "BadCertificate"},
    };
    for (const auto& [name, ours, theirs] : cases) {
        const Pair pair(Over::Tcp, serving(name));
        const Journal server = explain(pair.server), client = explain(pair.client);
        CHECK_OK(pair.client.write("secret\n"));
        loop().run();
        for (const Journal& it : {server, client})
            CHECK_EQ(it.text().find("TlsFailed: the TLS handshake failed: "), 0);
        CHECK_CONTAINS(client.text(), ours);
        CHECK_CONTAINS(server.text(), theirs);
        CHECK(pair.client.peerCertificate().empty());
    }
}

TEST(the_server_name_takes_the_place_of_the_host) {
    StreamOptions options = trusting();
    options.serverName = "elsewhere.test";
    const Pair pair(Over::Tcp, serving("elsewhere"), options);
    pair.shakeHands();
    CHECK(pair.client.peerNames() == std::vector<std::string>{"elsewhere.test"});
    pair.client.close();
    loop().run();
}

TEST(mutual_tls_tells_the_server_who_the_client_is) {
    const StreamOptions alice = with(Tls::client(
        file("ca.pem"), {file("client.pem"), file("client.key"), {"chat/1", "chat/2"}}));
    const Pair pair(Over::Tcp, serving("server", {file("ca.pem"), false, {"chat/2", "chat/1"}}),
                    alice);
    CHECK(pair.server.peerCertificate().empty() && pair.server.peerNames().empty());
    pair.shakeHands();
    pair.client.close();
    loop().run();
    CHECK_TEXT(pair.server.peerCommonName(), "alice");
    CHECK(pair.server.peerNames() == std::vector<std::string>{"alice@example.org", "alice.test"});
    CHECK(pair.client.peerNames() == std::vector<std::string>{"localhost", "127.0.0.1", "::1"});
    CHECK_EQ(pair.server.peerCertificate().at(0), 0x30);
    CHECK_TEXT(pair.server.alpn() + " " + pair.client.alpn(), "chat/2 chat/2");
}

TEST(a_server_refuses_a_client_that_it_cannot_trust) {
    const struct {
        bool isOptional;
        StreamOptions client;
        const char *ours, *theirs;
    } cases[] = {
        {false, trusting(), "peer sent no certificates", "CertificateRequired"},
        {false, showing("stranger"), "unknown issuer", "UnknownCA"},
        {true, showing("expired"), "certificate expired", "CertificateExpired"},
    };
    for (const auto& [isOptional, options, ours, theirs] : cases) {
        const Pair pair(Over::Tcp, serving("server", {file("ca.pem"), isOptional}), options);
        const Journal server = explain(pair.server), client = explain(pair.client);
        CHECK_OK(pair.client.write(pattern(100'000)));
        loop().run();
        CHECK_EQ(server.text().find("TlsFailed"), 0);
        CHECK_CONTAINS(server.text(), ours);
        CHECK_CONTAINS(client.text(),
                       std::string("TlsFailed: TLS failed: the peer sent the alert ") + theirs);
        CHECK(pair.server.peerCertificate().empty());
    }
}

TEST(an_optional_client_certificate_may_be_missing) {
    const Pair pair(Over::Tcp, serving("server", {file("ca.pem"), true}));
    pair.shakeHands();
    CHECK(pair.server.peerCertificate().empty() && pair.server.alpn().empty());
    pair.client.close();
    loop().run();
}

TEST(a_peer_that_does_not_shake_hands_is_disconnected) {
    const auto endOf = [](const StreamOptions& options, void (*act)(Descriptor&)) {
        Connection connection(options);
        const Journal journal = explain(connection.stream);
        act(connection.peer);
        loop().run();
        return journal.text();
    };
    CHECK_TEXT(endOf(serving(), [](Descriptor& it) { it.send("GET / HTTP/1.1\r\n"); }),
               "TlsFailed: the TLS handshake failed: the peer does not speak TLS");
    CHECK_TEXT(endOf(serving(), [](Descriptor& it) { it.close(); }),
               "TlsFailed: the TLS handshake failed: the peer closed the connection");
    CHECK_CONTAINS(endOf(serving(), [](Descriptor& it) { it.reset(); }), "TlsFailed");
    StreamOptions brief = serving();
    brief.handshakeTimeout = std::chrono::milliseconds(20);
    CHECK_TEXT(endOf(brief, [](Descriptor& it) { it.send("\x16\x03"); }),
               "TimedOut: the TLS handshake did not end within the handshake timeout");
}

TEST(the_connect_timeout_covers_the_handshake_and_the_send_timeout_does_not) {
    int ends[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    const Descriptor silent(ends[1]);
    StreamOptions options = trusting();
    options.serverName = "localhost";
    options.connectTimeout = std::chrono::milliseconds(20);
    options.sendTimeout = std::chrono::milliseconds(1);
    const Stream stream = loop().adopt(ends[0], options);
    const Journal journal = explain(stream);
    // On a slow machine it has timed out already, and refuses this.
    static_cast<void>(stream.tryWrite("secret"));
    loop().run();
    CHECK_TEXT(journal.text(),
               "TimedOut: the TLS handshake did not end within the connect timeout");
    CHECK(silent.receive().find("secret") == std::string::npos);
}

TEST(a_client_reconnects_from_its_disconnect_handler) {
    const auto listener = loop().listen("localhost", 0, echo, serving());
    const StreamOptions options = trusting();
    int answers = 0;
    std::function<void()> connect = [&] {
        if (answers == 20)
            return listener.close();
        const Stream stream = loop().connect("localhost", listener.port(), options);
        stream.onFrame([&] { ++answers; }).onDisconnected([&](const Disconnect& end) {
            CHECK_TEXT(nameOf(end), "PeerClosed");
            connect();
        });
        CHECK_OK(stream.write("x"));
        stream.closeWrite();
    };
    connect();
    loop().run();
    CHECK_EQ(answers, 20);
}

TEST(an_actor_that_is_busy_does_not_stall_its_handshake) {
    const auto actor = spawn();
    const auto listener = loop().listen("localhost", 0, echo, serving());
    const Latch release = actor->hold();
    const Stream stream = EventLoop::of(actor).connect("localhost", listener.port(), trusting());
    const Journal journal = record(stream);
    CHECK_OK(stream.write("a\n"));
    runUntil([&] { return stream.unsent() == 0; });
    release.open();
    stream.closeWrite();
    runUntil(journal, "PeerClosed");
    CHECK_TEXT(journal.text(), "[a], PeerClosed");
    listener.close();
    loop().run();
}

TEST(an_exit_finishes_the_handshake_and_sends_what_was_closed) {
    const std::string sent = pattern(1 << 20);
    for (const bool isActors : {false, true}) {
        std::string received;
        Journal journal;
        const auto listener = loop().listen(
            "127.0.0.1", 0, [&](const Stream& it) { journal = collect(it, received); }, serving());
        const uint16_t port = listener.port();
        const pid_t child = fork();
        if (child == 0) {
            const auto actor = isActors ? spawn() : nullptr;
            const Stream stream =
                (actor ? EventLoop::of(actor) : loop()).connect("127.0.0.1", port, trusting());
            CHECK_OK(stream.write(sent));
            stream.close();
            std::exit(0);
        }
        runUntil([&] { return !journal.text().empty(); });
        int status = -1;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        CHECK_TEXT(journal.text(), "PeerClosed");
        CHECK(received == sent);
    }
}

TEST(a_fork_leaves_the_parents_sessions_whole) {
    const Pair pair;
    const StreamOptions options = trusting();
    const Journal server = record(pair.server);
    pair.shakeHands();
    runInChild([&] {
        CHECK_STATUS(pair.client.tryWrite("child\n"), Status::Inherited);
        CHECK_THROWS(Status::Inherited, loop().connect("127.0.0.1", 1, options));
    });
    CHECK_OK(pair.client.write("parent\n"));
    pair.client.close();
    loop().run();
    CHECK_TEXT(server.text(), "[parent], PeerClosed");
}

TEST(a_crowd_of_handshakes_lets_the_loop_go_on) {
    const StreamOptions server = serving();
    StreamOptions client = trusting();
    client.serverName = "localhost";
    const auto facing = [](const StreamOptions& options) {
        int ends[2];
        CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        loop().adopt(ends[0], options).onDisconnected(doNothing);
        return Descriptor(ends[1]);
    };
    std::string hello(4096, 0);
    hello.resize(read(facing(client), hello.data(), hello.size()));
    loop().run();

    std::vector<Descriptor> crowd;
    for (int i = 0; i < 200; ++i)
        crowd.emplace_back(facing(server)).send(hello);
    const auto answered = [&] {
        return std::count_if(crowd.begin(), crowd.end(), [](int it) { return isReadable(it); });
    };
    while (answered() == 0)
        loop().poll();
    CHECK_LE(answered(), 100);
    runUntil([&] { return answered() == 200; });
    crowd.clear();
    loop().run();
}

TEST(one_loop_carries_thousands_of_sessions_in_little_memory) {
    constexpr long count = MANY(5000);
    rlimit descriptors{};
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &descriptors), 0);
    check_skip_if(descriptors.rlim_max < 2 * count + 100, "too few descriptors are allowed");
    descriptors.rlim_cur = descriptors.rlim_max;
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &descriptors), 0);

    StreamOptions server = serving(), client = trusting();
    for (StreamOptions* it : {&server, &client})
        it->handshakeTimeout = it->connectTimeout = std::chrono::hours(1);
    client.serverName = "localhost";
    const std::size_t before = mallinfo2().uordblks;
    std::vector<Stream> clients;
    long answers = 0;
    for (long i = 0; i < count; ++i) {
        int ends[2];
        CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        echo(loop().adopt(ends[0], server));
        clients.push_back(loop().adopt(ends[1], client));
        clients.back().onFrame([&] { ++answers; });
        CHECK_OK(clients.back().write("x"));
    }
    runUntil([&] { return answers == count; });
    CHECK_LE((mallinfo2().uordblks - before) / (2 * count), 16 << 10);
    for (const Stream& it : clients)
        it.close();
    loop().run();
}

TEST(settings_that_cannot_work_are_refused_at_once) {
    const auto refuses = [](const std::string& part, const std::function<void()>& call) {
        CHECK_THROWS(Status::InvalidArgument, call());
        CHECK_CONTAINS(actorrt::lastError(), part);
    };
    StreamOptions named;
    named.serverName = "localhost";
    refuses("a server name needs", [&] { loop().connect("127.0.0.1", 1, named); });
    named = trusting();
    named.serverName = "no name";
    refuses("neither a DNS name", [&] { loop().connect("127.0.0.1", 1, named); });
    refuses("a TLS client's", [] { loop().connect("127.0.0.1", 1, serving()); });
    refuses("a TLS server's", [] { (void)loop().listen("127.0.0.1", 0, doNothing, trusting()); });
    refuses("needs a server name", [] { loop().connectUnix("socket", trusting()); });
    refuses("reads and writes", [] { loop().adopt(Pipe().in, serving()); });
    refuses("is empty", [] { Tls::client(""); });
    refuses("has no key", [] { trusting({file("client.pem")}); });
    refuses("need the roots", [] { serving("server", {{}, true}); });
    refuses("1 to 255 bytes", [] { trusting({{}, {}, {""}}); });
    CHECK_THROWS(Status::NotFound, Tls::client(std::filesystem::path("missing.pem")));
}
