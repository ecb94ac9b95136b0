// The porting header for ikenchina/thread_pool. This file keeps to C++11, and
// python/test_hosts.py compiles it as that.
#include "check.h"

#include <actorrt/compat/kthreadpool.hpp>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

// Ported programs open both.
using namespace kthreadpool;
using namespace std;
using chrono::hours;
using chrono::milliseconds;
using chrono::nanoseconds;

namespace {

Context within(nanoseconds timeout) {
    return Context::WithTimeout(Context(), timeout);
}

ThreadPoolSettings oneThread() {
    return ThreadPoolSettings().SetMaxPoolSize(1);
}

int product(int a, int b) {
    return a * b;
}

void doNothing() {}

void mustNotRun() {
    FAIL("a task ran that must not");
}

template <class T>
future<T> accepted(tuple<StatusCode, future<T>> scheduled) {
    CHECK_EQ(get<0>(scheduled), StatusCode::Ok);
    return std::move(get<1>(scheduled));
}

template <class T>
bool isBroken(future<T>& result) {
    try {
        result.get();
    } catch (const future_error& error) {
        return error.code() == future_errc::broken_promise;
    }
    return false;
}

template <class F>
actorrt::Status thrownBy(F action) {
    try {
        action();
    } catch (const actorrt::Error& error) {
        return error.status();
    }
    return actorrt::Status::Ok;
}

/// Keeps one of a pool's threads busy until it is opened. Declare it before the pool.
class Gate {
public:
    void occupy(ThreadPool& pool) {
        accepted(pool.ScheduleTask(Context(), &Gate::pass, this));
        CHECK_EVENTUALLY(_isReached);
    }
    void pass() {
        _isReached = true;
        CHECK_EVENTUALLY(_isOpen);
    }
    void open() { _isOpen = true; }

private:
    atomic<bool> _isReached{false}, _isOpen{false};
};

class Stack : public BlockingQueue {
public:
    StatusCode Push(const Context& /*ctx*/, const Task& task) override {
        const lock_guard<mutex> lock(_mutex);
        if (isClosed)
            return Closed;
        _tasks.push_back(task);
        _filled.notify_one();
        return Ok;
    }

    StatusCode Pop(const Context& ctx, Task* t) override {
        unique_lock<mutex> lock(_mutex);
        if (!_filled.wait_until(lock, ctx.Deadline(), [this] { return !_tasks.empty(); }))
            return Timeout;
        *t = _tasks.back();
        _tasks.pop_back();
        return Ok;
    }

    void Clear() override {
        const lock_guard<mutex> lock(_mutex);
        _tasks.clear();
    }

    atomic<bool> isClosed{false};

private:
    mutex _mutex;
    condition_variable _filled;
    vector<Task> _tasks;
};

int descend(ThreadPool* pool, int depth) {
    if (depth == 0)
        return 0;
    return accepted(pool->ScheduleTask(Context(), descend, pool, depth - 1)).get() + 1;
}

string runsOf(BlockingQueue&& queue) {
    string runs;
    CHECK_EQ(queue.Push(Context(), Task([&] { runs += 'a'; })), Ok);
    const Task delayed([&] { runs += 'd'; }, nanoseconds(1));
    CHECK_EQ(queue.Push(Context(), Task([&] { runs += 'p'; }, {}, 1)), Ok);
    CHECK_EQ(queue.Push(Context(), delayed), Ok);
    CHECK_EQ(queue.Push(Context(), Task(mustNotRun, hours(1), 9)), Ok);
    for (Task task; queue.Pop(within({}), &task) == Ok;)
        CHECK(task());
    return runs;
}

} // namespace

TEST(the_status_values_and_the_defaults_are_the_originals) {
    static_assert(StatusCode::Ok == 1 && Timeout == -2 && Closed == -3, "");
    const ThreadPoolSettings settings;
    CHECK_EQ(settings.MinPoolSize(), 1);
    CHECK_GE(settings.MaxPoolSize(), 2);
    CHECK_LE(settings.MaxPoolSize(), thread::hardware_concurrency() + 1);
    CHECK_EQ(settings.MaxQueueSize(), 1000);
    CHECK_EQ(settings.MaxDelayQueueSize(), 1000);
    CHECK(settings.KeepaliveTime() == chrono::seconds(10));
    CHECK(settings.ScaleoutTime() == milliseconds(300));
}

TEST(results_and_exceptions_come_in_standard_futures) {
    ThreadPool pool(oneThread());
    pool.Start();
    tuple<StatusCode, future<int>> scheduled = pool.ScheduleTask(within(hours(1)), product, 6, 7);
    CHECK_EQ(accepted(std::move(scheduled)).get(), 42);
    // It outlives the catch, as ThreadSanitizer cannot see libstdc++ count an exception's owners.
    const auto failed =
        accepted(pool.ScheduleTask(Context(), [] { throw out_of_range("far"); })).share();
    try {
        failed.get();
        FAIL("the task did not throw");
    } catch (const out_of_range& error) {
        CHECK_TEXT(error.what(), "far");
    }
    int number = 0;
    const auto same = [](int& it) -> int& { return it; };
    CHECK(&accepted(pool.ScheduleTask(Context(), same, ref(number))).get() == &number);
    const auto box = [] { return unique_ptr<int>(new int(3)); };
    CHECK_EQ(*accepted(pool.ScheduleTask(Context(), box)).get(), 3);
}

TEST(before_start_a_task_gets_one_thread_and_a_delayed_one_waits) {
    Gate gate;
    ThreadPool pool(ThreadPoolSettings().SetMinPoolSize(2));
    CHECK_EQ(pool.PoolSize(), 0);
    gate.occupy(pool);
    const int64_t start = check_now();
    auto plain = accepted(pool.ScheduleTask(Context(), doNothing));
    auto delayed =
        accepted(pool.ScheduleDelayTask(Context(), chrono::duration<double>(0.03125), check_now));
    CHECK(plain.wait_for(milliseconds(5)) == future_status::timeout);
    CHECK_EQ(pool.PoolSize(), 1);
    CHECK_EQ(pool.QueueSize(), 1);
    CHECK_EQ(pool.DelayQueueSize(), 1);
    pool.Start();
    CHECK_EQ(pool.PoolSize(), 2);
    gate.open();
    pool.Wait();
    CHECK(delayed.wait_for(hours(0)) == future_status::ready);
    CHECK_GE(delayed.get() - start, 31 * MILLISECOND);
}

TEST(impossible_settings_are_thrown) {
    CHECK_STATUS(thrownBy([] { ThreadPool{oneThread().SetMinPoolSize(5000)}; }),
                 ACTORRT_INVALID_ARGUMENT);
    ThreadPool pool(oneThread());
    CHECK_STATUS(thrownBy([&] { pool.GetSettings().SetMaxPoolSize(5000); }),
                 ACTORRT_INVALID_ARGUMENT);
    CHECK_EQ(pool.GetSettings().MaxPoolSize(), 1);
    CHECK_STATUS(thrownBy([] { BaseBlockingQueue{nullptr}; }), ACTORRT_INVALID_ARGUMENT);
}

TEST(it_grows_only_after_a_wait_on_a_full_queue_and_shrinks_again) {
    Gate gate;
    ThreadPool pool(ThreadPoolSettings()
                        .SetMinPoolSize(0)
                        .SetMaxPoolSize(3)
                        .SetMaxQueueSize(2)
                        .SetScaleoutTime(milliseconds(20))
                        .SetKeepaliveTime(milliseconds(5)));
    pool.Start();
    gate.occupy(pool);
    const auto add = [&] { accepted(pool.ScheduleTask(Context(), &Gate::pass, &gate)); };
    add(), add();
    CHECK_EQ(pool.PoolSize(), 1);
    const int64_t start = check_now();
    add(), add();
    CHECK_GE(check_now() - start, 20 * MILLISECOND);
    CHECK_EQ(get<0>(pool.ScheduleTask(within(milliseconds(50)), mustNotRun)), Timeout);
    CHECK_EQ(pool.PoolSize(), 3);
    gate.open();
    CHECK_EVENTUALLY(pool.PoolSize() == 0);
}

TEST(settings_change_while_it_runs) {
    ThreadPool pool(oneThread());
    pool.Start();
    pool.SetSettings(pool.Settings().SetMaxPoolSize(3).SetMinPoolSize(3).SetMaxQueueSize(0));
    CHECK_EQ(pool.PoolSize(), 3);
    CHECK_EQ(pool.Settings().MaxQueueSize(), 0);
}

TEST(the_pools_own_settings_take_effect_and_a_copy_of_them_does_not) {
    ThreadPool pool(oneThread());
    pool.Start();
    ThreadPoolSettings copy = pool.GetSettings();
    copy.SetMinPoolSize(4);
    CHECK_EQ(pool.PoolSize(), 1);
    pool.GetSettings().SetMinPoolSize(2).SetMaxPoolSize(2);
    CHECK_EQ(pool.PoolSize(), 2);
    pool.GetSettings() = copy;
    CHECK_EQ(pool.PoolSize(), 4);
}

TEST(a_minimum_above_the_maximum_gives_that_many_threads) {
    ThreadPool pool(oneThread().SetMinPoolSize(3));
    pool.Start();
    CHECK_EQ(pool.PoolSize(), 3);
    CHECK_EQ(pool.GetSettings().MaxPoolSize(), 1);
}

TEST(it_starts_again_after_a_stop_with_its_settings_and_its_queue) {
    const auto queue = make_shared<MixedBlockingQueue>();
    ThreadPool pool(ThreadPoolSettings().SetMinPoolSize(2), queue);
    for (const bool force : {false, true, false}) {
        pool.Start();
        CHECK_EQ(pool.PoolSize(), 2);
        CHECK_EQ(accepted(pool.ScheduleTask(Context(), product, 2, 3)).get(), 6);
        if (force) {
            accepted(pool.ScheduleDelayTask(Context(), hours(1), mustNotRun));
            CHECK_EQ(queue->DelayQueueSize(), 1);
        }
        pool.Stop(force);
        CHECK(queue->Empty() && pool.PoolSize() == 0);
        CHECK_EQ(get<0>(pool.ScheduleTask(Context(), mustNotRun)), Closed);
    }
}

TEST(no_accepted_task_is_lost_while_another_thread_stops_and_starts_it) {
    ThreadPool pool(oneThread());
    atomic<int> runs{0};
    atomic<bool> isOver{false};
    thread cycling([&] {
        for (int round = 0; round < 50; ++round) {
            pool.Start();
            pool.GetSettings().SetMaxPoolSize(round % 2 + 1);
            pool.Stop();
        }
        isOver = true;
    });
    int sent = 0;
    while (!isOver)
        sent += static_cast<int>(get<0>(pool.ScheduleTask(Context(), [&] { ++runs; })) == Ok);
    cycling.join();
    CHECK_EQ(runs, sent);
}

TEST(a_forced_stop_that_is_slow_to_end_spares_the_tasks_of_a_restart) {
    Gate first, dropping, second;
    ThreadPool pool(oneThread(), make_shared<BaseBlockingQueue>());
    first.occupy(pool);
    accepted(pool.ScheduleTask(
        Context(), [](const shared_ptr<Gate>& /*slow*/) { mustNotRun(); },
        shared_ptr<Gate>(&dropping, [&](Gate* gate) {
            first.open();
            gate->pass();
        })));
    thread stopper([&] { pool.Stop(true); });
    CHECK_EVENTUALLY(pool.PoolSize() == 0);
    pool.Start();
    second.occupy(pool);
    auto later = accepted(pool.ScheduleTask(Context(), product, 6, 7));
    dropping.open();
    stopper.join();
    second.open();
    CHECK_EQ(later.get(), 42);
}

TEST(a_queue_counts_its_tasks_by_their_kind) {
    MixedBlockingQueue queue;
    CHECK(queue.Empty());
    for (const nanoseconds delay : {nanoseconds(0), nanoseconds(1), nanoseconds(hours(1))})
        CHECK_EQ(queue.Push(Context(), Task(doNothing, delay)), Ok);
    CHECK(queue.QueueSize() == 3 && queue.FifoQueueSize() == 1 && queue.DelayQueueSize() == 2);
    Task task;
    CHECK_EQ(queue.Pop(Context(), &task), Ok);
    CHECK(queue.QueueSize() == 2 && queue.FifoQueueSize() == 1 && queue.DelayQueueSize() == 1);

    BaseBlockingQueue wrapped;
    CHECK_EQ(wrapped.Push(Context(), task), Ok);
    CHECK_EQ(wrapped.QueueSize(), 1);
    CHECK_STATUS(thrownBy([] { Stack().Empty(); }), ACTORRT_INVALID_ARGUMENT);
}

TEST(a_refused_or_dropped_task_has_a_broken_promise) {
    Gate gate;
    ThreadPool pool(oneThread().SetMaxQueueSize(1).SetMaxDelayQueueSize(1));
    gate.occupy(pool);
    auto plain = accepted(pool.ScheduleTask(Context(), mustNotRun));
    auto delayed = accepted(pool.ScheduleDelayTask(Context(), hours::max(), mustNotRun));
    auto late = pool.ScheduleDelayTask(within(milliseconds(1)), hours(1), mustNotRun);
    CHECK_EQ(get<0>(late), Timeout);
    thread opener([&] {
        plain.wait();
        gate.open();
    });
    pool.Stop(true);
    opener.join();
    auto closed = pool.ScheduleTask(Context(), mustNotRun);
    CHECK_EQ(get<0>(closed), Closed);
    CHECK(isBroken(plain) && isBroken(delayed));
    CHECK(isBroken(get<1>(late)) && isBroken(get<1>(closed)));
}

TEST(an_expired_context_still_schedules_if_there_is_room) {
    Gate gate;
    ThreadPool pool(oneThread().SetMaxQueueSize(1));
    gate.occupy(pool);
    const Context past = Context::WithDeadline(Context(), chrono::system_clock::now() - hours(1));
    CHECK_EQ(get<0>(pool.ScheduleTask(past, doNothing)), Ok);
    CHECK_EQ(get<0>(pool.ScheduleTask(past, mustNotRun)), Timeout);
    gate.open();
}

TEST(stop_and_the_destructor_run_everything) {
    atomic<int> runs{0};
    for (int round = 1; round <= 2; ++round) {
        ThreadPool pool(oneThread());
        pool.Start();
        accepted(pool.ScheduleDelayTask(Context(), milliseconds(5), [&] { ++runs; }));
        if (round == 1) {
            pool.Stop();
            CHECK_EQ(runs, 1);
        }
    }
    CHECK_EQ(runs, 2);
}

TEST(a_task_may_stop_or_destroy_its_pool) {
    unique_ptr<ThreadPool> pool(new ThreadPool(oneThread()));
    Gate gate;
    pool->Start();
    gate.occupy(*pool);
    auto stopper = accepted(pool->ScheduleTask(Context(), [&] { pool->Stop(); }));
    auto destroyer = accepted(pool->ScheduleTask(Context(), [&] { pool.reset(); }));
    gate.open();
    stopper.get();
    destroyer.get();
}

TEST(waits_on_standard_futures_complete_20_deep_whatever_the_maximum) {
    for (size_t most = 1; most <= 3; ++most) {
        ThreadPool pool(ThreadPoolSettings().SetMaxPoolSize(most).SetScaleoutTime(milliseconds(20)),
                        most == 3 ? make_shared<Stack>() : nullptr);
        pool.Start();
        CHECK_EQ(descend(&pool, 21), 21);
        CHECK_EVENTUALLY(pool.PoolSize() <= most);
    }
}

TEST(the_default_arguments_of_a_context_do_not_overflow) {
    for (const Context& ctx : {Context(), Context::WithTimeout(), Context::WithDeadline()}) {
        CHECK(ctx.Remaining() == nanoseconds::max());
        CHECK(ctx.Deadline() > chrono::system_clock::now() + hours(24 * 365 * 100));
    }
    CHECK(within(nanoseconds::max() - nanoseconds(1)).Remaining() > hours(24 * 365 * 100));
    CHECK(within(nanoseconds::min()).Remaining() == hours(0));
    CHECK(Context::WithDeadline(Context(), chrono::system_clock::time_point::min()).Remaining() ==
          hours(0));
}

TEST(a_derived_context_never_outlives_its_parent) {
    const Context parent = within(hours(2));
    const auto now = chrono::system_clock::now();
    for (const Context& ctx :
         {Context::WithTimeout(parent), Context::WithDeadline(parent),
          Context::WithTimeout(parent, hours(3)), Context::WithDeadline(parent, now + hours(3))})
        CHECK(ctx.Remaining() <= hours(2) && ctx.Remaining() > chrono::minutes(119));
    for (const Context& ctx :
         {Context::WithTimeout(parent, hours(1)), Context::WithDeadline(parent, now + hours(1))}) {
        CHECK(ctx.Remaining() < chrono::minutes(61) && ctx.Remaining() > chrono::minutes(59));
        CHECK(ctx.Deadline() - now < chrono::minutes(61));
    }
    Context moved = parent;
    moved.SetDeadline(now + hours(3));
    CHECK(moved.Remaining() > chrono::minutes(179));
}

TEST(the_queues_work_by_themselves) {
    CHECK_TEXT(runsOf(BaseBlockingQueue()), "apd");
    CHECK_TEXT(runsOf(BaseBlockingQueue(make_shared<PriorityQueue>(100))), "pad");
    CHECK_TEXT(runsOf(DelayQueue()), "adp");
    CHECK_TEXT(runsOf(MixedBlockingQueue()), "dap");

    BaseBlockingQueue queue(make_shared<FifoQueue>(1));
    Task task(doNothing, {}, 4);
    CHECK_EQ(queue.Push(Context(), task), Ok);
    CHECK_EQ(queue.Push(within(milliseconds(1)), task), Timeout);
    queue.Clear();
    CHECK_EQ(queue.Pop(within(milliseconds(1)), &task), Timeout);
    CHECK(task.Priority() == 4 && task.RemainingDelay() == hours(0));
    CHECK(task() && !task() && !Task()());
}

TEST(every_ready_made_queue_can_be_plugged_in) {
    const shared_ptr<BlockingQueue> queues[] = {
        make_shared<BaseBlockingQueue>(), make_shared<PriorityQueue>(100),
        make_shared<DelayQueue>(), make_shared<MixedBlockingQueue>(2, 2)};
    for (const auto& queue : queues) {
        ThreadPool pool(oneThread(), queue);
        pool.Start();
        auto delayed = accepted(pool.ScheduleDelayTask(Context(), milliseconds(2), product, 2, 3));
        CHECK_EQ(accepted(pool.ScheduleTask(Context(), product, 4, 5)).get(), 20);
        CHECK_EQ(delayed.get(), 6);
    }
}

TEST(a_queue_of_the_users_own_decides_the_order_and_may_close) {
    const auto queue = make_shared<Stack>();
    Gate gate;
    ThreadPool pool(oneThread(), queue);
    gate.occupy(pool);
    string runs;
    for (const char letter : {'a', 'b', 'c'})
        accepted(pool.ScheduleTask(Context(), [&runs, letter] { runs += letter; }));
    gate.open();
    pool.Wait();
    CHECK_TEXT(runs, "cba");
    auto dropped = accepted(pool.ScheduleDelayTask(Context(), hours(1), mustNotRun));
    queue->isClosed = true;
    CHECK_EQ(get<0>(pool.ScheduleTask(Context(), mustNotRun)), Closed);
    pool.Stop(true);
    CHECK(isBroken(dropped));
}
