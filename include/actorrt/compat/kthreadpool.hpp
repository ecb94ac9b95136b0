// The API of ikenchina/thread_pool, over actorrt's pool. Like the original it needs only C++11, so
// it calls the C API. docs/porting-kthreadpool.md has the differences.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>
#include <actorrt/error.hpp>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>
#include <type_traits>
#include <utility>

namespace kthreadpool {

enum StatusCode { // NOLINT(performance-enum-size): the original's type
    Ok = 1,
    Timeout = -0x2,
    Closed = -0x3,
};

namespace detail {

using actorrt::detail::check;

template <class T>
using Shared = std::shared_ptr<T>;

/// Calls a C function whose last parameter is a new handle.
template <class T, class Create, class... Args>
Shared<T> create(Create function, Args... args) {
    T* handle = nullptr;
    check(function(args..., &handle));
    return Shared<T>(handle, actorrt_release);
}

/// Any status that the original lacks is thrown, as an actorrt::Error.
inline StatusCode codeOf(actorrt_status status) {
    if (status == ACTORRT_TIMEOUT)
        return Timeout;
    if (status == ACTORRT_CLOSED)
        return Closed;
    check(status);
    return Ok;
}

/// It holds any time of any clock exactly, and no sum or difference of them overflows.
using Exact = std::chrono::duration<long double, std::nano>;

inline std::int64_t saturate(Exact time) {
    if (time.count() >= static_cast<long double>(ACTORRT_FOREVER))
        return ACTORRT_FOREVER;
    return time.count() > 0 ? static_cast<std::int64_t>(time.count()) : 0;
}

template <class Clock>
Exact now() {
    return Clock::now().time_since_epoch();
}

template <class T>
void destroy(void* data) noexcept {
    delete static_cast<T*>(data);
}

inline actorrt_error* currentError() noexcept {
    actorrt_error* error = nullptr;
    try {
        throw;
    } catch (const std::exception& exception) {
        actorrt_error_create(ACTORRT_FAILED, nullptr, exception.what(), nullptr, &error);
    } catch (...) {
        actorrt_error_create(ACTORRT_FAILED, nullptr, "an unknown exception", nullptr, &error);
    }
    return error;
}

template <class F>
void run(void* function, void* /*actor*/) noexcept {
    try {
        (*static_cast<F*>(function))();
    } catch (...) {
        actorrt_error* error = currentError();
        actorrt_call_fail(error);
        actorrt_release(error);
    }
}

inline actorrt_task_options taskOptions(Exact delay, std::int64_t priority = 0) {
    actorrt_task_options options;
    check(actorrt_task_options_init(&options, sizeof options));
    options.delay_ns = saturate(delay);
    options.priority = priority;
    return options;
}

/// The arguments are stored by value and passed as lvalues, as the original's std::bind does.
template <class T>
using Stored = typename std::decay<T>::type&;

template <class F, class... Args>
#if __cplusplus >= 201703L
using ResultOf = std::invoke_result_t<Stored<F>, Stored<Args>...>;
#else
using ResultOf = typename std::result_of<Stored<F>(Stored<Args>...)>::type;
#endif

} // namespace detail

/// A deadline, on the monotonic clock. By default there is none.
class Context {
public:
    Context() : _deadline(ACTORRT_FOREVER) {}

    /// The result never outlives `ctx`.
    static Context WithTimeout(const Context& ctx = Context(),
                               std::chrono::nanoseconds t = std::chrono::nanoseconds::max()) {
        return ctx.within(t);
    }

    /// The wall clock is read once, here, so setting it later changes nothing.
    static Context WithDeadline(const Context& ctx = Context(),
                                std::chrono::system_clock::time_point deadline =
                                    std::chrono::system_clock::time_point::max()) {
        if (deadline == std::chrono::system_clock::time_point::max())
            return ctx;
        return ctx.within(deadline.time_since_epoch() - detail::now<std::chrono::system_clock>());
    }

    /// Zero once it has passed, and nanoseconds::max() if there is no deadline.
    std::chrono::nanoseconds Remaining() const {
        if (_deadline == ACTORRT_FOREVER)
            return std::chrono::nanoseconds::max();
        const detail::Exact deadline(_deadline);
        return std::chrono::nanoseconds(
            detail::saturate(deadline - detail::now<std::chrono::steady_clock>()));
    }

    /// For a queue of your own to pass to wait_until.
    std::chrono::system_clock::time_point Deadline() const {
        using Clock = std::chrono::system_clock;
        const std::chrono::nanoseconds time(detail::saturate(detail::now<Clock>() + Remaining()));
        return Clock::time_point(std::chrono::duration_cast<Clock::duration>(time));
    }

    void SetDeadline(std::chrono::system_clock::time_point deadline) {
        *this = WithDeadline(Context(), deadline);
    }

private:
    Context within(detail::Exact timeout) const {
        Context derived;
        const detail::Exact deadline = detail::now<std::chrono::steady_clock>() + timeout;
        derived._deadline = std::min(_deadline, detail::saturate(deadline));
        return derived;
    }

    // NOLINTNEXTLINE(modernize-use-default-member-init): a default argument above needs it sooner
    std::int64_t _deadline;
};

/// What a queue holds. Copies share it, and it runs at most once.
class Task {
public:
    Task() = default;

    template <class F, class = decltype(std::declval<F&>()())>
    Task(F function, std::chrono::nanoseconds delay = {}, std::int64_t priority = 0) {
        const actorrt_task_options options = detail::taskOptions(delay, priority);
        _handle = detail::create<actorrt_task>(actorrt_task_create, &options, detail::run<F>,
                                               static_cast<void*>(new F(std::move(function))),
                                               detail::destroy<F>);
    }

    /// Runs it on this thread. False if it is empty, has run before, or was dropped by its pool.
    bool operator()() const {
        return _handle && detail::codeOf(actorrt_task_run(_handle.get())) == Ok;
    }

    std::int64_t Priority() const {
        std::int64_t priority = 0;
        detail::check(actorrt_task_describe(_handle.get(), &priority, nullptr));
        return priority;
    }

    std::chrono::nanoseconds RemainingDelay() const {
        std::int64_t delay = 0;
        detail::check(actorrt_task_describe(_handle.get(), nullptr, &delay));
        return std::chrono::nanoseconds(delay);
    }

private:
    friend class Queue;
    friend class ThreadPool;

    detail::Shared<actorrt_task> _handle;
};

class BlockingQueue {
public:
    virtual ~BlockingQueue() = default;

    virtual StatusCode Push(const Context& ctx, const Task& task) = 0;
    virtual StatusCode Pop(const Context& ctx, Task* t) = 0;
    virtual void Clear() = 0;

    /// No pool asks for this, so a queue of your own may leave it out.
    virtual std::size_t QueueSize() {
        throw actorrt::Error(actorrt::Status::InvalidArgument, "this queue has no QueueSize");
    }
    virtual bool Empty() { return QueueSize() == 0; }
};

/// The base of the ready-made queues. None gives a task before it is due.
class Queue : public BlockingQueue {
public:
    StatusCode Push(const Context& ctx, const Task& task) override {
        return detail::codeOf(
            actorrt_queue_push(_handle.get(), task._handle.get(), ctx.Remaining().count()));
    }

    StatusCode Pop(const Context& ctx, Task* t) override {
        actorrt_task* task = nullptr;
        const StatusCode code = detail::codeOf(
            actorrt_queue_pop(_handle.get(), ctx.Remaining().count(), t ? &task : nullptr));
        if (t && code == Ok)
            t->_handle.reset(task, actorrt_release);
        return code;
    }

    void Clear() override { detail::check(actorrt_queue_clear(_handle.get())); }

    /// With the delayed tasks.
    std::size_t QueueSize() override {
        const Sizes both = sizes();
        return both.queued + both.delayed;
    }
    std::size_t Size() { return QueueSize(); }

protected:
    struct Sizes {
        std::size_t queued, delayed;
    };

    Sizes sizes() const {
        Sizes both{};
        detail::check(actorrt_queue_sizes(_handle.get(), &both.queued, &both.delayed));
        return both;
    }

    Queue(actorrt_order order, std::size_t size, std::size_t delaySize = 0)
        : _handle(detail::create<actorrt_queue>(actorrt_queue_create, order, size, delaySize)) {}

private:
    detail::Shared<actorrt_queue> _handle;
};

class FifoQueue : public Queue {
public:
    FifoQueue(std::size_t size = 1000) : Queue(ACTORRT_ORDER_FIFO, size) {}
};

class PriorityQueue : public Queue {
public:
    PriorityQueue(std::size_t size = 1000) : Queue(ACTORRT_ORDER_PRIORITY, size) {}
};

class DelayQueue : public Queue {
public:
    DelayQueue(std::size_t size = 1000) : Queue(ACTORRT_ORDER_DELAY, size) {}
};

class MixedBlockingQueue : public Queue {
public:
    MixedBlockingQueue(std::size_t fifo_queue_size = 1000, std::size_t delay_queue_size = 1000)
        : Queue(ACTORRT_ORDER_MIXED, fifo_queue_size, delay_queue_size) {}

    std::size_t FifoQueueSize() const { return sizes().queued; }
    std::size_t DelayQueueSize() const { return sizes().delayed; }
};

class BaseBlockingQueue : public BlockingQueue {
public:
    BaseBlockingQueue(std::shared_ptr<Queue> queue = std::make_shared<FifoQueue>())
        : _queue(std::move(queue)) {
        if (!_queue)
            throw actorrt::Error(actorrt::Status::InvalidArgument, "the queue is null");
    }

    StatusCode Push(const Context& ctx, const Task& task) override {
        return _queue->Push(ctx, task);
    }
    StatusCode Pop(const Context& ctx, Task* t) override { return _queue->Pop(ctx, t); }
    void Clear() override { _queue->Clear(); }
    std::size_t QueueSize() override { return _queue->QueueSize(); }

private:
    std::shared_ptr<Queue> _queue;
};

/// Any thread may use it. A minimum above the maximum is the maximum too.
class ThreadPoolSettings {
public:
    ThreadPoolSettings() {
        detail::check(actorrt_pool_settings_init(&_native, sizeof _native));
        _native.growth = ACTORRT_GROW_WHEN_FULL;
    }

    /// A copy is of no pool.
    ThreadPoolSettings(const ThreadPoolSettings& other) : _native(other.get()) {}
    ~ThreadPoolSettings() = default;

    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): it reads before it locks
    ThreadPoolSettings& operator=(const ThreadPoolSettings& other) {
        const Native changed = other.get();
        const Lock lock(_mutex);
        store(changed);
        return *this;
    }

    ThreadPoolSettings& SetMinPoolSize(std::size_t t) { return set(&Native::min_threads, t); }
    ThreadPoolSettings& SetMaxPoolSize(std::size_t t) { return set(&Native::max_threads, t); }
    ThreadPoolSettings& SetMaxQueueSize(std::size_t t) { return set(&Native::queue_size, t); }
    ThreadPoolSettings& SetMaxDelayQueueSize(std::size_t t) {
        return set(&Native::delay_queue_size, t);
    }
    ThreadPoolSettings& SetKeepaliveTime(std::chrono::nanoseconds idle_duration) {
        return set(&Native::keep_alive_ns, idle_duration.count());
    }
    ThreadPoolSettings& SetScaleoutTime(std::chrono::nanoseconds duration) {
        return set(&Native::scale_out_ns, duration.count());
    }

    std::size_t MinPoolSize() const { return get().min_threads; }
    std::size_t MaxPoolSize() const { return get().max_threads; }
    std::size_t MaxQueueSize() const { return get().queue_size; }
    std::size_t MaxDelayQueueSize() const { return get().delay_queue_size; }
    std::chrono::nanoseconds KeepaliveTime() const {
        return std::chrono::nanoseconds(get().keep_alive_ns);
    }
    std::chrono::nanoseconds ScaleoutTime() const {
        return std::chrono::nanoseconds(get().scale_out_ns);
    }

private:
    friend class ThreadPool;

    using Native = actorrt_pool_settings;
    using Lock = std::lock_guard<std::mutex>;

    Native get() const {
        const Lock lock(_mutex);
        return _native;
    }

    template <class Field, class Value>
    ThreadPoolSettings& set(Field Native::* field, Value value) {
        const Lock lock(_mutex);
        Native changed = _native;
        changed.*field = value;
        store(changed);
        return *this;
    }

    void store(const Native& changed) {
        if (_apply)
            _apply(changed);
        _native = changed;
    }

    mutable std::mutex _mutex;
    Native _native{};
    /// Gives its pool the new settings, if it has one. It is called under the lock.
    std::function<void(const Native&)> _apply;
};

/// Destroying it is a Stop().
class ThreadPool {
public:
    /// With no queue it has a mixed one of its own, which is faster than any that is passed.
    ThreadPool(const ThreadPoolSettings& settings, std::shared_ptr<BlockingQueue> queue = nullptr)
        : _settings(settings), _queue(std::move(queue)) {
        open();
        _settings._apply = [this](const Native& changed) { apply(changed); };
    }

    ThreadPool(const ThreadPool&) = delete;
    ThreadPool& operator=(const ThreadPool&) = delete;
    ~ThreadPool() { actorrt_pool_join(handle().get()); }

    /// Starts the minimum of threads, also after a Stop(). Until then, a task starts one.
    void Start() {
        std::unique_lock<std::mutex> lock(_settings._mutex);
        const auto previous = _handle;
        Plugged plug = _plug;
        lock.unlock();
        // A native pool that has stopped is over, so this takes another.
        const bool hasStopped = actorrt_pool_start(previous.get()) == ACTORRT_CLOSED;
        if (hasStopped) {
            detail::check(actorrt_pool_join(previous.get()));
            clear(&plug);
        }
        lock.lock();
        if (hasStopped && _handle == previous)
            open();
        _isStarted = true;
        apply(_settings._native);
    }

    void Stop(bool force = false) {
        // A task that is dropped here may own this object.
        const auto stopping = handle();
        detail::check(actorrt_pool_stop(stopping.get(), force, nullptr));
        detail::check(actorrt_pool_join(stopping.get()));
    }

    void Wait() { detail::check(actorrt_pool_wait(handle().get(), ACTORRT_FOREVER)); }

    template <class F, class... Args>
    std::tuple<StatusCode, std::future<detail::ResultOf<F, Args...>>>
    ScheduleTask(const Context& ctx, F&& function, Args&&... args) {
        return ScheduleDelayTask(ctx, std::chrono::seconds(0), std::forward<F>(function),
                                 std::forward<Args>(args)...);
    }

    /// The future of a task that is refused or dropped has a broken promise.
    template <class D, class F, class... Args>
    std::tuple<StatusCode, std::future<detail::ResultOf<F, Args...>>>
    ScheduleDelayTask(const Context& ctx, D delay_duration, F&& function, Args&&... args) {
        using Result = detail::ResultOf<F, Args...>;
        using Packaged = std::packaged_task<Result()>;
        // Without the result's type, Clang warns of a deprecation inside libstdc++'s bind.
        Packaged task(std::bind<Result>(std::forward<F>(function), std::forward<Args>(args)...));
        auto result = task.get_future();
        actorrt_task_options options = detail::taskOptions(delay_duration);
        options.timeout_ns = ctx.Remaining().count();
        // Asking for this tells the pool that the submitter may wait for the task.
        actorrt_future* awaited = nullptr;
        const actorrt_status status =
            actorrt_pool_submit(handle().get(), &options, detail::run<Packaged>,
                                new Packaged(std::move(task)), detail::destroy<Packaged>, &awaited);
        actorrt_release(awaited);
        return std::make_tuple(detail::codeOf(status), std::move(result));
    }

    std::size_t PoolSize() const {
        std::size_t count = 0;
        detail::check(actorrt_pool_sizes(handle().get(), &count, nullptr, nullptr));
        return count;
    }

    std::size_t QueueSize() const {
        std::size_t count = 0;
        detail::check(actorrt_pool_sizes(handle().get(), nullptr, &count, nullptr));
        return count;
    }

    std::size_t DelayQueueSize() const {
        std::size_t count = 0;
        detail::check(actorrt_pool_sizes(handle().get(), nullptr, nullptr, &count));
        return count;
    }

    /// A change to these takes effect at once.
    ThreadPoolSettings& GetSettings() { return _settings; }

    /// Change a copy of these, and pass it to SetSettings, to change several at once.
    ThreadPoolSettings Settings() const { return _settings; }
    void SetSettings(const ThreadPoolSettings& settings) { _settings = settings; }

private:
    using Lock = ThreadPoolSettings::Lock;
    using Native = ThreadPoolSettings::Native;

    /// One native pool's use of the queue that was passed.
    struct Plug {
        std::shared_ptr<BlockingQueue> queue;
        /// So that a forced stop that is slow to end cannot clear the next pool's tasks.
        std::once_flag cleared;
    };
    using Plugged = std::shared_ptr<Plug>;

    detail::Shared<actorrt_pool> handle() const {
        const Lock lock(_settings._mutex);
        return _handle;
    }

    Native inForce(Native settings) const {
        settings.max_threads =
            std::max({settings.max_threads, settings.min_threads, std::size_t{1}});
        settings.min_threads = _isStarted ? settings.min_threads : 0;
        return settings;
    }

    void apply(const Native& settings) const {
        const Native native = inForce(settings);
        detail::check(actorrt_pool_set_settings(_handle.get(), &native));
    }

    void open() {
        actorrt_pool_options options;
        detail::check(actorrt_pool_options_init(&options, sizeof options));
        Plugged plug;
        detail::Shared<actorrt_queue> queue;
        if (_queue) {
            plug = std::make_shared<Plug>();
            plug->queue = _queue;
            queue = detail::create<actorrt_queue>(actorrt_queue_create_custom, push, pop, clear,
                                                  new Plugged(plug), detail::destroy<Plugged>);
        }
        options.queue = queue.get();
        const Native native = inForce(_settings._native);
        auto pool =
            detail::create<actorrt_pool>(actorrt_pool_create, &native, &options, nullptr, nullptr);
        detail::check(actorrt_pool_start(pool.get()));
        _handle = std::move(pool);
        _plug = std::move(plug);
    }

    /// Runs `call(queue, ctx)`, and says whether it gave Ok.
    template <class Call>
    static bool attempt(void* queue, std::int64_t timeout, actorrt_error** error,
                        Call call) noexcept {
        try {
            const Context ctx = Context::WithTimeout(Context(), std::chrono::nanoseconds(timeout));
            const StatusCode code = call(*(*static_cast<Plugged*>(queue))->queue, ctx);
            if (code == Closed)
                actorrt_error_create(ACTORRT_CLOSED, nullptr, "the queue is closed", nullptr,
                                     error);
            return code == Ok;
        } catch (...) {
            *error = detail::currentError();
            return false;
        }
    }

    static bool push(void* queue, actorrt_task* handle, std::int64_t timeout,
                     actorrt_error** error) noexcept {
        return attempt(queue, timeout, error, [&](BlockingQueue& it, const Context& ctx) {
            Task task;
            task._handle.reset(static_cast<actorrt_task*>(actorrt_retain(handle)), actorrt_release);
            return it.Push(ctx, task);
        });
    }

    static actorrt_task* pop(void* queue, std::int64_t timeout, actorrt_error** error) noexcept {
        Task task;
        const bool isPopped =
            attempt(queue, timeout, error,
                    [&](BlockingQueue& it, const Context& ctx) { return it.Pop(ctx, &task); });
        return isPopped ? static_cast<actorrt_task*>(actorrt_retain(task._handle.get())) : nullptr;
    }

    static void clear(void* queue) noexcept {
        if (const Plugged& plug = *static_cast<Plugged*>(queue)) {
            std::call_once(plug->cleared, [&] {
                try {
                    plug->queue->Clear();
                } catch (...) {
                    actorrt_log_write(ACTORRT_LOG_WARNING, "a queue's Clear threw");
                }
            });
        }
    }

    ThreadPoolSettings _settings;
    const std::shared_ptr<BlockingQueue> _queue;
    /// The rest are under the settings' lock.
    bool _isStarted = false;
    Plugged _plug;
    detail::Shared<actorrt_pool> _handle;
};

} // namespace kthreadpool

#include <actorrt/detail/pop_macros.hpp>
