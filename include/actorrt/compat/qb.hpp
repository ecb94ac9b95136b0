// qb::io::async, over actorrt's event loop. docs/porting-qb.md lists the differences.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actorrt.hpp>

#include <sys/stat.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

// libev's own header has the same values.
#ifndef EV_H_
enum { EV_READ = 1, EV_WRITE = 2 };
enum { EVRUN_NOWAIT = 1, EVRUN_ONCE = 2 };
#endif

namespace qb::io::async {

/// A registered event, as its listener knows it.
class IRegisteredKernelEvent {
public:
    virtual ~IRegisteredKernelEvent() = default;
    /// Calls the handler's on().
    virtual void invoke() = 0;
};

namespace detail {

using actorrt::EventLoop;

inline actorrt::Duration seconds(double count) {
    return std::chrono::duration<double>(count);
}

template <class Event, class = void>
inline constexpr bool hasView = false;
template <class Event>
inline constexpr bool
    hasView<Event, std::enable_if_t<std::is_same_v<decltype(Event::bytes), std::string_view>>> =
        true;

/// `event`, or for a handler that may be a coroutine, a copy that lasts as long as its call.
template <class Result, class Event>
Event& lasting(Event& event) {
    using actorrt::detail::keepWithCall;
    if constexpr (!actorrt::detail::isFuture<Result>) {
        return event;
    } else if constexpr (hasView<Event>) {
        return keepWithCall<Event>(Event{keepWithCall<std::string>(event.bytes)});
    } else {
        return keepWithCall<Event>(event);
    }
}

/// Calls `handler.on(event)`, if there is one.
template <class Handler, class Event>
auto offer(Handler& handler, Event& event, int /*preferred*/) -> decltype(void(handler.on(event))) {
    handler.on(lasting<decltype(handler.on(event))>(event));
}
template <class Handler, class Event>
auto offer(Handler& handler, Event& event, long) -> decltype(void(handler.on(std::move(event)))) {
    handler.on(std::move(lasting<decltype(handler.on(std::move(event)))>(event)));
}
template <class Handler, class Event>
void offer(Handler& /*handler*/, Event& /*event*/, ...) {}

/// What the events with a watcher behind them share.
template <class Derived>
class Watched {
public:
    Watched() = default;
    Watched(const Watched&) = delete;
    Watched& operator=(const Watched&) = delete;

    /// With arguments, it passes them to set() first. Without, an active one is left as it is.
    template <class... Args>
    void start(Args&&... args) {
        auto& self = static_cast<Derived&>(*this);
        if constexpr (sizeof...(Args) > 0)
            self.set(std::forward<Args>(args)...);
        if (!_isActive)
            _watcher = self.watch();
        _isActive = true;
    }

    void stop() {
        _isActive = false;
        _watcher = {};
    }

    bool is_active() const noexcept { return _isActive; }

    IRegisteredKernelEvent* _interface = nullptr;
    /// What it is ready for.
    int _revents = 0;

protected:
    /// For new settings. The new watcher comes first, so that no signal finds none.
    void rewatch() {
        if (_isActive)
            _watcher = static_cast<Derived&>(*this).watch();
    }

    void invoke() const {
        if (_interface)
            _interface->invoke();
    }

private:
    bool _isActive = false;
    /// Dropping it ends the watch.
    std::shared_ptr<void> _watcher;
};

inline std::shared_ptr<void> keep(actorrt::Watcher watcher) {
    return std::make_shared<actorrt::Watcher>(std::move(watcher));
}

} // namespace detail

namespace event {

struct io : detail::Watched<io> {
    int fd = -1;
    /// EV_READ, EV_WRITE or both.
    int events = 0;

    void set(int wanted) { set(fd, wanted); }
    void set(int descriptor, int wanted) {
        fd = descriptor;
        events = wanted;
        rewatch();
    }

private:
    friend Watched;
    std::shared_ptr<void> watch() {
        if (events == 0)
            return {};
        const auto wanted = static_cast<actorrt::Ready>(events);
        return detail::keep(
            detail::EventLoop::current().watchFd(fd, wanted, [this](actorrt::Ready ready) {
                _revents = static_cast<int>(ready);
                invoke();
            }));
    }
};

struct timer : detail::Watched<timer> {
    /// Seconds between the calls after the first, or 0.
    double repeat = 0;

    void set(double after, double period = 0) {
        _after = after;
        repeat = period;
        rewatch();
    }

    /// Counts `repeat` from now, or stops if that is 0.
    void again() { repeat > 0 ? start(repeat, repeat) : stop(); }

private:
    friend Watched;
    std::shared_ptr<void> watch() {
        const auto cancel = [](actorrt::Timer* call) {
            call->cancel();
            delete call;
        };
        const auto call = std::shared_ptr<actorrt::Timer>(new actorrt::Timer, cancel);
        *call = detail::EventLoop::current().callLater(detail::seconds(_after), [this] {
            again();
            invoke();
        });
        return call;
    }

    double _after = 0;
};

using timeout = timer;

struct signal : detail::Watched<signal> {
    int signum = 0;

    void set(int number) {
        signum = number;
        rewatch();
    }

private:
    friend Watched;
    std::shared_ptr<void> watch() {
        return detail::keep(detail::EventLoop::current().watchSignal(signum, [this] { invoke(); }));
    }
};

struct file : detail::Watched<file> {
    std::string path;
    /// Now and at the last event. All zeros if there is no such file.
    struct stat attr{}, prev{};
    /// What has changed: the path, or an entry of it.
    actorrt::PathEvent change{};

    void set(std::string watched, double /*interval*/ = 0) {
        path = std::move(watched);
        rewatch();
    }

private:
    friend Watched;
    std::shared_ptr<void> watch() {
        update();
        return detail::keep(
            detail::EventLoop::current().watchPath(path, [this](actorrt::PathEvent news) {
                change = std::move(news);
                update();
                invoke();
            }));
    }

    void update() {
        prev = attr;
        if (::stat(path.c_str(), &attr) != 0)
            attr = {};
    }
};

struct disconnected {
    /// An actorrt::Disconnect::Reason.
    int reason = 0;
    std::string message;
};

struct eof {};
struct eos {};

struct pending_read {
    std::size_t bytes = 0;
};

struct pending_write {
    std::size_t bytes = 0;
};

/// In place of qb's protocols.
struct frame {
    std::string_view bytes;
};

} // namespace event

class listener {
public:
    static thread_local listener current;

    /// Has `actor.on(event)` hear of a new event, which starts at once if it is given arguments.
    template <class Event, class Actor, class... Args>
    Event& registerEvent(Actor& actor, Args&&... args) {
        struct Registered final : IRegisteredKernelEvent {
            explicit Registered(Actor& handler) : actor(handler) { event._interface = this; }
            void invoke() override { actor.on(event); }
            Actor& actor;
            Event event;
        };
        auto registered = std::make_unique<Registered>(actor);
        Event& event = registered->event;
        if constexpr (sizeof...(Args) > 0)
            event.start(std::forward<Args>(args)...);
        _events.emplace(event._interface, std::move(registered));
        return event;
    }

    /// Takes the event's `_interface`, and destroys the event.
    void unregisterEvent(IRegisteredKernelEvent* registered) { _events.erase(registered); }

    /// Unregisters them all.
    void clear() { _events.clear(); }
    std::size_t size() const noexcept { return _events.size(); }

    /// Returns how many callbacks ran, except with a flag of 0.
    std::size_t run(int flag = 0) {
        return running([flag](const detail::EventLoop& loop) -> std::size_t {
            if (flag & EVRUN_NOWAIT) // NOLINT(bugprone-signed-bitwise): qb's flags are ints
                return loop.poll();
            if (flag & EVRUN_ONCE) // NOLINT(bugprone-signed-bitwise)
                return loop.runOnce();
            loop.run();
            return 0;
        });
    }

    template <class Flag>
    void run_until(const Flag& status) {
        while (status)
            running([&](const detail::EventLoop& loop) { loop.runWhile(status); });
    }

    /// Outside a run it does nothing.
    void break_one() const {
        if (_isRunning)
            detail::EventLoop::current().stop();
    }

private:
    template <class Run>
    std::invoke_result_t<Run, detail::EventLoop> running(Run run) {
        const auto restore = [was = _isRunning](bool* isRunning) { *isRunning = was; };
        const std::unique_ptr<bool, decltype(restore)> guard(&_isRunning, restore);
        _isRunning = true;
        return run(detail::EventLoop::current());
    }

    std::map<IRegisteredKernelEvent*, std::unique_ptr<IRegisteredKernelEvent>> _events;
    bool _isRunning = false;
};

inline thread_local listener listener::current;

/// Optional: the first use of the loop does the same.
inline void init() {
    detail::EventLoop::current();
}

inline std::size_t run(int flag = 0) {
    return listener::current.run(flag);
}

inline std::size_t run_once() {
    return run(EVRUN_ONCE);
}

/// Runs for as long as `status`, a bool or a std::atomic<bool>, is true.
template <class Flag>
void run_until(const Flag& status) {
    listener::current.run_until(status);
}

inline void break_parent() {
    listener::current.break_one();
}

/// Runs `function` on this thread's loop after `delay` seconds, and never inside this call.
template <class F>
void callback(F&& function, double delay = 0) {
    detail::EventLoop::current().callLater(detail::seconds(delay), std::forward<F>(function));
}

template <class F, class Rep, class Period>
void callback(F&& function, std::chrono::duration<Rep, Period> delay) {
    detail::EventLoop::current().callLater(delay, std::forward<F>(function));
}

/// Make it with new. It deletes itself after its call.
template <class F>
class Timeout {
public:
    explicit Timeout(F function, double delay = 0) {
        // Owned only once nothing can throw, or new would free it too.
        const auto owner = std::make_shared<std::unique_ptr<Timeout>>();
        callback([owner, call = std::move(function)]() mutable { call(); }, delay);
        owner->reset(this);
    }
};

/// Calls `Derived::on(event::timer const&)` when its time passes without an update.
template <class Derived>
class with_timeout {
public:
    explicit with_timeout(double timeout = 3)
        : _timeout(timeout), _countdown(detail::EventLoop::current().watchInactivity(
                                 limit(), [this] { static_cast<Derived&>(*this).on(_expired); })) {}
    with_timeout(const with_timeout&) = delete;
    with_timeout& operator=(const with_timeout&) = delete;

    void updateTimeout() { _countdown.reset(); }

    /// 0 turns it off.
    void setTimeout(double timeout) {
        _timeout = timeout;
        _countdown.set(limit());
    }

    double getTimeout() const noexcept { return _timeout; }

private:
    actorrt::Duration limit() const {
        return _timeout > 0 ? detail::seconds(_timeout) : actorrt::Duration::forever();
    }

    double _timeout;
    /// A coroutine may refer to it after it has suspended.
    event::timer _expired;
    actorrt::InactivityTimeout _countdown;
};

/// Calls `Derived::on(event::file const&)` for each change to a path.
template <class Derived>
class file_watcher : IRegisteredKernelEvent {
public:
    void start(std::string path, double interval = 0) {
        _event._interface = this;
        _event.start(std::move(path), interval);
    }

    void disconnect() { _event.stop(); }

private:
    void invoke() final { static_cast<Derived&>(*this).on(_event); }

    event::file _event;
};

template <class Derived>
class directory_watcher : public file_watcher<Derived> {};

/// Passes a stream's events to whichever `Derived::on` overloads there are.
template <class Derived>
class io {
public:
    io() = default;
    io(const io&) = delete;
    io& operator=(const io&) = delete;
    ~io() { actorrt_stream_close(_stream.handle()); }

    /// Takes over a socket or a pipe.
    void start(int descriptor, const actorrt::Framing& framing = actorrt::Framing::raw()) {
        start(detail::EventLoop::current().adopt(descriptor), framing);
    }

    void start(actorrt::Stream stream, const actorrt::Framing& framing = actorrt::Framing::raw()) {
        const auto tell = [self = std::weak_ptr<io*>(_self)](auto event) {
            if (const auto alive = self.lock())
                detail::offer(static_cast<Derived&>(**alive), event, 0);
        };
        _stream = std::move(stream);
        _stream.onFrame(framing, [tell](std::string_view bytes) { tell(event::frame{bytes}); })
            .onPendingRead([tell](std::size_t size) { tell(event::pending_read{size}); })
            .onPendingWrite([tell](std::size_t size) { tell(event::pending_write{size}); })
            .onEof([tell] { tell(event::eof{}); })
            .onEos([tell] { tell(event::eos{}); })
            .onDisconnected([tell](actorrt::Disconnect end) {
                tell(event::disconnected{end.reason, std::move(end.message)});
            });
    }

    actorrt::Status publish(std::string_view bytes) const { return _stream.write(bytes); }

    /// Sends what is unsent first.
    void disconnect() const { _stream.close(); }

    const actorrt::Stream& stream() const noexcept { return _stream; }

private:
    actorrt::Stream _stream;
    /// The stream may outlive this, while it sends its last.
    std::shared_ptr<io*> _self = std::make_shared<io*>(this);
};

template <class Derived>
class input : public io<Derived> {};

template <class Derived>
class output : public io<Derived> {};

} // namespace qb::io::async

#include <actorrt/detail/pop_macros.hpp>
