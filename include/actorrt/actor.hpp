// The base class of actors.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/exceptions.hpp>
#include <actorrt/detail/exposed.hpp>
#include <actorrt/detail/send_all.hpp>
#include <actorrt/detail/sending.hpp>
#include <actorrt/detail/site.hpp>
#include <actorrt/duration.hpp>
#include <actorrt/error.hpp>
#include <actorrt/executor.hpp>
#include <actorrt/log.hpp>
#include <actorrt/ref_counted.hpp>
#include <actorrt/timer.hpp>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace actorrt {

/// What a call that throws does to its actor.
enum class OnError : int {
    /// It goes on with its next message.
    Resume = ACTORRT_ON_ERROR_RESUME,
    /// It crashes: its queued calls fail, and its links, monitors and supervisor hear why.
    Stop = ACTORRT_ON_ERROR_STOP,
};

/// What a full mailbox does with one more message.
enum class Overflow : int {
    /// It holds the sender back, and drops nothing.
    Wait = ACTORRT_OVERFLOW_WAIT,
    /// It drops the message that has waited longest. A dropped call's future fails with Full.
    DropOldest = ACTORRT_OVERFLOW_DROP_OLDEST,
    /// It drops the new message.
    DropNewest = ACTORRT_OVERFLOW_DROP_NEWEST,
};

/// The settings of an actor.
struct ActorOptions {
    Executor executor{};
    /// How many messages may wait to start. 0 means no bound.
    std::size_t capacity = 0;
    OnError onError = OnError::Resume;
    /// Whether it takes other messages while a call blocks in one of the library's waits.
    bool reentrant = false;
    /// How long a stop waits for suspended calls, before it resumes them with Closed.
    Duration stopTimeout = std::chrono::seconds(3);
    /// A policy that drops needs a capacity.
    Overflow overflow = Overflow::Wait;
};

namespace detail {

/// The result points into `name` and `options`.
inline actorrt_actor_options settingsOf(const std::string& name, const ActorOptions& options) {
    actorrt_actor_options settings;
    check(actorrt_actor_options_init(&settings, sizeof settings));
    settings.name = name.c_str();
    settings.executor = options.executor.handle();
    settings.capacity = options.capacity;
    settings.overflow = static_cast<actorrt_overflow>(options.overflow);
    settings.on_error = static_cast<actorrt_on_error>(options.onError);
    settings.reentrant = options.reentrant;
    settings.stop_timeout_ns = options.stopTimeout.nanoseconds();
    return settings;
}

/// Passes the exception behind `error` to `handler`, with the original as the current one.
template <class Handler>
void withExceptionOf(actorrt_error* error, Handler&& handler) noexcept {
    logExceptions("caughtException", [&] {
        try {
            std::rethrow_exception(exceptionOf(error));
        } catch (...) {
            withCurrentException(handler);
        }
    });
}

} // namespace detail

/// An object whose methods run one at a time, as messages. Make one with makeRetained or new.
///
/// Each way of sending takes a method of the actor and its arguments, or any other callable. The
/// arguments are converted to the parameters' own types, and copied or moved, before it returns.
/// A detail::Method is that method or callable: it converts implicitly, and notes the caller's file
/// and line for traces.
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

    /// The calls that are queued, delayed, suspended or running. A repeating timer counts only
    /// while it runs.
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
    auto asynchronize(F function,
                      detail::SourceLocation location = detail::SourceLocation::current()) const {
        const actorrt_site site = detail::siteOf(function, location);
        return detail::callback<false>(actorHandle(), site, std::move(function));
    }

    /// Like asynchronize, but each call returns a Future of the result. Pass it with a call, and
    /// the receiver can wait for this actor to run it.
    template <class F>
    auto makeBlock(F function,
                   detail::SourceLocation location = detail::SourceLocation::current()) const {
        const actorrt_site site = detail::siteOf(function, location);
        return detail::callback<true>(actorHandle(), site, std::move(function));
    }

    /// For the C API. It is borrowed.
    actorrt_actor* actorHandle() const noexcept {
        actorrt_actor* handle = detail::RefCounting::actor(*this);
        if (!handle)
            detail::abortForUseAfterRelease();
        return handle;
    }

protected:
    ~Actor() override;

    /// Queues a call. A full mailbox holds the sender back: an actor takes no message until there
    /// is room, and any other thread blocks. A refusal is also logged.
    template <class... Args>
    Status enqueue(detail::Method<Args...> method, Args&&... args) const {
        return method.draft(actorHandle(), ACTORRT_DELIVER_WAIT, std::forward<Args>(args)...)
            .commit();
    }

    /// Returns Full instead of waiting, and then leaves the arguments as they were.
    template <class... Args>
    [[nodiscard]] Status tryEnqueue(detail::Method<Args...> method, Args&&... args) const {
        return method.draft(actorHandle(), ACTORRT_DELIVER_TRY, std::forward<Args>(args)...)
            .commit();
    }

    /// Like enqueue, but it blocks for room, from an actor too, and returns Timeout if there is
    /// none in time. It then leaves the arguments as they were.
    template <class... Args>
    [[nodiscard]] Status tryEnqueueFor(Duration timeout, detail::Method<Args...> method,
                                       Args&&... args) const {
        const detail::WaitLimit limit(timeout);
        return method.draft(actorHandle(), ACTORRT_DELIVER_WAIT, std::forward<Args>(args)...)
            .commit();
    }

    /// Queues a call ahead of the ordinary ones, and behind the earlier urgent ones. It never waits
    /// for room, and a full mailbox never drops it.
    template <class... Args>
    Status enqueueUrgent(detail::Method<Args...> method, Args&&... args) const {
        return method.draft(actorHandle(), ACTORRT_DELIVER_URGENT, std::forward<Args>(args)...)
            .commit();
    }

    /// Like ask, for a call that goes ahead as with enqueueUrgent.
    template <class F, class... Args>
    auto askUrgent(F&& method, Args&&... args) const {
        const auto site = detail::siteOf(method, detail::SourceLocation::current(nullptr, 0));
        return detail::ask(actorHandle(), ACTORRT_DELIVER_TRY_URGENT, site, std::forward<F>(method),
                           std::forward<Args>(args)...);
    }

    /// Queues a call, and never blocks. The future is ready when the call is within the mailbox's
    /// bound, and cancelling it takes the call back.
    template <class... Args>
    Future<void> enqueueAsync(detail::Method<Args...> method, Args&&... args) const {
        return method.draft(actorHandle(), ACTORRT_DELIVER_QUEUE, std::forward<Args>(args)...)
            .commitAsync();
    }

    /// Like enqueue, once for each item of `range` as the argument. It ends at the first refusal.
    /// The items of a forward range are queued in chunks, which is faster than a loop.
    /// The items of a range that is passed as an rvalue are moved only if they cannot be copied.
    template <class F, class Range>
    Status enqueueAll(const F& function, Range&& range,
                      detail::SourceLocation location = detail::SourceLocation::current()) const {
        return detail::tellAll(actorHandle(), detail::siteOf(function, location), function,
                               std::forward<Range>(range));
    }

    /// Queues a call, and returns a Future of what it returns or throws. It never blocks. A call
    /// that returns a Future<T> gives a Future<T>.
    ///
    /// Read it as `ask(method, args...)`. Its result depends on the method's type, which a
    /// detail::Method would erase. So it spells out its first arguments, and the default of the
    /// seventh is the caller's location.
    template <class F, class A1 = detail::Omitted, class A2 = detail::Omitted,
              class A3 = detail::Omitted, class A4 = detail::Omitted, class A5 = detail::Omitted,
              class A6 = detail::Omitted, class A7 = detail::SourceLocation, class... Rest>
    auto ask(F&& method, A1&& a1 = {}, A2&& a2 = {}, A3&& a3 = {}, A4&& a4 = {}, A5&& a5 = {},
             A6&& a6 = {}, A7&& a7 = detail::SourceLocation::current(), Rest&&... rest) const {
        return detail::askWithoutDefaults(
            actorHandle(), std::forward<F>(method), std::forward<A1>(a1), std::forward<A2>(a2),
            std::forward<A3>(a3), std::forward<A4>(a4), std::forward<A5>(a5), std::forward<A6>(a6),
            std::forward<A7>(a7), std::forward<Rest>(rest)...);
    }

    /// Runs a call after `delay`, and never earlier.
    template <class... Args>
    Timer enqueueAfter(Duration delay, detail::Method<Args...> method, Args&&... args) const {
        return method.draft(actorHandle(), ACTORRT_DELIVER_REPLY, std::forward<Args>(args)...)
            .commitAfter(delay);
    }

    /// Runs a call every `period`, until it is cancelled or the actor stops.
    template <class... Args>
    Timer enqueueEvery(Duration period, detail::RepeatingMethod<Args...> method,
                       Args&&... args) const {
        return method.draft(actorHandle(), ACTORRT_DELIVER_REPLY, std::forward<Args>(args)...)
            .commitEvery(period);
    }

    /// Lets any language call a method, or a lambda, as `name`. Do it in the constructor.
    template <class F>
    void expose(const std::string& name, F function) {
        detail::Exposed<F>::expose(actorHandle(), name.c_str(), std::move(function));
    }

    /// Runs after each message, as part of it.
    virtual void afterEvent() {}

    /// Receives what a message or a hook throws, unless that goes to an ask's future. By default it
    /// logs a warning, and has the actor's Scope throw it. What is not a std::exception arrives as
    /// one that names its type, and std::current_exception() is the original.
    virtual void caughtException(const std::exception& exception) {
        const std::string name = actorName();
        const std::string who =
            name.empty() ? "of class " + detail::Downcast::className(*this) : '"' + name + '"';
        writeLog(LogLevel::Warning, "actor " + who + " threw: " + exception.what());
        if (const auto original = std::current_exception())
            actorrt_scope_report(nullptr, detail::errorOf(original).get());
    }

    /// Runs once, after the last message, if the actor is stopped, is killed or crashes. It does
    /// not run for one that is only destroyed.
    virtual void onStop() {}

private:
    friend struct detail::Downcast;

    static void reportFailure(void* context, actorrt_error* error) noexcept {
        detail::withExceptionOf(error, [&](const std::exception& exception) {
            static_cast<Actor*>(context)->caughtException(exception);
        });
    }

    template <void (Actor::*hook)()>
    static void callHook(void* context) noexcept {
        detail::failCallOnException([&] { (static_cast<Actor*>(context)->*hook)(); });
    }

    /// It is not owned while its creation may still fail, nor once its destruction has begun.
    static bool isOwned(detail::Origin origin) noexcept {
        return origin == detail::Origin::Counted || origin == detail::Origin::RawPointer;
    }

    __attribute__((no_sanitize("vptr"))) static void deleteIfOwned(void* context) noexcept {
        const RefCounted& actor = *static_cast<Actor*>(context);
        if (const auto origin = detail::RefCounting::origin(actor); isOwned(origin)) {
            detail::RefCounting::setOrigin(actor, detail::Origin::Unmanaged);
            detail::RefCounting::destroy(actor, origin);
        }
    }

    /// Whether a new that gives up its object is making it, or what it is a part of.
    bool isUnderNew() const noexcept {
        const void* memory = nullptr;
        const void* maker = nullptr;
        actorrt_construction_find(this, &memory, &maker);
        return maker != nullptr;
    }

    /// Leaves the first reference to the expression. A second floats, for the first retain or send.
    bool claimUnderNew(actorrt_actor* handle) noexcept {
        actorrt_retain(handle);
        actorrt_actor_float(handle);
        bool isClaimed = false;
        actorrt_construction_claim(static_cast<RefCounted*>(this), handle, &isClaimed);
        return isClaimed;
    }

    [[noreturn]] static void refuseOwner() {
        throw Error(Status::InvalidArgument,
                    "actorrt: an actor deletes itself, so it cannot be on the stack, static, a "
                    "member, in an array or a container, or from make_shared or make_unique. Make "
                    "it with makeRetained, also if its class has an operator new of its own");
    }

    [[maybe_unused]] bool _isPorted = false;
    [[maybe_unused]] mutable detail::ThrowSelf _throwSelf = nullptr;
    /// Fills the cache line. Every sender reads the handle in it, so a derived class's state there
    /// would bounce it between cores on each message.
    [[maybe_unused]] std::array<std::uint64_t, 4> _gap;
};

inline Actor::Actor(const std::string& name, const ActorOptions& options)
    : RefCounted(detail::OfActor()) {
    detail::Construction* construction = detail::Construction::of(this);
    if (!construction && !isUnderNew())
        refuseOwner();

    actorrt_actor_options settings = detail::settingsOf(name, options);
    settings.class_id = construction ? construction->classId() : 0;
    settings.context_type = ACTORRT_CONTEXT_CPP;
    settings.after_event = callHook<&Actor::afterEvent>;
    settings.on_stop = callHook<&Actor::onStop>;
    settings.on_failure = reportFailure;

    actorrt_actor* handle = nullptr;
    detail::check(actorrt_actor_create(&settings, this, deleteIfOwned, &handle));
    detail::RefCounting::setActor(*this, handle);
    if (!(construction ? construction->claim(handle) : claimUnderNew(handle))) {
        // Retaining takes over the floating reference, if there is one.
        [[maybe_unused]] const auto refused = detail::Handle<actorrt_actor>::share(handle);
        actorrt_actor_abandon(handle, nullptr, nullptr);
        actorrt_release(handle);
        refuseOwner();
    }
    detail::RefCounting::setOrigin(*this, construction ? detail::Origin::Counted
                                                       : detail::Origin::RawPointer);
}

inline Actor::~Actor() {
    if (!isOwned(detail::RefCounting::origin(*this)))
        return;
    if (std::uncaught_exceptions() == 0 || !(detail::Construction::of(this) || isUnderNew())) {
        detail::abortFor("an actor was deleted, but it deletes itself. Keep it in a Retained, not "
                         "in a unique_ptr or a shared_ptr, and release it instead");
    }
    // A derived constructor has thrown. Its maker ends the actor.
    detail::RefCounting::setOrigin(*this, detail::Origin::Failed);
}

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
