// Named calls after a delay or on a period, on each kind of reference.
#include "futures.h"
#include "support.h"

static int calls, is_out_of_order;

/// Counts its calls. One that has an argument must be given that count.
static void count(void* data, void* context, const char* name, actorrt_value* arguments) {
    actorrt_value* const* items = NULL;
    size_t size = 0;
    (void)data, (void)context, (void)name;
    if (arguments)
        CHECK_OK(actorrt_value_get_list(arguments, &items, &size));
    if (size > 0 && int_of(items[0]) != load(&calls))
        bump(&is_out_of_order);
    bump(&calls);
}

static actorrt_actor* make_counter(void* data, actorrt_error** error) {
    actorrt_actor* actor = spawn(0);
    (void)data, (void)error;
    CHECK_OK(actorrt_actor_expose(actor, "count", count, NULL, NULL));
    return actor;
}

enum { ACTOR, SUPERVISED, ROUTER, KINDS };

static actorrt_supervisor* supervisor;

static actorrt_ref* make_target(int kind) {
    actorrt_supervised* supervised = NULL;
    actorrt_router* router = NULL;
    __atomic_store_n(&calls, 0, __ATOMIC_SEQ_CST);
    CHECK_OK(actorrt_supervisor_create(NULL, &supervisor));
    if (kind == SUPERVISED) {
        CHECK_OK(actorrt_supervisor_supervise(supervisor, ACTORRT_RESTART_ON_FAILURE, make_counter,
                                              NULL, NULL, &supervised));
        return supervised;
    }
    actorrt_ref* actor = make_counter(NULL, NULL);
    if (kind == ACTOR)
        return actor;
    CHECK_OK(actorrt_router_create(&actor, 1, ACTORRT_ROUTE_ROUND_ROBIN, &router));
    actorrt_release(actor);
    return router;
}

static void stop(actorrt_ref* target) {
    actorrt_future* stopped = NULL;
    CHECK_OK(actorrt_ref_stop(target, &stopped));
    CHECK_OK(take_status(stopped));
    actorrt_release(target);
}

static bool cancel(actorrt_timer* timer) {
    bool prevented = false;
    CHECK_OK(actorrt_timer_cancel(timer, &prevented));
    return prevented;
}

TEST(delayed_calls_come_in_order_never_early_and_keep_their_target) {
    for (int kind = 0; kind < KINDS; ++kind) {
        actorrt_ref* target = make_target(kind);
        const int64_t began = check_now();
        for (int i = 0; i < 50; ++i) {
            actorrt_value *number = integer(i), *arguments = NULL;
            CHECK_OK(actorrt_value_create_list(&number, 1, &arguments));
            CHECK_OK(actorrt_ref_tell_after(target, 20 * MILLISECOND, "count", arguments, NULL));
            actorrt_release(arguments);
            actorrt_release(number);
        }
        actorrt_release(target);
        CHECK_EVENTUALLY(load(&calls) > 0);
        CHECK_GE(check_now(), began + 20 * MILLISECOND);
        CHECK_EVENTUALLY(load(&calls) == 50);
        CHECK_EQ(load(&is_out_of_order), 0);
        stop(supervisor);
    }
}

TEST(a_cancel_prevents_the_calls_that_are_left) {
    for (int kind = 0; kind < KINDS; ++kind) {
        actorrt_ref* target = make_target(kind);
        actorrt_timer* timers[2] = {NULL, NULL};
        CHECK_OK(actorrt_ref_tell_after(target, HOUR, "count", NULL, &timers[0]));
        CHECK_OK(actorrt_ref_tell_every(target, MILLISECOND, "count", NULL, &timers[1]));
        CHECK_EVENTUALLY(load(&calls) >= 3);
        for (int i = 0; i < 2; ++i) {
            CHECK(cancel(timers[i]));
            CHECK(!cancel(timers[i]));
            actorrt_release(timers[i]);
        }
        stop(target);
        stop(supervisor);
    }
}

TEST(a_stop_ends_a_repeating_timer) {
    for (int kind = 0; kind < KINDS; ++kind) {
        actorrt_ref* target = make_target(kind);
        CHECK_OK(actorrt_ref_tell_every(target, MILLISECOND, "count", NULL, NULL));
        stop(target);
        stop(supervisor);
        CHECK_EVENTUALLY(actorrt_live_handles() == 0);
    }
}

TEST(a_timer_outlives_a_restart) {
    actorrt_ref* target = make_target(SUPERVISED);
    actorrt_future* killed = NULL;
    CHECK_OK(actorrt_ref_tell_every(target, MILLISECOND, "count", NULL, NULL));
    CHECK_OK(actorrt_ref_kill(target, &killed));
    CHECK_OK(take_status(killed));
    const int before = load(&calls);
    CHECK_EVENTUALLY(load(&calls) > before + 3);
    stop(target);
    stop(supervisor);
}

TEST(what_could_never_be_called_is_refused) {
    for (int kind = 0; kind < KINDS; ++kind) {
        actorrt_ref* target = make_target(kind);
        actorrt_value* no_list = integer(1);
        CHECK_STATUS(actorrt_ref_tell_every(target, 0, "count", NULL, NULL),
                     ACTORRT_INVALID_ARGUMENT);
        CHECK_STATUS(actorrt_ref_tell_after(target, 0, "count", no_list, NULL),
                     ACTORRT_INVALID_ARGUMENT);
        if (kind == ACTOR)
            CHECK_STATUS(actorrt_ref_tell_after(target, 0, "none", NULL, NULL), ACTORRT_NOT_FOUND);
        CHECK_STATUS(actorrt_ref_tell_after(supervisor, 0, "count", NULL, NULL), ACTORRT_NOT_FOUND);
        actorrt_release(no_list);
        stop(target);
        stop(supervisor);
    }
}

static void release(void* handle) {
    actorrt_release(handle);
}

TEST(a_stop_or_a_kill_may_drop_the_timer_that_has_the_only_reference) {
    for (int kills = 0; kills < 2; ++kills) {
        actorrt_actor* actor = spawn(0);
        actorrt_future* ended = NULL;
        CHECK_OK(actorrt_actor_enqueue_every(actor, HOUR, do_nothing, actor, release, NULL));
        CHECK_OK((kills ? actorrt_ref_kill : actorrt_ref_stop)(actor, &ended));
        CHECK_OK(take_status(ended));
        CHECK_EVENTUALLY(actorrt_live_handles() == 0);
    }
}

TEST(a_stop_runs_the_calls_that_are_due_in_order_and_ends_the_rest) {
    for (int round = 0; round < 20 * KINDS; ++round) {
        // A plain actor's call is due only once its alarm has rung.
        const int64_t delay = round % KINDS == ACTOR ? 0 : 1;
        actorrt_ref* target = make_target(round % KINDS);
        actorrt_timer* distant = NULL;
        CHECK_OK(actorrt_ref_tell_every(target, HOUR, "count", NULL, &distant));
        for (int i = 0; i < 200; ++i) {
            actorrt_value *number = integer(i), *arguments = NULL;
            CHECK_OK(actorrt_value_create_list(&number, 1, &arguments));
            CHECK_OK(actorrt_ref_tell_after(target, delay, "count", arguments, NULL));
            actorrt_release(arguments);
            actorrt_release(number);
        }
        actorrt_retain(target);
        stop(target);
        CHECK_EQ(load(&calls), 200);
        CHECK_EQ(load(&is_out_of_order), 0);
        CHECK(!cancel(distant));
        CHECK_STATUS(actorrt_ref_tell_after(target, 0, "count", NULL, NULL), ACTORRT_CLOSED);
        CHECK_STATUS(actorrt_ref_tell_after(target, HOUR, "count", NULL, NULL), ACTORRT_CLOSED);
        actorrt_release(distant);
        actorrt_release(target);
        stop(supervisor);
    }
}
