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

/// One reference to an owner.
class OwnerRef {
public:
    explicit OwnerRef(const Owner& owner) noexcept
        : _object(owner.object), _release(owner.release) {
        if (_object)
            owner.retain(_object);
    }
    OwnerRef(const OwnerRef&) = delete;
    OwnerRef& operator=(const OwnerRef&) = delete;
    ~OwnerRef() {
        if (_object)
            _release(_object);
    }

private:
    void* _object;
    actorrt_callback _release;
};

/// The data of a mailbox's message.
template <class Call>
class OwnedCall {
public:
    template <class... Parts>
    OwnedCall(std::in_place_t tag, const Owner& owner, Parts&&... parts)
        : _owner(owner), _call(tag, std::forward<Parts>(parts)...) {}

    decltype(auto) operator()() { return _call(); }

private:
    /// First, so that it outlasts what the call has captured.
    OwnerRef _owner;
    Call _call;
};

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
