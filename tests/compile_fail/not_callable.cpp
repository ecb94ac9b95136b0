// error: actorrt: expected a method
#include <actorrt/actorrt.hpp>

struct Counter : actorrt::Actor {
    void add() { enqueue(&Counter::_count); }
    int _count = 0;
};
