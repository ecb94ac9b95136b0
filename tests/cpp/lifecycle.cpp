// How actors end, and who hears of it: stop, kill, the error policy, links and monitors.
#include "support.hpp"

#include <random>
#include <stdexcept>

using namespace actorrt;

namespace {

struct Boom : std::runtime_error {
    Boom() : runtime_error("boom") {}
};

void explode() {
    throw Boom();
}

ActorOptions fragile() {
    return {{}, 0, OnError::Stop};
}

/// Writes its end, and the exits that it hears of, in a journal.
class Mortal : public OpenActor {
public:
    Mortal(const Journal& journal, const std::string& name, const ActorOptions& options = {})
        : OpenActor(name, options), _journal(journal) {}

    void hear(const Exit& exit);

    std::function<void()> lastWords = doNothing;
    Batcher<int> batcher{this, &Mortal::flush, 1h};

private:
    void flush() { _journal.add("flushed " + std::to_string(batcher.pop().size())); }
    void caughtException(const std::exception& exception) override {
        _journal.add(std::string("caught ") + exception.what());
    }
    void onStop() override {
        CHECK(currentActor() == this);
        _journal.add(actorName() + " stopped");
        lastWords();
    }

    Journal _journal;
};

/// "ok", "Boom" for that very type, or a status and its message.
std::string outcomeOf(const std::function<void()>& action) {
    try {
        action();
        return "ok";
    } catch (const Boom&) {
        return "Boom";
    } catch (const Error& error) {
        return std::string(statusName(error.status())) + ": " + error.what();
    }
}

std::string outcomeOf(const Future<void>& future) {
    return outcomeOf([&] { future.get(patience); });
}

void Mortal::hear(const Exit& exit) {
    CHECK(currentActor() == this);
    _journal.add(exit.name + (exit.actor ? " exited: " : " was destroyed: ") + outcomeOf([&] {
                     if (exit.reason)
                         std::rethrow_exception(exit.reason);
                 }));
}

struct Scene {
    Retained<Mortal> add(const std::string& name, const ActorOptions& options = {}) const {
        return makeRetained<Mortal>(journal, name, options);
    }

    Journal journal;
    Journal log = captureLog();
};

void checkAlive(OpenActor* actor) {
    actor->ask(doNothing).get(patience);
}

/// Has `actor` crash, and waits for its exit.
void crash(OpenActor* actor) {
    CHECK_TEXT(outcomeOf(actor->ask(explode)), "Boom");
    CHECK_TEXT(outcomeOf(monitor(actor)), "Boom");
}

} // namespace

TEST(stop_takes_its_steps_in_order) {
    const Scene scene;
    const Journal journal = scene.journal;
    const auto actor = scene.add("a", {{}, 0, OnError::Resume, false, 1ms});
    const Promise<void> never;
    Future<void> suspended;
    actor->call([&] {
        suspended = never.future().then([journal](Future<void> outcome) {
            CHECK_THROWS(Status::Closed, outcome.get());
            journal.add("resumed");
        });
    });
    const Token token = makeToken();
    Timer timer = actor->enqueueAfter(1h, [token] { mustNotRun(); });
    actor->enqueueEvery(1h, mustNotRun);

    const Latch gate = actor->hold();
    CHECK_OK(actor->batcher.push(1));
    CHECK_OK(actor->enqueue(journal.adding("first")));
    const auto answered = actor->ask(journal.adding("second"));
    const auto stopped = stop(actor);
    CHECK(!stopped.ready());
    gate.open();
    CHECK_CONTAINS(outcomeOf(stopped), "cut off 1 suspended call");

    CHECK_TEXT(journal.text(), "first, second, flushed 1, resumed, a stopped");
    CHECK_TEXT(outcomeOf(answered), "ok");
    CHECK(isReturned(token));
    CHECK(!timer.cancel());
    CHECK_EVENTUALLY(actor->eventCount() == 0);
}

TEST(a_stopping_actor_refuses_new_messages_and_logs_that) {
    const Scene scene;
    const auto actor = scene.add("leaver");
    const Latch gate = actor->hold();
    const auto stopped = stop(actor);
    for (int round = 0; round < 2; ++round) {
        CHECK_STATUS(actor->enqueue(mustNotRun), Status::Closed);
        CHECK_CONTAINS(scene.log.text(), "leaver");
        CHECK_STATUS(actor->tryEnqueue(mustNotRun), Status::Closed);
        CHECK_STATUS(actor->batcher.tryPush(1), Status::Closed);
        CHECK_STATUS(send(actor, 1), Status::Closed);
        CHECK_THROWS(Status::Closed, actor->ask(mustNotRun).get(patience));
        gate.open();
        stopped.get(patience);
    }
}

TEST(a_stopping_actor_takes_replies_and_its_own_pushes_but_not_its_own_messages) {
    const Scene scene;
    const auto actor = scene.add("a");
    const auto reply = actor->asynchronize(scene.journal.adding("reply"));
    const Latch gate = actor->hold();
    CHECK_OK(actor->enqueue([&] {
        CHECK_STATUS(actor->enqueue(mustNotRun), Status::Closed);
        CHECK_OK(actor->batcher.push(1));
    }));
    const auto stopped = stop(actor);
    reply();
    gate.open();
    stopped.get(patience);
    CHECK_TEXT(scene.journal.text(), "reply, flushed 1, a stopped");
}

TEST(stop_works_on_a_full_mailbox_and_releases_its_senders) {
    const Scene scene;
    const auto actor = scene.add("a", withCapacity(1));
    const Latch gate = actor->hold();
    CHECK_OK(actor->enqueue(scene.journal.adding("accepted")));
    BlockedCall sender([&] { return actor->enqueue(mustNotRun); });
    const auto stopped = stop(actor);
    CHECK_STATUS(sender.finish(), Status::Closed);
    gate.open();
    stopped.get(patience);
    CHECK_TEXT(scene.journal.text(), "accepted, a stopped");
}

TEST(on_stop_runs_once_however_often_the_actor_is_ended) {
    const Scene scene;
    const auto actor = scene.add("a");
    const Latch gate = actor->hold();
    const auto first = stop(actor), second = stop(actor);
    gate.open();
    first.get(patience);
    second.get(patience);
    stop(actor).get(patience);
    kill(actor).get(patience);
    CHECK_TEXT(scene.journal.text(), "a stopped");
    CHECK_TEXT(outcomeOf(monitor(actor)), "ok");
}

TEST(on_stop_runs_for_an_actor_that_is_released_while_it_stops) {
    const Scene scene;
    const auto stopped = stop(scene.add("a"));
    stopped.get(patience);
    CHECK_TEXT(scene.journal.text(), "a stopped");
}

TEST(on_stop_does_not_run_for_an_actor_that_is_only_destroyed) {
    const Scene scene;
    const auto ended = monitor(scene.add("a"));
    CHECK_TEXT(outcomeOf(ended), "ok");
    CHECK_TEXT(scene.journal.text(), "");
}

TEST(an_exception_from_on_stop_is_reported_and_the_exit_stays_normal) {
    const Scene scene;
    const auto actor = scene.add("a", fragile());
    actor->lastWords = explode;
    CHECK_TEXT(outcomeOf(stop(actor)), "Boom");
    CHECK_TEXT(scene.journal.text(), "a stopped, caught boom");
    CHECK_TEXT(outcomeOf(monitor(actor)), "ok");
}

TEST(an_actor_can_stop_itself_but_not_wait_for_that) {
    const Scene scene;
    ActorOptions options;
    for (const bool isReentrant : {false, true}) {
        options.reentrant = isReentrant;
        const auto actor = scene.add("a", options);
        const std::string outcome =
            actor->ask([&] { return outcomeOf([&] { stop(actor).get(); }); }).get(patience);
        CHECK(outcome != "ok");
        CHECK(isReentrant || outcome.rfind("Deadlock", 0) == 0);
        CHECK_TEXT(outcomeOf(monitor(actor)), "ok");
    }
    CHECK_TEXT(scene.journal.text(), "a stopped, a stopped");
}

TEST(the_calls_accepted_equal_the_calls_run_when_stop_races_senders) {
    const Scene scene;
    std::mt19937 random(1);
    for (int round = 0; round < 40; ++round) {
        const auto actor = scene.add("a", withCapacity(round % 2 * 8));
        const Tally accepted, run, runAtStop;
        actor->lastWords = [=] { runAtStop.add(run); };
        const auto sendAll = [&] {
            for (int i = 0; i < 5000 && actor->enqueue([run] { run.add(); }) == Status::Ok; ++i)
                accepted.add();
        };
        std::thread first(sendAll), second(sendAll);
        for (const long enough = static_cast<long>(random() % 500); accepted < enough;)
            std::this_thread::yield();
        stop(actor).get(patience);
        first.join();
        second.join();
        CHECK_EQ(runAtStop, accepted);
        CHECK_EQ(run, accepted);
    }
}

TEST(kill_drops_the_queue_and_lets_the_running_call_end) {
    const Scene scene;
    const auto actor = scene.add("victim");
    const Latch gate = actor->hold();
    const Token token = makeToken();
    CHECK_OK(actor->enqueue([token] { mustNotRun(); }));
    const auto queued = actor->ask(mustNotRun);
    const auto killed = kill(actor);
    CHECK(!killed.ready());
    gate.open();
    killed.get(patience);

    CHECK(isReturned(token));
    CHECK_THROWS(Status::Closed, queued.get(patience));
    CHECK_CONTAINS(outcomeOf(queued), "\"victim\" was killed");
    CHECK_CONTAINS(outcomeOf(monitor(actor)), "\"victim\" was killed");
    CHECK_CONTAINS(scene.log.text(), "dead letters");
    CHECK_TEXT(scene.journal.text(), "victim stopped");
}

TEST(kill_ends_an_actor_that_is_stuck_in_any_of_the_waits) {
    const Scene scene;
    const Promise<void> never;
    const Condition silent;
    const auto full = spawn("full", withCapacity(1));
    const Latch gate = full->hold();
    CHECK_OK(full->enqueue(doNothing));
    const std::function<void()> waits[] = {
        [&] { never.future().get(); },
        [&] { silent.wait().get(); },
        [&] { full->waitTillCaughtUp(); },
        [&] {
            // A call blocks only once it has sent a few messages past the bound.
            Status status = Status::Ok;
            while (status == Status::Ok)
                status = full->enqueue(doNothing);
            throw Error(status, "refused");
        },
        [] { delay(1h).get(); },
        [] { receive(); },
    };
    ActorOptions options;
    for (const bool isReentrant : {false, true}) {
        options.reentrant = isReentrant;
        for (const auto& wait : waits) {
            const auto actor = spawn("stuck", options);
            const Latch blocked;
            const auto call = actor->ask([&] {
                const auto note = [](void* latch) {
                    static_cast<const Latch*>(latch)->open();
                    return false;
                };
                actorrt_thread_set_interrupt_poll(note, const_cast<Latch*>(&blocked));
                const std::string outcome = outcomeOf(wait);
                actorrt_thread_set_interrupt_poll(nullptr, nullptr);
                CHECK_CONTAINS(outcome, "Closed");
                // Nor can it get stuck again.
                CHECK_CONTAINS(outcomeOf(wait), "Closed");
            });
            blocked.wait();
            kill(actor).get(patience);
            call.get(patience);
        }
    }
    gate.open();
}

TEST(kill_cuts_a_stop_short) {
    const Scene scene;
    const auto actor = scene.add("a");
    const Latch gate = actor->hold();
    CHECK_OK(actor->enqueue(mustNotRun));
    const auto stopped = stop(actor), killed = kill(actor);
    gate.open();
    stopped.get(patience);
    killed.get(patience);
    CHECK_CONTAINS(outcomeOf(monitor(actor)), "killed");
}

TEST(an_empty_reference_cannot_be_ended_or_tied) {
    const auto actor = spawn();
    CHECK_THROWS(Status::InvalidArgument, stop(ActorRef()));
    CHECK_THROWS(Status::InvalidArgument, kill(ActorRef()));
    CHECK_THROWS(Status::InvalidArgument, (void)monitor(ActorRef()));
    CHECK_THROWS(Status::InvalidArgument, link(actor, ActorRef()));
    CHECK_THROWS(Status::InvalidArgument, link(actor, actor));
    CHECK_THROWS(Status::InvalidArgument, monitor(actor, ActorRef(), &Mortal::hear));
    CHECK_THROWS(Status::InvalidArgument, trapExits(nullptr, &Mortal::hear));
}

TEST(by_default_an_actor_resumes_after_an_exception) {
    const Scene scene;
    const auto actor = scene.add("a");
    CHECK_OK(actor->enqueue(explode));
    CHECK_TEXT(outcomeOf(actor->ask(explode)), "Boom");
    checkAlive(actor);
    CHECK_TEXT(scene.journal.text(), "caught boom");
}

TEST(every_waiting_caller_hears_of_a_crash) {
    const Scene scene;
    const auto actor = scene.add("brittle", {{}, 2, OnError::Stop});
    const Promise<void> never;
    std::vector<Future<void>> calls{actor->ask([&] { return never.future().then(mustNotRun); })};
    const Latch gate = actor->hold();
    const auto culprit = actor->ask(explode);
    // All but the first of these wait for room.
    for (int i = 0; i < 20; ++i)
        calls.push_back(actor->ask(mustNotRun));
    BlockedCall sender([&] { return actor->enqueue(mustNotRun); });
    gate.open();

    CHECK_TEXT(outcomeOf(culprit), "Boom");
    for (const auto& call : calls)
        CHECK_THROWS(Status::Closed, call.get(patience));
    CHECK_CONTAINS(outcomeOf(calls.back()), "\"brittle\" has crashed");
    CHECK_CONTAINS(outcomeOf(calls.back()), "Boom: boom");
    CHECK_STATUS(sender.finish(), Status::Closed);
    CHECK_TEXT(outcomeOf(monitor(actor)), "Boom");
    CHECK_TEXT(scene.journal.text(), "brittle stopped");
}

TEST(a_crash_in_a_one_way_message_is_reported_before_the_stop) {
    const Scene scene;
    const auto actor = scene.add("brittle", fragile());
    actor->enqueueAfter(1ms, explode);
    CHECK_TEXT(outcomeOf(monitor(actor)), "Boom");
    CHECK_TEXT(scene.journal.text(), "caught boom, brittle stopped");
    CHECK_CONTAINS(scene.log.text(), "\"brittle\" crashed");
}

TEST(a_link_carries_a_crash_both_ways_with_its_reason) {
    const Scene scene;
    for (const bool isReversed : {false, true}) {
        const auto culprit = scene.add("culprit", fragile()), peer = scene.add("peer");
        link(isReversed ? peer : culprit, isReversed ? culprit : peer);
        crash(culprit);
        CHECK_TEXT(outcomeOf(monitor(peer)), "Boom");
    }
    CHECK_TEXT(scene.journal.text(),
               "culprit stopped, peer stopped, culprit stopped, peer stopped");
}

TEST(a_link_carries_a_kill_but_not_a_normal_exit) {
    const Scene scene;
    const auto actor = scene.add("a"), stopped = scene.add("b"), killed = scene.add("c");
    link(actor, stopped);
    link(actor, killed);
    link(actor, scene.add("destroyed"));
    stop(stopped).get(patience);
    checkAlive(actor);
    kill(killed).get(patience);
    CHECK_CONTAINS(outcomeOf(monitor(actor)), "\"c\" was killed");
}

TEST(one_unlink_from_either_end_undoes_any_number_of_links) {
    const Scene scene;
    const auto culprit = scene.add("culprit", fragile()), peer = scene.add("peer");
    unlink(culprit, peer);
    link(culprit, peer);
    link(culprit, peer);
    unlink(peer, culprit);
    crash(culprit);
    checkAlive(peer);
}

TEST(a_tie_to_an_actor_that_has_crashed_counts) {
    const Scene scene;
    const auto culprit = scene.add("culprit", fragile()), peer = scene.add("peer");
    crash(culprit);
    monitor(peer, culprit, &Mortal::hear);
    scene.journal.waitFor("culprit exited: Boom");
    link(peer, culprit);
    CHECK_TEXT(outcomeOf(monitor(peer)), "Boom");
}

TEST(a_crash_runs_down_a_long_ring_of_links) {
    const Scene scene;
    setLogHandler([](LogLevel /*level*/, const std::string& /*line*/) {});
    std::vector<Retained<OpenActor>> ring{spawn("first", fragile())};
    for (std::size_t i = 1; i < 20000; ++i) {
        ring.push_back(spawn());
        link(ring[i - 1], ring[i]);
    }
    link(ring.back(), ring.front());
    crash(ring.front());
    for (const auto& actor : ring)
        CHECK_TEXT(outcomeOf(monitor(actor)), "Boom");
}

TEST(ties_keep_neither_actor_alive) {
    const Scene scene;
    const auto target = scene.add("target");
    const Token token = makeToken();
    auto watcher = scene.add("watcher");
    link(watcher, target);
    monitor(watcher, target, [token](const Exit& /*exit*/) { mustNotRun(); });
    monitor(target, watcher, &Mortal::hear);
    watcher = nullptr;
    scene.journal.waitFor("watcher was destroyed: ok");
    CHECK_EVENTUALLY(isReturned(token));
    stop(target).get(patience);
}

TEST(an_actor_that_traps_exits_hears_of_each_and_lives) {
    const Scene scene;
    const auto trapper = scene.add("trapper");
    const auto crashed = spawn("crashed", fragile()), stopped = spawn("stopped");
    const auto killed = spawn("killed"), beyond = spawn("beyond");
    trapExits(trapper, &Mortal::hear);
    for (const auto& peer : {crashed, stopped, killed, beyond})
        link(trapper, peer);
    crash(crashed);
    stop(stopped).get(patience);
    kill(killed).get(patience);
    checkAlive(trapper);
    checkAlive(beyond);
    CHECK_TEXT(scene.journal.text(), "crashed exited: Boom, stopped exited: ok, killed exited: "
                                     "Closed: actor \"killed\" was killed");
    // Trapping is no shield against a kill of its own.
    kill(trapper).get(patience);
    CHECK_CONTAINS(outcomeOf(monitor(beyond)), "\"trapper\" was killed");
}

TEST(an_exit_notice_follows_earlier_messages_and_ignores_the_capacity) {
    for (const bool isTrapped : {false, true}) {
        const Scene scene;
        const auto hearer = scene.add("hearer", withCapacity(2)), sender = scene.add("sender");
        if (isTrapped) {
            trapExits(hearer, &Mortal::hear);
            link(hearer, sender);
        } else {
            monitor(hearer, sender, &Mortal::hear);
        }
        const Latch gate = hearer->hold();
        sender->lastWords = [&] { CHECK_OK(hearer->enqueue(scene.journal.adding("farewell"))); };
        sender->call([&] { CHECK_OK(hearer->enqueue(scene.journal.adding("hello"))); });
        stop(sender).get(patience);
        CHECK_STATUS(hearer->tryEnqueue(mustNotRun), Status::Full);
        gate.open();
        hearer->waitTillCaughtUp();
        CHECK_TEXT(scene.journal.text(), "sender stopped, hello, farewell, sender exited: ok");
    }
}

TEST(a_monitor_is_one_way_and_each_fires_once) {
    const Scene scene;
    const auto target = spawn("target", fragile()), doomed = spawn("doomed", fragile());
    const auto watcher = scene.add("watcher");
    monitor(doomed, target, [](const Exit& /*exit*/) { mustNotRun(); });
    monitor(watcher, target, &Mortal::hear);
    monitor(watcher, target, [&](const Exit& exit) {
        CHECK(exit.actor == target);
        scene.journal.add("again");
    });
    crash(doomed);
    checkAlive(target);
    crash(target);
    kill(target).get(patience);
    checkAlive(watcher);
    CHECK_TEXT(scene.journal.text(), "target exited: Boom, again");
}

TEST(demonitor_frees_the_handler_and_leaves_the_link) {
    const Scene scene;
    const auto watcher = scene.add("watcher");
    const auto target = spawn("target");
    const Token token = makeToken();
    trapExits(watcher, &Mortal::hear);
    link(watcher, target);
    monitor(watcher, target, [token](const Exit& /*exit*/) { mustNotRun(); });
    demonitor(watcher, target);
    CHECK(isReturned(token));
    stop(target).get(patience);
    checkAlive(watcher);
    CHECK_TEXT(scene.journal.text(), "target exited: ok");
}

TEST(a_monitor_has_one_direction_and_lasts_until_its_notice_or_its_removal) {
    const auto watcher = spawn(), target = spawn(), linked = spawn();
    link(watcher, linked);
    monitor(watcher, target, [](const Exit& /*exit*/) {});
    CHECK(isMonitoring(watcher, target));
    CHECK(!isMonitoring(target, watcher) && !isMonitoring(watcher, linked));
    demonitor(watcher, target);
    CHECK(!isMonitoring(watcher, target));
    const Latch heard;
    monitor(watcher, target, [heard](const Exit& /*exit*/) { heard.open(); });
    stop(target).get(patience);
    heard.wait();
    CHECK(!isMonitoring(watcher, target) && !isMonitoring(watcher, watcher));
}

TEST(an_exit_handler_that_throws_is_under_the_error_policy) {
    const Scene scene;
    const auto watcher = scene.add("watcher", fragile());
    monitor(watcher, spawn(), [](const Exit& /*exit*/) { explode(); });
    CHECK_TEXT(outcomeOf(monitor(watcher)), "Boom");
}

TEST(a_monitor_that_races_the_exit_fires_exactly_once) {
    const auto watcher = spawn();
    const Tally notices;
    for (long round = 1; round <= 1000; ++round) {
        const auto target = spawn();
        const auto stopped = stop(target);
        monitor(watcher, target, [notices](const Exit& /*exit*/) { notices.add(); });
        stopped.get(patience);
    }
    notices.waitFor(1000);
    checkAlive(watcher);
    CHECK_EQ(notices, 1000);
}
