// How makeRetained holds an actor back until the most derived constructor has returned.
#pragma once

#include <actorrt/detail/exceptions.hpp>
#include <actorrt/detail/handle.hpp>

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace actorrt::detail {

/// Overloads that rank a class's own allocation functions above the global ones, as new does.
template <class T>
struct Allocation {
    static constexpr bool isOverAligned = alignof(T) > __STDCPP_DEFAULT_NEW_ALIGNMENT__;
    static constexpr std::align_val_t alignment{alignof(T)};

    template <class U = T>
    static auto allocate(int) -> decltype(U::operator new(sizeof(U))) {
        return U::operator new(sizeof(U));
    }
    template <class U = T>
    static auto allocate(long) -> decltype(U::operator new(sizeof(U), alignment)) {
        return U::operator new(sizeof(U), alignment);
    }
    static void* allocate(...) {
        return isOverAligned ? ::operator new(sizeof(T), alignment) : ::operator new(sizeof(T));
    }

    template <class U = T>
    static auto free(void* block, int) -> decltype(U::operator delete(block)) {
        U::operator delete(block);
    }
    template <class U = T>
    static auto free(void* block, long) -> decltype(U::operator delete(block, sizeof(U))) {
        U::operator delete(block, sizeof(U));
    }
    template <class U = T>
    static auto free(void* block, double) -> decltype(U::operator delete(block, alignment)) {
        U::operator delete(block, alignment);
    }
    static void free(void* block, ...) {
        isOverAligned ? ::operator delete(block, alignment) : ::operator delete(block);
    }
};

/// The memory that `new T` would allocate.
struct Storage {
    void* memory = nullptr;
    std::size_t size = 0;
    void (*free)(void*) = nullptr;

    template <class T>
    static Storage of() {
        return {Allocation<T>::allocate(0), sizeof(T),
                [](void* it) { Allocation<T>::free(it, 0); }};
    }

    bool contains(const void* address) const noexcept {
        const auto start = reinterpret_cast<std::uintptr_t>(memory);
        return reinterpret_cast<std::uintptr_t>(address) - start < size;
    }
};

/// Exported, since makeRetained and the constructor may be in different shared libraries.
class __attribute__((visibility("default"))) Construction {
public:
    explicit Construction(Storage storage) noexcept
        : _storage(storage), _outer(std::exchange(innermost, this)) {}
    Construction(const Construction&) = delete;
    Construction& operator=(const Construction&) = delete;
    ~Construction() {
        innermost = _outer;
        if (_storage.free)
            _storage.free(_storage.memory);
    }

    void* memory() const noexcept { return _storage.memory; }

    /// Starts the actor, and leaves a reference to the caller.
    template <class T>
    T* finish(T* actor, actorrt_actor* handle) noexcept {
        _storage = {};
        if (_actor.get()) {
            actorrt_actor_start(_actor.detach());
        } else {
            // The constructor is in a library that hides this class, so it acted as under new.
            actorrt_retain(handle);
        }
        return actor;
    }

    /// Takes the first reference, if makeRetained is making `object`. It may not be: a constructor
    /// can make other actors with new, even before its own base.
    static bool claim(const void* object, actorrt_actor* actor) noexcept {
        Construction* current = innermost;
        if (!current || current->_actor.get() || !current->_storage.contains(object))
            return false;
        *current->_actor.out() = actor;
        return true;
    }

    /// For an actor whose constructor has thrown. Only a catch can tell what, so if makeRetained is
    /// making the actor, that ends it by `fail`.
    static void abandon(actorrt_actor* actor) noexcept {
        if (!innermost || innermost->_actor.get() != actor)
            actorrt_actor_abandon(actor, nullptr, nullptr);
    }

    /// Ends the actor, with the exception being handled as the reason. Its memory stays until the
    /// last reference has gone, since a Retained that the constructor handed out reads it on
    /// release.
    void fail() noexcept {
        if (!_actor.get())
            return;
        _hasFailed = true;
        actorrt_actor_end_construction(_actor.get(), currentError().get());
        actorrt_actor_abandon(_actor.get(), _storage.memory, _storage.free);
        _storage = {};
    }

    /// Whether `object` is that of the actor that `fail` is ending, and so is destroyed already.
    static bool isFailed(const void* object) noexcept {
        return innermost && innermost->_hasFailed && innermost->_storage.contains(object);
    }

private:
    static inline thread_local Construction* innermost = nullptr;

    Storage _storage;
    Construction* _outer;
    Handle<actorrt_actor> _actor;
    bool _hasFailed = false;
};

} // namespace actorrt::detail
