// Calls that go on as coroutines which the host schedules: their steps, sections and interruptions.
#include "futures.h"
#include "loop.h"
#include "support.h"

enum { NOTICES = ACTORRT_COROUTINE_ORPHANED + 1 };

typedef struct {
    actorrt_actor* actor;
    channel result;
    uint64_t id;
    int notices[NOTICES];
    actorrt_status reason;
    actorrt_future* awaited;
} coroutine;

static void hear(void* data, actorrt_coroutine_notice notice, actorrt_error* error) {
    coroutine* self = data;
    self->reason = status_of(error);
    bump(&self->notices[notice]);
}

static void begin_here(void* data) {
    coroutine* self = data;
    self->result = open_channel();
    CHECK_OK(actorrt_coroutine_begin(self->result.promise, false, hear, self, NULL, &self->id));
}

static void begin(coroutine* self, actorrt_actor* actor) {
    memset(self, 0, sizeof *self);
    self->actor = actor;
    CHECK_OK(actorrt_actor_run_here(actor, begin_here, self));
}

static bool step(coroutine* self, actorrt_callback body) {
    bool ran = false;
    CHECK_OK(actorrt_coroutine_step(self->actor, self->id, body, self, &ran));
    return ran;
}

static void end(coroutine* self) {
    CHECK_OK(actorrt_coroutine_end(self->actor, self->id));
    actorrt_release(self->result.promise);
    actorrt_release(self->result.future);
}

static void run_all(loop host) {
    while (is_readable_within(host, 0))
        CHECK_OK(actorrt_hosted_run(host.executor));
}

static void end_case(loop host, actorrt_actor* actor) {
    run_all(host);
    actorrt_release(actor);
    close_loop(host);
}

// Steps.

static void yield(void* data) {
    CHECK(actorrt_actor_current() == ((coroutine*)data)->actor);
}

static void answer(void* data) {
    CHECK_OK(actorrt_promise_set_value(((coroutine*)data)->result.promise, NULL, NULL));
}

static void await(void* data) {
    CHECK_OK(actorrt_coroutine_await(((coroutine*)data)->awaited));
}

static void await_refused(void* data) {
    CHECK_STATUS(actorrt_coroutine_await(((coroutine*)data)->awaited), ACTORRT_CLOSED);
}

static void enter(void* data) {
    (void)data;
    CHECK_OK(actorrt_call_begin_exclusive());
}

static void leave(void* data) {
    (void)data;
    CHECK(actorrt_call_is_exclusive());
    CHECK_OK(actorrt_call_end_exclusive());
}

static void leave_none(void* data) {
    (void)data;
    CHECK(!actorrt_call_is_exclusive());
    CHECK_STATUS(actorrt_call_end_exclusive(), ACTORRT_INVALID_ARGUMENT);
}

static void take_awaited(void* data) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_future_get(((coroutine*)data)->awaited, 0, &value));
    actorrt_release(value);
}

static bool cancel(actorrt_future* future) {
    bool prevented = false;
    CHECK_OK(actorrt_future_cancel(future, &prevented));
    return prevented;
}

static bool take_cancel(coroutine* self) {
    bool taken = false;
    CHECK_OK(actorrt_coroutine_take_cancel(self->actor, self->id, &taken));
    return taken;
}

static actorrt_future* wait_for_signal(actorrt_condition* condition) {
    actorrt_future* signal = NULL;
    CHECK_OK(actorrt_condition_wait(condition, ACTORRT_FOREVER, &signal));
    return signal;
}

TEST(the_next_message_waits_for_the_first_step_and_the_call_counts_until_its_end) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    probe message = {0, 0};
    coroutine call;
    bool ran = false;
    begin(&call, actor);
    post(actor, probe_run, &message);
    run_all(host);
    CHECK_EQ(message.runs, 0);
    CHECK(step(&call, yield));
    run_all(host);
    CHECK_EQ(message.runs, 1);
    CHECK_EQ(event_count(actor), 1);

    CHECK(step(&call, answer));
    end(&call);
    run_all(host);
    CHECK_EQ(event_count(actor), 0);
    CHECK_OK(actorrt_coroutine_end(actor, call.id));
    CHECK_STATUS(actorrt_coroutine_step(actor, call.id, yield, &call, &ran), ACTORRT_CLOSED);
    for (int notice = 0; notice < NOTICES; ++notice)
        CHECK_EQ(call.notices[notice], 0);
    end_case(host, actor);
}

TEST(sections_nest_last_across_steps_and_admit_the_others_in_order) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    probe message = {0, 0};
    coroutine calls[3];
    for (int i = 0; i < 3; ++i) {
        begin(&calls[i], actor);
        CHECK(step(&calls[i], leave_none));
    }
    CHECK(step(&calls[0], enter) && step(&calls[0], enter) && step(&calls[0], leave));
    CHECK(!step(&calls[2], yield) && !step(&calls[1], yield) && !step(&calls[2], yield));
    post(actor, probe_run, &message);
    run_all(host);
    CHECK_EQ(message.runs + calls[2].notices[ACTORRT_COROUTINE_ADMITTED], 0);

    CHECK(step(&calls[0], leave));
    CHECK_EQ(calls[2].notices[ACTORRT_COROUTINE_ADMITTED], 1);
    CHECK(step(&calls[2], enter));
    CHECK_EQ(calls[1].notices[ACTORRT_COROUTINE_ADMITTED], 0);
    end(&calls[2]);
    CHECK_EQ(calls[1].notices[ACTORRT_COROUTINE_ADMITTED], 1);
    run_all(host);
    CHECK_EQ(message.runs, 1);
    end(&calls[0]);
    end(&calls[1]);
    end_case(host, actor);
}

TEST(a_section_can_be_closed_between_two_steps) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    actorrt_condition* condition = NULL;
    probe message = {0, 0};
    coroutine calls[2];
    CHECK_OK(actorrt_condition_create(&condition));
    begin(&calls[0], actor);
    begin(&calls[1], actor);
    calls[0].awaited = wait_for_signal(condition);
    CHECK(step(&calls[1], yield) && step(&calls[0], enter) && step(&calls[0], enter));
    CHECK(step(&calls[0], await) && !step(&calls[1], yield));
    post(actor, probe_run, &message);
    CHECK_STATUS(actorrt_coroutine_end_exclusive(actor, calls[1].id), ACTORRT_INVALID_ARGUMENT);
    CHECK_OK(actorrt_coroutine_end_exclusive(actor, calls[0].id));
    run_all(host);
    CHECK_EQ(message.runs + calls[1].notices[ACTORRT_COROUTINE_ADMITTED], 0);

    CHECK_OK(actorrt_coroutine_end_exclusive(actor, calls[0].id));
    CHECK_EQ(calls[1].notices[ACTORRT_COROUTINE_ADMITTED], 1);
    run_all(host);
    CHECK_EQ(message.runs, 1);
    CHECK(cancel(calls[0].result.future));
    CHECK(is_ready(calls[0].awaited));
    CHECK_STATUS(take_status(calls[0].awaited), ACTORRT_CANCELLED);
    end(&calls[0]);
    end(&calls[1]);
    CHECK_OK(actorrt_coroutine_end_exclusive(actor, calls[0].id));
    actorrt_release(condition);
    end_case(host, actor);
}

static void* end_refused(void* data) {
    coroutine* self = data;
    CHECK_STATUS(actorrt_coroutine_end_exclusive(self->actor, self->id), ACTORRT_INVALID_ARGUMENT);
    CHECK_STATUS(actorrt_coroutine_end(self->actor, self->id), ACTORRT_INVALID_ARGUMENT);
    return NULL;
}

static void* end_elsewhere(void* data) {
    end(data);
    return NULL;
}

TEST(another_thread_may_end_it_only_once_the_executor_has_closed) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    static coroutine call;
    begin(&call, actor);
    CHECK(step(&call, enter));
    join_thread(start_thread(end_refused, &call));
    CHECK(step(&call, leave));
    close_loop(host);
    join_thread(start_thread(end_elsewhere, &call));
    CHECK_EVENTUALLY(load(&call.notices[ACTORRT_COROUTINE_ORPHANED]) == 1);
    actorrt_release(actor);
}

static void begin_again(void* data) {
    coroutine* self = data;
    uint64_t id = 0;
    CHECK_STATUS(actorrt_coroutine_begin(self->result.promise, false, hear, self, NULL, &id),
                 ACTORRT_INVALID_ARGUMENT);
}

TEST(a_promise_has_only_one_coroutine) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    probe message = {0, 0};
    coroutine call;
    begin(&call, actor);
    CHECK_OK(actorrt_actor_run_here(actor, begin_again, &call));
    CHECK(step(&call, begin_again));
    post(actor, probe_run, &message);
    run_all(host);
    CHECK_EQ(message.runs, 1);
    end(&call);
    end_case(host, actor);
}

TEST(a_cancel_is_told_once_and_reaches_what_is_awaited) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    actorrt_condition* condition = NULL;
    CHECK_OK(actorrt_condition_create(&condition));
    for (int way = 0; way < 3; ++way) {
        coroutine call;
        begin(&call, actor);
        call.awaited = wait_for_signal(condition);
        CHECK(step(&call, await) && !take_cancel(&call) && cancel(call.result.future));
        CHECK_STATUS(take_status(call.awaited), ACTORRT_CANCELLED);
        if (way == 1)
            CHECK(!step(&call, yield));
        if (way == 2)
            CHECK(take_cancel(&call));
        run_all(host);
        CHECK(step(&call, yield) && !take_cancel(&call));
        CHECK_EQ(call.notices[ACTORRT_COROUTINE_CANCELLED], way != 2);
        CHECK_EQ(event_count(actor), 1);
        end(&call);
        run_all(host);
    }
    actorrt_release(condition);
    end_case(host, actor);
}

TEST(a_cancel_waits_for_the_end_of_a_section) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    coroutine call;
    begin(&call, actor);
    CHECK(step(&call, enter) && cancel(call.result.future));
    run_all(host);
    CHECK(!take_cancel(&call) && step(&call, leave));
    CHECK_EQ(call.notices[ACTORRT_COROUTINE_CANCELLED], 0);
    run_all(host);
    CHECK_EQ(call.notices[ACTORRT_COROUTINE_CANCELLED], 1);
    end(&call);
    end_case(host, actor);
}

TEST(what_a_task_on_the_side_takes_holds_off_a_cancel_until_that_is_allowed) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    actorrt_condition* condition = NULL;
    coroutine call;
    CHECK_OK(actorrt_condition_create(&condition));
    begin(&call, actor);
    CHECK(step(&call, yield));
    call.awaited = wait_for_signal(condition);
    CHECK_OK(actorrt_condition_signal(condition, NULL));
    CHECK_OK(actorrt_promise_run_step(call.result.promise, take_awaited, &call));
    CHECK(!cancel(call.result.future));
    CHECK_OK(actorrt_coroutine_allow_cancel(actor, call.id));
    CHECK(cancel(call.result.future));
    end(&call);
    actorrt_release(call.awaited);
    actorrt_release(condition);
    end_case(host, actor);
}

TEST(a_stop_ends_a_wait_for_input_and_waits_for_any_other) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    actorrt_condition* condition = NULL;
    actorrt_future* stopped = NULL;
    const channel other = open_channel();
    coroutine call;
    CHECK_OK(actorrt_condition_create(&condition));
    begin(&call, actor);
    call.awaited = wait_for_signal(condition);
    CHECK_STATUS(actorrt_coroutine_await(call.awaited), ACTORRT_INVALID_ARGUMENT);
    CHECK(step(&call, await));
    CHECK_OK(actorrt_ref_stop(actor, &stopped));
    run_all(host);
    CHECK_EQ(call.notices[ACTORRT_COROUTINE_WAIT_FAILED], 1);
    CHECK_STATUS(call.reason, ACTORRT_CLOSED);
    CHECK_STATUS(take_status(call.awaited), ACTORRT_CANCELLED);

    call.awaited = wait_for_signal(condition);
    CHECK(step(&call, await_refused));
    actorrt_release(call.awaited);
    call.awaited = other.future;
    CHECK(step(&call, await));
    run_all(host);
    CHECK(!is_ready(stopped) && step(&call, answer));
    end(&call);
    run_all(host);
    CHECK_OK(take_status(stopped));
    actorrt_release(other.future);
    actorrt_release(other.promise);
    actorrt_release(condition);
    end_case(host, actor);
}

TEST(a_cycle_of_waits_fails_one_of_them) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    coroutine calls[2];
    begin(&calls[0], actor);
    begin(&calls[1], actor);
    for (int i = 0; i < 2; ++i) {
        calls[i].awaited = calls[1 - i].result.future;
        CHECK(step(&calls[i], await));
    }
    run_all(host);
    const int victim = calls[1].notices[ACTORRT_COROUTINE_WAIT_FAILED];
    CHECK_EQ(calls[0].notices[ACTORRT_COROUTINE_WAIT_FAILED], 1 - victim);
    CHECK_STATUS(calls[victim].reason, ACTORRT_DEADLOCK);
    for (int i = 0; i < 2; ++i) {
        CHECK(step(&calls[i], answer));
        end(&calls[i]);
    }
    end_case(host, actor);
}

TEST(a_kill_aborts_it_even_in_a_section) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    coroutine call;
    begin(&call, actor);
    CHECK(step(&call, enter));
    CHECK_OK(actorrt_ref_kill(actor, NULL));
    run_all(host);
    CHECK_EQ(call.notices[ACTORRT_COROUTINE_ABORTED], 1);
    CHECK_STATUS(call.reason, ACTORRT_CLOSED);
    CHECK(step(&call, leave) && step(&call, answer));
    end(&call);
    end_case(host, actor);
}

TEST(an_ending_waits_for_the_executor_only_while_no_stop_timeout_applies) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    actorrt_condition* condition = NULL;
    coroutine call;
    CHECK_OK(actorrt_condition_create(&condition));
    begin(&call, actor);
    call.awaited = wait_for_signal(condition);
    CHECK_STATUS(actorrt_drain(NULL), ACTORRT_DEADLOCK);
    CHECK(step(&call, await));
    run_all(host);
    CHECK_OK(actorrt_drain(NULL));
    CHECK(step(&call, enter));
    CHECK_STATUS(actorrt_drain(NULL), ACTORRT_DEADLOCK);
    end(&call);
    run_all(host);
    CHECK_OK(actorrt_drain(NULL));
    actorrt_release(call.awaited);
    actorrt_release(condition);
    end_case(host, actor);
}

TEST(a_close_orphans_it) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    static coroutine call;
    bool ran = false;
    begin(&call, actor);
    CHECK(step(&call, yield));
    close_loop(host);
    CHECK_STATUS(actorrt_coroutine_step(actor, call.id, yield, &call, &ran), ACTORRT_CLOSED);
    end(&call);
    CHECK_EVENTUALLY(load(&call.notices[ACTORRT_COROUTINE_ORPHANED]) == 1);
    actorrt_release(actor);
}

static void begin_off_a_loop(void* data, void* actor_context) {
    const channel result = open_channel();
    uint64_t id = 0;
    (void)actor_context;
    CHECK_STATUS(actorrt_coroutine_begin(result.promise, false, hear, data, probe_drop, &id),
                 ACTORRT_INVALID_ARGUMENT);
    CHECK_STATUS(actorrt_coroutine_await(result.future), ACTORRT_INVALID_ARGUMENT);
    actorrt_release(result.future);
    actorrt_release(result.promise);
}

TEST(only_a_call_on_a_hosted_executor_begins_one) {
    actorrt_actor* actor = spawn(0);
    probe handler = {0, 0};
    begin_off_a_loop(&handler, NULL);
    post(actor, begin_off_a_loop, &handler);
    finish(actor);
    CHECK_EQ(load(&handler.drops), 2);
}
