// Listening, connecting and datagrams.
#include "loop_support.hpp"

#include <sys/resource.h>

namespace {

void echo(const Stream& client) {
    client.onFrame([client](std::string_view bytes) { CHECK_OK(client.write(bytes)); });
}

/// Sends a line before it is connected, and returns what came of it.
std::string exchange(const Stream& stream) {
    const Journal journal = record(stream);
    stream.onConnected(journal.adding("connected"));
    stream.write("hi\n");
    stream.closeWrite();
    runUntil([&] { return journal.has("Closed") || journal.has("Failed") || journal.has("Out"); });
    return journal.text();
}

void limitDescriptors(rlim_t count) {
    rlimit limit{};
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = count;
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

} // namespace

TEST(it_connects_by_number_and_by_name) {
    const auto listener = loop().listen(" LocalHost ", 0, echo);
    CHECK_TEXT(listener.address().host, "127.0.0.1");
    CHECK_TEXT(exchange(loop().connect("127.0.0.1", listener.port())),
               "connected, [hi], PeerClosed");
    CHECK_EQ(threadsNamed("actorrt").size(), 0);
    CHECK_TEXT(exchange(loop().connect("localhost", listener.port())),
               "connected, [hi], PeerClosed");
}

TEST(it_speaks_ipv6) {
    const auto listener = loop().listen("::1", 0, [](const Stream& client) {
        CHECK_TEXT(client.peerAddress().host, "::1");
        echo(client);
    });
    CHECK_TEXT(exchange(loop().connect("[::1]", listener.port())), "connected, [hi], PeerClosed");
}

TEST(a_unix_socket_has_its_file_for_as_long_as_it_listens) {
    const TemporaryDirectory directory;
    const std::string path = directory / "socket";
    const auto listener = loop().listenUnix(path, echo);
    CHECK_TEXT(listener.address().host, path);
    CHECK_THROWS(Status::ConnectionFailed, (void)loop().listenUnix(path, echo));
    CHECK_TEXT(exchange(loop().connectUnix(path)), "connected, [hi], PeerClosed");
    listener.close();
    CHECK(!std::filesystem::exists(path));
    CHECK_TEXT(exchange(loop().connectUnix(path)), "ConnectFailed");
    CHECK_THROWS(Status::InvalidArgument, loop().connectUnix(std::string(200, 'a')));
}

TEST(a_unix_listener_replaces_only_the_file_of_a_dead_socket) {
    const TemporaryDirectory directory;
    CHECK_EQ(mknod((directory / "dead").c_str(), S_IFSOCK | 0600, 0), 0);
    CHECK_EQ(mknod((directory / "file").c_str(), S_IFREG | 0600, 0), 0);
    const auto listener = loop().listenUnix(directory / "dead", mustNotRun);
    for (const char* name : {"dead", "file"})
        CHECK_THROWS(Status::ConnectionFailed, (void)loop().listenUnix(directory / name, echo));
    CHECK_EQ(loop().poll(), 0);
}

TEST(both_ends_know_their_addresses) {
    Connection connection;
    sockaddr_in peer{};
    socklen_t size = sizeof peer;
    CHECK_EQ(getsockname(connection.peer, reinterpret_cast<sockaddr*>(&peer), &size), 0);
    CHECK_EQ(connection.stream.peerAddress().port, ntohs(peer.sin_port));
    CHECK_TEXT(connection.stream.localAddress().host, "127.0.0.1");
    connection.stream.abort();
    CHECK_THROWS(Status::Closed, connection.stream.peerAddress());
}

TEST(a_refused_connection_says_so_or_is_logged) {
    const Journal log = captureLog();
    const auto port = loop().listen("127.0.0.1", 0, mustNotRun).port();
    int ends = 0;
    loop().connect("127.0.0.1", port).onDisconnected([&](const Disconnect& end) {
        CHECK(end.reason == Disconnect::ConnectFailed && end.errorNumber == ECONNREFUSED);
        CHECK_CONTAINS(end.message, "\"127.0.0.1\" port " + std::to_string(port));
        ++ends;
    });
    loop().run();
    CHECK(ends == 1 && log.text().empty());
    loop().connect("127.0.0.1", port);
    loop().run();
    CHECK_CONTAINS(log.text(), "a stream failed: cannot connect to");
}

TEST(a_name_that_cannot_be_found_fails_the_connection) {
    // No label may be this long, so no query leaves the machine.
    CHECK_TEXT(exchange(loop().connect(std::string(80, 'a'), 1)), "ConnectFailed");
}

TEST(a_connect_times_out) {
    // A listener whose backlog is full answers nothing.
    const Descriptor full(socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address = loopback(0);
    socklen_t size = sizeof address;
    CHECK_EQ(bind(full, reinterpret_cast<sockaddr*>(&address), size), 0);
    CHECK_EQ(listen(full, 0), 0);
    getsockname(full, reinterpret_cast<sockaddr*>(&address), &size);
    const Descriptor filler = dial(ntohs(address.sin_port));
    CHECK(isReadable(full, CHECK_PATIENCE));

    StreamOptions options;
    options.connectTimeout = 30ms;
    const int64_t start = check_now();
    CHECK_TEXT(exchange(loop().connect("127.0.0.1", ntohs(address.sin_port), options)), "TimedOut");
    CHECK_GE(check_now() - start, 30 * MILLISECOND);

    const Stream abandoned = loop().connect("127.0.0.1", ntohs(address.sin_port));
    const Journal journal = record(abandoned);
    abandoned.close();
    loop().run();
    CHECK_TEXT(journal.text(), "Closed");
}

TEST(bad_addresses_and_limits_are_refused) {
    const auto listener = loop().listen("127.0.0.1", 0, echo);
    CHECK_THROWS(Status::ConnectionFailed, (void)loop().listen("127.0.0.1", listener.port(), echo));
    CHECK_CONTAINS(actorrt::lastError(), "in use");
    for (const char* host : {"", " ", "a.name", "127.0.0.1:80"})
        CHECK_THROWS(Status::InvalidArgument, (void)loop().listen(host, 0, echo));
    CHECK_THROWS(Status::InvalidArgument, (void)loop().listen("127.0.0.1", 70000, echo));
    CHECK_THROWS(Status::InvalidArgument, loop().connect(std::string(254, 'a'), 1));
    CHECK_THROWS(Status::InvalidArgument, (void)loop().listen("127.0.0.1", 0, echo, {0}));
    CHECK_THROWS(Status::InvalidArgument, loop().connect("127.0.0.1", 1, {1, SIZE_MAX}));
    listener.close();
    loop().run();
}

TEST(a_listener_without_descriptors_rests_and_then_catches_up) {
    const Journal log = captureLog();
    int accepted = 0;
    const auto listener = loop().listen("127.0.0.1", 0, [&] { ++accepted; });
    const Descriptor clients[] = {dial(listener.port()), dial(listener.port())};
    const int firstFree = Descriptor(dup(0));
    limitDescriptors(firstFree);

    int wakes = 0;
    const int64_t start = check_now();
    for (; check_now() - start < 200 * MILLISECOND; ++wakes) {
        CHECK(isReadable(loop().descriptor(), CHECK_PATIENCE));
        loop().poll();
    }
    CHECK_LE(wakes, 7);
    CHECK_EQ(accepted, 0);
    CHECK_TEXT(log.text(), "a listener cannot accept, and will keep trying: "
                           "Too many open files (os error 24)");
    CHECK_THROWS(Status::Exhausted, (void)loop().listen("127.0.0.1", 0, echo));

    limitDescriptors(firstFree + 10);
    runUntil([&] { return accepted == 2; });
}

TEST(five_thousand_connections_are_served_at_once) {
    constexpr int count = 5000;
    limitDescriptors(2 * count + 100);
    const auto listener = loop().listen("127.0.0.1", 0, echo);
    std::vector<Stream> clients;
    int answered = 0, ended = 0;
    for (int i = 0; i < count; ++i) {
        const Stream& client = clients.emplace_back(loop().connect("127.0.0.1", listener.port()));
        client.onFrame(Framing::lengthPrefix(), [&answered, i](std::string frame) {
            CHECK_TEXT(frame, std::to_string(i));
            ++answered;
        });
        client.onDisconnected([&](const Disconnect& end) { ended += end.reason == end.Closed; });
        client.writeFrame(std::to_string(i));
        if (i % 100 == 0)
            settle();
    }
    runUntil([&] { return answered == count; });
    CHECK_EQ(ended, 0);
    for (const Stream& client : clients)
        client.close();
    listener.close();
    loop().run();
    CHECK_EQ(ended, count);
}

TEST(datagrams_keep_their_bounds_and_their_sender) {
    for (const char* host : {"127.0.0.1", "::1"}) {
        actorrt::UdpSocket server;
        server = loop().bindUdp(host, 0, [&](std::string_view bytes, const actorrt::Address& from) {
            CHECK_TEXT(from.host, host);
            CHECK_OK(server.sendTo(from, bytes));
        });
        std::vector<std::string> answers;
        const auto client = loop().bindUdp(host, 0, [&](std::string it) { answers.push_back(it); });
        const std::vector<std::string> datagrams{"a", "", pattern(60'000)};
        for (const auto& datagram : datagrams)
            CHECK_OK(client.sendTo(server.address(), datagram));
        runUntil([&] { return answers.size() == 3; });
        CHECK(answers == datagrams);
        CHECK_STATUS(client.sendTo(server.address(), pattern(70'000)), Status::InvalidArgument);
        client.close();
        CHECK_STATUS(client.sendTo(server.address(), "x"), Status::Closed);
    }
}
