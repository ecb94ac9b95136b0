// Executors that the host's loop runs: their turns, pauses, deadlocks, close and shutdown.
#include "futures.h"
#include "loop.h"
#include "support.h"

#include <fcntl.h>

static __thread bool is_marked_thread;

static void count_on_marked_thread(void* count, void* actor_context) {
    (void)actor_context;
    CHECK(is_marked_thread);
    bump(count);
}

static void mark_thread(void* context) {
    (void)context;
    is_marked_thread = true;
}

TEST(the_descriptor_is_readable_exactly_while_there_is_work) {
    const loop host = open_loop();
    CHECK_EQ(fcntl(host.descriptor, F_GETFD), FD_CLOEXEC);
    actorrt_actor* actor = spawn_hosted(host, NULL);
    int runs = 0;
    mark_thread(NULL);
    CHECK(!is_readable_within(host, 0));
    post(actor, count_on_marked_thread, &runs);
    post(actor, count_on_marked_thread, &runs);
    CHECK(is_readable_within(host, 0));
    CHECK_EQ(runs, 0);
    CHECK_OK(actorrt_hosted_run(host.executor));
    CHECK_EQ(runs, 2);
    CHECK(!is_readable_within(host, 0));

    CHECK_OK(
        actorrt_actor_enqueue_after(actor, MILLISECOND, count_on_marked_thread, &runs, NULL, NULL));
    drain(host);
    CHECK_EQ(runs, 3);
    actorrt_release(actor);
    close_loop(host);
}

struct deferred_send {
    loop host;
    actorrt_actor* actor;
    int* runs;
    bool should_run;
};

static void send_and_maybe_run(void* data) {
    const struct deferred_send* send = data;
    bool has_work = true;
    CHECK_OK(actorrt_hosted_has_work(send->host.executor, &has_work));
    CHECK(!has_work);
    post(send->actor, count_on_marked_thread, send->runs);
    CHECK_OK(actorrt_hosted_has_work(send->host.executor, &has_work));
    CHECK(has_work);
    CHECK(!is_readable_within(send->host, 0));
    if (send->should_run)
        CHECK_OK(actorrt_hosted_run(send->host.executor));
}

TEST(a_deferred_wake_comes_only_for_work_that_is_left) {
    const loop host = open_loop();
    int runs = 0;
    struct deferred_send send = {host, spawn_hosted(host, NULL), &runs, true};
    mark_thread(NULL);
    CHECK_OK(actorrt_hosted_defer_wakes(host.executor, send_and_maybe_run, &send));
    CHECK_EQ(runs, 1);
    CHECK(!is_readable_within(host, 0));

    send.should_run = false;
    CHECK_OK(actorrt_hosted_defer_wakes(host.executor, send_and_maybe_run, &send));
    CHECK(is_readable_within(host, 0));
    CHECK_OK(actorrt_hosted_run(host.executor));
    CHECK_EQ(runs, 2);
    actorrt_release(send.actor);
    close_loop(host);
}

static void repeat(void* count, void* actor_context) {
    (void)actor_context;
    if (++*(int*)count < 3)
        post(actorrt_actor_current(), repeat, count);
}

TEST(a_run_gives_each_actor_one_turn) {
    const loop host = open_loop();
    actorrt_actor *first = spawn_hosted(host, NULL), *second = spawn_hosted(host, NULL);
    int counts[] = {0, 0};
    post(first, repeat, &counts[0]);
    post(second, repeat, &counts[1]);
    for (int run = 1; run <= 3; ++run) {
        CHECK_OK(actorrt_hosted_run(host.executor));
        CHECK_EQ(counts[0], run);
        CHECK_EQ(counts[1], run);
    }
    actorrt_release(first);
    actorrt_release(second);
    close_loop(host);
}

static void* release_handle(void* handle) {
    actorrt_release(handle);
    return NULL;
}

TEST(an_actor_is_destroyed_on_the_loop) {
    const loop host = open_loop();
    actorrt_actor_options options = actor_options();
    options.executor = host.executor;
    int drops = 0;
    join_thread(start_thread(release_handle, spawn_with(&options, &drops, bump)));
    CHECK_EQ(load(&drops), 0);
    drain(host);
    CHECK_EQ(drops, 1);
    close_loop(host);
}

static void close_and_release(void* host, actorrt_value* value, actorrt_error* error) {
    (void)value, (void)error;
    close_loop(*(loop*)host);
    CHECK(fcntl(((loop*)host)->descriptor, F_GETFD) != -1);
}

TEST(a_run_outlives_the_last_reference) {
    loop host = open_loop();
    const channel ready = open_channel();
    CHECK_OK(
        actorrt_future_then_on(ready.future, host.executor, NULL, close_and_release, &host, NULL));
    CHECK(fulfil(ready.promise, 1));
    CHECK_OK(actorrt_hosted_run(host.executor));
    CHECK_EQ(fcntl(host.descriptor, F_GETFD), -1);
    actorrt_release(ready.future);
}

TEST(a_close_leaves_messages_and_hooks_to_the_fallback) {
    actorrt_scheduler_options options;
    CHECK_OK(actorrt_scheduler_options_init(&options, sizeof options));
    options.thread_start = mark_thread;
    actorrt_executor* fallback = NULL;
    CHECK_OK(actorrt_scheduler_create(&options, NULL, NULL, &fallback));
    loop host;
    CHECK_OK(actorrt_hosted_create(fallback, &host.executor, &host.descriptor));
    actorrt_release(fallback);
    int runs = 0, stops = 0;
    actorrt_actor* actor = spawn_hosted(host, &stops);
    post(actor, count_on_marked_thread, &runs);

    CHECK_OK(actorrt_hosted_close(host.executor));
    CHECK(!is_readable_within(host, 0));
    CHECK_STATUS(actorrt_hosted_run(host.executor), ACTORRT_CLOSED);
    CHECK_STATUS(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_TRY, must_not_run, NULL, NULL),
                 ACTORRT_CLOSED);
    CHECK_EVENTUALLY(load(&stops) == 1);
    CHECK_EQ(load(&runs), 1);
    actorrt_release(actor);
    close_loop(host);
}

TEST(a_close_leaves_an_actor_that_is_being_constructed) {
    const loop host = open_loop();
    actorrt_actor_options options = actor_options();
    options.executor = host.executor;
    actorrt_actor* actor = NULL;
    CHECK_OK(actorrt_actor_create(&options, NULL, NULL, &actor));
    CHECK_OK(actorrt_actor_float(actor));
    CHECK_OK(actorrt_actor_start(actor));
    close_loop(host);
    CHECK_OK(take_status(ask(actorrt_retain(actor), do_nothing, NULL)));
    actorrt_release(actor);
}

static void pause_twice(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    CHECK_OK(actorrt_actor_pause_mailbox(actorrt_actor_current()));
    CHECK_OK(actorrt_actor_pause_mailbox(actorrt_actor_current()));
}

static void* resume_mailbox(void* actor) {
    CHECK_OK(actorrt_actor_resume_mailbox(actor));
    return NULL;
}

TEST(pauses_nest_and_hold_back_the_rest_of_the_turn) {
    const loop host = open_loop();
    actorrt_actor *actor = spawn_hosted(host, NULL), *other = spawn_hosted(host, NULL);
    probe held = {0, 0}, unaffected = {0, 0};
    CHECK_OK(actorrt_actor_resume_mailbox(actor));
    post(actor, pause_twice, NULL);
    post(actor, probe_run, &held);
    post(other, probe_run, &unaffected);
    drain(host);
    CHECK_EQ(unaffected.runs, 1);
    CHECK_OK(actorrt_actor_resume_mailbox(actor));
    CHECK(!is_readable_within(host, 0));
    CHECK_EQ(held.runs, 0);

    join_thread(start_thread(resume_mailbox, actor));
    drain(host);
    CHECK_EQ(held.runs, 1);
    actorrt_release(actor);
    actorrt_release(other);
    close_loop(host);
}

/// Its mailbox is paused, and has one message.
static actorrt_actor* spawn_paused(loop host, probe* message) {
    actorrt_actor* actor = spawn_hosted(host, NULL);
    CHECK_OK(actorrt_actor_pause_mailbox(actor));
    CHECK_OK(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_WAIT, probe_run, message, probe_drop));
    drain(host);
    CHECK_EQ(message->runs, 0);
    return actor;
}

TEST(a_stop_waits_for_a_pause_and_a_kill_ends_it) {
    const loop host = open_loop();
    probe message = {0, 0};
    actorrt_actor* actor = spawn_paused(host, &message);
    actorrt_future* exited = NULL;
    CHECK_OK(actorrt_ref_stop(actor, &exited));
    CHECK(!is_readable_within(host, 0));
    CHECK_OK(actorrt_ref_kill(actor, NULL));
    CHECK_OK(actorrt_actor_pause_mailbox(actor));
    drain(host);
    CHECK_OK(take_status(exited));
    CHECK_EQ(message.runs, 0);
    CHECK_EQ(message.drops, 1);
    actorrt_release(actor);
    close_loop(host);
}

TEST(abandoning_ends_a_pause) {
    const loop host = open_loop();
    probe message = {0, 0};
    actorrt_actor* actor = spawn_paused(host, &message);
    CHECK_OK(actorrt_actor_abandon(actor, NULL, NULL));
    drain(host);
    CHECK_EQ(message.drops, 1);
    actorrt_release(actor);
    close_loop(host);
}

TEST(a_close_ends_a_pause) {
    const loop host = open_loop();
    probe message = {0, 0};
    actorrt_actor* actor = spawn_paused(host, &message);
    close_loop(host);
    CHECK_STATUS(actorrt_actor_pause_mailbox(actor), ACTORRT_CLOSED);
    finish(actor);
    CHECK_EQ(message.runs, 1);
}

TEST(a_pause_ends_with_its_actor) {
    const loop host = open_loop();
    probe message = {0, 0};
    // Each takes the memory of the one before.
    for (int i = 1; i <= 3; ++i) {
        actorrt_actor* actor = spawn_hosted(host, NULL);
        post(actor, probe_run, &message);
        drain(host);
        CHECK_EQ(message.runs, i);
        CHECK_OK(actorrt_actor_pause_mailbox(actor));
        actorrt_release(actor);
    }
    close_loop(host);
}

static void expect_deadlock(void* actor, void* actor_context) {
    (void)actor_context;
    CHECK_STATUS(actorrt_actor_wait_till_caught_up(actor), ACTORRT_DEADLOCK);
}

TEST(the_loops_thread_cannot_wait_for_its_actors) {
    const loop host = open_loop();
    actorrt_actor *actor = spawn_hosted(host, NULL), *sibling = spawn_hosted(host, NULL);
    post(actor, expect_deadlock, sibling);
    actorrt_future* answer = ask(sibling, do_nothing, NULL);
    CHECK_STATUS(actorrt_future_wait(answer, CHECK_PATIENCE), ACTORRT_DEADLOCK);
    drain(host);
    CHECK_OK(take_status(answer));
    actorrt_release(actor);
    actorrt_release(sibling);
    close_loop(host);
}

static void forward_to(void* actor, void* actor_context) {
    (void)actor_context;
    actorrt_future* answer = ask(actor, do_nothing, NULL);
    CHECK_OK(actorrt_call_return_future(answer));
    actorrt_release(answer);
}

/// As an interrupt poll, it opens the gate once the thread is blocked.
static bool open_gate_once(void* gate) {
    if (load(gate) == 1)
        bump(gate);
    return false;
}

TEST(a_cycle_through_any_loop_of_the_thread_is_a_deadlock) {
    const loop hosts[] = {open_loop(), open_loop()};
    for (int i = 0; i < 2; ++i) {
        actorrt_actor *guest = spawn_hosted(hosts[i], NULL), *middle = spawn(0);
        int gate = 0;
        hold(middle, &gate);
        actorrt_future* answer = ask(middle, forward_to, guest);
        actorrt_thread_set_interrupt_poll(open_gate_once, &gate);
        CHECK_STATUS(actorrt_future_wait(answer, CHECK_PATIENCE), ACTORRT_DEADLOCK);
        CHECK_CONTAINS(actorrt_last_error(), "a call on an event loop waits for");
        actorrt_thread_set_interrupt_poll(NULL, NULL);
        close_loop(hosts[i]);
        CHECK_OK(take_status(answer));
        finish(middle);
        actorrt_release(guest);
    }
}

static struct {
    loop host;
    int gate;
} move;

static void* take_the_loop(void* middle_gate) {
    CHECK_EVENTUALLY(load(&move.gate) == 2);
    CHECK_OK(actorrt_hosted_run(move.host.executor));
    bump(middle_gate);
    drain(move.host);
    return NULL;
}

static void call_and_wait(void* actor, void* actor_context) {
    (void)actor_context;
    CHECK_OK(take_status(ask(actor, do_nothing, NULL)));
}

TEST(a_thread_that_the_loop_has_left_holds_up_nothing) {
    move.host = open_loop();
    actorrt_actor* guest = spawn_hosted(move.host, NULL);
    move.gate = 1;
    actorrt_actor* middle = spawn(0);
    int gate = 0;
    hold(middle, &gate);
    const pthread_t next_host = start_thread(take_the_loop, &gate);
    actorrt_thread_set_interrupt_poll(open_gate_once, &move.gate);
    CHECK_OK(take_status(ask(middle, call_and_wait, guest)));
    join_thread(next_host);
    close_loop(move.host);
    actorrt_release(guest);
    finish(middle);
}

static void check_is_outside(void* count, actorrt_value* value, actorrt_error* error) {
    CHECK(!actorrt_actor_current() && !error);
    CHECK_EQ(int_of(value), 5);
    bump(count);
}

static void ask_the_outer_actor(void* outer, void* actor_context) {
    (void)actor_context;
    actorrt_future* answer = ask(outer, do_nothing, NULL);
    CHECK_STATUS(actorrt_future_wait(answer, CHECK_PATIENCE), ACTORRT_DEADLOCK);
    actorrt_release(answer);
}

static void run_a_loop(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    const loop host = open_loop();
    actorrt_actor *outer = actorrt_actor_current(), *guest = spawn_hosted(host, NULL);
    const channel result = open_channel();
    int calls = 0;
    CHECK_OK(
        actorrt_future_then_on(result.future, host.executor, NULL, check_is_outside, &calls, NULL));
    CHECK(fulfil(result.promise, 5));
    post(guest, ask_the_outer_actor, outer);
    drain(host);
    CHECK_EQ(calls, 1);
    CHECK(actorrt_actor_current() == outer);
    actorrt_release(result.future);
    actorrt_release(guest);
    close_loop(host);
}

TEST(a_loop_can_run_inside_a_call) {
    actorrt_actor* actor = spawn(0);
    post(actor, run_a_loop, NULL);
    finish(actor);
}

static void continue_outside(void* calls, void* actor_context) {
    (void)actor_context;
    const channel result = open_channel();
    CHECK_OK(actorrt_future_then_on(result.future, NULL, NULL, check_is_outside, calls, NULL));
    CHECK(fulfil(result.promise, 5));
    CHECK_EVENTUALLY(load(calls) == 1);
    actorrt_release(result.future);
}

TEST(a_continuation_on_no_executor_needs_no_turn) {
    actorrt_actor* actor = spawn(0);
    int calls = 0;
    post(actor, continue_outside, &calls);
    finish(actor);
}

TEST(a_continuation_outlives_its_loop) {
    const loop host = open_loop();
    const channel result = open_channel();
    int calls = 0;
    CHECK_OK(
        actorrt_future_then_on(result.future, host.executor, NULL, check_is_outside, &calls, bump));
    close_loop(host);
    CHECK(fulfil(result.promise, 5));
    CHECK_EVENTUALLY(load(&calls) == 2);
    actorrt_release(result.future);
}

static bool interrupt(void* context) {
    (void)context;
    return true;
}

static void* find_shutdown_waiting(void* data) {
    actorrt_thread_set_interrupt_poll(interrupt, NULL);
    CHECK_STATUS(actorrt_shutdown(CHECK_PATIENCE), ACTORRT_INTERRUPTED);
    return data;
}

static void* shut_down(void* data) {
    CHECK_OK(actorrt_shutdown(CHECK_PATIENCE));
    return data;
}

TEST(shutdown_waits_for_a_busy_loop_and_for_its_stop_hooks) {
    const loop host = open_loop();
    int stops = 0;
    actorrt_actor* actor = spawn_hosted(host, &stops);
    CHECK_OK(actorrt_hosted_set_busy(host.executor, true));
    join_thread(start_thread(find_shutdown_waiting, NULL));
    CHECK(!is_readable_within(host, 0));

    CHECK_OK(actorrt_hosted_set_busy(host.executor, false));
    const pthread_t stopper = start_thread(shut_down, NULL);
    drain(host);
    join_thread(stopper);
    CHECK_EQ(stops, 1);
    loop late;
    CHECK_STATUS(actorrt_hosted_create(NULL, &late.executor, &late.descriptor), ACTORRT_CLOSED);
    actorrt_release(actor);
    close_loop(host);
}

TEST(shutdown_waits_for_a_paused_mailbox) {
    const loop host = open_loop();
    probe message = {0, 0};
    actorrt_actor* actor = spawn_paused(host, &message);
    join_thread(start_thread(find_shutdown_waiting, NULL));
    close_loop(host);
    shut_down(NULL);
    CHECK_EQ(message.runs, 1);
    actorrt_release(actor);
}

TEST(shutdown_on_the_loops_thread_is_a_deadlock_until_the_close) {
    const loop host = open_loop();
    int stops = 0;
    actorrt_actor* actor = spawn_hosted(host, &stops);
    CHECK_STATUS(actorrt_shutdown(CHECK_PATIENCE), ACTORRT_DEADLOCK);
    close_loop(host);
    shut_down(NULL);
    CHECK_EQ(stops, 1);
    actorrt_release(actor);
}

TEST(shutdown_gives_up_on_a_loop_that_nobody_runs) {
    loop host;
    CHECK_OK(actorrt_hosted_create(NULL, &host.executor, &host.descriptor));
    actorrt_actor* actor = spawn_hosted(host, NULL);
    actorrt_future* answer = ask(actor, must_not_run, NULL);
    CHECK_STATUS(actorrt_shutdown(0), ACTORRT_TIMEOUT);
    close_loop(host);
    CHECK_STATUS(take_status(answer), ACTORRT_CLOSED);
    actorrt_release(actor);
}
