// Statuses, the last error and the version.
#include "support.h"

#include <pthread.h>

TEST(statuses_keep_their_numbers_and_names) {
    static const char* const names[] = {
        "Ok",        "InvalidArgument", "Timeout",          "Closed",      "Full",
        "Cancelled", "Deadlock",        "NotFound",         "Exhausted",   "Interrupted",
        "Inherited", "Internal",        "ConnectionFailed", "AccessDenied"};
    for (size_t i = 0; i < sizeof names / sizeof *names; ++i)
        CHECK_TEXT(actorrt_status_name((actorrt_status)i), names[i]);
    CHECK_TEXT(actorrt_status_name((actorrt_status)1000), "Unknown");
    CHECK_TEXT(actorrt_status_name((actorrt_status)-1), "Unknown");
}

TEST(the_library_has_the_version_of_its_header) {
    CHECK_EQ(actorrt_abi_version(), ACTORRT_ABI_VERSION);
}

static void* fail_differently(void* unused) {
    CHECK_TEXT(actorrt_last_error(), "");
    CHECK_STATUS(actorrt_timer_cancel(NULL, NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_CONTAINS(actorrt_last_error(), "`timer`");
    return unused;
}

TEST(the_last_error_is_the_threads_own_and_outlasts_successes) {
    CHECK_STATUS(actorrt_actor_start(NULL), ACTORRT_INVALID_ARGUMENT);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, fail_differently, NULL), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    finish(spawn(0));
    CHECK_CONTAINS(actorrt_last_error(), "`actor`");
}

TEST(a_long_error_is_cut_between_characters) {
    static const char euro[] = "\xe2\x82\xac";
    for (size_t padding = 0; padding < 3; ++padding) {
        char name[3003] = "xx";
        for (size_t i = 0; i < 1000; ++i)
            memcpy(name + padding + 3 * i, euro, sizeof euro);
        actorrt_actor_options options = actor_options();
        options.name = name;
        actorrt_actor* actor = spawn_with(&options, NULL, NULL);
        CHECK_STATUS(actorrt_actor_start(actor), ACTORRT_INVALID_ARGUMENT);
        const size_t length = strlen(actorrt_last_error());
        CHECK(length >= 2045 && length <= 2047);
        CHECK_TEXT(actorrt_last_error() + length - 3, euro);
        actorrt_release(actor);
    }
}

static void fail_in_drop(void* unused) {
    (void)unused;
    CHECK_STATUS(actorrt_timer_cancel(NULL, NULL), ACTORRT_INVALID_ARGUMENT);
}

TEST(a_failure_in_a_drop_function_does_not_hide_the_cause) {
    CHECK_STATUS(
        actorrt_actor_enqueue(NULL, ACTORRT_DELIVER_WAIT, must_not_run, NULL, fail_in_drop),
        ACTORRT_INVALID_ARGUMENT);
    CHECK_CONTAINS(actorrt_last_error(), "`actor`");
}
