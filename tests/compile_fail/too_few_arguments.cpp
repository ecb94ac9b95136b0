// error: actorrt: the number of arguments differs from the method's
#include <actorrt/actorrt.hpp>

struct Counter : actorrt::Actor {
    void add() { enqueue(&Counter::_add); }
    void _add(int amount);
};
