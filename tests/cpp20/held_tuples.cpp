// A call that holds a tuple loses it to no cancel, whatever it then waits for.
#include "../cpp/waiting_support.hpp"

#include <actorrt/coroutine.hpp>

using namespace actorrt;

namespace {

Future<void> awaitBoth(Future<void> first, Future<void> second) {
    co_await first;
    co_await second;
}

} // namespace

TEST(a_tuple_is_held_until_its_put_has_found_room) {
    const SequentialSpace in, out(1);
    const auto actor = spawn();
    const Promise<void> resting;
    CHECK_OK(in.put("job"));
    CHECK_OK(out.put("earlier"));
    const auto call = actor->ask([&]() -> Future<void> {
        co_await in.getAsync("job");
        co_await out.putAsync("done");
        co_await resting.future();
    });
    actor->call(doNothing);
    CHECK(!call.cancel());
    out.getAsync("earlier").get(patience);
    out.getAsync("done").get(patience);
    actor->call(doNothing);
    CHECK(call.cancel());
}

TEST(a_tuple_is_still_held_after_a_put_that_failed) {
    const SequentialSpace in, out(1);
    const auto actor = spawn();
    const Promise<void> pause;
    CHECK_OK(in.put("job"));
    CHECK_OK(out.put("earlier"));
    const auto call = actor->ask([&]() -> Future<void> {
        co_await in.getAsync("job");
        CHECK_STATUS(out.putFor(0s, "done"), Status::Timeout);
        co_await pause.future();
    });
    actor->call(doNothing);
    CHECK(!call.cancel());
    pause.setValue();
    CHECK_OUTCOME(call, Status::Ok);
}

TEST(a_withdrawal_that_is_put_off_spares_the_helpers_of_the_call_that_holds) {
    const SequentialSpace space;
    const auto actor = spawn();
    const Promise<void> first, second;
    CHECK_OK(space.put("job"));
    const auto call = actor->ask([&]() -> Future<Tuple> {
        const Tuple job = co_await space.getAsync("job");
        co_await awaitBoth(first.future(), second.future());
        co_return job;
    });
    actor->call(doNothing);
    bool isWithdrawn = true;
    CHECK_OK(actorrt_future_try_withdraw(call.handle(), &isWithdrawn));
    CHECK(!isWithdrawn);
    first.setValue();
    actor->call(doNothing);
    second.setValue();
    CHECK_OUTCOME(call, Status::Ok);
}

TEST(those_helpers_still_take_nothing) {
    const SequentialSpace space;
    const auto actor = spawn();
    const Promise<void> go;
    CHECK_OK(space.put("job"));
    CHECK_OK(space.put("other"));
    const auto helper = [&]() -> Future<void> {
        co_await go.future();
        co_await space.getAsync("other");
    };
    const auto call = actor->ask([&]() -> Future<void> {
        co_await space.getAsync("job");
        co_await helper();
    });
    actor->call(doNothing);
    CHECK_OK(actorrt_future_withdraw(call.handle()));
    go.setValue();
    CHECK_OUTCOME(call, Status::Cancelled);
    CHECK_EQ(space.size(), 1);
}

TEST(a_tuple_is_still_held_during_a_query) {
    const SequentialSpace space;
    const auto actor = spawn();
    CHECK_OK(space.put("job"));
    const auto call = actor->ask([&]() -> Future<void> {
        co_await space.getAsync("job");
        co_await space.queryAsync("settings");
    });
    CHECK_EVENTUALLY((actor->call(doNothing), space.size() == 0));
    CHECK(!call.cancel());
    CHECK_OK(space.put("settings"));
    CHECK_OUTCOME(call, Status::Ok);
}
