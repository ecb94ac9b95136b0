// The event loop's workloads on libuv.

#include "loop_harness.hpp"

#include <uv.h>

namespace {

struct NumberedTimer : uv_timer_t {
    uint64_t number;
};

template <class Handle>
void closeAndDelete(Handle* handle) {
    uv_close(reinterpret_cast<uv_handle_t*>(handle),
             [](uv_handle_t* closed) { delete reinterpret_cast<Handle*>(closed); });
}

double timers(uint64_t count) {
    uv_loop_t* loop = uv_default_loop();
    bench::TimerCpuProbe probe(count);
    const auto fire = [](uv_timer_t* handle) {
        auto* timer = static_cast<NumberedTimer*>(handle);
        static_cast<bench::TimerCpuProbe*>(timer->data)->fire(timer->number);
        closeAndDelete(timer);
    };
    for (uint64_t number = 1; number <= count; ++number) {
        uv_timer_t* timer = new NumberedTimer{{}, number};
        uv_timer_init(loop, timer);
        timer->data = &probe;
        uv_timer_start(timer, fire, bench::TimerCpuProbe::start(number).count(), 0);
    }
    uv_run(loop, UV_RUN_DEFAULT);
    return probe.result();
}

double reset(uint64_t resets) {
    constexpr uint64_t kMilliseconds = std::chrono::milliseconds(bench::kIdleTimeout).count();
    uv_loop_t* loop = uv_default_loop();
    uint64_t fired = 0;
    const auto fire = [](uv_timer_t* timer) {
        ++*static_cast<uint64_t*>(timer->data);
        uv_timer_stop(timer);
    };
    std::vector<uv_timer_t> timeouts(bench::kIdleTimeouts);
    for (uv_timer_t& timeout : timeouts) {
        uv_timer_init(loop, &timeout);
        timeout.data = &fired;
        uv_timer_start(&timeout, fire, kMilliseconds, kMilliseconds);
    }
    const auto again = [&](uint64_t index) { uv_timer_again(&timeouts[index]); };
    return bench::nanosecondsPerReset(resets, again, [&] {
        uv_run(loop, UV_RUN_DEFAULT);
        return fired;
    });
}

void lendBuffer(uv_handle_t* /*client*/, size_t /*suggested*/, uv_buf_t* buffer) {
    static std::array<char, 4096> shared;
    *buffer = uv_buf_init(shared.data(), shared.size());
}

/// It queues no write, since these messages always fit in the socket's buffer.
void echoBack(uv_stream_t* client, ssize_t size, const uv_buf_t* buffer) {
    if (size > 0) {
        const uv_buf_t message = uv_buf_init(buffer->base, static_cast<unsigned>(size));
        uv_try_write(client, &message, 1);
    } else if (size < 0) {
        closeAndDelete(reinterpret_cast<uv_tcp_t*>(client));
    }
}

void admit(uv_stream_t* listener, int /*status*/) {
    auto* client = new uv_tcp_t;
    uv_tcp_init(listener->loop, client);
    uv_accept(listener, reinterpret_cast<uv_stream_t*>(client));
    uv_tcp_nodelay(client, 1);
    uv_read_start(reinterpret_cast<uv_stream_t*>(client), lendBuffer, echoBack);
    if (--*static_cast<uint64_t*>(listener->data) == 0)
        uv_close(reinterpret_cast<uv_handle_t*>(listener), nullptr);
}

template <uint64_t connections>
double echo(uint64_t echoes) {
    uv_loop_t* loop = uv_default_loop();
    uint64_t expected = connections;
    uv_tcp_t listener;
    uv_tcp_init(loop, &listener);
    listener.data = &expected;
    sockaddr_in address = bench::loopback(0);
    int size = sizeof address;
    bench::checked(uv_tcp_bind(&listener, reinterpret_cast<sockaddr*>(&address), 0), "bind");
    bench::checked(uv_listen(reinterpret_cast<uv_stream_t*>(&listener), SOMAXCONN, admit),
                   "listen");
    uv_tcp_getsockname(&listener, reinterpret_cast<sockaddr*>(&address), &size);
    return bench::nanosecondsPerEcho(ntohs(address.sin_port), connections, echoes,
                                     [&] { uv_run(loop, UV_RUN_DEFAULT); });
}

} // namespace

int main(int argc, char** argv) {
    const bench::Workloads workloads{
        {"loop-timers", timers},
        {"loop-reset", reset},
        {"echo-1", echo<1>},
        {"echo-100", echo<100>},
    };
    return bench::run(argc, argv, uv_version_string(), workloads);
}
