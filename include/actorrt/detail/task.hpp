// A function and its arguments as the data of a task.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/call.hpp>
#include <actorrt/future.hpp>

#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

/// Unlike std::mem_fn it shows the parameters, so that the arguments are converted to those.
template <class Method, class Object, class Params>
struct MethodCaller;
template <class Method, class Object, class... Params>
struct MethodCaller<Method, Object, List<Params...>> {
    decltype(auto) operator()(Object& object, Params... args) const {
        return std::invoke(method, object, std::forward<Params>(args)...);
    }

    Method method;
};

/// A method takes its object as the first argument, as with std::thread.
template <class... Args, class F>
decltype(auto) asFunction(F&& function) {
    using Method = std::decay_t<F>;
    if constexpr (!std::is_member_pointer_v<Method>) {
        return std::forward<F>(function);
    } else if constexpr (sizeof...(Args) > 0 &&
                         !std::is_void_v<typename Signature<Method>::Params>) {
        using Object = std::decay_t<std::tuple_element_t<0, std::tuple<Args...>>>;
        return MethodCaller<Method, Object, typename Signature<Method>::Params>{function};
    } else {
        return std::mem_fn(function);
    }
}

template <class F, class... Args>
using TaskCall = CallFor<false, decltype(asFunction<Args...>(std::declval<F>())), Args...>;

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

#include <actorrt/detail/pop_macros.hpp>
