// Deadlock detection, and the workers that stand in for blocked ones.
#include "waiting_support.hpp"

#include <random>

using namespace actorrt;

namespace {

using Actors = std::vector<Retained<OpenActor>>;

struct Collector : OpenActor {
    using OpenActor::OpenActor;

    Batcher<int> items{this, [this] { items.pop(); }, 1h, 0, 1};
};

void checkDeadlock(const Future<void>& call, const std::vector<std::string>& names) {
    const Error error = outcomeOf(call);
    CHECK_STATUS(error.status(), Status::Deadlock);
    for (const std::string& name : names)
        CHECK_CONTAINS(error.what(), name);
}

/// Each actor from `from` on calls the next, and waits for it.
void callDown(const Actors& actors, std::size_t from, Duration timeout = Duration::forever()) {
    if (from < actors.size())
        runOn(actors[from], [=] { callDown(actors, from + 1, timeout); }).get(timeout);
}

Future<void> startChain(const Actors& actors, Duration timeout = Duration::forever()) {
    return runOn(actors[0], [=] { callDown(actors, 1, timeout); });
}

/// Has `alice` begin `action` on `bob`, and `bob` a call to `alice`, the one when the other has
/// blocked. Gives their futures in that order.
std::pair<Future<void>, Future<void>> cross(bool isAliceLast,
                                            const std::function<void(Collector* bob)>& action) {
    const auto alice = spawn("alice");
    const auto bob = makeRetained<Collector>("bob", withCapacity(1));
    const Latch entered, gate;
    const std::function<void()> alices = [=] { action(bob); };
    const std::function<void()> bobs = [=] { runOn(alice, doNothing).get(); };
    const OpenActor* actors[] = {alice, bob};

    const auto last = runOn(actors[!isAliceLast], [=] {
        entered.open();
        gate.wait();
        (isAliceLast ? alices : bobs)();
    });
    entered.wait();
    const auto first = blockOn(actors[isAliceLast], isAliceLast ? bobs : alices);
    gate.open();
    return {first, last};
}

/// Whichever of the two begins to wait last is refused, and the other then goes on.
void checkCycle(const std::function<void(Collector* bob)>& wait) {
    captureLog();
    for (const bool isAliceLast : {true, false}) {
        const auto [first, last] = cross(isAliceLast, wait);
        checkDeadlock(last, {"alice", "bob"});
        CHECK_OUTCOME(first, Status::Ok);
    }
}

/// For a `send` that `alice` repeats until it would block. Nothing is refused.
void checkSendGivesWay(const std::function<Status(Collector* bob)>& send) {
    for (const bool isAliceLast : {true, false}) {
        const Journal log = captureLog();
        const auto [first, last] = cross(isAliceLast, [&](Collector* bob) {
            for (int i = 0; i < 100; ++i)
                CHECK_OK(send(bob));
        });
        CHECK_OUTCOME(last, Status::Ok);
        CHECK_OUTCOME(first, Status::Ok);
        CHECK_EQ(occurrences(log, "\"alice\" cannot wait for room"), 1);
    }
}

} // namespace

TEST(a_cycle_of_calls_is_deadlock_with_both_names) {
    checkCycle([](Collector* bob) { runOn(bob, doNothing).get(); });
}

TEST(in_a_cycle_through_a_full_mailbox_the_send_gives_way) {
    checkSendGivesWay([](Collector* bob) { return bob->enqueue(doNothing); });
}

TEST(in_a_cycle_through_a_batchers_limit_the_push_gives_way) {
    checkSendGivesWay([](Collector* bob) { return bob->items.push(1); });
}

TEST(a_sender_that_keeps_giving_way_is_not_left_muted) {
    // Its waits come and go while the other's search runs, which must still reach its muting.
    const auto race = [] {
        for (int round = 0; round < 25; ++round) {
            const auto [first, last] = cross(false, [](Collector* bob) {
                for (int i = 0; i < 100; ++i)
                    CHECK_OK(bob->items.push(1));
            });
            CHECK_OUTCOME(last, Status::Ok);
        }
    };
    captureLog();
    std::vector<std::thread> racers(8);
    for (auto& racer : racers)
        racer = std::thread(race);
    for (auto& racer : racers)
        racer.join();
}

TEST(a_cycle_through_a_reentrant_actor_is_deadlock) {
    const auto alice = spawn("alice"), bob = spawnReentrant("bob");
    checkDeadlock(startChain({alice, bob, alice}), {"alice", "bob"});
}

TEST(a_cycle_of_reentrant_calls_alone_is_deadlock) {
    const auto alice = spawnReentrant("alice"), bob = spawnReentrant("bob");
    const Promise<void> go;
    Future<void> first;
    const auto second = blockOn(bob, [&] { go.future().get(), first.get(); });
    first = blockOn(alice, [&] { second.get(); });
    go.setValue();
    checkDeadlock(second, {"alice", "bob"});
    checkDeadlock(first, {"alice", "bob"});
}

TEST(a_cycle_too_long_to_search_at_once_is_still_found) {
    Actors ring;
    for (int i = 0; i < 150; ++i)
        ring.push_back(spawn("link"));
    ring.push_back(ring[0]);
    checkDeadlock(startChain(ring), {"link"});
}

TEST(a_cycle_through_one_of_very_many_futures_is_still_found) {
    const auto actor = spawn("alice");
    const std::vector<Promise<void>> promises(1000);
    const auto call = runOn(actor, [&] {
        std::vector<Future<void>> all{runOn(actor, doNothing)};
        for (const auto& promise : promises)
            all.push_back(promise.future());
        whenAll(all).get();
    });
    checkDeadlock(call, {"alice"});
}

TEST(a_cycle_through_catching_up_is_deadlock) {
    checkCycle([](Collector* bob) { bob->waitTillCaughtUp(); });
}

TEST(a_cycle_through_a_stop_is_deadlock) {
    checkCycle([](Collector* bob) { stop(bob).get(); });
}

TEST(a_cycle_through_when_any_of_one_actors_calls_is_deadlock) {
    checkCycle([](Collector* bob) { whenAny(runOn(bob, doNothing), runOn(bob, doNothing)).get(); });
}

TEST(a_cycle_through_when_all_of_several_actors_calls_is_deadlock) {
    checkCycle([](Collector* bob) {
        const auto carol = spawn("carol");
        const Latch gate = carol->hold();
        const auto all = whenAll(std::vector{runOn(carol, doNothing), runOn(bob, doNothing)});
        gate.open();
        all.get();
    });
}

TEST(a_cycle_that_closes_when_a_call_returns_its_callers_future_is_deadlock) {
    const auto alice = spawn("alice"), bob = spawn("bob");
    const Latch gate = bob->hold();
    const auto call =
        blockOn(alice, [&] { bob->ask([alice] { return runOn(alice, doNothing); }).get(); });
    gate.open();
    checkDeadlock(call, {"alice"});
}

TEST(a_timeout_does_not_put_off_the_report) {
    const auto alice = spawn("alice");
    checkDeadlock(startChain({alice, spawn("bob"), alice}, 1h), {"alice", "bob"});
}

TEST(a_long_cycle_names_every_actor_and_harms_none) {
    const Actors ring{spawn("alice"), spawn("bob", {workers(1)}), spawn("carol"),
                      spawn("dave", {Executor::dedicated()})};
    Actors cycle = ring;
    cycle.push_back(ring[0]);
    checkDeadlock(startChain(cycle), {"alice", "bob", "carol", "dave"});
    CHECK_OUTCOME(startChain(ring), Status::Ok);
}

TEST(of_two_waits_that_begin_together_exactly_one_is_refused) {
    const auto alice = spawn(), bob = spawn();
    for (int round = 0; round < 100; ++round) {
        const Tally arrived;
        const auto cross = [&](const OpenActor* from, const OpenActor* to) {
            return runOn(from, [arrived, to] {
                for (arrived.add(); arrived < 2;)
                    std::this_thread::yield();
                runOn(to, doNothing).get();
            });
        };
        const auto a = cross(alice, bob), b = cross(bob, alice);
        const bool isARefused = outcomeOf(a).status() == Status::Deadlock;
        CHECK_OUTCOME(a, isARefused ? Status::Deadlock : Status::Ok);
        CHECK_OUTCOME(b, isARefused ? Status::Ok : Status::Deadlock);
    }
}

TEST(the_same_cycle_succeeds_with_a_reentrant_actor) {
    const auto alice = spawnReentrant("alice"), bob = spawn("bob");
    CHECK_OUTCOME(startChain({alice, bob, alice}), Status::Ok);
    CHECK_OUTCOME(startChain({alice, alice, alice}), Status::Ok);
    const auto exclusive = runOn(alice, [&] {
        const Exclusive section;
        callDown({bob, alice}, 0);
    });
    checkDeadlock(exclusive, {"alice", "bob"});
}

TEST(an_actor_that_waits_for_itself_gets_an_error) {
    const auto actor = spawn("narcissus");
    checkDeadlock(startChain({actor, actor}), {"narcissus"});
    checkDeadlock(runOn(actor, [&] { actor->waitTillCaughtUp(); }), {"narcissus"});
    checkDeadlock(runOn(actor, [] { delay(0s).then(doNothing).get(); }), {"narcissus"});
    checkDeadlock(runOn(actor, [&] { stop(actor).get(); }), {"narcissus"});
    monitor(actor).get(patience);
}

TEST(an_actor_that_waits_for_news_of_its_own_end_gets_an_error) {
    const auto actor = spawn("narcissus");
    checkDeadlock(runOn(actor, [&] { monitor(actor).get(); }), {"narcissus"});
}

TEST(a_reentrant_actor_that_waits_for_its_own_end_gets_an_error) {
    captureLog();
    const auto stopped = spawnReentrant(), killed = spawnReentrant();
    CHECK(outcomeOf(runOn(stopped, [&] { stop(stopped).get(); })).status() != Status::Ok);
    CHECK(outcomeOf(runOn(killed, [&] { kill(killed).get(); })).status() != Status::Ok);
    whenAll(std::vector{stop(stopped), stop(killed)}).get(patience);
}

TEST(a_constructor_that_waits_for_its_own_actor_gets_an_error) {
    struct Eager : OpenActor {
        Eager() { CHECK_THROWS(Status::Deadlock, runOn(this, doNothing).get()); }
    };
    makeRetained<Eager>()->waitTillCaughtUp();
}

TEST(waiting_for_an_actor_on_the_same_dedicated_thread_is_deadlock) {
    const Executor thread = Executor::dedicated();
    const auto alice = spawnReentrant("alice", thread), bob = spawn("bob", {thread});
    checkDeadlock(startChain({alice, bob}), {"bob"});
    checkDeadlock(startChain({alice, spawn("carol"), bob}), {"alice", "bob", "carol"});
}

TEST(when_any_with_a_way_out_is_not_deadlock) {
    const auto actor = spawn();
    actor->call([&] { CHECK_EQ(whenAny(runOn(actor, doNothing), delay(1ms)).get(), 1); });
}

TEST(a_wait_that_has_timed_out_is_no_longer_part_of_a_cycle) {
    const auto alice = spawn(), bob = spawn();
    const Latch timedOut;
    const auto bobs = runOn(bob, [&] { timedOut.wait(), callDown({alice}, 0); });
    alice->call([&] { CHECK_THROWS(Status::Timeout, runOn(bob, doNothing).get(1ms)); });
    timedOut.open();
    CHECK_OUTCOME(bobs, Status::Ok);
}

TEST(calls_that_go_back_and_forth_one_at_a_time_raise_no_false_alarm) {
    const auto alice = spawn(), bob = spawn();
    const Latch done;
    // Bob answers and then waits for Alice, who may not have woken from her wait for him yet.
    std::function<void(int)> volley = [&](int left) {
        const auto answer = runOn(bob, doNothing);
        runOn(bob, [&, left] {
            CHECK_OUTCOME(runOn(alice, doNothing), Status::Ok);
            left > 0 ? void(runOn(alice, [&, left] { volley(left - 1); })) : done.open();
        });
        CHECK_OUTCOME(answer, Status::Ok);
    };
    runOn(alice, [&] { volley(1000); });
    done.wait();
    bob->waitTillCaughtUp();
}

TEST(a_random_load_of_acyclic_waits_raises_no_false_alarm) {
    const Executor shared = workers(2);
    Actors actors;
    for (std::size_t i = 0; i < 12; ++i) {
        const Executor executor = i % 5 == 4 ? Executor::dedicated() : shared;
        actors.push_back(spawn("", {executor, i % 3, OnError::Resume, i % 4 == 1}));
    }
    // An actor waits only for later ones.
    std::function<void(std::size_t, unsigned)> work = [&](std::size_t self, unsigned seed) {
        std::mt19937 random(seed);
        for (int i = 0; i < 2 && self + 1 < actors.size(); ++i) {
            const std::size_t next = self + 1 + random() % (actors.size() - self - 1);
            const std::function<void()> deeper = [&work, next, seed = unsigned(random())] {
                work(next, seed);
            };
            switch (random() % 4) {
            case 0:
                CHECK_OK(actors[next]->enqueue(doNothing));
                break;
            case 1:
                actors[next]->waitTillCaughtUp();
                break;
            default:
                runOn(actors[next], deeper).get();
            }
        }
    };
    for (unsigned round = 0; round < 25; ++round) {
        std::vector<Future<void>> calls(24);
        for (unsigned i = 0; i < calls.size(); ++i)
            calls[i] = runOn(actors[i % 6], [&, i, round] { work(i % 6, round * 100 + i); });
        CHECK_TEXT(outcomeOf(whenAll(calls)).what(), "");
    }
}

TEST(a_chain_of_64_blocking_calls_completes_on_two_workers) {
    const Executor executor = workers(2);
    Actors actors(64);
    for (auto& actor : actors)
        actor = spawn("", {executor});
    CHECK_OUTCOME(startChain(actors), Status::Ok);
}

TEST(fifty_actors_sleep_in_the_os_at_once_and_the_extra_threads_then_retire) {
    setenv("ACTORRT_THREADS", "2", 1);
    const Tally asleep;
    std::vector<Future<void>> calls(50);
    for (auto& call : calls) {
        call = runOn(spawn(), [asleep] {
            asleep.add();
            do
                check_sleep(200 * MILLISECOND);
            while (asleep < 50);
        });
    }
    CHECK_OUTCOME(whenAll(calls), Status::Ok);
    CHECK_EVENTUALLY(threadsNamed("actorrt-").size() <= 3); // two workers and the monitor
}

TEST(at_the_cap_a_wait_that_needs_another_thread_fails) {
    const Executor executor = Executor::scheduler({"test", 1, 2});
    Actors actors(8);
    for (auto& actor : actors)
        actor = spawn("", {executor});
    CHECK_OUTCOME(startChain(actors), Status::Exhausted);
    // The call that could not be waited for still runs, and goes on down the chain.
    for (const auto& actor : actors)
        actor->waitTillCaughtUp();
    CHECK_OUTCOME(startChain({actors[0], actors[1]}), Status::Ok);
}

TEST(an_actor_that_has_passed_a_call_on_is_no_longer_waited_for) {
    const auto client = spawn("client"), front = spawn("front"), back = spawn("back");
    const Promise<void> answer;
    const Latch gate = back->hold();
    const auto request = blockOn(client, [&] {
        front->ask([&] { return back->ask([&] { return answer.future(); }); }).get();
    });
    front->waitTillCaughtUp();
    gate.open();
    const auto callBack = blockOn(back, [&] { runOn(client, doNothing).get(); });
    answer.setValue();
    CHECK_OUTCOME(request, Status::Ok);
    CHECK_OUTCOME(callBack, Status::Ok);
}

TEST(a_constructor_that_waits_for_all_of_its_own_calls_gets_deadlock) {
    struct Impatient : OpenActor {
        Impatient() {
            const auto both = whenAll(runOn(this, doNothing), runOn(this, doNothing));
            CHECK_THROWS(Status::Deadlock, both.get(patience));
        }
    };
    makeRetained<Impatient>()->waitTillCaughtUp();
}

TEST(a_long_chain_is_not_searched_for_each_link_while_an_actor_waits) {
    const Promise<void> start;
    const auto waiting = blockOn(spawn(), [&] { start.future().get(); });
    Future<void> chain = start.future();
    for (int i = 0; i < MANY(100'000); ++i)
        chain = chain.then(doNothing);
    start.setValue();
    CHECK_OUTCOME(chain, Status::Ok);
    CHECK_OUTCOME(waiting, Status::Ok);
}
