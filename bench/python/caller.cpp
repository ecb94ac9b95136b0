// The C++ side of py-from-cpp.

#include <actorrt/actorrt.hpp>

#include <cstdint>
#include <future>

/// Has a new thread add each number below `size` to the named actor, and gives the last total.
extern "C" int64_t count_on_a_thread(const char* name, int64_t size) {
    const auto count = [counter = actorrt::lookup(name), size] {
        int64_t total = 0;
        for (int64_t number = 0; number < size; ++number)
            total = counter.ask("add", number).get().as<int64_t>();
        return total;
    };
    return std::async(std::launch::async, count).get();
}
