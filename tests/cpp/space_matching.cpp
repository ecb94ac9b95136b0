// Which tuples a template matches, whether it is scanned for, indexed or waited for.
#include "space_support.hpp"

#include <cmath>
#include <limits>
#include <map>

using namespace actorrt;

namespace {

struct Apple {};
struct Pear {};

/// It can be viewed as text, but its Value is its length.
struct Word {
    operator std::string_view() const { return "four"; }
};

/// Also checks that a scan, an index and a waiter agree.
template <class Pattern>
bool matches(const Value& field, const Pattern& pattern) {
    const SequentialSpace space;
    const auto waiter = space.queryAsync(pattern);
    CHECK_OK(space.put(field));
    const bool isMatch = space.queryp(pattern).has_value();
    CHECK_EQ(waiter.ready(), isMatch);
    makeIndexed(space);
    CHECK_EQ(space.getp(pattern).has_value(), isMatch);
    return isMatch;
}

/// No two are equal.
std::vector<Value> samples() {
    using Bytes = std::vector<std::uint8_t>;
    using Map = std::map<int, int>;
    return {nullptr,
            false,
            true,
            0,
            1,
            0.0,
            1.0,
            "",
            "1",
            Bytes{},
            Bytes{'1'},
            Value::list(),
            Value::list(1),
            Value::list(1.0),
            Map{},
            Map{{1, 1}},
            QueueSpace(),
            ActorRef(spawn()),
            Value::opaque(Apple{}),
            Value::opaque(Apple{})};
}

template <class T>
void checkFormal(Value::Kind kind) {
    for (const Value& sample : samples())
        CHECK_EQ(matches(sample, formal<T>), sample.kind() == kind);
}

} // namespace

template <>
struct actorrt::ValueConverter<Word> {
    static Value to(const Word& word) { return std::string_view(word).size(); }
};

TEST(a_value_matches_only_an_equal_one_of_its_kind) {
    const auto values = samples();
    for (const Value& field : values) {
        CHECK(matches(field, anyField));
        for (const Value& pattern : values)
            CHECK_EQ(matches(field, pattern), &field == &pattern);
    }
}

TEST(a_formal_matches_every_field_of_its_kind) {
    checkFormal<std::nullptr_t>(Value::Kind::Nil);
    checkFormal<bool>(Value::Kind::Bool);
    checkFormal<std::uint8_t>(Value::Kind::Int);
    checkFormal<float>(Value::Kind::Double);
    checkFormal<std::string>(Value::Kind::String);
    checkFormal<const char*>(Value::Kind::String);
    checkFormal<std::vector<std::byte>>(Value::Kind::Bytes);
    checkFormal<std::vector<std::string>>(Value::Kind::List);
    checkFormal<Tuple>(Value::Kind::List);
    checkFormal<std::map<std::string, bool>>(Value::Kind::Map);
    checkFormal<ActorRef>(Value::Kind::Handle);
    checkFormal<Retained<OpenActor>>(Value::Kind::Handle);
    checkFormal<QueueSpace>(Value::Kind::Handle);
    checkFormal<Apple>(Value::Kind::Opaque);
}

TEST(the_formal_of_a_type_that_is_no_value_matches_exactly_that_type) {
    CHECK(!matches(Value::opaque(Apple{}), formal<Pear>));
    CHECK(matches(Value::opaque(std::vector<Apple>(1)), formal<std::vector<Apple>>));
    CHECK(!matches(Value::list(), formal<std::vector<Apple>>));
    CHECK(matches(Value::opaque(std::map<int, Apple>()), formal<std::map<int, Apple>>));
}

TEST(a_field_of_the_users_type_goes_through_its_converter) {
    CHECK(matches(4, Word{}));
    CHECK(Tuple::of(Word{})[0] == Value(Word{}));
}

TEST(all_integer_types_are_one) {
    CHECK(matches(std::int8_t{7}, std::uint64_t{7}));
    CHECK(matches(INT64_MIN, INT64_MIN));
    CHECK(matches(INT64_MAX, std::uint64_t{INT64_MAX}));
    CHECK(!matches(-1, UINT32_MAX));
}

TEST(an_integer_past_64_bits_is_an_error) {
    const SequentialSpace space;
    CHECK_THROWS(Status::InvalidArgument, space.put(UINT64_MAX));
    CHECK_THROWS(Status::InvalidArgument, space.getp(UINT64_MAX));
    CHECK_EQ(space.size(), 0);
}

TEST(zeros_match_and_so_do_nans_at_any_depth) {
    const double nan = std::nan("1"), otherNan = -std::nan("2");
    CHECK(matches(0.0, -0.0));
    CHECK(matches(nan, otherNan));
    CHECK(!matches(nan, std::numeric_limits<double>::infinity()));
    CHECK(matches(Value::list(0.0, nan), Value::list(-0.0, otherNan)));
    CHECK(std::signbit(Tuple::of(-0.0)[0].as<double>()));
}

TEST(text_of_any_length_matches_in_any_form) {
    for (std::size_t length = 0; length < 70; ++length) {
        const std::string text(length, 'x');
        CHECK(matches(text, text) && matches(text, text.c_str()) && matches(text, Value(text)));
        CHECK(!matches(text, text + '\0'));
        CHECK_TEXT(Tuple::of(text)[0].as<const char*>(), text);
    }
    CHECK(matches("", std::string_view()));
    CHECK(matches(nullptr, static_cast<const char*>(nullptr)));
    CHECK_STATUS(SequentialSpace().putFor(0ms, "\xff"), Status::InvalidArgument);
}

TEST(a_nested_tuple_equals_a_list_of_the_same_items) {
    CHECK(matches(Tuple::of(1, "a", 2.5), Value::list(1, "a", 2.5)));
    CHECK(matches(Value::list(1, "a"), Value(Tuple::of(1, "a"))));
}

TEST(maps_match_exactly_when_they_are_equal) {
    const std::map<int, int> rising{{1, 2}, {3, 4}};
    const std::map<int, int, std::greater<>> falling(rising.begin(), rising.end());
    CHECK_EQ(matches(rising, falling), Value(rising) == Value(falling));
}

TEST(a_template_matches_only_tuples_of_its_length) {
    const SequentialSpace space;
    space.put(1, 2);
    CHECK(!space.queryp() && !space.queryp(1) && !space.queryp(1, 2, anyField));
    space.put();
    CHECK(space.getp() == Tuple());
    CHECK_EQ(space.size(), 1);
}

TEST(a_tuple_has_at_most_1024_fields) {
    const SequentialSpace space;
    const auto longest = Value(std::vector<int>(1024)).as<Tuple>();
    const auto tooLong = Value(std::vector<int>(1025)).as<Tuple>();
    makeIndexed(space);
    CHECK_OK(space.put(longest));
    CHECK(space.getp(longest) == longest);
    CHECK_STATUS(space.putFor(0ms, tooLong), Status::InvalidArgument);
    CHECK_THROWS(Status::InvalidArgument, space.getp(tooLong));
}

TEST(a_stored_tuple_and_a_waiting_template_are_copies) {
    const SequentialSpace space;
    std::string text(100, 'a');
    std::vector list{1};
    space.put(text, list);
    const auto waiter = space.getAsync(text);
    text[0] = 'b';
    list[0] = 2;
    CHECK(space.getp(std::string(100, 'a'), std::vector{1}));
    space.put(std::string(100, 'a'));
    CHECK(waiter.ready());
}

TEST(a_tuple_is_indexed_and_compared_by_its_fields) {
    const Tuple milk = Tuple::of("milk", 2);
    CHECK_EQ(milk.size(), 2);
    CHECK(milk[0] == "milk" && milk[1] == 2);
    CHECK_THROWS(Status::InvalidArgument, milk[2]);
    CHECK(milk == Value::list("milk", 2).as<Tuple>());
    CHECK(milk != Tuple::of("milk", 2.0));
    CHECK_THROWS(Status::InvalidArgument, Value(1).as<Tuple>());
}
