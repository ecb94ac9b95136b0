// An event loop of the test's own, which runs a hosted executor.
#ifndef ACTORRT_TESTS_C_LOOP_H
#define ACTORRT_TESTS_C_LOOP_H

#include "support.h"

#include <poll.h>
#include <pthread.h>

typedef struct {
    actorrt_executor* executor;
    int descriptor;
} loop;

/// It belongs to the calling thread.
static inline loop open_loop(void) {
    loop made = {NULL, -1};
    CHECK_OK(actorrt_hosted_create(NULL, &made.executor, &made.descriptor));
    CHECK_OK(actorrt_hosted_run(made.executor));
    return made;
}

static inline void close_loop(loop host) {
    CHECK_OK(actorrt_hosted_close(host.executor));
    actorrt_release(host.executor);
}

static inline bool is_readable_within(loop host, int64_t timeout_ns) {
    struct pollfd watched = {host.descriptor, POLLIN, 0};
    const int count = poll(&watched, 1, (int)(timeout_ns / MILLISECOND));
    CHECK_GE(count, 0);
    return count == 1;
}

/// Waits for work, and runs until there is none.
static inline void drain(loop host) {
    CHECK(is_readable_within(host, CHECK_PATIENCE));
    while (is_readable_within(host, 0))
        CHECK_OK(actorrt_hosted_run(host.executor));
}

/// Its stop hook bumps `*stops`, unless that is NULL.
static inline actorrt_actor* spawn_hosted(loop host, int* stops) {
    actorrt_actor_options options = actor_options();
    options.executor = host.executor;
    options.on_stop = stops ? bump : NULL;
    return spawn_with(&options, stops, NULL);
}

static inline pthread_t start_thread(void* (*body)(void*), void* data) {
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, body, data), 0);
    return thread;
}

static inline void join_thread(pthread_t thread) {
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

#endif
