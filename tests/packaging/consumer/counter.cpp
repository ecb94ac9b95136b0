// Sums 1 to 100 in an actor.

#include <actorrt/actorrt.hpp>

#include <cstdio>

class Counter : public actorrt::Actor {
public:
    Counter() : Actor("counter") {}
    void add(int amount) { enqueue(&Counter::_add, amount); }
    void print() { enqueue(&Counter::_print); }

private:
    void _add(int amount) { _count += amount; }
    void _print() { std::printf("count: %d\n", _count); }

    int _count = 0;
};

int main() {
    auto counter = actorrt::makeRetained<Counter>();
    for (int amount = 1; amount <= 100; ++amount)
        counter->add(amount);
    counter->print();
    counter->waitTillCaughtUp();
}
