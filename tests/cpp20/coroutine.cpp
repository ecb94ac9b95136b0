// Coroutines.
#include "cpp/waiting_support.hpp"

#include <actorrt/coroutine.hpp>

#include <algorithm>
#include <stdexcept>

using namespace actorrt;

namespace {

using Body = std::function<Future<void>()>;

struct Worker : OpenActor {
    explicit Worker(Journal journal = {}, const ActorOptions& options = {})
        : OpenActor("worker", options), journal(std::move(journal)) {}

    Future<int> doubled(Future<int> input) {
        const int number = co_await input;
        CHECK(currentActor() == this);
        co_return number * 2;
    }

    Future<std::string> echo(const std::string& text, std::string_view view, Future<void> gate) {
        co_await gate;
        journal.add(text + std::string(view));
        co_return text;
    }

    Future<int> named(const std::string& text) {
        co_await delay(1ms);
        co_return static_cast<int>(std::count(text.begin(), text.end(), 'x'));
    }

    Future<void> process() {
        const std::size_t count = items.pop().size();
        co_await delay(1ms);
        journal.add("batch of " + std::to_string(count));
    }

    void caughtException(const std::exception& exception) override {
        CHECK(currentActor() == this);
        journal.add(std::string("caught ") + exception.what());
    }
    void onStop() override { journal.add("stop"); }

    Journal journal;
    Token token;
    Batcher<int> items{this, &Worker::process, 1h, 2};
};

/// Returns once `body` has run up to its first suspension.
Future<void> start(const OpenActor* actor, Body body) {
    Future<void> result = actor->ask(std::move(body));
    actor->waitTillCaughtUp();
    return result;
}

/// Waits for `future`, and notes how that ended.
template <class T>
Future<void> note(Journal journal, Future<T> future) {
    try {
        co_await future;
        journal.add("Ok");
    } catch (const Error& error) {
        journal.add(statusName(error.status()));
    }
}

Future<void> throwLater() {
    co_await delay(1ms);
    throw std::logic_error("boom");
}

/// Too long to fit inside a std::string, so that a dangling one reads freed memory.
std::string longText() {
    std::string text(100, 'x');
    return text;
}

ActorOptions impatient() {
    return {{}, 0, OnError::Resume, false, 1ms};
}

void checkEndsEachSuspension(Future<void> (*end)(const ActorRef&), Status expected) {
    const Journal journal;
    const auto actor = makeRetained<Worker>(journal, impatient());
    const Token token = makeToken();
    const Promise<void> promise;
    const Condition condition;
    const auto call = start(actor, [&, token]() -> Future<void> {
        note(journal, promise.future());
        note(journal, condition.wait());
        note(journal, receiveAsync());
        co_await note(journal, delay(1h));
        co_await delay(1h);
        mustNotRun();
    });
    CHECK_OUTCOME(end(actor), expected);
    CHECK_OUTCOME(call, Status::Closed);
    CHECK_TEXT(journal.text(), "Closed, Closed, Closed, Closed, stop");
    CHECK(isReturned(token));
    CHECK_EVENTUALLY(actor->eventCount() == 0);
    CHECK(!condition.signal());
    CHECK(promise.setValue());
}

} // namespace

TEST(a_suspended_call_lets_others_in_and_counts_as_an_event) {
    const auto actor = makeRetained<Worker>();
    const Promise<int> first, second;
    const Future<int> older = actor->ask(&Worker::doubled, first.future());
    const Future<int> newer = actor->ask(&Worker::doubled, second.future());
    actor->call([&] { CHECK_EQ(actor->eventCount(), 3); });
    CHECK_EQ(actor->eventCount(), 2);
    first.setValue(1);
    CHECK_EQ(older.get(), 2);
    CHECK_EVENTUALLY(actor->eventCount() == 1);
    second.setValue(2);
    CHECK_EQ(newer.get(), 4);
    CHECK_EVENTUALLY(actor->eventCount() == 0);
}

TEST(a_resumed_call_waits_for_its_turn_and_needs_no_room) {
    const auto actor = makeRetained<Worker>(Journal(), withCapacity(1));
    const Promise<void> promise;
    const auto call = start(actor, [&] { return note(actor->journal, promise.future()); });
    const Latch gate = actor->hold();
    CHECK_OK(actor->tryEnqueue(actor->journal.adding("queued")));
    promise.setValue();
    gate.open();
    call.get();
    CHECK_TEXT(actor->journal.text(), "queued, Ok");
}

TEST(a_suspended_call_keeps_its_actor_alive) {
    const Token token = makeToken();
    const Promise<int> input;
    auto actor = makeRetained<Worker>();
    actor->token = token;
    actor->enqueue(&Worker::doubled, input.future());
    actor->waitTillCaughtUp();
    actor = nullptr;
    CHECK(!isReturned(token));
    input.setValue(1);
    CHECK_EVENTUALLY(isReturned(token));
}

TEST(results_may_be_move_only_and_exceptions_keep_their_type) {
    const auto actor = makeRetained<Worker>();
    const auto make = []() -> Future<std::unique_ptr<int>> {
        co_await delay(1ms);
        co_return std::make_unique<int>(5);
    };
    const auto call = start(actor, [&]() -> Future<void> {
        const auto owned = co_await make();
        throw Oops{*owned};
    });
    CHECK_EQ(oopsOf(call), 5);
    CHECK_EQ(oopsOf(start(actor, [&]() -> Future<void> { co_await call; })), 5);
    CHECK_TEXT(actor->journal.text(), "");
}

TEST(a_failure_with_no_future_goes_to_caught_exception_once) {
    const Journal log = captureLog();
    const auto actor = makeRetained<Worker>();
    actor->enqueue(throwLater);
    actor->journal.waitFor("boom");
    stop(actor).get();
    CHECK_TEXT(actor->journal.text(), "caught boom, stop");
    CHECK_TEXT(log.text(), "");
}

TEST(a_failure_after_a_suspension_follows_the_error_policy) {
    captureLog();
    const auto actor = makeRetained<Worker>(Journal(), ActorOptions{{}, 0, OnError::Stop});
    const auto bystander = start(actor, []() -> Future<void> { co_await delay(1h); });
    actor->enqueue(throwLater);
    const Error error = outcomeOf(bystander);
    CHECK_STATUS(error.status(), Status::Closed);
    CHECK_CONTAINS(error.what(), "boom");
}

TEST(reference_parameters_outlive_a_suspension) {
    const auto actor = makeRetained<Worker>();
    const Promise<void> gate;
    const auto asked = actor->ask(&Worker::echo, longText(), longText(), gate.future());
    actor->enqueue(&Worker::echo, longText(), longText(), gate.future());
    actor->enqueueAfter(0s, &Worker::echo, longText(), longText(), gate.future());
    outwaitTimers(0s);
    actor->waitTillCaughtUp();
    gate.setValue();
    CHECK_TEXT(asked.get(), longText());
    CHECK_EVENTUALLY(occurrences(actor->journal, longText() + longText()) == 3);

    actor->expose("named", &Worker::named);
    CHECK(ActorRef(actor).ask("named", longText()).get() == 100);
}

TEST(a_lambdas_captures_live_until_its_coroutine_ends) {
    using Launch = std::function<void(OpenActor*, Body)>;
    const std::vector<Launch> launches{
        [](OpenActor* actor, Body body) { actor->enqueue(std::move(body)); },
        [](OpenActor* actor, Body body) { actor->ask(std::move(body)); },
        [](OpenActor* actor, Body body) { actor->enqueueAfter(1ms, std::move(body)); },
        [](OpenActor* actor, Body body) { actor->asynchronize(std::move(body))(); },
        [](OpenActor* actor, Body body) { actor->makeBlock(std::move(body))(); },
        [](OpenActor* actor, Body body) { actor->call([&] { delay(0s).then(std::move(body)); }); },
        [](OpenActor* /*actor*/, Body body) { delay(0s).then(std::move(body)); },
    };
    for (const Launch& launch : launches) {
        const auto actor = spawn();
        const Token token = makeToken();
        const Latch started, ended;
        const Promise<void> gate;
        launch(actor, [token, started, ended, gate]() -> Future<void> {
            started.open();
            co_await delay(1ms);
            co_await gate.future();
            ended.open();
        });
        started.wait();
        outwaitTimers(2ms);
        actor->waitTillCaughtUp();
        if (isReturned(token))
            FAIL("launch %td dropped its lambda early", &launch - launches.data());
        gate.setValue();
        ended.wait();
        CHECK_EVENTUALLY(isReturned(token));
    }
}

TEST(a_repeating_timers_captures_outlive_its_cancellation_while_a_beat_is_suspended) {
    const auto actor = spawn();
    const Token token = makeToken();
    const Tally started, ended;
    const Promise<void> gate;
    Timer timer = actor->enqueueEvery(1ms, [token, started, ended, gate]() -> Future<void> {
        started.add();
        co_await gate.future();
        ended.add();
    });
    started.waitFor(1);
    CHECK(timer.cancel());
    actor->waitTillCaughtUp();
    CHECK(!isReturned(token));
    gate.setValue();
    CHECK_EVENTUALLY(isReturned(token));
    CHECK_EQ(ended, started);
}

TEST(a_batchers_processor_may_be_a_coroutine) {
    const auto actor = makeRetained<Worker>();
    actor->items.push(1);
    actor->items.push(2);
    actor->journal.waitFor("batch of 2");
}

TEST(cancel_resumes_a_suspended_call_with_cancelled_and_leaves_its_input) {
    const Journal log = captureLog();
    const auto actor = makeRetained<Worker>(Journal(), ActorOptions{{}, 0, OnError::Stop});
    const Token token = makeToken();
    const Promise<void> input;
    const auto call = start(actor, [&, token]() -> Future<void> {
        try {
            co_await input.future();
        } catch (const Error& error) {
            actor->journal.add(statusName(error.status()));
        }
        co_await delay(1h);
        mustNotRun();
    });
    CHECK(call.cancel());
    CHECK_OUTCOME(call, Status::Cancelled);
    CHECK_EVENTUALLY(isReturned(token));
    actor->call(doNothing);
    CHECK_TEXT(actor->journal.text(), "Cancelled");
    CHECK_TEXT(log.text(), "");
    CHECK(input.setValue());
}

TEST(when_cancel_races_a_resumption_it_is_true_exactly_when_it_prevents_the_result) {
    const auto actor = makeRetained<Worker>();
    for (int i = 0; i < 2000; ++i) {
        const Promise<int> input;
        const auto call = actor->ask(&Worker::doubled, input.future());
        if (i % 2 == 0)
            actor->waitTillCaughtUp();
        input.setValue(1);
        for (int pause = i % 128; pause > 0 && !call.ready();)
            --pause;
        const bool prevented = call.cancel();
        CHECK_OUTCOME(call, prevented ? Status::Cancelled : Status::Ok);
    }
    CHECK_EVENTUALLY(actor->eventCount() == 0);
}

TEST(stop_resumes_each_kind_of_suspension_with_closed) {
    checkEndsEachSuspension(stop, Status::Timeout);
}

TEST(kill_resumes_each_kind_of_suspension_with_closed) {
    checkEndsEachSuspension(kill, Status::Ok);
}

TEST(a_stopping_actor_still_takes_the_answers_that_have_come) {
    const auto actor = makeRetained<Worker>();
    const Promise<int> input;
    const auto call = actor->ask(&Worker::doubled, input.future());
    const Latch gate = actor->hold();
    const auto stopped = stop(actor);
    input.setValue(2);
    gate.open();
    CHECK_EQ(call.get(), 4);
    stopped.get();
}

TEST(shutdown_resumes_a_suspended_call_with_closed) {
    const Journal journal;
    const Promise<void> never;
    start(makeRetained<Worker>(journal, impatient()),
          [&] { return note(journal, never.future()); });
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(journal.text(), "Closed, stop");
}

TEST(in_an_exclusive_section_co_await_lets_nobody_in) {
    const auto actor = spawn();
    const Journal journal;
    const auto call = start(actor, [&]() -> Future<void> {
        const auto other = runOn(actor, journal.adding("other"));
        {
            const Exclusive section;
            co_await note(journal, delay(5ms));
            co_await note(journal, other);
        }
        co_await other;
    });
    call.get();
    CHECK_TEXT(journal.text(), "Ok, Deadlock, other");
}

TEST(a_condition_and_receive_suspend_like_any_future) {
    const auto actor = spawn("", {Executor::dedicated()});
    const Condition condition;
    const Journal journal;
    const auto call = start(actor, [&]() -> Future<void> {
        co_await condition.wait();
        const Value value = co_await receiveAsync();
        journal.add(value.as<std::string>());
        co_await note(journal, condition.wait(1ms));
    });
    actor->call([&] { CHECK(condition.signal()); });
    actor->call(journal.adding("other"));
    CHECK_OK(send(actor, "value"));
    call.get();
    CHECK_TEXT(journal.text(), "other, value, Timeout");
}

TEST(a_sender_that_awaits_can_run_its_block_meanwhile) {
    const auto sender = spawn(), receiver = spawn();
    const auto block = sender->makeBlock([&] { CHECK(Actor::currentActor() == sender.get()); });
    const std::function<void()> yield = [&] { block().get(); };
    const auto call = start(sender, [&]() -> Future<void> { co_await runOn(receiver, yield); });
    CHECK_OUTCOME(call, Status::Ok);
}

TEST(blocking_on_the_actors_own_coroutine_is_deadlock) {
    const auto actor = spawn();
    const Journal journal;
    CHECK_OUTCOME(runOn(actor, [&] { note(journal, delay(1h)).get(); }), Status::Deadlock);
    kill(actor).get();
}

TEST(outside_an_actor_it_starts_at_once_and_resumes_on_a_worker) {
    const Journal journal;
    const Promise<void> input;
    const Body body = [&]() -> Future<void> {
        journal.add("started");
        co_await input.future();
        CHECK(!Actor::currentActor());
        CHECK_CONTAINS(threadName(), "actorrt-");
    };
    const auto call = body();
    CHECK_TEXT(journal.text(), "started");
    input.setValue();
    call.get();
    CHECK(note(journal, delay(1h)).cancel());
    journal.waitFor("Cancelled");
}

TEST(a_long_chain_of_awaits_does_not_overflow_the_stack) {
    const auto actor = spawn();
    const Promise<void> first;
    const auto after = [](Future<void> previous) -> Future<void> { co_await previous; };
    const auto call = start(actor, [&]() -> Future<void> {
        Future<void> last = first.future();
        for (int i = 0; i < MANY(30'000); ++i)
            last = after(last);
        for (int i = 0; i < MANY(30'000); ++i)
            co_await last;
    });
    first.setValue();
    CHECK_OUTCOME(call, Status::Ok);
}

TEST(a_hundred_thousand_coroutines_wait_at_once_with_no_extra_thread) {
    constexpr int count = MANY(100'000);
    // With no extra threads allowed, a wait that held its thread could not go on.
    const auto actor =
        makeRetained<Worker>(Journal(), ActorOptions{Executor::scheduler({"test", 1, 0})});
    const Promise<int> input;
    std::vector<Future<int>> calls(count);
    for (auto& call : calls)
        call = actor->ask(&Worker::doubled, input.future());
    actor->waitTillCaughtUp();
    CHECK_EQ(actor->eventCount(), count);
    CHECK_LE(threadsNamed("test").size(), 2); // the worker and the monitor
    input.setValue(1);
    CHECK(whenAll(calls).get() == std::vector(count, 2));
}
