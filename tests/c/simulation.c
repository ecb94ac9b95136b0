// Simulations and diagnostics from C.
#include "futures.h"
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

static int iterations;

static void run_loop(void* executor, actorrt_value* value, actorrt_error* error) {
    (void)value;
    (void)error;
    CHECK_OK(actorrt_hosted_wait(executor, HOUR / 2));
    CHECK_EQ(actorrt_now(), HOUR / 2);
    while (actorrt_hosted_wait(executor, ACTORRT_FOREVER) == ACTORRT_OK) {
        CHECK_OK(actorrt_hosted_run(executor));
        bump(&iterations);
    }
    CHECK_EQ(actorrt_hosted_wait(executor, 0), ACTORRT_OK);
    CHECK_OK(actorrt_hosted_run(executor));
    // Nothing else can run.
    CHECK_EQ(actorrt_hosted_wait(executor, ACTORRT_FOREVER), ACTORRT_CLOSED);
    CHECK_OK(actorrt_hosted_close(executor));
}

TEST(a_hosted_executor_joins_the_simulation_that_is_its_fallback) {
    actorrt_actor_options options = actor_options();
    actorrt_simulation* simulation = NULL;
    actorrt_future* now = NULL;
    probe call = {0};
    int descriptor = -1;
    int stops = 0;
    CHECK_OK(actorrt_hosted_create(NULL, &options.executor, &descriptor));
    CHECK_REFUSED("not a simulation", actorrt_hosted_wait(options.executor, 0));
    actorrt_release(options.executor);

    CHECK_OK(actorrt_simulation_create(NULL, &simulation));
    CHECK_OK(actorrt_hosted_create(actorrt_simulation_current(), &options.executor, &descriptor));
    CHECK_REFUSED("only a call", actorrt_hosted_wait(options.executor, 0));
    CHECK_OK(actorrt_future_delay(0, &now));
    CHECK_OK(actorrt_future_then_on(now, actorrt_simulation_current(), NULL, run_loop,
                                    options.executor, NULL));
    options.on_stop = bump;
    actorrt_actor* actor = spawn_with(&options, &stops, NULL);
    CHECK_OK(actorrt_actor_enqueue_after(actor, HOUR, probe_run, &call, probe_drop, NULL));
    CHECK_OK(actorrt_simulation_run(simulation));
    CHECK(actorrt_now() == HOUR && call.runs == 1 && iterations == 1 && stops == 0);
    CHECK_OK(actorrt_simulation_close(simulation));
    CHECK_EQ(stops, 1);
    actorrt_release(actor);
    actorrt_release(now);
    actorrt_release(options.executor);
    actorrt_release(simulation);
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
