// A serial queue as a member, for a class that cannot derive from Actor.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/actor_ref.hpp>
#include <actorrt/detail/owner.hpp>
#include <actorrt/detail/task.hpp>

#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>

namespace actorrt {

/// Runs functions one at a time, in order. To the rest of the runtime it is an actor, and each
/// method here does what Actor's of the same name does. Any thread may call them.
///
/// Destroying it drops no call, and cancels no timer.
class Mailbox {
public:
    /// For a member of `owner`, whose references `retain(T*)` and `release(T*)` count. Each call,
    /// timer and continuation holds one. So send nothing while the count is zero, as it is in the
    /// destructor and may be in the constructor.
    template <class T, class = std::enable_if_t<std::is_class_v<T>>>
    explicit Mailbox(T* owner, const std::string& name = {}, const ActorOptions& options = {})
        : Mailbox(detail::Owner::of(owner), detail::settingsOf(name, options)) {}

    /// One with no owner. Its functions must themselves keep alive what they use.
    explicit Mailbox(const std::string& name = {}, const ActorOptions& options = {})
        : Mailbox(detail::Owner(), detail::settingsOf(name, options)) {}

    Mailbox(const Mailbox&) = delete;
    Mailbox& operator=(const Mailbox&) = delete;
    ~Mailbox() = default;

    /// Queues `function()`. A full mailbox holds the sender back. What it throws is logged.
    template <class F>
    Status enqueue(F&& function,
                   detail::SourceLocation location = detail::SourceLocation::current()) const {
        return draftAt(location, ACTORRT_DELIVER_WAIT, std::forward<F>(function)).commit();
    }

    /// Returns Full instead of waiting.
    template <class F>
    [[nodiscard]] Status
    tryEnqueue(F&& function,
               detail::SourceLocation location = detail::SourceLocation::current()) const {
        return draftAt(location, ACTORRT_DELIVER_TRY, std::forward<F>(function)).commit();
    }

    /// Never blocks. The future is ready when the call is within the bound.
    template <class F>
    Future<void>
    enqueueAsync(F&& function,
                 detail::SourceLocation location = detail::SourceLocation::current()) const {
        return draftAt(location, ACTORRT_DELIVER_QUEUE, std::forward<F>(function)).commitAsync();
    }

    /// Returns a Future of what `function()` returns or throws. It never blocks.
    template <class F>
    auto ask(F&& function,
             detail::SourceLocation location = detail::SourceLocation::current()) const {
        using Call = detail::TaskCall<F>;
        using T = detail::AnswerOf<std::invoke_result_t<Call&>>;
        detail::requireOwnedResult<T, Call::ownsData>();
        return draftAt<true>(location, ACTORRT_DELIVER_QUEUE, std::forward<F>(function))
            .template commitForFuture<T, actorrt_message_commit_ask>();
    }

    /// Runs `function()` after `delay`, and never earlier.
    template <class F>
    Timer enqueueAfter(Duration delay, F&& function,
                       detail::SourceLocation location = detail::SourceLocation::current()) const {
        return draftAt(location, ACTORRT_DELIVER_REPLY, std::forward<F>(function))
            .commitAfter(delay);
    }

    /// Runs `function()` every `period`, until the timer is cancelled or the mailbox is stopped.
    template <class F>
    Timer enqueueEvery(Duration period, F&& function,
                       detail::SourceLocation location = detail::SourceLocation::current()) const {
        return draftAt(location, ACTORRT_DELIVER_REPLY, std::forward<F>(function))
            .commitEvery(period);
    }

    /// The name that it was given.
    std::string name() const { return ref().actorName(); }

    /// The calls that are queued, delayed, suspended or running.
    std::size_t eventCount() const {
        std::size_t count = 0;
        detail::check(actorrt_actor_event_count(handle(), &count));
        return count;
    }

    /// Blocks until the calls that were queued before this one have run. It ignores timers.
    void waitTillCaughtUp() const { detail::check(actorrt_actor_wait_till_caught_up(handle())); }

    /// Whether this thread is running one of its calls.
    bool isCurrent() const noexcept { return actorrt_actor_current() == handle(); }

    /// For stop, kill, link and monitor. It does not keep the owner alive.
    ActorRef ref() const { return ActorRef(detail::Handle<actorrt_ref>::share(handle())); }

    /// For the C API. It is borrowed.
    actorrt_actor* handle() const noexcept { return _handle.get(); }

protected:
    /// @cond
    // These are for the porting headers.

    Mailbox(const detail::Owner& owner, actorrt_actor_options settings) : _owner(owner) {
        settings.retain_context = owner.retain;
        settings.release_context = owner.release;
        detail::check(actorrt_actor_create(&settings, owner.object, nullptr, _handle.out()));
        detail::check(actorrt_actor_start(handle()));
    }

    detail::OwnerRef retainOwner() const noexcept { return {_owner, handle()}; }

    /// Builds a Call from `parts`.
    template <class Call, bool isAsk = false, class... Parts>
    detail::Draft draft(const actorrt_site& site, actorrt_delivery delivery,
                        Parts&&... parts) const {
        using Owned = detail::OwnedCall<Call>;
        constexpr bool hasResult = isAsk || detail::isFuture<std::invoke_result_t<Call&>>;
        return detail::draftCall<Owned, detail::runTask<Owned, hasResult>>(
            handle(), delivery, site, _owner, handle(), std::forward<Parts>(parts)...);
    }

    template <bool isAsk = false, class F>
    detail::Draft draftAt(detail::SourceLocation location, actorrt_delivery delivery,
                          F&& function) const {
        static_assert(!std::is_member_pointer_v<std::decay_t<F>>,
                      "actorrt: a mailbox takes a function with no arguments, as in "
                      "[this, n] { add(n); }");
        return draft<detail::TaskCall<F>, isAsk>(detail::siteOf(function, location), delivery,
                                                 std::forward<F>(function));
    }
    /// @endcond

private:
    detail::Owner _owner;
    detail::Handle<actorrt_actor> _handle;
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
