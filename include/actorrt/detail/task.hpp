// A function and its arguments as the data of a task.
#pragma once

#include <actorrt/detail/call.hpp>
#include <actorrt/future.hpp>

#include <functional>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

/// A method takes its object as the first argument, as with std::thread.
template <class F>
decltype(auto) asFunction(F&& function) {
    if constexpr (std::is_member_pointer_v<std::decay_t<F>>) {
        return std::mem_fn(function);
    } else {
        return std::forward<F>(function);
    }
}

template <class F, class... Args>
using TaskCall = CallFor<false, decltype(asFunction(std::declval<F>())), Args...>;

template <class Call, bool hasFuture>
void runTask(void* data, void* /*actor*/) noexcept {
    failCallOnException([&] {
        auto& call = *static_cast<Call*>(data);
        if constexpr (hasFuture) {
            passResult(call, actorrt_call_return, actorrt_call_return_future);
        } else {
            static_cast<void>(call());
        }
    });
}

} // namespace actorrt::detail
