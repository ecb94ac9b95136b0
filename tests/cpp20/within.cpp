// A deadline on a future: what it passes on, what it cancels, and that it loses nothing.
#include "../cpp/waiting_support.hpp"

#include <actorrt/coroutine.hpp>

#include <atomic>
#include <memory>

using namespace actorrt;

TEST(an_answer_in_time_is_passed_on) {
    const Promise<std::unique_ptr<int>> answer;
    const Promise<void> failure;
    auto answered = answer.future().within(1h);
    const auto failed = failure.future().within(1h);
    CHECK(!answered.ready());
    answer.setValue(std::make_unique<int>(7));
    failure.setException(Oops(3));
    CHECK_EQ(*std::move(answered).get(patience), 7);
    CHECK_EQ(oopsOf(failed), 3);
}

TEST(a_ready_future_beats_any_deadline) {
    const Promise<int> answer;
    answer.setValue(7);
    CHECK_EQ(answer.future().within(0s).get(), 7);
    CHECK_EQ(answer.future().within(-1s).get(), 7);
    CHECK_OUTCOME(spawn()->enqueueAsync(doNothing).within(0s), Status::Ok);
}

TEST(it_times_out_at_its_deadline_and_no_sooner) {
    const Simulation simulation(1);
    const Promise<void> never;
    const auto timed = never.future().within(5s),
               unlimited = never.future().within(Duration::forever());
    const auto before = delay(5s - 1ns), after = delay(5s + 1ns);
    before.get();
    CHECK(!timed.ready());
    after.get();
    CHECK(timed.ready());
    CHECK(!unlimited.ready());
    CHECK_STATUS(outcomeOf(timed).status(), Status::Timeout);
    CHECK_CONTAINS(outcomeOf(timed).what(), "within 5s");
    never.setValue();
}

TEST(a_timeout_drops_a_queued_call) {
    const auto actor = spawn();
    const Latch held = actor->hold();
    const Token token = makeToken();
    const auto call = actor->ask([token] { mustNotRun(); });
    CHECK_OUTCOME(call.within(1ms), Status::Timeout);
    CHECK_OUTCOME(call, Status::Cancelled);
    CHECK_EVENTUALLY(isReturned(token));
    held.open();
    actor->call(doNothing);
}

TEST(a_timeout_cancels_a_suspended_call_though_nobody_waits) {
    const Journal log = captureLog();
    const auto actor = spawn();
    const Promise<void> never;
    const auto call = actor->ask([&]() -> Future<void> { co_await never.future(); });
    static_cast<void>(call.within(1ms));
    CHECK_EVENTUALLY(call.ready());
    CHECK_OUTCOME(call, Status::Cancelled);
    CHECK_EVENTUALLY(occurrences(log, "within 1ms") == 1);
}

TEST(a_running_call_runs_on_and_takes_nothing) {
    const SequentialSpace space;
    const auto actor = spawn();
    const Latch started, late;
    CHECK_OK(space.put("job"));
    const auto call = actor->ask([&] {
        started.open();
        late.wait();
        return space.get("job");
    });
    started.wait();
    CHECK_OUTCOME(call.within(1ms), Status::Timeout);
    late.open();
    actor->call(doNothing);
    CHECK_EQ(space.size(), 1U);
}

TEST(it_leaves_a_promise_and_a_call_with_another_waiter_alone) {
    const auto actor = spawn();
    const Promise<int> answer;
    const auto call = actor->ask([&]() -> Future<int> { co_return co_await answer.future(); });
    const auto patient = call.within(1h);
    CHECK_OUTCOME(answer.future().within(1ms), Status::Timeout);
    CHECK_OUTCOME(call.within(1ms), Status::Timeout);
    CHECK(answer.setValue(7));
    CHECK_EQ(patient.get(patience), 7);
}

TEST(a_cancel_reaches_through_it) {
    const SequentialSpace space;
    const auto actor = spawn();
    const auto call =
        actor->ask([&]() -> Future<void> { co_await space.getAsync("job").within(1h); });
    actor->call(doNothing);
    CHECK(call.cancel());
    CHECK_OK(space.put("job"));
    actor->call(doNothing);
    CHECK_EQ(space.size(), 1U);
}

TEST(a_call_that_holds_a_tuple_answers_late) {
    const Simulation simulation(1);
    const SequentialSpace space;
    CHECK_OK(space.put("job"));
    const auto timed = spawn()
                           ->ask([&]() -> Future<Tuple> {
                               const Tuple job = co_await space.getAsync("job");
                               co_await delay(10s);
                               co_return job;
                           })
                           .within(1s);
    CHECK_TEXT(timed.get()[0].as<std::string>(), "job");
}

TEST(a_worker_times_out_once_it_has_passed_its_job_on) {
    const Simulation simulation(1);
    const SequentialSpace space;
    CHECK_OK(space.put("job"));
    const auto timed = spawn()
                           ->ask([&]() -> Future<void> {
                               for (;;) {
                                   co_await space.getAsync("job");
                                   co_await delay(10s);
                                   co_await space.putAsync("done");
                               }
                           })
                           .within(1s);
    CHECK_OUTCOME(timed, Status::Timeout);
    CHECK_EQ(space.size(), 1U);
}

TEST(a_deadline_that_races_a_put_loses_no_tuple) {
    const SequentialSpace space;
    const auto actor = spawn();
    for (int round = 0; round < MANY(2000); ++round) {
        const auto take = [&]() -> Future<Tuple> { co_return co_await space.getAsync("job"); };
        const auto timed = (round % 2 == 0 ? space.getAsync("job") : actor->ask(take)).within(50us);
        const auto end = std::chrono::steady_clock::now() + round % 100 * 2us;
        while (std::chrono::steady_clock::now() < end) {
        }
        CHECK_OK(space.put("job"));
        CHECK(timed.wait(patience));
        try {
            timed.get();
        } catch (const Error& error) {
            CHECK_STATUS(error.status(), Status::Timeout);
            space.getAsync("job").get(patience);
        }
        CHECK_EQ(space.size(), 0U);
    }
}

TEST(a_send_times_out_exactly_when_it_has_not_gone_in) {
    const auto actor = spawn("", withCapacity(1));
    std::atomic<int> runs{0};
    int sent = 0;
    const auto slowly = [&] {
        std::this_thread::sleep_for(50us);
        ++runs;
    };
    for (int round = 0; round < MANY(2000); ++round) {
        try {
            actor->enqueueAsync(slowly).within(round % 20 * 10us).get();
            ++sent;
        } catch (const Error& error) {
            CHECK_STATUS(error.status(), Status::Timeout);
        }
    }
    actor->waitTillCaughtUp();
    CHECK_EQ(runs.load(), sent);
}

TEST(a_deadline_that_is_over_leaves_nothing_behind) {
    const Promise<void> never;
    const auto actor = spawn();
    actor->call(doNothing);
    const std::size_t before = actorrt_live_handles();
    for (int round = 0; round < 100; ++round) {
        CHECK_OUTCOME(never.future().within(1us), Status::Timeout);
        CHECK(never.future().within(1h).cancel());
        actor->ask(doNothing).within(1h).get();
    }
    outwaitHandles(before);
}

TEST(a_cycle_through_it_is_a_deadlock) {
    const auto actor = spawn();
    const auto call = actor->ask([&] { actor->ask(doNothing).within(1h).get(); });
    CHECK_OUTCOME(call, Status::Deadlock);
}

TEST(a_stop_ends_a_timed_wait_for_input) {
    const Condition condition;
    const auto actor = spawn();
    const auto call = actor->ask([&]() -> Future<void> { co_await condition.wait().within(1h); });
    CHECK_OUTCOME(stop(actor), Status::Ok);
    CHECK_OUTCOME(call, Status::Closed);
}

TEST(a_shutdown_fails_one_that_is_pending) {
    const Promise<void> never;
    const auto timed = never.future().within(1h);
    shutdown(patience);
    CHECK_OUTCOME(timed, Status::Closed);
}
