// A value that holds one part in many places. Reading each place would take for ever.
#include "space_support.hpp"

#include <map>

using namespace actorrt;

namespace {

using Pair = std::function<Value(const Value&, const Value&)>;

const std::vector<Pair>& eachKindOfPair() {
    static const std::vector<Pair> pairs{
        [](const Value& a, const Value& b) { return Value::list(a, b); },
        [](const Value& a, const Value& b) { return Value(Tuple::of(a, b)); },
        [](const Value& a, const Value& b) { return Value(std::map<int, Value>{{1, a}, {2, b}}); },
    };
    return pairs;
}

/// 2^60 leaves, which are all 1 but the last.
Value doubled(const Pair& pair, int last) {
    Value ones = 1, whole = last;
    for (int level = 0; level < 60; ++level) {
        whole = pair(ones, whole);
        ones = pair(ones, ones);
    }
    return whole;
}

} // namespace

TEST(shared_parts_are_compared_once) {
    for (const Pair& pair : eachKindOfPair()) {
        CHECK(doubled(pair, 1) == doubled(pair, 1));
        CHECK(doubled(pair, 1) != doubled(pair, 2));
    }
    CHECK(doubled(eachKindOfPair()[0], 1) == doubled(eachKindOfPair()[1], 1));
}

TEST(shared_parts_are_hashed_and_matched_once) {
    for (const Pair& pair : eachKindOfPair()) {
        const SequentialSpace space;
        makeIndexed(space);
        const auto waiting = space.getAsync(doubled(pair, 2), formal<int>);
        CHECK_OK(space.put(doubled(pair, 1), 1));
        CHECK_OK(space.put(doubled(pair, 2), 2));
        CHECK_EQ(numberOf(waiting), 2);
        CHECK_EQ(numberOf(space.getp(doubled(pair, 1), formal<int>)), 1);
    }
}

TEST(sharing_does_not_change_what_a_value_matches) {
    const SequentialSpace space;
    makeIndexed(space);
    const auto part = [] { return Value::list(std::string(1000, 'x'), 1); };
    const Value shared = part();
    CHECK_OK(space.put(Value::list(shared, shared), 7));
    CHECK_EQ(numberOf(space.getp(Value::list(part(), part()), formal<int>)), 7);
}
