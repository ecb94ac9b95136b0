// What keeps an actor alive, and how it ends.
#include "support.hpp"

using namespace actorrt;

namespace {

class Mortal : public OpenActor {
public:
    explicit Mortal(Journal journal) : OpenActor("mortal"), _journal(std::move(journal)) {}
    void start() { enqueue(_journal.adding("started")); }

private:
    ~Mortal() override { _journal.add("destroyed"); }
    void onStop() override { _journal.add("stopped"); }

    Journal _journal;
};

struct Link : OpenActor {
    Link(Retained<Link> next, std::atomic<int>& destroyed, const ActorOptions& options)
        : OpenActor("", options), next(std::move(next)), destroyed(destroyed) {}
    ~Link() override { ++destroyed; }

    Retained<Link> next;
    std::atomic<int>& destroyed;
};

Retained<Link> makeChain(int length, std::atomic<int>& destroyed,
                         const ActorOptions& options = {}) {
    Retained<Link> head;
    for (int i = 0; i < length; ++i)
        head = makeRetained<Link>(std::move(head), destroyed, options);
    return head;
}

} // namespace

TEST(an_idle_actor_is_destroyed_by_its_last_release) {
    const Journal journal;
    Retained<Mortal> first = new Mortal(journal), second = first;
    first = nullptr;
    CHECK_TEXT(journal.text(), "");
    second = nullptr;
    CHECK_TEXT(journal.text(), "destroyed");
}

TEST(queued_calls_keep_an_actor_alive) {
    const Journal journal;
    auto actor = makeRetained<Mortal>(journal);
    const Latch gate = actor->hold();
    actor->enqueue(journal.adding("queued"));
    actor = nullptr;
    CHECK_TEXT(journal.text(), "");
    gate.open();
    journal.waitFor("destroyed");
    CHECK_TEXT(journal.text(), "queued, destroyed");
}

TEST(a_delayed_call_keeps_an_actor_alive) {
    const Journal journal;
    makeRetained<Mortal>(journal)->enqueueAfter(10ms, journal.adding("delayed"));
    journal.waitFor("destroyed");
    CHECK_TEXT(journal.text(), "delayed, destroyed");
}

TEST(an_actor_that_nobody_retained_runs_and_is_freed) {
    const Journal journal;
    (new Mortal(journal))->start();
    journal.waitFor("destroyed");
    CHECK_TEXT(journal.text(), "started, destroyed");
}

TEST(an_actor_that_nobody_retained_runs_its_timer_and_is_freed) {
    const Journal journal;
    (new Mortal(journal))->enqueueAfter(1ms, journal.adding("delayed"));
    journal.waitFor("destroyed");
    CHECK_TEXT(journal.text(), "delayed, destroyed");
}

TEST(a_message_may_retain_an_actor_that_had_no_reference_left) {
    const Journal journal;
    Retained<Actor> revived;
    const Latch done;
    (new Mortal(journal))->enqueue([&revived, done] {
        revived = Actor::currentActor();
        done.open();
    });
    done.wait();
    revived->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "");
    revived = nullptr;
    journal.waitFor("destroyed");
}

TEST(a_destructor_may_use_its_actor_and_send_to_others) {
    struct Reporter : Actor {
        Reporter(OpenActor* heir, Journal journal)
            : Actor("reporter"), heir(heir), journal(std::move(journal)) {}
        ~Reporter() override {
            CHECK_EQ(eventCount(), 0);
            heir->enqueue(journal.adding(actorName() + " is gone"));
        }
        Retained<OpenActor> heir;
        Journal journal;
    };
    const Journal journal;
    makeRetained<Reporter>(spawn(), journal);
    journal.waitFor("reporter is gone");
}

TEST(a_send_to_itself_from_a_destructor_is_refused_and_logged) {
    struct Stubborn : Actor {
        Stubborn() : Actor("stubborn") {}
        ~Stubborn() override {
            CHECK_STATUS(enqueue(mustNotRun), Status::Closed);
            CHECK(!enqueueAfter(1ms, mustNotRun));
        }
    };
    const Journal log = captureLog();
    makeRetained<Stubborn>();
    CHECK_CONTAINS(log.text(), "stubborn");
}

TEST(a_destructor_that_retains_its_actor_does_not_run_twice) {
    struct Clinging : Actor {
        explicit Clinging(Tally ends) : ends(std::move(ends)) {}
        ~Clinging() override {
            const Retained<Clinging> self = this;
            ends.add();
        }
        Tally ends;
    };
    const Tally ends;
    makeRetained<Clinging>(ends);
    CHECK_EQ(ends, 1);
}

TEST(an_actor_is_destroyed_once_when_its_last_message_races_its_last_release) {
    constexpr int actors = 50000;
    std::atomic<int> destroyed{0}, ran{0};
    for (int i = 0; i < actors; ++i)
        makeChain(1, destroyed)->enqueue([&] { ++ran; });
    CHECK_EVENTUALLY(actorrt_live_handles() == 0);
    CHECK_EQ(destroyed, actors);
    CHECK_EQ(ran, actors);
}

TEST(releasing_a_chain_of_a_million_actors_does_not_overflow_the_stack) {
    std::atomic<int> destroyed{0};
    makeChain(MANY(1000000), destroyed);
    CHECK_EQ(destroyed, MANY(1000000));
}

TEST(a_long_chain_may_end_on_a_worker) {
    std::atomic<int> destroyed{0};
    auto head = makeChain(MANY(300000), destroyed);
    const Latch gate = head->hold();
    head = nullptr;
    gate.open();
    CHECK_EVENTUALLY(destroyed == MANY(300000));
}

TEST(a_long_chain_may_end_on_a_dedicated_thread) {
    std::atomic<int> destroyed{0};
    makeChain(MANY(300000), destroyed, {Executor::dedicated()});
    CHECK_EVENTUALLY(destroyed == MANY(300000));
}

TEST(a_thread_local_may_hold_the_last_reference) {
    const Journal journal;
    std::thread([&] {
        struct Farewell {
            ~Farewell() { actor->start(); }
            Retained<Mortal> actor;
        };
        thread_local Farewell farewell;
        farewell.actor = makeRetained<Mortal>(journal);
    }).join();
    journal.waitFor("destroyed");
    CHECK_TEXT(journal.text(), "started, destroyed");
}
