// Selective receive.
#include "waiting_support.hpp"

#include <stdexcept>

using namespace actorrt;

namespace {

using Predicate = std::function<bool(const Value&)>;

Predicate above(int least) {
    return [least](const Value& value) { return value.as<int>() > least; };
}

void sendAll(const ActorRef& actor, const std::vector<Value>& values) {
    for (const Value& value : values)
        CHECK_OK(send(actor, value));
}

/// Takes all that `actor` has been sent.
std::vector<Value> drain(OpenActor* actor) {
    std::vector<Value> values;
    actor->call([&] { CHECK_THROWS(Status::Timeout, for (;;) values.push_back(receive(0s))); });
    return values;
}

} // namespace

TEST(it_takes_the_oldest_match_and_leaves_the_rest_in_order) {
    const auto actor = spawn();
    sendAll(actor, {1, 20, nullptr, 3, 40});
    actor->call([] { CHECK(receive(above(10)) == 20); });
    CHECK(drain(actor) == std::vector<Value>{1, nullptr, 3, 40});
}

TEST(it_blocks_until_a_match_and_shows_its_predicate_each_value_once) {
    const auto actor = spawn();
    const Tally shown;
    const Predicate counting = [&](const Value& value) {
        CHECK(Actor::currentActor() == actor.get());
        shown.add();
        return value == 3;
    };
    const auto call = blockOn(actor, [&] { CHECK(receive(counting) == 3); });
    const auto other = runOn(actor, [&] { CHECK_EQ(shown, 3); });
    for (int i = 1; i <= 3; ++i) {
        CHECK_OK(send(actor, i));
        shown.waitFor(i);
    }
    call.get();
    other.get();
}

TEST(a_timeout_is_never_early_and_takes_nothing) {
    const auto actor = spawn();
    CHECK_OK(send(actor, 1));
    actor->call([] {
        const int64_t start = check_now();
        CHECK_THROWS(Status::Timeout, receive(above(10), 5ms));
        CHECK_GE(check_now() - start, 5 * MILLISECOND);
    });
    CHECK(drain(actor) == std::vector<Value>{1});
}

TEST(values_that_keep_coming_do_not_put_off_the_timeout) {
    const auto actor = spawn();
    const Predicate refilling = [&](const Value& value) {
        CHECK_OK(send(actor, value));
        return false;
    };
    CHECK_OK(send(actor, 1));
    CHECK_OUTCOME(runOn(actor, [&] { receive(refilling, 5ms); }), Status::Timeout);
}

TEST(outside_an_actor_it_is_a_clear_error) {
    CHECK_THROWS(Status::InvalidArgument, receive());
    CHECK_CONTAINS(lastError(), "inside an actor");
    CHECK_THROWS(Status::InvalidArgument, static_cast<void>(receiveAsync()));
}

TEST(a_predicate_that_throws_does_not_match) {
    const Journal log = captureLog();
    const auto actor = spawn();
    sendAll(actor, {"text", 1, 2});
    actor->call([&] {
        CHECK(receive(above(0)) == 1);
        CHECK_TEXT(log.text(), "");
        const Predicate throwing = [](const Value& value) {
            return value == 2 ? true : throw std::logic_error("boom");
        };
        CHECK(receive(throwing) == 2);
        CHECK_CONTAINS(log.text(), "boom");
    });
    CHECK(drain(actor) == std::vector<Value>{"text"});
}

TEST(what_does_not_match_counts_against_the_capacity) {
    const auto actor = spawn("", withCapacity(2));
    const Promise<void> go;
    const auto call = blockOn(actor, [&] {
        CHECK_THROWS(Status::Timeout, go.future().get(), receive(above(10), 0s));
        CHECK_STATUS(trySend(actor, 3), Status::Ok); // its own sends always get in
        CHECK(receive(above(2)) == 3);
    });
    sendAll(actor, {1, 2});
    go.setValue();
    call.get();
    CHECK_STATUS(trySend(actor, 4), Status::Full);
    CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);

    BlockedCall sender([&] { return send(actor, 4); });
    actor->asynchronize([] { CHECK(receive() == 1); })();
    CHECK_OK(sender.finish());
    CHECK_STATUS(trySend(actor, 5), Status::Full);
    // ask does not wait for room, and so can reach the actor.
    runOn(actor, [] { CHECK(receive() == 2 && receive() == 4); }).get();
    sendAll(actor, {6, 7});
    CHECK_STATUS(trySend(actor, 8), Status::Full);
}

TEST(calls_of_a_reentrant_actor_each_get_their_own_match) {
    const auto actor = spawnReentrant();
    const auto large = blockOn(actor, [] { CHECK(receive(above(10)) == 20); });
    const auto any = blockOn(actor, [] { CHECK(receive() == 1); });
    CHECK_OK(send(actor, 1));
    any.get();
    CHECK(!large.ready());
    CHECK_OK(send(actor, 20));
    large.get();
}

TEST(each_senders_values_arrive_once_and_in_order) {
    const auto actor = spawn("", withCapacity(8));
    const auto call = blockOn(actor, [] {
        int expected[3] = {};
        for (int i = 0; i < 3000; ++i) {
            const int number = receive().as<int>();
            CHECK_EQ(number / 3, expected[number % 3]++);
        }
    });
    for (int sender = 0; sender < 3; ++sender) {
        runOn(spawn(), [actor, sender] {
            for (int i = 0; i < 1000; ++i)
                CHECK_OK(send(actor, i * 3 + sender));
        });
    }
    call.get();
}

TEST(async_receives_each_take_one_match_while_the_actor_goes_on) {
    const auto actor = spawn();
    Future<Value> first, second;
    actor->call([&] { first = receiveAsync(above(10)), second = receiveAsync(above(10)); });
    actor->call([&] { sendAll(actor, {1, 20, 30}); });
    CHECK(first.get() == 20);
    CHECK(second.get() == 30);
    CHECK(drain(actor) == std::vector<Value>{1});
}

TEST(an_async_receive_that_gave_up_takes_nothing_and_frees_its_predicate) {
    const auto actor = spawn();
    const Token token = makeToken();
    Future<Value> expired, cancelled;
    actor->call([&] {
        const Predicate holding = [token](const Value& /*value*/) { return true; };
        expired = receiveAsync(holding, 1ms);
        cancelled = receiveAsync(holding);
        static_cast<void>(receiveAsync(holding));
    });
    CHECK_OUTCOME(expired, Status::Timeout);
    CHECK(cancelled.cancel());
    CHECK_EVENTUALLY(isReturned(token));
    CHECK_OK(send(actor, 1));
    CHECK(drain(actor) == std::vector<Value>{1});
}

TEST(when_cancel_races_a_send_the_value_is_taken_or_left) {
    const auto actor = spawn();
    for (int i = 0; i < 300; ++i) {
        Future<Value> future;
        actor->call([&] { future = receiveAsync(); });
        CHECK_OK(send(actor, i));
        for (int pause = i; pause > 0 && !future.ready();)
            --pause;
        CHECK((future.cancel() ? drain(actor).at(0) : future.get()) == i);
    }
    CHECK(drain(actor).empty());
}

TEST(stop_fails_receivers_and_senders_and_logs_what_was_never_received) {
    const Journal log = captureLog();
    const auto actor = spawn("picky", withCapacity(1));
    const Token token = makeToken();
    Future<Value> waiting;
    actor->call([&] { waiting = receiveAsync(above(10)); });
    CHECK_OK(send(actor, Value::opaque(token)));
    BlockedCall sender([&] { return send(actor, 20); });
    stop(actor).get();
    CHECK_STATUS(sender.finish(), Status::Closed);
    CHECK_OUTCOME(waiting, Status::Closed);
    CHECK_STATUS(send(actor, 20), Status::Closed);
    CHECK_EVENTUALLY(isReturned(token));
    log.waitFor("1 value(s) never received");
}

TEST(values_left_in_an_actor_that_is_destroyed_are_logged) {
    const Journal log = captureLog();
    sendAll(spawn(), {1, 2});
    log.waitFor("2 value(s) never received");
}

TEST(a_value_that_came_just_before_a_stop_is_still_received) {
    captureLog();
    const auto actor = spawn();
    const Latch looking, stopped;
    CHECK_OK(send(actor, 1));
    const auto received = actor->ask([&] {
        return receive([&](const Value& value) {
            looking.open();
            stopped.wait();
            return value == Value(2);
        });
    });
    looking.wait();
    CHECK_OK(send(actor, 2));
    stop(actor);
    stopped.open();
    CHECK_EQ(received.get(patience).as<int>(), 2);
}

TEST(each_value_wakes_one_of_many_receivers) {
    constexpr int count = 2000;
    const auto actor = spawn();
    std::vector<Future<Value>> waits;
    int looks = 0;
    actor->call([&] {
        for (int i = 0; i < count; ++i)
            waits.push_back(receiveAsync([&looks](const Value&) { return ++looks > 0; }));
    });
    for (int i = 0; i < count; ++i) {
        send(actor, i);
        actor->waitTillCaughtUp();
        CHECK_EQ(waits[i].get(patience).as<int>(), i);
    }
    CHECK_EQ(looks, count);
}

TEST(a_value_reaches_the_one_receiver_among_many_that_wants_it) {
    constexpr int count = 100;
    const auto actor = spawn();
    std::vector<Future<Value>> waits;
    actor->call([&] {
        for (int i = 0; i < count; ++i)
            waits.push_back(receiveAsync([i](const Value& it) { return it.as<int>() == i; }));
    });
    for (int i = count - 1; i > 0; i -= 2) {
        send(actor, i);
        CHECK(waits[i - 1].cancel());
        CHECK_EQ(waits[i].get(patience).as<int>(), i);
    }
}

TEST(a_value_that_is_put_back_keeps_its_place) {
    const auto actor = spawn();
    for (const int value : {1, 2, 3})
        send(actor, value);
    actor->call([] {
        const Value second = receive([](const Value& it) { return it.as<int>() == 2; });
        CHECK_OK(actorrt_call_put_back(second.handle()));
        CHECK_STATUS(actorrt_call_put_back(second.handle()), Status::InvalidArgument);
        for (const int value : {1, 2, 3})
            CHECK_EQ(receive().as<int>(), value);
    });
}
