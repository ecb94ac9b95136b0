// Batcher.
#include "support.hpp"

#include <array>
#include <random>
#include <stdexcept>

using namespace actorrt;

namespace {

/// Records each batch, as in "[1 2 3]".
struct Collector : OpenActor {
    explicit Collector(Duration latency = {}, std::size_t capacity = 0, std::size_t limit = 0)
        : OpenActor("collector"), items(this, &Collector::process, latency, capacity, limit) {}

    void process() {
        CHECK(currentActor() == this);
        std::string batch;
        for (const int item : items.pop())
            batch += (batch.empty() ? "" : " ") + std::to_string(item);
        batches.add("[" + batch + "]");
    }

    void pushAll(std::initializer_list<int> values) {
        for (const int value : values)
            CHECK_OK(items.push(value));
    }

    Journal batches;
    Batcher<int> items;
};

void checkEveryItemIsPoppedOnce(Duration latency, std::size_t capacity, std::size_t limit) {
    constexpr int pushers = 3, itemsEach = 10000;
    const auto actor = spawn();
    const Tally popped;
    std::array<int, pushers> next{};
    Batcher<std::pair<int, int>> items(
        actor,
        [&] {
            const auto batch = items.pop();
            CHECK(!batch.empty());
            CHECK(limit == 0 || batch.size() <= limit);
            for (const auto& [pusher, number] : batch)
                CHECK_EQ(number, next.at(pusher)++);
            popped.add(static_cast<long>(batch.size()));
        },
        latency, capacity, limit);

    std::array<std::thread, pushers> threads;
    for (int pusher = 0; pusher < pushers; ++pusher) {
        threads.at(pusher) = std::thread([&, pusher] {
            std::minstd_rand random(pusher + 1);
            for (int number = 0; number < itemsEach; ++number) {
                CHECK_OK(items.push({pusher, number}));
                if (random() % 500 == 0)
                    std::this_thread::yield();
            }
        });
    }
    for (std::thread& thread : threads)
        thread.join();
    popped.waitFor(pushers * itemsEach);
    actor->waitTillCaughtUp();
    CHECK_EQ(popped, pushers * itemsEach);
}

} // namespace

TEST(items_pushed_before_the_processor_runs_make_one_batch) {
    const auto actor = makeRetained<Collector>();
    const Latch gate = actor->hold();
    actor->pushAll({1, 2, 3});
    CHECK_EQ(actor->eventCount(), 2);
    gate.open();
    actor->waitTillCaughtUp();
    actor->pushAll({4});
    actor->waitTillCaughtUp();
    CHECK_TEXT(actor->batches.text(), "[1 2 3], [4]");
}

TEST(the_first_item_waits_for_the_latency_and_later_ones_do_not_put_it_off) {
    const Simulation simulation;
    const auto actor = makeRetained<Collector>(1h);
    actor->pushAll({1});
    simulation.advance(1h - 1ns);
    actor->pushAll({2});
    simulation.advance(0ns);
    CHECK_TEXT(actor->batches.text(), "");
    simulation.advance(1ns);
    CHECK_TEXT(actor->batches.text(), "[1 2]");
}

TEST(a_steady_stream_of_items_is_flushed_on_the_real_clock) {
    const auto actor = makeRetained<Collector>(100ms);
    CHECK_EVENTUALLY(actor->items.push(0) == Status::Ok && actor->batches.has("["));
    actor->call([&] { actor->items.pop(); });
}

TEST(reaching_the_capacity_ends_the_latency) {
    const auto actor = makeRetained<Collector>(1h, 3);
    actor->pushAll({1, 2});
    actor->call(doNothing);
    CHECK_TEXT(actor->batches.text(), "");
    actor->pushAll({3});
    actor->waitTillCaughtUp();
    CHECK_TEXT(actor->batches.text(), "[1 2 3]");
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(the_capacity_is_no_limit) {
    const auto actor = makeRetained<Collector>(1h, 2);
    const Latch gate = actor->hold();
    actor->pushAll({1, 2, 3, 4, 5});
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_TEXT(actor->batches.text(), "[1 2 3 4 5]");
}

TEST(a_batch_flushed_by_capacity_leaves_no_timer_to_flush_the_next_early) {
    const Simulation simulation;
    const auto actor = makeRetained<Collector>(100min, 2);
    actor->pushAll({1, 2});
    simulation.advance(50min);
    actor->pushAll({3});
    simulation.run();
    CHECK(simulation.now() == 150min);
    CHECK_TEXT(actor->batches.text(), "[1 2], [3]");
}

TEST(popping_by_hand_takes_the_items_and_cancels_the_call) {
    const auto actor = makeRetained<Collector>(1h);
    CHECK(actor->items.pop().empty());
    actor->pushAll({1, 2});
    CHECK(actor->items.pop() == std::vector<int>{1, 2});
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(every_item_is_popped_once_in_order) {
    checkEveryItemIsPoppedOnce(0s, 0, 0);
}

TEST(every_item_is_popped_once_in_order_as_latency_races_capacity) {
    checkEveryItemIsPoppedOnce(50us, 100, 0);
}

TEST(every_item_is_popped_once_in_order_under_a_limit) {
    checkEveryItemIsPoppedOnce(1ms, 50, 200);
}

TEST(at_the_limit_try_push_is_full_and_push_waits_for_a_pop) {
    const auto actor = makeRetained<Collector>(0s, 0, 2);
    const Latch gate = actor->hold();
    CHECK_OK(actor->items.tryPush(1));
    CHECK_OK(actor->items.tryPush(2));
    CHECK_STATUS(actor->items.tryPush(9), Status::Full);
    BlockedCall pusher([&] { return actor->items.push(3); });
    gate.open();
    CHECK_OK(pusher.finish());
    actor->waitTillCaughtUp();
    CHECK_TEXT(actor->batches.text(), "[1 2], [3]");
}

TEST(reaching_the_limit_ends_the_latency) {
    const auto actor = makeRetained<Collector>(1h, 100, 2);
    actor->pushAll({1, 2, 3, 4});
    actor->waitTillCaughtUp();
    CHECK_TEXT(actor->batches.text(), "[1 2], [3 4]");
}

TEST(the_actors_own_pushes_pass_the_limit) {
    const auto actor = makeRetained<Collector>(1h, 0, 2);
    actor->call([&] { actor->pushAll({1, 2, 3, 4}); });
    actor->batches.waitFor("[1 2 3 4]");
}

TEST(a_refused_item_is_not_moved_from) {
    const auto actor = spawn();
    Batcher<std::unique_ptr<int>> items(actor, [&] { CHECK_EQ(*items.pop().at(0), 1); }, 0s, 0, 1);
    const Latch gate = actor->hold();
    CHECK_OK(items.push(std::make_unique<int>(1)));
    auto second = std::make_unique<int>(2);
    CHECK_STATUS(items.tryPush(std::move(second)), Status::Full);
    CHECK(second); // NOLINT(bugprone-use-after-move)
    gate.open();
    actor->waitTillCaughtUp();
}

TEST(items_convert_to_the_batchers_type_at_the_push) {
    const auto actor = spawn();
    Batcher<std::string> texts(actor, mustNotRun, 1h);
    char buffer[] = "one";
    texts.push(buffer);
    buffer[0] = 'X';
    CHECK_TEXT(texts.pop().at(0), "one");

    Batcher<bool> flags(actor, mustNotRun, 1h);
    flags.push(true);
    CHECK(flags.pop() == std::vector<bool>{true});
}

TEST(the_processor_needs_no_room_in_the_mailbox) {
    const auto actor = spawn("", withCapacity(1));
    const Latch gate = actor->hold();
    CHECK_OK(actor->tryEnqueue(doNothing));
    std::size_t popped = 0;
    Batcher<int> items(actor, [&] { popped += items.pop().size(); });
    CHECK_OK(items.tryPush(1));
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_EQ(popped, 1);
}

TEST(a_pending_batch_keeps_its_actor_alive) {
    auto actor = makeRetained<Collector>(10ms);
    const Journal batches = actor->batches;
    actor->pushAll({1});
    actor = nullptr;
    batches.waitFor("[1]");
}

TEST(a_processor_that_throws_does_not_strand_a_waiting_pusher) {
    const Journal log = captureLog();
    const auto actor = spawn();
    const Tally calls, popped;
    const auto processor = [&](Batcher<int>& items) {
        calls.add();
        if (calls == 1)
            throw std::runtime_error("not this time");
        popped.add(static_cast<long>(items.pop().size()));
    };
    Batcher<int> items(actor, [&] { processor(items); }, 0s, 0, 1);
    const Latch gate = actor->hold();
    CHECK_OK(items.push(1));
    BlockedCall pusher([&] { return items.push(2); });
    gate.open();
    popped.waitFor(2);
    CHECK_OK(pusher.finish());
    actor->waitTillCaughtUp();
    CHECK_CONTAINS(log.text(), "not this time");
}

TEST(items_that_a_processor_left_come_with_the_next_batch) {
    const auto actor = spawn();
    std::vector<int> popped;
    bool isFirstCall = true;
    Batcher<int> items(actor, [&] {
        if (!std::exchange(isFirstCall, false))
            popped = items.pop();
    });
    for (const int item : {1, 2}) {
        items.push(item);
        actor->waitTillCaughtUp();
    }
    CHECK(popped == std::vector<int>{1, 2});
}

TEST(items_that_were_never_popped_are_destroyed_and_logged) {
    const Journal log = captureLog();
    const auto actor = spawn("forgetful");
    const Token token = makeToken();
    {
        Batcher<Token> items(actor, mustNotRun, 1h);
        items.push(token);
        items.push(token);
    }
    CHECK(isReturned(token));
    CHECK_EQ(actor->eventCount(), 0);
    CHECK_CONTAINS(log.text(), "forgetful");
    CHECK_CONTAINS(log.text(), "2 item");
}

TEST(a_batcher_needs_an_actor) {
    CHECK_THROWS(Status::InvalidArgument, Batcher<int>(nullptr, mustNotRun));
}
