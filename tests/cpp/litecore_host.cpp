// LiteCore's present actor API, on the base classes of a host: those in hosts/litecore.
#include "support.hpp"

#include <actorrt/compat/litecore/batcher.hpp>

#include <stdexcept>

using namespace litecore;
using namespace litecore::actor;

namespace {

struct Row : RefCounted {};

class Table : public Actor {
public:
    explicit Table(Journal log, Timer::duration latency = {}, std::size_t capacity = 0)
        : Actor(ActorLog, "table"), journal(std::move(log)),
          rows(this, "insert", &Table::_insert, latency, capacity) {}

    void note(const char* text) { enqueue(FUNCTION_TO_QUEUE(Table::_note), text); }
    void noteLater(const char* text) {
        enqueueAfter(delay_t(0.02), FUNCTION_TO_QUEUE(Table::_note), text);
    }
    void fail() { enqueue(FUNCTION_TO_QUEUE(Table::_fail)); }

    /// Its next events wait until the result is opened.
    Latch hold() {
        const Latch entered, gate;
        enqueue(FUNCTION_TO_QUEUE(Table::_wait), entered, gate);
        entered.wait();
        return gate;
    }

    using Actor::logStats;

    Journal journal;
    bool isReadOnly = false;
    ActorBatcher<Table, Row> rows;
    ActorCountBatcher<Table> hits{this, "count", &Table::_count};

protected:
    ~Table() override { journal.add("destroyed"); }

private:
    void _note(const std::string& text) {
        CHECK(currentActor() == this);
        journal.add(text);
    }
    void _fail() { throw std::runtime_error(actorName() + " failed"); }
    void _wait(const Latch& entered, const Latch& gate) {
        CHECK(currentActor() == this);
        entered.open();
        gate.wait();
    }
    void _insert(int generation) {
        CHECK(currentActor() == this);
        const auto batch = rows.pop(generation);
        if (isReadOnly)
            throw std::runtime_error("read-only");
        journal.add(batch ? std::to_string(batch->size()) + " rows" : "stale");
    }
    void _count() { journal.add(std::to_string(hits.take()) + " hits"); }
};

class Watched : public Table {
public:
    using Table::Table;

private:
    void afterEvent() override { journal.add(std::to_string(eventCount()) + " left"); }
    void caughtException(const std::exception& exception) override {
        journal.add(exception.what());
    }
};

/// The executor of the timers, or of the async tasks, lasts as long as the process.
void keepsItsThread() {
    check_allow_leaks();
}

} // namespace

TEST(events_run_in_order_and_keep_the_actor_by_the_hosts_count) {
    const Journal journal;
    Retained<Table> table = new Table(journal);
    const Latch gate = table->hold();
    std::string text = "one";
    table->note(text.c_str());
    text = "two";
    table->noteLater(text.c_str());
    CHECK(table->refCount() == 4 && table->eventCount() == 3 && !Actor::currentActor());
    table = {};
    gate.open();
    journal.waitFor("one, two, destroyed");
}

TEST(the_hooks_run_while_the_event_counts_and_keeps_the_actor) {
    const Journal journal;
    Retained<Table> table = new Watched(journal);
    const Latch gate = table->hold();
    table->fail();
    table = {};
    gate.open();
    journal.waitFor("destroyed");
    CHECK_TEXT(journal.text(), "2 left, table failed, 1 left, destroyed");
}

TEST(it_logs_through_the_host) {
    const Journal ours = captureLog();
    const Retained<Table> table = new Table({});
    table->fail();
    table->waitTillCaughtUp();
    table->say("hello");
    table->logStats();
    CHECK_TEXT(kC4Cpp_DefaultLog.lines.text(), "actor \"table\" threw: table failed");
    CHECK_TEXT(ActorLog.lines.text(), "table: hello, table has handled 1 events, and has 0 left");
    CHECK_TEXT(ours.text(), "");
}

TEST(a_callback_runs_as_an_event_and_keeps_the_actor) {
    const Journal journal;
    Retained<Table> table = new Watched(journal);
    std::function<void(const std::string&)> callback =
        table->asynchronize("reply", [journal](const std::string& text) { journal.add(text); });
    table = {};
    callback("answer");
    journal.waitFor("answer, 1 left");
    CHECK(!journal.has("destroyed"));
    callback = nullptr;
    journal.waitFor("destroyed");
}

TEST(a_refused_event_is_logged_by_its_name_and_lets_the_actor_go) {
    const Journal log = captureLog();
    const Retained<Table> table = new Table({});
    actorrt::stop(table->actorRef()).get();
    table->note("late");
    table->rows.push(new Row);
    CHECK_CONTAINS(log.text(), "a call to Table::_note from ");
    CHECK_EQ(table->refCount(), 1);
}

TEST(a_mailbox_with_no_actor_is_only_a_parent) {
    Mailbox parent(nullptr, "parent");
    struct Child : Actor {
        explicit Child(Mailbox* parent) : Actor(ActorLog, "child", parent) {}
    };
    CHECK_TEXT(Retained<Child>(new Child(&parent))->actorName(), "child");
    CHECK_THROWS(actorrt::Status::InvalidArgument, parent.enqueue("call", mustNotRun));
}

TEST(async_tasks_run_off_the_callers_thread_also_after_a_scope) {
    keepsItsThread();
    static const auto caller = std::this_thread::get_id();
    const auto task = [](void* tally) {
        CHECK(std::this_thread::get_id() != caller);
        static_cast<Tally*>(tally)->add();
    };
    static Tally runs;
    {
        const actorrt::Scope scope;
        Mailbox::runAsyncTask(task, &runs);
    }
    Mailbox::runAsyncTask(task, &runs);
    runs.waitFor(2);
}

TEST(a_batcher_calls_back_at_the_first_item_and_when_it_is_full) {
    const Journal journal;
    const auto noting = [&](const std::string& when) {
        return [=](int generation) { journal.add(when + std::to_string(generation)); };
    };
    Batcher<Row> batcher(noting("now "), noting("later "), 1h, 2);
    CHECK(!batcher.pop());
    for (int i = 0; i < 3; ++i)
        batcher.push(new Row);
    CHECK_EQ(batcher.pop(0)->size(), 3);
    batcher.push(new Row);
    CHECK(!batcher.pop(0));
    CHECK_EQ(batcher.pop(AnyGen)->size(), 1);
    CHECK_TEXT(journal.text(), "later 0, now 0, later 1");
}

TEST(an_actors_batch_is_an_event_from_its_first_item_and_a_full_one_leaves_none) {
    const Journal journal;
    Retained<Table> table = new Watched(journal, 1h, 2);
    table->rows.push(new Row);
    table->waitTillCaughtUp();
    CHECK_EQ(table->eventCount(), 1);
    table->rows.push(new Row);
    table = {};
    journal.waitFor("2 rows, 1 left, destroyed");
}

TEST(a_batch_that_was_popped_early_does_not_hide_the_next) {
    const Journal journal;
    const Retained<Table> table = new Table(journal);
    for (const int later : {0, 2}) {
        const Latch gate = table->hold();
        table->rows.push(new Row);
        CHECK_EQ(table->rows.pop()->size(), 1);
        for (int i = 0; i < later; ++i)
            table->rows.push(new Row);
        gate.open();
        table->waitTillCaughtUp();
    }
    CHECK_TEXT(journal.text(), "stale, 2 rows");
}

TEST(a_shutdown_processes_the_pending_batch) {
    const Journal journal;
    Retained<Table>(new Table(journal, 1h))->rows.push(new Row);
    CHECK_OK(actorrt::shutdown(patience));
    CHECK_TEXT(journal.text(), "1 rows, destroyed");
}

TEST(a_batchs_exception_is_caught_before_its_event_ends) {
    const Journal journal;
    const Retained<Table> table = new Watched(journal);
    table->isReadOnly = true;
    table->rows.push(new Row);
    journal.waitFor("read-only, 1 left");
}

TEST(an_item_that_a_stop_refuses_does_not_hold_back_the_actors_own) {
    const Journal log = captureLog(), journal;
    const Retained<Table> table = new Table(journal, 1h);
    const Latch gate = table->hold();
    table->asynchronize("push", [&] { table->rows.push(new Row); })();
    const auto stopped = actorrt::stop(table->actorRef());
    table->rows.push(new Row);
    gate.open();
    stopped.get(patience);
    CHECK_TEXT(journal.text(), "2 rows");
}

TEST(a_count_is_taken_by_one_event) {
    const Journal journal;
    const Retained<Table> table = new Table(journal);
    const Latch gate = table->hold();
    table->hits.add();
    table->hits.add(2);
    gate.open();
    table->waitTillCaughtUp();
    CHECK_TEXT(journal.text(), "3 hits");
}

TEST(a_timer_is_moved_only_earlier_if_that_is_asked_for) {
    keepsItsThread();
    const Tally calls;
    Timer timer([calls] { calls.add(); });
    CHECK(!timer.scheduled());
    CHECK(timer.fireEarlierAfter(std::chrono::hours::max()));
    CHECK(timer.fireEarlierAfter(1h));
    CHECK(!timer.fireEarlierAfter(2h));
    CHECK(timer.scheduled());
    timer.stop();
    CHECK(!timer.scheduled());

    const auto due = Timer::clock::now() + 10ms;
    timer.fireAt(Timer::time::max());
    timer.fireAt(due);
    calls.waitFor(1);
    CHECK(Timer::clock::now() >= due);
    timer.fireAt(Timer::time::min());
    calls.waitFor(2);
    CHECK_EVENTUALLY(!timer.scheduled());
    CHECK_EQ(calls, 2);
}

TEST(a_timer_that_is_put_off_fires_once_and_at_its_last_time) {
    keepsItsThread();
    const Latch entered, gate;
    Timer blocker([=] {
        entered.open();
        gate.wait();
    });
    blocker.fireAfter(0s);
    entered.wait();

    const Tally calls;
    Timer timer([calls] { calls.add(); });
    timer.fireAfter(0s);
    timer.fireAfter(1h);
    const auto due = Timer::clock::now() + 30ms;
    CHECK(timer.fireEarlierAt(due));
    gate.open();
    calls.waitFor(1);
    CHECK(Timer::clock::now() >= due);
    CHECK_EVENTUALLY(!timer.scheduled());
    CHECK_EQ(calls, 1);
}

TEST(a_timers_function_may_set_it_again_throw_and_delete_it) {
    keepsItsThread();
    const Journal log = captureLog();
    const Token token = makeToken();
    Timer* timer = nullptr;
    timer = new Timer([&timer, token, calls = 0]() mutable {
        CHECK(timer->scheduled());
        if (++calls == 1) {
            CHECK(timer->fireEarlierAfter(1ms));
            throw std::runtime_error("first");
        }
        delete timer;
        CHECK_EQ(calls, 2);
    });
    timer->fireAfter(0s);
    CHECK_EVENTUALLY(isReturned(token));
    CHECK_CONTAINS(log.text(), "first");
}

TEST(a_timer_can_delete_itself_after_it_has_fired) {
    keepsItsThread();
    const Token token = makeToken();
    const Latch fired;
    auto* timer = new Timer([fired, token] { fired.open(); });
    timer->autoDelete();
    timer->fireAfter(0s);
    CHECK_EVENTUALLY(isReturned(token));
    CHECK(fired.isOpen());
}

TEST(a_timers_destructor_waits_for_its_function_and_prevents_the_next) {
    keepsItsThread();
    const Token token = makeToken();
    for (int round = 0; round < 200; ++round) {
        std::atomic<bool> isInside{false};
        const Latch began;
        {
            Timer timer([&, token] {
                isInside = true;
                began.open();
                std::this_thread::yield();
                timer.fireAfter(0s);
                isInside = false;
            });
            timer.fireAfter(0s);
            began.spin();
        }
        CHECK(!isInside && isReturned(token));
    }
}

TEST(timers_fire_one_at_a_time) {
    keepsItsThread();
    const Latch entered, gate, second;
    Timer first([=] {
        entered.open();
        gate.wait();
    });
    Timer next([=] { second.open(); });
    first.fireAfter(0s);
    entered.wait();
    next.fireAfter(0s);
    outwaitTimers(5ms);
    CHECK(!second.isOpen());
    gate.open();
    second.wait();
}

TEST(a_timer_outlasts_a_scope_and_is_quietly_refused_after_a_shutdown) {
    keepsItsThread();
    const Tally calls;
    Timer timer([calls] { calls.add(); });
    {
        const actorrt::Scope scope;
        timer.fireAfter(1h);
    }
    CHECK_EVENTUALLY(!timer.scheduled());
    timer.fireAfter(0s);
    calls.waitFor(1);
    CHECK_OK(actorrt::shutdown(patience));
    const Journal log = captureLog();
    timer.fireAfter(0s);
    CHECK(!timer.scheduled() && log.text().empty());
}
