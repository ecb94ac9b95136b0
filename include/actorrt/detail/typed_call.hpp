// A call of a method, for whichever actor a reference chooses.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor.hpp>
#include <actorrt/detail/call.hpp>
#include <actorrt/detail/message.hpp>
#include <actorrt/detail/routing_key.hpp>
#include <actorrt/detail/sending.hpp>
#include <actorrt/detail/site.hpp>

#include <cstddef>
#include <exception>
#include <new>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

template <class T>
[[gnu::cold]] void refuseClassOf(Actor& actor) noexcept {
    const auto complain = [&] {
        throw Error(Status::InvalidArgument, "a call through a Ref<" + nameOf<T>() +
                                                 "> reached an actor of class " +
                                                 Downcast::className(actor));
    };
    passException(complain, actorrt_call_refuse);
}

/// The runtime has checked the actor's language. Its class can still be wrong, if a factory has
/// made another than it did at first.
template <class T, class Call, bool isAsk>
void runTyped(void* data, void* context) noexcept {
    Actor& actor = *static_cast<Actor*>(context);
    if (Downcast::isSurely<T>(actor) || Downcast::to<T>(actor)) {
        runCall<Call, isAsk>(data, context);
    } else {
        refuseClassOf<T>(actor);
    }
}

template <class T, class F, class = void>
inline constexpr bool isMethodOf = false;
template <class T, class F>
inline constexpr bool isMethodOf<T, F, std::void_t<typename Signature<F>::Class>> =
    std::is_base_of_v<typename Signature<F>::Class, T>;

/// The Call that holds F, which must be a method of T.
template <class T, class F, class... Args>
auto chooseTypedCall() {
    static_assert(isMethodOf<T, F>, "actorrt: a Ref<T> calls a method of T, as in &T::method. To "
                                    "call one by its name, convert the Ref to an ActorRef");
    if constexpr (isMethodOf<T, F>) {
        return Identity<CallFor<false, F, Args...>>{};
    } else {
        return Identity<BadCall>{};
    }
}
template <class T, class F, class... Args>
using TypedCallFor = typename decltype(chooseTypedCall<T, F, Args...>())::type;

template <class... Params, class... Args>
constexpr bool canCopyArguments(List<Params...> /*params*/, List<Args...> /*args*/) {
    return ((isShared<Params, Args> || isCopyable<std::decay_t<Params>>) && ...);
}

enum class Sending { Tell, Ask, Repeat };

/// Refers to a method of T that is sent with Args, and knows where the send is. It erases the
/// method's type, for the reason that MethodRef does.
template <class T, Sending sending, class... Args>
class TypedMethodRef {
public:
    template <class F>
    TypedMethodRef(const F& method, SourceLocation location = SourceLocation::current()) noexcept
        : _method(&method), _site(siteOf(method, location)), _operations(&operationsOf<F>) {}

    /// Gives the call to `send`, and returns that one's status. It throws what an argument's
    /// conversion has, after a call of `onThrow`.
    template <class Send, class OnThrow>
    actorrt_status send(actorrt_ref* target, Send send, OnThrow onThrow, Args&&... args) const {
        std::exception_ptr thrown;
        auto build = [&](void* data) noexcept {
            try {
                _operations->construct(data, _method, std::forward<Args>(args)...);
            } catch (...) {
                thrown = std::current_exception();
            }
            return !thrown;
        };
        const auto callBuild = [](void* state, void* data) noexcept {
            return (*static_cast<decltype(build)*>(state))(data);
        };
        const actorrt_status status =
            describe(keyFor(target, args...), callBuild, static_cast<void*>(&build), nullptr, send);
        if (thrown) {
            onThrow();
            std::rethrow_exception(thrown);
        }
        return status;
    }

    /// Sets a timer, each of whose beats gets a copy of the call.
    actorrt_status repeat(actorrt_ref* target, Duration period, actorrt_timer** timer,
                          Args&&... args) const {
        const std::optional<Value> key = keyFor(target, args...);
        void* model = _operations->newModel(_method, std::forward<Args>(args)...);
        const auto set = [&](const actorrt_typed_call* call) {
            return actorrt_ref_tell_typed_every(target, period.nanoseconds(), call, timer);
        };
        return describe(key, _operations->copyModel, model, _operations->deleteModel, set);
    }

private:
    struct Operations {
        const actorrt_message_type* type;
        std::optional<Value> (*key)(const Args&...);
        void (*construct)(void* data, const void* method, Args&&...);
        /// These are for a repeating call.
        void* (*newModel)(const void* method, Args&&...);
        actorrt_build copyModel;
        actorrt_callback deleteModel;
    };

    template <class F>
    static constexpr Operations makeOperations() {
        using Call = TypedCallFor<T, F, Args...>;
        Operations made{};
        if constexpr (!std::is_same_v<Call, BadCall>) {
            using Params = typename Signature<F>::Params;
            made.type = &messageType<Call, runTyped<T, Call, sending == Sending::Ask>>;
            made.key = [](const Args&... args) { return firstKey(Params{}, args...); };
            if constexpr (sending != Sending::Repeat) {
                made.construct = construct<F, Call>;
            } else if constexpr (canCopyArguments(Params{}, List<Args...>{})) {
                made.newModel = newModel<F, Call>;
                made.copyModel = copyModel<Call>;
                made.deleteModel = deleteContext<Call>;
            } else {
                static_assert(std::is_void_v<Call>, "actorrt: each beat of tellEvery gets a copy "
                                                    "of the arguments, so none can be move-only");
            }
        }
        return made;
    }

    template <class F>
    static constexpr Operations operationsOf = makeOperations<F>();

    template <class F, class Call>
    static void construct(void* data, const void* method, Args&&... args) {
        ::new (data)
            Call(std::in_place, *static_cast<const F*>(method), std::forward<Args>(args)...);
    }

    template <class F, class Call>
    static void* newModel(const void* method, Args&&... args) {
        return new Call(std::in_place, *static_cast<const F*>(method), std::forward<Args>(args)...);
    }

    template <class Call>
    static bool copyModel(void* model, void* data) noexcept {
        bool isCopied = false;
        logExceptions("copying a timer's arguments", [&] {
            ::new (data) Call(*static_cast<const Call*>(model));
            isCopied = true;
        });
        return isCopied;
    }

    std::optional<Value> keyFor(actorrt_ref* target, const Args&... args) const {
        bool isKeyed = false;
        actorrt_ref_is_keyed(target, &isKeyed);
        return isKeyed ? _operations->key(args...) : std::nullopt;
    }

    template <class Send>
    actorrt_status describe(const std::optional<Value>& key, actorrt_build build, void* state,
                            actorrt_callback drop, const Send& send) const {
        actorrt_value* handle = key ? key->handle() : nullptr;
        actorrt_value* const* keyIfAny = key ? &handle : nullptr;
        const actorrt_typed_call call{
            _operations->type, ACTORRT_CONTEXT_CPP, build, state, drop, keyIfAny, &_site};
        return send(&call);
    }

    const void* _method;
    actorrt_site _site;
    const Operations* _operations;
};

/// Identity leaves Args to be deduced from the arguments that follow.
template <class T, class... Args>
using MethodOf = TypedMethodRef<T, Sending::Tell, typename Identity<Args>::type...>;
template <class T, class... Args>
using RepeatingMethodOf = TypedMethodRef<T, Sending::Repeat, typename Identity<Args>::type...>;

/// Gives the call to `send`, a C function that gives a future. A refusal gives one that has failed.
template <class Result, class Method, class... Args>
Future<Result> sendForFuture(decltype(actorrt_ref_ask_typed)* send, actorrt_ref* target,
                             const Method& method, Args&&... args) {
    Handle<actorrt_future> future;
    const auto markAsRead = [&] {
        Handle<actorrt_value> value;
        Handle<actorrt_error> error;
        actorrt_future_outcome(future.get(), value.out(), error.out());
    };
    const actorrt_status status = method.send(
        target, [&](const actorrt_typed_call* call) { return send(target, call, future.out()); },
        markAsRead, std::forward<Args>(args)...);
    return status == ACTORRT_OK ? Future<Result>(std::move(future))
                                : settled<Result>(nullptr, errorOf(status).get());
}

template <class T, class F, class... Args>
auto askTyped(decltype(actorrt_ref_ask_typed)* send, actorrt_ref* target, SourceLocation location,
              const F& method, Args&&... args) {
    using Call = TypedCallFor<T, F, Args...>;
    using Result = AnswerOf<ResultOf<Call>>;
    requireOwnedResult<Result, Call::ownsData>();
    return sendForFuture<Result>(send, target,
                                 TypedMethodRef<T, Sending::Ask, Args...>(method, location),
                                 std::forward<Args>(args)...);
}

template <class T, class F, class Tuple, std::size_t... indices>
auto askTypedWithPrefix(actorrt_ref* target, SourceLocation location, const F& method,
                        [[maybe_unused]] Tuple args, std::index_sequence<indices...> /*indices*/) {
    // NOLINTBEGIN(bugprone-use-after-move): each takes another element
    return askTyped<T>(actorrt_ref_ask_typed, target, location, method,
                       std::get<indices>(std::move(args))...);
    // NOLINTEND(bugprone-use-after-move)
}

/// Asks with those of `args` that the caller gave. If any was left out, the last is its location.
template <class T, class F, class... Args>
auto askTypedWithoutDefaults(actorrt_ref* target, const F& method, Args&&... args) {
    constexpr std::size_t given =
        (std::size_t{!std::is_same_v<Args, Omitted> && !std::is_same_v<Args, SourceLocation>} +
         ...);
    auto all = std::forward_as_tuple(std::forward<Args>(args)...);
    auto location = SourceLocation::current(nullptr, 0);
    if constexpr (given < sizeof...(Args))
        location = std::get<sizeof...(Args) - 1>(all);
    return askTypedWithPrefix<T>(target, location, method, std::move(all),
                                 std::make_index_sequence<given>{});
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
