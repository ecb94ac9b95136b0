// Mailboxes that drop a message when they are full.
#include "metrics_support.hpp"

#include <random>

using namespace actorrt;

namespace {

ActorOptions dropping(Overflow overflow, std::size_t capacity) {
    ActorOptions options = withCapacity(capacity);
    options.overflow = overflow;
    return options;
}

class Scribe : public OpenActor {
public:
    using Actor::enqueueAll;
    Scribe(Journal journal, Overflow overflow)
        : OpenActor("scribe", dropping(overflow, 2)), _journal(std::move(journal)) {
        expose("note", &Scribe::note);
    }
    void note(int entry) { _journal.add(std::to_string(entry)); }
    void wait(const Latch& entered, const Latch& gate) {
        entered.open();
        gate.wait();
    }

private:
    Journal _journal;
};

Latch hold(const Ref<Scribe>& scribe) {
    const Latch entered, gate;
    CHECK_OK(scribe.tell(&Scribe::wait, entered, gate));
    entered.wait();
    return gate;
}

long dropped(const std::string& name) {
    return sample("actorrt_messages_dropped_total", "actor", name);
}

} // namespace

TEST(a_policy_that_drops_needs_a_capacity) {
    CHECK_THROWS(Status::InvalidArgument, spawn("", dropping(Overflow::DropOldest, 0)));
}

TEST(the_oldest_go_and_are_destroyed_at_once) {
    const Journal journal, log = captureLog();
    const auto actor = spawn("sink", dropping(Overflow::DropOldest, 2));
    const Latch gate = actor->hold();
    const Token token = makeToken();
    const auto asked = actor->ask([token] {});
    CHECK_OK(actor->enqueue([token] { mustNotRun(); }));
    CHECK_OK(actor->tryEnqueue(journal.adding("a")));
    CHECK(actor->enqueueAsync(journal.adding("b")).ready());

    CHECK(isReturned(token));
    CHECK_TEXT(outcomeOf(asked).what(),
               "the mailbox of actor \"sink\" was full, and dropped the call");
    CHECK_OUTCOME(asked, Status::Full);
    CHECK_EQ(dropped("sink"), 2);
    CHECK_EQ(sample("actorrt_mailbox_depth", "actor", "sink"), 2);
    CHECK_EQ(actor->eventCount(), 3);
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "a, b");
    CHECK_TEXT(log.text(), "");
}

TEST(the_newest_go_and_a_sender_that_looks_is_told) {
    const Journal journal;
    const auto actor = spawn("sink", dropping(Overflow::DropNewest, 2));
    const Latch gate = actor->hold();
    CHECK_OK(actor->enqueue(journal.adding("a")));
    const auto kept = actor->ask(journal.adding("b"));
    CHECK_OK(actor->enqueue(mustNotRun));
    CHECK_OUTCOME(actor->ask(mustNotRun), Status::Full);
    CHECK_OUTCOME(actor->enqueueAsync(mustNotRun), Status::Full);
    CHECK_EQ(dropped("sink"), 3);
    // A refusal, and so no drop.
    CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Full);
    CHECK_EQ(dropped("sink"), 3);
    gate.open();
    kept.get(patience);
    CHECK_TEXT(journal.text(), "a, b");
}

TEST(a_batch_send_drops_as_a_loop_would) {
    const Journal journal;
    for (const Overflow overflow : {Overflow::DropOldest, Overflow::DropNewest}) {
        const auto scribe = makeRetained<Scribe>(journal, overflow);
        const Latch gate = scribe->hold();
        CHECK_OK(scribe->enqueueAll(&Scribe::note, std::vector{1, 2, 3, 4, 5}));
        gate.open();
        scribe->waitTillCaughtUp();
    }
    CHECK_TEXT(journal.text(), "4, 5, 1, 2");
    CHECK_EQ(dropped("scribe"), 6);
}

TEST(timers_callbacks_and_its_own_sends_are_never_dropped_and_keep_their_places) {
    const Journal journal;
    const auto actor = spawn("", dropping(Overflow::DropOldest, 2));
    const Latch entered, gate;
    CHECK_OK(actor->enqueue([&] {
        for (const char* entry : {"own 1", "own 2", "own 3"})
            CHECK_OK(actor->enqueue(journal.adding(entry)));
        entered.open();
        gate.wait();
    }));
    entered.wait();
    CHECK_OK(actor->enqueue(mustNotRun));
    actor->asynchronize(journal.adding("callback"))();
    CHECK_OK(actor->enqueue(journal.adding("a")));
    actor->enqueueAfter(0s, journal.adding("timer"));
    CHECK_OK(actor->enqueue(journal.adding("b")));
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "own 1, own 2, own 3, callback, a, timer, b");
}

TEST(a_cancelled_call_gives_its_place_up) {
    const Journal journal;
    const auto actor = spawn("sink", dropping(Overflow::DropNewest, 1));
    const Latch gate = actor->hold();
    CHECK(actor->ask(mustNotRun).cancel());
    CHECK_OK(actor->tryEnqueue(journal.adding("kept")));
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "kept");
    CHECK_EQ(dropped("sink"), 0);
}

TEST(a_stuck_or_muted_actor_keeps_no_more_than_its_capacity) {
    const auto full = spawn("", withCapacity(1));
    const auto stuck = spawn("stuck", dropping(Overflow::DropOldest, 3));
    const auto muted = spawn("muted", dropping(Overflow::DropOldest, 3));
    const Latch fullGate = full->hold(), stuckGate = stuck->hold();
    CHECK_OK(full->enqueue(doNothing));
    runOn(muted, [&] { CHECK_OK(full->enqueue(doNothing)); }).get(patience);
    const Tally sum;
    constexpr long count = MANY(100'000);
    for (long n = 1; n <= count; ++n) {
        for (const auto& actor : {stuck, muted})
            CHECK_OK(actor->enqueue([sum, n] { sum.add(n); }));
    }
    CHECK_EQ(sample("actorrt_mailbox_high_water", "actor", "stuck"), 3);
    CHECK_EVENTUALLY(sample("actorrt_mailbox_depth", "actor", "muted") == 3);
    fullGate.open();
    stuckGate.open();
    stuck->waitTillCaughtUp();
    muted->waitTillCaughtUp();
    CHECK_EQ(sum, 2 * (3 * count - 3));
}

TEST(a_stop_runs_what_is_left_and_a_kill_fails_it) {
    const Journal journal, log = captureLog();
    const auto stopped = spawn("", dropping(Overflow::DropOldest, 2));
    const auto killed = spawn("", dropping(Overflow::DropOldest, 2));
    const Latch gates[] = {stopped->hold(), killed->hold()};
    CHECK_OK(stopped->enqueue(journal.adding("ran")));
    CHECK_OK(killed->enqueue(mustNotRun));
    const auto asked = killed->ask(mustNotRun);
    const Future<void> ends[] = {stop(stopped), kill(killed)};
    CHECK_OUTCOME(stopped->ask(mustNotRun), Status::Closed);
    for (int which : {0, 1}) {
        gates[which].open();
        ends[which].get(patience);
    }
    CHECK_TEXT(journal.text(), "ran");
    CHECK_OUTCOME(asked, Status::Closed);
    CHECK_CONTAINS(log.text(), "1 message(s) that never ran");
}

TEST(values_are_bounded_in_the_same_way) {
    for (const auto& [overflow, first] :
         {std::pair{Overflow::DropOldest, 3}, {Overflow::DropNewest, 1}}) {
        const auto actor = spawn("", dropping(overflow, 2));
        for (int value = 1; value <= 4; ++value)
            CHECK_OK(send(actor, value));
        const auto pair =
            actor->ask([] { return std::vector{receive().as<int>(), receive().as<int>()}; });
        CHECK(pair.get(patience) == std::vector{first, first + 1});
    }
}

TEST(the_policy_holds_through_any_reference) {
    for (const auto& [overflow, kept] :
         {std::pair{Overflow::DropOldest, "3, 4"}, {Overflow::DropNewest, "1, 2"}}) {
        for (int kind = 0; kind < 3; ++kind) {
            const Journal journal;
            Supervisor supervisor;
            const Ref<Scribe> scribe = kind == 0 ? makeRetained<Scribe>(journal, overflow)
                                       : kind == 1
                                           ? supervisor.supervise<Scribe>(journal, overflow)
                                           : Ref<Scribe>(Router::of<Scribe>(1, journal, overflow));
            const long before = dropped("scribe");
            const Latch gate = hold(scribe);
            const auto first = scribe.ask(&Scribe::note, 1);
            CHECK_OK(ActorRef(scribe).tell("note", 2));
            CHECK_OK(scribe.tell(&Scribe::note, 3));
            const auto last = ActorRef(scribe).ask("note", 4);
            gate.open();
            const bool keepsNewest = overflow == Overflow::DropOldest;
            CHECK_OUTCOME(first, keepsNewest ? Status::Full : Status::Ok);
            CHECK_OUTCOME(last, keepsNewest ? Status::Ok : Status::Full);
            stop(scribe).get(patience);
            CHECK_TEXT(journal.text(), kept);
            CHECK_EQ(dropped("scribe") - before, 2);
        }
    }
}

TEST(the_policy_holds_during_a_restart) {
    for (const auto& [overflow, kept] :
         {std::pair{Overflow::DropOldest, "4, 5"}, {Overflow::DropNewest, "1, 2"}}) {
        const Journal journal;
        Supervisor supervisor;
        const auto scribe = supervisor.supervise<Scribe>(journal, overflow);
        const long before = dropped("scribe");
        const Latch gate = hold(scribe);
        CHECK_OK(scribe.tell(&Scribe::note, 1));
        const auto killed = kill(scribe);
        for (int entry = 2; entry <= 5; ++entry)
            CHECK_OK(scribe.tell(&Scribe::note, entry));
        gate.open();
        stop(scribe).get(patience);
        CHECK_TEXT(journal.text(), kept);
        CHECK_EQ(dropped("scribe") - before, 3);
    }
}

TEST(under_a_race_each_call_runs_in_order_or_is_counted_and_fails) {
    for (const auto& [overflow, name] :
         {std::pair{Overflow::DropOldest, "old"}, {Overflow::DropNewest, "new"}}) {
        constexpr long senders = 4, count = MANY(20'000);
        const auto actor = spawn(name, dropping(overflow, 8));
        std::array<long, senders> latest{};
        const Tally ran;
        std::vector<std::thread> threads;
        threads.reserve(senders);
        for (long sender = 0; sender < senders; ++sender) {
            threads.emplace_back([&, sender] {
                std::minstd_rand random(sender + 1);
                std::vector<Future<void>> asked;
                for (long n = 1; n <= count; ++n) {
                    const auto call = [&, sender, n] {
                        CHECK_GE(n, std::exchange(latest[sender], n) + 1);
                        ran.add();
                    };
                    if (random() % 2 == 0) {
                        CHECK_OK(actor->enqueue(call));
                    } else {
                        asked.push_back(actor->ask(call));
                    }
                }
                for (const auto& future : asked) {
                    const Status status = outcomeOf(future).status();
                    CHECK(status == Status::Ok || status == Status::Full);
                }
            });
        }
        for (auto& thread : threads)
            thread.join();
        actor->waitTillCaughtUp();
        CHECK_EQ(ran + dropped(name), senders * count);
        CHECK_EQ(sample("actorrt_messages_handled_total", "actor", name), ran);
        CHECK_EQ(actor->eventCount(), 0);
    }
}
