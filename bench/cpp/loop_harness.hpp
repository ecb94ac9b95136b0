// What the event loops' programs share.
#pragma once

#include "harness.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace bench {

constexpr uint64_t kIdleTimeouts = 10'000;
constexpr std::chrono::seconds kIdleTimeout{1};

/// `reset(index)` puts off one of kIdleTimeouts. `runOut()` runs the loop until they have all
/// fired, and returns how many did.
template <class Reset, class RunOut>
double nanosecondsPerReset(uint64_t resets, Reset reset, RunOut runOut) {
    constexpr uint64_t kStride = 6173; // coprime with kIdleTimeouts
    const Stopwatch stopwatch;
    for (uint64_t step = 0; step < resets; ++step) {
        reset(step * kStride % kIdleTimeouts);
    }
    const double result = stopwatch.nanosecondsPer(resets);
    checkSum(runOut(), kIdleTimeouts);
    return result;
}

template <class Result>
Result checked(Result result, const char* call) {
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), call);
    return result;
}

inline sockaddr_in loopback(uint16_t port) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(port);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return address;
}

inline void setNoDelay(int socket) {
    const int on = 1;
    checked(setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
}

/// Keeps one 64-byte message in flight on each connection.
inline double echoClient(uint16_t port, uint64_t connections, uint64_t echoes) {
    std::vector<int> sockets(connections);
    const sockaddr_in address = loopback(port);
    for (int& socket : sockets) {
        socket = checked(::socket(AF_INET, SOCK_STREAM, 0), "socket");
        setNoDelay(socket);
        checked(connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address),
                "connect");
    }
    std::array<uint64_t, 8> message{};
    uint64_t sum = 0;
    const Stopwatch stopwatch;
    for (uint64_t step = 0; step < echoes + connections; ++step) {
        const int socket = sockets[step % connections];
        if (step >= connections) {
            checked(recv(socket, message.data(), sizeof message, MSG_WAITALL), "recv");
            sum += message.back();
        }
        if (step < echoes) {
            message.back() = step + 1;
            checked(send(socket, message.data(), sizeof message, 0), "send");
        }
    }
    const double result = stopwatch.nanosecondsPer(echoes);
    std::for_each(sockets.begin(), sockets.end(), close);
    checkSum(sum, sumUpTo(echoes));
    return result;
}

/// `serve()` runs the loop until `connections` have come to `port` and gone.
template <class Serve>
double nanosecondsPerEcho(uint16_t port, uint64_t connections, uint64_t echoes, Serve serve) {
    auto client = std::async(std::launch::async, echoClient, port, connections, echoes);
    serve();
    return client.get();
}

} // namespace bench
