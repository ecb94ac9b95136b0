// The workloads on CAF 0.17: event-based actors on its work-stealing scheduler.
#include "harness.hpp"

#include <caf/all.hpp>

namespace {

struct Config : caf::actor_system_config {
    Config() { set("scheduler.max-threads", bench::kWorkers); }
};

/// An actor system, and the main thread's mailbox in it.
struct Runtime {
    Config config;
    caf::actor_system system{config};
    caf::scoped_actor main{system};

    caf::actor mainHandle() const { return caf::actor_cast<caf::actor>(main); }
    uint64_t receive() {
        uint64_t received = 0;
        main->receive([&](uint64_t value) { received = value; });
        return received;
    }
};

caf::behavior counter(caf::stateful_actor<bench::Tally>* self, uint64_t values,
                      const caf::actor& listener) {
    self->state = bench::Tally(values);
    return {[=](uint64_t value) {
        if (self->state.add(value)) {
            self->send(listener, self->state.sum());
            self->quit();
        }
    }};
}

double count(uint64_t messages) {
    Runtime runtime;
    const auto target = runtime.system.spawn(counter, messages, runtime.mainHandle());
    const bench::Stopwatch stopwatch;
    for (uint64_t value = 1; value <= messages; ++value) {
        caf::anon_send(target, value);
    }
    bench::checkSum(runtime.receive(), bench::sumUpTo(messages));
    return stopwatch.nanosecondsPer(messages);
}

struct RingState {
    caf::actor next;
};

caf::behavior ringNode(caf::stateful_actor<RingState>* self, uint64_t number,
                       const caf::actor& listener) {
    return {
        [=](const caf::actor& next) {
            self->state.next = next;
            self->send(listener, number);
        },
        [=](uint64_t hopsLeft, uint64_t sum) {
            if (hopsLeft == 1) {
                self->send(listener, sum + number);
            } else {
                self->send(self->state.next, hopsLeft - 1, sum + number);
            }
        },
    };
}

template <uint64_t Actors>
double ring(uint64_t hops) {
    Runtime runtime;
    std::vector<caf::actor> nodes;
    for (uint64_t number = 1; number <= Actors; ++number) {
        nodes.push_back(runtime.system.spawn(ringNode, number, runtime.mainHandle()));
    }
    for (uint64_t index = 0; index < Actors; ++index) {
        caf::anon_send(nodes[index], nodes[(index + 1) % Actors]);
        runtime.receive();
    }

    const bench::Stopwatch stopwatch;
    caf::anon_send(nodes.front(), hops, uint64_t{0});
    const uint64_t sum = runtime.receive();
    const double result = stopwatch.nanosecondsPer(hops);

    for (const auto& node : nodes) {
        caf::anon_send_exit(node, caf::exit_reason::user_shutdown);
    }
    bench::checkSum(sum, bench::ringSum(Actors, hops));
    return result;
}

void sender(caf::event_based_actor* self, const caf::actor& target, uint64_t first, uint64_t last) {
    for (uint64_t value = first; value <= last; value += bench::kFanInSenders) {
        self->send(target, value);
    }
}

double fanIn(uint64_t messages) {
    Runtime runtime;
    const auto target = runtime.system.spawn(counter, messages, runtime.mainHandle());
    const bench::Stopwatch stopwatch;
    for (uint64_t first = 1; first <= bench::kFanInSenders; ++first) {
        runtime.system.spawn(sender, target, first, messages);
    }
    bench::checkSum(runtime.receive(), bench::sumUpTo(messages));
    return stopwatch.nanosecondsPer(messages);
}

caf::behavior skynetNode(caf::stateful_actor<bench::Tally>* self, const caf::actor& parent,
                         uint64_t first, uint64_t leaves) {
    if (leaves == 1) {
        self->send(parent, first);
        return {};
    }
    const auto handle = caf::actor_cast<caf::actor>(self);
    const auto spawn = [&](uint64_t childFirst, uint64_t childLeaves) {
        self->spawn(skynetNode, handle, childFirst, childLeaves);
    };
    self->state = bench::Tally(bench::splitLeaves(first, leaves, spawn));
    return {[=](uint64_t sum) {
        if (self->state.add(sum)) {
            self->send(parent, self->state.sum());
            self->quit();
        }
    }};
}

double skynet(uint64_t leaves) {
    Runtime runtime;
    const bench::Stopwatch stopwatch;
    runtime.system.spawn(skynetNode, runtime.mainHandle(), uint64_t{1}, leaves);
    bench::checkSum(runtime.receive(), bench::sumUpTo(leaves));
    return stopwatch.milliseconds();
}

caf::behavior idler(uint64_t number) {
    return {[=](caf::ping_atom) { bench::greetedSum += number; }};
}

double idleMemory(uint64_t actors) {
    Runtime runtime;
    return bench::bytesPerIdleActor(
        actors,
        [&](uint64_t number) { return runtime.system.spawn<caf::lazy_init>(idler, number); },
        [](const caf::actor& handle) { caf::anon_send(handle, caf::ping_atom::value); });
}

template <class Probe>
caf::behavior sleeper(caf::event_based_actor* self, Probe* probe, uint64_t timers,
                      const caf::actor& listener) {
    for (uint64_t timer = 1; timer <= timers; ++timer) {
        self->delayed_send(self, probe->start(timer), timer);
    }
    return {[=](uint64_t timer) {
        if (probe->fire(timer)) {
            self->send(listener, timer);
            self->quit();
        }
    }};
}

template <class Probe>
double timers(uint64_t size) {
    Runtime runtime;
    Probe probe(size);
    runtime.system.spawn(sleeper<Probe>, &probe, size, runtime.mainHandle());
    runtime.receive();
    return probe.result();
}

double ask(uint64_t calls) {
    Runtime runtime;
    const auto adder = runtime.system.spawn([]() -> caf::behavior {
        return {[total = uint64_t{0}](uint64_t value) mutable { return total += value; }};
    });
    const caf::scoped_actor caller(runtime.system);
    return bench::nanosecondsPerAsk(calls, [&](uint64_t value) {
        uint64_t total = 0;
        caller->request(adder, caf::infinite, value)
            .receive([&](uint64_t answer) { total = answer; },
                     [](const caf::error&) { throw std::runtime_error("a request failed"); });
        return total;
    });
}

} // namespace

int main(int argc, char** argv) {
    const bench::Workloads workloads{
        {"count", count},
        {"count-all", count},
        {"ping-pong", ring<2>},
        {"ring", ring<bench::kRingActors>},
        {"fan-in", fanIn},
        {"skynet", skynet},
        {"ask", ask},
        {"idle-memory", idleMemory},
        {"timers", timers<bench::TimerCpuProbe>},
        {"timer-lateness", timers<bench::TimerLatenessProbe>},
    };
    const auto version = std::to_string(CAF_MAJOR_VERSION) + "." +
                         std::to_string(CAF_MINOR_VERSION) + "." +
                         std::to_string(CAF_PATCH_VERSION);
    return bench::run(argc, argv, version, workloads);
}
