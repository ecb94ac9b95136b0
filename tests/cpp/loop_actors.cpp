// Actors on a loop, and events as messages.
#include "loop_support.hpp"

#include <csignal>
#include <future>

namespace {

actorrt::Retained<OpenActor> spawnOnLoop() {
    return spawn("guest", {loop().executor()});
}

/// Answers each line with its number, and says goodbye when it is stopped.
class Session : public actorrt::Actor {
public:
    Session(Stream stream, Journal journal)
        : _stream(std::move(stream)), _journal(std::move(journal)) {
        _stream.deliverTo(this).onFrame(Framing::delimiter("\n"), &Session::answer);
    }
    ~Session() override { _journal.add("destroyed"); }

private:
    void answer(std::string_view line) {
        CHECK(currentActor() == this);
        if (line == "throw")
            throw std::runtime_error("asked for");
        _stream.writeFrame(std::to_string(++_lines));
    }
    void afterEvent() override { ++_events; }
    void caughtException(const std::exception& error) override { _journal.add(error.what()); }
    void onStop() override {
        CHECK_GE(_events, _lines);
        _stream.writeFrame("bye");
    }

    Stream _stream;
    Journal _journal;
    int _lines = 0, _events = 0;
};

/// A listener of `actor`, and the two ends of its one connection.
struct ActorsConnection {
    explicit ActorsConnection(OpenActor* actor) {
        std::promise<Stream> accepted;
        const auto listener = EventLoop::of(actor).listen(
            "127.0.0.1", 0, [&](Stream it) { accepted.set_value(std::move(it)); });
        peer = dial(listener.port());
        stream = accepted.get_future().get();
        actor->waitTillCaughtUp();
    }
    Stream stream;
    Descriptor peer;
};

} // namespace

TEST(an_actor_on_a_loop_runs_on_its_thread_and_keeps_it_running) {
    const Journal journal;
    const auto main = std::this_thread::get_id();
    const auto guest = spawnOnLoop(), other = spawn();
    guest->enqueueAfter(5ms, [&] {
        CHECK(std::this_thread::get_id() == main);
        (void)other->ask([] { check_sleep(10 * MILLISECOND); }).then(journal.adding("answered"));
    });
    guest->enqueue([&] { loop().post(journal.adding("posted")); });
    loop().run();
    CHECK_TEXT(journal.text(), "posted, answered");
}

TEST(a_run_ends_when_another_thread_cancels_its_actors_timer) {
    const auto timer = spawnOnLoop()->enqueueAfter(1h, mustNotRun);
    std::thread other;
    loop().post([&] { other = std::thread([&] { CHECK(timer.cancel()); }); });
    loop().run();
    other.join();
    settle();
}

TEST(a_blocking_wait_for_an_actor_of_this_threads_loop_is_a_deadlock) {
    const auto guest = spawnOnLoop();
    const auto answer = guest->ask([] { return 7; });
    CHECK_THROWS(Status::Deadlock, answer.get());
    loop().run();
    CHECK_EQ(answer.get(), 7);
}

TEST(an_actor_on_a_loop_owns_sockets_there) {
    const auto guest = spawnOnLoop();
    const Journal journal;
    actorrt::Listener listener;
    listener = EventLoop::of(guest).listen("127.0.0.1", 0, [&](const Stream& client) {
        listener.close();
        client.onFrame([&](std::string bytes) {
            CHECK(actorrt::Actor::currentActor() == guest);
            journal.add(bytes);
        });
    });
    dial(listener.port()).send("hello");
    loop().run();
    CHECK_TEXT(journal.text(), "hello");
    CHECK_EQ(threadsNamed("actorrt-io").size(), 0);
}

TEST(shutdown_runs_the_actors_of_this_threads_loop) {
    const Journal journal;
    const auto guest = spawnOnLoop();
    guest->enqueue(journal.adding("ran"));
    CHECK_OK(actorrt::shutdown(patience));
    CHECK_TEXT(journal.text(), "ran");
    CHECK_STATUS(guest->tryEnqueue(mustNotRun), Status::Closed);
}

TEST(the_actors_of_a_closed_loop_finish_and_stop) {
    const Journal journal;
    actorrt::Retained<OpenActor> guest;
    std::thread([&] {
        guest = spawnOnLoop();
        guest->enqueue(journal.adding("ran"));
    }).join();
    actorrt::monitor(guest).get(patience);
    CHECK_TEXT(journal.text(), "ran");
}

TEST(every_kind_of_event_can_be_a_message) {
    const TemporaryDirectory directory;
    const Pipe pipe;
    const Journal journal;
    const auto actor = spawn();
    const auto events = EventLoop::of(actor);
    const auto note = [&](const char* what) {
        return [journal, what, expected = actor.get()] {
            CHECK(actorrt::Actor::currentActor() == expected);
            journal.add(what);
        };
    };
    const auto readable = events.watchFd(pipe.in, Ready::Read, [&] {
        pipe.in.receive(1);
        note("fd")();
    });
    const auto signalled = events.watchSignal(SIGUSR1, note("signal"));
    const auto changed = events.watchPath(directory.path(), note("path"));
    const auto idle = events.watchInactivity(1ms, note("idle"));
    const auto udp = events.bindUdp("localhost", 0, note("datagram"));
    events.post(note("post"));
    events.callLater(1ms, note("timer"));
    pipe.out.send("x");
    raise(SIGUSR1);
    std::filesystem::create_directory(directory / "new");
    CHECK_OK(udp.sendTo(udp.address(), "x"));
    for (const char* what : {"fd", "signal", "path", "idle", "datagram", "post", "timer"})
        journal.waitFor(what);
    actorrt::stop(actor).get();

    CHECK_THROWS(Status::Closed, (void)events.watchSignal(SIGUSR1, mustNotRun));
    CHECK_STATUS(events.post(mustNotRun), Status::Closed);
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
    CHECK_THROWS(Status::InvalidArgument, events.run());
}

TEST(a_worker_has_no_loop_but_a_dedicated_thread_has) {
    spawn()->call([] { CHECK_THROWS(Status::InvalidArgument, loop()); });
    spawn("own", {actorrt::Executor::dedicated()})->call([] {
        loop().post([] { CHECK(!actorrt::Actor::currentActor()); });
        CHECK_EQ(loop().poll(), 1);
    });
}

TEST(a_watcher_does_not_keep_its_actor_and_ends_with_it) {
    const Token token = makeToken();
    const Pipe pipe;
    auto actor = spawn();
    const auto watcher = EventLoop::of(actor).watchFd(pipe.in, Ready::Read, [token] {});
    actor = nullptr;
    CHECK_EVENTUALLY(isReturned(token));
}

TEST(an_event_in_the_mailbox_does_not_run_after_a_stop) {
    const Pipe pipe;
    const auto actor = spawn();
    const Latch gate = actor->hold();
    const auto watcher = EventLoop::of(actor).watchFd(pipe.in, Ready::Read, mustNotRun);
    pipe.out.send("x");
    CHECK_EVENTUALLY(actor->eventCount() == 2);
    watcher.stop();
    gate.open();
    actor->waitTillCaughtUp();
}

TEST(reads_pause_while_the_mailbox_is_full_and_nothing_is_lost) {
    const auto actor = spawn("slow", withCapacity(2));
    ActorsConnection connection(actor);
    const Tally received;
    connection.stream.onFrame(
        [received](std::string_view bytes) { received.add(static_cast<long>(bytes.size())); });
    const Latch gate = actor->hold();
    while (actor->tryEnqueue(doNothing) == Status::Ok) {
    }
    long sent = 0;
    for (int round = 0; round < 100; ++round) {
        sent += static_cast<long>(connection.peer.flood());
        check_sleep(MILLISECOND / 5);
        CHECK_LE(actor->eventCount(), 4);
    }
    CHECK(received == 0 && sent < 12 << 20);
    gate.open();
    CHECK_EVENTUALLY(received == sent);
}

TEST(output_is_sent_while_its_actor_is_busy) {
    const auto actor = spawn();
    ActorsConnection connection(actor);
    const Latch gate = actor->hold();
    const std::string bytes = pattern(12 << 20);
    CHECK_OK(connection.stream.write(bytes));
    CHECK(connection.peer.receive(bytes.size()) == bytes);
    gate.open();
}

TEST(a_stream_keeps_the_actor_that_it_is_handed_to) {
    const Journal journal;
    const auto acceptor = spawn();
    const auto listener = EventLoop::of(acceptor).listen("127.0.0.1", 0, [journal](Stream it) {
        actorrt::makeRetained<Session>(std::move(it), journal);
    });
    std::vector<Descriptor> peers;
    std::string lines, answers;
    for (int line = 1; line <= 500; ++line) {
        lines += "line\n";
        answers += std::to_string(line) + "\n";
    }
    for (int i = 0; i < 50; ++i)
        peers.emplace_back(dial(listener.port())).send(lines);
    for (const auto& peer : peers)
        CHECK_TEXT(peer.receive(answers.size()), answers);
    peers[0].send("throw\nline\n");
    CHECK_TEXT(peers[0].receive(4), "501\n");
    CHECK_TEXT(journal.text(), "asked for");
    peers.clear();
    CHECK_EVENTUALLY(journal.text().size() == strlen("asked for") + 50 * strlen(", destroyed"));
}

TEST(a_stream_of_a_threads_loop_can_be_handed_to_an_actor) {
    const Journal journal;
    Connection connection;
    actorrt::makeRetained<Session>(std::move(connection.stream), journal);
    connection.peer.send("a\nb\n");
    shutdown(connection.peer, SHUT_WR);
    loop().run();
    CHECK_TEXT(connection.peer.receive(), "1\n2\n");
    journal.waitFor("destroyed");
}

TEST(a_stream_sends_its_last_when_its_actor_ends_in_any_way) {
    const std::string bytes = pattern(12 << 20);
    const auto acceptor = spawn();
    for (const int way : {0, 1, 2}) {
        ActorsConnection connection(acceptor);
        const auto session = actorrt::makeRetained<Session>(connection.stream, Journal());
        CHECK_OK(connection.stream.write(bytes));
        auto received = std::async(std::launch::async, [&] { return connection.peer.receive(); });
        if (way == 2) {
            CHECK_OK(actorrt::shutdown(patience));
            CHECK_EQ(threadsNamed("actorrt-io").size(), 0);
        } else {
            (way == 0 ? actorrt::stop : actorrt::kill)(session).get();
        }
        CHECK(received.get() == bytes + "bye\n");
    }
}

TEST(threads_may_write_to_an_actors_stream_at_once) {
    const auto actor = spawn();
    ActorsConnection connection(actor);
    std::vector<std::thread> writers;
    for (const char letter : {'a', 'b', 'c'}) {
        writers.emplace_back([&, line = std::string(999, letter) + "\n"] {
            for (int i = 0; i < 3000; ++i)
                CHECK_OK(connection.stream.write(line));
        });
    }
    const std::string all = connection.peer.receive(9'000'000);
    for (std::size_t at = 0; at < all.size(); at += 1000)
        CHECK_EQ(all.find_first_not_of(all[at], at), at + 999);
    for (auto& writer : writers)
        writer.join();
}

TEST(a_handler_never_runs_in_the_turn_of_the_last_recipient) {
    const actorrt::Retained<OpenActor> actors[] = {spawn(), spawn()};
    ActorsConnection connection(actors[0]);
    std::thread sender([&peer = connection.peer] {
        while (send(peer, "x\n", 2, MSG_NOSIGNAL) > 0) {
        }
    });
    const Tally epoch;
    for (long round = 1; round <= 20000; ++round) {
        actorrt::Actor* next = actors[round % 2];
        epoch.add();
        connection.stream.deliverTo(next).onFrame(Framing::delimiter("\n"), [=] {
            // A later handover may have passed this handler on.
            CHECK(actorrt::Actor::currentActor() == next || epoch != round);
        });
    }
    connection.stream.abort();
    sender.join();
}
