// A method or a lambda together with its own copy of its arguments: the data of a message.
#pragma once

#include <actorrt/detail/exceptions.hpp>
#include <actorrt/detail/signature.hpp>
#include <actorrt/error.hpp>

#include <atomic>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

namespace actorrt {
class Actor;
template <class T>
class Retained;
} // namespace actorrt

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

template <class T>
std::true_type isRetained(const Retained<T>*);
std::false_type isRetained(...);

/// Whether the message keeps the argument itself: a std::ref for a reference parameter, which is
/// how a caller asks to share, or a Retained for a pointer, which would dangle without it.
template <class Param, class Arg>
inline constexpr bool isShared =
    (std::is_lvalue_reference_v<Param> && isReferenceWrapper<std::decay_t<Arg>> &&
     !isReferenceWrapper<std::decay_t<Param>>) ||
    (std::is_pointer_v<Param> && decltype(isRetained(std::declval<std::decay_t<Arg>*>()))::value);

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

/// The part of `actor` that has the methods of Class. The compiler cannot check that there is one,
/// since enqueue does not know the actor's own class.
template <class Class, class AnActor>
Class& receiver(AnActor& actor) {
    // One derived class is remembered, so that a base's methods rarely need the slow cast.
    static std::atomic<const std::type_info*> knownDerived{nullptr};
    const std::type_info* actual = &typeid(actor);
    if constexpr (isPlainActorClass<Class>) {
        if (actual == &typeid(Class) || actual == knownDerived.load(std::memory_order_relaxed)) {
            return static_cast<Class&>(actor);
        }
    }
    auto* part = dynamic_cast<Class*>(&actor);
    if (!part) {
        throw Error(Status::InvalidArgument, "a method of " + nameOf(&typeid(Class)) +
                                                 " was sent to an actor of class " +
                                                 nameOf(actual));
    }
    if (!knownDerived.load(std::memory_order_relaxed)) {
        knownDerived.store(actual, std::memory_order_relaxed);
    }
    return *part;
}

/// Calls a method of `actor`, or any other callable.
template <class F, class... Args>
decltype(auto) invokeOn([[maybe_unused]] Actor& actor, F& function, Args&&... args) {
    if constexpr (std::is_member_function_pointer_v<F>) {
        return (receiver<typename Signature<F>::Class>(actor).*
                function)(std::forward<Args>(args)...);
    } else {
        return function(std::forward<Args>(args)...);
    }
}

template <bool repeats, class F, class... Arguments>
class Call : Arguments... {
public:
    template <class Function, class... Args>
    Call(std::in_place_t /*tag*/, Function&& function, Args&&... args)
        : Arguments(std::in_place, std::forward<Args>(args))...,
          _function(std::forward<Function>(function)) {}

    decltype(auto) operator()(Actor& actor) {
        return invokeOn(actor, _function, Arguments::template pass<repeats>()...);
    }

    /// For a task, which has no actor.
    decltype(auto) operator()() { return _function(Arguments::template pass<repeats>()...); }

private:
    F _function;
};

/// Stands in for a Call that has been refused, so that its static_assert is the only error.
struct BadCall {
    template <class... Anything>
    explicit BadCall(Anything&&... /*anything*/) {}
    void operator()(Actor& /*actor*/) {}
    void operator()() {}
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
        static_assert(typesMatch,
                      "actorrt: an argument does not convert to its parameter's type "
                      "(what cannot be copied needs std::move, std::ref or a Retained)");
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
