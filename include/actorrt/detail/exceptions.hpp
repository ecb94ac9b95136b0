// Exceptions on their way through the C ABI, which none may cross as itself.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/handle.hpp>
#include <actorrt/detail/type_name.hpp>
#include <actorrt/error.hpp>

#include <cxxabi.h>

#include <exception>
#include <functional>
#include <stdexcept>
#include <string>

namespace actorrt::detail {

/// Passes the exception being handled to `handler` as a std::exception, whatever its type.
template <class Handler>
void withCurrentException(Handler&& handler) {
    const auto substitute = [](const std::string& detail) {
        return std::runtime_error("an exception of type " +
                                  nameOf(abi::__cxa_current_exception_type()) + detail);
    };
    try {
        throw;
    } catch (const std::exception& exception) {
        handler(exception);
    } catch (const char* text) {
        handler(substitute(text ? std::string(": ") + text : ""));
    } catch (...) {
        handler(substitute(""));
    }
}

/// Runs the user's code where an exception has nowhere to go but the log.
template <class Action>
void logExceptions(const char* where, Action&& action) noexcept {
    try {
        action();
    } catch (...) {
        withCurrentException([&](const std::exception& exception) {
            const std::string line = std::string(where) + " threw: " + exception.what();
            actorrt_log_write(ACTORRT_LOG_WARNING, line.c_str());
        });
    }
}

/// A thread hook whose context is the options that name it.
template <class Options, std::function<void()> Options::* hook>
void callHook(void* options) noexcept {
    if (const auto& function = static_cast<Options*>(options)->*hook)
        logExceptions("a thread hook", function);
}

inline constexpr const char* exceptionTag = "std::exception_ptr";

/// Like currentError, for an exception that is no Abort.
[[gnu::cold]] inline Handle<actorrt_error> describeCurrentException() noexcept {
    Handle<actorrt_value> original;
    actorrt_value_create_opaque(exceptionTag, new std::exception_ptr(std::current_exception()),
                                deleteContext<std::exception_ptr>, original.out());
    const std::string thrownType = nameOf(abi::__cxa_current_exception_type());
    Handle<actorrt_error> error;
    const Error* ours = nullptr;
    try {
        throw;
    } catch (const Error& it) {
        // The caller's catch keeps it alive.
        ours = &it;
    } catch (...) {
    }
    withCurrentException([&](const std::exception& exception) {
        const Status status =
            ours && ours->status() != Status::Ok ? ours->status() : Status::Failed;
        const bool isPlain = thrownType == "actorrt::Error";
        actorrt_error_create(static_cast<actorrt_status>(status),
                             ours && isPlain ? ours->typeName() : thrownType.c_str(),
                             exception.what(), original.get(), error.out());
    });
    return error;
}

/// The exception being handled, as an error that C++ can rethrow and other languages can read.
[[gnu::cold]] inline Handle<actorrt_error> currentError() noexcept {
    try {
        throw;
    } catch (const Abort& abort) {
        try {
            std::rethrow_exception(abort.original());
        } catch (...) {
            Handle<actorrt_error> error = currentError();
            actorrt_error_mark_abort(error.get());
            return error;
        }
    } catch (...) {
        return describeCurrentException();
    }
}

inline Handle<actorrt_error> errorOf(const std::exception_ptr& exception) noexcept {
    try {
        if (!exception)
            throw Error(Status::InvalidArgument, "the exception is null");
        std::rethrow_exception(exception);
    } catch (...) {
        return currentError();
    }
}

/// The failure that a C function has just returned.
inline Handle<actorrt_error> errorOf(actorrt_status status) noexcept {
    Handle<actorrt_error> error;
    actorrt_error_create(status, nullptr, actorrt_last_error(), nullptr, error.out());
    return error;
}

/// The original exception if C++ threw it, and otherwise an Error.
inline std::exception_ptr originalOf(actorrt_error* error) {
    actorrt_status status = ACTORRT_FAILED;
    const char* type = nullptr;
    const char* message = nullptr;
    actorrt_value* original = nullptr;
    check(actorrt_error_describe(error, &status, &type, &message, &original));
    void* exception = nullptr;
    if (original && actorrt_value_get_opaque(original, exceptionTag, &exception) == ACTORRT_OK) {
        return *static_cast<std::exception_ptr*>(exception);
    }
    return std::make_exception_ptr(Error(static_cast<Status>(status), message, type));
}

/// What to throw for `error`. An Abort that has yet to fail a call, as from a coroutine that was
/// called directly, goes on as one.
inline std::exception_ptr exceptionOf(actorrt_error* error) {
    bool isAbort = false;
    actorrt_error_is_abort(error, &isAbort);
    return isAbort ? std::make_exception_ptr(Abort(originalOf(error))) : originalOf(error);
}

/// Passes whatever `action` throws to `fail`, after leaving the catch block. If this thread dropped
/// the exception's last reference, ThreadSanitizer would see a race with the one that rethrows it.
template <class Action, class Fail>
void passException(Action&& action, Fail&& fail) noexcept {
    Handle<actorrt_error> error;
    try {
        return action();
    } catch (...) {
        error = currentError();
    }
    fail(error.get());
}

/// Runs the user's code as the running call, which fails with whatever it throws.
template <class Action>
void failCallOnException(Action&& action) noexcept {
    passException(action, actorrt_call_fail);
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
