// The event loop's workloads on actorrt.

#include "loop_harness.hpp"

#include <actorrt/actorrt.hpp>

namespace {

double timers(uint64_t count) {
    const auto loop = actorrt::EventLoop::current();
    bench::TimerCpuProbe probe(count);
    for (uint64_t timer = 1; timer <= count; ++timer) {
        loop.callLater(bench::TimerCpuProbe::start(timer), [&probe, timer] { probe.fire(timer); });
    }
    loop.run();
    return probe.result();
}

double reset(uint64_t resets) {
    const auto loop = actorrt::EventLoop::current();
    uint64_t fired = 0;
    std::vector<actorrt::InactivityTimeout> timeouts(bench::kIdleTimeouts);
    for (auto& timeout : timeouts) {
        timeout = loop.watchInactivity(bench::kIdleTimeout, [&fired] { ++fired; });
    }
    const auto runOut = [&] {
        loop.run();
        return fired;
    };
    return bench::nanosecondsPerReset(resets, [&](uint64_t it) { timeouts[it].reset(); }, runOut);
}

template <uint64_t connections>
double echo(uint64_t echoes) {
    const auto loop = actorrt::EventLoop::current();
    uint64_t accepted = 0;
    actorrt::Listener listener;
    listener = loop.listen("127.0.0.1", 0, [&](const actorrt::Stream& client) {
        client.onFrame([client](std::string_view bytes) { client.write(bytes); });
        if (++accepted == connections)
            listener.close();
    });
    return bench::nanosecondsPerEcho(listener.port(), connections, echoes, [&] { loop.run(); });
}

} // namespace

int main(int argc, char** argv) {
    const bench::Workloads workloads{
        {"loop-timers", timers},
        {"loop-reset", reset},
        {"echo-1", echo<1>},
        {"echo-100", echo<100>},
    };
    return bench::run(argc, argv, "this checkout", workloads);
}
