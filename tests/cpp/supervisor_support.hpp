// What the tests of supervisors and their references share.
#pragma once

#include "waiting_support.hpp"

#include <stdexcept>

namespace families {

using namespace actorrt;

/// What the incarnations of one child share, and their factory.
struct Lineage {
    ActorRef operator()() const;

    /// Makes the next restart wait, in the factory, until the result is opened.
    Latch delayRestart() const {
        const Latch gate;
        *beforeBirth = [gate] { gate.wait(); };
        return gate;
    }

    std::string name;
    Journal journal{};
    std::size_t capacity = 0;
    /// Counts the calls of the factory.
    Tally births{};
    /// Change it only while no restart is under way.
    std::shared_ptr<std::function<void()>> beforeBirth =
        std::make_shared<std::function<void()>>(doNothing);
};

/// Writes "+name" when it starts, and "-name" when it stops.
class Child : public OpenActor {
public:
    explicit Child(const Lineage& lineage)
        : OpenActor(lineage.name, {{}, lineage.capacity, OnError::Stop}), _journal(lineage.journal),
          _generation(lineage.births) {
        expose("generation", &Child::generation);
        expose("note", &Child::note);
        expose("crash", &Child::crash);
        _journal.add("+" + lineage.name);
    }

    long generation() const { return _generation; }

private:
    void note(const std::string& entry) { _journal.add(entry); }
    void crash() { throw std::domain_error(actorName() + " broke"); }
    void onStop() override { _journal.add("-" + actorName()); }

    Journal _journal;
    long _generation;
};

inline ActorRef Lineage::operator()() const {
    births.add();
    (*beforeBirth)();
    return makeRetained<Child>(*this);
}

/// It restarts at once, and counts every restart of the case.
inline SupervisorOptions prompt(Strategy strategy = Strategy::OneForOne,
                                std::size_t maxRestarts = 100) {
    return {strategy, maxRestarts, 1h, 0s, 0s, 1h};
}

/// Its restarts never come.
inline SupervisorOptions dormant() {
    SupervisorOptions options = prompt();
    options.backoff = 1h;
    return options;
}

inline long generationOf(const ActorRef& child) {
    return child.ask("generation").get(patience).as<long>();
}

inline void crash(const ActorRef& child) {
    try {
        child.ask("crash").get(patience);
        FAIL("it did not throw");
    } catch (const std::domain_error&) {
    }
}

/// Waits for the end of `target`. Empty if that was normal.
inline std::string reasonOf(const ActorRef& target) {
    const auto ended = monitor(target);
    CHECK_EVENTUALLY(ended.ready());
    try {
        ended.get();
        return "";
    } catch (const std::exception& reason) {
        return reason.what();
    }
}

inline void checkEnded(const ActorRef& child) {
    CHECK_THROWS(Status::Closed, generationOf(child));
}

/// A supervisor with three children.
struct Family {
    explicit Family(const SupervisorOptions& options) : supervisor(options) {}

    /// What has happened since they started.
    std::string history() const { return journal.text().substr(strlen("+a, +b, +c, ")); }

    Journal log = captureLog();
    Journal journal;
    Supervisor supervisor;
    Lineage middle{"b", journal};
    ActorRef a = supervisor.supervise(Lineage{"a", journal});
    ActorRef b = supervisor.supervise(middle);
    ActorRef c = supervisor.supervise(Lineage{"c", journal});
};

} // namespace families
