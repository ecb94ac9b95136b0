// How makeRetained holds an actor back until the most derived constructor has returned.
#pragma once

#include <actorrt/detail/handle.hpp>

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

namespace actorrt::detail {

template <class T, class = void>
inline constexpr bool hasOwnAllocator = false;
template <class T>
inline constexpr bool hasOwnAllocator<T, std::void_t<decltype(T::operator new(sizeof(T)))>> = true;

/// The memory that `new T` would allocate. The default stands for an unknown place.
struct Storage {
    void* memory = nullptr;
    std::size_t size = SIZE_MAX;
    void (*free)(void*) = nullptr;

    template <class T>
    static Storage of() {
        if constexpr (alignof(T) > __STDCPP_DEFAULT_NEW_ALIGNMENT__) {
            return {::operator new(sizeof(T), std::align_val_t{alignof(T)}), sizeof(T),
                    [](void* block) { ::operator delete(block, std::align_val_t{alignof(T)}); }};
        } else {
            return {::operator new(sizeof(T)), sizeof(T),
                    [](void* block) { ::operator delete(block); }};
        }
    }

    bool contains(const void* address) const noexcept {
        const auto start = reinterpret_cast<std::uintptr_t>(memory);
        return reinterpret_cast<std::uintptr_t>(address) - start < size;
    }
};

/// Exported, since makeRetained and the constructor may be in different shared libraries.
class __attribute__((visibility("default"))) Construction {
public:
    explicit Construction(Storage storage = {}) noexcept
        : _storage(storage), _outer(std::exchange(innermost, this)) {}
    Construction(const Construction&) = delete;
    Construction& operator=(const Construction&) = delete;
    ~Construction() {
        innermost = _outer;
        if (_storage.free)
            _storage.free(_storage.memory);
    }

    void* memory() const noexcept { return _storage.memory; }

    /// Starts the actor, and leaves its first reference to the caller.
    template <class T>
    T* finish(T* actor) noexcept {
        _storage = {};
        actorrt_actor_start(_actor.detach());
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

    /// For an actor whose constructor threw. Its memory stays until the last reference has gone,
    /// since a Retained that the constructor handed out reads it on release.
    static void abandon(actorrt_actor* actor) noexcept {
        Construction* current = innermost;
        const bool isOurs = current && current->_actor.get() == actor;
        const Storage remains = isOurs ? std::exchange(current->_storage, {}) : Storage{};
        actorrt_actor_abandon(actor, remains.memory, remains.free);
    }

private:
    static inline thread_local Construction* innermost = nullptr;

    Storage _storage;
    Construction* _outer;
    Handle<actorrt_actor> _actor;
};

} // namespace actorrt::detail
