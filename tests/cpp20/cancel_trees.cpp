// Random trees of calls, cancelled or timed out at a random moment, lose no job and do not hang.
#include "../cpp/waiting_support.hpp"

#include <actorrt/coroutine.hpp>

#include <random>

using namespace actorrt;

namespace {

/// Starts a tree of calls.
using Plan = std::function<Future<void>()>;

Future<void> awaitPlan(Plan plan) {
    const auto started = plan();
    co_await started;
}

Future<void> awaitInTurn(Plan first, Plan second) {
    const auto earlier = first();
    co_await earlier;
    const auto later = second();
    co_await later;
}

Future<void> awaitTogether(Plan first, Plan second) {
    const auto earlier = first();
    const auto both = whenAll(earlier, second());
    co_await both;
}

Plan onNewActor(const Plan& plan) {
    return [plan] { return spawn()->ask(plan); };
}

struct Workshop {
    explicit Workshop(unsigned seed) : random(seed) {}

    int below(int limit) { return static_cast<int>(random() % limit); }

    Future<void> work(Plan helper, bool goesOn) {
        for (;;) {
            co_await space.getAsync("job");
            const auto help = helper();
            co_await help;
            co_await space.putAsync("done");
            if (!goesOn)
                co_return;
        }
    }

    /// A helper only lets time pass: one that asked for a job would end its holder's hold.
    Plan leaf(bool isHelper) {
        if (isHelper || below(6) == 0)
            return [time = (1 + below(4)) * 1s] { return delay(time); };
        if (below(6) == 0)
            return [this] { return never.future(); };
        const Plan helper = tree(below(3), true);
        const bool goesOn = below(2) == 0;
        const Plan worker = [this, helper, goesOn] { return work(helper, goesOn); };
        return below(2) == 0 ? worker : onNewActor(worker);
    }

    Plan tree(int depth, bool isHelper) {
        if (depth == 0)
            return leaf(isHelper);
        const Plan first = tree(depth - 1, isHelper), second = tree(below(depth), isHelper);
        switch (below(isHelper ? 7 : 8)) {
        case 0:
            return onNewActor(first);
        case 1:
            return [=] { return awaitPlan(first); };
        case 2:
            return [=] { return awaitInTurn(first, second); };
        case 3:
            return [=] { return awaitTogether(first, second); };
        case 4:
            return [=] { return delay(1s).then(first); };
        case 5:
            return [=] { return first().then(doNothing); };
        case 6:
            return [=] {
                const auto earlier = first();
                return whenAll(earlier, second()).then([](const auto&) {});
            };
        default:
            return [first, time = below(8) * 1s] { return first().within(time); };
        }
    }

    std::mt19937 random;
    const SequentialSpace space;
    const Promise<void> never;
};

void interruptTree(unsigned seed, bool hasDeadline) {
    Workshop shop(seed);
    const Simulation simulation(seed);
    const Plan plan = shop.tree(shop.below(5), false);
    const int early = shop.below(4), late = shop.below(3);
    for (int job = 0; job < early; ++job)
        CHECK_OK(shop.space.put("job"));
    for (int job = 0; job < late; ++job)
        spawn()->enqueueAfter(shop.below(12) * 1s, [&] { CHECK_OK(shop.space.put("job")); });

    auto root = plan();
    simulation.advance(shop.below(20) * 500ms);
    if (hasDeadline)
        root = root.within(0s);
    else
        root.cancel();
    simulation.advance(1h);

    if (static_cast<int>(shop.space.size()) != early + late)
        FAIL("seed %u lost a job", seed);
    if (!root.ready() && (hasDeadline || !root.cancel()))
        FAIL("seed %u cannot end, though nothing is held", seed);
}

void interruptTrees(bool hasDeadline) {
    // The trees leave many failures unread.
    setLogHandler([](LogLevel, const std::string&) {});
    for (unsigned seed = 0; seed < MANY(1000); ++seed)
        interruptTree(seed, hasDeadline);
}

} // namespace

TEST(a_cancel_loses_no_job) {
    interruptTrees(false);
}

TEST(a_deadline_loses_no_job_and_ends_once_none_is_held) {
    interruptTrees(true);
}
