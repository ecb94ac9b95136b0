// What the C++ programs share: the command line, the measurements and the checks.
// workloads.py defines the workloads, and runtimes.py the command line.
#pragma once

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <exception>
#include <fstream>
#include <future>
#include <map>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;

constexpr size_t kWorkers = 2;
constexpr uint64_t kRingActors = 1000;
constexpr uint64_t kFanInSenders = 100;
constexpr uint64_t kSkynetBranching = 10;

inline uint64_t sumUpTo(uint64_t last) {
    return last * (last + 1) / 2;
}

inline void checkSum(uint64_t actual, uint64_t expected) {
    if (actual != expected) {
        throw std::runtime_error("the sum is " + std::to_string(actual) + ", expected " +
                                 std::to_string(expected));
    }
}

/// What a token has collected after `hops` visits to a ring of actors numbered from 1.
inline uint64_t ringSum(uint64_t actors, uint64_t hops) {
    return hops / actors * sumUpTo(actors) + sumUpTo(hops % actors);
}

/// Splits `count` leaves evenly, calls `spawn(first, count)` for each part and returns how many.
template <class Spawn>
uint64_t splitLeaves(uint64_t first, uint64_t count, Spawn spawn) {
    const uint64_t parts = std::min(count, kSkynetBranching);
    for (uint64_t part = 0; part < parts; ++part) {
        const uint64_t begin = count * part / parts;
        const uint64_t end = count * (part + 1) / parts;
        spawn(first + begin, end - begin);
    }
    return parts;
}

class Stopwatch {
public:
    double nanosecondsPer(uint64_t operations) const {
        const std::chrono::duration<double, std::nano> elapsed = Clock::now() - _start;
        return elapsed.count() / static_cast<double>(operations);
    }
    double milliseconds() const { return nanosecondsPer(1) / 1e6; }

private:
    Clock::time_point _start = Clock::now();
};

/// Adds up a known number of values.
class Tally {
public:
    explicit Tally(uint64_t values = 0) : _missing(values) {}
    /// Returns true for the last value.
    bool add(uint64_t value) {
        _sum += value;
        return --_missing == 0;
    }
    uint64_t sum() const { return _sum; }

private:
    uint64_t _missing;
    uint64_t _sum = 0;
};

/// Whole milliseconds, which every peer can express, in a scattered order. The lead-in lets the
/// actor start all of timer-lateness's timers before the first is due.
inline std::chrono::milliseconds timerDelay(uint64_t timer) {
    constexpr uint64_t kLeadIn = 100;
    constexpr uint64_t kSpread = 1000;
    constexpr uint64_t kStride = 617; // coprime with kSpread, so every delay is equally common
    return std::chrono::milliseconds(kLeadIn + timer * kStride % kSpread);
}

/// In microseconds. It sorts `times`.
inline double percentile99(std::vector<Clock::duration>& times) {
    std::sort(times.begin(), times.end());
    return std::chrono::duration<double, std::micro>(times[times.size() * 99 / 100]).count();
}

// The two timer workloads differ only in their probe. For each timer from 1 to N, the actor asks
// `start` for the delay, and later calls `fire`, which returns true for the last one.

class TimerCpuProbe {
public:
    explicit TimerCpuProbe(uint64_t timers) : _timers(timers), _fired(timers) {}
    static std::chrono::milliseconds start(uint64_t timer) { return timerDelay(timer); }
    bool fire(uint64_t timer) { return _fired.add(timer); }
    /// The process's CPU time since construction, in nanoseconds per timer.
    double result() const {
        const auto seconds = static_cast<double>(std::clock() - _cpuAtStart) / CLOCKS_PER_SEC;
        checkSum(_fired.sum(), sumUpTo(_timers));
        return seconds * 1e9 / static_cast<double>(_timers);
    }

private:
    uint64_t _timers;
    Tally _fired;
    std::clock_t _cpuAtStart = std::clock();
};

class TimerLatenessProbe {
public:
    explicit TimerLatenessProbe(uint64_t timers) : _fired(timers), _due(timers), _late(timers) {}
    std::chrono::milliseconds start(uint64_t timer) {
        _due[timer - 1] = Clock::now() + timerDelay(timer);
        return timerDelay(timer);
    }
    bool fire(uint64_t timer) {
        _late[timer - 1] = Clock::now() - _due[timer - 1];
        return _fired.add(timer);
    }
    /// The 99th percentile of lateness, in microseconds.
    double result() {
        checkSum(_fired.sum(), sumUpTo(_late.size()));
        const double lateness = percentile99(_late);
        if (_late.front() < Clock::duration::zero()) {
            throw std::runtime_error("a timer fired early");
        }
        return lateness;
    }

private:
    Tally _fired;
    std::vector<Clock::time_point> _due;
    std::vector<Clock::duration> _late;
};

inline double residentBytes() {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;) {
        double kibibytes = 0;
        if (word == "VmRSS:" && status >> kibibytes) {
            return kibibytes * 1024;
        }
    }
    throw std::runtime_error("no VmRSS in /proc/self/status");
}

/// Each idle actor adds its number to this when it is greeted.
inline std::atomic<uint64_t> greetedSum{0};

/// `spawn(number)` returns a handle to a new actor, and `greet(handle)` sends it a message.
template <class Spawn, class Greet>
double bytesPerIdleActor(uint64_t actors, Spawn spawn, Greet greet) {
    // Waiting after each batch keeps a backlog of messages out of the figure. One more batch goes
    // before the baseline, to keep the runtime's start-up out too.
    constexpr uint64_t kBatch = 100;
    const auto awaitSum = [](uint64_t expected) {
        while (greetedSum < expected) {
            std::this_thread::yield();
        }
        checkSum(greetedSum, expected);
    };
    std::vector<decltype(spawn(actors))> handles;
    handles.reserve(kBatch + actors);
    const auto growTo = [&](uint64_t total) {
        while (handles.size() < total) {
            handles.push_back(spawn(handles.size() + 1));
            greet(handles.back());
            if (handles.size() % kBatch == 0 || handles.size() == total) {
                awaitSum(sumUpTo(handles.size()));
            }
        }
    };

    growTo(kBatch);
    const double baseline = residentBytes();
    growTo(kBatch + actors);
    const double growth = residentBytes() - baseline;

    // A second greeting shows that all of them were still alive.
    std::for_each(handles.begin(), handles.end(), greet);
    awaitSum(2 * sumUpTo(handles.size()));
    return growth / static_cast<double>(actors);
}

using Workloads = std::map<std::string, double (*)(uint64_t size)>;

/// Runs the workload that the command line names, and returns the exit status.
inline int run(int argc, char** argv, const std::string& version, const Workloads& workloads) {
    enum ExitStatus : uint8_t { Success, Failed, BadUsage, NoSuchWorkload };

    const std::vector<std::string> args(argv + 1, argv + argc);
    if (args.size() == 1 && args[0] == "--version") {
        std::printf("%s, %s\n", version.c_str(), BENCH_COMPILER);
        return Success;
    }
    uint64_t size = 0;
    const auto parseSize = [&size](const std::string& text) {
        const char* end = text.data() + text.size();
        return std::from_chars(text.data(), end, size).ptr == end && size > 0;
    };
    if (args.size() != 2 || !parseSize(args[1])) {
        std::fprintf(stderr, "usage: %s <workload> <size>\n", argv[0]);
        return BadUsage;
    }
    const auto workload = workloads.find(args[0]);
    if (workload == workloads.end()) {
        std::fprintf(stderr, "no such workload: %s\n", argv[1]);
        return NoSuchWorkload;
    }
    try {
        std::printf("%f\n", workload->second(size));
        return Success;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s: %s\n", argv[1], error.what());
        return Failed;
    }
}

/// `add(value)` asks an actor to add to its total, and waits for that total.
template <class Add>
double nanosecondsPerAsk(uint64_t calls, Add add) {
    const Stopwatch stopwatch;
    uint64_t total = 0;
    for (uint64_t value = 1; value <= calls; ++value) {
        total = add(value);
    }
    checkSum(total, sumUpTo(calls));
    return stopwatch.nanosecondsPer(calls);
}

/// `post(task)` has a pool run `task`.
template <class Post>
double nanosecondsPerTask(uint64_t tasks, Post post) {
    // On a line of its own, or each task would take the poster's other locals from its core.
    struct alignas(128) {
        std::atomic<uint64_t> sum{0};
    } apart;
    std::atomic<uint64_t>& sum = apart.sum;
    std::promise<void> finished;
    const auto task = [&sum, &finished, all = sumUpTo(tasks)](uint64_t value) {
        if (sum.fetch_add(value) + value == all)
            finished.set_value();
    };
    const auto allHaveRun = finished.get_future();
    const Stopwatch stopwatch;
    for (uint64_t value = 1; value <= tasks; ++value) {
        post([&task, value] { task(value); });
    }
    allHaveRun.wait();
    const double result = stopwatch.nanosecondsPer(tasks);
    checkSum(sum, sumUpTo(tasks));
    return result;
}

/// `submit(task)` has a pool run `task`, and returns a future for its result.
template <class Submit>
double nanosecondsPerResult(uint64_t tasks, Submit submit) {
    const auto taskFor = [](uint64_t value) { return [value] { return value; }; };
    std::vector<decltype(submit(taskFor(0)))> results;
    results.reserve(tasks);
    const Stopwatch stopwatch;
    for (uint64_t value = 1; value <= tasks; ++value) {
        results.push_back(submit(taskFor(value)));
    }
    uint64_t sum = 0;
    for (auto& result : results) {
        sum += std::move(result).get();
    }
    checkSum(sum, sumUpTo(tasks));
    return stopwatch.nanosecondsPer(tasks);
}

/// A space has `resident` tuples of ("item", key, count). `put(key, count)` adds one, and
/// `get(key)` takes one and returns its count. Each step takes a tuple, in a scattered order, and
/// puts it back with one more.
template <class Put, class Get>
double nanosecondsPerUpdate(int64_t resident, uint64_t steps, Put put, Get get) {
    for (int64_t key = 0; key < resident; ++key) {
        put(key, 0);
    }
    std::minstd_rand random; // NOLINT(bugprone-random-generator-seed): the same keys for all
    const auto update = [&] {
        const auto key =
            static_cast<int64_t>(static_cast<uint32_t>(random()) % static_cast<uint32_t>(resident));
        put(key, get(key) + 1);
    };
    update(); // An index may be built on first use.
    const Stopwatch stopwatch;
    for (uint64_t step = 0; step < steps; ++step) {
        update();
    }
    const double result = stopwatch.nanosecondsPer(steps);
    uint64_t sum = 0;
    for (int64_t key = 0; key < resident; ++key) {
        sum += static_cast<uint64_t>(get(key));
    }
    checkSum(sum, steps + 1);
    return result;
}

} // namespace bench
