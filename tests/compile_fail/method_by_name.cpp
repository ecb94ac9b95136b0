// error: actorrt: expected a method
#include <actorrt/actorrt.hpp>

struct Counter : actorrt::Actor {
    void add() { enqueue("add", 1); }
};
