// Pools, queues and tasks through the C API.
#include "futures.h"

static actorrt_pool_settings threads(size_t least, size_t most) {
    actorrt_pool_settings settings;
    CHECK_OK(actorrt_pool_settings_init(&settings, sizeof settings));
    settings.min_threads = least;
    settings.max_threads = most;
    return settings;
}

static actorrt_pool_options pool_options(void) {
    actorrt_pool_options options;
    CHECK_OK(actorrt_pool_options_init(&options, sizeof options));
    return options;
}

static actorrt_task_options after(int64_t delay) {
    actorrt_task_options options;
    CHECK_OK(actorrt_task_options_init(&options, sizeof options));
    options.delay_ns = delay;
    return options;
}

/// It has one thread and one place of each kind, and is not started.
static actorrt_pool* small_pool(const actorrt_pool_options* options) {
    actorrt_pool_settings settings = threads(1, 1);
    settings.queue_size = settings.delay_queue_size = 1;
    actorrt_pool* pool = NULL;
    CHECK_OK(actorrt_pool_create(&settings, options, NULL, NULL, &pool));
    return pool;
}

static actorrt_future* submit(actorrt_pool* pool, actorrt_run run, void* data) {
    actorrt_future* future = NULL;
    CHECK_OK(actorrt_pool_submit(pool, NULL, run, data, NULL, &future));
    return future;
}

/// Waits for the pool's threads, and releases it.
static void stop(actorrt_pool* pool, bool force) {
    actorrt_future* stopped = NULL;
    CHECK_OK(actorrt_pool_stop(pool, force, &stopped));
    CHECK_OK(take_status(stopped));
    actorrt_release(pool);
}

static size_t thread_count(actorrt_pool* pool) {
    size_t count = 0;
    CHECK_OK(actorrt_pool_sizes(pool, &count, NULL, NULL));
    return count;
}

static void give(int64_t number) {
    actorrt_value* result = integer(number);
    CHECK_OK(actorrt_call_return(result));
    actorrt_release(result);
}

static void twice(void* number, void* actor_context) {
    CHECK(!actor_context);
    give(*(int*)number * 2);
}

static void fail(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    actorrt_error* error = make_error();
    CHECK_OK(actorrt_call_fail(error));
    actorrt_release(error);
}

static void pass_on(void* future, void* actor_context) {
    (void)actor_context;
    CHECK_OK(actorrt_call_return_future(future));
}

TEST(a_task_ends_with_a_value_nil_a_failure_or_a_future) {
    actorrt_pool* pool = NULL;
    CHECK_OK(actorrt_pool_create(NULL, NULL, NULL, NULL, &pool));
    CHECK_OK(actorrt_pool_start(pool));
    int number = 21;
    CHECK_EQ(take_int(submit(pool, twice, &number)), 42);
    CHECK_OK(take_status(submit(pool, do_nothing, NULL)));
    CHECK_STATUS(take_status(submit(pool, fail, NULL)), ACTORRT_FAILED);
    const channel later = open_channel();
    actorrt_future* passed = submit(pool, pass_on, later.future);
    CHECK_OK(actorrt_pool_wait(pool, CHECK_PATIENCE));
    CHECK(!is_ready(passed) && fulfil(later.promise, 5));
    CHECK_EQ(take_int(passed), 5);
    actorrt_release(later.future);
    stop(pool, false);
}

TEST(data_is_dropped_once_whether_it_runs_is_refused_or_is_discarded) {
    for (int force = 0; force < 2; ++force) {
        actorrt_pool* pool = small_pool(NULL);
        probe queued = {0, 0}, refused = {0, 0};
        actorrt_future* future = NULL;
        actorrt_task_options hasty = after(0);
        hasty.timeout_ns = MILLISECOND;
        CHECK_OK(actorrt_pool_submit(pool, NULL, probe_run, &queued, probe_drop, &future));
        CHECK_STATUS(actorrt_pool_submit(pool, &hasty, probe_run, &refused, probe_drop, NULL),
                     ACTORRT_TIMEOUT);
        CHECK_STATUS(actorrt_pool_wait(pool, MILLISECOND), ACTORRT_TIMEOUT);
        CHECK_OK(actorrt_pool_stop(pool, force, NULL));
        CHECK_STATUS(actorrt_pool_submit(pool, &hasty, probe_run, &refused, probe_drop, NULL),
                     ACTORRT_CLOSED);
        stop(pool, false);
        CHECK_STATUS(take_status(future), force ? ACTORRT_CLOSED : ACTORRT_OK);
        CHECK(queued.runs == !force && queued.drops == 1);
        CHECK(refused.runs == 0 && refused.drops == 2);
    }
}

TEST(releasing_a_pool_runs_its_tasks_and_does_not_wait) {
    actorrt_pool* pool = NULL;
    const actorrt_pool_settings settings = threads(0, 1);
    const actorrt_task_options soon = after(5 * MILLISECOND);
    int gate = 0, drops = 0;
    CHECK_OK(actorrt_pool_create(&settings, NULL, &drops, bump, &pool));
    CHECK_OK(actorrt_pool_submit(pool, &soon, wait_at_gate, &gate, NULL, NULL));
    actorrt_release(pool);
    CHECK_EVENTUALLY(load(&gate) == 1);
    CHECK_EQ(load(&drops), 0);
    bump(&gate);
    CHECK_EVENTUALLY(load(&drops) == 1);
}

static void release_pool(void* pool, void* actor_context) {
    (void)actor_context;
    actorrt_release(pool);
    give(1);
}

TEST(a_task_may_release_its_pool_before_the_submit_returns) {
    for (int round = 0; round < 200; ++round) {
        actorrt_pool* pool = small_pool(NULL);
        CHECK_OK(actorrt_pool_start(pool));
        CHECK_EQ(take_int(submit(pool, release_pool, pool)), 1);
    }
}

TEST(settings_and_sizes_can_be_read_and_changed) {
    actorrt_pool* pool = small_pool(NULL);
    actorrt_pool_settings settings = threads(2, 3), read = threads(0, 0);
    settings.growth = ACTORRT_GROW_WHEN_FULL;
    settings.queue_size = 4, settings.delay_queue_size = 5;
    settings.keep_alive_ns = ACTORRT_FOREVER, settings.scale_out_ns = -1;
    CHECK_OK(actorrt_pool_set_settings(pool, &settings));
    CHECK_OK(actorrt_pool_get_settings(pool, &read));
    CHECK(read.growth == ACTORRT_GROW_WHEN_FULL && read.min_threads == 2 && read.max_threads == 3);
    CHECK(read.queue_size == 4 && read.delay_queue_size == 5);
    CHECK(read.keep_alive_ns == ACTORRT_FOREVER && read.scale_out_ns == 0);

    const actorrt_task_options never = after(ACTORRT_FOREVER), negative = after(-1);
    CHECK_OK(actorrt_pool_submit(pool, &never, must_not_run, NULL, NULL, NULL));
    for (int i = 0; i < 2; ++i)
        CHECK_OK(actorrt_pool_submit(pool, &negative, do_nothing, NULL, NULL, NULL));
    size_t count = 9, queued = 0, delayed = 0;
    CHECK_OK(actorrt_pool_sizes(pool, &count, &queued, &delayed));
    CHECK(count == 0 && queued == 2 && delayed == 1);
    CHECK_OK(actorrt_pool_start(pool));
    CHECK_EQ(thread_count(pool), 2);
    stop(pool, true);
}

/// 0 outside the thread's hooks, 1 between them, and 2 in a batch.
static __thread int stage;

static void step(int from, int to, void* steps) {
    CHECK_EQ(stage, from);
    stage = to;
    bump(steps);
}

static void start_thread(void* steps) {
    step(0, 1, steps);
}

static void begin_batch(void* steps) {
    step(1, 2, steps);
}

static void end_batch(void* steps) {
    step(2, 1, steps);
}

static void stop_thread(void* steps) {
    step(1, 0, steps);
}

static void check_in_batch(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    CHECK_EQ(stage, 2);
}

TEST(the_hooks_come_in_pairs_around_the_tasks) {
    const actorrt_pool_settings settings = threads(1, 1);
    actorrt_pool_options options = pool_options();
    options.thread_start = start_thread, options.thread_stop = stop_thread;
    options.batch_begin = begin_batch, options.batch_end = end_batch;
    actorrt_pool* pool = NULL;
    int steps = 0;
    CHECK_OK(actorrt_pool_create(&settings, &options, &steps, NULL, &pool));
    for (int i = 0; i < 100; ++i)
        CHECK_OK(actorrt_pool_submit(pool, NULL, check_in_batch, NULL, NULL, NULL));
    stop(pool, false);
    CHECK_EQ(steps, 4);
}

TEST(a_task_is_built_in_place_and_takes_room_only_when_committed) {
    static const actorrt_message_type type = {sizeof(int), 64, twice, NULL};
    actorrt_pool* pool = small_pool(NULL);
    actorrt_message* tasks[3];
    for (int i = 0; i < 3; ++i) {
        void* data = NULL;
        CHECK_OK(actorrt_pool_reserve(pool, &type, &tasks[i], &data));
        CHECK_EQ((uintptr_t)data % 64, 0);
        *(int*)data = i;
    }
    actorrt_future* future = NULL;
    CHECK_OK(actorrt_message_abandon(tasks[0]));
    CHECK_OK(actorrt_message_commit_task(tasks[1], NULL, &future));
    CHECK_OK(actorrt_pool_start(pool));
    CHECK_EQ(take_int(future), 2);
    CHECK_OK(actorrt_message_commit(tasks[2]));
    stop(pool, false);
}

static bool interrupt(void* context) {
    (void)context;
    return true;
}

TEST(an_interrupt_ends_a_wait_for_room_or_for_rest) {
    for (int when_full = 0; when_full < 2; ++when_full) {
        actorrt_pool* pool = small_pool(NULL);
        actorrt_pool_settings settings = threads(1, 1);
        settings.queue_size = 1, settings.scale_out_ns = MILLISECOND;
        settings.growth = when_full ? ACTORRT_GROW_WHEN_FULL : ACTORRT_GROW_EAGERLY;
        CHECK_OK(actorrt_pool_set_settings(pool, &settings));
        actorrt_future* future = submit(pool, do_nothing, NULL);
        actorrt_thread_set_interrupt_poll(interrupt, NULL);
        CHECK_STATUS(actorrt_pool_submit(pool, NULL, must_not_run, NULL, NULL, &future),
                     ACTORRT_INTERRUPTED);
        CHECK_STATUS(actorrt_pool_wait(pool, ACTORRT_FOREVER), ACTORRT_INTERRUPTED);
        actorrt_thread_set_interrupt_poll(NULL, NULL);
        stop(pool, false);
        CHECK_OK(take_status(future));
    }
}

TEST(a_queue_holds_tasks_by_itself) {
    actorrt_queue* queue = NULL;
    CHECK_OK(actorrt_queue_create(ACTORRT_ORDER_PRIORITY, 2, 0, &queue));
    probe probes[3] = {{0, 0}, {0, 0}, {0, 0}};
    actorrt_task* task = NULL;
    for (int i = 0; i < 3; ++i) {
        actorrt_task_options options = after(0);
        options.priority = i;
        CHECK_OK(actorrt_task_create(&options, probe_run, &probes[i], probe_drop, &task));
        CHECK_STATUS(actorrt_queue_push(queue, task, 0), i < 2 ? ACTORRT_OK : ACTORRT_TIMEOUT);
        actorrt_release(task);
    }
    int64_t priority = 0, delay = 1;
    CHECK_OK(actorrt_queue_pop(queue, 0, &task));
    CHECK_OK(actorrt_task_describe(task, &priority, &delay));
    CHECK(priority == 1 && delay == 0);
    CHECK_OK(actorrt_task_run(task));
    CHECK_STATUS(actorrt_task_run(task), ACTORRT_CLOSED);
    actorrt_release(task);
    CHECK_OK(actorrt_queue_clear(queue));
    CHECK_STATUS(actorrt_queue_pop(queue, MILLISECOND, &task), ACTORRT_TIMEOUT);
    for (int i = 0; i < 3; ++i)
        CHECK(probes[i].runs == (i == 1) && probes[i].drops == 1);
    actorrt_release(queue);
}

/// Passes the tasks to another queue, and refuses those of a negative priority.
static bool push_unless_negative(void* inner, actorrt_task* task, int64_t timeout,
                                 actorrt_error** error) {
    int64_t priority = 0;
    CHECK_OK(actorrt_task_describe(task, &priority, NULL));
    if (priority < 0)
        *error = make_error();
    return priority >= 0 && actorrt_queue_push(inner, task, timeout) == ACTORRT_OK;
}

static actorrt_task* pop_inner(void* inner, int64_t timeout, actorrt_error** error) {
    (void)error;
    CHECK_LE(timeout, 10 * MILLISECOND);
    actorrt_task* task = NULL;
    return actorrt_queue_pop(inner, timeout, &task) == ACTORRT_OK ? task : NULL;
}

static void clear_inner(void* inner) {
    CHECK_OK(actorrt_queue_clear(inner));
}

TEST(tasks_pass_through_a_custom_queue_which_may_refuse_them) {
    actorrt_queue* inner = NULL;
    actorrt_pool_options options = pool_options();
    CHECK_OK(actorrt_queue_create(ACTORRT_ORDER_FIFO, 0, 0, &inner));
    CHECK_OK(actorrt_queue_create_custom(push_unless_negative, pop_inner, clear_inner, inner,
                                         actorrt_release, &options.queue));
    actorrt_pool* pool = small_pool(&options);
    actorrt_release(options.queue);
    CHECK_OK(actorrt_pool_start(pool));
    int number = 4;
    CHECK_EQ(take_int(submit(pool, twice, &number)), 8);

    actorrt_task_options unwelcome = after(0);
    unwelcome.priority = -1;
    probe refused = {0, 0};
    actorrt_future* future = NULL;
    CHECK_STATUS(actorrt_pool_submit(pool, &unwelcome, probe_run, &refused, probe_drop, &future),
                 ACTORRT_FAILED);
    CHECK_CONTAINS(actorrt_last_error(), "no milk");
    CHECK(!future && refused.runs == 0 && refused.drops == 1);
    stop(pool, true);
}

TEST(an_async_submit_waits_for_room_in_its_future) {
    actorrt_pool* pool = small_pool(NULL);
    int number = 4;
    actorrt_future *first = submit(pool, twice, &number), *second = NULL;
    CHECK_OK(actorrt_pool_submit_async(pool, NULL, twice, &number, NULL, &second));
    size_t queued = 0;
    CHECK_OK(actorrt_pool_sizes(pool, NULL, &queued, NULL));
    CHECK_EQ(queued, 2);
    stop(pool, false);
    CHECK_OK(take_status(first));
    CHECK_OK(take_status(second));
}
