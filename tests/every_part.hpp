// One short use of each part of the library, for tests of the places from which it is called.
//
// Each waits for its own work, and throws an actorrt::Error if the library refuses it.
#pragma once

#include "support.hpp"

#include <csignal>
#include <optional>

namespace parts {

using namespace actorrt;

inline void require(Status status) {
    if (status != Status::Ok)
        throw Error(status, lastError());
}

inline void call() {
    const auto inner = spawn(), outer = spawn("outer", withCapacity(1));
    CHECK_EQ(outer->ask([inner] { return inner->ask([] { return 7; }).get(); }).get(patience), 7);
}

inline void dedicatedThread() {
    const auto actor = spawn({}, {Executor::dedicated("own")});
    CHECK_TEXT(actor->ask(threadName).get(patience), "own");
}

inline void timer() {
    CHECK_EQ(delay(10us).then([] { return 7; }).get(patience), 7);
}

inline void batcher() {
    struct Summer : Actor {
        Promise<int> popped;
        Batcher<int> items{this, [this] { popped.setValue(items.pop().at(0)); }, 10us};
    };
    const auto summer = makeRetained<Summer>();
    require(summer->items.push(7));
    CHECK_EQ(summer->popped.future().get(patience), 7);
}

inline void supervisor() {
    SupervisorOptions options;
    options.backoff = 10us;
    const Supervisor supervisor(options);
    const Tally lives;
    const ActorRef child = supervisor.supervise([lives] {
        lives.add();
        auto actor = spawn();
        actor->expose("life", [lives] { return long{lives}; });
        return actor;
    });
    const std::string name = "child of " + std::to_string(gettid());
    registerActor(name, Router({child}));
    kill(child).get(patience);
    CHECK_EQ(lookup(name).ask("life").get(patience).as<int>(), 2);
    unregisterActor(name);
    stop(supervisor).get(patience);
}

inline void pool() {
    ThreadPool pool;
    CHECK_EQ(pool.submitAfter(10us, [] { return 7; }).get(patience), 7);
}

inline void space() {
    const SequentialSpace space;
    const auto found = space.getAsyncFor(patience, "answer", formal<int>);
    require(space.put("answer", 7));
    CHECK_EQ(found.get(patience)[1].as<int>(), 7);
}

struct Echo {
    Listener listener;
    Stream client;
    Future<std::string> answer;
};

inline Echo startEcho(const EventLoop& loop) {
    auto listener = loop.listen("127.0.0.1", 0, [](const Stream& stream) {
        stream.onFrame([stream](std::string_view bytes) { stream.write(bytes); });
    });
    const Promise<std::string> promise;
    const auto client = loop.connect("localhost", listener.port());
    client.onFrame([=](std::string_view bytes) { promise.setValue(std::string(bytes)); });
    client.onDisconnected([=](const Disconnect& end) {
        const bool isShort = end.errorNumber == EMFILE || end.errorNumber == EAGAIN;
        promise.setException(Error(isShort ? Status::Exhausted : Status::Closed, end.message));
    });
    client.write("7");
    return {std::move(listener), client, promise.future()};
}

inline void threadsLoop() {
    struct Closing {
        EventLoop loop = EventLoop::current();
        ~Closing() { loop.close(); }
    } const own;
    const Echo echo = startEcho(own.loop);
    const auto signal = own.loop.watchSignal(SIGUSR2, [](int) {});
    const auto path = own.loop.watchPath("/dev/null", [](const PathEvent&) {});
    own.loop.runWhile([&] { return !echo.answer.ready(); });
    CHECK_TEXT(echo.answer.get(), "7");
}

inline void actorsLoop() {
    const auto actor = spawn();
    std::optional<Echo> echo;
    actor->ask([&] { echo = startEcho(EventLoop::of(actor)); }).get();
    const bool isAnswered = echo.value().answer.wait(patience);
    stop(actor).get(patience);
    CHECK(isAnswered);
    CHECK_TEXT(echo.value().answer.get(), "7");
}

inline void simulation() {
    const Simulation simulation;
    const auto actor = spawn("simulated");
    actor->ask([] { delay(1h).get(); }).get();
    CHECK(simulation.now() == 1h);
    CHECK_CONTAINS(dump(), "simulated");
}

struct Part {
    const char* name;
    void (*use)();
};

inline constexpr Part all[] = {{"call", call},
                               {"dedicated thread", dedicatedThread},
                               {"timer", timer},
                               {"batcher", batcher},
                               {"supervisor", supervisor},
                               {"pool", pool},
                               {"space", space},
                               {"thread's loop", threadsLoop},
                               {"actor's loop", actorsLoop},
                               {"simulation", simulation}};

/// False if it was refused, with `allowed` as the status.
inline bool attempt(const Part& part, Status allowed) {
    try {
        part.use();
        return true;
    } catch (const Error& error) {
        if (error.status() != allowed)
            FAIL("%s: %s", part.name, error.what());
        return false;
    }
}

} // namespace parts

inline void useEveryPart() {
    for (const auto& part : parts::all)
        parts::attempt(part, actorrt::Status::Ok);
}
