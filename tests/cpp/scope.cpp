// Scopes: who joins one, and how its close drains, stops and reports.
#include "waiting_support.hpp"

using namespace actorrt;

namespace {

/// Notes its stop, and then runs `last`.
class Member : public OpenActor {
public:
    Member(Journal journal, const std::string& name, std::function<void()> last = {},
           const ActorOptions& options = {})
        : OpenActor(name, options), _journal(std::move(journal)), _last(std::move(last)) {}
    void fail() { throw Oops(1); }
    void nothing() {}

private:
    void onStop() override {
        _journal.add(actorName());
        if (_last)
            std::exchange(_last, {})();
    }

    Journal _journal;
    std::function<void()> _last;
};

Retained<Member> member(const Journal& journal, const std::string& name,
                        std::function<void()> last = {}) {
    return makeRetained<Member>(journal, name, std::move(last));
}

ActorOptions crashing() {
    return {{}, 0, OnError::Stop};
}

} // namespace

TEST(it_stops_its_members_newest_first_and_no_others) {
    const Journal journal;
    const auto before = member(journal, "before");
    std::vector<Retained<Member>> kept;
    {
        const Scope scope;
        kept = {member(journal, "first"), member(journal, "second")};
        kept.push_back(kept[0]->ask([&] { return member(journal, "child"); }).get(patience));
        kept.push_back(before->ask([&] { return member(journal, "stranger's"); }).get(patience));
        kept.emplace_back(new Member(journal, "from new"));
    }
    CHECK_TEXT(journal.text(), "from new, child, second, first");
    CHECK(isAlive(before) && isAlive(kept[3]) && isAlive(member(journal, "after")));
}

TEST(it_holds_them_weakly) {
    const Scope scope;
    const Token token = makeToken();
    for (int n = 0; n < MANY(100'000); ++n)
        member({}, "", [token] {});
    CHECK(isReturned(token));
}

TEST(it_can_be_used_again_and_again) {
    for (int round = 0; round < 200; ++round) {
        const Journal journal;
        Scope scope;
        const auto actor = member(journal, "stopped");
        CHECK_OK(actor->enqueue(journal.adding("ran")));
        scope.close();
        scope.close();
        CHECK_TEXT(journal.text(), "ran, stopped");
        CHECK_THROWS(Status::Closed, const auto joined = scope.join());
    }
}

TEST(the_drain_follows_work_from_member_to_member_and_through_pools) {
    const Tally hops;
    Scope scope;
    ThreadPool pool;
    const Retained<OpenActor> actors[] = {spawn(), spawn()};
    std::function<void()> hop = [&] {
        hops.add();
        if (hops % 3 == 0) {
            pool.post(hop);
        } else if (hops < 3000) {
            CHECK_OK(actors[hops % 2]->enqueue(hop));
        }
    };
    hop();
    scope.close();
    CHECK_EQ(hops, 3001);
}

TEST(a_long_call_outlasts_the_grace_and_still_reaches_a_newer_actor) {
    setExitGrace(0s);
    const Journal journal;
    Scope scope;
    const auto older = spawn();
    const auto newer = member(journal, "newer");
    CHECK_OK(older->enqueue([&] {
        std::this_thread::sleep_for(100ms);
        CHECK_OK(newer->enqueue(journal.adding("result")));
    }));
    scope.close();
    CHECK_TEXT(journal.text(), "result, newer");
}

TEST(members_that_keep_each_other_busy_are_stopped_after_the_grace_which_is_a_failure) {
    const Journal log = captureLog();
    setExitGrace(20ms);
    Scope scope;
    const Retained<OpenActor> actors[] = {spawn(), spawn()};
    std::function<void(int)> ping = [&](int to) { actors[to]->enqueue(ping, 1 - to); };
    ping(0);
    CHECK_THROWS(Status::Timeout, scope.close());
    CHECK_CONTAINS(log.text(), "went on sending to each other");
    CHECK(!isAlive(actors[0]) && !isAlive(actors[1]));
}

TEST(a_drain_or_a_timeout_lets_a_chain_of_sends_outlast_the_grace) {
    setExitGrace(1ns);
    for (const bool drains : {false, true}) {
        Scope scope(drains ? Duration::forever() : Duration(1h));
        const auto actor = spawn();
        int pages = 0;
        std::function<void()> next = [&] {
            std::this_thread::sleep_for(200us);
            if (++pages < 300)
                actor->enqueue(next);
        };
        actor->enqueue(next);
        drains ? scope.drain() : scope.close();
        CHECK_EQ(pages, 300);
    }
}

TEST(scopes_that_have_been_left_are_apart) {
    Scope first;
    const auto one = spawn();
    first.leave();
    const Scope second;
    const auto other = spawn();
    first.close();
    CHECK(!isAlive(one) && isAlive(other));
}

TEST(a_factory_that_opens_a_scope_leaves_its_caller_outside_the_router_s) {
    struct Worker : OpenActor {
        Worker() { const Scope own; }
    };
    Scope scope;
    const auto router = Router::of<Worker>(1);
    scope.leave();
    // This thread is left with an entry that the next scope removes.
    auto gone = std::make_unique<Scope>();
    std::thread([&] { gone.reset(); }).join();
    router.resize(2).get(patience);
    const auto outsider = spawn();
    scope.close();
    CHECK(isAlive(outsider));
}

TEST(a_factory_that_closes_its_scope_leaves_its_caller_inside_the_one_around) {
    Scope outer;
    Scope inner;
    int made = 0;
    const Router router(1, [&] {
        if (++made > 1)
            inner.close();
        return spawn();
    });
    inner.leave();
    Scope callers;
    router.resize(2).get(patience);
    const auto later = spawn();
    callers.close();
    CHECK(!isAlive(later));
}

TEST(what_was_set_up_outside_stays_outside) {
    const auto loop = EventLoop::current();
    Retained<OpenActor> made;
    loop.post([&] { made = spawn(); });
    const auto router = Router::of<OpenActor>(1);
    {
        const Scope scope;
        loop.run();
        router.resize(3).get(patience);
    }
    CHECK(isAlive(made));
    CHECK_EQ(actors().size(), 4);
    loop.close();
}

TEST(a_task_or_a_loop_s_actor_that_waits_for_its_own_scope_gets_a_deadlock) {
    const auto loop = EventLoop::current();
    {
        Scope scope;
        ThreadPool pool;
        CHECK_OUTCOME(pool.submit([&] { scope.close(); }), Status::Deadlock);
    }
    {
        Scope scope;
        const auto actor = makeRetained<OpenActor>("", ActorOptions{loop.executor()});
        const auto closed = actor->ask([&] { scope.close(); });
        loop.runWhile([&] { return !closed.ready(); });
        CHECK_OUTCOME(closed, Status::Deadlock);
    }
    loop.close();
}

TEST(what_a_stop_hook_sends_is_run_before_the_next_stop) {
    const Journal journal;
    Scope scope;
    const auto store = member(journal, "store"), log = member(journal, "log");
    const auto session = member(journal, "session", [&] {
        CHECK_OK(store->enqueue([&] {
            std::this_thread::sleep_for(20ms);
            CHECK_OK(log->enqueue(journal.adding("record")));
        }));
    });
    scope.close();
    CHECK_TEXT(journal.text(), "session, record, log, store");
}

TEST(an_actor_that_a_stop_hook_makes_is_stopped_next) {
    const Journal journal;
    Scope scope;
    Retained<Member> late;
    const auto first = member(journal, "first");
    const auto second = member(journal, "second", [&] { late = member(journal, "late"); });
    scope.close();
    CHECK_TEXT(journal.text(), "second, late, first");
}

TEST(stop_hooks_cannot_make_actors_for_ever) {
    std::vector<Retained<Member>> made;
    std::function<void()> replace = [&] { made.push_back(member({}, "", replace)); };
    Scope scope;
    replace();
    scope.close();
    CHECK_LE(made.size(), 20);
}

TEST(batchers_are_flushed_and_suspended_calls_finish) {
    const Journal journal;
    Scope scope;
    const auto older = spawn();
    const auto newer = member(journal, "newer");
    Batcher<int> batcher(
        older,
        [&] {
            CHECK_OK(
                newer->enqueue(journal.adding("batch " + std::to_string(batcher.pop().size()))));
        },
        1h);
    CHECK_OK(batcher.push(1));
    const auto call = startOn(older, [&] {
        return delay(50ms).then([&] { CHECK_OK(newer->enqueue(journal.adding("resumed"))); });
    });
    scope.close();
    call.get(0s);
    CHECK(journal.has("batch 1") && journal.has("resumed"));
    CHECK(journal.text().rfind(", newer") == journal.text().size() - 7);
}

TEST(stop_timeouts_run_together_and_a_call_that_is_cut_off_is_reported) {
    const Journal log = captureLog();
    ActorOptions options;
    options.stopTimeout = 100ms;
    Promise<void> never;
    Scope scope;
    std::vector<Future<void>> calls;
    // One after the other, they would take longer than the test may.
    calls.reserve(1000);
    for (int n = 0; n < 1000; ++n)
        calls.push_back(startOn(spawn("", options), [&] { return never.future().then([] {}); }));
    CHECK_THROWS(Status::Timeout, scope.close());
    for (const auto& call : calls)
        CHECK_OUTCOME(call, Status::Closed);
}

TEST(waits_for_input_end_and_are_no_failure) {
    const Journal log = captureLog();
    SequentialSpace space;
    Scope scope;
    const auto blocked = spawn(), receiving = spawn(), suspended = spawn();
    CHECK_OK(blocked->enqueue([&] { space.get("job"); }));
    CHECK_OK(blocked->enqueue([&] { space.get("another job"); }));
    CHECK_OK(receiving->enqueue([] { receive(); }));
    CHECK_OK(suspended->enqueue([&] { return space.getAsync("job").then([](const Tuple&) {}); }));
    scope.close();
    CHECK(!isAlive(blocked) && !isAlive(receiving) && !isAlive(suspended));
}

TEST(timers_end_wherever_they_were_set) {
    const Journal log = captureLog();
    const Token token = makeToken();
    const auto outside = spawn();
    Supervisor supervisor;
    const auto supervised = supervisor.supervise<Member>(Journal(), "");
    const Timer before = outside->enqueueAfter(1h, mustNotRun);
    {
        const Scope scope;
        const auto inside = spawn();
        inside->enqueueEvery(1ms, [token] {});
        inside->enqueueAfter(1h, [token] {});
        outside->enqueueEvery(1ms, [token] {});
        inside->call([&] { outside->enqueueAfter(1h, [token] {}); });
        supervised.tellEvery(1ms, &Member::nothing);
        EventLoop::current().callLater(1h, [token] {});
    }
    outside->waitTillCaughtUp();
    CHECK(isReturned(token));
    CHECK(before.cancel());
    // The reference's own timers still work.
    CHECK(supervised.tellAfter(1h, &Member::nothing).cancel());
    CHECK_TEXT(log.text(), "");
    EventLoop::current().close();
}

TEST(an_actor_that_renews_its_timer_during_the_close_has_done_nothing_wrong) {
    const Journal log = captureLog();
    Scope scope;
    const auto actor = spawn();
    const Latch gate = actor->hold();
    CHECK_OK(actor->enqueue([&] { CHECK(!actor->enqueueAfter(1ms, mustNotRun).cancel()); }));
    const auto closed = scope.closeAsync();
    gate.open();
    closed.get(patience);
    CHECK_TEXT(log.text(), "");
}

TEST(listeners_close_and_what_their_handlers_make_is_inside) {
    const Journal journal;
    const EventLoop loop = EventLoop::current();
    Scope scope;
    Retained<Member> session;
    const Listener listener = loop.listen("127.0.0.1", 0, [&](const Stream&) {
        session = member(journal, "session");
        loop.stop();
    });
    const auto port = listener.address().port;
    actorrt_scope_leave(scope.handle());
    const Stream client = loop.connect("127.0.0.1", port);
    loop.run();
    scope.close();
    CHECK_TEXT(journal.text(), "session");
    // The port is free again.
    const auto again = loop.listen("127.0.0.1", port, [](const Stream&) {});
    loop.close();
}

TEST(pools_stop_last_and_what_their_tasks_make_is_inside) {
    const Journal journal, log = captureLog();
    Scope scope;
    std::optional<ThreadPool> pool;
    const auto older = member(journal, "older", [&] { pool->post(journal.adding("last task")); });
    pool.emplace();
    const auto made = pool->submit([&] { return member(journal, "task's"); }).get(patience);
    pool->postAfter(1h, mustNotRun);
    scope.close();
    CHECK_TEXT(journal.text(), "task's, older, last task");
    CHECK_OUTCOME(pool->submit(mustNotRun), Status::Closed);
}

TEST(subscriptions_of_outsiders_end) {
    const Topic<> topic;
    const auto outside = spawn();
    topic.subscribe(outside, doNothing);
    {
        const Scope scope;
        topic.subscribe(outside, mustNotRun);
    }
    CHECK_EQ(topic.subscriberCount(), 1);
}

TEST(it_throws_the_first_failure_that_nobody_has_heard_of) {
    const Journal log = captureLog();
    const std::function<void(Member*)> ways[] = {
        [](Member* actor) { CHECK_OK(actor->enqueue(&Member::fail)); },
        [](Member* actor) { actor->ask(&Member::fail); },
        [](Member* actor) { actor->enqueueAfter(0s, &Member::fail); },
        [](Member* actor) {
            actor->enqueue([] { return delay(1ms).then([] { throw Oops(1); }); });
        },
        [](Member* actor) {
            startOn(actor, [] { return delay(1ms).then([] { throw Oops(1); }); });
        },
        [](Member*) { stop(member({}, "", [] { throw Oops(1); })).wait(); },
        [](Member*) { ThreadPool().post([] { throw Oops(1); }); },
        [](Member*) { ThreadPool().submit([] { throw Oops(1); }); },
    };
    for (const auto& fail : ways) {
        Scope scope;
        const auto actor = member({}, "", [] { throw Oops(2); });
        fail(actor);
        CHECK_EQ(oopsOf(scope.closeAsync()), 1);
        scope.close();
    }
}

TEST(a_failure_that_someone_has_heard_of_is_not_thrown) {
    class Careful : public OpenActor {
        void caughtException(const std::exception& /*exception*/) override {}
    };
    const Journal log = captureLog();
    const auto outside = member({}, "");
    Scope scope;
    const auto plain = member({}, "");
    oopsOf(plain->ask(&Member::fail));
    const auto readLater = plain->ask(&Member::fail);
    CHECK_OK(outside->enqueue(&Member::fail));
    CHECK_OK(makeRetained<Careful>()->enqueue([] { throw Oops(); }));

    Supervisor supervisor;
    const auto child = supervisor.supervise<Member>(Journal(), "", nullptr, crashing());
    CHECK_OK(child.tell(&Member::fail));
    const auto afterRestart = child.ask(&Member::nothing);

    const auto watched = makeRetained<Member>(Journal(), "", nullptr, crashing());
    monitor(plain, watched, [](const Exit&) {});
    CHECK_OK(watched->enqueue(&Member::fail));

    outside->waitTillCaughtUp();
    scope.close();
    afterRestart.get(0s);
    CHECK_EQ(oopsOf(readLater), 1);
}

TEST(a_supervisor_that_gives_up_is_a_failure) {
    const Journal log = captureLog();
    Scope scope;
    SupervisorOptions options;
    options.maxRestarts = 0;
    Supervisor supervisor(options);
    const auto child = supervisor.supervise<Member>(Journal(), "", nullptr, crashing());
    CHECK_OK(child.tell(&Member::fail));
    CHECK_CONTAINS(outcomeOf(scope.closeAsync()).what(), "more than 0 restart(s)");
}

TEST(a_child_of_an_outer_supervisor_ends_with_the_scope_even_after_a_restart) {
    const Journal journal;
    Supervisor supervisor;
    const auto outer = supervisor.supervise<Member>(journal, "outer");
    Scope scope;
    const auto inner = supervisor.supervise<Member>(Restart::Permanent, journal, "inner");
    kill(inner).get(patience);
    inner.ask(&Member::nothing).get(patience);
    scope.close();
    CHECK_TEXT(journal.text(), "inner, inner");
    CHECK(!isAlive(inner) && isAlive(outer));
}

TEST(a_drain_reports_and_stops_nothing) {
    const Journal log = captureLog();
    Scope scope;
    const auto actor = member({}, "");
    const Timer timer = actor->enqueueAfter(1h, mustNotRun);
    CHECK_OK(actor->enqueue([&] { CHECK_OK(actor->enqueue(&Member::fail)); }));
    CHECK_EQ(oopsOf(scope.drainAsync()), 1);
    scope.drain();
    CHECK(isAlive(actor) && timer.cancel());
    scope.close();
}

TEST(scopes_nest) {
    const Journal journal, log = captureLog();
    Scope outer;
    const auto first = member(journal, "first");
    Retained<Member> inner;
    {
        const Scope scope;
        inner = member(journal, "inner");
        CHECK_OK(inner->enqueue(&Member::fail));
    }
    CHECK_TEXT(journal.text(), "inner");
    const auto second = member(journal, "second");
    Scope stillOpen;
    const auto third = member(journal, "third");
    // What the destructor could not throw has come here.
    CHECK_EQ(oopsOf(outer.closeAsync()), 1);
    CHECK_TEXT(journal.text(), "inner, third, second, first");
    CHECK_THROWS(Status::Closed, const auto joined = stillOpen.join());
}

TEST(nesting_has_a_limit) {
    std::vector<std::unique_ptr<Scope>> scopes;
    scopes.reserve(100);
    for (int depth = 0; depth < 100; ++depth)
        scopes.push_back(std::make_unique<Scope>());
    CHECK_THROWS(Status::InvalidArgument, const Scope tooDeep);
}

TEST(other_threads_and_calls_are_outside_until_they_join) {
    const Journal journal;
    const auto outside = spawn();
    Scope scope;
    std::vector<Retained<Member>> kept;
    const auto both = [&] {
        kept.push_back(member(journal, "not joined"));
        const auto joined = scope.join();
        kept.push_back(member(journal, "joined"));
    };
    std::thread(both).join();
    outside->call(both);
    outside->call([&] { CHECK_OK(actorrt_scope_enter(scope.handle())); });
    outside->call([&] { kept.push_back(member(journal, "a later message's")); });
    scope.close();
    CHECK_TEXT(journal.text(), "joined, joined");
}

TEST(an_actor_can_have_a_scope_of_its_own) {
    const Journal journal;
    const auto owner = spawn();
    runOn(owner, [&] {
        Scope scope;
        const auto helper = member(journal, "helper");
        CHECK_OK(helper->enqueue(journal.adding("work")));
        scope.close();
        journal.add("closed");
    }).get(patience);
    CHECK_TEXT(journal.text(), "work, helper, closed");
}

TEST(a_member_that_waits_for_the_close_gets_a_deadlock_and_the_close_goes_on) {
    Scope scope;
    const auto actor = spawn();
    CHECK_OUTCOME(runOn(actor, [&] { scope.close(); }), Status::Deadlock);
    scope.close();
    CHECK(!isAlive(actor));
}

TEST(so_does_one_that_has_joined_during_the_close) {
    const Journal journal;
    Scope scope;
    Retained<Member> late;
    Future<void> waited;
    const auto first = member(journal, "first", [&] {
        late = member(journal, "late");
        waited = runOn(late, [&] { scope.close(); });
    });
    scope.close();
    CHECK_OUTCOME(waited, Status::Deadlock);
    CHECK_TEXT(journal.text(), "first, late");
}

TEST(after_its_timeout_it_kills_what_is_left_and_names_it) {
    const Journal log = captureLog();
    Promise<void> never;
    Scope scope(20ms);
    const auto stuck = spawn("stuck");
    const auto call = blockOn(stuck, [&] { never.future().get(); });
    CHECK_THROWS(Status::Timeout, scope.drain());
    const Error error = outcomeOf(scope.closeAsync());
    CHECK_TEXT(error.what(),
               "the scope gave up after 20ms; still busy: actor \"stuck\" (1 pending)");
    CHECK_OUTCOME(call, Status::Closed);
}

TEST(it_runs_the_actors_of_this_thread_s_loop) {
    const Journal journal;
    const EventLoop loop = EventLoop::current();
    Scope scope;
    const auto actor =
        makeRetained<Member>(journal, "stopped", nullptr, ActorOptions{loop.executor()});
    CHECK_OK(actor->enqueue(journal.adding("ran")));
    scope.close();
    CHECK_TEXT(journal.text(), "ran, stopped");
    loop.close();
}

TEST(it_works_in_a_simulation) {
    const Journal journal;
    const Scope outer;
    const Simulation simulation(1);
    Scope scope;
    const auto actor = member(journal, "stopped");
    actor->enqueue([&] { return delay(2s).then(journal.adding("slept")); });
    scope.close();
    CHECK_TEXT(journal.text(), "slept, stopped");
}

TEST(it_is_harmless_after_a_shutdown) {
    const Journal journal;
    Scope scope;
    const auto actor = member(journal, "stopped");
    const ThreadPool pool;
    CHECK_OK(shutdown(patience));
    scope.close();
    CHECK_TEXT(journal.text(), "stopped");
}

TEST(many_close_at_once_and_each_has_many_members) {
    constexpr long scopes = 4, sessions = MANY(10'000);
    const Tally stored;
    std::vector<std::thread> threads;
    threads.reserve(scopes);
    for (long n = 0; n < scopes; ++n) {
        threads.emplace_back([&] {
            Scope scope;
            const auto store = spawn("", withCapacity(16));
            const auto record = [&] { CHECK_OK(store->enqueue([&] { stored.add(); })); };
            std::vector<Retained<Member>> kept;
            kept.reserve(sessions);
            for (long session = 0; session < sessions; ++session)
                kept.push_back(member({}, "", record));
            scope.close();
        });
    }
    for (auto& thread : threads)
        thread.join();
    CHECK_EQ(stored, scopes * sessions);
}

// A leak check in the child must also find nothing, though the child can free none of the parent's.
TEST(a_child_that_is_forked_inside_one_can_close_its_own) {
    const Scope scope;
    runInChild([] {
        const Journal journal;
        Scope childs;
        const auto own = member(journal, "own");
        childs.close();
        CHECK_TEXT(journal.text(), "own");
    });
}
