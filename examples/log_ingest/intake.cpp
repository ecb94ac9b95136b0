// The C++ half of service.py: it takes lines from TCP, and answers each. Loading this module
// registers the gateway.
#include "parser.hpp"

#include <actorrt/coroutine.hpp>

#include <iostream>
#include <unordered_map>
#include <utility>

namespace {

using actorrt::ActorRef;
using actorrt::Future;
using actorrt::Stream;
using actorrt::Value;

constexpr std::size_t kParsers = 2;
constexpr std::size_t kMaxLine = 8192;

/// It is the newest actor, so a shutdown stops it first, and the others can still answer its lines.
class Intake : public actorrt::Actor {
public:
    Intake(std::uint16_t port, const ActorRef& rule)
        : Actor("intake"), _parsers(kParsers,
                                    [&] {
                                        return _supervisor.supervise(
                                            [rule] { return actorrt::makeRetained<Parser>(rule); });
                                    }),
          _listener(actorrt::EventLoop::of(this).listen("localhost", port, &Intake::_serve,
                                                        {.maxFrame = kMaxLine})) {
        actorrt::registerActor("parsers", _parsers);
        actorrt::registerActor("supervisor", _supervisor);
    }

    std::uint16_t port() const { return _listener.port(); }

private:
    void _serve(const Stream& client) {
        _clients.emplace(client.handle(), client);
        client.onFrame(actorrt::Framing::delimiter("\n"),
                       [this, client, lines = std::uint64_t{0}](std::string_view line) mutable {
                           return _answer(client, ++lines, {line.begin(), line.end()});
                       });
        // A sender that does not read its answers is held back.
        client.onPendingWrite([client] { client.pauseReads(); });
        client.onEos([client] { client.resumeReads(); });
        client.onDisconnected([this, client](const actorrt::Disconnect& end) {
            if (end.reason != end.Closed && end.reason != end.PeerClosed)
                std::cerr << "a sender was cut off: " << end.message << "\n";
            _clients.erase(client.handle());
        });
    }

    // A full mailbox mutes its sender, all the way back to here, and a muted actor reads no input.
    // That is all it takes for a slow disk to hold the senders back.
    Future<void> _answer(Stream client, std::uint64_t number, std::vector<std::uint8_t> line) {
        std::string answer;
        try {
            answer = co_await _submit(line);
        } catch (const actorrt::Error& error) {
            std::cerr << "a line was not stored: " << error.what() << "\n";
            answer = "retry";
        }
        client.writeFrame(std::to_string(number) + " " + answer);
    }

    Future<std::string> _submit(const std::vector<std::uint8_t>& line) const {
        const Receipt receipt;
        _parsers.tell("parse", line, Value::opaque(receipt));
        return receipt.future();
    }

    // Unlike the end of the process, a close sees the last answers through to the sender.
    void onStop() override {
        for (const auto& [handle, client] : _clients)
            client.close();
    }

    actorrt::Supervisor _supervisor;
    actorrt::Router _parsers;
    actorrt::Listener _listener;
    std::unordered_map<actorrt_stream*, Stream> _clients;
};

/// What Python calls: it opens the intake, and fills in receipts.
class Gateway : public actorrt::Actor {
public:
    Gateway() : Actor("gateway", {.capacity = kCapacity}) {
        expose("open", [this](std::uint16_t port, const ActorRef& rule) {
            _intake = actorrt::makeRetained<Intake>(port, rule);
            return _intake->port();
        });
        expose("answer", [](const std::vector<Value>& receipts, const std::string& answer) {
            for (const Value& receipt : receipts)
                receipt.asOpaque<Receipt>().setValue(answer);
        });
    }

private:
    actorrt::Retained<Intake> _intake;
};

__attribute__((constructor)) void registerGateway() {
    actorrt::registerActor("gateway", actorrt::makeRetained<Gateway>());
}

} // namespace
