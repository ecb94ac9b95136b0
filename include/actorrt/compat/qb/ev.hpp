// The part of libev's C++ API that qb's programs use, over actorrt's event loop.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/event_loop.hpp>

#include <sys/stat.h>

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

// libev's own header has the same.
#ifndef EV_H_
// NOLINTNEXTLINE(performance-enum-size): they are passed as ints
enum { EV_READ = 1, EV_WRITE = 2, EV_TIMER = 0x100, EV_SIGNAL = 0x400, EV_STAT = 0x1000 };
enum { EVRUN_NOWAIT = 1, EVRUN_ONCE = 2 };
using ev_tstamp = double;
#endif

namespace actorrt::detail::libev {

using tstamp = double;
struct stat;

inline constexpr int READ = EV_READ, WRITE = EV_WRITE, TIMER = EV_TIMER, SIGNAL = EV_SIGNAL,
                     STAT = EV_STAT, NOWAIT = EVRUN_NOWAIT, ONCE = EVRUN_ONCE;

inline Duration seconds(tstamp count) {
    return std::chrono::duration<double>(count);
}

/// A thread's loop. By default it is that of whichever thread uses it.
class loop_ref {
public:
    loop_ref() noexcept = default;
    explicit loop_ref(EventLoop loop) noexcept : _loop(std::move(loop)) {}

    EventLoop native() const { return _loop.handle() ? _loop : EventLoop::current(); }

    /// Seconds since the epoch.
    // NOLINTNEXTLINE(readability-convert-member-functions-to-static): as libev has it
    tstamp now() const {
        return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch())
            .count();
    }

    /// Returns how many callbacks ran, except with a flag of 0.
    std::size_t run(int flag = 0) const {
        const auto running = markRunning();
        const EventLoop loop = native();
        const auto flags = static_cast<unsigned>(flag);
        if ((flags & (unsigned{NOWAIT} | unsigned{ONCE})) == 0) {
            loop.run();
            return 0;
        }
        _idlePolls = 0;
        const std::size_t callbacks = flags & unsigned{NOWAIT} ? loop.poll() : loop.runOnce();
        return callbacks - _idlePolls;
    }

    template <class Flag>
    void run_while(const Flag& condition) const {
        const auto running = markRunning();
        native().runWhile(condition);
    }

    /// Outside a run it does nothing.
    void break_loop() const {
        if (_runs > 0)
            native().stop();
    }

private:
    friend struct libev::stat;

    using Running = std::unique_ptr<int, void (*)(int*)>;

    static Running markRunning() noexcept {
        return {&++_runs, [](int* runs) { --*runs; }};
    }

    static inline thread_local int _runs = 0;
    /// The callbacks of this run that were a stat's own, and found no change.
    static inline thread_local std::size_t _idlePolls = 0;

    EventLoop _loop;
};

/// What the watchers share. Destroying one stops it, also in its own callback.
template <class Derived, class Source = Watcher>
class base {
public:
    explicit base(loop_ref on = {}) noexcept : loop(std::move(on)) {}
    base(const base&) = delete;
    base& operator=(const base&) = delete;

    // Each of these says what it is to call.

    template <class Class, void (Class::*method)(Derived&, int)>
    void set(Class* object) noexcept {
        call(object,
             [](Derived& it, int events) { (static_cast<Class*>(it.data)->*method)(it, events); });
    }

    template <class Class, void (Class::*method)()>
    void set(Class* object) noexcept {
        call(object,
             [](Derived& it, int /*events*/) { (static_cast<Class*>(it.data)->*method)(); });
    }

    template <class Class, class = std::enable_if_t<std::is_invocable_v<Class&, Derived&, int>>>
    void set(Class* object) noexcept {
        call(object, [](Derived& it, int events) { (*static_cast<Class*>(it.data))(it, events); });
    }

    template <void (*function)(Derived&, int)>
    void set(void* object = nullptr) noexcept {
        call(object, function);
    }

    /// With arguments, it passes them to set() first. Without, an active one is left as it is.
    template <class... Args>
    void start(Args&&... args) {
        if constexpr (sizeof...(Args) > 0)
            self().set(std::forward<Args>(args)...);
        if (!_isActive)
            _source = self().watch();
        _isActive = true;
    }

    void stop() {
        _isActive = false;
        _source = Source();
    }

    bool is_active() const noexcept { return _isActive; }

    loop_ref loop;
    void* data = nullptr;

protected:
    ~base() = default;

    void call(void* object, void (*callback)(Derived&, int)) noexcept {
        data = object;
        _callback = callback;
    }

    /// For new settings. The new source comes first, so that no signal finds none.
    void rewatch() {
        if (_isActive)
            _source = self().watch();
    }

    void invoke(int events) {
        if (_callback)
            _callback(self(), events);
    }

    bool _isActive = false;
    Source _source;

private:
    Derived& self() noexcept { return static_cast<Derived&>(*this); }

    void (*_callback)(Derived&, int) = nullptr;
};

struct io : base<io> {
    using base::base;
    using base::set;

    void set(int wanted) { set(fd, wanted); }
    void set(int descriptor, int wanted) {
        fd = descriptor;
        events = wanted;
        rewatch();
    }

    int fd = -1;
    /// EV_READ, EV_WRITE or both.
    int events = 0;

private:
    friend base;
    Watcher watch() {
        if (events == 0)
            return {};
        return loop.native().watchFd(fd, static_cast<Ready>(events),
                                     [this](Ready ready) { invoke(static_cast<int>(ready)); });
    }
};

struct timer : base<timer, InactivityTimeout> {
    using base::base;
    using base::set;

    void set(tstamp after, tstamp period = 0) {
        _after = after;
        repeat = period;
        rewatch();
    }

    /// Counts `repeat` from now, or stops if that is 0.
    void again() { repeat > 0 ? start(repeat, repeat) : stop(); }

    /// Counts from now, unless it was stopped. It only reads the clock, and is not in libev.
    void restart() {
        if (_source.handle()) {
            _source.reset();
            _isActive = true;
        }
    }

    /// Seconds between the calls after the first, or 0.
    tstamp repeat = 0;

private:
    friend base;
    InactivityTimeout watch() {
        return loop.native().watchInactivity(seconds(_after), [this] {
            _isActive = repeat > 0;
            if (_isActive)
                _source.set(seconds(repeat));
            invoke(TIMER);
        });
    }

    tstamp _after = 0;
};

struct sig : base<sig> {
    using base::base;
    using base::set;

    void set(int number) {
        signum = number;
        rewatch();
    }

    int signum = 0;

private:
    friend base;
    Watcher watch() {
        return loop.native().watchSignal(signum, [this] { invoke(SIGNAL); });
    }
};

struct stat : base<stat, std::pair<Watcher, ScopedTimer>> {
    using base::base;
    using base::set;

    /// The system tells of changes at once. The path is also looked at every `period` seconds, or
    /// every 5, for a change that another machine has made.
    void set(std::string watched, tstamp period = 0) {
        path = std::move(watched);
        interval = period;
        rewatch();
    }

    /// Moves `attr` to `prev`, and reads it anew.
    void update() {
        prev = std::exchange(attr, look());
        _isStale = false;
    }

    std::string path;
    tstamp interval = 0;
    /// Now and at the last event. All zeros if there is no such file.
    struct ::stat attr{}, prev{};
    /// What has changed: the path, or an entry of it. It is not in libev.
    PathEvent change{};

private:
    friend base;
    std::pair<Watcher, ScopedTimer> watch() {
        update();
        const EventLoop on = loop.native();
        Watcher notices;
        try {
            notices = on.watchPath(path, [this](PathEvent news) { report(std::move(news)); });
        } catch (const Error& error) {
            // As in libev, its directory may come later. The looks will find it.
            if (error.status() != Status::NotFound && error.status() != Status::AccessDenied)
                throw;
        }
        return {std::move(notices),
                on.callEvery(seconds(interval > 0 ? interval : 5), [this] { poll(); })};
    }

    struct ::stat look() const {
        struct ::stat found{};
        return ::stat(path.c_str(), &found) == 0 ? found : decltype(found){};
    }

    void poll() {
        const auto facts = [](const struct ::stat& it) {
            return std::tuple(it.st_ino, it.st_mode, it.st_size, it.st_mtime, it.st_ctime);
        };
        const bool hasChanged = facts(look()) != facts(attr);
        // The first time, the system's own notice may be on its way.
        const bool isOverdue = std::exchange(_isStale, hasChanged) || !_source.first.handle();
        if (hasChanged && isOverdue)
            return report({Change::Changed, path});
        ++loop_ref::_idlePolls;
    }

    void report(PathEvent news) {
        change = std::move(news);
        update();
        invoke(STAT);
    }

    bool _isStale = false;
};

} // namespace actorrt::detail::libev

// A program that has included libev's own classes keeps them.
#ifndef EVPP_H__
namespace ev = actorrt::detail::libev; // NOLINT(misc-unused-alias-decls)
#endif

#include <actorrt/detail/pop_macros.hpp>
