// What the metrics count. test_metrics.py has Prometheus' own parser read the text.
#include "metrics_support.hpp"

using namespace actorrt;

namespace shop {
class Cart : public OpenActor {
public:
    using OpenActor::OpenActor;
    int fail() { throw Oops(); }
};
class Till : public OpenActor {};
} // namespace shop

namespace {

long of(const std::string& actor, const std::string& metric) {
    return sample("actorrt_" + metric, "actor", actor);
}

long seriesOf(const std::string& metric) {
    const Journal text;
    text.add(metrics());
    return occurrences(text, "\n" + metric + "{");
}

} // namespace

TEST(an_actor_counts_under_its_name_or_else_its_class) {
    const auto named = makeRetained<shop::Cart>("basket"), unnamed = makeRetained<shop::Cart>();
    const Retained<shop::Till> fromNew = new shop::Till;
    for (OpenActor* actor : std::vector<OpenActor*>{named, named, unnamed, fromNew})
        actor->ask(doNothing).get(patience);
    CHECK_EQ(of("basket", "messages_handled_total"), 2);
    CHECK_EQ(of("shop::Cart", "messages_handled_total"), 1);
    CHECK_EQ(of("shop::Till", "messages_handled_total"), 1);
    CHECK_EQ(of("shop::Till", "actors"), 1);
    CHECK_TEXT(named->actorName(), "basket");
    CHECK_TEXT(unnamed->actorName(), "");
}

TEST(counts_outlast_their_actors_and_never_fall) {
    constexpr long count = MANY(20'000);
    const Latch done;
    std::thread scraper([&] {
        for (long latest = 0; !done.isOpen();) {
            const long now = of("brief", "messages_handled_total");
            CHECK_GE(now, std::exchange(latest, now));
            CHECK_LE(now, 2 * count);
        }
    });
    for (long n = 0; n < count; ++n) {
        const auto actor = spawn("brief");
        CHECK_OK(actor->enqueue(doNothing));
        CHECK_OK(actor->enqueue(doNothing));
    }
    CHECK_EVENTUALLY(actorrt_live_handles() == 0);
    done.open();
    scraper.join();
    CHECK_EQ(of("brief", "messages_handled_total"), 2 * count);
    CHECK_EQ(of("brief", "actors"), 0);
}

TEST(timers_count_as_messages_and_cancelled_calls_and_continuations_do_not) {
    const auto actor = spawn("busy");
    const Latch gate = actor->hold(), fired;
    CHECK(actor->ask(mustNotRun).cancel());
    actor->enqueueAfter(1ms, [fired] { fired.open(); });
    gate.open();
    fired.wait();
    startOn(actor, [] { return delay(1ms).then([] {}); }).get(patience);
    stop(actor).get(patience);
    CHECK_EQ(of("busy", "messages_handled_total"), 3);
}

TEST(each_failed_call_counts_once) {
    const Journal log = captureLog();
    const auto cart = makeRetained<shop::Cart>("cart");
    CHECK_OK(cart->enqueue(&shop::Cart::fail));
    oopsOf(cart->ask(&shop::Cart::fail));
    oopsOf(startOn(cart, [] { return delay(1ms).then([] { throw Oops(); }); }));
    cart->expose("one", [](int) {});
    CHECK_OUTCOME(ActorRef(cart).ask("one", "not a number"), Status::InvalidArgument);
    CHECK_EQ(of("cart", "messages_failed_total"), 4);
    CHECK_EQ(of("cart", "messages_handled_total"), 4);
}

TEST(the_depth_is_a_sum_and_the_high_water_mark_is_one_mailbox_s) {
    const auto first = spawn("queue"), second = spawn("queue");
    const Latch gates[] = {first->hold(), second->hold()};
    for (int n = 0; n < 30; ++n)
        CHECK_OK((n < 20 ? first : second)->enqueue(doNothing));
    CHECK_OK(second->enqueueUrgent(doNothing));
    CHECK_EQ(of("queue", "mailbox_depth"), 31);
    for (const Latch& gate : gates)
        gate.open();
    CHECK_EVENTUALLY(first->eventCount() + second->eventCount() == 0);
    CHECK_EQ(of("queue", "mailbox_depth"), 0);
    CHECK_EQ(of("queue", "mailbox_high_water"), 20);
}

TEST(the_high_water_mark_needs_no_scrape_at_the_time) {
    const auto actor = spawn("queue");
    const Latch gate = actor->hold(), last;
    for (int n = 1; n < 50; ++n)
        CHECK_OK(actor->enqueue(doNothing));
    CHECK_OK(actor->enqueue([last] { last.open(); }));
    gate.open();
    last.wait();
    CHECK_EQ(of("queue", "mailbox_high_water"), 50);
}

TEST(a_kill_s_dead_letters_are_dropped_and_a_restart_is_counted) {
    const Journal log = captureLog();
    Supervisor supervisor;
    const auto child = supervisor.supervise<shop::Cart>("child");
    const auto first = child.as<shop::Cart>();
    const Latch gate = first->hold();
    CHECK_OK(first->enqueue(mustNotRun));
    const auto asked = first->ask(mustNotRun);
    const auto killed = kill(child);
    gate.open();
    CHECK_OUTCOME(asked, Status::Closed);
    CHECK(child.as<shop::Cart>() != first);
    CHECK_EQ(of("child", "messages_dropped_total"), 2);
    CHECK_EQ(of("child", "restarts_total"), 1);
}

TEST(names_past_the_limit_count_under_their_class_and_keep_their_names) {
    std::vector<Retained<shop::Cart>> carts;
    for (int n = 0; n < 2000; ++n) {
        carts.push_back(makeRetained<shop::Cart>("cart " + std::to_string(n)));
        carts.back()->ask(doNothing).get(patience);
    }
    CHECK_EQ(seriesOf("actorrt_messages_handled_total"), 501);
    CHECK_EQ(of("shop::Cart", "messages_handled_total"), 1500);
    CHECK_TEXT(carts.back()->actorName(), "cart 1999");
    const std::string endless(100'000, 'x');
    CHECK(spawn(endless)->actorName() == endless);
}

TEST(pools_schedulers_and_named_spaces_have_theirs) {
    ThreadPoolOptions options;
    options.name = "disk";
    ThreadPool pool(options);
    for (int n = 0; n < 5; ++n)
        pool.post(doNothing);
    pool.wait();
    CHECK_EQ(sample("actorrt_pool_finished_tasks_total", "pool", "disk"), 5);
    CHECK_EQ(sample("actorrt_pool_queued_tasks", "pool", "disk"), 0);

    spawn("", {workers(1)})
        ->ask([] { CHECK_EQ(sample("actorrt_scheduler_awake_threads", "scheduler", "test"), 1); })
        .get(patience);

    SequentialSpace space;
    registerSpace("jobs", space);
    space.put("job", 1);
    space.put("job", 2);
    space.get("job", 1);
    const auto waiting = space.getAsync("other");
    CHECK_EQ(sample("actorrt_space_puts_total", "space", "jobs"), 2);
    CHECK_EQ(sample("actorrt_space_tuples", "space", "jobs"), 1);
    CHECK_EQ(sample("actorrt_space_waiting_reads", "space", "jobs"), 1);
    CHECK(waiting.cancel());
    unregisterSpace("jobs");
}

TEST(a_forked_child_counts_from_zero_under_the_same_labels) {
    skipIfBusyThreadsCannotFork();
    makeRetained<shop::Cart>()->ask(doNothing).get(patience);
    CHECK_EVENTUALLY(actorrt_live_handles() == 0);
    runInChild([] {
        CHECK_EQ(of("shop::Cart", "messages_handled_total"), 0);
        const auto cart = makeRetained<shop::Cart>();
        cart->ask(doNothing).get(patience);
        CHECK_EQ(of("shop::Cart", "messages_handled_total"), 1);
    });
}
