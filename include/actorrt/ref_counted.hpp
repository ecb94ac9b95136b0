// Intrusive reference counting.
#pragma once

#include <actorrt/detail/construction.hpp>

#include <atomic>
#include <cstddef>
#include <functional>
#include <type_traits>
#include <utility>

namespace actorrt {

class Actor;

namespace detail {
struct Counting;
}

/// A base class for objects that delete themselves with their last reference. The count starts at
/// 0, so make one with new or makeRetained, and give it to a Retained.
class RefCounted {
public:
    /// For an actor, a delayed call counts as a reference and a queued message does not.
    int refCount() const noexcept {
        if (!_actor)
            return _count.load(std::memory_order_relaxed);
        std::size_t count = 0;
        actorrt_handle_reference_count(_actor, &count);
        return static_cast<int>(count);
    }

protected:
    RefCounted() noexcept = default;
    /// A copy is a new object, with a count of its own.
    RefCounted(const RefCounted& /*other*/) noexcept {}
    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it assigns nothing
    RefCounted& operator=(const RefCounted& /*other*/) noexcept { return *this; }
    virtual ~RefCounted() = default;

private:
    friend struct detail::Counting;

    /// An actor is counted by the runtime, together with its messages.
    actorrt_actor* _actor = nullptr;
    mutable std::atomic<int> _count{0};
};

namespace detail {

// After a constructor has thrown, a reference that it handed out still reads the actor's handle.
#define ACTORRT_READS_REMAINS __attribute__((no_sanitize("vptr")))

struct Counting {
    ACTORRT_READS_REMAINS static void retain(const RefCounted& object) noexcept {
        if (object._actor) {
            actorrt_retain(object._actor);
        } else {
            object._count.fetch_add(1, std::memory_order_relaxed);
        }
    }

    ACTORRT_READS_REMAINS static void release(const RefCounted& object) noexcept {
        if (object._actor) {
            actorrt_release(object._actor);
        } else if (object._count.fetch_sub(1, std::memory_order_acq_rel) == 1) {
            delete &object;
        }
    }

    static actorrt_actor* actor(const RefCounted& object) noexcept { return object._actor; }
    static void setActor(RefCounted& object, actorrt_actor* actor) noexcept {
        object._actor = actor;
    }
};

/// Goes through Actor where it can: a porting header's actor has a second RefCounted base.
template <class T>
ACTORRT_READS_REMAINS const RefCounted& counted(const T* object) noexcept {
    static_assert(std::is_base_of_v<RefCounted, T>, "actorrt: the type is not a RefCounted");
    using Path = std::conditional_t<std::is_convertible_v<const T*, const Actor*>, Actor, T>;
    return *static_cast<const Path*>(object);
}

#undef ACTORRT_READS_REMAINS

} // namespace detail

/// Adds a reference, unless `object` is null.
template <class T>
T* retain(T* object) noexcept {
    if (object)
        detail::Counting::retain(detail::counted(object));
    return object;
}

/// Gives up a reference, unless `object` is null.
template <class T>
void release(T* object) noexcept {
    if (object)
        detail::Counting::release(detail::counted(object));
}

/// Owns one reference to a RefCounted, or nothing. It converts to and from T*.
template <class T>
class Retained {
    template <class U>
    using IfConvertible = std::enable_if_t<std::is_convertible_v<U*, T*>>;

public:
    Retained() noexcept = default;
    Retained(T* object) noexcept : _object(actorrt::retain(object)) {}
    Retained(const Retained& other) noexcept : Retained(other._object) {}
    Retained(Retained&& other) noexcept : _object(other.detach()) {}
    template <class U, class = IfConvertible<U>>
    Retained(const Retained<U>& other) noexcept : Retained(other.get()) {}
    template <class U, class = IfConvertible<U>>
    Retained(Retained<U>&& other) noexcept : _object(other.detach()) {}
    ~Retained() { actorrt::release(_object); }

    Retained& operator=(Retained&& other) noexcept {
        Retained old(std::move(other));
        std::swap(_object, old._object);
        return *this;
    }

    Retained& operator=(const Retained& other) noexcept {
        if (this != &other)
            *this = Retained(other);
        return *this;
    }

    /// Takes over a reference that the caller owns.
    static Retained adopt(T* object) noexcept {
        Retained adopted;
        adopted._object = object;
        return adopted;
    }

    void reset() noexcept { *this = nullptr; }

    /// Leaves the reference to the caller.
    [[nodiscard]] T* detach() noexcept { return std::exchange(_object, nullptr); }

    T* get() const noexcept { return _object; }
    operator T*() const noexcept { return _object; }
    T* operator->() const noexcept { return _object; }
    T& operator*() const noexcept { return *_object; }

private:
    T* _object = nullptr;
};

/// Makes a T. If it is an actor, none of its messages runs before its constructor has returned,
/// and nothing leaks if that throws. A constructor that sends to its actor, sets a timer or hands
/// out `this` needs this instead of a plain new.
template <class T, class... Args>
Retained<T> makeRetained(Args&&... args) {
    if constexpr (!std::is_convertible_v<T*, const Actor*>) {
        return new T(std::forward<Args>(args)...);
    } else {
        detail::Construction construction(detail::Storage::of<T>());
        try {
            T* actor = ::new (construction.memory()) T(std::forward<Args>(args)...);
            return Retained<T>::adopt(
                construction.finish(actor, detail::Counting::actor(detail::counted(actor))));
        } catch (...) {
            construction.fail();
            throw;
        }
    }
}

} // namespace actorrt

template <class T>
struct std::hash<actorrt::Retained<T>> : std::hash<T*> {};
