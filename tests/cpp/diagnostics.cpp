// Chains of causes, the dump, and the warning about long turns.
#include "support.hpp"

#include <actorrt/compat/litecore.hpp>

using namespace actorrt;

std::string place(int line) {
    return __FILE__ ":" + std::to_string(line);
}

class Store : public Actor {
public:
    Store() : Actor("store") { expose("save", &Store::_save); }

    static constexpr int saveLine = __LINE__ + 1;
    void save() { enqueue(&Store::_save, 1); }

private:
    void _save(int row) { throw std::runtime_error("row " + std::to_string(row)); }
    void caughtException(const std::exception& /*error*/) override {}
};

class Ported : public litecore::actor::Actor {
public:
    void start() { enqueue(FUNCTION_TO_QUEUE(Ported::_start)); }

private:
    void _start() { throw 1; } // NOLINT(bugprone-std-exception-baseclass)
};

TEST(a_failure_shows_the_messages_that_led_to_it) {
    setenv("ACTORRT_DEBUG", " True ", 1);
    const Journal log = captureLog();
    const auto store = makeRetained<Store>();
    const auto web = spawn("web");
    const int timerLine = __LINE__ + 1;
    web->enqueueAfter(1ms, [store] { (void)delay(1ms).then([store] { store->save(); }); });
    log.waitFor("a call failed");
    CHECK_TEXT(log.text(), "a call failed: std::runtime_error: row 1; it was Store::_save on actor "
                           "\"store\" from " +
                               place(Store::saveLine) + " <- a call on actor \"web\" from " +
                               place(timerLine));

    const int namedLine = __LINE__ + 1;
    CHECK(ActorRef(store).ask("save", 2).then([](Future<Value>) {}).wait());
    CHECK_CONTAINS(log.text(), "row 2; it was save on actor \"store\" from " + place(namedLine));
    makeRetained<Ported>()->start();
    log.waitFor("it was Ported::_start on actor 0x");
}

TEST(nothing_is_shown_unless_it_is_asked_for) {
    setenv("ACTORRT_DEBUG", "maybe", 1);
    const Journal log = captureLog();
    const auto store = makeRetained<Store>();
    store->save();
    store->waitTillCaughtUp();
    CHECK_TEXT(log.text(), "ACTORRT_DEBUG is \"maybe\", not 1 or 0");
}

TEST(a_chain_passes_through_a_pool_a_loop_and_a_topic) {
    setDebug(true);
    const Journal log = captureLog();
    const auto store = makeRetained<Store>();
    const auto web = spawn("web");
    const Topic<> saves;
    saves.subscribe(store, [&store = *store] { store.save(); });
    ThreadPool pool;
    EventLoop loop = EventLoop::current();
    const int webLine = __LINE__ + 1;
    web->enqueue([&] { pool.post([&] { loop.post([&] { saves.publish(); }); }); });
    loop.runWhile([&] { return log.text().empty(); });
    const std::string chain = log.text();
    std::size_t at = 0;
    for (const std::string& link :
         std::vector<std::string>{"Store::_save", "a publication", "an event loop", "pool",
                                  "\"web\" from " + place(webLine)}) {
        CHECK_CONTAINS(chain.substr(at), link);
        at = chain.find(link, at);
    }
}

TEST(a_chain_is_bounded) {
    setDebug(true);
    const Journal log = captureLog();
    const auto actor = spawn("loop");
    std::function<void(int)> count = [&](int left) {
        if (left == 0)
            throw std::runtime_error("end");
        actor->enqueue(count, left - 1);
    };
    count(MANY(300'000));
    log.waitFor("threw");
    CHECK_CONTAINS(log.text(), " <- " + std::to_string(MANY(300'000) - 16) + " more");
    CHECK_LE(log.text().size(), 16 * (sizeof __FILE__ + 50));
}

TEST(a_deadlock_shows_how_each_wait_came_about) {
    setDebug(true);
    captureLog();
    const auto a = spawn("a"), b = spawn("b");
    const int line = __LINE__ + 1;
    const auto cycle = a->ask([&] { b->ask([&] { a->ask(doNothing).get(); }).get(); });
    try {
        cycle.get();
        FAIL("it ended");
    } catch (const Error& error) {
        const std::string onA = "a call on actor \"a\" from " + place(line);
        CHECK_CONTAINS(error.what(), "; one wait is in " + onA);
        CHECK_CONTAINS(error.what(), "on actor \"b\" from " + place(line) + " <- " + onA);
    }
}

TEST(a_send_takes_any_number_of_arguments) {
    const auto sum = [](auto... numbers) { return (numbers + ...); };
    const auto actor = spawn();
    CHECK_EQ(actor->ask(sum, 1, 2, 3, 4, 5, 6).get(), 21);
    CHECK_EQ(actor->ask(sum, 1, 2, 3, 4, 5, 6, 7).get(), 28);
}

TEST(a_dump_tells_each_actors_state_while_all_are_stuck) {
    const Executor one = Executor::scheduler({"few", 1});
    const SequentialSpace space;
    const Latch entered, gate;
    const auto idle = spawn("idle\nforged"), unnamed = spawn();
    const auto taker = spawn("taker"), asker = spawn("asker"), later = spawn("later");
    const auto spinner = spawn("spinner", {one}), behind = spawn("behind", {one});
    ThreadPool pool;
    taker->enqueue([&] { space.get(1); });
    asker->enqueue([&] { taker->ask(doNothing).get(); });
    later->call([] { (void)delay(1h).then(doNothing); });
    const Timer timer = later->enqueueAfter(1h, mustNotRun);
    spinner->enqueue([=] {
        entered.open();
        gate.spin();
    });
    entered.wait();
    for (int i = 0; i < 3; ++i)
        behind->enqueue(doNothing);

    const std::string expected = "actor \"behind\": ready, 3 queued, 0 delayed\n"
                                 "actor \"taker\": blocked, 1 queued, 0 delayed\n"
                                 "  waits for a tuple\n"
                                 "actor \"asker\": blocked, 0 queued, 0 delayed\n"
                                 "  waits for an answer from actor \"taker\"\n"
                                 "actor \"later\": suspended, 0 queued, 1 delayed\n"
                                 "  waits for a delay\n"
                                 "actor \"spinner\": running, 0 queued, 0 delayed\n"
                                 "actor \"idle\\nforged\": idle, 0 queued, 0 delayed\n"
                                 "1 idle actor(s) without a name\n";
    CHECK_EVENTUALLY(dump().rfind(expected, 0) == 0);
    CHECK_CONTAINS(dump(), "scheduler \"few\": 1 awake, 0 asleep, 0 blocked, 0 stalled, 1 queued");
    CHECK_CONTAINS(dump(), "0 running, 0 queued, 0 delayed, 0 finished\n");
    CHECK_CONTAINS(dump(DumpFormat::Json), R"("name":"idle\nforged")");

    gate.open();
    space.put(1);
    timer.cancel();
    kill(later).get();
    asker->waitTillCaughtUp();
    CHECK_EVENTUALLY(dump().find("\"later\": stopped") != std::string::npos);
}

TEST(a_dump_may_race_with_anything) {
    const Latch isOver;
    std::thread churn([&] {
        while (!isOver.isOpen()) {
            // Unchecked, the backlog grows during each dump, and makes the next one longer.
            if (actorrt_live_handles() < 1000)
                spawn("brief")->enqueue([] { spawn()->ask(doNothing).get(); });
        }
    });
    for (int i = 0; i < 200; ++i)
        CHECK_CONTAINS(dump(), "without a name");
    isOver.open();
    churn.join();
}

TEST(a_long_turn_is_logged_once_while_it_runs) {
    const Journal log = captureLog();
    setLongTurnLimit(50ms);
    spawn("sleeper")->call([&] { log.waitFor("\"sleeper\""); });
    spawn("spinner", {workers(1)})->call([&] {
        while (!log.has("\"spinner\"")) {
        }
    });
    spawn("guest", {EventLoop::current().executor()})->enqueue([] {
        check_sleep(60 * MILLISECOND);
    });
    const auto stillAlive = spawn("loop", {EventLoop::current().executor()});
    stillAlive->enqueue([] { check_sleep(60 * MILLISECOND); });
    EventLoop::current().run();
    CHECK_TEXT(log.text(),
               "a turn of actor \"sleeper\" has run for more than 50ms on scheduler \"actorrt\", "
               "a turn of actor \"spinner\" has run for more than 50ms on scheduler \"test\", "
               "a call has run for more than 50ms on an event loop, "
               "a turn of actor \"loop\" has run for more than 50ms on an event loop");
}

TEST(waits_and_many_short_turns_are_not_long_turns) {
    const Journal log = captureLog();
    setLongTurnLimit(400ms);
    const auto waiter = spawn(), busy = spawn();
    for (int i = 0; i < 300; ++i)
        busy->enqueue([] { check_sleep(2 * MILLISECOND); });
    waiter->call([] {
        check_sleep(5 * MILLISECOND);
        delay(600ms).get();
        check_sleep(5 * MILLISECOND);
    });
    busy->waitTillCaughtUp();
    CHECK_TEXT(log.text(), "");
}

TEST(a_send_that_is_refused_takes_its_site_with_it) {
    setDebug(true);
    const Journal log = captureLog();
    const actorrt_site site{"stale", "old.c", 9, nullptr};
    actorrt_site_announce(&site);
    CHECK_STATUS(actorrt_ref_tell(nullptr, ACTORRT_DELIVER_TRY, "any", nullptr),
                 ACTORRT_INVALID_ARGUMENT);
    ActorRef(makeRetained<Store>()).tell("save", 1);
    log.waitFor("a call failed");
    CHECK(!log.has("old.c"));
}
