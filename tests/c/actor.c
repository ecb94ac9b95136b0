// An actor's life, in C.
#include "support.h"

typedef struct {
    actorrt_actor* self;
    int total;
    int events;
    int stops;
    int drops;
} counter;

static void add(void* amount, void* context) {
    counter* state = context;
    CHECK(actorrt_actor_current() == state->self);
    state->total += *(const int*)amount;
}

static void count_event(void* context) {
    bump(&((counter*)context)->events);
}

static void count_stop(void* context) {
    bump(&((counter*)context)->stops);
}

static void count_drop(void* context) {
    bump(&((counter*)context)->drops);
}

static void create_counter(counter* state) {
    actorrt_actor_options options = actor_options();
    options.name = "counter";
    options.after_event = count_event;
    options.on_stop = count_stop;
    CHECK_OK(actorrt_actor_create(&options, state, count_drop, &state->self));
}

TEST(messages_run_on_the_context_and_then_the_hooks) {
    counter state = {0};
    int amounts[] = {1, 20, 300};
    create_counter(&state);
    CHECK_OK(actorrt_actor_start(state.self));
    for (size_t i = 0; i < 3; ++i)
        post(state.self, add, &amounts[i]);
    CHECK_OK(actorrt_actor_wait_till_caught_up(state.self));
    CHECK(!actorrt_actor_current());
    CHECK_EQ(state.total, 321);
    CHECK_EQ(state.events, 3);
    CHECK_EQ(state.stops, 0);

    CHECK_OK(actorrt_shutdown(ACTORRT_FOREVER));
    CHECK_EQ(state.stops, 1);
    CHECK_EQ(state.drops, 0);
    actorrt_release(state.self);
    CHECK_EQ(state.drops, 1);
}

TEST(data_is_dropped_once_after_its_call) {
    actorrt_actor* actor = spawn(0);
    probe data = {0};
    CHECK_OK(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_WAIT, probe_run, &data, probe_drop));
    finish(actor);
    CHECK_EQ(data.runs, 1);
    CHECK_EQ(data.drops, 1);
}

TEST(a_new_actor_takes_messages_but_runs_none_until_it_is_started) {
    actorrt_actor_options options = actor_options();
    options.capacity = 1;
    actorrt_actor* actor = NULL;
    probe data = {0};
    CHECK_OK(actorrt_actor_create(&options, NULL, NULL, &actor));
    post(actor, probe_run, &data);
    post(actor, probe_run, &data);

    actorrt_actor* other = spawn(0);
    post(other, do_nothing, NULL);
    finish(other);
    CHECK_EQ(load(&data.runs), 0);
    CHECK_EQ(event_count(actor), 2);

    CHECK_OK(actorrt_actor_start(actor));
    CHECK_STATUS(actorrt_actor_start(actor), ACTORRT_INVALID_ARGUMENT);
    finish(actor);
    CHECK_EQ(data.runs, 2);
}

TEST(abandoning_drops_the_context_now_and_the_remains_last) {
    counter state = {0};
    int message_drops = 0, remains_drops = 0, second_remains_drops = 0;
    create_counter(&state);
    actorrt_actor* actor = state.self;
    CHECK_OK(
        actorrt_actor_enqueue(actor, ACTORRT_DELIVER_WAIT, must_not_run, &message_drops, bump));
    CHECK_OK(actorrt_actor_enqueue_after(actor, HOUR, must_not_run, &message_drops, bump, NULL));

    CHECK_OK(actorrt_actor_abandon(actor, &remains_drops, bump));
    CHECK_EQ(state.drops, 1);
    CHECK_EQ(message_drops, 2);
    CHECK_EQ(remains_drops, 0);

    CHECK_STATUS(actorrt_actor_start(actor), ACTORRT_INVALID_ARGUMENT);
    CHECK_STATUS(actorrt_actor_abandon(actor, &second_remains_drops, bump),
                 ACTORRT_INVALID_ARGUMENT);
    CHECK_STATUS(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_REPLY, must_not_run, NULL, NULL),
                 ACTORRT_CLOSED);
    actorrt_release(actor);
    CHECK_EQ(remains_drops, 1);
    CHECK_EQ(second_remains_drops, 1);
    CHECK_EQ(state.drops, 1);
    CHECK_EQ(state.events + state.stops, 0);
}

TEST(a_floating_reference_goes_to_the_next_retain_or_send) {
    int drops = 0;
    actorrt_actor* retained = spawn_with(NULL, &drops, bump);
    CHECK_OK(actorrt_actor_float(retained));
    CHECK_EQ(drops, 0);
    actorrt_release(actorrt_retain(retained));
    CHECK_EQ(drops, 1);

    actorrt_actor* sent_to = spawn_with(NULL, &drops, bump);
    CHECK_OK(actorrt_actor_float(sent_to));
    post(sent_to, do_nothing, NULL);
    CHECK_EVENTUALLY(load(&drops) == 2);
}

TEST(the_name_is_copied_and_the_context_is_given_only_for_its_type) {
    char buffer[] = "name";
    actorrt_actor_options options = actor_options();
    options.name = buffer;
    options.context_type = 300;
    actorrt_actor* actor = spawn_with(&options, buffer, NULL);
    buffer[0] = 'X';

    const char* name = NULL;
    CHECK_OK(actorrt_actor_name(actor, &name));
    CHECK_TEXT(name, "name");
    void* context = NULL;
    CHECK_STATUS(actorrt_actor_context(actor, 301, &context), ACTORRT_INVALID_ARGUMENT);
    CHECK(!context);
    CHECK_OK(actorrt_actor_context(actor, 300, &context));
    CHECK(context == buffer);
    actorrt_release(actor);
}

TEST(a_full_mailbox_refuses_a_try_and_takes_a_reply) {
    actorrt_actor* actor = spawn(1);
    int gate = 0;
    probe refused = {0}, reply = {0};
    hold(actor, &gate);
    post(actor, do_nothing, NULL);
    CHECK_STATUS(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_TRY, probe_run, &refused, probe_drop),
                 ACTORRT_FULL);
    CHECK_EQ(refused.drops, 1);
    CHECK_OK(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_REPLY, probe_run, &reply, probe_drop));
    bump(&gate);
    finish(actor);
    CHECK_EQ(refused.runs, 0);
    CHECK_EQ(reply.runs, 1);
}

static void try_again(void* actor) {
    CHECK_STATUS(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_TRY, must_not_run, NULL, NULL),
                 ACTORRT_FULL);
    CHECK_EQ(event_count(actor), 2);
}

TEST(the_drop_function_of_a_refused_message_may_call_back_in) {
    actorrt_actor* actor = spawn(1);
    int gate = 0;
    hold(actor, &gate);
    post(actor, do_nothing, NULL);
    CHECK_STATUS(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_TRY, must_not_run, actor, try_again),
                 ACTORRT_FULL);
    bump(&gate);
    finish(actor);
}
