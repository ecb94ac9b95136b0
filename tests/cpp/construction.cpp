// makeRetained and new, and constructors that send, throw or make other actors.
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

/// Notes on which actor, and when, what its constructor began goes on.
struct Loader : OpenActor {
    enum Way { Itself, ByAMethod };

    Loader(const Executor& executor, Way way) : OpenActor("", {executor}) {
        if (way == Itself) {
            loaded = delay(0s).then([this] { return isOwnMessage(); });
        } else {
            load();
        }
        drain(executor);
        isWhole = true;
    }

    void load() {
        loaded = delay(0s).then([this] { return isOwnMessage(); });
    }
    bool isOwnMessage() const { return isWhole && currentActor() == this; }

    Future<bool> loaded;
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

TEST(under_new_nothing_runs_before_the_most_derived_constructor_ends) {
    struct alignas(512) Aligned : Whole {
        using Whole::Whole;
    };
    const Executor executor = Executor::dedicated();
    const Retained<Whole> plain = new Whole(executor);
    const Retained<Whole> nothrow = new (std::nothrow) Whole(executor);
    const Retained<Whole> aligned = new Aligned(executor);
    const Retained<Whole> both = new (std::nothrow) Aligned(executor);
    for (const Whole* actor : {plain, nothrow, aligned, both}) {
        actor->notes.waitFor(5);
        const volatile auto address = reinterpret_cast<std::uintptr_t>(actor);
        CHECK(actor == plain || actor == nothrow || address % 512 == 0);
    }
}

TEST(under_new_a_constructor_may_send_and_then_throw) {
    struct Doomed : OpenActor {
        Doomed(const Token& token, Retained<OpenActor>& escaped) {
            enqueue([token] { mustNotRun(); });
            enqueueAfter(0s, [token] { mustNotRun(); });
            escaped = this;
            giveUp();
        }
    };
    struct alignas(512) Aligned : Doomed {
        using Doomed::Doomed;
    };
    struct Early {
        Early() { giveUp(); }
    };
    struct Unborn : Early, Actor {};
    captureLog();
    const Token token = makeToken();
    Retained<OpenActor> escaped;
    CHECK_THROWS(Status::Cancelled, new Doomed(token, escaped));
    CHECK_THROWS(Status::Cancelled, new (std::nothrow) Aligned(token, escaped));
    CHECK_THROWS(Status::Cancelled, new Unborn);
    CHECK(isReturned(token));
    CHECK_STATUS(escaped->enqueue(mustNotRun), Status::Closed);
}

TEST(under_new_an_argument_may_make_an_actor_or_throw) {
    struct Outer : Whole {
        Outer(const Executor& executor, Retained<Whole> inner) : Whole(executor), inner(inner) {}
        Retained<Whole> inner;
    };
    const Executor executor = Executor::dedicated();
    const Retained<Outer> outer = new Outer(executor, new Whole(executor));
    outer->notes.waitFor(5);
    outer->inner->notes.waitFor(5);
    CHECK_THROWS(Status::Cancelled, new Outer(executor, (giveUp(), nullptr)));
}

TEST(the_expression_of_a_new_may_wait_for_its_actor) {
    const Journal log = captureLog();
    CHECK_EQ((new OpenActor)->ask([] { return 7; }).get(), 7);
    CHECK_EQ(whenAll((new OpenActor)->ask([] { return 7; })).wait(), true);
    Retained<OpenActor>(new OpenActor)->call(doNothing);
    Simulation simulation;
    const auto drive = [&](const Retained<OpenActor>& actor) {
        const Latch ran;
        actor->enqueue([ran] { ran.open(); });
        simulation.run();
        CHECK(ran.isOpen());
    };
    drive(new OpenActor);
    CHECK_TEXT(log.text(), "");
}

TEST(an_expression_that_waits_for_its_new_actor_unseen_does_not_hang) {
    const Journal log = captureLog();
    (new OpenActor("late"))->hold().open();
    log.waitFor("\"late\" was made with new");
}

TEST(an_expression_that_ends_the_process_or_the_runtime_loses_no_message) {
    const auto sendThen = [](OpenActor* actor, bool exits) {
        actor->enqueue([] { std::fputs("ran", stderr); });
        exits ? std::exit(0) : void(actorrt::shutdown(patience));
    };
    for (const bool exits : {false, true})
        CHECK_TEXT(runInChild([&] { sendThen(new OpenActor, exits); }), "ran");
}

TEST(an_actor_starts_when_its_statement_gives_it_to_a_retained) {
#ifdef __clang__
    check_skip_if(true, "Clang does not give a new its line");
#endif
    const Journal log = captureLog();
    Retained<OpenActor>(new OpenActor)->hold().open();
    CHECK_TEXT(log.text(), "");
}

TEST(a_factory_may_return_a_plain_pointer_to_an_actor_with_messages) {
    struct Starter : OpenActor {
        explicit Starter(const Executor& executor) : OpenActor("", {executor}) {
            enqueue(doNothing);
        }
    };
    const Executor executor = Executor::dedicated();
    const auto make = [executor] {
        auto* actor = new Starter(executor);
        drain(executor);
        return actor;
    };
    const Supervisor supervisor;
    supervisor.supervise(make).as<Starter>()->call(doNothing);
    stop(Router(2, make)).get();
}

TEST(under_new_a_parent_stops_before_the_children_of_its_constructor) {
    struct Noted : Actor {
        Noted(const char* name, Journal journal) : Actor(name), journal(std::move(journal)) {}
        void onStop() override { journal.add(actorName()); }
        Journal journal;
    };
    struct Parent : Noted {
        using Noted::Noted;
        Retained<Noted> first = new Noted("first", journal);
        Retained<Noted> second = makeRetained<Noted>("second", journal);
    };
    const Journal journal;
    const Retained<Parent> parent = new Parent("parent", journal);
    CHECK_OK(actorrt::shutdown(patience));
    CHECK_TEXT(journal.text(), "parent, second, first");
}

TEST(a_then_in_a_constructor_is_a_message_of_its_actor) {
    const Executor executor = Executor::dedicated();
    const auto check = [&](Loader::Way way, bool byNew) {
        const Retained<Loader> loader = byNew ? Retained<Loader>(new Loader(executor, way))
                                              : makeRetained<Loader>(executor, way);
        CHECK(loader->loaded.get());
    };
    for (const auto way : {Loader::Itself, Loader::ByAMethod}) {
        check(way, true);
        check(way, false);
        spawn()->call([&] { check(way, false); });
    }
    spawn()->call([&] { check(Loader::Itself, true); });
}

TEST(a_then_after_a_new_is_a_message_of_the_calling_actor) {
    const Journal log = captureLog();
    const auto caller = spawn();
    const auto isCaller = [&] { return Actor::currentActor() == caller; };
    CHECK(caller->ask([&] { return (new OpenActor)->ask(doNothing).then(isCaller); }).get());
    CHECK_TEXT(log.text(), "");

    struct Unclear {
        static Future<bool> attach(OpenActor* actor, const std::function<bool()>& function) {
            return actor->ask(doNothing).then(function);
        }
    };
    CHECK(caller->ask([&] { return Unclear::attach(new OpenActor, isCaller); }).get());
    CHECK_CONTAINS(log.text(), "use then(actor, function)");
}

TEST(a_message_that_runs_inside_a_constructor_keeps_its_own_thens) {
    struct Waiter : Actor {
        explicit Waiter(OpenActor* other) {
            const auto isOther = [other] { return currentActor() == other; };
            CHECK(other->ask([=] { return delay(1s).then(isOther); }).get());
        }
    };
    const Simulation simulation;
    const auto other = spawn();
    makeRetained<Waiter>(other);
    const Retained<Waiter> byNew = new Waiter(other);
}
