// What a cancel must not lose, and what a coroutine must not outlive.
#include "../cpp/waiting_support.hpp"

#include <actorrt/coroutine.hpp>

using namespace actorrt;

TEST(a_cancelled_waiter_uses_up_no_signal) {
    const auto actor = spawn();
    const Condition condition;
    const auto wait = [&]() -> Future<void> { co_await condition.wait(); };
    const auto first = actor->ask(wait), second = actor->ask(wait);
    const Latch gate = actor->hold();
    CHECK(first.cancel());
    CHECK(condition.signal());
    CHECK(!second.cancel());
    gate.open();
    CHECK_OUTCOME(second, Status::Ok);
}

TEST(a_cancelled_receiver_takes_no_value) {
    const auto actor = spawn();
    const auto take = []() -> Future<int> { co_return (co_await receiveAsync()).as<int>(); };
    const auto first = actor->ask(take);
    const Latch gate = actor->hold();
    CHECK_OK(send(actor, 7));
    CHECK(first.cancel());
    gate.open();
    CHECK_EQ(actor->ask(take).get(patience), 7);
}

TEST(cancelling_a_named_call_reaches_its_coroutine_whatever_it_returns) {
    const auto actor = spawn();
    const Promise<void> never;
    const Token token = makeToken();
    actor->expose("void", [&]() -> Future<void> {
        const Token held = token; // NOLINT(performance-unnecessary-copy-initialization)
        co_await never.future();
        mustNotRun();
    });
    actor->expose("text", [&]() -> Future<std::string> {
        const Token held = token; // NOLINT(performance-unnecessary-copy-initialization)
        co_await never.future();
        co_return std::to_string(*held);
    });
    for (const char* name : {"void", "text"}) {
        const auto call = ActorRef(actor).ask(name);
        actor->waitTillCaughtUp();
        CHECK(!isReturned(token));
        CHECK(call.cancel());
        CHECK_EVENTUALLY(isReturned(token));
    }
}

TEST(a_cycle_through_a_suspended_coroutine_is_a_deadlock) {
    const auto alice = spawn("alice"), bob = spawn("bob");
    const auto callBack = [&]() -> Future<void> { co_await runOn(alice, doNothing); };
    CHECK_OUTCOME(runOn(alice, [&] { bob->ask(callBack).get(); }), Status::Deadlock);
    CHECK_OK(shutdown(patience));
}

TEST(a_coroutine_given_to_then_keeps_its_argument) {
    std::string text(100, 'x');
    const auto echo = [](const std::string& argument) -> Future<std::string> {
        co_await delay(1ms);
        co_return argument;
    };
    const auto start = [&] { return spawn()->ask([&] { return text; }).then(echo); };
    CHECK_TEXT(start().get(), text);
    CHECK_TEXT(spawn()->ask(start).get(), text);
}

TEST(a_coroutine_that_handles_an_exit_keeps_its_captures) {
    const auto watcher = spawn(), target = spawn();
    const Promise<void> gate;
    const Token token = makeToken();
    monitor(watcher, target,
            [token, gate](const Exit&) -> Future<void> { co_await gate.future(); });
    stop(target).get();
    watcher->waitTillCaughtUp();
    CHECK(!isReturned(token));
    gate.setValue();
    CHECK_EVENTUALLY(isReturned(token));
}

TEST(a_call_that_holds_a_tuple_cannot_be_cancelled_until_it_passes_that_on) {
    const SequentialSpace space;
    const auto actor = spawn();
    const Promise<void> working, resting;
    const Latch holds, hasPut;
    const auto call = actor->ask([&]() -> Future<void> {
        co_await space.getAsync("job");
        holds.open();
        co_await working.future();
        CHECK_OK(space.put("done"));
        hasPut.open();
        co_await resting.future();
    });
    CHECK_OK(space.put("job"));
    holds.wait();
    actor->call(doNothing);
    CHECK(!call.cancel());
    working.setValue();
    hasPut.wait();
    actor->call(doNothing);
    CHECK(call.cancel());
}

TEST(a_cancel_loses_no_tuple_that_a_call_returns_after_another_wait) {
    const SequentialSpace space;
    const auto actor = spawn();
    for (int round = 0; round < 1000; ++round) {
        const auto call = actor->ask([space]() -> Future<Tuple> {
            const Tuple job = co_await space.getAsync("job");
            co_await spawn()->ask(doNothing);
            co_return job;
        });
        CHECK_OK(space.put("job"));
        for (int i = 0; i < round % 20; ++i)
            std::this_thread::yield();
        call.cancel() ? space.getAsync("job").get(patience) : call.get(patience);
        CHECK_EQ(space.size(), 0);
    }
}
