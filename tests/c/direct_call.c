// Calls that the host makes as an actor, and the waits inside them.
#include "futures.h"
#include "loop.h"
#include "support.h"

static actorrt_actor* create(void) {
    actorrt_actor* actor = NULL;
    CHECK_OK(actorrt_actor_create(NULL, NULL, NULL, &actor));
    return actor;
}

/// Runs `constructor` as a call of a new actor, and lets that finish.
static void construct(actorrt_callback constructor, void* data) {
    actorrt_actor *outer = actorrt_actor_current(), *actor = create();
    CHECK_OK(actorrt_actor_run_here(actor, constructor, data));
    CHECK(actorrt_actor_current() == outer);
    CHECK_OK(actorrt_actor_start(actor));
    actorrt_release(actor);
}

static void count_in_actor(void* count, actorrt_value* value, actorrt_error* error) {
    (void)value;
    CHECK(actorrt_actor_current() && !error);
    bump(count);
}

static void suspend_and_send(void* steps) {
    actorrt_actor* self = actorrt_actor_current();
    const channel ready = open_channel();
    CHECK_OK(actorrt_future_then(ready.future, NULL, count_in_actor, steps, NULL));
    CHECK(fulfil(ready.promise, 1));
    actorrt_release(ready.future);
    CHECK_OK(actorrt_actor_enqueue(self, ACTORRT_DELIVER_WAIT, do_nothing, steps, bump));
    CHECK_STATUS(actorrt_actor_wait_till_caught_up(self), ACTORRT_DEADLOCK);
    CHECK_STATUS(actorrt_actor_start(self), ACTORRT_INVALID_ARGUMENT);
    CHECK_EQ(load(steps), 0);
}

TEST(what_a_constructor_begins_runs_after_the_start) {
    int steps = 0;
    construct(suspend_and_send, &steps);
    CHECK_EVENTUALLY(load(&steps) == 2);
}

static void fail_call(void* data) {
    (void)data;
    actorrt_error* error = make_error();
    CHECK_OK(actorrt_call_fail(error));
    actorrt_release(error);
}

static void count_failure(void* count, actorrt_error* error) {
    CHECK_STATUS(status_of(error), ACTORRT_FAILED);
    bump(count);
}

static void fail_inside(void* actor, void* actor_context) {
    (void)actor_context;
    CHECK_OK(actorrt_actor_run_here(actor, fail_call, NULL));
}

TEST(a_failure_goes_to_the_actor_and_not_to_the_outer_call) {
    const loop host = open_loop();
    actorrt_actor_options options = actor_options();
    options.executor = host.executor;
    options.on_failure = count_failure;
    int failures = 0;
    actorrt_actor* actor = spawn_with(&options, &failures, NULL);
    actorrt_future* answer = ask(actor, fail_inside, actor);
    drain(host);
    CHECK_OK(take_status(answer));
    CHECK_EQ(failures, 1);
    actorrt_release(actor);
    close_loop(host);
}

typedef struct {
    actorrt_actor* parent;
    actorrt_status expected;
} call_back;

static void ask_parent(void* data) {
    const call_back* call = data;
    actorrt_future* answer = ask(call->parent, do_nothing, NULL);
    CHECK_STATUS(actorrt_future_wait(answer, CHECK_PATIENCE), call->expected);
    actorrt_release(answer);
}

static void construct_a_grandchild(void* call) {
    ask_parent(call);
    construct(ask_parent, call);
}

static void construct_a_child(void* expected, void* actor_context) {
    (void)actor_context;
    call_back call = {actorrt_actor_current(), *(actorrt_status*)expected};
    construct(construct_a_grandchild, &call);
}

static void check_call_back(actorrt_actor_options options, actorrt_run run,
                            actorrt_status expected) {
    actorrt_actor* parent = spawn_with(&options, NULL, NULL);
    CHECK_OK(take_status(ask(parent, run, &expected)));
    CHECK_EVENTUALLY(event_count(parent) == 0);
    actorrt_release(parent);
}

static actorrt_actor_options reentrant_options(void) {
    actorrt_actor_options options = actor_options();
    options.reentrant = true;
    return options;
}

TEST(a_constructor_cannot_wait_for_an_exclusive_parent) {
    check_call_back(actor_options(), construct_a_child, ACTORRT_DEADLOCK);
}

TEST(a_constructor_can_wait_for_a_reentrant_parent) {
    check_call_back(reentrant_options(), construct_a_child, ACTORRT_OK);
}

static void construct_exclusively(void* expected, void* actor_context) {
    CHECK_OK(actorrt_call_begin_exclusive());
    construct_a_child(expected, actor_context);
    CHECK_OK(actorrt_call_end_exclusive());
}

TEST(a_parents_exclusive_section_covers_the_constructor) {
    check_call_back(reentrant_options(), construct_exclusively, ACTORRT_DEADLOCK);
}

static void wait_until_closed(void* polls) {
    const channel never = open_channel();
    actorrt_thread_set_interrupt_poll(note_blocked, polls);
    CHECK_STATUS(actorrt_future_wait(never.future, CHECK_PATIENCE), ACTORRT_CLOSED);
    actorrt_thread_set_interrupt_poll(NULL, NULL);
    actorrt_release(never.future);
    actorrt_release(never.promise);
}

static void construct_a_waiter(void* polls, void* actor_context) {
    (void)actor_context;
    construct(wait_until_closed, polls);
}

static void check_end_of_wait(actorrt_actor_options options,
                              actorrt_status (*end)(actorrt_ref*, actorrt_future**),
                              actorrt_status expected) {
    options.stop_timeout_ns = MILLISECOND;
    actorrt_actor* parent = spawn_with(&options, NULL, NULL);
    int polls = 0;
    post(parent, construct_a_waiter, &polls);
    CHECK_EVENTUALLY(load(&polls) > 0);
    actorrt_future* exited = NULL;
    CHECK_OK(end(parent, &exited));
    CHECK_STATUS(take_status(exited), expected);
    actorrt_release(parent);
}

TEST(killing_the_parent_ends_a_constructors_wait) {
    check_end_of_wait(actor_options(), actorrt_ref_kill, ACTORRT_OK);
}

TEST(stopping_a_reentrant_parent_ends_a_constructors_wait) {
    check_end_of_wait(reentrant_options(), actorrt_ref_stop, ACTORRT_TIMEOUT);
}

static void close_from_inside(void* data) {
    const loop* host = data;
    CHECK_STATUS(actorrt_hosted_run(host->executor), ACTORRT_INVALID_ARGUMENT);
    actorrt_future* exited = NULL;
    CHECK_OK(actorrt_ref_watch(actorrt_actor_current(), &exited));
    CHECK_OK(actorrt_hosted_close(host->executor));
    // The stop is still queued on the loop.
    CHECK(is_readable_within(*host, 0));
    CHECK_STATUS(actorrt_future_wait(exited, CHECK_PATIENCE), ACTORRT_DEADLOCK);
    actorrt_release(exited);
}

TEST(no_message_starts_during_a_direct_call) {
    loop host = open_loop();
    int stops = 0;
    actorrt_actor* actor = spawn_hosted(host, &stops);
    CHECK_OK(actorrt_actor_run_here(actor, close_from_inside, &host));
    CHECK_EVENTUALLY(load(&stops) == 1);
    CHECK_STATUS(actorrt_actor_run_here(actor, fail_call, NULL), ACTORRT_CLOSED);
    actorrt_release(actor);
    actorrt_release(host.executor);
}

static int is_inside;

static void be_alone(void* data) {
    (void)data;
    CHECK_EQ(__atomic_exchange_n(&is_inside, 1, __ATOMIC_SEQ_CST), 0);
    sched_yield();
    __atomic_store_n(&is_inside, 0, __ATOMIC_SEQ_CST);
}

static void* close_executor(void* executor) {
    CHECK_OK(actorrt_hosted_close(executor));
    return NULL;
}

TEST(a_close_from_another_thread_never_overlaps_a_direct_call) {
    for (int round = 0; round < 300; ++round) {
        const loop host = open_loop();
        actorrt_actor_options options = actor_options();
        options.executor = host.executor;
        options.on_stop = be_alone;
        actorrt_actor* actor = spawn_with(&options, NULL, NULL);
        actorrt_future* exited = NULL;
        CHECK_OK(actorrt_ref_watch(actor, &exited));
        const pthread_t closer = start_thread(close_executor, host.executor);
        actorrt_status status = ACTORRT_OK;
        while (status == ACTORRT_OK)
            status = actorrt_actor_run_here(actor, be_alone, NULL);
        CHECK_STATUS(status, ACTORRT_CLOSED);
        join_thread(closer);
        CHECK_OK(take_status(exited));
        actorrt_release(actor);
        actorrt_release(host.executor);
    }
}
