// What a call can wait for, besides another call.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/future.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

namespace actorrt {

/// Ready after `time`. Cancelling or dropping it frees its timer.
[[nodiscard]] inline Future<void> delay(Duration time) {
    return detail::makeFuture<void>(actorrt_future_delay, time.nanoseconds());
}

/// A condition variable whose waits are futures. Copies share it, and any thread may use it.
class Condition {
public:
    Condition() { detail::check(actorrt_condition_create(_handle.out())); }

    /// Joins the line. One that times out, is cancelled or is dropped uses up no signal.
    [[nodiscard]] Future<void> wait(Duration timeout = Duration::forever()) const {
        return detail::makeFuture<void>(actorrt_condition_wait, _handle.get(),
                                        timeout.nanoseconds());
    }

    /// Like wait, with the signal's value.
    [[nodiscard]] Future<Value> waitForValue(Duration timeout = Duration::forever()) const {
        return detail::makeFuture<Value>(actorrt_condition_wait, _handle.get(),
                                         timeout.nanoseconds());
    }

    /// Wakes the oldest waiter. False if there is none: the signal is not kept.
    bool signal(const Value& value = {}) const {
        bool woke = false;
        detail::check(actorrt_condition_signal_with(_handle.get(), value.handle(), &woke));
        return woke;
    }

    /// Wakes every waiter, and returns how many.
    std::size_t broadcast(const Value& value = {}) const {
        std::size_t woken = 0;
        detail::check(actorrt_condition_broadcast_with(_handle.get(), value.handle(), &woken));
        return woken;
    }

private:
    detail::Handle<actorrt_condition> _handle;
};

/// While this lives, the running actor runs no other call, whether this one blocks or suspends.
class Exclusive {
public:
    [[nodiscard]] Exclusive() { detail::check(actorrt_call_begin_exclusive()); }
    Exclusive(const Exclusive&) = delete;
    Exclusive& operator=(const Exclusive&) = delete;
    ~Exclusive() { actorrt_call_end_exclusive(); }
};

/// Whether the running call is in an exclusive section. Outside an actor it is not.
inline bool isExclusive() noexcept {
    return actorrt_call_is_exclusive();
}

namespace detail {

struct AnyValue {
    bool operator()(const Value& /*value*/) const noexcept { return true; }
};

template <class F>
using IfPredicate = std::enable_if_t<std::is_invocable_r_v<bool, F&, const Value&>>;

/// A predicate that throws, as `as<T>()` does on another kind of value, does not match.
template <class F>
bool matches(void* predicate, actorrt_value* value) noexcept {
    bool result = false;
    logExceptions("a predicate of receive", [&] {
        try {
            result = (*static_cast<F*>(predicate))(Value(Handle<actorrt_value>::share(value)));
        } catch (const Error& error) {
            if (error.status() != Status::InvalidArgument)
                throw;
        }
    });
    return result;
}

} // namespace detail

/// Blocks until the running actor has been sent a value that `predicate` accepts, and takes the
/// oldest. The others stay, in order. It throws Timeout, or InvalidArgument outside an actor.
template <class F, class = detail::IfPredicate<F>>
Value receive(F predicate, Duration timeout = Duration::forever()) {
    detail::Handle<actorrt_value> value;
    detail::check(actorrt_call_receive(detail::matches<F>, &predicate, nullptr,
                                       timeout.nanoseconds(), value.out()));
    return Value(std::move(value));
}

inline Value receive(Duration timeout = Duration::forever()) {
    return receive(detail::AnyValue(), timeout);
}

/// Like receive, for co_await or then. One that times out, is cancelled or is dropped before a
/// value matches takes nothing.
template <class F, class = detail::IfPredicate<F>>
[[nodiscard]] Future<Value> receiveAsync(F predicate, Duration timeout = Duration::forever()) {
    return detail::makeFuture<Value>(actorrt_call_receive_async, detail::matches<F>,
                                     new F(std::move(predicate)), detail::deleteContext<F>,
                                     timeout.nanoseconds());
}

[[nodiscard]] inline Future<Value> receiveAsync(Duration timeout = Duration::forever()) {
    return receiveAsync(detail::AnyValue(), timeout);
}

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
