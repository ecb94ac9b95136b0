// What a method or another callable takes and gives.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <type_traits>

namespace actorrt {
template <class T>
class Future;
} // namespace actorrt

namespace actorrt::detail {

template <class... Types>
struct List {};

template <class T>
struct Identity {
    using type = T;
};

/// `Params` is a List, or void for a generic or overloaded callable, which has no single signature.
template <class F, class = void>
struct Signature {
    using Params = void;
};

template <class R, class... P, bool isNoexcept>
struct Signature<R (*)(P...) noexcept(isNoexcept)> {
    using Params = List<P...>;
};

// NOLINTBEGIN(bugprone-macro-parentheses): qualifiers take none
#define ACTORRT_METHOD_SIGNATURE(QUALIFIERS)                                                       \
    template <class R, class C, class... P, bool isNoexcept>                                       \
    struct Signature<R (C::*)(P...) QUALIFIERS noexcept(isNoexcept)> {                             \
        using Class = C;                                                                           \
        using Params = List<P...>;                                                                 \
    };
ACTORRT_METHOD_SIGNATURE()
ACTORRT_METHOD_SIGNATURE(const)
ACTORRT_METHOD_SIGNATURE(&)
ACTORRT_METHOD_SIGNATURE(const&)
#undef ACTORRT_METHOD_SIGNATURE
// NOLINTEND(bugprone-macro-parentheses)

template <class F>
struct Signature<F, std::void_t<decltype(&F::operator())>> {
    using Params = typename Signature<decltype(&F::operator())>::Params;
};

/// The parameters that F is called with when it is given Args.
template <class F, class... Args>
using ParamsOf = std::conditional_t<std::is_void_v<typename Signature<F>::Params>,
                                    List<std::decay_t<Args>...>, typename Signature<F>::Params>;

/// What a Future holds when a function that returns R answers it.
template <class R>
struct Answer : std::false_type {
    using type = R;
};
template <class T>
struct Answer<Future<T>> : std::true_type {
    using type = T;
};
template <class R>
using AnswerOf = typename Answer<std::decay_t<R>>::type;
template <class R>
inline constexpr bool isFuture = Answer<std::decay_t<R>>::value;

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
