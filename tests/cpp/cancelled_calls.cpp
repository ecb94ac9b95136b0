// What a cancelled call or wait held is free at once, while its actor is still busy.
#include "waiting_support.hpp"

#include <algorithm>
#include <random>

using namespace actorrt;

TEST(a_cancelled_ask_frees_its_arguments_and_its_place) {
    const auto actor = spawn("", withCapacity(1));
    actor->expose("named", [](const Value& /*argument*/) { mustNotRun(); });
    const Token token = makeToken();
    const Latch gate = actor->hold();
    for (const bool isNamed : {false, true}) {
        const auto cancelQueued = [&](const auto& call) {
            CHECK(!isReturned(token));
            CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);
            CHECK(call.cancel());
        };
        if (isNamed) {
            const auto call = ActorRef(actor).ask("named", Value::opaque(token));
            cancelQueued(call);
        } else {
            cancelQueued(runOn(actor, [token] { mustNotRun(); }));
        }
        CHECK(isReturned(token));
    }
    CHECK_OK(actor->tryEnqueue(doNothing));
    CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);
    gate.open();
}

TEST(a_cancelled_ask_lets_a_blocked_sender_in) {
    const auto actor = spawn("", withCapacity(1));
    const Latch gate = actor->hold();
    const auto call = runOn(actor, mustNotRun);
    BlockedCall sender([&] { return actor->enqueue(doNothing); });
    CHECK(call.cancel());
    CHECK_OK(sender.finish());
    gate.open();
}

TEST(a_queued_ask_is_freed_by_the_cancel_of_what_follows_it) {
    const auto actor = spawn();
    const Token token = makeToken();
    const Latch gate = actor->hold();
    const auto call = runOn(actor, [token] { mustNotRun(); });
    CHECK(call.then(mustNotRun).cancel());
    CHECK(isReturned(token));
    gate.open();
}

TEST(cancels_that_race_their_calls_leave_the_capacity_as_it_was) {
    constexpr int capacity = 3;
    const auto actor = spawn("", withCapacity(capacity));
    std::mt19937 random(14);
    const Tally runs;
    int prevented = 0;
    for (int round = 0; round < MANY(5000); ++round) {
        const auto call = runOn(actor, [runs] { runs.add(); });
        for (auto pause = random() % 200; pause > 0 && !call.ready();)
            --pause;
        prevented += static_cast<int>(call.cancel());
    }
    const Latch gate = actor->hold();
    CHECK_EQ(runs + prevented, MANY(5000));
    for (int i = 0; i < capacity; ++i)
        CHECK_OK(actor->tryEnqueue(doNothing));
    CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);
    gate.open();
}

TEST(listeners_leave_in_any_order_and_the_rest_are_told_oldest_first) {
    const auto actor = spawn();
    const Promise<void> input;
    std::vector<int> told, expected;
    actor->call([&] {
        std::vector<Future<void>> leavers;
        for (int i = 0; i < MANY(20'000); ++i) {
            auto next = input.future().then([&told, i] { told.push_back(i); });
            if (i % 3 == 1)
                expected.push_back(i);
            else
                leavers.push_back(std::move(next));
        }
        std::mt19937 random(14);
        std::shuffle(leavers.begin(), leavers.end(), random);
        for (const auto& leaver : leavers)
            CHECK(leaver.cancel());
    });
    input.setValue();
    actor->call([&] { CHECK(told == expected); });
}

TEST(a_wait_on_a_space_that_is_cancelled_or_times_out_holds_nothing) {
    const SequentialSpace space(1);
    CHECK_OK(space.put("full"));
    const Token token = makeToken();
    CHECK(space.getAsync(Value::opaque(token)).cancel());
    CHECK(space.queryAsync(Value::opaque(token)).cancel());
    CHECK(space.putAsync(Value::opaque(token)).cancel());
    CHECK(!space.getFor(1us, Value::opaque(token)));
    CHECK_STATUS(space.putFor(1us, Value::opaque(token)), Status::Timeout);
    CHECK(isReturned(token));
}

TEST(a_put_that_cannot_block_goes_past_the_bound_and_says_so_once) {
    const Journal log = captureLog();
    const QueueSpace space(1);
    spawn("eager", {Executor::scheduler({"capped", 1, 0})})->call([&] {
        for (int i = 0; i < 5; ++i)
            CHECK_OK(space.put(i));
        CHECK_STATUS(space.putFor(0s, 5), Status::Timeout);
    });
    CHECK_EQ(occurrences(log, "past the bound"), 1);
    CHECK_CONTAINS(log.text(), "eager");
    for (int i = 0; i < 4; ++i)
        CHECK(space.getp(i));
    CHECK_STATUS(space.putFor(0s, 5), Status::Timeout);
    CHECK(space.getp(4));
    CHECK_OK(space.putFor(0s, 5));
}
