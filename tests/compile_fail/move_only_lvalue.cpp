// error: what cannot be copied needs std::move
#include <actorrt/actorrt.hpp>

#include <memory>

struct Store : actorrt::Actor {
    void keep(std::unique_ptr<int> row) { enqueue(&Store::_keep, row); }
    void _keep(std::unique_ptr<int> row);
};
