// An ordering bug that a simulation finds, and its fix.
//
// A cashier tells the ledger of a deposit, and tells a clerk, who then reads the balance for a
// receipt. Sends are ordered only if one happens before the other, so the clerk's read may overtake
// the deposit.

#include <actorrt/actorrt.hpp>

#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>

using actorrt::Future;
using actorrt::makeRetained;
using actorrt::Retained;

namespace {

class Ledger : public actorrt::Actor {
public:
    void deposit(int amount) {
        enqueue([this, amount] { _balance += amount; });
    }
    Future<int> balance() {
        return ask([this] { return _balance; });
    }

private:
    int _balance = 0;
};

class Clerk : public actorrt::Actor {
public:
    Future<int> receipt(Retained<Ledger> ledger) {
        return ask([ledger = std::move(ledger)] { return ledger->balance(); });
    }
};

class Cashier : public actorrt::Actor {
public:
    Future<int> takeCarelessly(int amount) {
        return ask([this, amount] {
            const auto receipt = _clerk->receipt(_ledger);
            // The bug: the clerk may get to the ledger before this later message does.
            enqueue([this, amount] { _ledger->deposit(amount); });
            return receipt;
        });
    }

    Future<int> take(int amount) {
        return ask([this, amount] {
            // The fix: the deposit is sent before the message that leads to the read.
            _ledger->deposit(amount);
            return _clerk->receipt(_ledger);
        });
    }

private:
    Retained<Ledger> _ledger = makeRetained<Ledger>();
    Retained<Clerk> _clerk = makeRetained<Clerk>();
};

bool alwaysWorks(Future<int> (Cashier::*take)(int)) {
    try {
        actorrt::Simulation::explore(1000, [take](actorrt::Simulation& /*simulation*/) {
            const auto cashier = makeRetained<Cashier>();
            const int shown = (cashier.get()->*take)(100).get();
            if (shown != 100)
                throw std::runtime_error("the receipt shows " + std::to_string(shown));
        });
        std::cout << "1000 seeds passed\n";
        return true;
    } catch (const actorrt::SeedFailed& failure) {
        std::cout << failure.what() << "\n";
        return false;
    }
}

} // namespace

int main() {
    const bool bugIsFound = !alwaysWorks(&Cashier::takeCarelessly);
    return bugIsFound && alwaysWorks(&Cashier::take) ? 0 : 1;
}
