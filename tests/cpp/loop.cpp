// Running a loop, and its calls and timers.
#include "loop_support.hpp"

#include <csignal>

TEST(callbacks_run_later_in_order_and_start_no_thread) {
    const Journal journal;
    loop().callLater(2ms, journal.adding("later"));
    loop().post([&] {
        loop().post(journal.adding("inner"));
        journal.add("posted");
    });
    loop().callLater(0ms, journal.adding("no delay"));
    CHECK_TEXT(journal.text(), "");
    loop().run();
    CHECK_CONTAINS(journal.text(), "posted, no delay, ");
    CHECK(journal.has("inner") && journal.has("later"));
    CHECK_EQ(threadsNamed("").size(), 1);
}

TEST(timers_are_never_early_and_keep_their_order) {
    std::vector<int> fired;
    for (int i = 0; i < 2000; ++i) {
        const auto delay = std::chrono::microseconds(i % 4 * 1700);
        loop().callLater(delay, [&fired, i, due = check_now() + delay.count() * 1000] {
            CHECK_GE(check_now(), due);
            fired.push_back(i);
        });
    }
    loop().run();
    CHECK_EQ(fired.size(), 2000);
    int last[4] = {-1, -1, -1, -1};
    for (const int i : fired)
        CHECK_LE(std::exchange(last[i % 4], i), i);
}

TEST(a_cancel_works_on_a_due_timer_and_frees_it) {
    const Token token = makeToken();
    actorrt::Timer due;
    const auto first = loop().callLater(1ms, [&] { CHECK(due.cancel() && isReturned(token)); });
    due = loop().callLater(1ms, [token] { mustNotRun(); });
    const auto immediate = loop().callLater(0ms, mustNotRun);
    CHECK(immediate.cancel());
    check_sleep(5 * MILLISECOND);
    loop().run();
    CHECK(!first.cancel() && !due.cancel() && !immediate.cancel());
}

TEST(a_repeating_timer_runs_until_it_cancels_itself) {
    const Token token = makeToken();
    int beats = 0;
    actorrt::Timer timer;
    timer = loop().callEvery(1ms, [&, token] {
        if (++beats == 3)
            CHECK(timer.cancel() && *token == 0);
    });
    loop().run();
    CHECK(beats == 3 && isReturned(token));
    CHECK_THROWS(Status::InvalidArgument, loop().callEvery(0ms, mustNotRun));
}

TEST(run_once_waits_for_an_event_and_poll_does_not) {
    CHECK_EQ(loop().runOnce(), 0);
    const auto far = loop().callLater(1h, mustNotRun);
    CHECK_EQ(loop().poll(), 0);
    CHECK_EQ(loop().runOnce(2ms), 0);
    loop().callLater(1ms, mustNotRun).cancel();
    loop().callLater(10ms, doNothing);
    CHECK_EQ(loop().runOnce(), 1);
    CHECK(far.cancel());
}

TEST(a_call_that_posts_itself_starves_nothing) {
    bool isWaiting = true;
    std::function<void()> again = [&] { (void)(isWaiting && loop().post(again) == Status::Ok); };
    loop().post(again);
    loop().callLater(1ms, [&] { isWaiting = false; });
    loop().run();
    CHECK(!isWaiting);
}

TEST(run_while_sees_a_flag_that_another_thread_clears) {
    std::atomic<bool> flag{true};
    std::thread other;
    loop().post([&] { other = std::thread([&] { flag = false; }); });
    loop().runWhile(flag);
    CHECK(!flag);
    other.join();
    CHECK_THROWS(Status::Full,
                 loop().runWhile([]() -> bool { throw actorrt::Error(Status::Full, "mine"); }));
}

TEST(a_stop_ends_one_run_even_if_it_comes_first) {
    const Journal journal;
    loop().post(journal.adding("before"));
    loop().stop();
    loop().runForever();
    loop().post([&] {
        loop().stop();
        loop().post(journal.adding("next run"));
    });
    loop().runForever();
    CHECK_TEXT(journal.text(), "before");
    loop().run();
    CHECK_TEXT(journal.text(), "before, next run");
}

TEST(any_thread_may_post_and_stop) {
    const auto main = loop();
    int next[3] = {};
    std::thread stopper([&] {
        std::vector<std::thread> posters;
        for (int& count : next) {
            posters.emplace_back([&] {
                for (int i = 0; i < 20000; ++i)
                    CHECK_OK(main.post([&count, i] { CHECK_EQ(count++, i); }));
            });
        }
        for (auto& poster : posters)
            poster.join();
        main.stop();
    });
    main.runForever();
    stopper.join();
    CHECK_EQ(next[0] + next[1] + next[2], 60000);
}

TEST(a_run_ends_when_another_thread_drops_the_last_thing) {
    const Pipe pipe;
    auto watcher = loop().watchFd(pipe.in, Ready::Read, mustNotRun);
    const auto timer = loop().callLater(1h, mustNotRun);
    std::thread other;
    loop().post([&] {
        other = std::thread([&] {
            CHECK(timer.cancel());
            watcher = {};
        });
    });
    loop().run();
    other.join();
}

TEST(other_use_from_another_thread_is_refused) {
    const auto main = loop();
    Connection connection;
    const auto watcher = main.watchSignal(SIGUSR1, mustNotRun);
    const auto timeout = main.watchInactivity(1h, mustNotRun);
    std::thread([&] {
        CHECK(loop().handle() != main.handle());
        CHECK_THROWS(Status::InvalidArgument, main.poll());
        CHECK_CONTAINS(actorrt::lastError(), "belongs to another thread");
        CHECK_THROWS(Status::InvalidArgument, main.callLater(0s, mustNotRun));
        CHECK_THROWS(Status::InvalidArgument, (void)main.watchFd(0, Ready::Read, mustNotRun));
        CHECK_THROWS(Status::InvalidArgument, (void)main.listen("127.0.0.1", 0, mustNotRun));
        CHECK_THROWS(Status::InvalidArgument, main.close());
        CHECK_THROWS(Status::InvalidArgument, watcher.stop());
        CHECK_THROWS(Status::InvalidArgument, timeout.reset());
        CHECK_THROWS(Status::InvalidArgument, connection.stream.close());
        CHECK_STATUS(connection.stream.write("x"), Status::InvalidArgument);
    }).join();
}

TEST(a_run_inside_a_callback_is_refused) {
    loop().post([] { CHECK_THROWS(Status::InvalidArgument, loop().run()); });
    CHECK_EQ(loop().poll(), 1);
}

TEST(a_callback_that_throws_is_logged_and_the_loop_goes_on) {
    const Journal log = captureLog(), journal;
    Connection connection;
    connection.stream.onFrame(Framing::delimiter("\n"), [&](std::string line) {
        journal.add(line);
        throw std::runtime_error("bad " + line);
    });
    loop().post([] { throw 7; }); // NOLINT(bugprone-std-exception-baseclass)
    connection.peer.send("a\nb\n");
    connection.peer.close();
    loop().run();
    CHECK_TEXT(journal.text(), "a, b");
    CHECK_CONTAINS(log.text(), "an event loop's callback failed: int");
    CHECK_CONTAINS(log.text(), "std::runtime_error: bad b");
}

TEST(signals_that_interrupt_the_wait_change_nothing) {
    static std::atomic<int> interruptions{0};
    struct sigaction action{};
    action.sa_handler = [](int) { ++interruptions; };
    CHECK_EQ(sigaction(SIGUSR1, &action, nullptr), 0);
    const pthread_t main = pthread_self();
    std::thread other([main, target = loop()] {
        for (int sent = 1; sent <= 50; ++sent) {
            pthread_kill(main, SIGUSR1);
            CHECK_EVENTUALLY(interruptions >= sent);
        }
        target.post([] { loop().callLater(1ms, doNothing); });
    });
    const auto far = loop().callLater(1h, mustNotRun);
    CHECK_EQ(loop().runOnce(), 1);
    CHECK_EQ(interruptions, 50);
    CHECK_EQ(loop().runOnce(), 1);
    other.join();
    far.cancel();
}

TEST(the_interrupt_poll_ends_a_run) {
    actorrt_thread_set_interrupt_poll([](void*) { return true; }, nullptr);
    CHECK_THROWS(Status::Interrupted, loop().runForever());
}

TEST(an_inactivity_timeout_counts_from_the_last_reset) {
    int64_t lastReset = check_now();
    int fired = 0, resets = 0;
    const auto timeout = loop().watchInactivity(20ms, [&] {
        CHECK_GE(check_now() - lastReset, 20 * MILLISECOND);
        ++fired;
    });
    actorrt::Timer activity;
    activity = loop().callEvery(2ms, [&] {
        lastReset = check_now();
        timeout.reset();
        fired = 0;
        (void)(++resets == 20 && activity.cancel());
    });
    loop().run();
    CHECK_EQ(fired, 1);

    timeout.reset();
    loop().run();
    CHECK_EQ(fired, 2);
    timeout.set(1h);
    timeout.set(1ms);
    loop().run();
    CHECK_EQ(fired, 3);
    timeout.set(1ms);
    timeout.set(actorrt::Duration::forever());
    timeout.reset();
    loop().run();
    timeout.set(1ms);
    timeout.stop();
    timeout.reset();
    loop().run();
    CHECK_EQ(fired, 3);
}

TEST(another_loop_can_drive_it_by_its_descriptor) {
    const int descriptor = loop().descriptor();
    CHECK(!isReadable(descriptor) && !loop().nextTimeout());
    int calls = 0;
    loop().post([&] { loop().post([&] { ++calls; }); });
    CHECK(isReadable(descriptor) && loop().nextTimeout() == 0ns);
    CHECK_EQ(loop().poll(), 1);
    CHECK(isReadable(descriptor));
    CHECK_EQ(loop().poll(), 1);
    CHECK(!isReadable(descriptor));

    const auto far = loop().callLater(1h, mustNotRun);
    CHECK(loop().nextTimeout() > 59min && loop().nextTimeout() < 61min);
    loop().callLater(3ms, [&] { ++calls; });
    CHECK(isReadable(descriptor, CHECK_PATIENCE));
    CHECK_EQ(loop().poll(), 1);
    CHECK(calls == 2 && !isReadable(descriptor) && far.cancel());
}

TEST(the_end_of_a_thread_closes_its_loop) {
    const Journal log = captureLog();
    const Token token = makeToken();
    EventLoop ended;
    Descriptor peer;
    Watcher watcher;
    std::thread([&] {
        ended = loop();
        Connection connection;
        connection.stream.onDisconnected([token, stream = connection.stream] { mustNotRun(); });
        peer = std::move(connection.peer);
        watcher = loop().watchPath("/", [token] {});
        loop().post([token] { mustNotRun(); });
        loop().callLater(1h, [token] { mustNotRun(); });
        loop().callEvery(1h, [token] { mustNotRun(); });
    }).join();
    CHECK(isReturned(token));
    CHECK_TEXT(peer.receive(), "");
    CHECK_STATUS(ended.post([token] { mustNotRun(); }), Status::Closed);
    CHECK(isReturned(token));
    CHECK_TEXT(log.text(), "dead letters: an event loop closed with 2 call(s) that never ran");
}

TEST(a_callback_may_close_its_loop) {
    const Journal log = captureLog();
    const auto first = loop();
    first.post([&] { first.close(); });
    first.post(mustNotRun);
    first.runForever();
    CHECK_CONTAINS(log.text(), "1 call(s) that never ran");
    CHECK_THROWS(Status::Closed, first.run());
    loop().post(doNothing);
    CHECK_EQ(loop().poll(), 1);
}

TEST(a_forked_child_gets_a_new_loop_and_leaves_the_parents_alone) {
    const auto parents = loop();
    Connection connection;
    const Journal journal = record(connection.stream);
    const auto watcher = parents.watchSignal(SIGTERM, mustNotRun);
    connection.peer.send("mine\n");
    runInChild([&] {
        CHECK_THROWS(Status::Inherited, parents.poll());
        CHECK_STATUS(connection.stream.write("x"), Status::Inherited);
        CHECK(signal(SIGTERM, SIG_DFL) == SIG_DFL);
        const auto own = loop().watchSignal(SIGTERM, doNothing);
        raise(SIGTERM);
        CHECK_EQ(loop().runOnce(), 1);
    });
    runUntil(journal, "[mine]");
}

TEST(a_long_wait_in_a_callback_is_logged) {
    const Journal log = captureLog();
    loop().post([] { actorrt::delay(400ms).get(); });
    loop().run();
    CHECK_TEXT(log.text(), "a blocking wait has held up this thread's event loop for 100ms");
}
