// Private schedulers and dedicated threads.
#include "support.hpp"

#include <stdexcept>

using namespace actorrt;

namespace {

/// Records the name of the thread that destroys it.
struct Resident : OpenActor {
    Resident(const Executor& executor, Journal journal)
        : OpenActor("", {executor}), journal(std::move(journal)) {}
    ~Resident() override { journal.add(threadName()); }
    Journal journal;
};

} // namespace

TEST(a_private_scheduler_runs_its_actors_on_its_own_threads) {
    const auto actor = spawn("", {Executor::scheduler({"mine", 3})});
    CHECK_EVENTUALLY(threadsNamed("mine-").size() == 3);
    CHECK(threadsNamed("actorrt-0").empty());

    const Journal journal;
    const auto note = [journal] { journal.add(threadName().substr(0, 5)); };
    actor->call(note);
    spawn()->call([&] { actor->call(note); });
    actor->enqueueAfter(1ms, note);
    journal.waitFor("mine-, mine-, mine-");
}

TEST(a_private_scheduler_goes_on_while_the_shared_one_is_busy) {
    setenv("ACTORRT_THREADS", "1", 1);
    const Latch started, done;
    spawn()->enqueue([started, done] { started.open(), done.spin(); });
    started.wait();
    spawn("", {workers(1)})->enqueueAfter(1ms, [done] { done.open(); });
    done.wait();
}

TEST(the_threads_end_when_the_executor_and_its_actors_are_gone) {
    for (const bool isDedicated : {false, true}) {
        auto actor = spawn("", {isDedicated ? Executor::dedicated("test") : workers(2)});
        actor->call([] { CHECK(!threadsNamed("test").empty()); });
        actor = nullptr;
        CHECK_EVENTUALLY(threadsNamed("test").empty());
    }
}

TEST(an_executor_outlives_its_handle_while_a_call_is_pending) {
    const Journal journal;
    makeRetained<Resident>(Executor::dedicated("late"), journal)
        ->enqueueAfter(10ms, journal.adding("ran"));
    journal.waitFor("ran, late");
    CHECK_EVENTUALLY(threadsNamed("late").empty());
}

TEST(executors_can_come_and_go_quickly) {
    const Tally ran;
    for (int i = 0; i < 100; ++i) {
        workers(2);
        spawn("", {workers(2)})->enqueue([ran] { ran.add(); });
    }
    ran.waitFor(100);
    CHECK_EVENTUALLY(threadsNamed("test").empty());
}

TEST(thread_hooks_run_first_and_last_on_each_thread) {
    static thread_local bool isPrepared = false;
    const Tally starts, stops;
    const Token token = makeToken();
    {
        SchedulerOptions options{"hooked", 3};
        options.onThreadStart = [starts, token] { isPrepared = true, starts.add(); };
        options.onThreadStop = [stops] { CHECK(isPrepared), stops.add(); };
        const auto actor = spawn("", {Executor::scheduler(std::move(options))});
        actor->call([] { CHECK(isPrepared); });
        starts.waitFor(3);
    }
    CHECK_EVENTUALLY(isReturned(token));
    CHECK_EQ(stops, starts);
}

TEST(a_thread_hook_that_throws_is_logged) {
    const Journal log = captureLog();
    SchedulerOptions options{"", 1};
    options.onThreadStart = [] { throw std::runtime_error("no luck"); };
    spawn("", {Executor::scheduler(options)})->call(doNothing);
    CHECK_CONTAINS(log.text(), "no luck");
}

TEST(bad_scheduler_options_throw) {
    CHECK_THROWS(Status::InvalidArgument, workers(4097));
    CHECK_THROWS(Status::InvalidArgument, Executor::scheduler({"", 1, 4097}));
    CHECK_THROWS(Status::InvalidArgument, Executor::dedicated("\xff"));
}

TEST(a_wait_that_needs_a_thread_beyond_the_cap_fails) {
    const auto busy = spawn();
    const Latch gate = busy->hold();
    spawn("", {Executor::scheduler({"capped", 1, 0})})->call([&] {
        CHECK_THROWS(Status::Exhausted, busy->waitTillCaughtUp());
    });
    gate.open();
}

TEST(a_dedicated_thread_runs_all_its_actors_and_is_never_replaced) {
    const Executor executor = Executor::dedicated("only");
    const auto first = spawn("", {executor}), second = spawn("", {executor});
    std::thread::id thread;
    first->call([&] { thread = std::this_thread::get_id(); });

    const Latch gate = first->hold();
    second->enqueue([&] { CHECK(gate.isOpen() && std::this_thread::get_id() == thread); });
    BlockedCall waiter([&] { return second->waitTillCaughtUp(), Status::Ok; });
    CHECK_EQ(threadsNamed("only").size(), 1);
    gate.open();
    waiter.finish();
}

TEST(a_dedicated_thread_destroys_its_actors) {
    const Journal journal;
    const Executor executor = Executor::dedicated("home");
    makeRetained<Resident>(executor, journal);
    makeRetained<Resident>(executor, journal)->enqueue(doNothing);
    makeRetained<Resident>(executor, journal)->enqueueAfter(1h, mustNotRun).cancel();
    spawn()->call([&] { makeRetained<Resident>(executor, journal); });
    journal.waitFor("home, home, home, home");
}

TEST(a_dedicated_thread_may_wait_for_other_executors_but_not_for_its_own) {
    const Executor executor = Executor::dedicated();
    const auto waiter = spawn("", {executor}), neighbour = spawn("", {executor});
    waiter->call([&] {
        spawn()->call([] { outwaitTimers(2ms); });
        neighbour->enqueue(doNothing);
        CHECK_THROWS(Status::Deadlock, neighbour->waitTillCaughtUp());
    });
}

TEST(a_long_thread_name_is_cut) {
    spawn("", {Executor::dedicated("a-name-that-is-far-too-long")})->call([] {
        CHECK_TEXT(threadName(), "a-name-that-is-");
    });
}
