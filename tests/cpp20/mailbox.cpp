// A Mailbox, as a member of a class that counts its own references.
#include "support.hpp"

#include <actorrt/coroutine.hpp>

#include <stdexcept>

using actorrt::Future;
using actorrt::Mailbox;
using actorrt::Promise;
using actorrt::Status;

namespace {

/// It starts with one reference, and no base class of ours.
class Widget {
public:
    explicit Widget(Journal log, const actorrt::ActorOptions& options = {})
        : journal(std::move(log)), mailbox(this, "widget", options) {}
    Widget(const Widget&) = delete;
    Widget& operator=(const Widget&) = delete;

    friend void retain(Widget* widget) { ++widget->count; }
    friend void release(Widget* widget) {
        if (--widget->count == 0)
            delete widget;
    }

    /// Returns once it is in a call, which lasts until the result is opened.
    Latch hold() const {
        const Latch entered, gate;
        CHECK_OK(mailbox.enqueue([entered, gate] {
            entered.open();
            gate.wait();
        }));
        entered.wait();
        return gate;
    }

    std::atomic<int> count{1};
    Journal journal;
    Mailbox mailbox;
    std::function<void(const Mailbox&)> onDestroy;

private:
    ~Widget() {
        if (onDestroy)
            onDestroy(mailbox);
        journal.add("destroyed");
    }
};

} // namespace

TEST(calls_run_one_at_a_time_in_each_senders_order) {
    const Mailbox mailbox("plain");
    int last[2] = {};
    const auto send = [&](int sender) {
        for (int n = 1; n <= 10'000; ++n) {
            mailbox.enqueue([&, sender, n] {
                CHECK(mailbox.isCurrent());
                CHECK_EQ(++last[sender], n);
            });
        }
    };
    std::thread other(send, 1);
    send(0);
    other.join();
    CHECK_EQ(mailbox.ask([&] { return last[0] + last[1]; }).get(), 20'000);
    CHECK(!mailbox.isCurrent() && mailbox.name() == "plain");
}

TEST(a_call_keeps_the_owner_until_its_captures_are_gone) {
    const Journal journal;
    auto* widget = new Widget(journal);
    const Latch gate = widget->hold();
    const auto onDrop = [](Widget* it) { it->journal.add("dropped"); };
    widget->mailbox.enqueue([own = std::unique_ptr<Widget, decltype(onDrop)>(widget, onDrop)] {
        own->journal.add("ran");
    });
    CHECK(widget->count == 3 && widget->mailbox.eventCount() == 2);
    release(widget);
    gate.open();
    journal.waitFor("ran, dropped, destroyed");
}

TEST(a_timer_keeps_the_owner_until_it_is_cancelled) {
    const Journal journal;
    auto* widget = new Widget(journal);
    const Tally beats;
    const auto late = widget->mailbox.enqueueAfter(1h, mustNotRun);
    const auto repeating = widget->mailbox.enqueueEvery(1ms, [beats] { beats.add(); });
    release(widget);
    beats.waitFor(2);
    CHECK(late.cancel() && journal.text().empty());
    CHECK(repeating.cancel());
    journal.waitFor("destroyed");
}

TEST(a_continuation_runs_on_the_mailbox_and_keeps_the_owner) {
    const Journal journal;
    auto* widget = new Widget(journal);
    const Promise<void> first, second;
    const auto go = [widget] {
        CHECK(widget->mailbox.isCurrent());
        widget->journal.add("step");
    };
    widget->mailbox.enqueue([=] {
        first.future().then([=] {
            go();
            second.future().then(go);
        });
    });
    widget->mailbox.waitTillCaughtUp();
    CHECK_EVENTUALLY(widget->count == 2);
    release(widget);
    first.setValue();
    journal.waitFor("step");
    CHECK(!journal.has("destroyed"));
    second.setValue();
    journal.waitFor("step, step, destroyed");
}

TEST(a_coroutine_lets_other_calls_run_and_keeps_the_owner) {
    const Journal journal;
    auto* widget = new Widget(journal);
    const Promise<int> number;
    const Future<int> doubled = widget->mailbox.ask([=]() -> Future<int> {
        const int n = co_await number.future();
        widget->journal.add("resumed");
        co_return 2 * n;
    });
    widget->mailbox.ask(journal.adding("other")).get();
    release(widget);
    number.setValue(21);
    CHECK_EQ(doubled.get(), 42);
    journal.waitFor("other, resumed, destroyed");
}

TEST(a_kill_lets_go_of_the_owner_for_all_that_it_drops) {
    const Journal log = captureLog(), journal;
    auto* widget = new Widget(journal);
    const Promise<void> never;
    widget->mailbox.enqueue([=] { never.future().then([](const Future<void>&) {}); });
    const Latch gate = widget->hold();
    widget->mailbox.enqueue(mustNotRun);
    widget->mailbox.enqueueAfter(1h, mustNotRun);
    const auto killed = actorrt::kill(widget->mailbox.ref());
    CHECK_STATUS(widget->mailbox.enqueue(mustNotRun), ACTORRT_CLOSED);
    release(widget);
    gate.open();
    killed.wait();
    journal.waitFor("destroyed");
}

TEST(the_owners_destructor_is_no_call_and_may_wait_and_go_on) {
    const Journal log = captureLog();
    const std::function<void(const Mailbox&)> lastHolders[] = {
        [](const Mailbox& /*mailbox*/) {},
        [](const Mailbox& it) { it.enqueueAfter(1ms, doNothing); },
        [](const Mailbox& it) { it.enqueue([] { actorrt::delay(1ms).then(doNothing); }); },
        [](const Mailbox& it) {
            it.enqueue([]() -> Future<void> { co_await actorrt::delay(1ms); });
        },
        [](const Mailbox& it) { it.enqueue([ref = it.ref()] { actorrt::stop(ref); }); },
        [](const Mailbox& it) {
            it.enqueue([ref = it.ref()] { actorrt::kill(ref); });
            it.enqueue(mustNotRun);
        },
    };
    for (const auto& addLastHolder : lastHolders) {
        const Journal journal;
        const Latch continued;
        auto* widget = new Widget(journal);
        widget->onDestroy = [continued](const Mailbox& mailbox) {
            CHECK(!mailbox.isCurrent());
            CHECK(actorrt::stop(mailbox.ref()).wait(patience));
            actorrt::delay(0s).then([continued] { continued.open(); });
        };
        const Latch gate = widget->hold();
        addLastHolder(widget->mailbox);
        release(widget);
        gate.open();
        continued.wait();
        journal.waitFor("destroyed");
    }
}

TEST(a_bound_refuses_a_try_and_holds_an_async_send) {
    auto* widget = new Widget({}, withCapacity(1));
    const Latch gate = widget->hold();
    CHECK_OK(widget->mailbox.tryEnqueue(doNothing));
    CHECK_STATUS(widget->mailbox.tryEnqueue(mustNotRun), ACTORRT_FULL);
    const Future<void> sent = widget->mailbox.enqueueAsync(doNothing);
    CHECK(!sent.ready() && widget->count == 4);
    gate.open();
    sent.get();
    release(widget);
}

TEST(an_exception_goes_to_the_future_or_else_to_the_log) {
    const Journal log = captureLog();
    const Mailbox mailbox("thrower");
    const auto fail = [] { throw actorrt::Error(Status::NotFound, "no such row"); };
    CHECK_THROWS(Status::NotFound, mailbox.ask(fail).get());
    CHECK_TEXT(log.text(), "");
    mailbox.enqueue(fail);
    log.waitFor("no such row");
    CHECK_CONTAINS(log.text(), "thrower");
}

TEST(destroying_it_drops_no_call) {
    const Journal journal;
    Mailbox().enqueueAfter(1ms, journal.adding("ran"));
    journal.waitFor("ran");
}

TEST(our_own_ref_counted_can_be_an_owner) {
    struct Node : actorrt::RefCounted {
        Mailbox mailbox{this};
        Token token;
    };
    const Token token = makeToken();
    const Latch gate;
    auto node = actorrt::makeRetained<Node>();
    node->token = token;
    node->mailbox.enqueue([gate] { gate.wait(); });
    node = nullptr;
    CHECK(!isReturned(token));
    gate.open();
    CHECK_EVENTUALLY(isReturned(token));
}

TEST(half_of_a_reference_count_is_refused) {
    actorrt_actor_options options;
    CHECK_OK(actorrt_actor_options_init(&options, sizeof options));
    options.retain_context = [](void* /*context*/) {};
    actorrt_actor* actor = nullptr;
    CHECK_STATUS(actorrt_actor_create(&options, nullptr, nullptr, &actor),
                 ACTORRT_INVALID_ARGUMENT);
    CHECK_CONTAINS(actorrt::lastError(), "release_context");
}
