// The test harness, for C99 and C++. Include it first: it also provides main.
//
// `<program> <case>` runs one TEST, and fails unless the case gives back every handle that it made.
// A failed check ends the process at once, from any thread.
#ifndef ACTORRT_TESTS_CHECK_H
#define ACTORRT_TESTS_CHECK_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <actorrt.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __cplusplus
#include <string>
#define CHECK_C_STRING(text) std::string(text).c_str()
#else
#define CHECK_C_STRING(text) (text)
#endif

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define CHECK_IS_SANITIZED true
#else
#define CHECK_IS_SANITIZED false
#endif

#ifdef __SANITIZE_THREAD__
#define CHECK_IS_UNDER_TSAN true
#else
#define CHECK_IS_UNDER_TSAN false
#endif

/// A count that is only there to be large. ThreadSanitizer, being so much slower, gets a tenth.
#define MANY(count) ((count) / (CHECK_IS_UNDER_TSAN ? 10 : 1))

#define MILLISECOND INT64_C(1000000)
#define HOUR (3600000 * MILLISECOND)

/// How long a test waits for what should come at once. It is half of CTest's limit.
#define CHECK_PATIENCE (30000 * MILLISECOND)

/// Begin a line with it, or CMake will not find the case.
#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void) {                               \
        check_register(#name, name);                                                               \
    }                                                                                              \
    static void name(void)

#define FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : FAIL("%s is false", #__VA_ARGS__))

/// For integers and enums.
#define CHECK_EQ(actual, expected) CHECK_COMPARE(actual, ==, expected)
#define CHECK_LE(actual, most) CHECK_COMPARE(actual, <=, most)
#define CHECK_GE(actual, least) CHECK_COMPARE(actual, >=, least)
#define CHECK_COMPARE(left, op, right)                                                             \
    do {                                                                                           \
        const intmax_t check_left = (left), check_right = (right);                                 \
        if (!(check_left op check_right))                                                          \
            FAIL("%s %s %s is false: %jd and %jd", #left, #op, #right, check_left, check_right);   \
    } while (0)

#define CHECK_TEXT(actual, expected)                                                               \
    check_text(__FILE__, __LINE__, CHECK_C_STRING(actual), CHECK_C_STRING(expected), true)
#define CHECK_CONTAINS(actual, part)                                                               \
    check_text(__FILE__, __LINE__, CHECK_C_STRING(actual), CHECK_C_STRING(part), false)

/// For an actorrt_status or an actorrt::Status.
#define CHECK_STATUS(call, expected)                                                               \
    check_status(__FILE__, __LINE__, #call, (actorrt_status)(call), (actorrt_status)(expected))
#define CHECK_OK(call) CHECK_STATUS(call, ACTORRT_OK)

/// Polls a condition, sleeping in between.
#define CHECK_EVENTUALLY(...)                                                                      \
    for (const int64_t check_deadline = check_now() + CHECK_PATIENCE; !(__VA_ARGS__);              \
         check_sleep(MILLISECOND / 5))                                                             \
    check_now() < check_deadline ? (void)0 : FAIL("%s never came true", #__VA_ARGS__)

static struct {
    struct {
        const char* name;
        void (*run)(void);
    } cases[128];
    size_t count;
    bool allows_leaks;
    /// Called while the handles are awaited, for those that only this thread can give back.
    void (*tidy_up)(void);
} check_suite;

/// For a case that ends with actors at work on purpose.
static inline void check_allow_leaks(void) {
    check_suite.allows_leaks = true;
}

/// For a case that cannot run in this build. CTest lists it as skipped.
static inline void check_skip_if(bool is_impossible, const char* reason) {
    if (is_impossible) {
        fprintf(stderr, "skipped: %s\n", reason);
        _Exit(77);
    }
}

/// Nanoseconds on the library's clock.
static inline int64_t check_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * (1000 * MILLISECOND) + now.tv_nsec;
}

static inline void check_sleep(int64_t nanoseconds) {
    struct timespec left = {nanoseconds / (1000 * MILLISECOND), nanoseconds % (1000 * MILLISECOND)};
    while (nanosleep(&left, &left) != 0) {
    }
}

__attribute__((cold, noreturn, format(printf, 3, 4))) static inline void
check_fail(const char* file, int line, const char* format, ...) {
    va_list values;
    va_start(values, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    _Exit(EXIT_FAILURE);
}

static inline void check_text(const char* file, int line, const char* actual, const char* expected,
                              bool is_whole) {
    if (is_whole ? strcmp(actual, expected) != 0 : !strstr(actual, expected))
        check_fail(file, line, "\"%s\" %s \"%s\"", actual, is_whole ? "is not" : "lacks", expected);
}

static inline void check_status(const char* file, int line, const char* call, actorrt_status actual,
                                actorrt_status expected) {
    if (actual != expected) {
        check_fail(file, line, "%s gave %s, not %s (last error: %s)", call,
                   actorrt_status_name(actual), actorrt_status_name(expected),
                   actorrt_last_error());
    }
}

static inline void check_register(const char* name, void (*run)(void)) {
    CHECK(check_suite.count < sizeof check_suite.cases / sizeof *check_suite.cases);
    check_suite.cases[check_suite.count].name = name;
    check_suite.cases[check_suite.count++].run = run;
}

static inline bool check_has_handles(size_t count) {
    if (actorrt_live_handles() != count && check_suite.tidy_up)
        check_suite.tidy_up();
    return actorrt_live_handles() == count;
}

// NOLINTNEXTLINE(misc-definitions-in-headers): each program is one file.
int main(int argc, char** argv) {
    for (size_t i = 0; argc == 2 && i < check_suite.count; ++i) {
        if (strcmp(argv[1], check_suite.cases[i].name) == 0) {
            const size_t handles_at_start = actorrt_live_handles();
            check_suite.cases[i].run();
            if (!check_suite.allows_leaks)
                CHECK_EVENTUALLY(check_has_handles(handles_at_start));
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "usage: %s <case>, which is one of:\n", argv[0]);
    for (size_t i = 0; i < check_suite.count; ++i)
        fprintf(stderr, "  %s\n", check_suite.cases[i].name);
    return EXIT_FAILURE;
}

#endif
