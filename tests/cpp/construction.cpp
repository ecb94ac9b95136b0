// makeRetained, and constructors that send, throw or make other actors.
#include "support.hpp"

using namespace actorrt;

namespace {

[[noreturn]] void giveUp() {
    throw Error(Status::Cancelled, "the constructor gave up");
}

/// Returns when `executor`, a dedicated thread, has run all that it could.
void drain(const Executor& executor) {
    outwaitTimers(2ms);
    spawn("", {executor})->call(doNothing);
}

/// Sends to itself in every way, and checks that nothing runs before it is whole.
struct Eager : OpenActor {
    explicit Eager(const Executor& executor) : OpenActor("eager", {executor}) {
        enqueue(&Eager::note);
        enqueueAfter(1ms, &Eager::note);
        asynchronize([this] { note(); })();
        items.push(1);
        std::thread([this] { enqueue(&Eager::note); }).join();
        drain(executor);
    }

    virtual void note() { mustNotRun(); }

    Batcher<int> items{this, [this] { items.pop(), note(); }};
};

struct Whole : Eager {
    explicit Whole(const Executor& executor) : Eager(executor) { drain(executor); }
    void note() override { notes.add(); }
    Tally notes;
};

/// Counts its blocks in `allocations`.
struct SelfAllocated : OpenActor {
    static inline std::atomic<int> allocations{0};

    static void* operator new(std::size_t size) { return ++allocations, ::operator new(size); }
    static void operator delete(void* block) { --allocations, ::operator delete(block); }

    SelfAllocated(const Executor& executor, bool throws) : OpenActor("", {executor}) {
        enqueue([this] { CHECK(isWhole); });
        drain(executor);
        if (throws)
            giveUp();
        isWhole = true;
    }

    bool isWhole = false;
};

} // namespace

TEST(nothing_runs_before_the_most_derived_constructor_ends) {
    makeRetained<Whole>(Executor::dedicated())->notes.waitFor(5);
}

TEST(a_constructor_that_retains_and_releases_itself_survives) {
    struct Fidget : OpenActor {
        Fidget() { const Retained<Fidget> self = this; }
    };
    const auto actor = makeRetained<Fidget>();
    CHECK_EQ(actor->refCount(), 1);
    actor->call(doNothing);
}

TEST(a_constructor_that_throws_leaks_nothing) {
    struct Doomed : Actor {
        explicit Doomed(const Token& token) : Actor("doomed", withCapacity(1)), member(token) {
            enqueue([token] { mustNotRun(); });
            enqueueAfter(0s, [token] { mustNotRun(); });
            enqueueAfter(1h, [token] { mustNotRun(); });
            enqueueEvery(1ms, [token] { mustNotRun(); });
            items.push(token);
            giveUp();
        }
        void afterEvent() override { mustNotRun(); }
        void onStop() override { mustNotRun(); }

        Token member;
        Batcher<Token> items{this, mustNotRun};
    };
    const Journal log = captureLog();
    const Token token = makeToken();
    CHECK_THROWS(Status::Cancelled, makeRetained<Doomed>(token));
    CHECK(isReturned(token));
    CHECK_CONTAINS(log.text(), "doomed");
}

TEST(a_constructor_may_throw_before_its_actor_base) {
    struct Early {
        Early() { giveUp(); }
    };
    struct Doomed : Early, Actor {};
    CHECK_THROWS(Status::Cancelled, makeRetained<Doomed>());
}

TEST(a_plain_constructor_may_throw_under_new) {
    struct Doomed : Actor {
        Doomed() { giveUp(); }
    };
    CHECK_THROWS(Status::Cancelled, new Doomed);
}

TEST(a_constructor_may_hand_out_this_and_then_throw) {
    struct Doomed : OpenActor {
        Doomed(Retained<OpenActor>& escaped, std::function<void()>& callback) {
            escaped = this;
            callback = asynchronize(mustNotRun);
            giveUp();
        }
    };
    const Journal log = captureLog();
    Retained<OpenActor> escaped;
    std::function<void()> callback;
    CHECK_THROWS(Status::Cancelled, makeRetained<Doomed>(escaped, callback));
    callback();
    CHECK_STATUS(escaped->enqueue(mustNotRun), Status::Closed);
    CHECK_CONTAINS(log.text(), "refused");
}

TEST(a_constructor_may_send_this_to_another_actor_and_then_throw) {
    struct Doomed : Actor {
        explicit Doomed(OpenActor* other) {
            other->enqueue([](const Retained<Actor>& /*doomed*/) {}, this);
            giveUp();
        }
    };
    const auto other = spawn();
    const Latch gate = other->hold();
    CHECK_THROWS(Status::Cancelled, makeRetained<Doomed>(other));
    gate.open();
}

TEST(a_constructor_may_make_other_actors_before_and_after_its_base) {
    struct Helpers {
        Helpers() { byNew->call(doNothing), byMake->call(doNothing); }
        Retained<OpenActor> byNew = new OpenActor;
        Retained<OpenActor> byMake = spawn();
    };
    struct Parent : Helpers, OpenActor {
        explicit Parent(const Executor& executor) : OpenActor("", {executor}) {
            enqueue([this] { CHECK(isWhole); });
            const Helpers later;
            drain(executor);
            isWhole = true;
        }
        bool isWhole = false;
    };
    const auto parent = makeRetained<Parent>(Executor::dedicated());
    parent->waitTillCaughtUp();
    CHECK_EQ(parent->refCount(), 1);
    CHECK_EQ(parent->byNew->refCount(), 1);
}

TEST(a_constructor_may_catch_the_failure_of_another) {
    struct Doomed : Actor {
        Doomed() { giveUp(); }
    };
    struct Parent : OpenActor {
        Parent() {
            CHECK_THROWS(Status::Cancelled, makeRetained<Doomed>());
            CHECK_THROWS(Status::Cancelled, new Doomed);
        }
    };
    makeRetained<Parent>()->call(doNothing);
}

TEST(a_constructor_that_waits_for_its_own_message_gets_deadlock) {
    struct Impatient : Actor {
        Impatient() {
            enqueue(doNothing);
            CHECK_THROWS(Status::Deadlock, waitTillCaughtUp());
        }
    };
    makeRetained<Impatient>();
}

TEST(a_message_may_construct_an_actor_that_throws) {
    struct Doomed : Actor {
        Doomed() { enqueue(mustNotRun), giveUp(); }
    };
    const auto parent = spawn();
    parent->call([&] {
        CHECK_THROWS(Status::Cancelled, makeRetained<Doomed>());
        CHECK(Actor::currentActor() == parent);
    });
}

TEST(a_constructor_that_throws_tells_its_links_and_monitors_why) {
    struct Doomed : Actor {
        explicit Doomed(const std::function<void(Actor*)>& tie) { tie(this), giveUp(); }
    };
    const Journal log = captureLog();
    const auto watcher = spawn(), linked = spawn();
    Future<void> ended;
    std::exception_ptr heard;
    const auto tie = [&](Actor* doomed) {
        ended = monitor(doomed);
        monitor(watcher, doomed, [&](const Exit& exit) { heard = exit.reason; });
        link(linked, doomed);
    };
    CHECK_THROWS(Status::Cancelled, makeRetained<Doomed>(tie));
    watcher->waitTillCaughtUp();
    CHECK(heard);
    CHECK_THROWS(Status::Cancelled, std::rethrow_exception(heard));
    CHECK_THROWS(Status::Cancelled, ended.get(patience));
    CHECK_THROWS(Status::Cancelled, monitor(linked).get(patience));
    CHECK_CONTAINS(log.text(), "the constructor gave up");
}

TEST(an_actor_may_be_over_aligned) {
    struct alignas(512) Aligned : Actor {};
    for (int i = 0; i < 10; ++i) {
        const auto actor = makeRetained<Aligned>();
        const volatile auto address = reinterpret_cast<std::uintptr_t>(actor.get());
        CHECK_EQ(address % 512, 0);
    }
}

TEST(an_actor_may_have_its_own_allocator) {
    const Executor executor = Executor::dedicated();
    CHECK_THROWS(Status::Cancelled, makeRetained<SelfAllocated>(executor, true));
    CHECK_EQ(SelfAllocated::allocations, 0);
    auto actor = makeRetained<SelfAllocated>(executor, false);
    CHECK_EQ(SelfAllocated::allocations, 1);
    actor = nullptr;
    CHECK_EVENTUALLY(SelfAllocated::allocations == 0);
}
