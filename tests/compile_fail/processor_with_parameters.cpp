// error: actorrt: the number of arguments differs from the method's
#include <actorrt/actorrt.hpp>

struct Store : actorrt::Actor {
    void _flush(int limit);
    actorrt::Batcher<int> _rows{this, &Store::_flush};
};
