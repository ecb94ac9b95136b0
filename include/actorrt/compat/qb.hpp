// qb::io::async, over actorrt's event loop. docs/porting-qb.md lists the differences.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actorrt.hpp>
#include <actorrt/compat/qb/ev.hpp>
#include <actorrt/compat/qb/system.hpp>

// With some that qb's programs count on its headers for.
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <type_traits>
#include <utility>

namespace qb::io::async {

/// A registered event, as its listener knows it.
class IRegisteredKernelEvent {
public:
    virtual ~IRegisteredKernelEvent() = default;
    /// Calls the handler's on().
    virtual void invoke() = 0;
};

namespace detail {

namespace ev = actorrt::detail::libev;
using actorrt::EventLoop;
using ev::seconds;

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

/// The Timeouts that were made in a row, with one delay and no run between them. libev reads its
/// clock once for each iteration, so there they are due together, and one run makes all their
/// calls.
struct Burst {
    /// It lasts for as long as any of its calls is waiting.
    static std::shared_ptr<const Burst> join(double delay) {
        auto burst = open.lock();
        if (!burst || burst->delay != delay)
            open = burst = std::make_shared<const Burst>(Burst{delay});
        return burst;
    }

    static inline thread_local std::weak_ptr<const Burst> open, begun;

    double delay;
};

template <class Handler, class = void>
inline constexpr bool canDie = false;
template <class Handler>
inline constexpr bool canDie<Handler, std::void_t<decltype(std::declval<Handler&>().is_alive())>> =
    true;

struct NamesOn {
    void on();
};
template <class Handler>
struct AlsoNamesOn : Handler, NamesOn {
    ~AlsoNamesOn(); // NOLINT(modernize-use-override): the base's may not be virtual
};

/// Whether it has a member called `on`, even a private one, which makes that name ambiguous.
template <class Handler, class = void>
inline constexpr bool namesOn = true;
template <class Handler>
inline constexpr bool namesOn<Handler, std::void_t<decltype(&AlsoNamesOn<Handler>::on)>> = false;

/// A thread's registered events. Its pending callbacks keep them too, since those are dropped after
/// its thread_locals, and may own a handler that unregisters its event.
class Registry : public std::enable_shared_from_this<Registry> {
public:
    Registry() noexcept { _instance = this; }
    Registry(const Registry&) = delete;
    Registry& operator=(const Registry&) = delete;
    ~Registry() { _instance = nullptr; }

    /// After the thread's own has gone, it is one that lasts only as long as the result.
    static std::shared_ptr<Registry> current() {
        static thread_local const auto own = std::make_shared<Registry>();
        return _instance ? _instance->shared_from_this() : std::make_shared<Registry>();
    }

    std::map<IRegisteredKernelEvent*, std::unique_ptr<IRegisteredKernelEvent>> events;

private:
    static inline thread_local Registry* _instance = nullptr;
};

/// A function for the loop to keep.
template <class F>
struct Pending {
    decltype(auto) operator()() { return function(); }

    /// First, so that it outlasts the function.
    std::shared_ptr<Registry> registry;
    F function;
};

template <class F>
actorrt::Timer callLater(actorrt::Duration delay, F&& function) {
    return EventLoop::current().callLater(
        delay, Pending<std::decay_t<F>>{Registry::current(), std::forward<F>(function)});
}

} // namespace detail

namespace event {

/// A watcher that calls its `_interface`, until it is set to call something else.
template <class Watcher>
struct base : Watcher {
    using ev_t = Watcher;

    explicit base(detail::ev::loop_ref on = {}) noexcept : Watcher(std::move(on)) {
        this->call(nullptr, [](Watcher& watcher, int events) {
            auto& self = static_cast<base&>(watcher);
            self._revents = events;
            if (self._interface)
                self._interface->invoke();
        });
    }

    IRegisteredKernelEvent* _interface = nullptr;
    /// What it is ready for.
    int _revents = 0;
};

struct io : base<detail::ev::io> {
    using base::base;
};

struct timer : base<detail::ev::timer> {
    using base::base;
};

using timeout = timer;

/// With no number, it is for whichever signal it is set to.
template <int number = -1>
struct signal : base<detail::ev::sig> {
    explicit signal(detail::ev::loop_ref on = {}) : base(std::move(on)) {
        if constexpr (number != -1)
            set(number);
    }
};

struct file : base<detail::ev::stat> {
    using base::base;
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

    /// A handler whose on() is private makes this its friend.
    template <class Event, class Actor>
    class RegisteredKernelEvent final : public IRegisteredKernelEvent {
    public:
        explicit RegisteredKernelEvent(Actor& actor) : _actor(actor) { event._interface = this; }

        void invoke() override {
            if constexpr (detail::canDie<Actor>) {
                if (!_actor.is_alive())
                    return;
            }
            _actor.on(event);
        }

        Event event{detail::ev::loop_ref()};

    private:
        Actor& _actor;
    };

    // NOLINTBEGIN(readability-convert-member-functions-to-static): as qb has them

    /// Has `actor.on(event)` hear of a new event, which starts at once if it is given arguments.
    template <class Event, class Actor, class... Args>
    Event& registerEvent(Actor& actor, Args&&... args) {
        auto registered = std::make_unique<RegisteredKernelEvent<Event, Actor>>(actor);
        Event& event = registered->event;
        if constexpr (sizeof...(Args) > 0)
            event.start(std::forward<Args>(args)...);
        detail::Registry::current()->events.emplace(event._interface, std::move(registered));
        return event;
    }

    /// Takes the event's `_interface`, and destroys the event.
    void unregisterEvent(IRegisteredKernelEvent* registered) {
        detail::Registry::current()->events.erase(registered);
    }

    /// Unregisters them all.
    void clear() { detail::Registry::current()->events.clear(); }
    std::size_t size() const { return detail::Registry::current()->events.size(); }

    /// For a watcher of libev's kind.
    detail::ev::loop_ref loop() const { return detail::ev::loop_ref(detail::EventLoop::current()); }

    /// Returns how many callbacks ran, except with a flag of 0.
    std::size_t run(int flag = 0) {
        detail::Burst::open.reset();
        detail::Burst::begun.reset();
        _invoked = loop().run(flag);
        for (const auto burst = detail::Burst::begun; flag == EVRUN_ONCE && !burst.expired();)
            _invoked += loop().run(flag);
        return _invoked;
    }

    /// What the last run returned.
    std::size_t nb_invoked_event() const noexcept { return _invoked; }

    template <class Flag>
    void run_until(const Flag& status) {
        while (status)
            loop().run_while(status);
    }

    /// Outside a run it does nothing.
    void break_one() const { detail::ev::loop_ref().break_loop(); }

    // NOLINTEND(readability-convert-member-functions-to-static)

private:
    std::size_t _invoked = 0;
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
    detail::callLater(detail::seconds(delay), std::forward<F>(function));
}

template <class F, class Rep, class Period>
void callback(F&& function, std::chrono::duration<Rep, Period> delay) {
    detail::callLater(delay, std::forward<F>(function));
}

/// Make it with new. It deletes itself after its call, and deleting it sooner cancels that.
template <class F>
class Timeout {
public:
    /// With no delay it calls `function` here. With a negative one it never does.
    explicit Timeout(F function, double delay = 0) {
        if (delay > 0) {
            const auto owner = std::shared_ptr<Timeout*>(new Timeout*(), [](Timeout** it) {
                delete std::exchange(*it, nullptr);
                delete it;
            });
            auto fire = [owner, burst = detail::Burst::join(delay),
                         call = std::move(function)]() mutable {
                detail::Burst::begun = burst;
                call();
            };
            _call = detail::callLater(detail::seconds(delay), std::move(fire));
            // Owned only once nothing can throw, or new would free it too.
            _owner = owner.get();
            *_owner = this;
        } else {
            if (delay == 0)
                function();
            delete this;
        }
    }

    Timeout(const Timeout&) = delete;
    Timeout& operator=(const Timeout&) = delete;

    ~Timeout() {
        if (_owner)
            *_owner = nullptr;
        _call.cancel();
    }

private:
    /// The call's pointer to this.
    Timeout** _owner = nullptr;
    actorrt::Timer _call;
};

/// Calls `Derived::on(event::timer const&)` when its time passes without an update.
template <class Derived>
class with_timeout {
public:
    explicit with_timeout(double timeout = 3) {
        _async_event.set<with_timeout, &with_timeout::onExpiry>(this);
        setTimeout(timeout);
    }

    void updateTimeout() { _async_event.restart(); }

    /// 0 turns it off.
    void setTimeout(double timeout) {
        _timeout = timeout;
        timeout > 0 ? _async_event.start(timeout) : _async_event.stop();
    }

    double getTimeout() const noexcept { return _timeout; }

protected:
    event::timer _async_event;

private:
    void onExpiry() { static_cast<Derived&>(*this).on(_async_event); }

    double _timeout = 0;
};

/// Calls `Derived::on(event::file const&)` for each change to a path.
template <class Derived>
class file_watcher {
public:
    file_watcher() { _async_event.set<file_watcher, &file_watcher::onChange>(this); }

    void start(std::string path, double interval = 0) {
        _async_event.start(std::move(path), interval);
    }

    void disconnect() { _async_event.stop(); }

protected:
    event::file _async_event;

private:
    void onChange() { static_cast<Derived&>(*this).on(_async_event); }
};

template <class Derived>
class directory_watcher : public file_watcher<Derived> {};

/// Passes a stream's events to whichever `Derived::on` overloads there are. If any is not public,
/// Derived makes this class its friend.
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
                deliver(static_cast<Derived&>(**alive), event);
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
    /// An error here says that an on() is private, and that Derived has no `friend io<Derived>`.
    struct EveryHandler : Derived {
        using Derived::on;
        ~EveryHandler(); // NOLINT(modernize-use-override): the base's may not be virtual
    };

    // Each of these calls `handler.on(event)` if it can, and its type says whether it does.

    template <class Handler, class Event>
    static auto offer(Handler& handler, Event& event, int /*preferred*/)
        -> decltype(void(handler.on(event)), std::true_type()) {
        handler.on(detail::lasting<decltype(handler.on(event))>(event));
        return {};
    }
    template <class Handler, class Event>
    static auto offer(Handler& handler, Event& event, long /*second*/)
        -> decltype(void(handler.on(std::move(event))), std::true_type()) {
        handler.on(std::move(detail::lasting<decltype(handler.on(std::move(event)))>(event)));
        return {};
    }
    template <class Handler, class Event>
    static std::false_type offer(Handler& /*handler*/, Event& /*event*/, ...) {
        return {};
    }

    template <class Event>
    static void deliver(Derived& handler, Event& event) {
        using IsHandled = decltype(offer(handler, event, 0));
        if constexpr (IsHandled::value) {
            offer(handler, event, 0);
        } else if constexpr (std::is_final_v<Derived>) {
            // Nothing can derive from it, and so nothing can see a private on().
            static std::atomic<bool> isReported{false};
            if (std::is_same_v<Event, event::frame> && !isReported.exchange(true)) {
                actorrt::writeLog(actorrt::LogLevel::Warning,
                                  actorrt::detail::nameOf<Derived>() +
                                      " has no public on(event::frame), so its input is dropped");
            }
        } else if constexpr (detail::namesOn<Derived>) {
            static_assert(std::is_base_of_v<Derived, EveryHandler> &&
                              !decltype(offer(std::declval<EveryHandler&>(), event, 0))::value,
                          "actorrt: an on() is not public, so its class needs "
                          "`friend class qb::io::async::io<T>`");
        }
    }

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
