// Simulations and diagnostics from C.
#include "refusals.h"

static struct {
    actorrt_simulation* simulation;
    actorrt_error* failure;
    actorrt_value* text;
    uint64_t seed;
} out;

static int hooks;

static actorrt_error* fail_after_an_hour_with_seed_2(void* runs, actorrt_simulation* simulation) {
    actorrt_actor* actor = spawn(0);
    actorrt_error* error = NULL;
    probe call = {0};
    uint64_t seed = 0;
    int64_t now = 0;
    CHECK(actorrt_simulation_current());
    CHECK_OK(actorrt_actor_enqueue_after(actor, HOUR, probe_run, &call, probe_drop, NULL));
    actorrt_release(actor);
    CHECK_OK(actorrt_simulation_run(simulation));
    CHECK_OK(actorrt_simulation_describe(simulation, &seed, &now));
    CHECK(now == HOUR && actorrt_now() == HOUR && call.runs == 1 && call.drops == 1);
    bump(runs);
    if (seed == 2)
        CHECK_OK(actorrt_error_create(ACTORRT_FULL, NULL, "no luck", NULL, &error));
    return error;
}

TEST(explore_runs_a_body_for_each_seed) {
    actorrt_simulation_options options;
    actorrt_status status = ACTORRT_OK;
    const char* message = NULL;
    int runs = 0;
    CHECK_OK(actorrt_simulation_options_init(&options, sizeof options));
    options.thread_start = options.thread_stop = bump;
    options.context = &hooks;
    CHECK_OK(actorrt_simulation_explore(&options, 2, fail_after_an_hour_with_seed_2, &runs,
                                        &out.seed, &out.failure));
    CHECK(!out.failure && runs == 2 && hooks == 4 && !actorrt_simulation_current());
    CHECK_OK(actorrt_simulation_explore(NULL, 9, fail_after_an_hour_with_seed_2, &runs, &out.seed,
                                        &out.failure));
    CHECK_OK(actorrt_error_describe(out.failure, &status, NULL, &message, NULL));
    CHECK(out.seed == 2 && runs == 5 && status == ACTORRT_FULL);
    CHECK_CONTAINS(message, "ACTORRT_SEED=2: no luck");
    actorrt_release(out.failure);
}

TEST(bad_arguments_are_refused) {
    actorrt_actor* actor = spawn(0);
    CHECK_REFUSED("`simulation`", actorrt_simulation_create(NULL, NULL));
    CHECK_REFUSED("not a simulation", actorrt_simulation_run((actorrt_simulation*)actor));
    CHECK_REFUSED("`simulation`", actorrt_simulation_advance(NULL, 0));
    CHECK_REFUSED("`body`",
                  actorrt_simulation_explore(NULL, 1, NULL, NULL, &out.seed, &out.failure));
    CHECK_REFUSED("one seed", actorrt_simulation_explore(NULL, 0, fail_after_an_hour_with_seed_2,
                                                         NULL, &out.seed, &out.failure));
    CHECK_REFUSED("`format`", actorrt_dump((actorrt_dump_format)2, &out.text));
    CHECK_REFUSED("not a cause", actorrt_cause_run((actorrt_cause*)actor, bump, &hooks));
    CHECK_REFUSED("`path`", actorrt_trace_start(NULL, 0));
    CHECK_REFUSED("directory", actorrt_trace_start(".", 0));
    CHECK_REFUSED("1 to 10000000", actorrt_trace_start("trace", SIZE_MAX));
    CHECK_OK(actorrt_trace_stop());
    actorrt_release(actor);
}
