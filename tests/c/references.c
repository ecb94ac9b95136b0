// Values, named calls, the ends of actors, supervisors, names and routers, and the bad arguments
// that their functions refuse.
#include "refusals.h"
#include "support.h"

#include <math.h>

#define WAIT ACTORRT_DELIVER_WAIT

/// The handles that a case has made, which it releases together.
static struct {
    void* handles[256];
    size_t count;
} kept;

static void* keep(void* handle) {
    CHECK(kept.count < sizeof kept.handles / sizeof *kept.handles);
    return kept.handles[kept.count++] = handle;
}

static void release_kept(void) {
    while (kept.count > 0)
        actorrt_release(kept.handles[--kept.count]);
}

static actorrt_value* integer(int64_t number) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_value_create_int(number, &value));
    return keep(value);
}

static actorrt_value* real(double number) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_value_create_double(number, &value));
    return keep(value);
}

static actorrt_value* list_of(actorrt_value* item) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_value_create_list(&item, 1, &value));
    return keep(value);
}

static actorrt_value_kind kind_of(actorrt_value* value) {
    actorrt_value_kind kind = ACTORRT_VALUE_NIL;
    CHECK_OK(actorrt_value_kind_of(value, &kind));
    return kind;
}

static bool are_equal(actorrt_value* value, actorrt_value* other) {
    bool result = false;
    CHECK_OK(actorrt_value_equals(value, other, &result));
    return result;
}

static actorrt_future* ask(actorrt_ref* target, const char* name, actorrt_value* arguments) {
    actorrt_future* future = NULL;
    CHECK_OK(actorrt_ref_ask(target, name, arguments, &future));
    return keep(future);
}

static actorrt_status status_of(actorrt_future* future) {
    actorrt_value* value = NULL;
    const actorrt_status status = actorrt_future_get(future, CHECK_PATIENCE, &value);
    actorrt_release(value);
    return status;
}

static int64_t number_of(actorrt_future* future) {
    actorrt_value* value = NULL;
    int64_t number = 0;
    CHECK_OK(actorrt_future_get(future, CHECK_PATIENCE, &value));
    CHECK_OK(actorrt_value_get_int(keep(value), &number));
    return number;
}

/// Calls actorrt_ref_stop, actorrt_ref_kill or actorrt_ref_watch, and waits for its future.
static actorrt_status await(actorrt_status (*function)(actorrt_ref*, actorrt_future**),
                            actorrt_ref* target) {
    actorrt_future* future = NULL;
    CHECK_OK(function(target, &future));
    return status_of(keep(future));
}

static actorrt_error* make_error(actorrt_status status, const char* message) {
    actorrt_error* error = NULL;
    CHECK_OK(actorrt_error_create(status, "Oops", message, NULL, &error));
    return error;
}

/// What happens to the counters of a case.
static struct {
    int made;
    int stops;
    int failures;
    int drops;
} counters;

/// A counter has a total, which is its context, and these two methods.
static void add(void* data, void* total, const char* name, actorrt_value* arguments) {
    actorrt_value* const* items = NULL;
    size_t count = 0;
    int64_t amount = 0;
    actorrt_value* result = NULL;
    (void)data;
    CHECK_TEXT(name, "add");
    if (arguments && (actorrt_value_get_list(arguments, &items, &count) != ACTORRT_OK ||
                      actorrt_value_get_int(items[0], &amount) != ACTORRT_OK)) {
        actorrt_error* error = make_error(ACTORRT_INVALID_ARGUMENT, actorrt_last_error());
        CHECK_OK(actorrt_call_refuse(error));
        actorrt_release(error);
        return;
    }
    CHECK_OK(actorrt_value_create_int(*(int64_t*)total += amount, &result));
    CHECK_OK(actorrt_call_return(result));
    actorrt_release(result);
}

static void fail(void* data, void* total, const char* name, actorrt_value* arguments) {
    actorrt_error* error = make_error(ACTORRT_FAILED, "broken");
    (void)data, (void)total, (void)name, (void)arguments;
    CHECK_OK(actorrt_call_fail(error));
    actorrt_release(error);
}

static void note_stop(void* total) {
    CHECK(total && actorrt_actor_current());
    bump(&counters.stops);
}

static void note_failure(void* total, actorrt_error* error) {
    CHECK(total && error);
    bump(&counters.failures);
}

static void drop_total(void* total) {
    free(total);
    bump(&counters.drops);
}

/// The totals of a case's counters start at 100, 200 and so on, which tells them apart.
static actorrt_actor* make_counter(actorrt_on_error on_error) {
    actorrt_actor_options options = actor_options();
    int64_t* total = malloc(sizeof *total);
    CHECK(total);
    bump(&counters.made);
    *total = 100 * load(&counters.made);
    options.name = "counter";
    options.on_error = on_error;
    options.on_stop = note_stop;
    options.on_failure = note_failure;
    actorrt_actor* actor = spawn_with(&options, total, drop_total);
    CHECK_OK(actorrt_actor_expose(actor, "add", add, NULL, NULL));
    CHECK_OK(actorrt_actor_expose(actor, "fail", fail, NULL, NULL));
    return actor;
}

static actorrt_actor* counter(void) {
    return keep(make_counter(ACTORRT_ON_ERROR_STOP));
}

static int64_t total_of(actorrt_ref* target) {
    return number_of(ask(target, "add", NULL));
}

static void crash(actorrt_ref* target) {
    CHECK_STATUS(status_of(ask(target, "fail", NULL)), ACTORRT_FAILED);
}

/// Releases everything, and checks that each counter is dropped once.
static void end_case(void) {
    release_kept();
    CHECK_EVENTUALLY(load(&counters.drops) == load(&counters.made));
}

/// The data of an exit handler.
typedef struct {
    probe probe;
    actorrt_actor* exited;
    actorrt_status reason;
} notice;

static void hear(void* data, void* context, actorrt_actor* exited, const char* name,
                 actorrt_error* reason) {
    notice* self = data;
    CHECK_TEXT(name, "counter");
    self->exited = exited;
    self->reason = ACTORRT_OK;
    if (reason)
        CHECK_OK(actorrt_error_describe(reason, &self->reason, NULL, NULL, NULL));
    probe_run(&self->probe, context);
}

static void probe_method(void* data, void* context, const char* name, actorrt_value* arguments) {
    (void)name, (void)arguments;
    probe_run(data, context);
}

static actorrt_actor* counter_factory(void* data, actorrt_error** error) {
    (void)error;
    probe_run(data, NULL);
    return make_counter(ACTORRT_ON_ERROR_STOP);
}

static actorrt_supervisor* supervisor_with(actorrt_strategy strategy, size_t max_restarts) {
    actorrt_supervisor_options options;
    actorrt_supervisor* supervisor = NULL;
    CHECK_OK(actorrt_supervisor_options_init(&options, sizeof options));
    options.strategy = strategy;
    options.max_restarts = max_restarts;
    options.period_ns = ACTORRT_FOREVER;
    options.backoff_ns = -1;
    CHECK_OK(actorrt_supervisor_create(&options, &supervisor));
    return keep(supervisor);
}

static actorrt_supervised* supervise(actorrt_supervisor* supervisor, probe* factory) {
    actorrt_supervised* child = NULL;
    CHECK_OK(actorrt_supervisor_supervise(supervisor, ACTORRT_RESTART_ON_FAILURE, counter_factory,
                                          factory, probe_drop, &child));
    return keep(child);
}

TEST(scalars_strings_and_bytes_read_back) {
    actorrt_value* value = NULL;
    bool flag = false;
    double number = 0;
    const char* text = NULL;
    const uint8_t* bytes = NULL;
    size_t size = 0;
    CHECK_EQ(kind_of(NULL), ACTORRT_VALUE_NIL);
    CHECK_EQ(kind_of(integer(1)), ACTORRT_VALUE_INT);
    CHECK_EQ(kind_of(real(1)), ACTORRT_VALUE_DOUBLE);
    CHECK_OK(actorrt_value_get_double(integer(3), &number));
    CHECK(number == 3);

    CHECK_OK(actorrt_value_create_bool(true, &value));
    CHECK_EQ(kind_of(keep(value)), ACTORRT_VALUE_BOOL);
    CHECK_OK(actorrt_value_get_bool(value, &flag));
    CHECK(flag);

    CHECK_OK(actorrt_value_create_string("a\0bc", 3, &value));
    CHECK_EQ(kind_of(keep(value)), ACTORRT_VALUE_STRING);
    CHECK_OK(actorrt_value_get_string(value, &text, &size));
    CHECK(size == 3 && memcmp(text, "a\0b", 4) == 0);

    CHECK_OK(actorrt_value_create_bytes((const uint8_t*)"\xff", 1, &value));
    CHECK_EQ(kind_of(keep(value)), ACTORRT_VALUE_BYTES);
    CHECK_OK(actorrt_value_get_bytes(value, &bytes, &size));
    CHECK(size == 1 && bytes[0] == 0xff);
    end_case();
}

TEST(a_map_keeps_its_order_and_equality_ignores_it) {
    actorrt_value* const items[] = {integer(2), NULL, NULL, real(NAN), integer(2), NULL};
    actorrt_value *map = NULL, *reversed = NULL;
    actorrt_value* const* entries = NULL;
    size_t count = 0;
    CHECK_OK(actorrt_value_create_map(items, 2, &map));
    CHECK_OK(actorrt_value_create_map(items + 2, 2, &reversed));
    CHECK_EQ(kind_of(keep(map)), ACTORRT_VALUE_MAP);
    CHECK_OK(actorrt_value_get_map(map, &entries, &count));
    CHECK_EQ(count, 2);
    for (size_t i = 0; i < 4; ++i)
        CHECK(are_equal(entries[i], items[i]));
    CHECK(are_equal(map, keep(reversed)));
    CHECK(!are_equal(map, NULL));
    end_case();
}

TEST(a_value_holds_its_items_handles_and_objects) {
    int drops = 0;
    actorrt_actor* actor = make_counter(ACTORRT_ON_ERROR_STOP);
    actorrt_value *items[2], *list = NULL;
    void* pointer = NULL;
    CHECK_OK(actorrt_value_create_handle(actor, &items[0]));
    CHECK_OK(actorrt_value_create_opaque("count", &drops, bump, &items[1]));
    CHECK_OK(actorrt_value_create_list(items, 2, &list));
    actorrt_release(actor);
    actorrt_release(items[0]);
    actorrt_release(items[1]);

    CHECK_EQ(kind_of(keep(list)), ACTORRT_VALUE_LIST);
    CHECK_EQ(kind_of(items[0]), ACTORRT_VALUE_HANDLE);
    CHECK_EQ(kind_of(items[1]), ACTORRT_VALUE_OPAQUE);
    CHECK_OK(actorrt_value_get_handle(items[0], &pointer));
    CHECK_EQ(total_of(pointer), 100);
    CHECK_OK(actorrt_value_get_opaque(items[1], "count", &pointer));
    CHECK(pointer == &drops);
    CHECK_STATUS(actorrt_value_get_opaque(items[1], "other", &pointer), ACTORRT_INVALID_ARGUMENT);
    CHECK_EQ(drops, 0);
    end_case();
    CHECK_EQ(drops, 1);
}

TEST(named_calls_answer_and_a_refusal_does_no_harm) {
    actorrt_actor* actor = counter();
    CHECK_OK(actorrt_ref_tell(actor, WAIT, "add", list_of(integer(1))));
    CHECK_EQ(number_of(ask(actor, "add", list_of(integer(2)))), 103);
    CHECK_STATUS(actorrt_ref_tell(actor, ACTORRT_DELIVER_TRY, "sub", NULL), ACTORRT_NOT_FOUND);
    CHECK_STATUS(status_of(ask(actor, "sub", NULL)), ACTORRT_NOT_FOUND);
    CHECK_STATUS(status_of(ask(actor, "add", list_of(real(1)))), ACTORRT_INVALID_ARGUMENT);
    CHECK_CONTAINS(actorrt_last_error(), "expected an integer, got a double");
    CHECK_EQ(total_of(actor), 103);
    CHECK_EQ(load(&counters.failures), 0);
    end_case();
}

TEST(a_fallback_takes_the_other_names_and_methods_are_dropped_once) {
    static probe replaced, fallback;
    actorrt_actor* actor = counter();
    CHECK_OK(actorrt_actor_expose(actor, NULL, probe_method, &replaced, probe_drop));
    CHECK_OK(actorrt_actor_expose(actor, NULL, probe_method, &fallback, probe_drop));
    CHECK_EQ(load(&replaced.drops), 1);
    CHECK_OK(status_of(ask(actor, "anything", NULL)));
    CHECK_EQ(total_of(actor), 100);
    CHECK(load(&fallback.runs) == 1 && load(&replaced.runs) == 0);
    end_case();
    CHECK_EVENTUALLY(load(&fallback.drops) == 1);
}

/// Answers with a list of its arguments.
static void gather(void* data, void* context, const char* name, actorrt_value* const* items,
                   size_t count) {
    actorrt_value* list = NULL;
    CHECK_TEXT(name, "gather");
    probe_run(data, context);
    CHECK_OK(actorrt_value_create_list(items, count, &list));
    CHECK_OK(actorrt_call_return(list));
    actorrt_release(list);
}

static bool is_answer(actorrt_future* future, actorrt_value* expected) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_future_get(future, CHECK_PATIENCE, &value));
    return are_equal(keep(value), expected);
}

TEST(arguments_in_either_form_reach_either_kind_of_method) {
    static probe gathered;
    actorrt_actor* actor = counter();
    CHECK_OK(actorrt_actor_expose_items(actor, "gather", gather, &gathered, probe_drop));
    actorrt_ref* targets[] = {actor, NULL};
    actorrt_router* router = NULL;
    CHECK_OK(actorrt_router_create(targets, 1, ACTORRT_ROUTE_ROUND_ROBIN, &router));
    targets[1] = keep(router);
    actorrt_value* items[300] = {integer(1), list_of(real(2)), NULL, integer(INT64_MAX)};
    const size_t counts[] = {0, 2, 3, 300};
    for (size_t i = 0; i < 8; ++i) {
        actorrt_ref* target = targets[i % 2];
        actorrt_value* list = NULL;
        actorrt_future* future = NULL;
        CHECK_OK(actorrt_value_create_list(items, counts[i / 2], &list));
        CHECK(is_answer(ask(target, "gather", keep(list)), list));
        CHECK_OK(actorrt_ref_ask_items(target, "gather", items, counts[i / 2], &future));
        CHECK(is_answer(keep(future), list));
        CHECK_OK(actorrt_ref_tell_items(target, WAIT, "add", items, 1));
    }
    CHECK_EQ(total_of(actor), 108);
    CHECK_STATUS(actorrt_ref_tell_items(actor, ACTORRT_DELIVER_TRY, "gathe", NULL, 0),
                 ACTORRT_NOT_FOUND);
    for (int depth = 0; depth < 64; ++depth)
        items[0] = list_of(items[0]);
    CHECK_STATUS(actorrt_ref_tell_items(actor, ACTORRT_DELIVER_TRY, "gather", items, 1),
                 ACTORRT_INVALID_ARGUMENT);
    end_case();
    CHECK_EVENTUALLY(load(&gathered.drops) == 1);
}

TEST(a_replaced_method_runs_the_calls_that_were_sent_to_it_and_is_then_dropped) {
    static probe versions[3];
    actorrt_actor* actor = counter();
    int gate = 0;
    hold(actor, &gate);
    for (int i = 0; i < 3; ++i) {
        CHECK_OK(actorrt_actor_expose(actor, "m", probe_method, &versions[i], probe_drop));
        CHECK_OK(actorrt_ref_tell(actor, WAIT, "m", NULL));
    }
    CHECK(load(&versions[0].drops) == 0 && load(&versions[1].drops) == 0);
    bump(&gate);
    CHECK_EQ(total_of(actor), 100);
    for (int i = 0; i < 3; ++i)
        CHECK(load(&versions[i].runs) == 1 && load(&versions[i].drops) == (i < 2));
    CHECK_OK(await(actorrt_ref_stop, actor));
    CHECK_EQ(load(&versions[2].drops), 1);
    end_case();
}

TEST(stop_runs_the_queue_and_kill_drops_it) {
    for (int is_kill = 0; is_kill < 2; ++is_kill) {
        actorrt_actor* actor = counter();
        probe queued = {0, 0};
        int gate = 0;
        hold(actor, &gate);
        CHECK_OK(actorrt_actor_enqueue(actor, WAIT, probe_run, &queued, probe_drop));
        CHECK_OK((is_kill ? actorrt_ref_kill : actorrt_ref_stop)(actor, NULL));
        CHECK_STATUS(status_of(ask(actor, "add", NULL)), ACTORRT_CLOSED);
        bump(&gate);
        CHECK_STATUS(await(actorrt_ref_watch, actor), is_kill ? ACTORRT_CLOSED : ACTORRT_OK);
        CHECK(load(&queued.runs) == !is_kill && load(&queued.drops) == 1);
        CHECK_EQ(load(&counters.stops), is_kill + 1);
    }
    end_case();
}

TEST(the_error_policy_decides_whether_a_failure_is_a_crash) {
    actorrt_actor *sturdy = keep(make_counter(ACTORRT_ON_ERROR_RESUME)), *fragile = counter();
    CHECK_OK(actorrt_ref_tell(sturdy, WAIT, "fail", NULL));
    CHECK_OK(actorrt_ref_tell(fragile, WAIT, "fail", NULL));
    CHECK_EQ(total_of(sturdy), 100);
    CHECK_STATUS(await(actorrt_ref_watch, fragile), ACTORRT_FAILED);
    CHECK_CONTAINS(actorrt_last_error(), "broken");
    CHECK(load(&counters.failures) == 2 && load(&counters.stops) == 1);
    end_case();
}

TEST(a_link_carries_a_crash_unless_it_is_trapped_or_removed) {
    static notice heard;
    actorrt_actor *culprit = counter(), *trapper = counter(), *unlinked = counter();
    CHECK_OK(actorrt_actor_trap_exits(trapper, hear, &heard, probe_drop));
    CHECK_OK(actorrt_actor_link(culprit, trapper));
    CHECK_OK(actorrt_actor_link(culprit, unlinked));
    CHECK_OK(actorrt_actor_unlink(unlinked, culprit));
    crash(culprit);
    CHECK_STATUS(await(actorrt_ref_watch, culprit), ACTORRT_FAILED);
    CHECK_EQ(total_of(trapper), 200);
    CHECK_EQ(total_of(unlinked), 300);
    CHECK(heard.probe.runs == 1 && heard.exited == culprit && heard.reason == ACTORRT_FAILED);

    CHECK_OK(actorrt_actor_trap_exits(trapper, NULL, NULL, NULL));
    CHECK_EQ(load(&heard.probe.drops), 1);
    CHECK_OK(actorrt_actor_link(trapper, culprit));
    CHECK_STATUS(await(actorrt_ref_watch, trapper), ACTORRT_FAILED);
    end_case();
}

TEST(a_monitor_runs_at_most_once_and_is_dropped_once) {
    static notice removed, stopped, destroyed;
    actorrt_actor *watcher = counter(), *target = counter();
    actorrt_actor* fleeting = make_counter(ACTORRT_ON_ERROR_STOP);
    CHECK_OK(actorrt_actor_monitor(watcher, target, hear, &removed, probe_drop));
    CHECK_OK(actorrt_actor_demonitor(watcher, target));
    CHECK_OK(actorrt_actor_monitor(watcher, target, hear, &stopped, probe_drop));
    CHECK_OK(actorrt_actor_monitor(watcher, fleeting, hear, &destroyed, probe_drop));
    CHECK_OK(await(actorrt_ref_stop, target));
    actorrt_release(fleeting);
    CHECK_EVENTUALLY(load(&stopped.probe.drops) == 1 && load(&destroyed.probe.drops) == 1);
    CHECK(removed.probe.runs == 0 && removed.probe.drops == 1);
    CHECK(stopped.probe.runs == 1 && stopped.exited == target && stopped.reason == ACTORRT_OK);
    CHECK(destroyed.probe.runs == 1 && !destroyed.exited && destroyed.reason == ACTORRT_OK);
    end_case();
}

TEST(supervisor_options_have_their_documented_defaults) {
    actorrt_supervisor_options options;
    CHECK_OK(actorrt_supervisor_options_init(&options, sizeof options));
    CHECK(options.size == sizeof options && !options.name);
    CHECK(options.strategy == ACTORRT_ONE_FOR_ONE && options.max_restarts == 5);
    CHECK(options.period_ns == 10000 * MILLISECOND && options.backoff_ns == 10 * MILLISECOND);
    CHECK_EQ(options.max_backoff_ns, 1000 * MILLISECOND);
    CHECK_EQ(options.stop_timeout_ns, 5000 * MILLISECOND);
}

TEST(a_supervisor_restarts_escalates_and_drops_its_factories_once) {
    static probe first_factory, second_factory;
    actorrt_supervisor* outer = supervisor_with(ACTORRT_ONE_FOR_ALL, 1);
    actorrt_supervisor* inner = supervisor_with(ACTORRT_ONE_FOR_ONE, 1);
    actorrt_supervised* first = supervise(outer, &first_factory);
    actorrt_supervised* second = supervise(inner, &second_factory);
    actorrt_actor* current = NULL;
    CHECK_OK(actorrt_supervisor_nest(outer, inner));
    crash(second);
    CHECK_OK(actorrt_ref_resolve(second, CHECK_PATIENCE, &current));
    CHECK_EQ(total_of(keep(current)), 300);
    CHECK_EQ(total_of(first), 100);

    crash(second);
    CHECK_EQ(total_of(second), 500);
    CHECK_EQ(total_of(first), 400);

    crash(first);
    CHECK_STATUS(await(actorrt_ref_watch, outer), ACTORRT_FAILED);
    CHECK_STATUS(status_of(ask(second, "add", NULL)), ACTORRT_CLOSED);
    CHECK_EQ(load(&counters.stops), 5);
    end_case();
    CHECK_EVENTUALLY(load(&first_factory.drops) == 1 && load(&second_factory.drops) == 1);
}

TEST(a_name_and_a_router_reach_workers_across_restarts) {
    static probe factory;
    actorrt_supervised* supervised = supervise(supervisor_with(ACTORRT_ONE_FOR_ONE, 1), &factory);
    actorrt_ref* const workers[] = {supervised, counter()};
    actorrt_router* router = NULL;
    actorrt_ref* found = NULL;
    CHECK_OK(actorrt_router_create(workers, 2, ACTORRT_ROUTE_ROUND_ROBIN, &router));
    CHECK_OK(actorrt_registry_add("pool", keep(router)));
    CHECK_OK(actorrt_registry_lookup("pool", &found));
    CHECK(keep(found) == router);
    CHECK_EQ(total_of(found), 100);
    CHECK_EQ(total_of(found), 200);
    CHECK_OK(await(actorrt_ref_kill, supervised));
    CHECK_EQ(total_of(supervised), 300);
    CHECK_EQ(total_of(found), 300);

    CHECK_OK(actorrt_registry_remove("pool"));
    CHECK_STATUS(actorrt_registry_remove("pool"), ACTORRT_NOT_FOUND);
    CHECK_STATUS(actorrt_registry_lookup("pool", &found), ACTORRT_NOT_FOUND);
    CHECK_OK(await(actorrt_ref_stop, router));
    CHECK_EQ(load(&counters.stops), 3);
    end_case();
}

/// The outputs of calls that must be refused.
static struct {
    actorrt_value* value;
    actorrt_value* const* items;
    actorrt_value_kind kind;
    actorrt_future* future;
    actorrt_actor* actor;
    actorrt_router* router;
    actorrt_supervisor* supervisor;
    actorrt_supervised* child;
    actorrt_supervisor_options options;
    void* pointer;
    const char* text;
    const uint8_t* bytes;
    size_t count;
    int64_t integer;
    double real;
    bool flag;
} out;

TEST(making_a_value_refuses_bad_arguments) {
    actorrt_value* const wrong[] = {keep(spawn(0)), NULL};
    CHECK_REFUSED("`value`", actorrt_value_create_bool(true, NULL));
    CHECK_REFUSED("`value`", actorrt_value_create_int(1, NULL));
    CHECK_REFUSED("`value`", actorrt_value_create_double(1, NULL));
    CHECK_REFUSED("`value`", actorrt_value_create_string("", 0, NULL));
    CHECK_REFUSED("`value`", actorrt_value_create_bytes(NULL, 0, NULL));
    CHECK_REFUSED("`value`", actorrt_value_create_list(NULL, 0, NULL));
    CHECK_REFUSED("`value`", actorrt_value_create_map(NULL, 0, NULL));
    CHECK_REFUSED("`value`", actorrt_value_create_handle(wrong[0], NULL));
    CHECK_REFUSED("`value`", actorrt_value_create_opaque("type", context(), probe_drop, NULL));
    CHECK_REFUSED("`text`", actorrt_value_create_string(NULL, 1, &out.value));
    CHECK_REFUSED("`text`", actorrt_value_create_string("", SIZE_MAX, &out.value));
    CHECK_REFUSED("UTF-8", actorrt_value_create_string("\xc3\xbc", 1, &out.value));
    CHECK_REFUSED("`bytes`", actorrt_value_create_bytes(NULL, 1, &out.value));
    CHECK_REFUSED("`items`", actorrt_value_create_list(NULL, 1, &out.value));
    CHECK_REFUSED("`items`", actorrt_value_create_list(wrong, 1, &out.value));
    CHECK_REFUSED("`items`", actorrt_value_create_map(NULL, 1, &out.value));
    CHECK_REFUSED("`items`", actorrt_value_create_map(wrong, 1, &out.value));
    CHECK_REFUSED("`items`", actorrt_value_create_map(wrong, SIZE_MAX / 2 + 1, &out.value));
    CHECK_REFUSED("`handle`", actorrt_value_create_handle(NULL, &out.value));
    CHECK_REFUSED("`type_name`",
                  actorrt_value_create_opaque(NULL, context(), probe_drop, &out.value));
    CHECK_REFUSED("UTF-8", actorrt_value_create_opaque("\xff", context(), probe_drop, &out.value));

    actorrt_value* const repeated[] = {real(0.0), NULL, real(-0.0), NULL};
    actorrt_value* const keyed_by_list[] = {list_of(NULL), NULL};
    CHECK_REFUSED("repeats", actorrt_value_create_map(repeated, 2, &out.value));
    CHECK_REFUSED("is a list", actorrt_value_create_map(keyed_by_list, 1, &out.value));
    actorrt_value* deep = NULL;
    for (int depth = 0; depth < 64; ++depth)
        deep = list_of(deep);
    CHECK_REFUSED("64 deep", actorrt_value_create_list(&deep, 1, &out.value));
    end_case();
}

static void check_unreadable(const char* cause, actorrt_value* it) {
    CHECK_REFUSED(cause, actorrt_value_get_bool(it, &out.flag));
    CHECK_REFUSED(cause, actorrt_value_get_int(it, &out.integer));
    CHECK_REFUSED(cause, actorrt_value_get_double(it, &out.real));
    CHECK_REFUSED(cause, actorrt_value_get_string(it, &out.text, &out.count));
    CHECK_REFUSED(cause, actorrt_value_get_bytes(it, &out.bytes, &out.count));
    CHECK_REFUSED(cause, actorrt_value_get_list(it, &out.items, &out.count));
    CHECK_REFUSED(cause, actorrt_value_get_map(it, &out.items, &out.count));
    CHECK_REFUSED(cause, actorrt_value_get_handle(it, &out.pointer));
    CHECK_REFUSED(cause, actorrt_value_get_opaque(it, "type", &out.pointer));
}

TEST(reading_a_value_refuses_bad_arguments) {
    actorrt_value* wrong = keep(spawn(0));
    check_unreadable("got nil", NULL);
    check_unreadable("`value`", wrong);
    CHECK_REFUSED("`value`", actorrt_value_kind_of(wrong, &out.kind));
    CHECK_REFUSED("`value`", actorrt_value_equals(wrong, NULL, &out.flag));
    CHECK_REFUSED("`other`", actorrt_value_equals(NULL, wrong, &out.flag));
    CHECK_REFUSED("`result`", actorrt_value_kind_of(NULL, NULL));
    CHECK_REFUSED("`result`", actorrt_value_equals(NULL, NULL, NULL));
    CHECK_REFUSED("`result`", actorrt_value_get_int(integer(1), NULL));
    CHECK_REFUSED("`result`", actorrt_value_get_list(list_of(NULL), NULL, &out.count));
    CHECK_REFUSED("`count`", actorrt_value_get_list(list_of(NULL), &out.items, NULL));
    CHECK_REFUSED("`type_name`", actorrt_value_get_opaque(NULL, NULL, &out.pointer));
    end_case();
}

TEST(what_takes_a_reference_refuses_anything_else) {
    actorrt_ref* const wrong[] = {NULL, integer(1), keep(make_error(ACTORRT_FAILED, ""))};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; ++i) {
        actorrt_ref* it = wrong[i];
        CHECK_REFUSED("`target`", actorrt_ref_tell(it, WAIT, "add", NULL));
        CHECK_REFUSED("`target`", actorrt_ref_ask(it, "add", NULL, &out.future));
        CHECK_REFUSED("`target`", actorrt_ref_send(it, WAIT, NULL));
        CHECK_REFUSED("`target`", actorrt_ref_stop(it, &out.future));
        CHECK_REFUSED("`target`", actorrt_ref_kill(it, &out.future));
        CHECK_REFUSED("`target`", actorrt_ref_watch(it, &out.future));
        CHECK_REFUSED("`target`", actorrt_ref_resolve(it, 0, &out.actor));
        CHECK_REFUSED("`target`", actorrt_registry_add("name", it));
        CHECK_REFUSED("`workers`",
                      actorrt_router_create(&it, 1, ACTORRT_ROUTE_LEAST_BUSY, &out.router));
    }
    end_case();
}

TEST(ties_and_methods_refuse_what_is_not_an_actor) {
    actorrt_actor* actor = counter();
    actorrt_actor* const wrong[] = {NULL, (void*)integer(1),
                                    (void*)supervisor_with(ACTORRT_ONE_FOR_ONE, 1)};
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; ++i) {
        actorrt_actor* it = wrong[i];
        CHECK_REFUSED("`actor`", actorrt_actor_link(it, actor));
        CHECK_REFUSED("`other`", actorrt_actor_link(actor, it));
        CHECK_REFUSED("`actor`", actorrt_actor_unlink(it, actor));
        CHECK_REFUSED("`other`", actorrt_actor_unlink(actor, it));
        CHECK_REFUSED("`actor`", actorrt_actor_demonitor(it, actor));
        CHECK_REFUSED("`target`", actorrt_actor_demonitor(actor, it));
        CHECK_REFUSED("`actor`", actorrt_actor_trap_exits(it, hear, context(), probe_drop));
        CHECK_REFUSED("`actor`", actorrt_actor_monitor(it, actor, hear, context(), probe_drop));
        CHECK_REFUSED("`target`", actorrt_actor_monitor(actor, it, hear, context(), probe_drop));
        CHECK_REFUSED("`actor`", actorrt_actor_expose(it, "m", add, context(), probe_drop));
    }
    CHECK_REFUSED("itself", actorrt_actor_link(actor, actor));
    CHECK_REFUSED("itself", actorrt_actor_monitor(actor, actor, hear, context(), probe_drop));
    CHECK_REFUSED("`handler`",
                  actorrt_actor_monitor(actor, counter(), NULL, context(), probe_drop));
    CHECK_OK(actorrt_actor_trap_exits(actor, NULL, context(), probe_drop));
    CHECK_EQ(load(&contexts.drops), contexts_given);
    end_case();
}

TEST(named_calls_and_the_registry_refuse_bad_arguments) {
    actorrt_actor* actor = counter();
    const char* const names[] = {NULL, "\xff"};
    for (size_t i = 0; i < 2; ++i) {
        CHECK_REFUSED("`name`", actorrt_ref_tell(actor, WAIT, names[i], NULL));
        CHECK_REFUSED("`name`", actorrt_ref_ask(actor, names[i], NULL, &out.future));
        CHECK_REFUSED("`name`", actorrt_registry_add(names[i], actor));
        CHECK_REFUSED("`name`", actorrt_registry_lookup(names[i], &out.pointer));
        CHECK_REFUSED("`name`", actorrt_registry_remove(names[i]));
    }
    actorrt_value* const not_lists[] = {integer(1), (void*)actor};
    for (size_t i = 0; i < 2; ++i) {
        CHECK_REFUSED("`arguments`", actorrt_ref_tell(actor, WAIT, "fail", not_lists[i]));
        CHECK_REFUSED("`arguments`", actorrt_ref_ask(actor, "fail", not_lists[i], &out.future));
    }
    const actorrt_delivery unknown = (actorrt_delivery)6;
    CHECK_REFUSED("`delivery`", actorrt_ref_tell(actor, unknown, "fail", NULL));
    CHECK_REFUSED("`delivery`", actorrt_ref_send(actor, unknown, NULL));
    CHECK_REFUSED("`value`", actorrt_ref_send(actor, WAIT, (void*)actor));
    CHECK_REFUSED("`name`", actorrt_actor_expose(actor, "\xff", add, context(), probe_drop));
    CHECK_REFUSED("`method`", actorrt_actor_expose(actor, "add", NULL, context(), probe_drop));
    CHECK_REFUSED("`future`", actorrt_ref_ask(actor, "fail", NULL, NULL));
    CHECK_REFUSED("`ended`", actorrt_ref_watch(actor, NULL));
    CHECK_REFUSED("`actor`", actorrt_ref_resolve(actor, 0, NULL));
    CHECK_REFUSED("`name`", actorrt_registry_add("", actor));
    CHECK_REFUSED("`target`", actorrt_registry_lookup("name", NULL));
    CHECK_REFUSED("`error`", actorrt_call_refuse(NULL));
    CHECK_REFUSED("not running", actorrt_call_refuse(keep(make_error(ACTORRT_FAILED, ""))));
    CHECK_EQ(total_of(actor), 100);

    actorrt_actor_options options = actor_options();
    options.on_error = (actorrt_on_error)2;
    CHECK_REFUSED("on_error", actorrt_actor_create(&options, context(), probe_drop, &out.actor));
    end_case();
}

TEST(a_router_refuses_bad_arguments) {
    const actorrt_routing routing = ACTORRT_ROUTE_ROUND_ROBIN;
    actorrt_ref* worker = counter();
    actorrt_router* router = NULL;
    CHECK_REFUSED("`workers`", actorrt_router_create(NULL, 1, routing, &out.router));
    CHECK_REFUSED("`workers`", actorrt_router_create(&worker, SIZE_MAX, routing, &out.router));
    CHECK_REFUSED("one or more", actorrt_router_create(&worker, 0, routing, &out.router));
    CHECK_REFUSED("`routing`", actorrt_router_create(&worker, 1, (actorrt_routing)3, &out.router));
    CHECK_REFUSED("`router`", actorrt_router_create(&worker, 1, routing, NULL));
    CHECK_OK(actorrt_router_create(&worker, 1, routing, &router));
    CHECK_REFUSED("not one actor", actorrt_ref_resolve(keep(router), 0, &out.actor));
    end_case();
}

static actorrt_status try_supervise(actorrt_supervisor* supervisor, int restart,
                                    actorrt_factory factory, actorrt_supervised** child) {
    return actorrt_supervisor_supervise(supervisor, (actorrt_restart)restart, factory, context(),
                                        probe_drop, child);
}

TEST(a_supervisor_refuses_bad_arguments) {
    actorrt_supervisor* supervisor = NULL;
    CHECK_OK(actorrt_supervisor_create(NULL, &supervisor));
    keep(supervisor);
    actorrt_supervisor* const wrong[] = {NULL, keep(spawn(0))};
    for (size_t i = 0; i < 2; ++i) {
        CHECK_REFUSED("`supervisor`", try_supervise(wrong[i], 0, counter_factory, &out.child));
        CHECK_REFUSED("`supervisor`", actorrt_supervisor_nest(wrong[i], supervisor));
        CHECK_REFUSED("`inner`", actorrt_supervisor_nest(supervisor, wrong[i]));
    }
    CHECK_REFUSED("`restart`", try_supervise(supervisor, 3, counter_factory, &out.child));
    CHECK_REFUSED("`restart`", try_supervise(supervisor, -1, counter_factory, &out.child));
    CHECK_REFUSED("`factory`", try_supervise(supervisor, 0, NULL, &out.child));
    CHECK_REFUSED("`child`", try_supervise(supervisor, 0, counter_factory, NULL));
    CHECK_REFUSED("`supervisor`", actorrt_supervisor_create(NULL, NULL));
    CHECK_REFUSED("`options`", actorrt_supervisor_options_init(NULL, sizeof out.options));
    CHECK_REFUSED("`options`", actorrt_supervisor_options_init(&out.options, 1));

    actorrt_supervisor_options options = {0};
    CHECK_REFUSED("`options`", actorrt_supervisor_create(&options, &out.supervisor));
    CHECK_OK(actorrt_supervisor_options_init(&options, sizeof options));
    options.name = "\xff";
    CHECK_REFUSED("`options.name`", actorrt_supervisor_create(&options, &out.supervisor));
    options.name = NULL;
    options.strategy = (actorrt_strategy)3;
    CHECK_REFUSED("`options.strategy`", actorrt_supervisor_create(&options, &out.supervisor));
    end_case();
}

static actorrt_actor* failing_factory(void* data, actorrt_error** error) {
    (void)data;
    *error = make_error(ACTORRT_EXHAUSTED, "no parts");
    return NULL;
}

static actorrt_actor* silent_factory(void* data, actorrt_error** error) {
    (void)data, (void)error;
    return NULL;
}

static actorrt_actor* confused_factory(void* data, actorrt_error** error) {
    (void)data, (void)error;
    return (void*)integer(1);
}

static actorrt_actor* plain_factory(void* data, actorrt_error** error) {
    (void)data, (void)error;
    return make_counter(ACTORRT_ON_ERROR_STOP);
}

TEST(supervise_fails_with_its_factory_or_a_stopped_supervisor) {
    actorrt_supervisor* it = supervisor_with(ACTORRT_ONE_FOR_ONE, 1);
    CHECK_FAILS(ACTORRT_EXHAUSTED, "no parts", try_supervise(it, 0, failing_factory, &out.child));
    CHECK_FAILS(ACTORRT_FAILED, "no actor", try_supervise(it, 0, silent_factory, &out.child));
    CHECK_REFUSED("factory", try_supervise(it, 0, confused_factory, &out.child));
    CHECK_OK(await(actorrt_ref_stop, it));
    CHECK_FAILS(ACTORRT_CLOSED, "stopped", try_supervise(it, 0, plain_factory, &out.child));
    end_case();
}

TEST(a_call_that_is_told_with_a_future_survives_a_restart) {
    probe factory = {0};
    actorrt_supervised* child = supervise(supervisor_with(ACTORRT_ONE_FOR_ONE, 1), &factory);
    actorrt_future* admitted = NULL;
    actorrt_future* fatal = ask(child, "fail", NULL);
    CHECK_OK(actorrt_ref_tell_async(child, "add", list_of(integer(5)), &admitted));
    CHECK_OK(status_of(keep(admitted)));
    CHECK_STATUS(status_of(fatal), ACTORRT_FAILED);
    CHECK_EQ(total_of(child), 205);

    CHECK_REFUSED("`target`", actorrt_ref_tell_async(NULL, "add", NULL, &admitted));
    CHECK_REFUSED("`name`", actorrt_ref_tell_async(child, NULL, NULL, &admitted));
    CHECK_REFUSED("`arguments`", actorrt_ref_tell_async(child, "add", integer(1), &admitted));
    CHECK_REFUSED("`future`", actorrt_ref_tell_async(child, "add", NULL, NULL));
    end_case();
    CHECK_EVENTUALLY(load(&factory.drops) == 1);
}
