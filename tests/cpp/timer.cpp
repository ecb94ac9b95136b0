// Delayed and repeating calls.
#include "support.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <limits>
#include <random>

using namespace actorrt;

TEST(a_timer_never_fires_early) {
    constexpr int timers = 500;
    const auto actor = spawn();
    const Tally fired;
    std::minstd_rand random(1);
    for (int i = 0; i < timers; ++i) {
        const std::chrono::nanoseconds delay(random() % (20 * MILLISECOND));
        const int64_t due = check_now() + delay.count();
        actor->enqueueAfter(delay, [fired, due] {
            CHECK_GE(check_now(), due);
            fired.add();
        });
    }
    fired.waitFor(timers);
}

TEST(timers_with_one_delay_fire_in_the_order_they_were_set) {
    constexpr int timers = 10000;
    const auto actor = spawn();
    const Tally fired;
    for (int i = 0; i < timers; ++i) {
        actor->enqueueAfter(2ms, [fired, i] {
            CHECK_EQ(fired, i);
            fired.add();
        });
    }
    fired.waitFor(timers);
}

TEST(a_near_timer_does_not_wait_for_a_far_one) {
    const auto actor = spawn();
    const Timer far = actor->enqueueAfter(1h, mustNotRun);
    outwaitTimers(20ms);
    const Latch fired;
    actor->enqueueAfter(1ms, [fired] { fired.open(); });
    fired.wait();
    CHECK(far.cancel());
}

TEST(a_far_timer_outlasts_a_near_one_that_is_cancelled) {
    const auto actor = spawn();
    const Latch fired;
    actor->call([&] {
        const Timer near = actor->enqueueAfter(1ms, mustNotRun);
        const int64_t due = check_now() + 10 * MILLISECOND;
        actor->enqueueAfter(10ms, [fired, due] {
            CHECK_GE(check_now(), due);
            fired.open();
        });
        CHECK(near.cancel());
    });
    fired.wait();
}

TEST(a_timeout_that_is_put_off_fires_once_and_not_early) {
    const auto actor = spawn();
    const Tally fired;
    Timer timeout;
    actor->call([&] {
        for (const int64_t end = check_now() + 10 * MILLISECOND; check_now() < end;) {
            timeout.cancel();
            const int64_t due = check_now() + 2 * MILLISECOND;
            timeout = actor->enqueueAfter(2ms, [fired, due] {
                CHECK_GE(check_now(), due);
                fired.add();
            });
        }
    });
    CHECK_EVENTUALLY(actor->eventCount() == 0);
    CHECK_EQ(fired, 1);
}

TEST(timers_keep_their_order_whichever_threads_set_them) {
    constexpr int timers = 300;
    const auto actor = spawn();
    const std::vector setters{spawn("", {workers(1)}), spawn("", {workers(1)})};
    const Tally fired;
    for (int i = 0; i < timers; ++i) {
        const auto set = [&] {
            actor->enqueueAfter(2ms, [fired, i] {
                CHECK_EQ(fired, i);
                fired.add();
            });
        };
        if (i % 3 == 2)
            set();
        else
            setters[i % 3]->call(set);
    }
    fired.waitFor(timers);
}

TEST(a_timer_is_due_before_a_later_one_of_another_actor_and_worker) {
    const auto actor = spawn(), setter = spawn("", {workers(1)});
    for (int round = 0; round < 20; ++round) {
        const Latch set, checked;
        const Tally fired;
        setter->enqueue([=] {
            actor->enqueueAfter(1ms, [fired] { fired.add(); });
            set.open();
            checked.spin();
        });
        set.wait();
        outwaitTimers(1ms);
        actor->call([&] { CHECK_EQ(fired, 1); });
        checked.open();
    }
}

TEST(a_call_that_computes_or_blocks_holds_up_no_timer_that_it_has_set) {
    const Executor executor = workers(2);
    const auto actor = spawn("", {executor}), setter = spawn("", {executor});
    for (int round = 0; round < 20; ++round) {
        setter->call([&] {
            const Latch fired;
            actor->enqueueAfter(1ms, [fired] { fired.open(); });
            round % 2 == 0 ? fired.spin() : fired.wait();
        });
    }
}

TEST(a_timer_outlasts_the_scheduler_whose_worker_set_it) {
    const auto actor = spawn();
    const Latch fired;
    spawn("", {workers(1)})->call([&] { actor->enqueueAfter(20ms, [fired] { fired.open(); }); });
    fired.wait();
}

TEST(a_worker_that_has_slept_until_a_timer_keeps_its_timer_slack) {
    const auto actor = spawn("", {Executor::dedicated("slack")});
    const Latch fired;
    actor->call([&] {
        actor->enqueueAfter(5ms, [fired, slack = prctl(PR_GET_TIMERSLACK)] {
            CHECK_EQ(prctl(PR_GET_TIMERSLACK), slack);
            fired.open();
        });
    });
    fired.wait();
}

TEST(the_timers_of_other_actors_do_not_depend_on_a_worker_of_low_priority) {
    constexpr int timers = 40;
    check_skip_if(getpriority(PRIO_PROCESS, 0) == 19, "there is no lower priority");
    const auto sleeps = [] {
        rusage usage{};
        CHECK_EQ(getrusage(RUSAGE_THREAD, &usage), 0);
        return usage.ru_nvcsw;
    };
    const auto setter = spawn("", {Executor::dedicated("lowered")});
    const Tally fired;
    long before = 0;
    outwaitTimers(1ms);
    setter->call([&] {
        CHECK_EQ(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1), 0);
        for (int i = 1; i <= timers; ++i)
            spawn()->enqueueAfter(i * 5ms, [fired] { fired.add(); });
        before = sleeps();
    });
    fired.waitFor(timers);
    setter->call([&] { CHECK_LE(sleeps() - before, timers / 4); });
}

TEST(any_duration_is_a_delay) {
    using Seconds = std::chrono::duration<double>;
    const auto actor = spawn();
    const Tally fired;
    const auto count = [fired] { fired.add(); };
    actor->enqueueAfter(Seconds(0.001), count);
    actor->enqueueAfter(0s, count);
    actor->enqueueAfter(-1h, count);
    actor->enqueueAfter(std::chrono::hours::min(), count);
    actor->enqueueAfter(Seconds(std::numeric_limits<double>::quiet_NaN()), count);
    fired.waitFor(5);
}

TEST(a_huge_delay_saturates) {
    using Seconds = std::chrono::duration<double>;
    const auto actor = spawn();
    const Timer timers[] = {
        actor->enqueueAfter(std::chrono::hours::max(), mustNotRun),
        actor->enqueueAfter(std::chrono::nanoseconds::max() - 1ns, mustNotRun),
        actor->enqueueAfter(Seconds(std::numeric_limits<double>::infinity()), mustNotRun),
        actor->enqueueEvery(std::chrono::hours::max(), mustNotRun),
    };
    outwaitTimers(5ms);
    for (const Timer& timer : timers)
        CHECK(timer.cancel());
}

TEST(a_duration_rounds_up) {
    CHECK_EQ(Duration(std::chrono::duration<int, std::pico>(1)).nanoseconds(), 1);
    CHECK_EQ(Duration(std::chrono::duration<int, std::ratio<1, 3>>(1)).nanoseconds(), 333333334);
    CHECK_EQ(Duration(3ms).nanoseconds(), 3000000);
}

TEST(a_duration_saturates_at_both_ends) {
    using std::chrono::duration;
    constexpr std::int64_t longest = ACTORRT_FOREVER / 1000;
    CHECK_EQ(Duration(std::chrono::microseconds(longest)).nanoseconds(), longest * 1000);
    CHECK_EQ(Duration(std::chrono::microseconds(longest + 1)).nanoseconds(), ACTORRT_FOREVER);
    CHECK_EQ(Duration(duration<std::uint64_t, std::nano>::max()).nanoseconds(), ACTORRT_FOREVER);
    CHECK_EQ(Duration(duration<short>::max()).nanoseconds(), 32767000000000);
    CHECK_EQ(Duration(duration<double>::max()).nanoseconds(), ACTORRT_FOREVER);
    CHECK_EQ(Duration(std::chrono::hours::min()).nanoseconds(), 0);
    CHECK_EQ(Duration(duration<double>(-0.5)).nanoseconds(), 0);
}

TEST(cancel_is_true_once_and_frees_the_call_and_the_actor_at_once) {
    struct Owner : OpenActor {
        Token token;
    };
    const Token inCall = makeToken(), inActor = makeToken();
    auto actor = makeRetained<Owner>();
    actor->token = inActor;
    const Timer timer = actor->enqueueAfter(1h, [inCall] { mustNotRun(); });
    actor = nullptr;
    CHECK(!isReturned(inActor));
    CHECK(timer.cancel());
    CHECK(isReturned(inCall));
    CHECK(isReturned(inActor));
    CHECK(!timer.cancel());
}

TEST(cancel_prevents_a_call_that_is_already_due) {
    const auto actor = spawn();
    const Token token = makeToken();
    const Latch gate = actor->hold();
    const Timer once = actor->enqueueAfter(1ms, [token] { mustNotRun(); });
    const Timer repeating = actor->enqueueEvery(1ms, [token] { mustNotRun(); });
    outwaitTimers(1ms);
    CHECK(once.cancel());
    CHECK(repeating.cancel());
    CHECK(isReturned(token));
    gate.open();
}

TEST(cancel_is_false_once_the_call_has_started) {
    const Latch started, gate;
    const Timer timer = spawn()->enqueueAfter(1ms, [started, gate] {
        started.open();
        gate.wait();
    });
    started.wait();
    CHECK(!timer.cancel());
    gate.open();
    CHECK_EVENTUALLY(actorrt_live_handles() == 1);
    CHECK(!timer.cancel());
}

TEST(a_timer_that_races_its_cancel_either_runs_or_is_prevented) {
    constexpr int timers = 2000;
    const auto actor = spawn();
    std::vector<int> outcomes(timers);
    std::minstd_rand random(2);
    for (int& outcome : outcomes) {
        const std::chrono::microseconds delay(random() % 100);
        const Timer timer = actor->enqueueAfter(delay, [&outcome] { ++outcome; });
        const int64_t cancelAt = check_now() + static_cast<int64_t>(random() % 300000);
        while (check_now() < cancelAt) {
        }
        if (timer.cancel())
            ++outcome;
    }
    CHECK_EVENTUALLY(actor->eventCount() == 0);
    for (const int outcome : outcomes)
        CHECK_EQ(outcome, 1);
}

TEST(a_spent_timer_cannot_cancel_a_later_one) {
    const auto actor = spawn();
    const Timer spent = actor->enqueueAfter(1h, mustNotRun);
    CHECK(spent.cancel());
    const Timer later = actor->enqueueAfter(1h, mustNotRun);
    CHECK(!spent.cancel());
    CHECK(later.cancel());
}

TEST(copies_of_a_timer_are_the_same_timer) {
    Timer copy;
    CHECK(!copy);
    CHECK(!copy.cancel());
    const Timer original = spawn()->enqueueAfter(1h, mustNotRun);
    copy = original;
    CHECK(copy.cancel());
    CHECK(!original.cancel());
}

TEST(a_repeating_timer_keeps_its_actor_and_is_never_early) {
    const Tally beats;
    const int64_t start = check_now();
    const Timer timer = spawn()->enqueueEvery(2ms, [beats, start] {
        beats.add();
        CHECK_GE(check_now() - start, beats * 2 * MILLISECOND);
    });
    beats.waitFor(10);
    CHECK(timer.cancel());
    CHECK(!timer.cancel());
}

TEST(a_repeating_call_may_cancel_itself) {
    const auto actor = spawn();
    const Token token = makeToken();
    Timer timer;
    int beats = 0;
    actor->call([&] {
        timer = actor->enqueueEvery(1ms, [&, token] {
            if (++beats == 3) {
                CHECK(timer.cancel());
                CHECK(!isReturned(token));
            }
        });
    });
    CHECK_EVENTUALLY(isReturned(token));
    outwaitTimers(5ms);
    actor->call([&] { CHECK_EQ(beats, 3); });
}

TEST(beats_that_a_busy_actor_misses_are_skipped) {
    const auto actor = spawn();
    const Latch gate = actor->hold();
    const Tally beats;
    const Timer timer = actor->enqueueEvery(1ms, [beats] { beats.add(); });
    outwaitTimers(20ms);
    actor->enqueue([timer] { timer.cancel(); });
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_EQ(beats, 1);
}

TEST(a_period_must_be_above_zero) {
    const auto actor = spawn();
    const Token token = makeToken();
    CHECK_THROWS(Status::InvalidArgument, actor->enqueueEvery(0s, [token] { mustNotRun(); }));
    CHECK_THROWS(Status::InvalidArgument, actor->enqueueEvery(-1s, mustNotRun));
    CHECK(isReturned(token));
}

TEST(the_destructor_of_a_cancelled_call_may_set_a_timer) {
    const auto actor = spawn();
    const Journal journal;
    std::shared_ptr<void> rearm(
        nullptr, [&](void* /*null*/) { actor->enqueueAfter(1ms, journal.adding("again")); });
    CHECK(actor->enqueueAfter(1h, [rearm = std::move(rearm)] { mustNotRun(); }).cancel());
    journal.waitFor("again");
}
