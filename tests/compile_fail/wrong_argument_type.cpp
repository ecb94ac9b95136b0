// error: actorrt: an argument does not convert to its parameter's type
#include <actorrt/actorrt.hpp>

struct Counter : actorrt::Actor {
    void add() { enqueue(&Counter::_add, "one"); }
    void _add(int amount);
};
