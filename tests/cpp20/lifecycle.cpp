// Coroutines as exposed methods and exit handlers, and what the end of an actor does to them.
#include "support.hpp"

#include <actorrt/coroutine.hpp>

#include <stdexcept>

using namespace actorrt;

namespace {

class Waiter : public OpenActor {
public:
    Waiter(const Journal& journal, const Future<void>& signal)
        : OpenActor("waiter", {{}, 0, OnError::Stop, false, 1ms}), _journal(journal),
          _signal(signal) {
        expose("join", &Waiter::join);
        expose("crash", &Waiter::crash);
    }

    Future<void> mourn(const Exit& exit) {
        co_await _signal;
        _journal.add("mourned " + exit.name);
    }

private:
    Future<std::string> join(const std::string& copied, std::string_view viewed) {
        try {
            co_await _signal;
        } catch (const Error& error) {
            _journal.add(statusName(error.status()));
            throw;
        }
        co_return copied + std::string(viewed);
    }

    Future<void> crash() {
        co_await delay(1ms);
        throw std::domain_error("late");
    }

    void onStop() override { _journal.add("stopped"); }

    Journal _journal;
    Future<void> _signal;
};

struct Scene {
    /// Returns once the call has suspended.
    Future<Value> suspend() const {
        auto call = ActorRef(waiter).ask("join", std::string(40, 'a'), std::string(40, 'b'));
        waiter->waitTillCaughtUp();
        CHECK(!call.ready());
        return call;
    }

    Journal log = captureLog();
    Journal journal;
    Promise<void> signal;
    Retained<Waiter> waiter = makeRetained<Waiter>(journal, signal.future());
};

} // namespace

TEST(an_exposed_coroutine_keeps_its_arguments_while_it_is_suspended) {
    const Scene scene;
    const auto call = scene.suspend();
    scene.signal.setValue();
    CHECK(call.get(patience) == std::string(40, 'a') + std::string(40, 'b'));
}

TEST(stop_resumes_a_coroutine_with_closed_and_that_is_no_crash) {
    const Scene scene;
    const auto call = scene.suspend();
    CHECK_THROWS(Status::Timeout, stop(scene.waiter).get(patience));
    CHECK_TEXT(scene.journal.text(), "Closed, stopped");
    CHECK_THROWS(Status::Closed, call.get(patience));
    monitor(scene.waiter).get(patience);
}

TEST(kill_unwinds_a_coroutine_before_the_stop_hook) {
    const Scene scene;
    const auto call = scene.suspend();
    kill(scene.waiter).get(patience);
    CHECK_TEXT(scene.journal.text(), "Closed, stopped");
    CHECK_THROWS(Status::Closed, call.get(patience));
}

TEST(a_coroutine_that_throws_after_it_has_suspended_crashes_its_actor) {
    const Scene scene;
    const auto bystander = scene.suspend();
    CHECK_OK(ActorRef(scene.waiter).tell("crash"));
    CHECK_THROWS(Status::Closed, bystander.get(patience));
    try {
        monitor(scene.waiter).get(patience);
        FAIL("the exit was normal");
    } catch (const std::domain_error&) {
    }
}

TEST(an_exit_handler_can_suspend) {
    const Scene scene;
    const auto target = spawn("a target whose name is too long for a short string");
    monitor(scene.waiter, target, &Waiter::mourn);
    stop(target).get(patience);
    scene.waiter->waitTillCaughtUp();
    scene.signal.setValue();
    scene.journal.waitFor("mourned " + target->actorName());
}
