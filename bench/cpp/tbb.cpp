// The pool workloads on oneTBB.

#include "harness.hpp"

#include <tbb/global_control.h>
#include <tbb/task_arena.h>
#include <tbb/version.h>

#include <future>
#include <utility>

namespace {

/// Two workers. TBB counts the submitting thread as a third.
class Pool {
public:
    Pool() { _arena.initialize(); }

    template <class Task>
    void post(Task task) {
        _arena.enqueue(std::move(task));
    }

private:
    tbb::global_control _limit{tbb::global_control::max_allowed_parallelism, bench::kWorkers + 1};
    tbb::task_arena _arena{static_cast<int>(bench::kWorkers), 0};
};

double poolPost(uint64_t tasks) {
    Pool pool;
    return bench::nanosecondsPerTask(tasks, [&](auto task) { pool.post(task); });
}

template <class Task>
struct WithPromise {
    void operator()() const { promise.set_value(task()); }

    Task task;
    /// TBB calls a task as const.
    mutable std::promise<uint64_t> promise{};
};

double poolSubmit(uint64_t tasks) {
    Pool pool;
    return bench::nanosecondsPerResult(tasks, [&](auto task) {
        WithPromise<decltype(task)> answering{task};
        auto result = answering.promise.get_future();
        pool.post(std::move(answering));
        return result;
    });
}

} // namespace

int main(int argc, char** argv) {
    const bench::Workloads workloads{{"pool-post", poolPost}, {"pool-submit", poolSubmit}};
    return bench::run(argc, argv, TBB_runtime_version(), workloads);
}
