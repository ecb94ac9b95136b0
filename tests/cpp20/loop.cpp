// Coroutines as the handlers of an event loop.
#include "cpp/loop_support.hpp"

#include <actorrt/coroutine.hpp>

TEST(a_suspended_handler_keeps_its_captures_and_its_frame) {
    const auto actor = spawn();
    const Journal journal;
    const actorrt::Promise<void> gate;
    Connection connection;
    connection.stream.deliverTo(actor).onFrame(
        Framing::delimiter("\n"),
        [journal, opened = gate.future()](std::string line) -> actorrt::Future<void> {
            co_await opened;
            journal.add(line);
        });
    connection.stream.onDisconnected(journal.adding("disconnected"));
    connection.peer.send("a line that is too long to be stored inside its string\nb\n");
    connection.peer.reset();
    runUntil(journal, "disconnected");
    gate.setValue();
    journal.waitFor("disconnected, a line that is too long to be stored inside its string, b");
}

TEST(suspended_handlers_hold_back_frames_and_the_close) {
    const auto actor = spawn();
    const Tally begun;
    const actorrt::Promise<void> gate;
    Connection connection;
    const Stream& stream = connection.stream.deliverTo(actor);
    stream.onFrame(Framing::delimiter("\n"), [&]() -> actorrt::Future<void> {
        begun.add();
        co_await gate.future();
        co_await actorrt::delay(1ms);
        CHECK_OK(stream.writeFrame(""));
    });
    connection.peer.send(std::string(500, '\n'));
    shutdown(connection.peer, SHUT_WR);
    runUntil([&] { return begun >= 64; });
    actor->waitTillCaughtUp();
    actor->waitTillCaughtUp();
    CHECK_EQ(begun, 64);
    gate.setValue();
    loop().run();
    CHECK_EQ(connection.peer.receive().size(), 500);
}

TEST(close_after_handlers_takes_no_more_frames_but_sends_their_replies) {
    const auto actor = spawn();
    const Journal journal;
    const actorrt::Promise<void> gate;
    Connection connection;
    const Stream& stream = connection.stream.deliverTo(actor);
    stream.onFrame(Framing::delimiter("\n"), [&](std::string line) -> actorrt::Future<void> {
        if (line == "b")
            stream.closeAfterHandlers();
        journal.add(line);
        co_await gate.future();
        CHECK_OK(stream.writeFrame(line));
    });
    stream.onDisconnected([&](const Disconnect& end) { journal.add(nameOf(end)); });
    connection.peer.send("a\nb\nc\n");
    runUntil(journal, "a, b");
    gate.setValue();
    CHECK_TEXT(connection.peer.receive(), "a\nb\n");
    connection.peer.close();
    runUntil(journal, "a, b, Closed");
    stream.closeAfterHandlers();
}

TEST(the_frames_before_a_bad_one_are_still_answered) {
    const auto actor = spawn();
    const Journal journal;
    const actorrt::Promise<void> gate;
    StreamOptions options;
    options.maxFrame = 4;
    Connection connection(options);
    const Stream& stream = connection.stream.deliverTo(actor);
    stream.onFrame(Framing::delimiter("\n"), [&](std::string line) -> actorrt::Future<void> {
        journal.add(line);
        co_await gate.future();
        CHECK_OK(stream.writeFrame(line));
    });
    stream.onDisconnected([&](const Disconnect& end) { journal.add(nameOf(end)); });
    connection.peer.send("a\ntoo long\nc\n");
    runUntil(journal, "a");
    gate.setValue();
    CHECK_TEXT(connection.peer.receive(), "a\n");
    connection.peer.close();
    runUntil(journal, "a, FrameTooLarge");
}

TEST(a_bad_frame_stays_the_cause_if_the_peer_then_resets) {
    const auto actor = spawn();
    const Journal journal;
    const actorrt::Promise<void> gate;
    StreamOptions options;
    options.maxFrame = 4;
    Connection connection(options);
    const Stream& stream = connection.stream.deliverTo(actor);
    stream.onFrame(Framing::delimiter("\n"), [&](std::string line) -> actorrt::Future<void> {
        journal.add(line);
        co_await gate.future();
        stream.writeFrame(line);
    });
    stream.onDisconnected([&](const Disconnect& end) { journal.add(nameOf(end)); });
    connection.peer.send("a\ntoo long\n");
    runUntil(journal, "a");
    actor->waitTillCaughtUp();
    connection.peer.reset();
    gate.setValue();
    runUntil(journal, "a, FrameTooLarge");
}

TEST(close_after_handlers_gives_up_on_one_that_is_stuck) {
    const auto actor = spawn();
    const Journal journal;
    const actorrt::Promise<void> gate;
    StreamOptions options;
    options.closeTimeout = 20ms;
    Connection connection(options);
    const Stream& stream = connection.stream.deliverTo(actor);
    stream.onFrame([journal, opened = gate.future()]() -> actorrt::Future<void> {
        journal.add("begun");
        co_await opened;
    });
    stream.onDisconnected(journal.adding("disconnected"));
    connection.peer.send("a");
    runUntil(journal, "begun");
    stream.closeAfterHandlers();
    runUntil(journal, "begun, disconnected");
    gate.setValue();
}
