// Timers, in C.
#include "support.h"

static bool cancel(actorrt_timer* timer) {
    bool prevented = false;
    CHECK_OK(actorrt_timer_cancel(timer, &prevented));
    return prevented;
}

TEST(a_delayed_call_runs_once_though_its_timer_and_actor_are_released) {
    actorrt_actor* actor = spawn(0);
    actorrt_timer* timer = NULL;
    probe data = {0};
    const int64_t start = check_now();
    CHECK_OK(
        actorrt_actor_enqueue_after(actor, 10 * MILLISECOND, probe_run, &data, probe_drop, &timer));
    actorrt_release(timer);
    actorrt_release(actor);
    CHECK_EVENTUALLY(load(&data.drops) == 1);
    CHECK_GE(check_now() - start, 10 * MILLISECOND);
    CHECK_EQ(data.runs, 1);
}

TEST(a_negative_delay_is_zero) {
    actorrt_actor* actor = spawn(0);
    probe data = {0};
    CHECK_OK(actorrt_actor_enqueue_after(actor, -1, probe_run, &data, NULL, NULL));
    CHECK_OK(actorrt_actor_enqueue_after(actor, INT64_MIN, probe_run, &data, NULL, NULL));
    CHECK_EVENTUALLY(load(&data.runs) == 2);
    actorrt_release(actor);
}

TEST(cancelling_drops_the_data_and_the_actor_at_once) {
    int actor_drops = 0, data_drops = 0;
    actorrt_actor* actor = spawn_with(NULL, &actor_drops, bump);
    actorrt_timer* timer = NULL;
    CHECK_OK(actorrt_actor_enqueue_after(actor, ACTORRT_FOREVER, must_not_run, &data_drops, bump,
                                         &timer));
    actorrt_release(actor);
    CHECK_EQ(actor_drops, 0);
    CHECK(cancel(timer));
    CHECK_EQ(data_drops, 1);
    CHECK_EQ(actor_drops, 1);
    CHECK(!cancel(timer));
    actorrt_release(timer);
}

TEST(a_repeating_call_keeps_its_data_until_it_is_cancelled) {
    actorrt_actor* actor = spawn(0);
    actorrt_timer* timer = NULL;
    probe data = {0};
    CHECK_OK(actorrt_actor_enqueue_every(actor, MILLISECOND, probe_run, &data, probe_drop, &timer));
    CHECK_EVENTUALLY(load(&data.runs) >= 3);
    CHECK(cancel(timer));
    actorrt_release(timer);
    finish(actor);
    CHECK_EQ(data.drops, 1);
}
