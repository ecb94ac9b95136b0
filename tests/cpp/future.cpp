// ask, Future, Promise, then, whenAll and whenAny.
#include "waiting_support.hpp"

#include <stdexcept>

using namespace actorrt;

namespace {

struct Calculator : OpenActor {
    using OpenActor::OpenActor;

    Future<int> add(int amount) { return ask(&Calculator::_add, amount); }
    int _add(int amount) { return total += amount; }
    void caughtException(const std::exception& /*exception*/) override { mustNotRun(); }

    int total = 0;
    Token token;
};

using Owned = std::unique_ptr<int>;

int increment(int number) {
    return number + 1;
}

void throwBoom() {
    throw std::out_of_range("boom");
}

template <class T>
T roundTrip(T value) {
    const Promise<T> promise;
    CHECK(promise.setValue(std::move(value)));
    return promise.future().get();
}

/// What `scenario` has logged once all that it made is gone.
Journal logOf(const std::function<void()>& scenario) {
    Journal log = captureLog();
    const std::size_t handles = actorrt_live_handles();
    scenario();
    outwaitHandles(handles);
    return log;
}

void checkLoggedOnce(const std::function<void()>& scenario) {
    const Journal log = logOf(scenario);
    log.waitFor("boom");
    CHECK_EQ(occurrences(log, "boom"), 1);
}

} // namespace

TEST(ask_gives_the_result_and_keeps_its_place_among_other_messages) {
    const auto actor = makeRetained<Calculator>();
    const Latch gate = actor->hold();
    const Future<int> first = actor->add(1);
    actor->enqueue(&Calculator::_add, 10);
    const Future<int> last = actor->add(100);
    CHECK(!first.ready());
    gate.open();
    CHECK_EQ(last.get(), 111);
    CHECK(first.ready());
    CHECK_EQ(first.get(), 1);
    CHECK_EQ(first.get(), 1);
}

TEST(results_of_any_type_arrive_unchanged) {
    CHECK(roundTrip(true));
    CHECK(roundTrip(UINT64_MAX) == UINT64_MAX);
    CHECK(roundTrip(-0.5) == -0.5);
    CHECK(roundTrip<std::string>("\xff not UTF-8") == "\xff not UTF-8");
    CHECK(roundTrip(std::vector<int>{1, 2}) == std::vector<int>{1, 2});
    CHECK(roundTrip(Value()).isNil());
    CHECK_EQ(roundTrip(Oops{3}).code, 3);
}

TEST(reading_a_temporary_copy_leaves_the_result_for_the_others) {
    const std::string text(100, 'x');
    const Promise<std::string> promise;
    promise.setValue(text);
    CHECK_TEXT(promise.future().get(), text);
    CHECK_TEXT(std::get<0>(whenAll(promise.future()).get()), text);
    CHECK_TEXT(promise.future().get(), text);
}

TEST(a_move_only_result_can_be_taken_once) {
    const auto actor = spawn();
    const auto make = [&](int number) {
        return actor->ask([](Owned it) { return it; }, std::make_unique<int>(number));
    };
    const Future<Owned> future = make(1);
    CHECK_EQ(*future.get(), 1);
    CHECK_THROWS(Status::InvalidArgument, future.get());
    CHECK_EQ(make(2).then([](Owned it) { return *it; }).get(), 2);
    CHECK_EQ(*whenAll(std::vector{make(3), make(4)}).get()[1], 4);
}

TEST(a_result_that_nobody_wants_is_destroyed_and_its_call_still_runs) {
    const auto actor = spawn();
    const Token token = makeToken();
    const Latch gate = actor->hold(), ran;
    actor->ask([token, ran] { return ran.open(), token; });
    gate.open();
    ran.wait();
    CHECK_EVENTUALLY(isReturned(token));
}

TEST(a_call_that_returns_a_future_is_answered_by_it) {
    const auto actor = spawn();
    const Promise<int> good, bad, never;
    const auto forward = [&](const Promise<int>& it) -> Future<int> {
        return actor->ask([](Future<int> future) { return future; }, it.future());
    };
    const auto first = forward(good), second = forward(bad), third = forward(never);
    actor->waitTillCaughtUp();
    CHECK(!first.ready());
    good.setValue(4);
    bad.setException(Oops{5});
    CHECK_EQ(first.get(), 4);
    CHECK_EQ(oopsOf(second), 5);
    CHECK(third.cancel());
    CHECK_OUTCOME(never.future(), Status::Cancelled);
}

TEST(an_exception_arrives_with_its_own_type_and_the_actor_goes_on) {
    const auto actor = makeRetained<Calculator>();
    const auto future = runOn(actor, [] { throw Oops{7}; });
    CHECK_EQ(oopsOf(future), 7);
    CHECK_EQ(oopsOf(future), 7);
    try {
        runOn(actor, throwBoom).get();
        mustNotRun();
    } catch (const std::out_of_range& exception) {
        CHECK_TEXT(exception.what(), "boom");
    }
    CHECK_EQ(actor->add(1).get(), 1);
}

TEST(another_language_sees_an_exceptions_type_name_and_message) {
    const auto future = runOn(spawn(), throwBoom);
    CHECK_OK(actorrt_future_wait(future.handle(), CHECK_PATIENCE));
    actorrt_value* value = nullptr;
    actorrt_error* error = nullptr;
    CHECK_OK(actorrt_future_outcome(future.handle(), &value, &error));
    actorrt_status status = ACTORRT_OK;
    const char *type = nullptr, *message = nullptr;
    CHECK_OK(actorrt_error_describe(error, &status, &type, &message, nullptr));
    CHECK_STATUS(status, ACTORRT_FAILED);
    CHECK_TEXT(type, "std::out_of_range");
    CHECK_TEXT(message, "boom");
    actorrt_release(error);
}

TEST(another_languages_exception_arrives_as_an_error_with_its_type_name) {
    const Error error = outcomeOf(runOn(spawn(), [] {
        actorrt_error* made = nullptr;
        CHECK_OK(actorrt_error_create(ACTORRT_FAILED, "KeyError", "no milk", nullptr, &made));
        CHECK_OK(actorrt_call_fail(made));
        actorrt_release(made);
    }));
    CHECK_STATUS(error.status(), Status::Failed);
    CHECK_TEXT(error.typeName(), "KeyError");
    CHECK_TEXT(error.what(), "no milk");
}

TEST(a_timeout_is_never_early_and_cancels_nothing) {
    const auto actor = makeRetained<Calculator>();
    const Latch gate = actor->hold();
    const auto future = actor->add(1);
    CHECK_THROWS(Status::Timeout, future.get(0s));
    CHECK_THROWS(Status::Timeout, future.get(-1s));
    const int64_t start = check_now();
    CHECK_THROWS(Status::Timeout, future.get(5ms));
    CHECK_GE(check_now() - start, 5 * MILLISECOND);
    gate.open();
    CHECK_EQ(future.get(std::chrono::hours::max()), 1);
    CHECK_EQ(future.get(0s), 1);
}

TEST(a_future_of_nothing_is_an_invalid_argument) {
    const Future<int> empty;
    CHECK_THROWS(Status::InvalidArgument, empty.get());
    CHECK_THROWS(Status::InvalidArgument, empty.ready());
    CHECK_THROWS(Status::InvalidArgument, empty.cancel());
    CHECK_THROWS(Status::InvalidArgument, whenAll(empty));
    CHECK_OUTCOME(empty.then(increment), Status::InvalidArgument);
}

TEST(the_first_answer_to_a_promise_wins) {
    const Promise<int> promise;
    CHECK(promise.setValue(1));
    CHECK(!promise.setValue(2));
    CHECK(!promise.setException(Oops{}));
    CHECK(!promise.future().cancel());
    CHECK_EQ(promise.future().get(), 1);
}

TEST(a_promise_fails_its_future_when_its_last_copy_is_dropped) {
    auto copies = std::vector<Promise<void>>(2, Promise<void>());
    const auto future = copies[0].future();
    copies.pop_back();
    CHECK(!future.ready());
    BlockedCall waiter([&] { return outcomeOf(future).status(); });
    copies.pop_back();
    CHECK_STATUS(waiter.finish(), Status::Closed);
}

TEST(a_null_exception_is_an_invalid_argument) {
    const Promise<void> promise;
    promise.setException(std::exception_ptr());
    CHECK_OUTCOME(promise.future(), Status::InvalidArgument);
}

TEST(an_answered_future_holds_no_actor_and_no_timer) {
    const Token token = makeToken();
    std::vector<Future<void>> kept;
    {
        const auto actor = makeRetained<Calculator>("", ActorOptions{workers(1)});
        actor->token = token;
        const Condition condition;
        const auto call = runOn(actor, [&] {
            kept = {condition.wait(1h), delay(1h), delay(0s).then(doNothing)};
            condition.signal();
            kept[1].cancel();
        });
        call.get(1h);
        kept[2].get(1h);
        kept.push_back(call);
    }
    CHECK_EVENTUALLY(isReturned(token));
    // A timer would keep the threads of its executor.
    CHECK_EVENTUALLY(threadsNamed("test").empty());
}

TEST(cancel_skips_a_queued_call_and_frees_its_arguments) {
    const Journal log = logOf([] {
        const auto actor = spawn();
        const Token token = makeToken();
        const Latch gate = actor->hold();
        const auto future = runOn(actor, [token] { mustNotRun(); });
        CHECK(runOn(actor, mustNotRun).cancel());
        BlockedCall waiter([&] { return outcomeOf(future).status(); });
        CHECK(future.cancel());
        CHECK(!future.cancel());
        CHECK_STATUS(waiter.finish(), Status::Cancelled);
        gate.open();
        actor->waitTillCaughtUp();
        CHECK(isReturned(token));
        CHECK_EQ(actor->eventCount(), 0);
    });
    CHECK_TEXT(log.text(), "");
}

TEST(cancel_is_too_late_for_a_running_or_finished_call) {
    const Latch entered, gate;
    const auto future = runOn(spawn(), [=] { entered.open(), gate.wait(); });
    entered.wait();
    CHECK(!future.cancel());
    gate.open();
    CHECK_OUTCOME(future, Status::Ok);
    CHECK(!future.cancel());
    CHECK_OUTCOME(future, Status::Ok);
}

TEST(when_cancel_races_the_call_exactly_one_of_them_wins) {
    const auto actor = makeRetained<Calculator>();
    int answered = 0;
    for (int i = 0; i < 3000; ++i) {
        const auto future = actor->add(1);
        for (int pause = i % 64; pause > 0 && !future.ready();)
            --pause;
        const bool prevented = future.cancel();
        CHECK_OUTCOME(future, prevented ? Status::Cancelled : Status::Ok);
        answered += !prevented;
    }
    CHECK_EQ(actor->add(0).get(), answered);
}

TEST(ask_on_a_full_mailbox_returns_at_once_and_keeps_its_order) {
    const auto actor = makeRetained<Calculator>("", withCapacity(1));
    const Latch gate = actor->hold();
    CHECK_OK(actor->tryEnqueue(doNothing));
    const auto first = actor->add(1), skipped = actor->add(10), last = actor->add(100);
    CHECK(skipped.cancel());
    CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);
    gate.open();
    CHECK_EQ(first.get(), 1);
    CHECK_EQ(last.get(), 101);

    // The capacity is what it was.
    const Latch again = actor->hold();
    const auto fills = actor->add(0);
    CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);
    again.open();
    fills.get();
    CHECK_OK(actor->tryEnqueue(doNothing));
}

TEST(ask_of_a_stopped_actor_fails_its_future) {
    const auto actor = spawn("gone");
    stop(actor).get();
    const Error error = outcomeOf(runOn(actor, mustNotRun));
    CHECK_STATUS(error.status(), Status::Closed);
    CHECK_CONTAINS(error.what(), "gone");
}

TEST(then_runs_as_a_later_message_of_the_actor_that_called_it) {
    const auto actor = spawn();
    const Journal journal;
    const Promise<void> early, late;
    early.setValue();
    const std::function<void()> note = [&] {
        CHECK(Actor::currentActor() == actor.get());
        journal.add("then");
    };
    Future<void> done;
    actor->call([&] {
        early.future().then(note);
        done = late.future().then(note);
        journal.add("returned");
    });
    actor->call(journal.adding("other"));
    CHECK_EQ(actor->eventCount(), 1);
    spawn()->call([&] { late.setValue(); });
    done.get();
    CHECK_TEXT(journal.text(), "returned, then, other, then");
    CHECK_EVENTUALLY(actor->eventCount() == 0);
}

TEST(then_outside_an_actor_runs_on_the_shared_scheduler) {
    const Promise<void> promise;
    const auto done = promise.future().then([] {
        CHECK(!Actor::currentActor());
        CHECK_CONTAINS(threadName(), "actorrt-");
    });
    spawn("", {workers(1)})->call([&] { promise.setValue(); });
    done.get();
}

TEST(then_passes_on_results_futures_and_failures) {
    const auto actor = makeRetained<Calculator>();
    const auto chain = actor->add(1).then(increment).then([&](int it) { return actor->add(it); });
    CHECK_EQ(chain.get(), 3);

    const auto failed = chain.then([](int it) -> int { throw Oops{it}; }).then(increment);
    CHECK_EQ(oopsOf(failed), 3);
    CHECK_EQ(failed.then([](Future<int> it) { return oopsOf(it) + 1; }).get(), 4);
}

TEST(cancelling_a_then_skips_it_and_leaves_its_input) {
    const auto actor = spawn();
    const Promise<void> input;
    const Token token = makeToken();
    const auto attach = [&] { return input.future().then([token] { mustNotRun(); }); };
    Future<void> inside;
    actor->call([&] { inside = attach(); });
    CHECK(inside.cancel());
    CHECK(attach().cancel());
    CHECK_EVENTUALLY(isReturned(token) && actor->eventCount() == 0);
    CHECK(input.setValue());
}

TEST(a_then_whose_cancel_returned_true_does_not_run_even_if_its_input_was_ready) {
    const auto actor = spawn();
    actor->call([] {
        const Promise<void> input;
        input.setValue();
        CHECK(input.future().then(mustNotRun).cancel());
    });
    CHECK_EVENTUALLY(actor->eventCount() == 0);
}

TEST(a_pending_then_keeps_its_actor_alive) {
    const Token token = makeToken();
    const Promise<void> input;
    {
        const auto actor = makeRetained<Calculator>();
        actor->token = token;
        actor->call([&] { input.future().then(doNothing); });
    }
    CHECK(!isReturned(token));
    input.setValue();
    CHECK_EVENTUALLY(isReturned(token));
}

TEST(when_all_gives_the_results_in_the_order_of_its_inputs) {
    const Promise<int> a, b;
    const Promise<void> c;
    const auto list = whenAll(std::vector{a.future(), b.future(), a.future()});
    const auto tuple = whenAll(b.future(), c.future());
    b.setValue(2);
    CHECK(!list.ready() && !tuple.ready());
    a.setValue(1);
    c.setValue();
    CHECK(list.get() == std::vector{1, 2, 1});
    CHECK_EQ(std::get<0>(tuple.get()), 2);
    CHECK(whenAll(std::vector<Future<int>>()).get(0s).empty());
}

TEST(when_all_fails_with_the_first_failure_and_cancels_nothing) {
    const Promise<int> a, b;
    const auto all = whenAll(a.future(), b.future());
    CHECK(whenAll(a.future(), b.future()).cancel());
    b.setException(Oops{2});
    CHECK_EQ(oopsOf(all), 2);
    CHECK(a.setValue(1));
}

TEST(when_any_gives_the_first_to_be_ready_and_cancels_nothing) {
    const Promise<int> a, b;
    const auto any = whenAny(std::vector{a.future(), b.future()});
    CHECK(whenAny(a.future(), b.future()).cancel());
    CHECK(!any.ready());
    b.setException(Oops{2});
    CHECK(a.setValue(1));
    CHECK_EQ(any.get(), 1);
    CHECK_EQ(oopsOf(b.future()), 2);
    CHECK_EQ(whenAny(delay(1h), a.future()).get(), 1);
    CHECK_THROWS(Status::InvalidArgument, whenAny(std::vector<Future<int>>()));
}

TEST(when_all_gathers_many_calls_to_many_actors) {
    const std::vector actors{makeRetained<Calculator>(), makeRetained<Calculator>()};
    std::vector<Future<int>> calls(20'000);
    for (std::size_t i = 0; i < calls.size(); ++i)
        calls[i] = actors[i % 2]->add(1);
    const std::vector<int> totals = whenAll(calls).get();
    for (int i = 0; i < 20'000; ++i)
        CHECK_EQ(totals[i], i / 2 + 1);
}

TEST(a_long_chain_of_thens_does_not_overflow_the_stack) {
    constexpr int length = MANY(50'000);
    const auto chainOn = [](Future<int> future) {
        for (int i = 0; i < length; ++i)
            future = future.then(increment);
        return future;
    };
    const Promise<int> kept;
    const auto outside = chainOn(kept.future());
    Future<int> inside;
    spawn()->call([&] { inside = chainOn(kept.future()); });
    kept.setValue(0);
    CHECK_EQ(outside.get(), length);
    CHECK_EQ(inside.get(), length);
    const auto broken = chainOn(Promise<int>().future());
    CHECK_OUTCOME(broken, Status::Closed);
}

TEST(a_long_chain_of_calls_that_return_futures_does_not_overflow_the_stack) {
    const auto actor = spawn();
    for (const bool cancels : {false, true}) {
        const Promise<int> innermost;
        const Latch reached;
        std::function<Future<int>(int)> descend = [&](int depth) {
            return depth > 0 ? actor->ask(descend, depth - 1)
                             : (reached.open(), innermost.future());
        };
        const auto outermost = descend(MANY(50'000));
        reached.wait();
        actor->waitTillCaughtUp();
        CHECK(cancels ? outermost.cancel() : innermost.setValue(1));
        CHECK_OUTCOME(outermost, cancels ? Status::Cancelled : Status::Ok);
        CHECK_OUTCOME(innermost.future(), cancels ? Status::Cancelled : Status::Ok);
    }
}

TEST(a_long_chain_of_when_alls_can_be_answered_failed_or_dropped) {
    const auto chainOn = [](Future<void> future) {
        for (int i = 0; i < MANY(50'000); ++i)
            future = whenAll(std::vector{future});
        return future;
    };
    const Promise<void> kept, failed, unanswered;
    chainOn(unanswered.future());
    const auto good = chainOn(kept.future()), bad = chainOn(failed.future());
    failed.setException(Oops{1});
    CHECK_EQ(oopsOf(bad), 1);
    kept.setValue();
    CHECK_TEXT(outcomeOf(good).what(), "");
}

TEST(a_failure_that_nobody_reads_is_logged_once) {
    checkLoggedOnce([] {
        const auto actor = spawn();
        const Latch gate = actor->hold();
        runOn(actor, throwBoom);
        gate.open();
    });
    checkLoggedOnce([] {
        const std::vector copies(3, runOn(spawn(), throwBoom));
        CHECK_EVENTUALLY(copies[0].ready());
    });
    checkLoggedOnce([] { runOn(spawn(), throwBoom).then(mustNotRun).then(mustNotRun); });
    checkLoggedOnce([] { delay(0s).then(throwBoom); });
    checkLoggedOnce([] { outcomeOf(whenAny(runOn(spawn(), throwBoom))); });
    checkLoggedOnce([] {
        const auto all = whenAll(std::vector{runOn(spawn(), throwBoom), delay(1h)});
        CHECK_EVENTUALLY(all.ready());
    });
}

TEST(a_failure_that_when_all_hides_behind_an_earlier_one_is_logged) {
    checkLoggedOnce([] {
        const Promise<void> first, second;
        const auto all = whenAll(std::vector{first.future(), second.future()});
        first.setException(Oops{1});
        second.setException(std::out_of_range("boom"));
        CHECK_EQ(oopsOf(all), 1);
    });
}

TEST(a_failure_that_is_read_is_not_logged) {
    const Journal log = logOf([] {
        const auto fail = [] { return runOn(spawn(), [] { throw Oops{}; }); };
        oopsOf(fail());
        oopsOf(fail().then(mustNotRun));
        oopsOf(whenAll(std::vector{fail()}));
        fail().then([](Future<void> it) { oopsOf(it); }).get();
        const Promise<void> unused;
    });
    CHECK_TEXT(log.text(), "");
}

TEST(cancelling_one_call_spares_a_returned_future_that_another_waits_for) {
    const auto actor = spawn();
    const Promise<int> load;
    const auto fetch = [&] { return actor->ask([&] { return load.future(); }); };
    const auto first = fetch(), second = fetch();
    actor->waitTillCaughtUp();
    CHECK(first.cancel());
    CHECK(load.setValue(3));
    CHECK_EQ(second.get(), 3);
}

TEST(a_deeply_nested_destructor_can_wake_a_thread_and_join_it) {
    struct Link : actorrt::Actor {
        ~Link() override {
            quit.setValue();
            thread.join();
        }
        Promise<void> quit;
        std::thread thread{[done = quit.future()] { done.get(patience); }};
        actorrt::Retained<Link> next;
    };
    actorrt::Retained<Link> head;
    for (int i = 0; i < 40; ++i) {
        const auto link = actorrt::makeRetained<Link>();
        link->next = std::exchange(head, link);
    }
    head = nullptr;
    CHECK_EQ(actorrt_live_handles(), 0);
}

TEST(then_may_name_the_actor_that_it_runs_on) {
    struct Adder : OpenActor {
        int add(int amount) { return CHECK(currentActor() == this), sum += amount; }
        int sum = 0;
    };
    const auto adder = makeRetained<Adder>();
    const Promise<int> promise;
    const Future<int> one = promise.future();
    const auto add = [&](int amount) { return adder->add(amount); };
    std::vector sums{one.then(adder, add), one.then(ActorRef(adder), add)};
    spawn()->call([&] { sums.push_back(one.then(adder.get(), &Adder::add)); });
    CHECK_EQ(adder->eventCount(), 3);
    CHECK(one.then(adder, add).cancel());
    promise.setValue(1);
    // These may run, and be freed, before then has returned.
    for (int i = 0; i < MANY(5000); ++i)
        sums.push_back(one.then(adder, add));
    CHECK_EQ(whenAll(sums).get().back(), sums.size());

    const auto cutOff = delay(1h).then(adder, mustNotRun);
    kill(adder).get();
    CHECK_THROWS(Status::Closed, cutOff.get());
    CHECK_THROWS(Status::Closed, one.then(adder, add).get());
    CHECK_THROWS(Status::InvalidArgument, one.then(Retained<Adder>(), add));
}
