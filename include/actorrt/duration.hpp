// Time, as the C ABI takes it.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>

#include <chrono>
#include <cstdint>

namespace actorrt {

/// Any std::chrono::duration converts to this. It rounds up to a nanosecond, so that nothing
/// happens early, and saturates. What is negative or not a number is zero.
class Duration {
public:
    constexpr Duration() noexcept = default;

    template <class Rep, class Period>
    constexpr Duration(std::chrono::duration<Rep, Period> duration) noexcept {
        const auto exact = std::chrono::duration<long double, std::nano>(duration).count();
        if (exact >= static_cast<long double>(ACTORRT_FOREVER)) {
            _nanoseconds = ACTORRT_FOREVER;
        } else if (exact > 0) {
            _nanoseconds = static_cast<std::int64_t>(exact);
            _nanoseconds += static_cast<long double>(_nanoseconds) < exact ? 1 : 0;
        }
    }

    static constexpr Duration forever() noexcept { return std::chrono::nanoseconds::max(); }
    /// The same, for where Qt has made forever a macro.
    static constexpr Duration infinite() noexcept { return forever(); }

    constexpr std::int64_t nanoseconds() const noexcept { return _nanoseconds; }

    /// For a standard wait. The longest is a century, which a clock's time can still be added to.
    constexpr std::chrono::nanoseconds toChrono() const noexcept {
        constexpr std::chrono::nanoseconds century = std::chrono::hours(24 * 36525);
        return _nanoseconds < century.count() ? std::chrono::nanoseconds(_nanoseconds) : century;
    }

private:
    std::int64_t _nanoseconds = 0;
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
