// Ownership across the C ABI.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>

#include <utility>

namespace actorrt::detail {

/// Owns one reference to a C handle, or nothing.
template <class T>
class Handle {
public:
    Handle() noexcept = default;
    Handle(const Handle& other) noexcept : Handle(share(other._handle)) {}
    Handle(Handle&& other) noexcept : _handle(other.detach()) {}
    ~Handle() {
        if (_handle)
            actorrt_release(_handle);
    }

    // Never by value, here or elsewhere: for `x = {}` in a template, Clang 14 fails to destroy such
    // a parameter.
    Handle& operator=(Handle&& other) noexcept {
        Handle old(std::move(other));
        std::swap(_handle, old._handle);
        return *this;
    }

    Handle& operator=(const Handle& other) noexcept {
        if (this != &other)
            *this = Handle(other);
        return *this;
    }

    /// A new reference to a borrowed handle.
    static Handle share(T* borrowed) noexcept {
        Handle shared;
        shared._handle = static_cast<T*>(actorrt_retain(borrowed));
        return shared;
    }

    T* get() const noexcept { return _handle; }
    T* detach() noexcept { return std::exchange(_handle, nullptr); }
    /// Where a C function puts its result. The handle must be empty.
    T** out() noexcept { return &_handle; }

private:
    T* _handle = nullptr;
};

/// The drop function of a context that was made with new.
template <class T>
void deleteContext(void* context) noexcept {
    delete static_cast<T*>(context);
}

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
