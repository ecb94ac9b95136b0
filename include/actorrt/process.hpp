// What concerns the whole process.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/duration.hpp>
#include <actorrt/error.hpp>

#include <chrono>
#include <cstdlib>
#include <exception>
#include <thread>

namespace actorrt {

/// Lets the actors finish their work, stops them newest first and joins the threads. It is final.
/// After `timeout` it drops what is still queued and returns Timeout. The log and lastError() then
/// name the busy actors.
inline Status shutdown(Duration timeout) noexcept {
    return static_cast<Status>(actorrt_shutdown(timeout.nanoseconds()));
}

/// Sets how long an exit waits without progress. It is 3 s at first, and zero skips the drain.
inline void setExitGrace(Duration grace) noexcept {
    actorrt_set_exit_grace(grace.nanoseconds());
}

/// Has SIGTERM and SIGINT shut the runtime down, after which the process dies by that signal. A
/// signal that has a handler, or is ignored, is left alone.
///
/// Calls from the program's own threads fail with Closed meanwhile. So that an uncaught one cannot
/// cut the shutdown short, std::terminate then waits for that death.
inline void shutdownOnSignals() {
    detail::check(actorrt_shutdown_on_signals());
    static const std::terminate_handler previous = std::set_terminate([] {
        while (actorrt_is_terminating())
            std::this_thread::sleep_for(std::chrono::seconds(1));
        previous ? previous() : std::abort();
    });
}

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
