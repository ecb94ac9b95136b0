// error: actorrt: a Ref<T> calls a method of T
#include <actorrt/actorrt.hpp>

struct Counter : actorrt::Actor {};
struct Printer : actorrt::Actor {
    void print();
};

void misuse(const actorrt::Ref<Counter>& counter) {
    counter.tell(&Printer::print);
}
