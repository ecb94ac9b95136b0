// What an event loop's watchers report, and their owners.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/handle.hpp>
#include <actorrt/duration.hpp>
#include <actorrt/error.hpp>

#include <string>
#include <utility>

namespace actorrt {

/// What a descriptor is watched for, or is ready for. An error or a hang-up counts as either.
enum class Ready : unsigned {
    Read = ACTORRT_READABLE,
    Write = ACTORRT_WRITABLE,
    ReadWrite = Read | Write,
};

constexpr Ready operator|(Ready a, Ready b) noexcept {
    return a == b ? a : Ready::ReadWrite;
}

/// Whether they have anything in common, as in `if (ready & Ready::Read)`.
constexpr bool operator&(Ready a, Ready b) noexcept {
    return (static_cast<unsigned>(a) & static_cast<unsigned>(b)) != 0;
}

/// See actorrt_change for each meaning.
enum class Change : int {
    Created = ACTORRT_CHANGE_CREATED,
    Changed = ACTORRT_CHANGE_CHANGED,
    Removed = ACTORRT_CHANGE_REMOVED,
    Overflow = ACTORRT_CHANGE_OVERFLOW,
};

struct PathEvent {
    Change change;
    /// The watched path, with an entry's name after it if the change is to that.
    std::string path;
};

namespace detail {

/// The only owner of something that ends when it is released.
template <class T>
class Sole {
public:
    Sole() noexcept = default;
    explicit Sole(Handle<T> handle) noexcept : _handle(std::move(handle)) {}
    Sole(Sole&&) noexcept = default;
    Sole& operator=(Sole&&) noexcept = default;

    /// For the C API. It is borrowed.
    T* handle() const noexcept { return _handle.get(); }

protected:
    ~Sole() = default;

    void end(actorrt_status (*stop)(T*)) const {
        if (handle())
            check(stop(handle()));
    }

private:
    Handle<T> _handle;
};

} // namespace detail

/// Watches a descriptor, a signal or a path, until it is stopped or dropped.
class [[nodiscard]] Watcher : public detail::Sole<actorrt_watcher> {
public:
    using Sole::Sole;

    /// No callback starts afterwards, even one that is already due.
    void stop() const { end(actorrt_watcher_stop); }
};

/// Runs its callback once, when its time has passed without a reset.
class [[nodiscard]] InactivityTimeout : public detail::Sole<actorrt_inactivity> {
public:
    using Sole::Sole;

    /// Counts from now, also if it has run out. It only reads the clock and notes the time.
    void reset() const { detail::check(actorrt_inactivity_reset(handle())); }

    /// Counts to `timeout` from now. Duration::forever() turns it off.
    void set(Duration timeout) const {
        detail::check(actorrt_inactivity_set(handle(), timeout.nanoseconds()));
    }

    /// Ends it for good, as dropping it does.
    void stop() const { end(actorrt_inactivity_stop); }
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
