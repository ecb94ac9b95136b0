// The C++ half of service.py: it takes lines from TCP, and answers each. Loading this module
// registers its actor.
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

class Intake : public actorrt::Actor {
public:
    Intake() : Actor("intake") {
        expose("open", &Intake::_open);
        expose("close", &Intake::_close);
        // Fails if the parsers crash so often that their supervisor gives up.
        expose("until_ended", [this] { return actorrt::monitor(_supervisor); });
        actorrt::registerActor("parsers", _parsers);
    }

private:
    std::uint16_t _open(std::uint16_t port, ActorRef rule, ActorRef store) {
        _rule = std::move(rule);
        _store = std::move(store);
        const actorrt::StreamOptions options{.maxFrame = kMaxLine};
        _listener =
            actorrt::EventLoop::of(this).listen("localhost", port, &Intake::_serve, options);
        return _listener.port();
    }

    // A stream pauses while 64 of its handlers are suspended, and each lasts until its line is
    // committed. That is all it takes for a slow disk to hold the senders back.
    void _serve(const Stream& client) {
        _clients.emplace(client.handle(), client);
        client.onFrame(actorrt::Framing::delimiter("\n"),
                       [this, client, lines = std::uint64_t{0}](std::string_view line) mutable {
                           return _answer(client, ++lines, {line.begin(), line.end()});
                       });
        // So is a sender that does not read its answers.
        client.onPendingWrite([client] { client.pauseReads(); });
        client.onEos([client] { client.resumeReads(); });
        client.onDisconnected([this, client](const actorrt::Disconnect& end) {
            if (end.reason != end.Closed && end.reason != end.PeerClosed)
                std::cerr << "a sender was cut off: " << end.message << "\n";
            _clients.erase(client.handle());
            _clientLeft.signal();
        });
    }

    Future<void> _answer(Stream client, std::uint64_t number, std::vector<std::uint8_t> line) {
        std::string answer;
        try {
            answer = co_await _ingest(std::move(line));
        } catch (const actorrt::Error& error) {
            std::cerr << "a line was not stored: " << error.what() << "\n";
            answer = "retry";
        }
        client.writeFrame(std::to_string(number) + " " + answer);
    }

    Future<std::string> _ingest(std::vector<std::uint8_t> line) {
        const Value parsed = co_await _parsers.ask("parse", line);
        if (parsed.kind() == Value::Kind::String)
            co_return "malformed: " + parsed.as<std::string>();
        const Value entry = co_await _rule.ask("apply", parsed);
        if (entry.kind() == Value::Kind::Nil)
            co_return "skipped";
        co_await _store.ask("add", entry);
        co_return "stored";
    }

    /// Ends when every line that was taken has been answered.
    Future<void> _close() {
        _listener.close();
        for (const auto& [handle, client] : _clients)
            client.closeAfterHandlers();
        while (!_clients.empty())
            co_await _clientLeft.wait();
        co_await actorrt::stop(_supervisor);
    }

    actorrt::Supervisor _supervisor;
    actorrt::Router _parsers{
        kParsers, [this] { return _supervisor.supervise(actorrt::makeRetained<Parser>); }};
    ActorRef _rule;
    ActorRef _store;
    actorrt::Listener _listener;
    std::unordered_map<actorrt_stream*, Stream> _clients;
    actorrt::Condition _clientLeft;
};

__attribute__((constructor)) void registerIntake() {
    actorrt::registerActor("intake", actorrt::makeRetained<Intake>());
}

} // namespace
