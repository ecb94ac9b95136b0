// The functions of spaces and tuples refuse a bad argument as all others do: by name, with the
// contexts dropped and the outputs left alone.
#include "futures.h"
#include "refusals.h"

/// It holds the one tuple `good`, which no refused call may take or add to.
static actorrt_space* space;
static actorrt_value* number;
static const actorrt_field good = {.kind = ACTORRT_FIELD_INT, .integer = 1};

static struct {
    actorrt_space* space;
    actorrt_future* future;
    actorrt_value* value;
    actorrt_retrieval retrieval;
    size_t count;
    bool flag;
} out;

static void set_up(void) {
    number = integer(1);
    CHECK_OK(actorrt_space_create(NULL, &space));
    CHECK_OK(actorrt_space_put(space, &good, 1, 0));
}

static void tear_down(void) {
    size_t size = 0;
    CHECK_OK(actorrt_space_size(space, &size));
    CHECK_EQ(size, 1);
    actorrt_release(space);
    actorrt_release(number);
}

static void check_puts_refuse(const char* cause, actorrt_space* in, const actorrt_field* fields,
                              size_t count) {
    CHECK_REFUSED(cause, actorrt_space_put(in, fields, count, 0));
    CHECK_REFUSED(cause, actorrt_space_put_async(in, fields, count, 0, &out.future));
}

static void check_all_refuse(const char* cause, actorrt_space* in, const actorrt_field* fields,
                             size_t count) {
    check_puts_refuse(cause, in, fields, count);
    CHECK_REFUSED(cause, actorrt_space_get(in, fields, count, 0, &out.value));
    CHECK_REFUSED(cause, actorrt_space_getp(in, fields, count, &out.value));
    CHECK_REFUSED(cause, actorrt_space_get_all(in, fields, count, &out.value));
    CHECK_REFUSED(cause, actorrt_space_get_async(in, fields, count, 0, &out.future));
    CHECK_REFUSED(cause, actorrt_space_query(in, fields, count, 0, &out.value));
    CHECK_REFUSED(cause, actorrt_space_queryp(in, fields, count, &out.value));
    CHECK_REFUSED(cause, actorrt_space_query_all(in, fields, count, &out.value));
    CHECK_REFUSED(cause, actorrt_space_query_async(in, fields, count, 0, &out.future));
}

static void check_field_is_refused(const char* cause, actorrt_field field) {
    const actorrt_field fields[] = {{.kind = ACTORRT_FIELD_VALUE, .value = number}, field};
    check_all_refuse(cause, space, fields, 2);
    CHECK_REFUSED(cause, actorrt_value_create_tuple(fields, 2, &out.value));
}

TEST(a_space_that_is_null_or_another_handle_is_refused) {
    set_up();
    actorrt_space* const impostors[] = {NULL, (actorrt_space*)number};
    for (size_t i = 0; i < 2; ++i) {
        check_all_refuse("`space`", impostors[i], &good, 1);
        CHECK_REFUSED("`space`", actorrt_space_size(impostors[i], &out.count));
        CHECK_REFUSED("`space`", actorrt_space_retrieval(impostors[i], &out.retrieval));
        CHECK_REFUSED("`space`", actorrt_space_close(impostors[i]));
        CHECK_REFUSED("`space`", actorrt_space_register("jobs", impostors[i]));
    }
    tear_down();
}

TEST(a_null_output_is_refused_before_anything_is_taken_or_added) {
    set_up();
    CHECK_REFUSED("`space`", actorrt_space_create(NULL, NULL));
    CHECK_REFUSED("`retrieval`", actorrt_space_retrieval(space, NULL));
    CHECK_REFUSED("`size`", actorrt_space_size(space, NULL));
    CHECK_REFUSED("`future`", actorrt_space_put_async(space, &good, 1, 0, NULL));
    CHECK_REFUSED("`tuple`", actorrt_space_get(space, &good, 1, 0, NULL));
    CHECK_REFUSED("`tuple`", actorrt_space_getp(space, &good, 1, NULL));
    CHECK_REFUSED("`tuples`", actorrt_space_get_all(space, &good, 1, NULL));
    CHECK_REFUSED("`future`", actorrt_space_get_async(space, &good, 1, 0, NULL));
    CHECK_REFUSED("`tuple`", actorrt_space_query(space, &good, 1, 0, NULL));
    CHECK_REFUSED("`tuple`", actorrt_space_queryp(space, &good, 1, NULL));
    CHECK_REFUSED("`tuples`", actorrt_space_query_all(space, &good, 1, NULL));
    CHECK_REFUSED("`future`", actorrt_space_query_async(space, &good, 1, 0, NULL));
    tear_down();
}

TEST(bad_options_are_refused) {
    actorrt_space_options options = {0};
    CHECK_REFUSED("`options`", actorrt_space_options_init(NULL, sizeof options));
    CHECK_REFUSED("size", actorrt_space_create(&options, &out.space));
    CHECK_OK(actorrt_space_options_init(&options, sizeof options));
    options.retrieval = (actorrt_retrieval)5;
    CHECK_REFUSED("options.retrieval", actorrt_space_create(&options, &out.space));
}

TEST(bad_fields_are_refused) {
    static const actorrt_field nils[1025];
    set_up();
    check_all_refuse("`fields`", space, NULL, 1);
    check_all_refuse("1024", space, nils, 1025);
    check_all_refuse("1024", space, nils, SIZE_MAX);
    check_field_is_refused("field.kind", (actorrt_field){.kind = (actorrt_field_kind)6});
    check_field_is_refused("field.value", (actorrt_field){.value = (actorrt_value*)space});

    actorrt_field text = {.kind = ACTORRT_FIELD_STRING, .size = 1};
    check_field_is_refused("field.text", text);
    text.text = "\xff";
    check_field_is_refused("UTF-8", text);

    actorrt_field formal = {.kind = ACTORRT_FIELD_FORMAL, .formal = (actorrt_value_kind)10};
    check_field_is_refused("field.formal", formal);
    formal.formal = ACTORRT_VALUE_OPAQUE;
    check_field_is_refused("field.text", formal);

    actorrt_field of_class = {.kind = ACTORRT_FIELD_CLASS};
    check_field_is_refused("`field.value` is nil, not an opaque object", of_class);
    of_class.formal = (actorrt_value_kind)10;
    check_field_is_refused("field.formal", of_class);
    tear_down();
}

TEST(only_a_template_can_have_a_pattern) {
    const actorrt_field patterns[] = {{.kind = ACTORRT_FIELD_FORMAL}, {.kind = ACTORRT_FIELD_ANY}};
    set_up();
    for (size_t i = 0; i < 2; ++i) {
        check_puts_refuse("template", space, &patterns[i], 1);
        CHECK_REFUSED("template", actorrt_value_create_tuple(&patterns[i], 1, &out.value));
    }
    tear_down();
}

TEST(the_deepest_tuple_can_still_be_listed_and_no_template_is_deeper) {
    actorrt_field field = {.kind = ACTORRT_FIELD_VALUE};
    actorrt_value* tuples = NULL;
    set_up();
    while (actorrt_space_put(space, &field, 1, 0) == ACTORRT_OK) {
        CHECK_OK(actorrt_space_get_all(space, &field, 1, &tuples));
        actorrt_release(field.value);
        CHECK_OK(actorrt_value_item(tuples, 0, &field.value));
        actorrt_release(tuples);
    }
    check_all_refuse("nest", space, &field, 1);
    actorrt_release(field.value);
    tear_down();
}

TEST(bad_names_are_refused) {
    set_up();
    CHECK_REFUSED("`name`", actorrt_space_register(NULL, space));
    CHECK_REFUSED("`name`", actorrt_space_register("", space));
    CHECK_REFUSED("`name`", actorrt_space_lookup(NULL, &out.space));
    CHECK_REFUSED("`name`", actorrt_space_unregister(NULL));
    CHECK_REFUSED("`space`", actorrt_space_lookup("jobs", NULL));
    CHECK_FAILS(ACTORRT_NOT_FOUND, "jobs", actorrt_space_lookup("jobs", &out.space));
    tear_down();
}

TEST(tuple_and_instance_values_refuse_bad_arguments) {
    actorrt_value* tuple = NULL;
    set_up();
    actorrt_value* const impostor = (actorrt_value*)space;
    CHECK_OK(actorrt_value_create_tuple(&good, 1, &tuple));
    CHECK_REFUSED("`fields`", actorrt_value_create_tuple(NULL, 1, &out.value));
    CHECK_REFUSED("`value`", actorrt_value_create_tuple(&good, 1, NULL));
    CHECK_REFUSED("`value`", actorrt_value_is_tuple(impostor, &out.flag));
    CHECK_REFUSED("`result`", actorrt_value_is_tuple(tuple, NULL));
    CHECK_REFUSED("list", actorrt_value_count(number, &out.count));
    CHECK_REFUSED("`result`", actorrt_value_count(tuple, NULL));
    CHECK_REFUSED("list", actorrt_value_item(NULL, 0, &out.value));
    CHECK_REFUSED("1", actorrt_value_item(tuple, 1, &out.value));
    CHECK_REFUSED("`result`", actorrt_value_item(tuple, 0, NULL));
    CHECK_REFUSED("`type_name`",
                  actorrt_value_create_instance(NULL, number, context(), probe_drop, &out.value));
    CHECK_REFUSED("`type`",
                  actorrt_value_create_instance("A", impostor, context(), probe_drop, &out.value));
    CHECK_REFUSED("`value`",
                  actorrt_value_create_instance("A", number, context(), probe_drop, NULL));
    actorrt_release(tuple);
    tear_down();
}

TEST(keyed_values_refuse_bad_arguments) {
    actorrt_value *object = NULL, *keyed = NULL;
    set_up();
    CHECK_OK(actorrt_value_create_opaque("A", &out, NULL, &object));
    CHECK_OK(actorrt_value_create_keyed(object, NULL, NULL, NULL, 0, &keyed));
    CHECK_REFUSED("`object`", actorrt_value_create_keyed(NULL, NULL, NULL, NULL, 0, &out.value));
    CHECK_REFUSED("`object`", actorrt_value_create_keyed(keyed, NULL, NULL, NULL, 0, &out.value));
    CHECK_REFUSED("`readable`",
                  actorrt_value_create_keyed(object, keyed, NULL, NULL, 0, &out.value));
    CHECK_REFUSED("`key`", actorrt_value_create_keyed(object, NULL, number, NULL, 0, &out.value));
    CHECK_REFUSED("`classes`", actorrt_value_create_keyed(object, NULL, NULL, NULL, 1, &out.value));
    CHECK_REFUSED("`value`", actorrt_value_create_keyed(object, NULL, NULL, NULL, 0, NULL));
    CHECK_REFUSED("`value`", actorrt_value_object((actorrt_value*)space, &out.value));
    CHECK_REFUSED("`result`", actorrt_value_object(keyed, NULL));
    actorrt_release(keyed);
    actorrt_release(object);
    tear_down();
}
