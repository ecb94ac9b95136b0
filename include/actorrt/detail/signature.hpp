// What a method or another callable takes.
#pragma once

#include <type_traits>

namespace actorrt::detail {

template <class... Types>
struct List {};

template <class T>
struct Identity {
    using type = T;
};

/// `Params` is a List, or void for a generic or overloaded callable, which has no one answer.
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

} // namespace actorrt::detail
