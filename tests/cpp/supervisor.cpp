// Supervisors, and the references that outlive a restart.
#include "supervisor_support.hpp"

#include <random>
#include <stdexcept>

using namespace families;

namespace {

void checkRestart(Strategy strategy, const std::string& history) {
    const Family family(prompt(strategy));
    crash(family.b);
    CHECK_EQ(generationOf(family.b), 2);
    CHECK_EQ(generationOf(family.a), strategy == Strategy::OneForAll ? 2 : 1);
    CHECK_EQ(generationOf(family.c), strategy == Strategy::OneForOne ? 1 : 2);
    CHECK_TEXT(family.history(), history);
}

} // namespace

TEST(one_for_one_restarts_only_the_failed_child) {
    checkRestart(Strategy::OneForOne, "-b, +b");
}

TEST(one_for_all_stops_the_others_last_first_and_starts_all_in_order) {
    checkRestart(Strategy::OneForAll, "-b, -c, -a, +a, +b, +c");
}

TEST(rest_for_one_restarts_the_later_children_too) {
    checkRestart(Strategy::RestForOne, "-b, -c, +b, +c");
}

TEST(the_default_options_restart_a_crashed_or_killed_child) {
    const Family family({});
    crash(family.b);
    const auto second = family.b.as<Child>(patience);
    CHECK_EQ(second->generation(), 2);
    kill(family.b).get(patience);
    CHECK_CONTAINS(reasonOf(second), "killed");
    CHECK_EQ(generationOf(family.b), 3);
    CHECK(!monitor(family.b).ready());
}

TEST(a_child_that_stops_normally_is_restarted_only_if_always) {
    const Family family(prompt());
    stop(family.a.as<Child>()).get(patience);
    CHECK_TEXT(reasonOf(family.a), "");
    checkEnded(family.a);

    const ActorRef always = family.supervisor.supervise(Lineage{"always"}, Restart::Always);
    stop(always.as<Child>()).get(patience);
    CHECK_EQ(generationOf(always), 2);
    stop(always).get(patience);
    CHECK_TEXT(reasonOf(always), "");
    checkEnded(always);
    CHECK_EQ(generationOf(family.b), 1);
}

TEST(a_child_that_is_never_restarted_ends_alone_or_with_a_sibling) {
    const Family family(prompt(Strategy::OneForAll));
    const ActorRef first = family.supervisor.supervise(Lineage{"first"}, Restart::Never);
    const ActorRef second = family.supervisor.supervise(Lineage{"second"}, Restart::Never);
    crash(first);
    CHECK_TEXT(reasonOf(first), "first broke");
    checkEnded(first);
    CHECK_EQ(generationOf(family.a), 1);

    crash(family.a);
    CHECK_TEXT(reasonOf(second), "");
    checkEnded(second);
    CHECK_EQ(generationOf(family.a), 2);
}

TEST(a_child_that_was_stopped_for_good_is_not_restarted_with_a_sibling) {
    const Family family(prompt(Strategy::OneForAll));
    stop(family.a).get(patience);
    crash(family.b);
    CHECK_EQ(generationOf(family.b), 2);
    CHECK_EQ(generationOf(family.c), 2);
    CHECK_TEXT(family.history(), "-a, -b, -c, +b, +c");
}

TEST(calls_and_values_sent_during_a_restart_reach_the_new_actor_in_order) {
    const Family family(prompt());
    const Latch gate = family.middle.delayRestart();
    crash(family.b);
    CHECK_OK(family.b.tell("note", "one"));
    const auto unknown = family.b.ask("fly");
    const auto cancelled = family.b.ask("note", "cancelled");
    const auto second = family.b.ask("note", "two");
    CHECK_OK(send(family.b, "value"));
    CHECK_OK(family.b.tryTell("note", "three"));
    CHECK(cancelled.cancel());
    CHECK_THROWS(Status::Timeout, family.b.as<Child>(1ms));
    CHECK(!second.ready());
    gate.open();

    CHECK_EQ(generationOf(family.b), 2);
    CHECK_TEXT(family.history(), "-b, +b, one, two, three");
    CHECK_THROWS(Status::NotFound, unknown.get(patience));
    CHECK(family.b.as<Child>()->ask([] { return receive(patience); }).get(patience) == "value");
}

TEST(a_bounded_child_is_bounded_during_a_restart_too) {
    const Family family(prompt());
    const Lineage lineage{"narrow", {}, 2};
    const ActorRef child = family.supervisor.supervise(lineage);
    const Latch gate = lineage.delayRestart();
    crash(child);
    CHECK_OK(child.tryTell("note", "one"));
    CHECK_OK(child.tell("note", "two"));
    CHECK_STATUS(child.tryTell("note", "refused"), Status::Full);
    CHECK_STATUS(trySend(child, 1), Status::Full);
    const auto asked = child.ask("note", "three");
    BlockedCall sender([&] { return child.tell("note", "four"); });
    gate.open();
    CHECK_OK(sender.finish());
    CHECK_EQ(generationOf(child), 2);
    CHECK_TEXT(lineage.journal.text(), "+narrow, -narrow, +narrow, one, two, three, four");
}

TEST(a_sender_that_waits_for_room_in_a_crashed_child_reaches_the_next) {
    const Family family(prompt());
    const Lineage lineage{"narrow", {}, 1};
    const ActorRef child = family.supervisor.supervise(lineage);
    const Latch gate = child.as<Child>()->hold();
    const auto queued = child.ask("note", "queued");
    BlockedCall sender([&] { return child.tell("note", "kept"); });
    const auto killed = kill(child);
    gate.open();
    CHECK_OK(sender.finish());
    queued.get(patience);
    CHECK_EQ(generationOf(child), 2);
    CHECK_TEXT(lineage.journal.text(), "+narrow, -narrow, +narrow, queued, kept");
}

TEST(a_registered_name_outlives_a_restart) {
    const Family family(prompt());
    registerActor("reference", family.b);
    registerActor("actor", family.b.as<Child>());
    for (long generation = 2; generation <= 3; ++generation) {
        const Latch gate = family.middle.delayRestart();
        crash(family.b);
        family.middle.births.waitFor(generation);
        const auto first = lookup("reference").ask("generation");
        const auto second = lookup("actor").ask("generation");
        gate.open();
        CHECK(first.get(patience) == generation);
        CHECK(second.get(patience) == generation);
    }
    stop(family.supervisor).get(patience);
    CHECK_THROWS(Status::NotFound, lookup("reference"));
    CHECK_THROWS(Status::NotFound, lookup("actor"));
}

TEST(the_back_off_doubles_to_its_cap) {
    const Simulation simulation;
    SupervisorOptions options = prompt();
    options.backoff = 1s;
    options.maxBackoff = 4s;
    const Family family(options);
    for (int restart = 0, pause = 1; restart < 14; ++restart, pause = std::min(2 * pause, 4)) {
        const auto start = simulation.now();
        crash(family.b);
        CHECK_EQ(generationOf(family.b), restart + 2);
        CHECK(simulation.now() - start == pause * 1s);
    }
}

TEST(one_restart_too_many_stops_the_children_and_fails_the_supervisor) {
    SupervisorOptions options = prompt(Strategy::OneForOne, 2);
    options.name = "boss";
    const Family family(options);
    for (int i = 0; i < 3; ++i)
        crash(family.b);
    CHECK_CONTAINS(reasonOf(family.supervisor), "more than 2 restart");
    CHECK_CONTAINS(reasonOf(family.supervisor), "b broke");
    CHECK_TEXT(family.history(), "-b, +b, -b, +b, -b, -c, -a");
    CHECK_CONTAINS(family.log.text(), "boss");
    for (const ActorRef& child : {family.a, family.b, family.c}) {
        CHECK_CONTAINS(reasonOf(child), "b broke");
        checkEnded(child);
    }
}

TEST(restarts_before_the_period_do_not_count) {
    const Simulation simulation;
    SupervisorOptions options = prompt(Strategy::OneForOne, 1);
    options.period = 1h;
    const Family family(options);
    for (long generation = 2; generation < 6; ++generation) {
        crash(family.b);
        CHECK_EQ(generationOf(family.b), generation);
        simulation.advance(1h + 1ns);
    }
}

TEST(a_nested_supervisor_that_gives_up_has_all_its_children_restarted) {
    const Family inner(prompt(Strategy::OneForOne, 1));
    const Supervisor outer(prompt());
    const ActorRef uncle = outer.supervise(Lineage{"uncle"});
    outer.nest(inner.supervisor);
    crash(inner.b);
    crash(inner.b);
    CHECK_EQ(generationOf(inner.b), 3);
    CHECK_EQ(generationOf(inner.c), 2);
    CHECK_TEXT(inner.history(), "-b, +b, -b, -c, -a, +a, +b, +c");

    // Its count of restarts begins again.
    crash(inner.b);
    CHECK_EQ(generationOf(inner.b), 4);
    CHECK_EQ(generationOf(inner.a), 2);
    CHECK_EQ(generationOf(uncle), 1);
}

TEST(a_failure_escalates_through_every_level) {
    const Family inner(prompt(Strategy::OneForOne, 0));
    const Supervisor middle(prompt(Strategy::OneForOne, 0)), top(prompt(Strategy::OneForAll, 1));
    const ActorRef elder = top.supervise(Lineage{"elder", inner.journal});
    top.nest(middle);
    middle.nest(inner.supervisor);
    crash(inner.b);
    CHECK_EQ(generationOf(inner.b), 2);
    CHECK_EQ(generationOf(inner.c), 2);
    CHECK_TEXT(inner.history(), "+elder, -b, -c, -a, -elder, +elder, +a, +b, +c");

    crash(inner.b);
    CHECK_CONTAINS(reasonOf(top), "b broke");
    CHECK(!reasonOf(middle).empty());
    for (const ActorRef& child : {elder, inner.a, inner.b, inner.c})
        checkEnded(child);
}

TEST(a_nested_supervisor_is_restarted_with_a_sibling_and_stopped_with_its_parent) {
    const Journal log = captureLog(), journal;
    const Supervisor outer(prompt(Strategy::RestForOne));
    const ActorRef first = outer.supervise(Lineage{"first", journal});
    ActorRef nested;
    {
        const Supervisor inner(prompt());
        nested = inner.supervise(Lineage{"nested", journal});
        outer.nest(inner);
    }
    crash(first);
    CHECK_EQ(generationOf(first), 2);
    CHECK_EQ(generationOf(nested), 2);
    stop(outer).get(patience);
    CHECK_TEXT(journal.text(),
               "+first, +nested, -first, -nested, +first, +nested, -nested, -first");
}

TEST(a_supervisor_has_one_parent_and_is_not_its_own_ancestor) {
    const Supervisor top, middle, bottom;
    top.nest(middle);
    middle.nest(bottom);
    CHECK_THROWS(Status::InvalidArgument, top.nest(top));
    CHECK_THROWS(Status::InvalidArgument, bottom.nest(top));
    CHECK_THROWS(Status::InvalidArgument, top.nest(bottom));
    CHECK_THROWS(Status::NotFound, generationOf(top));
}

TEST(the_first_call_of_a_factory_throws_to_the_caller) {
    const Family family(prompt(Strategy::OneForAll));
    const Lineage lineage{"stillborn"};
    *lineage.beforeBirth = [] { throw std::length_error("no room"); };
    try {
        family.supervisor.supervise(lineage);
        FAIL("it did not throw");
    } catch (const std::length_error&) {
    }
    CHECK_THROWS(Status::InvalidArgument, family.supervisor.supervise([] { return ActorRef(); }));
    crash(family.a);
    CHECK_EQ(generationOf(family.a), 2);
    CHECK_EQ(lineage.births, 1);
}

TEST(a_factory_that_throws_in_a_restart_is_tried_again) {
    for (const Strategy strategy : {Strategy::OneForOne, Strategy::RestForOne}) {
        const Family family(prompt(strategy));
        *family.middle.beforeBirth = [births = family.middle.births] {
            if (births < 4)
                throw std::length_error("not yet");
        };
        crash(family.b);
        CHECK_EQ(generationOf(family.b), 4);
        CHECK_EQ(generationOf(family.c), strategy == Strategy::OneForOne ? 1 : 2);
        CHECK_CONTAINS(family.log.text(), "not yet");
    }
}

TEST(a_factory_that_always_throws_reaches_the_limit_and_fails_the_waiting_calls) {
    const Family family(prompt(Strategy::OneForOne, 3));
    const Latch gate;
    *family.middle.beforeBirth = [gate] {
        gate.wait();
        throw std::length_error("never");
    };
    crash(family.b);
    const auto waiting = family.b.ask("generation");
    CHECK_OK(family.b.tell("note", "lost"));
    gate.open();
    CHECK_THROWS(Status::Closed, waiting.get(patience));
    CHECK_CONTAINS(reasonOf(family.supervisor), "never");
    CHECK_CONTAINS(family.log.text(), "dead letter: a call to \"note\"");
    CHECK_EQ(family.middle.births, 4);
}

TEST(stopping_a_supervisor_stops_its_children_last_first) {
    const Family family(prompt());
    const Latch gate = family.c.as<Child>()->hold();
    CHECK_OK(family.c.tell("note", "accepted"));
    const auto stopped = stop(family.supervisor);
    gate.open();
    stopped.get(patience);
    CHECK_TEXT(family.history(), "accepted, -c, -b, -a");
    CHECK_TEXT(reasonOf(family.supervisor), "");
    CHECK_TEXT(family.log.text(), "");
    checkEnded(family.a);
    CHECK_THROWS(Status::Closed, family.supervisor.supervise(Lineage{"late"}));
    CHECK_THROWS(Status::Closed, family.supervisor.nest(Supervisor()));
}

TEST(dropping_the_last_copy_of_a_supervisor_stops_its_children) {
    Family family(prompt());
    {
        const Supervisor copy = std::exchange(family.supervisor, Supervisor());
        crash(family.b);
        CHECK_EQ(generationOf(family.b), 2);
    }
    CHECK_TEXT(reasonOf(family.a), "");
    CHECK_TEXT(family.history(), "-b, +b, -c, -b, -a");
    CHECK_EVENTUALLY(family.middle.beforeBirth.use_count() == 1);
}

TEST(killing_a_supervisor_kills_its_children) {
    const Family family(prompt());
    const auto actor = family.b.as<Child>();
    kill(family.supervisor).get(patience);
    CHECK_CONTAINS(reasonOf(actor), "killed");
    CHECK_CONTAINS(reasonOf(family.a), "killed");
    checkEnded(family.b);
}

TEST(a_child_that_does_not_stop_in_time_is_killed) {
    const Simulation simulation;
    SupervisorOptions options = prompt();
    options.stopTimeout = 20s;
    const Family family(options);
    const auto actor = family.b.as<Child>();
    const auto stuck = actor->ask([] { CHECK_THROWS(Status::Closed, delay(1h).get()); });
    CHECK_THROWS(Status::Timeout, stop(family.supervisor).get());
    CHECK_CONTAINS(family.log.text(), "killed after its supervisor's stop timeout of 20s");
    CHECK(simulation.now() == 20s);
    CHECK_CONTAINS(reasonOf(actor), "killed");
    CHECK_EVENTUALLY(stuck.ready());
}

TEST(a_stop_does_not_wait_out_a_back_off) {
    for (const bool isOfSupervisor : {false, true}) {
        const Family family(dormant());
        crash(family.b);
        const auto waiting = family.b.ask("generation");
        BlockedCall resolver([&] {
            CHECK_THROWS(Status::Closed, family.b.as<Child>());
            return Status::Ok;
        });
        stop(isOfSupervisor ? ActorRef(family.supervisor) : family.b).get(patience);
        CHECK_THROWS(Status::Closed, waiting.get(patience));
        CHECK_OK(resolver.finish());
        CHECK_EQ(family.middle.births, 1);
    }
}

TEST(a_child_that_is_stopped_while_its_factory_runs_leaves_no_actor_running) {
    const Family family(prompt());
    const Latch gate = family.middle.delayRestart();
    crash(family.b);
    family.middle.births.waitFor(2);
    const auto stopped = stop(family.b);
    gate.open();
    stopped.get(patience);
    family.journal.waitFor("-b, +b, -b");
    checkEnded(family.b);
}

TEST(calls_that_race_crashes_all_run_in_order) {
    constexpr int senders = 3, callsEach = 1500;
    const Journal log = captureLog();
    for (const std::size_t capacity : {0, 4}) {
        // Only the running incarnation touches these, and each sees what the one before wrote.
        std::vector<int> run[senders];
        const Supervisor supervisor(prompt(Strategy::OneForOne, SIZE_MAX));
        const ActorRef child = supervisor.supervise([&] {
            const auto actor = makeRetained<Child>(Lineage{"raced", {}, capacity});
            actor->expose("run", [&](int sender, int call) { run[sender].push_back(call); });
            return actor;
        });
        std::vector<int> answered[senders];
        const auto sendAll = [&](int sender) {
            std::mt19937 random(sender);
            std::vector<Future<Value>> calls;
            for (int call = 0; call < callsEach; ++call) {
                calls.push_back(child.ask("run", sender, call));
                if (random() % 50 == 0)
                    CHECK_OK(child.tell("crash"));
                if (random() % 10 == 0)
                    CHECK_OK(actorrt_future_wait(calls.back().handle(), CHECK_PATIENCE));
            }
            for (int call = 0; call < callsEach; ++call) {
                calls[call].get(patience);
                answered[sender].push_back(call);
            }
        };
        std::thread threads[senders];
        for (int sender = 0; sender < senders; ++sender)
            threads[sender] = std::thread(sendAll, sender);
        for (std::thread& thread : threads)
            thread.join();
        stop(supervisor).get(patience);
        for (int sender = 0; sender < senders; ++sender)
            CHECK(run[sender] == answered[sender]);
    }
}

TEST(children_that_crash_together_all_come_back) {
    for (const Strategy strategy :
         {Strategy::OneForOne, Strategy::OneForAll, Strategy::RestForOne}) {
        const Family family(prompt(strategy, SIZE_MAX));
        const ActorRef children[] = {family.a, family.b, family.c};
        std::mt19937 random(7);
        for (int round = 0; round < 100; ++round) {
            const auto first = kill(children[random() % 3]), second = kill(children[random() % 3]);
            first.get(patience);
            second.get(patience);
            for (const ActorRef& child : children)
                generationOf(child);
        }
    }
}

TEST(shutdown_ends_supervisors_and_frees_names) {
    const Family inner(prompt());
    const Supervisor outer(prompt());
    const Lineage lineage{"always"};
    registerActor("always", outer.supervise(lineage, Restart::Always));
    registerActor("supervisor", outer);
    registerActor("plain", spawn());
    outer.nest(inner.supervisor);

    shutdown(patience);
    for (const char* stopped : {"-a", "-b", "-c"})
        CHECK_CONTAINS(inner.history(), stopped);
    CHECK(inner.history().find('+') == std::string::npos);
    CHECK_TEXT(lineage.journal.text(), "+always, -always");
    checkEnded(inner.a);
    for (const char* name : {"always", "supervisor", "plain"})
        CHECK_THROWS(Status::NotFound, lookup(name));
    CHECK_THROWS(Status::Closed, (void)Supervisor());
}

TEST(shutdown_cuts_a_back_off_short_to_run_the_waiting_calls) {
    const Family family(dormant());
    crash(family.b);
    const auto waiting = family.b.ask("generation");
    shutdown(patience);
    CHECK(waiting.get(patience) == 2);
    checkEnded(family.b);
}

TEST(a_nested_supervisor_that_is_killed_has_its_children_restarted) {
    const Supervisor outer(prompt()), inner(prompt());
    const ActorRef child = inner.supervise(Lineage{"a"});
    outer.nest(inner);
    kill(inner).get(patience);
    CHECK_EQ(generationOf(child), 2);
}

TEST(a_child_that_is_added_while_its_supervisor_awaits_a_restart_starts_once) {
    const Supervisor outer(prompt(Strategy::RestForOne)), inner(prompt());
    const Lineage first{"first"};
    const ActorRef sibling = outer.supervise(first);
    outer.nest(inner);
    const ActorRef early = inner.supervise(Lineage{"early"});
    const Latch gate = first.delayRestart();
    kill(sibling);
    first.births.waitFor(2);
    const Lineage latecomer{"late"};
    const ActorRef late = inner.supervise(latecomer);
    gate.open();
    CHECK_EQ(generationOf(early), 2);
    stop(outer).get(patience);
    CHECK_EQ(latecomer.births, 1);
}

TEST(a_factory_that_waits_for_a_later_sibling_gets_deadlock) {
    const Journal log = captureLog();
    const Supervisor supervisor(prompt(Strategy::OneForAll, 1));
    const Lineage impatient{"a"};
    const ActorRef first = supervisor.supervise(impatient);
    const ActorRef second = supervisor.supervise(Lineage{"b"});
    *impatient.beforeBirth = [&] { second.as<Child>(); };
    kill(first);
    CHECK_CONTAINS(reasonOf(supervisor), "deadlock");
}

TEST(a_failed_restart_of_a_child_that_was_stopped_meanwhile_strands_no_sibling) {
    const Journal log = captureLog();
    const Supervisor supervisor(prompt(Strategy::OneForAll));
    const Lineage doomed{"a"};
    const ActorRef first = supervisor.supervise(doomed);
    const ActorRef second = supervisor.supervise(Lineage{"b"});
    *doomed.beforeBirth = [&] {
        stop(first);
        throw std::domain_error("no child");
    };
    kill(first);
    log.waitFor("no child");
    CHECK_EQ(generationOf(second), 2);
}

TEST(a_child_that_waits_for_its_supervisors_stop_gets_deadlock_and_is_not_killed) {
    const Supervisor supervisor(prompt());
    const auto child = supervisor.supervise(Lineage{"a"}).as<Child>();
    const Latch gate = child->hold();
    const auto waited = child->ask([&] { CHECK_THROWS(Status::Deadlock, stop(supervisor).get()); });
    const auto queued = child->ask(doNothing);
    gate.open();
    waited.get(patience);
    queued.get(patience);
}

TEST(a_factory_must_start_its_actor) {
    const Supervisor supervisor;
    actorrt_actor* actor = nullptr;
    CHECK_OK(actorrt_actor_create(nullptr, nullptr, nullptr, &actor));
    const auto factory = [](void* it, actorrt_error** /*error*/) {
        return static_cast<actorrt_actor*>(actorrt_retain(it));
    };
    actorrt_supervised* child = nullptr;
    CHECK_STATUS(actorrt_supervisor_supervise(static_cast<actorrt_supervisor*>(supervisor.handle()),
                                              ACTORRT_RESTART_ALWAYS, factory, actor, nullptr,
                                              &child),
                 Status::InvalidArgument);
    CHECK_OK(actorrt_actor_abandon(actor, nullptr, nullptr));
    actorrt_release(actor);
}
