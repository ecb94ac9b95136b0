// Scopes and topics in coroutines.
#include "support.hpp"

#include <actorrt/coroutine.hpp>

using namespace actorrt;

namespace {

using Actors = std::vector<Retained<OpenActor>>;

Future<void> makeInsideAScope(Actors& made, Future<void> pause) {
    Scope scope;
    made.push_back(spawn());
    co_await pause;
    made.push_back(spawn());
    co_await scope.closeAsync();
}

} // namespace

TEST(a_scope_follows_its_coroutine_and_not_the_actor_or_the_caller) {
    const auto owner = spawn();
    Actors inside, outside;
    Promise<void> pause;
    const auto call = owner->ask([&]() -> Future<void> {
        auto nested = makeInsideAScope(inside, pause.future());
        outside.push_back(spawn());
        co_await nested;
        outside.push_back(spawn());
    });
    owner->call([&] { outside.push_back(spawn()); });
    pause.setValue();
    call.get(patience);
    CHECK(inside.size() == 2 && !isAlive(inside[0]) && !isAlive(inside[1]));
    CHECK(outside.size() == 3 && isAlive(outside[0]) && isAlive(outside[1]) && isAlive(outside[2]));
}

TEST(a_scope_follows_a_continuation_to_another_thread) {
    Scope scope;
    const auto made = delay(1ms).then([] { return spawn(); }).get(patience);
    scope.close();
    CHECK(!isAlive(made));
}

TEST(a_section_that_waits_for_input_does_not_hold_a_scope_up) {
    const Journal journal;
    Scope scope;
    const auto actor = spawn();
    const auto waiting = actor->ask([]() -> Future<void> {
        const Exclusive section;
        co_await receiveAsync();
    });
    actor->enqueue(journal.adding("behind"));
    scope.close();
    CHECK_THROWS(Status::Closed, waiting.get(patience));
    CHECK_TEXT(journal.text(), "behind");
}

TEST(a_subscriber_that_suspends_keeps_the_shared_arguments) {
    const Journal journal;
    const Topic<std::string> topic;
    const auto actor = spawn();
    topic.subscribe(actor, [journal](const std::string& text) -> Future<void> {
        co_await delay(1ms);
        journal.add(text);
    });
    const std::string text(100, 'x');
    spawn()->ask([&]() -> Future<void> { co_await topic.publishAsync(text); }).get(patience);
    journal.waitFor(text);
}
