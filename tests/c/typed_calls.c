// Typed calls, routers that are resized, aborts, and the calls that look around.
#include "support.h"

enum { OUR_TYPE = 1000 };

static bool copy_number(void* number, void* data) {
    *(int*)data = *(int*)number;
    return true;
}

static bool give_up(void* state, void* data) {
    (void)state, (void)data;
    return false;
}

static void add(void* number, void* sum) {
    __atomic_add_fetch((int*)sum, *(int*)number, __ATOMIC_SEQ_CST);
}

static const actorrt_message_type adding = {sizeof(int), sizeof(int), add, NULL};

static actorrt_typed_call call_to_add(int* number) {
    const actorrt_typed_call call = {&adding, OUR_TYPE, copy_number, number, NULL, NULL, NULL};
    return call;
}

static actorrt_ref* make_adder(void* sum, actorrt_error** error) {
    actorrt_actor_options options = actor_options();
    (void)error;
    options.name = "adder";
    options.context_type = OUR_TYPE;
    options.on_error = ACTORRT_ON_ERROR_STOP;
    return spawn_with(&options, sum, NULL);
}

static actorrt_ref* make_nothing(void* data, actorrt_error** error) {
    (void)data;
    CHECK_OK(actorrt_error_create(ACTORRT_EXHAUSTED, NULL, "no worker", NULL, error));
    return NULL;
}

static void await(actorrt_future* future, actorrt_status expected) {
    actorrt_value* value = NULL;
    CHECK_STATUS(actorrt_future_get(future, CHECK_PATIENCE, &value), expected);
    actorrt_release(value);
    actorrt_release(future);
}

static void stop(actorrt_ref* target) {
    actorrt_future* stopped = NULL;
    CHECK_OK(actorrt_ref_stop(target, &stopped));
    await(stopped, ACTORRT_OK);
    actorrt_release(target);
}

static size_t take_count(actorrt_value* list) {
    size_t count = 0;
    CHECK_OK(actorrt_value_count(list, &count));
    actorrt_release(list);
    return count;
}

TEST(each_way_of_sending_builds_and_runs_the_call) {
    int sum = 0, one = 1;
    actorrt_ref* adder = make_adder(&sum, NULL);
    actorrt_typed_call call = call_to_add(&one);
    actorrt_future* future = NULL;
    actorrt_timer* timer = NULL;
    CHECK_OK(actorrt_ref_tell_typed(adder, ACTORRT_DELIVER_WAIT, &call));
    CHECK_OK(actorrt_ref_tell_typed_async(adder, &call, &future));
    await(future, ACTORRT_OK);
    CHECK_OK(actorrt_ref_ask_typed(adder, &call, &future));
    await(future, ACTORRT_OK);
    CHECK_EQ(load(&sum), 3);
    CHECK_OK(actorrt_ref_tell_typed_after(adder, MILLISECOND, &call, NULL));
    CHECK_EVENTUALLY(load(&sum) == 4);
    call.drop = bump;
    CHECK_OK(actorrt_ref_tell_typed_every(adder, MILLISECOND, &call, &timer));
    CHECK_EVENTUALLY(load(&sum) >= 7);
    actorrt_release(timer);
    stop(adder);
    CHECK_EVENTUALLY(load(&one) == 2);
}

TEST(a_bad_call_is_refused_and_its_state_is_dropped) {
    int sum = 0, drops = 0;
    actorrt_ref* adder = make_adder(&sum, NULL);
    actorrt_typed_call calls[4];
    for (int i = 0; i < 4; ++i) {
        calls[i] = call_to_add(&drops);
        calls[i].drop = bump;
    }
    calls[0].message_type = NULL;
    calls[1].build = NULL;
    calls[2].context_type = ACTORRT_CONTEXT_CPP;
    for (int i = 0; i < 4; ++i) {
        actorrt_ref* target = i < 3 ? adder : NULL;
        CHECK_STATUS(actorrt_ref_tell_typed(target, ACTORRT_DELIVER_TRY, &calls[i]),
                     ACTORRT_INVALID_ARGUMENT);
        CHECK_STATUS(actorrt_ref_tell_typed_every(target, HOUR, &calls[i], NULL),
                     ACTORRT_INVALID_ARGUMENT);
        CHECK_EQ(load(&drops), 2 * (i + 1));
    }
    CHECK_STATUS(actorrt_ref_tell_typed(adder, ACTORRT_DELIVER_TRY, NULL),
                 ACTORRT_INVALID_ARGUMENT);
    calls[3].build = give_up;
    CHECK_STATUS(actorrt_ref_tell_typed(adder, ACTORRT_DELIVER_WAIT, &calls[3]), ACTORRT_CANCELLED);
    stop(adder);
    CHECK_EQ(load(&sum), 0);
}

TEST(a_router_by_key_is_resized_by_its_factory) {
    int sum = 0, one = 1;
    actorrt_ref* first = make_adder(&sum, NULL);
    actorrt_router* router = NULL;
    actorrt_typed_call call = call_to_add(&one);
    bool is_keyed = false;
    size_t size = 0;
    CHECK_OK(actorrt_router_create_with_factory(&first, 1, ACTORRT_ROUTE_BY_KEY, make_adder, &sum,
                                                NULL, &router));
    CHECK_OK(actorrt_ref_is_keyed(router, &is_keyed));
    CHECK(is_keyed);
    CHECK_STATUS(actorrt_ref_tell_typed(router, ACTORRT_DELIVER_TRY, &call),
                 ACTORRT_INVALID_ARGUMENT);
    for (int i = 0; i < 100; ++i) {
        actorrt_value* key = NULL;
        CHECK_OK(actorrt_value_create_int(i, &key));
        call.key = &key;
        CHECK_OK(actorrt_ref_tell_typed(router, ACTORRT_DELIVER_WAIT, &call));
        actorrt_release(key);
        CHECK_OK(actorrt_router_resize(router, 1 + i % 5, NULL, NULL));
    }
    CHECK_OK(actorrt_router_size(router, &size));
    CHECK_EQ(size, 5);
    stop(router);
    CHECK_EQ(load(&sum), 100);
    actorrt_release(first);
}

TEST(a_factorys_error_comes_back_from_the_resize) {
    int drops = 0;
    actorrt_ref* first = spawn(0);
    actorrt_router* router = NULL;
    actorrt_error* failure = NULL;
    const char* message = NULL;
    CHECK_OK(actorrt_router_create_with_factory(&first, 1, ACTORRT_ROUTE_ROUND_ROBIN, make_nothing,
                                                &drops, bump, &router));
    CHECK_STATUS(actorrt_router_resize(router, 2, NULL, &failure), ACTORRT_EXHAUSTED);
    CHECK_OK(actorrt_error_describe(failure, NULL, NULL, &message, NULL));
    CHECK_TEXT(message, "no worker");
    actorrt_release(failure);
    CHECK_OK(actorrt_ref_stop(router, NULL));
    CHECK_EQ(load(&drops), 1);
    actorrt_release(router);
    actorrt_release(first);
}

static void fail_with(void* error, void* actor_context) {
    (void)actor_context;
    CHECK_OK(actorrt_call_fail(error));
}

TEST(an_abort_spares_the_first_actor_whose_call_it_fails) {
    actorrt_error* error = NULL;
    CHECK_OK(actorrt_error_create(ACTORRT_NOT_FOUND, NULL, "no key", NULL, &error));
    CHECK_OK(actorrt_error_mark_abort(error));
    actorrt_ref* actors[] = {make_adder(NULL, NULL), make_adder(NULL, NULL)};
    for (int i = 0; i < 2; ++i) {
        actorrt_future* future = NULL;
        bool is_abort = false, is_alive = false;
        CHECK_OK(actorrt_error_is_abort(error, &is_abort));
        CHECK_OK(actorrt_actor_ask(actors[i], fail_with, error, NULL, &future));
        await(future, ACTORRT_NOT_FOUND);
        CHECK_OK(actorrt_ref_is_alive(actors[i], &is_alive));
        CHECK(is_abort == (i == 0) && is_alive == (i == 0));
    }
    stop(actors[0]);
    stop(actors[1]);
    actorrt_release(error);
}

TEST(a_program_looks_around) {
    actorrt_ref *adder = make_adder(NULL, NULL), *other = spawn(0);
    actorrt_value* found = NULL;
    const char* name = NULL;
    size_t size = 0;
    CHECK_OK(actorrt_actor_link(adder, other));
    CHECK_OK(actorrt_registry_add("adder", adder));
    CHECK_OK(actorrt_actor_list(&found));
    CHECK_EQ(take_count(found), 2);
    CHECK_OK(actorrt_ref_links(adder, &found));
    CHECK_EQ(take_count(found), 1);
    CHECK_OK(actorrt_registry_names(&found));
    CHECK_EQ(take_count(found), 1);
    CHECK_OK(actorrt_ref_name(adder, &found));
    CHECK_OK(actorrt_value_get_string(found, &name, &size));
    CHECK_TEXT(name, "adder");
    actorrt_release(found);
    CHECK_OK(actorrt_ref_event_count(adder, &size));
    CHECK_EQ(size, 0);
    stop(adder);
    stop(other);
}
