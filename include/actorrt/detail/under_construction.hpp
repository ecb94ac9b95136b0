// Which actor runs the continuation of a `then` or a co_await, while one is being constructed.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/construction.hpp>
#include <actorrt/detail/new_expression.hpp>
#include <actorrt/detail/type_name.hpp>
#include <actorrt/ref_counted.hpp>

#include <cstddef>
#include <string>
#include <string_view>
#include <typeinfo>

namespace actorrt::detail {

/// An actor that new is making in the running call. Its constructor may have returned.
struct UnstartedActor {
    /// A `depth` of 0 is the newest. Past the oldest, the result converts to false.
    explicit UnstartedActor(std::size_t depth) noexcept {
        const void* noted = nullptr;
        actorrt_construction_actor(depth, actor.out(), &object, &noted);
        maker = static_cast<const Caller*>(noted);
    }

    explicit operator bool() const noexcept { return object != nullptr; }

    static std::size_t count() noexcept { return actorrt_construction_count(); }

    /// While a constructor runs, the object has that constructor's class.
    bool isConstructedBy([[maybe_unused]] Caller caller) const {
#ifdef __cpp_rtti
        const RefCounted& counted = *static_cast<const RefCounted*>(object);
        std::string name;
        int depth = 0;
        for (const char letter : nameOf(&typeid(counted))) {
            depth += letter == '<';
            if (depth == 0 && letter == ':') {
                name.clear();
            } else if (depth == 0) {
                name += letter;
            }
            depth -= letter == '>';
        }
        return name == caller.name();
#else
        return false;
#endif
    }

    Handle<actorrt_actor> actor;
    const void* object = nullptr;
    const Caller* maker = nullptr;
};

/// The actor whose constructor `caller` is in, if any.
inline Handle<actorrt_actor> actorUnderConstruction(Caller caller) {
    actorrt_actor* byMakeRetained = Construction::currentActor();
    for (std::size_t depth = 0;; ++depth) {
        UnstartedActor made(depth);
        if (!made)
            return Handle<actorrt_actor>::share(byMakeRetained);
        const Caller& maker = *made.maker;
        if (caller.follows(maker, 0))
            continue;
        if (made.isConstructedBy(caller))
            return std::move(made.actor);
        constexpr int statementLines = 20;
        if (maker.line ? caller.follows(maker, statementLines) : maker.name() == caller.name())
            continue;
        // Either the constructor has called this function, or the rest of the expression has. That
        // matters only if another actor could be meant.
        if (!actorrt_actor_current() && !byMakeRetained && !UnstartedActor(depth + 1))
            return std::move(made.actor);
        const std::string line =
            "then() in " + std::string(caller.name()) + " does not run on the actor that " +
            maker.function +
            " is making with new. To say which is meant, use then(actor, function)";
        actorrt_log_write(ACTORRT_LOG_WARNING, line.c_str());
    }
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
