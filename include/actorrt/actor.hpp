// The base class of actors.
#pragma once

#include <actorrt/detail/call.hpp>
#include <actorrt/detail/exceptions.hpp>
#include <actorrt/detail/message.hpp>
#include <actorrt/duration.hpp>
#include <actorrt/error.hpp>
#include <actorrt/executor.hpp>
#include <actorrt/ref_counted.hpp>
#include <actorrt/timer.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

namespace actorrt {

namespace detail {
struct Sending;
}

struct ActorOptions {
    Executor executor{};
    /// How many messages may wait to start. 0 means no bound.
    std::size_t capacity = 0;
};

/// An object whose methods run one at a time, as messages. Make one with makeRetained.
///
/// Each way of sending takes a method of the actor and its arguments, or any other callable. The
/// arguments are converted to the parameters' own types, and copied or moved, before it returns.
class Actor : public RefCounted {
public:
    explicit Actor(const std::string& name = {}, const ActorOptions& options = {});
    Actor(const Actor&) = delete;
    Actor& operator=(const Actor&) = delete;

    /// The actor whose message this thread is running, or null.
    static Actor* currentActor() noexcept {
        void* context = nullptr;
        if (actorrt_actor* current = actorrt_actor_current()) {
            actorrt_actor_context(current, ACTORRT_CONTEXT_CPP, &context);
        }
        return static_cast<Actor*>(context);
    }

    std::string actorName() const {
        const char* name = nullptr;
        detail::check(actorrt_actor_name(actorHandle(), &name));
        return name;
    }

    /// The calls that are queued, delayed or running. A repeating timer counts only while it runs.
    std::size_t eventCount() const {
        std::size_t count = 0;
        detail::check(actorrt_actor_event_count(actorHandle(), &count));
        return count;
    }

    /// Blocks until the messages that were queued before this call have run. It ignores timers.
    void waitTillCaughtUp() const {
        detail::check(actorrt_actor_wait_till_caught_up(actorHandle()));
    }

    /// A function with the parameters of `function`, which any thread may call to run `function`
    /// as a message of this actor. It keeps the actor alive, and never waits for room.
    template <class F>
    auto asynchronize(F function);

    /// For the C API. It is borrowed.
    actorrt_actor* actorHandle() const noexcept { return detail::Counting::actor(*this); }

protected:
    ~Actor() override;

    /// Queues a call, and waits for room if the mailbox is full. A refusal is also logged.
    template <class F, class... Args>
    Status enqueue(F&& function, Args&&... args);

    /// Returns Full instead of waiting, and then leaves the arguments as they were.
    template <class F, class... Args>
    Status tryEnqueue(F&& function, Args&&... args);

    /// Runs a call after `delay`, and never earlier.
    template <class F, class... Args>
    Timer enqueueAfter(Duration delay, F&& function, Args&&... args);

    /// Runs a call every `period`, until it is cancelled or the actor stops.
    template <class F, class... Args>
    Timer enqueueEvery(Duration period, F&& function, Args&&... args);

    /// Runs after each message, as part of it.
    virtual void afterEvent() {}

    /// Receives whatever a message or a hook throws. By default it logs a warning. What is not a
    /// std::exception arrives as one that names its type; std::current_exception() is the original.
    virtual void caughtException(const std::exception& exception) {
        const std::string line = "actor \"" + actorName() + "\" threw: " + exception.what();
        actorrt_log_write(ACTORRT_LOG_WARNING, line.c_str());
    }

    /// Runs once, after the last message, if the actor is stopped, as shutdown() does to all.
    virtual void onStop() {}

private:
    friend struct detail::Sending;

    template <class Action>
    void guarded(Action&& action) noexcept {
        try {
            action();
        } catch (...) {
            reportCurrentException();
        }
    }

    [[gnu::cold]] void reportCurrentException() noexcept {
        detail::logExceptions("caughtException", [this] {
            detail::withCurrentException([this](const std::exception& e) { caughtException(e); });
        });
    }

    template <void (Actor::*hook)()>
    static void callHook(void* context) noexcept {
        auto* actor = static_cast<Actor*>(context);
        actor->guarded([&] { (actor->*hook)(); });
    }

    static void deleteIfOwned(void* context) noexcept {
        auto* actor = static_cast<Actor*>(context);
        if (std::exchange(actor->_isOwnedByRuntime, false))
            delete actor;
    }

    /// False while creation may still fail, and once destruction has begun.
    bool _isOwnedByRuntime = false;
    /// Fills the cache line. Every sender reads the handle in it, so a derived class's state there
    /// would bounce it between cores on each message.
    [[maybe_unused]] std::array<std::uint64_t, 5> _gap;
};

namespace detail {

/// Sending, for Actor and for those that send on its behalf. `site` may be null.
struct Sending {
    template <class Call>
    static void run(void* call, void* context) noexcept {
        auto* actor = static_cast<Actor*>(context);
        actor->guarded([&] { static_cast<void>((*static_cast<Call*>(call))(*actor)); });
    }

    /// Builds the call in a message, and passes that to `commit`.
    template <bool repeats, class Commit, class F, class... Args>
    static actorrt_status send(const Actor& actor, actorrt_delivery delivery,
                               const actorrt_site* site, Commit commit, F&& function,
                               Args&&... args) {
        using Call = CallFor<repeats, F, Args...>;
        Reserved reserved;
        const actorrt_status status =
            actorrt_actor_reserve(actor.actorHandle(), delivery, &messageType<Call, run<Call>>,
                                  site, &reserved.message, &reserved.data);
        if (status != ACTORRT_OK)
            return status;
        return commit(reserved.build<Call>(std::in_place, std::forward<F>(function),
                                           std::forward<Args>(args)...));
    }

    template <class... Parts>
    static Status now(const Actor& actor, actorrt_delivery delivery, const actorrt_site* site,
                      Parts&&... parts) {
        const auto commit = [](actorrt_message* it) { return actorrt_message_commit(it); };
        return static_cast<Status>(
            send<false>(actor, delivery, site, commit, std::forward<Parts>(parts)...));
    }

    template <bool repeats, class... Parts>
    static Timer later(const Actor& actor, Duration time, const actorrt_site* site,
                       Parts&&... parts) {
        Handle<actorrt_timer> timer;
        const auto commit = [&](actorrt_message* message) {
            const auto set = repeats ? actorrt_message_commit_every : actorrt_message_commit_after;
            return set(message, time.nanoseconds(), timer.out());
        };
        const actorrt_status status = send<repeats>(actor, ACTORRT_DELIVER_REPLY, site, commit,
                                                    std::forward<Parts>(parts)...);
        // An actor that renews its timer while it stops has done nothing wrong.
        if (status != ACTORRT_CLOSED)
            check(status);
        return Timer(std::move(timer));
    }

    template <class F>
    static auto callback(Actor& actor, actorrt_site site, F function) {
        using Params = typename Signature<F>::Params;
        // Shared, so that every call sees one state, and so that it may be move-only.
        auto shared = std::make_shared<F>(std::move(function));
        if constexpr (std::is_void_v<Params>) {
            return forwarder(actor, site, [shared](auto&&... args) {
                (*shared)(std::forward<decltype(args)>(args)...);
            });
        } else {
            return typedCallback(actor, site, std::move(shared), Params{});
        }
    }

private:
    template <class F>
    static auto forwarder(Actor& actor, actorrt_site site, F function) {
        return [actor = Retained<Actor>(&actor), site, function](auto&&... args) {
            now(*actor, ACTORRT_DELIVER_REPLY, &site, function,
                std::forward<decltype(args)>(args)...);
        };
    }

    template <class F, class... Params>
    static std::function<void(Params...)> typedCallback(Actor& actor, actorrt_site site,
                                                        std::shared_ptr<F> shared,
                                                        List<Params...> /*params*/) {
        return forwarder(actor, site, [shared = std::move(shared)](Params... args) {
            (*shared)(std::forward<Params>(args)...);
        });
    }
};

} // namespace detail

inline Actor::Actor(const std::string& name, const ActorOptions& options) {
    actorrt_actor_options settings;
    detail::check(actorrt_actor_options_init(&settings, sizeof settings));
    settings.name = name.c_str();
    settings.executor = options.executor.handle();
    settings.capacity = options.capacity;
    settings.context_type = ACTORRT_CONTEXT_CPP;
    settings.after_event = callHook<&Actor::afterEvent>;
    settings.on_stop = callHook<&Actor::onStop>;

    actorrt_actor* handle = nullptr;
    detail::check(actorrt_actor_create(&settings, this, deleteIfOwned, &handle));
    detail::Counting::setActor(*this, handle);
    _isOwnedByRuntime = true;
    if (!detail::Construction::claim(this, handle)) {
        actorrt_actor_start(handle);
        actorrt_actor_float(handle);
    }
}

inline Actor::~Actor() {
    if (std::exchange(_isOwnedByRuntime, false)) {
        // A derived constructor threw. Retaining takes over a floating reference, if there is one.
        const auto handle = detail::Handle<actorrt_actor>::share(actorHandle());
        detail::Construction::abandon(handle.get());
    }
}

template <class F>
auto Actor::asynchronize(F function) {
    return detail::Sending::callback(*this, {}, std::move(function));
}

template <class F, class... Args>
Status Actor::enqueue(F&& function, Args&&... args) {
    return detail::Sending::now(*this, ACTORRT_DELIVER_WAIT, nullptr, std::forward<F>(function),
                                std::forward<Args>(args)...);
}

template <class F, class... Args>
Status Actor::tryEnqueue(F&& function, Args&&... args) {
    return detail::Sending::now(*this, ACTORRT_DELIVER_TRY, nullptr, std::forward<F>(function),
                                std::forward<Args>(args)...);
}

template <class F, class... Args>
Timer Actor::enqueueAfter(Duration delay, F&& function, Args&&... args) {
    return detail::Sending::later<false>(*this, delay, nullptr, std::forward<F>(function),
                                         std::forward<Args>(args)...);
}

template <class F, class... Args>
Timer Actor::enqueueEvery(Duration period, F&& function, Args&&... args) {
    return detail::Sending::later<true>(*this, period, nullptr, std::forward<F>(function),
                                        std::forward<Args>(args)...);
}

} // namespace actorrt
