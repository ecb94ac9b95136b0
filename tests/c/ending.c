// The endings that a binding uses: a drain, a finish for its own actors, and a failed constructor.
#include "futures.h"

enum { OURS = 1000 };
static const uint32_t ours = OURS;

static int stops;

/// A context that notes its place among the stops, from 1.
static void note_stop(void* place) {
    __atomic_store_n((int*)place, __atomic_add_fetch(&stops, 1, __ATOMIC_SEQ_CST),
                     __ATOMIC_SEQ_CST);
}

static actorrt_actor* spawn_typed(uint32_t context_type, int* place) {
    actorrt_actor_options options = actor_options();
    options.name = context_type == OURS ? "ours" : "theirs";
    options.context_type = context_type;
    options.on_stop = note_stop;
    return spawn_with(&options, place, NULL);
}

static void send_again(void* is_over, void* actor_context) {
    (void)actor_context;
    if (!load(is_over))
        post(actorrt_actor_current(), send_again, is_over);
}

static void run_slowly(void* data, void* actor_context) {
    check_sleep(20 * MILLISECOND);
    probe_run(data, actor_context);
}

static bool give_up(void* context) {
    (void)context;
    return true;
}

TEST(a_program_from_before_the_stop_timeout_gets_its_default) {
    actorrt_actor_options options = actor_options();
    CHECK_EQ(options.stop_timeout_ns, 3000 * MILLISECOND);
    CHECK(!options.stop_on_release);

    memset(&options, 0xff, sizeof options);
    CHECK_OK(
        actorrt_actor_options_init(&options, offsetof(actorrt_actor_options, stop_timeout_ns)));
    CHECK_EQ(options.stop_timeout_ns, -1);
    int place = 0;
    options.on_stop = note_stop;
    actorrt_release(spawn_with(&options, &place, NULL));
    CHECK_OK(actorrt_drain(NULL));
    CHECK_EQ(load(&place), 0);
}

TEST(a_drain_finishes_the_work_and_leaves_the_runtime_as_it_was) {
    int place = 0;
    probe work = {0, 0};
    actorrt_actor* actor = spawn_typed(OURS, &place);
    for (int round = 1; round <= 2; ++round) {
        post(actor, run_slowly, &work);
        CHECK_OK(actorrt_drain(NULL));
        CHECK_EQ(load(&work.runs), round);
    }
    CHECK_EQ(load(&place), 0);
    actorrt_release(actor);
}

TEST(a_drain_gives_up_after_the_grace_or_at_an_interrupt) {
    int place = 0, gate = 0;
    actorrt_actor* actor = spawn_typed(OURS, &place);
    hold(actor, &gate);
    actorrt_set_exit_grace(10 * MILLISECOND);
    CHECK_STATUS(actorrt_drain(NULL), ACTORRT_TIMEOUT);
    CHECK_CONTAINS(actorrt_last_error(), "ours");

    actorrt_set_exit_grace(ACTORRT_FOREVER);
    actorrt_thread_set_interrupt_poll(give_up, NULL);
    CHECK_STATUS(actorrt_drain(&ours), ACTORRT_INTERRUPTED);
    actorrt_thread_set_interrupt_poll(NULL, NULL);
    bump(&gate);
    finish(actor);
}

static void drain_from_inside(void* data, void* actor_context) {
    (void)data, (void)actor_context;
    CHECK_STATUS(actorrt_drain(NULL), ACTORRT_DEADLOCK);
    CHECK_STATUS(actorrt_finish(&ours, true), ACTORRT_DEADLOCK);
}

TEST(no_actor_can_drain) {
    actorrt_actor* actor = spawn(0);
    CHECK_OK(take_status(ask(actor, drain_from_inside, NULL)));
    actorrt_release(actor);
}

TEST(a_finish_for_one_type_stops_those_newest_first_while_the_others_stay_busy) {
    int places[3] = {0, 0, 0}, is_over = 0;
    probe work = {0, 0};
    actorrt_actor* older = spawn_typed(OURS, &places[0]);
    actorrt_actor* theirs = spawn_typed(0, &places[1]);
    actorrt_actor* newer = spawn_typed(OURS, &places[2]);
    post(theirs, send_again, &is_over);
    post(older, run_slowly, &work);
    actorrt_set_exit_grace(ACTORRT_FOREVER);
    CHECK_OK(actorrt_finish(&ours, true));
    CHECK_EQ(load(&work.runs), 1);
    CHECK(load(&places[2]) == 1 && load(&places[0]) == 2 && load(&places[1]) == 0);

    bump(&is_over);
    CHECK_OK(actorrt_drain(NULL));
    CHECK_OK(take_status(ask(theirs, do_nothing, NULL)));
    actorrt_release(older);
    actorrt_release(theirs);
    actorrt_release(newer);
}

TEST(a_finish_that_gives_up_kills_the_busy_and_stops_the_idle) {
    static int places[2], gate;
    actorrt_actor* idle = spawn_typed(OURS, &places[0]);
    actorrt_actor* stuck = spawn_typed(OURS, &places[1]);
    hold(stuck, &gate);
    post(stuck, must_not_run, NULL);
    actorrt_set_exit_grace(2000 * MILLISECOND);
    CHECK_STATUS(actorrt_finish(NULL, false), ACTORRT_TIMEOUT);
    CHECK_CONTAINS(actorrt_last_error(), "2 pending");
    CHECK_EQ(load(&places[0]), 1);
    bump(&gate);
    actorrt_release(idle);
    actorrt_release(stuck);
}

static void expect_stop_then_drop(void* place) {
    CHECK_EQ(load(place), 1);
    bump(place);
}

TEST(an_actor_may_ask_to_be_stopped_once_by_its_last_release) {
    actorrt_actor_options options = actor_options();
    options.on_stop = bump;
    options.stop_on_release = true;
    for (int is_stopped_first = 0; is_stopped_first < 2; ++is_stopped_first) {
        int calls = 0;
        actorrt_actor* actor = spawn_with(&options, &calls, expect_stop_then_drop);
        if (is_stopped_first)
            CHECK_OK(actorrt_ref_stop(actor, NULL));
        actorrt_release(actor);
        CHECK_EVENTUALLY(load(&calls) == 2);
    }
}

TEST(an_abandoned_actor_has_crashed_for_the_reason_that_its_constructor_gave) {
    for (int has_reason = 0; has_reason < 2; ++has_reason) {
        actorrt_actor* actor = NULL;
        actorrt_future* ended = NULL;
        actorrt_error* error = make_error();
        CHECK_OK(actorrt_actor_create(NULL, NULL, NULL, &actor));
        CHECK_OK(actorrt_ref_watch(actor, &ended));
        if (has_reason)
            CHECK_OK(actorrt_actor_end_construction(actor, error));
        CHECK_OK(actorrt_actor_abandon(actor, NULL, NULL));
        CHECK_STATUS(take_status(ended), ACTORRT_FAILED);
        CHECK_CONTAINS(actorrt_last_error(), has_reason ? "no milk" : "constructor");
        actorrt_release(error);
        actorrt_release(actor);
    }
}

TEST(bad_arguments_are_refused) {
    CHECK_STATUS(actorrt_actor_end_construction(NULL, NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_STATUS(actorrt_coroutine_await(NULL), ACTORRT_INVALID_ARGUMENT);
    CHECK_STATUS(actorrt_finish_on_sigterm(NULL, NULL), ACTORRT_INVALID_ARGUMENT);
    actorrt_actor* actor = spawn(0);
    CHECK_STATUS(actorrt_actor_end_construction(actor, (actorrt_error*)actor),
                 ACTORRT_INVALID_ARGUMENT);
    finish(actor);
}
