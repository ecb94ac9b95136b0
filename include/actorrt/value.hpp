// Data that every language understands.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/exceptions.hpp>
#include <actorrt/detail/handle.hpp>
#include <actorrt/detail/type_name.hpp>
#include <actorrt/error.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

namespace actorrt {

/// How a T becomes a Value and back. Specialise it for your own types, with either or both of
/// `static Value to(const T&)` and `static T from(const Value&)`.
template <class T, class = void>
struct ValueConverter {};

namespace detail {

template <class T, class = void>
inline constexpr bool convertsToValue = false;
template <class T>
inline constexpr bool
    convertsToValue<T, std::void_t<decltype(ValueConverter<T>::to(std::declval<const T&>()))>> =
        true;

template <class T, class = void>
inline constexpr bool convertsFromValue = false;
template <class T>
inline constexpr bool convertsFromValue<T, std::void_t<decltype(&ValueConverter<T>::from)>> = true;

class BorrowedValue;

/// Calls `use` with the handles of the items as Values, and their count.
template <class Use, class... Items>
auto withItems(Use use, const Items&... items);

} // namespace detail

/// An immutable value, which is cheap to copy. It is made from a bool, an integer, a double, a
/// string, bytes (a vector of std::byte or std::uint8_t), a vector, a map, an optional or an actor.
class Value {
public:
    enum class Kind : int {
        Nil = ACTORRT_VALUE_NIL,
        Bool = ACTORRT_VALUE_BOOL,
        /// The same, for where Xlib has made Bool a macro.
        Boolean = Bool,
        Int = ACTORRT_VALUE_INT,
        Double = ACTORRT_VALUE_DOUBLE,
        String = ACTORRT_VALUE_STRING,
        Bytes = ACTORRT_VALUE_BYTES,
        List = ACTORRT_VALUE_LIST,
        Map = ACTORRT_VALUE_MAP,
        Handle = ACTORRT_VALUE_HANDLE,
        Opaque = ACTORRT_VALUE_OPAQUE,
    };

    /// Nil.
    Value() noexcept = default;
    Value(std::nullptr_t) noexcept {}
    template <class T, class Plain = std::decay_t<const T>,
              class = std::enable_if_t<!std::is_same_v<Plain, Value>>,
              class = std::enable_if_t<detail::convertsToValue<Plain>>>
    Value(const T& from) : Value(ValueConverter<Plain>::to(from)) {}
    explicit Value(detail::Handle<actorrt_value> handle) noexcept : _handle(std::move(handle)) {}

    /// A list of the arguments.
    template <class... Items>
    static Value list(const Items&... items) {
        return detail::withItems(
            [](actorrt_value* const* handles, std::size_t count) {
                return make(actorrt_value_create_list, handles, count);
            },
            items...);
    }

    /// Carries any C++ object, which only C++ can read.
    template <class T>
    static Value opaque(T object) {
        return make(actorrt_value_create_opaque, detail::opaqueName<T>(), new T(std::move(object)),
                    detail::deleteContext<T>);
    }

    /// Throws InvalidArgument, saying what it expected, if this is not a T or does not fit in one.
    /// A view lives as long as the value.
    template <class T>
    T as() const {
        static_assert(detail::convertsFromValue<T>,
                      "actorrt: a Value does not convert to this type");
        return ValueConverter<T>::from(*this);
    }

    template <class T>
    const T& asOpaque() const {
        void* object = nullptr;
        detail::check(actorrt_value_get_opaque(handle(), detail::opaqueName<T>(), &object));
        return *static_cast<const T*>(object);
    }

    Kind kind() const { return static_cast<Kind>(get<actorrt_value_kind>(actorrt_value_kind_of)); }
    bool isNil() const noexcept { return handle() == nullptr; }

    friend bool operator==(const Value& a, const Value& b) {
        bool equal = false;
        detail::check(actorrt_value_equals(a.handle(), b.handle(), &equal));
        return equal;
    }
    friend bool operator!=(const Value& a, const Value& b) { return !(a == b); }

    /// For the C API. It is borrowed, and null for nil.
    actorrt_value* handle() const noexcept { return _handle.get(); }

private:
    template <class T, class>
    friend struct ValueConverter;
    friend class detail::BorrowedValue;

    template <class Create, class... Args>
    static Value make(Create create, Args... args) {
        Value value;
        detail::check(create(args..., value._handle.out()));
        return value;
    }

    template <class Create>
    static Value of(Create create, const std::vector<Value>& items, std::size_t count) {
        std::vector<actorrt_value*> handles;
        handles.reserve(items.size());
        for (const Value& item : items)
            handles.push_back(item.handle());
        return make(create, handles.data(), count);
    }

    template <class T, class Get>
    T get(Get getter) const {
        T result{};
        detail::check(getter(handle(), &result));
        return result;
    }

    template <class T, class Get>
    std::pair<const T*, std::size_t> getArray(Get getter) const {
        std::pair<const T*, std::size_t> array{};
        detail::check(getter(handle(), &array.first, &array.second));
        return array;
    }

    detail::Handle<actorrt_value> _handle;
};

namespace detail {

template <class Use, class... Items>
auto withItems(Use use, const Items&... items) {
    static_assert((std::is_convertible_v<const Items&, Value> && ...),
                  "actorrt: an argument does not convert to a Value");
    // Braces, so that they are converted in order.
    const std::array<Value, sizeof...(Items)> values{Value(items)...};
    std::array<actorrt_value*, sizeof...(Items)> handles{};
    for (std::size_t i = 0; i != values.size(); ++i)
        handles[i] = values[i].handle();
    return use(handles.data(), handles.size());
}

/// Reads a value that something else keeps alive, and counts no reference.
class BorrowedValue {
public:
    explicit BorrowedValue(actorrt_value* borrowed) noexcept { *_value._handle.out() = borrowed; }
    BorrowedValue(const BorrowedValue&) = delete;
    BorrowedValue& operator=(const BorrowedValue&) = delete;
    ~BorrowedValue() { _value._handle.detach(); }

    template <class T>
    T as() const {
        return _value.as<T>();
    }

private:
    Value _value;
};

} // namespace detail

template <>
struct ValueConverter<Value> {
    static Value to(const Value& value) { return value; }
    static Value from(const Value& value) { return value; }
};

template <>
struct ValueConverter<bool> {
    static Value to(bool flag) { return Value::make(actorrt_value_create_bool, flag); }
    static bool from(const Value& value) { return value.get<bool>(actorrt_value_get_bool); }
};

template <class T>
struct ValueConverter<
    T, std::enable_if_t<std::is_integral_v<T> && sizeof(T) <= sizeof(std::int64_t)>> {
    static Value to(T number) {
        if (number > 0 && static_cast<std::uint64_t>(number) > INT64_MAX) {
            throw Error(Status::InvalidArgument,
                        std::to_string(number) + " does not fit in a 64-bit signed integer");
        }
        return Value::make(actorrt_value_create_int, static_cast<std::int64_t>(number));
    }

    static T from(const Value& value) {
        using Limits = std::numeric_limits<T>;
        const auto number = value.get<std::int64_t>(actorrt_value_get_int);
        if (number < 0
                ? number < static_cast<std::int64_t>(Limits::min())
                : static_cast<std::uint64_t>(number) > static_cast<std::uint64_t>(Limits::max())) {
            throw Error(Status::InvalidArgument,
                        "expected an integer from " + std::to_string(Limits::min()) + " to " +
                            std::to_string(Limits::max()) + ", got " + std::to_string(number));
        }
        return static_cast<T>(number);
    }
};

template <class T>
struct ValueConverter<T, std::enable_if_t<std::is_floating_point_v<T>>> {
    static Value to(T number) {
        return Value::make(actorrt_value_create_double, static_cast<double>(number));
    }
    static T from(const Value& value) {
        return static_cast<T>(value.get<double>(actorrt_value_get_double));
    }
};

template <>
struct ValueConverter<std::string_view> {
    static Value to(std::string_view text) {
        return Value::make(actorrt_value_create_string, text.data(), text.size());
    }
    static std::string_view from(const Value& value) {
        const auto [text, size] = value.getArray<char>(actorrt_value_get_string);
        return {text, size};
    }
};

template <>
struct ValueConverter<std::string> {
    static Value to(const std::string& text) { return std::string_view(text); }
    static std::string from(const Value& value) {
        return std::string(value.as<std::string_view>());
    }
};

/// A null pointer is nil.
template <>
struct ValueConverter<const char*> {
    static Value to(const char* text) { return text ? Value(std::string_view(text)) : Value(); }
    static const char* from(const Value& value) { return value.as<std::string_view>().data(); }
};
template <>
struct ValueConverter<char*> {
    static Value to(const char* text) { return text; }
};

template <class T>
struct ValueConverter<std::optional<T>, std::enable_if_t<detail::convertsToValue<T>>> {
    static Value to(const std::optional<T>& maybe) { return maybe ? Value(*maybe) : Value(); }
    static std::optional<T> from(const Value& value) {
        return value.isNil() ? std::nullopt : std::optional<T>(value.as<T>());
    }
};

namespace detail {

template <class T>
inline constexpr bool isByte = std::is_same_v<T, std::byte> || std::is_same_v<T, std::uint8_t>;

template <class T>
inline constexpr bool isMap = false;
template <class... Parts>
inline constexpr bool isMap<std::map<Parts...>> = true;
template <class... Parts>
inline constexpr bool isMap<std::unordered_map<Parts...>> = true;

} // namespace detail

template <class T>
struct ValueConverter<std::vector<T>, std::enable_if_t<detail::isByte<T>>> {
    static Value to(const std::vector<T>& bytes) {
        return Value::make(actorrt_value_create_bytes,
                           reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
    }
    static std::vector<T> from(const Value& value) {
        const auto [data, size] = value.getArray<std::uint8_t>(actorrt_value_get_bytes);
        const auto* bytes = reinterpret_cast<const T*>(data);
        return std::vector<T>(bytes, bytes + size);
    }
};

template <class T>
struct ValueConverter<std::vector<T>,
                      std::enable_if_t<!detail::isByte<T> && detail::convertsToValue<T>>> {
    static Value to(const std::vector<T>& items) {
        const std::vector<Value> values(items.begin(), items.end());
        return Value::of(actorrt_value_create_list, values, values.size());
    }
    static std::vector<T> from(const Value& value) {
        const auto [handles, count] = value.getArray<actorrt_value*>(actorrt_value_get_list);
        std::vector<T> items;
        items.reserve(count);
        for (std::size_t i = 0; i < count; ++i)
            items.push_back(detail::BorrowedValue(handles[i]).as<T>());
        return items;
    }
};

template <class Map>
struct ValueConverter<
    Map, std::enable_if_t<detail::isMap<Map> && detail::convertsToValue<typename Map::key_type> &&
                          detail::convertsToValue<typename Map::mapped_type>>> {
    static Value to(const Map& map) {
        std::vector<Value> items;
        for (const auto& [key, value] : map)
            items.insert(items.end(), {Value(key), Value(value)});
        return Value::of(actorrt_value_create_map, items, map.size());
    }
    static Map from(const Value& value) {
        const auto [handles, count] = value.getArray<actorrt_value*>(actorrt_value_get_map);
        Map map;
        for (std::size_t i = 0; i < 2 * count; i += 2) {
            map.emplace(detail::BorrowedValue(handles[i]).as<typename Map::key_type>(),
                        detail::BorrowedValue(handles[i + 1]).as<typename Map::mapped_type>());
        }
        return map;
    }
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
