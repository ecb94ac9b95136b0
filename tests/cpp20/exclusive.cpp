// Exclusive sections that suspend, and cycles of waits among coroutines.
#include "../cpp/waiting_support.hpp"

#include <actorrt/coroutine.hpp>

using namespace actorrt;

namespace {

Future<void> awaitIt(Future<void> future) {
    co_await future;
}

Future<void> awaitExclusively(Future<void> future, Latch entered = {}) {
    const Exclusive section;
    entered.open();
    co_await future;
}

void checkDeadlock(const Future<void>& call, const std::string& name) {
    const Error error = outcomeOf(call);
    CHECK_STATUS(error.status(), Status::Deadlock);
    CHECK_CONTAINS(error.what(), name);
}

} // namespace

TEST(thousands_of_suspended_sections_hold_no_thread) {
    spawn();
    const std::size_t threads = threadsNamed("").size();
    const Promise<void> promise;
    const Latch entered;
    const Tally inside;
    std::vector<Future<void>> calls;
    calls.reserve(3000);
    for (int i = 0; i < 3000; ++i)
        calls.push_back(startOn(spawn(), [&]() -> Future<void> {
            const Exclusive section;
            inside.add();
            co_await promise.future();
        }));
    inside.waitFor(3000);
    CHECK_LE(threadsNamed("").size(), threads + 12);
    promise.setValue();
    whenAll(calls).get(patience);
}

TEST(a_section_keeps_out_messages_timers_and_other_calls_continuations) {
    const auto actor = spawnReentrant();
    const Promise<void> others, own;
    const Journal journal;
    const Latch entered;
    actor->call([&] { others.future().then(journal.adding("continuation")); });
    const auto blocked = blockOn(actor, [&] { others.future().get(), journal.add("blocked"); });
    const auto call = startOn(actor, [&]() -> Future<void> {
        const Exclusive section;
        co_await awaitExclusively(own.future(), entered);
        co_await delay(5ms);
        journal.add("section");
    });
    entered.wait();
    CHECK_EVENTUALLY(dump().find(": suspended") != std::string::npos);
    others.setValue();
    actor->enqueueAfter(0ms, journal.adding("timer"));
    actor->enqueue(journal.adding("message"));
    own.setValue();
    whenAll(call, blocked).get(patience);
    actor->waitTillCaughtUp();
    CHECK_EQ(journal.text().find("section"), 0);
    CHECK_LE(journal.text().find("timer"), journal.text().find("message"));
    CHECK(journal.has("continuation") && journal.has("blocked"));
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(calls_that_wake_together_take_their_sections_one_at_a_time) {
    const auto actor = spawn();
    const Promise<void> go;
    int inside = 0;
    std::vector<Future<void>> calls;
    calls.reserve(2000);
    for (int i = 0; i < 2000; ++i)
        calls.push_back(startOn(actor, [&]() -> Future<void> {
            co_await go.future();
            const Exclusive section;
            CHECK_EQ(inside++, 0);
            co_await delay(0ms);
            --inside;
        }));
    actor->waitTillCaughtUp();
    go.setValue();
    whenAll(calls).get(patience);
}

TEST(a_section_can_receive) {
    const auto actor = spawn();
    Future<Value> earlier;
    actor->call([&] { earlier = receiveAsync([](const Value& it) { return it.as<int>() == 2; }); });
    const Latch entered;
    const auto call = startOn(actor, [&]() -> Future<void> {
        const Exclusive section;
        entered.open();
        CHECK_EQ((co_await receiveAsync()).as<int>(), 1);
    });
    entered.wait();
    send(actor, 1);
    call.get(patience);
    send(actor, 2);
    CHECK_EQ(earlier.get(patience).as<int>(), 2);
}

TEST(a_stop_waits_for_a_section_and_a_kill_unwinds_it) {
    captureLog();
    for (const bool isKilled : {false, true}) {
        const auto actor = spawn();
        const Promise<void> promise;
        const Latch entered;
        const auto call =
            startOn(actor, [&] { return awaitExclusively(promise.future(), entered); });
        entered.wait();
        const auto stopped = stop(actor);
        CHECK(!stopped.wait(20ms));
        isKilled ? void(kill(actor)) : void(promise.setValue());
        CHECK_OUTCOME(call, isKilled ? Status::Closed : Status::Ok);
        CHECK(stopped.wait(patience));
    }
}

TEST(a_cancel_reaches_a_section) {
    const auto actor = spawn();
    const Promise<void> never;
    const Latch entered;
    const auto call = startOn(actor, [&] { return awaitExclusively(never.future(), entered); });
    entered.wait();
    CHECK_EVENTUALLY(call.cancel());
    runOn(actor, doNothing).get(patience);
}

TEST(a_section_that_is_left_open_is_closed_and_logged) {
    const Journal log = captureLog();
    const auto actor = spawn();
    actor->enqueue([] { CHECK_OK(actorrt_call_begin_exclusive()); });
    actor->call([] { CHECK(!actorrt_call_is_exclusive()); });
    CHECK_CONTAINS(log.text(), "exclusive section open");
}

TEST(a_section_that_awaits_its_own_actor_is_deadlock) {
    const auto alice = spawn("alice"), bob = spawn("bob");
    const auto own = [&] { return runOn(alice, doNothing); };
    checkDeadlock(startOn(alice, [&] { return awaitExclusively(own()); }), "alice");
    checkDeadlock(startOn(alice, [&] { return awaitExclusively(startOn(bob, own)); }), "alice");
    checkDeadlock(startOn(alice,
                          [&]() -> Future<void> {
                              const Exclusive section;
                              const auto first = awaitIt(own()), second = awaitIt(own());
                              co_await whenAll(first, second);
                          }),
                  "alice");
}

TEST(two_sections_that_await_each_others_actors_are_deadlock) {
    const auto alice = spawn("alice"), bob = spawn("bob");
    const auto back = [&] { return awaitExclusively(runOn(alice, doNothing)); };
    checkDeadlock(startOn(alice, [&] { return awaitExclusively(startOn(bob, back)); }), "bob");
}

TEST(a_call_to_itself_that_a_section_does_not_await_is_no_deadlock) {
    const auto actor = spawn();
    const Journal journal;
    startOn(actor, [&]() -> Future<void> {
        const Exclusive section;
        runOn(actor, doNothing).then(journal.adding("later"));
        co_await delay(5ms);
        journal.add("section");
    }).get(patience);
    journal.waitFor("later");
    CHECK_TEXT(journal.text(), "section, later");
}

TEST(coroutines_that_await_only_each_other_are_deadlock) {
    for (const std::size_t size : {1, 2, 1000}) {
        std::vector<Future<void>> calls;
        const auto actor = spawn("ring");
        const Latch gate = actor->hold();
        calls.reserve(size);
        for (std::size_t i = 0; i < size; ++i)
            calls.push_back(
                startOn(actor, [&calls, i, size] { return awaitIt(calls[(i + 1) % size]); }));
        gate.open();
        for (const auto& call : calls)
            checkDeadlock(call, "ring");
    }
}

TEST(a_coroutine_can_catch_its_deadlock_and_go_on) {
    const auto actor = spawn();
    const Promise<void> go;
    Future<void> call;
    call = startOn(actor, [&]() -> Future<void> {
        co_await go.future();
        CHECK_THROWS(Status::Deadlock, co_await call);
        co_await delay(1ms);
    });
    go.setValue();
    CHECK_OUTCOME(call, Status::Ok);
}

TEST(coroutines_outside_the_actors_that_await_each_other_are_deadlock) {
    const Promise<void> go;
    Future<void> second;
    const auto body = [&]() -> Future<void> {
        co_await go.future();
        co_await second;
    };
    const auto first = body();
    second = awaitIt(first);
    go.setValue();
    CHECK_OUTCOME(first, Status::Deadlock);
    CHECK_OUTCOME(second, Status::Deadlock);
}

TEST(awaiting_ones_own_stop_is_deadlock) {
    const auto actor = spawn("alice");
    checkDeadlock(startOn(actor, [&] { return awaitIt(stop(actor)); }), "alice");
}

TEST(a_muted_actors_suspended_calls_may_each_overdraw) {
    const auto receiver = spawn("", withCapacity(1)), sender = spawn();
    const Latch gate = receiver->hold();
    const Promise<void> go;
    std::vector<Future<void>> calls;
    calls.reserve(500);
    for (int i = 0; i < 500; ++i)
        calls.push_back(startOn(sender, [&]() -> Future<void> {
            co_await go.future();
            CHECK_OK(receiver->enqueue(doNothing));
        }));
    sender->waitTillCaughtUp();
    go.setValue();
    whenAll(calls).get(patience);
    gate.open();
}

TEST(a_coroutine_that_keeps_sending_is_held_back_across_its_suspensions) {
    const auto receiver = spawn("", withCapacity(1));
    const Latch gate = receiver->hold();
    const auto call = startOn(spawn("sender"), [&]() -> Future<void> {
        for (int i = 0; i < 1000; ++i) {
            CHECK_OK(receiver->enqueue(doNothing));
            co_await delay(0ms);
        }
    });
    CHECK_EVENTUALLY(dump().find("actor \"sender\": blocked") != std::string::npos);
    CHECK_LE(receiver->eventCount(), 2 + 8);
    gate.open();
    call.get(patience);
}

TEST(an_async_send_in_a_cycle_of_sections_goes_in_past_the_bound) {
    struct Peer : OpenActor {
        Peer() : OpenActor("peer", withCapacity(1)) {
            expose("count", [this] { ++count; });
        }
        int count = 0;
    };
    enum Route : std::uint8_t { Direct, Blocking, Supervised };
    for (const Route route : {Direct, Blocking, Supervised}) {
        const Journal log = captureLog();
        const Supervisor supervisor;
        const auto make = [&] { return supervisor.supervise([] { return makeRetained<Peer>(); }); };
        const std::array<ActorRef, 2> peers{make(), make()};
        const Promise<void> go;
        const Tally inside;
        std::vector<Future<void>> calls;
        for (const std::size_t index : {0, 1})
            calls.push_back(startOn(peers[index].as<Peer>(), [&, index]() -> Future<void> {
                const Exclusive section;
                inside.add();
                co_await go.future();
                const ActorRef& other = peers[1 - index];
                const auto actor = other.as<Peer>();
                for (int i = 0; i < 5; ++i) {
                    const auto sent = route == Supervised
                                          ? other.tellAsync("count")
                                          : actor->enqueueAsync([actor] { ++actor->count; });
                    if (route == Blocking)
                        sent.get();
                    co_await sent;
                }
            }));
        inside.waitFor(2);
        go.setValue();
        CHECK_OUTCOME(whenAll(calls), Status::Ok);
        for (const ActorRef& peer : peers) {
            const auto actor = peer.as<Peer>();
            actor->call([&] { CHECK_EQ(actor->count, 5); });
        }
        CHECK_CONTAINS(log.text(), "sends past the bound");
    }
}
