// Seeing what the actors do.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/handler.hpp>
#include <actorrt/duration.hpp>
#include <actorrt/value.hpp>

#include <cstddef>
#include <string>

namespace actorrt {

enum class DumpFormat : int {
    Text = ACTORRT_DUMP_TEXT,
    Json = ACTORRT_DUMP_JSON,
};

/// Each named or busy actor's state, queue and waits, and the counters of the schedulers and pools.
/// It works from any thread, also when all others are stuck.
inline std::string dump(DumpFormat format = DumpFormat::Text) {
    detail::Handle<actorrt_value> text;
    detail::check(actorrt_dump(static_cast<actorrt_dump_format>(format), text.out()));
    return Value(std::move(text)).as<std::string>();
}

/// The counters of the actors, the schedulers, the pools and the named spaces, as Prometheus text.
inline std::string metrics() {
    detail::Handle<actorrt_value> text;
    detail::check(actorrt_metrics(text.out()));
    return Value(std::move(text)).as<std::string>();
}

/// As ACTORRT_DEBUG=1: a failure or a deadlock shows the chain of messages that led to it.
inline void setDebug(bool enabled) noexcept {
    actorrt_debug_set(enabled);
}

/// As ACTORRT_TRACE=path: keeps the latest turns, by default 100,000, until stopTrace(), shutdown
/// or the exit writes them in the Chrome trace format.
inline void startTrace(const std::string& path, std::size_t maxTurns = 0) {
    detail::check(actorrt_trace_start(detail::cString(path, "the path"), maxTurns));
}

inline void stopTrace() {
    detail::check(actorrt_trace_stop());
}

/// A turn that runs for longer logs a warning. It is 10 s at first.
inline void setLongTurnLimit(Duration limit) noexcept {
    actorrt_long_turn_set_limit(limit.nanoseconds());
}

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
