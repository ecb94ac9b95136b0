// References to actors of any language.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor.hpp>
#include <actorrt/future.hpp>
#include <actorrt/timer.hpp>
#include <actorrt/value.hpp>

#include <cstddef>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace actorrt {

/// Refers to an actor of any language, a supervised actor, a router or a supervisor, and keeps it
/// alive. Methods are called by name, with arguments that convert to Value.
class ActorRef {
public:
    /// Refers to nothing.
    ActorRef() noexcept = default;
    ActorRef(const Actor* actor) noexcept
        : _handle(detail::Handle<actorrt_ref>::share(actor ? actor->actorHandle() : nullptr)) {}
    template <class T, class = std::enable_if_t<std::is_convertible_v<T*, const Actor*>>>
    ActorRef(const Retained<T>& actor) noexcept : ActorRef(actor.get()) {}
    explicit ActorRef(detail::Handle<actorrt_ref> handle) noexcept : _handle(std::move(handle)) {}

    /// Like enqueue. An unknown method is NotFound. A refusal, or a wrong argument, is logged.
    template <class... Args>
    Status tell(detail::MethodName method, const Args&... args) const {
        return deliver(ACTORRT_DELIVER_WAIT, method, args...);
    }

    /// Returns Full instead of waiting.
    template <class... Args>
    [[nodiscard]] Status tryTell(detail::MethodName method, const Args&... args) const {
        return deliver(ACTORRT_DELIVER_TRY, method, args...);
    }

    /// Like tryEnqueueFor: it blocks for room, and returns Timeout if there is none in time.
    template <class... Args>
    [[nodiscard]] Status tryTellFor(Duration timeout, detail::MethodName method,
                                    const Args&... args) const {
        const detail::WaitLimit limit(timeout);
        return deliver(ACTORRT_DELIVER_WAIT, method, args...);
    }

    /// Like enqueueUrgent: the call goes ahead of the ordinary ones.
    template <class... Args>
    Status tellUrgent(detail::MethodName method, const Args&... args) const {
        return deliver(ACTORRT_DELIVER_URGENT, method, args...);
    }

    /// Neither blocks nor mutes. The future is ready when the call is within the receiver's bound,
    /// and fails if it is refused. Cancelling it takes the call back.
    template <class... Args>
    Future<void> tellAsync(detail::MethodName method, const Args&... args) const {
        const Value list = Value::list(args...);
        actorrt_site_announce(&method.site);
        return detail::makeFuture<void>(actorrt_ref_tell_async, handle(), method.site.method,
                                        list.handle());
    }

    /// Like enqueueAfter. Through a supervised reference, the timer outlives restarts. If it is an
    /// actor that has no such method, this throws NotFound.
    template <class... Args>
    Timer tellAfter(Duration delay, detail::MethodName method, const Args&... args) const {
        return setTimer(actorrt_ref_tell_after, delay, method, Value::list(args...));
    }

    /// Like enqueueEvery.
    template <class... Args>
    Timer tellEvery(Duration period, detail::MethodName method, const Args&... args) const {
        return setTimer(actorrt_ref_tell_every, period, method, Value::list(args...));
    }

    /// It never blocks. The future fails with NotFound for an unknown method, and with
    /// InvalidArgument for wrong arguments.
    template <class... Args>
    Future<Value> ask(detail::MethodName method, const Args&... args) const {
        return askBy(actorrt_ref_ask_items, method, args...);
    }

    /// Like ask, for a call that goes ahead of the ordinary ones.
    template <class... Args>
    Future<Value> askUrgent(detail::MethodName method, const Args&... args) const {
        return askBy(actorrt_ref_ask_urgent, method, args...);
    }

    /// The C++ actor that this stands for now. During a restart it waits for the next. It throws
    /// InvalidArgument if that is not a T.
    template <class T>
    Retained<T> as(Duration timeout = Duration::forever()) const {
        const auto actor = resolve(timeout);
        void* context = nullptr;
        actorrt_actor_context(actor.get(), ACTORRT_CONTEXT_CPP, &context);
        if (auto* typed =
                context ? detail::Downcast::to<T>(*static_cast<Actor*>(context)) : nullptr)
            return typed;
        throw Error(Status::InvalidArgument, "expected an actor of class " + detail::nameOf<T>());
    }

    /// That of its latest actor, or of a router's first worker.
    std::string actorName() const {
        detail::Handle<actorrt_value> name;
        detail::check(actorrt_ref_name(handle(), name.out()));
        return Value(std::move(name)).as<std::string>();
    }

    /// The calls that are queued, delayed, suspended or running, in all the actors behind it.
    std::size_t eventCount() const {
        std::size_t count = 0;
        detail::check(actorrt_ref_event_count(handle(), &count));
        return count;
    }

    explicit operator bool() const noexcept { return handle() != nullptr; }
    friend bool operator==(const ActorRef& a, const ActorRef& b) noexcept {
        return a.handle() == b.handle();
    }
    friend bool operator!=(const ActorRef& a, const ActorRef& b) noexcept { return !(a == b); }

    friend bool operator<(const ActorRef& a, const ActorRef& b) noexcept {
        return std::less<>()(a.handle(), b.handle());
    }

    /// For the C API. It is borrowed.
    actorrt_ref* handle() const noexcept { return _handle.get(); }

    /// For the C API: the one actor that this stands for now.
    detail::Handle<actorrt_actor> resolve(Duration timeout = Duration::forever()) const {
        detail::Handle<actorrt_actor> actor;
        detail::check(actorrt_ref_resolve(handle(), timeout.nanoseconds(), actor.out()));
        return actor;
    }

private:
    template <class... Args>
    Status deliver(actorrt_delivery delivery, const detail::MethodName& method,
                   const Args&... args) const {
        const auto send = [&](actorrt_value* const* items, std::size_t count) {
            actorrt_site_announce(&method.site);
            return actorrt_ref_tell_items(handle(), delivery, method.site.method, items, count);
        };
        return static_cast<Status>(detail::withItems(send, args...));
    }

    template <class... Args>
    Future<Value> askBy(decltype(actorrt_ref_ask_items)* asking, const detail::MethodName& method,
                        const Args&... args) const {
        const auto send = [&](actorrt_value* const* items, std::size_t count) {
            actorrt_site_announce(&method.site);
            return detail::makeFuture<Value>(asking, handle(), method.site.method, items, count);
        };
        return detail::withItems(send, args...);
    }

    Timer setTimer(decltype(actorrt_ref_tell_after)* set, Duration time, detail::MethodName method,
                   const Value& args) const {
        detail::Handle<actorrt_timer> timer;
        actorrt_site_announce(&method.site);
        const auto status =
            set(handle(), time.nanoseconds(), method.site.method, args.handle(), timer.out());
        return detail::timerOf(status, std::move(timer));
    }

    detail::Handle<actorrt_ref> _handle;
};

namespace detail {

/// Calls a factory. It may return a plain pointer from new, to an actor that the messages from its
/// constructor would otherwise free before it has a reference.
template <class F>
ActorRef makeBy(F& factory) {
    std::vector<Handle<actorrt_actor>> made;
    const Construction keeper(made);
    return factory();
}

/// Calls a C function whose last parameter is a new list.
template <class Item, class List, class... Args>
std::vector<Item> listOf(List list, Args... args) {
    Handle<actorrt_value> items;
    check(list(args..., items.out()));
    return Value(std::move(items)).as<std::vector<Item>>();
}

} // namespace detail

/// Leaves `value` for the actor to receive. Until then it takes room in a bounded mailbox.
inline Status send(const ActorRef& actor, const Value& value) {
    return static_cast<Status>(
        actorrt_ref_send(actor.handle(), ACTORRT_DELIVER_WAIT, value.handle()));
}

/// Returns Full instead of waiting.
[[nodiscard]] inline Status trySend(const ActorRef& actor, const Value& value) {
    return static_cast<Status>(
        actorrt_ref_send(actor.handle(), ACTORRT_DELIVER_TRY, value.handle()));
}

/// Gives `actor` a name for the whole process, in place of whatever had it. The name keeps it
/// alive, outlives its restarts, and is freed when it ends.
inline void registerActor(const std::string& name, const ActorRef& actor) {
    detail::check(actorrt_registry_add(name.c_str(), actor.handle()));
}

/// False if no actor had the name.
inline bool unregisterActor(const std::string& name) {
    return actorrt_registry_remove(name.c_str()) == ACTORRT_OK;
}

/// Throws NotFound if no actor has the name.
inline ActorRef lookup(const std::string& name) {
    detail::Handle<actorrt_ref> found;
    detail::check(actorrt_registry_lookup(name.c_str(), found.out()));
    return ActorRef(std::move(found));
}

/// The names that are taken, sorted.
inline std::vector<std::string> registeredNames() {
    return detail::listOf<std::string>(actorrt_registry_names);
}

/// A reference to nothing is nil.
template <class T>
struct ValueConverter<
    T, std::enable_if_t<std::is_convertible_v<T, ActorRef> && !std::is_null_pointer_v<T>>> {
    static Value to(const ActorRef& actor) {
        return actor ? Value::make(actorrt_value_create_handle, actor.handle()) : Value();
    }

    static T from(const Value& value) {
        static_assert(!std::is_pointer_v<T>, "actorrt: take an actor as a Retained or an ActorRef");
        if (value.isNil())
            return T();
        ActorRef actor(detail::Handle<actorrt_ref>::share(value.get<void*>(actorrt_value_get_ref)));
        if constexpr (std::is_base_of_v<ActorRef, T>) {
            return T(std::move(actor));
        } else {
            return actor.as<std::remove_reference_t<decltype(*std::declval<T>())>>();
        }
    }
};

} // namespace actorrt

template <>
struct std::hash<actorrt::ActorRef> {
    std::size_t operator()(const actorrt::ActorRef& actor) const noexcept {
        return std::hash<void*>()(actor.handle());
    }
};

#include <actorrt/detail/pop_macros.hpp>
