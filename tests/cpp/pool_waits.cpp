// Which waits of its tasks let a pool pass its maximum, and cycles that lead through a pool.
#include "pool_support.hpp"

using namespace actorrt;

namespace {

/// One thread, and a rescue as soon as it is called for.
ThreadPoolOptions impatient() {
    auto options = oneThread();
    options.scaleOut = 1ms;
    return options;
}

/// Checks that no second task starts while the first waits for `future`.
void checkStrictWhileWaitingFor(const Future<void>& future, const std::function<void()>& release) {
    ThreadPool pool(impatient());
    pool.post([&] { static_cast<void>(future.wait()); });
    const auto second = runIn(pool, doNothing);
    CHECK(!second.wait(60ms));
    CHECK_EQ(pool.threadCount(), 1);
    release();
    second.get(patience);
}

/// A task that blocks on an actor once it is let go.
class Caller {
public:
    Caller(ThreadPool& pool, const OpenActor* actor) {
        pool.post([this, actor] {
            _go.wait();
            const auto announce = [](void* isBlocked) {
                static_cast<const Latch*>(isBlocked)->open();
                return false;
            };
            actorrt_thread_set_interrupt_poll(announce, &_isBlocked);
            const actorrt_status waited =
                actorrt_future_wait(runOn(actor, doNothing).handle(), ACTORRT_FOREVER);
            actorrt_thread_set_interrupt_poll(nullptr, nullptr);
            _status = static_cast<Status>(waited);
        });
    }

    void go() const { _go.open(); }
    void block() const { go(), _isBlocked.wait(); }
    Status status() const { return _status; }

private:
    Latch _go, _isBlocked;
    std::atomic<Status> _status{Status::Timeout};
};

/// Has an actor call `wait`, before or after a task has blocked on the actor. Gives their outcomes.
std::pair<Status, Status> cycleThrough(const std::function<void(ThreadPool&)>& wait,
                                       bool isTaskFirst) {
    ThreadPool pool(oneThread());
    const auto actor = spawn();
    const Caller caller(pool, actor);
    const auto call = [&] {
        if (isTaskFirst)
            caller.block();
        wait(pool);
    };
    const auto waited = isTaskFirst ? runOn(actor, call) : blockOn(actor, call);
    caller.go();
    const Status status = outcomeOf(waited).status();
    pool = ThreadPool();
    return {status, caller.status()};
}

} // namespace

TEST(a_wait_for_an_actor_keeps_to_the_maximum) {
    const auto actor = spawn();
    const Latch gate = actor->hold();
    checkStrictWhileWaitingFor(runOn(actor, doNothing), [&] { gate.open(); });
}

TEST(a_wait_for_a_supervised_actor_keeps_to_the_maximum) {
    const Latch gate;
    const Supervisor supervisor;
    const ActorRef child = supervisor.supervise([gate] {
        const auto actor = spawn();
        actor->expose("work", [gate] { gate.wait(); });
        return actor;
    });
    const auto answer = child.ask("work").then([](const Value&) {});
    checkStrictWhileWaitingFor(answer, [&] { gate.open(); });
}

TEST(a_wait_for_a_delay_keeps_to_the_maximum_even_through_an_actor) {
    const auto direct = delay(1h), indirect = delay(1h);
    checkStrictWhileWaitingFor(direct, [&] { direct.cancel(); });
    const auto call = runOn(spawn(), [&] { static_cast<void>(indirect.wait()); });
    checkStrictWhileWaitingFor(call, [&] { indirect.cancel(); });
}

TEST(a_wait_for_another_pool_keeps_to_the_maximum) {
    ThreadPool other(oneThread());
    const Latch gate = occupy(other);
    checkStrictWhileWaitingFor(runIn(other, doNothing), [&] { gate.open(); });
}

TEST(a_wait_for_an_actor_that_waits_for_a_queued_task_is_rescued) {
    ThreadPool pool(impatient());
    const auto actor = spawn();
    const std::function<void()> byFuture = [&] { runIn(pool, doNothing).get(); };
    const std::function<void()> byPromise = [&] {
        const Promise<void> promise;
        pool.post([=] { promise.setValue(); });
        promise.future().get();
    };
    const std::function<void()> unseen = [&] {
        const Latch ran;
        static_cast<void>(runIn(pool, [ran] { ran.open(); }));
        ran.wait();
    };
    for (const auto& wait : {byFuture, byPromise, unseen})
        runIn(pool, [&] { runOn(actor, wait).get(); }).get(patience);
}

TEST(two_pools_whose_threads_all_wait_for_the_others_queue_are_rescued) {
    ThreadPool first(impatient()), second(impatient());
    const Tally entered;
    const auto cross = [&](ThreadPool* other) {
        entered.add();
        entered.waitFor(2);
        runIn(*other, doNothing).get();
    };
    whenAll(first.submit(cross, &second), second.submit(cross, &first)).get(patience);
}

TEST(a_repeated_timed_wait_for_many_subtasks_completes) {
    ThreadPool pool(oneThread());
    runIn(pool, [&] {
        std::vector<Future<void>> parts(2000);
        for (auto& part : parts)
            part = runIn(pool, doNothing);
        for (const auto all = whenAll(parts); !all.wait(100us);) {
        }
    }).get(patience);
}

TEST(subtasks_are_found_while_a_long_queue_comes_and_goes) {
    auto options = oneThread();
    options.startNow = false;
    ThreadPool pool(options);
    std::vector<Future<void>> later(3000);
    const Tally found;
    for (std::size_t i = 0; i < later.size(); ++i) {
        pool.post([&, i] {
            later[i * 7 % later.size()].get();
            runIn(pool, doNothing).get();
            found.add();
        });
    }
    for (auto& task : later)
        task = runIn(pool, doNothing);
    pool.start();
    CHECK(pool.wait(patience));
    CHECK_EQ(found, later.size());
}

TEST(a_cycle_through_wait_or_stop_fails_whoever_closes_it) {
    const std::function<void(ThreadPool&)> wait = [](ThreadPool& pool) { pool.wait(); };
    const std::function<void(ThreadPool&)> stop = [](ThreadPool& pool) { pool.stop(); };
    for (const auto& how : {wait, stop}) {
        CHECK(cycleThrough(how, true) == std::pair(Status::Deadlock, Status::Ok));
        CHECK(cycleThrough(how, false) == std::pair(Status::Ok, Status::Deadlock));
    }
}

TEST(a_cycle_through_the_destructor_fails_the_task) {
    const auto destroy = [](ThreadPool& pool) { const ThreadPool last(std::move(pool)); };
    for (const bool isTaskFirst : {true, false})
        CHECK(cycleThrough(destroy, isTaskFirst) == std::pair(Status::Ok, Status::Deadlock));
}

TEST(two_pools_that_wait_for_each_other_to_rest_are_a_deadlock) {
    ThreadPool first, second;
    const Tally entered, failed, ended;
    const auto cross = [&](const ThreadPool* other) {
        entered.add();
        entered.waitFor(2);
        failed.add(actorrt_pool_wait(other->handle(), ACTORRT_FOREVER) == ACTORRT_DEADLOCK);
        ended.add();
    };
    first.post(cross, &second);
    second.post(cross, &first);
    ended.waitFor(2);
    CHECK_GE(failed, 1);
}

TEST(a_reentrant_actor_may_wait_for_a_pool_whose_task_calls_it) {
    ThreadPool pool(oneThread());
    const auto actor = spawnReentrant();
    const Caller caller(pool, actor);
    runOn(actor, [&] { caller.go(), pool.wait(); }).get(patience);
    CHECK_OK(caller.status());
}
