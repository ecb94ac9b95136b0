// A method or a lambda together with its own copy of its arguments: the data of a message.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/arguments.hpp>
#include <actorrt/detail/downcast.hpp>
#include <actorrt/detail/exceptions.hpp>
#include <actorrt/detail/result.hpp>
#include <actorrt/detail/signature.hpp>
#include <actorrt/error.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace actorrt {
class Actor;
template <class T>
class Retained;
} // namespace actorrt

namespace actorrt::detail {

/// What a message keeps for a parameter: a value of that type, which depends on no caller's data.
template <class Value, class = void>
struct Stored {
    using type = Value;
};
/// A view would dangle, so the text is copied.
template <class Char, class Traits>
struct Stored<std::basic_string_view<Char, Traits>> {
    using type = std::basic_string<Char, Traits>;
};
template <class Char, class Traits>
struct Stored<std::optional<std::basic_string_view<Char, Traits>>> {
    using type = std::optional<std::basic_string<Char, Traits>>;
};

template <class Span>
class CopiedSpan {
public:
    explicit CopiedSpan(Span span) : _items(span.begin(), span.end()) {}
    Span view() const { return Span(_items.data(), _items.size()); }

private:
    std::vector<typename Span::value_type> _items;
};

/// A span of const items is copied, but for bools, whose vector is not contiguous. A mutable span
/// is how a caller asks to share.
template <class Span>
struct Stored<Span, std::enable_if_t<isSpan<Span> && std::is_const_v<typename Span::element_type> &&
                                     isCopyable<typename Span::value_type> &&
                                     !std::is_same_v<typename Span::value_type, bool>>> {
    using type = CopiedSpan<Span>;
};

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
inline constexpr bool isPassable =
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
            return std::move(keepWithCall<Kept>(value));
        }
    }

    static constexpr bool ownsData = !ownsNothing<Kept>;

    Kept value;
};

template <std::size_t index, class Param, class Span>
struct Argument<index, Param, CopiedSpan<Span>> {
    template <class Arg>
    Argument(std::in_place_t /*tag*/, Arg&& argument)
        : items(static_cast<Span>(std::forward<Arg>(argument))), view(items.view()) {}
    Argument(const Argument& other) : items(other.items), view(items.view()) {}
    Argument& operator=(const Argument&) = delete;
    ~Argument() = default;

    template <bool repeats>
    std::conditional_t<std::is_lvalue_reference_v<Param>, Span&, Span&&> pass() {
        return static_cast<decltype(pass<repeats>())>(view);
    }

    static constexpr bool ownsData = true;

    CopiedSpan<Span> items;
    Span view;
};

/// Calls a method of `actor`, or any other callable.
template <class F, class... Args>
decltype(auto) invokeOn([[maybe_unused]] Actor& actor, F& function, Args&&... args) {
    if constexpr (std::is_member_function_pointer_v<F>) {
        auto& object = receiver<typename Signature<std::remove_const_t<F>>::Class>(actor);
        const auto method = [&](auto&&... each) -> decltype(auto) {
            return (object.*function)(std::forward<decltype(each)>(each)...);
        };
        return invokeKeepingTemporaries<std::remove_const_t<F>>(method,
                                                                std::forward<Args>(args)...);
    } else {
        return invokeKeepingTemporaries<F>(function, std::forward<Args>(args)...);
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
    decltype(auto) operator()() {
        return invokeKeepingTemporaries<F>(_function, Arguments::template pass<repeats>()...);
    }

    static constexpr bool ownsData = !capturesNothingOwned<F> || (Arguments::ownsData || ...);

private:
    F _function;
};

/// Replaces a Call that cannot compile, so that its static_assert is the only error.
struct BadCall {
    template <class... Anything>
    explicit BadCall(Anything&&... /*anything*/) {}
    void operator()(Actor& /*actor*/) {}
    void operator()() {}
    static constexpr bool ownsData = false;
};

template <bool repeats, class F, class... Params, class... Args, std::size_t... indices>
auto chooseCall(List<Params...> /*params*/, List<Args...> /*args*/,
                std::index_sequence<indices...> /*indices*/) {
    constexpr bool countsMatch = sizeof...(Params) == sizeof...(Args);
    static_assert(countsMatch, "actorrt: the number of arguments differs from the method's");
    if constexpr (!countsMatch) {
        return Identity<BadCall>{};
    } else {
        constexpr bool typesMatch = (isPassable<Params, Args> && ...);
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
            return Identity<Call<
                repeats, F,
                Argument<indices, Params,
                         std::conditional_t<isShared<Params, Args>, std::decay_t<Args>,
                                            typename Stored<std::decay_t<Params>>::type>>...>>{};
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

#include <actorrt/detail/pop_macros.hpp>
