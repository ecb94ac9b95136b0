// Leaving the process without a shutdown.
#include "support.hpp"

using namespace actorrt;

namespace {

std::atomic<long> turns{0};

/// Is always busy, with messages, timers, batches and new actors.
struct Restless : OpenActor {
    explicit Restless(const Executor& executor) : OpenActor("restless", {executor}) {
        enqueue(&Restless::again);
        enqueueEvery(1ms, [] { ++turns; });
        enqueueAfter(1h, mustNotRun);
    }

    void again() {
        ++turns;
        items.push("an item that is too long for a small string");
        spawn()->enqueue(doNothing);
        enqueue(&Restless::again);
    }

    Batcher<std::string> items{this, [this] { items.pop(); }, 1ms, 100};
};

void startRestlessActors() {
    setExitGrace(20ms);
    for (const Executor& executor : {Executor(), Executor(), workers(2), Executor::dedicated()})
        makeRetained<Restless>(executor);
    CHECK_EVENTUALLY(turns > 1000);
}

} // namespace

TEST(returning_from_main_with_busy_actors_and_live_timers_exits_cleanly) {
    check_allow_leaks();
    startRestlessActors();
}

TEST(a_busy_exit_is_clean_every_time_and_names_the_actors) {
    for (int round = 0; round < 10; ++round)
        CHECK_CONTAINS(runInChild(startRestlessActors), "restless");
}

TEST(an_idle_exit_writes_nothing) {
    const auto idle = [] {
        static const auto actor = spawn();
        actor->call(doNothing);
    };
    CHECK_TEXT(runInChild(idle), "");
}

TEST(no_new_turn_starts) {
    check_allow_leaks();
    // Registered before the library's handler, so it runs after it.
    std::atexit([] {
        const long before = turns;
        std::this_thread::sleep_for(50ms);
        CHECK_EQ(turns, before);
    });
    startRestlessActors();
}

TEST(no_new_continuation_starts_in_a_program_without_actors) {
    check_allow_leaks();
    std::atexit([] {
        const long before = turns;
        std::this_thread::sleep_for(50ms);
        CHECK_EQ(turns, before);
    });
    static void (*const again)() = [] {
        ++turns;
        delay(100us).then(again);
    };
    again();
    CHECK_EVENTUALLY(turns > 10);
}

TEST(a_running_turn_gets_time_to_finish) {
    check_allow_leaks();
    setExitGrace(0s);
    static std::atomic<bool> hasStarted{false}, isExiting{false}, hasFinished{false};
    std::atexit([] { CHECK(hasFinished); });
    spawn()->enqueue([] {
        hasStarted = true;
        CHECK_EVENTUALLY(isExiting);
        std::this_thread::sleep_for(20ms);
        hasFinished = true;
    });
    std::atexit([] { isExiting = true; });
    CHECK_EVENTUALLY(hasStarted);
}

TEST(a_turn_that_never_ends_and_those_that_wait_for_it_do_not_hang_the_exit) {
    const std::string written = runInChild([] {
        setExitGrace(20ms);
        const auto stuck = spawn("stuck", withCapacity(1));
        stuck->hold();
        stuck->enqueue(mustNotRun);
        const Latch started;
        spawn("waiter")->enqueue([stuck, started] { started.open(), stuck->enqueue(mustNotRun); });
        started.wait();
    });
    CHECK_CONTAINS(written, "stuck");
}

TEST(an_actor_may_call_exit) {
    runInChild(
        [] {
            startRestlessActors();
            spawn()->enqueue([] { std::exit(7); });
            pause();
        },
        7);
}

TEST(a_wait_that_begins_during_the_exit_of_another_thread_does_not_spoil_it) {
    runInChild(
        [] {
            static const Latch isHalted, isWaiting;
            std::atexit([] {
                isHalted.open();
                isWaiting.wait();
                std::this_thread::sleep_for(50ms);
            });
            const Promise<void> never;
            spawn()->enqueue([] { std::exit(7); });
            isHalted.wait();
            isWaiting.open();
            never.future().get();
        },
        7);
}

TEST(a_late_static_destructor_may_join_a_thread_that_waits) {
    struct Joiner {
        ~Joiner() {
            CHECK_THROWS(Status::Closed, never->future().get());
            std::thread([this] { CHECK_THROWS(Status::Closed, never->future().get()); }).join();
        }
        std::optional<Promise<void>> never;
    };
    runInChild([] {
        static Joiner joiner;
        joiner.never.emplace();
        spawn()->call(doNothing);
    });
}

TEST(a_late_static_destructor_may_use_and_release_actors) {
    struct Holder {
        ~Holder() {
            for (const auto& actor : actors) {
                CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Closed);
                actor->waitTillCaughtUp();
            }
            CHECK(timer.cancel());
            for (const auto& actor : actors)
                CHECK_EQ(actor->refCount(), 1);
            actors.clear();
            CHECK_THROWS(Status::Closed, spawn());
        }
        std::vector<Retained<OpenActor>> actors;
        Timer timer;
    };
    runInChild([] {
        static Holder holder;
        holder.actors = {spawn(), spawn("", {workers(1)}), spawn("", {Executor::dedicated()})};
        holder.timer = holder.actors[0]->enqueueAfter(1h, mustNotRun);
    });
}

TEST(a_static_destructor_may_shut_down) {
    struct Guard {
        ~Guard() { CHECK_OK(shutdown(patience)); }
    };
    const auto guarded = [] {
        const auto actor = spawn();
        static const Guard guard;
        for (int i = 0; i < 1000; ++i)
            actor->enqueue(doNothing);
    };
    CHECK_TEXT(runInChild(guarded), "");
}

TEST(a_static_destructor_that_runs_after_the_runtime_halts_may_call_shutdown) {
    struct Guard {
        ~Guard() { shutdown(1h); }
    };
    runInChild([] {
        static const Guard guard;
        startRestlessActors();
    });
    runInChild([] {
        static const Guard guard;
        spawn()->call(doNothing);
    });
}
