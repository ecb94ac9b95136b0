// Values, futures and promises, for the C tests that need them.
#ifndef ACTORRT_TESTS_C_FUTURES_H
#define ACTORRT_TESTS_C_FUTURES_H

#include "support.h"

static inline actorrt_value* integer(int64_t number) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_value_create_int(number, &value));
    return value;
}

static inline int64_t int_of(actorrt_value* value) {
    int64_t number = 0;
    CHECK_OK(actorrt_value_get_int(value, &number));
    return number;
}

/// Waits for the future's integer, and releases the future.
static inline int64_t take_int(actorrt_future* future) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_future_get(future, CHECK_PATIENCE, &value));
    const int64_t number = int_of(value);
    actorrt_release(value);
    actorrt_release(future);
    return number;
}

/// Waits for the future's status, and releases the future.
static inline actorrt_status take_status(actorrt_future* future) {
    actorrt_value* value = NULL;
    CHECK_OK(actorrt_future_wait(future, CHECK_PATIENCE));
    const actorrt_status status = actorrt_future_get(future, 0, &value);
    actorrt_release(value);
    actorrt_release(future);
    return status;
}

static inline bool is_ready(actorrt_future* future) {
    bool ready = false;
    CHECK_OK(actorrt_future_is_ready(future, &ready));
    return ready;
}

static inline actorrt_error* make_error(void) {
    actorrt_error* error = NULL;
    CHECK_OK(actorrt_error_create(ACTORRT_FAILED, "KeyError", "no milk", NULL, &error));
    return error;
}

static inline actorrt_status status_of(actorrt_error* error) {
    actorrt_status status = ACTORRT_OK;
    if (error)
        CHECK_OK(actorrt_error_describe(error, &status, NULL, NULL, NULL));
    return status;
}

typedef struct {
    actorrt_promise* promise;
    actorrt_future* future;
} channel;

static inline channel open_channel(void) {
    channel made = {NULL, NULL};
    CHECK_OK(actorrt_promise_create(&made.promise, &made.future));
    return made;
}

/// Answers the promise, and releases it. Returns whether the answer was accepted.
static inline bool fulfil(actorrt_promise* promise, int64_t number) {
    actorrt_value* value = integer(number);
    bool accepted = false;
    CHECK_OK(actorrt_promise_set_value(promise, value, &accepted));
    actorrt_release(value);
    actorrt_release(promise);
    return accepted;
}

static inline actorrt_future* ask(actorrt_actor* actor, actorrt_run run, void* data) {
    actorrt_future* future = NULL;
    CHECK_OK(actorrt_actor_ask(actor, run, data, NULL, &future));
    return future;
}

/// As an interrupt poll, it shows that its thread is blocked.
static inline bool note_blocked(void* polls) {
    bump(polls);
    return false;
}

#endif
