// The functions of pools, queues and tasks refuse a bad argument as all others do: by name, with
// the contexts dropped and the outputs left alone.
#include "refusals.h"
#include "support.h"

/// A good argument of each kind.
static actorrt_actor* actor;
static actorrt_pool* pool;
static actorrt_queue* queue;
static actorrt_task* task;
static actorrt_pool_settings settings;
static actorrt_pool_options options;
static const actorrt_message_type type = {1, 1, must_not_run, NULL};

static struct {
    actorrt_pool* pool;
    actorrt_queue* queue;
    actorrt_task* task;
    actorrt_future* future;
    actorrt_message* message;
    void* data;
    size_t count;
    int64_t number;
} out;

static bool no_push(void* context, actorrt_task* pushed, int64_t timeout, actorrt_error** error) {
    (void)context, (void)pushed, (void)timeout, (void)error;
    return false;
}

static actorrt_task* pop_context(void* context, int64_t timeout, actorrt_error** error) {
    (void)timeout, (void)error;
    return actorrt_retain(context);
}

static void no_clear(void* context) {
    (void)context;
}

static void set_up(void) {
    actor = spawn(0);
    CHECK_OK(actorrt_pool_settings_init(&settings, sizeof settings));
    CHECK_OK(actorrt_pool_options_init(&options, sizeof options));
    CHECK_OK(actorrt_pool_create(NULL, NULL, NULL, NULL, &pool));
    CHECK_OK(actorrt_queue_create(ACTORRT_ORDER_FIFO, 0, 0, &queue));
    CHECK_OK(actorrt_task_create(NULL, must_not_run, NULL, NULL, &task));
}

/// Also checks that no refused call has left a task, or changed the pool.
static void tear_down(void) {
    CHECK_OK(actorrt_pool_wait(pool, 0));
    CHECK_OK(actorrt_pool_get_settings(pool, &settings));
    CHECK_EQ(settings.min_threads, 1);
    CHECK_STATUS(actorrt_queue_pop(queue, 0, &out.task), ACTORRT_TIMEOUT);
    void* const all[] = {actor, pool, queue, task};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
        actorrt_release(all[i]);
}

static void check_not_a_pool(void* it) {
    const char* cause = "`pool`";
    CHECK_REFUSED(cause, actorrt_pool_start(it));
    CHECK_REFUSED(cause, actorrt_pool_get_settings(it, &settings));
    CHECK_REFUSED(cause, actorrt_pool_set_settings(it, &settings));
    CHECK_REFUSED(cause, actorrt_pool_sizes(it, &out.count, &out.count, &out.count));
    CHECK_REFUSED(cause,
                  actorrt_pool_submit(it, NULL, probe_run, context(), probe_drop, &out.future));
    CHECK_REFUSED(
        cause, actorrt_pool_submit_async(it, NULL, probe_run, context(), probe_drop, &out.future));
    CHECK_REFUSED(cause, actorrt_pool_reserve(it, &type, &out.message, &out.data));
    CHECK_REFUSED(cause, actorrt_pool_wait(it, 0));
    CHECK_REFUSED(cause, actorrt_pool_stop(it, true, &out.future));
}

static void check_not_a_queue(void* it) {
    const char* cause = "`queue`";
    CHECK_REFUSED(cause, actorrt_queue_push(it, task, 0));
    CHECK_REFUSED(cause, actorrt_queue_pop(it, 0, &out.task));
    CHECK_REFUSED(cause, actorrt_queue_clear(it));
    options.queue = it;
    if (it) {
        CHECK_REFUSED("`options.queue`",
                      actorrt_pool_create(NULL, &options, context(), probe_drop, &out.pool));
    }
}

static void check_not_a_task(void* it) {
    const char* cause = "`task`";
    CHECK_REFUSED(cause, actorrt_queue_push(queue, it, 0));
    CHECK_REFUSED(cause, actorrt_task_describe(it, &out.number, &out.number));
    CHECK_REFUSED(cause, actorrt_task_run(it));
}

static void check_bad_settings(const char* cause, const actorrt_pool_settings* bad) {
    CHECK_REFUSED(cause, actorrt_pool_create(bad, NULL, context(), probe_drop, &out.pool));
    CHECK_REFUSED(cause, actorrt_pool_set_settings(pool, bad));
}

TEST(a_handle_that_is_null_or_of_another_kind_is_refused) {
    set_up();
    void* const all[] = {NULL, actor, pool, queue, task};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i) {
        if (all[i] != pool)
            check_not_a_pool(all[i]);
        if (all[i] != queue)
            check_not_a_queue(all[i]);
        if (all[i] != task)
            check_not_a_task(all[i]);
        CHECK_REFUSED("`message`", actorrt_message_commit_task(all[i], NULL, &out.future));
    }
    tear_down();
}

TEST(a_missing_output_is_refused) {
    set_up();
    CHECK_REFUSED("`pool`", actorrt_pool_create(NULL, NULL, context(), probe_drop, NULL));
    CHECK_REFUSED("NULL", actorrt_pool_get_settings(pool, NULL));
    CHECK_REFUSED("NULL", actorrt_pool_settings_init(NULL, sizeof settings));
    CHECK_REFUSED("NULL", actorrt_pool_options_init(NULL, sizeof options));
    CHECK_REFUSED("NULL", actorrt_task_options_init(NULL, sizeof(actorrt_task_options)));
    CHECK_REFUSED("`message`", actorrt_pool_reserve(pool, &type, NULL, &out.data));
    CHECK_REFUSED("`data`", actorrt_pool_reserve(pool, &type, &out.message, NULL));
    CHECK_REFUSED("`queue`", actorrt_queue_create(ACTORRT_ORDER_FIFO, 0, 0, NULL));
    CHECK_REFUSED("`queue`", actorrt_queue_create_custom(no_push, pop_context, no_clear, context(),
                                                         probe_drop, NULL));
    CHECK_REFUSED("`task`", actorrt_task_create(NULL, probe_run, context(), probe_drop, NULL));
    CHECK_OK(actorrt_queue_push(queue, task, 0));
    CHECK_REFUSED("`task`", actorrt_queue_pop(queue, 0, NULL));
    CHECK_OK(actorrt_queue_pop(queue, 0, &out.task));
    actorrt_release(out.task);
    tear_down();
}

TEST(a_missing_function_is_refused) {
    set_up();
    const actorrt_message_type idle = {1, 1, NULL, NULL};
    CHECK_REFUSED("`run`",
                  actorrt_pool_submit(pool, NULL, NULL, context(), probe_drop, &out.future));
    CHECK_REFUSED("`future`",
                  actorrt_pool_submit_async(pool, NULL, probe_run, context(), probe_drop, NULL));
    CHECK_REFUSED("`run`", actorrt_task_create(NULL, NULL, context(), probe_drop, &out.task));
    CHECK_REFUSED("`task_type`", actorrt_pool_reserve(pool, NULL, &out.message, &out.data));
    CHECK_REFUSED("`task_type.run`", actorrt_pool_reserve(pool, &idle, &out.message, &out.data));
    CHECK_REFUSED("`push`", actorrt_queue_create_custom(NULL, pop_context, no_clear, context(),
                                                        probe_drop, &out.queue));
    CHECK_REFUSED("`pop`", actorrt_queue_create_custom(no_push, NULL, no_clear, context(),
                                                       probe_drop, &out.queue));
    CHECK_REFUSED("`clear`", actorrt_queue_create_custom(no_push, pop_context, NULL, context(),
                                                         probe_drop, &out.queue));
    tear_down();
}

TEST(impossible_settings_and_unknown_choices_are_refused) {
    set_up();
    actorrt_pool_settings bad = settings;
    bad.min_threads = 3, bad.max_threads = 2;
    check_bad_settings("minimum of 3", &bad);
    bad.min_threads = bad.max_threads = 0;
    check_bad_settings("not 0", &bad);
    bad.max_threads = SIZE_MAX;
    check_bad_settings("1 to 4096", &bad);
    bad = settings;
    memset(&bad.growth, 0x7f, sizeof bad.growth);
    check_bad_settings("`settings.growth`", &bad);

    memset(&options.order, 0x7f, sizeof options.order);
    CHECK_REFUSED("`options.order`",
                  actorrt_pool_create(NULL, &options, context(), probe_drop, &out.pool));
    CHECK_REFUSED("`order`", actorrt_queue_create(options.order, 0, 0, &out.queue));
    options.order = ACTORRT_ORDER_MIXED;
    options.name = "\xff";
    CHECK_REFUSED("`options.name`",
                  actorrt_pool_create(NULL, &options, context(), probe_drop, &out.pool));
    const actorrt_message_type odd = {1, 3, must_not_run, NULL};
    CHECK_REFUSED("alignment", actorrt_pool_reserve(pool, &odd, &out.message, &out.data));
    tear_down();
}

TEST(options_that_were_never_initialised_are_refused) {
    set_up();
    actorrt_pool_settings blank_settings = {0};
    const actorrt_pool_options blank_options = {0};
    const actorrt_task_options blank = {0};
    check_bad_settings("size", &blank_settings);
    CHECK_REFUSED("size", actorrt_pool_get_settings(pool, &blank_settings));
    CHECK_REFUSED("size",
                  actorrt_pool_create(NULL, &blank_options, context(), probe_drop, &out.pool));
    CHECK_REFUSED("size",
                  actorrt_pool_submit(pool, &blank, probe_run, context(), probe_drop, &out.future));
    CHECK_REFUSED("size", actorrt_task_create(&blank, probe_run, context(), probe_drop, &out.task));
    tear_down();
}

TEST(a_message_committed_to_the_wrong_kind_stays_the_callers) {
    set_up();
    actorrt_message* message = NULL;
    void* data = NULL;
    CHECK_OK(actorrt_actor_reserve(actor, ACTORRT_DELIVER_WAIT, &type, NULL, &message, &data));
    CHECK_REFUSED("`message`", actorrt_message_commit_task(message, NULL, &out.future));
    CHECK_OK(actorrt_message_abandon(message));
    CHECK_OK(actorrt_pool_reserve(pool, &type, &message, &data));
    CHECK_REFUSED("`message`", actorrt_message_commit_ask(message, &out.future));
    CHECK_OK(actorrt_message_abandon(message));
    tear_down();
}

TEST(a_custom_queue_that_gives_something_other_than_a_task_is_refused) {
    set_up();
    actorrt_queue* confused = NULL;
    CHECK_OK(actorrt_queue_create_custom(no_push, pop_context, no_clear, actor, NULL, &confused));
    CHECK_REFUSED("task", actorrt_queue_pop(confused, 0, &out.task));
    // A refused argument stays its giver's.
    actorrt_release(actor);
    actorrt_release(confused);
    tear_down();
}
