// Code written for LiteCore's documented API, through the porting header.

// A user's header may declare these before any definition is in sight.
namespace litecore {
class RefCounted;
template <class T>
class Retained;
namespace actor {
class Actor;
template <class T>
class Batcher;
} // namespace actor
} // namespace litecore

#include "support.hpp"

#include <actorrt/compat/litecore.hpp>

#include <stdexcept>
#include <unordered_set>

// The header must leave this namespace to its users.
namespace fleece {
class RefCounted {};
template <class T>
class Retained {};
} // namespace fleece

using namespace litecore;
using namespace litecore::actor;

namespace {

class Account;

/// Holds a class that is not yet defined.
class Bank : public Actor {
public:
    explicit Bank(Journal journal);
    void open(Account* account);
    void audit() { enqueue(&Bank::_audit); }

protected:
    ~Bank() override;

private:
    void _open(Retained<Account> account);
    void _audit();

    Journal _journal;
    std::vector<Retained<Account>> _accounts;
    Retained<Account> _newest;
};

class Account : public Actor {
public:
    explicit Account(const char* owner) : Actor(owner) {}

    void deposit(int amount) { enqueue(&Account::_deposit, amount); }
    void depositLater(double seconds, int amount) {
        enqueueAfter(delay_t(seconds), &Account::_deposit, amount);
    }
    void annotate(const char* note) { enqueue(&Account::_annotate, note); }
    void report(std::function<void(std::string)> callback) { enqueue(&Account::_report, callback); }

    void depositByName(int amount) { enqueue(FUNCTION_TO_QUEUE(Account::_deposit), amount); }
    void depositLaterByName(int amount) {
        enqueueAfter(1ms, FUNCTION_TO_QUEUE(Account::_deposit), amount);
    }

private:
    void _deposit(int amount) { _balance += amount; }
    void _annotate(std::string note) { _notes += note; }
    void _report(std::function<void(std::string)> callback) {
        callback(actorName() + _notes + " has " + std::to_string(_balance));
    }

    int _balance = 0;
    std::string _notes;
};

Bank::Bank(Journal journal) : Actor("bank"), _journal(std::move(journal)) {}
Bank::~Bank() = default;

void Bank::open(Account* account) {
    enqueue(&Bank::_open, account);
}

void Bank::_open(Retained<Account> account) {
    _accounts.push_back(account);
    _newest = std::move(account);
}

void Bank::_audit() {
    for (const auto& account : _accounts) {
        account->report(asynchronize([this](std::string line) {
            _journal.add(line);
            CHECK(currentActor() == this);
        }));
    }
}

std::string reportOf(Account* account) {
    CHECK_EVENTUALLY(account->eventCount() == 0);
    std::string report;
    account->report([&](std::string line) { report = std::move(line); });
    account->waitTillCaughtUp();
    return report;
}

struct Document : RefCounted {
    explicit Document(Token token = {}) : token(std::move(token)) {}
    Token token;
};

} // namespace

TEST(stubs_enqueue_private_methods_with_copies_of_their_arguments) {
    const Retained<Account> account = new Account("ann");
    char note[] = " (new)";
    account->annotate(note);
    note[2] = 'X';
    account->deposit(2);
    account->depositLater(0.001, 3);
    CHECK_TEXT(reportOf(account), "ann (new) has 5");
}

TEST(an_actor_retains_another_and_gets_its_answer_on_its_own_queue) {
    const Journal journal;
    const Retained<Bank> bank = new Bank(journal);
    bank->open(new Account("bob"));
    bank->audit();
    journal.waitFor("bob has 0");
}

TEST(the_named_forms_work) {
    const Retained<Account> account = makeRetained<Account>("cy");
    account->depositByName(1);
    account->depositLaterByName(10);
    account->asynchronize("deposit", [&](int amount) { account->deposit(amount); })(100);
    CHECK_TEXT(reportOf(account), "cy has 111");
}

TEST(a_refused_call_is_logged_by_its_name) {
    const Journal log = captureLog();
    const Retained<Account> account = new Account("di");
    const auto callback = account->asynchronize("onAnswer", mustNotRun);
    CHECK_OK(actorrt::shutdown(patience));
    account->depositByName(1);
    callback();
    CHECK_CONTAINS(log.text(), "Account::_deposit");
    CHECK_CONTAINS(log.text(), "onAnswer");
}

TEST(the_hooks_can_be_overridden_and_call_the_inherited_ones) {
    class Worker : public Actor {
    public:
        Worker() : Actor("worker") {}
        void fail() { enqueue(&Worker::_fail); }
        Journal journal;

    protected:
        void afterEvent() override {
            Actor::afterEvent();
            journal.add(eventCount() > 1 ? "busy" : "idle");
        }
        void caughtException(const std::exception& exception) override {
            journal.add(exception.what());
            Actor::caughtException(exception);
        }

    private:
        void _fail() { throw std::runtime_error("failed"); }
    };
    const Journal log = captureLog();
    const Retained<Worker> worker = new Worker;
    worker->fail();
    worker->waitTillCaughtUp();
    CHECK_TEXT(worker->journal.text(), "failed, idle");
    CHECK_CONTAINS(log.text(), "failed");
}

TEST(a_batcher_takes_its_actor_by_pointer_or_by_reference) {
    class Inserter : public Actor {
    public:
        void insert(Document* document) { _documents.push(document); }
        void note(const char* text) { _notes.push(text); }
        Journal journal;

    private:
        void _insertAll() {
            const std::vector<Retained<Document>> documents = _documents.pop();
            journal.add(std::to_string(documents.size()) + " documents");
        }
        void _noteAll() { journal.add(_notes.pop().at(0)); }

        Batcher<Retained<Document>> _documents{this, &Inserter::_insertAll, delay_t(3600), 2};
        Batcher<std::string> _notes{*this, &Inserter::_noteAll};
    };
    const Retained<Inserter> inserter = new Inserter;
    inserter->insert(new Document);
    inserter->note("note");
    inserter->insert(new Document);
    inserter->waitTillCaughtUp();
    CHECK_TEXT(inserter->journal.text(), "note, 2 documents");
}

TEST(an_actor_is_a_ref_counted_with_one_count) {
    auto* account = new Account("ed");
    CHECK_EQ(account->refCount(), 0);
    const Retained<RefCounted> asBase = account;
    const Retained<Actor> asActor = account;
    retain(account);
    CHECK_EQ(asBase->refCount(), 3);
    release(static_cast<RefCounted*>(account));
    CHECK_EQ(asActor->refCount(), 2);
}

TEST(an_actor_that_nobody_retained_runs_and_is_freed) {
    const Journal journal;
    (new Account("flo"))->report([journal](const std::string& line) { journal.add(line); });
    journal.waitFor("flo has 0");
}

TEST(retained_assigns_converts_and_compares) {
    const Token token = makeToken();
    Retained document = new Document(token);
    Retained<RefCounted> base = document, other;
    other = document;
    other = base;
    other = document.get();
    other = makeRetained<Document>();
    other = Retained<Document>(new Document);
    other = nullptr;
    CHECK(base == document && other == nullptr && !other);
    CHECK_EQ((std::unordered_set<Retained<Document>>{document, document.get()}.size()), 1);

    base = std::move(document);
    CHECK_EQ(base->refCount(), 1);
    base = {};
    CHECK(isReturned(token));
}

TEST(the_current_actor_is_null_outside_a_ported_actor) {
    CHECK(!Actor::currentActor());
    spawn()->call([] { CHECK(!Actor::currentActor()); });
}

TEST(a_ported_constructor_may_hand_out_this_and_then_throw) {
    struct Doomed : Actor {
        explicit Doomed(Retained<RefCounted>& escaped) {
            escaped = this;
            throw actorrt::Error(actorrt::Status::Cancelled, "gave up");
        }
    };
    Retained<RefCounted> escaped;
    CHECK_THROWS(actorrt::Status::Cancelled, makeRetained<Doomed>(escaped));
}
