// A pool's settings, growth, submitting and orders.
#include "pool_support.hpp"

#include <array>
#include <stdexcept>

using namespace actorrt;

namespace {

ThreadPoolOptions whenFull(std::size_t least, std::size_t most, Duration scaleOut) {
    auto options = threads(least, most);
    options.growth = Growth::WhenFull;
    options.queueSize = 1;
    options.scaleOut = scaleOut;
    return options;
}

/// The order in which one mix of tasks runs, once all are due.
std::string runsOf(QueueOrder order) {
    auto options = oneThread();
    options.order = order;
    options.startNow = false;
    ThreadPool pool(options);
    const Journal journal;
    pool.post(journal.adding("a"));
    pool.post(ranked(0, 100ms), journal.adding("late"));
    const int64_t start = check_now();
    pool.post(ranked(-1, 1ns), journal.adding("soon"));
    pool.post(ranked(1), journal.adding("b"));
    pool.post(journal.adding("c"));
    const bool wasHeldUp = check_now() - start > 50 * MILLISECOND;
    std::this_thread::sleep_for(100ms);
    pool.stop();
    return wasHeldUp ? runsOf(order) : journal.text();
}

long sleepsOfThreads(const std::string& prefix) {
    const std::string field = "\nvoluntary_ctxt_switches:";
    long sleeps = 0;
    for (const std::string& status : threadsNamed(prefix))
        sleeps += std::stol(status.substr(status.find(field) + field.size()));
    return sleeps;
}

} // namespace

TEST(the_defaults_are_the_documented_ones) {
    const ThreadPool pool;
    const auto options = pool.options();
    CHECK_EQ(options.minThreads, 1);
    CHECK_GE(options.maxThreads, 2);
    CHECK_LE(options.maxThreads, std::thread::hardware_concurrency() + 1);
    CHECK_EQ(options.queueSize, 1000);
    CHECK_EQ(options.delayQueueSize, 1000);
    CHECK_EQ(options.keepAlive.nanoseconds(), 10000 * MILLISECOND);
    CHECK_EQ(options.scaleOut.nanoseconds(), 300 * MILLISECOND);
    CHECK(options.growth == Growth::Eager);
    CHECK_EQ(pool.threadCount(), 1);
}

TEST(impossible_thread_counts_are_refused_and_change_nothing) {
    ThreadPool pool(threads(2, 3));
    for (const auto& options : {threads(3, 2), threads(0, 0), threads(1, 4097)}) {
        CHECK_THROWS(Status::InvalidArgument, ThreadPool{options});
        CHECK_THROWS(Status::InvalidArgument, pool.configure(options));
        CHECK_CONTAINS(lastError(), "maximum");
    }
    CHECK_EQ(pool.options().maxThreads, 3);
    CHECK_EQ(pool.threadCount(), 2);
}

TEST(a_task_takes_arguments_and_gives_its_result) {
    struct Scale {
        int times(int number) const { return number * factor; }
        int factor;
    };
    ThreadPool pool;
    const Scale scale{3};
    CHECK_EQ(pool.submit(&Scale::times, &scale, 5).get(), 15);
    const auto passOn = [](std::unique_ptr<int> box) { return box; };
    CHECK_EQ(*pool.submit(passOn, std::make_unique<int>(7)).get(), 7);
    CHECK_EQ(pool.submit([&] { return pool.submit([] { return 9; }); }).get(), 9);
}

TEST(arguments_are_copied_when_the_task_is_submitted) {
    ThreadPool pool(oneThread());
    const Latch gate = occupy(pool);
    std::string text = "before";
    const auto echo = pool.submit([](const std::string& it) { return it; }, text);
    text = "after";
    gate.open();
    CHECK_TEXT(echo.get(), "before");
}

TEST(a_task_that_throws_kills_no_thread) {
    const Journal log = captureLog();
    ThreadPool pool(oneThread());
    const pid_t thread = pool.submit(gettid).get();
    CHECK_EQ(oopsOf(runIn(pool, [] { throw Oops(4); })), 4);
    CHECK_TEXT(log.text(), "");
    pool.post([] { throw std::runtime_error("posted"); });
    pool.post([] { throw 1; }); // NOLINT(bugprone-std-exception-baseclass)
    static_cast<void>(runIn(pool, [] { throw std::runtime_error("unread"); }));
    CHECK_EQ(pool.submit(gettid).get(), thread);
    CHECK_EQ(occurrences(log, "a task failed"), 2);
    CHECK(log.has("posted") && log.has("unread"));
}

TEST(it_grows_from_none_to_the_maximum_and_back) {
    auto options = threads(0, 4);
    options.keepAlive = 5ms;
    options.name = "elastic";
    ThreadPool pool(options);
    for (int round = 0; round < 3; ++round) {
        CHECK_EQ(pool.threadCount(), 0);
        const Latch gate = occupy(pool, 4);
        const auto fifth = pool.submit(doNothing);
        CHECK(!fifth.wait(10ms));
        CHECK_EQ(pool.threadCount(), 4);
        CHECK_EQ(pool.queueSize(), 1);
        gate.open();
        fifth.get(patience);
        CHECK_EVENTUALLY(pool.threadCount() == 0 && threadsNamed("elastic").empty());
    }
}

TEST(threads_stay_for_the_keep_alive_and_the_minimum_for_good) {
    auto options = threads(2, 4);
    options.keepAlive = 50ms;
    ThreadPool pool(options);
    const Latch gate = occupy(pool, 4);
    const int64_t start = check_now();
    gate.open();
    CHECK_EVENTUALLY(pool.threadCount() < 4);
    CHECK_GE(check_now() - start, 50 * MILLISECOND);
    CHECK_EVENTUALLY(pool.threadCount() == 2);
    outwaitTimers(100ms);
    CHECK_EQ(pool.threadCount(), 2);
}

TEST(a_task_is_not_lost_to_a_thread_that_retires) {
    for (const Growth growth : {Growth::Eager, Growth::WhenFull}) {
        auto options = threads(0, 2);
        options.keepAlive = 0s;
        options.growth = growth;
        ThreadPool pool(options);
        for (int i = 0; i < 500; ++i) {
            pool.submitAfter(i % 5 == 0 ? 20us : 0us, doNothing).get(patience);
            std::this_thread::sleep_for(i % 3 * 1us);
        }
    }
}

TEST(no_more_than_the_maximum_run_at_once) {
    Crowd crowd;
    ThreadPool pool(threads(0, 3));
    for (int i = 0; i < 500; ++i)
        pool.post(&Crowd::visit, &crowd);
    CHECK(pool.wait(patience));
    CHECK_LE(crowd.most(), 3);
}

TEST(when_full_it_grows_only_for_a_submitter_that_has_waited) {
    ThreadPool pool(whenFull(0, 2, 100ms));
    const Latch gate = occupy(pool);
    CHECK_OK(pool.post([gate] { gate.wait(); }));
    CHECK_STATUS(pool.post(within(5ms), mustNotRun), Status::Timeout);
    outwaitTimers(120ms);
    CHECK_EQ(pool.threadCount(), 1);

    const int64_t start = check_now();
    CHECK_OK(pool.post(doNothing));
    CHECK_GE(check_now() - start, 100 * MILLISECOND);
    CHECK_EQ(pool.threadCount(), 2);

    reconfigure(pool, [](auto& it) { it.scaleOut = 0s; });
    CHECK_STATUS(pool.post(within(20ms), mustNotRun), Status::Timeout);
    CHECK_EQ(pool.threadCount(), 2);
    gate.open();
}

TEST(a_new_policy_or_maximum_starts_the_tasks_that_wait) {
    ThreadPool pool(whenFull(1, 2, 1h));
    const Latch gate = occupy(pool), entered;
    pool.post([=] { entered.open(), gate.wait(); });
    reconfigure(pool, [](auto& it) { it.growth = Growth::Eager; });
    entered.wait();
    const auto third = pool.submit(doNothing);
    CHECK(!third.wait(5ms));
    reconfigure(pool, [](auto& it) { it.maxThreads = 3; });
    third.get(patience);
    gate.open();
}

TEST(a_lower_maximum_ends_no_task_and_holds_back_the_later_ones) {
    Crowd crowd;
    ThreadPool pool(threads(1, 4));
    const Latch gate = occupy(pool, 4);
    pool.configure(threads(1, 1));
    for (int i = 0; i < 50; ++i)
        pool.post(&Crowd::visit, &crowd);
    CHECK_EQ(pool.threadCount(), 4);
    gate.open();
    CHECK(pool.wait(patience));
    CHECK_EQ(crowd.most(), 1);
    CHECK_EVENTUALLY(pool.threadCount() == 1);
}

TEST(a_new_minimum_or_keep_alive_reaches_idle_threads) {
    auto options = threads(0, 4);
    options.keepAlive = Duration::forever();
    ThreadPool pool(options);
    reconfigure(pool, [](auto& it) { it.minThreads = 3; });
    CHECK_EQ(pool.threadCount(), 3);
    reconfigure(pool, [](auto& it) { it.minThreads = 1; });
    outwaitTimers(5ms);
    CHECK_EQ(pool.threadCount(), 3);
    reconfigure(pool, [](auto& it) { it.keepAlive = 1ms; });
    CHECK_EVENTUALLY(pool.threadCount() == 1);
}

TEST(a_larger_queue_admits_a_blocked_submitter_and_a_smaller_one_drops_nothing) {
    ThreadPool pool(oneThread(1));
    const Journal journal;
    const Latch gate = occupy(pool);
    pool.post(journal.adding("a"));
    BlockedCall second([&] { return pool.post(journal.adding("b")); });
    pool.configure(oneThread(3));
    CHECK_OK(second.finish());
    pool.configure(oneThread(1));
    CHECK_EQ(pool.queueSize(), 2);
    CHECK_STATUS(pool.post(within(0s), mustNotRun), Status::Timeout);
    gate.open();
    pool.stop();
    CHECK_TEXT(journal.text(), "a, b");
}

TEST(a_full_queue_refuses_after_the_timeout_and_destroys_the_task) {
    const Journal log = captureLog();
    ThreadPool pool(oneThread(1));
    const Latch gate = occupy(pool);
    const Token token = makeToken();
    pool.post(doNothing);
    const int64_t start = check_now();
    CHECK_STATUS(pool.post(within(10ms), std::function<void(Token)>(), token), Status::Timeout);
    CHECK_GE(check_now() - start, 10 * MILLISECOND);
    CHECK_OUTCOME(pool.submit(within(0s), [token] { mustNotRun(); }), Status::Timeout);
    CHECK(isReturned(token));
    CHECK_TEXT(log.text(), "");
    gate.open();
}

TEST(blocked_submitters_get_in_as_room_comes) {
    ThreadPool pool(oneThread(1));
    const Latch gate = occupy(pool);
    const Journal journal;
    pool.post(journal.adding("a"));
    BlockedCall second([&] { return pool.post(journal.adding("b")); });
    BlockedCall third([&] { return pool.post(journal.adding("c")); });
    gate.open();
    CHECK_OK(second.finish());
    CHECK_OK(third.finish());
    pool.stop();
    CHECK_TEXT(journal.text(), "a, b, c");
}

TEST(delayed_tasks_have_room_of_their_own) {
    ThreadPool pool(oneThread(1));
    const auto first = pool.submitAfter(1h, mustNotRun);
    CHECK_STATUS(pool.post(TaskOptions{1h, 1ms}, mustNotRun), Status::Timeout);
    pool.submit(doNothing).get(patience);
    CHECK_EQ(pool.queueSize(), 0);
    CHECK_EQ(pool.delayQueueSize(), 1);
    BlockedCall second([&] { return pool.postAfter(1ms, doNothing); });
    CHECK(first.cancel());
    CHECK_OK(second.finish());
}

TEST(a_size_of_zero_is_no_bound) {
    ThreadPool pool(oneThread(0));
    const Latch gate = occupy(pool);
    for (int i = 0; i < 2000; ++i) {
        CHECK_OK(pool.post(within(0s), doNothing));
        CHECK_OK(pool.post(TaskOptions{1ns, 0s}, doNothing));
    }
    CHECK_EQ(pool.queueSize(), 2000);
    CHECK_EQ(pool.delayQueueSize(), 2000);
    gate.open();
}

TEST(its_own_tasks_never_wait_for_room) {
    ThreadPool pool(oneThread(1));
    const Tally runs;
    pool.post([&] {
        for (int i = 0; i < 10; ++i)
            CHECK_OK(pool.postAfter(i % 2 * 1ms, [runs] { runs.add(); }));
    });
    CHECK(pool.wait(patience));
    CHECK_EQ(runs, 10);
}

TEST(tasks_wait_for_start) {
    auto options = threads(2, 2);
    options.startNow = false;
    ThreadPool pool(options);
    const auto plain = pool.submit(doNothing), delayed = pool.submitAfter(1ms, doNothing);
    CHECK(!pool.wait(10ms));
    CHECK(!plain.ready() && !delayed.ready());
    CHECK_EQ(pool.threadCount(), 0);
    pool.start();
    pool.start();
    CHECK_EQ(pool.threadCount(), 2);
    whenAll(plain, delayed).get(patience);
}

TEST(a_delayed_task_is_never_early_and_holds_no_thread) {
    ThreadPool pool(threads(0, 2));
    const auto distant = pool.submitAfter(std::chrono::hours::max(), mustNotRun);
    CHECK_EQ(pool.threadCount(), 0);
    for (const auto delay : {20ms, 1ms, 5ms, -5ms}) {
        const int64_t start = check_now();
        CHECK_GE(pool.submitAfter(delay, check_now).get(patience) - start,
                 delay.count() * MILLISECOND);
    }
    CHECK(distant.cancel());
}

TEST(in_the_mixed_order_due_delayed_tasks_go_first) {
    CHECK_TEXT(runsOf(QueueOrder::Mixed), "soon, late, a, b, c");
}

TEST(in_the_fifo_order_tasks_go_as_they_came) {
    CHECK_TEXT(runsOf(QueueOrder::Fifo), "a, late, soon, b, c");
}

TEST(in_the_priority_order_the_due_time_breaks_ties) {
    CHECK_TEXT(runsOf(QueueOrder::Priority), "b, a, c, late, soon");
}

TEST(in_the_delay_order_a_plain_task_is_due_when_it_comes) {
    CHECK_TEXT(runsOf(QueueOrder::Delay), "a, soon, b, c, late");
}

TEST(in_no_order_does_a_task_wait_for_one_that_is_not_due) {
    for (const auto order :
         {QueueOrder::Mixed, QueueOrder::Fifo, QueueOrder::Priority, QueueOrder::Delay}) {
        auto options = oneThread();
        options.order = order;
        ThreadPool pool(options);
        const auto distant = pool.submit(ranked(9, 1h), mustNotRun);
        pool.submit(doNothing).get(patience);
        CHECK(distant.cancel());
    }
}

TEST(cancelling_skips_only_a_task_that_has_not_started) {
    ThreadPool pool(oneThread());
    const Latch entered, gate;
    const Token token = makeToken();
    const auto running = runIn(pool, [=] { entered.open(), gate.wait(); });
    entered.wait();
    const auto delayed = pool.submitAfter(1h, [token] { mustNotRun(); });
    CHECK(delayed.cancel());
    CHECK(isReturned(token));
    CHECK_EQ(pool.delayQueueSize(), 0);

    const auto queued = pool.submit(mustNotRun);
    CHECK(queued.cancel());
    CHECK(pool.submit(mustNotRun).cancel());
    CHECK_EQ(pool.queueSize(), 0);
    CHECK(!running.cancel());
    gate.open();
    CHECK(pool.wait(patience));
    CHECK_OUTCOME(running, Status::Ok);
    CHECK_OUTCOME(queued, Status::Cancelled);
    CHECK_OUTCOME(delayed, Status::Cancelled);
}

TEST(a_cancel_that_races_with_the_start_is_true_exactly_when_it_wins) {
    ThreadPool pool(threads(2, 2));
    const Tally runs;
    long cancelled = 0;
    for (int i = 0; i < 5000; ++i)
        cancelled += pool.submitAfter(i % 2 * 1ns, [runs] { runs.add(); }).cancel();
    CHECK(pool.wait(patience));
    CHECK_EQ(runs + cancelled, 5000);
    CHECK_EQ(pool.queueSize() + pool.delayQueueSize(), 0);
}

TEST(the_hooks_run_first_and_last_on_a_named_thread) {
    const Journal journal;
    auto options = oneThread();
    options.name = "disk";
    options.onThreadStart = [journal] { journal.add("start " + threadName().substr(0, 4)); };
    options.onThreadStop = [journal] { journal.add("stop " + threadName().substr(0, 4)); };
    ThreadPool(options).post(journal.adding("task"));
    CHECK_TEXT(journal.text(), "start disk, task, stop disk");
}

TEST(an_actor_takes_messages_while_the_pool_works_for_it) {
    ThreadPool pool(oneThread());
    const auto actor = spawn();
    const Latch gate;
    const auto result = actor->ask([&] {
        const auto work = pool.submit([gate] {
            CHECK(!Actor::currentActor());
            gate.wait();
            return 20;
        });
        return work.then([&](int number) {
            CHECK(Actor::currentActor() == actor.get());
            return number + 1;
        });
    });
    actor->call([&] { gate.open(); });
    CHECK_EQ(result.get(patience), 21);
}

TEST(an_idle_pool_uses_no_cpu) {
    auto options = threads(2, 2);
    ThreadPool plain(options);
    options.queue = std::make_shared<FifoQueue>();
    ThreadPool plugged(options);
    std::vector<Future<void>> distant;
    for (ThreadPool* pool : {&plain, &plugged}) {
        distant.push_back(pool->submitAfter(1h, mustNotRun));
        for (int i = 0; i < 100; ++i)
            runIn(*pool, [pool] { pool->submit(doNothing).get(patience); }).get();
    }
    const auto sleepsDuring = [](std::chrono::milliseconds window) {
        const long before = sleepsOfThreads("actorrt");
        std::this_thread::sleep_for(window);
        return sleepsOfThreads("actorrt") - before;
    };
    CHECK_EVENTUALLY(sleepsDuring(50ms) == 0);
    // Each thread may wake once, after a second, to give back memory.
    const std::clock_t cpuBefore = std::clock();
    CHECK_LE(sleepsDuring(300ms), 8);
    CHECK_LE(std::clock() - cpuBefore, CLOCKS_PER_SEC / 20);
    for (const auto& future : distant)
        CHECK(future.cancel());
}

TEST(tasks_keep_their_order_while_others_are_cancelled_or_delayed) {
    constexpr long senders = 3, each = 4000;
    for (const std::size_t bound : {0, 100}) {
        ThreadPool pool(oneThread(bound));
        std::array<long, senders> latest{};
        std::atomic<long> runs{0}, cancels{0};
        const auto send = [&](std::size_t sender) {
            for (long number = 1; number <= each; ++number) {
                const auto task = [&, sender, number] {
                    CHECK_LE(std::exchange(latest[sender], number), number - 1);
                    ++runs;
                };
                if (number % 500 == 0) {
                    CHECK_OK(pool.postAfter(1ns, [&] { ++runs; }));
                } else if (number % 90 == 0) {
                    cancels += pool.submit(task).cancel();
                } else {
                    CHECK_OK(pool.post(task));
                }
                CHECK(bound == 0 || number % 20 != 0 || pool.queueSize() <= bound);
            }
        };
        std::vector<std::thread> others;
        others.reserve(senders);
        for (std::size_t sender = 0; sender < senders; ++sender)
            others.emplace_back(send, sender);
        for (std::thread& other : others)
            other.join();
        CHECK(pool.wait(patience));
        CHECK_EQ(runs + cancels, senders * each);
        CHECK_EQ(pool.queueSize(), 0);
    }
}

TEST(a_lower_maximum_holds_back_the_rest_of_a_long_queue) {
    ThreadPool pool(threads(4, 4));
    const Latch gate = occupy(pool, 4);
    Crowd crowd;
    for (int i = 0; i < 200; ++i)
        CHECK_OK(pool.post([&] { crowd.visit(); }));
    pool.configure(threads(1, 2));
    gate.open();
    CHECK(pool.wait(patience));
    CHECK_LE(crowd.most(), 2);
}
