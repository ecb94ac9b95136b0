// Random sequences of C calls, from several threads and from callbacks, against a model of what may
// become of each callback and context. A seed fixes each thread's choices, though not their timing.
#include "support.hpp"

#include <algorithm>
#include <array>
#include <deque>
#include <random>

namespace {

constexpr int threadCount = 4, stepsPerThread = 4000;

struct Host;

/// One context that the library was given, and what the model knows of it.
struct Probe {
    const char* kind;
    std::atomic<int> runs{0}, drops{0};
    std::atomic<int> leastRuns{0}, mostRuns{1};
    /// The actor that it must run on, if that is known.
    Host* host = nullptr;
    /// For a message from one of the threads, which must keep its place in that thread's order.
    int sender = -1;
    long number = 0;
    std::atomic<bool> isFollowed{false}, wasAnswered{false}, wasCancelled{false};
};

/// An actor's context. What is not atomic is safe only if its turns are.
struct Host {
    Probe* life;
    /// It may be killed, so its messages need not run.
    bool isMortal;
    bool isInTurn = false, hasStopped = false;
    std::array<long, threadCount> latest{};
};

/// A few handles of one kind, which all threads use and replace.
template <class T>
class Shelf {
public:
    struct Entry {
        actorrt::detail::Handle<T> handle;
        Probe* probe = nullptr;
        T* get() const { return handle.get(); }
    };

    /// Its handle is null if that place is empty.
    Entry pick(std::size_t choice) {
        const std::lock_guard lock(_mutex);
        return _entries[choice % _entries.size()];
    }

    /// Takes over the reference, and releases the one that it replaces.
    void put(std::size_t choice, T* handle, Probe* probe = nullptr) {
        Entry entry{{}, probe};
        *entry.handle.out() = handle;
        const std::lock_guard lock(_mutex);
        std::swap(_entries[choice % _entries.size()], entry);
    }

    /// Calls `last` with each handle, and releases it.
    template <class F>
    void clear(F last) {
        for (std::size_t i = 0; i < _entries.size(); ++i) {
            if (const Entry entry = pick(i); entry.get())
                last(entry.get());
            put(i, nullptr);
        }
    }

private:
    std::mutex _mutex;
    std::array<Entry, 6> _entries;
};

struct World {
    std::mutex mutex;
    std::deque<Probe> probes;
    std::deque<Host> hosts;
    Shelf<actorrt_actor> actors;
    Shelf<actorrt_batcher> batchers;
    Shelf<actorrt_future> futures;
    Shelf<actorrt_promise> promises;
    Shelf<actorrt_timer> timers;
    Shelf<actorrt_pool> pools;
    Shelf<actorrt_weak> weaks;
    actorrt_space* space = nullptr;
    std::atomic<long> tuples{0}, numbers{0};
    std::atomic<bool> isOver{false};
    /// Callbacks hold it, shared, for as long as they take a step.
    std::atomic<int> stepping{0};
}* world;

Probe* newProbe(const char* kind, Host* host = nullptr) {
    const std::lock_guard lock(world->mutex);
    Probe& probe = world->probes.emplace_back();
    probe.kind = kind;
    probe.host = host;
    probe.number = ++world->numbers;
    return &probe;
}

void stepFromCallback(long seed);

void dropProbe(void* data) {
    auto& probe = *static_cast<Probe*>(data);
    if (probe.drops++ != 0)
        FAIL("a %s was dropped twice", probe.kind);
}

void runProbe(void* data, void* actor) {
    auto& probe = *static_cast<Probe*>(data);
    if (probe.drops != 0 || ++probe.runs > probe.mostRuns)
        FAIL("a %s ran %d time(s), with %d drop(s)", probe.kind, +probe.runs, +probe.drops);
    Host* host = probe.host;
    if (host) {
        CHECK(host == actor && !host->hasStopped && !std::exchange(host->isInTurn, true));
        if (probe.sender >= 0)
            CHECK(std::exchange(host->latest.at(probe.sender), probe.number) < probe.number);
    }
    if (probe.number % 4 == 0)
        stepFromCallback(probe.number);
    if (host)
        host->isInTurn = false;
}

void answerProbe(void* data, void* actor) {
    runProbe(data, actor);
    CHECK_OK(actorrt_call_return(actorrt::Value(static_cast<Probe*>(data)->number).handle()));
}

/// One thread's choices. A callback's never block.
class Driver {
public:
    Driver(long seed, int thread) : _random(seed), _thread(thread) {}

    void step() {
        using Step = void (Driver::*)();
        static constexpr Step steps[] = {
            &Driver::makeActor,   &Driver::send,     &Driver::send,         &Driver::send,
            &Driver::ask,         &Driver::ask,      &Driver::sendInPlace,  &Driver::setTimer,
            &Driver::cancelTimer, &Driver::endActor, &Driver::monitor,      &Driver::makeBatcher,
            &Driver::push,        &Driver::push,     &Driver::makePromise,  &Driver::keepPromise,
            &Driver::then,        &Driver::combine,  &Driver::cancelFuture, &Driver::wait,
            &Driver::makePool,    &Driver::submit,   &Driver::submit,       &Driver::putTuple,
            &Driver::getTuple,    &Driver::useWeak};
        (this->*steps[below(std::size(steps))])();
    }

private:
    std::size_t any() { return _random(); }
    std::size_t below(std::size_t count) { return any() % count; }
    bool oneIn(std::size_t count) { return below(count) == 0; }
    int64_t shortTime() { return static_cast<int64_t>(below(300'000)); }
    bool mayBlock() const { return _thread >= 0; }

    actorrt_delivery delivery() {
        return mayBlock() && oneIn(2) ? ACTORRT_DELIVER_WAIT : ACTORRT_DELIVER_TRY;
    }

    /// A refused call has dropped its context by now, and never runs it.
    static bool isAccepted(actorrt_status status, Probe* probe, bool mustRun) {
        if (status == ACTORRT_OK) {
            probe->leastRuns = mustRun;
            return true;
        }
        if (status != ACTORRT_CLOSED && status != ACTORRT_FULL && status != ACTORRT_TIMEOUT)
            FAIL("a %s failed: %s", probe->kind, actorrt_last_error());
        CHECK(probe->runs == 0 && probe->drops == 1);
        return false;
    }

    Probe* newMessage(const char* kind, Host* host) {
        Probe* probe = newProbe(kind, host);
        probe->sender = _thread;
        return probe;
    }

    void makeActor() {
        Probe* life = newProbe("actor");
        {
            const std::lock_guard lock(world->mutex);
            life->host = &world->hosts.emplace_back(Host{life, oneIn(3)});
        }
        actorrt_actor_options options;
        CHECK_OK(actorrt_actor_options_init(&options, sizeof options));
        options.capacity = below(4);
        options.on_stop = [](void* context) {
            auto& host = *static_cast<Host*>(context);
            CHECK(!host.isInTurn && !std::exchange(host.hasStopped, true));
        };
        const auto drop = [](void* host) { dropProbe(static_cast<Host*>(host)->life); };
        actorrt_actor* actor = nullptr;
        CHECK_OK(actorrt_actor_create(&options, life->host, drop, &actor));
        if (oneIn(8)) {
            CHECK_OK(actorrt_actor_abandon(actor, newProbe("remains"), dropProbe));
            CHECK_EQ(life->drops, 1);
            return actorrt_release(actor);
        }
        CHECK_OK(actorrt_actor_start(actor));
        world->actors.put(any(), actor, life);
    }

    void send() {
        if (const auto actor = world->actors.pick(any()); actor.get()) {
            Probe* probe = newMessage("message", actor.probe->host);
            isAccepted(actorrt_actor_enqueue(actor.get(), delivery(), runProbe, probe, dropProbe),
                       probe, !probe->host->isMortal);
        }
    }

    void sendInPlace() {
        static constexpr actorrt_message_type type{
            sizeof(void*), alignof(void*),
            [](void* data, void* actor) { runProbe(*static_cast<void**>(data), actor); },
            [](void* data) { dropProbe(*static_cast<void**>(data)); }};
        const auto actor = world->actors.pick(any());
        actorrt_message* message = nullptr;
        void* data = nullptr;
        if (!actor.get() ||
            actorrt_actor_reserve(actor.get(), delivery(), &type, nullptr, &message, &data))
            return;
        if (oneIn(4))
            return CHECK_OK(actorrt_message_abandon(message));
        Probe* probe = newMessage("message in place", actor.probe->host);
        *static_cast<void**>(data) = probe;
        isAccepted(actorrt_message_commit(message), probe, !probe->host->isMortal);
    }

    /// A value means that the call has run, and a cancel that it never will.
    void follow(actorrt_future* future, Probe* call) {
        const auto check = [](void* data, actorrt_value* value, actorrt_error* error) {
            auto& call = *static_cast<Probe*>(data);
            CHECK(!call.wasAnswered.exchange(true));
            CHECK_EQ(call.runs, error ? 0 : 1);
            int64_t number = call.number;
            CHECK(error || actorrt_value_get_int(value, &number) == ACTORRT_OK);
            CHECK_EQ(number, call.number);
            call.mostRuns = call.leastRuns = +call.runs;
        };
        call->isFollowed = true;
        CHECK_OK(actorrt_future_then_on(future, nullptr, nullptr, check, call, nullptr));
        world->futures.put(any(), future, call);
    }

    void ask() {
        if (const auto actor = world->actors.pick(any()); actor.get()) {
            Probe* probe = newMessage("call", actor.probe->host);
            actorrt_future* future = nullptr;
            if (isAccepted(actorrt_actor_ask(actor.get(), answerProbe, probe, dropProbe, &future),
                           probe, false))
                follow(future, probe);
        }
    }

    void setTimer() {
        const auto actor = world->actors.pick(any());
        if (!actor.get())
            return;
        const bool repeats = oneIn(4);
        Probe* probe = newProbe("timer", actor.probe->host);
        probe->mostRuns = repeats ? INT32_MAX : 1;
        actorrt_timer* timer = nullptr;
        const auto set = repeats ? actorrt_actor_enqueue_every : actorrt_actor_enqueue_after;
        if (!isAccepted(set(actor.get(), 1 + shortTime(), runProbe, probe, dropProbe, &timer),
                        probe, false))
            return;
        if (!repeats)
            return world->timers.put(any(), timer, probe);
        if (mayBlock())
            check_sleep(shortTime());
        CHECK_OK(actorrt_timer_cancel(timer, nullptr));
        actorrt_release(timer);
    }

    void cancelTimer() {
        const auto timer = world->timers.pick(any());
        bool prevented = false;
        if (timer.get() && actorrt_timer_cancel(timer.get(), &prevented) == ACTORRT_OK &&
            prevented) {
            CHECK(timer.probe->runs == 0 && timer.probe->drops == 1);
            CHECK(!timer.probe->wasCancelled.exchange(true));
        }
    }

    void endActor() {
        const auto actor = world->actors.pick(any()), other = world->actors.pick(any());
        if (!actor.get() || !other.get() || !oneIn(3))
            return;
        const bool isMortal = actor.probe->host->isMortal;
        if (isMortal && other.probe->host->isMortal && other.get() != actor.get())
            CHECK_OK(actorrt_actor_link(actor.get(), other.get()));
        actorrt_future* exited = nullptr;
        CHECK_OK((isMortal ? actorrt_ref_kill : actorrt_ref_stop)(actor.get(), &exited));
        world->futures.put(any(), exited);
    }

    void monitor() {
        const auto watcher = world->actors.pick(any()), target = world->actors.pick(any());
        if (!watcher.get() || !target.get() || watcher.get() == target.get())
            return;
        const auto hear = [](void* data, void* actor, actorrt_actor*, const char*, actorrt_error*) {
            runProbe(data, actor);
        };
        CHECK_OK(actorrt_actor_monitor(watcher.get(), target.get(), hear,
                                       newProbe("monitor", watcher.probe->host), dropProbe));
        if (oneIn(4))
            CHECK_OK(actorrt_actor_demonitor(watcher.get(), target.get()));
    }

    static void pop(actorrt_batcher* batcher) {
        actorrt::detail::Handle<actorrt_batch> batch;
        void* const* items = nullptr;
        std::size_t count = 0;
        CHECK_OK(actorrt_batcher_pop(batcher, batch.out()));
        CHECK_OK(actorrt_batch_items(batch.get(), &items, &count));
        std::for_each_n(items, count, [](void* item) { runProbe(item, nullptr); });
    }

    void makeBatcher() {
        const auto actor = world->actors.pick(any());
        if (!actor.get() || !oneIn(4))
            return;
        actorrt_batcher_options options;
        CHECK_OK(actorrt_batcher_options_init(&options, sizeof options));
        options.latency_ns = shortTime();
        options.capacity = below(4);
        options.limit = below(6);
        Probe* processor = newProbe("processor", actor.probe->host);
        processor->mostRuns = INT32_MAX;
        actorrt_batcher* batcher = nullptr;
        CHECK_OK(actorrt_batcher_create(actor.get(), &options, runProbe, processor, dropProbe,
                                        &batcher));
        world->batchers.put(any(), batcher);
    }

    void push() {
        if (const auto batcher = world->batchers.pick(any()); batcher.get() && oneIn(3)) {
            pop(batcher.get());
        } else if (batcher.get()) {
            Probe* item = newProbe("item");
            isAccepted(actorrt_batcher_push(batcher.get(), ACTORRT_DELIVER_TRY, item, dropProbe),
                       item, false);
        }
    }

    void makePromise() {
        actorrt_promise* promise = nullptr;
        actorrt_future* future = nullptr;
        CHECK_OK(actorrt_promise_create(&promise, &future));
        world->promises.put(any(), promise, newProbe("promise"));
        world->futures.put(any(), future);
    }

    void keepPromise() {
        const auto promise = world->promises.pick(any());
        if (!promise.get())
            return;
        actorrt::detail::Handle<actorrt_value> value;
        CHECK_OK(actorrt_value_create_opaque("probe", newProbe("value"), dropProbe, value.out()));
        bool accepted = false;
        CHECK_OK(actorrt_promise_set_value(promise.get(), value.get(), &accepted));
        CHECK(!accepted || !promise.probe->wasAnswered.exchange(true));
    }

    void then() {
        if (const auto future = world->futures.pick(any()); future.get()) {
            const auto resume = [](void* data, actorrt_value*, actorrt_error*) {
                runProbe(data, nullptr);
            };
            Probe* probe = newProbe("continuation");
            isAccepted(actorrt_future_then(future.get(), nullptr, resume, probe, dropProbe), probe,
                       true);
        }
    }

    void combine() {
        const auto first = world->futures.pick(any()), second = world->futures.pick(any());
        actorrt_future* inputs[] = {first.get(), second.get()};
        actorrt_future* made = nullptr;
        if (first.get() && second.get()) {
            CHECK_OK((oneIn(2) ? actorrt_future_join : actorrt_future_when_any)(inputs, 2, &made));
        } else {
            CHECK_OK(actorrt_future_delay(shortTime(), &made));
        }
        world->futures.put(any(), made);
    }

    void cancelFuture() {
        const auto future = world->futures.pick(any());
        bool prevented = false;
        if (future.get())
            CHECK_OK(actorrt_future_cancel(future.get(), &prevented));
        if (prevented && future.probe)
            CHECK(future.probe->runs == 0 && !future.probe->wasCancelled.exchange(true));
    }

    void wait() {
        const auto future = world->futures.pick(any());
        const auto actor = world->actors.pick(any());
        if (future.get() && mayBlock()) {
            const actorrt_status status = actorrt_future_wait(future.get(), shortTime());
            CHECK(status == ACTORRT_OK || status == ACTORRT_TIMEOUT);
        }
        if (actor.get() && mayBlock() && oneIn(4))
            CHECK_OK(actorrt_actor_wait_till_caught_up(actor.get()));
    }

    void makePool() {
        if (!oneIn(8))
            return;
        if (const auto old = world->pools.pick(any()); old.get() && oneIn(2))
            CHECK_OK(actorrt_pool_stop(old.get(), oneIn(2), nullptr));
        actorrt_pool_settings settings;
        CHECK_OK(actorrt_pool_settings_init(&settings, sizeof settings));
        settings.min_threads = 0;
        settings.max_threads = 1 + below(3);
        settings.queue_size = below(4);
        actorrt_pool* pool = nullptr;
        CHECK_OK(actorrt_pool_create(&settings, nullptr, newProbe("pool"), dropProbe, &pool));
        CHECK_OK(actorrt_pool_start(pool));
        world->pools.put(any(), pool);
    }

    void submit() {
        const auto pool = world->pools.pick(any());
        if (!pool.get())
            return;
        actorrt_task_options options;
        CHECK_OK(actorrt_task_options_init(&options, sizeof options));
        options.delay_ns = oneIn(4) ? shortTime() : 0;
        options.timeout_ns = mayBlock() ? shortTime() : 0;
        Probe* probe = newProbe("task");
        actorrt_future* future = nullptr;
        if (isAccepted(
                actorrt_pool_submit(pool.get(), &options, answerProbe, probe, dropProbe, &future),
                probe, false))
            follow(future, probe);
    }

    void putTuple() {
        Probe* probe = newProbe("tuple");
        probe->leastRuns = 1;
        actorrt::detail::Handle<actorrt_value> value;
        CHECK_OK(actorrt_value_create_opaque("probe", probe, dropProbe, value.out()));
        const actorrt_field field{ACTORRT_FIELD_VALUE, {}, 0, nullptr, 0, value.get()};
        CHECK_OK(actorrt_space_put(world->space, &field, 1, 0));
    }

    void getTuple() {
        const actorrt_field anything{ACTORRT_FIELD_ANY, {}, 0, nullptr, 0, nullptr};
        if (oneIn(3)) {
            actorrt::detail::Handle<actorrt_future> unread;
            CHECK_OK(
                actorrt_space_get_async(world->space, &anything, 1, shortTime(), unread.out()));
            if (oneIn(2))
                CHECK_OK(actorrt_future_withdraw(unread.get()));
        } else {
            takeTuple(mayBlock() ? shortTime() : 0);
        }
    }

    void useWeak() {
        const auto actor = world->actors.pick(any());
        actorrt_weak* weak = nullptr;
        if (actor.get() && actorrt_weak_create(actor.get(), &weak) == ACTORRT_OK)
            world->weaks.put(any(), weak, actor.probe);
        const auto old = world->weaks.pick(any());
        void* strong = nullptr;
        if (old.get() && actorrt_weak_upgrade(old.get(), &strong) == ACTORRT_OK) {
            CHECK_EQ(old.probe->drops, 0);
            actorrt_release(strong);
        }
    }

public:
    /// A tuple counts as run when it is taken.
    static bool takeTuple(int64_t timeout) {
        const actorrt_field anything{ACTORRT_FIELD_ANY, {}, 0, nullptr, 0, nullptr};
        actorrt::detail::Handle<actorrt_value> tuple, item;
        if (actorrt_space_get(world->space, &anything, 1, timeout, tuple.out()) != ACTORRT_OK)
            return false;
        void* probe = nullptr;
        CHECK_OK(actorrt_value_item(tuple.get(), 0, item.out()));
        CHECK_OK(actorrt_value_get_opaque(item.get(), "probe", &probe));
        runProbe(probe, nullptr);
        return true;
    }

private:
    std::mt19937_64 _random;
    /// -1 in a callback.
    int _thread;
};

void stepFromCallback(long seed) {
    ++world->stepping;
    if (!world->isOver)
        Driver(seed, -1).step();
    --world->stepping;
}

void runModel(long seed) {
    actorrt::setLogHandler([](actorrt::LogLevel level, const std::string& line) {
        if (level == actorrt::LogLevel::Error)
            FAIL("%s", line.c_str());
    });
    World own;
    world = &own;
    CHECK_OK(actorrt_space_create(nullptr, &own.space));
    std::vector<std::thread> threads;
    threads.reserve(threadCount);
    for (int thread = 0; thread < threadCount; ++thread) {
        threads.emplace_back([=] {
            Driver driver(seed * threadCount + thread, thread);
            for (int step = 0; step < stepsPerThread; ++step)
                driver.step();
        });
    }
    for (auto& thread : threads)
        thread.join();
    own.isOver = true;
    CHECK_EVENTUALLY(own.stepping == 0);

    const auto justRelease = [](void*) {};
    own.actors.clear(justRelease);
    own.batchers.clear(justRelease);
    own.futures.clear(justRelease);
    own.promises.clear(justRelease);
    own.timers.clear(justRelease);
    own.pools.clear(justRelease);
    own.weaks.clear(justRelease);
    CHECK_EVENTUALLY(Driver::takeTuple(0) ? false : actorrt_live_handles() == 1);
    actorrt_release(own.space);

    for (const Probe& probe : own.probes) {
        const std::string kind = probe.kind;
        CHECK_EVENTUALLY(probe.drops == 1 || kind == "promise");
        CHECK(probe.wasAnswered || !probe.isFollowed);
        if (probe.runs < probe.leastRuns || probe.runs > probe.mostRuns ||
            (probe.wasCancelled && probe.runs > 0))
            FAIL("a %s ran %d time(s)", probe.kind, +probe.runs);
    }
    // A model that reached nothing would pass.
    for (const std::string kind : {"message", "message in place", "call", "timer", "monitor",
                                   "item", "processor", "continuation", "task", "tuple"}) {
        const auto hasRun = [&](const Probe& it) { return it.kind == kind && it.runs > 0; };
        CHECK_GE(std::count_if(own.probes.begin(), own.probes.end(), hasRun), 10);
    }
}

} // namespace

TEST(on_one_worker) {
    setenv("ACTORRT_THREADS", "1", 1);
    for (long seed = 0; seed < 3; ++seed)
        runModel(seed);
}

TEST(on_four_workers) {
    setenv("ACTORRT_THREADS", "4", 1);
    for (long seed = 3; seed < 6; ++seed)
        runModel(seed);
}
