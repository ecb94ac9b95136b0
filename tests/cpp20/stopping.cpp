// A stop, and the calls that are suspended when it comes.
#include "../cpp/waiting_support.hpp"

#include <actorrt/coroutine.hpp>

using namespace actorrt;

namespace {

ActorOptions withStopTimeout(Duration timeout, bool reentrant = false) {
    return {{}, 0, OnError::Resume, reentrant, timeout};
}

struct Hooked : OpenActor {
    explicit Hooked(std::function<void()> hook, const ActorOptions& options = {})
        : OpenActor("hooked", options), hook(std::move(hook)) {}
    void onStop() override { hook(); }
    std::function<void()> hook;
};

/// Its flush is a coroutine, which ends as `outcome` does.
struct Store : OpenActor {
    explicit Store(Future<void> outcome)
        : OpenActor("store", withStopTimeout(0s)), outcome(std::move(outcome)) {}
    Future<void> flush() {
        rows.pop();
        isFlushing.open();
        co_await outcome;
    }
    Future<void> outcome;
    Latch isFlushing;
    Batcher<int> rows{this, &Store::flush, 1h};
};

Future<void> await(Future<void> future) {
    co_await future;
}

} // namespace

TEST(a_stop_lets_suspended_calls_finish_before_the_hook) {
    const Journal log = captureLog(), journal;
    const auto actor = makeRetained<Hooked>(journal.adding("stop"), withStopTimeout(1h, true));
    const Promise<void> first, second;
    const auto suspended = startOn(actor, [&]() -> Future<void> {
        co_await first.future();
        co_await delay(1ms);
        journal.add("coroutine");
    });
    const auto blocked = blockOn(actor, [&] { second.future().get(), journal.add("blocked"); });
    const auto stopped = stop(actor);
    actor->waitTillCaughtUp();
    first.setValue();
    CHECK_OUTCOME(suspended, Status::Ok);
    CHECK(!stopped.ready());
    second.setValue();
    CHECK_OUTCOME(stopped, Status::Ok);
    CHECK_TEXT(journal.text(), "coroutine, blocked, stop");
    CHECK_TEXT(log.text(), "");
}

TEST(a_wait_for_input_ends_at_once_and_the_stop_succeeds) {
    const Journal log = captureLog();
    const Condition condition;
    const SequentialSpace space;
    const Promise<void> never;
    const std::function<Future<void>()> waits[] = {
        [&] { return await(condition.wait()); },
        [&]() -> Future<void> { co_await space.getAsync("job"); },
        []() -> Future<void> { co_await receiveAsync(); },
        [&] { return await(await(await(condition.wait()))); },
        [&] { return await(whenAll(std::vector{never.future(), condition.wait()})); },
        [&]() -> Future<void> {
            co_await delay(5ms);
            co_await condition.wait();
        },
        [&]() -> Future<void> { co_return condition.wait().get(); },
        [&]() -> Future<void> {
            detail::Channel gate;
            const auto signal = condition.wait();
            CHECK_OK(actorrt_promise_depend_on(gate.promise.get(), signal.handle()));
            co_await Future<void>(std::move(gate.future));
        }};
    for (const auto& wait : waits) {
        const auto actor = spawn("", withStopTimeout(Duration::forever(), true));
        const auto call = startOn(actor, wait);
        CHECK_OUTCOME(stop(actor), Status::Ok);
        CHECK_OUTCOME(call, Status::Closed);
    }
    CHECK(!condition.signal());
    CHECK_TEXT(log.text(), "");
}

TEST(a_call_whose_input_has_ended_may_clean_up_and_answer) {
    const Condition condition;
    const auto actor = spawn("", {{}, 0, OnError::Stop, false, 1h});
    const auto inner = [&]() -> Future<int> {
        CHECK_THROWS(Status::Closed, co_await condition.wait());
        co_await delay(1ms);
        co_return 7;
    };
    const auto call = actor->ask([&]() -> Future<int> { co_return co_await inner() + 1; });
    CHECK_OUTCOME(stop(actor), Status::Ok);
    CHECK_EQ(call.get(), 8);
}

TEST(a_wait_for_another_actor_is_no_wait_for_input) {
    const Condition condition;
    const auto actor = spawn("", withStopTimeout(1h)), other = spawn();
    const auto answer = startOn(other, [&] { return await(condition.wait()); });
    other->waitTillCaughtUp();
    const auto call = startOn(actor, [&] { return await(answer); });
    const auto stopped = stop(actor);
    actor->waitTillCaughtUp();
    CHECK(condition.signal());
    CHECK_OUTCOME(call, Status::Ok);
    CHECK_OUTCOME(stopped, Status::Ok);
}

TEST(the_default_timeout_is_three_seconds_of_a_simulations_clock) {
    const Journal log = captureLog();
    const Simulation simulation;
    const auto actor = spawn("slow");
    const auto inTime = startOn(actor, [] { return await(delay(2999ms)); });
    const auto late = startOn(actor, [] { return await(delay(3001ms)); });
    const auto stopped = stop(actor);
    CHECK_OUTCOME(stopped, Status::Timeout);
    CHECK(simulation.now() == 3s);
    CHECK_OUTCOME(inTime, Status::Ok);
    CHECK_OUTCOME(late, Status::Closed);
    CHECK_CONTAINS(log.text(), "\"slow\" cut off 1 suspended call");
    CHECK_OUTCOME(stop(actor), Status::Timeout);
    CHECK_OUTCOME(kill(actor), Status::Ok);
    CHECK_OUTCOME(monitor(actor), Status::Ok);
}

TEST(a_stop_that_is_done_leaves_no_alarm_behind) {
    const Simulation simulation;
    const auto actor = spawn();
    const auto call = startOn(actor, [] { return await(delay(1s)); });
    const auto stopped = stop(actor);
    simulation.run();
    CHECK_OUTCOME(stopped, Status::Ok);
    CHECK(simulation.now() == 1s);
}

TEST(a_call_that_never_ends_is_cut_off_wherever_the_timeout_finds_it) {
    captureLog();
    Simulation::explore(20, [](Simulation&) {
        const auto actor = spawn();
        const auto call = startOn(actor, []() -> Future<void> {
            for (;;)
                co_await delay(1s);
        });
        CHECK_OUTCOME(stop(actor), Status::Timeout);
        CHECK_OUTCOME(call, Status::Closed);
    });
}

TEST(a_kill_does_not_wait_for_the_timeout) {
    const auto actor = spawn("", withStopTimeout(Duration::forever()));
    const auto call = startOn(actor, [] { return await(delay(1h)); });
    const auto stopped = stop(actor);
    actor->waitTillCaughtUp();
    kill(actor);
    CHECK_OUTCOME(stopped, Status::Ok);
    CHECK_OUTCOME(call, Status::Closed);
}

TEST(an_exclusive_section_outlasts_the_timeout) {
    const Simulation simulation;
    const auto actor = spawn();
    const auto call = startOn(actor, []() -> Future<void> {
        co_await delay(1s);
        const Exclusive section;
        co_await delay(10s);
    });
    CHECK_OUTCOME(stop(actor), Status::Ok);
    CHECK_OUTCOME(call, Status::Ok);
}

TEST(replies_cannot_put_a_stop_off_for_ever) {
    const Journal log = captureLog();
    const auto check = [&](Duration timeout) {
        const auto actor = spawn("", withStopTimeout(timeout));
        std::function<void()> again = actor->asynchronize([&] { again(); });
        again();
        CHECK_OUTCOME(stop(actor), Status::Ok);
    };
    check(10ms);
    CHECK_EQ(occurrences(log, "refused"), 1);
    const Simulation simulation;
    check(Duration::forever());
}

TEST(replies_that_come_to_an_end_all_run) {
    const auto actor = spawn("", withStopTimeout(1h));
    int left = 1000;
    std::function<void()> again = actor->asynchronize([&] { --left > 0 ? again() : void(); });
    again();
    CHECK_OUTCOME(stop(actor), Status::Ok);
    CHECK_EQ(left, 0);
}

TEST(a_stop_fails_with_what_its_hook_throws) {
    const Journal log = captureLog();
    const auto actor = makeRetained<Hooked>([] { throw Oops{7}; });
    CHECK_EQ(oopsOf(stop(actor)), 7);
    CHECK_EQ(occurrences(log, "threw"), 1);
    CHECK_OUTCOME(monitor(actor), Status::Ok);
}

TEST(a_stop_fails_with_what_its_hook_has_deferred_the_exit_for) {
    const Promise<void> rest;
    const auto actor =
        makeRetained<Hooked>([&] { CHECK_OK(actorrt_call_defer_exit(rest.future().handle())); });
    const auto stopped = stop(actor);
    actor->waitTillCaughtUp();
    rest.setException(std::make_exception_ptr(Oops{7}));
    CHECK_EQ(oopsOf(stopped), 7);
    CHECK_EQ(oopsOf(rest.future()), 7);
}

TEST(a_stop_fails_with_what_the_last_flush_throws_and_not_for_another_call) {
    const Journal log = captureLog();
    const auto actor = spawn();
    Batcher<int> rows(actor, [&] { throw Oops{rows.pop().at(0)}; }, 1h, 2);
    rows.push(1), rows.push(1);
    actor->waitTillCaughtUp();
    const Latch gate = actor->hold();
    actor->enqueue([] { throw Oops{2}; });
    rows.push(3);
    const auto stopped = stop(actor);
    gate.open();
    CHECK_EQ(oopsOf(stopped), 3);
    CHECK_EQ(occurrences(log, "threw"), 3);
}

TEST(a_last_flush_that_suspends_is_awaited_past_the_timeout) {
    const Journal log = captureLog();
    for (const bool fails : {false, true}) {
        const Promise<void> written;
        const auto store = makeRetained<Store>(written.future());
        store->rows.push(1);
        const auto stopped = stop(store);
        store->isFlushing.wait();
        CHECK(!stopped.wait(10ms));
        if (fails) {
            written.setException(std::make_exception_ptr(Oops{7}));
            CHECK_EQ(oopsOf(stopped), 7);
        } else {
            written.setValue();
            CHECK_OUTCOME(stopped, Status::Ok);
        }
    }
    CHECK_EQ(occurrences(log, "threw"), 1);
}

TEST(a_shutdown_lets_suspended_calls_finish_while_all_actors_still_run) {
    const Journal log = captureLog(), journal;
    const auto older = spawn("", withStopTimeout(1h)), newer = spawn();
    const auto call = startOn(older, [&]() -> Future<void> {
        co_await delay(20ms);
        co_await runOn(newer, journal.adding("answered"));
    });
    CHECK_OK(shutdown(patience));
    CHECK_OUTCOME(call, Status::Ok);
    CHECK_TEXT(log.text(), "");
}

TEST(a_shutdowns_stop_timeouts_run_together) {
    const Journal log = captureLog();
    // One after the other, they would take minutes.
    std::vector<Future<void>> calls(2000);
    for (auto& call : calls)
        call = startOn(spawn("", withStopTimeout(100ms)), [] { return await(delay(1h)); });
    CHECK_OK(shutdown(patience));
    for (const auto& call : calls)
        CHECK_OUTCOME(call, Status::Closed);
    CHECK_EQ(occurrences(log, "cut off"), 2000);
}

TEST(a_shutdown_does_not_wait_for_a_call_that_needs_another_actors_input) {
    const Condition condition;
    const auto older = spawn("", withStopTimeout(1h)), newer = spawn("", withStopTimeout(1h));
    const auto call = startOn(
        newer, [&] { return await(startOn(older, [&] { return await(condition.wait()); })); });
    CHECK_OK(shutdown(patience));
    CHECK_OUTCOME(call, Status::Closed);
}

TEST(a_shutdowns_own_timeout_is_hard_and_the_hooks_still_run) {
    captureLog();
    const Journal journal;
    const auto older = makeRetained<Hooked>(journal.adding("older"), withStopTimeout(1h));
    const auto newer = makeRetained<Hooked>(journal.adding("newer"));
    const auto call = startOn(older, [] { return await(delay(1h)); });
    older->waitTillCaughtUp();
    CHECK_STATUS(shutdown(20ms), Status::Timeout);
    CHECK_CONTAINS(lastError(), "hooked");
    CHECK_OUTCOME(call, Status::Closed);
    journal.waitFor("older");
    CHECK(journal.has("newer"));
}

TEST(an_exit_waits_for_suspended_calls_but_not_for_input) {
    const std::string written = runInChild([] {
        setExitGrace(1h);
        static const Condition condition;
        spawn("listener", withStopTimeout(1h))->enqueue([] { return await(condition.wait()); });
        spawn("impatient", withStopTimeout(1ms))->enqueue([] { return await(delay(1h)); });
        spawn("writer", withStopTimeout(1h))->enqueue([]() -> Future<void> {
            co_await delay(20ms);
            fputs("written\n", stderr);
        });
    });
    CHECK_CONTAINS(written, "written");
    CHECK_CONTAINS(written, "listener");
    CHECK_CONTAINS(written, "impatient");
    CHECK(written.find("writer") == std::string::npos);
}

TEST(a_coroutine_that_ticks_for_ever_does_not_hold_up_an_exit) {
    const std::string written = runInChild([] {
        setExitGrace(50ms);
        spawn("ticker", withStopTimeout(1h))->enqueue([other = spawn()]() -> Future<void> {
            for (;;) {
                co_await await(delay(1ms));
                co_await runOn(other, doNothing);
            }
        });
    });
    CHECK_CONTAINS(written, "ticker");
}
