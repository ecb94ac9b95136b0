// The event loop's workloads on libev.

#include "loop_harness.hpp"

#include <ev.h>

#include <memory>

namespace {

using Loop = struct ev_loop;

double seconds(std::chrono::duration<double> time) {
    return time.count();
}

struct NumberedTimer : ev_timer {
    uint64_t number;
};

double timers(uint64_t count) {
    Loop* loop = ev_default_loop();
    bench::TimerCpuProbe probe(count);
    const auto fire = [](Loop* /*loop*/, ev_timer* watcher, int /*events*/) {
        const std::unique_ptr<NumberedTimer> timer(static_cast<NumberedTimer*>(watcher));
        static_cast<bench::TimerCpuProbe*>(timer->data)->fire(timer->number);
    };
    for (uint64_t number = 1; number <= count; ++number) {
        ev_timer* timer = new NumberedTimer{{}, number};
        timer->data = &probe;
        ev_timer_init(timer, fire, seconds(bench::TimerCpuProbe::start(number)), 0);
        ev_timer_start(loop, timer);
    }
    ev_run(loop);
    return probe.result();
}

double reset(uint64_t resets) {
    constexpr uint64_t kResetsPerIteration = 64;
    Loop* loop = ev_default_loop();
    uint64_t fired = 0;
    const auto fire = [](Loop* owner, ev_timer* timer, int /*events*/) {
        ++*static_cast<uint64_t*>(timer->data);
        ev_timer_stop(owner, timer);
    };
    std::vector<ev_timer> timeouts(bench::kIdleTimeouts);
    for (ev_timer& timeout : timeouts) {
        timeout.data = &fired;
        ev_timer_init(&timeout, fire, 0, seconds(bench::kIdleTimeout));
        ev_timer_again(loop, &timeout);
    }
    uint64_t steps = 0;
    const auto again = [&](uint64_t index) {
        // A running loop's time moves on, and with it each timer's place in the heap.
        if (++steps % kResetsPerIteration == 0)
            ev_now_update(loop);
        ev_timer_again(loop, &timeouts[index]);
    };
    return bench::nanosecondsPerReset(resets, again, [&] {
        ev_run(loop);
        return fired;
    });
}

/// It has no output buffer, since these messages always fit in the socket's.
void echoBack(Loop* loop, ev_io* client, int /*events*/) {
    std::array<char, 4096> buffer;
    const ssize_t size = recv(client->fd, buffer.data(), buffer.size(), 0);
    if (size > 0) {
        send(client->fd, buffer.data(), static_cast<size_t>(size), MSG_NOSIGNAL);
    } else if (size == 0 || errno != EAGAIN) {
        ev_io_stop(loop, client);
        close(client->fd);
        delete client;
    }
}

void admit(Loop* loop, ev_io* listener, int /*events*/) {
    const int socket = accept4(listener->fd, nullptr, nullptr, SOCK_NONBLOCK);
    bench::setNoDelay(socket);
    auto* client = new ev_io;
    ev_io_init(client, echoBack, socket, EV_READ);
    ev_io_start(loop, client);
    if (--*static_cast<uint64_t*>(listener->data) == 0)
        ev_io_stop(loop, listener);
}

template <uint64_t connections>
double echo(uint64_t echoes) {
    const int socket = bench::checked(::socket(AF_INET, SOCK_STREAM, 0), "socket");
    sockaddr_in address = bench::loopback(0);
    socklen_t size = sizeof address;
    bench::checked(bind(socket, reinterpret_cast<sockaddr*>(&address), size), "bind");
    bench::checked(listen(socket, SOMAXCONN), "listen");
    getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);

    Loop* loop = ev_default_loop();
    uint64_t expected = connections;
    ev_io listener;
    listener.data = &expected;
    ev_io_init(&listener, admit, socket, EV_READ);
    ev_io_start(loop, &listener);
    return bench::nanosecondsPerEcho(ntohs(address.sin_port), connections, echoes,
                                     [&] { ev_run(loop); });
}

} // namespace

int main(int argc, char** argv) {
    const bench::Workloads workloads{
        {"loop-timers", timers},
        {"loop-reset", reset},
        {"echo-1", echo<1>},
        {"echo-100", echo<100>},
    };
    const std::string version =
        std::to_string(ev_version_major()) + "." + std::to_string(ev_version_minor());
    return bench::run(argc, argv, version, workloads);
}
