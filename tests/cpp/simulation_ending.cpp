// The ways in which a simulation ends.
#include "support.hpp"

#include <optional>

using namespace actorrt;

namespace {

class Stoppable : public OpenActor {
public:
    explicit Stoppable(Tally stops, const ActorOptions& options = {})
        : OpenActor({}, options), _stops(std::move(stops)) {}

private:
    void onStop() override { _stops.add(); }

    Tally _stops;
};

} // namespace

TEST(its_end_kills_its_actors_quietly_and_ends_its_threads) {
    const Journal log = captureLog(), journal;
    const Token token = makeToken();
    Retained<OpenActor> survivor;
    setDebug(true);
    {
        const Simulation simulation;
        survivor = spawn();
        survivor->enqueue([journal, token] {
            CHECK_THROWS(Status::Closed, SequentialSpace().get(1));
            journal.add("unwound");
        });
        survivor->enqueue([token] { mustNotRun(); });
        (void)survivor->ask(mustNotRun);
        survivor->enqueueAfter(1h, [token] { mustNotRun(); });
        spawn()->enqueue([] { SequentialSpace().get(1); });
        (void)spawn()->ask([] { SequentialSpace().get(1); });
        simulation.advance(1s);
    }
    CHECK_TEXT(journal.text(), "unwound");
    CHECK_TEXT(log.text(), "");
    CHECK(isReturned(token));
    CHECK_STATUS(survivor->tryEnqueue(mustNotRun), Status::Closed);
    CHECK_EVENTUALLY(threadsNamed("actorrt-sim").empty());
    spawn()->call([] { CHECK(threadName() != "actorrt-sim"); });
}

TEST(a_close_may_take_more_steps_than_a_run) {
    for (uint64_t seed = 0; seed < 25; ++seed) {
        const Tally stops;
        const Simulation simulation(SimulationOptions{seed, 10});
        ActorOptions options;
        options.reentrant = true;
        const auto actor = makeRetained<Stoppable>(stops, options);
        actor->enqueue([] { delay(1h).get(); });
        simulation.advance(1s);
        for (int i = 0; i < 200; ++i)
            actor->enqueue(mustNotRun);
        const auto last = actor->ask(mustNotRun);
        simulation.close();
        CHECK_EQ(stops, 1);
        CHECK_THROWS(Status::Closed, last.get(0s));
    }
}

TEST(a_call_of_another_simulation_may_close_it) {
    const Tally stops;
    const Simulation outer;
    const auto actor = makeRetained<Stoppable>(stops);
    const Simulation inner;
    spawn()->call([&] { outer.close(); });
    CHECK_EQ(stops, 1);
}

TEST(another_thread_may_close_it_at_any_moment) {
    for (uint64_t seed = 0; seed < 300; ++seed) {
        const Tally stops;
        const Simulation simulation(seed);
        const auto actor = makeRetained<Stoppable>(stops);
        std::thread closer([&] { simulation.close(); });
        CHECK_THROWS(Status::Closed, for (;;) actor->ask(doNothing).get());
        closer.join();
        // An actor that this thread was just waking stops on the shared scheduler.
        stops.waitFor(1);
        CHECK_EQ(stops, 1);
    }
}

TEST(a_second_interrupt_ends_it_without_the_call_that_is_stuck) {
    const Tally stops;
    const Simulation simulation;
    Latch entered;
    const Latch gate;
    const auto stuck = makeRetained<Stoppable>(stops), other = makeRetained<Stoppable>(stops);
    stuck->enqueue([=] {
        entered.open();
        gate.wait();
    });
    actorrt_thread_set_interrupt_poll([](void* it) { return static_cast<Latch*>(it)->isOpen(); },
                                      &entered);
    CHECK_THROWS(Status::Interrupted, simulation.run());
    actorrt_thread_set_interrupt_poll(nullptr, nullptr);
    CHECK_THROWS(Status::Closed, simulation.run());
    stops.waitFor(1);
    gate.open();
    stops.waitFor(2);
    CHECK_EVENTUALLY(threadsNamed("actorrt-sim").empty());
}

TEST(shutdown_runs_what_this_threads_simulation_has_queued_and_closes_it) {
    const Journal journal;
    const Simulation simulation;
    spawn()->enqueue([] { CHECK_THROWS(Status::Closed, delay(1h).get()); });
    spawn()->enqueue(journal.adding("ran"));
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "ran");
    CHECK_THROWS(Status::Closed, simulation.run());
}

TEST(shutdown_closes_one_that_another_thread_left_open) {
    const Tally stops;
    std::optional<Simulation> simulation;
    Retained<Stoppable> actor;
    std::thread([&] {
        simulation.emplace();
        actor = makeRetained<Stoppable>(stops);
        actor->call(doNothing);
    }).join();
    CHECK_OK(shutdown(patience));
    CHECK_EQ(stops, 1);
}

TEST(a_static_one_does_not_hang_the_exit) {
    runInChild([] {
        static std::optional<Simulation> simulation;
        simulation.emplace();
        spawn()->call(doNothing);
    });
}

TEST(a_child_that_is_forked_in_explore_leaves_it_with_inherited) {
    runInChild([] {
        const pid_t parent = getpid();
        try {
            Simulation::explore(1, [](Simulation&) {
                spawn()->call(doNothing);
                int status = 0;
                if (const pid_t child = fork())
                    CHECK(waitpid(child, &status, 0) == child && status == 0);
            });
        } catch (const Error& error) {
            CHECK_STATUS(error.status(), Status::Inherited);
            _exit(0);
        }
        CHECK_EQ(getpid(), parent);
    });
}
