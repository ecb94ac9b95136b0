// The porting header for qb::io::async.
#include "loop_support.hpp"

#include <actorrt/compat/qb.hpp>

#include <csignal>
#include <fstream>

namespace async = qb::io::async;
namespace event = async::event;

namespace {

int ticks = 0;

void tick() {
    ++ticks;
    async::callback(tick, 0.001);
    if (ticks == 3)
        async::break_parent();
}

struct Idle : async::with_timeout<Idle> {
    using with_timeout::with_timeout;
    void on(event::timer const& /*event*/) { ++timeouts; }
    int timeouts = 0;
};

struct Handler {
    void on(event::io& event) {
        journal.add(event._revents & EV_READ ? "readable" : "writable");
        async::listener::current.unregisterEvent(event._interface);
    }
    void on(event::timer& event) {
        journal.add("timer");
        if (journal.has("timer, timer"))
            event.stop();
    }
    void on(event::signal const& event) { journal.add("signal " + std::to_string(event.signum)); }
    Journal journal;
};

struct Sizes : async::file_watcher<Sizes> {
    void on(event::file const& event) {
        journal.add(std::to_string(event.prev.st_size) + " to " +
                    std::to_string(event.attr.st_size));
    }
    Journal journal;
};

struct Echo : async::io<Echo> {
    void on(event::frame const& event) { publish(event.bytes); }
    void on(event::pending_read&& event) { journal.add("pending " + std::to_string(event.bytes)); }
    void on(event::eof& /*event*/) { journal.add("eof"); }
    void on(event::eos /*event*/) { journal.add("eos"); }
    void on(event::disconnected const& event) { journal.add(event.message); }
    Journal journal;
};

} // namespace

TEST(a_callback_reschedules_itself_until_a_break) {
    async::init();
    async::break_parent();
    async::callback(tick);
    CHECK_EQ(ticks, 0);
    async::run();
    CHECK_EQ(ticks, 3);
    CHECK_EQ(async::run_once(), 1);
    CHECK_EQ(async::run(EVRUN_ONCE), 1);
    CHECK_EQ(ticks, 5);
}

TEST(run_until_goes_on_while_its_flag_is_true) {
    bool plain = true;
    std::atomic<bool> shared{true};
    async::callback(async::break_parent);
    async::callback([&] { plain = false; }, 0.002);
    async::run_until(plain);
    CHECK(!plain);
    new async::Timeout([&] { shared = false; }, 0.001);
    async::run_until(shared);
    CHECK(!shared);
    CHECK_EQ(async::run(EVRUN_NOWAIT), 0);
}

TEST(with_timeout_fires_once_unless_it_is_off_or_gone) {
    Idle fires(0.001), off(0.001), never(0);
    off.setTimeout(0.0);
    std::make_unique<Idle>(0.001)->updateTimeout();
    async::run();
    CHECK(fires.timeouts == 1 && off.timeouts == 0 && never.timeouts == 0);
    never.setTimeout(0.001);
    fires.updateTimeout();
    async::run();
    CHECK(fires.timeouts == 2 && never.timeouts == 1 && never.getTimeout() == 0.001);
}

TEST(registered_events_reach_their_handler) {
    auto& listener = async::listener::current;
    Handler handler;
    const Pipe pipe;
    pipe.out.send("x");
    listener.registerEvent<event::io>(handler, pipe.in, EV_READ).start();
    async::run();
    listener.registerEvent<event::io>(handler).start(pipe.out, EV_WRITE);
    async::run();
    const auto& timer = listener.registerEvent<event::timer>(handler, 0.001, 0.001);
    async::run();
    CHECK(!timer.is_active());
    listener.registerEvent<event::signal>(handler, SIGHUP);
    raise(SIGHUP);
    async::run_once();
    CHECK_TEXT(handler.journal.text(), "readable, writable, timer, timer, signal 1");
    CHECK_EQ(listener.size(), 2);
    listener.clear();
    async::run();
}

TEST(a_file_watcher_has_the_attributes_before_and_after) {
    const TemporaryDirectory directory;
    std::ofstream(directory / "file") << "ab";
    Sizes sizes;
    sizes.start(directory / "file", 0.1);
    std::ofstream(directory / "file", std::ios::app) << "cde";
    async::run_once();
    CHECK_TEXT(sizes.journal.text(), "2 to 5");
    sizes.disconnect();
    async::run();
}

TEST(an_io_component_hears_its_streams_events) {
    Connection connection;
    Echo echo;
    echo.start(connection.stream, Framing::delimiter("\n"));
    connection.peer.send("hi\nx");
    shutdown(connection.peer, SHUT_WR);
    async::run();
    CHECK_TEXT(connection.peer.receive(), "hi");
    CHECK_TEXT(echo.journal.text(), "eos, pending 1, eof, the peer closed the stream");
}

TEST(an_io_component_may_go_before_its_stream) {
    Pipe pipe;
    std::make_unique<Echo>()->start(pipe.in.release());
    async::run();
    pollfd writer{pipe.out, POLLOUT, 0};
    CHECK(poll(&writer, 1, 0) == 1 && writer.revents & POLLERR);
}

TEST(a_timeout_that_is_refused_is_freed_once) {
    spawn()->call([] { CHECK_THROWS(Status::InvalidArgument, new async::Timeout(mustNotRun)); });
}
