// Checks that a call is refused with its cause, and has no other effect. The file that uses it
// declares `out`, a struct of every output that the calls are given.
#ifndef ACTORRT_TESTS_REFUSALS_H
#define ACTORRT_TESTS_REFUSALS_H

#include "support.h"

enum { UNTOUCHED = 0xa5 };

static int contexts_given;
static probe contexts;

/// A context, to be followed by `probe_drop` as its drop function.
static inline void* context(void) {
    ++contexts_given;
    return &contexts;
}

static void before_refusal(void* outputs, size_t size) {
    memset(outputs, UNTOUCHED, size);
    // Leaves an error that can be recognised, so that an old one cannot pass.
    (void)actorrt_registry_remove("stale");
}

static bool is_without_effect(const void* outputs, size_t size) {
    for (size_t i = 0; i < size; ++i) {
        if (((const unsigned char*)outputs)[i] != UNTOUCHED)
            return false;
    }
    return load(&contexts.drops) == contexts_given && load(&contexts.runs) == 0;
}

#define CHECK_FAILS(status, cause, call)                                                           \
    do {                                                                                           \
        before_refusal(&out, sizeof out);                                                          \
        CHECK_STATUS(call, status);                                                                \
        CHECK(!strstr(actorrt_last_error(), "stale"));                                             \
        CHECK_CONTAINS(actorrt_last_error(), cause);                                               \
        CHECK(is_without_effect(&out, sizeof out));                                                \
    } while (0)
#define CHECK_REFUSED(cause, call) CHECK_FAILS(ACTORRT_INVALID_ARGUMENT, cause, call)

#endif
