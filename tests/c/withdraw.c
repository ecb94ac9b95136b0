// Giving up a wait without losing the signal or the value that it took.
#include "futures.h"
#include "loop.h"
#include "support.h"

static actorrt_condition* make_condition(void) {
    actorrt_condition* condition = NULL;
    CHECK_OK(actorrt_condition_create(&condition));
    return condition;
}

static actorrt_future* join_line(actorrt_condition* condition) {
    actorrt_future* future = NULL;
    CHECK_OK(actorrt_condition_wait(condition, ACTORRT_FOREVER, &future));
    return future;
}

static void signal_one(actorrt_condition* condition) {
    bool woke = false;
    CHECK_OK(actorrt_condition_signal(condition, &woke));
    CHECK(woke);
}

/// Whether the waiter has been signalled by now. It is released.
static bool was_signalled(actorrt_future* waiter) {
    CHECK_OK(actorrt_future_cancel(waiter, NULL));
    return take_status(waiter) == ACTORRT_OK;
}

static bool cancel(actorrt_future* future) {
    bool prevented = false;
    CHECK_OK(actorrt_future_cancel(future, &prevented));
    return prevented;
}

static void release_channel(channel both) {
    actorrt_release(both.future);
    actorrt_release(both.promise);
}

TEST(a_pending_future_is_cancelled_and_a_plain_answer_stays) {
    const channel pending = open_channel(), answered = open_channel();
    CHECK(fulfil(answered.promise, 3));
    CHECK_OK(actorrt_future_withdraw(pending.future));
    CHECK_OK(actorrt_future_withdraw(answered.future));
    CHECK(!fulfil(pending.promise, 3));
    CHECK_STATUS(take_status(pending.future), ACTORRT_CANCELLED);
    CHECK_EQ(take_int(answered.future), 3);
}

TEST(a_signal_is_passed_on_once) {
    actorrt_condition* condition = make_condition();
    actorrt_future* first = join_line(condition);
    actorrt_future* second = join_line(condition);
    actorrt_future* third = join_line(condition);
    signal_one(condition);
    CHECK_OK(actorrt_future_withdraw(first));
    CHECK_OK(actorrt_future_withdraw(first));
    CHECK(is_ready(second));
    CHECK(!was_signalled(third));
    actorrt_release(condition);
    CHECK_OK(actorrt_future_withdraw(second));
    actorrt_release(first);
    actorrt_release(second);
}

TEST(a_broadcast_is_not_passed_on) {
    actorrt_condition* condition = make_condition();
    actorrt_future* early = join_line(condition);
    CHECK_OK(actorrt_condition_broadcast(condition, NULL));
    actorrt_future* late = join_line(condition);
    CHECK_OK(actorrt_future_withdraw(early));
    CHECK(!was_signalled(late));
    actorrt_release(early);
    actorrt_release(condition);
}

TEST(a_forwarded_signal_can_be_withdrawn) {
    actorrt_condition* condition = make_condition();
    actorrt_future* first = join_line(condition);
    actorrt_future* second = join_line(condition);
    const channel result = open_channel();
    CHECK_OK(actorrt_promise_set_future(result.promise, first));
    signal_one(condition);
    CHECK_OK(actorrt_future_withdraw(result.future));
    CHECK(was_signalled(second));
    release_channel(result);
    actorrt_release(first);
    actorrt_release(condition);
}

/// Whether a signal reaches the second in line, when the first is forwarded to this many futures
/// that were cancelled too early for that to reach it.
static bool passes_cancelled_readers(int readers) {
    actorrt_condition* condition = make_condition();
    actorrt_future* first = join_line(condition);
    actorrt_future* second = join_line(condition);
    for (int i = 0; i < readers; ++i) {
        const channel result = open_channel();
        CHECK(cancel(result.future));
        CHECK_OK(actorrt_promise_set_future(result.promise, first));
        release_channel(result);
    }
    signal_one(condition);
    actorrt_release(first);
    const bool has_passed = was_signalled(second);
    actorrt_release(condition);
    return has_passed;
}

TEST(a_signal_that_is_forwarded_to_a_cancelled_future_is_passed_on_unless_shared) {
    CHECK(passes_cancelled_readers(1));
    CHECK(!passes_cancelled_readers(2));
}

static void expect_cancelled(void* data, actorrt_value* value, actorrt_error* error) {
    (void)data, (void)value;
    CHECK_STATUS(status_of(error), ACTORRT_CANCELLED);
}

TEST(a_cancelled_continuation_passes_on_a_signal_that_the_cancel_missed) {
    const loop host = open_loop();
    actorrt_condition* condition = make_condition();
    actorrt_future* first = join_line(condition);
    actorrt_future* second = join_line(condition);
    const channel result = open_channel(), other = open_channel();
    // The later wait hides the earlier from the cancel, as if that had looked too soon.
    actorrt_future* const awaited[] = {first, other.future};
    for (int i = 0; i < 2; ++i) {
        CHECK_OK(actorrt_future_then_on(awaited[i], host.executor, result.promise, expect_cancelled,
                                        NULL, NULL));
    }
    signal_one(condition);
    CHECK(cancel(result.future));
    drain(host);
    CHECK(was_signalled(second));
    release_channel(result);
    release_channel(other);
    actorrt_release(first);
    actorrt_release(condition);
    close_loop(host);
}

enum { ROUNDS = MANY(20000) };

static struct {
    actorrt_future* future;
    int begun;
    int ended;
} race;

static void await_count(const int* count, int round) {
    while (load(count) != round)
        sched_yield();
}

static void* withdraw_each(void* data) {
    for (int round = 1; round <= ROUNDS; ++round) {
        await_count(&race.begun, round);
        CHECK_OK(actorrt_future_withdraw(race.future));
        bump(&race.ended);
    }
    return data;
}

/// Has the other thread withdraw `future` at about the time that this one goes on.
static void begin_round(actorrt_future* future, int round) {
    race.future = future;
    bump(&race.begun);
    for (int spin = 0; spin < round % 1000; ++spin)
        (void)load(&race.ended);
}

TEST(a_withdrawal_that_races_with_a_signal_never_loses_it) {
    actorrt_condition* condition = make_condition();
    const pthread_t withdrawer = start_thread(withdraw_each, NULL);
    for (int round = 1; round <= ROUNDS; ++round) {
        actorrt_future* first = join_line(condition);
        actorrt_future* second = join_line(condition);
        actorrt_future* third = join_line(condition);
        const channel inner = open_channel(), outer = open_channel();
        CHECK_OK(actorrt_promise_set_future(outer.promise, inner.future));
        begin_round(outer.future, round);
        CHECK_OK(actorrt_promise_set_future(inner.promise, first));
        signal_one(condition);
        await_count(&race.ended, round);
        CHECK(was_signalled(second));
        CHECK(!was_signalled(third));
        release_channel(inner);
        release_channel(outer);
        actorrt_release(first);
    }
    join_thread(withdrawer);
    actorrt_release(condition);
}

static void send_to_self(int64_t number) {
    actorrt_value* value = integer(number);
    CHECK_OK(actorrt_ref_send(actorrt_actor_current(), ACTORRT_DELIVER_TRY, value));
    actorrt_release(value);
}

static actorrt_future* receive_async(actorrt_predicate predicate) {
    actorrt_future* future = NULL;
    CHECK_OK(actorrt_call_receive_async(predicate, NULL, NULL, ACTORRT_FOREVER, &future));
    return future;
}

/// The oldest value, or 0 if there is none.
static int64_t receive_now(void) {
    actorrt_value* value = NULL;
    if (actorrt_call_receive(NULL, NULL, NULL, 0, &value) == ACTORRT_TIMEOUT)
        return 0;
    const int64_t number = int_of(value);
    actorrt_release(value);
    return number;
}

static bool is_even(void* data, actorrt_value* value) {
    (void)data;
    return int_of(value) % 2 == 0;
}

static void take_and_give_back(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    for (int number = 1; number <= 3; ++number)
        send_to_self(number);
    actorrt_future* taken = receive_async(is_even);
    CHECK(is_ready(taken));
    CHECK_OK(actorrt_future_withdraw(taken));
    actorrt_release(taken);
    for (int number = 1; number <= 3; ++number)
        CHECK_EQ(receive_now(), number);
    CHECK_EQ(receive_now(), 0);
}

TEST(a_value_returns_to_its_place_at_once) {
    actorrt_actor* actor = spawn(0);
    post(actor, take_and_give_back, NULL);
    finish(actor);
}

static void receive_twice(void* data, void* actor_context) {
    actorrt_future** futures = (actorrt_future**)data;
    (void)actor_context;
    send_to_self(2);
    send_to_self(3);
    futures[0] = receive_async(is_even);
    futures[1] = receive_async(is_even);
}

TEST(a_returned_value_reaches_a_receive_that_has_looked_past_it) {
    actorrt_actor* actor = spawn(0);
    actorrt_future* futures[2];
    CHECK_OK(take_status(ask(actor, receive_twice, (void*)futures)));
    CHECK(!is_ready(futures[1]));
    CHECK_OK(actorrt_future_withdraw(futures[0]));
    CHECK_EQ(take_int(futures[1]), 2);
    actorrt_release(futures[0]);
    finish(actor);
}

static void count_dead_letter(void* count, actorrt_log_level level, const char* line) {
    (void)level;
    if (strstr(line, "given back"))
        bump(count);
}

static void receive_one(void* future, void* actor_context) {
    (void)actor_context;
    send_to_self(1);
    *(actorrt_future**)future = receive_async(NULL);
}

TEST(a_value_that_returns_too_late_is_a_dead_letter) {
    int lines = 0, drops = 0;
    actorrt_log_set_handler(count_dead_letter, &lines, NULL);
    actorrt_actor* actor = spawn_with(NULL, &drops, bump);
    actorrt_future *futures[2], *exited = NULL;
    post(actor, receive_one, (void*)&futures[0]);
    CHECK_OK(take_status(ask(actor, receive_one, (void*)&futures[1])));
    CHECK_OK(actorrt_ref_stop(actor, &exited));
    CHECK_OK(take_status(exited));
    CHECK_OK(actorrt_future_withdraw(futures[0]));
    CHECK_EQ(load(&lines), 1);
    actorrt_release(actor);
    CHECK_EVENTUALLY(load(&drops) == 1);
    CHECK_OK(actorrt_future_withdraw(futures[1]));
    CHECK_EQ(load(&lines), 2);
    actorrt_release(futures[0]);
    actorrt_release(futures[1]);
    actorrt_log_set_handler(NULL, NULL, NULL);
}

static void receive_then_send(void* future) {
    *(actorrt_future**)future = receive_async(NULL);
    send_to_self(1);
}

static void expect_one_value(void* data) {
    (void)data;
    CHECK_EQ(receive_now(), 1);
    CHECK_EQ(receive_now(), 0);
}

TEST(a_withdrawal_that_races_with_a_receive_leaves_one_value) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    const pthread_t withdrawer = start_thread(withdraw_each, NULL);
    for (int round = 1; round <= ROUNDS; ++round) {
        actorrt_future* future = NULL;
        CHECK_OK(actorrt_actor_run_here(actor, receive_then_send, (void*)&future));
        begin_round(future, round);
        CHECK_OK(actorrt_hosted_run(host.executor));
        await_count(&race.ended, round);
        CHECK_OK(actorrt_actor_run_here(actor, expect_one_value, NULL));
        actorrt_release(future);
    }
    join_thread(withdrawer);
    actorrt_release(actor);
    close_loop(host);
}
