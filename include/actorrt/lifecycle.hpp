// Ending actors, and hearing of it. These are free functions, since users' actors often have a
// stop() of their own.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor_ref.hpp>

#include <cstddef>
#include <exception>
#include <string>
#include <utility>
#include <vector>

namespace actorrt {

/// Refuses new messages, runs the accepted ones, flushes batchers, drops timers, lets suspended
/// calls finish within the stop timeout, and runs onStop. The future is ready when all that is
/// done. It fails if the last flush or onStop threw, or if the timeout cut a call off.
inline Future<void> stop(const ActorRef& actor) {
    return detail::makeFuture<void>(actorrt_ref_stop, actor.handle());
}

/// Like stop, but it drops the queued messages and fails the actor's current waits.
inline Future<void> kill(const ActorRef& actor) {
    return detail::makeFuture<void>(actorrt_ref_kill, actor.handle());
}

/// Whether it takes calls, or will after a restart. That ends as soon as it is stopped, is killed
/// or crashes. A router is alive while any of its workers is.
inline bool isAlive(const ActorRef& actor) noexcept {
    bool alive = false;
    actorrt_ref_is_alive(actor.handle(), &alive);
    return alive;
}

/// The actors of every language that are alive, oldest first.
inline std::vector<ActorRef> actors() {
    return detail::listOf<ActorRef>(actorrt_actor_list);
}

/// The news that an actor has ended.
struct Exit {
    /// Refers to nothing if the actor was destroyed.
    ActorRef actor;
    std::string name;
    /// Null after a normal exit.
    std::exception_ptr reason;
};

namespace detail {

template <class F>
void notifyExit(void* handler, void* actor, actorrt_actor* exited, const char* name,
                actorrt_error* reason) noexcept {
    static_assert(std::is_member_function_pointer_v<F> || std::is_invocable_v<F&, Exit&>,
                  "actorrt: an exit handler takes an actorrt::Exit");
    // Kept with the call, in case the handler is a coroutine.
    failCallOnException([&] {
        auto* exit = new Exit{ActorRef(Handle<actorrt_ref>::share(exited)), name,
                              reason ? exceptionOf(reason) : nullptr};
        actorrt_call_attach(exit, deleteContext<Exit>);
        passResult(
            [&]() -> decltype(auto) {
                return invokeOn(*static_cast<Actor*>(actor), *static_cast<F*>(handler), *exit);
            },
            [](actorrt_value* /*ignored*/) {}, actorrt_call_return_future);
    });
}

} // namespace detail

/// When either crashes or is killed, the other crashes for the same reason, unless it traps exits.
/// A link keeps neither alive.
inline void link(const ActorRef& a, const ActorRef& b) {
    detail::check(actorrt_actor_link(a.resolve().get(), b.resolve().get()));
}

inline void unlink(const ActorRef& a, const ActorRef& b) {
    detail::check(actorrt_actor_unlink(a.resolve().get(), b.resolve().get()));
}

/// The actors that are linked to it, oldest link first.
inline std::vector<ActorRef> links(const ActorRef& actor) {
    return detail::listOf<ActorRef>(actorrt_ref_links, actor.handle());
}

/// Has `actor` run `handler`, a method or a lambda that takes an Exit, when a linked actor exits
/// for any reason, instead of crashing with it.
template <class F>
void trapExits(Actor* actor, F handler) {
    const auto trapping = ActorRef(actor).resolve();
    detail::check(actorrt_actor_trap_exits(trapping.get(), detail::notifyExit<F>,
                                           new F(std::move(handler)), detail::deleteContext<F>));
}

/// Stops trapping exits. A notice that is already queued still runs.
inline void trapExits(Actor* actor, std::nullptr_t) {
    detail::check(
        actorrt_actor_trap_exits(ActorRef(actor).resolve().get(), nullptr, nullptr, nullptr));
}

/// Has `watcher` run `handler`, a method or a lambda that takes an Exit, once, when `target` exits.
/// It keeps neither alive.
template <class F>
void monitor(Actor* watcher, const ActorRef& target, F handler) {
    const auto watching = ActorRef(watcher).resolve();
    const auto watched = target.resolve();
    detail::check(actorrt_actor_monitor(watching.get(), watched.get(), detail::notifyExit<F>,
                                        new F(std::move(handler)), detail::deleteContext<F>));
}

inline void demonitor(Actor* watcher, const ActorRef& target) {
    detail::check(
        actorrt_actor_demonitor(ActorRef(watcher).resolve().get(), target.resolve().get()));
}

/// Whether `watcher` has a monitor of `target` whose notice has yet to be sent.
inline bool isMonitoring(const ActorRef& watcher, const ActorRef& target) {
    bool monitoring = false;
    detail::check(
        actorrt_actor_is_monitoring(watcher.resolve().get(), target.resolve().get(), &monitoring));
    return monitoring;
}

/// Ready when `target` has ended, and it throws the reason if that was a crash or a kill. A
/// supervised reference ends when it is no longer restarted.
[[nodiscard]] inline Future<void> monitor(const ActorRef& target) {
    return detail::makeFuture<void>(actorrt_ref_watch, target.handle());
}

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
