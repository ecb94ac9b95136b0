// glibc takes a program's thread-locals out of each thread's stack, and these are larger than ours.
#include "support.hpp"

#include <array>

namespace {

alignas(1 << 20) thread_local std::array<volatile char, 9 << 20> scratch;

} // namespace

TEST(they_leave_a_worker_its_whole_stack) {
    const auto useBoth = [] {
        std::array<volatile char, 15 << 19> frame{};
        return frame.front() + scratch.back() + 1;
    };
    CHECK_EQ(spawn()->ask(useBoth).get(), 1);
}
