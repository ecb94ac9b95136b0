// Tuples, and the templates that match them.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/value.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace actorrt {

class ActorRef;
class Space;
class Tuple;

/// Any list converts to one. This comes first, since Tuple's own constructors ask for it.
template <>
struct ValueConverter<Tuple> {
    static Value to(const Tuple& tuple);
    static Tuple from(const Value& value);
};

template <class T>
struct Formal {};
struct AnyField {};

/// In a template, matches any field of the kind that a T makes. For a type that is no Value, that
/// is a Value::opaque of exactly that type.
template <class T>
inline constexpr Formal<T> formal{};
/// In a template, matches any field.
inline constexpr AnyField anyField{};

namespace detail {

/// Not whatever converts to a string_view, which may have a ValueConverter of its own.
template <class T, class Plain = std::decay_t<T>>
inline constexpr bool isText =
    std::is_same_v<Plain, std::string> || std::is_same_v<Plain, std::string_view> ||
    std::is_same_v<Plain, const char*> || std::is_same_v<Plain, char*>;
template <class T>
inline constexpr bool isVector = false;
template <class T>
inline constexpr bool isVector<std::vector<T>> = true;

template <class T>
inline constexpr bool isPattern = std::is_same_v<T, AnyField>;
template <class T>
inline constexpr bool isPattern<Formal<T>> = true;

template <class... Args>
constexpr void requireActual() {
    static_assert(!(isPattern<Args> || ...),
                  "actorrt: only a template can have formal or anyField");
}

template <class T>
constexpr actorrt_value_kind kindOf() {
    if constexpr (std::is_null_pointer_v<T>) {
        return ACTORRT_VALUE_NIL;
    } else if constexpr (!convertsToValue<T>) {
        return ACTORRT_VALUE_OPAQUE;
    } else if constexpr (std::is_same_v<T, bool>) {
        return ACTORRT_VALUE_BOOL;
    } else if constexpr (std::is_integral_v<T>) {
        return ACTORRT_VALUE_INT;
    } else if constexpr (std::is_floating_point_v<T>) {
        return ACTORRT_VALUE_DOUBLE;
    } else if constexpr (isText<T>) {
        return ACTORRT_VALUE_STRING;
    } else if constexpr (isVector<T>) {
        return isByte<typename T::value_type> ? ACTORRT_VALUE_BYTES : ACTORRT_VALUE_LIST;
    } else if constexpr (std::is_same_v<T, Tuple>) {
        return ACTORRT_VALUE_LIST;
    } else if constexpr (isMap<T>) {
        return ACTORRT_VALUE_MAP;
    } else if constexpr (std::is_convertible_v<T, const ActorRef&> ||
                         std::is_convertible_v<T*, const Space*>) {
        return ACTORRT_VALUE_HANDLE;
    } else {
        static_assert(!convertsToValue<T>, "actorrt: this type makes values of no one known kind: "
                                           "use anyField, or the formal of what it converts to");
        return ACTORRT_VALUE_NIL;
    }
}

/// Arguments as the C API takes them. It refers to their text.
template <std::size_t count>
class Fields {
public:
    template <class... Args>
    explicit Fields(const Args&... args) {
        [[maybe_unused]] std::size_t index = 0;
        ((set(_fields[index], _values[index], args), ++index), ...);
    }

    const actorrt_field* data() const noexcept { return _fields.data(); }
    static constexpr std::size_t size() noexcept { return count; }

private:
    static void set(actorrt_field& field, Value& /*kept*/, AnyField /*any*/) {
        field.kind = ACTORRT_FIELD_ANY;
    }

    template <class T>
    static void set(actorrt_field& field, Value& /*kept*/, Formal<T> /*formal*/) {
        using Plain = std::decay_t<T>;
        field.kind = ACTORRT_FIELD_FORMAL;
        field.formal = kindOf<Plain>();
        if constexpr (kindOf<Plain>() == ACTORRT_VALUE_OPAQUE) {
            static_assert(
                std::is_move_constructible_v<Plain>,
                "actorrt: this formal could never match, since no field can have its type");
            field.text = opaqueName<Plain>();
            field.value = nullptr;
        }
    }

    template <class T>
    static void set(actorrt_field& field, Value& kept, const T& actual) {
        static_assert(std::is_convertible_v<const T&, Value>,
                      "actorrt: a field does not convert to a Value");
        if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
            // The widest may not fit, which a Value checks.
            if (actual <= 0 || static_cast<std::uint64_t>(actual) <= INT64_MAX) {
                field.kind = ACTORRT_FIELD_INT;
                field.integer = static_cast<std::int64_t>(actual);
                return;
            }
        } else if constexpr (isText<T> && !std::is_pointer_v<T>) {
            const std::string_view text = actual;
            field.kind = ACTORRT_FIELD_STRING;
            field.text = text.data();
            field.size = text.size();
            return;
        } else if constexpr (isText<T>) {
            if (actual)
                return set(field, kept, std::string_view(actual));
        }
        kept = actual;
        field.kind = ACTORRT_FIELD_VALUE;
        field.value = kept.handle();
    }

    // Only the members that a field's kind names are read.
    std::array<actorrt_field, count> _fields;
    std::array<Value, count> _values;
};

} // namespace detail

/// An immutable list of fields, which is cheap to copy.
class Tuple {
public:
    /// With no fields.
    Tuple() : Tuple(of()) {}

    template <class... Args>
    static Tuple of(const Args&... args) {
        detail::requireActual<Args...>();
        const detail::Fields<sizeof...(Args)> fields(args...);
        detail::Handle<actorrt_value> tuple;
        detail::check(actorrt_value_create_tuple(fields.data(), fields.size(), tuple.out()));
        return Tuple(Value(std::move(tuple)));
    }

    std::size_t size() const {
        std::size_t count = 0;
        detail::check(actorrt_value_count(handle(), &count));
        return count;
    }

    /// Throws InvalidArgument past the end.
    Value operator[](std::size_t index) const {
        detail::Handle<actorrt_value> item;
        detail::check(actorrt_value_item(handle(), index, item.out()));
        return Value(std::move(item));
    }

    friend bool operator==(const Tuple& a, const Tuple& b) { return a._list == b._list; }
    friend bool operator!=(const Tuple& a, const Tuple& b) { return !(a == b); }

    /// For the C API. It is borrowed.
    actorrt_value* handle() const noexcept { return _list.handle(); }

private:
    friend class Space;
    friend struct ValueConverter<Tuple>;

    explicit Tuple(Value list) noexcept : _list(std::move(list)) {}

    Value _list;
};

inline Value ValueConverter<Tuple>::to(const Tuple& tuple) {
    return tuple._list;
}

inline Tuple ValueConverter<Tuple>::from(const Value& value) {
    Tuple tuple(value);
    static_cast<void>(tuple.size());
    return tuple;
}

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
