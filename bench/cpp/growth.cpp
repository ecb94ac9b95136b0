// The shapes of the growth table: jobs whose cost must be in proportion to their size. Each gives
// the process's CPU time in milliseconds. growth.py has their sizes.
#include "harness.hpp"

#include <actorrt/actorrt.hpp>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <memory>

namespace {

using namespace actorrt;
using namespace std::chrono_literals;
using bench::checkSum;

class CpuClock {
public:
    double milliseconds() const {
        return static_cast<double>(std::clock() - _start) * 1e3 / CLOCKS_PER_SEC;
    }

private:
    std::clock_t _start = std::clock();
};

class OpenActor : public Actor {
public:
    using Actor::Actor;
    using Actor::ask;
    using Actor::enqueue;
    using Actor::expose;
};

Retained<OpenActor> spawn(const ActorOptions& options = {}) {
    return makeRetained<OpenActor>("", options);
}

/// What `make` gives for each number below `count`.
template <class F>
auto generate(uint64_t count, F make) {
    std::vector<decltype(make(count))> made;
    made.reserve(count);
    for (uint64_t number = 0; number < count; ++number) {
        made.push_back(make(number));
    }
    return made;
}

/// Every second item, and then the others. Leaving a list in this order is not from one of its
/// ends, and unlike a random order it does not mostly measure cache misses.
template <class T>
std::vector<T> interleaved(std::vector<T> items) {
    const std::size_t half = (items.size() + 1) / 2;
    return generate(items.size(), [&](uint64_t place) {
        return std::move(items[place < half ? 2 * place : 2 * (place - half) + 1]);
    });
}

/// Keeps an actor, and those that share its thread, from their messages until the result is set.
Promise<void> hold(const OpenActor* actor) {
    Promise<void> gate;
    const Promise<void> entered;
    actor->enqueue([entered, opened = gate.future()] {
        entered.setValue();
        opened.get();
    });
    entered.future().get();
    return gate;
}

// Futures and waits

double listeners(uint64_t count) {
    const Promise<void> promise;
    const Future<void> future = promise.future();
    const CpuClock clock;
    auto all = interleaved(generate(count, [&](uint64_t) { return whenAll(future); }));
    all.resize(count / 2);
    promise.setValue();
    whenAll(all).get();
    return clock.milliseconds();
}

double timedWaits(uint64_t count) {
    const std::vector<Promise<void>> promises(count);
    const auto futures = generate(count, [&](uint64_t it) { return promises[it].future(); });
    const CpuClock clock;
    const auto all = whenAll(futures);
    for (uint64_t wait = 0; wait < count / 200; ++wait) {
        checkSum(all.wait(1us) ? 1 : 0, 0);
    }
    return clock.milliseconds();
}

double cancelledChain(uint64_t count) {
    const SequentialSpace space;
    const CpuClock clock;
    Future<Tuple> last = space.getAsync(1);
    for (uint64_t link = 0; link < count; ++link) {
        last = last.then([](const Tuple& tuple) { return tuple; });
    }
    checkSum(last.cancel() ? 1 : 0, 1);
    return clock.milliseconds();
}

double cancelledAsks(uint64_t count) {
    const auto actor = spawn({{}, 64});
    const Promise<void> gate = hold(actor);
    const CpuClock clock;
    for (const auto& call :
         interleaved(generate(count, [&](uint64_t) { return actor->ask([] {}); }))) {
        checkSum(call.cancel() ? 1 : 0, 1);
    }
    gate.setValue();
    actor->waitTillCaughtUp();
    return clock.milliseconds();
}

double conditionWaiters(uint64_t count) {
    const Condition condition;
    const CpuClock clock;
    const auto waits = interleaved(generate(count, [&](uint64_t) { return condition.wait(); }));
    for (uint64_t wait = 0; wait < count / 2; ++wait) {
        waits[wait].cancel();
    }
    uint64_t woken = 0;
    while (condition.signal()) {
        ++woken;
    }
    checkSum(woken, count - count / 2);
    return clock.milliseconds();
}

double receivers(uint64_t count) {
    const auto actor = spawn();
    const CpuClock clock;
    const auto receiveAll = [count] {
        return generate(count, [](uint64_t) { return receiveAsync(); });
    };
    const auto waits = actor->ask(receiveAll).get();
    for (uint64_t value = 0; value < count; ++value) {
        send(actor, value);
        actor->waitTillCaughtUp();
    }
    whenAll(waits).get();
    return clock.milliseconds();
}

double mutedSenders(uint64_t count) {
    const auto sink = spawn({{}, 64});
    const Promise<void> gate = hold(sink);
    uint64_t arrived = 0;
    const CpuClock clock;
    const auto send = [&] { sink->enqueue([&arrived] { ++arrived; }); };
    const auto senders = generate(count, [](uint64_t) { return spawn(); });
    whenAll(generate(count, [&](uint64_t it) { return senders[it]->ask(send); })).get();
    const auto unmuted = generate(count, [&](uint64_t it) { return senders[it]->ask(send); });
    gate.setValue();
    whenAll(unmuted).get();
    sink->waitTillCaughtUp();
    checkSum(arrived, 2 * count);
    return clock.milliseconds();
}

double mutedRing(uint64_t count) {
    constexpr uint64_t tokens = 5, hops = 10;
    const auto ring = generate(count, [](uint64_t) { return spawn({{}, 1}); });
    std::atomic<uint64_t> arrived{0};
    const Promise<void> finished;
    const std::function<void(uint64_t, uint64_t)> pass = [&](uint64_t at, uint64_t left) {
        const uint64_t next = (at + 1) % count;
        if (left > 0) {
            ring[next]->enqueue([&pass, next, left] { pass(next, left - 1); });
        } else if (++arrived == tokens * count) {
            finished.setValue();
        }
    };
    const CpuClock clock;
    for (uint64_t token = 0; token < tokens * count; ++token) {
        const uint64_t at = token / tokens;
        ring[at]->ask([&pass, at] { pass(at, hops); });
    }
    finished.future().get();
    for (const auto& actor : ring) {
        actor->waitTillCaughtUp();
    }
    checkSum(arrived, tokens * count);
    return clock.milliseconds();
}

// What one actor has many of

double names(uint64_t count) {
    const auto actor = spawn();
    auto all = generate(count, [](uint64_t number) { return std::to_string(number); });
    const CpuClock clock;
    for (const std::string& name : all) {
        registerActor(name, actor);
    }
    all = interleaved(std::move(all));
    for (uint64_t name = 0; name < count / 2; ++name) {
        checkSum(unregisterActor(all[name]) ? 1 : 0, 1);
    }
    stop(actor).get();
    return clock.milliseconds();
}

double watchers(uint64_t count) {
    const auto target = spawn();
    const auto others = generate(count, [](uint64_t) { return spawn(); });
    std::atomic<uint64_t> notices{0};
    const CpuClock clock;
    auto ends = interleaved(generate(count, [&](uint64_t) { return monitor(target); }));
    for (const auto& other : others) {
        monitor(other, target, [&notices](const Exit&) { ++notices; });
    }
    ends.resize(count / 2);
    stop(target).get();
    whenAll(ends).get();
    for (const auto& other : others) {
        other->waitTillCaughtUp();
    }
    checkSum(notices, count);
    return clock.milliseconds();
}

double batchers(uint64_t count) {
    const auto actor = spawn();
    std::vector<std::unique_ptr<Batcher<int>>> all(count);
    uint64_t flushed = 0;
    const CpuClock clock;
    for (auto& batcher : all) {
        const auto flush = [&] { flushed += batcher->pop().size(); };
        batcher = std::make_unique<Batcher<int>>(actor, flush, 1h, 0, 8);
        batcher->push(1);
    }
    stop(actor).get();
    all.clear();
    checkSum(flushed, count);
    return clock.milliseconds();
}

double watchedPaths(uint64_t count) {
    std::string directory = std::filesystem::temp_directory_path() / "growth-XXXXXX";
    if (mkdtemp(directory.data()) == nullptr) {
        throw std::runtime_error("cannot make " + directory);
    }
    const auto path = [&](uint64_t number) { return directory + "/" + std::to_string(number); };
    const auto loop = EventLoop::current();
    uint64_t made = 0;
    const CpuClock clock;
    auto all = generate(count, [&](uint64_t number) {
        return loop.watchPath(path(number), [&, number](const PathEvent&) {
            if (number == made) {
                loop.stop();
            }
        });
    });
    for (; made < count; ++made) {
        std::ofstream(path(made)).close();
        loop.run();
    }
    for (const Watcher& watcher : interleaved(std::move(all))) {
        watcher.stop();
    }
    const double result = clock.milliseconds();
    std::filesystem::remove_all(directory);
    return result;
}

// Supervisors and routers

/// Has the supervisor of `count` children do `action`, and then stop.
double supervised(uint64_t count, Strategy strategy,
                  const std::function<void(const std::vector<ActorRef>&)>& action) {
    const CpuClock clock;
    const Supervisor supervisor({strategy, SIZE_MAX, 1h, 0s, 0s});
    const auto make = [] {
        auto child = spawn();
        child->expose("ping", [] {});
        return child;
    };
    const auto children = generate(count, [&](uint64_t) { return supervisor.supervise(make); });
    action(children);
    whenAll(generate(count, [&](uint64_t it) { return children[it].ask("ping"); })).get();
    stop(supervisor).get();
    return clock.milliseconds();
}

double supervisorStop(uint64_t count) {
    return supervised(count, Strategy::OneForOne, [](const auto&) {});
}

double restartEach(uint64_t count) {
    return supervised(count, Strategy::OneForOne,
                      [](const auto& children) { kill(Router(children)).get(); });
}

double restartAll(uint64_t count) {
    return supervised(count, Strategy::OneForAll,
                      [](const auto& children) { kill(children.front()).get(); });
}

double restartHistory(uint64_t count) {
    return supervised(1, Strategy::OneForOne, [count](const auto& children) {
        for (uint64_t restart = 0; restart < count; ++restart) {
            kill(children.front()).get();
            children.front().ask("ping").get();
        }
    });
}

/// Sends four calls for each of `count` workers that are held up. One in `live` has not stopped.
double routed(uint64_t count, Routing routing, std::size_t capacity, uint64_t live) {
    const Executor home = Executor::dedicated("workers");
    uint64_t calls = 0;
    const auto workers = generate(count, [&](uint64_t number) {
        const auto worker = spawn({home, capacity});
        worker->expose("count", [&calls] { ++calls; });
        if (number % live != 0) {
            stop(worker);
        }
        return worker;
    });
    const Promise<void> gate = hold(spawn({home}));
    const CpuClock clock;
    const Router router(workers, routing);
    const auto answers = generate(4 * count, [&](uint64_t) { return router.ask("count"); });
    gate.setValue();
    whenAll(answers).get();
    checkSum(calls, 4 * count);
    return clock.milliseconds();
}

// The pool, spaces and values

double poolWaits(uint64_t count) {
    ThreadPoolOptions options;
    options.queueSize = 0;
    options.maxThreads = bench::kWorkers;
    options.startNow = false;
    ThreadPool pool(options);
    const CpuClock clock;
    for (uint64_t task = 0; task < count; ++task) {
        pool.post([&pool] {
            pool.submit([] {});
            delay(1us).get();
        });
    }
    pool.start();
    pool.wait();
    return clock.milliseconds();
}

/// A task submits `count` others, which cannot start, and then does `action` to each.
template <class F>
double subtasks(uint64_t count, F action) {
    ThreadPoolOptions options;
    options.queueSize = 0;
    options.maxThreads = 1;
    ThreadPool pool(options);
    const CpuClock clock;
    pool.submit([&] {
            for (const auto& task :
                 interleaved(generate(count, [&](uint64_t) { return pool.submit([] {}); }))) {
                action(task);
            }
        })
        .get();
    return clock.milliseconds();
}

double poolCancels(uint64_t count) {
    return subtasks(count, [](const Future<void>& task) { task.cancel(); });
}

double poolSubtasks(uint64_t count) {
    return subtasks(count, [](const Future<void>& task) { task.get(); });
}

double poolTimedWaits(uint64_t count) {
    return ThreadPool().submit(timedWaits, count).get();
}

double queuePoppers(uint64_t count) {
    FifoQueue queue;
    const Condition ran;
    const CpuClock clock;
    auto poppers = generate(count, [&](uint64_t) {
        return std::thread([&queue] {
            if (const auto task = queue.pop()) {
                task->run();
            }
        });
    });
    for (uint64_t task = 0; task < count; ++task) {
        const auto hasRun = ran.wait();
        queue.push([&ran] { ran.signal(); });
        hasRun.get();
    }
    std::for_each(poppers.begin(), poppers.end(), std::mem_fn(&std::thread::join));
    return clock.milliseconds();
}

double queueRefusals(uint64_t count) {
    setLogHandler([](LogLevel, const std::string&) {});
    ThreadPoolOptions options;
    options.delayQueueSize = count;
    options.queue = std::make_shared<MixedQueue>(0, count);
    ThreadPool pool(options);
    uint64_t accepted = 0;
    const CpuClock clock;
    for (uint64_t task = 0; task < 2 * count; ++task) {
        accepted += pool.post(TaskOptions{1h, 0s}, [] {}) == Status::Ok ? 1 : 0;
    }
    const double result = clock.milliseconds();
    pool.stop(true);
    checkSum(accepted, count);
    return result;
}

double poolStops(uint64_t count) {
    ThreadPool pool;
    const auto last = pool.submitAfter(1h, [] {});
    const CpuClock clock;
    const auto stops = generate(count, [&](uint64_t) { return pool.stopAsync(); });
    last.cancel();
    whenAll(stops).get();
    return clock.milliseconds();
}

double pools(uint64_t count) {
    ThreadPoolOptions options;
    options.minThreads = 0;
    const CpuClock clock;
    generate(count, [&](uint64_t) { return std::make_unique<ThreadPool>(options); });
    return clock.milliseconds();
}

double blockedWorkers(uint64_t count) {
    const Executor home = Executor::scheduler({"blocked", bench::kWorkers, count});
    const CpuClock clock;
    const auto actors = generate(count, [&](uint64_t) { return spawn({home}); });
    for (const auto& gate : generate(count, [&](uint64_t it) { return hold(actors[it]); })) {
        gate.setValue();
    }
    whenAll(generate(count, [&](uint64_t it) { return actors[it]->ask([] {}); })).get();
    return clock.milliseconds();
}

double tuplesGivenBack(uint64_t count) {
    const SequentialSpace space;
    for (uint64_t number = 0; number < count; ++number) {
        space.put("job", number);
    }
    const CpuClock clock;
    interleaved(generate(count, [&](uint64_t) { return space.getAsync("job", formal<int>); }));
    checkSum(space.size(), count);
    checkSum(space.get("job", formal<int>)[1].as<uint64_t>(), 0);
    return clock.milliseconds();
}

/// Each level is a list that holds the one below twice. A put may refuse the value.
double sharedLists(uint64_t levels) {
    constexpr int kPuts = 2000;
    setLogHandler([](LogLevel, const std::string&) {});
    const SequentialSpace space;
    for (int number = 0; number < 40; ++number) {
        space.put(number);
    }
    space.queryp(1); // builds an index
    const CpuClock clock;
    for (int put = 0; put < kPuts; ++put) {
        try {
            Value value = Value::list(put);
            for (uint64_t level = 0; level < levels; ++level) {
                value = Value::list(value, value);
            }
            space.put(value);
        } catch (const Error& error) {
            checkSum(error.status() == Status::InvalidArgument ? 1 : 0, 1);
        }
    }
    return clock.milliseconds();
}

// The dump

std::vector<Retained<OpenActor>> namedActors(uint64_t count) {
    return generate(count, [](uint64_t it) { return makeRetained<OpenActor>(std::to_string(it)); });
}

double dumpTime(uint64_t count) {
    const auto actors = namedActors(count);
    const CpuClock clock;
    checkSum(dump(DumpFormat::Json).size() > count ? 1 : 0, 1);
    return clock.milliseconds();
}

/// Unlike the others, this gives the rise of the peak of resident memory, in KiB.
double dumpMemory(uint64_t count) {
    const auto peak = [] {
        // Not getrusage, whose peak may be that of the process that started this one.
        std::ifstream status("/proc/self/status");
        for (std::string word; status >> word && word != "VmHWM:";) {
        }
        double kibibytes = 0;
        status >> kibibytes;
        return kibibytes;
    };
    const auto actors = namedActors(count);
    const double before = peak();
    dump(DumpFormat::Json);
    return peak() - before;
}

} // namespace

int main(int argc, char** argv) {
    const bench::Workloads shapes{
        {"listeners", listeners},
        {"timed-waits", timedWaits},
        {"cancelled-chain", cancelledChain},
        {"cancelled-asks", cancelledAsks},
        {"condition-waiters", conditionWaiters},
        {"receivers", receivers},
        {"muted-senders", mutedSenders},
        {"muted-ring", mutedRing},
        {"names", names},
        {"watchers", watchers},
        {"batchers", batchers},
        {"watched-paths", watchedPaths},
        {"supervisor-stop", supervisorStop},
        {"restart-each", restartEach},
        {"restart-all", restartAll},
        {"restart-history", restartHistory},
        {"router-busy", [](uint64_t count) { return routed(count, Routing::LeastBusy, 0, 1); }},
        {"router-full", [](uint64_t count) { return routed(count, Routing::RoundRobin, 1, 1); }},
        {"router-stopped", [](uint64_t count) { return routed(count, {}, 0, count); }},
        {"pool-waits", poolWaits},
        {"pool-cancels", poolCancels},
        {"pool-subtasks", poolSubtasks},
        {"pool-timed-waits", poolTimedWaits},
        {"queue-poppers", queuePoppers},
        {"queue-refusals", queueRefusals},
        {"pool-stops", poolStops},
        {"pools", pools},
        {"blocked-workers", blockedWorkers},
        {"tuples-given-back", tuplesGivenBack},
        {"shared-lists", sharedLists},
        {"dump-time", dumpTime},
        {"dump-memory", dumpMemory},
    };
    return bench::run(argc, argv, "this checkout", shapes);
}
