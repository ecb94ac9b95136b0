// What an exclusive section, or a stop, must not leave stuck or out of order among the other calls.
#include "../cpp/waiting_support.hpp"

#include <actorrt/coroutine.hpp>

#include <malloc.h>

using namespace actorrt;

namespace {

void flood(const OpenActor* receiver, const Tally& ran) {
    for (int i = 0; i < 20; ++i)
        CHECK_OK(receiver->enqueue([ran] { ran.add(); }));
}

} // namespace

TEST(what_a_section_has_kept_out_goes_on_ahead_of_later_work) {
    const Simulation simulation;
    const auto actor = spawn();
    const Journal journal;
    const Promise<void> first, second, gate;
    actor->call([&] {
        first.future().then(journal.adding("first"));
        second.future().then(journal.adding("second"));
    });
    startOn(actor, [&]() -> Future<void> {
        const Exclusive section;
        co_await gate.future();
    });
    delay(1s).get();
    first.setValue();
    delay(1s).get();
    gate.setValue();
    second.setValue();
    actor->call(journal.adding("message"));
    CHECK_TEXT(journal.text(), "first, second, message");
}

TEST(a_sender_that_a_section_keeps_out_holds_no_room_that_the_section_needs) {
    const auto receiver = spawn("receiver", withCapacity(1)), sender = spawnReentrant("sender");
    const Promise<void> go;
    const Tally ran;
    const Latch gate = receiver->hold();
    const auto section = startOn(sender, [&]() -> Future<void> {
        co_await go.future();
        const Exclusive exclusive;
        gate.open();
        receiver->waitTillCaughtUp();
        flood(receiver, ran);
    });
    const auto blocked = blockOn(sender, [&] { flood(receiver, ran); });
    go.setValue();
    CHECK_OUTCOME(whenAll(section, blocked), Status::Ok);
    ran.waitFor(40);
}

TEST(a_value_reaches_a_section_past_an_older_receiver_that_is_kept_out) {
    const auto actor = spawnReentrant();
    const auto is = [](int wanted) { return [=](const Value& it) { return it == wanted; }; };
    const auto older = blockOn(actor, [&] { receive(is(1)); });
    const Latch entered;
    const auto section = startOn(actor, [&]() -> Future<void> {
        const auto received = receiveAsync(is(2));
        const Exclusive exclusive;
        entered.open();
        co_await received;
    });
    entered.wait();
    send(actor, 2);
    CHECK_OUTCOME(section, Status::Ok);
    send(actor, 1);
    CHECK_OUTCOME(older, Status::Ok);
}

TEST(a_stop_lets_a_muted_actor_go_though_it_sends_meanwhile) {
    const auto receiver = spawn("receiver", withCapacity(1));
    const auto sender = spawn("sender", withCapacity(1));
    const Latch gate = receiver->hold(), muted;
    const Promise<Future<void>*> offered;
    startOn(sender, [&]() -> Future<void> {
        receiver->enqueue(doNothing);
        receiver->enqueue(doNothing);
        muted.open();
        // The stop lets the offers in before it lets their receiver go.
        co_await *co_await offered.future();
        receiver->enqueue(doNothing);
    });
    muted.wait();
    sender->enqueue(doNothing);
    auto first = sender->enqueueAsync(doNothing);
    for (int i = 0; i < 20'000; ++i)
        sender->enqueueAsync(doNothing);
    offered.setValue(&first);
    CHECK_OUTCOME(stop(sender), Status::Ok);
    gate.open();
}

TEST(a_reentrant_call_or_a_task_that_is_blocked_in_a_send_gives_way_in_a_cycle) {
    const Journal log = captureLog();
    const auto receiver = spawn("receiver", withCapacity(1)), sender = spawnReentrant("sender");
    ThreadPool pool;
    for (const bool isTask : {false, true}) {
        const Tally ran;
        const auto waited = runOn(receiver, [&] {
            const auto send = [&] { flood(receiver, ran); };
            const auto sent = isTask ? pool.submit(send) : blockOn(sender, send);
            CHECK_EVENTUALLY(receiver->eventCount() > 1);
            sent.get();
        });
        CHECK_OUTCOME(waited, Status::Ok);
        ran.waitFor(20);
    }
}

TEST(async_sends_that_are_cancelled_during_a_section_leave_nothing_behind) {
    const Simulation simulation;
    const auto actor = spawn("peer", withCapacity(1));
    const Promise<void> gate;
    startOn(actor, [&]() -> Future<void> {
        const Exclusive section;
        co_await gate.future();
    });
    actor->enqueue(doNothing);
    const auto cancelMany = [&](int count) {
        for (int i = 0; i < count; ++i) {
            const auto sent = actor->enqueueAsync(doNothing);
            delay(1s).get();
            CHECK(sent.cancel());
        }
        return mallinfo2().uordblks + mallinfo2().hblkhd;
    };
    const std::size_t before = cancelMany(100);
    CHECK_LE(cancelMany(20'000), before + 100'000);
    gate.setValue();
}
