// The workloads with many actors at work at once, four of them from the Savina suite. They are
// written once for the runtimes where a message is a method call. A `Runtime` has:
//
// - `Actor`, a base class that is built from the runtime and has `send(&Class::method, args...)`
// - `spawn<Class>(args...)`, which returns a pointer that is good until the runtime's end
// - a destructor that waits for the messages that are under way
#pragma once

#include "harness.hpp"

#include <array>
#include <deque>
#include <optional>
#include <utility>

namespace bench {

/// Where a known number of actors report, from any thread.
class FinishLine {
public:
    explicit FinishLine(uint64_t reports) : _missing(reports) {}
    void report(uint64_t value) {
        _sum += value;
        if (--_missing == 0) {
            _done.set_value();
        }
    }
    void awaitSum(uint64_t expected) {
        _finished.wait();
        checkSum(_sum, expected);
    }

private:
    std::atomic<uint64_t> _missing;
    std::atomic<uint64_t> _sum{0};
    std::promise<void> _done;
    std::future<void> _finished = _done.get_future();
};

/// The same choices on every runtime.
class Dice {
public:
    explicit Dice(uint64_t seed) : _state(seed) {}
    uint64_t below(uint64_t limit) {
        _state = (_state * 1664525 + 1013904223) & 0xFFFFFFFF;
        return (_state * limit) >> 32;
    }

private:
    uint64_t _state;
};

inline uint64_t shareOf(uint64_t size, uint64_t parts) {
    return std::max<uint64_t>(1, size / parts);
}

template <class Runtime, uint64_t Walkers>
double randomWalk(uint64_t size) {
    static constexpr uint64_t kActors = 257;
    struct Place;
    std::vector<Place*> places;
    FinishLine finish(Walkers);
    struct Place : Runtime::Actor {
        Place(Runtime& runtime, const std::vector<Place*>& all, FinishLine& finish)
            : Runtime::Actor(runtime), all(all), finish(finish), dice(all.size()) {}
        void visit(std::string name, uint64_t hopsLeft, uint64_t sum) {
            sum += name.size();
            if (hopsLeft == 1) {
                finish.report(sum);
            } else {
                all[dice.below(kActors)]->send(&Place::visit, std::move(name), hopsLeft - 1, sum);
            }
        }
        const std::vector<Place*>& all;
        FinishLine& finish;
        Dice dice;
    };

    Runtime runtime;
    while (places.size() < kActors) {
        places.push_back(runtime.template spawn<Place>(places, finish));
    }
    const std::string name(40, 'w');
    const uint64_t hops = shareOf(size, Walkers);
    const Stopwatch stopwatch;
    for (uint64_t walker = 0; walker < Walkers; ++walker) {
        places[walker]->send(&Place::visit, name, hops, uint64_t{0});
    }
    finish.awaitSum(Walkers * hops * name.size());
    return stopwatch.nanosecondsPer(Walkers * hops);
}

template <class Runtime>
double big(uint64_t size) {
    static constexpr uint64_t kActors = 120;
    struct Member;
    std::vector<Member*> members;
    FinishLine finish(kActors);
    struct Member : Runtime::Actor {
        Member(Runtime& runtime, const std::vector<Member*>& all, FinishLine& finish)
            : Runtime::Actor(runtime), all(all), finish(finish), index(all.size()), dice(index) {}
        void pingSomeone(uint64_t left) {
            all[dice.below(kActors)]->send(&Member::ping, index, left);
        }
        void ping(uint64_t from, uint64_t left) { all[from]->send(&Member::pong, left); }
        void pong(uint64_t left) {
            sum += left;
            left == 1 ? finish.report(sum) : pingSomeone(left - 1);
        }
        const std::vector<Member*>& all;
        FinishLine& finish;
        uint64_t index;
        Dice dice;
        uint64_t sum = 0;
    };

    Runtime runtime;
    while (members.size() < kActors) {
        members.push_back(runtime.template spawn<Member>(members, finish));
    }
    const uint64_t pings = shareOf(size, 2 * kActors);
    const Stopwatch stopwatch;
    for (Member* member : members) {
        member->send(&Member::pingSomeone, pings);
    }
    finish.awaitSum(kActors * sumUpTo(pings));
    return stopwatch.nanosecondsPer(2 * kActors * pings);
}

template <class Runtime>
class Chameneos {
public:
    static double run(uint64_t meetings) { return Chameneos().measure(meetings); }

private:
    static constexpr uint64_t kCreatures = 100;

    struct Creature : Runtime::Actor {
        Creature(Runtime& runtime, Chameneos& game)
            : Runtime::Actor(runtime), game(game), index(game._creatures.size()),
              colour(index % 3) {}
        void visitMall() { game._mall->send(&Mall::arrive, index, colour, meetings); }
        void meet(uint64_t other, uint64_t otherColour) {
            const uint64_t third = (6 - colour - otherColour) % 3;
            game._creatures[other]->send(&Creature::change, third);
            change(third);
        }
        void change(uint64_t newColour) {
            colour = newColour;
            ++meetings;
            visitMall();
        }
        Chameneos& game;
        uint64_t index;
        uint64_t colour;
        uint64_t meetings = 0;
    };

    struct Mall : Runtime::Actor {
        Mall(Runtime& runtime, Chameneos& game, uint64_t meetings)
            : Runtime::Actor(runtime), game(game), meetingsLeft(meetings) {}
        void arrive(uint64_t creature, uint64_t colour, uint64_t itsMeetings) {
            if (meetingsLeft == 0) {
                game._finish.report(itsMeetings);
            } else if (waiting) {
                --meetingsLeft;
                game._creatures[*waiting]->send(&Creature::meet, creature, colour);
                waiting.reset();
            } else {
                waiting = creature;
            }
        }
        Chameneos& game;
        uint64_t meetingsLeft;
        std::optional<uint64_t> waiting;
    };

    double measure(uint64_t meetings) {
        Runtime runtime;
        _mall = runtime.template spawn<Mall>(*this, meetings);
        while (_creatures.size() < kCreatures) {
            _creatures.push_back(runtime.template spawn<Creature>(*this));
        }
        const Stopwatch stopwatch;
        for (Creature* creature : _creatures) {
            creature->send(&Creature::visitMall);
        }
        _finish.awaitSum(2 * meetings);
        return stopwatch.nanosecondsPer(meetings);
    }

    Mall* _mall = nullptr;
    std::vector<Creature*> _creatures;
    FinishLine _finish{kCreatures};
};

template <class Runtime>
class Dinner {
public:
    static double run(uint64_t meals) { return Dinner().measure(shareOf(meals, kSeats)); }

private:
    static constexpr uint64_t kSeats = 20;

    struct Philosopher : Runtime::Actor {
        Philosopher(Runtime& runtime, Dinner& dinner, uint64_t meals)
            : Runtime::Actor(runtime), dinner(dinner), seat(dinner._guests.size()),
              mealsLeft(meals) {}
        void askForForks() { dinner._waiter->send(&Waiter::lend, seat); }
        void eat() {
            dinner._waiter->send(&Waiter::takeBack, seat, mealsLeft);
            if (--mealsLeft > 0) {
                askForForks();
            }
        }
        Dinner& dinner;
        uint64_t seat;
        uint64_t mealsLeft;
    };

    struct Waiter : Runtime::Actor {
        Waiter(Runtime& runtime, Dinner& dinner, uint64_t meals)
            : Runtime::Actor(runtime), dinner(dinner), eaten(meals) {}
        void lend(uint64_t seat) {
            if (isLent[seat] || isLent[(seat + 1) % kSeats]) {
                dinner._guests[seat]->send(&Philosopher::askForForks);
            } else {
                isLent[seat] = isLent[(seat + 1) % kSeats] = true;
                dinner._guests[seat]->send(&Philosopher::eat);
            }
        }
        void takeBack(uint64_t seat, uint64_t meal) {
            isLent[seat] = isLent[(seat + 1) % kSeats] = false;
            if (eaten.add(meal)) {
                dinner._finish.report(eaten.sum());
            }
        }
        Dinner& dinner;
        Tally eaten;
        std::array<bool, kSeats> isLent{};
    };

    double measure(uint64_t mealsEach) {
        Runtime runtime;
        _waiter = runtime.template spawn<Waiter>(*this, kSeats * mealsEach);
        while (_guests.size() < kSeats) {
            _guests.push_back(runtime.template spawn<Philosopher>(*this, mealsEach));
        }
        const Stopwatch stopwatch;
        for (Philosopher* guest : _guests) {
            guest->send(&Philosopher::askForForks);
        }
        _finish.awaitSum(kSeats * sumUpTo(mealsEach));
        return stopwatch.nanosecondsPer(kSeats * mealsEach);
    }

    Waiter* _waiter = nullptr;
    std::vector<Philosopher*> _guests;
    FinishLine _finish{1};
};

template <class Runtime>
class BoundedBuffer {
public:
    static double run(uint64_t items) { return BoundedBuffer().measure(shareOf(items, kEach)); }

private:
    static constexpr uint64_t kEach = 40; // producers, and consumers
    static constexpr uint64_t kCapacity = 50;

    struct Producer : Runtime::Actor {
        Producer(Runtime& runtime, BoundedBuffer& plant, uint64_t items)
            : Runtime::Actor(runtime), plant(plant), index(plant._producers.size()),
              itemsLeft(items) {}
        void produce() {
            if (itemsLeft > 0) {
                plant._manager->send(&Manager::put, index, itemsLeft--);
            }
        }
        BoundedBuffer& plant;
        uint64_t index;
        uint64_t itemsLeft;
    };

    struct Consumer : Runtime::Actor {
        Consumer(Runtime& runtime, BoundedBuffer& plant)
            : Runtime::Actor(runtime), plant(plant), index(plant._consumers.size()) {}
        void consume(uint64_t item) { plant._manager->send(&Manager::consumed, index, item); }
        BoundedBuffer& plant;
        uint64_t index;
    };

    struct Manager : Runtime::Actor {
        Manager(Runtime& runtime, BoundedBuffer& plant, uint64_t items)
            : Runtime::Actor(runtime), plant(plant), tally(items) {
            for (uint64_t consumer = 0; consumer < kEach; ++consumer) {
                idleConsumers.push_back(consumer);
            }
        }
        void put(uint64_t producer, uint64_t item) {
            if (idleConsumers.empty()) {
                buffer.push_back(item);
            } else {
                plant._consumers[takeFirst(idleConsumers)]->send(&Consumer::consume, item);
            }
            // Each producer may have an item on its way.
            if (buffer.size() >= kCapacity - kEach) {
                heldProducers.push_back(producer);
            } else {
                plant._producers[producer]->send(&Producer::produce);
            }
        }
        void consumed(uint64_t consumer, uint64_t item) {
            if (buffer.empty()) {
                idleConsumers.push_back(consumer);
            } else {
                plant._consumers[consumer]->send(&Consumer::consume, takeFirst(buffer));
            }
            if (!heldProducers.empty()) {
                plant._producers[takeFirst(heldProducers)]->send(&Producer::produce);
            }
            if (tally.add(item)) {
                plant._finish.report(tally.sum());
            }
        }
        BoundedBuffer& plant;
        Tally tally;
        std::deque<uint64_t> buffer;
        std::deque<uint64_t> idleConsumers;
        std::deque<uint64_t> heldProducers;
    };

    static uint64_t takeFirst(std::deque<uint64_t>& queue) {
        const uint64_t first = queue.front();
        queue.pop_front();
        return first;
    }

    double measure(uint64_t itemsEach) {
        Runtime runtime;
        _manager = runtime.template spawn<Manager>(*this, kEach * itemsEach);
        while (_producers.size() < kEach) {
            _producers.push_back(runtime.template spawn<Producer>(*this, itemsEach));
            _consumers.push_back(runtime.template spawn<Consumer>(*this));
        }
        const Stopwatch stopwatch;
        for (Producer* producer : _producers) {
            producer->send(&Producer::produce);
        }
        _finish.awaitSum(kEach * sumUpTo(itemsEach));
        return stopwatch.nanosecondsPer(kEach * itemsEach);
    }

    Manager* _manager = nullptr;
    std::vector<Producer*> _producers;
    std::vector<Consumer*> _consumers;
    FinishLine _finish{1};
};

template <class Runtime>
double kilobytes(uint64_t messages) {
    using Kilobyte = std::array<uint64_t, 128>;
    struct Reader : Runtime::Actor {
        Reader(Runtime& runtime, FinishLine& finish, uint64_t messages)
            : Runtime::Actor(runtime), finish(finish), tally(messages) {}
        void read(const Kilobyte& words) {
            if (tally.add(words.front() + words.back())) {
                finish.report(tally.sum());
            }
        }
        FinishLine& finish;
        Tally tally;
    };

    FinishLine finish(1);
    Runtime runtime;
    Reader* reader = runtime.template spawn<Reader>(finish, messages);
    Kilobyte words{};
    const Stopwatch stopwatch;
    for (uint64_t value = 1; value <= messages; ++value) {
        words.fill(value);
        reader->send(&Reader::read, words);
    }
    finish.awaitSum(2 * sumUpTo(messages));
    return stopwatch.nanosecondsPer(messages);
}

struct Trickle {
    /// In microseconds, sorted.
    std::vector<double> latencies;
    double cpuMicrosecondsEach = 0;

    double percentile(size_t percent) const { return latencies[latencies.size() * percent / 100]; }
};

/// An outside thread sends one message, and sleeps for a millisecond.
template <class Runtime>
Trickle trickle(uint64_t messages) {
    struct Listener : Runtime::Actor {
        Listener(Runtime& runtime, FinishLine& finish, std::vector<double>& latencies)
            : Runtime::Actor(runtime), finish(finish), latencies(latencies) {}
        void hear(uint64_t number, Stopwatch sinceSent) {
            latencies[number - 1] = sinceSent.milliseconds() * 1e3;
            finish.report(number);
        }
        FinishLine& finish;
        std::vector<double>& latencies;
    };

    Trickle result{std::vector<double>(messages)};
    FinishLine finish(messages);
    Runtime runtime;
    Listener* listener = runtime.template spawn<Listener>(finish, result.latencies);
    const std::clock_t cpuAtStart = std::clock();
    for (uint64_t number = 1; number <= messages; ++number) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        listener->send(&Listener::hear, number, Stopwatch());
    }
    finish.awaitSum(sumUpTo(messages));
    const auto seconds = static_cast<double>(std::clock() - cpuAtStart) / CLOCKS_PER_SEC;
    result.cpuMicrosecondsEach = seconds * 1e6 / static_cast<double>(messages);
    std::sort(result.latencies.begin(), result.latencies.end());
    return result;
}

template <class Runtime>
Workloads withCrowds(Workloads workloads) {
    workloads.insert({
        {"walk-1", randomWalk<Runtime, 1>},
        {"walk-100", randomWalk<Runtime, 100>},
        {"big", big<Runtime>},
        {"chameneos", Chameneos<Runtime>::run},
        {"philosophers", Dinner<Runtime>::run},
        {"bounded-buffer", BoundedBuffer<Runtime>::run},
        {"kilobytes", kilobytes<Runtime>},
        {"trickle-p50", [](uint64_t size) { return trickle<Runtime>(size).percentile(50); }},
        {"trickle-p99", [](uint64_t size) { return trickle<Runtime>(size).percentile(99); }},
        {"trickle-cpu", [](uint64_t size) { return trickle<Runtime>(size).cpuMicrosecondsEach; }},
    });
    return workloads;
}

} // namespace bench
