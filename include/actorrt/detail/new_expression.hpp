// How a plain new keeps its object, and holds an actor back, until the end of its expression.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <string_view>

namespace actorrt::detail {

/// As a default argument, it is the name of the calling function.
struct Caller {
    static constexpr Caller get(const char* function = __builtin_FUNCTION()) noexcept {
        return Caller(function);
    }

    /// GCC adds a template's arguments.
    constexpr std::string_view name() const noexcept {
        const std::string_view whole = function;
        return whole.substr(0, whole.find('<'));
    }

    const char* function;

private:
    explicit constexpr Caller(const char* name) noexcept : function(name) {}
};

/// A default argument of operator new. That makes it a temporary of the whole expression, so it is
/// destroyed after the constructor has run and its result has been used.
class NewExpression {
public:
    /// Stands for the maker of what is in the caller's own memory.
    static constexpr const char* placement = "placement new";

    explicit NewExpression(Caller caller) noexcept : _caller(caller) {}
    NewExpression(const NewExpression&) = delete;
    NewExpression& operator=(const NewExpression&) = delete;
    /// It is in ref_counted.hpp.
    inline ~NewExpression();

    /// Returns `memory`, which is from the global operator new, or null.
    void* own(void* memory, std::size_t size, std::align_val_t alignment = {}) noexcept {
        _block = {memory, alignment};
        // Left unknown, its object is refused as one from make_shared is.
        const std::string_view maker = _caller.name();
        if (maker != "make_unique" && maker != "make_unique_for_overwrite")
            begin(memory, size, _caller.function);
        return memory;
    }

    void* borrow(void* memory, std::size_t size) noexcept {
        begin(memory, size, placement);
        return memory;
    }

    /// The constructor has thrown.
    void fail() noexcept { _hasFailed = true; }

private:
    struct Block {
        void free() const noexcept {
            // Not with ?:, of which Clang 14 would run both sides.
            if (alignment == std::align_val_t{}) {
                ::operator delete(memory);
            } else {
                ::operator delete(memory, alignment);
            }
        }

        void* memory;
        std::align_val_t alignment;
    };

    void begin(void* memory, std::size_t size, const char* maker) noexcept {
        _isBegun = actorrt_construction_begin(memory, size, maker, &_ticket) == ACTORRT_OK;
    }

    Caller _caller;
    Block _block{};
    std::uint64_t _ticket = 0;
    bool _isBegun = false;
    bool _hasFailed = false;
};

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
