// What an actor tells about itself, and the helpers on it.
#include "support.hpp"

using namespace actorrt;

TEST(an_actor_keeps_a_copy_of_its_name) {
    std::string name = "größe";
    const auto actor = spawn(name);
    name = "other";
    CHECK_TEXT(actor->actorName(), "größe");
    CHECK_TEXT(spawn()->actorName(), "");
}

TEST(a_name_that_is_not_utf8_is_refused) {
    CHECK_THROWS(Status::InvalidArgument, spawn("\xff"));
    CHECK_THROWS(Status::InvalidArgument, new OpenActor("\xff"));
}

TEST(the_base_class_is_an_actor_by_itself) {
    const Retained<Actor> actor = new Actor("plain");
    actor->waitTillCaughtUp();
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(the_current_actor_is_the_one_whose_message_runs) {
    const auto first = spawn(), second = spawn();
    first->call([&] {
        CHECK(Actor::currentActor() == first);
        second->call([&] { CHECK(Actor::currentActor() == second); });
        CHECK(Actor::currentActor() == first);
        std::thread([] { CHECK(!Actor::currentActor()); }).join();
    });
    CHECK(!Actor::currentActor());
}

TEST(an_actor_of_another_language_is_no_current_actor) {
    int context = 0;
    actorrt_actor* foreign = nullptr;
    CHECK_OK(actorrt_actor_create(nullptr, &context, nullptr, &foreign));
    CHECK_OK(actorrt_actor_start(foreign));
    const auto run = [](void* /*data*/, void* /*context*/) { CHECK(!Actor::currentActor()); };
    CHECK_OK(actorrt_actor_enqueue(foreign, ACTORRT_DELIVER_WAIT, run, nullptr, nullptr));
    actorrt_release(foreign);
}

TEST(after_event_follows_every_kind_of_call) {
    struct Housekeeper : OpenActor {
        void afterEvent() override {
            CHECK(currentActor() == this);
            CHECK_EQ(eventCount(), 1);
            journal.add("after");
        }
        void process() { journal.add("batch of " + std::to_string(items.pop().size())); }

        Journal journal;
        Batcher<int> items{this, &Housekeeper::process};
    };
    const auto actor = makeRetained<Housekeeper>();
    const Journal journal = actor->journal;
    const auto settle = [&] { CHECK_EVENTUALLY(actor->eventCount() == 0); };

    actor->enqueue(journal.adding("message"));
    settle();
    actor->enqueueAfter(1ms, journal.adding("timer"));
    settle();
    actor->asynchronize(journal.adding("callback"))();
    settle();
    actor->items.push(1);
    settle();
    CHECK_TEXT(journal.text(), "message, after, timer, after, callback, after, batch of 1, after");
}

TEST(after_event_does_not_follow_a_wait_or_a_cancelled_timer) {
    struct Housekeeper : OpenActor {
        void afterEvent() override { ++events; }
        int events = 0;
    };
    const auto actor = makeRetained<Housekeeper>();
    const Latch gate = actor->hold();
    CHECK(actor->enqueueAfter(0s, mustNotRun).cancel());
    BlockedCall waiter([&] { return actor->waitTillCaughtUp(), Status::Ok; });
    gate.open();
    waiter.finish();
    CHECK_EQ(actor->events, 1);
}

TEST(catching_up_waits_for_all_that_was_queued) {
    const auto actor = spawn();
    int done = 0;
    for (int round = 1; round <= 200; ++round) {
        for (int i = 0; i < 10; ++i)
            actor->enqueue([&] { ++done; });
        actor->waitTillCaughtUp();
        CHECK_EQ(done, 10 * round);
    }
}

TEST(catching_up_ignores_timers) {
    const auto actor = spawn();
    const Timer once = actor->enqueueAfter(1h, mustNotRun);
    const Timer repeating = actor->enqueueEvery(1h, mustNotRun);
    actor->call(doNothing);
    CHECK(once.cancel());
    CHECK(repeating.cancel());
}

TEST(catching_up_ignores_what_is_queued_later) {
    const auto actor = spawn();
    const Latch first = actor->hold(), second;
    BlockedCall waiter([&] { return actor->waitTillCaughtUp(), Status::Ok; });
    actor->enqueue([second] { second.wait(); });
    first.open();
    waiter.finish();
    second.open();
}

TEST(an_actor_that_waits_for_itself_gets_deadlock) {
    const auto actor = spawn();
    actor->call([&] { CHECK_THROWS(Status::Deadlock, actor->waitTillCaughtUp()); });
}

TEST(an_asynchronized_function_runs_on_its_actor_with_copies) {
    const auto actor = spawn();
    const Journal journal;
    const std::function<void(const std::string&, int)> callback =
        actor->asynchronize([&](const std::string& text, int number) {
            CHECK(Actor::currentActor() == actor);
            journal.add(text + std::to_string(number));
        });

    const Latch gate = actor->hold();
    std::string text = "a";
    callback(text, 1);
    text = "b";
    std::thread(callback, text, 2).join();
    CHECK_TEXT(journal.text(), "");
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "a1, b2");
}

TEST(an_asynchronized_function_may_be_generic_mutable_or_move_only) {
    const auto actor = spawn();
    const Journal journal;
    const auto generic = actor->asynchronize([&](auto it) { journal.add(std::to_string(it)); });
    const auto summing = actor->asynchronize(
        [&, sum = 0, step = std::make_unique<int>(10)](std::unique_ptr<int> times) mutable {
            journal.add(std::to_string(sum += *step * *times));
        });
    generic(7);
    summing(std::make_unique<int>(1));
    summing(std::make_unique<int>(2));
    actor->asynchronize(doNothing)();
    actor->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "7, 10, 30");
}

TEST(an_asynchronized_function_keeps_its_actor_alive) {
    const Journal journal;
    const auto callback =
        spawn("kept")->asynchronize([journal] { journal.add(Actor::currentActor()->actorName()); });
    callback();
    journal.waitFor("kept");
}

TEST(statuses_have_the_names_of_their_enumerators) {
    CHECK_TEXT(statusName(Status::Ok), "Ok");
    CHECK_TEXT(statusName(Status::Full), "Full");
    CHECK_TEXT(statusName(Status::AccessDenied), "AccessDenied");
}
