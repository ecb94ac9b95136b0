// Listening, connecting and datagrams.
#include "loop_support.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <fstream>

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
    CHECK_EQ(connection.stream.peerAddress().port, ntohs(peer.sin_port));
    CHECK_TEXT(connection.stream.localAddress().host, "127.0.0.1");
}

TEST(addresses_are_known_from_before_the_connect_until_after_a_reset) {
    Stream server;
    const auto listener = loop().listen("127.0.0.1", 0, [&](Stream it) { server = std::move(it); });
    const Stream client = loop().connect("127.0.0.1", listener.port());
    const auto port = client.localAddress().port;
    CHECK(port != 0 && client.peerAddress().port == listener.port());
    client.abort();
    runUntil([&] { return server.handle() != nullptr; });
    runUntil(record(server), "Lost");
    CHECK(server.peerAddress().port == port && server.localAddress().port == listener.port());

    // No label may be this long, so no query leaves the machine.
    const std::string name(80, 'a');
    const Stream unknown = loop().connect(name, 1);
    CHECK_TEXT(exchange(unknown), "ConnectFailed");
    CHECK(unknown.peerAddress().host == name && unknown.localAddress().host.empty());
}

TEST(an_abstract_socket_has_a_name_of_any_bytes) {
    std::string name = '\0' + std::to_string(getpid()) + "-actorrt";
    name.resize(108);
    const auto listener = loop().listenUnix(name, echo);
    CHECK(listener.address().host == name && listener.port() == 0);
    const Stream stream = loop().connectUnix(name);
    CHECK_TEXT(exchange(stream), "connected, [hi], PeerClosed");
    CHECK(stream.peerAddress().host == name && stream.localAddress().host.empty());
    CHECK_TEXT(exchange(loop().connectUnix(name.substr(0, 107))), "ConnectFailed");
    for (const std::string& bad : {name + "x", name.substr(0, 1)})
        CHECK_THROWS(Status::InvalidArgument, loop().connectUnix(bad));
}

TEST(sockets_that_all_ask_for_it_share_a_port) {
    StreamOptions shared;
    shared.reusePort = true;
    const auto first = loop().listen("127.0.0.1", 0, mustNotRun, shared);
    const auto second = loop().listen("127.0.0.1", first.port(), echo, shared);
    CHECK_THROWS(Status::ConnectionFailed, (void)loop().listen("127.0.0.1", first.port(), echo));
    first.close();
    CHECK_TEXT(exchange(loop().connect("127.0.0.1", first.port())), "connected, [hi], PeerClosed");
    CHECK_THROWS(Status::InvalidArgument, (void)loop().listenUnix("socket", echo, shared));

    const auto one = loop().bindUdp("127.0.0.1", 0, doNothing, true);
    const auto other = loop().bindUdp("127.0.0.1", one.port(), doNothing, true);
    CHECK_THROWS(Status::ConnectionFailed,
                 (void)loop().bindUdp("127.0.0.1", one.port(), doNothing));
}

TEST(a_client_never_connects_to_itself) {
    // In a network of its own, where the system has only one port to give to a client.
    const bool isAlone = unshare(CLONE_NEWNET) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0;
    check_skip_if(!isAlone, "it needs a network namespace");
    ifreq device{};
    std::strcpy(device.ifr_name, "lo");
    device.ifr_flags = IFF_UP;
    CHECK_EQ(ioctl(Descriptor(socket(AF_INET, SOCK_DGRAM, 0)), SIOCSIFFLAGS, &device), 0);
    std::ofstream range("/proc/sys/net/ipv4/ip_local_port_range");
    check_skip_if(!(range << "40000 40000" << std::flush), "it needs to set the range of ports");

    for (const char* host : {"127.0.0.1", "127.0.0.1", "0.0.0.0"}) {
        int failure = 0;
        loop()
            .connect(host, 40000)
            .onConnected(mustNotRun)
            .onDisconnected([&](const Disconnect& end) {
                CHECK_TEXT(nameOf(end), "ConnectFailed");
                failure = end.errorNumber;
            });
        loop().run();
        CHECK_EQ(failure, ECONNREFUSED);
    }
    const auto server = loop().listen("127.0.0.1", 40000, mustNotRun);
}

TEST(a_forked_child_keeps_no_port_connection_or_pipe) {
    const std::string name = '\0' + std::to_string(getpid()) + "-actorrt";
    const auto tcp = loop().listen("127.0.0.1", 0, echo), local = loop().listenUnix(name, echo);
    const auto udp = loop().bindUdp("127.0.0.1", 0, doNothing);
    Connection connection;
    Pipe pipe, leash;
    const Stream writer = loop().adopt(pipe.out.release());
    const pid_t child = fork();
    if (child == 0) {
        leash.out.close();
        _exit(isReadable(leash.in, CHECK_PATIENCE) ? 0 : 1);
    }
    udp.close();
    const auto udpAgain = loop().bindUdp("127.0.0.1", udp.port(), doNothing);
    CHECK_TEXT(exchange(loop().connect("127.0.0.1", tcp.port())), "connected, [hi], PeerClosed");
    loop().close();
    const auto tcpAgain = loop().listen("127.0.0.1", tcp.port(), echo);
    const auto localAgain = loop().listenUnix(name, echo);
    CHECK_TEXT(connection.peer.receive() + pipe.in.receive(), "");
    CHECK_EQ(waitpid(child, nullptr, WNOHANG), 0);
    leash.out.close();
    CHECK_EQ(waitpid(child, nullptr, 0), child);
}

TEST(an_address_can_be_bound_again_while_another_thread_forks) {
    skipIfBusyThreadsCannotFork();
    const std::string name = '\0' + std::to_string(getpid()) + "-actorrt";
    std::atomic<bool> isDone{false};
    std::thread forker([&] {
        for (int i = 0; i < 200; ++i) {
            const pid_t child = fork();
            if (child == 0)
                _exit(0);
            CHECK_EQ(waitpid(child, nullptr, 0), child);
        }
        isDone = true;
    });
    while (!isDone) {
        const auto listener = loop().listenUnix(name, echo);
        std::this_thread::yield();
        listener.close();
    }
    forker.join();
}

TEST(the_hosts_fork_handlers_may_use_sockets_and_locks) {
    static std::mutex mutex;
    const auto prepare = [] {
        mutex.lock();
        loop().listen("127.0.0.1", 0, echo).close();
    };
    const auto release = [] { mutex.unlock(); };
    CHECK_EQ(pthread_atfork(prepare, release, release), 0);
    loop().listen("127.0.0.1", 0, echo).close();
    std::atomic<bool> isDone{false};
    std::thread other([&] {
        while (!isDone) {
            loop().poll();
            const std::lock_guard lock(mutex);
            loop().bindUdp("127.0.0.1", 0, doNothing).close();
        }
    });
    for (int i = 0; i < 10; ++i) {
        const pid_t child = fork();
        if (child == 0)
            _exit(0);
        CHECK_EQ(waitpid(child, nullptr, 0), child);
    }
    isDone = true;
    other.join();
}

TEST(a_refused_datagram_is_logged_once) {
    const Journal log = captureLog();
    const auto udp = loop().bindUdp("127.0.0.1", 0, mustNotRun);
    udp.close();
    CHECK_STATUS(udp.trySendTo(udp.address(), "x"), Status::Closed);
    CHECK_TEXT(log.text(), "");
    for (int i = 0; i < 3; ++i)
        CHECK_STATUS(udp.sendTo(udp.address(), "x"), Status::Closed);
    CHECK_TEXT(log.text(), "a datagram was refused, and more like it will not be logged: "
                           "the UDP socket is closed");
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
