// Bounded mailboxes.
#include "support.hpp"

using namespace actorrt;

namespace {

/// An actor whose mailbox is full until `gate` opens.
struct FullActor {
    FullActor() { CHECK_OK(actor->tryEnqueue(journal.adding("first"))); }

    Journal journal;
    Retained<OpenActor> actor = spawn("full", withCapacity(1));
    Latch gate = actor->hold();
};

} // namespace

TEST(try_enqueue_returns_full_at_capacity) {
    const Journal log = captureLog();
    const auto actor = spawn("narrow", withCapacity(3));
    for (int round = 0; round < 2; ++round) {
        const Latch gate = actor->hold();
        for (int i = 0; i < 3; ++i)
            CHECK_OK(actor->tryEnqueue(doNothing));
        CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);
        CHECK_CONTAINS(lastError(), "narrow");
        gate.open();
        actor->waitTillCaughtUp();
    }
    CHECK_TEXT(log.text(), "");
}

TEST(an_unbounded_mailbox_is_never_full) {
    const auto actor = spawn();
    const Latch gate = actor->hold();
    for (int i = 0; i < 100000; ++i)
        CHECK_OK(actor->tryEnqueue(doNothing));
    gate.open();
}

TEST(a_refused_argument_is_not_moved_from) {
    const FullActor full;
    auto owned = std::make_unique<int>(1);
    const auto method = [](std::unique_ptr<int> /*owned*/) { mustNotRun(); };
    CHECK_STATUS(full.actor->tryEnqueue(method, std::move(owned)), Status::Full);
    CHECK(owned); // NOLINT(bugprone-use-after-move)
    full.gate.open();
}

TEST(enqueue_waits_for_room_in_the_order_of_asking) {
    const FullActor full;
    BlockedCall second([&] { return full.actor->enqueue(full.journal.adding("second")); });
    BlockedCall third([&] { return full.actor->enqueue(full.journal.adding("third")); });
    CHECK_EQ(full.actor->eventCount(), 2);
    full.gate.open();
    CHECK_OK(second.finish());
    CHECK_OK(third.finish());
    full.actor->waitTillCaughtUp();
    CHECK_TEXT(full.journal.text(), "first, second, third");
}

TEST(each_message_frees_its_place_as_it_starts) {
    const auto actor = spawn("", withCapacity(3));
    const Latch start = actor->hold(), reached, resume;
    actor->enqueue(doNothing);
    actor->enqueue([reached, resume] {
        reached.open();
        resume.wait();
    });
    actor->enqueue(doNothing);
    start.open();
    reached.wait();
    CHECK_OK(actor->tryEnqueue(doNothing));
    CHECK_OK(actor->tryEnqueue(doNothing));
    CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);
    resume.open();
}

TEST(racing_senders_never_exceed_the_capacity) {
    constexpr int capacity = 4;
    const auto actor = spawn("", withCapacity(capacity));
    int received = 0;
    const auto send = [&] {
        for (int i = 0; i < 1000; ++i) {
            CHECK_OK(actor->enqueue([&] {
                CHECK_LE(actor->eventCount(), capacity + 1);
                ++received;
            }));
        }
    };
    std::thread first(send), second(send);
    send();
    first.join();
    second.join();
    actor->waitTillCaughtUp();
    CHECK_EQ(received, 3000);
}

TEST(sends_to_itself_never_wait) {
    const auto actor = spawn("", withCapacity(1));
    const Tally ran;
    actor->call([&] {
        for (int i = 0; i < 50; ++i) {
            CHECK_OK(actor->enqueue([ran] { ran.add(); }));
            CHECK_OK(actor->tryEnqueue([ran] { ran.add(); }));
        }
    });
    ran.waitFor(100);
}

TEST(sends_from_the_constructor_never_wait) {
    struct Eager : Actor {
        explicit Eager(const Tally& ran) : Actor("", withCapacity(1)) {
            for (int i = 0; i < 10; ++i)
                CHECK_OK(enqueue([ran] { ran.add(); }));
        }
    };
    const Tally ran;
    makeRetained<Eager>(ran);
    ran.waitFor(10);
}

TEST(timers_and_replies_never_wait) {
    const FullActor full;
    full.actor->asynchronize(full.journal.adding("reply"))();
    CHECK(full.actor->enqueueAfter(1ms, full.journal.adding("timer")));
    outwaitTimers(1ms);
    full.gate.open();
    full.actor->waitTillCaughtUp();
    CHECK_TEXT(full.journal.text(), "first, reply, timer");
}

TEST(timers_and_replies_neither_take_nor_give_room) {
    const auto actor = spawn("", withCapacity(1));
    for (int round = 0; round < 2; ++round) {
        const Latch gate = actor->hold();
        actor->asynchronize(doNothing)();
        actor->enqueueAfter(0s, doNothing);
        CHECK_OK(actor->tryEnqueue(doNothing));
        CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);
        gate.open();
        actor->waitTillCaughtUp();
    }
}

TEST(an_actor_can_wait_for_room_with_one_worker) {
    const Executor executor = workers(1);
    const auto producer = spawn("", {executor}), consumer = spawn("", {executor, 1});
    int received = 0;
    producer->call([&] {
        for (int i = 0; i < 500; ++i)
            CHECK_OK(consumer->enqueue([&, i] { CHECK_EQ(received++, i); }));
    });
    consumer->waitTillCaughtUp();
    CHECK_EQ(received, 500);
}

TEST(an_actor_that_waits_for_room_takes_no_other_message) {
    const FullActor full;
    const auto sender = spawn();
    const Journal journal;
    sender->enqueue([&] {
        full.actor->enqueue(doNothing);
        journal.add("sent");
    });
    sender->enqueue(journal.adding("next"));
    BlockedCall waiter([&] { return sender->waitTillCaughtUp(), Status::Ok; });
    journal.waitFor("sent");
    CHECK_TEXT(journal.text(), "sent");
    full.gate.open();
    waiter.finish();
    CHECK_TEXT(journal.text(), "sent, next");
}

TEST(on_the_receivers_only_thread_a_sender_overdraws_and_that_is_logged) {
    const Journal log = captureLog();
    const Executor thread = Executor::dedicated();
    const auto sender = spawn("sender", {thread}), receiver = spawn("receiver", {thread, 1});
    int received = 0;
    sender->call([&] {
        for (int i = 0; i < 100; ++i)
            CHECK_OK(receiver->enqueue([&, i] { CHECK_EQ(received++, i); }));
    });
    receiver->waitTillCaughtUp();
    CHECK_EQ(received, 100);
    CHECK_TEXT(log.text(), "actor \"sender\" cannot wait for room, so it sends past the bound: "
                           "cannot wait for actor \"receiver\" on the only thread that runs it");
}
