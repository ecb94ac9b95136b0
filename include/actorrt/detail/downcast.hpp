// From an actor to its own class, with or without RTTI.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/type_name.hpp>
#include <actorrt/error.hpp>

#include <atomic>
#include <cstddef>
#include <optional>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace actorrt {
class Actor;
}

namespace actorrt::detail {

/// Throws the object as a pointer to its own class. A catch converts that as a dynamic_cast would,
/// and needs no RTTI.
using ThrowSelf = void (*)(void* whole);

template <class T>
[[noreturn]] void throwSelf(void* whole) {
    throw static_cast<T*>(whole); // NOLINT(bugprone-std-exception-baseclass)
}

template <class Class, class = void>
inline constexpr bool isPlainActorClass = false;
template <class Class>
inline constexpr bool
    isPlainActorClass<Class, std::void_t<decltype(static_cast<Class*>(std::declval<Actor*>()))>> =
        true;

/// `AnActor` is Actor, which is not complete here.
struct Downcast {
    template <class T, class AnActor = Actor>
    static void noteClass(const T& actor) noexcept {
        static_cast<const AnActor&>(actor)._throwSelf = throwSelf<T>;
    }

    /// For the LiteCore header, whose actors are mostly made with new.
    template <class AnActor>
    static void notePorted(AnActor& actor) noexcept {
        actor._isPorted = true;
    }
    template <class AnActor>
    static bool isPorted(const AnActor& actor) noexcept {
        return actor._isPorted;
    }

#ifdef __cpp_rtti
    template <class AnActor>
    static std::string className(AnActor& actor) {
        return nameOf(&typeid(actor));
    }

    /// Like dynamic_cast: null if `actor` is not a Class.
    template <class Class, class AnActor>
    static Class* to(AnActor& actor) {
        if constexpr (isPlainActorClass<Class>) {
            if (isSurely<Class>(actor))
                return static_cast<Class*>(&actor);
        }
        auto* part = dynamic_cast<Class*>(&actor);
        if (part && !knownDerived<Class>.load(std::memory_order_relaxed))
            knownDerived<Class>.store(&typeid(actor), std::memory_order_relaxed);
        return part;
    }

    /// One derived class is remembered, so that a base's methods rarely need the slow cast.
    template <class Class>
    static inline std::atomic<const std::type_info*> knownDerived{nullptr};

    /// Whether `actor` is to be taken for a Class with no further look.
    template <class Class, class AnActor>
    static bool isSurely(AnActor& actor) noexcept {
        const std::type_info* actual = &typeid(actor);
        return actual == &typeid(Class) ||
               actual == knownDerived<Class>.load(std::memory_order_relaxed);
    }

    template <class AnActor>
    static constexpr bool isKnown(AnActor& /*actor*/) noexcept {
        return true;
    }
#else
    template <class AnActor>
    static std::string className(AnActor& actor) {
        try {
            if (isKnown(actor))
                actor._throwSelf(dynamic_cast<void*>(&actor));
        } catch (...) {
            const std::string pointer = nameOf(abi::__cxa_current_exception_type());
            return pointer.substr(0, pointer.size() - 1);
        }
        return "unknown";
    }

    template <class Class, class AnActor>
    static Class* to(AnActor& actor) {
        if constexpr (std::is_convertible_v<AnActor*, Class*>) {
            return &actor;
        } else {
            if (!isKnown(actor)) {
                throw Error(
                    Status::InvalidArgument,
                    "without RTTI, only an actor that makeRetained has made can be cast to " +
                        nameOf<Class>());
            }
            auto* whole = static_cast<char*>(dynamic_cast<void*>(&actor));
            const auto offset = offsetOf<std::remove_cv_t<Class>>(actor._throwSelf, whole);
            return offset ? reinterpret_cast<Class*>(whole + *offset) : nullptr;
        }
    }

    template <class Class, class AnActor>
    static bool isSurely(AnActor& actor) noexcept {
        return !isKnown(actor);
    }

    /// Whether makeRetained has recorded the actor's class. A plain new cannot.
    template <class AnActor>
    static bool isKnown(AnActor& actor) noexcept {
        return actor._throwSelf != nullptr;
    }

private:
    /// A throw is slow, so each answer is kept.
    template <class Class>
    static std::optional<std::ptrdiff_t> offsetOf(ThrowSelf thrower, char* whole) {
        struct Known {
            ThrowSelf thrower;
            std::optional<std::ptrdiff_t> offset;
            const Known* next;
        };
        static std::atomic<const Known*> all{nullptr};
        for (const Known* it = all.load(std::memory_order_acquire); it; it = it->next) {
            if (it->thrower == thrower)
                return it->offset;
        }
        auto* known = new Known{thrower, std::nullopt, nullptr};
        try {
            thrower(whole);
        } catch (Class* part) {
            known->offset = reinterpret_cast<char*>(part) - whole;
        } catch (...) {
        }
        while (!all.compare_exchange_weak(known->next, known, std::memory_order_acq_rel)) {
        }
        return known->offset;
    }
#endif
};

template <class Class, class AnActor>
[[gnu::noinline]] Class& findReceiver(AnActor& actor) {
    if (auto* part = Downcast::to<Class>(actor))
        return *part;
    throw Error(Status::InvalidArgument, "a method of " + nameOf<Class>() +
                                             " was sent to an actor of class " +
                                             Downcast::className(actor));
}

/// The part of `actor` that has the methods of Class. The compiler cannot check that there is one,
/// since enqueue does not know the actor's own class.
template <class Class, class AnActor>
inline Class& receiver(AnActor& actor) {
    if constexpr (isPlainActorClass<Class>) {
        if (__builtin_expect(Downcast::isSurely<Class>(actor), true))
            return static_cast<Class&>(actor);
    }
    return findReceiver<Class>(actor);
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
