// Time, as the C ABI takes it.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>

#include <chrono>
#include <cstdint>
#include <ratio>
#include <type_traits>

namespace actorrt {

/// Any std::chrono::duration converts to this. It rounds up to a nanosecond, so that nothing
/// happens early, and saturates. What is negative or not a number is zero.
class Duration {
public:
    constexpr Duration() noexcept = default;

    template <class Rep, class Period>
    constexpr Duration(std::chrono::duration<Rep, Period> duration) noexcept {
        using Unit = std::ratio_divide<Period, std::nano>;
        // Rounding a long double can take a sixth of a timer's whole time.
        if constexpr (std::is_integral_v<Rep> && Unit::den == 1) {
            _nanoseconds =
                scale<std::common_type_t<Rep, std::int64_t>>(duration.count(), Unit::num);
        } else {
            _nanoseconds = roundUp(std::chrono::duration<long double, std::nano>(duration).count());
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
    template <class Count>
    static constexpr std::int64_t scale(Count count, std::int64_t unit) noexcept {
        if (count > static_cast<Count>(ACTORRT_FOREVER / unit))
            return ACTORRT_FOREVER;
        return count > 0 ? static_cast<std::int64_t>(count) * unit : 0;
    }

    static constexpr std::int64_t roundUp(long double exact) noexcept {
        if (exact >= static_cast<long double>(ACTORRT_FOREVER))
            return ACTORRT_FOREVER;
        const auto whole = exact > 0 ? static_cast<std::int64_t>(exact) : 0;
        return whole + (static_cast<long double>(whole) < exact ? 1 : 0);
    }

    std::int64_t _nanoseconds = 0;
};

} // namespace actorrt

#include <actorrt/detail/pop_macros.hpp>
