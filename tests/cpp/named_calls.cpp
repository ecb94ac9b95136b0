// Calls by name: within C++, to and from C, through the registry and through routers.
#include "support.hpp"

#include <stdexcept>

using namespace actorrt;

namespace {

/// It crashes on any exception, so a refusal that harmed it would show.
class Account : public OpenActor {
public:
    explicit Account(const std::string& name = "account", std::size_t capacity = 0)
        : OpenActor(name, {{}, capacity, OnError::Stop}) {
        expose("deposit", &Account::deposit);
        expose("balance", &Account::balance);
        expose("name", &Actor::actorName);
        expose("reset", [this] { _balance = 0; });
        expose("echo", [](Value value) { return value; });
        expose("fail", [](const std::string& why) { throw std::out_of_range(why); });
        expose("relay", [](const ActorRef& other, const std::string& method, const Value& value) {
            return other.ask(method, value);
        });
    }

private:
    long deposit(int16_t amount, std::string_view /*memo*/) {
        CHECK(currentActor() == this);
        return _balance += amount;
    }
    long balance() const noexcept { return _balance; }

    long _balance = 0;
};

Retained<Account> openAccount(const std::string& name = "account", std::size_t capacity = 0) {
    return makeRetained<Account>(name, capacity);
}

Value answer(const Future<Value>& future) {
    return future.get(patience);
}

/// The status and the message of a failure.
std::string failure(const Future<Value>& future) {
    try {
        answer(future);
    } catch (const Error& error) {
        return std::string(statusName(error.status())) + ": " + error.what();
    }
    return "it succeeded";
}

/// The names of the workers that answer `count` calls, made one after the other.
std::string route(const ActorRef& router, int count) {
    std::string names;
    while (count-- > 0)
        names += answer(router.ask("name")).as<std::string>();
    return names;
}

// An actor and a caller that use nothing but the C API.

actorrt_value* firstOf(actorrt_value* arguments) {
    actorrt_value* const* items = nullptr;
    size_t count = 0;
    CHECK_OK(actorrt_value_get_list(arguments, &items, &count));
    CHECK_GE(count, 1);
    return items[0];
}

void foreignMethod(void* /*data*/, void* /*context*/, const char* name, actorrt_value* arguments) {
    if (strcmp(name, "echo") == 0) {
        CHECK_OK(actorrt_call_return(firstOf(arguments)));
    } else if (strcmp(name, "raise") == 0) {
        actorrt_error* error = nullptr;
        CHECK_OK(actorrt_error_create(ACTORRT_FAILED, "KeyError", "no milk", nullptr, &error));
        CHECK_OK(actorrt_call_fail(error));
        actorrt_release(error);
    } else {
        // Calls the method of that name on the actor that it is given, with one argument.
        void* other = nullptr;
        CHECK_OK(actorrt_value_get_handle(firstOf(arguments), &other));
        actorrt_future* future = nullptr;
        CHECK_OK(actorrt_ref_ask(other, name, Value::list("from C").handle(), &future));
        CHECK_OK(actorrt_call_return_future(future));
        actorrt_release(future);
    }
}

/// Registers it as "foreign", until it is stopped.
ActorRef spawnForeign() {
    actorrt_actor* actor = nullptr;
    CHECK_OK(actorrt_actor_create(nullptr, nullptr, nullptr, &actor));
    CHECK_OK(actorrt_actor_expose(actor, nullptr, foreignMethod, nullptr, nullptr));
    CHECK_OK(actorrt_actor_start(actor));
    CHECK_OK(actorrt_registry_add("foreign", actor));
    actorrt_release(actor);
    return lookup("foreign");
}

/// Asks the actor that is registered as "bank", and describes its integer or its error.
std::string askBankFromC(const char* method, const Value& arguments) {
    actorrt_ref* bank = nullptr;
    actorrt_future* future = nullptr;
    actorrt_value* value = nullptr;
    actorrt_error* error = nullptr;
    CHECK_OK(actorrt_registry_lookup("bank", &bank));
    CHECK_OK(actorrt_ref_ask(bank, method, arguments.handle(), &future));
    CHECK_OK(actorrt_future_wait(future, CHECK_PATIENCE));
    CHECK_OK(actorrt_future_outcome(future, &value, &error));
    std::string text;
    if (error) {
        actorrt_status status = ACTORRT_OK;
        const char *type = nullptr, *message = nullptr;
        CHECK_OK(actorrt_error_describe(error, &status, &type, &message, nullptr));
        text = std::string(actorrt_status_name(status)) + " (" + type + "): " + message;
    } else {
        int64_t number = 0;
        CHECK_OK(actorrt_value_get_int(value, &number));
        text = std::to_string(number);
    }
    for (void* handle : std::initializer_list<void*>{bank, future, value, error})
        actorrt_release(handle);
    return text;
}

} // namespace

TEST(named_calls_and_plain_messages_share_one_order) {
    const auto account = openAccount();
    const ActorRef ref = account;
    const Journal journal;
    account->expose("note", [journal](const char* entry) { journal.add(entry); });
    const Latch gate = account->hold();
    CHECK_OK(ref.tell("note", "one"));
    CHECK_OK(account->enqueue(journal.adding("two")));
    const auto last = ref.ask("note", "three");
    gate.open();
    CHECK(answer(last).isNil());
    CHECK_TEXT(journal.text(), "one, two, three");
}

TEST(methods_and_lambdas_take_and_return_values) {
    const ActorRef account = openAccount();
    CHECK_OK(account.tell("deposit", 5, "gift"));
    CHECK(answer(account.ask("deposit", -2, std::string("fee"))) == 3);
    CHECK(answer(account.ask("name")) == "account");
    CHECK(answer(account.ask("reset")).isNil());
    CHECK(answer(account.ask("balance")) == 0);
    CHECK(answer(account.ask("echo", nullptr)).isNil());
    CHECK(answer(account.ask("echo", std::vector<int>{1, 2})) == Value::list(1, 2));
}

TEST(an_unknown_method_is_not_found_and_does_no_harm) {
    const Journal log = captureLog();
    const ActorRef account = openAccount();
    CHECK_TEXT(failure(account.ask("rob")), "NotFound: actor \"account\" has no method \"rob\"");
    CHECK_STATUS(account.tryTell("Balance"), Status::NotFound);
    CHECK_STATUS(account.tell("rob"), Status::NotFound);
    CHECK_CONTAINS(log.text(), "rob");
    CHECK_THROWS(Status::NotFound, answer(ActorRef(spawn()).ask("")));
    CHECK(answer(account.ask("balance")) == 0);
}

TEST(wrong_arguments_say_what_was_expected_and_do_no_harm) {
    const Journal log = captureLog();
    const ActorRef account = openAccount();
    const std::string prefix = "InvalidArgument: \"deposit\"";
    CHECK_TEXT(failure(account.ask("deposit")), prefix + ": expected 2 argument(s), got 0");
    CHECK_TEXT(failure(account.ask("deposit", 1, "", 3)),
               prefix + ": expected 2 argument(s), got 3");
    CHECK_TEXT(failure(account.ask("deposit", "one", 2)),
               prefix + ", argument 1: expected an integer, got a string");
    CHECK_TEXT(failure(account.ask("deposit", 1, nullptr)),
               prefix + ", argument 2: expected a string, got nil");
    CHECK_TEXT(failure(account.ask("deposit", 32768, "")),
               prefix + ", argument 1: expected an integer from -32768 to 32767, got 32768");
    CHECK_TEXT(log.text(), "");

    CHECK_OK(account.tell("deposit", 1.5, ""));
    CHECK(answer(account.ask("balance")) == 0);
    CHECK_CONTAINS(log.text(), "expected an integer, got a double");
}

TEST(an_argument_that_cannot_be_a_value_throws_and_sends_nothing) {
    const ActorRef account = openAccount();
    CHECK_THROWS(Status::InvalidArgument, account.tell("deposit", 1, "\xff"));
    CHECK_THROWS(Status::InvalidArgument, account.ask("deposit", UINT64_MAX, ""));
    CHECK(answer(account.ask("balance")) == 0);
}

TEST(an_argument_that_is_nested_too_deeply_is_refused_and_a_tell_logs_that) {
    const Journal log = captureLog();
    const ActorRef account = openAccount();
    Value deep = 1;
    for (int depth = 0; depth < 63; ++depth)
        deep = Value::list(deep);
    CHECK(answer(account.ask("echo", deep)) == deep);
    deep = Value::list(deep);
    CHECK_THROWS(Status::InvalidArgument, (void)account.ask("echo", deep));
    CHECK_STATUS(account.tryTell("echo", deep), Status::InvalidArgument);
    CHECK_TEXT(log.text(), "");
    CHECK_STATUS(account.tell("echo", deep), Status::InvalidArgument);
    CHECK_CONTAINS(log.text(), "a named call was refused");
    CHECK_CONTAINS(log.text(), "at most 64 deep");
}

TEST(a_result_that_cannot_be_a_value_fails_the_call) {
    const auto actor = spawn();
    actor->expose("huge", [] { return UINT64_MAX; });
    CHECK_CONTAINS(failure(ActorRef(actor).ask("huge")), "does not fit");
}

TEST(a_method_that_returns_a_future_answers_with_its_result) {
    const auto actor = spawn();
    const Promise<std::string> text;
    const Promise<unsigned> number;
    actor->expose("text", [&] { return text.future(); });
    actor->expose("number", [&] { return number.future(); });
    actor->expose("pause", [] { return delay(1ms); });
    const ActorRef ref = actor;
    const auto first = ref.ask("text"), second = ref.ask("number");
    CHECK(answer(ref.ask("pause")).isNil());
    CHECK(!first.ready());
    text.setValue("late");
    number.setValue(7U);
    CHECK(answer(first) == "late");
    CHECK(answer(second) == 7);
}

TEST(exposing_a_name_again_replaces_the_method_for_later_calls) {
    const auto actor = spawn();
    const Token token = makeToken();
    actor->expose("version", [token] { return 1; });
    const Latch gate = actor->hold();
    const auto early = ActorRef(actor).ask("version");
    actor->expose("version", [] { return 2; });
    gate.open();
    CHECK(answer(ActorRef(actor).ask("version")) == 2);
    CHECK(answer(early) == 1);
    CHECK(isReturned(token));
}

TEST(named_calls_respect_the_capacity) {
    const auto account = openAccount("narrow", 1);
    const ActorRef ref = account;
    const Latch gate = account->hold();
    CHECK_OK(ref.tryTell("deposit", 1, ""));
    CHECK_STATUS(ref.tryTell("deposit", 10, ""), Status::Full);
    const auto asked = ref.ask("balance");
    BlockedCall sender([&] { return ref.tell("deposit", 100, ""); });
    gate.open();
    CHECK_OK(sender.finish());
    CHECK(answer(asked) == 1);
    CHECK(answer(ref.ask("balance")) == 101);
}

TEST(a_named_call_to_a_stopped_actor_or_to_nothing_fails) {
    const Journal log = captureLog();
    const ActorRef account = openAccount(), nothing;
    stop(account).get(patience);
    CHECK_STATUS(account.tell("balance"), Status::Closed);
    CHECK_THROWS(Status::Closed, answer(account.ask("balance")));
    CHECK(account && !nothing && account != nothing);
    CHECK_STATUS(nothing.tell("balance"), Status::InvalidArgument);
    CHECK_THROWS(Status::InvalidArgument, answer(nothing.ask("balance")));
}

TEST(c_calls_a_cpp_actor_and_reads_its_errors) {
    const Journal log = captureLog();
    registerActor("bank", openAccount());
    CHECK_TEXT(askBankFromC("deposit", Value::list(4, "memo")), "4");
    CHECK_TEXT(askBankFromC("balance", nullptr), "4");
    CHECK_CONTAINS(askBankFromC("rob", nullptr), "NotFound (): ");
    CHECK_CONTAINS(askBankFromC("balance", Value::list(1)), "InvalidArgument (): ");
    CHECK_TEXT(askBankFromC("fail", Value::list("overdrawn")),
               "Failed (std::out_of_range): overdrawn");
}

TEST(cpp_calls_a_c_actor_with_every_kind_of_value) {
    const ActorRef foreign = spawnForeign();
    const Value everything =
        Value::list(nullptr, true, 1, 1.5, "text", std::vector<uint8_t>{0xff}, Value::list(),
                    std::map<int, int>{{1, 2}}, foreign, Value::opaque(1));
    CHECK(answer(foreign.ask("echo", everything)) == everything);
    CHECK_THROWS(Status::InvalidArgument, foreign.as<Actor>());
    stop(foreign).get(patience);
}

TEST(an_error_from_c_arrives_as_its_type_name_and_message) {
    const Journal log = captureLog();
    const ActorRef foreign = spawnForeign();
    // The second passes through a C++ actor on its way.
    for (const auto& call :
         {foreign.ask("raise"), ActorRef(openAccount()).ask("relay", foreign, "raise", 0)}) {
        try {
            answer(call);
            FAIL("it did not throw");
        } catch (const Error& error) {
            CHECK_STATUS(error.status(), Status::Failed);
            CHECK_TEXT(error.typeName(), "KeyError");
            CHECK_TEXT(error.what(), "no milk");
        }
    }
    stop(foreign).get(patience);
}

TEST(references_and_exceptions_pass_through_c_and_back) {
    const Journal log = captureLog();
    const ActorRef foreign = spawnForeign();
    const auto account = openAccount();
    account->expose("greet", [](const std::string& who) { return "hello " + who; });
    // C++ calls C, which calls C++.
    CHECK(answer(ActorRef(account).ask("relay", foreign, "greet", account)) == "hello from C");
    CHECK(answer(foreign.ask("echo", account)).as<Retained<Account>>() == account);

    link(foreign, account);
    const auto ended = monitor(foreign);
    const auto relayed = foreign.ask("fail", openAccount());
    try {
        answer(relayed);
        FAIL("it did not throw");
    } catch (const std::out_of_range& error) {
        CHECK_TEXT(error.what(), "from C");
    }
    kill(account).get(patience);
    CHECK_THROWS(Status::Closed, ended.get(patience));
}

TEST(a_name_keeps_its_actor_alive_until_it_is_removed) {
    CHECK_THROWS(Status::NotFound, lookup("bank"));
    CHECK_CONTAINS(lastError(), "bank");
    registerActor("bank", openAccount());
    registerActor("alias", lookup("bank"));
    const auto ended = monitor(lookup("bank"));
    CHECK(unregisterActor("bank"));
    CHECK(!unregisterActor("bank"));
    CHECK_THROWS(Status::NotFound, lookup("bank"));
    CHECK_TEXT(route(lookup("alias"), 1), "account");
    CHECK(unregisterActor("alias"));
    ended.get(patience);
}

TEST(a_name_is_freed_when_its_actor_ends) {
    const Journal log = captureLog();
    for (const auto end : {actorrt::stop, actorrt::kill}) {
        const ActorRef account = openAccount();
        registerActor("bank", account);
        end(account).get(patience);
        CHECK_THROWS(Status::NotFound, lookup("bank"));
        registerActor("bank", account);
        CHECK_THROWS(Status::NotFound, lookup("bank"));
    }
}

TEST(a_name_that_was_taken_over_ignores_the_end_of_its_old_owner) {
    const ActorRef first = openAccount(), second = openAccount();
    registerActor("bank", first);
    registerActor("bank", second);
    stop(first).get(patience);
    CHECK(lookup("bank") == second);
    CHECK_THROWS(Status::InvalidArgument, registerActor("bank", ActorRef()));
    CHECK_THROWS(Status::InvalidArgument, registerActor("", second));
    CHECK(lookup("bank") == second);
    CHECK(unregisterActor("bank"));
}

TEST(a_name_always_has_an_owner_while_threads_replace_it) {
    registerActor("bank", openAccount());
    const auto churn = [] {
        for (int i = 0; i < 300; ++i) {
            registerActor("bank", openAccount());
            CHECK_TEXT(route(lookup("bank"), 1), "account");
        }
    };
    std::thread other(churn);
    churn();
    other.join();
    CHECK(unregisterActor("bank"));
}

TEST(a_router_takes_its_workers_in_turn) {
    char name = 'a';
    const Router router(3, [&] { return openAccount({name++}); });
    CHECK_TEXT(route(router, 7), "abcabca");
    CHECK_THROWS(Status::NotFound, answer(router.ask("rob")));
    CHECK_THROWS(Status::InvalidArgument, router.as<Account>());

    registerActor("bank", router);
    CHECK_TEXT(askBankFromC("balance", nullptr), "0");
    CHECK(Value(router).as<ActorRef>() == router);
    stop(router).get(patience);
    CHECK_THROWS(Status::NotFound, lookup("bank"));
}

TEST(the_workers_of_a_router_run_at_the_same_time) {
    const Tally arrived;
    const Router router(3, [&] {
        const auto worker = spawn();
        worker->expose("meet", [arrived] {
            arrived.add();
            arrived.waitFor(3);
        });
        return worker;
    });
    for (const auto& call : {router.ask("meet"), router.ask("meet"), router.ask("meet")})
        answer(call);
}

TEST(a_least_busy_router_avoids_a_backlog) {
    const auto busy = openAccount("a");
    const Router router({busy, openAccount("b")}, Routing::LeastBusy);
    const Latch gate = busy->hold();
    for (int i = 0; i < 10; ++i)
        CHECK_OK(busy->enqueue(doNothing));
    CHECK_TEXT(route(router, 6), "bbbbbb");
    gate.open();
}

TEST(a_router_passes_over_full_workers_and_waits_when_all_are) {
    const auto first = openAccount("a", 1), second = openAccount("b", 1);
    const Router router({first, second});
    const Latch firstGate = first->hold();
    CHECK_OK(first->enqueue(doNothing));
    CHECK_TEXT(route(router, 4), "bbbb");

    const Latch secondGate = second->hold();
    CHECK_OK(router.tryTell("reset"));
    CHECK_STATUS(router.tryTell("reset"), Status::Full);
    CHECK_STATUS(trySend(router, 1), Status::Full);
    const auto asked = router.ask("balance");
    BlockedCall sender([&] { return router.tell("reset"); });
    firstGate.open();
    secondGate.open();
    CHECK_OK(sender.finish());
    CHECK(answer(asked) == 0);
}

TEST(a_router_passes_over_stopped_workers_and_ends_with_the_last) {
    const Journal log = captureLog();
    const auto first = openAccount("a"), second = openAccount("b");
    const Router router({first, second});
    const auto ended = monitor(router);
    kill(first).get(patience);
    CHECK_TEXT(route(router, 4), "bbbb");
    CHECK(!ended.ready());
    kill(router).get(patience);
    ended.get(patience);
    CHECK_THROWS(Status::Closed, monitor(second).get(patience));
    CHECK_THROWS(Status::Closed, route(router, 1));
    CHECK_STATUS(router.tell("reset"), Status::Closed);
}

TEST(a_router_passes_over_a_restarting_worker_and_waits_when_all_are) {
    const Journal log = captureLog();
    const Supervisor supervisor;
    const Latch gate;
    const Tally made;
    const auto factory = [gate, made] {
        made.add();
        if (made > 2)
            gate.wait();
        return openAccount(made > 2 ? "new" : std::to_string(made));
    };
    const ActorRef first = supervisor.supervise(factory), second = supervisor.supervise(factory);
    const Router router({first, second});
    kill(first).get(patience);
    CHECK_TEXT(route(router, 4), "2222");
    kill(second).get(patience);
    const auto waiting = router.ask("name");
    gate.open();
    CHECK(answer(waiting) == "new");
}

TEST(a_router_spreads_values_too) {
    const Retained<OpenActor> all[] = {spawn(), spawn()};
    const Router router({all[0], all[1]});
    for (int i = 0; i < 2; ++i)
        CHECK_OK(send(router, i));
    for (int i = 0; i < 2; ++i)
        CHECK(answer(all[i]->ask([] { return receive(patience); })) == i);
}

TEST(a_router_needs_workers_that_are_actors) {
    const Router router({spawn(), spawn()});
    using Workers = std::vector<ActorRef>;
    for (const Workers& wrong :
         {Workers(), Workers(1), Workers(1, router), Workers(1, Supervisor())})
        CHECK_THROWS(Status::InvalidArgument, (void)Router(wrong));
}
