// Topics: order, sharing, lifetimes and backpressure.
#include "metrics_support.hpp"

using namespace actorrt;

namespace {

class Reader : public OpenActor {
public:
    explicit Reader(Journal journal = {}, const ActorOptions& options = {})
        : OpenActor("reader", options), _journal(std::move(journal)) {
        expose("price", &Reader::onPrice);
    }
    void onText(const std::string& text) { _journal.add(text); }
    void onPrice(const std::string& symbol, double price) {
        _journal.add(symbol + " " + std::to_string(static_cast<int>(price)));
    }

private:
    Journal _journal;
};

class Stranger : public Actor {
public:
    void onText(const std::string& /*text*/) { mustNotRun(); }
};

/// It cannot be copied or moved by mistake.
using Big = std::unique_ptr<const Token>;

ActorOptions dropping(Overflow overflow) {
    ActorOptions options = withCapacity(1);
    options.overflow = overflow;
    return options;
}

} // namespace

TEST(each_subscriber_gets_each_publisher_s_messages_in_order) {
    constexpr int publishers = 3, count = MANY(2000), subscribers = 150;
    const Topic<int, int> topic;
    std::vector<std::array<int, publishers>> next(subscribers);
    std::vector<Retained<OpenActor>> actors;
    for (auto& own : next) {
        actors.push_back(spawn("", withCapacity(actors.size() % 50 == 0 ? 4 : 0)));
        topic.subscribe(actors.back(), [&own, self = actors.back().get()](int publisher, int n) {
            CHECK(Actor::currentActor() == self);
            CHECK_EQ(own[publisher]++, n);
        });
    }
    std::vector<std::thread> threads;
    threads.reserve(publishers);
    for (int publisher = 0; publisher < publishers; ++publisher) {
        threads.emplace_back([&, publisher] {
            for (int n = 0; n < count; ++n)
                CHECK_OK(topic.publish(publisher, n));
        });
    }
    for (auto& thread : threads)
        thread.join();
    for (const auto& actor : actors)
        actor->waitTillCaughtUp();
    for (const auto& own : next)
        CHECK(own == std::array{count, count, count});
}

TEST(they_share_one_copy_which_goes_with_the_last_of_them) {
    const Topic<Big> topic;
    const Token token = makeToken();
    auto big = std::make_unique<const Token>(token);
    const Tally seen;
    const auto quick = spawn(), slow = spawn();
    for (const auto& actor : {quick, slow}) {
        topic.subscribe(actor, [seen, address = big.get()](const Big& shared) {
            CHECK(shared.get() == address);
            seen.add();
        });
    }
    const Latch gate = slow->hold();
    CHECK_OK(topic.publish(std::move(big)));
    quick->waitTillCaughtUp();
    CHECK(seen == 1 && !isReturned(token));
    gate.open();
    slow->waitTillCaughtUp();
    CHECK(seen == 2 && isReturned(token));
}

TEST(a_publication_keeps_its_place_among_the_other_messages) {
    const Journal journal;
    const Topic<std::string> topic;
    const auto reader = makeRetained<Reader>(journal);
    const Latch gate = reader->hold();
    CHECK_OK(topic.publish("too early"));
    const Subscription subscription = topic.subscribe(reader, &Reader::onText);
    CHECK_OK(reader->enqueue(journal.adding("before")));
    CHECK_OK(topic.publish("news"));
    CHECK_OK(reader->enqueue(journal.adding("after")));
    CHECK(subscription.cancel() && !subscription.cancel() && !Subscription().cancel());
    CHECK_OK(topic.publish("too late"));
    gate.open();
    reader->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "before, news, after");
}

TEST(a_subscription_ends_with_its_actor_and_keeps_none_alive) {
    const Journal log = captureLog();
    const Topic<> topic;
    const Token token = makeToken();
    auto released = spawn();
    const auto stopped = spawn(), killed = spawn();
    for (const auto& actor : {released, stopped, killed})
        topic.subscribe(actor, [token] { mustNotRun(); });
    CHECK_EQ(topic.subscriberCount(), 3);
    released = nullptr;
    const Latch gate = stopped->hold();
    const auto stopping = stop(stopped);
    kill(killed).get(patience);
    CHECK_OK(topic.publish());
    gate.open();
    CHECK_EVENTUALLY(topic.subscriberCount() == 0 && isReturned(token));
    stopping.get(patience);
    CHECK(!topic.subscribe(stopped, mustNotRun).cancel());
    CHECK_TEXT(log.text(), "");
}

TEST(a_full_subscriber_holds_back_the_publisher_and_no_other_subscriber) {
    const Journal ofSlow, ofQuick;
    const Topic<std::string> topic;
    const auto slow = makeRetained<Reader>(ofSlow, withCapacity(1));
    const auto quick = makeRetained<Reader>(ofQuick);
    topic.subscribe(slow, &Reader::onText);
    topic.subscribe(quick, &Reader::onText);
    const Latch gate = slow->hold();
    CHECK_OK(topic.tryPublish("1"));
    CHECK_STATUS(topic.tryPublish("refused"), Status::Full);

    const auto publisher = spawn("publisher");
    runOn(publisher, [&] { CHECK_OK(topic.publish("2")); }).get(patience);
    CHECK_EVENTUALLY(dump().find("actor \"publisher\": muted") != std::string::npos);
    const auto sent = topic.publishAsync("3");
    BlockedCall blocked([&] { return topic.publish("4"); });
    ofQuick.waitFor("1, 2, 3, 4");
    CHECK(!sent.ready());

    gate.open();
    CHECK_OK(blocked.finish());
    sent.get(patience);
    ofSlow.waitFor("1, 2, 3, 4");
}

TEST(a_publisher_whose_wait_fails_has_still_reached_everyone) {
    const Journal journal;
    const Topic<std::string> topic;
    const auto reader = makeRetained<Reader>(journal, withCapacity(1));
    topic.subscribe(reader, &Reader::onText);
    const Latch gate = reader->hold();
    CHECK_OK(topic.publish("1"));
    actorrt_thread_limit_waits(MILLISECOND);
    CHECK_STATUS(topic.publish("2"), Status::Timeout);
    actorrt_thread_limit_waits(ACTORRT_FOREVER);
    CHECK(topic.publishAsync("3").cancel());
    gate.open();
    journal.waitFor("1, 2, 3");
}

TEST(a_subscriber_that_drops_holds_nobody_back) {
    const Journal ofOldest, ofNewest, log = captureLog();
    const Topic<std::string> topic;
    const Retained<Reader> readers[] = {
        makeRetained<Reader>(ofOldest, dropping(Overflow::DropOldest)),
        makeRetained<Reader>(ofNewest, dropping(Overflow::DropNewest))};
    const Latch gates[] = {readers[0]->hold(), readers[1]->hold()};
    for (const auto& reader : readers)
        topic.subscribe(reader, &Reader::onText);
    CHECK_OK(topic.publish("1"));
    CHECK_OK(topic.publish("2"));
    CHECK_OK(topic.tryPublish("3"));
    topic.publishAsync("4").get(patience);
    for (int which : {0, 1}) {
        gates[which].open();
        readers[which]->waitTillCaughtUp();
    }
    CHECK_TEXT(ofOldest.text() + " and " + ofNewest.text(), "4 and 1");
    CHECK_EQ(sample("actorrt_messages_dropped_total", "actor", "reader"), 6);
    CHECK_TEXT(log.text(), "");
}

TEST(full_subscribers_that_publish_to_each_other_keep_going) {
    const Journal log = captureLog();
    const Topic<int> topic;
    const Tally heard;
    std::vector<Retained<OpenActor>> actors;
    for (int n = 0; n < 4; ++n) {
        actors.push_back(spawn("", withCapacity(1)));
        topic.subscribe(actors.back(), [=](int depth) {
            heard.add();
            if (depth > 0)
                CHECK_OK(topic.publish(depth - 1));
        });
    }
    CHECK_OK(topic.publish(4));
    heard.waitFor(4 + 16 + 64 + 256 + 1024);
}

TEST(through_a_supervised_reference_it_outlives_restarts) {
    const Journal journal;
    const Topic<std::string> topic;
    Supervisor supervisor;
    const auto reader = supervisor.supervise<Reader>(journal);
    topic.subscribe(reader, &Reader::onText);
    const Latch gate = reader.as<Reader>()->hold();
    CHECK_OK(topic.publish("before"));
    const auto killed = kill(reader);
    CHECK_OK(topic.publish("during"));
    gate.open();
    journal.waitFor("before, during");
    stop(reader).get(patience);
    CHECK_EVENTUALLY(topic.subscriberCount() == 0);
}

TEST(a_router_gives_each_to_one_worker_and_can_do_so_by_key) {
    const Topic<std::string, int> topic;
    const auto router = Router::of<Reader>(Routing::ByKey, 4);
    std::mutex mutex;
    std::map<std::string, const Actor*> workerOf;
    const Tally heard;
    topic.subscribe(router, [&](const std::string& key, int /*n*/) {
        const std::lock_guard lock(mutex);
        CHECK(workerOf.emplace(key, Actor::currentActor()).first->second == Actor::currentActor());
        heard.add();
    });
    for (int n = 0; n < 200; ++n)
        CHECK_OK(topic.publish("key " + std::to_string(n % 20), n));
    stop(router).get(patience);
    CHECK_EQ(heard, 200);
}

TEST(a_named_topic_is_found_again_and_converts_values) {
    const Journal journal, log = captureLog();
    const auto reader = makeRetained<Reader>(journal);
    topic("prices").subscribe(reader, &Reader::onPrice);
    topic("prices").subscribe(reader, "price");
    for (int n = 0; n < 1000; ++n)
        CHECK_OK(topic("unused " + std::to_string(n)).publish(n));
    CHECK_OK(topic("prices").publish("ACME", 12.5));
    CHECK_OK(topic("prices").publish("too few"));
    reader->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "ACME 12, ACME 12");
    CHECK_EQ(occurrences(log, "expected 2 argument(s), got 1"), 2);
}

TEST(mistakes_are_named) {
    const Journal log = captureLog();
    const auto reader = makeRetained<Reader>();
    CHECK_THROWS(Status::NotFound, topic("t").subscribe(reader, "missing"));
    CHECK_THROWS(Status::InvalidArgument, topic("t").subscribe(ActorRef(), "price"));
    CHECK_THROWS(Status::InvalidArgument, topic("t").subscribe(Supervisor(), "price"));
    CHECK_THROWS(Status::InvalidArgument, topic(""));
    const Topic<std::string> typed;
    typed.subscribe(reader, &Stranger::onText);
    CHECK_OK(typed.publish("x"));
    log.waitFor("Stranger was sent to an actor of class");
}

TEST(subscribers_come_and_go_while_others_publish) {
    const Topic<int> topic;
    const Latch done;
    const Tally heard;
    const auto steady = spawn("", withCapacity(64));
    topic.subscribe(steady, [heard](int n) {
        CHECK_EQ(heard, n);
        heard.add();
    });
    int published = 0;
    std::thread publisher([&] {
        while (!done.isOpen())
            CHECK_OK(topic.publish(published++));
    });
    for (int n = 0; n < MANY(20'000); ++n) {
        const auto subscription = topic.subscribe(spawn(), [](int) {});
        if (n % 2 == 0)
            subscription.cancel();
    }
    done.open();
    publisher.join();
    steady->waitTillCaughtUp();
    CHECK_EQ(heard, published);
    CHECK_EVENTUALLY(topic.subscriberCount() == 1);
}
