// Runs every flow at once, for SOAK_SECONDS, and checks that memory stays flat meanwhile.
// Run it with GLIBC_TUNABLES=glibc.malloc.tcache_count=0. Otherwise the freed blocks that each
// thread keeps count as allocated, and those take many seconds to level off.
#include "overload.hpp"

#include <malloc.h>

#include <algorithm>

using namespace soak;

namespace {

struct Flow {
    const char* name;
    std::function<long(Dice&)> round;
    long total = 0;
};

struct Memory {
    long resident, allocated;
};

Memory measure() {
    FILE* file = fopen("/proc/self/statm", "r");
    CHECK(file);
    const std::string sizes = readToEnd(file);
    const long pages = std::stol(sizes.substr(sizes.find(' ')));
    const auto heap = mallinfo2();
    return {pages * getpagesize(), static_cast<long>(heap.uordblks + heap.hblkhd)};
}

/// The median of the samples in one quarter of the run.
long typical(const std::vector<Memory>& samples, long Memory::* kind, std::size_t quarter) {
    std::vector<long> values;
    for (auto i = samples.size() * quarter / 4; i < samples.size() * (quarter + 1) / 4; ++i)
        values.push_back(samples[i].*kind);
    std::sort(values.begin(), values.end());
    return values.at(values.size() / 2);
}

/// The first quarter is left out, since the caches fill in it.
void checkFlat(const char* name, const std::vector<Memory>& samples, long Memory::* kind,
               long slack) {
    const long early = typical(samples, kind, 1), late = typical(samples, kind, 3);
    printf("  %s: %ld KiB in the second quarter, %ld in the last\n", name, early >> 10, late >> 10);
    CHECK_LE(late, early + slack);
}

void watchLog(LogLevel level, const std::string& line) {
    const auto has = [&](const char* part) { return line.find(part) != std::string::npos; };
    const bool isExpected = has("actor \"fragile\" crashed") || has("\"sink\" has stopped");
    if (level >= LogLevel::Warning && !isExpected)
        FAIL("unexpected in the log: %s", line.c_str());
}

void soakOn(const char* workers) {
    const char* setting = getenv("SOAK_SECONDS");
    const int64_t time = std::stol(setting ? setting : "3") * 1000 * MILLISECOND;
    setenv("ACTORRT_THREADS", workers, 1);
    setLogHandler(watchLog);

    Crashes crashes;
    Sockets sockets;
    ThreadPool pool;
    ThreadPoolOptions narrowness;
    narrowness.maxThreads = 2;
    narrowness.queueSize = 4;
    ThreadPool narrow(narrowness);
    const QueueSpace space(16);
    Flow flows[] = {{"calls", [&](Dice& dice) { return crashes.round(dice); }},
                    {"messages", mail},
                    {"tasks", [&](Dice& dice) { return tasks(dice, pool); }},
                    {"tuples", [&](Dice& dice) { return tuples(dice, space); }},
                    {"crowded sends", [&](Dice& dice) { return crowd(dice, narrow); }},
                    {"hops", ring},
                    {"cancellable calls", cancels},
                    {"frames", [&](Dice& dice) { return sockets.round(dice); }}};
    const Latch isOver;
    std::vector<std::thread> threads;
    for (Flow& flow : flows) {
        threads.emplace_back([&, dice = Dice(threads.size())]() mutable {
            do {
                flow.total += flow.round(dice);
            } while (!isOver.isOpen());
        });
    }
    std::vector<Memory> samples(200);
    for (Memory& sample : samples) {
        check_sleep(time / std::ssize(samples));
        sample = measure();
        CHECK_CONTAINS(dump(), "acceptor");
    }
    isOver.open();
    for (auto& thread : threads)
        thread.join();
    crashes.finish();
    CHECK_OK(shutdown(patience));

    printf("%s worker(s):", workers);
    for (const Flow& flow : flows)
        printf(" %ld %s", flow.total, flow.name);
    printf("\n");
    if (!CHECK_IS_SANITIZED) {
        checkFlat("resident", samples, &Memory::resident, 8 << 20);
        checkFlat("allocated", samples, &Memory::allocated, 1 << 20);
    }
}

} // namespace

TEST(on_1_worker) {
    soakOn("1");
}

TEST(on_2_workers) {
    soakOn("2");
}

TEST(on_16_workers) {
    soakOn("16");
}

TEST(in_children_of_a_busy_parent) {
    check_skip_if(CHECK_IS_SANITIZED, "a sanitizer has a heap of its own");
    // Each burst makes a worker's queue grow and shrink, and has the others steal from it.
    const auto burstWhile = [](const std::function<bool()>& goesOn) {
        std::vector<actorrt::Retained<OpenActor>> actors(4000);
        std::generate(actors.begin(), actors.end(), [] { return spawn(); });
        while (goesOn()) {
            spawn()->call([&] {
                for (const auto& actor : actors)
                    actor->enqueue(doNothing);
            });
            for (const auto& actor : actors)
                while (actor->eventCount() > 0)
                    std::this_thread::yield();
        }
    };
    std::atomic<bool> isDone{false};
    const Latch isLoaded;
    std::thread load(burstWhile, [&] {
        isLoaded.open();
        return !isDone;
    });
    isLoaded.wait();
    for (int i = 0; i < 20; ++i) {
        runInChild([&] {
            std::vector<Memory> samples;
            burstWhile([&] {
                samples.push_back(measure());
                return samples.size() < 100;
            });
            checkFlat("allocated", samples, &Memory::allocated, 1 << 20);
        });
    }
    isDone = true;
    load.join();
}
