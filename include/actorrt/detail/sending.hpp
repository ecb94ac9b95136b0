// Sending, for Actor and for those that send on its behalf.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/call.hpp>
#include <actorrt/detail/message.hpp>
#include <actorrt/future.hpp>
#include <actorrt/timer.hpp>

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

template <class Call>
using ResultOf = decltype(std::declval<Call&>()(std::declval<Actor&>()));

/// A call that returns a future is done when that is. Any other result matters only to an ask.
template <class Call, bool isAsk = false>
void runCall(void* data, void* actor) noexcept {
    failCallOnException([&] {
        const auto call = [&]() -> decltype(auto) {
            return (*static_cast<Call*>(data))(*static_cast<Actor*>(actor));
        };
        if constexpr (isAsk || isFuture<ResultOf<Call>>) {
            passResult(call, actorrt_call_return, actorrt_call_return_future);
        } else {
            static_cast<void>(call());
        }
    });
}

/// One message's receiver and manner. `site` may be null.
struct Sender {
    actorrt_actor* actor;
    actorrt_delivery delivery;
    const actorrt_site* site = nullptr;

    template <class F, class... Args>
    Status tell(F&& function, Args&&... args) const {
        const auto commit = [](actorrt_message* it) { return actorrt_message_commit(it); };
        return static_cast<Status>(send<CallFor<false, F, Args...>, false>(
            commit, std::forward<F>(function), std::forward<Args>(args)...));
    }

    template <class F, class... Args>
    auto ask(F&& function, Args&&... args) const {
        using Call = CallFor<false, F, Args...>;
        using T = AnswerOf<ResultOf<Call>>;
        requireOwnedResult<T, Call::ownsData>();
        Handle<actorrt_future> future;
        const auto commit = [&](actorrt_message* it) {
            return actorrt_message_commit_ask(it, future.out());
        };
        const actorrt_status status =
            send<Call, true>(commit, std::forward<F>(function), std::forward<Args>(args)...);
        return sentOrRefused<T>(status, std::move(future));
    }

    template <class F, class... Args>
    Future<void> tellAsync(F&& function, Args&&... args) const {
        Handle<actorrt_future> sent;
        const auto commit = [&](actorrt_message* it) {
            return actorrt_message_commit_async(it, sent.out());
        };
        const actorrt_status status = send<CallFor<false, F, Args...>, false>(
            commit, std::forward<F>(function), std::forward<Args>(args)...);
        return sentOrRefused<void>(status, std::move(sent));
    }

    template <bool repeats, class F, class... Args>
    Timer later(Duration time, F&& function, Args&&... args) const {
        Handle<actorrt_timer> timer;
        const auto commit = [&](actorrt_message* message) {
            const auto set = repeats ? actorrt_message_commit_every : actorrt_message_commit_after;
            return set(message, time.nanoseconds(), timer.out());
        };
        const actorrt_status status = send<CallFor<repeats, F, Args...>, false>(
            commit, std::forward<F>(function), std::forward<Args>(args)...);
        // An actor that renews its timer while it stops has done nothing wrong.
        if (status != ACTORRT_CLOSED)
            check(status);
        return Timer(std::move(timer));
    }

private:
    /// Builds the call in a message, and passes that to `commit`.
    template <class Call, bool isAsk, class Commit, class... Parts>
    actorrt_status send(Commit commit, Parts&&... parts) const {
        Reserved reserved;
        const actorrt_status status =
            actorrt_actor_reserve(actor, delivery, &messageType<Call, runCall<Call, isAsk>>, site,
                                  &reserved.message, &reserved.data);
        if (status != ACTORRT_OK)
            return status;
        return commit(reserved.build<Call>(std::in_place, std::forward<Parts>(parts)...));
    }
};

/// A function object that runs `function` as a reply to `actor`, which it keeps alive.
template <bool isAsk, class F>
auto forwardTo(actorrt_actor* actor, actorrt_site site, F function) {
    return [actor = Handle<actorrt_actor>::share(actor), site, function](auto&&... args) {
        const Sender sender{actor.get(), ACTORRT_DELIVER_REPLY, &site};
        if constexpr (isAsk) {
            return sender.ask(function, std::forward<decltype(args)>(args)...);
        } else {
            sender.tell(function, std::forward<decltype(args)>(args)...);
        }
    };
}

template <bool isAsk, class F, class... Params>
auto typedCallback(actorrt_actor* actor, actorrt_site site, F function,
                   List<Params...> /*params*/) {
    auto forwarder = [&] {
        if constexpr (std::is_member_function_pointer_v<F>) {
            return forwardTo<isAsk>(actor, site, function);
        } else {
            // Shared, so that every call sees one state, and so that it may be move-only.
            return forwardTo<isAsk>(
                actor, site, [shared = std::make_shared<F>(std::move(function))](Params... args) {
                    return (*shared)(std::forward<Params>(args)...);
                });
        }
    }();
    using Result = std::invoke_result_t<decltype(forwarder), Params...>;
    return std::function<Result(Params...)>(std::move(forwarder));
}

/// A std::function if the parameters of `function` can be known, and otherwise a generic lambda.
template <bool isAsk, class F>
auto callback(actorrt_actor* actor, actorrt_site site, F function) {
    using Params = typename Signature<F>::Params;
    if constexpr (std::is_void_v<Params>) {
        return forwardTo<isAsk>(
            actor, site, [shared = std::make_shared<F>(std::move(function))](auto&&... args) {
                return (*shared)(std::forward<decltype(args)>(args)...);
            });
    } else {
        return typedCallback<isAsk>(actor, site, std::move(function), Params{});
    }
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
