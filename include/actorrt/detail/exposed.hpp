// A method that is called by name, with Values for its arguments and its result.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/call.hpp>
#include <actorrt/future.hpp>

#include <cstddef>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace actorrt::detail {

template <class F, class Params = typename Signature<F>::Params>
struct Exposed {
    static_assert(!std::is_void_v<Params>,
                  "actorrt: expose needs a method, or a lambda whose parameters are not auto");
};

template <class F, class... Params>
struct Exposed<F, List<Params...>> {
    static_assert((convertsFromValue<std::decay_t<Params>> && ...),
                  "actorrt: a parameter of an exposed method cannot be made from a Value");

    static void run(void* data, void* actor, const char* name, actorrt_value* list) noexcept {
        failCallOnException([&] {
            std::unique_ptr<Arguments> arguments;
            try {
                arguments = convert(name, list, std::index_sequence_for<Params...>{});
            } catch (const Error&) {
                actorrt_call_refuse(currentError().get());
                return;
            }
            call(*static_cast<F*>(data), *static_cast<Actor*>(actor), std::move(arguments));
        });
    }

private:
    using Arguments = std::tuple<std::decay_t<Params>...>;

    template <std::size_t... indices>
    static std::unique_ptr<Arguments> convert(const std::string& name, actorrt_value* list,
                                              std::index_sequence<indices...> /*indices*/) {
        const Value given(Handle<actorrt_value>::share(list));
        const auto values = given.isNil() ? std::vector<Value>() : given.as<std::vector<Value>>();
        if (values.size() != sizeof...(Params)) {
            throw Error(Status::InvalidArgument,
                        '"' + name + "\": expected " + std::to_string(sizeof...(Params)) +
                            " argument(s), got " + std::to_string(values.size()));
        }
        // Braces, so that the first bad argument is the one reported.
        return std::unique_ptr<Arguments>(
            new Arguments{argument<std::decay_t<Params>>(name, values, indices)...});
    }

    template <class T>
    static T argument(const std::string& name, const std::vector<Value>& values,
                      std::size_t index) try {
        return values[index].as<T>();
    } catch (const Error& error) {
        throw Error(error.status(),
                    '"' + name + "\", argument " + std::to_string(index + 1) + ": " + error.what());
    }

    static void call(F& function, Actor& actor, std::unique_ptr<Arguments> owned) {
        const auto invoke = [&, &arguments = *owned]() -> decltype(auto) {
            return std::apply(
                [&](auto&... each) -> decltype(auto) {
                    return invokeOn(actor, function, static_cast<Params&&>(each)...);
                },
                arguments);
        };
        using Result = std::decay_t<decltype(invoke())>;
        using T = AnswerOf<Result>;
        static_assert(std::is_void_v<T> || convertsToValue<T>,
                      "actorrt: the result of an exposed method does not convert to a Value");
        if constexpr (std::is_void_v<Result>) {
            invoke();
        } else if constexpr (!isFuture<Result>) {
            actorrt_call_return(Value(invoke()).handle());
        } else {
            requireOwnedResult<T, (sizeof...(Params) > 0)>();
            // A coroutine may refer to its arguments after it has suspended.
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
