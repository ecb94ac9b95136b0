// Scopes, topics, urgent and dropped messages, and the metrics.
#include "support.h"

#include <string.h>

static void await(actorrt_future* future, actorrt_status expected) {
    actorrt_value* value = NULL;
    CHECK_STATUS(actorrt_future_get(future, CHECK_PATIENCE, &value), expected);
    actorrt_release(value);
    actorrt_release(future);
}

static bool is_alive(actorrt_ref* target) {
    bool alive = false;
    CHECK_OK(actorrt_ref_is_alive(target, &alive));
    return alive;
}

static void fail(void* data, void* actor_context) {
    actorrt_error* error = NULL;
    (void)data, (void)actor_context;
    CHECK_OK(actorrt_error_create(ACTORRT_NOT_FOUND, NULL, "unheard", NULL, &error));
    CHECK_OK(actorrt_call_fail(error));
    actorrt_release(error);
}

/// Appends its one argument, a digit, to the number that is the actor's context.
static void append(void* data, void* number, const char* name, actorrt_value* const* items,
                   size_t count) {
    int64_t digit = 0;
    (void)data, (void)name;
    CHECK_EQ(count, 1);
    CHECK_OK(actorrt_value_get_int(items[0], &digit));
    *(int64_t*)number = *(int64_t*)number * 10 + digit;
}

static actorrt_actor* spawn_appender(actorrt_actor_options options, int64_t* number) {
    actorrt_actor* actor = spawn_with(&options, number, NULL);
    CHECK_OK(actorrt_actor_expose_items(actor, "append", append, NULL, NULL));
    return actor;
}

static actorrt_status send_digit(actorrt_topic* topic, actorrt_actor* actor, actorrt_delivery how,
                                 int digit) {
    actorrt_value* item = NULL;
    CHECK_OK(actorrt_value_create_int(digit, &item));
    const actorrt_status status = topic ? actorrt_topic_publish(topic, how, &item, 1, NULL)
                                        : actorrt_ref_tell_items(actor, how, "append", &item, 1);
    actorrt_release(item);
    return status;
}

TEST(a_scope_stops_what_was_made_inside_and_gives_the_unheard_failure) {
    actorrt_scope *scope = NULL, *current = NULL;
    actorrt_future* done = NULL;
    bool is_open = true;
    CHECK_OK(actorrt_scope_create(&scope));
    CHECK_OK(actorrt_scope_enter(scope));
    CHECK_OK(actorrt_scope_current(&current));
    CHECK(current == scope);
    actorrt_release(current);
    actorrt_actor* member = spawn(0);
    CHECK_OK(actorrt_scope_leave(scope));
    actorrt_actor* outsider = spawn(0);

    post(member, fail, NULL);
    CHECK_OK(actorrt_scope_drain(scope, ACTORRT_FOREVER, &done));
    await(done, ACTORRT_NOT_FOUND);
    CHECK(is_alive(member));
    CHECK_OK(actorrt_scope_close(scope, ACTORRT_FOREVER, &done));
    CHECK_OK(actorrt_scope_wait(done));
    await(done, ACTORRT_OK);
    CHECK(!is_alive(member) && is_alive(outsider));
    CHECK_OK(actorrt_scope_is_open(scope, &is_open));
    CHECK(!is_open);
    CHECK_STATUS(actorrt_scope_enter(scope), ACTORRT_CLOSED);
    actorrt_release(member);
    actorrt_release(outsider);
    actorrt_release(scope);
}

TEST(a_named_topic_calls_each_subscriber_until_it_is_cancelled) {
    int64_t by_name = 0, typed = 0;
    int drops = 0;
    size_t count = 0;
    actorrt_topic *topic = NULL, *again = NULL;
    actorrt_subscription* subscription = NULL;
    actorrt_actor* first = spawn_appender(actor_options(), &by_name);
    actorrt_actor* second = spawn_appender(actor_options(), &typed);
    CHECK_OK(actorrt_topic_lookup("digits", &topic));
    CHECK_OK(actorrt_topic_lookup("digits", &again));
    CHECK_STATUS(actorrt_topic_subscribe(topic, first, "prepend", NULL), ACTORRT_NOT_FOUND);
    CHECK_OK(actorrt_topic_subscribe(topic, first, "append", NULL));
    CHECK_OK(actorrt_topic_subscribe_typed(topic, second, actor_options().context_type, NULL,
                                           append, &drops, bump, &subscription));
    CHECK_OK(actorrt_topic_subscriber_count(again, &count));
    CHECK_EQ(count, 2);

    CHECK_OK(send_digit(again, NULL, ACTORRT_DELIVER_WAIT, 1));
    CHECK_OK(actorrt_subscription_cancel(subscription, NULL));
    CHECK_OK(send_digit(again, NULL, ACTORRT_DELIVER_TRY, 2));
    CHECK_STATUS(send_digit(again, NULL, ACTORRT_DELIVER_URGENT, 3), ACTORRT_INVALID_ARGUMENT);
    finish(first);
    finish(second);
    CHECK_EQ(by_name, 12);
    CHECK_EQ(typed, 1);
    CHECK_EVENTUALLY(load(&drops) == 1);
    actorrt_release(subscription);
    actorrt_release(again);
    actorrt_release(topic);
}

TEST(a_mailbox_that_drops_spares_the_urgent_messages_and_counts_the_others) {
    int64_t number = 0;
    int gate = 0;
    actorrt_value *nine = NULL, *text = NULL;
    actorrt_future* answer = NULL;
    const char* page = NULL;
    size_t size = 0;
    actorrt_actor_options options = actor_options();
    options.name = "lossy";
    options.capacity = 2;
    options.overflow = ACTORRT_OVERFLOW_DROP_OLDEST;
    actorrt_actor* actor = spawn_appender(options, &number);
    hold(actor, &gate);
    CHECK_OK(send_digit(NULL, actor, ACTORRT_DELIVER_URGENT, 8));
    for (int digit = 1; digit <= 5; ++digit)
        CHECK_OK(send_digit(NULL, actor, ACTORRT_DELIVER_WAIT, digit));
    CHECK_OK(actorrt_value_create_int(9, &nine));
    CHECK_OK(actorrt_ref_ask_urgent(actor, "append", &nine, 1, &answer));
    actorrt_release(nine);
    bump(&gate);
    await(answer, ACTORRT_OK);
    finish(actor);
    CHECK_EQ(number, 8945);

    CHECK_OK(actorrt_metrics(&text));
    CHECK_OK(actorrt_value_get_string(text, &page, &size));
    CHECK(strstr(page, "actorrt_messages_dropped_total{actor=\"lossy\"} 3\n"));
    actorrt_release(text);
}
