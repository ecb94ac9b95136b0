// What a full pool does to those who send to it, and what a cancel gives back.
#include "pool_support.hpp"

#include <algorithm>
#include <random>

using namespace actorrt;

namespace {

/// With one thread and one place: the pool's own, or else that of a plugged queue.
ThreadPoolOptions onePlace(bool isPlugged) {
    auto options = oneThread(isPlugged ? 0 : 1);
    if (isPlugged)
        options.queue = std::make_shared<FifoQueue>(1);
    return options;
}

/// Returns once the one thread is busy and the one place is taken.
Latch fill(ThreadPool& pool) {
    Latch gate = occupy(pool);
    CHECK_OK(pool.post(doNothing));
    return gate;
}

/// It has no extra threads, so that a wait on it fails.
Executor withoutStandIns() {
    return Executor::scheduler({"lean", 1, 0});
}

} // namespace

TEST(an_actors_post_to_a_full_pool_goes_in_and_mutes_the_actor) {
    const Journal log = captureLog(), journal;
    ThreadPool pool(oneThread(1));
    const Latch gate = fill(pool);
    const Executor executor = withoutStandIns();
    const auto sender = spawn("", {executor});
    runOn(sender, [&] { CHECK_OK(pool.post(journal.adding("posted"))); }).get(patience);
    CHECK_EQ(pool.queueSize(), 2);
    const auto next = runOn(sender, doNothing);
    spawn("", {executor})->call(doNothing);
    CHECK(!next.wait(10ms));
    gate.open();
    next.get(patience);
    journal.waitFor("posted");
    CHECK_TEXT(log.text(), "");
}

TEST(posts_of_100000_actors_all_arrive_in_order_with_no_extra_threads) {
    constexpr int senders = CHECK_IS_SANITIZED ? 10'000 : 100'000, each = 3;
    const Journal log = captureLog();
    const Executor executor = withoutStandIns();
    ThreadPool pool(oneThread(64));
    const Latch gate = occupy(pool);
    std::vector<int> arrived(senders);
    const Tally total;
    for (int& count : arrived) {
        const auto sender = spawn("", {executor});
        for (int number = 0; number < each; ++number) {
            sender->enqueue([&, number] {
                CHECK_OK(pool.post([&, number] {
                    CHECK_EQ(count++, number);
                    total.add();
                }));
            });
        }
    }
    CHECK_EVENTUALLY(pool.queueSize() >= senders);
    CHECK_LE(pool.queueSize(), senders + 64);
    gate.open();
    total.waitFor(long{senders} * each);
    CHECK_TEXT(log.text(), "");
}

TEST(one_call_that_keeps_posting_is_held_to_a_few_places_past_the_bound) {
    ThreadPool pool(oneThread(4));
    const Latch gate = occupy(pool);
    const Tally runs;
    const auto flood = blockOn(spawn(), [&] {
        for (int i = 0; i < 1000; ++i)
            CHECK_OK(pool.post([runs] { runs.add(); }));
    });
    CHECK_LE(pool.queueSize(), 4 + 16);
    gate.open();
    runs.waitFor(1000);
    flood.get(patience);
}

TEST(a_post_that_cannot_block_goes_past_the_bound_and_is_logged_once) {
    const Journal log = captureLog();
    ThreadPool pool(oneThread(1));
    const Latch gate = occupy(pool);
    runOn(spawn("", {withoutStandIns()}), [&] {
        for (int i = 0; i < 100; ++i)
            CHECK_OK(pool.post(doNothing));
    }).get(patience);
    CHECK_EQ(pool.queueSize(), 100);
    CHECK_EQ(occurrences(log, "past the bound"), 1);
    gate.open();
}

TEST(an_actor_is_let_go_when_the_pools_tasks_wait_for_it) {
    captureLog();
    // Many times, since the task's first wait races with the overdrafts of the call.
    for (int round = 0; round < MANY(200); ++round) {
        const int postsInOneCall = round == 0 ? 1 : 50;
        ThreadPool pool(oneThread(1));
        const auto actor = spawn();
        const Tally answers;
        const auto callBack = [&] {
            runOn(actor, doNothing).get();
            answers.add();
        };
        for (int call = 0; call < 100 / postsInOneCall; ++call) {
            actor->enqueue([&] {
                for (int i = 0; i < postsInOneCall; ++i)
                    CHECK_OK(pool.post(callBack));
            });
        }
        answers.waitFor(100);
    }
}

TEST(a_stop_of_the_pool_lets_a_muted_actor_go) {
    ThreadPool pool(oneThread(1));
    const Latch gate = fill(pool), ran;
    const auto sender = spawn();
    runOn(sender, [&] { pool.post([ran] { ran.open(); }); }).get(patience);
    const auto stopped = pool.stopAsync();
    runOn(sender, doNothing).get(patience);
    gate.open();
    stopped.get(patience);
    CHECK(ran.isOpen());
}

TEST(an_actors_submit_waits_for_room_in_its_future) {
    for (const bool isPlugged : {false, true}) {
        ThreadPool pool(onePlace(isPlugged));
        const Latch gate = fill(pool);
        const auto sender = spawn("", {withoutStandIns()});
        std::vector<int> order;
        std::vector<Future<void>> results;
        for (int i = 0; i < 50; ++i) {
            sender->call(
                [&] { results.push_back(runIn(pool, [&order, i] { order.push_back(i); })); });
        }
        gate.open();
        whenAll(results).get(patience);
        CHECK(order.size() == 50 && std::is_sorted(order.begin(), order.end()));
    }
}

TEST(an_actors_post_goes_round_a_full_plugged_queue_in_order) {
    ThreadPool pool(onePlace(true));
    const Latch gate = occupy(pool);
    const Journal journal;
    spawn("", {withoutStandIns()})->call([&] {
        for (const char* name : {"a", "b", "c"})
            CHECK_OK(pool.post(journal.adding(name)));
    });
    gate.open();
    pool.stop();
    CHECK_TEXT(journal.text(), "a, b, c");
}

TEST(a_loops_submit_waits_for_room_in_its_future) {
    ThreadPool pool(oneThread(1));
    const Latch gate = fill(pool);
    Future<void> result;
    const EventLoop loop = EventLoop::current();
    loop.post([&] { result = runIn(pool, doNothing); });
    loop.run();
    CHECK_EQ(pool.queueSize(), 2);
    gate.open();
    result.get(patience);
}

TEST(a_timeout_makes_even_an_actor_block_and_be_refused) {
    for (const bool isPlugged : {false, true}) {
        ThreadPool pool(onePlace(isPlugged));
        const Latch gate = fill(pool);
        spawn()->call([&] {
            CHECK_STATUS(pool.post(within(1ms), mustNotRun), Status::Timeout);
            CHECK_OUTCOME(pool.submit(within(1ms), mustNotRun), Status::Timeout);
        });
        CHECK_EQ(pool.queueSize(), 1);
        gate.open();
    }
}

TEST(when_full_it_grows_for_senders_that_do_not_block) {
    for (const bool isPlugged : {false, true}) {
        for (const bool hasFuture : {false, true}) {
            auto options = onePlace(isPlugged);
            options.maxThreads = 2;
            options.growth = Growth::WhenFull;
            options.scaleOut = 5ms;
            ThreadPool pool(options);
            const Latch gate = fill(pool), ran;
            const std::function<void()> task = [ran] { ran.open(); };
            spawn()->enqueue([&] { hasFuture ? void(runIn(pool, task)) : void(pool.post(task)); });
            ran.wait();
            CHECK_EQ(pool.threadCount(), 2);
            gate.open();
        }
    }
}

TEST(a_cancelled_task_frees_its_arguments_and_its_place_at_once) {
    for (const bool isPlugged : {false, true}) {
        ThreadPool pool(onePlace(isPlugged));
        const Latch gate = occupy(pool);
        const Token token = makeToken();
        const auto queued = pool.submit([token] { mustNotRun(); });
        CHECK(queued.cancel());
        CHECK(isReturned(token));
        CHECK_EQ(pool.queueSize(), 0);
        const auto next = pool.submit(within(0s), doNothing);
        BlockedCall waiting([&] { return pool.post(doNothing); });
        CHECK(next.cancel());
        CHECK_OK(waiting.finish());
        gate.open();
    }
}

TEST(cancels_anywhere_in_a_long_queue_leave_the_rest_in_order) {
    ThreadPool pool(oneThread());
    const Latch gate = occupy(pool);
    std::vector<int> ran, kept;
    std::vector<std::pair<int, Future<void>>> tasks;
    tasks.reserve(5000);
    for (int i = 0; i < 5000; ++i)
        tasks.emplace_back(i, runIn(pool, [&ran, i] { ran.push_back(i); }));
    std::shuffle(tasks.begin(), tasks.end(), std::mt19937(1));
    for (const auto& [number, task] : tasks)
        kept.size() < 1000 ? kept.push_back(number) : void(task.cancel());
    CHECK_EQ(pool.queueSize(), 1000);
    gate.open();
    pool.stop();
    std::sort(kept.begin(), kept.end());
    CHECK(ran == kept);
}

TEST(a_task_that_a_running_one_needs_can_still_be_cancelled) {
    ThreadPool pool(oneThread());
    runIn(pool, [&] {
        const Latch gate;
        const Token token = makeToken();
        const auto first = runIn(pool, [gate] { gate.wait(); });
        const auto second = pool.submit([token] { mustNotRun(); });
        const auto both = whenAll(first, second);
        CHECK(!both.wait(1ms));
        CHECK(second.cancel() && isReturned(token));
        gate.open();
    }).get(patience);
}

TEST(each_of_many_threads_that_wait_on_a_queue_gets_a_task) {
    MixedQueue queue;
    const Tally runs;
    std::vector<std::thread> poppers(16);
    for (auto& popper : poppers)
        popper = std::thread([&] { queue.pop(patience).value().run(); });
    CHECK(!queue.pop(5ms));
    for (int i = 0; i < 16; ++i)
        queue.push({[runs] { runs.add(); }, ranked(0, (15 - i) % 4 * 2ms)});
    for (auto& popper : poppers)
        popper.join();
    CHECK_EQ(runs, 16);
}
