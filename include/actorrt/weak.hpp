// References that keep nothing alive.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/ref.hpp>

#include <cstddef>
#include <type_traits>
#include <utility>

namespace actorrt {

namespace detail {

class WeakHandle {
public:
    WeakHandle() noexcept = default;
    explicit WeakHandle(actorrt_ref* target) noexcept {
        if (target)
            actorrt_weak_create(target, _weak.out());
    }

    /// Empty if the target is gone.
    Handle<actorrt_ref> upgrade() const noexcept {
        Handle<actorrt_ref> strong;
        if (_weak.get())
            actorrt_weak_upgrade(_weak.get(), strong.out());
        return strong;
    }

private:
    Handle<actorrt_weak> _weak;
};

} // namespace detail

/// Refers to an actor of class T, and does not keep it alive. Weak<ActorRef> and Weak<Ref<T>> do
/// the same for any reference.
template <class T>
class Weak {
    template <class U>
    using IfDerived = std::enable_if_t<std::is_convertible_v<U*, T*>>;

public:
    /// Refers to nothing.
    Weak() noexcept = default;
    Weak(std::nullptr_t) noexcept {}
    template <class U, class = IfDerived<U>>
    Weak(U* actor) noexcept : _weak(handleOf(actor)), _actor(actor) {}
    template <class U, class = IfDerived<U>>
    Weak(const Retained<U>& actor) noexcept : Weak(actor.get()) {}
    template <class U, class = IfDerived<U>>
    Weak(const Weak<U>& other) noexcept : Weak(other.lock()) {}

    /// The actor, even one that has stopped, or null once its destruction is certain.
    Retained<T> lock() const noexcept {
        detail::Handle<actorrt_ref> strong = _weak.upgrade();
        void* context = nullptr;
        // There is no context if its constructor has thrown.
        if (!strong.get() || actorrt_actor_context(static_cast<actorrt_actor*>(strong.get()),
                                                   ACTORRT_CONTEXT_CPP, &context) != ACTORRT_OK)
            return nullptr;
        strong.detach();
        return Retained<T>::adopt(_actor);
    }

    void reset() noexcept { *this = nullptr; }

private:
    template <class U>
    static actorrt_actor* handleOf(U* actor) noexcept {
        static_assert(std::is_convertible_v<U*, const Actor*>, "actorrt: Weak is for actors");
        return actor ? static_cast<const Actor*>(actor)->actorHandle() : nullptr;
    }

    detail::WeakHandle _weak;
    T* _actor = nullptr;
};

template <>
class Weak<ActorRef> {
public:
    Weak() noexcept = default;
    Weak(const ActorRef& target) noexcept : _weak(target.handle()) {}

    /// It refers to nothing if the target is gone.
    ActorRef lock() const noexcept { return ActorRef(_weak.upgrade()); }
    void reset() noexcept { _weak = {}; }

private:
    detail::WeakHandle _weak;
};

template <class T>
class Weak<Ref<T>> {
public:
    Weak() noexcept = default;
    Weak(const Ref<T>& target) noexcept : _weak(target) {}

    /// It refers to nothing if the target is gone.
    Ref<T> lock() const noexcept { return {detail::Unchecked{}, _weak.lock()}; }
    void reset() noexcept { _weak.reset(); }

private:
    Weak<ActorRef> _weak;
};

template <class T>
Weak(T*) -> Weak<T>;
template <class T>
Weak(Retained<T>) -> Weak<T>;
template <class T>
Weak(Ref<T>) -> Weak<Ref<T>>;
Weak(ActorRef) -> Weak<ActorRef>;

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
