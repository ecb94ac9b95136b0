// Spreading calls over workers.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor_ref.hpp>
#include <actorrt/detail/factory.hpp>
#include <actorrt/ref.hpp>

#include <cstddef>
#include <exception>
#include <type_traits>
#include <utility>
#include <vector>

namespace actorrt {

/// Which worker a Router tries first.
enum class Routing : int {
    RoundRobin = ACTORRT_ROUTE_ROUND_ROBIN,
    /// The one with the fewest events.
    LeastBusy = ACTORRT_ROUTE_LEAST_BUSY,
    /// The one that the call's first argument belongs to, even if that is full or restarting. The
    /// calls of equal keys start in order.
    ByKey = ACTORRT_ROUTE_BY_KEY,
};

/// Changes the number of a router's workers, and loses no call. New ones are made on this thread,
/// and if that throws, nothing changes. Surplus ones are stopped, as by stop(). The
/// future is ready when they have, and all keys have moved.
inline Future<void> resize(const ActorRef& router, std::size_t count) {
    detail::Handle<actorrt_future> done;
    detail::Handle<actorrt_error> failure;
    const actorrt_status status = actorrt_router_resize(
        static_cast<actorrt_router*>(router.handle()), count, done.out(), failure.out());
    if (failure.get())
        std::rethrow_exception(detail::exceptionOf(failure.get()));
    detail::check(status);
    return Future<void>(std::move(done));
}

template <class T>
class RouterOf;

/// An ActorRef that passes each call or value to one of its workers. It passes over those that have
/// stopped. Unless it routes by key, it also passes over those that are full or restarting while
/// another is not.
class Router : public ActorRef {
public:
    /// It has no way to make more workers, so it cannot grow.
    explicit Router(const std::vector<ActorRef>& workers, Routing routing = Routing::RoundRobin)
        : ActorRef(create(workers, routing)) {}

    template <class T>
    explicit Router(const std::vector<Retained<T>>& workers, Routing routing = Routing::RoundRobin)
        : Router(std::vector<ActorRef>(workers.begin(), workers.end()), routing) {}

    template <class T>
    explicit Router(const std::vector<Ref<T>>& workers, Routing routing = Routing::RoundRobin)
        : Router(std::vector<ActorRef>(workers.begin(), workers.end()), routing) {}

    /// Calls `makeWorker` `count` times, and keeps it for a resize until the router is stopped.
    template <class F>
    Router(std::size_t count, F makeWorker, Routing routing = Routing::RoundRobin)
        : ActorRef(create(count, std::move(makeWorker), routing)) {}

    template <class T>
    Router(const RouterOf<T>& typed) noexcept : ActorRef(typed) {}

    /// A typed router of `count` workers, each made from copies of `args`.
    template <class T, class... Args>
    static RouterOf<T> of(Routing routing, std::size_t count, Args&&... args) {
        return RouterOf<T>(count, detail::factoryOf<T>(std::forward<Args>(args)...), routing);
    }

    template <class T, class... Args>
    static RouterOf<T> of(std::size_t count, Args&&... args) {
        return of<T>(Routing::RoundRobin, count, std::forward<Args>(args)...);
    }

    /// See actorrt::resize.
    Future<void> resize(std::size_t count) const { return actorrt::resize(*this, count); }

    /// How many workers it has, not counting those that a resize has removed.
    std::size_t size() const {
        std::size_t count = 0;
        detail::check(actorrt_router_size(static_cast<actorrt_router*>(handle()), &count));
        return count;
    }

private:
    template <class F>
    static actorrt_ref* make(void* makeWorker, actorrt_error** error) noexcept try {
        return actorrt_retain(detail::makeBy(*static_cast<F*>(makeWorker)).handle());
    } catch (...) {
        *error = detail::currentError().detach();
        return nullptr;
    }

    static std::vector<actorrt_ref*> handlesOf(const std::vector<ActorRef>& workers) {
        std::vector<actorrt_ref*> handles;
        handles.reserve(workers.size());
        for (const ActorRef& worker : workers)
            handles.push_back(worker.handle());
        return handles;
    }

    static detail::Handle<actorrt_ref> create(const std::vector<ActorRef>& workers,
                                              Routing routing) {
        detail::Handle<actorrt_router> router;
        detail::check(actorrt_router_create(handlesOf(workers).data(), workers.size(),
                                            static_cast<actorrt_routing>(routing), router.out()));
        return detail::Handle<actorrt_ref>::share(router.get());
    }

    template <class F>
    static detail::Handle<actorrt_ref> create(std::size_t count, F makeWorker, Routing routing) {
        std::vector<ActorRef> workers(count);
        for (ActorRef& worker : workers)
            worker = detail::makeBy(makeWorker);
        const std::vector<actorrt_ref*> handles = handlesOf(workers);
        detail::Handle<actorrt_router> router;
        detail::check(actorrt_router_create_with_factory(
            handles.data(), count, static_cast<actorrt_routing>(routing), make<F>,
            new F(std::move(makeWorker)), detail::deleteContext<F>, router.out()));
        return detail::Handle<actorrt_ref>::share(router.get());
    }
};

/// A router whose workers are all of class T, as a Ref<T>. Router::of makes one.
template <class T>
class RouterOf : public Ref<T> {
public:
    /// It has no way to make more workers, so it cannot grow.
    explicit RouterOf(const std::vector<Ref<T>>& workers, Routing routing = Routing::RoundRobin)
        : Ref<T>(detail::Unchecked{}, Router(workers, routing)) {}

    /// `makeWorker` returns a Ref<T>, or anything that converts to one.
    template <class F>
    RouterOf(std::size_t count, F makeWorker, Routing routing = Routing::RoundRobin)
        : Ref<T>(detail::Unchecked{}, Router(count, std::move(makeWorker), routing)) {
        static_assert(std::is_invocable_r_v<Ref<T>, F&>,
                      "actorrt: a RouterOf<T> needs a function that makes a T");
    }

    /// See actorrt::resize.
    Future<void> resize(std::size_t count) const { return actorrt::resize(*this, count); }
    std::size_t size() const { return Router(*this).size(); }
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
