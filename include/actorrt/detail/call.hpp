// A method or a lambda together with its own copy of its arguments: the data of a message.
#pragma once

#include <actorrt/detail/signature.hpp>
#include <actorrt/error.hpp>

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace actorrt {
class Actor;
}

namespace actorrt::detail {

/// What a message keeps for a parameter: a value of that type, which depends on no caller's data.
template <class Value>
struct Keep {
    using type = Value;
};
/// A view would dangle, so the text is copied.
template <class Char, class Traits>
struct Keep<std::basic_string_view<Char, Traits>> {
    using type = std::basic_string<Char, Traits>;
};

template <class T>
inline constexpr bool isReferenceWrapper = false;
template <class T>
inline constexpr bool isReferenceWrapper<std::reference_wrapper<T>> = true;

/// std::ref is how a caller asks for a reference parameter to be shared, not copied.
template <class Param, class Arg>
inline constexpr bool isShared =
    std::is_lvalue_reference_v<Param> && isReferenceWrapper<std::decay_t<Arg>> &&
    !isReferenceWrapper<std::decay_t<Param>>;

template <class Param, class Arg>
inline constexpr bool fits =
    std::is_convertible_v<Arg,
                          std::conditional_t<isShared<Param, Arg>, Param, std::decay_t<Param>>>;

template <std::size_t index, class Param, class Kept>
struct Argument {
    template <class Arg>
    Argument(std::in_place_t /*tag*/, Arg&& argument)
        : value(convert(std::forward<Arg>(argument))) {}

    template <class Arg>
    static Kept convert(Arg&& argument) {
        using Value = std::conditional_t<isShared<Param, Arg>, Kept, std::decay_t<Param>>;
        if constexpr (std::is_same_v<std::decay_t<Arg>, Kept>) {
            return std::forward<Arg>(argument);
        } else {
            return static_cast<Kept>(static_cast<Value>(std::forward<Arg>(argument)));
        }
    }

    /// Moves the value out, unless the call will run again.
    template <bool repeats>
    decltype(auto) pass() {
        if constexpr (std::is_lvalue_reference_v<Param> ||
                      (repeats && !std::is_reference_v<Param>)) {
            return (value);
        } else if constexpr (!repeats) {
            return std::move(value);
        } else {
            return Kept(value);
        }
    }

    Kept value;
};

template <class Class, class = void>
inline constexpr bool isPlainActorClass = false;
template <class Class>
inline constexpr bool
    isPlainActorClass<Class, std::void_t<decltype(static_cast<Class*>(std::declval<Actor*>()))>> =
        true;

/// The part of `actor` that has the methods of Class.
template <class Class, class AnActor>
Class& receiver(AnActor& actor) {
    if constexpr (isPlainActorClass<Class>) {
        return static_cast<Class&>(actor);
    } else {
        // A mix-in beside Actor, or a class that inherits it virtually.
        if (auto* part = dynamic_cast<Class*>(&actor))
            return *part;
        throw Error(Status::InvalidArgument, "the method is of a class that the actor is not");
    }
}

template <bool repeats, class F, class... Arguments>
class Call : Arguments... {
public:
    template <class Function, class... Args>
    Call(std::in_place_t /*tag*/, Function&& function, Args&&... args)
        : Arguments(std::in_place, std::forward<Args>(args))...,
          _function(std::forward<Function>(function)) {}

    decltype(auto) operator()([[maybe_unused]] Actor& actor) {
        if constexpr (std::is_member_function_pointer_v<F>) {
            auto& self = receiver<typename Signature<F>::Class>(actor);
            return (self.*_function)(Arguments::template pass<repeats>()...);
        } else {
            return _function(Arguments::template pass<repeats>()...);
        }
    }

private:
    F _function;
};

/// Stands in for a Call that has been refused, so that its static_assert is the only error.
struct BadCall {
    template <class... Anything>
    explicit BadCall(Anything&&... /*anything*/) {}
    void operator()(Actor& /*actor*/) {}
};

template <class T>
struct Identity {
    using type = T;
};

template <bool repeats, class F, class... Params, class... Args, std::size_t... indices>
auto chooseCall(List<Params...> /*params*/, List<Args...> /*args*/,
                std::index_sequence<indices...> /*indices*/) {
    constexpr bool countsMatch = sizeof...(Params) == sizeof...(Args);
    static_assert(countsMatch, "actorrt: the number of arguments differs from the method's");
    if constexpr (!countsMatch) {
        return Identity<BadCall>{};
    } else {
        constexpr bool typesMatch = (fits<Params, Args> && ...);
        static_assert(typesMatch, "actorrt: an argument does not convert to its parameter's type "
                                  "(pass a move-only one with std::move)");
        constexpr bool canRepeat =
            !repeats || ((std::is_lvalue_reference_v<Params> ||
                          std::is_copy_constructible_v<std::decay_t<Params>>) &&
                         ...);
        static_assert(canRepeat, "actorrt: a repeating call must take a move-only argument by "
                                 "reference");
        constexpr bool isCallable =
            std::is_member_function_pointer_v<F> || std::is_invocable_v<F&, Params...>;
        static_assert(isCallable, "actorrt: expected a method, or something that can be called "
                                  "with these arguments");
        if constexpr (typesMatch && canRepeat && isCallable) {
            return Identity<
                Call<repeats, F,
                     Argument<indices, Params,
                              std::conditional_t<isShared<Params, Args>, std::decay_t<Args>,
                                                 typename Keep<std::decay_t<Params>>::type>>...>>{};
        } else {
            return Identity<BadCall>{};
        }
    }
}

/// The Call that holds F, with Args converted to its parameters' types.
template <bool repeats, class F, class... Args>
using CallFor = typename decltype(chooseCall<repeats, std::decay_t<F>>(
    ParamsOf<std::decay_t<F>, Args...>{}, List<Args...>{},
    std::index_sequence_for<Args...>{}))::type;

} // namespace actorrt::detail
