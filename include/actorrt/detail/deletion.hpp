// Freeing a RefCounted, and naming the mistakes of ownership that would corrupt the heap.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

namespace actorrt::detail {

/// Where a RefCounted has come from, which says what its last release may do.
enum class Origin : std::uint8_t {
    /// What the zeroed memory of a quarantined object reads as.
    Destroyed = 0,
    /// Not from our operator new, or an actor that the runtime is not to delete.
    Unmanaged,
    /// From new, and never retained.
    Unretained,
    /// It has had a reference from the start.
    Counted,
    /// It has been held by a plain pointer, which may still be in use or have another owner.
    RawPointer,
    /// Its constructor has thrown.
    Failed,
};

/// For where nothing can be thrown, and going on would corrupt memory.
[[noreturn, gnu::cold]] inline void abortFor(const char* mistake) noexcept {
    std::fprintf(stderr, "actorrt: %s\n", mistake);
    std::abort();
}

[[noreturn]] inline void abortForUseAfterRelease() noexcept {
    abortFor("an actor or a RefCounted was used or deleted after its last reference or message had "
             "gone. Keep it in a Retained, not in a plain pointer, a unique_ptr or a shared_ptr");
}

/// Tells operator delete about the object whose destructor has just run. Exported, since that
/// destructor may be in another shared library.
class __attribute__((visibility("default"))) Deletion {
public:
    /// `base` is the RefCounted in `whole`.
    Deletion(const void* whole, const void* base, Origin origin) noexcept
        : _whole(whole), _origin(origin), _outer(std::exchange(innermost, this)),
          _offset(static_cast<const char*>(base) - static_cast<const char*>(whole)) {}
    Deletion(const Deletion&) = delete;
    Deletion& operator=(const Deletion&) = delete;
    ~Deletion() { innermost = _outer; }

    static void free(void* block, std::size_t size) noexcept {
        const Deletion* deletion = check(block);
        const bool isQuarantined = deletion && size <= maxQuarantinedSize;
        ::operator delete(
            isQuarantined ? quarantine(static_cast<char*>(block), size, deletion->_offset) : block);
    }

    static void free(void* block, std::align_val_t alignment) noexcept {
        check(block);
        ::operator delete(block, alignment);
    }

private:
#if defined(__SANITIZE_ADDRESS__)
    static constexpr std::size_t maxQuarantinedSize = 0;
#elif defined(__has_feature)
    static constexpr std::size_t maxQuarantinedSize = __has_feature(address_sanitizer) ? 0 : 16384;
#else
    static constexpr std::size_t maxQuarantinedSize = 16384;
#endif

    static const Deletion* check(const void* block) noexcept {
        if (!innermost || innermost->_whole != block)
            return nullptr;
        if (innermost->_origin == Origin::Unmanaged) {
            abortFor("a RefCounted that new or makeRetained did not make has lost its last "
                     "reference. A Retained cannot own one that is on the stack, static, a member, "
                     "in a container, or from make_shared or make_unique");
        }
        return innermost;
    }

    /// Delays freeing the block, and gives it a vtable of traps, so that a use after free aborts
    /// with our message. Returns an older block to free, or null.
    static void* quarantine(char* block, std::size_t size, std::ptrdiff_t offset) noexcept {
        static constexpr auto traps = [] {
            std::array<void (*)(), 256> table{};
            // A vtable has the type and the offsets before its functions.
            for (std::size_t i = table.size() / 8; i < table.size(); ++i)
                table[i] = abortForUseAfterRelease;
            return table;
        }();
        static std::array<std::atomic<void*>, 128> ring{};
        static std::atomic<std::size_t> next{0};

        const auto* vtable = &traps[traps.size() / 8];
        std::memset(block, 0, size);
        std::memcpy(block, static_cast<const void*>(&vtable), sizeof vtable);
        std::memcpy(block + offset, static_cast<const void*>(&vtable), sizeof vtable);
        auto& oldest = ring[next.fetch_add(1, std::memory_order_relaxed) % ring.size()];
        return oldest.exchange(block, std::memory_order_acq_rel);
    }

    static inline thread_local Deletion* innermost = nullptr;

    const void* _whole;
    Origin _origin;
    Deletion* _outer;
    std::ptrdiff_t _offset;
};

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
