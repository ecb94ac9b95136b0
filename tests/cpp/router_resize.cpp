// Routers that change their size, and routers by key.
#include "typed_support.hpp"

#include <set>

using namespace typed;

namespace {

std::string keyNumber(int number) {
    return "key " + std::to_string(number);
}

long ownerOf(const Ref<Clerk>& router, const std::string& key) {
    return router.ask(&Clerk::numberFor, key).get(patience);
}

/// A key of the worker `before` among `from`, and of `after` among `to`.
std::string keyThatMoves(std::size_t from, long before, std::size_t to, long after) {
    const auto one = Router::of<Clerk>(Routing::ByKey, from, Journal(), Tally());
    const auto other = Router::of<Clerk>(Routing::ByKey, to, Journal(), Tally());
    for (int i = 0;; ++i) {
        if (ownerOf(one, keyNumber(i)) == before && ownerOf(other, keyNumber(i)) == after)
            return keyNumber(i);
    }
}

std::set<long> numbersOf(const Ref<Clerk>& router) {
    std::set<long> numbers;
    for (int i = 0; i < 100; ++i)
        numbers.insert(ownerOf(router, keyNumber(i)));
    return numbers;
}

struct Point {
    int x;
};
struct Unhashable {};
enum class Colour { Red, Green };

} // namespace

template <>
struct std::hash<Point> {
    std::size_t operator()(const Point& point) const noexcept { return point.x; }
};

TEST(a_router_grows_and_shrinks) {
    for (const Routing routing : {Routing::RoundRobin, Routing::ByKey}) {
        const auto router = Router::of<Clerk>(routing, 2, Journal(), Tally());
        const auto ended = monitor(router);
        router.resize(4).get(patience);
        CHECK(numbersOf(router) == std::set<long>({0, 1, 2, 3}));
        const Weak<ActorRef> last = actors().back();
        Router(router).resize(1).get(patience);
        CHECK(numbersOf(router) == std::set<long>({0}));
        CHECK_EVENTUALLY(!last.lock());
        resize(router, 2).get(patience);
        CHECK_EQ(router.size(), 2);

        stop(actors().front()).get(patience);
        CHECK(numbersOf(router) == std::set<long>({4}));
        CHECK(!ended.ready());
        stop(router).get(patience);
        ended.get(patience);
        CHECK_THROWS(Status::Closed, router.resize(3));
    }
}

TEST(a_removed_worker_drains_and_a_stop_waits_for_it) {
    const Journal journal;
    const auto router = Router::of<Clerk>(2, journal, Tally());
    const Ref<Clerk> second(actors().back());
    const Latch gate = hold(second);
    for (const char* entry : {"a", "b"})
        second.tell(&Clerk::note, entry);
    const auto resized = router.resize(1);
    CHECK_EQ(router.eventCount(), 3);
    CHECK_EQ(ownerOf(router, ""), 0);
    const auto stopped = stop(router);
    CHECK(!resized.ready());
    CHECK(!stopped.wait(20ms));
    gate.open();
    resized.get(patience);
    stopped.get(patience);
    CHECK_TEXT(journal.text(), "a, b");
}

TEST(a_resize_that_fails_changes_nothing) {
    const Tally births;
    const Router router(2, [births] {
        if (births == 3)
            throw std::length_error("no more");
        return makeRetained<Clerk>(Journal(), births);
    });
    checkThrown<std::length_error>("no more", [&] { router.resize(5); });
    CHECK_THROWS(Status::InvalidArgument, router.resize(0));
    CHECK_EQ(router.size(), 2);
    CHECK_EQ(actors().size(), 2);

    const RouterOf<Clerk> listed({makeRetained<Clerk>(), makeRetained<Clerk>()});
    CHECK_THROWS(Status::InvalidArgument, listed.resize(3));
    listed.resize(1).get(patience);
    CHECK_THROWS(Status::InvalidArgument, resize(spawn(), 1));

    ActorRef self;
    const Router recursive(1, [&] {
        if (self)
            resize(self, 3);
        return spawn();
    });
    self = recursive;
    CHECK_THROWS(Status::Deadlock, recursive.resize(2));
}

TEST(a_resize_replaces_the_workers_that_have_stopped) {
    const auto router = Router::of<Clerk>(2, Journal(), Tally());
    stop(actors().front()).get(patience);
    router.resize(2).get(patience);
    CHECK(numbersOf(router) == std::set<long>({1, 2}));
}

TEST(a_supervised_router_supervises_the_workers_that_it_adds) {
    const Journal log = captureLog();
    std::optional<Supervisor> supervisor(prompt());
    const auto router = supervisor->superviseRouter<Clerk>(Routing::ByKey, 1, Journal(), Tally());
    router.resize(2).get(patience);
    kill(router).get(patience);
    CHECK(numbersOf(router) == std::set<long>({2, 3}));
    router.resize(1).get(patience);
    CHECK_EQ(actors().size(), 1);
    supervisor.reset();
    monitor(router).get(patience);
}

TEST(equal_keys_reach_one_worker_however_they_are_sent) {
    const auto router = Router::of<Clerk>(Routing::ByKey, 8, Journal(), Tally());
    const ActorRef& named = router;
    const auto owner = [&](auto key) {
        return router.ask(&Clerk::numberForAny<decltype(key)>, key).get(patience);
    };
    std::set<long> ofPoints, ofPairs;
    for (int i = 0; i < 100; ++i) {
        const std::string key = keyNumber(i);
        const long expected = ownerOf(router, key);
        CHECK_EQ(router.ask(&Clerk::numberFor, key.c_str()).get(patience), expected);
        CHECK_EQ(named.ask("numberFor", key).get(patience).as<long>(), expected);
        CHECK_EQ(owner(std::string_view(key)), expected);
        CHECK_EQ(owner(i), owner(static_cast<std::uint64_t>(i)));
        CHECK_EQ(owner(Point{i}), owner(Point{i}));
        ofPoints.insert(owner(Point{i}));
        ofPairs.insert(owner(std::pair(key, Point{i})));
    }
    CHECK_EQ(ofPoints.size(), 8);
    CHECK_EQ(ofPairs.size(), 8);
    CHECK_EQ(owner(Colour::Green), owner(Colour::Green));
    CHECK_EQ(owner(std::string("\xff")), owner(std::string("\xff")));
    CHECK_EQ(owner(UINT64_MAX), owner(UINT64_MAX));
}

TEST(a_call_without_a_key_is_refused) {
    const Journal log = captureLog();
    const auto router = Router::of<Clerk>(Routing::ByKey, 2);
    const ActorRef& named = router;
    CHECK_STATUS(router.tell(&Clerk::crash), Status::InvalidArgument);
    CHECK(log.has("needs a first argument"));
    CHECK_THROWS(Status::InvalidArgument,
                 router.ask(&Clerk::numberForAny<Unhashable>, Unhashable()).get());
    CHECK_THROWS(Status::InvalidArgument, router.tellAfter(1h, &Clerk::crash));
    CHECK_THROWS(Status::InvalidArgument, router.tellEvery(1h, &Clerk::crash));
    CHECK_STATUS(named.tell("numberFor"), Status::InvalidArgument);
    CHECK_STATUS(named.tell("numberFor", Value::list(Value::opaque(1))), Status::InvalidArgument);
}

TEST(a_key_waits_for_a_worker_that_is_full_or_restarting) {
    const Journal log = captureLog(), journal;
    const Supervisor supervisor(prompt());
    const auto router = supervisor.superviseRouter<Clerk>(Routing::ByKey, 2, journal, Tally(), 1);
    const Latch gate = hold(router, "k");
    CHECK_OK(router.tryTell(&Clerk::run, "k", [] { throw std::domain_error("broken"); }));
    CHECK_STATUS(router.tryTell(&Clerk::note, "k"), Status::Full);
    const auto answer = router.ask(&Clerk::numberFor, "k");
    gate.open();
    CHECK_EQ(answer.get(patience), 2);
    router.tellAfter(1ms, &Clerk::note, "k");
    journal.waitFor("k");
}

TEST(only_the_calls_of_moved_keys_wait_for_their_old_worker) {
    const std::string moves = keyThatMoves(2, 0, 3, 2), movesFreely = keyThatMoves(2, 1, 3, 2);
    const std::string stays = keyThatMoves(2, 1, 3, 1);
    const Journal journal;
    const auto router = Router::of<Clerk>(Routing::ByKey, 2, Journal(), Tally(), 2);
    const Latch gate = hold(router, moves);
    router.tell(&Clerk::run, moves, journal.adding("before"));
    const auto resized = router.resize(3);
    CHECK_EQ(ownerOf(router, stays), 1);
    CHECK_EQ(ownerOf(router, movesFreely), 2);

    router.tell(&Clerk::run, moves, journal.adding("held"));
    CHECK(router.tellAsync(&Clerk::run, moves, journal.adding("within")).ready());
    CHECK_STATUS(router.tryTell(&Clerk::run, moves, mustNotRun), Status::Full);
    CHECK(router.tellAsync(&Clerk::run, moves, mustNotRun).cancel());
    CHECK(router.ask(&Clerk::run, moves, mustNotRun).cancel());
    const auto sent = router.tellAsync(&Clerk::run, moves, journal.adding("beyond"));
    router.tellAsync(&Clerk::run, moves, journal.adding("unwatched"));
    BlockedCall blocked([&] { return router.tell(&Clerk::run, moves, journal.adding("last")); });
    CHECK(!resized.ready() && !sent.ready());
    CHECK_TEXT(journal.text(), "");

    gate.open();
    CHECK_OK(blocked.finish());
    resized.get(patience);
    sent.get(patience);
    CHECK_EQ(ownerOf(router, moves), 2);
    CHECK_TEXT(journal.text(), "before, held, within, beyond, unwatched, last");
}

TEST(held_calls_run_in_order_whatever_stops_their_new_worker) {
    const std::string key = keyThatMoves(1, 0, 2, 1);
    for (const bool stopsSupervisor : {false, true}) {
        const Journal journal;
        const Supervisor supervisor(prompt());
        const auto router = supervisor.superviseRouter<Clerk>(Routing::ByKey, 1);
        const Latch gate = hold(router, key);
        router.tell(&Clerk::run, key, journal.adding("a"));
        router.resize(2);
        const auto added = monitor(actors().back());
        router.tell(&Clerk::run, key, journal.adding("b"));
        router.tell(&Clerk::run, key, journal.adding("c"));
        const auto stopped = stopsSupervisor ? stop(supervisor) : stop(router);
        // A router's own stop lets the keys move first.
        if (stopsSupervisor)
            added.get(patience);
        CHECK_EQ(added.ready(), stopsSupervisor);
        gate.open();
        stopped.get(patience);
        CHECK_TEXT(journal.text(), "a, b, c");
    }
}

TEST(held_calls_go_on_when_their_old_worker_is_killed) {
    const std::string key = keyThatMoves(1, 0, 2, 1);
    const Journal log = captureLog();
    const auto router = Router::of<Clerk>(Routing::ByKey, 1, Journal(), Tally());
    const Latch gate = hold(router, key);
    const auto resized = router.resize(2);
    const auto answer = router.ask(&Clerk::numberFor, key);
    kill(actors().front());
    gate.open();
    CHECK_EQ(answer.get(patience), 1);
    resized.get(patience);
    CHECK_TEXT(log.text(), "");
}

TEST(a_worker_that_waits_for_its_own_handover_gets_a_deadlock) {
    const auto router = Router::of<Clerk>(Routing::ByKey, 1);
    const auto grow = [&] { CHECK_THROWS(Status::Deadlock, router.resize(2).get(patience)); };
    router.ask(&Clerk::run, "", grow).get(patience);
    stop(router).get(patience);
}

TEST(resizes_under_load_lose_no_call_and_keep_each_keys_order) {
    constexpr int senders = 3, keys = 16, rounds = MANY(300);
    const Journal log = captureLog();
    for (int kind = 0; kind < 4; ++kind) {
        const Routing routing = kind % 2 ? Routing::ByKey : Routing::RoundRobin;
        const Supervisor supervisor(prompt());
        const auto router =
            kind < 2 ? Router::of<Clerk>(routing, 2, Journal(), Tally(), 4)
                     : supervisor.superviseRouter<Clerk>(routing, 2, Journal(), Tally(), 4);
        std::vector<std::atomic<int>> seen(std::size_t{senders} * keys);
        const Tally finished;
        const auto sendAll = [&](int sender) {
            for (int call = 0; call < rounds * keys; ++call) {
                const int key = sender * keys + call % keys;
                const auto count = [&seen, routing, key, round = call / keys] {
                    const int earlier = seen[key]++;
                    CHECK(routing != Routing::ByKey || earlier == round);
                };
                if (sender == 0) {
                    router.tellAsync(&Clerk::run, keyNumber(key), count).get(patience);
                } else {
                    CHECK_OK(router.tell(&Clerk::run, keyNumber(key), count));
                }
            }
            finished.add();
        };
        std::vector<std::thread> threads(senders);
        for (int sender = 0; sender < senders; ++sender)
            threads[sender] = std::thread(sendAll, sender);
        for (std::size_t step = 0; finished < senders; ++step) {
            const auto resized = router.resize(1 + step * 5 % 7);
            if (step % 3 == 0)
                resized.get(patience);
        }
        for (std::thread& thread : threads)
            thread.join();
        stop(router).get(patience);
        for (const std::atomic<int>& count : seen)
            CHECK_EQ(count, rounds);
    }
    CHECK_TEXT(log.text(), "");
}
