// Sending, for Actor and for those that send on its behalf.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/call.hpp>
#include <actorrt/detail/message.hpp>
#include <actorrt/detail/site.hpp>
#include <actorrt/future.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

/// While it exists, the calling thread's waits time out together.
class WaitLimit {
public:
    explicit WaitLimit(Duration timeout) noexcept {
        actorrt_thread_limit_waits(timeout.nanoseconds());
    }
    WaitLimit(const WaitLimit&) = delete;
    WaitLimit& operator=(const WaitLimit&) = delete;
    ~WaitLimit() { actorrt_thread_limit_waits(Duration::forever().nanoseconds()); }
};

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

/// Reserves a message for `actor`, and builds a Call in it from a function and its arguments.
/// Without the `inline`, GCC leaves it out of line at -O2, which costs 30 instructions.
template <class Call, actorrt_run run = runCall<Call>, class... Parts>
inline Draft draftCall(actorrt_actor* actor, actorrt_delivery delivery, const actorrt_site& site,
                       Parts&&... parts) {
    Reserved reserved;
    const actorrt_status status = actorrt_actor_reserve(actor, delivery, &messageType<Call, run>,
                                                        &site, &reserved.message, &reserved.data);
    if (status != ACTORRT_OK)
        return {status, nullptr};
    return {status, reserved.build<Call>(std::in_place, std::forward<Parts>(parts)...)};
}

template <class F, class... Args>
inline Status tell(actorrt_actor* actor, actorrt_delivery delivery, const actorrt_site& site,
                   F&& function, Args&&... args) {
    return detail::draftCall<CallFor<false, F, Args...>>(
               actor, delivery, site, std::forward<F>(function), std::forward<Args>(args)...)
        .commit();
}

template <class F, class... Args>
inline auto ask(actorrt_actor* actor, actorrt_delivery delivery, const actorrt_site& site,
                F&& function, Args&&... args) {
    using Call = CallFor<false, F, Args...>;
    using T = AnswerOf<ResultOf<Call>>;
    requireOwnedResult<T, Call::ownsData>();
    const Draft draft = detail::draftCall<Call, runCall<Call, true>>(
        actor, delivery, site, std::forward<F>(function), std::forward<Args>(args)...);
    return draft.commitForFuture<T, actorrt_message_commit_ask>();
}

/// Whether these may be a name and a method, as in LiteCore's overloads. Other text is left to be
/// refused as a method, with a readable error.
template <class... Parts>
inline constexpr bool isNamedForm = false;
template <class Name, class F, class... Args>
inline constexpr bool isNamedForm<Name, F, Args...> =
    std::is_convertible_v<Name, const char*> && !std::is_arithmetic_v<std::decay_t<F>> &&
    !std::is_convertible_v<F, std::string>;

/// Refers to a method or another callable that is sent with Args, and knows where the send is.
///
/// No default argument can follow a deduced parameter pack, so a variadic send cannot take its
/// caller's location itself. The implicit constructor of this parameter takes it instead. That
/// erases the callable's type, as a function_ref does, and an optimiser inlines the indirect call.
template <bool repeats, class... Args>
class MethodRef {
public:
    template <class F, class = std::enable_if_t<!isNamedForm<F, Args...>>>
    MethodRef(F&& function, SourceLocation location = SourceLocation::current()) noexcept
        : _function(
              const_cast<void*>(reinterpret_cast<const volatile void*>(std::addressof(function)))),
          _draft(draftAs<F>), _location(location) {}

    Draft draft(actorrt_actor* actor, actorrt_delivery delivery, Args&&... args) const {
        return _draft(actor, delivery, _function, _location, name, std::forward<Args>(args)...);
    }

    /// What traces show in place of the method's symbol, or null.
    const char* name = nullptr;

private:
    template <class F>
    static Draft draftAs(actorrt_actor* actor, actorrt_delivery delivery, void* erased,
                         SourceLocation location, const char* name, Args&&... args) {
        auto& function = *reinterpret_cast<std::remove_reference_t<F>*>(erased);
        return detail::draftCall<CallFor<repeats, F, Args...>>(
            actor, delivery, detail::siteOf(function, location, name), std::forward<F>(function),
            std::forward<Args>(args)...);
    }

    void* _function;
    Draft (*_draft)(actorrt_actor*, actorrt_delivery, void*, SourceLocation, const char*,
                    Args&&...);
    SourceLocation _location;
};

/// Identity leaves Args to be deduced from the arguments that follow.
template <class... Args>
using Method = MethodRef<false, typename Identity<Args>::type...>;
template <class... Args>
using RepeatingMethod = MethodRef<true, typename Identity<Args>::type...>;

/// The default of an argument of Actor::ask that was left out.
struct Omitted {};

template <class F, class Tuple, std::size_t... indices>
inline auto askWithPrefix(actorrt_actor* actor, const actorrt_site& site, F&& function,
                          [[maybe_unused]] Tuple args,
                          std::index_sequence<indices...> /*indices*/) {
    return detail::ask(actor, ACTORRT_DELIVER_QUEUE, site, std::forward<F>(function),
                       // NOLINTNEXTLINE(bugprone-use-after-move): each takes another element
                       std::get<indices>(std::move(args))...);
}

/// Asks with those of `args` that the caller gave. If any was left out, the last is its location.
template <class F, class... Args>
inline auto askWithoutDefaults(actorrt_actor* actor, F&& function, Args&&... args) {
    constexpr std::size_t given =
        (std::size_t{!std::is_same_v<Args, Omitted> && !std::is_same_v<Args, SourceLocation>} +
         ...);
    auto all = std::forward_as_tuple(std::forward<Args>(args)...);
    auto location = SourceLocation::current(nullptr, 0);
    if constexpr (given < sizeof...(Args))
        location = std::get<sizeof...(Args) - 1>(all);
    return detail::askWithPrefix(actor, detail::siteOf(function, location),
                                 std::forward<F>(function), std::move(all),
                                 std::make_index_sequence<given>{});
}

/// A function object that runs `function` as a reply to `actor`, which it keeps alive.
template <bool isAsk, class F>
auto forwardTo(actorrt_actor* actor, actorrt_site site, F function) {
    return [actor = Handle<actorrt_actor>::share(actor), site, function](auto&&... args) {
        if constexpr (isAsk) {
            return detail::ask(actor.get(), ACTORRT_DELIVER_REPLY, site, function,
                               std::forward<decltype(args)>(args)...);
        } else {
            detail::tell(actor.get(), ACTORRT_DELIVER_REPLY, site, function,
                         std::forward<decltype(args)>(args)...);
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
