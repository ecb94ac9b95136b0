// The order in which a shutdown stops the actors.
#include "waiting_support.hpp"

using namespace actorrt;

namespace {

struct Hooked : OpenActor {
    explicit Hooked(std::function<void()> hook, const ActorOptions& options = {})
        : OpenActor({}, options), hook(std::move(hook)) {}
    void onStop() override { hook(); }
    std::function<void()> hook;
};

Retained<Hooked> onStop(std::function<void()> hook, const ActorOptions& options = {}) {
    return makeRetained<Hooked>(std::move(hook), options);
}

} // namespace

TEST(the_newest_stops_first_whichever_thread_made_it_or_runs_it) {
    const Journal journal;
    const Executor executors[] = {
        {}, Executor::dedicated(), EventLoop::current().executor(), workers(2), {}};
    std::vector<Retained<Hooked>> actors;
    for (const Executor& executor : executors) {
        const auto hook = journal.adding(std::to_string(actors.size()));
        std::thread([&] { actors.push_back(onStop(hook, {executor})); }).join();
    }
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "4, 3, 2, 1, 0");
}

TEST(a_parent_stops_before_the_children_that_its_constructor_made) {
    struct Parent : Hooked {
        explicit Parent(const Journal& journal)
            : Hooked(journal.adding("parent")), child(::onStop(journal.adding("child"))) {}
        Retained<Hooked> child;
    };
    const Journal journal;
    const auto parent = makeRetained<Parent>(journal);
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "parent, child");
}

TEST(a_constructor_may_end_after_the_start) {
    const Journal journal;
    const auto first = onStop(journal.adding("first")), second = onStop(journal.adding("second"));
    first->call([&] { CHECK_OK(actorrt_actor_end_construction(first->actorHandle(), nullptr)); });
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "first, second");
}

TEST(what_a_hook_sends_is_run_before_the_next_stops) {
    const Journal log = captureLog(), journal;
    ThreadPool pool;
    const auto relay = spawn();
    const auto store = onStop(journal.adding("store"));
    Batcher<int> rows(store, [&] { journal.add("row " + std::to_string(rows.pop().at(0))); }, 1h);
    const auto slowly = [&](int row) {
        return [&, row] { std::this_thread::sleep_for(10ms), CHECK_OK(rows.push(row)); };
    };
    const auto byActor = onStop([&] { CHECK_OK(relay->enqueue(slowly(2))); });
    const auto byPool = onStop([&] { pool.post(slowly(1)); });
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "row 1, row 2, store");
    CHECK_TEXT(log.text(), "");
}

TEST(an_actor_that_a_hook_makes_is_stopped_next) {
    const Journal journal;
    const auto store = onStop(journal.adding("store"));
    Retained<Hooked> helper;
    const auto session = onStop([&] { helper = onStop(journal.adding("helper")); });
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "helper, store");
}

TEST(a_hook_may_send_to_an_actor_that_is_blocked_in_receive) {
    const Journal journal;
    const auto older = spawn();
    const auto blocked = blockOn(older, [] { receive(); });
    const auto newer = onStop([&] { older->enqueue(journal.adding("ran")); });
    CHECK_OK(shutdown(patience));
    CHECK_OUTCOME(blocked, Status::Closed);
    CHECK_TEXT(journal.text(), "ran");
}

TEST(an_older_hook_may_give_a_blocked_worker_its_last_tuple) {
    const SequentialSpace space;
    const auto foreman = onStop([&] { space.put("quit"); });
    const auto worker = blockOn(spawn(), [&] { space.get("quit"); });
    CHECK_OK(shutdown(patience));
    CHECK_OUTCOME(worker, Status::Ok);
}

TEST(actors_that_a_hook_keeps_busy_for_ever_are_stopped_all_the_same) {
    captureLog();
    const auto actor = spawn();
    std::function<void()> again = [&] { actor->enqueue(again); };
    const auto starter = onStop(again);
    CHECK_OK(shutdown(patience));
}

TEST(a_stuck_hook_does_not_outlast_the_timeout_or_cost_the_others_theirs) {
    captureLog();
    const Latch gate, hasStopped;
    const auto older = onStop([hasStopped] { hasStopped.open(); });
    const auto newer = onStop([gate] { gate.wait(); });
    CHECK_STATUS(shutdown(20ms), Status::Timeout);
    hasStopped.wait();
    gate.open();
}

TEST(many_actors_stop_in_order_without_a_pause_for_each) {
    // With a pause of 200 µs for each, they would outlast the timeout.
    const long count = CHECK_IS_UNDER_TSAN ? 10'000 : 200'000;
    long next = count;
    const auto store = spawn();
    std::vector<Retained<Hooked>> actors;
    actors.reserve(count);
    for (long i = 0; i < count; ++i)
        actors.push_back(onStop([&, i] { store->enqueue([&, i] { CHECK_EQ(--next, i); }); }));
    CHECK_OK(shutdown(patience));
    CHECK_EQ(next, 0);
}

TEST(a_simulations_actors_stop_newest_first_too) {
    const Journal journal;
    const Simulation simulation;
    const auto store = onStop(journal.adding("store"));
    const auto session = onStop([&] { CHECK_OK(store->enqueue(journal.adding("saved"))); });
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "saved, store");
}

TEST(a_supervisor_that_a_stop_lets_go_of_leaves_its_children_to_the_shutdown) {
    const Journal journal;
    auto owned = std::make_optional<Supervisor>();
    const Supervisor nested;
    owned->supervise([=] { return onStop(journal.adding("owned")); });
    nested.supervise([=] { return onStop(journal.adding("nested")); });
    const auto session = onStop([=] { delay(50ms).get(), journal.add("session"); });
    const auto owner = onStop([&] { owned.reset(); });
    const Supervisor outer;
    outer.nest(nested);
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "session, nested, owned");
}
