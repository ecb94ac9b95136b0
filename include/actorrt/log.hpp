// The log.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/exceptions.hpp>
#include <actorrt/detail/handle.hpp>

#include <functional>
#include <string>
#include <utility>

namespace actorrt {

enum class LogLevel : int {
    Debug = ACTORRT_LOG_DEBUG,
    Info = ACTORRT_LOG_INFO,
    Warning = ACTORRT_LOG_WARNING,
    Error = ACTORRT_LOG_ERROR,
};

/// Receives each line, which holds no control characters. It may run on several threads at once.
using LogHandler = std::function<void(LogLevel level, const std::string& line)>;

/// An empty handler restores the default: warnings and errors to stderr.
inline void setLogHandler(LogHandler handler) {
    if (!handler)
        return actorrt_log_set_handler(nullptr, nullptr, nullptr);
    const auto forward = [](void* context, actorrt_log_level level, const char* line) noexcept {
        detail::logExceptions("the log handler", [&] {
            (*static_cast<LogHandler*>(context))(static_cast<LogLevel>(level), line);
        });
    };
    actorrt_log_set_handler(forward, new LogHandler(std::move(handler)),
                            detail::deleteContext<LogHandler>);
}

/// Writes one line to the log.
inline void writeLog(LogLevel level, const std::string& line) noexcept {
    actorrt_log_write(static_cast<actorrt_log_level>(level), line.c_str());
}

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
