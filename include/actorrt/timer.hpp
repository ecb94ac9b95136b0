// Cancelling delayed and repeating calls.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/handle.hpp>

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

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
