// LiteCore's Actor, on LiteCore's own RefCounted and Logging. It takes the place of Actor.hh and of
// the mailbox classes: see docs/porting-litecore.md.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/mailbox.hpp>

// The host's own.
#include "Logging.hh"
#include "fleece/RefCounted.hh"

#include <atomic>
#include <chrono>
#include <exception>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#ifdef FUNCTION_TO_QUEUE
#error "actorrt: compat/litecore/actor.hpp replaces compat/litecore.hpp and LiteCore's Actor.hh"
#endif

/// The name and the pointer of a method, for enqueue.
#define FUNCTION_TO_QUEUE(METHOD) #METHOD, &METHOD

namespace litecore::actor {

using fleece::RefCounted;
using fleece::Retained;

using delay_t = std::chrono::duration<double>;

class Actor;

/// Runs each function as an event of its actor.
class Mailbox : actorrt::Mailbox {
public:
    /// As in ThreadedMailbox, the parent has no effect.
    explicit Mailbox(Actor* actor, const std::string& name = {}, Mailbox* parent = nullptr);

    const std::string& name() const noexcept { return _name; }
    unsigned eventCount() const { return static_cast<unsigned>(actorrt::Mailbox::eventCount()); }
    using actorrt::Mailbox::handle;
    using actorrt::Mailbox::ref;
    using actorrt::Mailbox::waitTillCaughtUp;

    template <class F, class... Args>
    void enqueue(actorrt::detail::MethodName name, F&& function, Args&&... args) {
        draftEvent(name, ACTORRT_DELIVER_WAIT, std::forward<F>(function),
                   std::forward<Args>(args)...)
            .commit();
    }

    template <class F, class... Args>
    void enqueueAfter(delay_t delay, actorrt::detail::MethodName name, F&& function,
                      Args&&... args) {
        draftEvent(name, ACTORRT_DELIVER_REPLY, std::forward<F>(function),
                   std::forward<Args>(args)...)
            .commitAfter(delay);
    }

    static Actor* currentActor() noexcept { return _current; }

    /// The tasks run one at a time, on a thread of their own.
    static void runAsyncTask(void (*task)(void*), void* context) {
        // Never destroyed, since a static's destructor may still call this.
        static const auto* thread =
            new actorrt::Executor(actorrt::Executor::dedicated("litecore-async"));
        // A mailbox for all of them would end with a Scope that it was made in.
        actorrt::Mailbox("runAsync", {*thread}).enqueue([task, context] { task(context); });
    }

    void logStats() const {
        if (ActorLog.willLog(LogLevel::Verbose)) {
            ActorLog.log(LogLevel::Verbose, "%s has handled %llu events, and has %u left",
                         _name.c_str(), _handled.load(std::memory_order_relaxed), eventCount());
        }
    }

private:
    friend class Actor;
    template <class, class>
    friend class ActorBatcher;

    template <class Call>
    class Event {
    public:
        template <class... Parts>
        Event(std::in_place_t tag, Mailbox* mailbox, Parts&&... parts)
            : _mailbox(mailbox), _call(tag, std::forward<Parts>(parts)...) {}

        void operator()() { _mailbox->run(_call); }

    private:
        Mailbox* _mailbox;
        Call _call;
    };

    template <class F, class... Args>
    actorrt::detail::Draft draftEvent(actorrt::detail::MethodName name, actorrt_delivery delivery,
                                      F&& function, Args&&... args) {
        if (!_actor) {
            throw actorrt::Error(actorrt::Status::InvalidArgument,
                                 "a mailbox with no actor can only be a parent");
        }
        return draft<Event<actorrt::detail::TaskCall<F, Args...>>>(
            name.site, delivery, this,
            actorrt::detail::asFunction<Args...>(std::forward<F>(function)),
            std::forward<Args>(args)...);
    }

    /// The caller holds a reference to the actor.
    template <class Call>
    void run(Call& call) noexcept;

    static actorrt_actor_options settingsOf(const std::string& name);

    static inline thread_local Actor* _current = nullptr;

    Actor* const _actor;
    const std::string _name;
    /// Only its events write this.
    std::atomic<unsigned long long> _handled{0};
};

class Actor : public RefCounted, public Logging {
public:
    static Actor* currentActor() noexcept { return Mailbox::currentActor(); }

    std::string actorName() const { return _mailbox.name(); }
    unsigned eventCount() const { return _mailbox.eventCount(); }
    void waitTillCaughtUp() { _mailbox.waitTillCaughtUp(); }

    /// For actorrt's stop, kill and monitor.
    actorrt::ActorRef actorRef() const { return _mailbox.ref(); }

    /// A std::function that runs `function` as an event, and keeps this actor alive. `name` must
    /// last as long as that does, as a literal does.
    template <class F>
    auto asynchronize(actorrt::detail::MethodName name, F function) {
        return _asynchronize(name, std::function(std::move(function)));
    }

protected:
    explicit Actor(LogDomain& domain, const std::string& name = {},
                   Mailbox* parentMailbox = nullptr)
        : Logging(domain), _mailbox(this, name, parentMailbox) {}

    template <class Receiver, class Method, class... Args>
    void enqueue(actorrt::detail::MethodName name, Method Receiver::* method, Args&&... args) {
        _mailbox.enqueue(name, method, static_cast<Receiver*>(this), std::forward<Args>(args)...);
    }

    template <class Receiver, class Method, class... Args>
    void enqueueAfter(delay_t delay, actorrt::detail::MethodName name, Method Receiver::* method,
                      Args&&... args) {
        _mailbox.enqueueAfter(delay, name, method, static_cast<Receiver*>(this),
                              std::forward<Args>(args)...);
    }

    template <class... Params>
    std::function<void(Params...)> _asynchronize(actorrt::detail::MethodName name,
                                                 std::function<void(Params...)> function) {
        return [self = Retained<Actor>(this), name,
                function = std::move(function)](Params... args) {
            self->_mailbox
                .draftEvent(name, ACTORRT_DELIVER_REPLY, function, std::forward<Params>(args)...)
                .commit();
        };
    }

    virtual void afterEvent() {}

    virtual void caughtException(const std::exception& exception) {
        kC4Cpp_DefaultLog.log(LogLevel::Warning, "actor \"%s\" threw: %s", actorName().c_str(),
                              exception.what());
    }

    std::string loggingIdentifier() const override { return actorName(); }

    void logStats() { _mailbox.logStats(); }

private:
    friend class Mailbox;
    template <class, class>
    friend class ActorBatcher;
    template <class>
    friend class ActorCountBatcher;

    Mailbox _mailbox;
};

inline Mailbox::Mailbox(Actor* actor, const std::string& name, Mailbox* /*parent*/)
    : actorrt::Mailbox(actorrt::detail::Owner::of(actor), settingsOf(name)), _actor(actor),
      _name(name) {}

inline actorrt_actor_options Mailbox::settingsOf(const std::string& name) {
    actorrt_actor_options settings = actorrt::detail::settingsOf(name, {});
    settings.on_failure = [](void* actor, actorrt_error* error) noexcept {
        actorrt::detail::withExceptionOf(error, [&](const std::exception& exception) {
            // Outside an event, nothing may be keeping the actor alive.
            if (actor == _current) {
                _current->caughtException(exception);
            } else {
                kC4Cpp_DefaultLog.log(LogLevel::Warning, "an actor threw: %s", exception.what());
            }
        });
    };
    return settings;
}

template <class Call>
void Mailbox::run(Call& call) noexcept {
    Actor* const outer = std::exchange(_current, _actor);
    actorrt::detail::failCallOnException([&] { static_cast<void>(call()); });
    actorrt::detail::failCallOnException([&] { _actor->afterEvent(); });
    _current = outer;
    _handled.store(_handled.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

} // namespace litecore::actor

#include <actorrt/detail/pop_macros.hpp>
