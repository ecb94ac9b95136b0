// error: actorrt: an argument does not convert to its parameter's type
#include <actorrt/actorrt.hpp>

#include <vector>

struct Store : actorrt::Actor {
    void replace() { enqueue(&Store::_replace, 3); }
    void _replace(std::vector<int> rows);
};
