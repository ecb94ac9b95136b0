// No runnable actor starves, and an idle runtime sleeps.
#include "support.hpp"

using namespace actorrt;

namespace {

/// Keeps one message bouncing between two actors, or within one, until `stop` opens.
void bounce(OpenActor* from, OpenActor* to, const Tally& hops, const Latch& stop) {
    hops.add();
    if (!stop.isOpen()) {
        to->enqueue([hops, stop](Retained<OpenActor> next,
                                 Retained<OpenActor> back) { bounce(next, back, hops, stop); },
                    to, from);
    }
}

/// Has each message make a new actor for the next, until `stop` opens.
void breed(const Executor& executor, const Tally& hops, const Latch& stop) {
    hops.add();
    if (!stop.isOpen())
        spawn("", {executor})->enqueue(breed, executor, hops, stop);
}

/// Checks that each of many floods on one worker goes on, and that other work gets through them.
void checkFloodsAreFair(void (*flood)(const Executor&, const Tally&, const Latch&)) {
    const Executor executor = workers(1);
    const Latch stop;
    const std::vector<Tally> floods(8);
    for (const Tally& hops : floods)
        spawn("", {executor})->enqueue(flood, executor, hops, stop);

    for (int round = 0; round < 3; ++round) {
        for (const Tally& hops : floods)
            hops.waitFor(hops + 100);
        const Tally others;
        const auto count = [others] { others.add(); };
        spawn("", {executor})->enqueue(count);
        spawn("", {executor})->enqueueAfter(1ms, count);
        spawn("", {executor})->enqueue([=] {
            // The first is displaced by work that never ends.
            spawn("", {executor})->enqueue(count);
            flood(executor, {}, stop);
        });
        others.waitFor(3);
    }
    stop.open();
}

long sleepsOfRuntimeThreads() {
    const std::string field = "\nvoluntary_ctxt_switches:";
    long sleeps = 0;
    for (const std::string& status : threadsNamed("actorrt"))
        sleeps += std::stol(status.substr(status.find(field) + field.size()));
    return sleeps;
}

} // namespace

TEST(an_actor_that_sends_and_then_computes_does_not_hold_up_its_receiver) {
    setenv("ACTORRT_THREADS", "2", 1);
    const auto sender = spawn(), receiver = spawn();
    for (int round = 0; round < 20; ++round) {
        sender->call([&] {
            const Latch received;
            receiver->enqueue([received] { received.open(); });
            received.spin();
        });
    }
}

TEST(an_actor_that_computes_between_its_sends_holds_up_none_of_them) {
    const Executor executor = workers(2);
    const auto receiver = spawn("", {executor});
    spawn("", {executor})->call([&] {
        for (int round = 0; round < 20; ++round) {
            const Latch received;
            receiver->enqueue([received] { received.open(); });
            received.spin();
        }
    });
}

TEST(a_call_that_follows_a_trickle_holds_up_no_receiver) {
    const Executor executor = workers(2);
    const auto sender = spawn("", {executor}), receiver = spawn("", {executor});
    for (int round = 0; round < 10; ++round) {
        // Long enough for the workers to fall asleep, and for the monitor to end its ticks.
        outwaitTimers(3ms);
        sender->enqueue(doNothing);
        outwaitTimers(3ms);
        const Latch received;
        sender->enqueue([=] {
            receiver->enqueue([received] { received.open(); });
            received.spin();
        });
        received.wait();
    }
}

TEST(actors_woken_together_spread_over_the_workers) {
    constexpr int width = 4;
    const Executor executor = workers(width);
    const Tally running;
    const Latch allAreRunning;
    // Not call(): its wait would need a fifth turn while all four workers are taken.
    spawn("", {executor})->enqueue([=] {
        for (int i = 0; i < width; ++i)
            spawn("", {executor})->enqueue([=] { running.add(), allAreRunning.spin(); });
    });
    running.waitFor(width);
    allAreRunning.open();
}

TEST(actors_that_flood_themselves_starve_nothing) {
    checkFloodsAreFair([](const Executor& executor, const Tally& hops, const Latch& stop) {
        const auto actor = spawn("", {executor});
        bounce(actor, actor, hops, stop);
    });
}

TEST(pairs_that_play_ping_pong_starve_nothing) {
    checkFloodsAreFair([](const Executor& executor, const Tally& hops, const Latch& stop) {
        bounce(spawn("", {executor}), spawn("", {executor}), hops, stop);
    });
}

TEST(endless_spawning_starves_nothing) {
    checkFloodsAreFair(breed);
}

TEST(an_actor_that_floods_itself_still_gets_its_timers) {
    const auto actor = spawn();
    const Latch stop;
    bounce(actor, actor, {}, stop);
    actor->enqueueAfter(5ms, [stop] { stop.open(); });
    stop.wait();
}

TEST(a_long_queue_of_slow_messages_lets_other_actors_in) {
    const Executor executor = workers(1);
    const auto slow = spawn("", {executor});
    const Latch started, otherRan;
    slow->enqueue([=] {
        // Without a break, these would take twice as long as a check waits.
        for (int i = 0; i < 600; ++i) {
            slow->enqueue([started, otherRan] {
                started.open();
                const int64_t end = check_now() + 100 * MILLISECOND;
                while (!otherRan.isOpen() && check_now() < end) {
                }
            });
        }
    });
    started.wait();
    spawn("", {executor})->enqueue([otherRan] { otherRan.open(); });
    otherRan.wait();
}

TEST(no_wake_is_lost_as_the_workers_fall_asleep) {
    const auto actor = spawn();
    for (int64_t pause = 0; pause < 120000; pause += 100) {
        actor->call(doNothing);
        for (const int64_t end = check_now() + pause; check_now() < end;) {
        }
    }
}

TEST(an_idle_runtime_uses_no_cpu) {
    setenv("ACTORRT_THREADS", "2", 1);
    const auto actor = spawn();
    const Timer distant = actor->enqueueAfter(1h, mustNotRun);
    for (int i = 0; i < 10000; ++i)
        actor->enqueue(doNothing);
    outwaitTimers(1ms);
    actor->waitTillCaughtUp();
    const auto sleepsDuring = [](std::chrono::milliseconds window) {
        const long before = sleepsOfRuntimeThreads();
        std::this_thread::sleep_for(window);
        return sleepsOfRuntimeThreads() - before;
    };
    CHECK_EVENTUALLY(sleepsDuring(50ms) == 0);

    // Each worker may wake once, after a second, to give back memory.
    const std::clock_t cpuBefore = std::clock();
    CHECK_LE(sleepsDuring(1300ms), 8);
    CHECK_LE(std::clock() - cpuBefore, CLOCKS_PER_SEC / 10);
    CHECK_EVENTUALLY(sleepsDuring(1100ms) == 0);

    actor->call(doNothing);
    distant.cancel();
}
