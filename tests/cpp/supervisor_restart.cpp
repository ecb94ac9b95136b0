// What a restart does to the calls that were accepted, and what an ending does to a restart.
#include "supervisor_support.hpp"

using namespace families;

namespace {

/// Its restarts come only if an ending cuts the back-off short.
SupervisorOptions patient(Strategy strategy = Strategy::OneForOne) {
    return {strategy, 100, 1h, 1h, 1h, 2h};
}

Value receiveIn(const ActorRef& child) {
    return child.as<Child>(patience)->ask([] { return receive(patience); }).get(patience);
}

} // namespace

TEST(what_had_not_started_survives_a_crash_or_a_kill_ahead_of_what_is_sent_later) {
    for (const bool isKilled : {false, true}) {
        const Family family(prompt());
        const auto first = family.b.as<Child>();
        const Latch gate = first->hold(), birth = family.middle.delayRestart();
        if (!isKilled)
            CHECK_OK(family.b.tell("crash"));
        CHECK_OK(family.b.tell("note", "one"));
        const auto asked = family.b.ask("generation");
        const auto direct = first->ask(mustNotRun);
        CHECK_OK(send(family.b, 1));
        CHECK_OK(send(first, "for the first alone"));
        CHECK_OK(family.b.tryTell("note", "two"));
        if (isKilled)
            kill(family.b);
        gate.open();
        family.middle.births.waitFor(2);
        CHECK_OK(family.b.tell("note", "three"));
        CHECK_OK(send(family.b, 2));
        birth.open();

        CHECK(asked.get(patience) == 2);
        CHECK_OUTCOME(direct, Status::Closed);
        CHECK(receiveIn(family.b) == 1);
        CHECK(receiveIn(family.b) == 2);
        CHECK_TEXT(family.history(), "-b, +b, one, two, three");
        CHECK_EQ(occurrences(family.log, "dead letter"), 1);
        CHECK_CONTAINS(family.log.text(), "1 value(s)");
    }
}

TEST(a_call_that_had_started_fails_and_is_not_run_again) {
    const Family family(prompt());
    const Promise<void> never;
    const Tally runs;
    const ActorRef child = family.supervisor.supervise([runs, never = never.future()] {
        const auto actor = makeRetained<Child>(Lineage{"waiter"});
        actor->expose("wait", [runs, never] {
            runs.add();
            return never.then(doNothing);
        });
        return actor;
    });
    const auto started = child.ask("wait");
    crash(child);
    CHECK_OUTCOME(started, Status::Closed);
    generationOf(child);
    CHECK_EQ(runs, 1);
}

TEST(each_crashing_call_of_a_backlog_costs_one_restart_and_harms_no_other) {
    const Family family(prompt());
    const Latch gate = family.b.as<Child>()->hold();
    std::vector<Future<Value>> calls;
    for (int i = 0; i < 20; ++i) {
        CHECK_OK(family.b.tell("crash"));
        calls.push_back(family.b.ask("generation"));
    }
    gate.open();
    for (int i = 0; i < 20; ++i)
        CHECK(calls[i].get(patience) == i + 2);
}

TEST(the_calls_of_a_sibling_that_is_halted_by_a_kill_survive) {
    const Simulation simulation;
    SupervisorOptions options = prompt(Strategy::OneForAll);
    options.stopTimeout = 1s;
    const Family family(options);
    const auto stuck = family.c.as<Child>()->ask([] { delay(1h).get(); });
    const auto behind = family.c.ask("generation");
    crash(family.a);
    CHECK(behind.get() == 2);
    CHECK(simulation.now() == 1s);
    CHECK_OUTCOME(stuck, Status::Closed);
}

TEST(the_calls_of_a_child_that_is_stuck_for_good_go_to_the_next) {
    SupervisorOptions options = prompt(Strategy::OneForAll);
    options.stopTimeout = 1ms;
    const Family family(options);
    const auto stuck = family.c.as<Child>();
    const Latch gate = stuck->hold();
    const auto behind = family.c.ask("generation");
    crash(family.a);
    CHECK(behind.get(patience) == 2);
    CHECK_CONTAINS(family.log.text(), "is stuck");
    gate.open();
    CHECK_CONTAINS(reasonOf(stuck), "killed");
}

TEST(calls_through_a_router_survive_the_restarts_of_its_workers) {
    const Family family(prompt());
    const Router router({family.a, family.b});
    const Latch gates[] = {family.a.as<Child>()->hold(), family.b.as<Child>()->hold()};
    std::vector<Future<Value>> calls(6);
    for (auto& call : calls)
        call = router.ask("generation");
    const auto killed = kill(router);
    for (const Latch& gate : gates)
        gate.open();
    killed.get(patience);
    for (const auto& call : calls)
        CHECK(call.get(patience) == 2);
}

TEST(without_a_restart_they_fail_or_are_dead_letters) {
    const Family family(prompt());
    const ActorRef child = family.supervisor.supervise(Lineage{"once"}, Restart::Never);
    const Latch gate = child.as<Child>()->hold();
    CHECK_OK(child.tell("crash"));
    const auto asked = child.ask("generation");
    CHECK_OK(child.tell("note", "one"));
    CHECK_OK(child.tell("note", "two"));
    CHECK_OK(send(child, 3));
    gate.open();
    CHECK_OUTCOME(asked, Status::Closed);
    CHECK_CONTAINS(outcomeOf(asked).what(), "once broke");
    CHECK_CONTAINS(family.log.text(), "dead letters: a call to \"note\" and 2 more");
    CHECK_EQ(occurrences(family.log, "dead letter"), 1);
}

TEST(a_stop_cuts_a_back_off_short_to_run_the_waiting_calls) {
    for (const bool isOfSupervisor : {false, true}) {
        const Family family(patient());
        crash(family.b);
        CHECK_OK(family.b.tell("note", "accepted"));
        stop(isOfSupervisor ? ActorRef(family.supervisor) : family.b).get(patience);
        CHECK_CONTAINS(family.history(), "+b, accepted");
        CHECK_EQ(family.middle.births, 2);
        checkEnded(family.b);
    }
}

TEST(a_stop_restarts_a_child_that_crashes_with_calls_left) {
    const Family family(patient());
    const Supervisor outer(patient());
    outer.nest(family.supervisor);
    const Latch gate = family.b.as<Child>()->hold();
    for (const char* note : {"one", "two"}) {
        CHECK_OK(family.b.tell("crash"));
        CHECK_OK(family.b.tell("note", note));
    }
    CHECK_OK(family.b.tell("crash"));
    const auto stopped = stop(outer);
    family.journal.waitFor("-c");
    gate.open();
    stopped.get(patience);
    CHECK_TEXT(family.history(), "-c, -b, +b, one, -b, +b, two, -b, -a");
}

TEST(a_stop_hook_can_call_an_older_sibling_that_awaits_its_restart) {
    struct Caller : Actor {
        explicit Caller(ActorRef elder) : elder(std::move(elder)) {}
        void onStop() override { elder.ask("note", "goodbye").get(); }
        ActorRef elder;
    };
    const Family family(patient());
    family.supervisor.supervise([b = family.b] { return makeRetained<Caller>(b); });
    crash(family.b);
    stop(family.supervisor).get(patience);
    CHECK_TEXT(family.history(), "-b, +b, goodbye, -c, -b, -a");
}

TEST(a_kill_after_a_stop_drops_the_calls_that_are_left) {
    const Family family(prompt());
    const Latch gate = family.b.as<Child>()->hold();
    const auto asked = family.b.ask("generation");
    const auto stopped = stop(family.b), killed = kill(family.b);
    CHECK_OUTCOME(asked, Status::Closed);
    gate.open();
    whenAll(stopped, killed).get(patience);
    CHECK_EQ(family.middle.births, 1);
}

TEST(shutdown_restarts_nothing_that_no_call_waits_for) {
    const Family family(patient());
    crash(family.b);
    CHECK_OK(shutdown(patience));
    CHECK_EQ(family.middle.births, 1);
    checkEnded(family.b);
}

TEST(a_restarted_child_keeps_its_place_in_the_order_of_a_shutdown) {
    const Family family(prompt());
    crash(family.a);
    CHECK_EQ(generationOf(family.a), 2);
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(family.history(), "-a, +a, -c, -b, -a");
}

TEST(a_restarted_child_still_stops_before_the_actors_that_its_constructor_made) {
    struct Parent : Actor {
        explicit Parent(const Lineage& lineage) : helper(lineage()) {}
        void onStop() override { helper.tell("note", "goodbye"); }
        ActorRef helper;
    };
    const Lineage lineage{"helper"};
    const Supervisor supervisor(prompt());
    const ActorRef parent =
        supervisor.supervise([lineage] { return makeRetained<Parent>(lineage); });
    kill(parent).get(patience);
    parent.as<Parent>(patience);
    CHECK_OK(shutdown(patience));
    CHECK_EQ(occurrences(lineage.journal, "goodbye"), 2);
}

TEST(a_failed_stop_hook_fails_the_stop_of_a_supervised_reference_and_of_a_router) {
    struct Clumsy : Actor {
        void onStop() override { throw Oops(7); }
    };
    const Family family(prompt());
    const auto clumsy = [&] { return family.supervisor.supervise(makeRetained<Clumsy>); };
    CHECK_EQ(oopsOf(stop(clumsy())), 7);
    kill(clumsy()).get(patience);

    const ActorRef first = clumsy();
    const Latch gate = family.b.as<Child>()->hold();
    const auto stopped = stop(Router({first, family.b}));
    CHECK_TEXT(reasonOf(first), "");
    CHECK(!stopped.ready());
    gate.open();
    CHECK_EQ(oopsOf(stopped), 7);

    clumsy();
    CHECK_EQ(oopsOf(stop(family.supervisor)), 7);
}

TEST(an_exit_runs_the_calls_that_wait_for_a_restart) {
    const std::string written = runInChild([] {
        static const Family* const family = new Family(patient());
        const ActorRef child = family->supervisor.supervise([] {
            const auto actor = makeRetained<Child>(Lineage{"writer"});
            actor->expose("write", [] { fputs("written", stderr); });
            return actor;
        });
        crash(child);
        CHECK_OK(child.tell("write"));
    });
    CHECK_TEXT(written, "written");
}
