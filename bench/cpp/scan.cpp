// The tuple space that anyone would write first: a list, a mutex and a scan.

#include "harness.hpp"

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <variant>

namespace {

using Field = std::variant<int64_t, double, bool, std::string>;
using Tuple = std::vector<Field>;

/// A formal field is an example of its type.
struct Pattern {
    Field field;
    bool isFormal = false;

    bool matches(const Field& other) const {
        return isFormal ? field.index() == other.index() : field == other;
    }
};

class Space {
public:
    void put(Tuple tuple) {
        const std::lock_guard lock(_mutex);
        _tuples.push_back(std::move(tuple));
        _changed.notify_all();
    }

    Tuple get(std::initializer_list<Pattern> patterns) {
        const auto matches = [&](const Tuple& tuple) {
            return std::equal(patterns.begin(), patterns.end(), tuple.begin(), tuple.end(),
                              std::mem_fn(&Pattern::matches));
        };
        std::unique_lock lock(_mutex);
        auto found = _tuples.end();
        _changed.wait(lock, [&] {
            found = std::find_if(_tuples.begin(), _tuples.end(), matches);
            return found != _tuples.end();
        });
        Tuple tuple = std::move(*found);
        _tuples.erase(found);
        return tuple;
    }

private:
    std::mutex _mutex;
    std::condition_variable _changed;
    std::list<Tuple> _tuples;
};

template <int64_t resident>
double spaceUpdate(uint64_t steps) {
    // Until a process has had a second thread, glibc's mutexes and malloc skip their atomics.
    std::thread([] {}).join();
    Space space;
    const std::string tag = "item";
    return bench::nanosecondsPerUpdate(
        resident, steps, [&](int64_t key, int64_t count) { space.put({tag, key, count}); },
        [&](int64_t key) {
            return std::get<int64_t>(space.get({{tag}, {key}, {int64_t{}, true}})[2]);
        });
}

} // namespace

int main(int argc, char** argv) {
    const bench::Workloads workloads{{"space-10", spaceUpdate<10>},
                                     {"space-1k", spaceUpdate<1'000>}};
    return bench::run(argc, argv, "a mutex and a std::list", workloads);
}
