// Weak references, scoped timers, and the calls that look around.
#include "typed_support.hpp"

using namespace typed;

TEST(a_weak_reference_keeps_nothing_alive) {
    auto clerk = makeRetained<Clerk>();
    const Weak<Clerk> weak = clerk;
    const Weak<Actor> base = weak;
    CHECK(weak.lock() == clerk && base.lock().get() == clerk.get());
    CHECK_EQ(clerk->refCount(), 1);
    stop(clerk).get(patience);
    CHECK(weak.lock() != nullptr);
    clerk.reset();
    CHECK_EVENTUALLY(!weak.lock());
    CHECK(!base.lock() && !Weak<Clerk>().lock());
}

TEST(a_weak_reference_can_be_made_in_a_constructor) {
    struct Node : Actor {
        Node(Weak<Node>& out, bool fails) : self(this) {
            out = self;
            if (fails)
                throw std::length_error("no node");
        }
        ~Node() override { CHECK(!self.lock()); }
        Weak<Node> self;
    };
    Weak<Node> weak;
    const auto node = makeRetained<Node>(weak, false);
    CHECK(weak.lock() == node);
    weak.reset();
    CHECK(!weak.lock());
}

TEST(a_weak_supervised_reference_outlives_restarts) {
    const Journal log = captureLog();
    const Supervisor supervisor(prompt());
    const Weak weak = supervisor.supervise<Clerk>(Journal(), Tally());
    kill(weak.lock()).get(patience);
    CHECK_EQ(weak.lock().ask(&Clerk::number).get(patience), 1);
    stop(weak.lock()).get(patience);
    CHECK_EVENTUALLY(!weak.lock());
}

TEST(a_scoped_timer_is_cancelled_when_it_is_dropped_or_replaced) {
    const auto actor = spawn();
    {
        ScopedTimer timer = actor->enqueueAfter(1h, mustNotRun);
        timer = actor->enqueueAfter(1h, mustNotRun);
        CHECK_EQ(actor->eventCount(), 1);
        ScopedTimer moved = std::move(timer);
        CHECK(moved && !timer); // NOLINT(bugprone-use-after-move)
        ScopedTimer& same = moved;
        moved = std::move(same);
        CHECK_EQ(actor->eventCount(), 1);
    }
    CHECK_EQ(actor->eventCount(), 0);
    const Timer released = ScopedTimer(actor->enqueueAfter(1h, mustNotRun)).release();
    CHECK(released.cancel());
}

TEST(a_stop_drops_timers_quietly_and_a_kill_does_not) {
    const Journal log = captureLog();
    for (const bool kills : {false, true}) {
        const auto actor = spawn();
        actor->enqueueAfter(1h, mustNotRun);
        (kills ? kill(actor) : stop(actor)).get(patience);
        CHECK_EQ(log.has("1 delayed call"), kills);
    }
}

TEST(a_reference_is_alive_until_it_begins_to_stop) {
    const Supervisor supervisor;
    const Ref<Clerk> plain = makeRetained<Clerk>(), child = supervisor.supervise<Clerk>();
    const Router router({plain, child});
    const Latch gate = hold(plain);
    stop(plain);
    CHECK(!isAlive(plain) && isAlive(child) && isAlive(router) && isAlive(supervisor));
    gate.open();
    stop(supervisor).get(patience);
    CHECK(!isAlive(child) && !isAlive(router) && !isAlive(supervisor) && !isAlive(ActorRef()));
}

TEST(the_list_of_actors_has_the_programs_own_oldest_first) {
    const auto first = spawn("first"), stopped = spawn();
    const Supervisor supervisor;
    const auto child = supervisor.supervise<Clerk>();
    const ScopedTimer relayed = child.tellAfter(1h, &Clerk::crash);
    stop(stopped).get(patience);
    const std::vector<ActorRef> expected{first, child.as<Clerk>()};
    CHECK(actors() == expected);
    CHECK_TEXT(actors().front().actorName(), "first");
    CHECK_TEXT(supervisor.actorName(), "supervisor");
    const Simulation simulation;
    const auto simulated = spawn();
    CHECK(actors() == std::vector<ActorRef>{simulated});
}

TEST(names_and_links_are_listed) {
    const auto a = spawn(), b = spawn(), watched = spawn();
    const Supervisor supervisor;
    const auto child = supervisor.supervise<Clerk>();
    registerActor("b", b);
    registerActor("a", a);
    CHECK(registeredNames() == std::vector<std::string>({"a", "b"}));
    link(a, b);
    link(a, child);
    monitor(a, watched, [](const Exit& /*exit*/) {});
    CHECK(links(a) == std::vector<ActorRef>({b, child.as<Clerk>()}));
    CHECK(links(child) == std::vector<ActorRef>{a});
    CHECK(links(watched).empty() && links(Router({a, b})).empty());
    unlink(a, child);
    stop(b).get(patience);
    CHECK(links(a).empty());
    unregisterActor("a");
    CHECK_EVENTUALLY(registeredNames().empty());
}

TEST(an_actor_can_stop_trapping_exits) {
    const Journal log = captureLog();
    const auto actor = spawn(), peer = spawn();
    trapExits(actor, [](const Exit& /*exit*/) { mustNotRun(); });
    trapExits(actor, nullptr);
    link(actor, peer);
    kill(peer).get(patience);
    CHECK(!isAlive(actor));
}
