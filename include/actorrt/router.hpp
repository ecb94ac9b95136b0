// Spreading calls over workers.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor_ref.hpp>

#include <cstddef>
#include <utility>
#include <vector>

namespace actorrt {

/// Which worker a Router tries first.
enum class Routing : int {
    RoundRobin = ACTORRT_ROUTE_ROUND_ROBIN,
    /// The one with the fewest events.
    LeastBusy = ACTORRT_ROUTE_LEAST_BUSY,
};

/// An ActorRef that passes each call or value to one of its workers. It passes over those that have
/// stopped, and over those that are full or restarting while another is not.
class Router : public ActorRef {
public:
    explicit Router(const std::vector<ActorRef>& workers, Routing routing = Routing::RoundRobin)
        : ActorRef(create(workers, routing)) {}

    template <class T>
    explicit Router(const std::vector<Retained<T>>& workers, Routing routing = Routing::RoundRobin)
        : Router(std::vector<ActorRef>(workers.begin(), workers.end()), routing) {}

    /// Calls `makeWorker` `count` times.
    template <class F>
    Router(std::size_t count, F makeWorker, Routing routing = Routing::RoundRobin)
        : Router(generate(count, makeWorker), routing) {}

private:
    template <class F>
    static std::vector<ActorRef> generate(std::size_t count, F& makeWorker) {
        std::vector<ActorRef> workers(count);
        for (ActorRef& worker : workers)
            worker = detail::makeBy(makeWorker);
        return workers;
    }

    static detail::Handle<actorrt_ref> create(const std::vector<ActorRef>& workers,
                                              Routing routing) {
        std::vector<actorrt_ref*> handles;
        handles.reserve(workers.size());
        for (const ActorRef& worker : workers)
            handles.push_back(worker.handle());
        detail::Handle<actorrt_router> router;
        detail::check(actorrt_router_create(handles.data(), handles.size(),
                                            static_cast<actorrt_routing>(routing), router.out()));
        return detail::Handle<actorrt_ref>::share(router.get());
    }
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
