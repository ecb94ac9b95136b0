// Strategies, indexes, names and lifetimes of tuple spaces.
#include "space_support.hpp"

#include <algorithm>
#include <map>
#include <random>

using namespace actorrt;

namespace {

Space filled(Space space) {
    int number = 0;
    for (const char* tag : {"a", "a", "b", "a", "c", "a", "a"})
        space.put(tag, ++number);
    return space;
}

/// `draw` gives one of `choices` numbers. A uniform one fails for one seed in many thousands.
void checkUniform(int choices, const std::function<int()>& draw) {
    constexpr int expected = 500;
    std::map<int, int> counts;
    for (int i = 0; i < choices * expected; ++i)
        ++counts[draw()];
    CHECK_EQ(counts.size(), choices);
    double chiSquared = 0;
    for (const auto& [number, count] : counts)
        chiSquared += static_cast<double>((count - expected) * (count - expected)) / expected;
    CHECK_LE(chiSquared, 2 * choices + 20);
}

void checkUniformMatches(const Space& space, int matches) {
    checkUniform(matches, [&] { return numberOf(space.query("match", formal<int>)); });
    checkUniform(matches, [&] {
        const Tuple taken = space.get("match", formal<int>);
        space.put(taken);
        return numberOf(taken);
    });
}

} // namespace

TEST(a_query_leaves_its_tuple_and_a_get_takes_it) {
    for (const Space& space : oneOfEachStrategy()) {
        const Tuple milk = Tuple::of("milk", 2);
        for (int i = 0; i < 6; ++i)
            CHECK_OK(space.put("milk", 2));
        CHECK(space.query("milk", formal<int>) == milk);
        CHECK(space.queryp("milk", formal<int>) == milk);
        CHECK(space.queryFor(0ms, "milk", formal<int>) == milk);
        CHECK(space.queryAsync("milk", formal<int>).get() == milk);
        CHECK(space.queryAsyncFor(0ms, "milk", formal<int>).get() == milk);
        CHECK_EQ(space.queryAll("milk", formal<int>).size(), 6);
        CHECK_EQ(space.size(), 6);

        CHECK(space.get("milk", formal<int>) == milk);
        CHECK(space.getp("milk", formal<int>) == milk);
        CHECK(space.getFor(0ms, "milk", formal<int>) == milk);
        CHECK(space.getAsync("milk", formal<int>).get() == milk);
        CHECK(space.getAsyncFor(0ms, "milk", formal<int>).get() == milk);
        CHECK(space.getAll("milk", formal<int>) == std::vector{milk});
        CHECK_EQ(space.size(), 0);
        CHECK(!space.getp(milk) && !space.queryp(milk));
        CHECK(space.getAll(milk).empty() && space.queryAll(milk).empty());
    }
}

TEST(a_sequential_space_finds_the_oldest_match) {
    const Space space = filled(SequentialSpace());
    CHECK_EQ(numberOf(space.getp("b", anyField)), 3);
    CHECK_EQ(numberOf(space.getp("a", anyField)), 1);
    CHECK_TEXT(numbersOf(space.queryAll("a", anyField)), "2 4 6 7");
    CHECK_TEXT(numbersOf(space.getAll("a", anyField)), "2 4 6 7");
    CHECK_EQ(space.size(), 1);
}

TEST(a_pile_finds_the_newest_match) {
    const Space space = filled(PileSpace());
    CHECK_EQ(numberOf(space.getp("b", anyField)), 3);
    CHECK_EQ(numberOf(space.getp("a", anyField)), 7);
    CHECK_TEXT(numbersOf(space.queryAll("a", anyField)), "6 4 2 1");
    CHECK_TEXT(numbersOf(space.getAll("a", anyField)), "6 4 2 1");
}

TEST(a_queue_offers_only_the_run_from_its_oldest_tuple) {
    const Space space = filled(QueueSpace());
    CHECK(!space.getp("b", anyField) && space.getAll("b", anyField).empty());
    CHECK_TEXT(numbersOf(space.queryAll("a", anyField)), "1 2");
    CHECK_TEXT(numbersOf(space.getAll("a", anyField)), "1 2");
    CHECK(!space.queryp("a", anyField));
    CHECK_EQ(numberOf(space.getp("b", anyField)), 3);
}

TEST(a_stack_offers_only_the_run_from_its_newest_tuple) {
    const Space space = filled(StackSpace());
    CHECK(!space.getp("c", anyField) && space.getAll("c", anyField).empty());
    CHECK_TEXT(numbersOf(space.queryAll("a", anyField)), "7 6");
    CHECK_TEXT(numbersOf(space.getAll("a", anyField)), "7 6");
    CHECK(!space.queryp("a", anyField));
    CHECK_EQ(numberOf(space.getp("c", anyField)), 5);
}

TEST(a_random_space_lists_its_matches_oldest_first) {
    const Space space = filled(RandomSpace());
    CHECK_TEXT(numbersOf(space.queryAll("a", anyField)), "1 2 4 6 7");
    makeIndexed(space);
    CHECK_TEXT(numbersOf(space.getAll("a", anyField)), "1 2 4 6 7");
}

TEST(a_seed_repeats_the_choices_of_a_random_space) {
    const auto choices = [](std::optional<std::uint64_t> seed) {
        const RandomSpace space(0, seed);
        for (int i = 0; i < 200; ++i)
            space.put(i % 2, i);
        std::vector<Tuple> taken(200);
        for (int i = 0; i < 200; ++i)
            taken[i] = space.get(i % 2, formal<int>);
        return numbersOf(taken);
    };
    CHECK_TEXT(choices(0), choices(0));
    CHECK(choices(0) != choices(1));
    CHECK(choices(std::nullopt) != choices(std::nullopt));
}

TEST(a_small_random_space_is_uniform_over_unevenly_spread_matches) {
    const RandomSpace space(0, 1);
    for (int i = 0; i < 30; ++i)
        space.put(i < 3 || i == 9 || i == 29 ? "match" : "other", i);
    checkUniformMatches(space, 5);
}

TEST(an_indexed_random_space_is_uniform_after_many_removals) {
    const RandomSpace space(0, 2);
    for (int i = 0; i < 4000; ++i)
        space.put(i < 1000 || i % 7 == 0 ? "match" : "other", i);
    CHECK(space.queryp("match", formal<int>));
    const std::vector kept{0, 1, 2, 3, 500, 999, 1001, 3990, 3997};
    for (int i = 0; i < 4000; ++i) {
        if (std::count(kept.begin(), kept.end(), i) == 0)
            space.getp("match", i);
    }
    checkUniformMatches(space, 9);
}

TEST(more_shapes_than_indexes_all_find_their_matches) {
    constexpr int width = 5;
    for (const bool isPile : {false, true}) {
        const Space space = isPile ? Space(PileSpace()) : Space(SequentialSpace());
        std::mt19937 random(3);
        std::vector<std::vector<int>> model;
        for (int step = 0; step < 3000; ++step) {
            std::vector<int> fields(width);
            std::generate(fields.begin(), fields.end(), [&] { return random() % 3; });
            if (model.size() < 200) {
                space.put(Value(fields).as<Tuple>());
                model.insert(isPile ? model.begin() : model.end(), fields);
                continue;
            }
            // One of 243 shapes, which only the C API can choose at run time.
            actorrt_field pattern[width]{};
            for (int i = 0; i < width; ++i) {
                constexpr actorrt_field_kind kinds[] = {ACTORRT_FIELD_INT, ACTORRT_FIELD_FORMAL,
                                                        ACTORRT_FIELD_ANY};
                pattern[i].kind = kinds[random() % 3];
                pattern[i].formal = ACTORRT_VALUE_INT;
                pattern[i].integer = fields[i];
            }
            const auto expected = std::find_if(model.begin(), model.end(), [&](const auto& tuple) {
                return std::equal(tuple.begin(), tuple.end(), pattern, [](int n, const auto& it) {
                    return it.kind != ACTORRT_FIELD_INT || it.integer == n;
                });
            });
            detail::Handle<actorrt_value> found;
            CHECK_OK(actorrt_space_getp(space.handle(), pattern, width, found.out()));
            CHECK(Value(std::move(found)) == (expected == model.end() ? Value() : *expected));
            if (expected != model.end())
                model.erase(expected);
        }
        CHECK_EQ(space.size(), model.size());
    }
}

TEST(an_index_that_went_unused_misses_nothing) {
    const SequentialSpace space;
    makeIndexed(space);
    CHECK(!space.queryp("late", formal<int>));
    for (int i = 0; i < 10000; ++i) {
        space.put(i);
        space.get(i);
    }
    space.put("late", 1);
    CHECK_EQ(numberOf(space.getp("late", formal<int>)), 1);
}

TEST(a_name_keeps_its_space_even_when_closed) {
    registerSpace("jobs", filled(QueueSpace()));
    lookupSpace("jobs").close();
    CHECK_EQ(numberOf(lookupSpace("jobs").getp("a", anyField)), 1);

    const PileSpace replacement;
    registerSpace("jobs", replacement);
    CHECK(lookupSpace("jobs") == replacement);
    CHECK(unregisterSpace("jobs"));
    CHECK(!unregisterSpace("jobs"));
    CHECK_THROWS(Status::NotFound, lookupSpace("jobs"));
    CHECK_THROWS(Status::InvalidArgument, registerSpace("", replacement));
}

TEST(the_names_of_spaces_are_apart_from_those_of_actors) {
    registerActor("jobs", spawn());
    CHECK_THROWS(Status::NotFound, lookupSpace("jobs"));
    registerSpace("jobs", QueueSpace());
    CHECK(unregisterActor("jobs"));
    CHECK_THROWS(Status::NotFound, lookup("jobs"));
    CHECK(unregisterSpace("jobs"));
}

TEST(a_space_can_be_an_argument_or_a_field) {
    const SequentialSpace directory, replies;
    const auto actor = spawn();
    actor->expose("answer", [](Space in) { in.get(formal<Space>)[0].as<Space>().put(42); });
    directory.put(replies);
    ActorRef(actor).ask("answer", directory).get(patience);
    CHECK_EQ(numberOf(replies.getp(formal<int>)), 42);
    CHECK(directory != replies);
    CHECK_THROWS(Status::InvalidArgument, Value(ActorRef(actor)).as<Space>());
    CHECK_THROWS(Status::InvalidArgument, Value(replies).as<ActorRef>());
}

TEST(a_space_lets_go_of_what_is_taken_and_at_its_end_of_the_rest) {
    const Token taken = makeToken(), left = makeToken();
    {
        const SequentialSpace space;
        makeIndexed(space);
        space.put(1, Value::opaque(taken));
        space.put(2, Value::opaque(left));
        space.get(1, formal<Token>);
        CHECK(isReturned(taken) && !isReturned(left));
    }
    CHECK(isReturned(left));
}

TEST(the_destructor_of_a_field_may_use_the_space) {
    const SequentialSpace space(2);
    const auto noisy = [&] {
        return Value::opaque(std::shared_ptr<void>(nullptr, [&](void*) { space.getp("any"); }));
    };
    space.put(noisy());
    space.put(noisy());
    const auto waiting = space.getAsync(noisy(), 1);
    CHECK(space.putAsync(noisy()).cancel());
    CHECK(waiting.cancel());
    CHECK_EQ(space.getAll(anyField).size(), 2);
}

TEST(the_child_of_a_fork_has_its_own_spaces_and_names) {
    const Space space = filled(SequentialSpace());
    registerSpace("jobs", space);
    runInChild([&] {
        CHECK_STATUS(space.put(1), Status::Inherited);
        CHECK_THROWS(Status::Inherited, space.get("a", 1));
        CHECK_THROWS(Status::Inherited, space.getp("a", 1));
        CHECK_THROWS(Status::Inherited, space.getAsync("a", 1).get());
        CHECK_THROWS(Status::Inherited, space.size());
        CHECK_THROWS(Status::Inherited, space.close());
        CHECK_THROWS(Status::Inherited, registerSpace("old", space));
        CHECK_THROWS(Status::NotFound, lookupSpace("jobs"));

        const QueueSpace fresh;
        CHECK_OUTCOME(fresh.getAsyncFor(1ms, 1), Status::Timeout);
        CHECK_OK(fresh.put(1));
        CHECK(fresh.getp(1));
    });
    CHECK_EQ(space.size(), 7);
    CHECK(unregisterSpace("jobs"));
}
