// Waits that look like a cycle and end by themselves, beside the like ones that do not.
#include "../cpp/waiting_support.hpp"

#include <actorrt/coroutine.hpp>

using namespace actorrt;

namespace {

Future<void> awaitIt(Future<void> future) {
    co_await future;
}

Future<void> awaitExclusively(Future<void> future) {
    const Exclusive section;
    co_await future;
    co_await delay(5ms);
}

/// Returns once the deadlock check has searched from a wait for `actor`.
Future<void> waitElsewhereFor(const OpenActor* actor) {
    return blockOn(spawn(), [actor] { runOn(actor, doNothing).get(); });
}

} // namespace

TEST(a_section_may_await_a_helper_that_is_running) {
    const auto actor = spawn();
    const Latch resumed, gate;
    const Promise<void> go;
    const auto helper = [&]() -> Future<void> {
        co_await go.future();
        resumed.open();
        gate.wait();
        co_await delay(5ms);
    };
    const auto call = startOn(actor, [&]() -> Future<void> {
        const Exclusive section;
        const auto helped = helper();
        go.setValue();
        co_await helped;
    });
    resumed.wait();
    const auto other = waitElsewhereFor(actor);
    gate.open();
    CHECK_OUTCOME(call, Status::Ok);
    CHECK_OUTCOME(other, Status::Ok);
}

TEST(a_section_that_is_about_to_go_on_holds_up_no_call_for_good) {
    const auto actor = spawn();
    const Promise<void> go;
    const auto call = startOn(actor, [&]() -> Future<void> {
        const auto section = awaitExclusively(go.future());
        go.setValue();
        co_await runOn(actor, doNothing);
    });
    CHECK_OUTCOME(call, Status::Ok);
}

TEST(a_section_may_await_the_first_of_its_helpers) {
    const auto actor = spawn();
    const Promise<void> never, go;
    const Latch entered;
    const auto call = startOn(actor, [&]() -> Future<void> {
        const Exclusive section;
        entered.open();
        co_await whenAny(awaitIt(never.future()), awaitIt(go.future()));
    });
    entered.wait();
    const auto other = waitElsewhereFor(actor);
    go.setValue();
    CHECK_OUTCOME(call, Status::Ok);
    CHECK_OUTCOME(other, Status::Ok);
    never.setValue();
}

TEST(a_section_may_await_the_first_of_two_receives) {
    const auto actor = spawn();
    const Latch entered;
    const auto call = startOn(actor, [&]() -> Future<void> {
        const Exclusive section;
        entered.open();
        co_await whenAny(receiveAsync(), receiveAsync());
    });
    entered.wait();
    const auto other = waitElsewhereFor(actor);
    CHECK_OK(send(actor, 1));
    CHECK_OUTCOME(call, Status::Ok);
    CHECK_OUTCOME(other, Status::Ok);
}

TEST(a_section_that_awaits_the_first_of_its_own_actors_calls_is_deadlock) {
    captureLog();
    for (const bool hasHelpers : {false, true}) {
        const auto actor = spawn();
        const auto own = [&] {
            const auto call = runOn(actor, doNothing);
            return hasHelpers ? awaitIt(call) : call;
        };
        const auto call = startOn(actor, [&]() -> Future<void> {
            const Exclusive section;
            const std::vector<Future<void>> calls{own(), own()};
            calls[co_await whenAny(calls)].get();
        });
        CHECK_OUTCOME(call, Status::Deadlock);
    }
}

TEST(the_first_of_an_actors_calls_needs_it_only_until_one_is_passed_on) {
    for (const bool isPassedOn : {true, false}) {
        const auto actor = spawn(), waiter = spawn();
        const Promise<void> promise;
        const auto answer = [&] {
            return isPassedOn ? promise.future() : awaitIt(promise.future());
        };
        const Latch gate = actor->hold();
        const auto first = whenAny(startOn(actor, answer), startOn(actor, answer));
        gate.open();
        const auto waiting = blockOn(waiter, [&] { first.get(); });
        const auto back = [&] { runOn(waiter, doNothing).get(); };
        const auto call = isPassedOn ? blockOn(actor, back) : runOn(actor, back);
        if (!isPassedOn)
            CHECK_OUTCOME(call, Status::Deadlock);
        promise.setValue();
        CHECK_OUTCOME(waiting, Status::Ok);
        if (isPassedOn)
            CHECK_OUTCOME(call, Status::Ok);
    }
}
