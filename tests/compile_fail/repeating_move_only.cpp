// error: actorrt: a repeating call must take a move-only argument by reference
#include <actorrt/actorrt.hpp>

#include <memory>

struct Poller : actorrt::Actor {
    void start() { enqueueEvery(std::chrono::seconds(1), &Poller::_poll, std::make_unique<int>()); }
    void _poll(std::unique_ptr<int> state);
};
