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
    connection.peer.close();
    runUntil(journal, "disconnected");
    gate.setValue();
    journal.waitFor("disconnected, a line that is too long to be stored inside its string, b");
}
