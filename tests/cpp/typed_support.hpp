// What the tests of typed references and routers share.
#pragma once

#include "supervisor_support.hpp"

#include <map>
#include <memory>
#include <stdexcept>
#include <string>

namespace typed {

using namespace actorrt;
using families::dormant;
using families::prompt;

/// Numbers itself by `births`, and crashes when a call throws.
class Clerk : public Actor {
public:
    explicit Clerk(Journal journal = {}, const Tally& births = {}, std::size_t capacity = 0)
        : Actor("clerk", {{}, capacity, OnError::Stop}), _journal(std::move(journal)),
          _number(births) {
        births.add();
        expose("numberFor", &Clerk::numberFor);
    }

    long number() const { return _number; }
    long numberFor(const std::string& /*key*/) const { return _number; }
    template <class Key>
    long numberForAny(Key /*key*/) const {
        return _number;
    }
    void note(std::string_view entry) { _journal.add(std::string(entry)); }
    std::unique_ptr<int> twice(std::unique_ptr<int> number) {
        *number *= 2;
        return number;
    }
    void keep(const Token& /*token*/) {}
    void run(const std::string& /*key*/, const std::function<void()>& action) { action(); }
    void crash() { throw std::domain_error("broken"); }

private:
    Journal _journal;
    long _number;
};

class Stranger : public Actor {};

/// Returns once the actor that gets `key` is in a call, which lasts until the result is opened.
inline Latch hold(const Ref<Clerk>& clerk, const std::string& key = {}) {
    const Latch entered, gate;
    CHECK_OK(clerk.tell(&Clerk::run, key, [entered, gate] {
        entered.open();
        gate.wait();
    }));
    entered.wait();
    return gate;
}

template <class Exception, class Action>
void checkThrown(const char* text, Action action) {
    try {
        action();
    } catch (const Exception& exception) {
        CHECK_TEXT(exception.what(), text);
        return;
    }
    FAIL("it did not throw \"%s\"", text);
}

} // namespace typed
