// Keeps exceptions from crossing the C ABI.
#pragma once

#include <actorrt.h>
#include <cxxabi.h>

#include <cstdlib>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <typeinfo>

namespace actorrt::detail {

/// The type of the exception being handled, as source code spells it.
inline std::string currentExceptionType() {
    const std::type_info* type = abi::__cxa_current_exception_type();
    if (!type)
        return "unknown";
    const std::unique_ptr<char, void (*)(void*)> readable(
        abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), std::free);
    return readable ? readable.get() : type->name();
}

/// Passes the exception being handled to `handler` as a std::exception, whatever its type.
template <class Handler>
void withCurrentException(Handler&& handler) {
    try {
        throw;
    } catch (const std::exception& exception) {
        handler(exception);
    } catch (...) {
        handler(std::runtime_error("an exception of type " + currentExceptionType()));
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

} // namespace actorrt::detail
