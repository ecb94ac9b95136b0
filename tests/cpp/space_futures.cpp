// A tuple is neither lost nor doubled when its future is combined or passed on.
#include "waiting_support.hpp"

using namespace actorrt;

namespace {

/// A future that `inner` answers.
template <class T>
Future<T> forwarded(const Future<T>& inner) {
    detail::Channel channel;
    detail::check(actorrt_promise_set_future(channel.promise.get(), inner.handle()));
    return Future<T>(std::move(channel.future));
}

Future<void> withoutType(const Future<Tuple>& future) {
    return Future<void>(detail::Handle<actorrt_future>::share(future.handle()));
}

} // namespace

TEST(a_forwarded_get_that_nobody_holds_takes_nothing) {
    const SequentialSpace space;
    forwarded(space.getAsync("a"));
    const auto next = space.getAsync("a");
    CHECK_OK(space.put("a"));
    CHECK(next.get(patience) == Tuple::of("a"));
}

TEST(a_when_all_that_fails_is_cancelled_or_is_dropped_takes_nothing) {
    const SequentialSpace space;
    CHECK_OK(space.put("a"));
    const auto both = [&] { return whenAll(space.getAsync("a"), space.getAsync("b")); };

    const auto timedOut = whenAll(space.getAsync("a"), space.getAsyncFor(1ms, "b"));
    CHECK(outcomeOf(timedOut).status() == Status::Timeout);
    space.query("a");
    CHECK(both().cancel());
    both();
    CHECK_OK(space.put("b"));
    both();
    CHECK_EQ(space.size(), 2);

    both().get();
    CHECK_EQ(space.size(), 0);
}

TEST(an_input_of_a_failed_when_all_can_still_be_read) {
    const SequentialSpace space;
    CHECK_OK(space.put("a"));
    {
        const auto first = space.getAsync("a");
        CHECK(whenAll(first, space.getAsync("b")).cancel());
        first.get();
    }
    CHECK_EQ(space.size(), 0);
}

TEST(a_tuple_that_was_read_through_any_future_is_not_given_back) {
    const SequentialSpace space;
    for (const bool isWaiting : {false, true}) {
        if (!isWaiting)
            CHECK_OK(space.put("a"));
        {
            const auto get = space.getAsync("a");
            const auto read = forwarded(get), unread = forwarded(get);
            if (isWaiting)
                CHECK_OK(space.put("a"));
            read.get();
        }
        CHECK_EQ(space.size(), 0);
    }
}

TEST(cancelling_what_follows_a_waiting_put_withdraws_it) {
    const SequentialSpace space(1);
    CHECK_OK(space.put("first"));
    CHECK(forwarded(space.putAsync("second")).cancel());
    CHECK(space.putAsync("third").then([] {}).cancel());
    space.get("first");
    CHECK_EQ(space.size(), 0);
}

TEST(joins_of_gets_nest_to_any_depth) {
    constexpr int depth = MANY(200'000);
    const SequentialSpace space;
    for (const bool isRead : {false, true}) {
        while (space.size() < depth)
            CHECK_OK(space.put("a"));
        {
            Future<void> all = whenAll(std::vector<Future<void>>());
            for (int i = 0; i < depth; ++i)
                all = whenAll(std::vector{all, withoutType(space.getAsync("a"))});
            if (isRead)
                all.get();
        }
        CHECK_EQ(space.size(), isRead ? 0 : depth);
    }
}
