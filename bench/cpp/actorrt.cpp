// The workloads on actorrt, through its public C++ API. ACTORRT_THREADS sets the workers.
#include "crowds.hpp"
#include "harness.hpp"
#include "services.hpp"

#include <actorrt/actorrt.hpp>

#include <future>
#include <ranges>
#include <utility>

namespace {

using actorrt::Actor;
using actorrt::makeRetained;
using actorrt::Retained;

class Counter : public Actor {
public:
    explicit Counter(uint64_t values) : _tally(values) {}
    std::future<uint64_t> total() { return _total.get_future(); }
    void add(uint64_t value) { enqueue(&Counter::_add, value); }
    void addUpTo(uint64_t last) {
        enqueueAll(&Counter::_add, std::views::iota(uint64_t{1}, last + 1));
    }
    void holdUntil(std::future<void> gate) { enqueue(&Counter::_hold, std::move(gate)); }

private:
    void _hold(const std::future<void>& gate) const { gate.wait(); }
    void _add(uint64_t value) {
        if (_tally.add(value)) {
            _total.set_value(_tally.sum());
        }
    }

    bench::Tally _tally;
    std::promise<uint64_t> _total;
};

double count(uint64_t messages) {
    auto counter = makeRetained<Counter>(messages);
    auto total = counter->total();
    const bench::Stopwatch stopwatch;
    for (uint64_t value = 1; value <= messages; ++value) {
        counter->add(value);
    }
    bench::checkSum(total.get(), bench::sumUpTo(messages));
    return stopwatch.nanosecondsPer(messages);
}

double countAll(uint64_t messages) {
    auto counter = makeRetained<Counter>(messages);
    auto total = counter->total();
    const bench::Stopwatch stopwatch;
    counter->addUpTo(messages);
    bench::checkSum(total.get(), bench::sumUpTo(messages));
    return stopwatch.nanosecondsPer(messages);
}

class RingNode : public Actor {
public:
    RingNode(uint64_t number, std::promise<uint64_t>* total) : _number(number), _total(total) {}
    void setNext(RingNode* next) { enqueue(&RingNode::_setNext, next); }
    void pass(uint64_t hopsLeft, uint64_t sum) { enqueue(&RingNode::_pass, hopsLeft, sum); }

private:
    void _setNext(Retained<RingNode> next) { _next = std::move(next); }
    void _pass(uint64_t hopsLeft, uint64_t sum) {
        if (hopsLeft == 1) {
            _total->set_value(sum + _number);
        } else {
            _next->pass(hopsLeft - 1, sum + _number);
        }
    }

    uint64_t _number;
    std::promise<uint64_t>* _total;
    Retained<RingNode> _next;
};

template <uint64_t Actors>
double ring(uint64_t hops) {
    std::promise<uint64_t> total;
    auto finished = total.get_future();
    std::vector<Retained<RingNode>> nodes;
    for (uint64_t number = 1; number <= Actors; ++number) {
        nodes.push_back(makeRetained<RingNode>(number, &total));
    }
    for (uint64_t index = 0; index < Actors; ++index) {
        nodes[index]->setNext(nodes[(index + 1) % Actors]);
        nodes[index]->waitTillCaughtUp();
    }

    const bench::Stopwatch stopwatch;
    nodes.front()->pass(hops, 0);
    const uint64_t sum = finished.get();
    const double result = stopwatch.nanosecondsPer(hops);

    // Break the cycle of references, and let the last node finish with the promise.
    for (auto& node : nodes) {
        node->setNext(nullptr);
        node->waitTillCaughtUp();
    }
    bench::checkSum(sum, bench::ringSum(Actors, hops));
    return result;
}

class Sender : public Actor {
public:
    explicit Sender(Counter* counter) : _counter(counter) {}
    void sendShare(uint64_t first, uint64_t last) { enqueue(&Sender::_sendShare, first, last); }

private:
    void _sendShare(uint64_t first, uint64_t last) {
        for (uint64_t value = first; value <= last; value += bench::kFanInSenders) {
            _counter->add(value);
        }
    }

    Retained<Counter> _counter;
};

double fanIn(uint64_t messages) {
    auto counter = makeRetained<Counter>(messages);
    auto total = counter->total();
    const bench::Stopwatch stopwatch;
    for (uint64_t first = 1; first <= bench::kFanInSenders; ++first) {
        makeRetained<Sender>(counter)->sendShare(first, messages);
    }
    bench::checkSum(total.get(), bench::sumUpTo(messages));
    return stopwatch.nanosecondsPer(messages);
}

class SkynetNode : public Actor {
public:
    explicit SkynetNode(SkynetNode* parent) : _parent(parent) {}
    void start(uint64_t first, uint64_t leaves) { enqueue(&SkynetNode::_start, first, leaves); }
    void add(uint64_t sum) { enqueue(&SkynetNode::_add, sum); }

private:
    virtual void _report(uint64_t sum) { _parent->add(sum); }
    void _start(uint64_t first, uint64_t leaves) {
        if (leaves == 1) {
            _report(first);
            return;
        }
        const auto spawn = [this](uint64_t childFirst, uint64_t childLeaves) {
            makeRetained<SkynetNode>(this)->start(childFirst, childLeaves);
        };
        _children = bench::Tally(bench::splitLeaves(first, leaves, spawn));
    }
    void _add(uint64_t sum) {
        if (_children.add(sum)) {
            _report(_children.sum());
        }
    }

    Retained<SkynetNode> _parent;
    bench::Tally _children;
};

class SkynetRoot : public SkynetNode {
public:
    SkynetRoot() : SkynetNode(nullptr) {}
    std::future<uint64_t> total() { return _total.get_future(); }

private:
    void _report(uint64_t sum) override { _total.set_value(sum); }

    std::promise<uint64_t> _total;
};

double skynet(uint64_t leaves) {
    auto root = makeRetained<SkynetRoot>();
    auto total = root->total();
    const bench::Stopwatch stopwatch;
    root->start(1, leaves);
    bench::checkSum(total.get(), bench::sumUpTo(leaves));
    return stopwatch.milliseconds();
}

class Idler : public Actor {
public:
    explicit Idler(uint64_t number) : _number(number) {}
    void greet() { enqueue(&Idler::_greet); }

private:
    void _greet() const { bench::greetedSum += _number; }

    uint64_t _number;
};

double idleMemory(uint64_t actors) {
    return bench::bytesPerIdleActor(
        actors, [](uint64_t number) { return makeRetained<Idler>(number); },
        [](const Retained<Idler>& idler) { idler->greet(); });
}

template <class Probe>
class Sleeper : public Actor {
public:
    explicit Sleeper(Probe* probe) : _probe(probe) {}
    std::future<void> finished() { return _finished.get_future(); }
    void start(uint64_t timers) { enqueue(&Sleeper::_start, timers); }

private:
    void _start(uint64_t timers) {
        for (uint64_t timer = 1; timer <= timers; ++timer) {
            enqueueAfter(_probe->start(timer), &Sleeper::_fire, timer);
        }
    }
    void _fire(uint64_t timer) {
        if (_probe->fire(timer)) {
            _finished.set_value();
        }
    }

    Probe* _probe;
    std::promise<void> _finished;
};

template <class Probe>
double timers(uint64_t size) {
    Probe probe(size);
    auto sleeper = makeRetained<Sleeper<Probe>>(&probe);
    auto finished = sleeper->finished();
    sleeper->start(size);
    finished.get();
    return probe.result();
}

/// For crowds.hpp.
class Runtime {
public:
    struct Actor : actorrt::Actor {
        explicit Actor(Runtime&) {}
        template <class Method, class... Args>
        void send(Method method, Args&&... args) {
            enqueue(method, std::forward<Args>(args)...);
        }
    };

    ~Runtime() { actorrt::shutdown(std::chrono::seconds(10)); }

    template <class Class, class... Args>
    Class* spawn(Args&&... args) {
        const Retained<Class> actor = makeRetained<Class>(*this, std::forward<Args>(args)...);
        _actors.emplace_back(actor.get());
        return actor.get();
    }

private:
    std::vector<Retained<Actor>> _actors;
};

class Cruncher : public Actor {
public:
    explicit Cruncher(bench::FinishLine* finish) : _finish(finish) {}
    void crunch(uint64_t left) { enqueue(&Cruncher::_crunch, left); }

private:
    void _crunch(uint64_t left) {
        // A count, since a spin on the clock would go on while its thread has no core.
        constexpr int kRollsIn20Microseconds = 12'000;
        for (int roll = 0; roll < kRollsIn20Microseconds; ++roll) {
            _dice.below(6);
        }
        _sum += left;
        left == 1 ? _finish->report(_sum) : crunch(left - 1);
    }

    bench::FinishLine* _finish;
    bench::Dice _dice{1};
    uint64_t _sum = 0;
};

double busy(uint64_t messages) {
    constexpr uint64_t kActors = 64;
    const uint64_t each = bench::shareOf(messages, kActors);
    bench::FinishLine finish(kActors);
    const Runtime runtime;
    const bench::Stopwatch stopwatch;
    for (uint64_t actor = 0; actor < kActors; ++actor) {
        makeRetained<Cruncher>(&finish)->crunch(each);
    }
    finish.awaitSum(kActors * bench::sumUpTo(each));
    return stopwatch.nanosecondsPer(kActors * each);
}

/// The seconds from the end of a backlog until all but 5% of its memory, or 2 MB, is back.
double burstReturn(uint64_t messages) {
    auto counter = makeRetained<Counter>(messages);
    auto total = counter->total();
    std::promise<void> allSent;
    counter->holdUntil(allSent.get_future());
    const double before = bench::residentBytes();
    for (uint64_t value = 1; value <= messages; ++value) {
        counter->add(value);
    }
    const double allowed = before + std::max((bench::residentBytes() - before) / 20, 2e6);
    allSent.set_value();
    bench::checkSum(total.get(), bench::sumUpTo(messages));
    const bench::Stopwatch stopwatch;
    while (bench::residentBytes() > allowed) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    return stopwatch.milliseconds() / 1e3;
}

/// Like TBB's arena, it has two threads and no bound.
actorrt::ThreadPool benchmarkPool() {
    actorrt::ThreadPoolOptions options;
    options.minThreads = options.maxThreads = bench::kWorkers;
    options.queueSize = 0;
    return actorrt::ThreadPool(options);
}

double poolPost(uint64_t tasks) {
    auto pool = benchmarkPool();
    return bench::nanosecondsPerTask(tasks, [&](auto task) { pool.post(task); });
}

double poolSubmit(uint64_t tasks) {
    auto pool = benchmarkPool();
    return bench::nanosecondsPerResult(tasks, [&](auto task) { return pool.submit(task); });
}

template <int64_t resident>
double spaceUpdate(uint64_t steps) {
    std::thread([] {}).join(); // as in scan.cpp
    const actorrt::SequentialSpace space;
    return bench::nanosecondsPerUpdate(
        resident, steps, [&](int64_t key, int64_t count) { space.put("item", key, count); },
        [&](int64_t key) {
            const actorrt::Tuple item = space.get("item", key, actorrt::formal<int64_t>);
            return item[2].as<int64_t>();
        });
}

/// The waiters want tuples of the same shape, with other keys.
template <int64_t waiters>
double spacePut(uint64_t puts) {
    const actorrt::SequentialSpace space;
    std::vector<actorrt::Future<actorrt::Tuple>> waiting;
    waiting.reserve(waiters);
    for (int64_t key = 1; key <= waiters; ++key) {
        waiting.push_back(space.getAsync("item", -key, actorrt::formal<int64_t>));
    }
    const bench::Stopwatch stopwatch;
    for (uint64_t key = 0; key < puts; ++key) {
        space.put("item", key, 0);
    }
    const double result = stopwatch.nanosecondsPer(puts);
    bench::checkSum(space.size(), puts);
    return result;
}

} // namespace

int main(int argc, char** argv) {
    const bench::Workloads workloads{
        {"count", count},
        {"count-all", countAll},
        {"ping-pong", ring<2>},
        {"ring", ring<bench::kRingActors>},
        {"fan-in", fanIn},
        {"skynet", skynet},
        {"busy", busy},
        {"burst-return", burstReturn},
        {"pool-post", poolPost},
        {"pool-submit", poolSubmit},
        {"space-10", spaceUpdate<10>},
        {"space-1k", spaceUpdate<1'000>},
        {"space-1m", spaceUpdate<1'000'000>},
        {"space-put", spacePut<0>},
        {"space-put-waiters", spacePut<10'000>},
        {"idle-memory", idleMemory},
        {"timers", timers<bench::TimerCpuProbe>},
        {"timer-lateness", timers<bench::TimerLatenessProbe>},
    };
    const int status =
        bench::run(argc, argv, "this checkout",
                   bench::withCrowds<Runtime>(bench::services::withServices(workloads)));
    actorrt::shutdown(std::chrono::seconds(10));
    return status;
}
