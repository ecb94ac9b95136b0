// Undoing a take, and cancelling a call that its host suspends by its own means.
#include "futures.h"

static const actorrt_field any = {.kind = ACTORRT_FIELD_ANY};

/// It holds the tuples (1) to (count).
static actorrt_space* counting_to(int count) {
    actorrt_space* space = NULL;
    CHECK_OK(actorrt_space_create(NULL, &space));
    for (int number = 1; number <= count; ++number) {
        const actorrt_field field = {.kind = ACTORRT_FIELD_INT, .integer = number};
        CHECK_OK(actorrt_space_put(space, &field, 1, 0));
    }
    return space;
}

static actorrt_value* take(actorrt_space* space) {
    actorrt_value* tuple = NULL;
    CHECK_OK(actorrt_space_getp(space, &any, 1, &tuple));
    return tuple;
}

/// Takes all its tuples, as the digits of one number, and releases it.
static int64_t drain_digits(actorrt_space* space) {
    int64_t digits = 0;
    for (actorrt_value* tuple = take(space); tuple; tuple = take(space)) {
        actorrt_value* item = NULL;
        CHECK_OK(actorrt_value_item(tuple, 0, &item));
        digits = 10 * digits + int_of(item);
        actorrt_release(item);
        actorrt_release(tuple);
    }
    actorrt_release(space);
    return digits;
}

TEST(a_tuple_goes_back_to_its_place_once_and_only_to_its_own_space) {
    actorrt_space *space = counting_to(4), *other = counting_to(0);
    actorrt_value* first = take(space);
    actorrt_value *second = take(space), *rest = NULL, *number = integer(1);
    CHECK_OK(actorrt_space_get_all(space, &any, 1, &rest));
    CHECK_OK(actorrt_space_close(space));
    CHECK_STATUS(actorrt_space_give_back(other, first), ACTORRT_INVALID_ARGUMENT);
    CHECK_STATUS(actorrt_space_give_back(space, number), ACTORRT_INVALID_ARGUMENT);
    CHECK_STATUS(actorrt_space_give_back(space, NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_OK(actorrt_space_give_back(space, rest));
    CHECK_OK(actorrt_space_give_back(space, first));
    CHECK_OK(actorrt_space_give_back(space, second));
    CHECK_STATUS(actorrt_space_give_back(space, first), ACTORRT_INVALID_ARGUMENT);
    CHECK_EQ(drain_digits(space), 1234);
    CHECK_EQ(drain_digits(other), 0);
    actorrt_value* const values[] = {first, second, rest, number};
    for (int i = 0; i < 4; ++i)
        actorrt_release(values[i]);
}

static bool is_cancelled_now(actorrt_future* future) {
    bool prevented = false;
    CHECK_OK(actorrt_future_cancel(future, &prevented));
    return prevented;
}

static void take_one(void* space) {
    actorrt_release(take((actorrt_space*)space));
}

static void fail_to_take(void* space) {
    actorrt_value* tuple = NULL;
    CHECK_STATUS(actorrt_space_getp((actorrt_space*)space, &any, 1, &tuple), ACTORRT_CANCELLED);
}

TEST(a_cancel_follows_depend_on_to_a_get_but_not_to_a_promise) {
    actorrt_space* space = counting_to(0);
    actorrt_future* get = NULL;
    CHECK_OK(actorrt_space_get_async(space, &any, 1, ACTORRT_FOREVER, &get));
    const channel plain = open_channel();
    actorrt_future* const awaited[] = {get, plain.future};
    for (int i = 0; i < 2; ++i) {
        const channel call = open_channel();
        CHECK_OK(actorrt_promise_depend_on(call.promise, awaited[i]));
        CHECK(is_cancelled_now(call.future));
        actorrt_release(call.future);
        actorrt_release(call.promise);
    }
    CHECK_STATUS(take_status(get), ACTORRT_CANCELLED);
    CHECK(fulfil(plain.promise, 1));
    actorrt_release(plain.future);
    actorrt_release(space);
}

TEST(a_step_and_a_cancel_never_both_win) {
    actorrt_space* space = counting_to(2);
    const channel call = open_channel(), gate = open_channel();
    CHECK_OK(actorrt_promise_run_step(call.promise, take_one, space));
    CHECK(!is_cancelled_now(call.future));
    CHECK_OK(actorrt_promise_depend_on(call.promise, gate.future));
    CHECK(is_cancelled_now(call.future));
    CHECK_OK(actorrt_promise_run_step(call.promise, fail_to_take, space));
    actorrt_release(call.future);
    CHECK_OK(actorrt_promise_run_step(call.promise, fail_to_take, space));
    CHECK_STATUS(actorrt_promise_run_step(call.promise, NULL, NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_EQ(drain_digits(space), 2);
    actorrt_release(call.promise);
    actorrt_release(gate.future);
    actorrt_release(gate.promise);
}

TEST(a_withdrawal_says_when_only_the_answer_has_what_was_taken) {
    actorrt_space* space = counting_to(1);
    const channel taker = open_channel(), idle = open_channel();
    CHECK_OK(actorrt_promise_run_step(taker.promise, take_one, space));
    bool withdrawn = true;
    CHECK_OK(actorrt_future_try_withdraw(taker.future, &withdrawn));
    CHECK(!withdrawn);
    CHECK(fulfil(taker.promise, 1));
    CHECK_EQ(take_int(taker.future), 1);
    CHECK_OK(actorrt_future_try_withdraw(idle.future, &withdrawn));
    CHECK(withdrawn);
    CHECK(!fulfil(idle.promise, 1));
    actorrt_release(idle.future);
    actorrt_release(space);
}
