// What a stop waits for, and what a supervisor's stop tells of its children.
#include "supervisor_support.hpp"

using namespace families;

namespace {

struct BadHook : OpenActor {
    explicit BadHook(int code) : code(code) {}
    void onStop() override { throw Oops(code); }
    int code;
};

struct BadFlush : OpenActor {
    BadFlush() { rows.push(1); }
    void flush() { throw Oops(static_cast<int>(rows.pop().size())); }
    Batcher<int> rows{this, &BadFlush::flush, 1h};
};

ActorOptions stoppingWithin(std::chrono::nanoseconds timeout) {
    ActorOptions options;
    options.stopTimeout = timeout;
    return options;
}

/// A call of `actor` that is suspended on `awaited`.
Future<void> suspendOn(const OpenActor* actor, const Future<std::size_t>& awaited) {
    return actor->ask([awaited] { return awaited.then([](std::size_t) {}); });
}

} // namespace

TEST(a_supervisors_stop_fails_as_the_first_childs_did_and_stops_the_rest) {
    const Family family(prompt());
    family.supervisor.supervise([] { return makeRetained<BadHook>(1); });
    family.supervisor.supervise([] { return makeRetained<BadHook>(2); });
    CHECK_EQ(oopsOf(stop(family.supervisor)), 2);
    CHECK_TEXT(family.history(), "-c, -b, -a");
    CHECK_TEXT(reasonOf(family.supervisor), "");
}

TEST(a_failed_last_flush_fails_the_stop_of_each_supervisor_above) {
    const Journal log = captureLog();
    const Supervisor outer(prompt()), inner(prompt());
    outer.nest(inner);
    inner.supervise([] { return makeRetained<BadFlush>(); });
    CHECK_EQ(oopsOf(stop(outer)), 1);
}

TEST(a_deep_nest_of_supervisors_stops_from_the_inside_and_refuses_a_cycle) {
    const Journal journal;
    std::vector<Supervisor> nest{Supervisor(prompt())};
    nest[0].supervise(Lineage{"outermost", journal});
    for (std::size_t depth = 1; depth < 2000; ++depth) {
        nest.emplace_back(prompt());
        nest[depth - 1].nest(nest[depth]);
    }
    nest.back().supervise(Lineage{"innermost", journal});
    CHECK_THROWS(Status::InvalidArgument, nest.back().nest(nest.front()));
    CHECK_OUTCOME(stop(nest.front()), Status::Ok);
    CHECK_TEXT(journal.text(), "+outermost, +innermost, -innermost, -outermost");
}

TEST(a_stop_ends_a_wait_for_the_first_of_several_inputs_at_once) {
    const Condition one, other;
    const auto actor = spawn("chooser", stoppingWithin(1h));
    const auto inner = whenAny(one.wait(), other.wait());
    const auto suspended = suspendOn(actor, whenAny(inner, one.wait(), inner));
    CHECK_OUTCOME(stop(actor), Status::Ok);
    CHECK_OUTCOME(suspended, Status::Closed);
}

TEST(a_stop_waits_for_the_first_of_an_input_and_some_work) {
    const Condition input;
    const Promise<void> work;
    const auto actor = spawn("chooser", stoppingWithin(1h));
    const auto suspended = suspendOn(actor, whenAny(input.wait(), work.future()));
    const auto witness = suspendOn(actor, whenAny(input.wait()));
    const auto stopped = stop(actor);
    CHECK_OUTCOME(witness, Status::Closed);
    work.setValue();
    CHECK_OUTCOME(suspended, Status::Ok);
    CHECK_OUTCOME(stopped, Status::Ok);
}

TEST(a_dropped_supervisor_kills_only_a_child_whose_backlog_has_ceased_to_shrink) {
    const Simulation simulation;
    const Journal log = captureLog(), journal;
    SupervisorOptions options = prompt();
    options.stopTimeout = 5s;
    ActorRef child;
    {
        const Supervisor outer(options), inner(options);
        outer.nest(inner);
        child = inner.supervise(Lineage{"child", journal});
        for (const auto pause : {4s, 4s, 4s, 3600s})
            child.as<Child>()->ask([=] { delay(pause).get(), journal.add("slept"); });
    }
    monitor(child).get();
    CHECK(simulation.now() == 20s);
    delay(1s).get();
    CHECK_TEXT(journal.text(), "+child, slept, slept, slept, -child");
    CHECK_CONTAINS(outcomeOf(child.ask("generation")).what(), "its supervisor was dropped");
}

TEST(a_static_supervisor_has_stopped_its_children_when_its_destructor_returns) {
    struct Slow : OpenActor {
        void onStop() override {
            std::this_thread::sleep_for(50ms);
            fputs("child, ", stderr);
        }
    };
    struct Older {
        ~Older() { fputs("older", stderr); }
    };
    const std::string written = runInChild([] {
        static const Older older;
        static const Supervisor supervisor;
        supervisor.supervise([] { return makeRetained<Slow>(); });
    });
    CHECK_TEXT(written, "child, older");
}

TEST(an_ending_that_gives_up_does_not_blame_a_longer_stop_timeout) {
    const Journal log = captureLog();
    const Promise<std::size_t> never;
    const auto actor = spawn("patient", stoppingWithin(1h));
    const auto suspended = suspendOn(actor, never.future());
    CHECK_STATUS(shutdown(50ms), Status::Timeout);
    CHECK_OUTCOME(suspended, Status::Closed);
    CHECK_CONTAINS(log.text(), "the shutdown's timeout or the exit grace ran out");
}
