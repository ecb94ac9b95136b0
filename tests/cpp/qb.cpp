// The porting header for qb::io::async.
#include "loop_support.hpp"

#include <actorrt/compat/qb.hpp>

#include <csignal>
#include <fstream>
#include <sstream>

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
    void on(event::signal<> const& event) { journal.add("signal " + std::to_string(event.signum)); }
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

/// Has a callback of each kind that libev takes.
struct Callbacks {
    void onTimer(ev::timer& timer, int events) {
        CHECK_EQ(events, ev::TIMER);
        if (++beats == 3)
            timer.stop();
    }
    void onSignal() { journal.add("signal"); }
    void operator()(ev::stat& watcher, int events) const {
        CHECK_EQ(events, ev::STAT);
        journal.add(std::to_string(watcher.attr.st_size));
    }
    static void onReadable(ev::io& watcher, int events) {
        CHECK_EQ(events, ev::READ);
        static_cast<Callbacks*>(watcher.data)->journal.add("readable");
        delete &watcher;
    }
    int beats = 0;
    Journal journal;
};

class Secretive : public async::io<Secretive> {
public:
    Journal journal;

private:
    friend class async::io<Secretive>;
    friend class async::listener::RegisteredKernelEvent<event::timer, Secretive>;
    void on(event::frame const& event) { journal.add(std::string(event.bytes)); }
    void on(event::timer const& /*event*/) { journal.add("timer"); }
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
    listener.registerEvent<event::signal<>>(handler, SIGHUP);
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
    spawn()->call([] { CHECK_THROWS(Status::InvalidArgument, new async::Timeout(mustNotRun, 1)); });
}

TEST(a_timeout_runs_at_once_with_no_delay_and_never_with_a_negative_one) {
    const Token token = makeToken();
    int calls = 0;
    new async::Timeout([&calls, token] { ++calls; });
    CHECK_EQ(calls, 1);
    new async::Timeout([token] { mustNotRun(); }, -1);
    delete new async::Timeout([token] { mustNotRun(); }, 3600);
    CHECK(isReturned(token));
    async::run();
}

TEST(a_timeout_is_freed_with_its_loop) {
    const Journal log = captureLog();
    const Token token = makeToken();
    std::thread([&] { new async::Timeout([token] { mustNotRun(); }, 3600); }).join();
    CHECK(isReturned(token));
    CHECK_CONTAINS(log.text(), "never ran");
}

TEST(a_pending_callback_may_own_a_handler_that_unregisters_as_its_thread_ends) {
    struct Owner : Handler {
        ~Owner() {
            CHECK(timer.is_active());
            async::listener::current.unregisterEvent(timer._interface);
            journal.add(std::to_string(async::listener::current.size()));
        }
        event::timer& timer = async::listener::current.registerEvent<event::timer>(*this, 3600);
    };
    const Journal log = captureLog(), journal;
    std::thread([&] {
        const auto owner = std::make_shared<Owner>();
        owner->journal = journal;
        async::callback([owner] { mustNotRun(); }, 3600);
    }).join();
    CHECK_TEXT(journal.text(), "0");
}

TEST(a_path_may_be_watched_before_its_directory_is_made) {
    const TemporaryDirectory directory;
    Callbacks callbacks;
    ev::stat stat;
    stat.set(&callbacks);
    stat.start(directory / "later/file", 0.001);
    CHECK_EQ(mkdir((directory / "later").c_str(), 0700), 0);
    std::ofstream(directory / "later/file") << "abc";
    CHECK_EQ(async::run_once(), 1);
    CHECK_TEXT(callbacks.journal.text(), "3");
}

TEST(one_run_makes_the_calls_of_timeouts_that_were_made_together) {
    int calls = 0;
    new async::Timeout([&] { ++calls; }, 0.02);
    std::this_thread::sleep_for(10ms);
    new async::Timeout([&] { ++calls; }, 0.02);
    const auto* other = new async::Timeout(mustNotRun, 3600);
    CHECK_EQ(async::run_once(), 2);
    CHECK(calls == 2 && async::listener::current.nb_invoked_event() == 2);
    delete other;
}

TEST(a_with_timeout_that_has_stopped_its_event_stays_stopped) {
    struct Stoppable : Idle {
        using Idle::Idle;
        event::timer& timer() { return _async_event; }
    } idle(0.001);
    CHECK(idle.timer().is_active());
    idle.timer().stop();
    idle.updateTimeout();
    async::run();
    CHECK(idle.timeouts == 0 && !idle.timer().is_active());
}

TEST(watchers_call_methods_objects_and_functions) {
    const auto loop = async::listener::current.loop();
    Callbacks callbacks;
    ev::timer timer(loop);
    timer.set<Callbacks, &Callbacks::onTimer>(&callbacks);
    timer.start(0, 0.001);
    loop.run();
    CHECK_EQ(callbacks.beats, 3);

    event::signal<SIGUSR1> signal(loop);
    signal.set<Callbacks, &Callbacks::onSignal>(&callbacks);
    signal.start();
    raise(SIGUSR1);
    loop.run(ev::ONCE);
    signal.stop();

    const TemporaryDirectory directory;
    std::ofstream(directory / "file") << "a";
    ev::stat stat(loop);
    stat.set(&callbacks);
    stat.start((directory / "file").c_str());
    std::ofstream(directory / "file", std::ios::app) << "b";
    loop.run(ev::ONCE);
    stat.stop();

    const Pipe pipe;
    pipe.out.send("x");
    auto* reader = new ev::io(loop);
    reader->set<&Callbacks::onReadable>(&callbacks);
    reader->start(pipe.in, ev::READ);
    loop.run();
    CHECK_TEXT(callbacks.journal.text(), "signal, 2, readable");
}

TEST(a_watcher_is_refused_on_a_loop_of_another_thread) {
    ev::timer timer(async::listener::current.loop());
    std::thread([&] { CHECK_THROWS(Status::InvalidArgument, timer.start(1)); }).join();
    CHECK(!timer.is_active());
}

TEST(a_look_at_a_path_ends_a_run_and_finds_what_the_system_has_not_told) {
    const TemporaryDirectory directory;
    std::ofstream(directory / "file") << "abc";
    Callbacks callbacks;
    ev::stat stat;
    stat.set(&callbacks);
    stat.start(directory / "file", 0.001);
    CHECK_EQ(async::run_once(), 0);
    // As if another machine had changed the file since.
    stat.attr.st_size = 1;
    CHECK_EVENTUALLY(async::run_once() == 1);
    CHECK_EQ(stat.prev.st_size, 1);
    CHECK_TEXT(callbacks.journal.text(), "3");
}

TEST(a_private_handler_hears_from_its_friends) {
    Connection connection;
    Secretive secretive;
    async::listener::current.registerEvent<event::timer>(secretive, 0);
    async::run_once();
    secretive.start(connection.stream);
    connection.peer.send("hi");
    shutdown(connection.peer, SHUT_WR);
    async::run();
    CHECK_TEXT(secretive.journal.text(), "timer, hi");
    async::listener::current.clear();
}

TEST(input_that_a_final_class_cannot_be_given_is_logged) {
    class Hidden final : public async::input<Hidden> {
        [[maybe_unused]] static void on(event::frame const& /*event*/) { mustNotRun(); }
    } hidden;
    const Journal log = captureLog();
    Connection connection;
    hidden.start(connection.stream);
    connection.peer.send("hi");
    shutdown(connection.peer, SHUT_WR);
    async::run();
    CHECK_CONTAINS(log.text(), "Hidden has no public on(event::frame)");
}

TEST(a_handler_that_is_not_alive_hears_nothing) {
    struct Dead {
        static bool is_alive() { return false; }
        static void on(event::timer const& /*event*/) { mustNotRun(); }
    } dead;
    const auto& timer = async::listener::current.registerEvent<event::timer>(dead, 0);
    async::run();
    CHECK(!timer.is_active());
    async::listener::current.clear();
}

TEST(a_file_reads_writes_and_closes_its_descriptor_once) {
    const TemporaryDirectory directory;
    qb::io::sys::file file;
    CHECK(file.open(directory / "file", O_RDONLY) == -1 && errno == ENOENT);
    CHECK_GE(file.open(directory / "file", unsigned{O_WRONLY} | unsigned{O_CREAT}), 0);
    CHECK_EQ(file.write("abc", 3), 3);
    file = qb::io::sys::file(directory / "file");
    file.set_non_blocking(true);
    const int descriptor = file.native_handle();
    CHECK(static_cast<unsigned>(fcntl(descriptor, F_GETFL)) & unsigned{O_NONBLOCK});
    std::string text(8, '-');
    CHECK_EQ(qb::io::sys::file(std::move(file)).read(text.data(), text.size()), 3);
    CHECK_TEXT(text, "abc-----");
    CHECK_EQ(fcntl(descriptor, F_GETFL), -1);
}

TEST(the_console_writes_a_statement_at_its_end) {
    std::ostringstream written;
    auto* original = std::cout.rdbuf(written.rdbuf());
    {
        qb::io::cout console;
        console << "n=" << 1 << '\n';
        CHECK_TEXT(written.str(), "");
    }
    std::cout.rdbuf(original);
    CHECK_TEXT(written.str(), "n=1\n");
}
