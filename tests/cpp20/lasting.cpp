// What a coroutine is given lasts until it ends, and coroutines that meet constructors.
#include "support.hpp"

#include <actorrt/compat/qb.hpp>
#include <actorrt/coroutine.hpp>

#include <span>

using namespace actorrt;

namespace {

/// Too long to lie inside a std::string.
const std::string first(100, 'a'), second(100, 'b');

/// Holds coroutines until the stack and the buffers that they came from have been reused.
struct Gate {
    Future<void> pass() const { return arrivals.add(), opened.future(); }

    Tally arrivals;
    Promise<void> opened;
};

struct Reader : OpenActor {
    Future<std::string> read(const std::string_view& text) {
        co_await gate.pass();
        co_return std::string(text);
    }

    Gate gate;
};

void checkBoth(const Gate& gate, const Future<std::string>& a, const Future<std::string>& b) {
    gate.arrivals.waitFor(2);
    gate.opened.setValue();
    CHECK_TEXT(a.get(), first);
    CHECK_TEXT(b.get(), second);
}

/// Sends two frames, each by a read of its own, to a handler that suspends on `gate`.
void feed(int descriptor, const Gate& gate, const std::function<void()>& run) {
    long sent = 0;
    for (const std::string& frame : {first, second}) {
        CHECK_EQ(write(descriptor, frame.data(), frame.size()), frame.size());
        ++sent;
        CHECK_EVENTUALLY((run(), gate.arrivals == sent));
    }
    gate.opened.setValue();
    close(descriptor);
}

template <class Text>
void checkFrames(const EventLoop& loop, const std::function<void()>& run) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    const Gate gate;
    const Journal journal;
    const Stream stream = loop.adopt(ends[0]);
    stream.onFrame([gate, journal](Text frame) -> Future<void> {
        co_await gate.pass();
        journal.add(std::string(frame));
    });
    feed(ends[1], gate, run);
    journal.waitFor(first);
    journal.waitFor(second);
    stream.abort();
}

} // namespace

TEST(a_reference_to_a_view_lasts) {
    const auto reader = makeRetained<Reader>();
    const auto a = reader->ask(&Reader::read, std::string(first));
    checkBoth(reader->gate, a, reader->ask(&Reader::read, std::string(second)));
}

TEST(a_reference_to_a_view_lasts_in_a_block_and_in_a_then) {
    const auto reader = makeRetained<Reader>();
    const auto block =
        reader->makeBlock([&](const std::string_view& text) { return reader->read(text); });
    std::string passing = first;
    const auto a = block(passing);
    passing = second;
    const Promise<std::string> text;
    text.setValue(second);
    checkBoth(reader->gate, a, text.future().then(reader, &Reader::read));
}

TEST(the_arguments_of_a_method_that_a_pool_runs_last) {
    const auto reader = makeRetained<Reader>();
    ThreadPool pool;
    const auto a = pool.submit(&Reader::read, reader, std::string(first).c_str());
    checkBoth(reader->gate, a, pool.submit(&Reader::read, reader, std::string(second).c_str()));
}

TEST(a_constant_span_is_copied_and_another_is_shared) {
    const auto actor = spawn();
    std::vector<int> numbers{1, 2, 3};
    const Latch gate = actor->hold();
    const auto last = [](const std::span<const int>& items) -> Future<int> {
        co_await delay(0s);
        co_return items.back();
    };
    const auto copied = actor->ask(last, numbers);
    const auto fixed = actor->ask([](std::span<const int, 2> items) { return items[0]; },
                                  std::span(numbers).first<2>());
    actor->enqueue([](std::span<int> items) { items[1] = 5; }, std::span(numbers));
    numbers.assign(3, 0);
    gate.open();
    CHECK_EQ(copied.get(), 3);
    CHECK_EQ(fixed.get(), 1);
    actor->waitTillCaughtUp();
    CHECK_EQ(numbers[1], 5);
}

TEST(an_optional_view_is_copied) {
    const auto actor = spawn();
    std::string text = first;
    const Latch gate = actor->hold();
    const auto seen =
        actor->ask([](std::optional<std::string_view> it) { return std::string(*it); }, text);
    text = second;
    gate.open();
    CHECK_TEXT(seen.get(), first);
}

TEST(each_run_of_a_repeating_call_keeps_its_own_copy) {
    const auto actor = spawn();
    const Gate gate;
    const Token token = makeToken();
    const auto hold = [gate](Token&& /*copy*/) -> Future<void> { co_await gate.pass(); };
    const Timer timer = actor->enqueueEvery(1ms, hold, token);
    gate.arrivals.waitFor(3);
    timer.cancel();
    CHECK_GE(token.use_count(), 4);
    gate.opened.setValue();
    CHECK_EVENTUALLY(isReturned(token));
}

TEST(a_processor_keeps_its_captures_when_its_batcher_goes) {
    const auto actor = spawn();
    const Gate gate;
    const Token token = makeToken();
    std::optional<Batcher<int>> batcher;
    batcher.emplace(actor, [&batcher, gate, token]() -> Future<void> {
        batcher->pop();
        co_await gate.pass();
    });
    batcher->push(1);
    gate.arrivals.waitFor(1);
    actor->call([&] { batcher.reset(); });
    CHECK(!isReturned(token));
    gate.opened.setValue();
    CHECK_EVENTUALLY(isReturned(token));
}

TEST(a_frame_lasts_on_an_actors_loop) {
    const auto actor = spawn();
    checkFrames<std::string_view>(EventLoop::of(actor), doNothing);
    checkFrames<const std::string&>(EventLoop::of(actor), doNothing);
}

TEST(a_frame_lasts_on_a_threads_loop) {
    const auto& loop = EventLoop::current();
    checkFrames<const std::string_view&>(loop, [&] { loop.poll(); });
    loop.close();
}

TEST(a_frame_lasts_for_a_qb_handler) {
    struct Session : qb::io::async::io<Session> {
        Future<void> on(qb::io::async::event::frame& frame) {
            co_await gate.pass();
            journal.add(std::string(frame.bytes));
        }
        Gate gate;
        Journal journal;
    };
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    Session session;
    session.start(ends[0]);
    feed(ends[1], session.gate, [] { EventLoop::current().poll(); });
    session.journal.waitFor(first);
    session.journal.waitFor(second);
    EventLoop::current().close();
}

TEST(a_datagram_and_its_sender_last) {
    const auto actor = spawn();
    const Gate gate;
    const Journal journal;
    const auto note = [=](std::string_view bytes, const Address& sender) -> Future<void> {
        co_await gate.pass();
        journal.add(sender.host + ' ' + std::string(bytes));
    };
    const UdpSocket socket = EventLoop::of(actor).bindUdp("127.0.0.1", 0, note);
    CHECK_OK(socket.sendTo(socket.address(), first));
    CHECK_OK(socket.sendTo(socket.address(), second));
    gate.arrivals.waitFor(2);
    gate.opened.setValue();
    journal.waitFor("127.0.0.1 " + first);
    journal.waitFor("127.0.0.1 " + second);
}

TEST(a_coroutine_that_a_constructor_calls_resumes_as_its_actor) {
    struct Loader : Actor {
        Future<bool> load() {
            co_await delay(1ms);
            co_return currentActor() == this;
        }
        Future<bool> loaded = load();
    };
    const auto check = [] {
        const Retained<Loader> byNew = new Loader;
        CHECK(byNew->loaded.get());
        CHECK(makeRetained<Loader>()->loaded.get());
    };
    check();
    spawn()->call(check);
}

TEST(a_coroutine_may_await_an_actor_in_the_expression_that_makes_it) {
    const Journal log = captureLog();
    const auto run = []() -> Future<Actor*> {
        for (int i = 0; i < 100; ++i)
            co_await (new OpenActor)->ask(doNothing);
        co_return Actor::currentActor();
    };
    CHECK(run().get() == nullptr);
    const auto actor = spawn();
    CHECK(actor->ask(run).get() == actor);
    CHECK_TEXT(log.text(), "");
}
