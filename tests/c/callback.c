// Calls that an actor takes even while it is blocked on their caller, and what a binding says of a
// failure.
#include "futures.h"
#include "loop.h"
#include "support.h"

/// An owner, and another actor that calls it back.
typedef struct {
    actorrt_actor* owner;
    actorrt_actor* other;
    pthread_t owners_thread;
    /// Whether the owner begins to wait only once the callback is queued.
    bool waits_late;
    int answers;
} pair;

static void answer_as_owner(void* data, void* actor_context) {
    pair* both = data;
    (void)actor_context;
    CHECK(actorrt_actor_current() == both->owner);
    CHECK(pthread_equal(pthread_self(), both->owners_thread));
    actorrt_value* value = integer(7);
    CHECK_OK(actorrt_call_return(value));
    actorrt_release(value);
}

static actorrt_future* call_back(actorrt_actor* actor, actorrt_run run, void* data) {
    actorrt_future* future = NULL;
    CHECK_OK(actorrt_actor_call_back(actor, run, data, NULL, &future));
    return future;
}

static void call_owner_back(void* data, void* actor_context) {
    pair* both = data;
    (void)actor_context;
    CHECK_EQ(take_int(call_back(both->owner, answer_as_owner, both)), 7);
    bump(&both->answers);
}

static void wait_for_other(void* data, void* actor_context) {
    pair* both = data;
    (void)actor_context;
    both->owners_thread = pthread_self();
    actorrt_future* answer = ask(both->other, call_owner_back, both);
    if (both->waits_late)
        CHECK_EVENTUALLY(event_count(both->owner) >= 2);
    CHECK_OK(take_status(answer));
}

TEST(it_runs_inside_the_wait_of_an_owner_that_is_blocked_on_the_caller) {
    enum { ROUNDS = 200 };
    pair both = {.owner = spawn(0), .other = spawn(0)};
    for (int round = 0; round < ROUNDS; ++round) {
        both.waits_late = round % 2 == 1;
        CHECK_OK(take_status(ask(both.owner, wait_for_other, &both)));
        CHECK_OK(actorrt_actor_wait_till_caught_up(both.owner));
    }
    CHECK_EQ(load(&both.answers), ROUNDS);
    finish(both.owner);
    finish(both.other);
}

static void wait_in_stop_hook(void* both) {
    wait_for_other(both, NULL);
}

TEST(a_stop_hook_takes_one_but_an_actor_that_has_exited_does_not) {
    actorrt_actor_options options = actor_options();
    options.on_stop = wait_in_stop_hook;
    pair both = {.other = spawn(0)};
    both.owner = spawn_with(&options, &both, NULL);
    actorrt_future* future = NULL;
    CHECK_OK(actorrt_ref_stop(both.owner, &future));
    CHECK_OK(take_status(future));
    CHECK_EQ(load(&both.answers), 1);

    int drops = 0;
    CHECK_STATUS(actorrt_actor_call_back(both.owner, must_not_run, &drops, bump, &future),
                 ACTORRT_CLOSED);
    CHECK_EQ(load(&drops), 1);
    actorrt_release(both.owner);
    finish(both.other);
}

TEST(it_waits_its_turn_in_a_busy_owner_and_needs_no_room) {
    actorrt_actor* owner = spawn(1);
    int gate = 0;
    probe earlier = {0, 0}, callback = {0, 0};
    hold(owner, &gate);
    post(owner, probe_run, &earlier);
    actorrt_future* answer = call_back(owner, probe_run, &callback);
    CHECK(!is_ready(answer));
    bump(&gate);
    CHECK_OK(take_status(answer));
    CHECK_EQ(load(&earlier.runs) + load(&callback.runs), 2);
    finish(owner);
}

TEST(it_runs_at_once_on_the_only_thread_that_could_run_it) {
    const loop host = open_loop();
    pair both = {.owner = spawn_hosted(host, NULL), .owners_thread = pthread_self()};
    actorrt_future* answer = call_back(both.owner, answer_as_owner, &both);
    CHECK(is_ready(answer));
    CHECK_EQ(take_int(answer), 7);
    actorrt_release(both.owner);
    close_loop(host);
}

static void return_future(void* future, void* actor_context) {
    (void)actor_context;
    CHECK_OK(actorrt_call_return_future(future));
}

TEST(a_late_refusal_does_the_actor_no_harm) {
    actorrt_actor_options options = actor_options();
    options.on_error = ACTORRT_ON_ERROR_STOP;
    actorrt_actor* actor = spawn_with(&options, NULL, NULL);
    const channel late = open_channel();
    actorrt_future* answer = ask(actor, return_future, late.future);
    CHECK_OK(actorrt_actor_wait_till_caught_up(actor));
    actorrt_error* error = make_error();
    CHECK_OK(actorrt_promise_refuse(late.promise, error));
    CHECK_STATUS(take_status(answer), ACTORRT_FAILED);
    CHECK_OK(take_status(ask(actor, do_nothing, NULL)));
    actorrt_release(error);
    actorrt_release(late.promise);
    actorrt_release(late.future);
    finish(actor);
}
