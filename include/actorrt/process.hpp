// What concerns the whole process.
#pragma once

#include <actorrt/duration.hpp>
#include <actorrt/error.hpp>

namespace actorrt {

/// Lets the actors finish their work, stops them all and joins the threads. It is final.
/// After `timeout` it drops what is still queued and returns Timeout. The log and lastError() then
/// name the busy actors.
inline Status shutdown(Duration timeout) noexcept {
    return static_cast<Status>(actorrt_shutdown(timeout.nanoseconds()));
}

} // namespace actorrt
