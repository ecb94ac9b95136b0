// The workloads on actorrt that take a service's paths: awaits, bounds, timeouts and named calls.
#pragma once

#include "crowds.hpp"
#include "harness.hpp"

#include <actorrt/coroutine.hpp>
#include <actorrt/topic.hpp>

#include <chrono>
#include <future>
#include <utility>

namespace bench::services {

using actorrt::Actor;
using actorrt::Future;
using actorrt::makeRetained;
using actorrt::Retained;

/// No run lasts this long.
constexpr std::chrono::minutes kTimeout{1};

class Adder : public Actor {
public:
    Future<uint64_t> add(uint64_t value) { return ask(&Adder::_add, value); }

private:
    uint64_t _add(uint64_t value) { return _total += value; }

    uint64_t _total = 0;
};

inline double askFromOutside(uint64_t calls) {
    auto adder = makeRetained<Adder>();
    return nanosecondsPerAsk(calls, [&](uint64_t value) { return adder->add(value).get(); });
}

/// Answers with what it has awaited from an Adder.
class Broker : public Actor {
public:
    Future<uint64_t> add(uint64_t value) { return ask(&Broker::_add, value); }

private:
    Future<uint64_t> _add(uint64_t value) { co_return co_await _adder->add(value); }

    Retained<Adder> _adder = makeRetained<Adder>();
};

template <class Callee, bool hasTimeout>
class Asker : public Actor {
public:
    Future<uint64_t> addUpTo(uint64_t last) { return ask(&Asker::_addUpTo, last); }

private:
    Future<uint64_t> _addUpTo(uint64_t last) {
        uint64_t total = 0;
        for (uint64_t value = 1; value <= last; ++value) {
            if constexpr (hasTimeout) {
                total = co_await _adder->add(value).within(kTimeout);
            } else {
                total = co_await _adder->add(value);
            }
        }
        co_return total;
    }

    Retained<Callee> _adder = makeRetained<Callee>();
};

template <class Callee, bool hasTimeout>
double awaitAsk(uint64_t calls) {
    auto asker = makeRetained<Asker<Callee, hasTimeout>>();
    const Stopwatch stopwatch;
    checkSum(asker->addUpTo(calls).get(), sumUpTo(calls));
    return stopwatch.nanosecondsPer(calls);
}

class BoundedCounter : public Actor {
public:
    static constexpr size_t kCapacity = 64;

    BoundedCounter(uint64_t values, FinishLine* finish)
        : Actor("", {{}, kCapacity}), _tally(values), _finish(finish) {}
    void add(uint64_t value) { enqueue(&BoundedCounter::_add, value); }
    Future<void> addAsync(uint64_t value) { return enqueueAsync(&BoundedCounter::_add, value); }

private:
    void _add(uint64_t value) {
        if (_tally.add(value)) {
            _finish->report(_tally.sum());
        }
    }

    Tally _tally;
    FinishLine* _finish;
};

/// Sends every `stride`th value up to `last`, in one of three ways.
class Streamer : public Actor {
public:
    using Way = void (Streamer::*)(uint64_t first);

    Streamer(BoundedCounter* counter, uint64_t stride, uint64_t last)
        : _counter(counter), _stride(stride), _last(last) {}

    /// A full mailbox suspends the call.
    void awaitEach(uint64_t first) { enqueue(&Streamer::_awaitEach, first); }
    /// One value in each of its own messages, so a full mailbox mutes it.
    void pace(uint64_t first) { enqueue(&Streamer::_pace, first); }
    /// A full mailbox blocks the call's thread.
    void loop(uint64_t first) { enqueue(&Streamer::_loop, first); }

private:
    Future<void> _awaitEach(uint64_t first) {
        for (uint64_t value = first; value <= _last; value += _stride) {
            co_await _counter->addAsync(value);
        }
    }
    void _pace(uint64_t value) {
        if (value <= _last) {
            _counter->add(value);
            pace(value + _stride);
        }
    }
    void _loop(uint64_t first) {
        for (uint64_t value = first; value <= _last; value += _stride) {
            _counter->add(value);
        }
    }

    Retained<BoundedCounter> _counter;
    uint64_t _stride;
    uint64_t _last;
};

template <uint64_t Senders, Streamer::Way way>
double bounded(uint64_t messages) {
    FinishLine finish(1);
    auto counter = makeRetained<BoundedCounter>(messages, &finish);
    const Stopwatch stopwatch;
    for (uint64_t first = 1; first <= Senders; ++first) {
        (makeRetained<Streamer>(counter, Senders, messages).get()->*way)(first);
    }
    finish.awaitSum(sumUpTo(messages));
    const double result = stopwatch.nanosecondsPer(messages);
    counter->waitTillCaughtUp();
    return result;
}

/// Plays ping-pong by name.
class NamedPlayer : public Actor {
public:
    explicit NamedPlayer(FinishLine* finish) : _finish(finish) {
        expose("hit", &NamedPlayer::_hit);
    }
    void face(actorrt::ActorRef other) { enqueue(&NamedPlayer::_face, std::move(other)); }
    void start(uint64_t hits) { enqueue(&NamedPlayer::_hit, static_cast<int64_t>(hits)); }

private:
    void _face(actorrt::ActorRef other) { _other = std::move(other); }
    void _hit(int64_t left) {
        _sum += static_cast<uint64_t>(left);
        if (left <= 2) {
            _finish->report(_sum);
        }
        if (left > 1) {
            _other.tell("hit", left - 1);
        }
    }

    FinishLine* _finish;
    actorrt::ActorRef _other;
    uint64_t _sum = 0;
};

/// Plays ping-pong, and puts off a timeout at each hit.
class TimedPlayer : public Actor {
public:
    explicit TimedPlayer(FinishLine* finish) : _finish(finish) {}
    void face(TimedPlayer* other) { enqueue(&TimedPlayer::_face, other); }
    void start(uint64_t hits) { enqueue(&TimedPlayer::_hit, hits); }

private:
    void _face(Retained<TimedPlayer> other) {
        _other = std::move(other);
        _timeout.cancel();
    }
    void _hit(uint64_t left) {
        _timeout.cancel();
        _timeout = enqueueAfter(kTimeout, &TimedPlayer::_timeOut);
        _sum += left;
        if (left <= 2) {
            _finish->report(_sum);
        }
        if (left > 1) {
            _other->start(left - 1);
        }
    }
    void _timeOut() { _finish->report(0); }

    FinishLine* _finish;
    Retained<TimedPlayer> _other;
    actorrt::Timer _timeout;
    uint64_t _sum = 0;
};

template <class Player, class Opponent>
double pingPong(uint64_t hits) {
    FinishLine finish(std::min<uint64_t>(hits, 2));
    const std::array players{makeRetained<Player>(&finish), makeRetained<Player>(&finish)};
    players[0]->face(Opponent(players[1]));
    players[1]->face(Opponent(players[0]));
    const Stopwatch stopwatch;
    players[0]->start(hits);
    finish.awaitSum(sumUpTo(hits));
    const double result = stopwatch.nanosecondsPer(hits);
    for (const auto& player : players) {
        player->face(Opponent());
        player->waitTillCaughtUp();
    }
    return result;
}

/// Notes how long each message has waited to run.
class Timekeeper : public Actor {
public:
    void note() { enqueue(&Timekeeper::_note, Clock::now()); }
    /// The 99th percentile, in microseconds.
    double longWait(uint64_t expected) { return ask(&Timekeeper::_longWait, expected).get(); }

private:
    void _note(Clock::time_point sent) { _waits.push_back(Clock::now() - sent); }
    double _longWait(uint64_t expected) {
        checkSum(_waits.size(), expected);
        return percentile99(_waits);
    }

    std::vector<Clock::duration> _waits;
};

class Hog : public Actor {
public:
    /// Wakes `keeper`, and then keeps its worker for longer than fairness allows that to wait.
    Future<void> wakeAndCompute(Timekeeper* keeper) { return ask(&Hog::_wakeAndCompute, keeper); }
    /// Sends itself messages until it is stopped.
    void chatter() { static_cast<void>(tryEnqueue(&Hog::chatter)); }

private:
    void _wakeAndCompute(Timekeeper* keeper) const {
        keeper->note();
        for (const auto end = Clock::now() + std::chrono::milliseconds(3); Clock::now() < end;) {
        }
    }
};

inline double waitBehindLongCall(uint64_t calls) {
    auto hog = makeRetained<Hog>();
    auto keeper = makeRetained<Timekeeper>();
    for (uint64_t call = 0; call < calls; ++call) {
        hog->wakeAndCompute(keeper).get();
    }
    return keeper->longWait(calls);
}

inline double waitAmongBusyActors(uint64_t messages) {
    std::vector<Retained<Hog>> hogs(100);
    for (auto& hog : hogs) {
        hog = makeRetained<Hog>();
        hog->chatter();
    }
    auto keeper = makeRetained<Timekeeper>();
    for (uint64_t message = 0; message < messages; ++message) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        keeper->note();
    }
    const double result = keeper->longWait(messages);
    for (const auto& hog : hogs) {
        actorrt::stop(hog).get();
    }
    return result;
}

constexpr size_t kTextSize = 40;

/// One of the many that get each number.
class Listener : public Actor {
public:
    Listener(FinishLine* finish, uint64_t numbers) : _finish(finish), _tally(numbers) {}
    void send(uint64_t number) { enqueue(&Listener::hear, number); }
    void send(uint64_t number, const std::string& text) { enqueue(&Listener::read, number, text); }
    void read(uint64_t number, const std::string& text) { hear(number + text.size() - kTextSize); }
    Future<void> catchUp() {
        return ask([] {});
    }
    void hear(uint64_t number) {
        if (_tally.add(number)) {
            _finish->report(_tally.sum());
        }
    }

private:
    FinishLine* _finish;
    Tally _tally;
};

/// Text is std::string, or left out.
template <bool byTopic, class... Text>
class Announcer : public Actor {
public:
    static constexpr uint64_t kListeners = 10'000;

    Announcer(FinishLine* finish, uint64_t numbers) : _listeners(kListeners) {
        for (auto& listener : _listeners) {
            listener = makeRetained<Listener>(finish, numbers);
            if constexpr (byTopic && sizeof...(Text) > 0) {
                _topic.subscribe(listener, &Listener::read);
            } else if constexpr (byTopic) {
                _topic.subscribe(listener, &Listener::hear);
            }
        }
    }
    void countDown(uint64_t from) { enqueue(&Announcer::_countDown, from); }

private:
    Future<void> _countDown(uint64_t from) {
        for (uint64_t number = from; number > 0; --number) {
            _announce(number, Text(kTextSize, 'x')...);
            // Or else it would run far ahead, and this would measure a backlog of millions.
            co_await _listeners.front()->catchUp();
            co_await _listeners.back()->catchUp();
            co_await _listeners[kListeners / 2]->catchUp();
        }
    }
    void _announce(uint64_t number, const Text&... text) {
        if constexpr (byTopic) {
            _topic.publish(number, text...);
        } else {
            for (const auto& listener : _listeners) {
                listener->send(number, text...);
            }
        }
    }

    std::vector<Retained<Listener>> _listeners;
    actorrt::Topic<uint64_t, Text...> _topic;
};

template <bool byTopic, class... Text>
double fanOut(uint64_t messages) {
    constexpr uint64_t kListeners = Announcer<byTopic>::kListeners;
    const uint64_t numbers = std::max<uint64_t>(messages / kListeners, 1);
    FinishLine finish(kListeners);
    auto announcer = makeRetained<Announcer<byTopic, Text...>>(&finish, numbers);
    const Stopwatch stopwatch;
    announcer->countDown(numbers);
    finish.awaitSum(kListeners * sumUpTo(numbers));
    return stopwatch.nanosecondsPer(numbers * kListeners);
}

inline Workloads withServices(Workloads workloads) {
    workloads.insert({
        {"ask", askFromOutside},
        {"await-ask", awaitAsk<Adder, false>},
        {"await-nested", awaitAsk<Broker, false>},
        {"await-within", awaitAsk<Adder, true>},
        {"bounded-1", bounded<1, &Streamer::awaitEach>},
        {"bounded-100", bounded<100, &Streamer::awaitEach>},
        {"muted-1", bounded<1, &Streamer::pace>},
        {"muted-100", bounded<100, &Streamer::pace>},
        {"blocked-1", bounded<1, &Streamer::loop>},
        {"blocked-100", bounded<100, &Streamer::loop>},
        {"named", pingPong<NamedPlayer, actorrt::ActorRef>},
        {"timeout-reset", pingPong<TimedPlayer, TimedPlayer*>},
        {"fan-out", fanOut<false>},
        {"publish", fanOut<true>},
        {"fan-out-text", fanOut<false, std::string>},
        {"publish-text", fanOut<true, std::string>},
        {"behind-long-call", waitBehindLongCall},
        {"among-busy", waitAmongBusyActors},
    });
    return workloads;
}

} // namespace bench::services
