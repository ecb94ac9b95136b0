// A method that is called by name, with Values for its arguments and its result.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/call.hpp>
#include <actorrt/future.hpp>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

[[noreturn]] inline void throwWrongCount(const char* name, std::size_t expected,
                                         std::size_t count) {
    throw Error(Status::InvalidArgument, '"' + std::string(name) + "\": expected " +
                                             std::to_string(expected) + " argument(s), got " +
                                             std::to_string(count));
}

[[noreturn]] inline void throwWrongArgument(const char* name, std::size_t index,
                                            const Error& error) {
    throw Error(error.status(), '"' + std::string(name) + "\", argument " +
                                    std::to_string(index + 1) + ": " + error.what());
}

template <class F, class Params = typename Signature<F>::Params>
struct Exposed {
    static_assert(!std::is_void_v<Params>,
                  "actorrt: expose needs a method, or a lambda whose parameters are not auto");
};

template <class F, class... Params>
struct Exposed<F, List<Params...>> {
    static_assert((convertsFromValue<std::decay_t<Params>> && ...),
                  "actorrt: a parameter of an exposed method cannot be made from a Value");

    static void expose(actorrt_actor* actor, const char* name, F function) {
        check(actorrt_actor_expose_items(actor, name, run, new F(std::move(function)),
                                         deleteContext<F>));
    }

    static void run(void* data, void* actor, const char* name, actorrt_value* const* items,
                    std::size_t count) noexcept {
        failCallOnException([&] {
            Holder arguments;
            try {
                convert(arguments, name, items, count, std::index_sequence_for<Params...>{});
            } catch (const Error&) {
                actorrt_call_refuse(currentError().get());
                return;
            }
            call(*static_cast<F*>(data), *static_cast<Actor*>(actor), arguments);
        });
    }

private:
    using Arguments = std::tuple<std::decay_t<Params>...>;
    using Result = std::decay_t<decltype(invokeOn(std::declval<Actor&>(), std::declval<F&>(),
                                                  std::declval<Params>()...))>;
    /// A coroutine may refer to its arguments after it has suspended.
    using Holder =
        std::conditional_t<isFuture<Result>, std::unique_ptr<Arguments>, std::optional<Arguments>>;

    template <std::size_t... indices>
    static void convert(Holder& holder, const char* name,
                        [[maybe_unused]] actorrt_value* const* items, std::size_t count,
                        std::index_sequence<indices...> /*indices*/) {
        if (count != sizeof...(Params))
            throwWrongCount(name, sizeof...(Params), count);
        // Braces, so that the first bad argument is the one reported.
        Arguments arguments{argument<std::decay_t<Params>>(name, items[indices], indices)...};
        if constexpr (isFuture<Result>) {
            holder = std::make_unique<Arguments>(std::move(arguments));
        } else {
            holder.emplace(std::move(arguments));
        }
    }

    template <class T>
    static T argument(const char* name, actorrt_value* item, std::size_t index) try {
        return BorrowedValue(item).as<T>();
    } catch (const Error& error) {
        throwWrongArgument(name, index, error);
    }

    static void call(F& function, Actor& actor, Holder& owned) {
        // NOLINTNEXTLINE(bugprone-unchecked-optional-access): convert has filled it
        const auto invoke = [&, &arguments = *owned]() -> decltype(auto) {
            return std::apply(
                [&](auto&... each) -> decltype(auto) {
                    return invokeOn(actor, function, static_cast<Params&&>(each)...);
                },
                arguments);
        };
        using T = AnswerOf<Result>;
        static_assert(std::is_void_v<T> || convertsToValue<T>,
                      "actorrt: the result of an exposed method does not convert to a Value");
        if constexpr (std::is_void_v<Result>) {
            invoke();
        } else if constexpr (!isFuture<Result>) {
            actorrt_call_return(Value(invoke()).handle());
        } else {
            requireOwnedResult<T, (sizeof...(Params) > 0)>();
            actorrt_call_attach(owned.release(), deleteContext<Arguments>);
            check(actorrt_call_return_future(asValueFuture(invoke()).handle()));
        }
    }

    template <class T>
    static auto asValueFuture(Future<T> future) {
        if constexpr (std::is_void_v<T> || isEncodedAsIs<T> ||
                      (isEncodedAsInt<T> && std::is_signed_v<T>)) {
            return future;
        } else {
            std::size_t references = 0;
            actorrt_handle_reference_count(future.handle(), &references);
            return future.then([future, isOurs = references == 1](Future<T> outcome) {
                // It is not ready if the call was cancelled, or the actor stops.
                if (isOurs)
                    future.cancel();
                return Value(std::move(outcome).get());
            });
        }
    }
};

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
