// Queues of tasks, by themselves and plugged into a pool.
#include "pool_support.hpp"

#include <condition_variable>
#include <stdexcept>

using namespace actorrt;

namespace {

void drain(TaskQueue& queue) {
    while (const auto task = queue.pop(0s))
        CHECK(task->run());
}

std::string runsOf(TaskQueue&& queue) {
    const Journal journal;
    queue.push(journal.adding("a"));
    const Task late(journal.adding("late"), ranked(0, 1ns));
    queue.push({journal.adding("low"), ranked(-1)});
    queue.push({journal.adding("high"), ranked(1)});
    queue.push(late);
    queue.push({mustNotRun, ranked(9, 1h)});
    drain(queue);
    return journal.text();
}

/// The last task in is the first out, due or not.
class Stack : public TaskQueue {
public:
    explicit Stack(std::size_t capacity = 1000) : _capacity(capacity) {}

    bool push(Task task, Duration timeout) override {
        std::unique_lock lock(_mutex);
        if (!_changed.wait_for(lock, timeout.toChrono(), [&] { return _tasks.size() < _capacity; }))
            return false;
        _tasks.push_back(std::move(task));
        _changed.notify_all();
        return true;
    }

    std::optional<Task> pop(Duration timeout) override {
        std::unique_lock lock(_mutex);
        if (!_changed.wait_for(lock, timeout.toChrono(), [&] { return !_tasks.empty(); }))
            return std::nullopt;
        Task task = std::move(_tasks.back());
        _tasks.pop_back();
        _changed.notify_all();
        return task;
    }

    void clear() override {
        while (Stack::pop(0s)) {
        }
    }

private:
    std::size_t _capacity;
    std::mutex _mutex;
    std::condition_variable _changed;
    std::vector<Task> _tasks;
};

ThreadPoolOptions plugging(std::shared_ptr<TaskQueue> queue, std::size_t queueSize = 0) {
    auto options = oneThread(queueSize);
    options.queue = std::move(queue);
    return options;
}

} // namespace

TEST(each_queue_gives_its_due_tasks_in_its_own_order) {
    CHECK_TEXT(runsOf(FifoQueue()), "a, low, high, late");
    CHECK_TEXT(runsOf(PriorityQueue()), "high, a, late, low");
    CHECK_TEXT(runsOf(DelayQueue()), "a, late, low, high");
    CHECK_TEXT(runsOf(MixedQueue()), "late, a, low, high");
}

TEST(a_queue_counts_its_delayed_tasks_apart_whether_due_or_not) {
    const auto check = [](auto queue) {
        queue.push(doNothing);
        queue.push({doNothing, ranked(0, 1ns)});
        queue.push({mustNotRun, ranked(0, 1h)});
        CHECK(queue.queueSize() == 1 && queue.delayQueueSize() == 2);
        drain(queue);
        CHECK(queue.queueSize() == 0 && queue.delayQueueSize() == 1);
    };
    check(FifoQueue());
    check(PriorityQueue());
    check(DelayQueue());
    check(MixedQueue());
}

TEST(a_task_runs_at_most_once_due_or_not) {
    const Tally runs;
    const Token token = makeToken();
    const Task task([runs, token] { runs.add(); }, ranked(7, 1h));
    CHECK_EQ(task.priority(), 7);
    CHECK(task.remainingDelay() > 59min && task.remainingDelay() <= 1h);
    CHECK(Task(task).run());
    CHECK(isReturned(token));
    CHECK(!task.run());
    CHECK_EQ(runs, 1);
    CHECK_EQ(Task(doNothing).priority(), 0);
    CHECK(Task(doNothing).remainingDelay() == 0s);
}

TEST(what_a_task_throws_is_logged) {
    const Journal log = captureLog();
    CHECK(Task([] { throw std::runtime_error("spilt"); }).run());
    CHECK_CONTAINS(log.text(), "spilt");
}

TEST(pop_waits_for_a_push_a_due_time_or_its_timeout) {
    DelayQueue queue;
    int64_t start = check_now();
    CHECK(!queue.pop(5ms));
    CHECK_GE(check_now() - start, 5 * MILLISECOND);
    queue.push({mustNotRun, ranked(0, 1h)});
    BlockedCall popper([&] { return queue.pop() ? Status::Ok : Status::Timeout; });
    start = check_now();
    queue.push({doNothing, ranked(0, 10ms)});
    CHECK_OK(popper.finish());
    CHECK_GE(check_now() - start, 10 * MILLISECOND);
}

TEST(push_waits_for_a_pop_a_clear_or_its_timeout) {
    FifoQueue queue(1);
    const Token token = makeToken();
    const auto push = [&] { return queue.push([token] {}) ? Status::Ok : Status::Timeout; };
    CHECK_OK(push());
    CHECK(!queue.push(mustNotRun, 5ms));
    BlockedCall second(push);
    CHECK(queue.pop());
    CHECK_OK(second.finish());
    BlockedCall third(push);
    queue.clear();
    CHECK_OK(third.finish());
    queue.clear();
    CHECK(isReturned(token));
    CHECK(!queue.pop(0s));
}

TEST(only_a_mixed_queue_has_room_set_apart_for_delayed_tasks) {
    MixedQueue mixed(1, 2);
    PriorityQueue shared(2), unbounded(0);
    const Task delayed(mustNotRun, ranked(0, 1h)), plain(mustNotRun);
    CHECK(mixed.push(delayed, 0s) && mixed.push(delayed, 0s) && !mixed.push(delayed, 0s));
    CHECK(mixed.push(plain, 0s) && !mixed.push(plain, 0s));
    CHECK(shared.push(delayed, 0s) && shared.push(plain, 0s) && !shared.push(delayed, 0s));
    for (int i = 0; i < 2000; ++i)
        CHECK(unbounded.push(plain, 0s));
}

TEST(several_threads_may_push_and_pop) {
    MixedQueue queue(2, 2);
    const Tally runs;
    std::vector<std::thread> all;
    for (int pair = 0; pair < 3; ++pair) {
        all.emplace_back([&] {
            for (int i = 0; i < 500; ++i)
                CHECK(queue.push({[runs] { runs.add(); }, ranked(0, i % 2 * 10us)}, patience));
        });
        all.emplace_back([&] {
            for (int i = 0; i < 500; ++i) {
                const auto task = queue.pop(patience);
                CHECK(task && task->run());
            }
        });
    }
    for (auto& thread : all)
        thread.join();
    CHECK_EQ(runs, 1500);
}

TEST(a_plugged_queue_decides_the_order) {
    const auto runsThrough = [](std::shared_ptr<TaskQueue> queue) {
        ThreadPool pool(plugging(std::move(queue)));
        const Journal journal;
        const Latch gate = occupy(pool);
        for (const int priority : {2, 3, 1})
            pool.post(ranked(priority), journal.adding(std::to_string(priority)));
        CHECK_EQ(pool.queueSize(), 3);
        gate.open();
        pool.stop();
        return journal.text();
    };
    CHECK_TEXT(runsThrough(std::make_shared<Stack>()), "1, 3, 2");
    CHECK_TEXT(runsThrough(std::make_shared<PriorityQueue>()), "3, 2, 1");
}

TEST(many_threads_run_each_plugged_task_once) {
    auto options = plugging(std::make_shared<Stack>(8));
    options.maxThreads = 4;
    ThreadPool pool(options);
    const Tally runs;
    for (int i = 0; i < 2000; ++i)
        CHECK_OK(pool.postAfter(i % 50 == 0 ? 100us : 0us, [runs] { runs.add(); }));
    CHECK(pool.wait(patience));
    CHECK_EQ(runs, 2000);
    CHECK_EQ(pool.queueSize() + pool.delayQueueSize(), 0);
}

TEST(a_task_that_is_given_early_is_kept_until_it_is_due) {
    ThreadPool pool(plugging(std::make_shared<Stack>()));
    const Latch gate = occupy(pool);
    const int64_t start = check_now();
    const auto plain = pool.submit(check_now), delayed = pool.submitAfter(30ms, check_now);
    const auto distant = pool.submitAfter(1h, mustNotRun);
    gate.open();
    plain.get(patience);
    CHECK_GE(delayed.get(patience) - start, 30 * MILLISECOND);
    CHECK_EQ(pool.delayQueueSize(), 1);
    CHECK(distant.cancel());
    CHECK(pool.wait(patience));
}

TEST(a_task_that_the_queue_drops_fails_and_is_logged) {
    struct Picky : Stack {
        bool push(Task task, Duration timeout) override {
            return task.priority() < 0 || Stack::push(std::move(task), timeout);
        }
    };
    const Journal log = captureLog();
    const auto queue = std::make_shared<Picky>();
    ThreadPool pool(plugging(queue));
    CHECK_OUTCOME(pool.submit(ranked(-1), mustNotRun), Status::Closed);
    log.waitFor("dropped the task");
    const Latch gate = occupy(pool);
    const auto cleared = pool.submitAfter(1h, mustNotRun);
    queue->clear();
    CHECK_OUTCOME(cleared, Status::Closed);
    gate.open();
    CHECK(pool.wait(patience));
    CHECK_EQ(occurrences(log, "dropped the task"), 2);
}

TEST(a_push_that_throws_refuses_the_task) {
    struct Broken : Stack {
        bool push(Task /*task*/, Duration /*timeout*/) override { throw Oops(); }
    };
    ThreadPool pool(plugging(std::make_shared<Broken>()));
    CHECK_OUTCOME(pool.submit(mustNotRun), Status::Failed);
    CHECK(pool.wait(patience));
}

TEST(a_pop_or_a_clear_that_throws_is_logged_and_loses_no_task) {
    struct Broken : Stack {
        std::optional<Task> pop(Duration /*timeout*/) override { throw std::runtime_error("jam"); }
        void clear() override { throw std::runtime_error("stuck"); }
    };
    const Journal log = captureLog();
    ThreadPool pool(plugging(std::make_shared<Broken>()));
    pool.submit(doNothing).get(patience);
    CHECK_CONTAINS(log.text(), "jam");
    const auto distant = pool.submitAfter(1h, mustNotRun);
    pool.stop(true);
    CHECK_OUTCOME(distant, Status::Closed);
    CHECK_CONTAINS(log.text(), "stuck");
}

TEST(a_task_that_has_run_is_never_reported_as_refused) {
    struct Jammed : Stack {
        bool push(Task /*task*/, Duration /*timeout*/) override { return hasRun.wait(), false; }
        std::optional<Task> pop(Duration /*timeout*/) override { throw Oops(); }
        Latch hasRun;
    };
    captureLog();
    const auto queue = std::make_shared<Jammed>();
    ThreadPool pool(plugging(queue));
    CHECK_OK(pool.post(within(0s), [queue] { queue->hasRun.open(); }));
}

TEST(the_queues_bound_and_the_pools_both_apply) {
    for (const bool isPools : {false, true}) {
        ThreadPool pool(plugging(std::make_shared<Stack>(isPools ? 9 : 1), isPools ? 1 : 9));
        const Latch gate = occupy(pool);
        pool.post(doNothing);
        const int64_t start = check_now();
        CHECK_STATUS(pool.post(within(25ms), mustNotRun), Status::Timeout);
        CHECK_GE(check_now() - start, 25 * MILLISECOND);
        CHECK_EQ(pool.queueSize(), 1);
        BlockedCall blocked([&] { return pool.post(doNothing); });
        gate.open();
        CHECK_OK(blocked.finish());
    }
}

TEST(a_stop_wakes_a_submitter_that_is_inside_the_queue) {
    captureLog();
    for (const bool force : {false, true}) {
        ThreadPool pool(plugging(std::make_shared<Stack>(1)));
        const Latch gate = occupy(pool);
        const auto queued = pool.submit(doNothing);
        BlockedCall blocked([&] { return pool.post(mustNotRun); });
        const auto stopped = pool.stopAsync(force);
        CHECK_STATUS(blocked.finish(), Status::Closed);
        gate.open();
        stopped.get(patience);
        CHECK_OUTCOME(queued, force ? Status::Closed : Status::Ok);
    }
}

TEST(a_forced_stop_clears_the_queue) {
    const auto queue = std::make_shared<Stack>();
    ThreadPool pool(plugging(queue));
    const auto distant = pool.submitAfter(1h, mustNotRun);
    pool.stop(true);
    CHECK_OUTCOME(distant, Status::Closed);
    CHECK(!queue->pop(0s));
}

TEST(a_full_plugged_queue_makes_the_pool_grow) {
    auto options = plugging(std::make_shared<Stack>(1));
    options.maxThreads = 2;
    options.growth = Growth::WhenFull;
    options.scaleOut = 5ms;
    ThreadPool pool(options);
    const Latch gate = occupy(pool);
    pool.post(doNothing);
    CHECK_OK(pool.post(within(patience), doNothing));
    CHECK_EQ(pool.threadCount(), 2);
    gate.open();
}

TEST(the_pools_own_tasks_go_round_a_full_queue) {
    ThreadPool pool(plugging(std::make_shared<Stack>(1)));
    const Tally runs;
    pool.post([&] {
        for (int i = 0; i < 10; ++i)
            CHECK_OK(pool.post([runs] { runs.add(); }));
    });
    CHECK(pool.wait(patience));
    CHECK_EQ(runs, 10);
}

TEST(a_cancelled_task_in_a_plugged_queue_never_runs) {
    ThreadPool pool(plugging(std::make_shared<Stack>()));
    const Latch gate = occupy(pool);
    const auto kept = pool.submit(doNothing);
    CHECK(pool.submit(mustNotRun).cancel());
    CHECK(pool.submitAfter(1h, mustNotRun).cancel());
    gate.open();
    CHECK(pool.wait(patience));
    CHECK_OUTCOME(kept, Status::Ok);
}

TEST(the_pool_lets_go_of_its_queue) {
    const auto queue = std::make_shared<Stack>();
    ThreadPool(plugging(queue)).post(doNothing);
    CHECK_EVENTUALLY(queue.use_count() == 1);
}

TEST(cancelled_delayed_tasks_do_not_keep_a_plugged_queue_full) {
    auto options = oneThread();
    options.queue = std::make_shared<PriorityQueue>(2);
    ThreadPool pool(options);
    for (int i = 0; i < 5; ++i)
        CHECK(pool.submit(TaskOptions{1h, patience}, [] {}).cancel());
    CHECK_OK(pool.post(within(patience), [] {}));
}
