// error: actorrt: a batcher's processor takes no arguments
#include <actorrt/actorrt.hpp>

struct Store : actorrt::Actor {
    void _flush(int limit);
    actorrt::Batcher<int> _rows{this, &Store::_flush};
};
