// Waiting without coroutines: reentrant actors, Exclusive, delay, Condition and blocks.
#include "waiting_support.hpp"

using namespace actorrt;

namespace {

struct Recorder : OpenActor {
    Recorder(Journal journal, bool reentrant)
        : OpenActor("recorder", {{}, 0, OnError::Resume, reentrant, 10ms}),
          journal(std::move(journal)) {}

    void onStop() override { journal.add("stop"); }

    Journal journal;
};

/// Calls `check` with each kind of blocking wait, none of which is ever answered.
void withEachWait(const std::function<void(const std::function<void()>&)>& check) {
    const Promise<void> promise;
    const Condition condition;
    const auto busy = spawn("busy");
    const Latch gate = busy->hold();

    check([&] { promise.future().get(); });
    check([] { delay(1h).get(); });
    check([&] { condition.wait().get(); });
    check([] { receive(); });
    check([&] { busy->waitTillCaughtUp(); });
    CHECK(!condition.signal());
    gate.open();
}

/// Checks that `end` fails each kind of wait with Closed, and that onStop comes after that.
void checkEndsEachWait(Future<void> (*end)(const ActorRef&), bool reentrant) {
    captureLog();
    withEachWait([&](const std::function<void()>& wait) {
        const Journal journal;
        const auto actor = makeRetained<Recorder>(journal, reentrant);
        const auto call = blockOn(actor, [&] {
            CHECK_THROWS(Status::Closed, wait());
            CHECK_THROWS(Status::Closed, delay(1h).get());
            journal.add("resumed");
        });
        CHECK(end(actor).wait(patience));
        CHECK_OUTCOME(call, Status::Ok);
        CHECK_TEXT(journal.text(), "resumed, stop");
        CHECK_EVENTUALLY(actor->eventCount() == 0);
    });
}

/// The order of a call that blocks, in `wrapper`, and a message that is sent meanwhile.
std::string orderOf(const OpenActor* actor,
                    const std::function<void(const std::function<void()>&)>& wrapper) {
    const Journal journal;
    const Promise<void> promise;
    const auto call =
        blockOn(actor, [&] { wrapper([&] { promise.future().get(), journal.add("resumed"); }); });
    const auto other = runOn(actor, journal.adding("other"));
    promise.setValue();
    call.get();
    other.get();
    return journal.text();
}

void plainly(const std::function<void()>& wait) {
    wait();
}

} // namespace

TEST(by_default_a_blocked_actor_takes_nothing) {
    CHECK_TEXT(orderOf(spawn(), plainly), "resumed, other");
}

TEST(a_reentrant_actor_takes_messages_and_counts_its_blocked_calls) {
    const auto actor = spawnReentrant();
    const Promise<void> first, second;
    const auto older = blockOn(actor, [&] {
        first.future().get();
        CHECK(Actor::currentActor() == actor.get());
    });
    const auto newer = blockOn(actor, [&] { second.future().get(); });
    actor->call([&] { CHECK_EQ(actor->eventCount(), 3); });
    CHECK_EQ(actor->eventCount(), 2);

    // The older call is not buried under the newer.
    first.setValue();
    older.get();
    CHECK_EVENTUALLY(actor->eventCount() == 1);
    second.setValue();
    newer.get();
    CHECK_EVENTUALLY(actor->eventCount() == 0);
}

TEST(a_resumed_call_first_gets_the_turn_back) {
    const auto actor = spawnReentrant();
    const Promise<void> promise;
    const auto call = blockOn(actor, [&] { promise.future().get(); });
    const Latch gate = actor->hold();
    promise.setValue();
    CHECK_THROWS(Status::Timeout, call.get(20ms));
    gate.open();
    call.get();
}

TEST(two_pieces_of_a_reentrant_actor_never_run_at_once) {
    const auto actor = spawnReentrant(), helper = spawn();
    std::atomic<bool> isInside{false};
    int pieces = 0;
    std::vector<Future<void>> calls(16);
    for (auto& call : calls) {
        call = runOn(actor, [&] {
            for (int i = 0; i < 100; ++i) {
                CHECK(!isInside.exchange(true));
                ++pieces;
                if (i % 10 == 0)
                    std::this_thread::yield();
                isInside = false;
                if (i % 3 == 0)
                    CHECK_THROWS(Status::Timeout, delay(1h).get(1us));
                else
                    runOn(helper, doNothing).get();
            }
        });
    }
    whenAll(calls).get();
    CHECK_EQ(pieces, 1600);
    CHECK_EVENTUALLY(actor->eventCount() == 0);
}

TEST(a_blocked_call_keeps_its_reentrant_actor_alive) {
    const Promise<void> promise;
    const auto call = blockOn(spawnReentrant("kept"), [&] {
        promise.future().get();
        CHECK_TEXT(Actor::currentActor()->actorName(), "kept");
    });
    promise.setValue();
    call.get();
}

TEST(reentrant_has_no_effect_on_a_dedicated_thread) {
    CHECK_TEXT(orderOf(spawnReentrant("", Executor::dedicated()), plainly), "resumed, other");
}

TEST(an_exclusive_section_turns_interleaving_off_for_a_while) {
    const auto actor = spawnReentrant();
    const auto nested = [](const std::function<void()>& wait) {
        const Exclusive outer;
        {
            const Exclusive inner;
        }
        wait();
    };
    CHECK_TEXT(orderOf(actor, nested), "resumed, other");

    const auto unwound = [](const std::function<void()>& wait) {
        try {
            const Exclusive section;
            throw Oops{};
        } catch (const Oops&) {
        }
        wait();
    };
    CHECK_TEXT(orderOf(actor, unwound), "other, resumed");
}

TEST(a_call_knows_whether_it_is_exclusive) {
    spawnReentrant()->call([] {
        {
            const Exclusive outer;
            {
                const Exclusive inner;
            }
            CHECK(isExclusive());
        }
        CHECK(!isExclusive());
    });
    CHECK(!isExclusive());
}

TEST(an_exclusive_section_needs_an_actor) {
    CHECK_THROWS(Status::InvalidArgument, const Exclusive section);
}

TEST(stop_ends_each_wait_of_a_reentrant_actor) {
    checkEndsEachWait(stop, true);
}

TEST(kill_ends_each_wait_of_a_reentrant_actor) {
    checkEndsEachWait(kill, true);
}

TEST(kill_ends_each_exclusive_wait) {
    checkEndsEachWait(kill, false);
}

TEST(stop_lets_an_exclusive_wait_finish) {
    const auto actor = spawn();
    const Promise<void> promise;
    const auto call = blockOn(actor, [&] { promise.future().get(); });
    const auto stopped = stop(actor);
    CHECK_THROWS(Status::Timeout, stopped.get(20ms));
    promise.setValue();
    CHECK_OUTCOME(call, Status::Ok);
    stopped.get();
}

TEST(stop_and_kill_resume_a_then_with_closed_before_on_stop) {
    using End = Future<void> (*)(const ActorRef&);
    for (const End end : {End(stop), End(kill)}) {
        const Journal journal;
        const auto actor = makeRetained<Recorder>(journal, false);
        Future<void> skipped;
        actor->call([&] {
            skipped = delay(1h).then(mustNotRun);
            delay(1h).then(
                [&](Future<void> it) { journal.add(statusName(outcomeOf(it).status())); });
        });
        CHECK_OUTCOME(end(actor), end == End(stop) ? Status::Timeout : Status::Ok);
        CHECK_OUTCOME(skipped, Status::Closed);
        CHECK_TEXT(journal.text(), "Closed, stop");
    }
}

TEST(a_delay_is_never_early_and_equal_ones_keep_their_order) {
    const int64_t start = check_now();
    delay(10ms).get();
    CHECK_GE(check_now() - start, 10 * MILLISECOND);
    delay(-1s).get();

    const Journal journal;
    spawn()->call([&] {
        for (const char* name : {"a", "b", "c"})
            delay(1ms).then(journal.adding(name));
    });
    journal.waitFor("a, b, c");
}

TEST(a_delay_can_be_cancelled) {
    const auto forever = delay(std::chrono::hours::max());
    outwaitTimers(1ms);
    CHECK(forever.cancel());
    CHECK_OUTCOME(forever, Status::Cancelled);
}

TEST(signal_wakes_the_oldest_waiter_and_is_not_kept) {
    const Condition condition;
    CHECK(!condition.signal());
    const auto first = condition.wait(), second = condition.wait();
    CHECK(!first.ready());
    CHECK(Condition(condition).signal());
    CHECK(first.ready() && !second.ready());
}

TEST(broadcast_wakes_those_who_are_waiting_now) {
    const Condition condition;
    const auto actor = spawnReentrant();
    const auto wait = [&] { condition.wait().get(); };
    const std::vector calls{blockOn(actor, wait), blockOn(actor, wait), blockOn(spawn(), wait)};
    actor->call([&] { CHECK_EQ(condition.broadcast(), 3); });
    whenAll(calls).get();
    const auto late = condition.wait();
    CHECK(!late.ready());
}

TEST(a_signal_carries_its_value) {
    const Condition condition;
    CHECK(!condition.signal("not kept"));
    const auto first = condition.waitForValue(), second = condition.waitForValue();
    const auto third = condition.waitForValue(), fourth = condition.waitForValue();
    const auto plain = condition.wait();
    CHECK(condition.signal("one") && condition.signal());
    CHECK_EQ(condition.broadcast(7), 3);
    CHECK(first.get() == Value("one") && second.get() == Value());
    CHECK(third.get() == Value(7) && fourth.get() == Value(7));
    CHECK_OUTCOME(plain, Status::Ok);
}

TEST(a_signal_that_is_passed_over_goes_to_the_next_waiter_with_its_value) {
    const Condition condition;
    std::optional first(condition.waitForValue());
    const auto second = condition.waitForValue();
    const Promise<Value> sooner;
    sooner.setValue(Value());
    CHECK_EQ(whenAny(std::vector{sooner.future(), *first}).get(), 0);
    CHECK(condition.signal("parcel"));
    first.reset();
    CHECK(second.get(patience) == Value("parcel"));
}

TEST(a_waiter_that_gave_up_uses_no_signal) {
    const Condition condition;
    const auto expired = condition.wait(1ms), cancelled = condition.wait();
    static_cast<void>(condition.wait());
    const auto patient = condition.wait(1h);
    CHECK_OUTCOME(expired, Status::Timeout);
    CHECK(cancelled.cancel());
    CHECK(condition.signal());
    CHECK_OUTCOME(patient, Status::Ok);
    CHECK_EQ(condition.broadcast(), 0);
}

TEST(a_signal_that_races_a_timeout_is_used_or_reported_unused) {
    const Condition condition;
    for (int i = 0; i < 200; ++i) {
        const auto waiter = condition.wait(100us);
        check_sleep(i * INT64_C(1000));
        const bool woke = condition.signal();
        CHECK_OUTCOME(waiter, woke ? Status::Ok : Status::Timeout);
    }
}

TEST(destroying_a_condition_fails_its_waiters) {
    const auto waiter = Condition().wait();
    CHECK_OUTCOME(waiter, Status::Closed);
}

TEST(a_block_runs_on_its_sender_while_the_receiver_waits_for_its_result) {
    const auto sender = spawnReentrant(), receiver = spawn();
    const auto call = runOn(sender, [&] {
        const std::function<Future<int>(int)> block = sender->makeBlock([&](int number) {
            CHECK(Actor::currentActor() == sender.get());
            return number > 0 ? number * 2 : throw Oops{number};
        });
        runOn(receiver, [&] {
            CHECK_EQ(block(1).get() + block(2).get(), 6);
            CHECK_EQ(oopsOf(block(-1)), -1);
        }).get();
    });
    CHECK_OUTCOME(call, Status::Ok);
}

TEST(a_block_of_a_sender_that_waits_exclusively_is_deadlock) {
    const auto sender = spawn(), receiver = spawn();
    const auto block = sender->makeBlock(doNothing);
    const auto call = runOn(sender, [&] { runOn(receiver, [block] { block().get(); }).get(); });
    CHECK_OUTCOME(call, Status::Deadlock);
}

TEST(a_block_needs_no_room_and_is_taken_until_its_sender_has_stopped) {
    captureLog();
    const auto sender = spawn("", withCapacity(1));
    const auto block = sender->makeBlock(doNothing);
    const Latch gate = sender->hold();
    CHECK_OK(sender->tryEnqueue(doNothing));
    const auto stopped = stop(sender), result = block();
    gate.open();
    CHECK_OUTCOME(result, Status::Ok);
    stopped.get();
    CHECK_OUTCOME(block(), Status::Closed);
}

TEST(shutdown_ends_suspended_calls_and_delays) {
    const auto actor = makeRetained<Recorder>(Journal(), true);
    const Promise<void> never;
    const auto blocked = blockOn(actor, [&] { never.future().get(); });
    Future<void> continued;
    actor->call([&] { continued = never.future().then(mustNotRun); });
    const auto timer = delay(1h);
    BlockedCall sleeper([&] { return outcomeOf(timer).status(); });
    CHECK_OK(shutdown(patience));
    CHECK_OUTCOME(blocked, Status::Closed);
    CHECK_OUTCOME(continued, Status::Closed);
    CHECK_STATUS(sleeper.finish(), Status::Closed);
    CHECK_THROWS(Status::Closed, delay(1h).get());
    CHECK_OUTCOME(runOn(actor, mustNotRun), Status::Closed);
}

TEST(shutdown_fails_a_then_outside_an_actor_that_waits_for_a_delay) {
    const auto continued = delay(1h).then(mustNotRun);
    CHECK_OK(shutdown(patience));
    CHECK_OUTCOME(continued, Status::Closed);
}

TEST(shutdown_gives_up_on_an_exclusive_wait_and_ends_it) {
    const Journal log = captureLog();
    const auto actor = spawn("stuck");
    const Promise<void> never;
    const auto blocked = blockOn(actor, [&] { never.future().get(); });
    const auto queued = runOn(actor, mustNotRun);
    CHECK_STATUS(shutdown(10ms), Status::Timeout);
    CHECK_CONTAINS(log.text(), "stuck");
    CHECK_OUTCOME(blocked, Status::Closed);
    CHECK_OUTCOME(queued, Status::Closed);
}

TEST(shutdown_ends_a_receive_and_runs_the_calls_behind_it) {
    const auto actor = spawn();
    const auto blocked = blockOn(actor, [] { receive(); });
    const auto queued = runOn(actor, doNothing);
    CHECK_OK(shutdown(patience));
    CHECK_OUTCOME(blocked, Status::Closed);
    CHECK_OUTCOME(queued, Status::Ok);
}

TEST(continuations_that_keep_yielding_do_not_hold_up_a_stop) {
    captureLog();
    const auto actor = makeRetained<Recorder>(Journal(), false);
    const Promise<void> ready;
    ready.setValue();
    const Tally steps;
    std::function<void()> step = [&] {
        steps.add();
        ready.future().then(step);
    };
    actor->enqueue(step);
    steps.waitFor(100);
    CHECK_OUTCOME(stop(actor), Status::Ok);
}
