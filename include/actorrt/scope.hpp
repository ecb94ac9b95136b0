// A lifetime for actors, timers, pools and listeners.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/handle.hpp>
#include <actorrt/duration.hpp>
#include <actorrt/future.hpp>
#include <actorrt/log.hpp>

#include <string>
#include <utility>

namespace actorrt {

/// Gathers the actors, timers, pools, listeners and subscriptions that are made while it exists,
/// and those that they make. It holds them weakly, and its close drains and stops them, newest
/// first.
///
/// Inside it are the call or the thread that has made it, and the continuations that those make.
class Scope {
public:
    /// While it exists, the call or the thread that has made it is inside the scope.
    class Joined {
    public:
        Joined(const Joined&) = delete;
        Joined& operator=(const Joined&) = delete;
        ~Joined() { actorrt_scope_leave(_handle.get()); }

    private:
        friend class Scope;
        explicit Joined(detail::Handle<actorrt_scope> handle) : _handle(std::move(handle)) {
            detail::check(actorrt_scope_enter(_handle.get()));
        }

        detail::Handle<actorrt_scope> _handle;
    };

    /// If a close takes longer than `timeout`, it kills what is left.
    explicit Scope(Duration timeout = Duration::forever()) : _joined(create()), _timeout(timeout) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

    /// Closes it. What close() would throw has been logged, and goes to the scope around it.
    ~Scope() {
        detail::Handle<actorrt_future> closed;
        if (actorrt_scope_close(handle(), _timeout.nanoseconds(), closed.out()) != ACTORRT_OK)
            return;
        if (actorrt_scope_wait(closed.get()) != ACTORRT_OK) {
            const std::string cause = actorrt_last_error();
            writeLog(LogLevel::Warning, "a scope goes on closing in the background: " + cause);
            return;
        }
        detail::Handle<actorrt_value> value;
        detail::Handle<actorrt_error> failure;
        actorrt_future_outcome(closed.get(), value.out(), failure.out());
        if (failure.get())
            actorrt_scope_report(handle(), failure.get());
    }

    /// Drains and stops the members, and then throws the first failure that nobody has heard of, or
    /// Timeout. A later call only waits for the first.
    void close() { finish(closeAsync()); }

    /// The same, as a future. It holds no thread.
    Future<void> closeAsync() {
        return detail::makeFuture<void>(actorrt_scope_close, handle(), _timeout.nanoseconds());
    }

    /// Waits until the members are all idle, and stops nothing. It throws as close() does, and the
    /// scope then forgets that failure.
    void drain() { finish(drainAsync()); }

    /// The same, as a future. It holds no thread.
    Future<void> drainAsync() {
        return detail::makeFuture<void>(actorrt_scope_drain, handle(), _timeout.nanoseconds());
    }

    /// Puts another call or thread inside the scope, until the result is destroyed. It throws
    /// Closed if the scope has been closed.
    [[nodiscard]] Joined join() const { return Joined(_joined._handle); }

    /// Takes its maker outside, and leaves it open. For a scope that outlives the code that makes
    /// its members, as a member of a class does.
    void leave() noexcept { actorrt_scope_leave(handle()); }

    /// For the C API. It is borrowed.
    actorrt_scope* handle() const noexcept { return _joined._handle.get(); }

private:
    static detail::Handle<actorrt_scope> create() {
        detail::Handle<actorrt_scope> scope;
        detail::check(actorrt_scope_create(scope.out()));
        return scope;
    }

    static void finish(Future<void> done) {
        detail::check(actorrt_scope_wait(done.handle()));
        std::move(done).get();
    }

    Joined _joined;
    Duration _timeout;
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
