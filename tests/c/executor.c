// The hooks that a language binding puts on its scheduler.
#include "support.h"

/// Where a thread is. Each hook checks the state that it leaves.
static __thread enum { OUTSIDE, IDLE, IN_BATCH, BLOCKED } state;

typedef struct {
    int starts;
    int stops;
    int batches;
    int blocks;
    int drops;
} hook_counts;

static void thread_start(void* counts) {
    CHECK_EQ(state, OUTSIDE);
    state = IDLE;
    bump(&((hook_counts*)counts)->starts);
}

static void thread_stop(void* counts) {
    CHECK_EQ(state, IDLE);
    state = OUTSIDE;
    bump(&((hook_counts*)counts)->stops);
}

static void batch_begin(void* counts) {
    CHECK_EQ(state, IDLE);
    state = IN_BATCH;
    bump(&((hook_counts*)counts)->batches);
}

static void batch_end(void* counts) {
    (void)counts;
    CHECK_EQ(state, IN_BATCH);
    state = IDLE;
}

static void block_begin(void* counts) {
    CHECK_EQ(state, IN_BATCH);
    state = BLOCKED;
    bump(&((hook_counts*)counts)->blocks);
}

static void block_end(void* counts) {
    (void)counts;
    CHECK_EQ(state, BLOCKED);
    state = IN_BATCH;
}

static void drop_counts(void* context) {
    hook_counts* counts = context;
    CHECK_EQ(load(&counts->stops), load(&counts->starts));
    bump(&counts->drops);
}

static actorrt_scheduler_options hooked_options(void) {
    actorrt_scheduler_options options;
    CHECK_OK(actorrt_scheduler_options_init(&options, sizeof options));
    options.threads = 2;
    options.thread_start = thread_start;
    options.thread_stop = thread_stop;
    options.batch_begin = batch_begin;
    options.batch_end = batch_end;
    options.block_begin = block_begin;
    options.block_end = block_end;
    return options;
}

/// An actor that holds the only reference to its scheduler.
static actorrt_actor* spawn_on(const actorrt_scheduler_options* scheduler, hook_counts* counts) {
    actorrt_actor_options options = actor_options();
    CHECK_OK(actorrt_scheduler_create(scheduler, counts, drop_counts, &options.executor));
    actorrt_actor* actor = spawn_with(&options, NULL, NULL);
    actorrt_release(options.executor);
    return actor;
}

static void finish_scheduler(actorrt_actor* actor, const hook_counts* counts) {
    finish(actor);
    CHECK_EVENTUALLY(load(&counts->drops) == 1);
}

static void check_is_in_batch(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    CHECK_EQ(state, IN_BATCH);
}

TEST(hooks_come_in_pairs_around_every_message) {
    const actorrt_scheduler_options options = hooked_options();
    hook_counts counts = {0};
    actorrt_actor* actor = spawn_on(&options, &counts);
    int gate = 0;
    hold(actor, &gate);
    for (int i = 0; i < 10000; ++i)
        post(actor, check_is_in_batch, NULL);
    bump(&gate);
    finish_scheduler(actor, &counts);
    CHECK_GE(counts.starts, 2);
    CHECK_LE(counts.batches, 5000);
    CHECK_EQ(counts.blocks, 0);
}

static void flood_until_a_third_batch(void* counts, void* actor_context) {
    (void)actor_context;
    if (load(&((hook_counts*)counts)->batches) < 3)
        post(actorrt_actor_current(), flood_until_a_third_batch, counts);
}

TEST(a_batch_ends_though_the_work_does_not) {
    actorrt_scheduler_options options = hooked_options();
    options.dedicated = true;
    hook_counts counts = {0};
    actorrt_actor* actor = spawn_on(&options, &counts);
    post(actor, flood_until_a_third_batch, &counts);
    CHECK_EVENTUALLY(load(&counts.batches) >= 3);
    finish_scheduler(actor, &counts);
    CHECK_EQ(counts.starts, 1);
}

static void wait_for(void* other, void* actor_context) {
    CHECK_OK(actorrt_actor_wait_till_caught_up(other));
    check_is_in_batch(other, actor_context);
}

TEST(the_block_hooks_surround_a_wait) {
    const actorrt_scheduler_options options = hooked_options();
    hook_counts counts = {0};
    actorrt_actor *actor = spawn_on(&options, &counts), *other = spawn(0);
    int gate = 0;
    hold(other, &gate);
    post(actor, wait_for, other);
    CHECK_EVENTUALLY(load(&counts.blocks) == 1);
    bump(&gate);
    finish_scheduler(actor, &counts);
    finish(other);
}

TEST(shutdown_returns_after_the_last_thread_stop) {
    const actorrt_scheduler_options options = hooked_options();
    hook_counts counts = {0};
    actorrt_actor* actor = spawn_on(&options, &counts);
    CHECK_OK(actorrt_shutdown(CHECK_PATIENCE));
    CHECK_GE(counts.starts, 2);
    CHECK_EQ(counts.stops, counts.starts);
    finish_scheduler(actor, &counts);
}

static void wait_in_hook(void* busy) {
    CHECK_STATUS(actorrt_actor_wait_till_caught_up(busy), ACTORRT_DEADLOCK);
}

TEST(a_hook_that_would_block_gets_deadlock) {
    actorrt_actor* busy = spawn(0);
    int gate = 0;
    hold(busy, &gate);
    actorrt_scheduler_options scheduler;
    CHECK_OK(actorrt_scheduler_options_init(&scheduler, sizeof scheduler));
    scheduler.dedicated = true;
    scheduler.thread_start = wait_in_hook;
    actorrt_actor_options options = actor_options();
    CHECK_OK(actorrt_scheduler_create(&scheduler, busy, NULL, &options.executor));
    actorrt_actor* actor = spawn_with(&options, NULL, NULL);
    actorrt_release(options.executor);
    post(actor, do_nothing, NULL);
    finish(actor);
    bump(&gate);
    finish(busy);
}
