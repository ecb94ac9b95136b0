// What the tests of futures, suspension, receive and deadlock share.
#pragma once

#include "support.hpp"

/// An exception whose code survives only if its type does.
struct Oops : std::exception {
    explicit Oops(int code = 0) : code(code) {}
    int code;
};

inline actorrt::Retained<OpenActor> spawnReentrant(const std::string& name = {},
                                                   const actorrt::Executor& executor = {}) {
    return spawn(name, {executor, 0, actorrt::OnError::Resume, true});
}

/// Asks `actor` to run `action`. One type serves every lambda, which compiles faster.
inline actorrt::Future<void> runOn(const OpenActor* actor, std::function<void()> action) {
    return actor->ask(std::move(action));
}

/// The same for a coroutine.
inline actorrt::Future<void> startOn(const OpenActor* actor,
                                     std::function<actorrt::Future<void>()> coroutine) {
    return actor->ask(std::move(coroutine));
}

/// Like runOn, but returns once `action` is blocked in one of the library's waits.
inline actorrt::Future<void> blockOn(const OpenActor* actor, std::function<void()> action) {
    struct Watch {
        explicit Watch(Latch& blocked) { actorrt_thread_set_interrupt_poll(poll, &blocked); }
        ~Watch() { actorrt_thread_set_interrupt_poll(nullptr, nullptr); }
        static bool poll(void* blocked) {
            static_cast<Latch*>(blocked)->open();
            return false;
        }
    };
    Latch blocked;
    auto result = runOn(actor, [blocked, action = std::move(action)]() mutable {
        const Watch watch(blocked);
        action();
    });
    blocked.wait();
    return result;
}

/// Waits for `future`, and gives the Error that it failed with, or one whose status is Ok.
template <class T>
actorrt::Error outcomeOf(const actorrt::Future<T>& future) {
    CHECK_OK(actorrt_future_wait(future.handle(), CHECK_PATIENCE));
    try {
        future.get();
    } catch (const actorrt::Error& error) {
        return error;
    }
    return {actorrt::Status::Ok, ""};
}

#define CHECK_OUTCOME(future, expected) CHECK_STATUS(outcomeOf(future).status(), expected)

/// The code of the Oops that `future` fails with.
template <class T>
int oopsOf(const actorrt::Future<T>& future) {
    try {
        future.get(patience);
    } catch (const Oops& oops) {
        return oops.code;
    }
    FAIL("the future did not fail");
}

inline int occurrences(const Journal& journal, const std::string& part) {
    const std::string text = journal.text();
    int count = 0;
    for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + 1))
        ++count;
    return count;
}

/// Returns when every handle that was made since the count was `before` is gone.
inline void outwaitHandles(std::size_t before) {
    CHECK_EVENTUALLY(actorrt_live_handles() == before);
}
