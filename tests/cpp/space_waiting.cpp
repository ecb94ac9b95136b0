// Waits on a space are fair, and lose nothing however they end.
#include "space_support.hpp"

#include <random>

using namespace actorrt;

namespace {

Status statusOf(const std::function<void()>& action) {
    try {
        action();
    } catch (const Error& error) {
        return error.status();
    }
    return Status::Ok;
}

/// One try at a tuple, which may be given up in any of several ways.
std::optional<Tuple> takeOrGiveUp(const Space& space, std::mt19937& random) {
    const std::chrono::microseconds moment(random() % 100);
    const auto way = random() % 6;
    if (way == 0)
        return space.getFor(moment, "job", formal<int>);
    if (way == 1)
        return space.getp(anyField, anyField);
    const auto future = way == 2 ? space.getAsyncFor(moment, anyField, formal<int>)
                                 : space.getAsync("job", anyField);
    if (way == 3)
        future.wait(moment);
    else
        std::this_thread::yield();
    if (way == 4 || (way != 2 && future.cancel()))
        return std::nullopt;
    const Status status = outcomeOf(future).status();
    CHECK(status == Status::Ok || (way == 2 && status == Status::Timeout));
    return status == Status::Ok ? std::optional(future.get()) : std::nullopt;
}

bool putOrGiveUp(const Space& space, int job, std::mt19937& random) {
    const std::chrono::microseconds moment(random() % 100);
    const auto way = random() % 3;
    if (way == 0)
        return space.putFor(moment, "job", job) == Status::Ok;
    const auto future = space.putAsyncFor(way == 1 ? Duration(moment) : patience, "job", job);
    std::this_thread::yield();
    return !(way == 2 && future.cancel()) && outcomeOf(future).status() == Status::Ok;
}

void checkEachIsTakenOnce(const Space& space) {
    constexpr int pairs = 8, jobsEach = 150, jobs = pairs * jobsEach;
    std::vector<std::atomic<int>> timesTaken(jobs);
    std::atomic<int> taken{0};
    const int64_t deadline = check_now() + CHECK_PATIENCE;
    std::vector<std::thread> threads;
    for (int id = 0; id < pairs; ++id) {
        threads.emplace_back([&, id] {
            for (std::mt19937 random(id); taken < jobs; CHECK(check_now() < deadline)) {
                if (const auto job = takeOrGiveUp(space, random)) {
                    CHECK_EQ(++timesTaken.at(numberOf(job)), 1);
                    ++taken;
                }
            }
        });
        threads.emplace_back([&, id] {
            std::mt19937 random(pairs + id);
            for (int job = id; job < jobs; job += pairs) {
                while (!putOrGiveUp(space, job, random))
                    CHECK(check_now() < deadline);
            }
        });
    }
    for (std::thread& thread : threads)
        thread.join();
    CHECK_EQ(space.size(), 0);
}

} // namespace

TEST(each_tuple_is_taken_once_among_timeouts_cancels_and_dropped_futures) {
    for (const Space& space : oneOfEachStrategy())
        checkEachIsTakenOnce(space);
}

TEST(each_tuple_is_taken_once_when_puts_wait_and_give_up_too) {
    for (const Space& space : oneOfEachStrategy(2))
        checkEachIsTakenOnce(space);
}

TEST(a_put_wakes_a_blocked_get_and_a_blocked_query) {
    const SequentialSpace space;
    BlockedCall get([&] { return statusOf([&] { CHECK_EQ(numberOf(space.get(anyField)), 1); }); });
    BlockedCall query([&] { return statusOf([&] { space.query(1); }); });
    space.put(1);
    CHECK_OK(get.finish());
    CHECK_OK(query.finish());
    CHECK_EQ(space.size(), 0);
}

TEST(a_put_serves_every_query_and_then_the_oldest_get_of_any_shape) {
    for (const Space& space : oneOfEachStrategy()) {
        const auto unrelated = space.getAsync("b", anyField);
        const auto early = space.queryAsync("a", anyField);
        const std::vector gets{space.getAsync(anyField, formal<int>), space.getAsync("a", anyField),
                               space.getAsync(anyField, formal<int>), space.getAsync("a", 3)};
        const auto late = space.queryAsync(anyField, anyField);
        for (int i = 0; i < 4; ++i) {
            CHECK(!gets[i].ready());
            space.put("a", i);
            CHECK_EQ(numberOf(gets[i]), i);
        }
        CHECK(numberOf(early) == 0 && numberOf(late) == 0 && !unrelated.ready());
        CHECK_EQ(space.size(), 0);
    }
}

TEST(taking_the_head_serves_those_who_wait_for_the_next) {
    for (const bool isStack : {false, true}) {
        const Space space = isStack ? Space(StackSpace()) : Space(QueueSpace());
        for (int i = 1; i <= 3; ++i)
            space.put(isStack ? 4 - i : i);
        const auto third = space.getAsync(3), second = space.getAsync(2);
        const auto seen = space.queryAsync(2);
        CHECK(!third.ready() && !second.ready() && !seen.ready());
        CHECK_TEXT(numbersOf(space.getAll(1)), "1");
        CHECK(numberOf(seen) == 2 && numberOf(second) == 2 && numberOf(third) == 3);
    }
}

TEST(a_get_that_times_out_is_cancelled_or_is_dropped_takes_nothing) {
    const SequentialSpace space;
    CHECK(!space.getFor(1ms, 1) && !space.getFor(0ms, 1) && !space.queryFor(1ms, 1));
    const auto late = space.getAsyncFor(1ms, 1), cancelled = space.getAsync(1);
    CHECK_OUTCOME(late, Status::Timeout);
    CHECK_OUTCOME(space.queryAsyncFor(1ms, 1), Status::Timeout);
    CHECK(cancelled.cancel());
    CHECK_OUTCOME(cancelled, Status::Cancelled);
    space.getAsync(1);
    space.put(1);
    CHECK_EQ(space.size(), 1);
}

TEST(an_interrupted_get_takes_nothing_even_if_its_tuple_has_just_come) {
    SequentialSpace space;
    actorrt_thread_set_interrupt_poll(
        [](void* it) { return static_cast<SequentialSpace*>(it)->put(1) == Status::Ok; }, &space);
    const Status status = statusOf([&] { space.get(1); });
    actorrt_thread_set_interrupt_poll(nullptr, nullptr);
    CHECK_STATUS(status, Status::Interrupted);
    CHECK_EQ(space.size(), 1);
}

TEST(a_future_that_is_dropped_unread_returns_its_tuple_to_its_place) {
    for (const Space& space : oneOfEachStrategy()) {
        for (int i = 0; i < 50; ++i)
            space.put(i);
        const std::string before = numbersOf(space.queryAll(formal<int>));
        std::vector<Future<Tuple>> unread(10);
        for (auto& future : unread)
            future = space.getAsync(formal<int>);
        CHECK_EQ(space.size(), 40);
        unread.clear();
        CHECK_TEXT(numbersOf(space.queryAll(formal<int>)), before);
    }
}

TEST(a_returned_tuple_goes_to_the_next_waiter) {
    const QueueSpace space;
    auto first = space.getAsync(1);
    const auto second = space.getAsync(1);
    space.put(1);
    CHECK(!first.cancel() && !second.ready());
    first = {};
    CHECK_EQ(numberOf(second), 1);
}

TEST(a_tuple_returns_even_to_a_full_and_closed_space) {
    const QueueSpace space(1);
    space.put(1);
    auto unread = space.getAsync(1);
    space.put(2);
    space.close();
    unread = {};
    CHECK_TEXT(numbersOf(space.getAll(anyField)), "1 2");
}

TEST(the_loser_of_when_any_returns_its_tuple) {
    const SequentialSpace space;
    space.put(1);
    space.put(2);
    {
        const std::vector gets{space.getAsync(1), space.getAsync(2)};
        gets[whenAny(gets).get(patience)].get();
    }
    CHECK_EVENTUALLY(space.size() == 1);
}

TEST(when_all_gives_its_tuples_to_a_reader) {
    const SequentialSpace space;
    const auto both = whenAll(std::vector{space.getAsync(1), space.getAsync(2)});
    space.put(2);
    space.put(1);
    CHECK_TEXT(numbersOf(both.get(patience)), "1 2");
    CHECK_EQ(space.size(), 0);
}

TEST(when_all_that_fails_returns_the_tuples_that_it_had) {
    const SequentialSpace space;
    space.put(1);
    CHECK_OUTCOME(whenAll(space.getAsync(1), space.getAsyncFor(1ms, 2)), Status::Timeout);
    CHECK_EVENTUALLY(space.size() == 1);
}

TEST(when_all_that_is_dropped_unread_returns_its_tuples) {
    const SequentialSpace space;
    space.put(1);
    space.put(2);
    CHECK(whenAll(space.getAsync(1), space.getAsync(2)).wait(patience));
    CHECK_EVENTUALLY(space.size() == 2);
}

TEST(a_get_that_an_actor_returns_gives_its_tuple_back_if_unread) {
    const SequentialSpace space;
    space.put(1);
    CHECK(spawn()->ask([&] { return space.getAsync(1); }).wait(patience));
    CHECK_EVENTUALLY(space.size() == 1);
}

TEST(a_continuation_gets_its_tuple_though_no_future_is_kept) {
    const SequentialSpace space;
    const auto actor = spawn();
    actor->call([&] { space.getAsync(1).then([space](const Tuple&) { space.put(2); }); });
    space.put(1);
    CHECK(space.getFor(patience, 2));
    CHECK_EQ(space.size(), 0);
}

TEST(a_cancelled_continuation_takes_nothing) {
    const SequentialSpace space;
    const auto next = space.getAsync(1).then([](const Tuple&) { mustNotRun(); });
    CHECK(next.cancel());
    space.put(1);
    CHECK_EVENTUALLY(space.size() == 1);
}

TEST(puts_that_wait_for_room_get_in_oldest_first) {
    const QueueSpace space(1);
    space.put(1);
    const auto second = space.putAsync(2);
    BlockedCall third([&] { return space.put(3); });
    space.putAsync(4); // dropping the future cancels nothing
    CHECK(!second.ready());
    for (int i = 1; i <= 4; ++i) {
        CHECK_EQ(space.size(), 1);
        CHECK_EQ(numberOf(space.getp(anyField)), i);
    }
    CHECK_OUTCOME(second, Status::Ok);
    CHECK_OK(third.finish());
}

TEST(a_put_waits_for_room_even_if_a_get_wants_its_tuple) {
    const SequentialSpace space(1);
    space.put(1);
    const auto get = space.getAsync(2);
    const auto put = space.putAsync(2);
    CHECK(!put.ready() && !get.ready());
    space.getAll(1);
    CHECK_OUTCOME(put, Status::Ok);
    CHECK_EQ(numberOf(get), 2);
}

TEST(a_put_that_times_out_or_is_cancelled_adds_nothing) {
    const SequentialSpace space(1);
    space.put(1);
    CHECK_STATUS(space.putFor(0ms, 2), Status::Timeout);
    CHECK_STATUS(space.putFor(1ms, 3), Status::Timeout);
    CHECK_OUTCOME(space.putAsyncFor(1ms, 4), Status::Timeout);
    CHECK(space.putAsync(5).cancel());
    space.get(1);
    CHECK_EQ(space.size(), 0);
}

TEST(closing_fails_every_wait_and_leaves_what_is_stored) {
    const SequentialSpace space(2);
    space.put(1);
    space.put(2);
    const auto get = space.getAsync(0), query = space.queryAsync(0);
    const auto put = space.putAsync(3);
    BlockedCall blockedPut([&] { return space.putFor(patience, 4); });
    BlockedCall blockedGet([&] { return statusOf([&] { space.get(0); }); });
    space.close();
    space.close();
    CHECK_OUTCOME(get, Status::Closed);
    CHECK_OUTCOME(query, Status::Closed);
    CHECK_OUTCOME(put, Status::Closed);
    CHECK_STATUS(blockedPut.finish(), Status::Closed);
    CHECK_STATUS(blockedGet.finish(), Status::Closed);

    CHECK_EQ(numberOf(space.get(anyField)), 1);
    CHECK_EQ(numberOf(space.getAsync(anyField)), 2);
    CHECK(!space.getp(anyField));
    CHECK_THROWS(Status::Closed, space.getFor(1h, anyField));
    CHECK_THROWS(Status::Closed, space.query(anyField));
    CHECK_OUTCOME(space.getAsync(anyField), Status::Closed);
    CHECK_OUTCOME(space.putAsync(5), Status::Closed);
}

TEST(a_refused_put_is_logged) {
    const Journal log = captureLog();
    const SequentialSpace space;
    space.close();
    CHECK_STATUS(space.put(1), Status::Closed);
    log.waitFor("the space is closed");
}

TEST(waits_that_outlive_their_space_fail_with_closed) {
    std::optional<SequentialSpace> space(1);
    space->put(1);
    const auto get = space->getAsync(0);
    const auto put = space->putAsync(2);
    space.reset();
    CHECK_OUTCOME(get, Status::Closed);
    CHECK_OUTCOME(put, Status::Closed);
}

TEST(killing_an_actor_ends_its_get_and_its_put) {
    const SequentialSpace space(1);
    space.put(1);
    const auto getter = spawn(), putter = spawn();
    blockOn(getter, [&] { CHECK_THROWS(Status::Closed, space.get(2)); });
    blockOn(putter, [&] { CHECK_STATUS(space.putFor(patience, 3), Status::Closed); });
    whenAll(kill(getter), kill(putter)).get(patience);
    space.get(1);
    space.put(2);
    CHECK_TEXT(numbersOf(space.getAll(anyField)), "2");
}

TEST(a_blocked_actor_does_not_hold_up_its_scheduler) {
    const SequentialSpace space;
    const Executor one = workers(1);
    const auto got = blockOn(spawn("", {one}), [&] { space.get(1); });
    spawn("", {one})->call([&] { space.put(1); });
    CHECK_OUTCOME(got, Status::Ok);
}

TEST(shutdown_waits_for_a_blocked_actor_until_the_space_is_closed) {
    const SequentialSpace space;
    const auto got = blockOn(spawn(), [&] { space.get(1); });
    CHECK_STATUS(shutdown(1ms), Status::Timeout);
    space.close();
    CHECK_OK(shutdown(patience));
    CHECK_OUTCOME(got, Status::Closed);
}
