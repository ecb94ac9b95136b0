// Cancelling delayed and repeating calls.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/handle.hpp>
#include <actorrt/error.hpp>

#include <utility>

namespace actorrt {

/// The means to cancel a delayed or repeating call. Dropping it cancels nothing.
class Timer {
public:
    Timer() noexcept = default;
    explicit Timer(detail::Handle<actorrt_timer> handle) noexcept : _handle(std::move(handle)) {}

    /// Prevents every call that has not started, even one that is due. True if there was any.
    bool cancel() const noexcept {
        bool prevented = false;
        if (*this)
            actorrt_timer_cancel(_handle.get(), &prevented);
        return prevented;
    }

    /// False if no timer was set, as when the actor had stopped.
    explicit operator bool() const noexcept { return _handle.get() != nullptr; }

private:
    detail::Handle<actorrt_timer> _handle;
};

/// A Timer that is cancelled when it is destroyed, or when another is assigned to it.
class ScopedTimer {
public:
    ScopedTimer() noexcept = default;
    ScopedTimer(Timer timer) noexcept : _timer(std::move(timer)) {}
    ScopedTimer(ScopedTimer&& other) noexcept : _timer(other.release()) {}
    ScopedTimer(const ScopedTimer&) = delete;
    ~ScopedTimer() { cancel(); }

    ScopedTimer& operator=(ScopedTimer&& other) noexcept {
        // Last, since a cancel may release the actor that this is a member of.
        std::exchange(_timer, other.release()).cancel();
        return *this;
    }
    ScopedTimer& operator=(const ScopedTimer&) = delete;

    /// See Timer::cancel.
    bool cancel() const noexcept { return _timer.cancel(); }

    /// Gives the timer up, and cancels nothing.
    Timer release() noexcept { return std::exchange(_timer, Timer()); }

    explicit operator bool() const noexcept { return static_cast<bool>(_timer); }

private:
    Timer _timer;
};

namespace detail {

/// The outcome of a C function that sets a timer. Its target may have stopped, which is no error.
inline Timer timerOf(actorrt_status status, Handle<actorrt_timer> timer) {
    if (status != ACTORRT_CLOSED)
        check(status);
    return Timer(std::move(timer));
}

} // namespace detail
} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
