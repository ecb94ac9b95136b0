// How calls fail.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>

#include <exception>
#include <iosfwd>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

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

/// Throw it to fail the running call with `cause`, and leave the actor unharmed whatever its
/// error policy. The caller, or else caughtException, gets that exception and not this one.
class Abort : public std::exception {
public:
    explicit Abort(std::exception_ptr cause) noexcept : _exception(std::move(cause)) {
        if (!_exception) {
            _exception = std::make_exception_ptr(
                Error(Status::InvalidArgument, "the exception of an Abort is null"));
        }
    }

    /// The exception that is being handled keeps its own class. Any other is copied as an E.
    template <
        class E, class Plain = typename std::decay<E>::type,
        class = typename std::enable_if<!std::is_same<Plain, Abort>::value &&
                                        !std::is_same<Plain, std::exception_ptr>::value>::type>
    explicit Abort(E&& cause)
        : Abort(isBeingHandled<Plain>(cause)
                    ? std::current_exception()
                    : std::make_exception_ptr<Plain>(std::forward<E>(cause))) {}

    const std::exception_ptr& original() const noexcept { return _exception; }

    /// That of its exception.
    const char* what() const noexcept override {
        try {
            std::rethrow_exception(_exception);
        } catch (const std::exception& inner) {
            return inner.what();
        } catch (...) {
            return "a call was aborted";
        }
    }

private:
    template <class E>
    static bool isBeingHandled(const E& cause) noexcept {
        try {
            if (const std::exception_ptr current = std::current_exception())
                std::rethrow_exception(current);
        } catch (const E& handled) {
            return std::addressof(handled) == std::addressof(cause);
        } catch (...) {
        }
        return false;
    }

    std::exception_ptr _exception;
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
