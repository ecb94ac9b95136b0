// Coroutines and pools.
#include "cpp/pool_support.hpp"

#include <actorrt/coroutine.hpp>

#include <stdexcept>

using namespace actorrt;

namespace {

struct Client : OpenActor {
    Future<int> offload(ThreadPool* pool, std::function<int()> work) {
        const int result = co_await pool->submit(work);
        CHECK(currentActor() == this);
        co_return result + 1;
    }
};

Future<int> descend(ThreadPool* pool, int depth) {
    if (depth == 0)
        co_return 0;
    const int below = co_await pool->submit(descend, pool, depth - 1);
    co_return below + 1;
}

Future<std::string> echo(const std::string& text, const Token& /*token*/, Future<void> gate) {
    co_await gate;
    co_return text;
}

Future<void> failLater() {
    co_await delay(1ms);
    throw std::runtime_error("too late");
}

} // namespace

TEST(an_actor_takes_messages_while_it_awaits_the_pool) {
    ThreadPool pool(oneThread());
    const auto client = makeRetained<Client>();
    const Latch gate;
    const auto result = client->ask(&Client::offload, &pool, [gate] { return gate.wait(), 41; });
    client->call([&] { gate.open(); });
    CHECK_EQ(result.get(patience), 42);
}

TEST(an_exception_or_a_refusal_reaches_the_actor_that_awaits) {
    ThreadPool pool(oneThread());
    const auto client = makeRetained<Client>();
    const std::function<int()> fail = []() -> int { throw Oops(6); };
    CHECK_EQ(oopsOf(client->ask(&Client::offload, &pool, fail)), 6);
    pool.stop();
    CHECK_OUTCOME(client->ask(&Client::offload, &pool, fail), Status::Closed);
}

TEST(coroutines_await_subtasks_20_deep_on_one_thread) {
    ThreadPool pool(oneThread(1));
    CHECK_EQ(pool.submit(descend, &pool, 20).get(patience), 20);
    CHECK_EQ(pool.threadCount(), 1);
}

TEST(a_suspended_task_keeps_its_arguments_but_not_the_pool) {
    const Token token = makeToken();
    const Promise<void> gate;
    const std::string text(100, 'x');
    const auto result = ThreadPool().submit(echo, text, token, gate.future());
    CHECK(!result.ready() && !isReturned(token));
    gate.setValue();
    CHECK_TEXT(result.get(patience), text);
    CHECK_EVENTUALLY(isReturned(token));
}

TEST(cancelling_a_suspended_task_ends_its_coroutine) {
    const Token token = makeToken();
    const Promise<void> gate;
    const auto result = ThreadPool().submit(echo, std::string(), token, gate.future());
    CHECK(result.cancel());
    CHECK_OUTCOME(result, Status::Cancelled);
    CHECK_EVENTUALLY(isReturned(token));
}

TEST(the_late_failure_of_a_posted_coroutine_is_logged) {
    const Journal log = captureLog();
    CHECK_OK(ThreadPool().post(failLater));
    log.waitFor("too late");
}
