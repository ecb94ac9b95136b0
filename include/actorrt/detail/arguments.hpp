// Keeping a call's arguments for as long as a coroutine or a result may refer to them.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/handle.hpp>
#include <actorrt/detail/signature.hpp>
#include <actorrt/error.hpp>

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

namespace actorrt::detail {

template <class T>
inline constexpr bool isReferenceWrapper = false;
template <class T>
inline constexpr bool isReferenceWrapper<std::reference_wrapper<T>> = true;

template <class T>
inline constexpr bool isTextView = false;
template <class Char, class Traits>
inline constexpr bool isTextView<std::basic_string_view<Char, Traits>> = true;

/// std::span, which C++17 lacks, and its likes.
template <class T, class = void>
inline constexpr bool isSpan = false;
template <class T>
inline constexpr bool isSpan<T, std::void_t<typename T::element_type, decltype(T::extent)>> = true;

/// Detects a std::ranges view without that large header. One that owns its range is move-only.
template <class T, class = void>
inline constexpr bool isRangeAdaptor = false;
template <class T>
inline constexpr bool isRangeAdaptor<T, std::void_t<decltype(std::declval<T&>().begin()),
                                                    decltype(std::declval<T>().base().begin())>> =
    std::is_copy_constructible_v<T>;

/// Whether a T refers to data that it does not own, as far as its type says.
template <class T, class = void>
inline constexpr bool hasViews = false;
template <class T>
inline constexpr bool isView =
    isTextView<T> || isSpan<T> || isRangeAdaptor<T> || isReferenceWrapper<T> || hasViews<T>;
template <class T>
inline constexpr bool isView<const T> = isView<T>;
template <class T>
inline constexpr bool isView<T&> = true;
template <>
inline constexpr bool isView<const char*> = true;
template <class... Ts>
inline constexpr bool isView<std::tuple<Ts...>> = (isView<Ts> || ...);
template <class... Ts>
inline constexpr bool isView<std::variant<Ts...>> = (isView<Ts> || ...);
template <class T, std::size_t size>
inline constexpr bool isView<std::array<T, size>> = isView<T>;
template <class A, class B>
inline constexpr bool isView<std::pair<A, B>> = isView<A> || isView<B>;
/// Looks only into templates like the standard containers: another class may be its own value_type.
template <template <class...> class Container, class Item, class... Rest>
inline constexpr bool
    hasViews<Container<Item, Rest...>, std::void_t<typename Container<Item, Rest...>::value_type>> =
        isView<Item> || (isView<Rest> || ...);

/// Whether a call that keeps a T has nothing there that a result could be a view of.
template <class T>
inline constexpr bool ownsNothing =
    std::is_scalar_v<T> || std::is_void_v<T> || std::is_empty_v<T> || isTextView<T> || isSpan<T> ||
    isReferenceWrapper<T>;
/// A lambda's captures cannot be inspected, so this guesses: they own nothing if they need no
/// destructor and are aligned like pointers or integers, as `this` and an index are.
template <class T>
inline constexpr bool capturesNothingOwned =
    ownsNothing<T> || (std::is_trivially_destructible_v<T> && alignof(T) >= alignof(int));

/// The call's data is freed when it ends, and its future is read later.
template <class Result, bool callOwnsData>
constexpr void requireOwnedResult() {
    static_assert(!callOwnsData || !isView<Result>,
                  "actorrt: the result is a view, which could outlive the call's arguments or "
                  "captures: return a std::string or another type that owns its data");
}

/// Makes a T that lives until the running call has ended, however often that suspends.
template <class T, class... Args>
T& keepWithCall(Args&&... args) {
    auto* kept = new T(std::forward<Args>(args)...);
    check(actorrt_call_attach(kept, deleteContext<T>));
    return *kept;
}

/// An argument that is converted for a reference parameter is a temporary, which a coroutine would
/// outlive. This keeps it until the call ends.
template <class Param, class Arg>
decltype(auto) keepIfConverted(Arg&& argument) {
    using Wanted = std::decay_t<Param>;
    using Given = std::decay_t<Arg>;
    if constexpr (std::is_reference_v<Param> && !std::is_convertible_v<Given*, const Wanted*> &&
                  !isReferenceWrapper<Given> && std::is_constructible_v<Wanted, Arg>) {
        return static_cast<Param>(keepWithCall<Wanted>(std::forward<Arg>(argument)));
    } else {
        return std::forward<Arg>(argument);
    }
}

template <class Invoke, class... Params, class... Args>
decltype(auto) invokeWith(List<Params...> /*params*/, Invoke&& invoke, Args&&... args) {
    return invoke(keepIfConverted<Params>(std::forward<Args>(args))...);
}

template <class Params, std::size_t count>
inline constexpr bool hasLength = false;
template <class... Params, std::size_t count>
inline constexpr bool hasLength<List<Params...>, count> = sizeof...(Params) == count;

/// Calls `invoke`, which stands for an F. If that may be a coroutine, what its parameters refer to
/// lasts as long as the call, provided that `args` do.
template <class F, class Invoke, class... Args>
decltype(auto) invokeKeepingTemporaries(Invoke&& invoke, Args&&... args) {
    using Params = typename Signature<F>::Params;
    if constexpr (isFuture<std::invoke_result_t<Invoke, Args...>> &&
                  hasLength<Params, sizeof...(Args)>) {
        return invokeWith(Params{}, invoke, std::forward<Args>(args)...);
    } else {
        return invoke(std::forward<Args>(args)...);
    }
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
