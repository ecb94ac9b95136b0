// Tasks that wait for tasks of their own pool.
#include "pool_support.hpp"

#include <future>

using namespace actorrt;

namespace {

/// Gives `depth`, by a chain of that many tasks that each wait for the next.
int descend(ThreadPool* pool, int depth, Duration timeout) {
    return depth == 0 ? 0 : pool->submit(descend, pool, depth - 1, timeout).get(timeout) + 1;
}

int fibonacci(ThreadPool* pool, int n, Duration timeout) {
    if (n < 2)
        return n;
    const auto [a, b] = whenAll(pool->submit(fibonacci, pool, n - 1, timeout),
                                pool->submit(fibonacci, pool, n - 2, timeout))
                            .get(timeout);
    return a + b;
}

/// No rescue from a stall can help these, so only the wait itself can.
void withEachPool(const std::function<void(ThreadPool&)>& check) {
    for (const std::size_t most : {1, 2, 5}) {
        for (int kind = 0; kind < 4; ++kind) {
            auto options = oneThread(1);
            options.maxThreads = most;
            options.growth = kind == 1 ? Growth::WhenFull : Growth::Eager;
            options.order = kind == 2 ? QueueOrder::Priority : QueueOrder::Mixed;
            options.queue = kind == 3 ? std::make_shared<FifoQueue>(2) : nullptr;
            ThreadPool pool(options);
            check(pool);
            CHECK_EVENTUALLY(pool.threadCount() <= most);
        }
    }
}

ThreadPoolOptions rescuedAfter(Duration scaleOut) {
    auto options = oneThread();
    options.scaleOut = scaleOut;
    return options;
}

std::future<void> submitStandard(ThreadPool& pool) {
    std::packaged_task<void()> task(doNothing);
    auto result = task.get_future();
    static_cast<void>(pool.submit(std::move(task)));
    return result;
}

} // namespace

TEST(untimed_waits_complete_20_deep_whatever_the_maximum) {
    withEachPool([](ThreadPool& pool) {
        CHECK_EQ(pool.submit(descend, &pool, 20, Duration::forever()).get(patience), 20);
    });
}

TEST(timed_waits_complete_20_deep_whatever_the_maximum) {
    withEachPool([](ThreadPool& pool) {
        CHECK_EQ(pool.submit(descend, &pool, 20, patience).get(patience), 20);
    });
}

TEST(when_all_completes_a_tree_whatever_the_maximum) {
    withEachPool([](ThreadPool& pool) {
        for (const Duration timeout : {Duration::forever(), Duration(patience)})
            CHECK_EQ(pool.submit(fibonacci, &pool, 10, timeout).get(patience), 55);
    });
}

TEST(an_untimed_wait_runs_the_subtask_itself_and_a_timed_one_does_not) {
    ThreadPool pool(oneThread());
    runIn(pool, [&] {
        CHECK_EQ(pool.submit(gettid).get(), gettid());
        CHECK_EQ(pool.threadCount(), 1);
        CHECK(pool.submit(gettid).get(patience) != gettid());
    }).get(patience);
}

TEST(a_chain_too_deep_for_one_stack_goes_on_in_extra_threads) {
    ThreadPool pool(oneThread());
    CHECK_EQ(pool.submit(descend, &pool, 1000, Duration::forever()).get(patience), 1000);
}

TEST(a_wait_that_needs_more_than_512_extra_threads_fails) {
    ThreadPool pool(oneThread());
    CHECK_EQ(pool.submit(descend, &pool, 512, patience).get(patience), 512);
    CHECK(pool.wait(patience));
    CHECK_OUTCOME(pool.submit(descend, &pool, 513, patience), Status::Exhausted);
}

TEST(a_timed_wait_for_many_subtasks_borrows_only_its_own_place) {
    Crowd crowd;
    ThreadPool pool(oneThread());
    runIn(pool, [&] {
        std::vector<Future<void>> parts(1000);
        for (auto& part : parts)
            part = pool.submit(&Crowd::visit, &crowd);
        whenAll(parts).get(patience);
    }).get(patience);
    CHECK_EQ(crowd.most(), 1);
}

TEST(a_timed_wait_keeps_its_timeout) {
    ThreadPool pool(oneThread());
    const Latch gate;
    CHECK_OUTCOME(runIn(pool, [&] { runIn(pool, [gate] { gate.wait(); }).get(5ms); }),
                  Status::Timeout);
    gate.open();
}

TEST(a_subtask_is_found_in_the_middle_of_a_long_queue) {
    ThreadPool pool(oneThread());
    runIn(pool, [&] {
        Future<void> middle;
        for (int i = 0; i < 6000; ++i)
            i == 3000 ? void(middle = pool.submit(doNothing)) : void(pool.post(doNothing));
        middle.get();
    }).get(patience);
}

TEST(a_task_may_wait_for_one_that_another_thread_submitted) {
    ThreadPool pool(oneThread());
    const Latch gate = occupy(pool);
    Future<void> later;
    const auto earlier = runIn(pool, [&] { later.get(); });
    later = pool.submit(doNothing);
    gate.open();
    earlier.get(patience);
}

TEST(a_subtask_on_the_same_stack_keeps_its_own_outcome) {
    ThreadPool pool(oneThread());
    const auto outer = pool.submit([&] {
        try {
            runIn(pool, [] { throw Oops(3); }).get();
        } catch (const Oops& oops) {
            return oops.code + pool.submit([] { return 10; }).get();
        }
        return 0;
    });
    CHECK_EQ(outer.get(patience), 13);
}

TEST(a_wait_that_leads_back_some_other_way_is_rescued_after_the_scale_out_time) {
    ThreadPool pool(rescuedAfter(30ms));
    const int64_t start = check_now();
    const Promise<void> promise;
    const auto waiter = runIn(pool, [=] { promise.future().get(); });
    pool.post([=] { promise.setValue(); });
    waiter.get(patience);
    CHECK_GE(check_now() - start, 30 * MILLISECOND);
    CHECK_EVENTUALLY(pool.threadCount() == 1);
}

TEST(waits_for_a_delayed_subtask_a_continuation_or_the_first_of_several_complete) {
    ThreadPool pool(rescuedAfter(1ms));
    runIn(pool, [&] {
        pool.submitAfter(5ms, doNothing).get();
        pool.submit(doNothing).then(doNothing).get();
        whenAny(pool.submit(doNothing), pool.submit(doNothing)).get();
    }).get(patience);
}

TEST(two_pools_may_wait_for_each_other) {
    ThreadPool first(rescuedAfter(1ms)), second(rescuedAfter(1ms));
    const auto back = [&] { first.submit(doNothing).get(); };
    runIn(first, [&] { runIn(second, back).get(); }).get(patience);
}

TEST(a_task_may_sleep_on_a_standard_future_or_poll_it) {
    ThreadPool pool(rescuedAfter(30ms));
    runIn(pool, [&] { submitStandard(pool).get(); }).get(patience);
    runIn(pool, [&] {
        for (const auto result = submitStandard(pool);
             result.wait_for(2ms) != std::future_status::ready;) {
        }
    }).get(patience);
}

TEST(a_task_that_computes_or_only_sleeps_is_no_stall) {
    ThreadPool pool(rescuedAfter(1ms));
    const Latch sleeping = occupy(pool), computing;
    Future<void> subtask;
    const Latch entered;
    pool.post([&] {
        subtask = pool.submit(doNothing);
        entered.open();
        computing.spin();
    });
    outwaitTimers(60ms);
    CHECK(!entered.isOpen());
    sleeping.open();
    entered.wait();
    CHECK(!subtask.wait(60ms));
    computing.open();
    pool.stop();
}

TEST(with_no_scale_out_time_the_maximum_is_strict) {
    ThreadPool pool(oneThread());
    const Promise<void> promise;
    pool.post([=] { promise.future().get(); });
    const auto next = pool.submit(doNothing);
    CHECK(!next.wait(60ms));
    reconfigure(pool, [](auto& it) { it.scaleOut = 1ms; });
    next.get(patience);
    promise.setValue();
}

TEST(a_forced_stop_fails_the_wait_for_a_subtask) {
    ThreadPool pool(oneThread());
    const auto outer = runIn(pool, [&] { pool.submitAfter(1h, mustNotRun).get(); });
    CHECK_EVENTUALLY(pool.delayQueueSize() == 1);
    pool.stop(true);
    CHECK_OUTCOME(outer, Status::Closed);
}

TEST(an_actor_that_blocks_on_a_task_that_blocks_on_it_gets_deadlock) {
    captureLog();
    ThreadPool pool(oneThread());
    const auto actor = spawn();
    const std::function<void()> callBack = [&] { runOn(actor, doNothing).get(); };
    const std::function<void()> bySubtask = [&] { runIn(pool, callBack).get(); };
    for (const auto& task : {callBack, bySubtask}) {
        CHECK_OUTCOME(runOn(actor, [&] { runIn(pool, task).get(); }), Status::Deadlock);
        CHECK(pool.wait(patience));
    }
}

TEST(a_failure_ends_a_wait_for_all_while_another_subtask_runs) {
    ThreadPool pool(threads(1, 3));
    const auto parent = [&] {
        const Latch gate;
        const auto slow = runIn(pool, [gate] { gate.wait(); });
        const auto failing = runIn(pool, [] { throw Error(Status::NotFound, "early"); });
        CHECK(outcomeOf(whenAll(std::vector{slow, failing})).status() == Status::NotFound);
        CHECK(!slow.ready());
        gate.open();
    };
    for (int round = 0; round < 10; ++round) {
        runIn(pool, parent).get();
        pool.wait();
    }
}

TEST(a_task_that_waits_within_a_deadline_does_not_run_the_subtask_itself) {
    ThreadPool pool;
    const Latch gate;
    const auto waited = pool.submit(
        [&] { return outcomeOf(pool.submit([gate] { gate.wait(); }).within(50ms)).status(); });
    CHECK_STATUS(waited.get(patience / 2), Status::Timeout);
    gate.open();
}
