// Whatever an actor throws reaches caughtException, and the actor goes on.
#include "support.hpp"

#include <stdexcept>

using namespace actorrt;

namespace {

struct Catcher : OpenActor {
    void caughtException(const std::exception& exception) override {
        CHECK(currentActor() == this);
        journal.add(exception.what());
    }
    Journal journal;
};

auto throwing(const char* what) {
    return [what] { throw std::runtime_error(what); };
}

} // namespace

TEST(an_exception_reaches_the_hook_and_the_actor_goes_on) {
    const auto actor = makeRetained<Catcher>();
    actor->enqueue(throwing("thrown"));
    actor->call(actor->journal.adding("next"));
    CHECK_TEXT(actor->journal.text(), "thrown, next");
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(an_exception_keeps_its_type) {
    struct Sorter : OpenActor {
        void caughtException(const std::exception& exception) override {
            isRangeError = dynamic_cast<const std::range_error*>(&exception) != nullptr;
        }
        bool isRangeError = false;
    };
    const auto actor = makeRetained<Sorter>();
    actor->enqueue([] { throw std::range_error(""); });
    actor->waitTillCaughtUp();
    CHECK(actor->isRangeError);
}

TEST(a_thrown_int_arrives_named_and_can_be_rethrown) {
    struct Rethrower : Catcher {
        void caughtException(const std::exception& exception) override {
            Catcher::caughtException(exception);
            try {
                std::rethrow_exception(std::current_exception());
            } catch (int number) {
                journal.add(std::to_string(number));
            }
        }
    };
    const auto actor = makeRetained<Rethrower>();
    actor->enqueue([] { throw 42; }); // NOLINT(bugprone-std-exception-baseclass)
    actor->call(actor->journal.adding("next"));
    CHECK_CONTAINS(actor->journal.text(), "type int, 42, next");
}

TEST(an_exception_from_after_event_reaches_the_hook) {
    struct Untidy : Catcher {
        void afterEvent() override { throw std::runtime_error("after"); }
    };
    const auto actor = makeRetained<Untidy>();
    actor->enqueue(throwing("thrown"));
    actor->call(actor->journal.adding("next"));
    CHECK_TEXT(actor->journal.text(), "thrown, after, next, after");
}

TEST(exceptions_from_callbacks_timers_and_processors_reach_the_hook) {
    const auto actor = makeRetained<Catcher>();
    actor->asynchronize(throwing("callback"))();
    actor->enqueueAfter(1ms, throwing("timer"));
    actor->journal.waitFor("timer");
    Batcher<int> items(actor, throwing("processor"));
    items.push(1);
    actor->waitTillCaughtUp();
    CHECK_TEXT(actor->journal.text(), "callback, timer, processor");
    CHECK_EQ(items.pop().size(), 1);
}

TEST(a_repeating_call_goes_on_after_it_throws) {
    const auto actor = makeRetained<Catcher>();
    const Timer timer = actor->enqueueEvery(1ms, throwing("beat"));
    actor->journal.waitFor("beat, beat, beat");
    CHECK(timer.cancel());
}

TEST(the_arguments_of_a_call_that_threw_are_destroyed) {
    const auto actor = makeRetained<Catcher>();
    const Token token = makeToken();
    actor->enqueue([](const Token& /*token*/) { throw std::runtime_error(""); }, token);
    actor->waitTillCaughtUp();
    CHECK(isReturned(token));
}

TEST(by_default_an_exception_is_logged_with_the_actors_name) {
    const Journal log = captureLog();
    const auto actor = spawn("clumsy");
    actor->enqueue(throwing("dropped it"));
    actor->waitTillCaughtUp();
    CHECK_CONTAINS(log.text(), "clumsy");
    CHECK_CONTAINS(log.text(), "dropped it");
}

TEST(an_exception_from_the_hook_itself_is_logged) {
    struct Panicky : OpenActor {
        void caughtException(const std::exception& /*exception*/) override {
            throw std::runtime_error("second");
        }
    };
    const Journal log = captureLog();
    const auto actor = makeRetained<Panicky>();
    actor->enqueue(throwing("first"));
    actor->call(doNothing);
    CHECK_CONTAINS(log.text(), "second");
}

TEST(an_exception_from_an_arguments_destructor_is_logged) {
    struct Bomb {
        Bomb(const char* what) : what(what) {}
        // NOLINTNEXTLINE(bugprone-unsafe-to-allow-exceptions)
        ~Bomb() noexcept(false) { throw std::runtime_error(what); }
        const char* what;
    };
    const Journal log = captureLog();
    const auto actor = spawn();
    actor->enqueue([](const Bomb& /*bomb*/) {}, "bang");
    actor->call(doNothing);
    CHECK_CONTAINS(log.text(), "bang");
}

TEST(an_exception_from_on_stop_reaches_the_hook) {
    struct Reluctant : Catcher {
        void onStop() override { throw std::runtime_error("stopping"); }
    };
    const auto actor = makeRetained<Reluctant>();
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(actor->journal.text(), "stopping");
}
