// LiteCore's Timer. It takes the place of Timer.hh and Timer.cc, and needs nothing of LiteCore's.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/mailbox.hpp>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

namespace litecore::actor {

/// Calls a function once, at a time that can be moved. Any thread may use it. The functions of all
/// timers share one thread, so none should block.
class Timer {
public:
    using clock = std::chrono::steady_clock;
    using time = clock::time_point;
    using duration = clock::duration;
    using callback = std::function<void()>;

    explicit Timer(callback function) { _state->function = std::move(function); }
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;

    /// Waits for the function, if another thread is running it.
    ~Timer() {
        callback function;
        std::unique_lock lock(_state->mutex);
        _state->isDestroyed = true;
        _state->disarm();
        if (_state->firingOn != std::this_thread::get_id()) {
            _state->hasFired.wait(lock, [this] { return !_state->isFiring(); });
            // Its captures end here, and after the lock.
            function.swap(_state->function);
        }
    }

    /// For one from new: it is deleted once it has fired.
    void autoDelete() {
        const std::lock_guard lock(_state->mutex);
        _state->toDelete = this;
    }

    /// Sets the time, or moves it.
    void fireAt(time due) { arm(due, false); }
    void fireAfter(actorrt::Duration delay) { fireAt(after(delay)); }

    /// Like fireAt, unless it is set for that time or sooner. Then it returns false.
    bool fireEarlierAt(time due) { return arm(due, true); }
    bool fireEarlierAfter(actorrt::Duration delay) { return fireEarlierAt(after(delay)); }

    /// The function does not start afterwards. If it is running, this does not wait.
    void stop() {
        const std::lock_guard lock(_state->mutex);
        _state->disarm();
    }

    /// Whether it is set, or is running its function.
    bool scheduled() const {
        const std::lock_guard lock(_state->mutex);
        return !_state->wake.expired() || _state->isFiring();
    }

private:
    struct State {
        bool isFiring() const noexcept { return firingOn != std::thread::id(); }

        void disarm() noexcept {
            wake.reset();
            call.cancel();
        }

        std::mutex mutex;
        std::condition_variable hasFired;
        callback function;
        actorrt::Timer call;
        /// When the call comes. The call owns it, so it expires if the runtime refuses or drops
        /// that.
        std::weak_ptr<const time> wake;
        /// No sooner than `wake`.
        time due;
        std::thread::id firingOn;
        Timer* toDelete = nullptr;
        bool isDestroyed = false;
    };

    /// One is made for each call, so that none lasts beyond a Scope that it was made in.
    class Queue : actorrt::Mailbox {
    public:
        Queue() : Mailbox("litecore timer", {executor()}) {}

        /// A refusal is not logged, since LiteCore's log sets a timer while it holds its lock.
        template <class F>
        actorrt::Timer call(duration delay, F function) const {
            const auto here = actorrt::detail::SourceLocation::current();
            return draftAt(here, ACTORRT_DELIVER_TRY, std::move(function)).commitAfter(delay);
        }

    private:
        static const actorrt::Executor& executor() {
            // Never destroyed, since a static's destructor may still set a timer.
            static const auto* thread =
                new actorrt::Executor(actorrt::Executor::dedicated("litecore-timer"));
            return *thread;
        }
    };

    static time after(actorrt::Duration delay) {
        return clock::now() + std::chrono::ceil<duration>(delay.toChrono());
    }

    bool arm(time due, bool onlyEarlier) {
        // Once the lock is released, the function may delete this.
        const std::shared_ptr<State> state = _state;
        const std::lock_guard lock(state->mutex);
        const auto wake = state->wake.lock();
        if (state->isDestroyed || (onlyEarlier && wake && state->due <= due))
            return false;
        state->due = due;
        // Most moves put it off, and can leave the rest to the call that is already set.
        return (wake && *wake <= due) || schedule(state);
    }

    /// Sets the call for the time that is due, under the lock. False if the runtime has shut down.
    static bool schedule(const std::shared_ptr<State>& state) {
        state->disarm();
        auto wake = std::make_shared<const time>(state->due);
        state->wake = wake;
        try {
            const time now = clock::now();
            state->call = Queue().call(std::max(state->due, now) - now,
                                       [state, wake = std::move(wake)] { fire(state, wake); });
        } catch (const actorrt::Error& error) {
            if (error.status() != actorrt::Status::Closed)
                throw;
            return false;
        }
        return !state->wake.expired();
    }

    static void fire(const std::shared_ptr<State>& shared,
                     const std::shared_ptr<const time>& wake) {
        State& state = *shared;
        std::unique_lock lock(state.mutex);
        // It may have been moved or stopped after this call began.
        if (state.wake.lock() != wake)
            return;
        if (state.due > *wake && state.due > clock::now())
            return static_cast<void>(schedule(shared));
        state.wake.reset();
        state.firingOn = std::this_thread::get_id();
        lock.unlock();
        actorrt::detail::failCallOnException(state.function);
        lock.lock();
        state.firingOn = {};
        state.hasFired.notify_all();
        const std::unique_ptr<Timer> finished(state.isDestroyed ? nullptr : state.toDelete);
        lock.unlock();
    }

    std::shared_ptr<State> _state = std::make_shared<State>();
};

} // namespace litecore::actor

#include <actorrt/detail/pop_macros.hpp>
