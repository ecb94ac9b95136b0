// The flows of the soak test in which senders outrun their receivers. Nothing may be refused.
#pragma once

#include "flows.hpp"

namespace soak {

/// Checks that each sender's numbers arrive once and in order.
class Arrivals {
public:
    explicit Arrivals(int senders) : _next(senders) {}
    void note(int sender, int number) {
        CHECK_EQ(_next.at(sender)++, number);
        total.add();
    }

    Tally total;

private:
    std::vector<int> _next;
};

/// Many actors send to one small mailbox, to a batcher at its limit and to a full pool. A few send
/// it all from one call, and so block.
inline long crowd(Dice& dice, ThreadPool& narrow) {
    constexpr int senders = 100, each = 12;
    struct Sink : OpenActor {
        using OpenActor::OpenActor;
        void flush() {
            for (const auto& [sender, number] : batcher.pop())
                items.note(sender, number);
        }
        Arrivals messages{senders}, items{senders};
        Batcher<std::pair<int, int>> batcher{this, &Sink::flush, 100us, 0, 4};
    };
    const auto sink = makeRetained<Sink>("crowded", withCapacity(1 + dice.below(8)));
    Ledger tasks(senders * each);
    const auto send = [&](int sender, int first, int end) {
        for (int number = first; number < end; ++number) {
            CHECK_OK(sink->enqueue([&, sender, number] { sink->messages.note(sender, number); }));
            CHECK_OK(sink->batcher.push({sender, number}));
            CHECK_OK(narrow.post([&, sender, number] { tasks.mark(sender * each + number); }));
        }
    };
    std::vector<Future<void>> sends;
    for (int sender = 0; sender < senders; ++sender) {
        const auto actor = spawn();
        const int step = dice.oneIn(25) ? each : 1;
        for (int first = 0; first < each; first += step)
            sends.push_back(actor->ask(send, sender, first, first + step));
    }
    whenAll(sends).get(patience);
    stop(sink).get(patience);
    narrow.wait();
    CHECK_EQ(sink->messages.total, senders * each);
    CHECK_EQ(sink->items.total, senders * each);
    CHECK_EQ(tasks.marked(), senders * each);
    return 3L * senders * each;
}

/// More tokens go round a ring than its mailboxes hold. Each makes every one of its hops.
inline long ring(Dice& dice) {
    constexpr int tokens = 40, hops = 20;
    std::vector<Retained<OpenActor>> actors(2 + dice.below(6));
    for (auto& actor : actors)
        actor = spawn({}, {{}, 1U + dice.below(2), OnError::Resume, dice.oneIn(4)});
    Ledger made(tokens * hops);
    const std::function<void(int, int)> pass = [&](int token, int hop) {
        CHECK_OK(actors[(token + hop) % actors.size()]->enqueue([&, token, hop] {
            made.mark(token * hops + hop);
            if (hop + 1 < hops)
                pass(token, hop + 1);
        }));
    };
    for (int token = 0; token < tokens; ++token)
        pass(token, 0);
    CHECK_EVENTUALLY(made.marked() == long{tokens} * hops);
    for (const auto& actor : actors)
        stop(actor).get(patience);
    return long{tokens} * hops;
}

/// Calls wait for room in a plain or a supervised actor, and some are taken back. Each runs exactly
/// if its cancel did not succeed, also when the actor is killed meanwhile.
inline long cancels(Dice& dice) {
    constexpr int count = 300;
    Ledger ended(count);
    const auto make = [&] {
        auto actor = spawn("narrow", withCapacity(2));
        actor->expose("run", [&](int number) { ended.mark(number); });
        return actor;
    };
    const Supervisor supervisor({Strategy::OneForOne, SIZE_MAX, 1s, 10us, 1ms, patience});
    const bool isSupervised = dice.oneIn(2);
    const ActorRef target = isSupervised ? supervisor.supervise(make) : make();
    std::vector<std::function<bool()>> cancellers;
    const auto keep = [&](auto future) {
        cancellers.emplace_back([future] { return future.cancel(); });
    };
    for (int number = 0; number < count; ++number) {
        dice.oneIn(2) ? keep(target.ask("run", number)) : keep(target.tellAsync("run", number));
        const int recent = number - dice.below(std::min(number + 1, 8));
        if (dice.oneIn(2) && cancellers[recent]())
            ended.mark(recent);
        if (isSupervised && dice.oneIn(100))
            (void)kill(target);
    }
    stop(target).get(patience);
    stop(supervisor).get(patience);
    CHECK_EQ(ended.marked(), count);
    return count;
}

} // namespace soak
