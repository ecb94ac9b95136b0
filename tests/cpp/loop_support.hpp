// What the tests of the event loop share.
#pragma once

#include "support.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>
#include <string_view>

using actorrt::Disconnect;
using actorrt::EventLoop;
using actorrt::Framing;
using actorrt::Ready;
using actorrt::Status;
using actorrt::Stream;
using actorrt::StreamOptions;
using actorrt::Watcher;

inline EventLoop loop() {
    return EventLoop::current();
}

inline void runUntil(const std::function<bool()>& isDone) {
    const int64_t deadline = check_now() + CHECK_PATIENCE;
    loop().runWhile([&] { return !isDone() && check_now() < deadline; });
    CHECK(isDone());
}

inline void runUntil(const Journal& journal, const std::string& part) {
    runUntil([&] { return journal.has(part); });
}

/// Runs it until it has nothing to do at once.
inline void settle() {
    while (loop().poll() > 0) {
    }
}

// An actor is destroyed on its loop, also if a worker happens to hold its last reference.
inline const bool settlesAtTheEnd = (check_suite.tidy_up = settle) != nullptr;

inline bool isReadable(int descriptor, int64_t timeout = 0) {
    pollfd wanted{descriptor, POLLIN, 0};
    return poll(&wanted, 1, static_cast<int>(timeout / MILLISECOND)) == 1;
}

/// A descriptor that the case reads and writes by itself.
class Descriptor {
public:
    explicit Descriptor(int number = -1) : _number(number) {}
    Descriptor(Descriptor&& other) noexcept : _number(other.release()) {}
    Descriptor& operator=(Descriptor other) noexcept {
        std::swap(_number, other._number);
        return *this;
    }
    ~Descriptor() { close(); }

    operator int() const { return _number; }
    int release() { return std::exchange(_number, -1); }
    void close() { ::close(release()); }

    void send(std::string_view bytes) const {
        CHECK_EQ(write(_number, bytes.data(), bytes.size()), bytes.size());
    }

    /// Until the end of input, or `most` bytes.
    std::string receive(std::size_t most = SIZE_MAX) const {
        std::string all, chunk(1 << 16, 0);
        while (all.size() < most) {
            CHECK(isReadable(_number, CHECK_PATIENCE));
            const auto size =
                read(_number, chunk.data(), std::min(chunk.size(), most - all.size()));
            CHECK_GE(size, 0);
            if (size == 0)
                break;
            all.append(chunk, 0, size);
        }
        return all;
    }

    /// Sends until the socket is full, and says how much.
    std::size_t flood() const {
        const std::string chunk(1 << 16, 'x');
        std::size_t total = 0;
        for (ssize_t sent = 0; sent >= 0; total += std::max<ssize_t>(sent, 0))
            sent = ::send(_number, chunk.data(), chunk.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        return total;
    }

    void reset() {
        const linger abortive{1, 0};
        CHECK_EQ(setsockopt(_number, SOL_SOCKET, SO_LINGER, &abortive, sizeof abortive), 0);
        close();
    }

private:
    int _number;
};

struct Pipe {
    Pipe() {
        int ends[2];
        CHECK_EQ(pipe(ends), 0);
        in = Descriptor(ends[0]);
        out = Descriptor(ends[1]);
    }
    Descriptor in, out;
};

inline sockaddr_in loopback(uint16_t port) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return address;
}

inline void connectTo(int socket, uint16_t port) {
    const sockaddr_in address = loopback(port);
    CHECK_EQ(connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
}

inline Descriptor dial(uint16_t port) {
    Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
    connectTo(socket, port);
    return socket;
}

/// A stream on this thread's loop, and a plain TCP socket at its other end.
struct Connection {
    explicit Connection(const StreamOptions& options = {}) {
        const auto listener =
            loop().listen("127.0.0.1", 0, [&](Stream it) { stream = std::move(it); }, options);
        peer = dial(listener.port());
        runUntil([&] { return stream.handle() != nullptr; });
    }
    Stream stream;
    Descriptor peer;
};

inline std::string nameOf(const Disconnect& end) {
    const char* names[] = {"Closed",   "PeerClosed",    "ConnectFailed", "Lost",
                           "TimedOut", "FrameTooLarge", "BadFrame",      "TlsFailed"};
    return names[end.reason];
}

/// Records the stream's frames, in brackets, and the reason of its disconnect.
inline Journal record(const Stream& stream, const Framing& framing = Framing::delimiter("\n")) {
    const Journal journal;
    stream.onFrame(framing, [journal](std::string frame) { journal.add("[" + frame + "]"); });
    stream.onDisconnected([journal](const Disconnect& end) { journal.add(nameOf(end)); });
    return journal;
}

/// Bytes in which a loss or a change of order would show.
inline std::string pattern(std::size_t size) {
    std::string bytes(size, 0);
    for (std::size_t i = 0; i < size; ++i)
        bytes[i] = static_cast<char>(i % 251 + i / 65521);
    return bytes;
}

class TemporaryDirectory {
public:
    TemporaryDirectory() { CHECK(mkdtemp(_path.data())); }
    TemporaryDirectory(const TemporaryDirectory&) = delete;
    ~TemporaryDirectory() { std::filesystem::remove_all(_path); }

    const std::string& path() const { return _path; }
    std::string operator/(const std::string& name) const { return _path + "/" + name; }

private:
    std::string _path = std::filesystem::temp_directory_path() / "actorrt-XXXXXX";
};
