// Running actors in a seeded order, on a virtual clock.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/exceptions.hpp>
#include <actorrt/duration.hpp>
#include <actorrt/executor.hpp>

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace actorrt {

/// The time by which the calling thread's timers go: its simulation's, or else the monotonic
/// clock's.
inline std::chrono::nanoseconds now() noexcept {
    return std::chrono::nanoseconds(actorrt_now());
}

struct SimulationOptions {
    std::uint64_t seed = 0;
    /// A run that takes more steps throws Exhausted. The default is 10 million.
    std::optional<std::uint64_t> maxSteps{};
};

/// What Simulation::explore throws.
class SeedFailed : public Error {
public:
    SeedFailed(const std::string& message, std::uint64_t seed, std::exception_ptr cause)
        : Error(Status::Failed, message), _seed(seed), _cause(std::move(cause)) {}

    std::uint64_t seed() const noexcept { return _seed; }
    /// What the body threw.
    std::exception_ptr cause() const noexcept { return _cause; }

private:
    std::uint64_t _seed;
    std::exception_ptr _cause;
};

/// While it lives, the actors that its thread makes are simulated, and that thread's blocking waits
/// run it. At its end it kills them, which runs their onStop.
class Simulation {
public:
    explicit Simulation(std::uint64_t seed = 0) : Simulation(SimulationOptions{seed}) {}

    explicit Simulation(const SimulationOptions& options) {
        const auto settings = settingsOf(options);
        detail::check(actorrt_simulation_create(&settings, _handle.out()));
    }

    Simulation(Simulation&&) noexcept = default;
    Simulation& operator=(Simulation&&) = delete;

    Executor executor() const {
        detail::Handle<actorrt_executor> executor;
        detail::check(actorrt_simulation_executor(handle(), executor.out()));
        return Executor(std::move(executor));
    }

    /// Until only repeating timers are left. If calls are then still waiting, it throws Deadlock,
    /// which says who waits on what.
    void run() const { detail::check(actorrt_simulation_run(handle())); }

    /// Runs all that is due within `time`, and moves the clock on by that.
    void advance(Duration time) const {
        detail::check(actorrt_simulation_advance(handle(), time.nanoseconds()));
    }

    /// How far its clock has come.
    std::chrono::nanoseconds now() const {
        std::int64_t time = 0;
        detail::check(actorrt_simulation_describe(handle(), nullptr, &time));
        return std::chrono::nanoseconds(time);
    }

    std::uint64_t seed() const {
        std::uint64_t seed = 0;
        detail::check(actorrt_simulation_describe(handle(), &seed, nullptr));
        return seed;
    }

    /// Does now what its destructor would.
    void close() const { detail::check(actorrt_simulation_close(handle())); }

    /// Calls `body(Simulation&)` with each of `count` seeds, from that of `options` on, or only
    /// with the one in ACTORRT_SEED. It throws SeedFailed for the first with which the body throws.
    template <class Body>
    static void explore(std::uint64_t count, Body body, const SimulationOptions& options = {}) {
        static_assert(std::is_void_v<std::invoke_result_t<Body&, Simulation&>>,
                      "actorrt: the body of explore fails by throwing, and returns nothing");
        const auto attempt = [](void* data, actorrt_simulation* lent) noexcept -> actorrt_error* {
            try {
                Simulation simulation(detail::Handle<actorrt_simulation>::share(lent));
                (*static_cast<Body*>(data))(simulation);
                return nullptr;
            } catch (...) {
                return detail::currentError().detach();
            }
        };
        const auto settings = settingsOf(options);
        std::uint64_t seed = 0;
        detail::Handle<actorrt_error> failure;
        detail::check(
            actorrt_simulation_explore(&settings, count, attempt, &body, &seed, failure.out()));
        if (failure.get()) {
            const char* message = nullptr;
            actorrt_error_describe(failure.get(), nullptr, nullptr, &message, nullptr);
            throw SeedFailed(message, seed, detail::exceptionOf(failure.get()));
        }
    }

    /// For the C API. It is borrowed.
    actorrt_simulation* handle() const noexcept { return _handle.get(); }

private:
    explicit Simulation(detail::Handle<actorrt_simulation> handle) : _handle(std::move(handle)) {}

    static actorrt_simulation_options settingsOf(const SimulationOptions& options) {
        actorrt_simulation_options settings;
        detail::check(actorrt_simulation_options_init(&settings, sizeof settings));
        settings.seed = options.seed;
        settings.max_steps = options.maxSteps.value_or(settings.max_steps);
        return settings;
    }

    detail::Handle<actorrt_simulation> _handle;
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
