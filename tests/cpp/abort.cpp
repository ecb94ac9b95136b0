// Abort fails one call, and spares its actor.
#include "typed_support.hpp"

using namespace typed;

namespace {

class Strict : public OpenActor {
public:
    explicit Strict(Journal caught = {})
        : OpenActor("strict", {{}, 0, OnError::Stop}), _caught(std::move(caught)) {}

private:
    void caughtException(const std::exception& exception) override {
        CHECK(dynamic_cast<const std::range_error*>(&exception));
        _caught.add(exception.what());
    }

    Journal _caught;
};

void refuse() {
    throw Abort(std::range_error("too far"));
}

} // namespace

TEST(the_caller_gets_the_original_and_the_actor_goes_on) {
    const Journal log = captureLog();
    const auto actor = makeRetained<Strict>();
    actor->expose("refuse", [] { refuse(); });
    checkThrown<std::range_error>("too far", [&] { actor->ask(refuse).get(patience); });
    checkThrown<std::range_error>("too far", [&] { ActorRef(actor).ask("refuse").get(patience); });

    const Supervisor supervisor;
    const auto clerk = supervisor.supervise<Clerk>(Journal(), Tally());
    checkThrown<std::range_error>("too far", [&] { clerk.ask(&Clerk::run, "", refuse).get(); });
    CHECK_EQ(clerk.ask(&Clerk::number).get(patience), 0);
    CHECK(isAlive(actor));
    CHECK_TEXT(log.text(), "");
}

TEST(in_a_tell_it_goes_to_the_hook) {
    const Journal caught;
    const auto actor = makeRetained<Strict>(caught);
    actor->enqueue(refuse);
    actor->enqueue([] { return delay(1ms).then(refuse); });
    caught.waitFor("too far, too far");
    actor->waitTillCaughtUp();
    CHECK(isAlive(actor));
}

TEST(the_exception_that_is_being_handled_keeps_its_class) {
    const auto actor = makeRetained<Strict>();
    const auto passOn = [](bool isByPointer) {
        try {
            throw std::range_error("too far");
        } catch (const std::exception& exception) {
            throw isByPointer ? Abort(std::current_exception()) : Abort(exception);
        }
    };
    for (const bool isByPointer : {false, true})
        checkThrown<std::range_error>("too far", [&] { actor->ask(passOn, isByPointer).get(); });
    CHECK_THROWS(Status::InvalidArgument,
                 actor->ask([] { throw Abort(std::exception_ptr()); }).get());
    CHECK_THROWS(Status::NotFound,
                 actor->ask([] { throw Abort(Error(Status::NotFound, "no key")); }).get());
    CHECK(isAlive(actor));
    checkThrown<Abort>("too far", refuse);
}

TEST(it_spares_only_the_actor_that_threw_it) {
    const Journal log = captureLog();
    const auto inner = makeRetained<Strict>();
    const auto waits = makeRetained<Strict>(), returns = makeRetained<Strict>();
    const auto wait = [inner] { inner->ask(refuse).get(); };
    const auto pass = [inner] { return inner->ask(refuse); };
    checkThrown<std::range_error>("too far", [&] { waits->ask(wait).get(patience); });
    checkThrown<std::range_error>("too far", [&] { returns->ask(pass).get(patience); });
    CHECK_EVENTUALLY(!isAlive(waits) && !isAlive(returns));
    CHECK(isAlive(inner));
}

TEST(a_failed_future_spares_each_call_that_returns_it) {
    const auto actor = makeRetained<Strict>();
    const Promise<void> loading;
    const auto load = [loading] { return loading.future(); };
    const auto first = actor->ask(load), second = actor->ask(load);
    actor->waitTillCaughtUp();
    loading.setException(Abort(std::range_error("too far")));
    for (const auto& answer : {first, second, actor->ask(load)})
        checkThrown<std::range_error>("too far", [&] { answer.get(patience); });
    actor->waitTillCaughtUp();
    CHECK(isAlive(actor));
}

TEST(a_task_fails_with_the_original) {
    ThreadPool pool;
    checkThrown<std::range_error>("too far", [&] { pool.submit(refuse).get(patience); });
}
