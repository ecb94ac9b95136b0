// error: actorrt: the number of arguments differs from the method's
#include <actorrt/actorrt.hpp>

struct Counter : actorrt::Actor {
    void clearSoon() { enqueueAfter(std::chrono::seconds(1), &Counter::_clear, 0); }
    void _clear();
};
