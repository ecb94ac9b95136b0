// What the tests of pools and their queues share.
#pragma once

#include "waiting_support.hpp"

inline actorrt::ThreadPoolOptions threads(std::size_t least, std::size_t most) {
    actorrt::ThreadPoolOptions options;
    options.minThreads = least;
    options.maxThreads = most;
    return options;
}

/// One thread, and no rescue from a stall.
inline actorrt::ThreadPoolOptions oneThread(std::size_t queueSize = 0) {
    auto options = threads(1, 1);
    options.queueSize = options.delayQueueSize = queueSize;
    options.scaleOut = actorrt::Duration::forever();
    return options;
}

inline actorrt::TaskOptions within(actorrt::Duration timeout) {
    return {{}, timeout};
}

inline actorrt::TaskOptions ranked(std::int64_t priority, actorrt::Duration delay = {}) {
    return {delay, actorrt::Duration::forever(), priority};
}

/// Returns once `count` threads are in tasks, which last until the result is opened.
inline Latch occupy(actorrt::ThreadPool& pool, long count = 1) {
    const Tally entered;
    Latch gate;
    for (long i = 0; i < count; ++i) {
        CHECK_OK(pool.post([entered, gate] {
            entered.add();
            gate.wait();
        }));
    }
    entered.waitFor(count);
    return gate;
}

/// One type serves every lambda, which compiles faster.
inline actorrt::Future<void> runIn(actorrt::ThreadPool& pool, std::function<void()> action) {
    return pool.submit(std::move(action));
}

template <class Change>
void reconfigure(actorrt::ThreadPool& pool, Change change) {
    auto options = pool.options();
    change(options);
    pool.configure(options);
}

/// The most tasks that were in `visit` at once.
class Crowd {
public:
    void visit() {
        const long now = ++_inside;
        for (long most = _most; most < now && !_most.compare_exchange_weak(most, now);) {
        }
        std::this_thread::sleep_for(50us);
        --_inside;
    }
    long most() const { return _most; }

private:
    std::atomic<long> _inside{0}, _most{0};
};
