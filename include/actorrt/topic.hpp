// Publish and subscribe.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor_ref.hpp>
#include <actorrt/detail/exposed.hpp>
#include <actorrt/detail/handler.hpp>
#include <actorrt/detail/publication.hpp>

#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>

namespace actorrt {

/// The means to end a subscription. Dropping it ends nothing.
class Subscription {
public:
    Subscription() noexcept = default;
    explicit Subscription(detail::Handle<actorrt_subscription> handle) noexcept
        : _handle(std::move(handle)) {}

    /// What was published before still arrives. False if it had ended.
    bool cancel() const noexcept {
        bool wasActive = false;
        if (_handle.get())
            actorrt_subscription_cancel(_handle.get(), &wasActive);
        return wasActive;
    }

private:
    detail::Handle<actorrt_subscription> _handle;
};

/// What every Topic has. Copies refer to the same topic.
class TopicBase {
public:
    /// How many subscriptions it has.
    std::size_t subscriberCount() const {
        std::size_t count = 0;
        detail::check(actorrt_topic_subscriber_count(handle(), &count));
        return count;
    }

    /// For the C API. It is borrowed.
    actorrt_topic* handle() const noexcept { return _handle.get(); }

protected:
    TopicBase() { detail::check(actorrt_topic_create(_handle.out())); }
    explicit TopicBase(detail::Handle<actorrt_topic> handle) noexcept
        : _handle(std::move(handle)) {}

    /// `subscribe` is the C function that takes `name` and `run`.
    template <class Subscribe, class Run, class F>
    Subscription subscribeWith(Subscribe subscribe, const ActorRef& actor, const char* name,
                               Run run, F method) const {
        F* shared = detail::sharedCopyOf(method);
        detail::Handle<actorrt_subscription> subscription;
        detail::check(subscribe(handle(), actor.handle(), ACTORRT_CONTEXT_CPP, name, run,
                                static_cast<void*>(shared ? shared : new F(std::move(method))),
                                shared ? nullptr : detail::deleteContext<F>, subscription.out()));
        return Subscription(std::move(subscription));
    }

    auto sending(actorrt_delivery delivery) const {
        return [this, delivery](actorrt_value* const* items, std::size_t count,
                                actorrt_value* const* key = nullptr) {
            return static_cast<Status>(
                actorrt_topic_publish(handle(), delivery, items, count, key));
        };
    }

    auto sendingAsync() const {
        return [this](actorrt_value* const* items, std::size_t count,
                      actorrt_value* const* key = nullptr) {
            return detail::makeFuture<void>(actorrt_topic_publish_async, handle(), items, count,
                                            key);
        };
    }

private:
    detail::Handle<actorrt_topic> _handle;
};

/// Each subscriber gets each publisher's Args in order, as its own messages, from one shared copy.
template <class... Args>
class Topic : public TopicBase {
    using Publication = detail::Publication<std::decay_t<Args>...>;

public:
    Topic() = default;

    /// Has each later publication call `method`, which is a method of `actor` or a lambda. It takes
    /// the arguments by value or by const reference. The subscription ends when `actor` exits, and
    /// does not keep it alive. Through a supervised reference it outlives restarts.
    template <class F>
    Subscription subscribe(const ActorRef& actor, F method) const {
        return subscribeWith(actorrt_topic_subscribe_opaque, actor, Publication::tag,
                             Publication::template run<F>, std::move(method));
    }

    /// A full subscriber holds the publisher back as enqueue does, or drops a message, as its
    /// mailbox says.
    Status publish(std::decay_t<Args>... args) const {
        return Publication::send(handle(), sending(ACTORRT_DELIVER_WAIT), std::move(args)...);
    }

    /// Returns Full, and publishes nothing, if any subscriber would hold the publisher back.
    [[nodiscard]] Status tryPublish(std::decay_t<Args>... args) const {
        return Publication::send(handle(), sending(ACTORRT_DELIVER_TRY), std::move(args)...);
    }

    /// Neither blocks nor mutes. The future is ready when the publication is within every
    /// subscriber's bound.
    Future<void> publishAsync(std::decay_t<Args>... args) const {
        return Publication::send(handle(), sendingAsync(), std::move(args)...);
    }
};

/// A topic that any language can use. A publication has any number of arguments that convert to
/// Value, and they are converted to each subscriber's parameters as for a named call.
template <>
class Topic<Value> : public TopicBase {
public:
    Topic() = default;
    explicit Topic(detail::Handle<actorrt_topic> handle) noexcept : TopicBase(std::move(handle)) {}

    /// Has each later publication call `method`: a method of `actor`, a lambda, or the name under
    /// which an actor of any language has exposed one.
    template <class F>
    Subscription subscribe(const ActorRef& actor, F method) const {
        if constexpr (std::is_convertible_v<F, std::string>) {
            const std::string name = method;
            detail::Handle<actorrt_subscription> subscription;
            detail::check(actorrt_topic_subscribe(handle(), actor.handle(),
                                                  detail::cString(name, "the method's name"),
                                                  subscription.out()));
            return Subscription(std::move(subscription));
        } else {
            return subscribeWith(actorrt_topic_subscribe_typed, actor, "a subscriber",
                                 detail::Exposed<F>::run, std::move(method));
        }
    }

    /// See Topic::publish.
    template <class... Items>
    Status publish(const Items&... items) const {
        return detail::withItems(sending(ACTORRT_DELIVER_WAIT), items...);
    }

    /// See Topic::tryPublish.
    template <class... Items>
    [[nodiscard]] Status tryPublish(const Items&... items) const {
        return detail::withItems(sending(ACTORRT_DELIVER_TRY), items...);
    }

    /// See Topic::publishAsync.
    template <class... Items>
    Future<void> publishAsync(const Items&... items) const {
        return detail::withItems(sendingAsync(), items...);
    }
};

/// The topic that has `name` in the whole process, and in every language. It is made on first use.
inline Topic<Value> topic(const std::string& name) {
    detail::Handle<actorrt_topic> found;
    detail::check(actorrt_topic_lookup(detail::cString(name, "the name"), found.out()));
    return Topic<Value>(std::move(found));
}

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
