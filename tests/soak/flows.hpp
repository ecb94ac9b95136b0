// The work of the soak test. A flow does one bounded round, accounts for all of it, and returns how
// many messages, tasks, tuples or frames that was.
#pragma once

#include "support.hpp"

#include <actorrt/coroutine.hpp>

#include <numeric>
#include <random>

namespace soak {

using namespace actorrt;

class Dice {
public:
    explicit Dice(unsigned seed) : _random(seed) {}
    int below(int count) { return static_cast<int>(_random() % count); }
    bool oneIn(int count) { return below(count) == 0; }
    std::chrono::microseconds moment() { return std::chrono::microseconds(below(500)); }

private:
    std::mt19937 _random;
};

/// Has each of a round's numbers end in exactly one way.
class Ledger {
public:
    explicit Ledger(int count) : _marks(count) {}
    void mark(int number) { CHECK_EQ(_marks.at(number)++, 0); }
    bool isMarked(int number) const { return _marks.at(number) > 0; }
    long marked() const { return std::accumulate(_marks.begin(), _marks.end(), 0L); }

private:
    std::vector<std::atomic<int>> _marks;
};

/// Ok, or the status that it failed with.
template <class T>
Status outcomeOf(const Future<T>& future) {
    CHECK(future.wait(patience));
    try {
        future.get();
        return Status::Ok;
    } catch (const Error& error) {
        return error.status();
    }
}

/// Calls go through a router to supervised workers that crash and are killed. Each runs once.
class Crashes {
public:
    Crashes() : _supervisor(policy()), _router(3, [this] { return supervise(); }) {}

    long round(Dice& dice) {
        constexpr int count = 300;
        _ran = std::make_unique<Ledger>(count);
        std::vector<std::pair<int, Future<Value>>> asked;
        for (int number = 0; number < count; ++number) {
            if (dice.oneIn(2)) {
                asked.emplace_back(number, _router.ask("work", number, dice.oneIn(100)));
            } else {
                CHECK_OK(_router.tell("work", number, false));
            }
            if (dice.oneIn(200))
                (void)kill(_workers.at(dice.below(3)));
        }
        for (const auto& [number, future] : asked) {
            const Status status = outcomeOf(future);
            CHECK(status == Status::Failed || future.get().as<int>() == number);
        }
        CHECK_EVENTUALLY(_finished == count);
        CHECK_EQ(_ran->marked(), _finished.exchange(0));
        return count;
    }

    void finish() { stop(_supervisor).get(patience); }

private:
    static SupervisorOptions policy() {
        SupervisorOptions options;
        options.maxRestarts = SIZE_MAX;
        options.period = 100ms;
        options.backoff = 10us;
        options.maxBackoff = 1ms;
        return options;
    }

    ActorRef supervise() {
        return _workers.emplace_back(_supervisor.supervise([this] {
            auto worker = spawn("fragile", {{}, 16, OnError::Stop});
            worker->expose("work", [this](int number, bool crashes) {
                _ran->mark(number);
                ++_finished;
                return crashes ? throw Error(Status::Failed, "on purpose") : number;
            });
            return worker;
        }));
    }

    std::unique_ptr<Ledger> _ran;
    std::atomic<long> _finished{0};
    std::vector<ActorRef> _workers;
    Supervisor _supervisor;
    Router _router;
};

/// A bounded actor takes messages, timers and a batcher's items from another, until it is stopped.
inline long mail(Dice& dice) {
    struct Sink : OpenActor {
        using OpenActor::OpenActor;
        int next = 0;
        long items = 0;
        Batcher<int> batcher{this, [this] { items += std::ssize(batcher.pop()); }, 100us, 8, 32};
    };
    constexpr int count = 500;
    const Executor home = dice.oneIn(8) ? Executor::dedicated("sink") : Executor();
    const auto sink = makeRetained<Sink>("sink", ActorOptions{home, 8});
    Ledger timers(count);
    long pushed = 0, set = 0;
    const int stopAt = dice.below(2 * count);
    const int sent =
        spawn()
            ->ask([&] {
                int number = 0;
                for (; number < count; ++number) {
                    if (number == stopAt) {
                        CHECK_EVENTUALLY(timers.marked() == set);
                        (void)stop(sink);
                    }
                    if (sink->enqueue([&, number] { CHECK_EQ(sink->next++, number); }) !=
                        Status::Ok)
                        break;
                    pushed += sink->batcher.push(number) == Status::Ok;
                    if (dice.oneIn(10)) {
                        ++set;
                        const Timer timer =
                            sink->enqueueAfter(dice.moment(), [&, number] { timers.mark(number); });
                        if (dice.oneIn(2) && timer.cancel())
                            timers.mark(number);
                    }
                }
                return number;
            })
            .get(patience);
    CHECK_EVENTUALLY(timers.marked() == set);
    stop(sink).get(patience);
    CHECK_EQ(sent, std::min(count, stopAt));
    CHECK_EQ(sink->next, sent);
    CHECK_EQ(sink->items, pushed);
    return sent + pushed + set;
}

/// Tasks, some with subtasks, are delayed and cancelled, and their pool may be stopped by force.
inline long tasks(Dice& dice, ThreadPool& lasting) {
    constexpr int count = 300;
    Ledger ran(count);
    std::optional<ThreadPool> brief;
    ThreadPool& pool = dice.oneIn(4) ? brief.emplace() : lasting;
    std::vector<Future<int>> futures;
    for (int number = 0; number < count; ++number) {
        const auto task = [&, number, nests = dice.oneIn(10)] {
            ran.mark(number);
            return nests ? lasting.submit([=] { return number; }).get() : number;
        };
        futures.push_back(dice.oneIn(5) ? pool.submitAfter(dice.moment(), task)
                                        : pool.submit(task));
        if (dice.oneIn(5))
            futures.at(dice.below(number + 1)).cancel();
    }
    if (brief)
        brief->stop(true);
    for (int number = 0; number < count; ++number) {
        const Status status = outcomeOf(futures[number]);
        CHECK(status == Status::Ok || status == Status::Cancelled ||
              (brief && status == Status::Closed));
        CHECK_EQ(ran.isMarked(number), status == Status::Ok);
        CHECK(status != Status::Ok || futures[number].get() == number);
    }
    return count;
}

inline Future<void> consume(Space space, Ledger* taken, std::chrono::microseconds timeout) {
    for (;;) {
        try {
            const Tuple tuple = co_await space.getAsyncFor(timeout, "job", formal<int>);
            taken->mark(tuple[1].as<int>());
        } catch (const Error& error) {
            if (error.status() != Status::Timeout)
                throw;
        }
    }
}

/// Coroutines take tuples, time out and are cancelled. Each tuple is taken once.
inline long tuples(Dice& dice, const Space& space) {
    constexpr int count = 300;
    Ledger taken(count);
    const auto taker = spawn("taker");
    const auto start = [&] {
        return taker->ask(
            [&, timeout = 50us + dice.moment()] { return consume(space, &taken, timeout); });
    };
    const auto end = [](const Future<void>& consumer) { CHECK_EVENTUALLY(consumer.cancel()); };
    Future<void> consumers[] = {start(), start(), start()};
    for (int number = 0; number < count; ++number) {
        CHECK_OK(space.putFor(patience, "job", number));
        if (dice.oneIn(30))
            end(std::exchange(consumers[dice.below(3)], start()));
        if (dice.oneIn(30))
            (void)space.getAsync("job", formal<int>);
    }
    CHECK_EVENTUALLY(taken.marked() == count);
    std::for_each(std::begin(consumers), std::end(consumers), end);
    stop(taker).get(patience);
    CHECK_EQ(space.size(), 0);
    return count;
}

/// Clients talk to an actor for each connection. Some vanish in mid-frame, and the rest get every
/// answer in order.
class Sockets {
public:
    Sockets()
        : _listener(EventLoop::of(_acceptor).listen(
              "127.0.0.1", 0, [this](const Stream& stream) { serve(stream); })) {}

    long round(Dice& dice) {
        constexpr int clients = 4, count = 100;
        const EventLoop loop = EventLoop::current();
        long answers = 0;
        for (int client = 0; client < clients; ++client) {
            const Stream stream = loop.connect("127.0.0.1", _listener.port());
            const auto next = std::make_shared<int>(0);
            const int vanishAt = 1 + dice.below(2 * count);
            stream.onFrame(Framing::delimiter("\n"), [=, &answers](std::string_view frame) {
                CHECK_TEXT(frame, std::to_string((*next)++));
                ++answers;
                if (*next == vanishAt) {
                    stream.write("unfinish");
                    stream.abort();
                } else if (*next == count) {
                    stream.close();
                }
            });
            stream.onDisconnected(
                [=](const Disconnect&) { CHECK_EQ(*next, std::min(count, vanishAt)); });
            for (int number = 0; number < count; ++number)
                CHECK_OK(stream.writeFrame(std::to_string(number)));
        }
        loop.run();
        _connected += clients;
        _ended.waitFor(_connected);
        CHECK_EQ(_ended, _connected);
        // Leaves the system time to free the ports that closed connections keep.
        check_sleep(10 * MILLISECOND);
        return answers;
    }

private:
    void serve(const Stream& stream) {
        const auto session = spawn();
        stream.deliverTo(session);
        stream.onFrame(Framing::delimiter("\n"),
                       [stream](std::string_view frame) { (void)stream.tryWriteFrame(frame); });
        stream.onDisconnected([ended = _ended](const Disconnect&) { ended.add(); });
    }

    Retained<OpenActor> _acceptor = spawn("acceptor");
    Tally _ended;
    long _connected = 0;
    Listener _listener;
};

} // namespace soak
