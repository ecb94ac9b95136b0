// Making actors again, for a supervisor or a router.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor_ref.hpp>

#include <tuple>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

/// A copy of a constructor's argument. A view would dangle, so its text is copied.
template <class Arg, class Plain = std::decay_t<Arg>>
using KeptArgument = std::conditional_t<isTextView<Plain>, typename Stored<Plain>::type, Plain>;

/// A function that makes a T, each time from new copies of `args`.
template <class T, class... Args>
auto factoryOf(Args&&... args) {
    static_assert((isCopyable<KeptArgument<Args>> && ...),
                  "actorrt: each new actor gets a copy of the constructor's arguments, so none can "
                  "be move-only (to share one, use std::ref or a shared_ptr)");
    using Kept = std::tuple<KeptArgument<Args>...>;
    return [kept = Kept(std::forward<Args>(args)...)] {
        const auto make = [](const auto&... each) {
            return makeRetained<T>(std::decay_t<decltype(each)>(each)...);
        };
        return std::apply(make, kept);
    };
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
