// A cancel reaches through nested calls, and is true only if none of them can use anything up.
#include "../cpp/space_support.hpp"

#include <actorrt/coroutine.hpp>

#include <random>

using namespace actorrt;

namespace {

/// Waits for something to use up, and gives its number.
using Take = std::function<Future<int>()>;
/// Waits for a Take in some roundabout way.
using Route = std::function<Future<int>(Take)>;

Future<int> nextJob(Space space) {
    co_return numberOf(co_await space.getAsync(formal<int>));
}

Future<int> nested(Take take, int depth) {
    Future<int> inner = depth == 0 ? take() : nested(take, depth - 1);
    co_return co_await inner;
}

Future<int> afterAPause(Take take) {
    co_await delay(0s);
    co_return co_await take();
}

Future<int> throughWhenAll(Take take) {
    const auto [first, none] = co_await whenAll(take(), delay(0s));
    co_return first;
}

Future<int> throughWhenAny(Take take) {
    const Future<int> taken = take();
    co_await whenAny(taken, delay(1h));
    co_return taken.get();
}

int same(int number) {
    return number;
}

Retained<OpenActor> spawnTaker() {
    auto actor = spawn();
    actor->expose("take", [](const Value& take) { return take.asOpaque<Take>()(); });
    return actor;
}

struct Routes {
    Retained<OpenActor> near = spawn(), far = spawn();
    ThreadPool pool;
    Supervisor supervisor;
    ActorRef supervised = supervisor.supervise(spawnTaker);
    std::vector<Route> all{
        [this](const Take& take) { return near->ask(nested, take, 2); },
        [this](const Take& take) { return near->ask(afterAPause, take); },
        [this](const Take& take) { return near->ask(throughWhenAll, take).then(same); },
        [this](const Take& take) { return near->ask(throughWhenAny, take); },
        [this](const Take& take) {
            return near->ask(nested, Take([this, take] { return far->ask(take); }), 0);
        },
        [this](const Take& take) {
            return supervised.ask("take", Value::opaque(take)).then([](const Value& number) {
                return number.as<int>();
            });
        },
// Outside an actor, the code of later compilers races with itself on a coroutine's frame.
#if __GNUC__ < 15
        [](const Take& take) { return nested(take, 3); },
        [](const Take& take) { return take().then(same).then(same); },
        afterAPause,
        throughWhenAll,
        throughWhenAny,
        [this](const Take& take) { return pool.submit(nested, take, 1).then(same); },
        [this](const Take& take) {
            return nested([this, take] { return pool.submit(afterAPause, take); }, 0);
        },
#endif
    };
};

/// Starts `route`, and cancels it once it waits for `take`.
void cancelWhenWaiting(const Routes& routes, const Route& route, const Take& take) {
    const Latch isAsked;
    const Future<int> call = route([take, isAsked] {
        Future<int> taken = take();
        isAsked.open();
        return taken;
    });
    isAsked.wait();
    // A cancel finds a task's coroutine only once the task has returned its future.
    CHECK(routes.pool.wait(patience));
    CHECK_EVENTUALLY(call.cancel());
    CHECK_OUTCOME(call, Status::Cancelled);
}

} // namespace

TEST(a_cancel_reaches_a_get_by_any_route) {
    const Journal log = captureLog();
    const Routes routes;
    for (const Route& route : routes.all) {
        const SequentialSpace space;
        cancelWhenWaiting(routes, route, [space] { return nextJob(space); });
        CHECK_OK(space.put(7));
        CHECK_EQ(space.size(), 1);
    }
    CHECK_TEXT(log.text(), "");
}

TEST(a_cancel_reaches_a_condition_by_any_route) {
    const Routes routes;
    for (const Route& route : routes.all) {
        const Condition condition;
        cancelWhenWaiting(routes, route,
                          [condition] { return condition.wait().then([] { return 1; }); });
        CHECK(!condition.signal());
    }
}

TEST(a_cancel_reaches_a_nested_receive) {
    const auto actor = spawn();
    const Take take = []() -> Future<int> { co_return (co_await receiveAsync()).as<int>(); };
    const auto call = actor->ask(nested, take, 3);
    const Latch gate = actor->hold();
    CHECK_OK(send(actor, 7));
    CHECK(call.cancel());
    gate.open();
    CHECK_EQ(actor->ask(take).get(patience), 7);
}

TEST(a_cancel_fails_while_a_tuple_is_on_its_way_up) {
    const SequentialSpace space;
    const auto near = spawn(), far = spawn();
    const auto call =
        near->ask([&]() -> Future<int> { co_return co_await far->ask(nextJob, space); });
    const Latch nearGate = near->hold(), farGate = far->hold();
    CHECK_OK(space.put(7));
    CHECK(!call.cancel());
    farGate.open();
    far->call(doNothing);
    CHECK(!call.cancel());
    nearGate.open();
    CHECK_EQ(call.get(patience), 7);
}

TEST(a_running_call_that_has_taken_nothing_is_refused_its_tuple) {
    const SequentialSpace space;
    CHECK_OK(space.put(7));
    const auto actor = spawn("", {{}, 0, OnError::Stop});
    CHECK_OK(send(actor, 7));
    const std::vector<std::function<void()>> takes{
        [&] { space.get(7); },    [&] { space.getp(7); },
        [&] { space.getAll(7); }, [&] { space.getAsync(7).get(); },
        [&] { space.get(8); },    [] { Condition().wait().get(); },
        [] { receive(); },        [] { receiveAsync().get(); },
    };
    for (const auto& take : takes) {
        const Latch entered, gate;
        const auto inner = runOn(actor, [&] {
            entered.open();
            gate.wait();
            take();
        });
        entered.wait();
        CHECK(inner.then(mustNotRun).cancel());
        gate.open();
        CHECK_OUTCOME(inner, Status::Cancelled);
        CHECK_EQ(space.size(), 1);
    }
    actor->call([] { CHECK_EQ(receive(0s).as<int>(), 7); });
}

TEST(a_running_call_that_has_taken_something_keeps_its_caller_from_being_cancelled) {
    const SequentialSpace space;
    CHECK_OK(space.put(7));
    const Latch hasTaken, gate;
    const auto inner = spawn()->ask([&] {
        const int number = numberOf(space.getp(7));
        hasTaken.open();
        gate.wait();
        return number;
    });
    const auto outer = inner.then(same);
    hasTaken.wait();
    CHECK(!outer.cancel());
    gate.open();
    CHECK_EQ(outer.get(patience), 7);
}

TEST(what_a_running_call_has_begun_but_not_yet_awaited_counts_as_its_own) {
    for (const bool isCancelledFirst : {false, true}) {
        const SequentialSpace space;
        const auto far = spawn("", {{}, 0, OnError::Stop});
        const Latch hasBegun, gate;
        Future<int> helper;
        const auto inner = spawn()->ask([&]() -> Future<int> {
            helper = far->ask(nextJob, space);
            hasBegun.open();
            gate.wait();
            co_return co_await helper;
        });
        const auto outer = inner.then(same);
        hasBegun.wait();
        if (isCancelledFirst)
            CHECK(outer.cancel());
        CHECK_OK(space.put(7));
        CHECK(helper.wait(patience));
        CHECK(!outer.cancel());
        gate.open();
        CHECK(inner.wait(patience));
        if (isCancelledFirst)
            CHECK(space.getFor(patience, 7));
        else
            CHECK_EQ(outer.get(patience), 7);
        far->call(doNothing);
    }
}

TEST(a_helper_that_an_earlier_step_left_running_outlives_the_cancel) {
    const SequentialSpace space;
    const auto actor = spawn();
    Future<int> helper;
    const auto call = actor->ask([&]() -> Future<void> {
        helper = nextJob(space);
        co_await delay(1h);
    });
    actor->call(doNothing);
    CHECK(call.cancel());
    CHECK_OK(space.put(7));
    CHECK_EQ(helper.get(patience), 7);
}

TEST(a_call_that_is_blocked_in_a_get_is_reached_through_its_caller) {
    const SequentialSpace space;
    const auto inner = blockOn(spawn(), [&] { space.get(7); });
    CHECK(!inner.cancel());
    CHECK(inner.then(mustNotRun).cancel());
    CHECK_OK(space.put(7));
    CHECK_OUTCOME(inner, Status::Cancelled);
    CHECK_EQ(space.size(), 1);
}

TEST(a_supervised_call_is_reached_like_any_other) {
    const SequentialSpace space;
    const Latch entered, gate;
    const Supervisor supervisor;
    const ActorRef worker = supervisor.supervise([&] {
        auto actor = spawn();
        actor->expose("take", [&] {
            entered.open();
            gate.wait();
            return numberOf(space.get(7));
        });
        return actor;
    });
    const auto running = worker.ask("take"), queued = worker.ask("take");
    entered.wait();
    CHECK(whenAll(running, queued).cancel());
    CHECK_OK(space.put(7));
    gate.open();
    CHECK_OUTCOME(running, Status::Cancelled);
    CHECK_OUTCOME(queued, Status::Cancelled);
    CHECK_EQ(space.size(), 1);
}

TEST(a_coroutine_that_is_running_is_cancelled_where_it_next_suspends) {
    const auto actor = spawn();
    const Latch entered, gate, hasEnded;
    const Promise<void> start, never;
    const auto helper = [&]() -> Future<void> {
        try {
            co_await never.future();
        } catch (const Error&) {
            hasEnded.open();
        }
    };
    const auto call = actor->ask([&]() -> Future<void> {
        co_await start.future();
        entered.open();
        gate.wait();
        co_await helper();
        mustNotRun();
    });
    actor->call(doNothing);
    start.setValue();
    entered.wait();
    CHECK(call.cancel());
    gate.open();
    hasEnded.wait();
}

TEST(a_worker_keeps_the_jobs_that_it_has_done_and_may_take_a_lock_to_clean_up) {
    const SequentialSpace space;
    CHECK_OK(space.put("lock"));
    const auto actor = spawn();
    const Tally done;
    const auto call = actor->ask([&]() -> Future<void> {
        try {
            for (;;)
                done.add(co_await nextJob(space));
        } catch (const Error&) {
            done.add(space.getp("lock") ? 100 : 0);
        }
    });
    for (int job = 1; job <= 3; ++job)
        CHECK_OK(space.put(job));
    done.waitFor(6);
    actor->call(doNothing);
    CHECK(call.cancel());
    done.waitFor(106);
    CHECK_EQ(space.size(), 0);
}

TEST(a_get_that_timed_out_just_before_the_cancel_is_not_logged) {
    const Journal log = captureLog();
    const SequentialSpace space;
    const auto actor = spawn();
    Future<void> call;
    actor->call([&] {
        const auto get = space.getAsyncFor(1ms, 7);
        call = get.then([](const Tuple&) { mustNotRun(); });
        CHECK_EVENTUALLY(get.ready());
        CHECK(call.cancel());
    });
    actor->call(doNothing);
    CHECK_TEXT(log.text(), "");
}

TEST(a_helper_that_another_waits_for_goes_on) {
    const SequentialSpace space;
    const Future<int> shared = nextJob(space);
    const auto first = shared.then(same), second = shared.then(same);
    CHECK(first.cancel());
    CHECK_OK(space.put(7));
    CHECK_EQ(second.get(patience), 7);

    // Both of its readers are within this one's reach.
    const Future<int> twice = nextJob(space);
    CHECK(whenAll(twice.then(same), twice.then(same)).cancel());
    CHECK_OUTCOME(twice, Status::Cancelled);
}

TEST(a_when_all_with_a_helper_that_has_its_tuple_cannot_be_cancelled) {
    for (const bool isStocked : {false, true}) {
        const SequentialSpace space;
        if (isStocked)
            CHECK_OK(space.put(1));
        const Future<int> first = nextJob(space);
        const auto both = whenAll(first, nextJob(space));
        if (!isStocked)
            CHECK_OK(space.put(1));
        CHECK(first.wait(patience));
        CHECK(!both.cancel());
        CHECK_OK(space.put(2));
        CHECK(both.get(patience) == std::tuple(1, 2));
    }

    const SequentialSpace space;
    const auto tookNothing = spawn()->ask(doNothing);
    CHECK(tookNothing.wait(patience));
    CHECK(whenAll(tookNothing, nextJob(space)).cancel());
}

TEST(a_signal_or_a_value_that_a_combiner_passed_over_goes_back) {
    const Condition condition;
    const auto passesOn = [&](const std::function<void(const Future<void>&)>& use) {
        Future<void> first = condition.wait();
        const Future<void> second = condition.wait();
        use(first);
        first = {};
        return second.ready();
    };
    CHECK(passesOn([&](const auto& first) {
        const auto all = whenAll(first, delay(1h));
        condition.signal();
        CHECK(all.cancel());
    }));
    CHECK(passesOn([&](const auto& first) {
        CHECK_EQ(whenAny(first, delay(0s)).get(patience), 1);
        condition.signal();
    }));
    CHECK(!passesOn([&](const auto& first) {
        CHECK_EQ(whenAny(first, delay(0s)).get(patience), 1);
        condition.signal();
        CHECK_EQ(whenAny(first, delay(1h)).get(patience), 0);
    }));

    const auto actor = spawn();
    CHECK_OK(send(actor, 7));
    actor->call([] {
        CHECK(whenAll(receiveAsync(), delay(1h)).cancel());
        CHECK_EQ(receive(0s).as<int>(), 7);
    });
}

TEST(what_a_cancelled_call_holds_but_has_not_awaited_goes_back) {
    const SequentialSpace space;
    const Condition condition;
    const auto actor = spawn();
    const auto call = actor->ask([&]() -> Future<void> {
        const auto signal = condition.wait();
        const auto value = receiveAsync();
        co_await delay(0s).then(doNothing);
        const auto tuple = space.getAsync(7);
        space.put("has begun");
        co_await delay(1h);
    });
    space.get("has begun");
    const Future<void> nextInLine = condition.wait();
    CHECK(condition.signal());
    CHECK_OK(send(actor, 7));
    CHECK_OK(space.put(7));
    actor->call(doNothing);
    CHECK(call.cancel());
    nextInLine.get(patience);
    CHECK(space.getFor(patience, 7));
    actor->call([] { CHECK_EQ(receive(0s).as<int>(), 7); });
}

TEST(a_long_chain_of_coroutines_is_cancelled_to_its_end) {
    const SequentialSpace space;
    const auto after = [](Future<int> previous) -> Future<int> { co_return co_await previous; };
    Future<int> last = nextJob(space);
    for (int i = 0; i < MANY(20'000); ++i)
        last = after(last);
    CHECK(last.cancel());
    CHECK_OK(space.put(7));
    CHECK_EQ(space.size(), 1);
}

TEST(a_cancel_that_races_a_put_loses_no_tuple_by_any_route) {
    const Routes routes;
    const auto putter = spawn();
    std::mt19937 random(14);
    for (int round = 0; round < MANY(6000); ++round) {
        const SequentialSpace space;
        const auto put = putter->ask([space] { space.put(7); });
        if (random() % 4 == 0)
            put.get(patience);
        const Future<int> call =
            routes.all[random() % routes.all.size()]([space] { return nextJob(space); });
        for (auto pause = random() % 2000; pause > 0 && !call.ready();)
            --pause;
        if (call.cancel()) {
            put.get(patience);
            CHECK(space.getFor(patience, 7));
        } else {
            CHECK_EQ(call.get(patience), 7);
        }
        CHECK_EQ(space.size(), 0);
    }
}

TEST(a_cancel_that_races_a_signal_loses_none_by_any_route) {
    const Routes routes;
    const auto signaller = spawn();
    std::mt19937 random(14);
    for (int round = 0; round < MANY(3000); ++round) {
        const Condition condition;
        const Latch isInLine;
        const Future<int> call = routes.all[random() % routes.all.size()]([condition, isInLine] {
            Future<int> woken = condition.wait().then([] { return 7; });
            isInLine.open();
            return woken;
        });
        while (!isInLine.isOpen())
            std::this_thread::yield();
        const Future<void> second = condition.wait();
        const auto signalled = signaller->ask([condition] { condition.signal(); });
        for (auto pause = random() % 2000; pause > 0 && !call.ready();)
            --pause;
        const bool isCancelled = call.cancel();
        signalled.get(patience);
        if (isCancelled)
            second.get(patience);
        else
            CHECK(call.get(patience) == 7 && !second.ready());
    }
}

TEST(an_idle_worker_does_not_make_a_busy_one_cancellable) {
    const Simulation simulation(1);
    const SequentialSpace space;
    const auto work = [&]() -> Future<void> {
        for (;;) {
            co_await space.getAsync("job");
            co_await delay(10s);
            co_await space.putAsync("done");
        }
    };
    CHECK_OK(space.put("job"));
    const auto both = whenAll(spawn()->ask(work), spawn()->ask(work));
    delay(1s).get();
    CHECK(!both.cancel());
    delay(20s).get();
    CHECK(both.cancel());
    CHECK_EQ(space.size(), 1U);
}

TEST(a_promise_that_two_actors_share_wakes_the_one_that_still_waits) {
    const Promise<void> soon, never;
    const detail::Channel result;
    const auto first = spawn(), second = spawn();
    std::atomic<int> runs{0};
    const auto continueAs = [&](const auto& actor, const Promise<void>& awaited) {
        const auto count = [](void* data, actorrt_value*, actorrt_error*) {
            ++*static_cast<std::atomic<int>*>(data);
        };
        CHECK(actorrt_future_then_as(awaited.future().handle(), actor->actorHandle(),
                                     result.promise.get(), count, &runs, nullptr) == ACTORRT_OK);
    };
    continueAs(first, soon);
    continueAs(second, never);
    soon.setValue();
    CHECK_EVENTUALLY(runs == 1);
    CHECK(result.set(nullptr, nullptr));
    CHECK_EVENTUALLY(runs == 2);
}
