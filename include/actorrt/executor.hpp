// Where actors run.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/exceptions.hpp>
#include <actorrt/detail/handle.hpp>
#include <actorrt/error.hpp>

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <utility>

namespace actorrt {

struct SchedulerOptions {
    /// The start of its threads' names.
    std::string name{};
    /// How many threads run at once. 0 means one per CPU.
    std::size_t threads = 0;
    /// How many more may stand in for blocked ones. The default is 512.
    std::optional<std::size_t> extraThreads{};
    /// Run first and last on each of its threads.
    std::function<void()> onThreadStart{};
    std::function<void()> onThreadStop{};
};

/// A shared reference to an executor. Its threads end when it and all its actors are gone.
class Executor {
public:
    /// The shared scheduler.
    Executor() noexcept = default;
    explicit Executor(detail::Handle<actorrt_executor> handle) noexcept
        : _handle(std::move(handle)) {}

    /// Starts a scheduler apart from the shared one.
    static Executor scheduler(SchedulerOptions options = {}) {
        return start(std::move(options), false);
    }

    /// Starts one thread, which runs all its actors' messages and their destructors.
    static Executor dedicated(std::string name = {}) { return start({std::move(name)}, true); }

    /// For the C API. It is null for the shared scheduler.
    actorrt_executor* handle() const noexcept { return _handle.get(); }

private:
    static Executor start(SchedulerOptions options, bool dedicated) {
        const std::string name = options.name;
        actorrt_scheduler_options settings;
        detail::check(actorrt_scheduler_options_init(&settings, sizeof settings));
        settings.name = name.c_str();
        settings.threads = options.threads;
        settings.extra_threads = options.extraThreads.value_or(settings.extra_threads);
        settings.dedicated = dedicated;
        settings.thread_start =
            detail::callHook<SchedulerOptions, &SchedulerOptions::onThreadStart>;
        settings.thread_stop = detail::callHook<SchedulerOptions, &SchedulerOptions::onThreadStop>;

        Executor executor;
        detail::check(actorrt_scheduler_create(&settings, new SchedulerOptions(std::move(options)),
                                               detail::deleteContext<SchedulerOptions>,
                                               executor._handle.out()));
        return executor;
    }

    detail::Handle<actorrt_executor> _handle;
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
