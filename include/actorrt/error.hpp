// How calls fail.
#pragma once

#include <actorrt.h>

#include <stdexcept>
#include <string>

namespace actorrt {

/// How a call ended. See actorrt_status for each meaning. Later releases may add values.
enum class Status : int {
    Ok = ACTORRT_OK,
    InvalidArgument = ACTORRT_INVALID_ARGUMENT,
    Timeout = ACTORRT_TIMEOUT,
    Closed = ACTORRT_CLOSED,
    Full = ACTORRT_FULL,
    Cancelled = ACTORRT_CANCELLED,
    Deadlock = ACTORRT_DEADLOCK,
    NotFound = ACTORRT_NOT_FOUND,
    Exhausted = ACTORRT_EXHAUSTED,
    Interrupted = ACTORRT_INTERRUPTED,
    Inherited = ACTORRT_INHERITED,
    Internal = ACTORRT_INTERNAL,
    ConnectionFailed = ACTORRT_CONNECTION_FAILED,
    AccessDenied = ACTORRT_ACCESS_DENIED,
};

/// A static name such as "Timeout".
inline const char* statusName(Status status) noexcept {
    return actorrt_status_name(static_cast<actorrt_status>(status));
}

/// The cause of the last Status other than Ok that a call returned on this thread.
inline std::string lastError() {
    return actorrt_last_error();
}

/// Thrown by a call that cannot return its result.
class Error : public std::runtime_error {
public:
    Error(Status status, const std::string& message) : runtime_error(message), _status(status) {}

    Status status() const noexcept { return _status; }

private:
    Status _status;
};

namespace detail {

[[noreturn]] inline void fail(actorrt_status status) {
    throw Error(static_cast<Status>(status), actorrt_last_error());
}

inline void check(actorrt_status status) {
    if (status != ACTORRT_OK)
        fail(status);
}

} // namespace detail
} // namespace actorrt
