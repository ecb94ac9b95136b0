// A coroutine waits on a space without a thread, and loses no tuple however it ends.
#include "../cpp/space_support.hpp"

#include <actorrt/coroutine.hpp>

using namespace actorrt;

namespace {

Future<int> askToTake(const OpenActor* actor, const Space& space) {
    return actor->ask(
        [space]() -> Future<int> { co_return numberOf(co_await space.getAsync(formal<int>)); });
}

/// Returns once the coroutine is suspended.
Future<int> startTaking(OpenActor* actor, const Space& space) {
    auto taken = askToTake(actor, space);
    actor->call(doNothing);
    return taken;
}

/// The tuple is with the coroutine or in the space, and not both.
void checkIsKept(const Future<int>& taken, const Space& space) {
    if (outcomeOf(taken).status() == Status::Ok)
        CHECK_EQ(space.size(), 0);
    else
        CHECK(space.getFor(patience, anyField));
}

} // namespace

TEST(one_actor_awaits_many_tuples_and_is_served_in_order) {
    const QueueSpace space;
    const auto actor = spawn();
    std::vector<Future<int>> takers(200);
    for (auto& taker : takers)
        taker = askToTake(actor, space);
    actor->call([&] {
        for (int i = 0; i < 200; ++i)
            space.put(i);
    });
    for (int i = 0; i < 200; ++i)
        CHECK_EQ(takers[i].get(patience), i);
    CHECK_EQ(space.size(), 0);
}

TEST(a_producer_and_a_consumer_share_one_actor) {
    const QueueSpace space(1);
    const auto actor = spawn();
    const auto produced = actor->ask([&]() -> Future<void> {
        for (int i = 0; i < 100; ++i)
            co_await space.putAsync(i);
        space.close();
    });
    const auto consumed = actor->ask([&]() -> Future<void> {
        for (int i = 0;; ++i) {
            const Tuple next = co_await space.getAsync(anyField);
            CHECK_EQ(numberOf(next), i);
        }
    });
    CHECK_OUTCOME(produced, Status::Ok);
    CHECK_OUTCOME(consumed, Status::Closed);
    CHECK_EQ(space.size(), 0);
}

TEST(a_cancelled_coroutine_leaves_the_tuple_to_the_next) {
    const QueueSpace space;
    const auto actor = spawn();
    const auto first = startTaking(actor, space), second = startTaking(actor, space);
    const Latch gate = actor->hold();
    CHECK(first.cancel());
    space.put(7);
    CHECK(!second.cancel());
    gate.open();
    CHECK_EQ(second.get(patience), 7);
}

TEST(a_cancelled_coroutine_withdraws_its_put) {
    const QueueSpace space(1);
    space.put(1);
    const auto actor = spawn();
    const auto put = actor->ask([&]() -> Future<void> { co_await space.putAsync(2); });
    actor->call(doNothing);
    CHECK(put.cancel());
    actor->call(doNothing);
    space.get(1);
    CHECK_EQ(space.size(), 0);
}

TEST(a_coroutine_that_is_stopped_or_killed_takes_nothing) {
    for (const bool isKilled : {false, true}) {
        const QueueSpace space;
        const auto actor = spawn();
        const auto taken = startTaking(actor, space);
        (isKilled ? kill(actor) : stop(actor)).get(patience);
        CHECK_OUTCOME(taken, Status::Closed);
        space.put(7);
        CHECK_EVENTUALLY(space.size() == 1);
    }
}

TEST(a_tuple_survives_a_kill_before_its_coroutine_resumes) {
    const QueueSpace space;
    const auto actor = spawn();
    const auto taken = startTaking(actor, space);
    const Latch gate = actor->hold();
    space.put(7);
    const auto killed = kill(actor);
    gate.open();
    killed.get(patience);
    checkIsKept(taken, space);
}

TEST(a_tuple_survives_a_kill_before_its_continuation_runs) {
    const QueueSpace space;
    const auto actor = spawn();
    Future<int> taken;
    actor->call([&] { taken = space.getAsync(7).then([](const Tuple&) { return 7; }); });
    const Latch gate = actor->hold();
    space.put(7);
    const auto killed = kill(actor);
    gate.open();
    killed.get(patience);
    checkIsKept(taken, space);
}

TEST(a_put_that_races_a_cancel_a_stop_or_a_kill_loses_nothing) {
    for (int round = 0; round < 600; ++round) {
        const QueueSpace space;
        const auto actor = spawn();
        const auto taken = round % 2 ? startTaking(actor, space) : askToTake(actor, space);
        const auto put = spawn()->ask([&] { space.put(7); });
        if (round % 5 == 0)
            std::this_thread::yield();
        if (round % 3 == 0)
            taken.cancel();
        else
            (round % 3 == 1 ? stop(actor) : kill(actor)).get(patience);
        put.get(patience);
        checkIsKept(taken, space);
    }
}

TEST(a_cancel_as_the_coroutine_starts_loses_nothing) {
    const auto actor = spawn();
    // On a busy machine each round takes a time slice.
    const auto end = std::chrono::steady_clock::now() + 10s;
    for (int round = 0; round < MANY(20000) && std::chrono::steady_clock::now() < end; ++round) {
        const QueueSpace space;
        const bool isStocked = round % 2;
        if (isStocked)
            space.put(7);
        const Latch started;
        const auto taken = actor->ask([space, started]() -> Future<int> {
            started.open();
            co_return numberOf(co_await space.getAsync(formal<int>));
        });
        while (!started.isOpen())
            std::this_thread::yield();
        while (!taken.cancel() && !taken.ready()) {
        }
        if (!isStocked)
            space.put(7);
        actor->waitTillCaughtUp();
        checkIsKept(taken, space);
    }
}
