// Simulations: their order, their clock, blocking waits, reports and refusals.
#include "support.hpp"

#include <set>

using namespace actorrt;

namespace {

Retained<OpenActor> spawnReentrant(const std::string& name = {}) {
    ActorOptions options;
    options.reentrant = true;
    return spawn(name, options);
}

std::string failureOf(Status expected, const std::function<void()>& action) {
    CHECK_THROWS(expected, action());
    return lastError();
}

/// Uses timers, blocking waits, a random space and monitors, and tells what happened.
std::string busyRun(uint64_t seed) {
    const Simulation simulation(seed);
    const Journal journal;
    const RandomSpace space;
    const auto doomed = spawn();
    std::vector<Retained<OpenActor>> actors;
    for (int i = 0; i < 6; ++i) {
        const auto& actor = actors.emplace_back(spawnReentrant());
        const std::string name = std::to_string(i);
        monitor(actor, doomed, [=](const Exit&) { journal.add("heard" + name); });
        space.put(i);
        actor->enqueueAfter(1s, journal.adding("timer" + name));
        actor->enqueue([=] {
            delay(1s).get();
            journal.add(name + "took" + std::to_string(space.get(formal<int>)[0].as<int>()));
        });
    }
    doomed->enqueueAfter(1s, [=] { (void)kill(doomed); });
    simulation.run();
    return journal.text();
}

} // namespace

TEST(the_same_seed_gives_the_same_run_and_others_differ) {
    std::set<std::string> runs;
    for (uint64_t seed = 0; seed < 30; ++seed) {
        const std::string run = busyRun(seed);
        CHECK_TEXT(busyRun(seed), run);
        runs.insert(run);
    }
    CHECK_EQ(runs.size(), 30);
}

TEST(every_allowed_order_is_drawn_and_no_other) {
    std::set<std::string> orders;
    Simulation::explore(300, [&](Simulation& simulation) {
        const Journal journal;
        const auto a = spawn(), b = spawn();
        a->enqueue(journal.adding("a1"));
        a->enqueue(journal.adding("a2"));
        b->enqueue(journal.adding("b1"));
        b->enqueue(journal.adding("b2"));
        simulation.run();
        const std::string order = journal.text();
        CHECK(order.find("a1") < order.find("a2") && order.find("b1") < order.find("b2"));
        orders.insert(order);
    });
    CHECK_EQ(orders.size(), 6);
    CHECK_CONTAINS(dump(), "0 queued, 0 turns");
}

TEST(nothing_runs_until_it_is_run_and_advance_stops_at_its_time) {
    const Simulation simulation(1);
    const Journal journal;
    const auto actor = spawn("explicit", {simulation.executor()});
    const auto note = [=] { journal.add(std::to_string(now() / 1min)); };
    actor->enqueue(note);
    actor->enqueueAfter(60min, note);
    actor->enqueueAfter(60min + 1ns, note);
    actor->enqueueAfter(Duration::forever(), mustNotRun);
    const Timer beat = actor->enqueueEvery(25min, note);
    CHECK_TEXT(journal.text(), "");
    simulation.advance(1h);
    CHECK(simulation.now() == 1h && now() == 1h);
    CHECK_TEXT(journal.text(), "0, 25, 50, 60");
    simulation.run();
    CHECK(simulation.now() == 1h + 1ns);
}

TEST(a_repeating_timer_keeps_no_run_going_but_serves_a_wait) {
    const Simulation simulation;
    const Promise<void> third;
    int beats = 0;
    spawn()->enqueueEvery(1h, [&] { (void)(++beats == 3 && third.setValue()); });
    simulation.run();
    CHECK_EQ(beats, 0);
    third.future().get();
    CHECK(simulation.now() == 3h);
}

TEST(every_timeout_follows_the_virtual_clock) {
    const Simulation simulation;
    const SequentialSpace empty, full(1);
    full.put(1);
    const Promise<void> never;
    const auto waitFiveHours = [&] {
        CHECK_THROWS(Status::Timeout, never.future().get(1h));
        CHECK(!empty.getFor(1h, 1));
        CHECK_STATUS(full.putFor(1h, 2), Status::Timeout);
        delay(2h).get();
    };
    waitFiveHours();
    CHECK(simulation.now() == 5h);
    spawn()->call([&] {
        waitFiveHours();
        CHECK_THROWS(Status::Timeout, receive(1h));
    });
    CHECK(simulation.now() == 11h);
}

TEST(blocked_calls_are_resumed_in_any_order) {
    Simulation::explore(50, [](Simulation& simulation) {
        // On one stack, whichever blocked first could not go on before the other.
        const SequentialSpace space;
        spawn()->enqueue([=] {
            space.get("ping");
            space.put("pong");
            space.get("done");
        });
        spawn()->enqueue([=] {
            space.put("ping");
            space.get("pong");
            space.put("done");
        });
        simulation.run();
        CHECK_EQ(space.size(), 0);
    });
}

TEST(a_reentrant_actor_never_runs_two_calls_at_once) {
    Simulation::explore(50, [](Simulation& simulation) {
        const auto actor = spawnReentrant(), other = spawn();
        int inside = 0, finished = 0;
        for (int i = 0; i < 4; ++i) {
            actor->enqueue([&] {
                other->ask([&] { return actor->ask(doNothing); }).get();
                const Exclusive exclusive;
                CHECK_EQ(++inside, 1);
                delay(1s).get();
                --inside;
                ++finished;
            });
        }
        simulation.run();
        CHECK_EQ(finished, 4);
    });
}

TEST(a_full_mailbox_blocks_the_driver_and_actors_alike) {
    const Simulation simulation;
    const auto slow = spawn("slow", withCapacity(1));
    const auto sendThree = [&] {
        for (int i = 0; i < 3; ++i)
            CHECK_OK(slow->enqueue([] { delay(1min).get(); }));
    };
    spawn()->enqueue(sendThree);
    sendThree();
    simulation.run();
    CHECK(simulation.now() == 6min);
}

TEST(a_run_that_ends_with_calls_waiting_says_who_waits_on_what) {
    const Simulation simulation(7);
    const SequentialSpace space;
    const Promise<void> promise;
    const auto store = spawn("store"), web = spawn("web"), cache = spawn("cache");
    store->enqueue([&] { space.get("row"); });
    web->enqueue([&] { store->ask(doNothing).get(); });
    cache->enqueue([&] { (void)promise.future().then(doNothing); });
    CHECK_TEXT(failureOf(Status::Deadlock, [&] { simulation.run(); }),
               "the simulation with seed 7 is idle at 0ns, but actor \"store\" waits for a tuple; "
               "actor \"web\" waits for an answer from actor \"store\"; "
               "actor \"cache\" waits for a promise");
    CHECK_CONTAINS(failureOf(Status::Deadlock, [&] { web->ask(doNothing).get(); }),
                   "its thread waits for an answer from actor \"web\"; actor \"store\" waits");
    space.put("row");
    promise.setValue();
    simulation.run();
}

TEST(a_cycle_of_waits_is_a_deadlock_as_on_real_threads) {
    const Simulation simulation;
    const auto a = spawn("a"), b = spawn("b");
    const auto cycle = a->ask([&] { b->ask([&] { a->ask(doNothing).get(); }).get(); });
    CHECK_THROWS(Status::Deadlock, cycle.get());
}

TEST(a_run_without_end_stops_at_the_limit) {
    const Simulation simulation(SimulationOptions{0, 1000});
    const auto actor = spawn("spinner");
    spawn("waiter")->enqueue([] { SequentialSpace().get(1); });
    std::function<void()> again = [&] { actor->enqueue(again); };
    again();
    CHECK_CONTAINS(failureOf(Status::Exhausted, [&] { simulation.run(); }),
                   "after 1000 steps, which is its limit; the last to run was actor \"spinner\"; "
                   "actor \"waiter\" waits for a tuple");
    CHECK_THROWS(Status::InvalidArgument, Simulation(SimulationOptions{0, 0}));
}

TEST(the_interrupt_poll_ends_a_run) {
    const Simulation simulation(SimulationOptions{0, UINT64_MAX});
    spawn()->enqueueEvery(1ns, doNothing);
    actorrt_thread_set_interrupt_poll([](void*) { return true; }, nullptr);
    CHECK_THROWS(Status::Interrupted, simulation.advance(100h));
}

TEST(a_put_that_is_stuck_waits_for_room) {
    const Simulation simulation;
    const SequentialSpace space(1);
    space.put(1);
    CHECK_CONTAINS(failureOf(Status::Deadlock, [&] { space.putAsync(2).get(); }),
                   "for room in a space");
}

TEST(a_limit_on_waits_follows_a_wait_to_the_real_clock) {
    const auto real = spawn();
    const Simulation simulation;
    actorrt_thread_limit_waits(CHECK_PATIENCE);
    real->ask([] { check_sleep(5 * MILLISECOND); }).get();
    CHECK_THROWS(Status::Timeout, delay(1h).get());
    CHECK(simulation.now() == patience);
}

TEST(two_simulations_and_real_actors_can_share_a_thread) {
    const auto real = spawn();
    const Simulation first, second;
    const auto one = spawn("one", {first.executor()}), two = spawn();
    one->call([] { delay(1h).get(); });
    two->call([] { delay(2h).get(); });
    CHECK(first.now() == 1h && second.now() == 2h);
    CHECK_EQ(real->ask([] { return 7; }).get(), 7);
}

TEST(what_it_cannot_model_is_refused) {
    const auto real = spawn("real");
    const Executor dedicated = Executor::dedicated();
    ThreadPool pool;
    const Simulation simulation;
    const auto actor = spawn("inside");
    const auto checkRefusals = [&] {
        const auto refusal = [](auto action) { return failureOf(Status::InvalidArgument, action); };
        CHECK_CONTAINS(refusal([] { EventLoop::current(); }), "cannot model an event loop");
        CHECK_CONTAINS(refusal([&] { EventLoop::of(actor); }), "cannot model an event loop");
        CHECK_CONTAINS(refusal([] { ThreadPool().wait(); }), "cannot model a thread pool");
        CHECK_CONTAINS(refusal([&] { pool.submit(doNothing).get(); }), "a thread pool");
        CHECK_CONTAINS(refusal([&] { spawn("", {dedicated}); }), "on another executor");
    };
    checkRefusals();
    actor->call([&] {
        checkRefusals();
        CHECK_STATUS(real->tryEnqueue(mustNotRun), Status::InvalidArgument);
        CHECK_THROWS(Status::InvalidArgument, simulation.run());
        CHECK_THROWS(Status::InvalidArgument, Simulation(1));
    });

    const Promise<void> promise;
    actor->enqueue([&] { promise.future().get(); });
    simulation.advance(0s);
    std::thread([&] {
        CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::InvalidArgument);
        CHECK_CONTAINS(lastError(), "another thread's call to actor \"inside\"");
        CHECK_THROWS(Status::InvalidArgument, simulation.run());
        CHECK_THROWS(Status::InvalidArgument, spawn("", {simulation.executor()}));
        promise.setValue();
    }).join();
    CHECK_CONTAINS(failureOf(Status::InvalidArgument, [&] { simulation.run(); }), "other thread");
    simulation.run();
}

TEST(a_call_that_blocks_for_real_is_reported) {
    const Journal log = captureLog();
    setLongTurnLimit(1ms);
    const Simulation simulation;
    spawn("sleeper")->call([&] { log.waitFor("actor \"sleeper\" has run for more than 1ms"); });
}

TEST(explore_reports_the_first_seed_that_fails_and_the_environment_replays_it) {
    std::vector<uint64_t> tried;
    const auto body = [&](Simulation& simulation) {
        tried.push_back(simulation.seed());
        if (simulation.seed() >= 12)
            throw std::out_of_range("too high");
    };
    try {
        Simulation::explore(100, body, {10});
        FAIL("it passed");
    } catch (const SeedFailed& failure) {
        CHECK_EQ(failure.seed(), 12);
        CHECK_TEXT(failure.what(), "seed 12 failed, in run 3 of 100; replay it with "
                                   "ACTORRT_SEED=12: std::out_of_range: too high");
        try {
            std::rethrow_exception(failure.cause());
        } catch (const std::out_of_range&) {
        }
    }
    setenv("ACTORRT_SEED", " 5\r\n", 1);
    Simulation::explore(100, body);
    CHECK(tried == std::vector<uint64_t>{10, 11, 12, 5});
    setenv("ACTORRT_SEED", "five", 1);
    CHECK_CONTAINS(failureOf(Status::InvalidArgument, [&] { Simulation::explore(1, body); }),
                   "five");
}
