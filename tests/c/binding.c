// The smaller aids to a binding: declared needs, deferred exits, wait limits and its collector.
#include "futures.h"
#include "loop.h"
#include "support.h"

typedef struct {
    actorrt_future* future;
    actorrt_status expected;
    int polls;
} blocked_call;

static void wait_in_call(void* data, void* actor_context) {
    blocked_call* call = data;
    (void)actor_context;
    actorrt_thread_set_interrupt_poll(note_blocked, &call->polls);
    CHECK_STATUS(actorrt_future_wait(call->future, CHECK_PATIENCE), call->expected);
    actorrt_thread_set_interrupt_poll(NULL, NULL);
}

TEST(a_declared_need_that_closes_a_cycle_fails_the_wait) {
    actorrt_actor* actor = spawn(0);
    const channel result = open_channel();
    blocked_call call = {result.future, ACTORRT_DEADLOCK, 0};
    post(actor, wait_in_call, &call);
    actorrt_future* needed = ask(actor, do_nothing, NULL);
    CHECK_EVENTUALLY(load(&call.polls) > 0);
    CHECK_OK(actorrt_promise_depend_on(result.promise, needed));
    CHECK_OK(take_status(needed));
    CHECK(fulfil(result.promise, 1));
    actorrt_release(result.future);
    finish(actor);
}

TEST(a_declared_need_replaces_the_one_before) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    actorrt_future* needed = ask(actor, do_nothing, NULL);
    const channel result = open_channel(), other = open_channel();
    CHECK_OK(actorrt_promise_depend_on(result.promise, needed));
    CHECK_STATUS(actorrt_future_wait(result.future, CHECK_PATIENCE), ACTORRT_DEADLOCK);
    CHECK_OK(actorrt_promise_depend_on(result.promise, other.future));
    CHECK_STATUS(actorrt_future_wait(result.future, MILLISECOND), ACTORRT_TIMEOUT);

    actorrt_release(result.future);
    CHECK_OK(actorrt_promise_depend_on(result.promise, needed));
    close_loop(host);
    void* const all[] = {result.promise, other.future, other.promise, needed, actor};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
        actorrt_release(all[i]);
}

static void defer_exit_twice(void* channels) {
    for (int i = 0; i < 2; ++i)
        CHECK_OK(actorrt_call_defer_exit(((channel*)channels)[i].future));
}

/// It has run a stop hook that defers its exit until two new `channels` are answered.
static actorrt_actor* spawn_lingering(loop host, channel* channels, actorrt_future** exited) {
    channels[0] = open_channel();
    channels[1] = open_channel();
    actorrt_actor_options options = actor_options();
    options.executor = host.executor;
    options.on_stop = defer_exit_twice;
    actorrt_actor* actor = spawn_with(&options, channels, NULL);
    CHECK_OK(actorrt_ref_stop(actor, exited));
    drain(host);
    CHECK(!is_ready(*exited));
    return actor;
}

TEST(an_exit_waits_for_every_deferral_whether_or_not_it_fails) {
    const loop host = open_loop();
    channel channels[2];
    actorrt_future* exited = NULL;
    actorrt_release(spawn_lingering(host, channels, &exited));
    actorrt_release(channels[0].promise);
    CHECK_STATUS(take_status(channels[0].future), ACTORRT_CLOSED);
    CHECK_OK(actorrt_hosted_run(host.executor));
    CHECK(!is_ready(exited));
    CHECK(fulfil(channels[1].promise, 1));
    actorrt_release(channels[1].future);
    drain(host);
    CHECK_STATUS(take_status(exited), ACTORRT_CLOSED);
    close_loop(host);
}

TEST(a_kill_ends_the_deferrals_and_leaves_their_futures_alone) {
    const loop host = open_loop();
    channel channels[2];
    actorrt_future* exited = NULL;
    actorrt_actor* actor = spawn_lingering(host, channels, &exited);
    CHECK_OK(actorrt_ref_kill(actor, NULL));
    drain(host);
    CHECK_OK(take_status(exited));
    for (int i = 0; i < 2; ++i) {
        CHECK(fulfil(channels[i].promise, 1));
        actorrt_release(channels[i].future);
    }
    actorrt_release(actor);
    close_loop(host);
}

static void count_line(void* count, actorrt_log_level level, const char* line) {
    (void)level, (void)line;
    bump(count);
}

TEST(a_limit_gives_a_send_a_timeout) {
    actorrt_actor* actor = spawn(1);
    int gate = 0, drops = 0, lines = 0;
    actorrt_log_set_handler(count_line, &lines, NULL);
    hold(actor, &gate);
    post(actor, do_nothing, NULL);
    const int64_t start = check_now();
    actorrt_thread_limit_waits(5 * MILLISECOND);
    CHECK_STATUS(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_WAIT, must_not_run, &drops, bump),
                 ACTORRT_TIMEOUT);
    CHECK_GE(check_now() - start, 5 * MILLISECOND);
    CHECK_EQ(drops, 1);
    CHECK_EQ(load(&lines), 0);
    actorrt_log_set_handler(NULL, NULL, NULL);

    actorrt_thread_limit_waits(ACTORRT_FOREVER);
    bump(&gate);
    CHECK_OK(actorrt_actor_wait_till_caught_up(actor));
    CHECK_OK(actorrt_actor_enqueue(actor, ACTORRT_DELIVER_TRY, do_nothing, NULL, NULL));
    finish(actor);
}

static void* wait_for_a_delay(void* data) {
    actorrt_future* delay = NULL;
    CHECK_OK(actorrt_future_delay(5 * MILLISECOND, &delay));
    CHECK_OK(take_status(delay));
    return data;
}

TEST(a_limit_only_shortens_waits_and_only_this_threads) {
    const channel result = open_channel();
    actorrt_thread_limit_waits(HOUR);
    CHECK_STATUS(actorrt_future_wait(result.future, MILLISECOND), ACTORRT_TIMEOUT);
    actorrt_thread_limit_waits(-1);
    CHECK_STATUS(actorrt_future_wait(result.future, HOUR), ACTORRT_TIMEOUT);
    join_thread(start_thread(wait_for_a_delay, NULL));
    CHECK(fulfil(result.promise, 4));
    CHECK_EQ(take_int(result.future), 4);
    actorrt_thread_limit_waits(ACTORRT_FOREVER);
    wait_for_a_delay(NULL);
}

static bool is_unique(const void* handle) {
    bool unique = false;
    CHECK_OK(actorrt_handle_is_unique(handle, &unique));
    return unique;
}

TEST(a_reference_a_message_or_a_timer_makes_an_actor_shared) {
    const loop host = open_loop();
    actorrt_actor* actor = spawn_hosted(host, NULL);
    actorrt_weak* weak = NULL;
    CHECK_OK(actorrt_weak_create(actor, &weak));
    CHECK(is_unique(actor));
    CHECK(!is_unique(actorrt_retain(actor)));
    actorrt_release(actor);
    post(actor, do_nothing, NULL);
    CHECK(!is_unique(actor));
    drain(host);
    CHECK(is_unique(actor));

    actorrt_timer* timer = NULL;
    CHECK_OK(actorrt_actor_enqueue_after(actor, HOUR, must_not_run, NULL, NULL, &timer));
    CHECK(!is_unique(actor));
    CHECK_OK(actorrt_timer_cancel(timer, NULL));
    CHECK(is_unique(actor));
    actorrt_release(timer);
    actorrt_release(weak);
    actorrt_release(actor);
    close_loop(host);
}

static void check_actors(actorrt_ref* target, actorrt_actor* const* expected, size_t count) {
    actorrt_value* list = NULL;
    actorrt_value* const* items = NULL;
    size_t found = 0;
    CHECK_OK(actorrt_ref_actors(target, &list));
    CHECK_OK(actorrt_value_get_list(list, &items, &found));
    CHECK_EQ(found, count);
    for (size_t i = 0; i < count; ++i) {
        void* handle = NULL;
        CHECK_OK(actorrt_value_get_handle(items[i], &handle));
        CHECK(handle == expected[i]);
    }
    actorrt_release(list);
}

static actorrt_actor* make_child(void* made, actorrt_error** error) {
    (void)error;
    return *(actorrt_actor**)made = spawn(0);
}

TEST(every_reference_lists_its_actors_even_during_a_restart) {
    actorrt_supervisor_options options;
    CHECK_OK(actorrt_supervisor_options_init(&options, sizeof options));
    options.backoff_ns = options.max_backoff_ns = HOUR;
    actorrt_supervisor* supervisor = NULL;
    actorrt_supervised* child = NULL;
    actorrt_router* router = NULL;
    actorrt_actor* actors[] = {spawn(0), NULL};
    CHECK_OK(actorrt_supervisor_create(&options, &supervisor));
    CHECK_OK(actorrt_supervisor_supervise(supervisor, ACTORRT_RESTART_ON_FAILURE, make_child,
                                          (void*)&actors[1], NULL, &child));
    actorrt_ref* const workers[] = {actors[0], child};
    CHECK_OK(actorrt_router_create(workers, 2, ACTORRT_ROUTE_ROUND_ROBIN, &router));
    check_actors(actors[0], actors, 1);
    check_actors(router, actors, 2);
    check_actors(supervisor, actors, 0);

    actorrt_future* exited = NULL;
    CHECK_OK(actorrt_ref_kill(child, &exited));
    CHECK_OK(take_status(exited));
    check_actors(child, &actors[1], 1);
    void* const all[] = {router, child, supervisor, actors[0]};
    for (size_t i = 0; i < sizeof all / sizeof *all; ++i)
        actorrt_release(all[i]);
}

/// Gives the value that `context` points to, for an actor that has events.
static actorrt_value* backtraces_of(void* context, actorrt_actor* actor) {
    CHECK_GE(event_count(actor), 1);
    return actorrt_retain(context);
}

static void check_dump_has(actorrt_dump_format format, actorrt_value* backtraces,
                           const char* expected) {
    actorrt_value* dump = NULL;
    size_t size = 0;
    const char* text = NULL;
    CHECK_OK(
        actorrt_dump_with_backtraces(format, backtraces_of, backtraces, actorrt_release, &dump));
    CHECK_OK(actorrt_value_get_string(dump, &text, &size));
    CHECK_CONTAINS(text, expected);
    actorrt_release(dump);
}

static actorrt_value* list_of_text(const char* text) {
    actorrt_value *item = NULL, *list = NULL;
    CHECK_OK(actorrt_value_create_string(text, strlen(text), &item));
    CHECK_OK(actorrt_value_create_list(&item, 1, &list));
    actorrt_release(item);
    return list;
}

TEST(a_dump_has_the_hosts_backtraces_of_each_busy_actor) {
    actorrt_actor_options options = actor_options();
    options.name = "idle";
    actorrt_actor *idle = spawn_with(&options, NULL, NULL), *busy = spawn(0);
    int gate = 0;
    hold(busy, &gate);
    check_dump_has(ACTORRT_DUMP_TEXT, list_of_text("a\nb\n"), "0 delayed\n  a\n  b\n");
    check_dump_has(ACTORRT_DUMP_JSON, list_of_text("a\nb"), "\"backtraces\":[\"a\\nb\"]");
    check_dump_has(ACTORRT_DUMP_TEXT, NULL, "0 delayed\nactor \"idle\"");
    check_dump_has(ACTORRT_DUMP_TEXT, integer(1), "  no backtraces: ");
    bump(&gate);
    finish(busy);
    finish(idle);
}
