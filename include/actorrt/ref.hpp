// References that know their actors' class.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor_ref.hpp>
#include <actorrt/detail/typed_call.hpp>

#include <cstddef>
#include <functional>
#include <type_traits>
#include <utility>
#include <vector>

namespace actorrt {

namespace detail {
/// For a reference whose actors are known to be of the class.
struct Unchecked {};
} // namespace detail

/// An ActorRef to actors of class T: one actor, a supervised one, or a router. Its calls take a
/// method of T and that one's arguments, as Actor::enqueue does, and need no expose and no Value.
/// Those that have not started survive a restart, in order.
template <class T>
class Ref : public ActorRef {
    template <class U>
    using IfDerived = std::enable_if_t<std::is_convertible_v<U*, T*>>;

public:
    /// Refers to nothing.
    Ref() noexcept = default;
    Ref(std::nullptr_t) noexcept {}
    template <class U, class = IfDerived<U>>
    Ref(U* actor) noexcept : ActorRef(actor) {}
    template <class U, class = IfDerived<U>>
    Ref(const Retained<U>& actor) noexcept : ActorRef(actor) {}
    template <class U, class = IfDerived<U>>
    Ref(const Ref<U>& other) noexcept : ActorRef(other) {}
    Ref(detail::Unchecked /*tag*/, ActorRef other) noexcept : ActorRef(std::move(other)) {}

    /// Throws InvalidArgument unless every actor behind `other` is a T.
    explicit Ref(const ActorRef& other) : ActorRef(other) {
        if (!other)
            return;
        const auto behind = detail::listOf<ActorRef>(actorrt_ref_actors, handle());
        // There are none behind a supervisor, or a supervised reference that has ended.
        for (const ActorRef& actor : behind.empty() ? std::vector{other} : behind)
            actor.as<T>();
    }

    /// Like enqueue. A refusal is logged.
    template <class... Args>
    Status tell(detail::MethodOf<T, Args...> method, Args&&... args) const {
        return deliver(ACTORRT_DELIVER_WAIT, method, std::forward<Args>(args)...);
    }

    /// Returns Full instead of waiting, and then leaves the arguments as they were.
    template <class... Args>
    [[nodiscard]] Status tryTell(detail::MethodOf<T, Args...> method, Args&&... args) const {
        return deliver(ACTORRT_DELIVER_TRY, method, std::forward<Args>(args)...);
    }

    /// Like tryEnqueueFor: it blocks for room, and returns Timeout if there is none in time.
    template <class... Args>
    [[nodiscard]] Status tryTellFor(Duration timeout, detail::MethodOf<T, Args...> method,
                                    Args&&... args) const {
        const detail::WaitLimit limit(timeout);
        return deliver(ACTORRT_DELIVER_WAIT, method, std::forward<Args>(args)...);
    }

    /// Like enqueueUrgent: the call goes ahead of the ordinary ones.
    template <class... Args>
    Status tellUrgent(detail::MethodOf<T, Args...> method, Args&&... args) const {
        return deliver(ACTORRT_DELIVER_URGENT, method, std::forward<Args>(args)...);
    }

    /// Neither blocks nor mutes. The future is ready when the call is within the receiver's bound,
    /// and fails if it is refused. Cancelling it takes the call back.
    template <class... Args>
    Future<void> tellAsync(detail::MethodOf<T, Args...> method, Args&&... args) const {
        return detail::sendForFuture<void>(actorrt_ref_tell_typed_async, handle(), method,
                                           std::forward<Args>(args)...);
    }

    /// Like enqueueAfter. Through a supervised reference, the timer outlives restarts.
    template <class... Args>
    Timer tellAfter(Duration delay, detail::MethodOf<T, Args...> method, Args&&... args) const {
        detail::Handle<actorrt_timer> timer;
        const auto set = [&](const actorrt_typed_call* call) {
            return actorrt_ref_tell_typed_after(handle(), delay.nanoseconds(), call, timer.out());
        };
        const auto status = method.send(handle(), set, [] {}, std::forward<Args>(args)...);
        return detail::timerOf(status, std::move(timer));
    }

    /// Like enqueueEvery, but each beat gets its own copy of all the arguments.
    template <class... Args>
    Timer tellEvery(Duration period, detail::RepeatingMethodOf<T, Args...> method,
                    Args&&... args) const {
        detail::Handle<actorrt_timer> timer;
        const auto status =
            method.repeat(handle(), period, timer.out(), std::forward<Args>(args)...);
        return detail::timerOf(status, std::move(timer));
    }

    /// Queues a call, and returns a Future of what it returns or throws. It never blocks. A method
    /// that returns a Future<R> gives a Future<R>.
    ///
    /// Read it as `ask(method, args...)`. It spells out its first arguments as Actor::ask does.
    template <class F, class A1 = detail::Omitted, class A2 = detail::Omitted,
              class A3 = detail::Omitted, class A4 = detail::Omitted, class A5 = detail::Omitted,
              class A6 = detail::Omitted, class A7 = detail::SourceLocation, class... Rest>
    auto ask(F method, A1&& a1 = {}, A2&& a2 = {}, A3&& a3 = {}, A4&& a4 = {}, A5&& a5 = {},
             A6&& a6 = {}, A7&& a7 = detail::SourceLocation::current(), Rest&&... rest) const {
        return detail::askTypedWithoutDefaults<T>(
            handle(), method, std::forward<A1>(a1), std::forward<A2>(a2), std::forward<A3>(a3),
            std::forward<A4>(a4), std::forward<A5>(a5), std::forward<A6>(a6), std::forward<A7>(a7),
            std::forward<Rest>(rest)...);
    }

    /// Like ask, for a call that goes ahead of the ordinary ones.
    template <class F, class... Args>
    auto askUrgent(F method, Args&&... args) const {
        return detail::askTyped<T>(actorrt_ref_ask_typed_urgent, handle(),
                                   detail::SourceLocation::current(nullptr, 0), method,
                                   std::forward<Args>(args)...);
    }

private:
    template <class Method, class... Args>
    Status deliver(actorrt_delivery delivery, const Method& method, Args&&... args) const {
        const auto send = [&](const actorrt_typed_call* call) {
            return actorrt_ref_tell_typed(handle(), delivery, call);
        };
        return static_cast<Status>(method.send(handle(), send, [] {}, std::forward<Args>(args)...));
    }
};

template <class T>
Ref(T*) -> Ref<T>;
template <class T>
Ref(Retained<T>) -> Ref<T>;

} // namespace actorrt

template <class T>
struct std::hash<actorrt::Ref<T>> : std::hash<actorrt::ActorRef> {};

#include <actorrt/detail/pop_macros.hpp>
