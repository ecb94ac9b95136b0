// What the C tests share. C99 has no atomics, so the counts use the compiler's.
#ifndef ACTORRT_TESTS_C_SUPPORT_H
#define ACTORRT_TESTS_C_SUPPORT_H

#include "check.h"

/// Adds one to an int. It can serve as a drop function or a hook.
static inline void bump(void* count) {
    __atomic_add_fetch((int*)count, 1, __ATOMIC_SEQ_CST);
}

static inline int load(const int* count) {
    return __atomic_load_n(count, __ATOMIC_SEQ_CST);
}

/// The data of a message or a context that counts what happens to it.
typedef struct {
    int runs;
    int drops;
} probe;

static inline void probe_run(void* data, void* actor_context) {
    probe* self = data;
    (void)actor_context;
    CHECK_EQ(load(&self->drops), 0);
    bump(&self->runs);
}

static inline void probe_drop(void* data) {
    bump(&((probe*)data)->drops);
}

static inline void do_nothing(void* data, void* actor_context) {
    (void)data, (void)actor_context;
}

static inline void must_not_run(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    FAIL("a call ran that must not");
}

static inline actorrt_actor_options actor_options(void) {
    actorrt_actor_options options;
    CHECK_OK(actorrt_actor_options_init(&options, sizeof options));
    return options;
}

static inline actorrt_actor* spawn_with(const actorrt_actor_options* options, void* context,
                                        actorrt_callback drop) {
    actorrt_actor* actor = NULL;
    CHECK_OK(actorrt_actor_create(options, context, drop, &actor));
    CHECK_OK(actorrt_actor_start(actor));
    return actor;
}

/// A capacity of 0 is no bound.
static inline actorrt_actor* spawn(size_t capacity) {
    actorrt_actor_options options = actor_options();
    options.capacity = capacity;
    return spawn_with(&options, NULL, NULL);
}

static inline void post(actorrt_actor* actor, actorrt_run run, void* data) {
    CHECK_OK(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_WAIT, run, data, NULL));
}

/// Waits for the actor's messages, and releases it.
static inline void finish(actorrt_actor* actor) {
    CHECK_OK(actorrt_actor_wait_till_caught_up(actor));
    actorrt_release(actor);
}

static inline size_t event_count(actorrt_actor* actor) {
    size_t count = 0;
    CHECK_OK(actorrt_actor_event_count(actor, &count));
    return count;
}

static inline void wait_at_gate(void* gate, void* actor_context) {
    (void)actor_context;
    bump(gate);
    CHECK_EVENTUALLY(load(gate) == 2);
}

/// Returns once the actor is in a message, which lasts until `*gate`, at first 0, is bumped.
static inline void hold(actorrt_actor* actor, int* gate) {
    post(actor, wait_at_gate, gate);
    CHECK_EVENTUALLY(load(gate) == 1);
}

#endif
