// What schedulers and pools do when they can have no more threads, or cannot see into /proc.
#include "pool_support.hpp"

#include <dlfcn.h>
#include <sched.h>
#include <sys/mount.h>

#include <future>

using namespace actorrt;

namespace {

std::atomic<bool> areThreadsRefused{false};

/// Has `count` new actors each wait for `future`, and counts those whose wait is refused.
std::vector<Future<void>> startWaits(const Executor& executor, int count,
                                     const Future<void>& future, const Tally& refused) {
    std::vector<Future<void>> calls(count);
    for (auto& call : calls) {
        call = runOn(spawn("", {executor}), [=] {
            const actorrt_status status = actorrt_future_wait(future.handle(), ACTORRT_FOREVER);
            CHECK(status == ACTORRT_OK || status == ACTORRT_EXHAUSTED);
            refused.add(status == ACTORRT_EXHAUSTED);
        });
    }
    return calls;
}

/// Runs `body` on one CPU in a process with no /proc, and in one whose /proc is its parent
/// namespace's.
void withoutOwnProc(void (*body)()) {
    check_skip_if(CHECK_IS_SANITIZED, "a sanitizer needs /proc");
    keepOneCpu();
    check_skip_if(unshare(CLONE_NEWNS) != 0 ||
                      mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0,
                  "it takes a privilege to make a namespace");
    runInChild([&] {
        CHECK_EQ(unshare(CLONE_NEWNS), 0);
        CHECK_EQ(mount("none", "/proc", "tmpfs", 0, nullptr), 0);
        body();
    });
    runInChild([&] {
        CHECK_EQ(unshare(CLONE_NEWPID), 0);
        runInChild(body);
    });
}

void compute(std::chrono::nanoseconds time) {
    const auto used = [] {
        timespec now{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
    };
    for (const auto end = used() + time; used() < end;) {
    }
}

} // namespace

// It is slow to refuse, so that others have time to count on the thread.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*body)(void*), void* data) noexcept {
    if (areThreadsRefused) {
        std::this_thread::sleep_for(200us);
        return EAGAIN;
    }
    using Create = decltype(&pthread_create);
    static const auto original = reinterpret_cast<Create>(dlsym(RTLD_NEXT, "pthread_create"));
    return original(thread, attributes, body, data);
}

TEST(with_no_thread_to_be_had_the_last_free_worker_does_not_block) {
    const Journal log = captureLog();
    const Executor executor = workers(4);
    areThreadsRefused = true;
    for (int round = 0; round < 20; ++round) {
        const Promise<void> go;
        auto calls = startWaits(executor, 12, go.future(), Tally());
        calls.push_back(runOn(spawn("", {executor}), [go] { go.setValue(); }));
        CHECK_OUTCOME(whenAll(calls), Status::Ok);
    }
    CHECK_CONTAINS(log.text(), "used up the obtainable threads of scheduler \"test\"");
}

TEST(waits_that_use_up_the_extra_threads_are_logged_once_for_an_episode) {
    const Journal log = captureLog();
    const Executor executor = Executor::scheduler({"capped", 1, 3});
    for (int episode = 1; episode <= 2; ++episode) {
        const Promise<void> go;
        const Tally refused;
        const auto calls = startWaits(executor, 10, go.future(), refused);
        refused.waitFor(7);
        go.setValue();
        CHECK_OUTCOME(whenAll(calls), Status::Ok);
        CHECK_EVENTUALLY(occurrences(log, "the 3 extra threads of scheduler \"capped\"") >=
                         episode);
        CHECK_EQ(occurrences(log, "used up"), episode);
    }
}

TEST(sleeps_that_use_up_the_extra_threads_are_logged_too) {
    const Journal log = captureLog();
    const Executor executor = Executor::scheduler({"capped", 1, 2});
    std::mutex gate;
    std::unique_lock closed(gate);
    std::vector<Future<void>> calls(5);
    for (auto& call : calls)
        call = runOn(spawn("", {executor}), [&] { const std::lock_guard passing(gate); });
    log.waitFor("0 in waits, 3 in sleeps or reads");
    outwaitTimers(10ms);
    CHECK_EQ(occurrences(log, "used up"), 1);
    closed.unlock();
    CHECK_OUTCOME(whenAll(calls), Status::Ok);
}

TEST(a_post_waits_for_a_pools_first_thread_and_what_would_hang_fails) {
    ThreadPool pool(threads(0, 2));
    const Latch ran;
    areThreadsRefused = true;
    CHECK_OK(pool.post([ran] { ran.open(); }));
    CHECK_OUTCOME(pool.submit(mustNotRun), Status::Exhausted);
    CHECK_THROWS(Status::Exhausted, pool.wait());
    areThreadsRefused = false;
    ran.wait();
}

TEST(the_destructor_of_a_pool_that_can_have_no_thread_runs_its_tasks) {
    const Journal journal;
    {
        ThreadPool pool(threads(0, 2));
        areThreadsRefused = true;
        pool.post(journal.adding("plain"));
        pool.postAfter(20ms, journal.adding("delayed"));
        CHECK_THROWS(Status::Exhausted, pool.stop());
    }
    CHECK(journal.has("plain") && journal.has("delayed"));
}

TEST(a_wait_for_subtasks_that_can_have_no_thread_fails) {
    ThreadPool pool(oneThread());
    areThreadsRefused = true;
    const auto parent = [&] { whenAll(runIn(pool, doNothing), runIn(pool, doNothing)).get(); };
    CHECK_OUTCOME(runIn(pool, parent), Status::Exhausted);
    CHECK(pool.wait(patience));
}

TEST(without_proc_workers_that_only_lack_a_core_get_no_stand_ins) {
    withoutOwnProc([] {
        const Executor executor = workers(3);
        const Tally running;
        std::vector<Future<void>> calls(20);
        for (auto& call : calls) {
            call = runOn(spawn("", {executor}), [running] {
                running.add();
                compute(8ms);
                // On an overloaded machine a guess may be wrong, which costs a thread for a moment.
                CHECK_LE(running, 6);
                running.add(-1);
            });
        }
        CHECK_OUTCOME(whenAll(calls), Status::Ok);
    });
}

TEST(without_proc_a_task_that_only_lacks_a_core_gets_no_extra_thread) {
    withoutOwnProc([] {
        auto options = threads(1, 1);
        options.scaleOut = 1ms;
        ThreadPool pool(options);
        const Latch isDone;
        std::vector<std::thread> rivals(4);
        for (auto& rival : rivals)
            rival = std::thread([isDone] { isDone.spin(); });
        runIn(pool, [&] {
            const auto subtask = runIn(pool, [isDone] { CHECK(isDone.isOpen()); });
            compute(40ms);
            isDone.open();
        }).get(patience);
        CHECK(pool.wait(patience));
        for (auto& rival : rivals)
            rival.join();
    });
}

TEST(without_proc_calls_and_tasks_that_sleep_or_poll_are_still_replaced) {
    withoutOwnProc([] {
        using Wait = void (*)(const std::shared_future<void>&);
        for (const Wait wait :
             {Wait([](const auto& it) { it.wait_for(patience); }), Wait([](const auto& it) {
                  CHECK_EVENTUALLY(it.wait_for(0s) == std::future_status::ready);
              })}) {
            const Executor executor = workers(1);
            std::promise<void> entered, forCall, forTask;
            const auto call = runOn(spawn("", {executor}), [&] {
                entered.set_value();
                wait(forCall.get_future());
            });
            entered.get_future().wait();
            runOn(spawn("", {executor}), [&] { forCall.set_value(); }).get(patience / 2);
            call.get();

            auto options = threads(1, 1);
            options.scaleOut = 1ms;
            ThreadPool pool(options);
            runIn(pool, [&] {
                const auto answer = forTask.get_future().share();
                const auto subtask = runIn(pool, [&] { forTask.set_value(); });
                wait(answer);
            }).get(patience / 2);
        }
    });
}
