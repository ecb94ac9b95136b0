// Where a send comes from, for the log and for traces.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>

#include <cstring>
#include <string>
#include <type_traits>

namespace actorrt::detail {

/// C++20's std::source_location, for C++17. As a default argument, current() is the caller's.
struct SourceLocation {
    static constexpr SourceLocation current(const char* file = __builtin_FILE(),
                                            unsigned line = __builtin_LINE()) noexcept {
        return SourceLocation(file, line);
    }

    const char* file;
    unsigned line;

private:
    constexpr SourceLocation(const char* path, unsigned number) noexcept
        : file(path), line(number) {}
};

/// A method has no name at run time, so unless it is given one, the site has its address. The
/// library looks that up in the program's symbols when it shows it.
template <class F>
actorrt_site siteOf([[maybe_unused]] const F& function, SourceLocation location,
                    const char* name = nullptr) noexcept {
    const void* address = nullptr;
    if constexpr (std::is_member_function_pointer_v<F> || std::is_pointer_v<F>)
        std::memcpy(static_cast<void*>(&address), static_cast<const void*>(&function),
                    sizeof address);
    return {name, location.file, location.line, name ? nullptr : address};
}

/// A method's name, with the location of the call that it is passed to.
class MethodName {
public:
    MethodName(const char* name, SourceLocation location = SourceLocation::current()) noexcept
        : site{name, location.file, location.line, nullptr} {}
    MethodName(const std::string& name,
               SourceLocation location = SourceLocation::current()) noexcept
        : MethodName(name.c_str(), location) {}

    actorrt_site site;
};

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
