// Couchbase LiteCore's actor API. These are real classes, so that they can be forward-declared.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actorrt.hpp>

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>

/// The name and the pointer of a method, for the named form of enqueue.
#define FUNCTION_TO_QUEUE(METHOD) #METHOD, &METHOD

namespace litecore {

using actorrt::makeRetained;
using actorrt::release;
using actorrt::retain;

class RefCounted : public actorrt::RefCounted {
public:
    RefCounted() noexcept = default;

protected:
    explicit RefCounted(actorrt::detail::OfActor tag) noexcept : actorrt::RefCounted(tag) {}
};

template <class T>
class Retained : public actorrt::Retained<T> {
public:
    using actorrt::Retained<T>::Retained;
    Retained() noexcept = default;
    Retained(actorrt::Retained<T> other) noexcept : actorrt::Retained<T>(std::move(other)) {}
};

template <class T>
Retained(T*) -> Retained<T>;

namespace actor {

using delay_t = std::chrono::duration<double>;

/// Both bases count on the one actor, so a reference through either keeps it alive.
class Actor : public actorrt::Actor, public litecore::RefCounted {
public:
    using RefCounted = litecore::RefCounted;

    explicit Actor(const std::string& name = {}, const actorrt::ActorOptions& options = {})
        : actorrt::Actor(name, options), RefCounted(actorrt::detail::OfActor()) {
        actorrt::detail::RefCounting::setActor(static_cast<RefCounted&>(*this), actorHandle());
        actorrt::detail::Downcast::notePorted<actorrt::Actor>(*this);
    }

    static Actor* currentActor() noexcept {
        actorrt::Actor* current = actorrt::Actor::currentActor();
        return current && actorrt::detail::Downcast::isPorted(*current)
                   ? static_cast<Actor*>(current)
                   : nullptr;
    }

    int refCount() const noexcept { return static_cast<const RefCounted*>(this)->refCount(); }

    using actorrt::Actor::asynchronize;

    /// `name` must last as long as the result, as a literal does.
    template <class F>
    auto asynchronize(actorrt::detail::MethodName name, F function) const {
        return actorrt::detail::callback<false>(actorHandle(), name.site, std::move(function));
    }

protected:
    ~Actor() override = default;

    using actorrt::Actor::enqueue;
    using actorrt::Actor::enqueueAfter;

    /// The named form, whose first two arguments FUNCTION_TO_QUEUE gives.
    template <class... Args>
    actorrt::Status enqueue(const char* name, actorrt::detail::Method<Args...> method,
                            Args&&... args) const {
        method.name = name;
        return actorrt::Actor::enqueue(std::move(method), std::forward<Args>(args)...);
    }

    template <class... Args>
    actorrt::Timer enqueueAfter(actorrt::Duration delay, const char* name,
                                actorrt::detail::Method<Args...> method, Args&&... args) const {
        method.name = name;
        return actorrt::Actor::enqueueAfter(delay, std::move(method), std::forward<Args>(args)...);
    }
};

template <class T>
class Batcher : public actorrt::Batcher<T> {
public:
    using actorrt::Batcher<T>::Batcher;

    template <class F>
    Batcher(actorrt::Actor& actor, F&& processor, actorrt::Duration latency = {},
            std::size_t capacity = 0)
        : actorrt::Batcher<T>(&actor, std::forward<F>(processor), latency, capacity) {}
};

} // namespace actor
} // namespace litecore

template <class T>
struct std::hash<litecore::Retained<T>> : std::hash<T*> {};

#include <actorrt/detail/pop_macros.hpp>
