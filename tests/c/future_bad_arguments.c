// The functions of futures, promises, errors, calls, conditions and receive refuse a bad argument
// as all others do: by name, with the contexts dropped and the outputs left alone.
#include "refusals.h"
#include "support.h"

/// A good argument of each kind.
static actorrt_actor* actor;
static actorrt_future* future;
static actorrt_promise* promise;
static actorrt_error* error;
static actorrt_condition* condition;
static actorrt_value* value;

static struct {
    actorrt_future* future;
    actorrt_promise* promise;
    actorrt_error* error;
    actorrt_value* value;
    actorrt_status status;
    const char* text;
    size_t count;
    bool flag;
} out;

static void must_not_continue(void* data, actorrt_value* result, actorrt_error* failure) {
    (void)result, (void)failure;
    must_not_run(data, NULL);
}

static void set_up(void) {
    actor = spawn(0);
    CHECK_OK(actorrt_promise_create(&promise, &future));
    CHECK_OK(actorrt_error_create(ACTORRT_FAILED, NULL, "failed", NULL, &error));
    CHECK_OK(actorrt_condition_create(&condition));
    CHECK_OK(actorrt_value_create_string("text", 4, &value));
}

/// Also checks that no refused call has answered the promise or joined the line.
static void tear_down(void) {
    bool flag = false;
    CHECK_OK(actorrt_promise_set_value(promise, NULL, &flag));
    CHECK(flag);
    CHECK_OK(actorrt_condition_signal(condition, &flag));
    CHECK(!flag);
    void* const all[] = {future, promise, error, condition, value};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
        actorrt_release(all[i]);
    finish(actor);
}

/// Calls `check` with NULL, and with everything that is not of the kind of `*right`.
static void with_each_wrong(const void* right, void (*check)(void* wrong)) {
    void* const all[] = {NULL, actor, future, promise, error, condition, value};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i) {
        if (all[i] != right)
            check(all[i]);
    }
}

/// Runs `checks` as a call of the actor. None of them may end that call.
static void in_a_call(actorrt_run checks) {
    actorrt_future* call = NULL;
    actorrt_value* result = NULL;
    set_up();
    CHECK_OK(actorrt_actor_ask(actor, checks, NULL, NULL, &call));
    CHECK_OK(actorrt_future_get(call, CHECK_PATIENCE, &result));
    CHECK(result == NULL);
    actorrt_release(call);
    tear_down();
}

static void check_not_a_future(void* it) {
    const char* cause = "`future`";
    actorrt_future* const inputs[] = {future, it};
    CHECK_REFUSED(cause, actorrt_future_is_ready(it, &out.flag));
    CHECK_REFUSED(cause, actorrt_future_wait(it, 0));
    CHECK_REFUSED(cause, actorrt_future_get(it, 0, &out.value));
    CHECK_REFUSED(cause, actorrt_future_outcome(it, &out.value, &out.error));
    CHECK_REFUSED(cause, actorrt_future_cancel(it, &out.flag));
    CHECK_REFUSED(cause, actorrt_future_within(it, HOUR, &out.future));
    CHECK_REFUSED(cause, actorrt_future_then(it, NULL, must_not_continue, context(), probe_drop));
    CHECK_REFUSED(cause, actorrt_call_return_future(it));
    CHECK_REFUSED("`futures`", actorrt_future_when_all(inputs, 2, &out.future));
    CHECK_REFUSED("`futures`", actorrt_future_when_any(inputs, 2, &out.future));
    CHECK_REFUSED("`source`", actorrt_promise_set_future(promise, it));
}

static void check_not_a_promise(void* it) {
    const char* cause = "`promise`";
    CHECK_REFUSED(cause, actorrt_promise_set_value(it, value, &out.flag));
    CHECK_REFUSED(cause, actorrt_promise_set_error(it, error, &out.flag));
    CHECK_REFUSED(cause, actorrt_promise_set_future(it, future));
    if (it)
        CHECK_REFUSED(cause,
                      actorrt_future_then(future, it, must_not_continue, context(), probe_drop));
}

static void check_not_an_error(void* it) {
    const char* cause = "`error`";
    CHECK_REFUSED(cause, actorrt_error_describe(it, &out.status, &out.text, NULL, &out.value));
    CHECK_REFUSED(cause, actorrt_promise_set_error(promise, it, &out.flag));
    CHECK_REFUSED(cause, actorrt_call_fail(it));
    CHECK_REFUSED(cause, actorrt_call_refuse(it));
}

static void check_not_a_condition(void* it) {
    const char* cause = "`condition`";
    CHECK_REFUSED(cause, actorrt_condition_wait(it, 0, &out.future));
    CHECK_REFUSED(cause, actorrt_condition_signal(it, &out.flag));
    CHECK_REFUSED(cause, actorrt_condition_broadcast(it, &out.count));
}

static void check_not_a_value(void* it) {
    if (!it)
        return; // NULL is nil
    CHECK_REFUSED("`value`", actorrt_promise_set_value(promise, it, &out.flag));
    CHECK_REFUSED("`value`", actorrt_call_return(it));
    CHECK_REFUSED("`value`", actorrt_ref_send(actor, ACTORRT_DELIVER_WAIT, it));
    CHECK_REFUSED("`original`", actorrt_error_create(ACTORRT_FAILED, NULL, "", it, &out.error));
}

static void check_not_an_actor(void* it) {
    CHECK_REFUSED("`actor`",
                  actorrt_actor_ask(it, must_not_run, context(), probe_drop, &out.future));
    CHECK_REFUSED("`target`", actorrt_ref_send(it, ACTORRT_DELIVER_WAIT, value));
}

static void check_handles(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    with_each_wrong(future, check_not_a_future);
    with_each_wrong(promise, check_not_a_promise);
    with_each_wrong(error, check_not_an_error);
    with_each_wrong(condition, check_not_a_condition);
    with_each_wrong(value, check_not_a_value);
    with_each_wrong(actor, check_not_an_actor);
}

TEST(a_handle_that_is_null_or_of_the_wrong_kind) {
    in_a_call(check_handles);
}

static void check_nulls(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    CHECK_REFUSED("`run`", actorrt_actor_ask(actor, NULL, context(), probe_drop, &out.future));
    CHECK_REFUSED("`future`", actorrt_actor_ask(actor, must_not_run, context(), probe_drop, NULL));
    CHECK_REFUSED("`message`", actorrt_message_commit_ask(NULL, &out.future));
    CHECK_REFUSED("`ready`", actorrt_future_is_ready(future, NULL));
    CHECK_REFUSED("`value`", actorrt_future_get(future, ACTORRT_FOREVER, NULL));
    CHECK_REFUSED("`value`", actorrt_future_outcome(future, NULL, &out.error));
    CHECK_REFUSED("`error`", actorrt_future_outcome(future, &out.value, NULL));
    CHECK_REFUSED("`continuation`", actorrt_future_then(future, NULL, NULL, context(), probe_drop));
    CHECK_REFUSED("`futures`", actorrt_future_when_all(NULL, 1, &out.future));
    CHECK_REFUSED("`futures`", actorrt_future_when_any(NULL, 1, &out.future));
    CHECK_REFUSED("no futures", actorrt_future_when_any(&future, 0, &out.future));
    CHECK_REFUSED("`all`", actorrt_future_when_all(&future, 1, NULL));
    CHECK_REFUSED("`any`", actorrt_future_when_any(&future, 1, NULL));
    CHECK_REFUSED("`future`", actorrt_future_delay(0, NULL));
    CHECK_REFUSED("`promise`", actorrt_promise_create(NULL, &out.future));
    CHECK_REFUSED("`future`", actorrt_promise_create(&out.promise, NULL));
    CHECK_REFUSED("`message`", actorrt_error_create(ACTORRT_FAILED, "", NULL, NULL, &out.error));
    CHECK_REFUSED("`error`", actorrt_error_create(ACTORRT_FAILED, "", "", value, NULL));
    CHECK_REFUSED("`call`", actorrt_call_keep(NULL));
    CHECK_REFUSED("`condition`", actorrt_condition_create(NULL));
    CHECK_REFUSED("`future`", actorrt_condition_wait(condition, HOUR, NULL));

    CHECK_OK(actorrt_ref_send(actor, ACTORRT_DELIVER_WAIT, NULL));
    CHECK_REFUSED("`value`", actorrt_call_receive(NULL, context(), probe_drop, 0, NULL));
    CHECK_REFUSED("`future`", actorrt_call_receive_async(NULL, context(), probe_drop, 0, NULL));
    CHECK_OK(actorrt_call_receive(NULL, NULL, NULL, 0, &out.value));
}

TEST(a_null_callback_or_output) {
    in_a_call(check_nulls);
}

TEST(an_unknown_enum_value) {
    set_up();
    const actorrt_status statuses[] = {ACTORRT_OK, (actorrt_status)999, (actorrt_status)-1};
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; ++i)
        CHECK_REFUSED("`status`", actorrt_error_create(statuses[i], "", "", NULL, &out.error));
    CHECK_REFUSED("`delivery`", actorrt_ref_send(actor, (actorrt_delivery)999, value));
    tear_down();
}

TEST(the_functions_of_the_running_call_outside_an_actor) {
    const char* cause = "an actor";
    set_up();
    CHECK_REFUSED(cause, actorrt_call_return(value));
    CHECK_REFUSED(cause, actorrt_call_return_future(future));
    CHECK_REFUSED(cause, actorrt_call_fail(error));
    CHECK_REFUSED(cause, actorrt_call_refuse(error));
    CHECK_REFUSED(cause, actorrt_call_attach(context(), probe_drop));
    CHECK_REFUSED(cause, actorrt_call_begin_exclusive());
    CHECK_REFUSED(cause, actorrt_call_end_exclusive());
    CHECK_REFUSED(cause, actorrt_call_receive(NULL, context(), probe_drop, HOUR, &out.value));
    CHECK_REFUSED(cause,
                  actorrt_call_receive_async(NULL, context(), probe_drop, HOUR, &out.future));
    CHECK(!actorrt_call_is_exclusive());

    actorrt_call* call = (actorrt_call*)&out;
    CHECK_OK(actorrt_call_keep(&call));
    CHECK(call == NULL);
    tear_down();
}
