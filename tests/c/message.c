// Messages that are built in place.
#include "support.h"

/// A message whose data is a pointer to a probe.
static void run_indirect(void* data, void* actor_context) {
    probe_run(*(probe**)data, actor_context);
}

static void drop_indirect(void* data) {
    probe_drop(*(probe**)data);
}

static const actorrt_message_type indirect = {sizeof(probe*), sizeof(probe*), run_indirect,
                                              drop_indirect};

static actorrt_message* reserve(actorrt_actor* actor, actorrt_delivery delivery, probe* target) {
    actorrt_message* message = NULL;
    void* data = NULL;
    CHECK_OK(actorrt_actor_reserve(actor, delivery, &indirect, NULL, &message, &data));
    *(probe**)data = target;
    return message;
}

TEST(a_committed_message_runs_and_is_dropped) {
    actorrt_actor* actor = spawn(0);
    probe target = {0};
    actorrt_message* message = reserve(actor, ACTORRT_DELIVER_WAIT, &target);
    CHECK_EQ(event_count(actor), 0);
    CHECK_OK(actorrt_message_commit(message));
    finish(actor);
    CHECK_EQ(target.runs, 1);
    CHECK_EQ(target.drops, 1);
}

TEST(a_reserved_message_holds_its_place_until_it_is_abandoned) {
    actorrt_actor* actor = spawn(1);
    probe target = {0};
    actorrt_message* message = reserve(actor, ACTORRT_DELIVER_TRY, &target);
    actorrt_message* refused = NULL;
    void* data = NULL;
    CHECK_STATUS(
        actorrt_actor_reserve(actor, ACTORRT_DELIVER_TRY, &indirect, NULL, &refused, &data),
        ACTORRT_FULL);
    CHECK(!refused && !data);

    CHECK_OK(actorrt_message_abandon(message));
    CHECK_OK(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_TRY, do_nothing, NULL, NULL));
    finish(actor);
    CHECK_EQ(target.runs + target.drops, 0);
}

TEST(a_reserved_message_holds_up_no_other) {
    actorrt_actor* actor = spawn(0);
    probe early = {0}, late = {0};
    actorrt_message* message = reserve(actor, ACTORRT_DELIVER_WAIT, &early);
    post(actor, probe_run, &late);
    CHECK_OK(actorrt_actor_wait_till_caught_up(actor));
    CHECK_EQ(late.runs, 1);
    CHECK_OK(actorrt_message_commit(message));
    finish(actor);
    CHECK_EQ(early.runs, 1);
}

TEST(an_async_commit_has_a_future_only_if_it_must_wait) {
    actorrt_actor* actor = spawn(1);
    probe first = {0}, second = {0};
    actorrt_future *at_once = (actorrt_future*)&first, *later = NULL;
    int gate = 0;
    hold(actor, &gate);
    actorrt_message* message = reserve(actor, ACTORRT_DELIVER_QUEUE, &first);
    CHECK_STATUS(actorrt_message_commit_async(message, NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_STATUS(actorrt_message_commit_async(NULL, &later), ACTORRT_INVALID_ARGUMENT);
    CHECK_OK(actorrt_message_commit_async(message, &at_once));
    CHECK_OK(actorrt_message_commit_async(reserve(actor, ACTORRT_DELIVER_QUEUE, &second), &later));
    CHECK(!at_once && later);
    bump(&gate);
    CHECK_OK(actorrt_future_wait(later, CHECK_PATIENCE));
    actorrt_release(later);
    finish(actor);
    CHECK_EQ(first.runs + second.runs, 2);
}

static void check_bytes(void* data, void* actor_context) {
    const unsigned char* bytes = data;
    size_t size = 0;
    (void)actor_context;
    memcpy(&size, data, sizeof size);
    for (size_t i = sizeof size; i < size; ++i)
        CHECK_EQ(bytes[i], size % 251);
}

TEST(data_of_every_size_and_alignment_stays_whole) {
    actorrt_actor* actor = spawn(0);
    int gate = 0;
    hold(actor, &gate);
    for (size_t alignment = 1; alignment <= 65536; alignment *= 2) {
        for (size_t size = 0; size < 5000; size += 1 + size / (alignment <= 64 ? 64 : 2)) {
            const bool holds_its_size = size >= sizeof size;
            const actorrt_message_type type = {size, alignment,
                                               holds_its_size ? check_bytes : do_nothing, NULL};
            actorrt_message* message = NULL;
            void* data = NULL;
            CHECK_OK(
                actorrt_actor_reserve(actor, ACTORRT_DELIVER_WAIT, &type, NULL, &message, &data));
            CHECK_EQ((uintptr_t)data % alignment, 0);
            memset(data, (int)(size % 251), size);
            if (holds_its_size)
                memcpy(data, &size, sizeof size);
            CHECK_OK(actorrt_message_commit(message));
        }
    }
    bump(&gate);
    finish(actor);
}

TEST(a_reserved_message_may_become_a_timer) {
    actorrt_actor* actor = spawn(1);
    probe once = {0}, repeating = {0};
    actorrt_timer* timer = NULL;
    CHECK_OK(actorrt_message_commit_after(reserve(actor, ACTORRT_DELIVER_REPLY, &once), MILLISECOND,
                                          NULL));
    CHECK_OK(actorrt_message_commit_every(reserve(actor, ACTORRT_DELIVER_TRY, &repeating),
                                          MILLISECOND, &timer));
    CHECK_OK(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_TRY, do_nothing, NULL, NULL));
    CHECK_EVENTUALLY(load(&once.drops) == 1 && load(&repeating.runs) >= 3);
    CHECK_OK(actorrt_timer_cancel(timer, NULL));
    actorrt_release(timer);
    finish(actor);
    CHECK_EQ(once.runs, 1);
    CHECK_EQ(repeating.drops, 1);
}

TEST(a_message_whose_receiver_stopped_after_the_reserve_is_dropped) {
    actorrt_actor* actor = spawn(0);
    probe target = {0};
    actorrt_message* plain = reserve(actor, ACTORRT_DELIVER_WAIT, &target);
    actorrt_message* timed = reserve(actor, ACTORRT_DELIVER_REPLY, &target);
    CHECK_OK(actorrt_shutdown(CHECK_PATIENCE));
    CHECK_STATUS(actorrt_message_commit(plain), ACTORRT_CLOSED);
    CHECK_STATUS(actorrt_message_commit_after(timed, 0, NULL), ACTORRT_CLOSED);
    finish(actor);
    CHECK_EQ(target.runs, 0);
    CHECK_EQ(target.drops, 2);
}

static void keep_line(void* buffer, actorrt_log_level level, const char* line) {
    CHECK_EQ(level, ACTORRT_LOG_WARNING);
    snprintf(buffer, 256, "%s", line);
}

TEST(a_refusal_is_logged_with_its_site) {
    static char line[256];
    actorrt_log_set_handler(keep_line, line, NULL);
    actorrt_actor* actor = spawn(0);
    CHECK_OK(actorrt_shutdown(CHECK_PATIENCE));

    const actorrt_site site = {"store_row", "store.c", 12, NULL};
    actorrt_message* message = NULL;
    void* data = NULL;
    CHECK_STATUS(
        actorrt_actor_reserve(actor, ACTORRT_DELIVER_WAIT, &indirect, &site, &message, &data),
        ACTORRT_CLOSED);
    CHECK_CONTAINS(line, "store_row");
    CHECK_CONTAINS(line, "store.c:12");
    actorrt_release(actor);
}
