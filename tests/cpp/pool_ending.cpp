// Waiting for a pool, stopping it, and what shutdown, exit and fork do to it.
#include "pool_support.hpp"

using namespace actorrt;

namespace {

/// Several threads submit until they are refused, while two others stop the pool.
void raceSubmittersAndStops(const ThreadPoolOptions& options, bool force, long headStart) {
    struct Entry {
        Tally runs;
        Future<void> result;
    };
    ThreadPool pool(options);
    const Token token = makeToken();
    const Tally submitted;
    std::vector<Entry> entries[3];
    std::vector<std::thread> racers;
    for (auto& own : entries) {
        racers.emplace_back([&] {
            for (int i = 0;; ++i) {
                const Tally runs;
                const TaskOptions how{i % 4 == 0 ? 50us : 0us, i % 3 == 0 ? 20us : patience};
                const auto result = pool.submit(how, [runs, token] { runs.add(); });
                own.push_back({runs, result});
                submitted.add();
                if (result.ready() && outcomeOf(result).status() == Status::Closed)
                    return;
            }
        });
    }
    submitted.waitFor(headStart);
    racers.emplace_back([&] { pool.stop(); });
    pool.stop(force);
    for (auto& racer : racers)
        racer.join();
    for (const auto& own : entries) {
        for (const Entry& entry : own) {
            CHECK(entry.result.ready());
            CHECK_EQ(entry.runs, outcomeOf(entry.result).status() == Status::Ok);
        }
    }
    CHECK(isReturned(token));
    CHECK_EQ(pool.threadCount() + pool.queueSize() + pool.delayQueueSize(), 0);
}

void useNewPool() {
    const std::size_t handles = actorrt_live_handles();
    CHECK_EQ(ThreadPool().submitAfter(1ms, [] { return 5; }).get(), 5);
    outwaitHandles(handles);
}

} // namespace

TEST(wait_covers_running_delayed_and_follow_on_tasks) {
    ThreadPool pool(threads(0, 2));
    CHECK(pool.wait(0s));
    const Latch gate = occupy(pool), done;
    CHECK(!pool.wait(5ms));
    pool.postAfter(5ms, [&] { pool.postAfter(5ms, [done] { done.open(); }); });
    gate.open();
    CHECK(pool.wait());
    CHECK(done.isOpen());
    pool.submit(doNothing).get(patience);
}

TEST(wait_in_its_own_task_is_a_deadlock) {
    ThreadPool pool, other;
    CHECK_OUTCOME(runIn(pool, [&] { pool.wait(); }), Status::Deadlock);
    CHECK_OUTCOME(runIn(other, [&] { pool.wait(); }), Status::Ok);
}

TEST(a_stop_runs_every_accepted_task_when_it_is_due) {
    for (const bool startNow : {true, false}) {
        auto options = threads(0, 1);
        options.startNow = startNow;
        ThreadPool pool(options);
        const int64_t start = check_now();
        const auto delayed = pool.submitAfter(20ms, check_now), plain = pool.submit(check_now);
        pool.stop();
        CHECK(plain.ready() && delayed.ready());
        CHECK_GE(delayed.get() - start, 20 * MILLISECOND);
        CHECK_EQ(pool.threadCount(), 0);
    }
}

TEST(destroying_or_replacing_a_pool_stops_it) {
    const Journal journal;
    {
        ThreadPool first;
        first.postAfter(5ms, journal.adding("first"));
        ThreadPool pool(std::move(first));
        pool = ThreadPool();
        CHECK_TEXT(journal.text(), "first");
        pool.postAfter(5ms, journal.adding("second"));
    }
    CHECK_TEXT(journal.text(), "first, second");
}

TEST(a_stopped_pool_refuses_and_logs_only_a_post_with_no_timeout) {
    const Journal log = captureLog();
    auto options = oneThread();
    options.name = "disk";
    ThreadPool pool(options);
    pool.stop();
    pool.stop(true);
    const Token token = makeToken();
    CHECK_OUTCOME(pool.submit([token] { mustNotRun(); }), Status::Closed);
    CHECK_STATUS(pool.post(within(1s), mustNotRun), Status::Closed);
    CHECK_THROWS(Status::Closed, pool.start());
    CHECK(isReturned(token) && pool.wait(0s));
    CHECK_TEXT(log.text(), "");
    CHECK_STATUS(pool.postAfter(1ms, mustNotRun), Status::Closed);
    CHECK_CONTAINS(log.text(), "disk");
}

TEST(a_stopping_pool_refuses_its_own_tasks) {
    ThreadPool pool(oneThread());
    const Latch gate = occupy(pool);
    const auto nested = pool.submit([&] { return pool.submit(mustNotRun); });
    const auto stopped = pool.stopAsync();
    CHECK(!stopped.ready());
    gate.open();
    stopped.get(patience);
    CHECK_OUTCOME(nested, Status::Closed);
}

TEST(a_forced_stop_drops_what_is_pending_and_waits_for_what_runs) {
    const Journal log = captureLog();
    ThreadPool pool(oneThread());
    const Latch gate = occupy(pool);
    const Token token = makeToken();
    const auto never = [token] { mustNotRun(); };
    const auto plain = pool.submit(never), delayed = pool.submitAfter(1h, never);
    pool.post(never);
    pool.postAfter(1h, never);
    const auto stopped = pool.stopAsync(true);
    CHECK_OUTCOME(plain, Status::Closed);
    CHECK_OUTCOME(delayed, Status::Closed);
    CHECK_EQ(token.use_count(), 2);
    CHECK_CONTAINS(log.text(), "2 task(s) never ran");
    CHECK_EQ(pool.queueSize() + pool.delayQueueSize(), 0);
    CHECK(!stopped.wait(5ms));
    gate.open();
    stopped.get(patience);
}

TEST(a_force_or_a_cancel_ends_a_stop_that_waits_for_a_distant_task) {
    for (const bool force : {true, false}) {
        ThreadPool pool;
        const auto distant = pool.submitAfter(1h, mustNotRun);
        const auto stopped = pool.stopAsync();
        CHECK(!stopped.wait(5ms));
        force ? pool.stop(true) : CHECK(distant.cancel());
        stopped.get(patience);
        CHECK_OUTCOME(distant, force ? Status::Closed : Status::Cancelled);
    }
}

TEST(a_stop_wakes_blocked_submitters) {
    captureLog();
    for (const bool force : {false, true}) {
        ThreadPool pool(oneThread(1));
        const Latch gate = occupy(pool);
        pool.post(doNothing);
        pool.postAfter(1ms, doNothing);
        BlockedCall plain([&] { return pool.post(mustNotRun); });
        BlockedCall delayed([&] { return pool.postAfter(1ms, mustNotRun); });
        const auto stopped = pool.stopAsync(force);
        CHECK_STATUS(plain.finish(), Status::Closed);
        CHECK_STATUS(delayed.finish(), Status::Closed);
        gate.open();
        stopped.get(patience);
    }
}

TEST(a_task_may_stop_its_own_pool) {
    for (const bool force : {false, true}) {
        ThreadPool pool(oneThread());
        const Latch gate = occupy(pool);
        const auto stopper = runIn(pool, [&] { pool.stop(force); }), next = runIn(pool, doNothing);
        gate.open();
        CHECK_OUTCOME(stopper, Status::Ok);
        CHECK_OUTCOME(next, force ? Status::Closed : Status::Ok);
    }
}

TEST(a_task_may_destroy_its_own_pool) {
    auto options = oneThread();
    options.name = "doomed";
    auto pool = std::make_unique<ThreadPool>(options);
    const Latch gate = occupy(*pool);
    pool->post([&] { pool.reset(); });
    const auto later = pool->submitAfter(5ms, doNothing);
    gate.open();
    later.get(patience);
    CHECK_EVENTUALLY(threadsNamed("doomed").empty());
}

TEST(a_task_may_hold_the_last_reference_to_its_pool) {
    for (const bool cancel : {false, true}) {
        auto pool = std::make_shared<ThreadPool>(oneThread());
        const std::weak_ptr<ThreadPool> watched = pool;
        const Latch gate = occupy(*pool);
        const auto last = pool->submitAfter(cancel ? 1h : 0h, [pool] {});
        pool.reset();
        gate.open();
        CHECK(!cancel || last.cancel());
        CHECK_EVENTUALLY(watched.expired());
    }
}

TEST(under_racing_submitters_and_stops_a_task_runs_once_or_fails) {
    for (int round = 0; round < 100; ++round) {
        auto options = threads(round % 3, 3);
        options.queueSize = options.delayQueueSize = 4;
        options.keepAlive = 0s;
        options.order = static_cast<QueueOrder>(round / 2 % 4);
        raceSubmittersAndStops(options, round % 2 == 0, round);
    }
}

TEST(under_racing_submitters_and_stops_a_plugged_task_runs_once_or_fails) {
    captureLog();
    for (int round = 0; round < 30; ++round) {
        auto options = threads(round % 3, 3);
        options.queue = std::make_shared<MixedQueue>(4, 4);
        raceSubmittersAndStops(options, round % 2 == 0, round * 3L);
    }
}

TEST(shutdown_drops_the_tasks_that_are_not_due_and_waits_for_the_rest) {
    const Journal log = captureLog(), journal;
    auto options = oneThread();
    options.startNow = false;
    ThreadPool pool(options);
    const auto actor = spawn();
    const auto distant = pool.submitAfter(1h, mustNotRun);
    pool.post([&] { actor->enqueue([&] { pool.post(journal.adding("there and back")); }); });
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "there and back");
    CHECK_OUTCOME(distant, Status::Closed);
    CHECK_CONTAINS(log.text(), "1 task(s) never ran");
    CHECK(threadsNamed("actorrt-pool").empty());
    CHECK_STATUS(pool.post(mustNotRun), Status::Closed);
    CHECK_THROWS(Status::Closed, ThreadPool());
}

TEST(shutdown_turns_away_an_actor_that_waits_for_room_among_the_delayed_tasks) {
    captureLog();
    ThreadPool pool(oneThread(1));
    pool.postAfter(1h, mustNotRun);
    const auto blocked = blockOn(
        spawn(), [&] { CHECK_STATUS(pool.post(TaskOptions{1h, 1h}, mustNotRun), Status::Closed); });
    CHECK_OK(shutdown(patience));
    CHECK_OUTCOME(blocked, Status::Ok);
    CHECK_EQ(pool.delayQueueSize(), 0);
}

TEST(a_shutdown_that_times_out_names_the_pool_and_drops_its_queue) {
    captureLog();
    auto options = oneThread();
    options.name = "stuck";
    ThreadPool pool(options);
    const Latch gate = occupy(pool);
    const auto queued = pool.submit(mustNotRun);
    CHECK_STATUS(shutdown(5ms), Status::Timeout);
    CHECK_CONTAINS(lastError(), "stuck");
    CHECK_OUTCOME(queued, Status::Closed);
    gate.open();
}

TEST(a_task_cannot_call_shutdown) {
    ThreadPool pool;
    CHECK_STATUS(pool.submit([] { return actorrt_shutdown(0); }).get(), Status::Deadlock);
}

TEST(exit_with_no_grace_lets_a_running_task_finish_and_starts_no_other) {
    const std::string written = runInChild([] {
        setExitGrace(0s);
        auto options = oneThread();
        options.name = "busy";
        static auto* const pool = new ThreadPool(options);
        const Latch entered;
        pool->post([entered] {
            entered.open();
            // An exit does not wait for a task that is in one of the library's waits.
            CHECK_EVENTUALLY(actorrt_pool_start(pool->handle()) == ACTORRT_CLOSED);
            std::this_thread::sleep_for(10ms);
            fputs("finished\n", stderr);
        });
        pool->post(mustNotRun);
        pool->postAfter(1h, mustNotRun);
        entered.wait();
    });
    CHECK_CONTAINS(written, "finished");
    CHECK_CONTAINS(written, "pool \"busy\"");
}

TEST(exit_finishes_a_backlog_that_outlasts_the_grace) {
    const auto child = [] {
        setExitGrace(500ms);
        auto options = oneThread();
        options.startNow = false;
        static auto* const pool = new ThreadPool(options);
        for (int i = 0; i < 70; ++i)
            pool->post([] { std::this_thread::sleep_for(10ms); });
        pool->post([] { pool->post([] { fputs("finished", stderr); }); });
    };
    CHECK_TEXT(runInChild(child), "finished");
}

TEST(a_static_pool_runs_its_tasks_at_exit) {
    const auto child = [] {
        static ThreadPool pool;
        pool.postAfter(5ms, [] { fputs("ran", stderr); });
    };
    CHECK_TEXT(runInChild(child), "ran");
}

TEST(a_pool_that_is_destroyed_late_in_an_exit_does_not_hang) {
    runInChild([] {
        static std::unique_ptr<ThreadPool> pool;
        pool = std::make_unique<ThreadPool>();
        pool->postAfter(1h, mustNotRun);
    });
}

TEST(a_task_may_exit) {
    const auto child = [] {
        static ThreadPool pool;
        pool.post([] { std::exit(3); });
        Latch().wait();
    };
    runInChild(child, 3);
}

TEST(a_forked_child_cannot_use_its_parents_pool_but_can_make_its_own) {
    auto pool = std::make_unique<ThreadPool>(oneThread());
    const Latch gate = occupy(*pool);
    const auto queued = pool->submit(getpid);
    const auto child = [&] {
        gate.open();
        CHECK_STATUS(pool->post(mustNotRun), Status::Inherited);
        CHECK_OUTCOME(pool->submit(mustNotRun), Status::Inherited);
        CHECK_THROWS(Status::Inherited, pool->wait());
        pool.reset();
        useNewPool();
        CHECK_OK(shutdown(patience));
    };
    CHECK_TEXT(runInChild(child),
               "actorrt: a task was refused: `pool` was made before this process was forked\n");
    gate.open();
    CHECK_EQ(queued.get(), getpid());
}

TEST(a_task_may_fork) {
    ThreadPool pool;
    const auto child = [] {
        useNewPool();
        CHECK_OK(shutdown(patience));
    };
    runIn(pool, [&] { CHECK_TEXT(runInChild(child), ""); }).get(patience);
}

TEST(destroying_a_pool_turns_its_blocked_submitters_away) {
    auto options = oneThread(1);
    options.startNow = false;
    auto pool = std::make_unique<ThreadPool>(options);
    CHECK_OK(pool->post([] {}));
    // The first poll of a wait shows that it has begun.
    const Tally blocked;
    const auto announce = [](void* tally) {
        static_cast<const Tally*>(tally)->add();
        return false;
    };
    std::thread submitter([&, raw = pool.get()] {
        actorrt_thread_set_interrupt_poll(announce, const_cast<Tally*>(&blocked));
        CHECK(raw->post(within(patience), [] {}) == Status::Closed);
    });
    while (blocked == 0)
        std::this_thread::yield();
    pool.reset();
    submitter.join();
}

TEST(a_destructor_outlasts_a_limit_on_waits) {
    const Tally finished;
    {
        ThreadPool pool(oneThread());
        CHECK_OK(pool.postAfter(50ms, [finished] { finished.add(); }));
        actorrt_thread_limit_waits(0);
    }
    actorrt_thread_limit_waits(ACTORRT_FOREVER);
    CHECK_EQ(finished, 1);
}

TEST(a_pool_can_be_stopped_by_a_static_destructor) {
    // It is made before the runtime, and so destroyed after the runtime's own exit handler.
    static struct Owner {
        ~Owner() { pool->stop(); }
        std::unique_ptr<ThreadPool> pool;
    } owner;
    const Tally ran;
    owner.pool = std::make_unique<ThreadPool>(oneThread());
    runIn(*owner.pool, [ran] { ran.add(); }).get();
    CHECK_EQ(ran, 1);
    std::exit(0); // NOLINT(concurrency-mt-unsafe): the pool outlives the check for leaks
}

TEST(exit_finishes_the_messages_of_an_actor_that_the_delayed_tasks_have_muted) {
    const std::string written = runInChild([] {
        static auto* const pool = new ThreadPool(oneThread(1));
        const auto actor = spawn();
        for (int i = 0; i < 2; ++i)
            runOn(actor, [] { pool->postAfter(1h, mustNotRun); }).get();
        actor->enqueue([] { fputs("finished\n", stderr); });
    });
    CHECK_CONTAINS(written, "finished");
    CHECK_CONTAINS(written, "2 delayed");
}
