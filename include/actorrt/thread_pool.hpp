// Threads for work that blocks or takes long.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/message.hpp>
#include <actorrt/task_queue.hpp>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

namespace actorrt {

/// When a pool that is below its maximum adds a thread.
enum class Growth : int {
    /// As soon as a task waits and all threads are busy.
    Eager = ACTORRT_GROW_EAGERLY,
    /// When a submitter has waited on a full queue for the scale-out time.
    WhenFull = ACTORRT_GROW_WHEN_FULL,
};

namespace detail {

inline const actorrt_pool_settings& poolDefaults() {
    static const actorrt_pool_settings defaults = [] {
        actorrt_pool_settings settings;
        check(actorrt_pool_settings_init(&settings, sizeof settings));
        return settings;
    }();
    return defaults;
}

template <class F>
using IfFunction = std::enable_if_t<!std::is_same_v<std::decay_t<F>, TaskOptions>>;

} // namespace detail

/// actorrt_pool_settings has the defaults and the meanings.
struct ThreadPoolOptions {
    std::size_t minThreads = detail::poolDefaults().min_threads;
    std::size_t maxThreads = detail::poolDefaults().max_threads;
    std::size_t queueSize = detail::poolDefaults().queue_size;
    std::size_t delayQueueSize = detail::poolDefaults().delay_queue_size;
    Duration keepAlive = std::chrono::nanoseconds(detail::poolDefaults().keep_alive_ns);
    Duration scaleOut = std::chrono::nanoseconds(detail::poolDefaults().scale_out_ns);
    Growth growth = Growth::Eager;

    // The rest are fixed when the pool is made.

    /// Shown in logs, and the start of its threads' names.
    std::string name{};
    QueueOrder order = QueueOrder::Mixed;
    /// A queue that every task passes through, and that so decides the order.
    std::shared_ptr<TaskQueue> queue{};
    /// If not, tasks wait for start().
    bool startNow = true;
    /// Run first and last on each of its threads.
    std::function<void()> onThreadStart{};
    std::function<void()> onThreadStop{};
};

/// An elastic pool. Arguments are kept as an actor's are. Destroying it is a stop().
class ThreadPool {
public:
    explicit ThreadPool(const ThreadPoolOptions& options = {}) {
        const auto queue = detail::PluggedQueue::of(options.queue);
        const actorrt_pool_settings settings = nativeSettings(options);
        actorrt_pool_options fixed;
        detail::check(actorrt_pool_options_init(&fixed, sizeof fixed));
        fixed.name = options.name.c_str();
        fixed.order = static_cast<actorrt_order>(options.order);
        fixed.queue = queue.get();
        fixed.thread_start = detail::callHook<ThreadPoolOptions, &ThreadPoolOptions::onThreadStart>;
        fixed.thread_stop = detail::callHook<ThreadPoolOptions, &ThreadPoolOptions::onThreadStop>;
        detail::check(actorrt_pool_create(&settings, &fixed, new ThreadPoolOptions(options),
                                          detail::deleteContext<ThreadPoolOptions>, _handle.out()));
        if (options.startNow)
            start();
    }

    ThreadPool(ThreadPool&&) noexcept = default;

    ThreadPool& operator=(ThreadPool&& other) noexcept {
        ThreadPool old(std::move(other));
        std::swap(_handle, old._handle);
        return *this;
    }

    ~ThreadPool() {
        if (handle())
            actorrt_pool_join(handle());
    }

    /// Queues `function(args...)`, whose exception is logged. A full queue holds the sender back
    /// as a full mailbox does, and refuses only after a timeout. After a stop it returns Closed.
    template <class F, class... Args, class = detail::IfFunction<F>>
    Status post(F&& function, Args&&... args) {
        return send<false>(nullptr, nullptr, std::forward<F>(function),
                           std::forward<Args>(args)...);
    }

    template <class F, class... Args>
    Status post(const TaskOptions& options, F&& function, Args&&... args) {
        const actorrt_task_options native = detail::nativeOptions(options);
        return send<false>(&native, nullptr, std::forward<F>(function),
                           std::forward<Args>(args)...);
    }

    template <class F, class... Args>
    Status postAfter(Duration delay, F&& function, Args&&... args) {
        return post(TaskOptions{delay}, std::forward<F>(function), std::forward<Args>(args)...);
    }

    /// Like post, with a future for the result, the exception or the refusal. From an actor or an
    /// event loop it waits for room inside that future, unless it has a timeout.
    template <class F, class... Args, class = detail::IfFunction<F>>
    auto submit(F&& function, Args&&... args) {
        return ask(nullptr, std::forward<F>(function), std::forward<Args>(args)...);
    }

    template <class F, class... Args>
    auto submit(const TaskOptions& options, F&& function, Args&&... args) {
        const actorrt_task_options native = detail::nativeOptions(options);
        return ask(&native, std::forward<F>(function), std::forward<Args>(args)...);
    }

    template <class F, class... Args>
    auto submitAfter(Duration delay, F&& function, Args&&... args) {
        return submit(TaskOptions{delay}, std::forward<F>(function), std::forward<Args>(args)...);
    }

    /// For a pool that was made without startNow.
    void start() { detail::check(actorrt_pool_start(handle())); }

    /// Blocks until no task is queued, delayed or running. False if `timeout` came first.
    bool wait(Duration timeout = Duration::forever()) const {
        return detail::inTime(actorrt_pool_wait(handle(), timeout.nanoseconds()));
    }

    /// Refuses new tasks, and runs the accepted ones, each when it is due. With `force` it drops
    /// those that have not started instead. It waits for the threads, unless it is on one.
    void stop(bool force = false) { stopAsync(force).get(); }

    /// Like stop, without the wait.
    Future<void> stopAsync(bool force = false) {
        return detail::makeFuture<void>(actorrt_pool_stop, handle(), force);
    }

    std::size_t threadCount() const { return sizes().threads; }
    /// How many tasks with no delay have yet to start.
    std::size_t queueSize() const { return sizes().queued; }
    /// How many delayed tasks have yet to start.
    std::size_t delayQueueSize() const { return sizes().delayed; }

    /// The options that may change, as they are now. The rest have their defaults.
    ThreadPoolOptions options() const {
        actorrt_pool_settings settings = detail::poolDefaults();
        detail::check(actorrt_pool_get_settings(handle(), &settings));
        return {settings.min_threads,
                settings.max_threads,
                settings.queue_size,
                settings.delay_queue_size,
                std::chrono::nanoseconds(settings.keep_alive_ns),
                std::chrono::nanoseconds(settings.scale_out_ns),
                static_cast<Growth>(settings.growth)};
    }

    /// Replaces the options that may change.
    void configure(const ThreadPoolOptions& options) {
        const actorrt_pool_settings settings = nativeSettings(options);
        detail::check(actorrt_pool_set_settings(handle(), &settings));
    }

    /// For the C API. It is borrowed.
    actorrt_pool* handle() const noexcept { return _handle.get(); }

private:
    struct Sizes {
        std::size_t threads, queued, delayed;
    };

    Sizes sizes() const {
        Sizes sizes{};
        detail::check(actorrt_pool_sizes(handle(), &sizes.threads, &sizes.queued, &sizes.delayed));
        return sizes;
    }

    static actorrt_pool_settings nativeSettings(const ThreadPoolOptions& options) {
        actorrt_pool_settings settings = detail::poolDefaults();
        settings.min_threads = options.minThreads;
        settings.max_threads = options.maxThreads;
        settings.queue_size = options.queueSize;
        settings.delay_queue_size = options.delayQueueSize;
        settings.keep_alive_ns = options.keepAlive.nanoseconds();
        settings.scale_out_ns = options.scaleOut.nanoseconds();
        settings.growth = static_cast<actorrt_growth>(options.growth);
        return settings;
    }

    template <bool hasFuture, class F, class... Args>
    Status send(const actorrt_task_options* options, actorrt_future** future, F&& function,
                Args&&... args) {
        using Call = detail::TaskCall<F, Args...>;
        detail::Reserved reserved;
        const actorrt_status status = actorrt_pool_reserve(
            handle(), &detail::messageType<Call, detail::runTask<Call, hasFuture>>,
            &reserved.message, &reserved.data);
        // Only a submit has what decides whether a refusal is logged. It fails in the same way.
        if (status == ACTORRT_INHERITED)
            actorrt_pool_submit(handle(), options, nullptr, nullptr, nullptr, future);
        if (status != ACTORRT_OK)
            return static_cast<Status>(status);
        actorrt_message* task = reserved.build<Call>(
            std::in_place, detail::asFunction<Args...>(std::forward<F>(function)),
            std::forward<Args>(args)...);
        return static_cast<Status>(actorrt_message_commit_task(task, options, future));
    }

    template <class F, class... Args>
    Future<detail::AnswerOf<std::invoke_result_t<detail::TaskCall<F, Args...>&>>>
    ask(const actorrt_task_options* options, F&& function, Args&&... args) {
        using T = detail::AnswerOf<std::invoke_result_t<detail::TaskCall<F, Args...>&>>;
        detail::requireOwnedResult<T, detail::TaskCall<F, Args...>::ownsData>();
        detail::Handle<actorrt_future> future;
        const Status status = send<true>(options, future.out(), std::forward<F>(function),
                                         std::forward<Args>(args)...);
        if (status == Status::Ok)
            return Future<T>(std::move(future));
        return detail::settled<T>(nullptr,
                                  detail::errorOf(static_cast<actorrt_status>(status)).get());
    }

    detail::Handle<actorrt_pool> _handle;
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
