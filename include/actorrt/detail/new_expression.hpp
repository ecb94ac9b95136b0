// How a plain new keeps its object, and holds an actor back, until the end of its expression.
#pragma once

#include <actorrt/detail/push_macros.hpp>

#include <actorrt.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <string_view>

namespace actorrt::detail {

/// As a default argument, the calling function and its location. In a new, Clang 14 gives line 0.
struct Caller {
    static constexpr Caller get(const char* function = __builtin_FUNCTION(),
                                const char* file = __builtin_FILE(),
                                int line = __builtin_LINE()) noexcept {
        return Caller(function, file, line);
    }

    /// The function's name, without the template arguments that GCC adds.
    constexpr std::string_view name() const noexcept {
        const std::string_view whole = function;
        return whole.substr(0, whole.find('<'));
    }

    /// Whether it is in the function of `other`, at most `lines` further down.
    constexpr bool follows(const Caller& other, int lines) const noexcept {
        return line >= other.line && line - other.line <= lines &&
               std::string_view(function) == other.function && std::string_view(file) == other.file;
    }

    const char* function;
    const char* file;
    int line;

private:
    constexpr Caller(const char* name, const char* path, int number) noexcept
        : function(name), file(path), line(number) {}
};

/// A default argument of operator new. That makes it a temporary of the whole expression, so it is
/// destroyed after the constructor has run and its result has been used.
class NewExpression {
public:
    explicit NewExpression(Caller caller) noexcept : _caller(caller) {}
    NewExpression(const NewExpression&) = delete;
    NewExpression& operator=(const NewExpression&) = delete;
    /// Defined in ref_counted.hpp.
    inline ~NewExpression();

    /// Returns `memory`, which is from the global operator new, or null.
    void* own(void* memory, std::size_t size, std::align_val_t alignment = {}) noexcept {
        _block = {memory, alignment};
        const std::string_view maker = _caller.name();
        const bool hasOwner = maker == "make_unique" || maker == "make_unique_for_overwrite";
        begin(memory, size, hasOwner ? nullptr : &_caller);
        return memory;
    }

    void* borrow(void* memory, std::size_t size) noexcept {
        begin(memory, size, nullptr);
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

    /// A null `maker` means that the memory has another owner, so no actor may be built in it.
    void begin(void* memory, std::size_t size, const Caller* maker) noexcept {
        _memory = memory;
        _isBegun = actorrt_construction_begin(memory, size, maker, &_ticket) == ACTORRT_OK;
    }

    Caller _caller;
    void* _memory = nullptr;
    Block _block{};
    std::uint64_t _ticket = 0;
    bool _isBegun = false;
    bool _hasFailed = false;
};

} // namespace actorrt::detail

#include <actorrt/detail/pop_macros.hpp>
