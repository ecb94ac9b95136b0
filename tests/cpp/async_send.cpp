// Sends that wait for room in a future, sends of many, and flushing on demand.
#include "waiting_support.hpp"

#include <array>
#include <memory>
#include <random>

using namespace actorrt;

namespace {

struct Sink : OpenActor {
    explicit Sink(std::size_t capacity = 0) : OpenActor("sink", withCapacity(capacity)) {}
    using Actor::enqueueAll;

    void note(const std::string& entry) const { journal.add(entry); }

    Journal journal;
};

struct Collector : OpenActor {
    explicit Collector(std::size_t limit = 0) : items(this, &Collector::process, 1h, 0, limit) {}

    void process() {
        std::string batch;
        for (const std::string& item : items.pop())
            batch += item;
        if (batch == "bad")
            throw Oops(7);
        journal.add(batch);
    }

    void caughtException(const std::exception& /*exception*/) override { journal.add("caught"); }

    Journal journal;
    Batcher<std::string> items;
};

} // namespace

TEST(with_room_an_async_send_is_ready_at_once) {
    for (const std::size_t capacity : {0, 1}) {
        const auto sink = makeRetained<Sink>(capacity);
        CHECK(sink->enqueueAsync(&Sink::note, "a").ready());
        sink->journal.waitFor("a");
    }
}

TEST(async_sends_keep_their_place_and_are_ready_in_order) {
    const auto sink = makeRetained<Sink>(1);
    const Latch gate = sink->hold(), entered, second;
    sink->enqueue([entered, second] { entered.open(), second.wait(); });
    const auto a = sink->enqueueAsync(&Sink::note, "a"), b = sink->enqueueAsync(&Sink::note, "b");
    sink->ask(&Sink::note, "c");
    sink->enqueueAsync(&Sink::note, "d");
    CHECK(!a.ready() && !b.ready());
    CHECK_EQ(sink->eventCount(), 6);
    gate.open();
    entered.wait();
    CHECK(a.ready() && !b.ready());
    CHECK(!a.cancel());
    second.open();
    sink->waitTillCaughtUp();
    CHECK_TEXT(sink->journal.text(), "a, b, c, d");
    CHECK_EQ(sink->eventCount(), 0);
}

TEST(a_cancelled_async_send_frees_its_arguments_and_lets_nobody_in) {
    const auto sink = makeRetained<Sink>(1);
    const Latch gate = sink->hold();
    sink->enqueue(doNothing);
    const Token token = makeToken();
    const auto kept = sink->enqueueAsync(&Sink::note, "kept");
    CHECK(sink->enqueueAsync([token] { mustNotRun(); }).cancel());
    CHECK(isReturned(token) && !kept.ready());
    CHECK_EQ(sink->eventCount(), 3);
    gate.open();
    sink->waitTillCaughtUp();
    CHECK_TEXT(sink->journal.text(), "kept");
    const Latch again = sink->hold();
    CHECK_OK(sink->tryEnqueue(doNothing));
    CHECK_STATUS(sink->tryEnqueue(mustNotRun), Status::Full);
    again.open();
}

TEST(cancelled_async_sends_leave_nothing_in_the_mailbox) {
    const auto sink = makeRetained<Sink>(1);
    const Latch gate = sink->hold();
    sink->enqueue(doNothing);
    CHECK(sink->enqueueAsync(mustNotRun).cancel());
    const std::string before = dump();
    const std::size_t handles = actorrt_live_handles();
    for (int i = 0; i < 1000; ++i)
        CHECK(sink->enqueueAsync(mustNotRun).cancel());
    CHECK_EQ(actorrt_live_handles(), handles);
    const auto line = [](const std::string& text) {
        const auto start = text.find("actor \"sink\"");
        return text.substr(start, text.find("queued", start) - start);
    };
    CHECK_TEXT(line(dump()), line(before));
    gate.open();
}

TEST(an_async_send_runs_exactly_when_its_cancel_fails) {
    const auto sink = makeRetained<Sink>(1);
    std::mt19937 random(1);
    std::vector<int> expected, ran;
    for (int round = 0; round < 5000; ++round) {
        const auto sent = sink->enqueueAsync([&ran, round] { ran.push_back(round); });
        if (random() % 4 == 0)
            std::this_thread::yield();
        if (random() % 2 == 0 || !sent.cancel())
            expected.push_back(round);
    }
    sink->waitTillCaughtUp();
    CHECK(ran == expected);
    CHECK_EQ(sink->eventCount(), 0);
}

TEST(async_sends_that_waited_keep_their_order_when_their_receiver_is_muted_midway) {
    const auto full = makeRetained<Sink>(1), sink = makeRetained<Sink>(3);
    const Latch fullGate = full->hold(), gate = sink->hold();
    full->enqueue(doNothing);
    for (const char* entry : {"a", "b", "c", "d"})
        sink->enqueueAsync(&Sink::note, entry);
    sink->enqueueAsync([&] { full->enqueue(doNothing), sink->note("mutes"); });
    for (const char* entry : {"e", "f", "g", "h", "i"})
        sink->enqueueAsync(&Sink::note, entry);
    sink->ask(&Sink::note, "last");
    gate.open();
    sink->journal.waitFor("mutes");
    CHECK_EVENTUALLY(sink->eventCount() == 6);
    CHECK_TEXT(sink->journal.text(), "a, b, c, d, mutes");
    fullGate.open();
    sink->journal.waitFor("last");
    CHECK_TEXT(sink->journal.text(), "a, b, c, d, mutes, e, f, g, h, i, last");
    CHECK_EVENTUALLY(sink->eventCount() == 0);
}

TEST(a_stop_runs_the_async_sends_that_wait_and_refuses_later_ones) {
    const auto sink = makeRetained<Sink>(1);
    const Latch gate = sink->hold();
    sink->enqueue(doNothing);
    const auto early = sink->enqueueAsync(&Sink::note, "early");
    const auto stopped = stop(sink);
    CHECK_OUTCOME(sink->enqueueAsync(mustNotRun), Status::Closed);
    gate.open();
    stopped.get(patience);
    CHECK_OUTCOME(early, Status::Ok);
    CHECK_TEXT(sink->journal.text(), "early");
}

TEST(a_kill_fails_the_async_sends_that_wait_and_logs_them) {
    const Journal log = captureLog();
    const auto sink = makeRetained<Sink>(1);
    const auto collector = makeRetained<Collector>(1);
    const std::array gates{sink->hold(), collector->hold()};
    CHECK_OK(sink->enqueue(mustNotRun));
    collector->items.push("a");
    const auto sent = sink->enqueueAsync(mustNotRun);
    const auto pushed = collector->items.pushAsync("b");
    kill(sink);
    kill(collector);
    CHECK_OUTCOME(sent, Status::Closed);
    CHECK_OUTCOME(pushed, Status::Closed);
    for (const Latch& gate : gates)
        gate.open();
    CHECK_EVENTUALLY(occurrences(log, R"("sink" ended with 2 message)") == 1);
}

TEST(enqueue_all_sends_each_item_in_order) {
    const auto sink = makeRetained<Sink>(1);
    std::vector<std::string> words{"a", "b", "c"};
    CHECK_OK(sink->enqueueAll(&Sink::note, words));
    CHECK_TEXT(words.back(), "c");
    std::vector<std::unique_ptr<std::string>> owned;
    owned.push_back(std::make_unique<std::string>("d"));
    const auto note = [sink](std::unique_ptr<std::string> word) { sink->note(*word); };
    CHECK_OK(sink->enqueueAll(note, std::move(owned)));
    stop(sink).get(patience);
    CHECK_TEXT(sink->journal.text(), "a, b, c, d");
    const Journal log = captureLog();
    CHECK_STATUS(sink->enqueueAll(&Sink::note, words), Status::Closed);
    CHECK_EQ(occurrences(log, "refused"), 1);
}

TEST(async_pushes_keep_their_place_and_can_be_taken_back) {
    const auto collector = makeRetained<Collector>(1);
    const Latch gate = collector->hold();
    CHECK(collector->items.pushAsync("a").ready());
    const auto b = collector->items.pushAsync("b"), x = collector->items.pushAsync("x");
    runOn(spawn(), [&] { CHECK_OK(collector->items.push("c")); }).get(patience);
    const auto d = collector->items.pushAsync("d");
    CHECK(x.cancel() && !b.ready() && !d.ready());
    gate.open();
    whenAll(b, d).get(patience);
    collector->waitTillCaughtUp();
    CHECK_TEXT(collector->journal.text(), "abcd");
    const Latch again = collector->hold();
    CHECK_OK(collector->items.tryPush("e"));
    CHECK_STATUS(collector->items.tryPush("f"), Status::Full);
    again.open();
}

TEST(a_batcher_that_is_destroyed_with_items_calls_no_processor) {
    const Journal log = captureLog();
    const auto actor = spawn();
    const Latch gate = actor->hold();
    Batcher<int>(actor, mustNotRun).push(1);
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_CONTAINS(log.text(), "1 item(s) never popped");
}

TEST(a_flush_is_ready_when_the_processor_has_had_the_items) {
    const auto collector = makeRetained<Collector>();
    CHECK(collector->items.flush().ready());
    const Latch gate = collector->hold();
    collector->items.push("a");
    const auto first = collector->items.flush();
    collector->items.push("b");
    const auto second = collector->items.flush();
    CHECK(!first.ready() && !second.ready());
    CHECK(first.cancel());
    gate.open();
    second.get(patience);
    CHECK_TEXT(collector->journal.text(), "ab");
}

TEST(a_flush_has_the_processors_failure) {
    const auto collector = makeRetained<Collector>();
    collector->items.push("bad");
    CHECK_EQ(oopsOf(collector->items.flush()), 7);
    CHECK_TEXT(collector->journal.text(), "caught");
}

TEST(a_flush_waits_for_a_processor_that_is_running_or_suspended) {
    const auto actor = spawn();
    const Latch popped, gate;
    const Promise<void> written;
    Batcher<int>* self = nullptr;
    Batcher<int> items(actor, [&] {
        self->pop();
        popped.open();
        gate.wait();
        return written.future();
    });
    self = &items;
    items.push(1);
    popped.wait();
    const auto whileRunning = items.flush();
    gate.open();
    actor->waitTillCaughtUp();
    const auto whileSuspended = items.flush();
    CHECK(!whileRunning.ready() && !whileSuspended.ready());
    written.setValue();
    whenAll(whileRunning, whileSuspended).get(patience);
}

TEST(a_flush_fails_if_its_actor_is_killed_first) {
    captureLog();
    const auto collector = makeRetained<Collector>();
    const Latch gate = collector->hold();
    collector->items.push("a");
    const auto flushed = collector->items.flush();
    kill(collector);
    gate.open();
    CHECK_OUTCOME(flushed, Status::Closed);
}

TEST(blocking_on_ones_own_flush_is_deadlock) {
    const auto collector = makeRetained<Collector>();
    collector->items.push("a");
    CHECK_OUTCOME(runOn(collector, [&] { collector->items.flush().get(); }), Status::Deadlock);
}
