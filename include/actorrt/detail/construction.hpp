// How makeRetained holds an actor back until the most derived constructor has returned.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt/detail/exceptions.hpp>
#include <actorrt/detail/handle.hpp>
#include <actorrt/detail/new_expression.hpp>

#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>
#include <vector>

namespace actorrt::detail {

/// Whether T has an operator new in place of RefCounted's.
template <class T, class = void>
inline constexpr bool allocatesItself = true;
template <class T>
inline constexpr bool allocatesItself<
    T, std::void_t<decltype(T::operator new(sizeof(T), std::declval<NewExpression>()))>> = false;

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
        // Only the global functions take a nullptr.
        static constexpr std::conditional_t<allocatesItself<T>, int, std::nullptr_t> rank{};
        return {Allocation<T>::allocate(rank), sizeof(T),
                [](void* it) { Allocation<T>::free(it, rank); }};
    }

    bool contains(const void* address) const noexcept {
        const auto start = reinterpret_cast<std::uintptr_t>(memory);
        return reinterpret_cast<std::uintptr_t>(address) - start < size;
    }
};

/// One call of makeRetained for an actor. They nest, and each thread has a stack of them.
class Construction {
public:
    explicit Construction(Storage storage, std::uint32_t classId = 0) noexcept
        : _storage(storage), _classId(classId), _slot(slot()), _outer(std::exchange(_slot, this)),
          _runningActor(actorrt_actor_current()) {}
    /// Makes nothing, and puts a reference in `kept` to each actor that new makes meanwhile.
    explicit Construction(std::vector<Handle<actorrt_actor>>& kept) noexcept
        : Construction(Storage()) {
        _kept = &kept;
    }
    Construction(const Construction&) = delete;
    Construction& operator=(const Construction&) = delete;
    ~Construction() {
        _slot = _outer;
        if (_storage.free)
            _storage.free(_storage.memory);
    }

    void* memory() const noexcept { return _storage.memory; }
    std::uint32_t classId() const noexcept { return _classId; }

    /// Starts the actor, and leaves a reference to the caller.
    void finish() noexcept {
        _storage = {};
        actorrt_actor_start(_actor.detach());
    }

    /// Ends the actor, with the exception being handled as the reason. Its memory stays until the
    /// last reference has gone, since a Retained that the constructor handed out reads it on
    /// release.
    void fail() noexcept {
        if (!_actor.get())
            return;
        actorrt_actor_end_construction(_actor.get(), currentError().get());
        actorrt_actor_abandon(_actor.get(), _storage.memory, _storage.free);
        _storage = {};
    }

    /// The innermost Construction, if its memory contains `object`. It may not: a constructor can
    /// make other actors with new, even before its own base.
    static Construction* of(const void* object) noexcept {
        Construction* current = innermost();
        return current && current->_storage.contains(object) ? current : nullptr;
    }

    /// Takes over the first reference. False if another actor in its memory was first.
    bool claim(actorrt_actor* actor) noexcept {
        if (_actor.get())
            return false;
        *_actor.out() = actor;
        return true;
    }

    /// The actor whose constructor is running, unless a message is running inside that.
    static actorrt_actor* currentActor() noexcept {
        const Construction* current = innermost();
        return current && current->_runningActor == actorrt_actor_current() ? current->_actor.get()
                                                                            : nullptr;
    }

    static void keepIfWanted(const Handle<actorrt_actor>& actor) {
        if (const Construction* current = innermost(); current && current->_kept)
            current->_kept->push_back(actor);
    }

private:
    /// This thread's innermost Construction. The library stores it, since a constructor may be in a
    /// shared library that hides our symbols. Inlined, its address could outlast a co_await.
    [[gnu::noinline]] static void*& slot() noexcept {
        static thread_local void** cached = nullptr;
        if (!cached)
            actorrt_construction_slot(&cached);
        return *cached;
    }

    static Construction* innermost() noexcept { return static_cast<Construction*>(slot()); }

    Storage _storage;
    std::uint32_t _classId;
    void*& _slot;
    void* _outer;
    actorrt_actor* _runningActor;
    Handle<actorrt_actor> _actor;
    std::vector<Handle<actorrt_actor>>* _kept = nullptr;
};

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
