// The child of a fork gets a fresh runtime.
#include "support.hpp"

using namespace actorrt;

namespace {

void useNewActors() {
    const std::size_t handles = actorrt_live_handles();
    spawn()->call(doNothing);
    spawn("", {Executor::dedicated()})->call(doNothing);
    outwaitTimers(1ms);
    CHECK_EVENTUALLY(actorrt_live_handles() == handles);
}

/// Has `queue` queue a call whose child returns, and one behind it, which only the parent may run.
template <class Queue>
void checkThatAChildEndsWithItsCall(Queue queue) {
    skipIfBusyThreadsCannotFork();
    const std::string written = runInChild([&] {
        const Latch isQueued;
        const Promise<pid_t> child;
        const Promise<void> later;
        const auto forks = [=] {
            isQueued.wait();
            if (const pid_t made = fork())
                child.setValue(made);
        };
        [[maybe_unused]] const auto kept = queue(forks, [later, parent = getpid()] {
            CHECK_EQ(getpid(), parent);
            later.setValue();
        });
        isQueued.open();
        later.future().get(patience);
        int status = 0;
        const pid_t made = child.future().get(patience);
        CHECK_EQ(waitpid(made, &status, 0), made);
        CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 1);
    });
    CHECK_TEXT(written, "actorrt: the child of a fork has left the actor's call or the task that "
                        "forked, and so it ends; it should call exec or _exit there\n");
}

} // namespace

TEST(inherited_handles_fail_with_their_own_status) {
    const Executor executor = workers(1);
    const auto actor = spawn();
    const Timer timer = actor->enqueueAfter(1h, mustNotRun);
    Batcher<int> items(actor, mustNotRun);
    runInChild([&] {
        CHECK_STATUS(actor->enqueue(mustNotRun), Status::Inherited);
        CHECK_CONTAINS(lastError(), "fork");
        CHECK_STATUS(items.push(1), Status::Inherited);
        CHECK_THROWS(Status::Inherited, items.pop());
        CHECK_THROWS(Status::Inherited, actor->enqueueAfter(1ms, mustNotRun));
        CHECK_THROWS(Status::Inherited, actor->waitTillCaughtUp());
        CHECK_THROWS(Status::Inherited, actor->eventCount());
        CHECK_THROWS(Status::Inherited, spawn("", {executor}));
        CHECK(!timer.cancel());
    });
    CHECK(timer.cancel());
}

TEST(an_inherited_context_is_refused_and_dropped) {
    const auto actor = spawn();
    actorrt_weak* weak = nullptr;
    CHECK_OK(actorrt_weak_create(actor->actorHandle(), &weak));
    runInChild([&] {
        int drops = 0;
        CHECK_STATUS(actorrt_actor_enqueue(
                         actor->actorHandle(), ACTORRT_DELIVER_WAIT,
                         [](void* /*data*/, void* /*context*/) { mustNotRun(); }, &drops,
                         [](void* count) { ++*static_cast<int*>(count); }),
                     ACTORRT_INHERITED);
        CHECK_EQ(drops, 1);
        void* strong = nullptr;
        CHECK_STATUS(actorrt_weak_upgrade(weak, &strong), ACTORRT_INHERITED);
        CHECK_STATUS(actorrt_weak_create(actor->actorHandle(), &weak), ACTORRT_INHERITED);
    });
    actorrt_release(weak);
}

TEST(releasing_an_inherited_actor_only_leaks_it) {
    struct Owner : Actor {
        Token token;
    };
    const Token token = makeToken();
    auto actor = makeRetained<Owner>();
    actor->token = token;
    runInChild([&] {
        CHECK_EQ(actorrt_live_handles(), 0);
        release(retain(actor.get()));
        actor = nullptr;
        CHECK(!isReturned(token));
        CHECK_EQ(actorrt_live_handles(), 0);
    });
}

TEST(new_actors_work_in_children_and_grandchildren) {
    useNewActors();
    runInChild([] {
        CHECK_EQ(threadsNamed("").size(), 1);
        useNewActors();
        runInChild(useNewActors);
    });
    useNewActors();
}

TEST(the_parents_work_never_runs_in_the_child) {
    const pid_t parent = getpid();
    const auto checkProcess = [parent] { CHECK_EQ(getpid(), parent); };
    const auto actor = spawn("parent's");
    const Timer timer = spawn()->enqueueEvery(1ms, checkProcess);
    const Latch gate = actor->hold();
    actor->enqueue(checkProcess);
    const auto child = [&] {
        gate.open();
        outwaitTimers(5ms);
        CHECK_OK(shutdown(patience));
    };
    CHECK_TEXT(runInChild(child), "");
    gate.open();
    actor->call(doNothing);
    timer.cancel();
}

TEST(a_fork_may_come_at_any_moment_of_a_busy_runtime) {
    skipIfBusyThreadsCannotFork();
    struct Churner : OpenActor {
        void churn(const Latch& stop) {
            spawn()->enqueueAfter(100us, doNothing);
            if (!stop.isOpen())
                enqueue(&Churner::churn, stop);
        }
    };
    const Latch stop;
    for (int i = 0; i < 2; ++i)
        makeRetained<Churner>()->churn(stop);
    for (int round = 0; round < 20; ++round)
        CHECK_TEXT(runInChild(useNewActors), "");
    stop.open();
}

TEST(an_actor_may_fork) {
    spawn()->call([] {
        runInChild([] {
            CHECK(!Actor::currentActor());
            useNewActors();
            CHECK_OK(shutdown(patience));
        });
    });
}

TEST(a_child_ends_where_it_leaves_a_message) {
    checkThatAChildEndsWithItsCall([](auto first, auto second) {
        const auto actor = spawn();
        actor->enqueue(first);
        return actor->enqueue(second);
    });
}

TEST(a_child_ends_where_it_leaves_an_asked_call) {
    checkThatAChildEndsWithItsCall(
        [](auto first, auto second) { return spawn()->ask(first).then(second); });
}

TEST(a_child_ends_where_it_leaves_a_continuation) {
    checkThatAChildEndsWithItsCall(
        [](auto first, auto second) { return delay(1ms).then(first).then(second); });
}

TEST(a_child_ends_where_it_leaves_a_task) {
    checkThatAChildEndsWithItsCall([](auto first, auto second) {
        ThreadPoolOptions options;
        options.minThreads = options.maxThreads = 1;
        auto pool = std::make_unique<ThreadPool>(options);
        pool->post(first);
        pool->post(second);
        return pool;
    });
}

TEST(a_child_may_leave_a_callback_of_its_threads_loop) {
    for (const bool repeats : {false, true}) {
        runInChild([&] {
            const EventLoop loop = EventLoop::current();
            pid_t child = -1;
            const auto forks = [&] { child = fork(); };
            repeats ? void(loop.callEvery(1ms, forks)) : void(loop.post(forks));
            try {
                loop.runWhile([&] { return child < 0; });
            } catch (const Error& error) {
                CHECK_STATUS(error.status(), Status::Inherited);
                useNewActors();
                CHECK_OK(shutdown(patience));
                _exit(7);
            }
            int status = 0;
            CHECK_EQ(waitpid(child, &status, 0), child);
            CHECK_EQ(status, 7 << 8);
        });
    }
}

TEST(the_child_of_a_process_that_has_shut_down_starts_afresh) {
    useNewActors();
    CHECK_OK(shutdown(patience));
    runInChild(useNewActors);
}
