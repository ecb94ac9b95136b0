// Tuple spaces and tuples, through the C API.
#include "futures.h"

#define INT(number) {.kind = ACTORRT_FIELD_INT, .integer = (number)}
#define TEXT(literal) {.kind = ACTORRT_FIELD_STRING, .text = (literal), .size = sizeof(literal) - 1}
#define VALUE(it) {.kind = ACTORRT_FIELD_VALUE, .value = (it)}
#define FORMAL(of) {.kind = ACTORRT_FIELD_FORMAL, .formal = (of)}
#define ANY {.kind = ACTORRT_FIELD_ANY}
/// An array of fields, and its length.
#define FIELDS(...)                                                                                \
    (actorrt_field[]){__VA_ARGS__}, sizeof((actorrt_field[]){__VA_ARGS__}) / sizeof(actorrt_field)

static actorrt_space* make_space(actorrt_retrieval retrieval, size_t capacity) {
    actorrt_space_options options;
    CHECK_OK(actorrt_space_options_init(&options, sizeof options));
    options.retrieval = retrieval;
    options.capacity = capacity;
    options.is_seeded = true;
    actorrt_space* space = NULL;
    CHECK_OK(actorrt_space_create(&options, &space));
    return space;
}

static void put(actorrt_space* space, int64_t number) {
    CHECK_OK(actorrt_space_put(space, FIELDS(INT(number)), 0));
}

static size_t size_of(actorrt_space* space) {
    size_t size = 0;
    CHECK_OK(actorrt_space_size(space, &size));
    return size;
}

/// The first field of the tuple, which it releases.
static int64_t take_first(actorrt_value* tuple) {
    actorrt_value* item = NULL;
    CHECK_OK(actorrt_value_item(tuple, 0, &item));
    const int64_t number = int_of(item);
    actorrt_release(item);
    actorrt_release(tuple);
    return number;
}

/// The first fields of a list of tuples, as the digits of one number. It releases the list.
static int64_t take_digits(actorrt_value* tuples) {
    size_t count = 0;
    int64_t digits = 0;
    CHECK_OK(actorrt_value_count(tuples, &count));
    for (size_t i = 0; i < count; ++i) {
        actorrt_value* tuple = NULL;
        CHECK_OK(actorrt_value_item(tuples, i, &tuple));
        digits = 10 * digits + take_first(tuple);
    }
    actorrt_release(tuples);
    return digits;
}

static int64_t take_answer(actorrt_future* future) {
    actorrt_value* tuple = NULL;
    CHECK_OK(actorrt_future_get(future, CHECK_PATIENCE, &tuple));
    actorrt_release(future);
    return take_first(tuple);
}

static bool has_match(actorrt_space* space, const actorrt_field* fields, size_t count) {
    actorrt_value* tuple = NULL;
    CHECK_OK(actorrt_space_queryp(space, fields, count, &tuple));
    actorrt_release(tuple);
    return tuple != NULL;
}

TEST(a_space_is_sequential_and_unbounded_by_default) {
    actorrt_space_options options;
    memset(&options, 0xff, sizeof options);
    CHECK_OK(actorrt_space_options_init(&options, sizeof options));
    CHECK(options.retrieval == ACTORRT_SPACE_SEQUENTIAL && !options.is_seeded && !options.capacity);

    actorrt_space* space = NULL;
    actorrt_retrieval retrieval = ACTORRT_SPACE_RANDOM;
    CHECK_OK(actorrt_space_create(NULL, &space));
    CHECK_OK(actorrt_space_retrieval(space, &retrieval));
    CHECK_EQ(retrieval, ACTORRT_SPACE_SEQUENTIAL);
    for (int i = 0; i < 1000; ++i)
        put(space, i);
    CHECK_EQ(size_of(space), 1000);
    actorrt_release(space);
}

TEST(each_retrieval_lists_its_own_matches) {
    const int64_t expected[] = {124, 12, 4, 421, 124};
    for (int i = ACTORRT_SPACE_SEQUENTIAL; i <= ACTORRT_SPACE_RANDOM; ++i) {
        actorrt_space* space = make_space((actorrt_retrieval)i, 0);
        actorrt_retrieval retrieval;
        CHECK_OK(actorrt_space_retrieval(space, &retrieval));
        CHECK_EQ(retrieval, i);
        put(space, 1);
        put(space, 2);
        CHECK_OK(actorrt_space_put(space, FIELDS(TEXT("three")), 0));
        put(space, 4);
        actorrt_value* tuples = NULL;
        CHECK_OK(actorrt_space_query_all(space, FIELDS(FORMAL(ACTORRT_VALUE_INT)), &tuples));
        CHECK_EQ(take_digits(tuples), expected[i]);
        CHECK_OK(actorrt_space_get_all(space, FIELDS(FORMAL(ACTORRT_VALUE_INT)), &tuples));
        CHECK_EQ(take_digits(tuples), expected[i]);
        CHECK_OK(actorrt_space_get_all(space, FIELDS(FORMAL(ACTORRT_VALUE_INT)), &tuples));
        CHECK_EQ(take_digits(tuples), 0);
        actorrt_release(space);
    }
}

TEST(a_miss_is_null_or_a_timeout) {
    actorrt_space* space = make_space(ACTORRT_SPACE_QUEUE, 0);
    actorrt_value* tuple = NULL;
    put(space, 1);
    put(space, 2);
    CHECK_OK(actorrt_space_query(space, FIELDS(ANY), 0, &tuple));
    CHECK_EQ(take_first(tuple), 1);
    CHECK_OK(actorrt_space_get(space, FIELDS(ANY), 0, &tuple));
    CHECK_EQ(take_first(tuple), 1);
    CHECK_OK(actorrt_space_getp(space, FIELDS(ANY), &tuple));
    CHECK_EQ(take_first(tuple), 2);

    CHECK_OK(actorrt_space_getp(space, FIELDS(ANY), &tuple));
    CHECK(!tuple);
    CHECK_STATUS(actorrt_space_get(space, FIELDS(ANY), MILLISECOND, &tuple), ACTORRT_TIMEOUT);
    CHECK_STATUS(actorrt_space_query(space, FIELDS(ANY), 0, &tuple), ACTORRT_TIMEOUT);
    actorrt_release(space);
}

TEST(futures_wait_for_a_tuple_and_for_room) {
    actorrt_space* space = make_space(ACTORRT_SPACE_SEQUENTIAL, 1);
    actorrt_future *first, *second, *query, *get;
    put(space, 1);
    CHECK_OK(actorrt_space_get_async(space, FIELDS(INT(2)), HOUR, &get));
    CHECK_OK(actorrt_space_query_async(space, FIELDS(INT(2)), HOUR, &query));
    CHECK_OK(actorrt_space_put_async(space, FIELDS(INT(2)), HOUR, &second));
    CHECK(!is_ready(get) && !is_ready(query) && !is_ready(second));
    CHECK_OK(actorrt_space_get_async(space, FIELDS(ANY), 0, &first));
    CHECK_EQ(take_answer(first), 1);
    CHECK_OK(take_status(second));
    CHECK_EQ(take_answer(query), 2);
    CHECK_EQ(take_answer(get), 2);
    CHECK_EQ(size_of(space), 0);
    actorrt_release(space);
}

TEST(a_withdrawn_get_returns_its_tuple_once) {
    actorrt_space* space = make_space(ACTORRT_SPACE_QUEUE, 0);
    actorrt_future* get = NULL;
    actorrt_value* tuples = NULL;
    put(space, 1);
    put(space, 2);
    CHECK_OK(actorrt_space_get_async(space, FIELDS(ANY), ACTORRT_FOREVER, &get));
    CHECK_OK(actorrt_future_withdraw(get));
    CHECK_EQ(size_of(space), 2);
    CHECK_OK(actorrt_future_withdraw(get));
    actorrt_release(get);
    CHECK_OK(actorrt_space_get_all(space, FIELDS(ANY), &tuples));
    CHECK_EQ(take_digits(tuples), 12);
    actorrt_release(space);
}

TEST(a_released_get_takes_nothing_even_with_a_timeout_pending) {
    actorrt_space* space = make_space(ACTORRT_SPACE_QUEUE, 0);
    actorrt_future* get = NULL;
    CHECK_OK(actorrt_space_get_async(space, FIELDS(ANY), HOUR, &get));
    actorrt_release(get);
    put(space, 1);
    CHECK_EQ(size_of(space), 1);
    actorrt_release(space);
}

TEST(a_closed_space_refuses_puts_and_waits) {
    actorrt_space* space = make_space(ACTORRT_SPACE_QUEUE, 0);
    actorrt_value* tuple = NULL;
    put(space, 1);
    CHECK_OK(actorrt_space_close(space));
    CHECK_STATUS(actorrt_space_put(space, FIELDS(INT(2)), HOUR), ACTORRT_CLOSED);
    CHECK_OK(actorrt_space_get(space, FIELDS(ANY), HOUR, &tuple));
    CHECK_EQ(take_first(tuple), 1);
    CHECK_STATUS(actorrt_space_get(space, FIELDS(ANY), HOUR, &tuple), ACTORRT_CLOSED);
    actorrt_release(space);
}

TEST(a_name_keeps_a_space_until_it_is_freed) {
    actorrt_space *space = make_space(ACTORRT_SPACE_QUEUE, 0), *found = NULL;
    put(space, 1);
    CHECK_OK(actorrt_space_register("jobs", space));
    actorrt_release(space);
    CHECK_OK(actorrt_space_lookup("jobs", &found));
    CHECK_EQ(size_of(found), 1);
    actorrt_release(found);
    CHECK_OK(actorrt_space_unregister("jobs"));
    CHECK_STATUS(actorrt_space_lookup("jobs", &found), ACTORRT_NOT_FOUND);
    CHECK_STATUS(actorrt_space_unregister("jobs"), ACTORRT_NOT_FOUND);
}

TEST(a_field_is_the_same_given_directly_or_as_a_value) {
    actorrt_space* space = make_space(ACTORRT_SPACE_SEQUENTIAL, 0);
    actorrt_value *two = integer(2), *text = NULL;
    CHECK_OK(actorrt_value_create_string("a\0b", 3, &text));
    CHECK_OK(actorrt_space_put(space, FIELDS(TEXT("a\0b"), VALUE(two), VALUE(NULL)), 0));
    CHECK(has_match(space, FIELDS(VALUE(text), INT(2), FORMAL(ACTORRT_VALUE_NIL))));
    CHECK(!has_match(space, FIELDS(TEXT("a"), ANY, ANY)));
    CHECK_OK(actorrt_space_put(space, NULL, 0, 0));
    CHECK(has_match(space, NULL, 0));
    actorrt_release(two);
    actorrt_release(text);
    actorrt_release(space);
}

TEST(a_tuple_is_a_list_that_knows_it_is_a_tuple) {
    actorrt_value *tuple = NULL, *list = NULL;
    actorrt_value* const* items = NULL;
    size_t count = 0;
    bool flag = false;
    CHECK_OK(actorrt_value_create_tuple(FIELDS(INT(7), TEXT("milk")), &tuple));
    CHECK_OK(actorrt_value_get_list(tuple, &items, &count));
    CHECK(count == 2 && int_of(items[0]) == 7);
    CHECK_OK(actorrt_value_create_list(items, count, &list));
    CHECK_OK(actorrt_value_equals(tuple, list, &flag));
    CHECK(flag);
    CHECK_OK(actorrt_value_is_tuple(list, &flag));
    CHECK(!flag);
    CHECK_OK(actorrt_value_is_tuple(tuple, &flag));
    CHECK(flag);
    CHECK_OK(actorrt_value_is_tuple(NULL, &flag));
    CHECK(!flag);
    CHECK_EQ(take_first(tuple), 7);
    CHECK_EQ(take_first(list), 7);
}

TEST(the_formal_of_an_instance_needs_both_its_name_and_its_type) {
    actorrt_space* space = make_space(ACTORRT_SPACE_SEQUENTIAL, 0);
    actorrt_value *type = integer(1), *other_type = integer(2), *instance = NULL;
    probe object = {0};
    void* read = NULL;
    CHECK_OK(actorrt_value_create_instance("Apple", type, &object, probe_drop, &instance));
    CHECK_OK(actorrt_value_get_opaque(instance, "Apple", &read));
    CHECK(read == &object);
    CHECK_OK(actorrt_space_put(space, FIELDS(VALUE(instance)), 0));
    CHECK(has_match(space, FIELDS(VALUE(instance))));
    actorrt_release(instance);

    actorrt_field formal = FORMAL(ACTORRT_VALUE_OPAQUE);
    formal.text = "Apple";
    CHECK(!has_match(space, &formal, 1));
    formal.value = other_type;
    CHECK(!has_match(space, &formal, 1));
    formal.value = type;
    CHECK(has_match(space, &formal, 1));
    formal.text = "Pear";
    CHECK(!has_match(space, &formal, 1));

    CHECK_EQ(load(&object.drops), 0);
    actorrt_release(space);
    CHECK_EQ(load(&object.drops), 1);
    actorrt_release(type);
    actorrt_release(other_type);
}

/// Addresses, for objects, keys and classes.
static char things[3];

static actorrt_value* thing(size_t index) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_value_create_opaque("thing", &things[index], NULL, &value));
    return value;
}

/// Whether a tuple of `value` matches the template, with and without an index.
static bool is_match(actorrt_value* value, const actorrt_field* fields, size_t count) {
    actorrt_space* space = make_space(ACTORRT_SPACE_SEQUENTIAL, 0);
    actorrt_value *scanned = NULL, *indexed = NULL;
    CHECK_OK(actorrt_space_put(space, FIELDS(VALUE(value)), 0));
    CHECK_OK(actorrt_space_queryp(space, fields, count, &scanned));
    for (int i = 0; i < 40; ++i)
        CHECK_OK(actorrt_space_put(space, NULL, 0, 0));
    CHECK_OK(actorrt_space_queryp(space, fields, count, &indexed));
    CHECK(scanned == indexed);
    const bool is_found = scanned != NULL;
    actorrt_release(scanned);
    actorrt_release(indexed);
    actorrt_release(space);
    return is_found;
}

#define CLASS(it, of) {.kind = ACTORRT_FIELD_CLASS, .formal = (of), .value = (it)}

TEST(a_keyed_value_reads_as_another_and_has_classes) {
    const void* const classes[] = {&things[1], &things[1]};
    actorrt_value *object = thing(0), *base = thing(1), *seven = integer(7), *keyed, *carried;
    CHECK_OK(actorrt_value_create_keyed(object, seven, NULL, classes, 2, &keyed));
    CHECK_EQ(int_of(keyed), 7);
    CHECK_OK(actorrt_value_object(keyed, &carried));
    CHECK(carried == object);
    CHECK_OK(actorrt_value_object(seven, &carried));
    CHECK(carried == NULL);

    CHECK(is_match(keyed, FIELDS(INT(7))) && is_match(seven, FIELDS(VALUE(keyed))));
    CHECK(is_match(keyed, FIELDS(FORMAL(ACTORRT_VALUE_INT))) && !is_match(keyed, FIELDS(INT(8))));
    CHECK(is_match(keyed, FIELDS(CLASS(base, ACTORRT_VALUE_OPAQUE))));
    CHECK(!is_match(keyed, FIELDS(CLASS(object, ACTORRT_VALUE_OPAQUE))));
    CHECK(!is_match(seven, FIELDS(CLASS(base, ACTORRT_VALUE_HANDLE))));
    actorrt_release(keyed);
    actorrt_release(seven);
    actorrt_release(base);
    actorrt_release(object);
}

TEST(values_of_one_kind_and_one_key_are_equal) {
    actorrt_value *first = thing(0), *second = thing(1), *key = thing(2), *seven = integer(7);
    actorrt_value *one, *twin, *number;
    CHECK_OK(actorrt_value_create_keyed(first, NULL, key, NULL, 0, &one));
    CHECK_OK(actorrt_value_create_keyed(second, NULL, key, NULL, 0, &twin));
    CHECK_OK(actorrt_value_create_keyed(first, seven, key, NULL, 0, &number));
    CHECK(is_match(one, FIELDS(VALUE(twin))) && !is_match(one, FIELDS(VALUE(first))));
    CHECK(!is_match(number, FIELDS(VALUE(one))) && !is_match(number, FIELDS(INT(7))));
    actorrt_value* const all[] = {first, second, key, seven, one, twin, number};
    for (size_t i = 0; i < sizeof all / sizeof all[0]; ++i)
        actorrt_release(all[i]);
}
