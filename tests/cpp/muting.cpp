// Overload: an actor that sends to a full mailbox or batcher is held back, and holds no thread.
#include "waiting_support.hpp"

#include <algorithm>
#include <random>

using namespace actorrt;

namespace {

/// The most places that one call overdraws.
constexpr long allowance = 8;

/// A mailbox of one that stays full until the gate is opened.
struct Full {
    explicit Full(const std::string& name = "full")
        : actor(spawn(name, withCapacity(1))), gate(actor->hold()) {
        CHECK_OK(actor->enqueue(doNothing));
    }

    void mute(OpenActor* sender) const {
        runOn(sender, [this] { CHECK_OK(actor->enqueue(doNothing)); }).get(patience);
    }

    Retained<OpenActor> actor;
    Latch gate;
};

/// Returns once the actor has set aside all that it was sent, and has nothing running.
void outwaitTurn(const std::string& name) {
    CHECK_EVENTUALLY(dump().find("actor \"" + name + "\": muted") != std::string::npos);
}

/// Checks that each of many senders' items arrive in order, and notes the most threads meanwhile.
class Ledger {
public:
    explicit Ledger(long senders) : _next(senders) {}

    void note(long sender, int item) {
        CHECK_EQ(_next[sender]++, item);
        if (_count++ % 10'000 == 0)
            _mostThreads = std::max(_mostThreads, threadsNamed("").size());
        _noted.add();
    }

    void checkHas(long count) const {
        _noted.waitFor(count);
        CHECK_LE(_mostThreads, _threadsBefore + 12);
    }

private:
    std::vector<int> _next;
    long _count = 0;
    Tally _noted;
    std::size_t _threadsBefore = threadsNamed("").size(), _mostThreads = 0;
};

/// Has each of `count` new actors take two messages, and call `send` twice in each.
void sendFromMany(long count, const std::function<Status(long sender, int item)>& send) {
    for (long sender = 0; sender < count; ++sender) {
        const auto actor = spawn();
        for (const int first : {0, 2})
            actor->enqueue([&send, sender, first] {
                CHECK_OK(send(sender, first));
                CHECK_OK(send(sender, first + 1));
            });
    }
}

struct Collector : OpenActor {
    explicit Collector(Ledger& ledger) : ledger(ledger) {}

    void process() {
        for (const auto& [sender, item] : items.pop())
            ledger.note(sender, item);
    }

    Ledger& ledger;
    Batcher<std::pair<long, int>> items{this, &Collector::process, 1ms, 0, 64};
};

} // namespace

TEST(a_hundred_thousand_senders_lose_nothing_in_a_mailbox_of_64) {
    const long senders = MANY(100'000);
    const auto receiver = spawn("", withCapacity(64));
    const Latch gate = receiver->hold();
    Ledger ledger(senders);
    const std::function<Status(long, int)> send = [&](long sender, int item) {
        return receiver->enqueue([&ledger, sender, item] { ledger.note(sender, item); });
    };
    sendFromMany(senders, send);
    // Each sender's second message waits in its own mailbox.
    CHECK_EVENTUALLY(receiver->eventCount() > std::size_t(2 * senders));
    CHECK_LE(receiver->eventCount(), 1 + 64 + 2 * senders);
    gate.open();
    ledger.checkHas(4 * senders);
    CHECK_OK(shutdown(patience));
}

TEST(a_hundred_thousand_pushers_lose_nothing_at_a_batchers_limit) {
    const long senders = MANY(100'000);
    spawn();
    Ledger ledger(senders);
    const auto receiver = makeRetained<Collector>(ledger);
    const Latch gate = receiver->hold();
    const std::function<Status(long, int)> push = [&](long sender, int item) {
        return receiver->items.push(std::pair(sender, item));
    };
    sendFromMany(senders, push);
    gate.open();
    ledger.checkHas(4 * senders);
    CHECK_OK(shutdown(patience));
}

TEST(one_call_that_sends_ten_million_keeps_the_backlog_flat) {
    const long count = CHECK_IS_SANITIZED ? 100'000 : 10'000'000, capacity = 1000;
    const auto receiver = spawn("", withCapacity(capacity));
    std::atomic<long> received{0};
    spawn()->call([&] {
        for (long sent = 1; sent <= count; ++sent) {
            receiver->enqueue([&received] { received.fetch_add(1, std::memory_order_relaxed); });
            if (sent - received.load(std::memory_order_relaxed) > capacity + allowance + 1)
                FAIL("%ld of %ld have been received", received.load(), sent);
        }
    });
    receiver->waitTillCaughtUp();
    CHECK_EQ(received.load(), count);
}

TEST(a_call_may_overdraw_each_of_many_receivers) {
    std::vector<Retained<OpenActor>> receivers;
    const Executor thread = Executor::dedicated();
    const Latch gate = spawn("", {thread})->hold();
    const Tally received;
    receivers.reserve(100);
    for (int i = 0; i < 100; ++i)
        receivers.push_back(spawn("", {thread, 1}));
    const auto broadcast = runOn(spawn(), [&] {
        for (int round = 0; round < 3; ++round)
            for (const auto& receiver : receivers)
                CHECK_OK(receiver->enqueue([received] { received.add(); }));
    });
    broadcast.get(patience);
    gate.open();
    received.waitFor(300);
}

TEST(full_actors_in_a_ring_lose_nothing_and_finish) {
    for (const std::size_t size : {2, 5, 300}) {
        const Journal log = captureLog();
        std::vector<Retained<OpenActor>> ring;
        ring.reserve(size);
        for (std::size_t i = 0; i < size; ++i)
            ring.push_back(spawn("", withCapacity(1)));
        const Tally finished;
        const std::function<void(std::size_t, int)> pass = [&](std::size_t at, int hops) {
            const std::size_t next = (at + 1) % size;
            if (hops == 0)
                return finished.add();
            CHECK_OK(ring[next]->enqueue([&pass, next, hops] { pass(next, hops - 1); }));
        };
        for (std::size_t at = 0; at < size; ++at)
            for (int token = 0; token < 5; ++token)
                ring[at]->ask([&pass, at] { pass(at, 30); });
        finished.waitFor(5 * long(size));
        for (const auto& actor : ring)
            actor->waitTillCaughtUp();
        CHECK_TEXT(log.text(), "");
    }
}

TEST(random_traffic_between_full_actors_arrives_in_order) {
    constexpr int size = 6, calls = 2000;
    captureLog();
    std::vector<Retained<OpenActor>> actors;
    actors.reserve(size);
    for (int i = 0; i < size; ++i)
        actors.push_back(spawn("", {{}, std::size_t(1 + i % 3), OnError::Resume, i % 2 == 0}));
    // By sender, then receiver. Each is touched by one actor only.
    int sent[size][size] = {}, received[size][size] = {};
    const Tally outstanding, done;
    std::mt19937 random(1);
    for (int call = 0; call < calls; ++call) {
        const int from = int(random() % size), to = int(random() % size);
        // A reentrant actor's calls would pass each other while one of them blocks.
        const int burst = from % 2 == 0 ? 1 : 1 + int(random() % 12);
        actors[from]->ask([&, from, to, burst] {
            const Exclusive section;
            for (int i = 0; i < burst; ++i) {
                outstanding.add();
                CHECK_OK(actors[to]->enqueue([&, from, to, number = sent[from][to]++] {
                    CHECK_EQ(received[from][to]++, number);
                    outstanding.add(-1);
                }));
            }
            done.add();
        });
    }
    done.waitFor(calls);
    CHECK_EVENTUALLY(outstanding == 0);
    CHECK_OK(shutdown(patience));
}

TEST(a_muted_actor_keeps_its_messages_and_timers_in_order_and_counted) {
    const Full full;
    const auto sender = spawn("sender");
    const Journal journal;
    full.mute(sender);
    sender->enqueue(journal.adding("first"));
    sender->enqueueAfter(0ms, journal.adding("timer"));
    sender->asynchronize(journal.adding("reply"))();
    sender->enqueue(journal.adding("last"));
    outwaitTurn("sender");
    CHECK_CONTAINS(dump(), "room in the mailbox or a batcher of actor \"full\"");
    CHECK_EVENTUALLY(sender->eventCount() == 4);
    CHECK_TEXT(journal.text(), "");
    full.gate.open();
    sender->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "first, timer, reply, last");
    CHECK_EQ(sender->eventCount(), 0);
}

TEST(a_muted_actor_lives_while_it_has_messages_and_no_longer) {
    const Full full;
    const std::size_t handles = actorrt_live_handles();
    const Journal journal;
    full.mute(spawn());
    outwaitHandles(handles);
    {
        const auto sender = spawn("sender");
        full.mute(sender);
        sender->enqueue(journal.adding("ran"));
    }
    outwaitTurn("sender");
    full.gate.open();
    journal.waitFor("ran");
    outwaitHandles(handles);
}

TEST(a_muted_actors_own_mailbox_fills_up) {
    const Full full;
    const auto sender = spawn("sender", withCapacity(2));
    full.mute(sender);
    CHECK_OK(sender->tryEnqueue(doNothing));
    CHECK_OK(sender->tryEnqueue(doNothing));
    outwaitTurn("sender");
    CHECK_STATUS(sender->tryEnqueue(mustNotRun), Status::Full);
    full.gate.open();
    sender->waitTillCaughtUp();
}

TEST(replies_reach_a_muted_actor) {
    const Full full;
    const auto sender = spawn("sender");
    const Promise<void> promise;
    const Journal journal;
    sender->call([&] { promise.future().then(journal.adding("continuation")); });
    full.mute(sender);
    sender->asynchronize(journal.adding("callback"))();
    sender->enqueue(journal.adding("message"));
    promise.setValue();
    journal.waitFor("continuation");
    CHECK_TEXT(journal.text(), "callback, continuation");
    full.gate.open();
    journal.waitFor("message");
}

TEST(a_stream_of_replies_does_not_undo_the_muting) {
    const Full full;
    const auto sender = spawn("sender");
    const Tally received;
    const auto pass = sender->asynchronize(
        [&] { CHECK_OK(full.actor->enqueue([received] { received.add(); })); });
    for (int i = 0; i < 1000; ++i)
        pass();
    outwaitTurn("sender");
    CHECK_LE(full.actor->eventCount(), 2 + allowance);
    full.gate.open();
    received.waitFor(1000);
}

TEST(a_stop_reaches_a_muted_actor_and_runs_what_it_had_accepted) {
    const Full full;
    const auto sender = spawn();
    const Tally received;
    full.mute(sender);
    for (int i = 0; i < 50; ++i)
        sender->enqueue([&] { CHECK_OK(full.actor->enqueue([received] { received.add(); })); });
    stop(sender).get(patience);
    full.gate.open();
    received.waitFor(50);
}

TEST(a_kill_reaches_a_muted_actor) {
    const Journal log = captureLog();
    const Full full;
    const auto sender = spawn("sender");
    full.mute(sender);
    sender->enqueue(mustNotRun);
    const auto call = runOn(sender, mustNotRun);
    outwaitTurn("sender");
    kill(sender).get(patience);
    CHECK_OUTCOME(call, Status::Closed);
    CHECK_CONTAINS(log.text(), "1 message(s) that never ran");
    full.gate.open();
}

TEST(a_kill_ends_a_send_that_blocks) {
    captureLog();
    const Full full;
    const auto sender = spawn();
    const auto call = blockOn(sender, [&] {
        for (long i = 0; i < allowance; ++i)
            CHECK_OK(full.actor->enqueue(doNothing));
        CHECK_STATUS(full.actor->enqueue(mustNotRun), Status::Closed);
    });
    kill(sender).get(patience);
    CHECK_OUTCOME(call, Status::Ok);
    full.gate.open();
    full.actor->waitTillCaughtUp();
}

TEST(a_stop_of_the_receiver_lets_its_muted_senders_go) {
    const Full full;
    const auto sender = spawn();
    full.mute(sender);
    const auto stopped = stop(full.actor);
    runOn(sender, doNothing).get(patience);
    full.gate.open();
    stopped.get(patience);
}

TEST(a_sender_is_let_go_when_the_receiver_waits_for_it) {
    const auto receiver = spawn("", withCapacity(1)), sender = spawn("sender");
    const Latch entered, gate;
    const auto call = runOn(receiver, [&] {
        entered.open();
        gate.wait();
        runOn(sender, doNothing).get();
    });
    entered.wait();
    runOn(sender, [&] { receiver->enqueue(doNothing), receiver->enqueue(doNothing); }).get();
    outwaitTurn("sender");
    gate.open();
    CHECK_OUTCOME(call, Status::Ok);
}

TEST(a_reentrant_sender_is_let_go_while_anyone_might_answer_the_receiver) {
    for (const bool isMutedFirst : {true, false}) {
        const auto receiver = spawn("", withCapacity(1));
        const auto sender = spawnReentrant("sender");
        const Promise<void> promise;
        const Latch entered, gate;
        const auto wait = [&] {
            entered.open();
            if (isMutedFirst)
                gate.wait();
            promise.future().get();
        };
        const auto call = isMutedFirst ? runOn(receiver, wait) : blockOn(receiver, wait);
        entered.wait();
        runOn(sender, [&] { receiver->enqueue(doNothing), receiver->enqueue(doNothing); }).get();
        sender->enqueue([promise] { promise.setValue(); });
        if (isMutedFirst)
            outwaitTurn("sender");
        gate.open();
        CHECK_OUTCOME(call, Status::Ok);
    }
}

TEST(with_no_spare_thread_a_call_overdraws_and_that_is_logged_once) {
    const Journal log = captureLog();
    const Executor narrow = Executor::scheduler({"narrow", 1, 1});
    const Promise<void> promise;
    const auto blocked = blockOn(spawn("", {narrow}), [&] { promise.future().get(); });
    const Full full;
    const Tally received;
    spawn("sender", {narrow})
        ->ask([&] {
            for (int i = 0; i < 100; ++i)
                CHECK_OK(full.actor->enqueue([received] { received.add(); }));
        })
        .get(patience);
    CHECK_EQ(occurrences(log, "actor \"sender\" cannot wait for room"), 1);
    full.gate.open();
    received.waitFor(100);
    promise.setValue();
    blocked.get();
}

TEST(a_send_with_a_timeout_waits_and_takes_no_place) {
    const Full full;
    const auto sender = spawn();
    sender->call([&] {
        actorrt_thread_limit_waits(MILLISECOND);
        CHECK_STATUS(full.actor->enqueue(mustNotRun), Status::Timeout);
        actorrt_thread_limit_waits(ACTORRT_FOREVER);
    });
    full.gate.open();
    full.actor->waitTillCaughtUp();
    const Latch gate = full.actor->hold();
    CHECK_OK(full.actor->tryEnqueue(doNothing));
    CHECK_STATUS(full.actor->tryEnqueue(mustNotRun), Status::Full);
    gate.open();
}

TEST(muting_and_its_cycles_work_in_a_simulation) {
    for (std::uint64_t seed = 1; seed <= 20; ++seed) {
        Simulation simulation(seed);
        const Retained<OpenActor> pair[] = {spawn("", withCapacity(1)), spawn("", withCapacity(1))};
        int finished = 0;
        const std::function<void(int)> pass = [&](int hops) {
            if (hops == 0)
                return void(++finished);
            CHECK_OK(pair[hops % 2]->enqueue([&pass, hops] { pass(hops - 1); }));
        };
        for (int token = 0; token < 10; ++token)
            pair[token % 2]->ask([&pass, token] { pass(21 + token); });
        simulation.run();
        CHECK_EQ(finished, 10);
    }
}
