// Blocking queues of tasks, for use by themselves or in a ThreadPool.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/task.hpp>
#include <actorrt/duration.hpp>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

namespace actorrt {

struct TaskOptions {
    /// It starts no sooner than this from now.
    Duration delay{};
    /// How long a pool waits for room for it.
    Duration timeout = Duration::forever();
    /// Higher goes first, in the priority order.
    std::int64_t priority = 0;
};

/// Which of the tasks that are due goes first. See actorrt_order.
enum class QueueOrder : int {
    Mixed = ACTORRT_ORDER_MIXED,
    Fifo = ACTORRT_ORDER_FIFO,
    Priority = ACTORRT_ORDER_PRIORITY,
    Delay = ACTORRT_ORDER_DELAY,
};

namespace detail {

inline actorrt_task_options nativeOptions(const TaskOptions& options) {
    actorrt_task_options native;
    check(actorrt_task_options_init(&native, sizeof native));
    native.delay_ns = options.delay.nanoseconds();
    native.timeout_ns = options.timeout.nanoseconds();
    native.priority = options.priority;
    return native;
}

} // namespace detail

/// What a queue holds. Copies share it, and it runs at most once.
class Task {
public:
    explicit Task(detail::Handle<actorrt_task> handle) noexcept : _handle(std::move(handle)) {}

    template <class F, class = std::enable_if_t<std::is_invocable_v<F&>>>
    Task(F function, const TaskOptions& options = {}) {
        const actorrt_task_options native = detail::nativeOptions(options);
        detail::check(actorrt_task_create(&native, detail::runTask<F, false>,
                                          static_cast<void*>(new F(std::move(function))),
                                          detail::deleteContext<F>, _handle.out()));
    }

    /// Runs it on this thread, due or not. What it throws goes to its future, or else to the log.
    /// False if it has run before, or its pool has dropped it.
    bool run() const {
        const actorrt_status status = actorrt_task_run(handle());
        if (status != ACTORRT_CLOSED)
            detail::check(status);
        return status == ACTORRT_OK;
    }

    std::int64_t priority() const {
        std::int64_t priority = 0;
        detail::check(actorrt_task_describe(handle(), &priority, nullptr));
        return priority;
    }

    /// How long it is until it is due.
    std::chrono::nanoseconds remainingDelay() const {
        std::int64_t delay = 0;
        detail::check(actorrt_task_describe(handle(), nullptr, &delay));
        return std::chrono::nanoseconds(delay);
    }

    /// For the C API. It is borrowed.
    actorrt_task* handle() const noexcept { return _handle.get(); }

private:
    detail::Handle<actorrt_task> _handle;
};

/// Derive from this to give a pool an order of your own. Its methods are called on several threads
/// at once, and must keep to their timeouts.
class TaskQueue {
public:
    virtual ~TaskQueue() = default;

    /// Waits for room. False if the timeout came first.
    virtual bool push(Task task, Duration timeout = Duration::forever()) = 0;
    /// Waits for a task. Empty if the timeout came first.
    virtual std::optional<Task> pop(Duration timeout = Duration::forever()) = 0;
    /// Drops every task.
    virtual void clear() = 0;
};

namespace detail {

class BuiltInQueue : public TaskQueue {
public:
    bool push(Task task, Duration timeout = Duration::forever()) override {
        return inTime(actorrt_queue_push(_handle.get(), task.handle(), timeout.nanoseconds()));
    }

    std::optional<Task> pop(Duration timeout = Duration::forever()) override {
        Handle<actorrt_task> task;
        if (!inTime(actorrt_queue_pop(_handle.get(), timeout.nanoseconds(), task.out())))
            return std::nullopt;
        return Task(std::move(task));
    }

    void clear() override { check(actorrt_queue_clear(_handle.get())); }

    /// How many tasks with no delay it has.
    std::size_t queueSize() const {
        std::size_t count = 0;
        check(actorrt_queue_sizes(_handle.get(), &count, nullptr));
        return count;
    }

    /// How many delayed tasks it has, due or not.
    std::size_t delayQueueSize() const {
        std::size_t count = 0;
        check(actorrt_queue_sizes(_handle.get(), nullptr, &count));
        return count;
    }

protected:
    BuiltInQueue(actorrt_order order, std::size_t size, std::size_t delaySize = 0) {
        check(actorrt_queue_create(order, size, delaySize, _handle.out()));
    }

private:
    Handle<actorrt_queue> _handle;
};

/// Any TaskQueue, as the C API takes it.
class PluggedQueue {
public:
    static Handle<actorrt_queue> of(std::shared_ptr<TaskQueue> queue) {
        Handle<actorrt_queue> plugged;
        if (queue) {
            check(actorrt_queue_create_custom(push, pop, clear, new Shared(std::move(queue)),
                                              deleteContext<Shared>, plugged.out()));
        }
        return plugged;
    }

private:
    using Shared = std::shared_ptr<TaskQueue>;

    static TaskQueue& self(void* context) noexcept { return **static_cast<Shared*>(context); }

    static bool push(void* context, actorrt_task* task, std::int64_t timeout,
                     actorrt_error** error) noexcept {
        try {
            return self(context).push(Task(Handle<actorrt_task>::share(task)),
                                      std::chrono::nanoseconds(timeout));
        } catch (...) {
            *error = currentError().detach();
            return false;
        }
    }

    static actorrt_task* pop(void* context, std::int64_t timeout, actorrt_error** error) noexcept {
        try {
            if (const auto task = self(context).pop(std::chrono::nanoseconds(timeout)))
                return Handle<actorrt_task>::share(task->handle()).detach();
        } catch (...) {
            *error = currentError().detach();
        }
        return nullptr;
    }

    static void clear(void* context) noexcept {
        logExceptions("a queue's clear", [&] { self(context).clear(); });
    }
};

} // namespace detail

// None of these gives a task before it is due. A size of 0 means no bound.

/// The task that came first goes first.
class FifoQueue : public detail::BuiltInQueue {
public:
    explicit FifoQueue(std::size_t size = 1000) : BuiltInQueue(ACTORRT_ORDER_FIFO, size) {}
};

/// The highest priority goes first, and then the task that was due first.
class PriorityQueue : public detail::BuiltInQueue {
public:
    explicit PriorityQueue(std::size_t size = 1000) : BuiltInQueue(ACTORRT_ORDER_PRIORITY, size) {}
};

/// The task that was due first goes first.
class DelayQueue : public detail::BuiltInQueue {
public:
    explicit DelayQueue(std::size_t size = 1000) : BuiltInQueue(ACTORRT_ORDER_DELAY, size) {}
};

/// Delayed tasks have places of their own, and go ahead of the rest when they are due.
class MixedQueue : public detail::BuiltInQueue {
public:
    explicit MixedQueue(std::size_t size = 1000, std::size_t delaySize = 1000)
        : BuiltInQueue(ACTORRT_ORDER_MIXED, size, delaySize) {}
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
