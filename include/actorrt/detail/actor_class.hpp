// The class under which the metrics count an actor.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>
#include <actorrt/detail/type_name.hpp>

#include <cstddef>
#include <cstdint>
#include <typeinfo>

namespace actorrt::detail {

/// For an actor's class_id. Without the memory for the name, it is that of no class.
template <class Name>
std::uint32_t classNamed(const Name& name) noexcept {
    std::uint32_t id = 0;
    try {
        actorrt_metrics_class(name().c_str(), &id);
    } catch (...) { // NOLINT(bugprone-empty-catch)
    }
    return id;
}

template <class T>
std::uint32_t classOf() noexcept {
    static const std::uint32_t id = classNamed([] { return nameOf<T>(); });
    return id;
}

/// For an actor from new, whose class only its object knows.
template <class Object>
std::uint32_t classOf([[maybe_unused]] const Object& object) noexcept {
#ifdef __cpp_rtti
    struct Known {
        const std::type_info* type;
        std::uint32_t id;
    };
    // A few for each thread, since to demangle a name takes longer than to make an actor.
    constexpr std::size_t slots = 31;
    static thread_local Known known[slots];
    const std::type_info* type = &typeid(object);
    Known& slot = known[reinterpret_cast<std::uintptr_t>(type) % slots];
    if (slot.type != type)
        slot = {type, classNamed([&] { return nameOf(type); })};
    return slot.id;
#else
    return 0;
#endif
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
