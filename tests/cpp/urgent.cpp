// Urgent messages: ahead of the ordinary ones, in order, and never held back or dropped.
#include "waiting_support.hpp"

using namespace actorrt;

namespace {

class Scribe : public OpenActor {
public:
    explicit Scribe(Journal journal, const ActorOptions& options = {})
        : OpenActor("scribe", options), _journal(std::move(journal)) {
        expose("note", &Scribe::note);
    }
    void note(const std::string& entry) { _journal.add(entry); }
    void wait(const Latch& entered, const Latch& gate) {
        entered.open();
        gate.wait();
    }

private:
    Journal _journal;
};

} // namespace

TEST(they_go_first_and_each_kind_keeps_its_order) {
    const Journal journal;
    const auto actor = spawn();
    const Latch gate = actor->hold();
    CHECK_OK(actor->enqueue(journal.adding("a")));
    CHECK_OK(actor->enqueueUrgent(journal.adding("1")));
    CHECK_OK(actor->enqueue(journal.adding("b")));
    const auto answer = actor->askUrgent([journal] { return journal.text(); });
    CHECK_OK(actor->enqueueUrgent(journal.adding("2")));
    CHECK_EQ(actor->eventCount(), 6);
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "1, 2, a, b");
    CHECK_TEXT(answer.get(), "1");
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(one_overtakes_the_rest_of_a_turn_that_has_begun) {
    const Journal journal;
    const auto actor = spawn();
    const Latch gate = actor->hold();
    CHECK_OK(actor->enqueue([&] { CHECK_OK(actor->enqueueUrgent(journal.adding("urgent"))); }));
    CHECK_OK(actor->enqueue(journal.adding("plain")));
    gate.open();
    actor->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "urgent, plain");
}

TEST(they_need_no_room_and_are_never_dropped) {
    for (const Overflow overflow : {Overflow::Wait, Overflow::DropOldest, Overflow::DropNewest}) {
        const Journal journal;
        ActorOptions options = withCapacity(1);
        options.overflow = overflow;
        const auto actor = spawn("", options);
        const Latch gate = actor->hold();
        CHECK_OK(actor->enqueue(journal.adding("plain")));
        for (const char* entry : {"1", "2", "3"})
            CHECK_OK(actor->enqueueUrgent(journal.adding(entry)));
        gate.open();
        actor->waitTillCaughtUp();
        CHECK_TEXT(journal.text(), "1, 2, 3, plain");
    }
}

TEST(a_muted_actor_runs_them) {
    const Journal journal;
    const auto full = spawn("", withCapacity(1)), muted = spawn();
    const Latch gate = full->hold();
    CHECK_OK(full->enqueue(doNothing));
    runOn(muted, [&] { CHECK_OK(full->enqueue(doNothing)); }).get(patience);
    CHECK_OK(muted->enqueue(journal.adding("plain")));
    muted->askUrgent(journal.adding("urgent")).get(patience);
    CHECK_TEXT(journal.text(), "urgent");
    gate.open();
    journal.waitFor("urgent, plain");
}

TEST(an_exclusive_section_keeps_them_out) {
    const Journal journal;
    const auto actor = spawnReentrant();
    Promise<void> promise;
    const auto section = blockOn(actor, [&] {
        const Exclusive guard;
        promise.future().get();
        journal.add("section");
    });
    CHECK_OK(actor->enqueue(journal.adding("plain")));
    CHECK_OK(actor->enqueueUrgent(journal.adding("urgent")));
    promise.setValue();
    section.get(patience);
    journal.waitFor("section, urgent, plain");
}

TEST(a_stop_runs_those_that_it_has_accepted_and_refuses_the_rest) {
    const Journal journal, log = captureLog();
    const auto actor = spawn("door");
    const Latch gate = actor->hold();
    CHECK_OK(actor->enqueueUrgent(journal.adding("early")));
    const auto stopped = stop(actor);
    CHECK_OUTCOME(actor->askUrgent(mustNotRun), Status::Closed);
    CHECK_TEXT(log.text(), "");
    CHECK_STATUS(actor->enqueueUrgent(mustNotRun), Status::Closed);
    CHECK_CONTAINS(log.text(), "was refused: actor \"door\" has stopped");
    gate.open();
    stopped.get(patience);
    CHECK_TEXT(journal.text(), "early");
}

TEST(a_kill_drops_them_as_it_does_the_others) {
    const Journal log = captureLog();
    const auto actor = spawn();
    const Latch gate = actor->hold();
    CHECK_OK(actor->enqueueUrgent(mustNotRun));
    const auto asked = actor->askUrgent(mustNotRun);
    const auto killed = kill(actor);
    gate.open();
    killed.get(patience);
    CHECK_OUTCOME(asked, Status::Closed);
    CHECK_CONTAINS(log.text(), "ended with 1 message(s) that never ran");
}

TEST(racing_senders_each_keep_the_order_of_both_kinds) {
    constexpr int senders = 4, count = MANY(20'000);
    const auto actor = spawn("", withCapacity(16));
    std::array<std::array<int, 2>, senders> next{};
    std::vector<std::thread> threads;
    threads.reserve(senders);
    for (auto& own : next) {
        threads.emplace_back([&] {
            for (int n = 0; n < count; ++n) {
                CHECK_OK(actor->enqueueUrgent([&own, n] { CHECK_EQ(own[0]++, n); }));
                CHECK_OK(actor->enqueue([&own, n] {
                    CHECK_EQ(own[1]++, n);
                    CHECK_GE(own[0], n + 1);
                }));
            }
        });
    }
    for (auto& thread : threads)
        thread.join();
    actor->waitTillCaughtUp();
    for (const auto& own : next)
        CHECK(own[0] == count && own[1] == count);
    CHECK_EQ(actor->eventCount(), 0);
}

TEST(they_are_urgent_through_any_reference) {
    const Journal journal;
    Supervisor supervisor;
    const Ref<Scribe> references[] = {makeRetained<Scribe>(journal),
                                      supervisor.supervise<Scribe>(journal, withCapacity(2)),
                                      Router::of<Scribe>(1, journal, withCapacity(2)),
                                      Router::of<Scribe>(Routing::ByKey, 1, journal)};
    std::string expected;
    for (const auto& scribe : references) {
        const Latch entered, gate;
        CHECK_OK(ActorRef(scribe).tellUrgent("note", "first"));
        scribe.ask(&Scribe::note, "then").get(patience);
        const auto actor = detail::listOf<ActorRef>(actorrt_ref_actors, scribe.handle()).at(0);
        CHECK_OK(Ref<Scribe>(actor).tell(&Scribe::wait, entered, gate));
        entered.wait();
        CHECK_OK(scribe.tell(&Scribe::note, "a"));
        const auto last = scribe.ask(&Scribe::note, "b");
        CHECK_OK(scribe.tellUrgent(&Scribe::note, "1"));
        CHECK_OK(ActorRef(scribe).tellUrgent("note", "2"));
        const auto typed = scribe.askUrgent(&Scribe::note, "3");
        const auto named = ActorRef(scribe).askUrgent("note", "4");
        gate.open();
        last.get(patience);
        CHECK(typed.ready() && named.ready());
        expected += std::string(expected.empty() ? "" : ", ") + "first, then, 1, 2, 3, 4, a, b";
        CHECK_TEXT(journal.text(), expected);
    }
}

TEST(they_are_still_first_after_a_restart) {
    const Journal journal;
    Supervisor supervisor;
    const auto scribe = supervisor.supervise<Scribe>(journal);
    const Latch entered, gate;
    CHECK_OK(scribe.tell(&Scribe::wait, entered, gate));
    entered.wait();
    const auto last = scribe.ask(&Scribe::note, "plain");
    CHECK_OK(scribe.tellUrgent(&Scribe::note, "1"));
    const auto killed = kill(scribe);
    CHECK_OK(scribe.tellUrgent(&Scribe::note, "2"));
    gate.open();
    last.get(patience);
    CHECK_TEXT(journal.text(), "1, 2, plain");
}

TEST(a_send_with_a_timeout_gives_up_and_keeps_its_arguments) {
    const auto actor = makeRetained<Scribe>(Journal(), withCapacity(1));
    const Latch gate = actor->hold();
    CHECK_OK(actor->tryEnqueueFor(0s, doNothing));
    auto owned = std::make_unique<int>(7);
    const auto take = [](std::unique_ptr<int>) {};
    CHECK_STATUS(actor->tryEnqueueFor(5ms, take, std::move(owned)), Status::Timeout);
    CHECK_TEXT(lastError(), "actor \"scribe\" had no room in time");
    CHECK(owned != nullptr); // NOLINT(bugprone-use-after-move): a refusal moves nothing
    CHECK_STATUS(ActorRef(actor).tryTellFor(1ms, "note", "x"), Status::Timeout);
    CHECK_STATUS(Ref(actor).tryTellFor(1ms, &Scribe::note, "x"), Status::Timeout);
    // From an actor too, which would otherwise be muted.
    runOn(spawn(), [&] {
        CHECK_STATUS(actor->tryEnqueueFor(1ms, mustNotRun), Status::Timeout);
    }).get(patience);

    BlockedCall blocked([&] { return actor->tryEnqueueFor(patience, doNothing); });
    gate.open();
    CHECK_OK(blocked.finish());
}

TEST(a_push_with_a_timeout_gives_up) {
    const auto actor = spawn();
    Batcher<int> batcher(actor, [&] { batcher.pop(); }, 1h, 0, 1);
    const Latch gate = actor->hold();
    CHECK_OK(batcher.tryPushFor(1ms, 1));
    CHECK_STATUS(batcher.tryPushFor(1ms, 2), Status::Timeout);
    gate.open();
    CHECK_OK(batcher.tryPushFor(patience, 3));
    batcher.flush().get(patience);
}
