// References and weak handles.
#include "support.h"

static size_t references(const void* handle) {
    size_t count = 0;
    CHECK_OK(actorrt_handle_reference_count(handle, &count));
    return count;
}

static actorrt_weak* weaken(void* handle) {
    actorrt_weak* weak = NULL;
    CHECK_OK(actorrt_weak_create(handle, &weak));
    return weak;
}

/// Takes over the only reference to `handle`.
static void check_life_of(void* handle) {
    actorrt_weak* weak = weaken(handle);
    CHECK_EQ(references(handle), 1);
    CHECK(actorrt_retain(handle) == handle);
    CHECK_EQ(references(handle), 2);
    actorrt_release(handle);

    void* strong = NULL;
    CHECK_OK(actorrt_weak_upgrade(weak, &strong));
    CHECK(strong == handle);
    CHECK_EQ(references(handle), 2);
    actorrt_release(strong);
    actorrt_release(handle);

    strong = NULL;
    CHECK_STATUS(actorrt_weak_upgrade(weak, &strong), ACTORRT_CLOSED);
    CHECK(!strong);
    actorrt_release(weak);
}

TEST(every_kind_of_handle_is_counted_and_can_be_weak) {
    actorrt_actor* actor = spawn(0);
    actorrt_executor* executor = NULL;
    actorrt_timer* timer = NULL;
    actorrt_batcher* batcher = NULL;
    actorrt_batch* batch = NULL;
    CHECK_OK(actorrt_scheduler_create(NULL, NULL, NULL, &executor));
    CHECK_OK(actorrt_actor_enqueue_after(actor, HOUR, must_not_run, NULL, NULL, &timer));
    CHECK_OK(actorrt_timer_cancel(timer, NULL));
    CHECK_OK(actorrt_batcher_create(actor, NULL, must_not_run, NULL, NULL, &batcher));
    CHECK_OK(actorrt_batcher_pop(batcher, &batch));
    // The scheduler counts once more, for its hooks.
    CHECK_EQ(actorrt_live_handles(), 6);

    check_life_of(weaken(actor));
    check_life_of(batch);
    check_life_of(batcher);
    check_life_of(timer);
    check_life_of(executor);
    check_life_of(actor);
}

/// `value` lies in its pointer.
static void check_is_a_handle_all_the_same(actorrt_value* value) {
    CHECK_EQ(actorrt_live_handles(), 0);
    CHECK(actorrt_retain(value) == value);
    actorrt_release(value);
    CHECK_EQ(references(value), 1);
    bool is_unique = false;
    CHECK_OK(actorrt_handle_is_unique(value, &is_unique));
    CHECK(is_unique);

    actorrt_weak* weak = weaken(value);
    void* same = NULL;
    CHECK_OK(actorrt_weak_upgrade(weak, &same));
    CHECK(same == value);
    actorrt_release(same);
    actorrt_release(weak);

    actorrt_value *holder = NULL, *other = NULL;
    CHECK_OK(actorrt_value_create_handle(value, &holder));
    CHECK_OK(actorrt_value_create_handle(value, &other));
    same = NULL;
    CHECK_OK(actorrt_value_get_handle(holder, &same));
    CHECK(same == value);
    bool is_equal = false;
    CHECK_OK(actorrt_value_equals(holder, other, &is_equal));
    CHECK(is_equal);
    CHECK_OK(actorrt_value_equals(holder, value, &is_equal));
    CHECK(!is_equal);
    CHECK_STATUS(actorrt_value_get_ref(holder, &same), ACTORRT_INVALID_ARGUMENT);
    actorrt_release(other);
    actorrt_release(holder);

    CHECK_STATUS(actorrt_actor_start((actorrt_actor*)value), ACTORRT_INVALID_ARGUMENT);
    CHECK_TEXT(actorrt_last_error(), "`actor` is a value, not an actor");
    CHECK_STATUS(actorrt_ref_stop(value, NULL), ACTORRT_INVALID_ARGUMENT);
    actorrt_release(value);
}

TEST(a_bool_or_a_usual_number_takes_no_memory) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_value_create_bool(false, &value));
    check_is_a_handle_all_the_same(value);
    CHECK_OK(actorrt_value_create_int(0, &value));
    check_is_a_handle_all_the_same(value);
    CHECK_OK(actorrt_value_create_double(-2.5, &value));
    check_is_a_handle_all_the_same(value);
}

TEST(the_largest_numbers_are_counted) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_value_create_int(INT64_MIN, &value));
    check_life_of(value);
    CHECK_OK(actorrt_value_create_double(1e100, &value));
    check_life_of(value);
}

TEST(retain_and_release_ignore_null) {
    CHECK(!actorrt_retain(NULL));
    actorrt_release(NULL);
    CHECK_TEXT(actorrt_last_error(), "");
}

TEST(release_can_be_a_drop_function) {
    actorrt_actor* actor = spawn(0);
    CHECK_OK(
        actorrt_actor_enqueue(actor, ACTORRT_DELIVER_WAIT, do_nothing, actor, actorrt_release));
}

TEST(a_weak_handle_upgrades_while_only_a_message_keeps_the_actor) {
    actorrt_actor* actor = spawn(0);
    actorrt_weak* weak = weaken(actor);
    int gate = 0;
    hold(actor, &gate);
    actorrt_release(actor);
    void* strong = NULL;
    CHECK_OK(actorrt_weak_upgrade(weak, &strong));
    bump(&gate);
    finish(strong);
    actorrt_release(weak);
}

static void check_is_gone(void* weak_slot) {
    actorrt_weak* weak = *(actorrt_weak**)weak_slot;
    void* strong = NULL;
    CHECK_STATUS(actorrt_weak_upgrade(weak, &strong), ACTORRT_CLOSED);
    actorrt_release(weak);
}

TEST(a_weak_handle_does_not_upgrade_during_destruction) {
    static actorrt_weak* weak;
    actorrt_actor* actor = spawn_with(NULL, (void*)&weak, check_is_gone);
    weak = weaken(actor);
    actorrt_release(actor);
}

TEST(an_upgrade_that_races_the_last_message_gets_a_living_actor_or_none) {
    static int drops[2000];
    for (size_t i = 0; i < sizeof drops / sizeof *drops; ++i) {
        actorrt_actor* actor = spawn_with(NULL, &drops[i], bump);
        actorrt_weak* weak = weaken(actor);
        post(actor, do_nothing, NULL);
        actorrt_release(actor);
        void* strong = NULL;
        for (int tries = 0; tries < 2000 && actorrt_weak_upgrade(weak, &strong) == ACTORRT_OK;
             ++tries) {
            CHECK_EQ(load(&drops[i]), 0);
            actorrt_release(strong);
        }
        actorrt_release(weak);
    }
    CHECK_EVENTUALLY(actorrt_live_handles() == 0);
    for (size_t i = 0; i < sizeof drops / sizeof *drops; ++i)
        CHECK_EQ(drops[i], 1);
}
