// Every part of the library, used at the awkward moments of a process's life.
#include "every_part.hpp"

using namespace actorrt;

namespace {

struct UserAtTheEnd {
    ~UserAtTheEnd() {
        useEveryPart();
        fputs("used", stderr);
    }
};

/// Each part either works without the runtime's threads, or says that they are gone.
void tryEveryPartTooLate() {
    for (const auto& part : parts::all)
        CHECK_EQ(parts::attempt(part, Status::Closed), false);
}

/// Keeps every part at work on other threads.
class Load {
public:
    Load() {
        for (auto& thread : _threads) {
            thread = std::thread([this] {
                for (; !_isOver.isOpen(); _rounds.add())
                    useEveryPart();
            });
        }
        _rounds.waitFor(1);
    }

    ~Load() {
        _isOver.open();
        for (auto& thread : _threads)
            thread.join();
    }

private:
    Latch _isOver;
    Tally _rounds;
    std::thread _threads[2];
};

/// Takes a while to be destroyed, as the last of a plug-in's code might.
auto slowToEnd(const Latch& hasEnded) {
    return std::shared_ptr<void>(nullptr, [hasEnded](void*) {
        std::this_thread::sleep_for(20ms);
        hasEnded.open();
    });
}

[[noreturn]] void leave() {
    std::exit(7);
}

} // namespace

TEST(every_part_works) {
    const Journal log = captureLog();
    useEveryPart();
    CHECK_TEXT(log.text(), "");
}

TEST(every_part_works_in_a_static_destructor) {
    const auto body = [] {
        useEveryPart();
        static const UserAtTheEnd user;
    };
    CHECK_TEXT(runInChild(body), "used");
}

TEST(a_static_destructor_may_be_the_first_to_use_the_library) {
    CHECK_TEXT(runInChild([] { static const UserAtTheEnd user; }), "used");
}

TEST(a_static_destructor_that_comes_after_the_halt_is_refused) {
    struct Late {
        ~Late() {
            tryEveryPartTooLate();
            fputs("refused", stderr);
        }
    };
    const auto body = [] {
        static const Late late;
        useEveryPart();
    };
    CHECK_CONTAINS(runInChild(body), "refused");
}

TEST(every_part_works_in_a_thread_local_destructor) {
    for (const bool isBeforeOurs : {true, false}) {
        const auto body = [=] {
            if (isBeforeOurs)
                useEveryPart();
            thread_local const UserAtTheEnd user;
            useEveryPart();
        };
        CHECK_TEXT(runInChild([&] { std::thread(body).join(); }), "used");
    }
}

TEST(every_part_works_in_a_key_destructor_that_comes_after_our_own) {
    static Tally uses;
    std::thread([] {
        useEveryPart();
        pthread_key_t key{};
        const auto use = [](void*) {
            useEveryPart();
            uses.add();
        };
        CHECK_EQ(pthread_key_create(&key, use), 0);
        CHECK_EQ(pthread_setspecific(key, &uses), 0);
    }).join();
    CHECK_EQ(uses, 1);
}

TEST(a_thread_local_destructor_may_call_from_each_kind_of_our_threads) {
    static Tally calls;
    struct Caller {
        ~Caller() {
            parts::call();
            parts::pool();
            calls.add();
        }
    };
    const auto arm = [] { thread_local const Caller caller; };
    spawn({}, {Executor::dedicated("own")})->call(arm);
    spawn({}, {workers(1)})->call(arm);
    ThreadPool().submit(arm).get();
    calls.waitFor(3);
}

TEST(handles_are_counted_until_the_last_of_the_hosts_code_has_run) {
    using Last = std::shared_ptr<void>;
    void (*const ways[])(Last) = {
        [](Last last) { delay(1ms).then([last = std::move(last)] {}); },
        [](Last last) { spawn()->enqueueAfter(1ms, [last = std::move(last)] {}); },
        [](Last last) { Executor::scheduler({"own", 1, {}, {}, [last = std::move(last)] {}}); },
        [](Last last) {
            struct Keeper : Actor {
                explicit Keeper(Last last)
                    : Actor({}, {Executor::dedicated()}), last(std::move(last)) {}
                Last last;
            };
            makeRetained<Keeper>(std::move(last));
        }};
    const std::size_t handles = actorrt_live_handles();
    for (const auto way : ways) {
        const Latch hasEnded;
        way(slowToEnd(hasEnded));
        CHECK_EVENTUALLY(actorrt_live_handles() == handles);
        CHECK(hasEnded.isOpen());
    }
}

TEST(after_shutdown_every_part_is_refused) {
    useEveryPart();
    CHECK_OK(shutdown(patience));
    tryEveryPartTooLate();
    CHECK_EVENTUALLY(threadsNamed("actorrt").empty());
}

TEST(after_shutdown_the_handles_from_before_it_are_safe_to_use) {
    const auto actor = spawn();
    ThreadPool pool;
    const Supervisor supervisor;
    const ActorRef child = supervisor.supervise([] { return spawn(); });
    const SequentialSpace space;
    const auto loop = EventLoop::of(actor);
    auto listener = loop.listen("127.0.0.1", 0, [](const Stream&) {});
    const Stream stream = loop.connect("127.0.0.1", listener.port());
    const Timer timer = actor->enqueueAfter(1h, mustNotRun);
    const auto late = delay(1h);
    const Promise<int> promise;
    CHECK_OK(shutdown(patience));

    CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Closed);
    CHECK_THROWS(Status::Closed, actor->ask(mustNotRun).get(patience));
    CHECK_THROWS(Status::Closed, pool.submit(mustNotRun).get(patience));
    CHECK_THROWS(Status::Closed, child.ask("any").get(patience));
    CHECK_THROWS(Status::Closed, supervisor.supervise([] { return spawn(); }));
    CHECK_THROWS(Status::Closed, loop.callLater(1ms, mustNotRun));
    CHECK_THROWS(Status::Closed, late.get(patience));
    CHECK_STATUS(stream.write("late"), Status::Closed);
    CHECK(!timer.cancel());
    actor->waitTillCaughtUp();
    kill(actor).get(patience);
    stop(supervisor).get(patience);
    pool.stop();
    listener.close();

    // These need no thread.
    CHECK(promise.setValue(7) && promise.future().get() == 7);
    CHECK(space.put(7) == Status::Ok && space.getp(7));
}

TEST(exit_may_come_from_any_kind_of_call_under_load) {
    void (*const ways[])() = {[] { spawn()->ask(leave).get(); },
                              [] { spawn({}, {Executor::dedicated("own")})->ask(leave).get(); },
                              [] { ThreadPool().submit(leave).get(); },
                              [] { delay(1ms).then(leave).get(); },
                              [] { spawn()->ask([] { return spawn()->ask(leave).get(); }).get(); },
                              [] {
                                  EventLoop::current().post(leave);
                                  EventLoop::current().run();
                              },
                              [] {
                                  const Simulation simulation;
                                  spawn()->ask(leave).get();
                              },
                              [] {
                                  setLogHandler([](LogLevel, const std::string& line) {
                                      line == "last" ? leave() : void();
                                  });
                                  spawn()->ask([] { writeLog(LogLevel::Info, "last"); }).get();
                              }};
    for (const auto way : ways) {
        const auto body = [&] {
            const auto ticker = spawn();
            ticker->enqueueEvery(10us, [] { spawn()->enqueue(doNothing); });
            way();
            FAIL("the call returned");
        };
        runInChild(body, 7);
    }
}

TEST(a_child_that_is_forked_under_load_uses_every_part_afresh) {
    skipIfBusyThreadsCannotFork();
    const Load load;
    for (int i = 0; i < 40; ++i) {
        const auto body = [] {
            useEveryPart();
            CHECK_OK(shutdown(patience));
            CHECK_EQ(actorrt_live_handles(), 0);
        };
        CHECK_TEXT(runInChild(body), "");
    }
}
