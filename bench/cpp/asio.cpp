// The workloads on asio: an actor is an object with a strand on a thread pool.
#include "crowds.hpp"
#include "harness.hpp"

#include <asio.hpp>

#include <deque>
#include <future>
#include <memory>
#include <tuple>
#include <utility>

namespace {

// Concrete executor types throughout, because any_io_executor would allocate.
using Executor = asio::thread_pool::executor_type;
using Strand = asio::strand<Executor>;
using Timer = asio::basic_waitable_timer<bench::Clock, asio::wait_traits<bench::Clock>, Executor>;

// Handlers refer to their actors by plain pointers, so each workload joins its pool before those
// actors go out of scope.

class Counter {
public:
    Counter(const Executor& executor, uint64_t values) : _strand(executor), _tally(values) {}
    std::future<uint64_t> total() { return _total.get_future(); }
    void add(uint64_t value) {
        asio::post(_strand, [this, value] {
            if (_tally.add(value)) {
                _total.set_value(_tally.sum());
            }
        });
    }

private:
    Strand _strand;
    bench::Tally _tally;
    std::promise<uint64_t> _total;
};

double count(uint64_t messages) {
    asio::thread_pool pool(bench::kWorkers);
    Counter counter(pool.get_executor(), messages);
    auto total = counter.total();
    const bench::Stopwatch stopwatch;
    for (uint64_t value = 1; value <= messages; ++value) {
        counter.add(value);
    }
    const uint64_t sum = total.get();
    const double result = stopwatch.nanosecondsPer(messages);
    pool.join();
    bench::checkSum(sum, bench::sumUpTo(messages));
    return result;
}

class RingNode {
public:
    RingNode(const Executor& executor, uint64_t number, std::promise<uint64_t>* total)
        : _strand(executor), _number(number), _total(total) {}
    void setNext(RingNode* next) { _next = next; }
    void pass(uint64_t hopsLeft, uint64_t sum) {
        // defer, not post: it tells asio that the sender is done, so no other thread is woken.
        asio::defer(_strand, [this, hopsLeft, sum] {
            if (hopsLeft == 1) {
                _total->set_value(sum + _number);
            } else {
                _next->pass(hopsLeft - 1, sum + _number);
            }
        });
    }

private:
    Strand _strand;
    uint64_t _number;
    std::promise<uint64_t>* _total;
    RingNode* _next = nullptr;
};

template <uint64_t Actors>
double ring(uint64_t hops) {
    asio::thread_pool pool(bench::kWorkers);
    std::promise<uint64_t> total;
    auto finished = total.get_future();
    std::deque<RingNode> nodes;
    for (uint64_t number = 1; number <= Actors; ++number) {
        nodes.emplace_back(pool.get_executor(), number, &total);
    }
    for (uint64_t index = 0; index < Actors; ++index) {
        nodes[index].setNext(&nodes[(index + 1) % Actors]);
    }

    const bench::Stopwatch stopwatch;
    nodes.front().pass(hops, 0);
    const uint64_t sum = finished.get();
    const double result = stopwatch.nanosecondsPer(hops);
    pool.join();
    bench::checkSum(sum, bench::ringSum(Actors, hops));
    return result;
}

double fanIn(uint64_t messages) {
    asio::thread_pool pool(bench::kWorkers);
    Counter counter(pool.get_executor(), messages);
    auto total = counter.total();
    const bench::Stopwatch stopwatch;
    for (uint64_t first = 1; first <= bench::kFanInSenders; ++first) {
        asio::post(asio::make_strand(pool), [&counter, first, messages] {
            for (uint64_t value = first; value <= messages; value += bench::kFanInSenders) {
                counter.add(value);
            }
        });
    }
    const uint64_t sum = total.get();
    const double result = stopwatch.nanosecondsPer(messages);
    pool.join();
    bench::checkSum(sum, bench::sumUpTo(messages));
    return result;
}

class SkynetNode : public std::enable_shared_from_this<SkynetNode> {
public:
    SkynetNode(const Executor& executor, std::promise<uint64_t>* total)
        : _strand(executor), _total(total) {}
    explicit SkynetNode(std::shared_ptr<SkynetNode> parent)
        : _strand(parent->_strand.get_inner_executor()), _parent(std::move(parent)) {}

    void start(uint64_t first, uint64_t leaves) {
        asio::defer(_strand,
                    [self = shared_from_this(), first, leaves] { self->_start(first, leaves); });
    }
    void add(uint64_t sum) {
        asio::defer(_strand, [self = shared_from_this(), sum] { self->_add(sum); });
    }

private:
    void _start(uint64_t first, uint64_t leaves) {
        if (leaves == 1) {
            _report(first);
            return;
        }
        const auto spawn = [this](uint64_t childFirst, uint64_t childLeaves) {
            std::make_shared<SkynetNode>(shared_from_this())->start(childFirst, childLeaves);
        };
        _children = bench::Tally(bench::splitLeaves(first, leaves, spawn));
    }
    void _add(uint64_t sum) {
        if (_children.add(sum)) {
            _report(_children.sum());
        }
    }
    void _report(uint64_t sum) {
        if (_parent) {
            _parent->add(sum);
        } else {
            _total->set_value(sum);
        }
    }

    Strand _strand;
    std::shared_ptr<SkynetNode> _parent;
    std::promise<uint64_t>* _total = nullptr;
    bench::Tally _children;
};

double skynet(uint64_t leaves) {
    asio::thread_pool pool(bench::kWorkers);
    std::promise<uint64_t> total;
    auto finished = total.get_future();
    const bench::Stopwatch stopwatch;
    std::make_shared<SkynetNode>(pool.get_executor(), &total)->start(1, leaves);
    const uint64_t sum = finished.get();
    const double result = stopwatch.milliseconds();
    pool.join();
    bench::checkSum(sum, bench::sumUpTo(leaves));
    return result;
}

struct Idler {
    Idler(const Executor& executor, uint64_t number) : strand(executor), number(number) {}
    Strand strand;
    uint64_t number;
};

double idleMemory(uint64_t actors) {
    asio::thread_pool pool(bench::kWorkers);
    return bench::bytesPerIdleActor(
        actors,
        [&](uint64_t number) { return std::make_shared<Idler>(pool.get_executor(), number); },
        [](const std::shared_ptr<Idler>& idler) {
            asio::post(idler->strand, [idler] { bench::greetedSum += idler->number; });
        });
}

template <class Probe>
double timers(uint64_t size) {
    asio::thread_pool pool(bench::kWorkers);
    const Strand strand(pool.get_executor());
    Probe probe(size);
    std::deque<Timer> pending;
    asio::post(strand, [&] {
        for (uint64_t timer = 1; timer <= size; ++timer) {
            const auto fire = [&probe, timer](const asio::error_code&) { probe.fire(timer); };
            pending.emplace_back(pool.get_executor(), probe.start(timer))
                .async_wait(asio::bind_executor(strand, fire));
        }
    });
    pool.join();
    pending.clear(); // part of a timer's cost, which the others pay as each one fires
    return probe.result();
}

double ask(uint64_t calls) {
    asio::thread_pool pool(bench::kWorkers);
    const auto strand = asio::make_strand(pool.get_executor());
    uint64_t total = 0;
    return bench::nanosecondsPerAsk(calls, [&](uint64_t value) {
        return asio::post(strand, std::packaged_task<uint64_t()>([&] { return total += value; }))
            .get();
    });
}

/// For crowds.hpp.
class Runtime {
public:
    class Actor {
    public:
        explicit Actor(Runtime& runtime) : _strand(runtime._pool.get_executor()) {}
        template <class Class, class... Parameters, class... Args>
        void send(void (Class::*method)(Parameters...), Args&&... args) {
            asio::defer(_strand, [self = static_cast<Class*>(this), method,
                                  stored = std::make_tuple(std::forward<Args>(args)...)]() mutable {
                std::apply([&](auto&... each) { (self->*method)(std::move(each)...); }, stored);
            });
        }

    private:
        Strand _strand;
    };

    ~Runtime() { _pool.join(); }

    template <class Class, class... Args>
    Class* spawn(Args&&... args) {
        const auto actor = std::make_shared<Class>(*this, std::forward<Args>(args)...);
        _actors.push_back(actor);
        return actor.get();
    }

private:
    asio::thread_pool _pool{bench::kWorkers};
    std::vector<std::shared_ptr<Actor>> _actors;
};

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
    const auto version = std::to_string(ASIO_VERSION / 100000) + "." +
                         std::to_string(ASIO_VERSION / 100 % 1000) + "." +
                         std::to_string(ASIO_VERSION % 100);
    return bench::run(argc, argv, version, bench::withCrowds<Runtime>(workloads));
}
