// An echo server on loopback: `echo_server [port]`. It prints its port, and ends on SIGINT or
// SIGTERM.

#include <actorrt/actorrt.hpp>

#include <csignal>
#include <cstdint>
#include <iostream>
#include <sstream>
#include <string_view>

namespace {

void serve(const actorrt::Stream& client) {
    client.onFrame([client](std::string_view bytes) { client.write(bytes); });
    // A client that sends faster than it reads is held back, so the output never fills.
    client.onPendingWrite([client] { client.pauseReads(); });
    client.onEos([client] { client.resumeReads(); });
    client.onDisconnected([](const actorrt::Disconnect& end) {
        if (end.reason != actorrt::Disconnect::PeerClosed)
            std::cerr << end.message << "\n";
    });
}

} // namespace

int main(int argc, char** argv) {
    std::uint16_t port = 0;
    std::istringstream argument(argc > 1 ? argv[1] : "0");
    if (argc > 2 || !(argument >> port) || !argument.eof()) {
        std::cerr << "usage: echo_server [port]\n";
        return 2;
    }
    try {
        const auto loop = actorrt::EventLoop::current();
        const auto interrupt = loop.watchSignal(SIGINT, [&] { loop.stop(); });
        const auto terminate = loop.watchSignal(SIGTERM, [&] { loop.stop(); });
        const auto listener = loop.listen("127.0.0.1", port, serve);
        std::cout << listener.port() << "\n" << std::flush;
        loop.run();
    } catch (const actorrt::Error& error) {
        std::cerr << error.what() << "\n";
        return 1;
    }
}
