// How calls fail.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>

#include <iosfwd>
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
    Failed = ACTORRT_FAILED,
};

/// The same, for where Xlib has made Status a macro.
using CallStatus = Status;

/// A static name such as "Timeout".
inline const char* statusName(Status status) noexcept {
    return actorrt_status_name(static_cast<actorrt_status>(status));
}

template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, Status status) {
    return out << statusName(status);
}

/// The cause of the last Status other than Ok that a call returned on this thread.
inline std::string lastError() {
    return actorrt_last_error();
}

/// Thrown by a call that cannot return its result.
class Error : public std::runtime_error {
public:
    Error(Status status, const std::string& message, const std::string& typeName = {})
        : runtime_error(message), _status(status), _typeName(typeName) {}

    Status status() const noexcept { return _status; }
    /// For an exception from another language, the name of its type. Otherwise empty.
    const char* typeName() const noexcept { return _typeName.what(); }

private:
    Status _status;
    /// A string whose copy cannot throw, as an exception's must not.
    std::runtime_error _typeName;
};

namespace detail {

[[noreturn]] inline void fail(actorrt_status status) {
    throw Error(static_cast<Status>(status), actorrt_last_error());
}

inline void check(actorrt_status status) {
    if (status != ACTORRT_OK)
        fail(status);
}

/// Like check, but false for a timeout.
inline bool inTime(actorrt_status status) {
    if (status != ACTORRT_TIMEOUT)
        check(status);
    return status == ACTORRT_OK;
}

} // namespace detail
} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
