// A scheduler whose batches hold a lock that works as Python's GIL does.
#include "support.h"

#include <pthread.h>

/// How long a thread waits for the lock before it asks the holder to drop it.
#define SWITCH_INTERVAL (5 * MILLISECOND)

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    bool is_held;
    int requests;
    int holds;
} lock = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false, 0, 0};

static int batches;

static void take_lock(void* context) {
    (void)context;
    int requests = 0;
    pthread_mutex_lock(&lock.mutex);
    while (lock.is_held) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        const int64_t nanoseconds = deadline.tv_nsec + SWITCH_INTERVAL;
        deadline.tv_sec += nanoseconds / (1000 * MILLISECOND);
        deadline.tv_nsec = nanoseconds % (1000 * MILLISECOND);
        if (pthread_cond_timedwait(&lock.changed, &lock.mutex, &deadline) != 0) {
            ++requests;
            bump(&lock.requests);
        }
    }
    __atomic_sub_fetch(&lock.requests, requests, __ATOMIC_SEQ_CST);
    lock.is_held = true;
    bump(&lock.holds);
    pthread_mutex_unlock(&lock.mutex);
}

static void drop_lock(void* context) {
    (void)context;
    pthread_mutex_lock(&lock.mutex);
    CHECK(lock.is_held);
    lock.is_held = false;
    pthread_cond_broadcast(&lock.changed);
    pthread_mutex_unlock(&lock.mutex);
}

/// One instruction of the interpreter.
static void step(void) {
    if (load(&lock.requests) == 0)
        return;
    const int holds = load(&lock.holds);
    drop_lock(NULL);
    while (load(&lock.holds) == holds)
        sched_yield();
    take_lock(NULL);
}

static void begin_batch(void* context) {
    take_lock(context);
    bump(&batches);
}

/// They share a scheduler with one thread.
static actorrt_actor *first, *second;

static void set_up(void) {
    actorrt_scheduler_options scheduler;
    CHECK_OK(actorrt_scheduler_options_init(&scheduler, sizeof scheduler));
    CHECK(!scheduler.batch_holds_lock);
    scheduler.threads = 1;
    scheduler.batch_holds_lock = true;
    scheduler.batch_begin = begin_batch;
    scheduler.block_end = take_lock;
    scheduler.batch_end = scheduler.block_begin = drop_lock;
    actorrt_actor_options options = actor_options();
    CHECK_OK(actorrt_scheduler_create(&scheduler, NULL, NULL, &options.executor));
    first = spawn_with(&options, NULL, NULL);
    second = spawn_with(&options, NULL, NULL);
    actorrt_release(options.executor);
}

static void tear_down(void) {
    finish(first);
    finish(second);
}

static void flood(void* until, void* actor_context) {
    (void)actor_context;
    CHECK_EQ(load(&batches), 1);
    if (check_now() < *(int64_t*)until)
        post(first, flood, until);
}

TEST(a_batch_lasts_until_work_runs_out) {
    set_up();
    // Some fifty slices, each of which would otherwise end a batch.
    int64_t until = check_now() + 20 * MILLISECOND;
    post(first, flood, &until);
    CHECK_EVENTUALLY(event_count(first) == 0);
    tear_down();
}

static void open_gate(void* gate, void* actor_context) {
    (void)actor_context;
    bump(gate);
}

static void sleep_without_the_lock(void* gate, void* actor_context) {
    drop_lock(NULL);
    wait_at_gate(gate, actor_context);
    take_lock(NULL);
}

static void spin_with_the_lock(void* gate, void* actor_context) {
    (void)actor_context;
    bump(gate);
    while (load(gate) != 2)
        step();
}

/// How long `second` waits while `first` is in `call`.
static int64_t wait_behind(actorrt_run call) {
    set_up();
    int gate = 0;
    const int64_t start = check_now();
    post(first, call, &gate);
    CHECK_EVENTUALLY(load(&gate) == 1);
    post(second, open_gate, &gate);
    CHECK_EVENTUALLY(load(&gate) == 2);
    const int64_t waited = check_now() - start;
    tear_down();
    return waited;
}

TEST(a_worker_that_sleeps_without_the_lock_gets_a_stand_in) {
    wait_behind(sleep_without_the_lock);
}

TEST(a_worker_that_computes_gets_a_stand_in_only_when_it_overruns) {
    CHECK_GE(wait_behind(spin_with_the_lock), 100 * MILLISECOND);
}
