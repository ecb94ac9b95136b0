// Intrusive reference counting.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/actor_class.hpp>
#include <actorrt/detail/construction.hpp>
#include <actorrt/detail/deletion.hpp>
#include <actorrt/detail/downcast.hpp>
#include <actorrt/detail/new_expression.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <new>
#include <type_traits>
#include <utility>

namespace actorrt {

class Actor;

namespace detail {
struct RefCounting;
/// For the base of an actor, which looks after its own origin.
struct OfActor {};
} // namespace detail

/// A base class for objects that delete themselves with their last reference. The count starts at
/// 0, so make one with new or makeRetained, and give it to a Retained.
class RefCounted {
public:
    /// For an actor, a delayed call counts as a reference and a queued message does not.
    int refCount() const noexcept {
        if (!_actor)
            return _count.load(std::memory_order_relaxed) % _dyingCount;
        std::size_t count = 0;
        actorrt_handle_reference_count(_actor, &count);
        return static_cast<int>(count);
    }

    // Every form of new, each with the delete that is called if the constructor throws.

    static void*
    operator new(std::size_t size,
                 detail::NewExpression&& it = detail::NewExpression(detail::Caller::get())) {
        return it.own(::operator new(size), size);
    }
    static void*
    operator new(std::size_t size, std::align_val_t alignment,
                 detail::NewExpression&& it = detail::NewExpression(detail::Caller::get())) {
        return it.own(::operator new(size, alignment), size, alignment);
    }
    static void* operator new(
        std::size_t size, const std::nothrow_t& tag,
        detail::NewExpression&& it = detail::NewExpression(detail::Caller::get())) noexcept {
        return it.own(::operator new(size, tag), size);
    }
    static void* operator new(
        std::size_t size, std::align_val_t alignment, const std::nothrow_t& tag,
        detail::NewExpression&& it = detail::NewExpression(detail::Caller::get())) noexcept {
        return it.own(::operator new(size, alignment, tag), size, alignment);
    }
    static void* operator new(
        std::size_t size, void* memory,
        detail::NewExpression&& it = detail::NewExpression(detail::Caller::get())) noexcept {
        return it.borrow(memory, size);
    }

    static void operator delete(void*, detail::NewExpression&& it) noexcept { it.fail(); }
    static void operator delete(void*, std::align_val_t, detail::NewExpression&& it) noexcept {
        it.fail();
    }
    static void operator delete(void*, const std::nothrow_t&, detail::NewExpression&& it) noexcept {
        it.fail();
    }
    static void operator delete(void*, std::align_val_t, const std::nothrow_t&,
                                detail::NewExpression&& it) noexcept {
        it.fail();
    }
    static void operator delete(void*, void*, detail::NewExpression&& it) noexcept { it.fail(); }

    static void operator delete(void* block, std::size_t size) noexcept {
        detail::Deletion::free(block, size);
    }
    static void operator delete(void* block, std::size_t, std::align_val_t alignment) noexcept {
        detail::Deletion::free(block, alignment);
    }

protected:
    RefCounted() noexcept;
    explicit RefCounted(detail::OfActor /*tag*/) noexcept {}
    /// A copy is a new object, with a count of its own.
    RefCounted(const RefCounted& /*other*/) noexcept : RefCounted() {}
    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it assigns nothing
    RefCounted& operator=(const RefCounted& /*other*/) noexcept { return *this; }
    virtual ~RefCounted();

private:
    friend struct detail::RefCounting;
    friend class detail::NewExpression;

    /// Added to the count once it is 0, so that a destructor may retain and release its object.
    static constexpr int _dyingCount = 1 << 30;

    /// An actor is counted by the runtime, together with its messages.
    actorrt_actor* _actor = nullptr;
    mutable std::atomic<int> _count{0};
    /// The low bits of its distance from the start of new's block, which tell it from a member.
    std::uint16_t _offsetInBlock = 0;
    /// Atomic, also so that what a destructor stores here is not optimised away.
    mutable std::atomic<detail::Origin> _refCountedOrigin{detail::Origin::Unmanaged};
};

namespace detail {

// After a constructor has thrown, a reference that it handed out still reads the actor's handle.
#define ACTORRT_NO_VPTR_CHECK __attribute__((no_sanitize("vptr")))

struct RefCounting {
    ACTORRT_NO_VPTR_CHECK static void retain(const RefCounted& object,
                                             bool allocatesItself) noexcept {
        if (object._actor) {
            actorrt_retain(object._actor);
        } else if (object._count.fetch_add(1, std::memory_order_relaxed) == 0) {
            noteFirstReference(object, allocatesItself);
        }
    }

    ACTORRT_NO_VPTR_CHECK static void release(const RefCounted& object) noexcept {
        if (object._actor) {
            actorrt_release(object._actor);
        } else if (object._count.fetch_sub(1, std::memory_order_acq_rel) == 1) {
            object._count.store(RefCounted::_dyingCount, std::memory_order_relaxed);
            dropPlain(const_cast<RefCounted*>(&object));
        }
    }

    ACTORRT_NO_VPTR_CHECK static actorrt_actor* actor(const RefCounted& object) noexcept {
        return object._actor;
    }
    static void setActor(RefCounted& object, actorrt_actor* actor) noexcept {
        object._actor = actor;
    }

    ACTORRT_NO_VPTR_CHECK static Origin origin(const RefCounted& object) noexcept {
        return object._refCountedOrigin.load(std::memory_order_relaxed);
    }
    static void setOrigin(const RefCounted& object, Origin origin) noexcept {
        object._refCountedOrigin.store(origin, std::memory_order_relaxed);
    }

    static void destroy(const RefCounted& object, Origin origin) noexcept {
        if (origin == Origin::Counted) {
            delete &object;
        } else {
            const Deletion deletion(dynamic_cast<const void*>(&object), &object, origin);
            delete &object;
        }
    }

    static std::uint16_t offsetIn(const void* whole, const RefCounted& object) noexcept {
        return static_cast<std::uint16_t>(reinterpret_cast<std::uintptr_t>(&object) -
                                          reinterpret_cast<std::uintptr_t>(whole));
    }

private:
    /// Within its new expression, that takes a reference too: a constructor may hand out `this`.
    static void noteFirstReference(const RefCounted& object, bool allocatesItself) noexcept {
        if (origin(object) == Origin::Destroyed) {
            abortForUseAfterRelease();
        } else if (origin(object) == Origin::Unretained) {
            bool isClaimed = false;
            object._count.fetch_add(1, std::memory_order_relaxed);
            actorrt_construction_claim(&object, nullptr, &isClaimed);
            if (!isClaimed)
                object._count.fetch_sub(1, std::memory_order_relaxed);
            setOrigin(object, isClaimed ? Origin::Counted : Origin::RawPointer);
        } else if (allocatesItself) {
            const_cast<RefCounted&>(object)._offsetInBlock =
                offsetIn(dynamic_cast<const void*>(&object), object);
            setOrigin(object, Origin::Counted);
        }
    }

    /// Destructors nest as C++ expects, until they have used this much of the stack.
    [[gnu::noinline]] static void dropPlain(void* object) noexcept {
        constexpr std::uintptr_t budget = 64 * 1024;
        static thread_local std::uintptr_t top = 0;
        const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
        const std::uintptr_t outer = top;
        top = outer ? outer : here;
        if (top - here < budget) {
            destroyPlain(object);
        } else {
            actorrt_drop_nested(object, destroyPlain);
        }
        top = outer;
    }

    static void destroyPlain(void* data) noexcept {
        const auto& object = *static_cast<const RefCounted*>(data);
        const bool isWhole =
            offsetIn(dynamic_cast<const void*>(&object), object) == object._offsetInBlock;
        destroy(object, isWhole ? origin(object) : Origin::Unmanaged);
    }
};

inline void startFromNew(actorrt_actor* actor, const RefCounted& object) noexcept {
    actorrt_actor_set_class(actor, classOf(object));
    actorrt_construction_start(actor);
}

ACTORRT_NO_VPTR_CHECK inline NewExpression::~NewExpression() {
    const void* claimed = nullptr;
    if (std::exchange(_isBegun, false))
        actorrt_construction_end(_memory, _ticket, &claimed);
    if (!claimed) {
        if (std::exchange(_hasFailed, false))
            _block.free();
        return;
    }
    const auto& object = *static_cast<const RefCounted*>(claimed);
    const bool hasFailed = _hasFailed || RefCounting::origin(object) == Origin::Failed;
    if (!object._actor) {
        if (!hasFailed) {
            RefCounting::release(object);
        } else if (object._count.load(std::memory_order_acquire) == 1) {
            // Otherwise the references that it has handed out go on using the memory.
            _block.free();
        }
        return;
    }
    Handle<actorrt_actor> actor;
    *actor.out() = object._actor;
    if (hasFailed) {
        // Retaining takes over the floating reference, if it is still there.
        const auto floating = Handle<actorrt_actor>::share(actor.get());
        actorrt_actor_abandon(floating.get(), new Block(_block), [](void* remains) {
            static_cast<Block*>(remains)->free();
            delete static_cast<Block*>(remains);
        });
    } else if (dynamic_cast<const void*>(&object) != _block.memory) {
        abortFor("an actor is a member of another object, but it deletes itself. Make the member a "
                 "Retained, and the actor with makeRetained");
    } else {
        Construction::keepIfWanted(actor);
        startFromNew(actor.get(), object);
    }
}

/// Goes through Actor where it can: a porting header's actor has a second RefCounted base.
template <class T>
ACTORRT_NO_VPTR_CHECK const RefCounted& counted(const T* object) noexcept {
    static_assert(std::is_base_of_v<RefCounted, T>, "actorrt: the type is not a RefCounted");
    using Path = std::conditional_t<std::is_convertible_v<const T*, const Actor*>, Actor, T>;
    return *static_cast<const Path*>(object);
}

/// The statement with the new has the pointer only once the constructor has returned.
inline void startIfMadeBy(const RefCounted& object, Caller caller) noexcept {
    actorrt_actor* actor = RefCounting::actor(object);
    if (!actor || RefCounting::origin(object) != Origin::RawPointer)
        return;
    Handle<actorrt_actor> latest;
    const void *address = nullptr, *maker = nullptr;
    actorrt_construction_actor(0, latest.out(), &address, &maker);
    if (latest.get() == actor && caller.follows(*static_cast<const Caller*>(maker), 0))
        startFromNew(actor, object);
}

#undef ACTORRT_NO_VPTR_CHECK

} // namespace detail

inline RefCounted::RefCounted() noexcept {
    const void* memory = nullptr;
    const void* maker = nullptr;
    actorrt_construction_find(this, &memory, &maker);
    if (memory) {
        _offsetInBlock = detail::RefCounting::offsetIn(memory, *this);
        detail::RefCounting::setOrigin(*this, detail::Origin::Unretained);
    }
}

inline RefCounted::~RefCounted() {
    if (detail::RefCounting::origin(*this) == detail::Origin::Destroyed)
        detail::abortForUseAfterRelease();
    if (_count.load(std::memory_order_relaxed) % _dyingCount == 0)
        return;
    if (std::uncaught_exceptions() == 0) {
        detail::abortFor(
            "a RefCounted was destroyed while it had references. It deletes itself, so "
            "it cannot be deleted, on the stack, static, a member, or owned by a "
            "unique_ptr or a shared_ptr");
    }
    detail::RefCounting::setOrigin(*this, detail::Origin::Failed);
}

/// Adds a reference, unless `object` is null.
template <class T>
T* retain(T* object) noexcept {
    if (object)
        detail::RefCounting::retain(detail::counted(object), detail::allocatesItself<T>);
    return object;
}

/// Gives up a reference, unless `object` is null.
template <class T>
void release(T* object) noexcept {
    if (object)
        detail::RefCounting::release(detail::counted(object));
}

/// Owns one reference to a RefCounted, or nothing. It converts to and from T*.
template <class T>
class Retained {
    template <class U>
    using IfConvertible = std::enable_if_t<std::is_convertible_v<U*, T*>>;

public:
    Retained() noexcept = default;
    Retained(T* object, detail::Caller caller = detail::Caller::get()) noexcept
        : _object(actorrt::retain(object)) {
        if (object)
            detail::startIfMadeBy(detail::counted(object), caller);
    }
    /// Sees a derived class's own operator new.
    template <class U, class = IfConvertible<U>,
              class = std::enable_if_t<!std::is_same_v<U, T> && detail::allocatesItself<U>>>
    Retained(U* object) noexcept : _object(object) {
        if (object)
            detail::RefCounting::retain(detail::counted(_object), true);
    }
    Retained(const Retained& other) noexcept : _object(actorrt::retain(other._object)) {}
    Retained(Retained&& other) noexcept : _object(other.detach()) {}
    template <class U, class = IfConvertible<U>>
    Retained(const Retained<U>& other) noexcept : _object(actorrt::retain<T>(other.get())) {}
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
/// and nothing leaks if that throws.
template <class T, class... Args>
Retained<T> makeRetained(Args&&... args) {
    if constexpr (!std::is_convertible_v<T*, const Actor*>) {
        return new T(std::forward<Args>(args)...);
    } else {
        detail::Construction construction(detail::Storage::of<T>(), detail::classOf<T>());
        try {
            T* actor = ::new (construction.memory()) T(std::forward<Args>(args)...);
            detail::Downcast::noteClass(*actor);
            construction.finish();
            return Retained<T>::adopt(actor);
        } catch (...) {
            construction.fail();
            throw;
        }
    }
}

} // namespace actorrt

template <class T>
struct std::hash<actorrt::Retained<T>> : std::hash<T*> {};

#include <actorrt/detail/pop_macros.hpp>
