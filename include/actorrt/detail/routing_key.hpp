// What a router by key hashes of a typed call's first argument.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/signature.hpp>
#include <actorrt/value.hpp>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

template <class T>
inline constexpr bool isTupleKey = false;
template <class T>
inline constexpr bool isKey =
    isTupleKey<T> || convertsToValue<T> || std::is_default_constructible_v<std::hash<T>>;
template <class... Ts>
inline constexpr bool isTupleKey<std::tuple<Ts...>> = (isKey<std::decay_t<Ts>> && ...);
template <class A, class B>
inline constexpr bool isTupleKey<std::pair<A, B>> = isTupleKey<std::tuple<A, B>>;

/// A Value wherever there is one, so that a named call with an equal argument has the same key.
template <class T>
Value keyOf(const T& key) {
    // NOLINTNEXTLINE(bugprone-branch-clone): it takes two discarded branches for equal ones
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
        return static_cast<std::int64_t>(key);
    } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, std::string_view>) {
        Handle<actorrt_value> text;
        if (actorrt_value_create_string(key.data(), key.size(), text.out()) != ACTORRT_OK) {
            const auto* bytes = reinterpret_cast<const std::uint8_t*>(key.data());
            check(actorrt_value_create_bytes(bytes, key.size(), text.out()));
        }
        return Value(std::move(text));
    } else if constexpr (convertsToValue<T>) {
        return ValueConverter<T>::to(key);
    } else if constexpr (isTupleKey<T>) {
        return std::apply([](const auto&... parts) { return Value::list(keyOf(parts)...); }, key);
    } else if constexpr (std::is_enum_v<T>) {
        return static_cast<std::int64_t>(key);
    } else {
        return static_cast<std::int64_t>(std::hash<T>()(key));
    }
}

/// The key of the first argument, as its parameter gets it. Empty if that cannot be one.
template <class Param, class... Params, class Arg, class... Args>
std::optional<Value> firstKey(List<Param, Params...> /*params*/, [[maybe_unused]] const Arg& first,
                              const Args&... /*rest*/) {
    using Key = std::decay_t<Param>;
    if constexpr (std::conjunction_v<std::bool_constant<isKey<Key>>,
                                     std::is_convertible<const Arg&, const Key&>>) {
        return keyOf<Key>(static_cast<const Key&>(first));
    } else {
        return std::nullopt;
    }
}

template <class... Args>
std::optional<Value> firstKey(List<> /*params*/, const Args&... /*args*/) {
    return std::nullopt;
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
