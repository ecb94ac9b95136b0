// Values, and the C++ types that convert to and from them.
#include "support.hpp"

#include <cmath>

using namespace actorrt;

namespace {

using Kind = Value::Kind;

struct Point {
    int x;
    int y;
};

class Other : public Actor {};

template <class T>
void checkRoundTrip(const T& original, Kind kind) {
    const Value value = original;
    CHECK(value.kind() == kind);
    CHECK(value.as<T>() == original);
    CHECK(value == Value(original));
}

/// Why `value` is not a T.
template <class T>
std::string refusal(const Value& value) {
    try {
        value.as<T>();
    } catch (const Error& error) {
        CHECK_STATUS(error.status(), Status::InvalidArgument);
        return error.what();
    }
    return "it converts";
}

template <class T>
void checkRange() {
    const int64_t least = +std::numeric_limits<T>::min(), most = +std::numeric_limits<T>::max();
    checkRoundTrip(std::numeric_limits<T>::min(), Kind::Int);
    checkRoundTrip(std::numeric_limits<T>::max(), Kind::Int);
    for (const int64_t outside : {least - 1, most + 1}) {
        CHECK_TEXT(refusal<T>(outside), "expected an integer from " + std::to_string(least) +
                                            " to " + std::to_string(most) + ", got " +
                                            std::to_string(outside));
    }
}

} // namespace

template <>
struct actorrt::ValueConverter<Point> {
    static Value to(const Point& point) { return Value::list(point.x, point.y); }
    static Point from(const Value& value) {
        const auto parts = value.as<std::vector<int>>();
        return {parts.at(0), parts.at(1)};
    }
};

static_assert(!std::is_convertible_v<int*, Value>);
static_assert(!std::is_convertible_v<void*, Value>);
static_assert(!std::is_convertible_v<const unsigned char*, Value>);
static_assert(!std::is_convertible_v<void (*)(), Value>);
static_assert(!std::is_convertible_v<std::vector<int*>, Value>);
static_assert(!std::is_convertible_v<std::optional<int*>, Value>);

TEST(nil_has_many_spellings) {
    const char* noText = nullptr;
    for (const Value& nil : {Value(), Value(nullptr), Value(noText), Value(std::optional<int>()),
                             Value(ActorRef()), Value(Retained<OpenActor>())}) {
        CHECK(nil.isNil() && nil.kind() == Kind::Nil && nil == Value());
        CHECK(!nil.as<std::optional<int>>());
        CHECK(!nil.as<ActorRef>());
    }
    for (const Value& empty : {Value(0), Value(false), Value(""), Value::list()})
        CHECK(!empty.isNil() && empty != Value());
}

TEST(a_bool_is_not_an_integer) {
    checkRoundTrip(true, Kind::Bool);
    checkRoundTrip(false, Kind::Bool);
    CHECK_TEXT(refusal<int>(true), "expected an integer, got a bool");
    CHECK_TEXT(refusal<bool>(1), "expected a bool, got an integer");
}

TEST(an_integer_converts_only_where_it_fits) {
    checkRange<int8_t>();
    checkRange<uint8_t>();
    checkRange<int16_t>();
    checkRange<uint16_t>();
    checkRange<int32_t>();
    checkRange<uint32_t>();
    checkRoundTrip<int64_t>(INT64_MIN, Kind::Int);
    checkRoundTrip<int64_t>(INT64_MAX, Kind::Int);
    checkRoundTrip<uint64_t>(INT64_MAX, Kind::Int);
    CHECK_CONTAINS(refusal<uint64_t>(-1), "expected an integer from 0 to");
    CHECK_THROWS(Status::InvalidArgument, (void)Value(uint64_t{INT64_MAX} + 1));
    CHECK_TEXT(refusal<int>(1.0), "expected an integer, got a double");
}

TEST(a_double_can_be_read_from_an_integer_that_it_holds_exactly) {
    checkRoundTrip(0.1, Kind::Double);
    checkRoundTrip(0.1F, Kind::Double);
    checkRoundTrip(-HUGE_VAL, Kind::Double);
    CHECK(std::isnan(Value(NAN).as<double>()));
    CHECK(std::signbit(Value(-0.0).as<double>()));
    const auto exact = static_cast<int64_t>(0x1p53);
    CHECK(Value(exact).as<double>() == 0x1p53);
    CHECK_CONTAINS(refusal<double>(exact + 1), "expected a double");
    CHECK_CONTAINS(refusal<double>(INT64_MAX), "expected a double");
}

TEST(a_string_is_a_copy_of_any_utf8) {
    checkRoundTrip(std::string(), Kind::String);
    checkRoundTrip(std::string_view(), Kind::String);
    checkRoundTrip(std::string("a\0b", 3), Kind::String);
    checkRoundTrip(std::string_view("gr\xc3\xbcn \xf0\x9f\x8c\xb1"), Kind::String);
    char buffer[16] = "text";
    const Value fromArray = buffer, fromPointer = &buffer[0];
    buffer[0] = 'n';
    CHECK_TEXT(fromArray.as<const char*>(), "text");
    CHECK(fromPointer == "text");
    for (const char* broken : {"\xff", "\xc3", "\xc0\x80", "\xed\xa0\x80"})
        CHECK_THROWS(Status::InvalidArgument, (void)Value(broken));
}

TEST(bytes_are_neither_a_string_nor_a_list) {
    const std::vector<uint8_t> bytes{0, 0xff};
    checkRoundTrip(bytes, Kind::Bytes);
    checkRoundTrip(std::vector<std::byte>(), Kind::Bytes);
    CHECK(Value(bytes) == std::vector<std::byte>{std::byte{0}, std::byte{0xff}});
    CHECK_TEXT(refusal<std::string>(bytes), "expected a string, got bytes");
    CHECK_TEXT(refusal<std::vector<int>>(bytes), "expected a list, got bytes");
    CHECK_TEXT(refusal<std::vector<uint8_t>>("text"), "expected bytes, got a string");
}

TEST(lists_convert_item_by_item) {
    checkRoundTrip(std::vector<int>(), Kind::List);
    checkRoundTrip(std::vector<bool>{true, false}, Kind::List);
    checkRoundTrip(std::vector<std::vector<int>>{{1}, {}, {2, 3}}, Kind::List);
    checkRoundTrip(std::vector<std::optional<int>>{1, std::nullopt}, Kind::List);
    const Value mixed = Value::list(1, "two", nullptr);
    CHECK(mixed.as<std::vector<Value>>() == std::vector<Value>{1, "two", nullptr});
    CHECK_EQ(Value::list(mixed).as<std::vector<Value>>().size(), 1);
    CHECK_TEXT(refusal<std::vector<int>>(mixed), "expected an integer, got a string");
    CHECK_TEXT(refusal<std::vector<int>>(nullptr), "expected a list, got nil");
    CHECK_TEXT(refusal<std::optional<int>>(mixed), "expected an integer, got a list");
}

TEST(maps_convert_entry_by_entry) {
    using Ages = std::map<std::string, int>;
    const Ages ages{{"ann", 3}, {"bo", 4}};
    checkRoundTrip(ages, Kind::Map);
    checkRoundTrip(Ages(), Kind::Map);
    const std::unordered_map<std::string, int> unordered(ages.begin(), ages.end());
    checkRoundTrip(unordered, Kind::Map);
    CHECK(Value(unordered) == ages);
    CHECK(Value(Ages{{"ann", 3}, {"bo", 5}}) != ages);
    CHECK_TEXT(refusal<Ages>(std::map<int, int>{{1, 2}}), "expected a string, got an integer");
    CHECK_TEXT(refusal<Ages>(Value::list()), "expected a map, got a list");
    const std::map<std::vector<int>, int> keyedByList{{{1}, 2}};
    CHECK_THROWS(Status::InvalidArgument, (void)Value(keyedByList));
}

TEST(a_value_nested_past_64_levels_is_refused) {
    using Box = std::map<int, Value>;
    Value deep = 1, twin = 1;
    for (int depth = 1; depth <= 64; ++depth) {
        for (Value* value : {&deep, &twin})
            *value = depth % 2 ? Value::list(0, *value) : Value(Box{{0, *value}});
    }
    CHECK(deep == twin);
    CHECK_THROWS(Status::InvalidArgument, Value::list(deep));
    CHECK_CONTAINS(lastError(), "at most 64 deep");
    CHECK_THROWS(Status::InvalidArgument, (void)Value(Box{{0, deep}}));
}

TEST(a_long_chain_of_opaque_values_is_freed_without_overflowing_the_stack) {
    Value chain;
    for (int i = 0; i < 100000; ++i)
        chain = Value::opaque(chain);
}

TEST(equality_needs_the_same_kind) {
    CHECK(Value(1) != 1.0);
    CHECK(Value(1) != true);
    CHECK(Value(1) == uint8_t{1});
    CHECK(Value("a") != std::vector<uint8_t>{'a'});
    CHECK(Value(0.0) == -0.0);
    CHECK(Value(NAN) == -NAN);
    CHECK(Value::list(1, 2) != Value::list(2, 1));
}

TEST(a_value_keeps_an_actor_alive_and_gives_it_back) {
    auto actor = spawn("carried");
    const auto ended = monitor(actor);
    Value value = actor;
    CHECK(value.kind() == Kind::Handle);
    CHECK(value == actor.get() && value == ActorRef(actor) && value != spawn());
    CHECK(value.as<ActorRef>() == actor);
    actor = nullptr;
    CHECK_TEXT(value.as<Retained<OpenActor>>()->actorName(), "carried");
    CHECK_CONTAINS(refusal<Retained<Other>>(value), "expected an actor of class");
    CHECK_TEXT(refusal<ActorRef>("carried"), "expected a handle, got a string");
    CHECK(!ended.ready());
    value = nullptr;
    ended.get(patience);
}

TEST(a_handle_that_is_not_an_actor_does_not_convert_to_a_reference) {
    const auto future = delay(1h);
    detail::Handle<actorrt_value> handle;
    CHECK_OK(actorrt_value_create_handle(future.handle(), handle.out()));
    const Value value(std::move(handle));
    CHECK_CONTAINS(refusal<ActorRef>(value), "actor");
    CHECK_CONTAINS(refusal<Retained<OpenActor>>(value), "actor");
}

TEST(an_opaque_value_owns_its_object_and_checks_its_type) {
    const Token token = makeToken();
    {
        const Value value = Value::opaque(token);
        CHECK(value.kind() == Kind::Opaque);
        CHECK(value.asOpaque<Token>() == token);
        CHECK(value == Value(value) && value != Value::opaque(token));
        CHECK_THROWS(Status::InvalidArgument, value.asOpaque<int>());
        CHECK_THROWS(Status::InvalidArgument, Value(1).asOpaque<int>());
        CHECK_TEXT(refusal<int>(value), "expected an integer, got an opaque object");
        CHECK(!isReturned(token));
    }
    CHECK(isReturned(token));
    CHECK_EQ(*Value::opaque(std::make_unique<int>(7)).asOpaque<std::unique_ptr<int>>(), 7);
}

TEST(a_converter_adds_a_type_also_inside_containers) {
    const Value path = std::vector<Point>{{1, 2}, {3, 4}};
    CHECK(path == Value::list(Value::list(1, 2), Value::list(3, 4)));
    CHECK_EQ(path.as<std::vector<Point>>().at(1).y, 4);
    CHECK_TEXT(refusal<Point>(1), "expected a list, got an integer");
}
