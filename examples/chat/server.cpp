// A chat server over TLS: `chat_server CHAIN KEY USERS`. docs/tutorial-cpp.md builds it step by
// step.

#include <actorrt/coroutine.hpp>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>

using namespace std::chrono_literals;
using actorrt::Future;

namespace {

/// Checks logins against a directory, which has a file for each user with that one's token.
class Accounts : public actorrt::Actor {
public:
    explicit Accounts(std::filesystem::path directory)
        : Actor("accounts", {.onError = actorrt::OnError::Stop}), _directory(std::move(directory)) {
    }

    void check(const std::string& name, const std::string& token) const {
        const bool isFileName =
            name.find_first_of(std::string_view("/.\0", 3)) == std::string::npos;
        std::string expected;
        if (!name.empty() && isFileName) {
            std::ifstream file(_directory / name);
            file.exceptions(std::ios::badbit); // A disk that fails is a crash.
            std::getline(file, expected);
        }
        if (expected.empty() || token != expected)
            throw actorrt::Abort(std::invalid_argument("wrong name or token"));
    }

private:
    std::filesystem::path _directory;
};

/// One connection.
class Session : public actorrt::Actor {
public:
    Session(actorrt::Stream stream, actorrt::Ref<Accounts> accounts)
        : Actor("session", {.capacity = 64}), _stream(std::move(stream)),
          _accounts(std::move(accounts)) {
        _stream.deliverTo(this);
        _stream.onFrame(actorrt::Framing::delimiter("\n"), &Session::logIn);
        _stream.onDisconnected([this] { actorrt::stop(this); });
        _loginDeadline = enqueueAfter(30s, &Session::dismiss, "too slow to log in");
    }

private:
    Future<void> logIn(std::string line) {
        const actorrt::Exclusive nextLinesWait;
        const std::size_t space = line.find(' ');
        _name = line.substr(0, space);
        const std::string token = space == std::string::npos ? "" : line.substr(space + 1);
        try {
            co_await _accounts.ask(&Accounts::check, _name, token).within(2s);
        } catch (const std::invalid_argument&) {
            dismiss("cannot log in: wrong name or token");
            co_return;
        } catch (const std::exception&) { // Its text may name our files.
            dismiss("cannot log in: try again later");
            co_return;
        }
        _loginDeadline = {};
        _stream.onFrame(&Session::say);
        join("lobby");
    }

    void say(const std::string& line) {
        if (line.starts_with("/join ")) {
            join(line.substr(6));
        } else {
            _room.publish(_name, line);
        }
    }

    void join(const std::string& room) {
        _subscription.cancel();
        _room = actorrt::topic("room " + room);
        _subscription = _room.subscribe(this, &Session::hear);
        write("* you are in " + room);
    }

    void hear(const std::string& speaker, const std::string& line) { write(speaker + ": " + line); }

    void write(const std::string& line) {
        // A client that does not read must not hold the room up, or fill our memory.
        if (_stream.tryWriteFrame(line) == actorrt::Status::Full)
            _stream.abort();
    }

    void dismiss(const std::string& reason) {
        write("* " + reason);
        _stream.close();
    }

    void onStop() override { write("* goodbye"); }

    actorrt::Stream _stream;
    actorrt::Ref<Accounts> _accounts;
    actorrt::ScopedTimer _loginDeadline;
    std::string _name;
    actorrt::Topic<actorrt::Value> _room;
    actorrt::Subscription _subscription;
};

/// Answers any HTTP request with the metrics.
void serveMetrics(const actorrt::Stream& client) {
    client.onFrame(actorrt::Framing::delimiter("\r\n\r\n"), [client] {
        client.write("HTTP/1.0 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n");
        client.write(actorrt::metrics());
        client.close();
    });
}

void serve(const std::string& chain, const std::string& key, const std::filesystem::path& users) {
    const auto loop = actorrt::EventLoop::current();
    const auto terminate = loop.watchSignal(SIGTERM, [&] { loop.stop(); });
    const auto interrupt = loop.watchSignal(SIGINT, [&] { loop.stop(); });

    actorrt::Scope scope(30s); // What is still busy that long into the close is killed.
    actorrt::Supervisor supervisor;
    const auto accounts = supervisor.supervise<Accounts>(users);

    actorrt::StreamOptions options;
    options.tls = actorrt::Tls::server(chain, key);
    options.maxFrame = 4 << 10;
    options.maxOutput = 256 << 10;
    const auto accept = [accounts](const actorrt::Stream& client) {
        actorrt::makeRetained<Session>(client, accounts);
    };
    const auto chat = loop.listen("localhost", 0, accept, options);
    const auto metrics = loop.listen("localhost", 0, serveMetrics);
    std::cout << "chat " << chat.port() << " metrics " << metrics.port() << "\n" << std::flush;

    loop.run();
    scope.close();
}

} // namespace

int main(int argc, char** argv) try {
    if (argc != 4) {
        std::cerr << "usage: chat_server CHAIN KEY USERS\n";
        return 2;
    }
    serve(argv[1], argv[2], argv[3]);
} catch (const std::exception& failure) {
    std::cerr << failure.what() << "\n";
    return 1;
}
