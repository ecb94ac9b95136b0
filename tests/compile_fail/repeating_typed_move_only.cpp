// error: actorrt: each beat of tellEvery gets a copy
#include <actorrt/actorrt.hpp>

#include <memory>

struct Poller : actorrt::Actor {
    void poll(const std::unique_ptr<int>& state);
};

void misuse(const actorrt::Ref<Poller>& poller) {
    poller.tellEvery(std::chrono::seconds(1), &Poller::poll, std::make_unique<int>());
}
