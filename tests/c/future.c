// Futures, promises, errors, the running call, conditions and receive.
#include "futures.h"
#include "support.h"

#define WAIT ACTORRT_DELIVER_WAIT

static void return_seven(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    actorrt_value* value = integer(7);
    CHECK_OK(actorrt_call_return(value));
    actorrt_release(value);
}

static void return_future(void* future, void* actor_context) {
    (void)actor_context;
    CHECK_OK(actorrt_call_return_future(future));
}

static void fail_with(void* error, void* actor_context) {
    (void)actor_context;
    CHECK_OK(actorrt_call_fail(error));
}

static void refuse_with(void* error, void* actor_context) {
    (void)actor_context;
    CHECK_OK(actorrt_call_refuse(error));
}

TEST(ask_gives_what_the_call_returns_or_else_nil) {
    actorrt_actor* actor = spawn(0);
    CHECK_EQ(take_int(ask(actor, return_seven, NULL)), 7);
    post(actor, return_seven, NULL);

    probe data = {0, 0};
    actorrt_future* future = NULL;
    actorrt_value* value = (actorrt_value*)&data;
    CHECK_OK(actorrt_actor_ask(actor, probe_run, &data, probe_drop, &future));
    CHECK_OK(actorrt_future_get(future, ACTORRT_FOREVER, &value));
    CHECK(value == NULL);
    actorrt_release(future);
    finish(actor);
    CHECK(data.runs == 1 && data.drops == 1);
}

TEST(a_reserved_message_can_be_committed_as_an_ask) {
    actorrt_actor* actor = spawn(1);
    int gate = 0;
    hold(actor, &gate);
    post(actor, do_nothing, NULL);
    const actorrt_message_type type = {0, 1, return_seven, NULL};
    actorrt_message* message = NULL;
    actorrt_future* future = NULL;
    void* data = NULL;
    CHECK_OK(actorrt_actor_reserve(actor, ACTORRT_DELIVER_QUEUE, &type, NULL, &message, &data));
    CHECK_STATUS(actorrt_message_commit_ask(message, NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_OK(actorrt_message_commit_ask(message, &future));
    bump(&gate);
    CHECK_EQ(take_int(future), 7);
    finish(actor);
}

TEST(a_call_that_is_cancelled_killed_or_refused_is_dropped_once_and_never_runs) {
    actorrt_actor* actor = spawn(0);
    int gate = 0, drops = 0;
    actorrt_future *cancelled = NULL, *killed = NULL, *refused = NULL, *exited = NULL;
    bool prevented = false;
    hold(actor, &gate);
    CHECK_OK(actorrt_actor_ask(actor, must_not_run, &drops, bump, &cancelled));
    CHECK_OK(actorrt_actor_ask(actor, must_not_run, &drops, bump, &killed));
    CHECK_OK(actorrt_future_cancel(cancelled, &prevented));
    CHECK(prevented);
    CHECK_OK(actorrt_ref_kill(actor, &exited));
    bump(&gate);
    CHECK_OK(take_status(exited));
    CHECK_STATUS(take_status(cancelled), ACTORRT_CANCELLED);
    CHECK_STATUS(take_status(killed), ACTORRT_CLOSED);
    const actorrt_status status = actorrt_actor_ask(actor, must_not_run, &drops, bump, &refused);
    CHECK_STATUS(status == ACTORRT_OK ? take_status(refused) : status, ACTORRT_CLOSED);
    CHECK_EQ(load(&drops), 3);
    actorrt_release(actor);
}

static void count_failure(void* failures, actorrt_error* error) {
    CHECK_STATUS(status_of(error), ACTORRT_FAILED);
    bump(failures);
}

TEST(a_failure_goes_to_the_future_or_else_to_the_hook) {
    int failures = 0;
    actorrt_actor_options options = actor_options();
    options.on_failure = count_failure;
    actorrt_actor* actor = spawn_with(&options, &failures, NULL);
    actorrt_error* error = make_error();
    CHECK_STATUS(take_status(ask(actor, fail_with, error)), ACTORRT_FAILED);
    CHECK_CONTAINS(actorrt_last_error(), "no milk");
    post(actor, fail_with, error);
    post(actor, refuse_with, error);
    finish(actor);
    CHECK_EQ(failures, 1);
    actorrt_release(error);
}

TEST(a_refusal_spares_an_actor_that_a_failure_stops) {
    actorrt_actor_options options = actor_options();
    options.on_error = ACTORRT_ON_ERROR_STOP;
    actorrt_actor* actor = spawn_with(&options, NULL, NULL);
    actorrt_error* error = make_error();
    CHECK_STATUS(take_status(ask(actor, refuse_with, error)), ACTORRT_FAILED);
    CHECK_EQ(take_int(ask(actor, return_seven, NULL)), 7);
    CHECK_STATUS(take_status(ask(actor, fail_with, error)), ACTORRT_FAILED);
    CHECK_STATUS(actorrt_actor_enqueue(actor, WAIT, must_not_run, NULL, NULL), ACTORRT_CLOSED);
    actorrt_release(error);
    actorrt_release(actor);
}

TEST(an_error_keeps_its_parts_through_a_future) {
    int drops = 0;
    actorrt_value *original = NULL, *value = NULL, *carried = NULL;
    actorrt_error *sent = NULL, *received = NULL;
    CHECK_OK(actorrt_value_create_opaque("exception", &drops, bump, &original));
    CHECK_OK(actorrt_error_create(ACTORRT_NOT_FOUND, NULL, "bad \xff", original, &sent));
    const channel it = open_channel();
    CHECK_STATUS(actorrt_future_outcome(it.future, &value, &received), ACTORRT_TIMEOUT);
    CHECK_OK(actorrt_promise_set_error(it.promise, sent, NULL));
    actorrt_release(original);
    actorrt_release(sent);
    CHECK_OK(actorrt_future_outcome(it.future, &value, &received));
    CHECK(!fulfil(it.promise, 1));
    actorrt_release(it.future);

    const char *type = NULL, *message = NULL;
    void* object = NULL;
    CHECK_OK(actorrt_error_describe(received, NULL, &type, &message, &carried));
    CHECK_STATUS(status_of(received), ACTORRT_NOT_FOUND);
    CHECK_TEXT(type, "");
    CHECK_TEXT(message, "bad \xef\xbf\xbd");
    CHECK_OK(actorrt_value_get_opaque(carried, "exception", &object));
    CHECK(object == &drops && value == NULL && drops == 0);
    actorrt_release(received);
    CHECK_EQ(drops, 1);
}

static bool interrupt(void* context) {
    (void)context;
    return true;
}

TEST(a_wait_that_times_out_or_is_interrupted_cancels_nothing) {
    const channel it = open_channel();
    CHECK_STATUS(actorrt_future_wait(it.future, -1), ACTORRT_TIMEOUT);
    CHECK_STATUS(actorrt_future_wait(it.future, MILLISECOND), ACTORRT_TIMEOUT);
    actorrt_thread_set_interrupt_poll(interrupt, NULL);
    CHECK_STATUS(actorrt_future_wait(it.future, ACTORRT_FOREVER), ACTORRT_INTERRUPTED);
    actorrt_thread_set_interrupt_poll(NULL, NULL);
    CHECK(fulfil(it.promise, 1));
    CHECK_EQ(take_int(it.future), 1);
}

TEST(either_end_hears_that_the_other_is_gone) {
    const channel broken = open_channel(), unwanted = open_channel();
    actorrt_release(broken.promise);
    CHECK_STATUS(take_status(broken.future), ACTORRT_CLOSED);
    actorrt_release(unwanted.future);
    CHECK(!fulfil(unwanted.promise, 1));
}

TEST(a_future_can_answer_a_promise_or_a_call_and_is_cancelled_with_it) {
    actorrt_actor* actor = spawn(0);
    for (int cancels = 0; cancels < 2; ++cancels) {
        const channel inner = open_channel(), outer = open_channel();
        CHECK_OK(actorrt_promise_set_future(outer.promise, inner.future));
        actorrt_release(outer.promise);
        actorrt_release(inner.future);
        actorrt_future* call = ask(actor, return_future, outer.future);
        CHECK_OK(actorrt_actor_wait_till_caught_up(actor));
        actorrt_release(outer.future);
        CHECK(!is_ready(call));
        if (cancels)
            CHECK_OK(actorrt_future_cancel(call, NULL));
        CHECK_EQ(fulfil(inner.promise, 1), !cancels);
        CHECK_STATUS(take_status(call), cancels ? ACTORRT_CANCELLED : ACTORRT_OK);
    }
    finish(actor);
}

TEST(futures_combine) {
    const channel a = open_channel(), b = open_channel();
    actorrt_future *inputs[] = {a.future, b.future}, *all = NULL, *any = NULL, *none = NULL;
    CHECK_OK(actorrt_future_when_all(inputs, 2, &all));
    CHECK_OK(actorrt_future_when_any(inputs, 2, &any));
    CHECK_OK(actorrt_future_when_all(NULL, 0, &none));
    CHECK_OK(take_status(none));
    actorrt_release(a.future);
    actorrt_release(b.future);
    CHECK(fulfil(b.promise, 20));
    CHECK_EQ(take_int(any), 1);
    CHECK(!is_ready(all));
    CHECK(fulfil(a.promise, 10));

    actorrt_value *list = NULL, *const *items = NULL;
    size_t count = 0;
    CHECK_OK(actorrt_future_get(all, 0, &list));
    CHECK_OK(actorrt_value_get_list(list, &items, &count));
    CHECK(count == 2 && int_of(items[0]) == 10 && int_of(items[1]) == 20);
    actorrt_release(list);
    actorrt_release(all);
}

/// A call that suspends by hand, as a binding's coroutine does.
typedef struct {
    actorrt_actor* actor;
    actorrt_future* input;
    actorrt_promise* result;
    actorrt_call* call;
    int drops;
} task;

static void drop_task(void* data) {
    bump(&((task*)data)->drops);
}

static void resume_task(void* data, actorrt_value* value, actorrt_error* error) {
    task* self = data;
    CHECK(actorrt_actor_current() == self->actor);
    CHECK_EQ(load(&self->drops), 0);
    CHECK_OK(error ? actorrt_promise_set_error(self->result, error, NULL)
                   : actorrt_promise_set_value(self->result, value, NULL));
    actorrt_release(self->result);
    actorrt_release(self->call);
}

static void begin_task(void* data, void* actor_context) {
    task* self = data;
    (void)actor_context;
    const channel result = open_channel();
    self->result = result.promise;
    CHECK_OK(actorrt_call_keep(&self->call));
    CHECK_OK(actorrt_call_attach(self, drop_task));
    CHECK_OK(actorrt_future_then(self->input, self->result, resume_task, self, drop_task));
    CHECK_OK(actorrt_call_return_future(result.future));
    actorrt_release(result.future);
}

TEST(a_suspended_call_keeps_its_data_until_it_is_answered_cancelled_or_stopped) {
    const actorrt_status endings[] = {ACTORRT_OK, ACTORRT_CANCELLED, ACTORRT_CLOSED};
    for (size_t i = 0; i < 3; ++i) {
        const channel input = open_channel();
        actorrt_actor_options options = actor_options();
        options.stop_timeout_ns = 0;
        task self = {spawn_with(&options, NULL, NULL), input.future, NULL, NULL, 0};
        actorrt_future* call = NULL;
        CHECK_OK(actorrt_actor_ask(self.actor, begin_task, &self, drop_task, &call));
        CHECK_OK(actorrt_actor_wait_till_caught_up(self.actor));
        CHECK_EQ(event_count(self.actor), 1);
        CHECK_EQ(load(&self.drops), 0);
        CHECK_OK(endings[i] == ACTORRT_OK ? actorrt_promise_set_value(input.promise, NULL, NULL)
                 : endings[i] == ACTORRT_CANCELLED ? actorrt_future_cancel(call, NULL)
                                                   : actorrt_ref_stop(self.actor, NULL));
        CHECK_STATUS(take_status(call), endings[i]);
        CHECK_EVENTUALLY(event_count(self.actor) == 0 && load(&self.drops) == 3);
        actorrt_release(self.actor);
        actorrt_release(input.future);
        actorrt_release(input.promise);
    }
}

static void count_outcome(void* data, actorrt_value* value, actorrt_error* error) {
    CHECK(!value && !error && !actorrt_actor_current());
    probe_run(data, NULL);
}

TEST(a_deadline_fails_only_the_future_that_it_gives) {
    actorrt_promise* promise = NULL;
    actorrt_future *future = NULL, *hasty = NULL, *patient = NULL;
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_promise_create(&promise, &future));
    CHECK_STATUS(actorrt_future_within(future, HOUR, NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_OK(actorrt_future_within(future, MILLISECOND, &hasty));
    CHECK_OK(actorrt_future_within(future, HOUR, &patient));
    CHECK_OK(actorrt_future_wait(hasty, CHECK_PATIENCE));
    CHECK_STATUS(actorrt_future_get(hasty, 0, &value), ACTORRT_TIMEOUT);
    CHECK_CONTAINS(actorrt_last_error(), "within 1ms");
    CHECK_OK(actorrt_promise_set_future(promise, actorrt_future_nil()));
    CHECK_OK(actorrt_future_get(patient, CHECK_PATIENCE, &value));
    CHECK(value == NULL);
    actorrt_release(patient);
    actorrt_release(hasty);
    actorrt_release(future);
    actorrt_release(promise);
}

static void count_cancel(void* data, actorrt_value* value, actorrt_error* error) {
    CHECK(!value && error);
    probe_run(data, NULL);
}

TEST(one_promises_cancel_ends_each_of_its_continuations) {
    static probe data[3];
    actorrt_actor* actor = spawn(0);
    actorrt_promise *never = NULL, *promise = NULL;
    actorrt_future *awaited = NULL, *result = NULL;
    CHECK_OK(actorrt_promise_create(&never, &awaited));
    CHECK_OK(actorrt_promise_create(&promise, &result));
    for (int i = 0; i < 3; ++i)
        CHECK_OK(
            actorrt_future_then_as(awaited, actor, promise, count_cancel, &data[i], probe_drop));
    CHECK_OK(actorrt_future_cancel(result, NULL));
    for (int i = 0; i < 3; ++i) {
        CHECK_EVENTUALLY(load(&data[i].drops) == 1);
        CHECK_EQ(data[i].runs, 1);
    }
    void* const all[] = {result, promise, awaited, never};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
        actorrt_release(all[i]);
    finish(actor);
}

TEST(a_continuation_keeps_its_delay_and_runs_once) {
    static probe data;
    actorrt_future* timer = NULL;
    CHECK_OK(actorrt_future_delay(MILLISECOND, &timer));
    CHECK_OK(actorrt_future_then(timer, NULL, count_outcome, &data, probe_drop));
    actorrt_release(timer);
    CHECK_EVENTUALLY(load(&data.drops) == 1);
    CHECK_EQ(data.runs, 1);
}

static void wait_for_itself(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    CHECK_STATUS(actorrt_call_end_exclusive(), ACTORRT_INVALID_ARGUMENT);
    CHECK_OK(actorrt_call_begin_exclusive());
    CHECK_OK(actorrt_call_begin_exclusive());
    CHECK_OK(actorrt_call_end_exclusive());
    CHECK(actorrt_call_is_exclusive());
    actorrt_future* own = ask(actorrt_actor_current(), return_seven, NULL);
    CHECK_STATUS(actorrt_future_wait(own, ACTORRT_FOREVER), ACTORRT_DEADLOCK);
    CHECK_OK(actorrt_call_end_exclusive());
    CHECK(!actorrt_call_is_exclusive());
    CHECK_EQ(take_int(own), 7);
}

TEST(a_reentrant_actor_can_wait_for_itself_outside_an_exclusive_section) {
    actorrt_actor_options options = actor_options();
    options.reentrant = true;
    actorrt_actor* actor = spawn_with(&options, NULL, NULL);
    CHECK_OK(take_status(ask(actor, wait_for_itself, NULL)));
    finish(actor);
}

TEST(a_condition_signals_broadcasts_and_closes) {
    actorrt_condition* condition = NULL;
    actorrt_future* waiters[4];
    bool woke = false;
    size_t woken = 0;
    CHECK_OK(actorrt_condition_create(&condition));
    for (int i = 0; i < 4; ++i)
        CHECK_OK(actorrt_condition_wait(condition, i == 0 ? -1 : ACTORRT_FOREVER, &waiters[i]));
    CHECK_STATUS(take_status(waiters[0]), ACTORRT_TIMEOUT);
    CHECK_OK(actorrt_condition_signal(condition, &woke));
    CHECK(woke && is_ready(waiters[1]) && !is_ready(waiters[2]));
    CHECK_OK(actorrt_condition_broadcast(condition, &woken));
    CHECK_EQ(woken, 2);
    for (int i = 1; i < 4; ++i)
        CHECK_OK(take_status(waiters[i]));
    CHECK_OK(actorrt_condition_signal(condition, NULL));
    CHECK_OK(actorrt_condition_broadcast(condition, NULL));
    CHECK_OK(actorrt_condition_wait(condition, HOUR, &waiters[0]));
    actorrt_release(condition);
    CHECK_STATUS(take_status(waiters[0]), ACTORRT_CLOSED);
}

static bool is_even(void* data, actorrt_value* value) {
    (void)data;
    return int_of(value) % 2 == 0;
}

static void send_int(actorrt_actor* actor, int64_t number) {
    actorrt_value* value = integer(number);
    CHECK_OK(actorrt_ref_send(actor, WAIT, value));
    actorrt_release(value);
}

static void receive_evens(void* drops, void* actor_context) {
    (void)actor_context;
    actorrt_value* value = NULL;
    actorrt_future* later = NULL;
    CHECK_OK(actorrt_call_receive(is_even, drops, bump, ACTORRT_FOREVER, &value));
    CHECK_STATUS(actorrt_call_receive(is_even, drops, bump, MILLISECOND, &value), ACTORRT_TIMEOUT);
    CHECK_EQ(int_of(value), 2);
    CHECK_EQ(load(drops), 2);
    actorrt_release(value);
    CHECK_OK(actorrt_call_receive_async(NULL, drops, bump, 0, &later));
    CHECK_EQ(take_int(later), 1);
    CHECK_OK(actorrt_call_receive_async(is_even, drops, bump, ACTORRT_FOREVER, &later));
    CHECK_OK(actorrt_call_return_future(later));
    actorrt_release(later);
}

TEST(receive_selects_and_drops_each_predicate_once) {
    actorrt_actor* actor = spawn(0);
    int drops = 0;
    actorrt_future* call = ask(actor, receive_evens, &drops);
    send_int(actor, 1);
    send_int(actor, 2);
    CHECK_OK(actorrt_actor_wait_till_caught_up(actor));
    send_int(actor, 4);
    CHECK_EQ(take_int(call), 4);
    finish(actor);
    CHECK_EQ(load(&drops), 4);
}

static void count_unread(void* count, actorrt_log_level level, const char* line) {
    (void)level;
    CHECK(strstr(line, "nobody read") != NULL);
    bump(count);
}

static actorrt_future* failed_with_original(const char* type_name) {
    channel made = open_channel();
    actorrt_value* original = NULL;
    actorrt_error* error = NULL;
    CHECK_OK(actorrt_value_create_opaque(type_name, NULL, NULL, &original));
    CHECK_OK(actorrt_error_create(ACTORRT_FAILED, "Oops", "it broke", original, &error));
    CHECK_OK(actorrt_promise_set_error(made.promise, error, NULL));
    actorrt_release(error);
    actorrt_release(original);
    actorrt_release(made.promise);
    return made.future;
}

TEST(a_host_reports_its_own_unread_failures_or_all_and_each_once) {
    int lines = 0;
    actorrt_log_set_handler(count_unread, &lines, NULL);
    actorrt_future* unread = failed_with_original("ours");
    actorrt_future* read = failed_with_original("ours");
    actorrt_future* foreign = failed_with_original("theirs");
    actorrt_value* value = NULL;
    CHECK_STATUS(actorrt_future_get(read, 0, &value), ACTORRT_FAILED);

    CHECK_OK(actorrt_report_unread("ours"));
    CHECK_EQ(load(&lines), 1);
    CHECK_OK(actorrt_report_unread("ours"));
    actorrt_release(unread);
    actorrt_release(read);
    CHECK_EQ(load(&lines), 1);
    channel dropped = open_channel();
    actorrt_release(dropped.promise);
    CHECK_OK(actorrt_report_unread(NULL));
    CHECK_EQ(load(&lines), 3);
    actorrt_release(foreign);
    actorrt_release(dropped.future);
    CHECK_EQ(load(&lines), 3);
    actorrt_log_set_handler(NULL, NULL, NULL);
}
