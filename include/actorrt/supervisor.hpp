// Restarting actors that fail.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor_ref.hpp>
#include <actorrt/detail/factory.hpp>
#include <actorrt/ref.hpp>
#include <actorrt/router.hpp>
#include <actorrt/weak.hpp>

#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace actorrt {

/// Which children are restarted with the one that failed: none, all, or those added after it.
enum class Strategy : int {
    OneForOne = ACTORRT_ONE_FOR_ONE,
    OneForAll = ACTORRT_ONE_FOR_ALL,
    RestForOne = ACTORRT_REST_FOR_ONE,
};

/// After which exits a child is restarted.
enum class Restart : int {
    /// A crash or a kill.
    OnFailure = ACTORRT_RESTART_ON_FAILURE,
    /// A normal stop too, unless it came through the supervised reference.
    Always = ACTORRT_RESTART_ALWAYS,
    /// The same, for where Xlib has made Always a macro.
    Permanent = Always,
    Never = ACTORRT_RESTART_NEVER,
};

/// What is left empty has the default of actorrt_supervisor_options.
struct SupervisorOptions {
    Strategy strategy = Strategy::OneForOne;
    /// With more restarts than this (5) in `period` (10 s), it stops its children and fails.
    std::optional<std::size_t> maxRestarts{};
    std::optional<Duration> period{};
    /// The pause before a restart (10 ms). It doubles with each earlier one in the period, up to
    /// `maxBackoff` (1 s).
    std::optional<Duration> backoff{};
    std::optional<Duration> maxBackoff{};
    /// How long a child gets to stop before it is killed (5 s).
    std::optional<Duration> stopTimeout{};
    std::string name{};
};

/// Restarts its children when they fail. Copies share it. Stopping it, or dropping the last copy,
/// stops the children, last first.
class Supervisor : public ActorRef {
    template <class T>
    static constexpr bool isActor = std::is_convertible_v<T*, const Actor*>;

public:
    explicit Supervisor(const SupervisorOptions& options = {}) : ActorRef(create(options)) {}
    explicit Supervisor(Strategy strategy) : Supervisor(SupervisorOptions{strategy}) {}

    /// Calls `factory` to make a child: now, on this thread, and on a worker for each restart.
    /// Returns a reference that outlives the restarts.
    template <class F, std::enable_if_t<!isActor<F>, int> = 0>
    ActorRef supervise(F factory, Restart restart = Restart::OnFailure) const {
        static_assert(std::is_invocable_r_v<ActorRef, F&>,
                      "actorrt: supervise needs a function that makes an actor, not an actor");
        detail::Handle<actorrt_supervised> child;
        // The first is made here, so that its exception reaches the caller with its own type.
        ActorRef first = detail::makeBy(factory);
        detail::check(actorrt_supervisor_supervise(
            supervisor(), static_cast<actorrt_restart>(restart), Factory<F>::make,
            new Factory<F>{std::move(factory), std::move(first)}, detail::deleteContext<Factory<F>>,
            child.out()));
        return ActorRef(detail::Handle<actorrt_ref>::share(child.get()));
    }

    /// The same for a T, which each time is made from copies of `args`.
    template <class T, class... Args, std::enable_if_t<isActor<T>, int> = 0>
    Ref<T> supervise(Restart restart, Args&&... args) const {
        return {detail::Unchecked{},
                supervise(detail::factoryOf<T>(std::forward<Args>(args)...), restart)};
    }

    template <class T, class... Args, std::enable_if_t<isActor<T>, int> = 0>
    Ref<T> supervise(Args&&... args) const {
        return supervise<T>(Restart::OnFailure, std::forward<Args>(args)...);
    }

    /// Like Router::of, but each worker is a child, and so are those that a resize adds. The router
    /// does not keep the supervisor alive.
    template <class T, class... Args>
    RouterOf<T> superviseRouter(Routing routing, std::size_t count, Args&&... args) const {
        auto addChild = [weak = Weak<ActorRef>(*this),
                         make = detail::factoryOf<T>(std::forward<Args>(args)...)] {
            const Supervisor supervisor(detail::Unchecked{}, weak.lock());
            if (!supervisor)
                throw Error(Status::Closed, "the router's supervisor has been dropped");
            return Ref<T>(detail::Unchecked{}, supervisor.supervise(make));
        };
        return RouterOf<T>(count, std::move(addChild), routing);
    }

    template <class T, class... Args>
    RouterOf<T> superviseRouter(std::size_t count, Args&&... args) const {
        return superviseRouter<T>(Routing::RoundRobin, count, std::forward<Args>(args)...);
    }

    /// Makes `inner` a child. When it gives up, this one restarts all the children of `inner`,
    /// whose references stay valid.
    void nest(const Supervisor& inner) const {
        detail::check(actorrt_supervisor_nest(supervisor(), inner.supervisor()));
    }

private:
    Supervisor(detail::Unchecked /*tag*/, ActorRef supervisor) noexcept
        : ActorRef(std::move(supervisor)) {}

    template <class F>
    struct Factory {
        static actorrt_actor* make(void* data, actorrt_error** error) noexcept try {
            auto& self = *static_cast<Factory*>(data);
            const ActorRef actor =
                self.first ? std::move(self.first) : detail::makeBy(self.function);
            return actor.resolve().detach();
        } catch (...) {
            *error = detail::currentError().detach();
            return nullptr;
        }

        F function;
        ActorRef first;
    };

    static detail::Handle<actorrt_ref> create(const SupervisorOptions& options) {
        actorrt_supervisor_options settings;
        detail::check(actorrt_supervisor_options_init(&settings, sizeof settings));
        settings.name = options.name.c_str();
        settings.strategy = static_cast<actorrt_strategy>(options.strategy);
        settings.max_restarts = options.maxRestarts.value_or(settings.max_restarts);
        if (options.period)
            settings.period_ns = options.period->nanoseconds();
        if (options.backoff)
            settings.backoff_ns = options.backoff->nanoseconds();
        if (options.maxBackoff)
            settings.max_backoff_ns = options.maxBackoff->nanoseconds();
        if (options.stopTimeout)
            settings.stop_timeout_ns = options.stopTimeout->nanoseconds();
        detail::Handle<actorrt_supervisor> supervisor;
        detail::check(actorrt_supervisor_create(&settings, supervisor.out()));
        return detail::Handle<actorrt_ref>::share(supervisor.get());
    }

    actorrt_supervisor* supervisor() const noexcept {
        return static_cast<actorrt_supervisor*>(handle());
    }
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
