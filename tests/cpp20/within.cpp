// A deadline on a future: what it passes on, what it cancels, and that it loses nothing.
#include "../cpp/waiting_support.hpp"

#include <actorrt/coroutine.hpp>

#include <atomic>
#include <functional>
#include <memory>

using namespace actorrt;

namespace {

Future<void> doJobs(SequentialSpace space, Duration timeForEach = 10s) {
    for (;;) {
        co_await space.getAsync("job");
        co_await delay(timeForEach);
        co_await space.putAsync("done");
    }
}

} // namespace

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

TEST(an_answer_passes_through_any_number_of_deadlines) {
    const Promise<int> answer;
    Future<int> timed = answer.future();
    for (int depth = 0; depth < 100'000; ++depth)
        timed = timed.within(1h);
    answer.setValue(7);
    CHECK_EQ(timed.get(patience), 7);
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
    const auto timed = spawn()->ask([&] { return doJobs(space); }).within(1s);
    CHECK_OUTCOME(timed, Status::Timeout);
    CHECK_EQ(space.size(), 1U);
}

TEST(a_coroutine_holds_the_job_that_it_took_before_it_first_suspended) {
    const Simulation simulation(1);
    const SequentialSpace space;
    const auto timeOut = [&](const std::function<Future<void>()>& begin) {
        CHECK_OK(space.put("job"));
        CHECK_OUTCOME(begin(), Status::Timeout);
        CHECK_EQ(space.getAll("done").size(), 1U);
    };
    const auto timed = [&] { return doJobs(space).within(1s); };
    const auto awaitTimed = [&]() -> Future<void> { co_await timed(); };
    const auto awaitTwo = [&]() -> Future<void> {
        const auto first = doJobs(space);
        co_await whenAll(first, doJobs(space));
    };
    timeOut(timed);
    timeOut([&] { return spawn()->ask(timed); });
    timeOut([&] { return spawn()->ask(awaitTimed); });
    timeOut([&] { return spawn()->ask(awaitTwo).within(1s); });
}

TEST(a_coroutine_does_not_hold_what_it_passed_on_or_its_caller_took) {
    const Simulation simulation(1);
    const SequentialSpace space;
    const Promise<void> never;
    const auto passOn = [&]() -> Future<void> {
        co_await space.getAsync("job");
        co_await space.putAsync("job");
        co_await never.future();
    };
    const auto wait = [&]() -> Future<void> { co_await never.future(); };
    CHECK_OK(space.put("job"));
    spawn()->call([&] {
        CHECK(passOn().cancel());
        space.get("job");
        CHECK(wait().cancel());
    });
}

TEST(a_caller_keeps_its_own_job_whatever_a_coroutine_that_it_starts_asks_for) {
    const Simulation simulation(1);
    const SequentialSpace space;
    const SequentialSpace other;
    const Promise<void> never;
    const auto quickJob = [&]() -> Future<void> {
        co_await other.getAsync("job");
        co_await other.putAsync("done");
        co_await never.future();
    };
    const auto work = [&]() -> Future<void> {
        co_await space.getAsync("job");
        const auto aside = quickJob();
        co_await delay(10s);
        co_await space.putAsync("done");
        aside.cancel();
    };
    for (const int round : {0, 1, 2, 3}) {
        CHECK_OK(space.put("job"));
        if (round >= 2)
            CHECK_OK(other.put("job"));
        const auto working = round % 2 == 0 ? work() : spawn()->ask(work);
        delay(1s).get();
        CHECK(!working.cancel());
        working.get();
    }
    CHECK_EQ(space.getAll("done").size(), 4U);
}

TEST(the_answer_of_a_coroutine_that_took_nothing_is_not_held) {
    const Simulation simulation(1);
    const SequentialSpace space;
    const Promise<void> never;
    const auto nap = []() -> Future<void> { co_await delay(1s); };
    const auto work = [&]() -> Future<void> {
        co_await space.getAsync("job");
        const auto napping = nap();
        const Promise<void> plain;
        co_await delay(2s);
        co_await space.putAsync("done");
        plain.setValue();
        co_await napping;
        co_await plain.future();
        co_await never.future();
    };
    CHECK_OK(space.put("job"));
    const auto working = spawn()->ask(work);
    delay(5s).get();
    CHECK(working.cancel());
}

TEST(an_idle_worker_does_not_end_a_busy_one_under_a_caller_that_holds_a_tuple) {
    const Simulation simulation(1);
    const SequentialSpace space;
    CHECK_OK(space.put("go"));
    CHECK_OK(space.put("job"));
    const auto work = [&] { return doJobs(space); };
    const auto boss = spawn()->ask([&]() -> Future<void> {
        co_await space.getAsync("go");
        const auto both = whenAll(spawn()->ask(work), spawn()->ask(work));
        co_await both;
    });
    delay(1s).get();
    CHECK(!boss.cancel());
    CHECK_OUTCOME(boss.within(1s), Status::Timeout);
    CHECK_EQ(space.getAll("done").size(), 1U);
}

TEST(it_times_out_once_a_call_that_a_holder_waits_for_asks_for_more) {
    const Simulation simulation(1);
    const SequentialSpace space;
    const Promise<void> never;
    const auto finish = [&]() -> Future<void> {
        co_await delay(10s);
        co_await space.putAsync("done");
        co_await space.getAsync("receipt");
    };
    // Its own helper begins only after the deadline.
    const auto relay = [&]() -> Future<void> {
        co_await delay(10s);
        const auto all = whenAll(spawn()->ask(finish), never.future());
        co_await all;
    };
    const auto hold = [&]() -> Future<void> {
        co_await space.getAsync("job");
        const auto helper = spawn()->ask(relay);
        co_await helper;
    };
    CHECK_OK(space.put("job"));
    const auto timed = whenAll(spawn()->ask(hold), never.future()).within(1s);
    delay(21s).get();
    CHECK(timed.ready());
    CHECK_OUTCOME(timed, Status::Timeout);
    CHECK_EQ(space.getAll("done").size(), 1U);
}

TEST(a_call_that_is_handed_a_tuple_after_the_deadline_keeps_it) {
    const Simulation simulation(1);
    const SequentialSpace space;
    CHECK_OK(space.put("job"));
    const auto take = [&]() -> Future<Tuple> {
        const Tuple job = co_await space.getAsync("job");
        co_await delay(10s);
        co_return job;
    };
    const auto relay = [&]() -> Future<Tuple> {
        const Tuple job = co_await spawn()->ask(take);
        co_await delay(10s);
        co_return job;
    };
    CHECK_TEXT(spawn()->ask(relay).within(1s).get()[0].as<std::string>(), "job");
}

TEST(a_tuple_that_one_input_has_taken_keeps_the_others_going) {
    const Simulation simulation(1);
    const SequentialSpace space;
    CHECK_OK(space.put("job"));
    const auto take = [&] { return space.get("job"); };
    const auto dawdle = []() -> Future<void> {
        co_await delay(10s);
        co_await delay(10s);
    };
    const auto timed = whenAll(spawn()->ask(take), spawn()->ask(dawdle)).within(1s);
    CHECK_TEXT(std::get<0>(timed.get())[0].as<std::string>(), "job");
}

TEST(a_deadline_just_before_a_when_all_loses_no_input_s_tuple) {
    const Simulation simulation(1);
    const SequentialSpace space;
    CHECK_OK(space.put("job"));
    const auto gather = [&]() -> Future<Tuple> {
        const auto taken = spawn()->ask([&] { return space.get("job"); });
        delay(10s).get();
        const auto both = co_await whenAll(taken, delay(10s));
        co_return std::get<0>(both);
    };
    CHECK_TEXT(spawn()->ask(gather).within(1s).get()[0].as<std::string>(), "job");
}

TEST(several_workers_time_out_once_none_has_a_job) {
    const Simulation simulation(1);
    const SequentialSpace space;
    const auto work = [&](int seconds) { return doJobs(space, seconds * 1s); };
    const auto worker = [&](int seconds) { return spawn()->ask([=] { return work(seconds); }); };
    CHECK_OK(space.put("job"));
    CHECK_OK(space.put("job"));
    CHECK_OUTCOME(whenAll(worker(10), worker(20), worker(30)).within(1s), Status::Timeout);
    CHECK_EQ(space.size(), 2U);

    CHECK_OK(space.put("job"));
    CHECK_OUTCOME(whenAny(worker(10), worker(20)).within(1s), Status::Timeout);
    CHECK_EQ(space.size(), 3U);
}

TEST(it_times_out_once_the_input_that_held_a_tuple_has_ended) {
    const Simulation simulation(1);
    const SequentialSpace space;
    const Promise<void> never;
    CHECK_OK(space.put("job"));
    const auto work = [&]() -> Future<void> {
        co_await space.getAsync("job");
        co_await delay(10s);
        co_await space.putAsync("done");
    };
    CHECK_OUTCOME(whenAll(spawn()->ask(work), never.future()).within(1s), Status::Timeout);
    CHECK_EQ(space.size(), 1U);
}

TEST(a_timed_wait_that_was_dropped_passes_its_signal_on) {
    const Condition condition;
    static_cast<void>(condition.wait().within(1h));
    const auto next = condition.wait();
    condition.signal();
    CHECK(next.ready());
}

TEST(a_timed_send_that_has_gone_in_cannot_be_withdrawn) {
    const auto actor = spawn("", withCapacity(1));
    const Latch held = actor->hold();
    actor->enqueue(doNothing);
    const auto sent = actor->enqueueAsync(doNothing).within(1h);
    CHECK(!sent.ready());
    held.open();
    CHECK(sent.wait(patience));
    bool isWithdrawn = true;
    CHECK(actorrt_future_try_withdraw(sent.handle(), &isWithdrawn) == ACTORRT_OK);
    CHECK(!isWithdrawn);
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

TEST(the_destructor_of_a_send_that_timed_out_holds_up_no_timer) {
    const auto sink = spawn("", withCapacity(1));
    const Latch gate = sink->hold();
    CHECK_OK(sink->enqueue(doNothing));
    const Promise<bool> hasRung;
    std::shared_ptr<void> waitsForTimer(
        nullptr, [=](void*) { hasRung.setValue(delay(1ms).wait(patience)); });
    const auto sent = sink->enqueueAsync([argument = std::move(waitsForTimer)] {});
    CHECK_OUTCOME(sent.within(1ms), Status::Timeout);
    CHECK(hasRung.future().get(patience));
    gate.open();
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
