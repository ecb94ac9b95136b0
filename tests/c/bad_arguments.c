// Every function refuses a bad argument with a status and a message that names it. It drops the
// contexts that it was given, runs no callback, and leaves its outputs alone.
#include "refusals.h"
#include "support.h"

#define WAIT ACTORRT_DELIVER_WAIT

/// A good argument of each kind.
static actorrt_actor* actor;
static actorrt_executor* executor;
static actorrt_timer* timer;
static actorrt_batcher* batcher;
static actorrt_batch* batch;
static actorrt_weak* weak;
static actorrt_message* message;
static const actorrt_message_type type = {8, 8, must_not_run, NULL};

static struct {
    actorrt_actor* actor;
    actorrt_executor* executor;
    actorrt_timer* timer;
    actorrt_batcher* batcher;
    actorrt_batch* batch;
    actorrt_weak* weak;
    actorrt_message* message;
    void* pointer;
    void* const* items;
    const char* text;
    size_t count;
    bool flag;
    actorrt_actor_options actor_options;
    actorrt_batcher_options batcher_options;
    actorrt_scheduler_options scheduler_options;
} out;

static void set_up(void) {
    void* data = NULL;
    actor = spawn(1);
    CHECK_OK(actorrt_scheduler_create(NULL, NULL, NULL, &executor));
    CHECK_OK(actorrt_actor_enqueue_after(actor, HOUR, must_not_run, NULL, NULL, &timer));
    CHECK_OK(actorrt_batcher_create(actor, NULL, must_not_run, NULL, NULL, &batcher));
    CHECK_OK(actorrt_batcher_pop(batcher, &batch));
    CHECK_OK(actorrt_weak_create(actor, &weak));
    CHECK_OK(actorrt_actor_reserve(actor, ACTORRT_DELIVER_REPLY, &type, NULL, &message, &data));
}

/// Also checks that no refused call has left a message or taken the mailbox's one place.
static void tear_down(void) {
    CHECK_EQ(event_count(actor), 1);
    CHECK_OK(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_TRY, do_nothing, NULL, NULL));
    CHECK_OK(actorrt_message_abandon(message));
    CHECK_OK(actorrt_timer_cancel(timer, NULL));
    actorrt_release(weak);
    actorrt_release(batch);
    actorrt_release(batcher);
    actorrt_release(timer);
    actorrt_release(executor);
    finish(actor);
    CHECK_EQ(load(&contexts.drops), contexts_given);
}

/// Calls `check` with NULL, and with everything that is not of the kind of `*right`.
static void with_each_wrong(const void* right, void (*check)(void* wrong)) {
    void* const all[] = {NULL, actor, executor, timer, batcher, batch, weak, message};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i) {
        if (all[i] != right)
            check(all[i]);
    }
}

static void check_not_an_actor(void* it) {
    const char* cause = "`actor`";
    CHECK_REFUSED(cause, actorrt_actor_start(it));
    CHECK_REFUSED(cause, actorrt_actor_abandon(it, context(), probe_drop));
    CHECK_REFUSED(cause, actorrt_actor_float(it));
    CHECK_REFUSED(cause, actorrt_actor_context(it, 0, &out.pointer));
    CHECK_REFUSED(cause, actorrt_actor_name(it, &out.text));
    CHECK_REFUSED(cause, actorrt_actor_event_count(it, &out.count));
    CHECK_REFUSED(cause, actorrt_actor_wait_till_caught_up(it));
    CHECK_REFUSED(cause, actorrt_actor_enqueue(it, WAIT, must_not_run, context(), probe_drop));
    CHECK_REFUSED(cause, actorrt_actor_reserve(it, WAIT, &type, NULL, &out.message, &out.pointer));
    CHECK_REFUSED(
        cause, actorrt_actor_enqueue_after(it, 1, must_not_run, context(), probe_drop, &out.timer));
    CHECK_REFUSED(
        cause, actorrt_actor_enqueue_every(it, 1, must_not_run, context(), probe_drop, &out.timer));
    CHECK_REFUSED(
        cause, actorrt_batcher_create(it, NULL, must_not_run, context(), probe_drop, &out.batcher));
}

static void check_not_an_executor(void* it) {
    actorrt_actor_options options = actor_options();
    options.executor = it;
    if (it)
        CHECK_REFUSED("executor`",
                      actorrt_actor_create(&options, context(), probe_drop, &out.actor));
}

static void check_not_a_timer(void* it) {
    CHECK_REFUSED("`timer`", actorrt_timer_cancel(it, &out.flag));
}

static void check_not_a_batcher(void* it) {
    const char* cause = "`batcher`";
    CHECK_REFUSED(cause, actorrt_batcher_push(it, WAIT, context(), probe_drop));
    CHECK_REFUSED(cause, actorrt_batcher_reserve(it, WAIT, &type, &out.message, &out.pointer));
    CHECK_REFUSED(cause, actorrt_batcher_pop(it, &out.batch));
}

static void check_not_a_batch(void* it) {
    CHECK_REFUSED("`batch`", actorrt_batch_items(it, &out.items, &out.count));
}

static void check_not_a_weak_handle(void* it) {
    CHECK_REFUSED("`weak`", actorrt_weak_upgrade(it, &out.pointer));
}

static void check_not_a_message(void* it) {
    CHECK_REFUSED("`message`", actorrt_message_commit(it));
    CHECK_REFUSED("`message`", actorrt_message_abandon(it));
    CHECK_REFUSED("`message`", actorrt_message_commit_after(it, 1, &out.timer));
    CHECK_REFUSED("`message`", actorrt_message_commit_every(it, 1, &out.timer));
}

static void check_not_a_handle(void* it) {
    CHECK_REFUSED("`handle`", actorrt_handle_reference_count(it, &out.count));
    CHECK_REFUSED("`handle`", actorrt_weak_create(it, &out.weak));
    actorrt_release(actorrt_retain(it));
    actorrt_release(it);
}

TEST(null_or_a_handle_of_the_wrong_kind) {
    set_up();
    with_each_wrong(actor, check_not_an_actor);
    with_each_wrong(executor, check_not_an_executor);
    with_each_wrong(timer, check_not_a_timer);
    with_each_wrong(batcher, check_not_a_batcher);
    with_each_wrong(batch, check_not_a_batch);
    with_each_wrong(weak, check_not_a_weak_handle);
    with_each_wrong(message, check_not_a_message);
    check_not_a_handle(NULL);
    check_not_a_handle(message);
    tear_down();
}

TEST(a_null_output) {
    set_up();
    CHECK_REFUSED("`count`", actorrt_handle_reference_count(actor, NULL));
    CHECK_REFUSED("`weak`", actorrt_weak_create(actor, NULL));
    CHECK_REFUSED("`strong`", actorrt_weak_upgrade(weak, NULL));
    CHECK_REFUSED("`executor`", actorrt_scheduler_create(NULL, context(), probe_drop, NULL));
    CHECK_REFUSED("`actor`", actorrt_actor_create(NULL, context(), probe_drop, NULL));
    CHECK_REFUSED("`context`", actorrt_actor_context(actor, 0, NULL));
    CHECK_REFUSED("`name`", actorrt_actor_name(actor, NULL));
    CHECK_REFUSED("`count`", actorrt_actor_event_count(actor, NULL));
    CHECK_REFUSED("`message`", actorrt_actor_reserve(actor, WAIT, &type, NULL, NULL, &out.pointer));
    CHECK_REFUSED("`data`", actorrt_actor_reserve(actor, WAIT, &type, NULL, &out.message, NULL));
    CHECK_REFUSED("`batcher`",
                  actorrt_batcher_create(actor, NULL, must_not_run, context(), probe_drop, NULL));
    CHECK_REFUSED("`message`", actorrt_batcher_reserve(batcher, WAIT, &type, NULL, &out.pointer));
    CHECK_REFUSED("`data`", actorrt_batcher_reserve(batcher, WAIT, &type, &out.message, NULL));
    CHECK_REFUSED("`batch`", actorrt_batcher_pop(batcher, NULL));
    CHECK_REFUSED("`items`", actorrt_batch_items(batch, NULL, &out.count));
    CHECK_REFUSED("`count`", actorrt_batch_items(batch, &out.items, NULL));
    CHECK_REFUSED("`options`", actorrt_actor_options_init(NULL, sizeof out.actor_options));
    CHECK_REFUSED("`options`", actorrt_batcher_options_init(NULL, sizeof out.batcher_options));
    CHECK_REFUSED("`options`", actorrt_scheduler_options_init(NULL, sizeof out.scheduler_options));
    tear_down();
}

TEST(a_null_input) {
    const actorrt_message_type no_run = {8, 8, NULL, NULL};
    set_up();
    CHECK_REFUSED("`run`", actorrt_actor_enqueue(actor, WAIT, NULL, context(), probe_drop));
    CHECK_REFUSED("`run`",
                  actorrt_actor_enqueue_after(actor, 1, NULL, context(), probe_drop, &out.timer));
    CHECK_REFUSED("`run`",
                  actorrt_actor_enqueue_every(actor, 1, NULL, context(), probe_drop, &out.timer));
    CHECK_REFUSED("run`",
                  actorrt_actor_reserve(actor, WAIT, &no_run, NULL, &out.message, &out.pointer));
    CHECK_REFUSED("`message_type`",
                  actorrt_actor_reserve(actor, WAIT, NULL, NULL, &out.message, &out.pointer));
    CHECK_REFUSED("`item_type`",
                  actorrt_batcher_reserve(batcher, WAIT, NULL, &out.message, &out.pointer));
    CHECK_REFUSED("`processor`",
                  actorrt_batcher_create(actor, NULL, NULL, context(), probe_drop, &out.batcher));
    CHECK_REFUSED("`line`", actorrt_log_write(ACTORRT_LOG_ERROR, NULL));
    actorrt_log_set_handler(NULL, context(), probe_drop);
    tear_down();
}

TEST(an_unknown_enum_value) {
    static const int values[] = {6, 256, -1, INT32_MIN};
    set_up();
    for (size_t i = 0; i < sizeof values / sizeof *values; ++i) {
        const actorrt_delivery bad = (actorrt_delivery)values[i];
        const char* cause = "`delivery`";
        CHECK_REFUSED(cause,
                      actorrt_actor_enqueue(actor, bad, must_not_run, context(), probe_drop));
        CHECK_REFUSED(cause,
                      actorrt_actor_reserve(actor, bad, &type, NULL, &out.message, &out.pointer));
        CHECK_REFUSED(cause, actorrt_batcher_push(batcher, bad, context(), probe_drop));
        CHECK_REFUSED(cause,
                      actorrt_batcher_reserve(batcher, bad, &type, &out.message, &out.pointer));
        CHECK_REFUSED("`level`", actorrt_log_write((actorrt_log_level)values[i], "line"));
    }
    tear_down();
}

TEST(a_name_that_is_not_utf8) {
    // A stray byte, a character cut short, an overlong form and a surrogate.
    static const char* const names[] = {"\xff", "ab\xc3", "\xc0\xaf", "\xed\xa0\x80"};
    set_up();
    actorrt_actor_options options = actor_options();
    actorrt_scheduler_options scheduler;
    CHECK_OK(actorrt_scheduler_options_init(&scheduler, sizeof scheduler));
    for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
        options.name = scheduler.name = names[i];
        CHECK_REFUSED("UTF-8", actorrt_actor_create(&options, context(), probe_drop, &out.actor));
        CHECK_REFUSED("UTF-8",
                      actorrt_scheduler_create(&scheduler, context(), probe_drop, &out.executor));
    }
    tear_down();
}

TEST(an_options_size_that_no_version_has) {
    static const size_t sizes[] = {0, sizeof(void*), 31, 1000000, SIZE_MAX};
    set_up();
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) {
        const size_t size = sizes[i];
        CHECK_REFUSED("size", actorrt_actor_options_init(&out.actor_options, size));
        CHECK_REFUSED("size", actorrt_batcher_options_init(&out.batcher_options, size));
        CHECK_REFUSED("size", actorrt_scheduler_options_init(&out.scheduler_options, size));

        const actorrt_actor_options for_actor = {.size = size};
        const actorrt_batcher_options for_batcher = {.size = size};
        const actorrt_scheduler_options for_scheduler = {.size = size};
        CHECK_REFUSED("size", actorrt_actor_create(&for_actor, context(), probe_drop, &out.actor));
        CHECK_REFUSED("size", actorrt_batcher_create(actor, &for_batcher, must_not_run, context(),
                                                     probe_drop, &out.batcher));
        CHECK_REFUSED(
            "size", actorrt_scheduler_create(&for_scheduler, context(), probe_drop, &out.executor));
    }
    tear_down();
}

static void check_bad_layout(const char* cause, size_t size, size_t alignment) {
    const actorrt_message_type bad = {size, alignment, must_not_run, NULL};
    CHECK_REFUSED(cause,
                  actorrt_actor_reserve(actor, WAIT, &bad, NULL, &out.message, &out.pointer));
    CHECK_REFUSED(cause, actorrt_batcher_reserve(batcher, WAIT, &bad, &out.message, &out.pointer));
}

TEST(a_size_or_an_alignment_that_no_message_can_have) {
    set_up();
    check_bad_layout("align", 8, 0);
    check_bad_layout("align", 8, 24);
    check_bad_layout("align", 8, 131072);
    check_bad_layout("1073741825", 1073741825, 8);
    check_bad_layout("bytes", SIZE_MAX, 8);
    tear_down();
}

TEST(a_period_that_is_not_above_zero) {
    set_up();
    CHECK_REFUSED("period", actorrt_actor_enqueue_every(actor, 0, must_not_run, context(),
                                                        probe_drop, &out.timer));
    CHECK_REFUSED("period", actorrt_actor_enqueue_every(actor, -1, must_not_run, context(),
                                                        probe_drop, &out.timer));
    tear_down();
}

TEST(too_many_threads) {
    set_up();
    actorrt_scheduler_options options;
    CHECK_OK(actorrt_scheduler_options_init(&options, sizeof options));
    options.threads = SIZE_MAX;
    CHECK_REFUSED("threads",
                  actorrt_scheduler_create(&options, context(), probe_drop, &out.executor));
    options.threads = 1;
    options.extra_threads = 4097;
    CHECK_REFUSED("threads",
                  actorrt_scheduler_create(&options, context(), probe_drop, &out.executor));
    tear_down();
}
