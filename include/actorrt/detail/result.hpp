// How a future's result of any C++ type is encoded as a Value.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/tuple.hpp>
#include <actorrt/value.hpp>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace actorrt::detail {

/// std::is_copy_constructible, which says yes to any container, corrected by looking inside.
template <class T, class = void>
inline constexpr bool isCopyable = std::is_copy_constructible_v<T>;
template <class T>
inline constexpr bool isCopyable<T, std::enable_if_t<!std::is_same_v<T, typename T::value_type>>> =
    std::is_copy_constructible_v<T> && isCopyable<std::remove_cv_t<typename T::value_type>>;
template <class... Ts>
inline constexpr bool isCopyable<std::tuple<Ts...>> = (isCopyable<std::remove_cv_t<Ts>> && ...);
template <class A, class B>
inline constexpr bool isCopyable<std::pair<A, B>> = isCopyable<std::tuple<A, B>>;

template <class T>
struct Box {
    T value;
    std::atomic<bool> isTaken{false};
};

/// These need no Box. A uint64_t is stored as the int64_t with the same bits.
template <class T>
inline constexpr bool isEncodedAsInt =
    std::is_integral_v<T> && !std::is_same_v<T, bool> &&
    std::numeric_limits<std::conditional_t<std::is_integral_v<T>, T, int>>::digits <= 64;
template <class T>
inline constexpr bool isEncodedAsIs = std::is_same_v<T, Value> || std::is_same_v<T, Tuple> ||
                                      std::is_same_v<T, bool> || std::is_same_v<T, double>;

inline constexpr const char* boxTag = "actorrt::detail::Box";

template <class T>
Value encode(T result) {
    if constexpr (isEncodedAsIs<T>) {
        return result;
    } else if constexpr (isEncodedAsInt<T>) {
        return static_cast<std::int64_t>(result);
    } else {
        Handle<actorrt_value> boxed;
        check(actorrt_value_create_opaque(boxTag, new Box<T>{std::move(result)},
                                          deleteContext<Box<T>>, boxed.out()));
        return Value(std::move(boxed));
    }
}

template <class T>
T decode(const Value& value, bool mayMove = false);

/// The results that whenAll gathers, which arrive as a list.
template <class T>
struct ListDecoder : std::false_type {};

template <class T>
struct ListDecoder<std::vector<T>> : std::true_type {
    static std::vector<T> from(const std::vector<Value>& items) {
        std::vector<T> results;
        results.reserve(items.size());
        for (const Value& item : items)
            results.push_back(decode<T>(item));
        return results;
    }
};

template <class... Ts>
struct ListDecoder<std::tuple<Ts...>> : std::true_type {
    static std::tuple<Ts...> from(const std::vector<Value>& items) {
        return from(items, std::index_sequence_for<Ts...>{});
    }

    template <std::size_t... indices>
    static std::tuple<Ts...> from([[maybe_unused]] const std::vector<Value>& items,
                                  std::index_sequence<indices...> /*indices*/) {
        return std::tuple<Ts...>(decode<std::decay_t<Ts>>(items[indices])...);
    }
};

/// Copies the result, so that it can be read again, unless `mayMove` or it cannot be copied.
template <class T>
T decode([[maybe_unused]] const Value& value, [[maybe_unused]] bool mayMove) {
    if constexpr (std::is_void_v<T> || std::is_same_v<T, std::monostate>) {
        return T();
    } else if constexpr (isEncodedAsIs<T>) {
        return value.as<T>();
    } else if constexpr (isEncodedAsInt<T>) {
        return static_cast<T>(value.as<std::int64_t>());
    } else {
        if constexpr (ListDecoder<T>::value) {
            if (value.kind() == Value::Kind::List) {
                return ListDecoder<T>::from(value.as<std::vector<Value>>());
            }
        }
        void* object = nullptr;
        check(actorrt_value_get_opaque(value.handle(), boxTag, &object));
        auto& box = *static_cast<Box<T>*>(object);
        if constexpr (isCopyable<T>) {
            if (!mayMove)
                return box.value;
        }
        if (box.isTaken.exchange(true)) {
            throw Error(Status::InvalidArgument, "the future's move-only result was taken before");
        }
        return std::move(box.value);
    }
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
