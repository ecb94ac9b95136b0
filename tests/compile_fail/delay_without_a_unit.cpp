// error: Duration
#include <actorrt/actorrt.hpp>

struct Counter : actorrt::Actor {
    void clearSoon() { enqueueAfter(5, &Counter::_clear); }
    void _clear();
};
