// The drain at exit, and the signals that shut the runtime down.
#include "waiting_support.hpp"

#include <csignal>

using namespace actorrt;

namespace {

void say(const char* text) {
    fputs(text, stderr);
}

struct Store : OpenActor {
    void flush() { fprintf(stderr, "flushed %zu;", rows.pop().size()); }
    void onStop() override { say("stopped;"); }
    Batcher<int> rows{this, &Store::flush, 1h};
};

/// Work that takes `steps` of these lasts longer than `grace`, and each is far shorter.
constexpr auto step = 10ms, grace = 400ms;
constexpr int steps = 60;

void takeStep() {
    static std::atomic<int> taken{0};
    std::this_thread::sleep_for(step);
    if (++taken == steps)
        say("done");
}

/// Runs `body` in a forked process, which must die by `signal`. Returns what it wrote to stderr.
std::string dieInChild(int signal, const std::function<void()>& body) {
    return runInChild([&] {
        const pid_t child = fork();
        if (child == 0) {
            alarm(40);
            std::signal(SIGINT, SIG_DFL);
            body();
            std::exit(0);
        }
        int status = 0;
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK(WIFSIGNALED(status));
        CHECK_EQ(WTERMSIG(status), signal);
    });
}

[[noreturn]] void sleepForEver() {
    for (;;)
        pause();
}

bool hasDefaultAction(int signal) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    return action.sa_handler == SIG_DFL;
}

} // namespace

TEST(an_exit_flushes_before_any_static_is_destroyed_and_stops_nothing) {
    struct Late {
        ~Late() {
            store->call([] { say("used;"); });
        }
        Retained<Store> store;
    };
    const std::string written = runInChild([] {
        setExitGrace(1h);
        const auto store = makeRetained<Store>();
        static const Late late{store};
        store->rows.push(1);
    });
    CHECK_TEXT(written, "flushed 1;used;");
}

TEST(it_drains_though_the_main_thread_never_used_the_library) {
    const auto body = [] { std::thread([] { makeRetained<Store>()->rows.push(1); }).join(); };
    CHECK_TEXT(runInChild(body), "flushed 1;");
}

TEST(the_child_of_another_threads_fork_drains_only_its_own_work) {
    const auto store = makeRetained<Store>();
    store->rows.push(1), store->rows.push(2);
    std::thread([] {
        CHECK_TEXT(runInChild([] { makeRetained<Store>()->rows.push(1); }), "flushed 1;");
    }).join();
    store->rows.pop();
}

TEST(a_backlog_is_finished_however_long_it_takes) {
    const std::string written = runInChild([] {
        setExitGrace(grace);
        const auto actor = spawn();
        for (int i = 0; i < steps; ++i)
            actor->enqueue(takeStep);
    });
    CHECK_TEXT(written, "done");
}

TEST(so_is_a_pools) {
    const std::string written = runInChild([] {
        setExitGrace(grace);
        ThreadPoolOptions options;
        options.maxThreads = 1;
        static ThreadPool pool(options);
        for (int i = 0; i < steps; ++i)
            pool.post(takeStep);
        std::atexit([] { say(", then statics"); });
    });
    CHECK_TEXT(written, "done, then statics");
}

TEST(so_is_one_that_reaches_the_last_stage_of_a_pipeline_only_during_the_exit) {
    for (const std::size_t capacity : {0, 2}) {
        const std::string written = runInChild([&] {
            setExitGrace(grace);
            const auto first = spawn(), second = spawn("", withCapacity(capacity));
            const auto third = spawn("", withCapacity(capacity));
            first->enqueue([] { std::this_thread::sleep_for(20ms); });
            for (int i = 0; i < steps; ++i)
                first->enqueue([=] { second->enqueue([=] { third->enqueue(takeStep); }); });
        });
        CHECK_TEXT(written, "done");
    }
}

TEST(so_is_one_call_that_feeds_a_slow_consumer) {
    const std::string written = runInChild([] {
        setExitGrace(grace);
        spawn()->enqueue([consumer = spawn()] {
            for (int i = 0; i < steps; ++i)
                consumer->ask(takeStep).get();
        });
    });
    CHECK_TEXT(written, "done");
}

TEST(work_that_never_ends_is_cut_off_and_reported_whatever_the_log_handler) {
    static OpenActor* busy = nullptr;
    static void (*const rally)() = [] { spawn()->enqueue([] { busy->enqueue(rally); }); };
    static void (*const viaPool)() = [] {
        static auto* pool = new ThreadPool;
        pool->post([] { busy->enqueue(viaPool); });
    };
    static void (*const tick)() = [] {
        // The exit may close the runtime in the middle of a tick.
        const auto helper = spawn();
        if (const Status sent = helper->enqueue(takeStep); sent != Status::Closed) {
            CHECK_OK(sent);
            helper->waitTillCaughtUp();
        }
    };
    void (*const ways[])() = {rally, viaPool, [] { busy->enqueueEvery(100us, tick); },
                              [] {
                                  for (;; std::this_thread::sleep_for(1ms))
                                      spawn()->enqueue(doNothing);
                              }};
    for (const auto way : ways) {
        const std::string written = runInChild([&] {
            setExitGrace(30ms);
            setLogHandler([](LogLevel, const std::string&) {});
            static const auto actor = spawn("busy");
            busy = actor;
            busy->enqueueAfter(1h, mustNotRun);
            busy->enqueue(way);
        });
        CHECK_CONTAINS(written, "\"busy\"");
    }
}

TEST(a_thread_that_keeps_sending_is_not_refused_and_is_no_progress) {
    const std::string written = runInChild([] {
        setExitGrace(30ms);
        setLogHandler([](LogLevel, const std::string& line) { say(("<" + line + ">").c_str()); });
        const auto actor = spawn("flooded", withCapacity(2));
        const Tally sent;
        std::thread([=] {
            for (; actor->enqueue([] { std::this_thread::sleep_for(1ms); }) == Status::Ok;)
                sent.add();
        }).detach();
        sent.waitFor(3);
        actor->enqueue([=] { actor->enqueue(sleepForEver); });
    });
    CHECK_EQ(written.find("<the drain made no progress"), 0);
}

TEST(a_grace_of_zero_skips_the_drain) {
    const std::string written = runInChild([] {
        setExitGrace(0s);
        makeRetained<Store>()->rows.push(1);
    });
    CHECK_CONTAINS(written, "still busy");
    CHECK(written.find("flushed") == std::string::npos);
}

TEST(an_exit_from_another_thread_or_from_a_callback_only_reports) {
    void (*const ways[])() = {[] { std::thread([] { std::exit(0); }).join(); },
                              [] {
                                  EventLoop::current().post([] { std::exit(0); });
                                  EventLoop::current().run();
                              }};
    for (const auto way : ways) {
        const std::string written = runInChild([&] {
            captureLog();
            makeRetained<Store>()->rows.push(1);
            way();
        });
        CHECK_CONTAINS(written, "still busy");
        CHECK(written.find("flushed") == std::string::npos);
    }
}

TEST(an_actor_that_is_blocked_on_input_does_not_hold_up_an_exit) {
    const std::string written = runInChild([] {
        setExitGrace(1h);
        spawn("worker")->enqueue([space = SequentialSpace()] { space.get("job"); });
    });
    CHECK_CONTAINS(written, "worker");
}

TEST(a_signal_drains_and_stops_and_then_ends_the_process) {
    for (const int signal : {SIGTERM, SIGINT}) {
        for (void (*const carryOn)() : {doNothing, static_cast<void (*)()>(sleepForEver)}) {
            const std::string written = dieInChild(signal, [&] {
                shutdownOnSignals();
                static const auto store = makeRetained<Store>();
                store->rows.push(1);
                raise(signal);
                carryOn();
            });
            CHECK_TEXT(written, "flushed 1;stopped;");
        }
    }
}

TEST(an_uncaught_refusal_does_not_cut_that_short) {
    const std::string written = dieInChild(SIGTERM, [] {
        shutdownOnSignals();
        const auto store = makeRetained<Store>();
        store->enqueue([] { std::this_thread::sleep_for(50ms); });
        raise(SIGTERM);
        for (;;)
            spawn();
    });
    CHECK_TEXT(written, "stopped;");
}

TEST(a_second_signal_ends_the_drain) {
    const std::string written = dieInChild(SIGTERM, [] {
        shutdownOnSignals();
        setExitGrace(1h);
        const auto stuck = spawn("stuck");
        stuck->enqueue(sleepForEver);
        raise(SIGTERM);
        raise(SIGINT);
        sleepForEver();
    });
    CHECK_CONTAINS(written, "stuck");
}

TEST(the_process_dies_though_a_bindings_ending_never_begins) {
    const std::string written = dieInChild(SIGTERM, [] {
        setExitGrace(10ms);
        CHECK_OK(actorrt_finish_on_sigterm([](void*) { sleepForEver(); }, nullptr));
        CHECK(hasDefaultAction(SIGINT) && !actorrt_is_terminating());
        raise(SIGTERM);
        CHECK(actorrt_is_terminating());
    });
    CHECK_CONTAINS(written, "a signal is ending the process");
}

TEST(a_handler_of_the_hosts_and_an_ignored_signal_are_left_alone) {
    static volatile std::sig_atomic_t wasHandled = 0;
    std::signal(SIGTERM, [](int) { wasHandled = 1; });
    std::signal(SIGINT, SIG_IGN);
    shutdownOnSignals();
    raise(SIGTERM);
    raise(SIGINT);
    CHECK(wasHandled && !actorrt_is_terminating());
    CHECK_EQ(threadsNamed("actorrt").size(), 0);
}

TEST(a_watcher_of_the_signal_goes_first_while_it_lives) {
    const std::string written = dieInChild(SIGTERM, [] {
        const auto store = makeRetained<Store>();
        const Latch isHeard;
        auto watcher = EventLoop::of(store).watchSignal(SIGTERM, [=](int) { isHeard.open(); });
        shutdownOnSignals();
        raise(SIGTERM);
        isHeard.wait();
        CHECK(!actorrt_is_terminating());
        watcher.stop();
        raise(SIGTERM);
        sleepForEver();
    });
    CHECK_TEXT(written, "stopped;");
}

TEST(a_forked_child_and_a_shutdown_get_the_default_action_back) {
    shutdownOnSignals();
    CHECK(!hasDefaultAction(SIGTERM));
    runInChild([] { CHECK(hasDefaultAction(SIGTERM)); });
    CHECK_OK(shutdown(patience));
    CHECK(hasDefaultAction(SIGTERM));
    CHECK_EVENTUALLY(threadsNamed("actorrt").empty());
}
