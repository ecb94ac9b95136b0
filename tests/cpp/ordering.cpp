// An actor runs one message at a time, in the order of the sends.
#include "support.hpp"

#include <array>
#include <random>

using namespace actorrt;

namespace {

constexpr int senders = 4;
constexpr int messagesEach = 20000;

/// Its state is not atomic, so a message that missed an earlier one's writes would fail.
class Auditor : public Actor {
public:
    using Actor::Actor;

    void send(int sender, int number) { CHECK_OK(enqueue(&Auditor::_receive, sender, number)); }

    void checkComplete() const {
        waitTillCaughtUp();
        CHECK_EQ(_total, senders * messagesEach);
    }

private:
    void _receive(int sender, int number) {
        CHECK(!_isRunning.exchange(true, std::memory_order_relaxed));
        CHECK_EQ(number, _next.at(sender)++);
        ++_total;
        _isRunning.store(false, std::memory_order_relaxed);
    }

    std::atomic<bool> _isRunning{false};
    std::array<int, senders> _next{};
    int _total = 0;
};

void sendFromThreads(const ActorOptions& options) {
    const auto auditor = makeRetained<Auditor>("auditor", options);
    std::array<std::thread, senders> threads;
    for (int sender = 0; sender < senders; ++sender) {
        threads.at(sender) = std::thread([&, sender] {
            for (int number = 0; number < messagesEach; ++number)
                auditor->send(sender, number);
        });
    }
    for (std::thread& thread : threads)
        thread.join();
    auditor->checkComplete();
}

} // namespace

TEST(messages_from_many_threads_run_one_at_a_time_in_each_senders_order) {
    sendFromThreads({workers(4)});
}

TEST(a_bounded_mailbox_keeps_each_senders_order) {
    sendFromThreads({workers(4), 256});
}

TEST(messages_from_many_actors_run_one_at_a_time_in_each_senders_order) {
    const Executor executor = workers(4);
    const auto auditor = makeRetained<Auditor>("auditor", ActorOptions{executor});
    const std::array<Retained<OpenActor>, senders> actors{
        spawn("", {executor}), spawn("", {executor}), spawn(), spawn("", {Executor::dedicated()})};
    for (int number = 0; number < messagesEach; ++number) {
        for (int sender = 0; sender < senders; ++sender)
            actors.at(sender)->enqueue([&, sender, number] { auditor->send(sender, number); });
    }
    for (const auto& actor : actors)
        actor->waitTillCaughtUp();
    auditor->checkComplete();
}

TEST(a_send_runs_before_one_that_it_caused_through_another_actor) {
    constexpr int rounds = 20000;
    const Executor executor = workers(4);
    const auto source = spawn("", {executor}), relay = spawn("", {executor});
    const auto sink = spawn("", {executor});
    int direct = 0, relayed = 0;
    for (int round = 0; round < rounds; ++round) {
        source->enqueue([&] {
            sink->enqueue([&] { ++direct; });
            relay->enqueue([&] { sink->enqueue([&] { CHECK_LE(++relayed, direct); }); });
        });
    }
    for (const auto& actor : {source, relay, sink})
        actor->waitTillCaughtUp();
    CHECK_EQ(relayed, rounds);
}

TEST(a_send_to_itself_runs_after_the_current_message_and_the_queued_ones) {
    const auto actor = spawn();
    const Journal journal;
    const Latch gate = actor->hold();
    actor->enqueue([actor, journal] {
        actor->enqueue(journal.adding("own"));
        journal.add("sender");
    });
    actor->enqueue(journal.adding("queued"));
    gate.open();
    journal.waitFor("own");
    CHECK_TEXT(journal.text(), "sender, queued, own");
}

TEST(no_message_is_lost_in_random_traffic) {
    constexpr int walkers = 64, steps = 2000;
    struct Network {
        void step(std::minstd_rand random, int left) {
            const std::size_t index = random() % actors.size();
            actors[index]->enqueue([this, random, left, index] {
                ++visits.at(index);
                left > 1 ? step(random, left - 1) : arrivals.add();
            });
        }
        std::array<Retained<OpenActor>, 50> actors;
        std::array<int, 50> visits{};
        Tally arrivals;
    } network;
    const std::array<Executor, 3> executors{Executor(), workers(3), Executor::dedicated()};
    for (std::size_t i = 0; i < network.actors.size(); ++i)
        network.actors.at(i) = spawn("", {executors.at(i % executors.size())});

    for (unsigned seed = 1; seed <= walkers; ++seed)
        network.step(std::minstd_rand(seed), steps);
    network.arrivals.waitFor(walkers);
    int total = 0;
    for (std::size_t i = 0; i < network.actors.size(); ++i) {
        network.actors.at(i)->waitTillCaughtUp();
        total += network.visits.at(i);
    }
    CHECK_EQ(total, walkers * steps);
}
