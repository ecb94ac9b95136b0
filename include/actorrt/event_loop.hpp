// The event loop.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor.hpp>
#include <actorrt/detail/handler.hpp>
#include <actorrt/detail/message.hpp>
#include <actorrt/executor.hpp>
#include <actorrt/stream.hpp>
#include <actorrt/timer.hpp>
#include <actorrt/watcher.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace actorrt {

namespace detail {

inline std::tuple<Ready> readinessOf(const actorrt_event& event) noexcept {
    return {static_cast<Ready>(event.readiness)};
}

inline std::tuple<int> numberOf(const actorrt_event& event) noexcept {
    return {event.number};
}

inline std::tuple<PathEvent> changeOf(const actorrt_event& event) {
    return {{static_cast<Change>(event.change), event.path}};
}

inline std::tuple<std::string_view, std::uint64_t> chunkOf(const actorrt_event& event) noexcept {
    return {{event.bytes, event.size}, event.offset};
}

inline std::tuple<Stream> streamOf(const actorrt_event& event) noexcept {
    return {Stream(Handle<actorrt_stream>::share(event.stream))};
}

inline std::tuple<std::string_view, Address> datagramOf(const actorrt_event& event) {
    return {{event.bytes, event.size}, {event.sender->host, event.sender->port}};
}

inline std::uint16_t portOf(int port) {
    if (port < 0 || port > UINT16_MAX)
        throw Error(Status::InvalidArgument, "a port is 0 to 65535, not " + std::to_string(port));
    return static_cast<std::uint16_t>(port);
}

} // namespace detail

/// A shared reference to an event loop. A thread's loop, and all that is made from it, are for that
/// thread alone, except where a method says otherwise: on another it is InvalidArgument.
///
/// No callback runs inside the call that sets it off, and what one throws is logged. It may leave
/// out its last parameters, and may take a std::string in place of a view.
class EventLoop {
public:
    /// The calling thread's, which closes when the thread ends. It is const so that `auto&` binds.
    static const EventLoop current() {
        EventLoop loop;
        detail::check(actorrt_loop_current(loop._handle.out()));
        return loop;
    }

    /// One whose callbacks are messages of `actor`, and may be its methods. Any thread may use it,
    /// and nobody has to run it. What is made from it ends with the actor.
    static EventLoop of(const Actor* actor) {
        EventLoop loop;
        actorrt_actor* owner = actor ? actor->actorHandle() : nullptr;
        detail::check(actorrt_loop_of_actor(owner, loop._handle.out()));
        return loop;
    }

    /// Refers to nothing, until one is assigned to it.
    EventLoop() noexcept = default;

    /// Until it is stopped, or nothing is left that could make an event.
    void run() const { detail::check(actorrt_loop_run(handle())); }

    /// Until it is stopped.
    void runForever() const { detail::check(actorrt_loop_run_forever(handle())); }

    /// Waits for events, unless nothing is left, and returns how many callbacks it ran.
    std::size_t runOnce(Duration timeout = Duration::forever()) const {
        std::size_t callbacks = 0;
        detail::check(actorrt_loop_run_once(handle(), timeout.nanoseconds(), &callbacks));
        return callbacks;
    }

    /// Like runOnce, without waiting.
    std::size_t poll() const { return runOnce(Duration()); }

    /// Until it is stopped, or `condition` is false. That is a function or a variable, such as a
    /// std::atomic<bool>, and is read before each iteration and at least every 10 ms.
    template <class Flag>
    void runWhile(Flag&& condition) const {
        struct Watch {
            Flag& condition;
            std::exception_ptr failure;
        } watch{condition, nullptr};
        const auto holds = [](void* data) noexcept {
            auto& [flag, failure] = *static_cast<Watch*>(data);
            try {
                if constexpr (std::is_invocable_v<Flag&>) {
                    return static_cast<bool>(flag());
                } else {
                    return static_cast<bool>(flag);
                }
            } catch (...) {
                failure = std::current_exception();
                return false;
            }
        };
        detail::check(actorrt_loop_run_while(handle(), holds, &watch));
        if (watch.failure)
            std::rethrow_exception(watch.failure);
    }

    /// From any thread: ends the current run after its iteration or, if there is none, the next
    /// run.
    void stop() const { detail::check(actorrt_loop_stop(handle())); }

    /// Ends all that it has, as the end of its thread would. current() then makes a new one.
    void close() const { detail::check(actorrt_loop_close(handle())); }

    /// From any thread: runs `callback` soon. Closed if the loop is, or its actor has stopped.
    template <class F>
    Status post(F callback) const {
        return static_cast<Status>(actorrt_message_commit(build(std::move(callback))));
    }

    template <class F>
    Timer callLater(Duration delay, F callback) const {
        return setTimer(actorrt_message_commit_after, delay, std::move(callback));
    }

    /// Until it is cancelled. Beats that it has missed are skipped.
    template <class F>
    Timer callEvery(Duration period, F callback) const {
        return setTimer(actorrt_message_commit_every, period, std::move(callback));
    }

    template <class F>
    InactivityTimeout watchInactivity(Duration timeout, F callback) const {
        return start<InactivityTimeout, detail::nothingOf>(
            actorrt_loop_watch_inactivity, std::move(callback), timeout.nanoseconds());
    }

    /// `callback(Ready)` runs in each iteration in which the descriptor is ready. Stop the watcher
    /// before closing that.
    template <class F>
    Watcher watchFd(int descriptor, Ready wanted, F callback) const {
        return start<Watcher, detail::readinessOf>(actorrt_loop_watch_fd, std::move(callback),
                                                   descriptor, static_cast<std::uint32_t>(wanted));
    }

    /// `callback(int)` runs in place of the process's own action, until the last watcher ends.
    template <class F>
    Watcher watchSignal(int signal, F callback) const {
        return start<Watcher, detail::numberOf>(actorrt_loop_watch_signal, std::move(callback),
                                                signal);
    }

    /// `callback(PathEvent)` hears of whichever file has that name, and of a directory's entries.
    template <class F>
    Watcher watchPath(const std::string& path, F callback) const {
        return start<Watcher, detail::changeOf>(actorrt_loop_watch_path, std::move(callback),
                                                detail::cString(path, "the path"));
    }

    /// `callback(std::string_view, uint64_t offset)` gets what is added to the file. One that is
    /// truncated or replaced is read from its start.
    template <class F>
    Watcher followFile(const std::string& path, F callback, bool fromStart = false) const {
        return start<Watcher, detail::chunkOf>(actorrt_loop_follow_file, std::move(callback),
                                               detail::cString(path, "the path"), fromStart);
    }

    /// `onAccept(Stream)` gets each TCP connection. `host` is numeric or "localhost", and with a
    /// port of 0 the system chooses.
    template <class F>
    Listener listen(const std::string& host, int port, F onAccept,
                    const StreamOptions& options = {}) const {
        const auto settings = detail::settingsOf(options);
        return start<Listener, detail::streamOf>(actorrt_loop_listen, std::move(onAccept),
                                                 detail::cString(host, "the host"),
                                                 detail::portOf(port), &settings);
    }

    /// A path that begins with a NUL names an abstract socket, here and in connectUnix.
    template <class F>
    Listener listenUnix(const std::string& path, F onAccept,
                        const StreamOptions& options = {}) const {
        const auto settings = detail::settingsOf(options);
        if (isAbstract(path)) {
            return start<Listener, detail::streamOf>(actorrt_loop_listen_abstract,
                                                     std::move(onAccept), path.data() + 1,
                                                     path.size() - 1, &settings);
        }
        return start<Listener, detail::streamOf>(actorrt_loop_listen_unix, std::move(onAccept),
                                                 detail::cString(path, "the path"), &settings);
    }

    /// The stream takes writes at once. If the connection fails, it disconnects.
    Stream connect(const std::string& host, int port, const StreamOptions& options = {}) const {
        return open(actorrt_loop_connect, options, detail::cString(host, "the host"),
                    detail::portOf(port));
    }

    Stream connectUnix(const std::string& path, const StreamOptions& options = {}) const {
        if (isAbstract(path))
            return open(actorrt_loop_connect_abstract, options, path.data() + 1, path.size() - 1);
        return open(actorrt_loop_connect_unix, options, detail::cString(path, "the path"));
    }

    /// Takes over a pipe, a connected socket, a terminal or a file, unless it throws.
    Stream adopt(int descriptor, const StreamOptions& options = {}) const {
        return open(actorrt_loop_adopt, options, descriptor);
    }

    /// `onDatagram(std::string_view, Address sender)` gets each that arrives.
    template <class F>
    UdpSocket bindUdp(const std::string& host, int port, F onDatagram,
                      bool reusePort = false) const {
        const std::uint64_t flags = reusePort ? ACTORRT_REUSE_PORT : 0;
        return start<UdpSocket, detail::datagramOf>(
            actorrt_loop_bind_udp_with, std::move(onDatagram), detail::cString(host, "the host"),
            detail::portOf(port), flags);
    }

    /// From any thread: for the actors that are to live on the loop's thread.
    Executor executor() const {
        detail::Handle<actorrt_executor> executor;
        detail::check(actorrt_loop_executor(handle(), executor.out()));
        return Executor(std::move(executor));
    }

    /// For another loop to watch: it is readable whenever poll() has something to do.
    int descriptor() const {
        int descriptor = -1;
        detail::check(actorrt_loop_descriptor(handle(), &descriptor));
        return descriptor;
    }

    /// How long it is until its next deadline, if it has one.
    std::optional<std::chrono::nanoseconds> nextTimeout() const {
        std::int64_t timeout = 0;
        detail::check(actorrt_loop_next_timeout(handle(), &timeout));
        if (timeout == ACTORRT_FOREVER)
            return std::nullopt;
        return std::chrono::nanoseconds(timeout);
    }

    /// For the C API. It is borrowed.
    actorrt_loop* handle() const noexcept { return _handle.get(); }

private:
    static bool isAbstract(const std::string& path) { return !path.empty() && path[0] == '\0'; }

    template <class F>
    actorrt_message* build(F callback) const {
        detail::Reserved reserved;
        detail::check(actorrt_loop_reserve(handle(),
                                           &detail::messageType<F, detail::runCallback<F>>,
                                           &reserved.message, &reserved.data));
        return reserved.build<F>(std::move(callback));
    }

    template <class Commit, class F>
    Timer setTimer(Commit commit, Duration time, F callback) const {
        detail::Handle<actorrt_timer> timer;
        detail::check(commit(build(std::move(callback)), time.nanoseconds(), timer.out()));
        return Timer(std::move(timer));
    }

    template <class Owner, auto decode, class Create, class F, class... Args>
    Owner start(Create create, F handler, Args... args) const {
        detail::Handle<std::remove_pointer_t<decltype(Owner().handle())>> created;
        detail::check(create(handle(), args..., detail::runEventHandler<F, decode>,
                             static_cast<void*>(new F(std::move(handler))),
                             detail::deleteContext<F>, created.out()));
        return Owner(std::move(created));
    }

    template <class Create, class... Args>
    Stream open(Create create, const StreamOptions& options, Args... args) const {
        const auto settings = detail::settingsOf(options);
        detail::Handle<actorrt_stream> stream;
        detail::check(create(handle(), args..., &settings, stream.out()));
        return Stream(std::move(stream));
    }

    detail::Handle<actorrt_loop> _handle;
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
