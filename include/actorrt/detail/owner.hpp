// An object that counts its own references, and the calls that keep it alive.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>

#include <type_traits>
#include <utility>

namespace actorrt::detail {

namespace counting {

// These hide our own two, so that only those of the object's namespaces are found.
void retain() = delete;
void release() = delete;

template <class T, class = void>
inline constexpr bool isCounted = false;
template <class T>
inline constexpr bool isCounted<
    T, std::void_t<decltype(retain(std::declval<T*>())), decltype(release(std::declval<T*>()))>> =
    true;

template <class T>
void add(void* object) noexcept {
    if constexpr (isCounted<T>)
        retain(static_cast<T*>(object));
}

template <class T>
void remove(void* object) noexcept {
    if constexpr (isCounted<T>)
        release(static_cast<T*>(object));
}

} // namespace counting

/// Refers to such an object, or to nothing. It holds no reference itself.
struct Owner {
    template <class T>
    static Owner of(T* object) noexcept {
        static_assert(counting::isCounted<T>,
                      "actorrt: a mailbox's owner needs retain(T*) and release(T*), as friends or "
                      "as functions in its own namespace");
        return object ? Owner{object, counting::add<T>, counting::remove<T>} : Owner{};
    }

    void* object = nullptr;
    actorrt_callback retain = nullptr;
    actorrt_callback release = nullptr;
};

/// One reference to the owner of `actor`, if that has one.
class OwnerRef {
public:
    OwnerRef(const Owner& owner, actorrt_actor* actor) noexcept
        : _actor(owner.object ? actor : nullptr) {
        if (_actor)
            owner.retain(owner.object);
    }
    OwnerRef(const OwnerRef&) = delete;
    OwnerRef& operator=(const OwnerRef&) = delete;
    ~OwnerRef() {
        if (_actor)
            actorrt_actor_release_context(_actor);
    }

private:
    /// The owner keeps it alive.
    actorrt_actor* _actor;
};

/// The data of a mailbox's message.
template <class Call>
class OwnedCall {
public:
    template <class... Parts>
    OwnedCall(std::in_place_t tag, const Owner& owner, actorrt_actor* actor, Parts&&... parts)
        : _owner(owner, actor), _call(tag, std::forward<Parts>(parts)...) {}

    decltype(auto) operator()() { return _call(); }

private:
    /// First, so that it outlasts what the call has captured.
    OwnerRef _owner;
    Call _call;
};

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
