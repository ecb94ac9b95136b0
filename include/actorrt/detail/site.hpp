// Where a send comes from, for the log and for traces.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>

#include <cstddef>
#include <cstring>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

/// As a default argument, it is the caller's place.
struct Here {
    static constexpr Here get(const char* file = __builtin_FILE(),
                              unsigned line = __builtin_LINE()) noexcept {
        return Here(file, line);
    }

    /// A method has no name at run time, so the library looks its address up when it shows it.
    template <class F>
    actorrt_site siteOf([[maybe_unused]] const F& function) const noexcept {
        const void* address = nullptr;
        if constexpr (std::is_member_function_pointer_v<F> || std::is_pointer_v<F>)
            std::memcpy(static_cast<void*>(&address), static_cast<const void*>(&function),
                        sizeof address);
        return {nullptr, file, line, address};
    }

    const char* file;
    unsigned line;

private:
    constexpr Here(const char* name, unsigned number) noexcept : file(name), line(number) {}
};

/// A method's name, which notes the place where it is passed.
class MethodName {
public:
    MethodName(const char* name, Here here = Here::get()) noexcept
        : site{name, here.file, here.line, nullptr} {}
    MethodName(const std::string& name, Here here = Here::get()) noexcept
        : MethodName(name.c_str(), here) {}

    actorrt_site site;
};

/// Stands for an argument that was left out. A parameter pack cannot be followed by a default, so a
/// send that notes its place has this many parameters instead.
struct Absent {};
inline constexpr std::size_t maxPlacedArguments = 6;

template <class... Args>
using IfTooManyToPlace = std::enable_if_t<(sizeof...(Args) > maxPlacedArguments), int>;

template <class Send, class All, std::size_t... indices>
decltype(auto) sendSome(Send& send, [[maybe_unused]] All all, std::index_sequence<indices...>) {
    // NOLINTNEXTLINE(bugprone-use-after-move): each takes another element
    return send(std::get<indices>(std::move(all))...);
}

/// Calls `send` with the arguments that are not Absent.
template <class Send, class... Args>
decltype(auto) sendPresent(Send send, Args&&... args) {
    constexpr std::size_t count = (std::size_t{!std::is_same_v<Args, Absent>} + ...);
    return sendSome(send, std::forward_as_tuple(std::forward<Args>(args)...),
                    std::make_index_sequence<count>{});
}

} // namespace actorrt::detail

/// The template parameters, the parameters and the body of such a send. The body sends `function`
/// and its arguments by `SEND`, which has them as ACTORRT_DETAIL_PARTS, and may use `site`. That is
/// built in place: copying a struct whose fields were just written stalls the processor.
#define ACTORRT_DETAIL_PLACED_TYPES                                                                \
    class F, class A = ::actorrt::detail::Absent, class B = ::actorrt::detail::Absent,             \
                   class C = ::actorrt::detail::Absent, class D = ::actorrt::detail::Absent,       \
                   class E = ::actorrt::detail::Absent, class G = ::actorrt::detail::Absent
#define ACTORRT_DETAIL_PLACED_CALL                                                                 \
    F &&function, A &&a = {}, B &&b = {}, C &&c = {}, D &&d = {}, E &&e = {}, G &&g = {},          \
                    ::actorrt::detail::Here here = ::actorrt::detail::Here::get()
#define ACTORRT_DETAIL_SEND_PLACED(SEND)                                                           \
    ::actorrt::detail::sendPresent(                                                                \
        [&](auto&&... parts) {                                                                     \
            const actorrt_site site = here.siteOf(function);                                       \
            return SEND;                                                                           \
        },                                                                                         \
        std::forward<F>(function), std::forward<A>(a), std::forward<B>(b), std::forward<C>(c),     \
        std::forward<D>(d), std::forward<E>(e), std::forward<G>(g))
#define ACTORRT_DETAIL_PARTS std::forward<decltype(parts)>(parts)...

#include <actorrt/detail/pop_macros.hpp>
