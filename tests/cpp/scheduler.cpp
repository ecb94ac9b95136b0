// The shared scheduler's threads.
#include "support.hpp"

#include <sched.h>
#include <sys/auxv.h>

#include <csignal>

using namespace actorrt;

namespace {

/// How many workers the shared scheduler starts with. They name themselves, so it takes a wait.
std::size_t startWorkers() {
    // ThreadSanitizer starts a thread of its own along with the program's first.
    const Latch isCounted;
    std::thread first([&] { isCounted.wait(); });
    const std::size_t before = threadsNamed("").size();
    spawn();
    const std::size_t started = threadsNamed("").size() - before;
    isCounted.open();
    first.join();
    CHECK_EVENTUALLY(threadsNamed("actorrt-").size() == started);
    return started - threadsNamed("actorrt-monitor").size();
}

/// Returns the warnings of a process with one CPU and that setting.
std::string checkWorkers(const char* setting, std::size_t expected) {
    return runInChild([&] {
        keepOneCpu();
        setting ? setenv("ACTORRT_THREADS", setting, 1) : unsetenv("ACTORRT_THREADS");
        CHECK_EQ(startWorkers(), expected);
    });
}

} // namespace

TEST(no_thread_starts_before_the_first_actor) {
    struct Plain : RefCounted {};
    makeRetained<Plain>();
    captureLog();
    const Executor shared;
    CHECK(!Actor::currentActor());
    CHECK_EQ(threadsNamed("").size(), 1);
}

TEST(there_is_one_worker_for_each_cpu_that_the_process_may_use) {
    CHECK_TEXT(checkWorkers(nullptr, 1), "");

    unsetenv("ACTORRT_THREADS");
    cpu_set_t allowed;
    CHECK_EQ(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    // A container's quota may make it fewer.
    CHECK_LE(startWorkers(), CPU_COUNT(&allowed));
}

TEST(the_environment_overrides_the_number_of_workers) {
    CHECK_TEXT(checkWorkers("5", 5), "");
    CHECK_TEXT(checkWorkers(" 3 ", 3), "");
}

TEST(an_empty_or_zero_setting_means_the_default) {
    CHECK_TEXT(checkWorkers("", 1), "");
    CHECK_TEXT(checkWorkers("0", 1), "");
}

TEST(a_bad_setting_warns_and_falls_back) {
    for (const char* setting : {"many", "-2", "2.5", "3x", "4097", "99999999999999999999999"}) {
        const std::string warning = checkWorkers(setting, 1);
        CHECK_CONTAINS(warning, "ACTORRT_THREADS");
        CHECK_CONTAINS(warning, setting);
    }
    CHECK_CONTAINS(checkWorkers("\xff", 1), "ACTORRT_THREADS");
}

TEST(the_handler_that_hears_of_a_bad_setting_may_use_actors) {
    setenv("ACTORRT_THREADS", "many", 1);
    const Journal log;
    setLogHandler(
        [log](LogLevel /*level*/, const std::string& line) { spawn()->enqueue(log.adding(line)); });
    spawn()->call(doNothing);
    log.waitFor("ACTORRT_THREADS");
}

TEST(a_setgid_program_ignores_every_setting) {
    if (getauxval(AT_SECURE) != 0) {
        CHECK_EQ(startWorkers(), 1);
        spawn()->call(doNothing);
        int runs = 0;
        Simulation::explore(3, [&](const Simulation&) { ++runs; });
        CHECK_EQ(runs, 3);
        CHECK_OK(shutdown(patience));
        _Exit(0); // a leak check may not look into such a process
    }
    const gid_t own = getegid(), other = own + 1;
    check_skip_if(setegid(other) != 0 || setegid(own) != 0, "only root can change its group");
    char trace[] = "/tmp/actorrt-trace-XXXXXX";
    FILE* file = fdopen(mkstemp(trace), "r");
    CHECK(file);
    const std::string written = runInChild([&] {
        keepOneCpu();
        setenv("ACTORRT_THREADS", "3", 1);
        setenv("ACTORRT_DEBUG", "unfit", 1); // it would be reported
        setenv("ACTORRT_SEED", "7", 1);
        setenv("ACTORRT_TRACE", trace, 1);
        CHECK_EQ(setegid(other), 0);
        execl("/proc/self/exe", "test", "a_setgid_program_ignores_every_setting", nullptr);
        FAIL("cannot run this program again");
    });
    unlink(trace);
    CHECK_TEXT(written + readToEnd(file), "");
}

TEST(threads_may_race_to_the_first_use) {
    setenv("ACTORRT_THREADS", "2", 1);
    const Latch start;
    std::vector<std::thread> threads(4);
    for (std::thread& thread : threads)
        thread = std::thread([start] { start.spin(), spawn()->call(doNothing); });
    start.open();
    for (std::thread& thread : threads)
        thread.join();
    CHECK_EVENTUALLY(threadsNamed("actorrt-monitor").size() == 1);
    CHECK_EVENTUALLY(threadsNamed("actorrt-0").size() == 1);
}

TEST(workers_are_named_and_have_stacks_of_8_mib) {
    spawn()->call([] {
        CHECK_TEXT(threadName().substr(0, 8), "actorrt-");
        pthread_attr_t attributes;
        std::size_t size = 0;
        CHECK_EQ(pthread_getattr_np(pthread_self(), &attributes), 0);
        CHECK_EQ(pthread_attr_getstacksize(&attributes, &size), 0);
        pthread_attr_destroy(&attributes);
        CHECK_GE(size, 8 * 1024 * 1024);
    });
}

TEST(the_hosts_signal_mask_and_handlers_are_left_alone) {
    const auto describeSignals = [] {
        sigset_t mask;
        CHECK_EQ(pthread_sigmask(SIG_SETMASK, nullptr, &mask), 0);
        std::vector<std::pair<int, void (*)(int)>> signals;
        for (int signal = 1; signal <= SIGSYS; ++signal) {
            struct sigaction action{};
            CHECK_EQ(sigaction(signal, nullptr, &action), 0);
            signals.emplace_back(sigismember(&mask, signal), action.sa_handler);
        }
        return signals;
    };
    const auto before = describeSignals();
    outwaitTimers(1ms);
    CHECK(describeSignals() == before);
}

TEST(workers_that_block_unannounced_are_replaced_and_the_extras_retire) {
    setenv("ACTORRT_THREADS", "1", 1);
    const std::vector<Latch> gates{spawn()->hold(), spawn()->hold(), spawn()->hold()};
    spawn()->call(doNothing);
    for (const Latch& gate : gates)
        gate.open();
    CHECK_EVENTUALLY(threadsNamed("actorrt-").size() == 2); // one worker and the monitor
    spawn()->call(doNothing);
}

TEST(actors_can_wait_for_each_other_in_a_chain_with_one_worker) {
    setenv("ACTORRT_THREADS", "1", 1);
    int depth = 0;
    const std::function<void()> descend = [&] {
        if (++depth < 20)
            spawn()->call(descend);
    };
    descend();
    CHECK_EQ(depth, 20);
}
