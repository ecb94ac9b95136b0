// Options structs, which carry their size so that they can grow.
#include "support.h"

TEST(init_fills_in_the_defaults) {
    actorrt_actor_options actor;
    memset(&actor, 0xff, sizeof actor);
    CHECK_OK(actorrt_actor_options_init(&actor, sizeof actor));
    CHECK_EQ(actor.size, sizeof actor);
    CHECK(!actor.name && !actor.executor && !actor.capacity && !actor.context_type);
    CHECK(!actor.after_event && !actor.on_stop);

    actorrt_batcher_options batcher;
    memset(&batcher, 0xff, sizeof batcher);
    CHECK_OK(actorrt_batcher_options_init(&batcher, sizeof batcher));
    CHECK_EQ(batcher.size, sizeof batcher);
    CHECK(!batcher.latency_ns && !batcher.capacity && !batcher.limit);

    actorrt_scheduler_options scheduler;
    memset(&scheduler, 0xff, sizeof scheduler);
    CHECK_OK(actorrt_scheduler_options_init(&scheduler, sizeof scheduler));
    CHECK_EQ(scheduler.size, sizeof scheduler);
    CHECK_EQ(scheduler.extra_threads, 512);
    CHECK(!scheduler.name && !scheduler.threads && !scheduler.dedicated);
    CHECK(!scheduler.thread_start && !scheduler.thread_stop && !scheduler.batch_begin);
    CHECK(!scheduler.batch_end && !scheduler.block_begin && !scheduler.block_end);
}

/// As a later header might declare `TYPE`. `create` uses `options.known` and sets `made`.
#define CHECK_MAY_GROW(TYPE, made, create)                                                         \
    do {                                                                                           \
        struct {                                                                                   \
            TYPE known;                                                                            \
            size_t added;                                                                          \
            size_t beyond;                                                                         \
        } options;                                                                                 \
        options.added = options.beyond = 1;                                                        \
        CHECK_OK(TYPE##_init(&options.known, sizeof options - sizeof options.beyond));             \
        CHECK_EQ(options.added, 0);                                                                \
        CHECK_EQ(options.beyond, 1);                                                               \
        CHECK_OK(create);                                                                          \
        CHECK(made);                                                                               \
        options.added = 1;                                                                         \
        CHECK_STATUS(create, ACTORRT_INVALID_ARGUMENT);                                            \
        CHECK_CONTAINS(actorrt_last_error(), "version");                                           \
    } while (0)

TEST(a_larger_struct_works_unless_it_sets_an_unknown_field) {
    actorrt_executor* executor = NULL;
    actorrt_actor* actor = NULL;
    actorrt_batcher* batcher = NULL;
    CHECK_MAY_GROW(actorrt_scheduler_options, executor,
                   actorrt_scheduler_create(&options.known, NULL, NULL, &executor));
    CHECK_MAY_GROW(actorrt_actor_options, actor,
                   actorrt_actor_create(&options.known, NULL, NULL, &actor));
    CHECK_OK(actorrt_actor_start(actor));
    CHECK_MAY_GROW(
        actorrt_batcher_options, batcher,
        actorrt_batcher_create(actor, &options.known, must_not_run, NULL, NULL, &batcher));
    actorrt_release(batcher);
    actorrt_release(actor);
    actorrt_release(executor);
}
