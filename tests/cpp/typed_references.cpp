// Ref<T>: typed calls to an actor, through a supervisor and through a router.
#include "typed_support.hpp"

#include <unordered_set>

using namespace typed;

namespace {

/// Runs `check` on each kind of reference to one Clerk.
void onEachKind(std::size_t capacity,
                const std::function<void(const Ref<Clerk>&, const Journal&)>& check) {
    for (int kind = 0; kind < 4; ++kind) {
        const Journal journal;
        const Supervisor supervisor(prompt());
        Ref<Clerk> clerk;
        if (kind == 0) {
            clerk = makeRetained<Clerk>(journal, Tally(), capacity);
        } else if (kind == 1) {
            clerk = supervisor.supervise<Clerk>(journal, Tally(), capacity);
        } else if (kind == 2) {
            clerk = Router::of<Clerk>(1, journal, Tally(), capacity);
        } else {
            clerk = supervisor.superviseRouter<Clerk>(1, journal, Tally(), capacity);
        }
        check(clerk, journal);
        stop(clerk).get(patience);
    }
}

struct Fragile {
    Fragile() = default;
    Fragile(const Fragile& /*other*/) { throw std::length_error("no copy"); }
};

struct Porter : Clerk {
    using Clerk::Clerk;
    void carry(const Fragile& /*thing*/) {}
    long sum(int a, int b, int c, int d, int e, int f, int g, int h) {
        return a + b + c + d + e + f + g + h;
    }
    void count(const Tally& beats, std::string& own) {
        CHECK_TEXT(std::exchange(own, "used"), "fresh");
        beats.add();
    }
};

} // namespace

TEST(calls_take_methods_and_any_arguments) {
    onEachKind(0, [](const Ref<Clerk>& clerk, const Journal& journal) {
        CHECK_OK(clerk.tell(&Clerk::note, std::string("a")));
        CHECK_OK(clerk.tryTell(&Clerk::note, "b"));
        clerk.tellAsync(&Clerk::note, "c").get(patience);
        Future<std::unique_ptr<int>> doubled = clerk.ask(&Clerk::twice, std::make_unique<int>(21));
        CHECK_EQ(*doubled.get(patience), 42);
        CHECK_TEXT(journal.text(), "a, b, c");
        CHECK_TEXT(clerk.actorName(), "clerk");
    });
    CHECK_EQ(Ref(makeRetained<Porter>()).ask(&Porter::sum, 1, 2, 3, 4, 5, 6, 7, 8).get(), 36);
}

TEST(a_full_receiver_leaves_a_try_its_arguments) {
    onEachKind(1, [](const Ref<Clerk>& clerk, const Journal& journal) {
        const Latch gate = hold(clerk);
        CHECK_OK(clerk.tryTell(&Clerk::note, "a"));
        auto number = std::make_unique<int>(1);
        CHECK_STATUS(clerk.tryTell(&Clerk::twice, std::move(number)), Status::Full);
        CHECK(number != nullptr); // NOLINT(bugprone-use-after-move)

        const auto withdrawn = clerk.tellAsync(&Clerk::note, "never");
        const auto sent = clerk.tellAsync(&Clerk::note, "b");
        CHECK(!sent.ready());
        CHECK(withdrawn.cancel());
        BlockedCall blocked([&] { return clerk.tell(&Clerk::note, "c"); });
        gate.open();
        CHECK_OK(blocked.finish());
        sent.get(patience);
        clerk.ask(&Clerk::number).get(patience);
        CHECK_TEXT(journal.text(), "a, b, c");
    });
}

TEST(a_cancelled_ask_never_runs_and_frees_its_arguments) {
    onEachKind(0, [](const Ref<Clerk>& clerk, const Journal& /*journal*/) {
        const Latch gate = hold(clerk);
        const Token token = makeToken();
        CHECK(clerk.ask(&Clerk::run, "", [token] { mustNotRun(); }).cancel());
        CHECK_EVENTUALLY(isReturned(token));
        gate.open();
    });
}

TEST(a_stopped_receiver_refuses_every_kind_of_call) {
    const Journal log = captureLog();
    onEachKind(0, [](const Ref<Clerk>& clerk, const Journal& /*journal*/) {
        stop(clerk).get(patience);
        CHECK_STATUS(clerk.tell(&Clerk::crash), Status::Closed);
        CHECK_THROWS(Status::Closed, clerk.ask(&Clerk::number).get());
        CHECK_THROWS(Status::Closed, clerk.tellAsync(&Clerk::crash).get());
        CHECK(!clerk.tellAfter(1h, &Clerk::crash));
        CHECK(!clerk.tellEvery(1h, &Clerk::crash));
        CHECK_TEXT(clerk.actorName(), "clerk");
    });
    CHECK(log.has("a typed call was refused"));
    CHECK_STATUS(Ref<Clerk>().tryTell(&Clerk::crash), Status::InvalidArgument);
    CHECK_THROWS(Status::InvalidArgument, Ref<Clerk>().ask(&Clerk::number).get());
}

TEST(an_argument_that_throws_reaches_the_sender_and_takes_no_room) {
    const Journal log = captureLog();
    const Supervisor supervisor;
    for (const Ref<Porter>& porter : {Ref(makeRetained<Porter>(Journal(), Tally(), 1)),
                                      supervisor.supervise<Porter>(Journal(), Tally(), 1)}) {
        const Latch gate = hold(porter);
        const Fragile thing;
        checkThrown<std::length_error>("no copy", [&] { porter.tell(&Porter::carry, thing); });
        checkThrown<std::length_error>("no copy", [&] { porter.ask(&Porter::carry, thing); });
        checkThrown<std::length_error>("no copy", [&] { porter.tellAsync(&Porter::carry, thing); });
        checkThrown<std::length_error>("no copy",
                                       [&] { porter.tellAfter(1h, &Porter::carry, thing); });
        CHECK_OK(porter.tryTell(&Clerk::number));
        gate.open();
    }
    CHECK_TEXT(log.text(), "");
}

TEST(calls_that_had_not_started_survive_a_restart_in_order) {
    const Journal log = captureLog(), journal;
    const Supervisor supervisor(prompt());
    const Ref<Clerk> clerk = supervisor.supervise<Clerk>(journal, Tally());
    const Latch gate = hold(clerk);
    const auto crashed = clerk.ask(&Clerk::crash);
    clerk.tell(&Clerk::note, "a");
    auto doubled = clerk.ask(&Clerk::twice, std::make_unique<int>(2));
    clerk.tell(&Clerk::crash);
    clerk.tell(&Clerk::note, "b");
    const auto named = ActorRef(clerk).ask("numberFor", "");
    CHECK_EQ(clerk.eventCount(), 7);
    gate.open();
    checkThrown<std::domain_error>("broken", [&] { crashed.get(patience); });
    CHECK_EQ(*doubled.get(patience), 4);
    CHECK_EQ(named.get(patience).as<long>(), 2);
    CHECK_TEXT(journal.text(), "a, b");
}

TEST(calls_wait_for_a_restart_and_are_freed_if_none_comes) {
    const Journal log = captureLog();
    const Supervisor supervisor(dormant());
    const Ref<Clerk> clerk = supervisor.supervise<Clerk>();
    kill(clerk).get(patience);
    const Token token = makeToken();
    const auto waiting = clerk.ask(&Clerk::keep, token);
    CHECK(isAlive(clerk));
    CHECK_EQ(clerk.eventCount(), 1);
    kill(supervisor).get(patience);
    CHECK_THROWS(Status::Closed, waiting.get(patience));
    CHECK_EVENTUALLY(isReturned(token));
    CHECK(!isAlive(clerk));
}

TEST(supervise_takes_a_restart_rule_and_copies_its_arguments) {
    struct Greeter : Actor {
        Greeter(std::string_view greeting, std::string&& name, int& made)
            : text(std::string(greeting) + name) {
            ++made;
        }
        std::string greet() const { return text; }
        std::string text;
    };
    const Journal log = captureLog();
    const Supervisor supervisor(prompt());
    int made = 0;
    const auto greeter = supervisor.supervise<Greeter>(std::string_view(std::string(40, 'o')),
                                                       std::string("h"), std::ref(made));
    kill(greeter).get(patience);
    CHECK_TEXT(greeter.ask(&Greeter::greet).get(patience), std::string(40, 'o') + "h");
    CHECK_EQ(made, 2);

    const auto once = supervisor.supervise<Clerk>(Restart::Never);
    kill(once).get(patience);
    CHECK_THROWS(Status::Closed, once.ask(&Clerk::number).get(patience));
}

TEST(a_reference_is_checked_when_it_gets_its_class) {
    const Supervisor supervisor;
    const auto porter = makeRetained<Porter>();
    const ActorRef untyped = Ref<Clerk>(porter);
    CHECK(Ref<Porter>(untyped) == porter);
    CHECK(!Ref<Clerk>(ActorRef()));
    CHECK(Value(Ref(porter)).as<Ref<Clerk>>() == untyped);
    CHECK_EQ(std::unordered_set<Ref<Clerk>>({porter, Ref(porter)}).size(), 1);

    detail::Handle<actorrt_actor> ofC;
    CHECK_OK(actorrt_actor_create(nullptr, nullptr, nullptr, ofC.out()));
    CHECK_OK(actorrt_actor_start(ofC.get()));
    const ActorRef foreign(detail::Handle<actorrt_ref>::share(ofC.get()));
    const ActorRef stranger = makeRetained<Stranger>();
    for (const ActorRef& wrong :
         std::vector<ActorRef>{stranger, foreign, supervisor, Router({untyped, stranger})})
        CHECK_THROWS(Status::InvalidArgument, (void)Ref<Clerk>(wrong));
}

TEST(a_restart_as_another_class_or_language_runs_no_typed_call) {
    const Journal log = captureLog();
    const Supervisor supervisor(prompt());
    const Ref<Clerk> clerk(supervisor.supervise([births = 0]() mutable -> ActorRef {
        if (++births == 1)
            return makeRetained<Clerk>();
        if (births == 2)
            return spawn("open", {{}, 0, OnError::Stop});
        detail::Handle<actorrt_ref> ofC;
        auto** actor = reinterpret_cast<actorrt_actor**>(ofC.out());
        CHECK_OK(actorrt_actor_create(nullptr, nullptr, nullptr, actor));
        CHECK_OK(actorrt_actor_start(*actor));
        return ActorRef(std::move(ofC));
    }));
    for (int restart = 0; restart < 2; ++restart) {
        kill(clerk).get(patience);
        CHECK_THROWS(Status::InvalidArgument, clerk.ask(&Clerk::crash).get(patience));
        const auto actor = clerk.resolve();
        CHECK_THROWS(Status::InvalidArgument, clerk.ask(&Clerk::crash).get(patience));
        CHECK(clerk.resolve().get() == actor.get());
    }
}

TEST(typed_timers_work_on_every_kind) {
    const Journal log = captureLog();
    onEachKind(0, [](const Ref<Clerk>& clerk, const Journal& journal) {
        const Token token = makeToken();
        const Timer never = clerk.tellAfter(1h, &Clerk::keep, token);
        CHECK_EQ(clerk.eventCount(), 1);
        CHECK(never.cancel());
        CHECK(isReturned(token));
        clerk.tellAfter(0s, &Clerk::note, "now");
        clerk.tellAfter(1ms, &Clerk::twice, std::make_unique<int>(1));
        clerk.tellAfter(2ms, &Clerk::note, "later");
        journal.waitFor("now, later");
        const Timer beats = clerk.tellEvery(1ms, &Clerk::note, std::string("beat"));
        journal.waitFor("beat, beat, beat");
        CHECK(beats.cancel());
        CHECK_THROWS(Status::InvalidArgument, clerk.tellEvery(0s, &Clerk::keep, token));
        CHECK_EVENTUALLY(isReturned(token));
        clerk.tellAfter(1h, &Clerk::crash);
    });
    CHECK(!log.has("dead letter"));
}

TEST(a_repeating_timer_outlives_restarts_and_shares_no_argument) {
    const Journal log = captureLog();
    const Supervisor supervisor(prompt());
    const auto porters = supervisor.superviseRouter<Porter>(3);
    const Tally beats;
    const ScopedTimer timer = porters.tellEvery(1ms, &Porter::count, beats, std::string("fresh"));
    beats.waitFor(6);
    kill(porters).get(patience);
    beats.waitFor(beats + 6);
}
