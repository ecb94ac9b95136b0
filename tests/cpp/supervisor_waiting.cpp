// Supervisors, supervised references and routers wait without a thread.
#include "supervisor_support.hpp"

#include <algorithm>

using namespace families;

namespace {

/// Leaves the shared scheduler one worker, and no spare thread, for as long as it lives.
class Famine {
public:
    Famine() {
        for (int i = 0; i < spareThreads; ++i) {
            spawn()->enqueue([begun = _begun, end = _end.future()] {
                begun.add();
                end.get();
            });
        }
        _begun.waitFor(spareThreads);
        const auto blocks = [] {
            try {
                delay(1ms).get();
                return true;
            } catch (const Error&) {
                return false;
            }
        };
        CHECK_EVENTUALLY(!spawn()->ask(blocks).get(patience));
    }
    ~Famine() { _end.setValue(); }

private:
    static constexpr int spareThreads = 512;
    int _oneWorker = setenv("ACTORRT_THREADS", "1", 1);
    Promise<void> _end;
    Tally _begun;
};

/// A child of a capacity of 1 that is full, and whose restart waits for `birth`.
struct Restarting {
    Restarting() {
        crash(child);
        lineage.births.waitFor(2);
        CHECK_OK(child.tell("note", "first"));
    }

    Family family{prompt()};
    Lineage lineage{"narrow", {}, 1};
    ActorRef child = family.supervisor.supervise(lineage);
    Latch birth = lineage.delayRestart();
};

/// Has many actors each send twice, by two messages, and checks that they are muted until
/// `release`.
void checkMutes(const std::function<Status()>& sendOne, const std::function<void()>& release) {
    constexpr int count = 1000;
    const Executor executor = Executor::scheduler({"senders", 1});
    const Tally sent;
    for (int i = 0; i < count; ++i) {
        const auto sender = spawn({}, {executor});
        for (int message = 0; message < 2; ++message) {
            sender->enqueue([sendOne, sent] {
                CHECK_OK(sendOne());
                sent.add();
            });
        }
    }
    sent.waitFor(count);
    spawn({}, {executor})->call(doNothing);
    CHECK_EQ(sent, count);
    CHECK_LE(threadsNamed("senders").size(), 8);
    release();
    sent.waitFor(2L * count);
}

} // namespace

TEST(supervisors_halt_restart_and_stop_in_order_with_no_thread_to_spare) {
    const Famine famine;
    const Family inner(prompt());
    const Supervisor outer(prompt(Strategy::OneForAll));
    const ActorRef elder = outer.supervise(Lineage{"elder", inner.journal});
    outer.nest(inner.supervisor);
    crash(elder);
    // The elder comes back only after the others have been halted.
    CHECK_EQ(generationOf(elder), 2);
    CHECK_EQ(generationOf(inner.b), 2);
    stop(outer).get(patience);
    CHECK_TEXT(inner.history(),
               "+elder, -elder, -c, -b, -a, +elder, +a, +b, +c, -c, -b, -a, -elder");
    CHECK(!inner.log.has("stuck"));
}

TEST(a_supervisor_gives_up_in_order_with_no_thread_to_spare) {
    const Famine famine;
    const Family family(prompt(Strategy::OneForOne, 0));
    crash(family.b);
    CHECK_CONTAINS(reasonOf(family.supervisor), "b broke");
    CHECK_TEXT(family.history(), "-b, -c, -a");
}

TEST(many_supervisors_wait_for_their_children_on_few_threads) {
    constexpr int count = 1000;
    const Executor home = Executor::dedicated("home");
    const Latch gate = spawn({}, {home})->hold();
    const std::size_t before = threadsNamed("").size();
    std::vector<Future<void>> stops;
    std::vector<ActorRef> children;
    for (int i = 0; i < count; ++i) {
        const Supervisor supervisor(prompt());
        children.push_back(supervisor.supervise([home] { return spawn({}, {home}); }));
        stops.push_back(stop(supervisor));
    }
    for (const ActorRef& child : children)
        CHECK_EVENTUALLY(child.tryTell("anything") == Status::Closed);
    CHECK_LE(threadsNamed("").size(), before + std::thread::hardware_concurrency() + 16);
    gate.open();
    whenAll(stops).get(patience);
}

TEST(a_child_that_waits_for_the_stop_of_a_higher_supervisor_gets_deadlock) {
    const Family inner(prompt());
    const Supervisor outer(prompt());
    outer.nest(inner.supervisor);
    CHECK_OUTCOME(inner.b.as<Child>()->ask([&] { stop(outer).get(); }), Status::Deadlock);
    CHECK_TEXT(reasonOf(outer), "");
    CHECK_TEXT(inner.history(), "-c, -b, -a");
}

TEST(a_sibling_that_waits_for_a_call_which_outlives_a_crash_gets_deadlock) {
    const Family family(prompt(Strategy::OneForAll));
    const Latch gate = family.b.as<Child>()->hold();
    CHECK_OK(family.b.tell("crash"));
    const auto waited = blockOn(family.c.as<Child>(), [&] { family.b.ask("generation").get(); });
    gate.open();
    CHECK_OUTCOME(waited, Status::Deadlock);
    CHECK_EQ(generationOf(family.b), 2);
}

TEST(senders_to_a_child_that_is_restarting_and_full_are_muted) {
    const Restarting it;
    checkMutes([&] { return it.child.tell("note", "more"); }, [&] { it.birth.open(); });
    generationOf(it.child);
    CHECK_EQ(occurrences(it.lineage.journal, "more"), 2000);
}

TEST(senders_of_values_to_a_child_that_is_restarting_and_full_are_muted) {
    const Restarting it;
    checkMutes([&] { return send(it.child, 1); },
               [&] {
                   it.birth.open();
                   const auto receiveAll = [] {
                       for (int i = 0; i < 2000; ++i)
                           receive(patience);
                   };
                   it.child.as<Child>(patience)->ask(receiveAll).get(patience);
               });
}

TEST(senders_to_a_router_whose_workers_are_all_full_are_muted) {
    const Family family(prompt());
    const Lineage lineage{"narrow", {}, 1};
    const ActorRef plain = lineage(), supervised = family.supervisor.supervise(lineage);
    const Router full({plain, supervised});
    const Latch gates[] = {plain.as<Child>()->hold(), supervised.as<Child>()->hold()};
    for (int i = 0; i < 2; ++i)
        CHECK_OK(full.tryTell("note", "first"));
    checkMutes([&] { return full.tell("note", "more"); },
               [&] { std::for_each(gates, gates + 2, std::mem_fn(&Latch::open)); });
    stop(full).get(patience);
    CHECK_EQ(occurrences(lineage.journal, "more"), 2000);
}

TEST(the_calls_that_survive_a_crash_count_against_the_bound) {
    const Family family(dormant());
    const ActorRef child = family.supervisor.supervise(Lineage{"narrow", {}, 1});
    const Latch gate = child.as<Child>()->hold();
    const auto queued = child.ask("generation");
    const auto killed = kill(child);
    gate.open();
    killed.get(patience);
    CHECK_STATUS(child.tryTell("generation"), Status::Full);
    CHECK(queued.cancel());
    CHECK_OK(child.tryTell("generation"));
}

TEST(a_call_or_a_wait_that_is_given_up_during_a_restart_leaves_nothing_behind) {
    const Restarting it;
    const Token token = makeToken();
    const std::size_t handles = actorrt_live_handles();
    for (int i = 0; i < 20; ++i) {
        CHECK(it.child.ask("note", Value::opaque(token)).cancel());
        CHECK(it.child.tellAsync("note", Value::opaque(token)).cancel());
        CHECK_THROWS(Status::Timeout, it.child.as<Child>(10us));
        actorrt_thread_limit_waits(10'000);
        CHECK_STATUS(it.child.tell("note", Value::opaque(token)), Status::Timeout);
        actorrt_thread_limit_waits(ACTORRT_FOREVER);
        CHECK(isReturned(token));
    }
    CHECK_LE(actorrt_live_handles(), handles);
    it.birth.open();
    generationOf(it.child);
    CHECK_OK(it.child.tryTell("note", "last"));
    it.lineage.journal.waitFor("+narrow, first, last");
}

TEST(tell_async_is_ready_when_the_call_is_within_the_bound_of_any_kind_of_reference) {
    const Supervisor supervisor(prompt());
    for (const int kind : {0, 1, 2, 3}) {
        const Lineage lineage{"narrow", {}, 1};
        const ActorRef worker = kind % 2 ? supervisor.supervise(lineage) : lineage();
        const ActorRef target = kind < 2 ? worker : Router(std::vector{worker});
        const Latch gate = worker.as<Child>()->hold();
        const auto first = target.tellAsync("note", "one");
        const auto cancelled = target.tellAsync("note", "cancelled");
        const auto second = target.tellAsync("note", "two");
        target.tellAsync("note", "unwatched");
        CHECK(first.ready() && !first.cancel());
        CHECK(cancelled.cancel());
        CHECK(!second.ready());
        CHECK_OUTCOME(target.tellAsync("fly"), Status::NotFound);
        gate.open();
        second.get(patience);
        stop(target).get(patience);
        CHECK_TEXT(lineage.journal.text(), "+narrow, one, two, unwatched, -narrow");
        CHECK_OUTCOME(target.tellAsync("note", "late"), Status::Closed);
    }
    CHECK_OUTCOME(supervisor.tellAsync("note"), Status::NotFound);
}

TEST(tell_async_does_not_mute_and_waits_on_through_a_restart) {
    const Family family(prompt());
    const Lineage lineage{"narrow", {}, 1};
    const ActorRef child = family.supervisor.supervise(lineage);
    const Latch gate = child.as<Child>()->hold(), birth = lineage.delayRestart();
    CHECK_OK(child.tell("note", "one"));
    const auto sender = spawn();
    Future<void> admitted;
    sender->call([&] { admitted = child.tellAsync("note", "two"); });
    sender->call(doNothing);
    kill(child);
    gate.open();
    lineage.births.waitFor(2);
    CHECK(!admitted.ready());
    birth.open();
    admitted.get(patience);
    lineage.journal.waitFor("+narrow, one, two");
}

TEST(a_large_router_finds_the_one_worker_that_has_room_or_has_not_stopped) {
    for (const Routing routing : {Routing::RoundRobin, Routing::LeastBusy}) {
        const Executor home = Executor::dedicated("home");
        const Latch gate = spawn({}, {home})->hold();
        const Tally calls;
        std::vector<Retained<OpenActor>> all(300);
        for (auto& worker : all) {
            worker = spawn({}, {home, 1});
            worker->expose("count", [calls] { calls.add(); });
            if (&worker != &all[250])
                CHECK_OK(worker->enqueue(doNothing));
        }
        const Router router(all, routing);
        CHECK_OK(router.tryTell("count"));
        CHECK_STATUS(router.tryTell("count"), Status::Full);
        gate.open();
        for (const auto& worker : all) {
            if (worker != all[100])
                stop(worker).get(patience);
        }
        for (int i = 0; i < 1000; ++i)
            CHECK_OK(router.tell("count"));
        stop(router).get(patience);
        CHECK_EQ(calls, 1001);
        for (int i = 0; i < 400; ++i)
            CHECK_STATUS(router.tryTell("count"), Status::Closed);
    }
}
