// Many messages in one call.
#include "support.h"

/// Both the state of a batch and the context of its receiver.
typedef struct {
    int built;
    /// How many it builds before it ends the batch.
    int most;
    int received;
    /// Stopped once `stop_at` messages are built.
    actorrt_actor* actor;
    int stop_at;
} numbers;

static int drops;

static bool build_next(void* state, void* data) {
    numbers* self = state;
    if (self->built == self->most)
        return false;
    *(int*)data = self->built++;
    if (self->built == self->stop_at)
        CHECK_OK(actorrt_ref_stop(self->actor, NULL));
    return true;
}

static void receive_next(void* data, void* context) {
    CHECK_EQ(*(int*)data, ((numbers*)context)->received++);
}

static void count_drop(void* data) {
    (void)data;
    bump(&drops);
}

static const actorrt_message_type number = {sizeof(int), sizeof(int), receive_next, count_drop};

static void begin(numbers* self, size_t capacity) {
    actorrt_actor_options options = actor_options();
    options.capacity = capacity;
    *self = (numbers){0, -1, 0, spawn_with(&options, self, NULL), -1};
    drops = 0;
}

static actorrt_status send_all(numbers* self, actorrt_delivery delivery, size_t count) {
    return actorrt_actor_enqueue_all(self->actor, delivery, &number, NULL, count, build_next, self);
}

TEST(every_message_runs_in_order_whatever_the_bound) {
    const size_t capacities[] = {0, 1, 7, 300}, counts[] = {0, 1, 2, 256, 257, 3000};
    for (size_t i = 0; i < 24; ++i) {
        numbers batch;
        begin(&batch, capacities[i % 4]);
        CHECK_OK(send_all(&batch, ACTORRT_DELIVER_WAIT, counts[i / 4]));
        finish(batch.actor);
        CHECK_EQ(batch.received, counts[i / 4]);
        CHECK_EQ(drops, counts[i / 4]);
    }
}

TEST(a_try_builds_only_what_fits) {
    numbers batch;
    int gate = 0;
    begin(&batch, 300);
    hold(batch.actor, &gate);
    CHECK_STATUS(send_all(&batch, ACTORRT_DELIVER_TRY, 1000), ACTORRT_FULL);
    CHECK_EQ(batch.built, 300);
    CHECK_OK(send_all(&batch, ACTORRT_DELIVER_QUEUE, 10));
    CHECK_OK(send_all(&batch, ACTORRT_DELIVER_REPLY, 10));
    CHECK_EQ(event_count(batch.actor), 321);
    bump(&gate);
    finish(batch.actor);
    CHECK_EQ(batch.received, 320);
}

TEST(a_batch_that_ends_early_gives_its_room_back) {
    numbers batch;
    int gate = 0;
    begin(&batch, 10);
    hold(batch.actor, &gate);
    batch.most = 4;
    CHECK_OK(send_all(&batch, ACTORRT_DELIVER_WAIT, SIZE_MAX));
    batch.most = -1;
    CHECK_STATUS(send_all(&batch, ACTORRT_DELIVER_TRY, SIZE_MAX), ACTORRT_FULL);
    CHECK_EQ(batch.built, 10);
    bump(&gate);
    finish(batch.actor);
    CHECK_EQ(batch.received, 10);
}

TEST(a_stop_refuses_the_chunk_that_is_being_built) {
    numbers batch;
    begin(&batch, 0);
    batch.stop_at = 300;
    CHECK_STATUS(send_all(&batch, ACTORRT_DELIVER_TRY, SIZE_MAX), ACTORRT_CLOSED);
    CHECK_EVENTUALLY(event_count(batch.actor) == 0);
    CHECK_EQ(batch.received, 256);
    CHECK_EQ(load(&drops), batch.built);
    actorrt_release(batch.actor);
}

TEST(bad_arguments_build_nothing) {
    numbers batch;
    begin(&batch, 0);
    const actorrt_message_type no_run = {4, 4, NULL, NULL}, crooked = {4, 3, do_nothing, NULL};
    const actorrt_message_type* types[] = {NULL, &no_run, &crooked};
    const actorrt_delivery wait = ACTORRT_DELIVER_WAIT;
    const actorrt_status invalid = ACTORRT_INVALID_ARGUMENT;
    for (int i = 0; i < 3; ++i) {
        CHECK_STATUS(
            actorrt_actor_enqueue_all(batch.actor, wait, types[i], NULL, 1, build_next, &batch),
            invalid);
    }
    CHECK_STATUS(actorrt_actor_enqueue_all(NULL, wait, &number, NULL, 1, build_next, &batch),
                 invalid);
    CHECK_STATUS(actorrt_actor_enqueue_all(batch.actor, wait, &number, NULL, 1, NULL, NULL),
                 invalid);
    CHECK_STATUS(send_all(&batch, (actorrt_delivery)9, 1), invalid);
    CHECK_EQ(batch.built, 0);
    finish(batch.actor);
}
