// The interrupt poll, by which a binding makes Ctrl-C end a wait.
#include "support.h"

static bool interrupt_the_second_time(void* polls) {
    return ++*(int*)polls % 2 == 0;
}

TEST(an_interrupted_send_sends_nothing_and_takes_no_room) {
    actorrt_actor* actor = spawn(1);
    int gate = 0, polls = 0, drops = 0;
    hold(actor, &gate);
    post(actor, do_nothing, NULL);
    actorrt_thread_set_interrupt_poll(interrupt_the_second_time, &polls);
    CHECK_STATUS(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_WAIT, must_not_run, &drops, bump),
                 ACTORRT_INTERRUPTED);
    actorrt_thread_set_interrupt_poll(NULL, NULL);
    CHECK_EQ(polls, 2);
    CHECK_EQ(drops, 1);
    CHECK_EQ(event_count(actor), 2);

    bump(&gate);
    CHECK_OK(actorrt_actor_wait_till_caught_up(actor));
    CHECK_OK(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_TRY, do_nothing, NULL, NULL));
    finish(actor);
}

TEST(catching_up_can_be_interrupted) {
    actorrt_actor* actor = spawn(0);
    int gate = 0, polls = 0;
    hold(actor, &gate);
    actorrt_thread_set_interrupt_poll(interrupt_the_second_time, &polls);
    CHECK_STATUS(actorrt_actor_wait_till_caught_up(actor), ACTORRT_INTERRUPTED);
    actorrt_thread_set_interrupt_poll(NULL, NULL);
    CHECK_EQ(event_count(actor), 1);
    bump(&gate);
    finish(actor);
}

TEST(a_push_can_be_interrupted) {
    actorrt_actor* actor = spawn(0);
    int gate = 0, polls = 0, drops = 0;
    hold(actor, &gate);
    actorrt_batcher_options options;
    CHECK_OK(actorrt_batcher_options_init(&options, sizeof options));
    options.limit = 1;
    actorrt_batcher* batcher = NULL;
    CHECK_OK(actorrt_batcher_create(actor, &options, must_not_run, NULL, NULL, &batcher));
    CHECK_OK(actorrt_batcher_push(batcher, ACTORRT_DELIVER_WAIT, NULL, NULL));

    actorrt_thread_set_interrupt_poll(interrupt_the_second_time, &polls);
    CHECK_STATUS(actorrt_batcher_push(batcher, ACTORRT_DELIVER_WAIT, &drops, bump),
                 ACTORRT_INTERRUPTED);
    actorrt_thread_set_interrupt_poll(NULL, NULL);
    CHECK_EQ(drops, 1);
    CHECK_OK(actorrt_batcher_close(batcher));
    actorrt_release(batcher);
    bump(&gate);
    finish(actor);
}

TEST(shutdown_can_be_interrupted) {
    actorrt_actor* actor = spawn(0);
    int gate = 0, polls = 0;
    hold(actor, &gate);
    actorrt_thread_set_interrupt_poll(interrupt_the_second_time, &polls);
    CHECK_STATUS(actorrt_shutdown(CHECK_PATIENCE / 3), ACTORRT_INTERRUPTED);
    actorrt_thread_set_interrupt_poll(NULL, NULL);
    bump(&gate);
    CHECK_OK(actorrt_shutdown(CHECK_PATIENCE));
    actorrt_release(actor);
}

static void open_gate(void* gate, void* actor_context) {
    (void)actor_context;
    bump(gate);
}

TEST(a_poll_that_was_removed_is_not_called) {
    actorrt_actor *actor = spawn(0), *opener = spawn(0);
    int gate = 0, polls = 0;
    hold(actor, &gate);
    actorrt_thread_set_interrupt_poll(interrupt_the_second_time, &polls);
    actorrt_thread_set_interrupt_poll(NULL, NULL);
    CHECK_OK(actorrt_actor_enqueue_after(opener, 120 * MILLISECOND, open_gate, &gate, NULL, NULL));
    finish(actor);
    finish(opener);
    CHECK_EQ(polls, 0);
}
