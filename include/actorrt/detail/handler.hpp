// A function as a callback of an event loop.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor.hpp>
#include <actorrt/detail/call.hpp>
#include <actorrt/future.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

template <class F, class... Args>
constexpr bool accepts() {
    if constexpr (std::is_member_function_pointer_v<F>) {
        return std::is_invocable_v<F, typename Signature<F>::Class&, Args...>;
    } else {
        return std::is_invocable_v<F&, Args...>;
    }
}

template <class T>
using Owning = std::conditional_t<std::is_same_v<T, std::string_view>, std::string, T>;

/// Copies an event's argument for a coroutine, which outlives the event's own data.
template <class T>
decltype(auto) keepEventArgument(T&& argument) {
    if constexpr (std::is_same_v<T, std::string_view>) {
        using Text = std::pair<std::string, std::string_view>;
        auto& [bytes, view] = keepWithCall<Text>(argument, std::string_view());
        view = bytes;
        return std::move(view);
    } else {
        return std::move(keepWithCall<T>(std::forward<T>(argument)));
    }
}

template <class F, class... Args>
decltype(auto) invokeHandler(F& function, [[maybe_unused]] void* actor, Args&&... args) {
    const auto invoke = [&](auto&&... each) -> decltype(auto) {
        if constexpr (std::is_member_function_pointer_v<F>) {
            if (!actor)
                throw Error(Status::InvalidArgument,
                            "only an actor's event loop can call a method");
            return invokeOn(*static_cast<Actor*>(actor), function,
                            std::forward<decltype(each)>(each)...);
        } else {
            return invokeKeepingTemporaries<F>(function, std::forward<decltype(each)>(each)...);
        }
    };
    if constexpr (isFuture<decltype(invoke(std::forward<Args>(args)...))>) {
        return invoke(keepEventArgument(std::forward<Args>(args))...);
    } else {
        return invoke(std::forward<Args>(args)...);
    }
}

/// Calls `function` with as many of the arguments as it takes, and with strings in place of views
/// if it asks for those.
template <class F, class Arguments, std::size_t... indices>
decltype(auto) callWithPrefix(F& function, void* actor, [[maybe_unused]] Arguments& arguments,
                              std::index_sequence<indices...> /*count*/) {
    if constexpr (accepts<F, std::tuple_element_t<indices, Arguments>...>()) {
        return invokeHandler(function, actor, std::move(std::get<indices>(arguments))...);
    } else if constexpr (accepts<F, Owning<std::tuple_element_t<indices, Arguments>>...>()) {
        return invokeHandler(
            function, actor,
            Owning<std::tuple_element_t<indices, Arguments>>(std::get<indices>(arguments))...);
    } else if constexpr (sizeof...(indices) > 0) {
        return callWithPrefix(function, actor, arguments,
                              std::make_index_sequence<sizeof...(indices) - 1>{});
    } else {
        static_assert(accepts<F>(), "actorrt: the handler does not take its event's arguments");
    }
}

template <class F, class... Args>
void runHandler(void* function, void* actor, std::tuple<Args...> arguments) {
    const auto call = [&]() -> decltype(auto) {
        return callWithPrefix(*static_cast<F*>(function), actor, arguments,
                              std::index_sequence_for<Args...>{});
    };
    if constexpr (isFuture<decltype(call())>) {
        check(actorrt_call_return_future(call().handle()));
    } else {
        static_cast<void>(call());
    }
}

template <class F>
void runCallback(void* function, void* actor) noexcept {
    failCallOnException([&] { runHandler<F>(function, actor, std::tuple<>()); });
}

/// `decode(event)` gives a tuple of the handler's arguments.
template <class F, auto decode>
void runEventHandler(void* function, void* actor, const actorrt_event* event) noexcept {
    failCallOnException([&] { runHandler<F>(function, actor, decode(*event)); });
}

inline std::tuple<> nothingOf(const actorrt_event& /*event*/) noexcept {
    return {};
}

inline std::tuple<std::string_view> bytesOf(const actorrt_event& event) noexcept {
    return {{event.bytes, event.size}};
}

/// Text for a C function, which a NUL would cut short.
inline const char* cString(const std::string& text, const char* what) {
    if (text.find('\0') != std::string::npos)
        throw Error(Status::InvalidArgument, std::string(what) + " contains a NUL");
    return text.c_str();
}

inline const char* cStringOrNull(const std::optional<std::string>& text, const char* what) {
    return text ? cString(*text, what) : nullptr;
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
