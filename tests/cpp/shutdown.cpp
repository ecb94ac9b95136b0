// shutdown.
#include "support.hpp"

using namespace actorrt;

namespace {

struct Stoppable : OpenActor {
    explicit Stoppable(Journal journal, const ActorOptions& options = {})
        : OpenActor("stoppable", options), journal(std::move(journal)) {}

    void onStop() override {
        CHECK(currentActor() == this);
        journal.add("stop");
    }
    void process() { journal.add("batch of " + std::to_string(items.pop().size())); }

    Journal journal;
    Batcher<int> items{this, &Stoppable::process, 1h};
};

/// Shuts down, and calls `meanwhile` on another thread once work from outside is refused.
void shutDownWhile(const std::function<void()>& meanwhile) {
    const auto probe = spawn();
    std::thread other([&] {
        CHECK_EVENTUALLY(probe->tryEnqueue(doNothing) == Status::Closed);
        meanwhile();
    });
    CHECK_OK(shutdown(patience));
    other.join();
}

} // namespace

TEST(it_drains_a_pipeline_across_executors) {
    const Journal log = captureLog();
    const auto first = spawn(), second = spawn("", {Executor::dedicated(), 2});
    const auto third = spawn("", {workers(1)});
    const Latch gate = first->hold();
    int arrived = 0;
    for (int i = 0; i < 500; ++i)
        first->enqueue([&] { second->enqueue([&] { third->enqueue([&] { ++arrived; }); }); });
    shutDownWhile([&] { gate.open(); });
    CHECK_EQ(arrived, 500);
    CHECK_TEXT(log.text(), "");
}

TEST(while_it_drains_actors_may_spawn_and_other_threads_may_only_reply) {
    const Journal journal;
    const auto actor = makeRetained<Stoppable>(journal);
    const auto reply = actor->asynchronize(journal.adding("reply"));
    const Latch gate = actor->hold();
    actor->enqueue([&] {
        CHECK(!actor->enqueueAfter(1ms, mustNotRun));
        spawn()->call(journal.adding("child"));
    });
    shutDownWhile([&] {
        CHECK_STATUS(actor->enqueue(mustNotRun), Status::Closed);
        CHECK_STATUS(actor->items.push(1), Status::Closed);
        CHECK_THROWS(Status::Closed, spawn());
        reply();
        gate.open();
    });
    CHECK_TEXT(journal.text(), "child, reply, stop");
}

TEST(it_runs_the_queue_then_flushes_batchers_then_calls_on_stop) {
    const Journal journal;
    const auto actor = makeRetained<Stoppable>(journal);
    const Latch gate = actor->hold();
    actor->items.push(1);
    actor->enqueue([&] { actor->items.push(2), journal.add("queued"); });
    shutDownWhile([&] { gate.open(); });
    CHECK_TEXT(journal.text(), "queued, batch of 2, stop");
}

TEST(it_flushes_a_batch_that_begins_while_it_drains) {
    const Journal journal;
    const auto source = spawn();
    const auto sink = makeRetained<Stoppable>(journal);
    const Latch gate = source->hold();
    source->enqueue([&] { CHECK_OK(sink->items.push(1)); });
    shutDownWhile([&] { gate.open(); });
    CHECK_TEXT(journal.text(), "batch of 1, stop");
}

TEST(a_sender_that_was_waiting_for_room_gets_in_or_is_told) {
    const Journal journal;
    const auto actor = makeRetained<Stoppable>(journal, withCapacity(1));
    const Latch gate = actor->hold();
    actor->enqueue(journal.adding("first"));
    const Journal log = captureLog();
    BlockedCall sender([&] { return actor->enqueue(journal.adding("second")); });
    shutDownWhile([&] { gate.open(); });
    if (sender.finish() == Status::Ok) {
        CHECK_TEXT(journal.text(), "first, second, stop");
    } else {
        CHECK_TEXT(journal.text(), "first, stop");
        CHECK_CONTAINS(log.text(), "refused");
    }
}

TEST(on_stop_runs_once_for_each_living_actor) {
    const Journal journal;
    const auto shared = makeRetained<Stoppable>(journal);
    const auto dedicated = makeRetained<Stoppable>(journal, ActorOptions{Executor::dedicated()});
    const Retained<Stoppable> byNew = new Stoppable(journal);
    makeRetained<Stoppable>(journal);
    CHECK_OK(shutdown(patience));
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "stop, stop, stop");
}

TEST(an_actor_that_only_a_timer_keeps_alive_gets_on_stop) {
    const Journal journal;
    makeRetained<Stoppable>(journal)->enqueueEvery(1h, mustNotRun);
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "stop");
}

TEST(it_drops_timers_and_logs_the_calls_that_were_lost) {
    const Journal log = captureLog();
    const Token token = makeToken();
    const Timer timer = spawn("sleeper")->enqueueAfter(1h, [token] { mustNotRun(); });
    spawn("ticker")->enqueueEvery(1ms, [token] {});
    CHECK_OK(shutdown(patience));
    CHECK(isReturned(token));
    CHECK(!timer.cancel());
    CHECK_CONTAINS(log.text(), "sleeper");
    CHECK(!log.has("ticker"));
}

TEST(it_ends_every_thread) {
    const auto shared = spawn(), dedicated = spawn("", {Executor::dedicated()});
    const auto own = spawn("", {Executor::scheduler({"", 2})});
    for (const auto& actor : {shared, dedicated, own})
        actor->call(doNothing);
    CHECK_OK(shutdown(patience));
    // The kernel lists a joined thread for a moment longer.
    CHECK_EVENTUALLY(threadsNamed("actorrt").empty());
}

TEST(it_is_final) {
    const Journal log = captureLog();
    const auto actor = makeRetained<Stoppable>(Journal());
    const auto reply = actor->asynchronize(mustNotRun);
    CHECK_OK(shutdown(patience));

    CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Closed);
    CHECK_STATUS(actor->items.tryPush(1), Status::Closed);
    CHECK_TEXT(log.text(), "");
    CHECK_STATUS(actor->enqueue(mustNotRun), Status::Closed);
    CHECK_CONTAINS(log.text(), "stoppable");
    CHECK(!actor->enqueueAfter(0s, mustNotRun));
    reply();
    CHECK_THROWS(Status::Closed, spawn());
    CHECK_THROWS(Status::Closed, Executor::dedicated());
    actor->waitTillCaughtUp();
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(before_first_use_it_starts_no_thread_and_is_final_too) {
    CHECK_OK(shutdown(0s));
    CHECK_THROWS(Status::Closed, spawn());
    CHECK_EQ(threadsNamed("").size(), 1);
}

TEST(from_an_actor_it_is_deadlock_and_changes_nothing) {
    const auto actor = spawn();
    actor->call([] { CHECK_STATUS(shutdown(patience), Status::Deadlock); });
    actor->call(doNothing);
}

TEST(two_threads_may_call_it_at_once) {
    const Journal journal;
    const auto actor = makeRetained<Stoppable>(journal);
    const Latch gate = actor->hold();
    shutDownWhile([&] {
        gate.open();
        CHECK_OK(shutdown(patience));
    });
    CHECK_TEXT(journal.text(), "stop");
}

TEST(a_send_that_races_it_either_runs_or_is_refused) {
    for (int round = 0; round < 20; ++round) {
        runInChild([] {
            const auto actor = spawn("", withCapacity(64));
            const Tally accepted, ran;
            std::thread sender([&] {
                for (Status status{}; status != Status::Closed;) {
                    status = actor->tryEnqueue([ran] { ran.add(); });
                    accepted.add(status == Status::Ok ? 1 : 0);
                }
            });
            accepted.waitFor(100);
            CHECK_OK(shutdown(patience));
            sender.join();
            CHECK_EQ(ran, accepted);
        });
    }
}

TEST(giving_up_names_the_busy_actors_and_drops_their_queues) {
    const Journal log = captureLog();
    const auto stuck = spawn("stuck"), idle = spawn("idle");
    const Token token = makeToken();
    const Latch gate = stuck->hold();
    stuck->enqueue([token] { mustNotRun(); });
    stuck->enqueue([token] { mustNotRun(); });

    const int64_t start = check_now();
    CHECK_STATUS(shutdown(20ms), Status::Timeout);
    CHECK_GE(check_now() - start, 20 * MILLISECOND);
    CHECK_CONTAINS(lastError(), "\"stuck\" (3 pending)");
    CHECK_CONTAINS(log.text(), "stuck");
    CHECK(!log.has("idle"));

    gate.open();
    log.waitFor("2 message(s) that never ran");
    CHECK(isReturned(token));
}

TEST(giving_up_ends_an_actor_that_never_runs_dry) {
    struct Restless : Actor {
        Restless() : Actor("restless") { again(); }
        void again() { enqueue(&Restless::again); }
    };
    makeRetained<Restless>();
    CHECK_STATUS(shutdown(20ms), Status::Timeout);
    CHECK_CONTAINS(lastError(), "restless");
}

TEST(giving_up_turns_away_those_that_wait_for_room) {
    const auto stuck = spawn("", withCapacity(1));
    Batcher<int> items(stuck, doNothing, 0s, 0, 1);
    const Latch gate = stuck->hold();
    stuck->enqueue(mustNotRun);
    items.push(1);
    BlockedCall sender([&] { return stuck->enqueue(mustNotRun); });
    BlockedCall pusher([&] { return items.push(2); });
    CHECK_STATUS(shutdown(0s), Status::Timeout);
    CHECK_STATUS(sender.finish(), Status::Closed);
    CHECK_STATUS(pusher.finish(), Status::Closed);
    gate.open();
}

TEST(a_report_of_many_busy_actors_is_cut_short) {
    const Executor thread = Executor::dedicated();
    const Latch gate = spawn("", {thread})->hold();
    for (int i = 0; i < 99; ++i)
        spawn("queued", {thread})->enqueue(mustNotRun);
    CHECK_STATUS(shutdown(0s), Status::Timeout);
    CHECK_CONTAINS(lastError(), "and 90 more");
    gate.open();
}

TEST(shutdown_leaves_an_actor_under_construction_alone) {
    struct Slow : actorrt::Actor {
        explicit Slow(const Journal& journal) : _journal(journal) {
            std::thread([] { CHECK_OK(actorrt::shutdown(patience)); }).join();
            _journal.add("constructed");
        }
        ~Slow() override { _journal.add("destroyed"); }
        void onStop() override { mustNotRun(); }
        Journal _journal;
    };
    const Journal journal;
    actorrt::Retained<Slow>(new Slow(journal)).reset();
    CHECK_TEXT(journal.text(), "constructed, destroyed");
}

TEST(no_delayed_call_runs_after_on_stop) {
    struct Sleeper : OpenActor {
        void onStop() override { hasStopped = true; }
        bool hasStopped = false;
    };
    captureLog();
    const auto actor = actorrt::makeRetained<Sleeper>();
    const Latch firing;
    // So many fall due together that shutdown comes while their alarms are still ringing.
    const auto due = std::chrono::steady_clock::now() + 300ms;
    for (int i = 0; i < 100000; ++i) {
        actor->enqueueAfter(due - std::chrono::steady_clock::now(), [&, firing] {
            firing.open();
            CHECK(!actor->hasStopped);
        });
    }
    firing.spin();
    CHECK_OK(actorrt::shutdown(patience));
    CHECK(actor->hasStopped);
}

TEST(a_destructor_may_send_while_shutdown_drains) {
    struct Session : OpenActor {
        ~Session() override { store->enqueue(save); }
        actorrt::Retained<OpenActor> store;
        std::function<void()> save;
    };
    captureLog();
    const Journal journal;
    const auto probe = spawn();
    auto session = actorrt::makeRetained<Session>();
    session->store = spawn();
    session->save = journal.adding("saved");
    const Latch gate = session->hold();
    session = nullptr;
    std::thread opener([&] {
        CHECK_EVENTUALLY(probe->tryEnqueue(doNothing) == actorrt::Status::Closed);
        gate.open();
    });
    CHECK_OK(actorrt::shutdown(patience));
    opener.join();
    CHECK_TEXT(journal.text(), "saved");
}

TEST(a_destructor_that_shutdown_itself_runs_may_send) {
    const Journal log = captureLog(), journal;
    const auto store = spawn(), waiter = spawn();
    const auto saveAtTheEnd = [&](const char* entry) {
        return std::shared_ptr<void>(nullptr, [store, save = journal.adding(entry)](void*) {
            CHECK_OK(store->enqueue(save));
        });
    };
    actorrt::ThreadPool pool;
    waiter->enqueueAfter(1h, [held = saveAtTheEnd("timer")] {});
    pool.postAfter(1h, [held = saveAtTheEnd("task")] {});
    CHECK_OK(actorrt::shutdown(patience));
    CHECK(journal.has("timer") && journal.has("task"));
    CHECK(!log.has("refused"));
}

TEST(shutdown_does_not_succeed_while_a_destructor_runs) {
    struct Lingering : OpenActor {
        ~Lingering() override { entered.open(), gate.wait(); }
        Latch entered, gate;
    };
    const Journal log = captureLog();
    auto actor = actorrt::makeRetained<Lingering>();
    const Latch entered = actor->entered, gate = actor->gate, held = actor->hold();
    actor = nullptr;
    held.open();
    entered.wait();
    CHECK_STATUS(actorrt::shutdown(1ms), ACTORRT_TIMEOUT);
    CHECK_CONTAINS(log.text(), "a destructor");
    gate.open();
}

TEST(after_shutdown_a_dedicated_actor_is_destroyed_by_its_last_release) {
    auto actor = spawn("db", {actorrt::Executor::dedicated()});
    CHECK_OK(actorrt::shutdown(patience));
    actor = nullptr;
    CHECK_EQ(actorrt_live_handles(), 0);
}

TEST(shutdown_names_an_actor_that_was_never_started) {
    const Journal log = captureLog();
    actorrt_actor* actor = nullptr;
    CHECK_OK(actorrt_actor_create(nullptr, nullptr, nullptr, &actor));
    CHECK_OK(actorrt::shutdown(patience));
    CHECK_CONTAINS(log.text(), "was never started");
    CHECK_OK(actorrt_actor_abandon(actor, nullptr, nullptr));
    actorrt_release(actor);
}
