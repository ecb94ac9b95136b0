// The functions for bindings refuse a bad argument as all others do, and a call from the wrong
// thread too.
#include "futures.h"
#include "loop.h"
#include "refusals.h"
#include "support.h"

static struct {
    actorrt_executor* executor;
    actorrt_value* value;
    int descriptor;
    bool flag;
} out;

static void must_not_call(void* data) {
    must_not_run(data, NULL);
}

static void must_not_continue(void* data, actorrt_value* value, actorrt_error* error) {
    (void)value, (void)error;
    must_not_run(data, NULL);
}

static void check_is_not_hosted(void* wrong, const char* cause) {
    CHECK_REFUSED(cause, actorrt_hosted_run(wrong));
    CHECK_REFUSED(cause, actorrt_hosted_set_busy(wrong, true));
    CHECK_REFUSED(cause, actorrt_hosted_close(wrong));
}

static actorrt_status try_create(void* fallback) {
    return actorrt_hosted_create(fallback, &out.executor, &out.descriptor);
}

static void run_again(void* executor, void* actor_context) {
    (void)actor_context;
    CHECK_REFUSED("running already", actorrt_hosted_run(executor));
}

TEST(a_hosted_executor_refuses_bad_arguments) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    actorrt_scheduler_options options;
    CHECK_OK(actorrt_scheduler_options_init(&options, sizeof options));
    options.dedicated = true;
    actorrt_executor* dedicated = NULL;
    CHECK_OK(actorrt_scheduler_create(&options, NULL, NULL, &dedicated));

    CHECK_REFUSED("`executor`", actorrt_hosted_create(NULL, NULL, &out.descriptor));
    CHECK_REFUSED("`descriptor`", actorrt_hosted_create(NULL, &out.executor, NULL));
    CHECK_REFUSED("`fallback`", try_create(actor));
    CHECK_REFUSED("one thread", try_create(dedicated));
    CHECK_REFUSED("one thread", try_create(host.executor));
    check_is_not_hosted(NULL, "`executor`");
    check_is_not_hosted(actor, "`executor`");
    check_is_not_hosted(dedicated, "not hosted");
    post(actor, run_again, host.executor);
    drain(host);
    actorrt_release(dedicated);
    actorrt_release(actor);
    close_loop(host);
}

static void check_is_not_ours(void* actor, const char* cause) {
    CHECK_REFUSED(cause, actorrt_actor_run_here(actor, must_not_call, NULL));
    CHECK_REFUSED(cause, actorrt_actor_pause_mailbox(actor));
}

static void* try_before_the_start(void* actor) {
    check_is_not_ours(actor, "not been started");
    return NULL;
}

static void* try_from_another_thread(void* actor) {
    check_is_not_ours(actor, "another thread");
    return NULL;
}

TEST(direct_calls_and_pauses_need_the_actors_own_thread) {
    loop host;
    CHECK_OK(actorrt_hosted_create(NULL, &host.executor, &host.descriptor));
    actorrt_actor* plain = spawn(0);
    void* const wrong[] = {NULL, host.executor, plain};
    const char* const causes[] = {"`actor`", "`actor`", "not on a hosted executor"};
    for (int i = 0; i < 3; ++i) {
        check_is_not_ours(wrong[i], causes[i]);
        CHECK_REFUSED(causes[i], actorrt_actor_resume_mailbox(wrong[i]));
    }

    actorrt_actor_options options = actor_options();
    options.executor = host.executor;
    actorrt_actor* actor = NULL;
    CHECK_OK(actorrt_actor_create(&options, NULL, NULL, &actor));
    CHECK_REFUSED("`callback`", actorrt_actor_run_here(actor, NULL, NULL));
    CHECK_REFUSED("not been started", actorrt_actor_pause_mailbox(actor));
    join_thread(start_thread(try_before_the_start, actor));
    CHECK_OK(actorrt_actor_start(actor));
    check_is_not_ours(actor, "no thread has run");
    CHECK_OK(actorrt_hosted_run(host.executor));
    join_thread(start_thread(try_from_another_thread, actor));
    actorrt_release(plain);
    actorrt_release(actor);
    close_loop(host);
}

static actorrt_status try_then_on(void* future, void* executor, void* promise) {
    return actorrt_future_then_on(future, executor, promise, must_not_continue, context(),
                                  probe_drop);
}

static void defer_exit_wrongly(void* wrong, void* actor_context) {
    (void)actor_context;
    CHECK_REFUSED("`future`", actorrt_call_defer_exit(wrong));
}

TEST(the_functions_of_futures_refuse_bad_arguments) {
    const channel good = open_channel();
    actorrt_actor* actor = spawn(0);
    void* const wrong[] = {NULL, actor};
    for (int i = 0; i < 2; ++i) {
        CHECK_REFUSED("`future`", try_then_on(wrong[i], NULL, NULL));
        CHECK_REFUSED("`future`", actorrt_future_withdraw(wrong[i]));
        CHECK_REFUSED("`promise`", actorrt_promise_depend_on(wrong[i], good.future));
        CHECK_REFUSED("`needed`", actorrt_promise_depend_on(good.promise, wrong[i]));
        CHECK_OK(take_status(ask(actor, defer_exit_wrongly, wrong[i])));
    }
    CHECK_REFUSED("`executor`", try_then_on(good.future, actor, NULL));
    CHECK_REFUSED("`promise`", try_then_on(good.future, NULL, actor));
    CHECK_REFUSED("`continuation`",
                  actorrt_future_then_on(good.future, NULL, NULL, NULL, context(), probe_drop));
    CHECK_REFUSED("not running an actor's call", actorrt_call_defer_exit(good.future));

    CHECK_OK(actorrt_future_cancel(good.future, NULL));
    CHECK_FAILS(ACTORRT_CANCELLED, "cancelled", try_then_on(good.future, NULL, good.promise));
    actorrt_release(good.future);
    actorrt_release(good.promise);
    finish(actor);
}

TEST(the_collectors_functions_refuse_bad_arguments) {
    actorrt_actor* actor = spawn(0);
    actorrt_value* value = integer(1);
    CHECK_REFUSED("`handle`", actorrt_handle_is_unique(NULL, &out.flag));
    CHECK_REFUSED("`unique`", actorrt_handle_is_unique(actor, NULL));
    CHECK_REFUSED("`target`", actorrt_ref_actors(NULL, &out.value));
    CHECK_REFUSED("`target`", actorrt_ref_actors(value, &out.value));
    CHECK_REFUSED("`actors`", actorrt_ref_actors(actor, NULL));
    actorrt_release(value);
    finish(actor);
}
