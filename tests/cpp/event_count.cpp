// eventCount is exact.
#include "support.hpp"

using namespace actorrt;

TEST(it_includes_the_running_call_and_the_queued_ones) {
    const auto actor = spawn();
    CHECK_EQ(actor->eventCount(), 0);
    actor->call([&] { CHECK_GE(actor->eventCount(), 1); });
    const Latch gate = actor->hold();
    CHECK_EQ(actor->eventCount(), 1);
    actor->enqueue(doNothing);
    actor->enqueue(doNothing);
    CHECK_EQ(actor->eventCount(), 3);
    gate.open();
}

TEST(it_falls_by_one_with_each_message_of_a_batch) {
    const auto actor = spawn();
    const Latch gate = actor->hold();
    for (int left = 20000; left > 0; --left)
        actor->enqueue([left] { CHECK_EQ(Actor::currentActor()->eventCount(), left); });
    gate.open();
    actor->waitTillCaughtUp();
}

TEST(another_thread_sees_it_exact_in_the_middle_of_a_batch) {
    const auto actor = spawn();
    const Latch start = actor->hold(), reached, resume;
    for (int i = 0; i < 5; ++i)
        actor->enqueue(doNothing);
    actor->enqueue([reached, resume] {
        reached.open();
        resume.wait();
    });
    for (int i = 0; i < 3; ++i)
        actor->enqueue(doNothing);
    start.open();
    reached.wait();
    CHECK_EQ(actor->eventCount(), 4);
    resume.open();
}

TEST(it_never_rises_while_a_queue_drains) {
    constexpr std::size_t messages = 200000;
    const auto actor = spawn();
    const Latch gate = actor->hold();
    for (std::size_t i = 0; i < messages; ++i)
        actor->enqueue(doNothing);
    gate.open();
    for (std::size_t before = messages + 1; before > 0;) {
        const std::size_t now = actor->eventCount();
        CHECK_LE(now, before);
        before = now;
    }
}

TEST(it_is_zero_after_catching_up) {
    const auto actor = spawn();
    for (int round = 0; round < 1000; ++round) {
        actor->enqueue(doNothing);
        actor->waitTillCaughtUp();
        CHECK_EQ(actor->eventCount(), 0);
    }
}

TEST(a_waiter_does_not_count) {
    const auto actor = spawn();
    const Latch gate = actor->hold();
    BlockedCall waiter([&] { return actor->waitTillCaughtUp(), Status::Ok; });
    CHECK_EQ(actor->eventCount(), 1);
    gate.open();
    waiter.finish();
}

TEST(a_delayed_call_counts_until_it_is_cancelled) {
    const auto actor = spawn();
    const Timer first = actor->enqueueAfter(1h, mustNotRun);
    const Timer second = actor->enqueueAfter(1h, mustNotRun);
    CHECK_EQ(actor->eventCount(), 2);
    first.cancel();
    CHECK_EQ(actor->eventCount(), 1);
    second.cancel();
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(a_delayed_call_counts_once_when_it_is_due_and_while_it_runs) {
    const auto actor = spawn();
    const Latch gate = actor->hold();
    actor->enqueueAfter(1ms, [] { CHECK_EQ(Actor::currentActor()->eventCount(), 1); });
    const Timer cancelled = actor->enqueueAfter(1ms, mustNotRun);
    outwaitTimers(1ms);
    CHECK_EQ(actor->eventCount(), 3);
    cancelled.cancel();
    CHECK_EQ(actor->eventCount(), 2);
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(a_repeating_timer_counts_only_while_it_runs) {
    const auto actor = spawn();
    const Timer distant = actor->enqueueEvery(1h, mustNotRun);
    CHECK_EQ(actor->eventCount(), 0);

    const Latch gate = actor->hold();
    const Tally beats;
    const Timer due = actor->enqueueEvery(1ms, [beats] {
        CHECK_EQ(Actor::currentActor()->eventCount(), 1);
        beats.add();
    });
    outwaitTimers(1ms);
    CHECK_EQ(actor->eventCount(), 1);
    gate.open();
    beats.waitFor(3);

    due.cancel();
    distant.cancel();
    actor->waitTillCaughtUp();
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(a_refused_message_does_not_count) {
    const auto actor = spawn("", withCapacity(1));
    const Latch gate = actor->hold();
    CHECK_OK(actor->tryEnqueue(doNothing));
    CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);
    CHECK_EQ(actor->eventCount(), 2);
    gate.open();
}
