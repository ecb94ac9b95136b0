// enqueueAll, with each kind of range.
#include "cpp/waiting_support.hpp"

#include <list>
#include <ranges>
#include <set>
#include <sstream>
#include <thread>

using namespace actorrt;

namespace {

struct Sink : OpenActor {
    explicit Sink(std::size_t capacity = 0) : OpenActor("sink", withCapacity(capacity)) {}
    using Actor::enqueueAll;

    void take(int number) { CHECK_EQ(number, taken++); }
    int takenInTheEnd() const {
        waitTillCaughtUp();
        return taken;
    }

    std::atomic<int> taken = 0;
};

int throwAt300(int number) {
    if (number == 300)
        throw std::runtime_error("300");
    return number;
}

template <class Range>
void checkThrowsAt300(Range range) {
    for (const std::size_t capacity : {0, 5}) {
        const auto sink = makeRetained<Sink>(capacity);
        try {
            sink->enqueueAll(&Sink::take, range);
            FAIL("it did not throw");
        } catch (const std::runtime_error& error) {
            CHECK_TEXT(error.what(), "300");
        }
        CHECK_EQ(sink->takenInTheEnd(), 300);
    }
}

} // namespace

TEST(containers_arrays_and_views_are_sent_in_order) {
    const auto sink = makeRetained<Sink>();
    const int array[] = {2, 3};
    CHECK_OK(sink->enqueueAll(&Sink::take, std::list<int>{0, 1}));
    CHECK_OK(sink->enqueueAll(&Sink::take, array));
    CHECK_OK(sink->enqueueAll(&Sink::take, std::vector<int>{}));
    CHECK_OK(sink->enqueueAll(&Sink::take, std::views::iota(4, 1028)));
    CHECK_OK(sink->enqueueAll(&Sink::take, std::views::iota(1028, 5000)));
    CHECK_EQ(sink->takenInTheEnd(), 5000);
}

TEST(the_items_before_an_exception_are_sent) {
    checkThrowsAt300(std::views::iota(0) | std::views::transform(throwAt300));
    checkThrowsAt300(std::views::iota(0) |
                     std::views::filter([](int number) { return throwAt300(number) >= 0; }));
}

TEST(an_endless_range_ends_when_its_receiver_stops) {
    const Journal log = captureLog();
    const auto sink = makeRetained<Sink>(1000);
    const auto take = [&](long number) {
        if (number == 5000)
            stop(sink);
    };
    CHECK_STATUS(sink->enqueueAll(take, std::views::iota(0L)), Status::Closed);
    stop(sink).get(patience);
    CHECK_EQ(occurrences(log, "refused"), 1);
}

TEST(an_item_of_a_single_pass_is_sent_before_the_next_is_read) {
    const auto sink = makeRetained<Sink>();
    std::istringstream text("0 1 2");
    const auto afterTheLast = [&](int number) {
        CHECK_EQ(sink->takenInTheEnd(), number);
        return number;
    };
    CHECK_OK(sink->enqueueAll(&Sink::take, std::ranges::istream_view<int>(text) |
                                               std::views::transform(afterTheLast)));
    CHECK_EQ(sink->takenInTheEnd(), 3);
}

TEST(an_actor_that_sends_past_the_bound_is_muted) {
    const auto sink = makeRetained<Sink>(4);
    const Latch gate = sink->hold();
    const auto sender = spawn();
    const auto send = [&] { CHECK_OK(sink->enqueueAll(&Sink::take, std::views::iota(0, 8))); };
    runOn(sender, send).get(patience);
    const auto next = runOn(sender, [&] { CHECK_LE(3, sink->taken); });
    CHECK_EQ(sink->eventCount(), 9);
    gate.open();
    next.get(patience);
    CHECK_EQ(sink->takenInTheEnd(), 8);
}

TEST(racing_batches_each_keep_their_order) {
    const auto sink = makeRetained<Sink>();
    std::array<int, 3> taken{};
    std::vector<std::jthread> senders;
    senders.reserve(taken.size());
    for (int& count : taken) {
        senders.emplace_back([&] {
            const auto take = [&](int number) { CHECK_EQ(number, count++); };
            CHECK_OK(sink->enqueueAll(take, std::views::iota(0, 20000)));
        });
    }
    senders.clear();
    sink->waitTillCaughtUp();
    CHECK(taken == (std::array{20000, 20000, 20000}));
}

TEST(reading_an_item_may_send_to_the_same_bounded_actor) {
    for (const std::size_t capacity : {1, 2, 3, 10, 300}) {
        const auto sink = makeRetained<Sink>(capacity);
        int asides = 0;
        const auto aside = [&](int) { ++asides; };
        const auto sendInside = [&](int number) {
            CHECK_OK(sink->enqueueAll(aside, std::array{0}));
            return number;
        };
        const auto sendBatchInside = [&](int number) {
            CHECK_OK(sink->enqueueAll(aside,
                                      std::views::iota(0, 2) | std::views::transform(sendInside)));
            return number;
        };
        CHECK_OK(sink->enqueueAll(&Sink::take,
                                  std::views::iota(0, 400) | std::views::transform(sendInside)));
        CHECK_OK(sink->enqueueAll(&Sink::take, std::views::iota(400, 500) |
                                                   std::views::transform(sendBatchInside)));
        CHECK_EQ(sink->takenInTheEnd(), 500);
        CHECK_EQ(asides, 800);

        // All of the room is back, and no more.
        const Latch gate = sink->hold();
        std::size_t room = 0;
        while (sink->tryEnqueue([] {}) == Status::Ok)
            ++room;
        CHECK_EQ(room, capacity);
        gate.open();
    }
}

TEST(a_filter_that_changes_its_mind_is_followed_to_the_end_and_no_further) {
    for (const bool grows : {false, true}) {
        const auto sink = makeRetained<Sink>();
        bool hasBegun = false;
        const auto isWanted = [&](int number) { return number < 10 || hasBegun == grows; };
        const auto read = [&](int number) {
            CHECK_LE(number, 19);
            hasBegun = true;
            return number;
        };
        CHECK_OK(sink->enqueueAll(&Sink::take, std::views::iota(0, 20) |
                                                   std::views::filter(isWanted) |
                                                   std::views::transform(read)));
        CHECK_EQ(sink->takenInTheEnd(), grows ? 20 : 10);
    }
}

TEST(a_filter_is_asked_about_each_item_once) {
    const auto sink = makeRetained<Sink>();
    std::set<int> seen;
    const std::array numbers{0, 1, 1, 2, 0, 3};
    const auto isNew = [&](int number) { return seen.insert(number).second; };
    CHECK_OK(sink->enqueueAll(&Sink::take, numbers | std::views::filter(isNew)));
    CHECK_EQ(sink->takenInTheEnd(), 4);
}

TEST(as_many_threads_as_there_is_room_for_may_send_while_they_read_an_item) {
    constexpr int threads = 4;
    constexpr int items = 2000;
    const auto sink = makeRetained<Sink>(threads);
    int runs = 0;
    const auto count = [&](int) { ++runs; };
    const auto sendInside = [&](int number) {
        CHECK_OK(sink->enqueue(count, number));
        return number;
    };
    std::vector<std::jthread> senders(threads);
    for (auto& sender : senders) {
        sender = std::jthread([&] {
            CHECK_OK(sink->enqueueAll(count, std::views::iota(0, items) |
                                                 std::views::transform(sendInside)));
        });
    }
    senders.clear();
    sink->call(doNothing);
    CHECK_EQ(runs, 2 * threads * items);
}

TEST(reading_an_item_may_wait_for_another_sender_to_the_same_bounded_actor) {
    const auto sink = makeRetained<Sink>(10);
    const auto other = spawn();
    const auto waitInside = [&](int number) {
        other->ask([&] { return sink->enqueueAsync([] {}); }).get(patience);
        return number;
    };
    CHECK_OK(sink->enqueueAll(&Sink::take,
                              std::views::iota(0, 100) | std::views::transform(waitInside)));
    CHECK_EQ(sink->takenInTheEnd(), 100);
}
