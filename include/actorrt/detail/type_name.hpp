// The names of types, with or without RTTI.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/signature.hpp>

#include <cxxabi.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>

namespace actorrt::detail {

/// The demangled name.
inline std::string nameOf(const std::type_info* type) {
    if (!type)
        return "unknown";
    const std::unique_ptr<char, void (*)(void*)> readable(
        abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), std::free);
    return readable ? readable.get() : type->name();
}

template <class T>
const std::type_info* typeOf() noexcept {
#ifdef __cpp_rtti
    return &typeid(T);
#else
    // The compiler still describes what is thrown.
    try {
        throw T();
    } catch (...) {
        return abi::__cxa_current_exception_type();
    }
#endif
}

/// The name of T, which is the same under GCC and Clang, unlike __PRETTY_FUNCTION__.
template <class T>
std::string nameOf() {
    const std::string name = nameOf(typeOf<Identity<std::remove_cv_t<T>>>());
    const std::size_t first = name.find('<') + 1,
                      last = name.find_last_not_of(' ', name.size() - 2);
    return name.substr(first, last + 1 - first);
}

/// Whether another file may have another type of that name: it involves an unnamed namespace, a
/// function's own class, a lambda or an unnamed class.
inline bool isLocalName(std::string_view name, std::string_view mangled) {
    for (const char* mark : {")::", " const::", " volatile::", "&::", "{", "$", "._"}) {
        if (name.find(mark) != std::string_view::npos)
            return true;
    }
    // Functions with C linkage, and main, are shown as if they were namespaces.
    return mangled.find("8IdentityIZ") != std::string_view::npos;
}

/// What tells a T from every other type, in all the libraries of the process. Addresses would not
/// do, since a library that hides its symbols has copies of its own. Never freed, since a value may
/// outlive the statics.
template <class T>
const char* opaqueName() {
    if constexpr (!std::is_same_v<T, std::remove_cv_t<T>>) {
        return opaqueName<std::remove_cv_t<T>>();
    } else {
        static const std::string* const unique = [] {
            auto* name = new std::string(nameOf<T>());
            if (isLocalName(*name, typeOf<Identity<T>>()->name())) {
                *name += " #" + std::to_string(reinterpret_cast<std::uintptr_t>(name));
            } else if constexpr (std::is_class_v<T> || std::is_union_v<T>) {
                // Such libraries may each define a class of one name.
                *name += " of " + std::to_string(sizeof(T)) + " bytes";
            }
            return name;
        }();
        return unique->c_str();
    }
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
