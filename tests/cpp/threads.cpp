// What the library's threads take from the process: its signal mask, its CPUs and its priority.
#include "pool_support.hpp"

#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>

using namespace actorrt;

namespace {

using Action = std::function<void()>;

sigset_t setOf(std::initializer_list<int> signals) {
    sigset_t set;
    sigemptyset(&set);
    for (const int signal : signals)
        sigaddset(&set, signal);
    return set;
}

void blockOnly(const sigset_t& set) {
    CHECK_EQ(pthread_sigmask(SIG_SETMASK, &set, nullptr), 0);
}

void blockEverything() {
    sigset_t all;
    sigfillset(&all);
    blockOnly(all);
}

/// The numbers of the signals that this thread blocks.
std::string blocked() {
    sigset_t set;
    CHECK_EQ(pthread_sigmask(SIG_BLOCK, nullptr, &set), 0);
    std::string numbers;
    for (int signal = 1; signal < NSIG; ++signal)
        numbers += sigismember(&set, signal) == 1 ? std::to_string(signal) + " " : "";
    return numbers;
}

std::string fieldOf(const std::string& status, const std::string& name) {
    const std::size_t start = status.find("\n" + name + ":\t") + name.size() + 3;
    return status.substr(start, status.find('\n', start) - start);
}

/// The CPUs, the policy and the nice value of a thread.
std::string scheduling(pid_t thread = 0) {
    cpu_set_t cpus;
    if (sched_getaffinity(thread, sizeof cpus, &cpus) != 0)
        return "ended";
    return std::to_string(CPU_COUNT(&cpus)) + " CPUs, policy " +
           std::to_string(sched_getscheduler(thread)) + ", nice " +
           std::to_string(getpriority(PRIO_PROCESS, thread));
}

void pinAndLowerThisThread() {
    keepOneCpu();
    const sched_param none{};
    CHECK_EQ(sched_setscheduler(0, SCHED_BATCH, &none), 0);
    CHECK_EQ(setpriority(PRIO_PROCESS, 0, std::min(getpriority(PRIO_PROCESS, 0) + 2, 19)), 0);
}

bool mayRaisePriority() {
    bool may = false;
    std::thread([&] {
        may = setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - 1) == 0;
    }).join();
    return may;
}

void giveUpPrivileges() {
    check_skip_if(CHECK_IS_SANITIZED, "a sanitizer cannot look into a process that changes user");
    const rlimit none{};
    CHECK_EQ(setrlimit(RLIMIT_NICE, &none), 0);
    check_skip_if(getuid() == 0 && setuid(65534) != 0, "there is no other user to become");
    check_skip_if(mayRaisePriority(), "the process keeps the privilege to raise a priority");
    check_skip_if(getpriority(PRIO_PROCESS, 0) == 19, "the priority is the lowest already");
}

/// Runs `action` on each kind of thread that runs the host's code.
void runOnEachKind(const Action& action) {
    spawn()->call(action);
    spawn("", {Executor::dedicated()})->call(action);
    ThreadPool pool;
    runIn(pool, action).get(patience);

    // The monitor starts this one, to stand in for the first.
    const Executor single = workers(1);
    const Latch gate = spawn("", {single})->hold();
    spawn("", {single})->call(action);
    gate.open();

    const Simulation simulation;
    runOn(spawn(), action).get();
}

void checkThatEachKindBlocks(const std::string& expected) {
    runOnEachKind([&] { CHECK_TEXT(blocked(), expected); });
}

/// Starts each thread that runs only the library's code, until `holds` for its /proc status.
void checkOwnThreads(const std::function<bool(const std::string&)>& holds) {
    shutdownOnSignals();
    const auto actor = spawn();
    const auto loop = EventLoop::of(actor);
    auto listener = loop.listen("127.0.0.1", 0, [](const Stream& stream) { stream.abort(); });
    const auto holdsFor = [&](const char* name) {
        const auto found = threadsNamed(name);
        return !found.empty() && holds(found[0]);
    };
    for (const char* name : {"actorrt-monitor", "actorrt-signals", "actorrt-io"})
        CHECK_EVENTUALLY(holdsFor(name));
    // This one ends soon after a lookup.
    CHECK_EVENTUALLY((loop.connect("localhost", listener.port()).abort(), holdsFor("actorrt-dns")));
    listener.close();
}

/// The first use comes from a thread with the main thread's mask, while that is in `wait`.
void checkWhileMainWaits(const Action& wait) {
    blockOnly(setOf({SIGUSR1}));
    std::thread user([expected = blocked(), main = pthread_self()] {
        const auto shown = [] { return readToEnd(fopen("/proc/self/status", "r")); };
        CHECK_EVENTUALLY(std::stoull(fieldOf(shown(), "SigBlk"), nullptr, 16) == 0);
        checkThatEachKindBlocks(expected);
        pthread_kill(main, SIGUSR1);
    });
    wait();
    user.join();
}

} // namespace

TEST(threads_that_run_the_hosts_code_block_what_the_main_thread_does) {
    blockOnly(setOf({SIGUSR1, SIGRTMAX}));
    checkThatEachKindBlocks(blocked());
}

TEST(a_pool_whose_first_thread_the_monitor_starts_has_the_latest_mask) {
    actorrt::delay(1ms).get();
    blockOnly(setOf({SIGTERM}));
    actorrt::ThreadPoolOptions options;
    options.minThreads = 0;
    actorrt::ThreadPool pool(options);
    CHECK_TEXT(pool.submitAfter(5ms, blocked).get(), blocked());
}

TEST(a_log_handlers_write_to_a_broken_pipe_raises_no_signal) {
    int ends[2], error = 0;
    CHECK_EQ(pipe(ends), 0);
    close(ends[0]);
    std::signal(SIGPIPE, SIG_DFL);
    actorrt::setLogHandler([&](actorrt::LogLevel, const std::string&) {
        error = write(ends[1], "x", 1) < 0 ? errno : 0;
    });
    actorrt::writeLog(actorrt::LogLevel::Warning, "nobody reads this");
    actorrt::setLogHandler(nullptr);
    CHECK_EQ(error, EPIPE);
}

TEST(they_do_so_whatever_the_first_caller_blocks) {
    blockOnly(setOf({SIGUSR1}));
    const std::string expected = blocked();
    for (const Action& change : {Action(blockEverything), Action([] { blockOnly(setOf({})); })}) {
        for (const bool mainComputes : {false, true}) {
            runInChild([&] {
                const Latch isDone;
                std::thread user([&] {
                    change();
                    checkThatEachKindBlocks(expected);
                    isDone.open();
                });
                mainComputes ? isDone.spin() : void();
                user.join();
            });
        }
    }
}

TEST(they_do_so_if_it_lets_in_only_faults_and_sigpipe) {
    check_skip_if(CHECK_IS_SANITIZED, "a sanitizer has that mask while it starts a thread");
    sigset_t set;
    sigfillset(&set);
    for (const int signal : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, SIGPIPE})
        sigdelset(&set, signal);
    blockOnly(set);
    std::thread([expected = blocked()] {
        blockOnly(setOf({}));
        checkThatEachKindBlocks(expected);
    }).join();
}

TEST(they_block_a_signal_that_the_main_thread_is_in_sigwait_for) {
    checkWhileMainWaits([] {
        const sigset_t awaited = setOf({SIGUSR1});
        int signal = 0;
        CHECK_EQ(sigwait(&awaited, &signal), 0);
    });
}

TEST(they_block_a_signal_that_the_main_thread_lets_in_only_while_it_polls) {
    std::signal(SIGUSR1, [](int) {});
    checkWhileMainWaits([] {
        const sigset_t none = setOf({});
        CHECK_EQ(ppoll(nullptr, 0, nullptr, &none), -1);
    });
}

TEST(a_signal_that_the_host_blocks_reaches_its_signalfd) {
    const sigset_t wanted = setOf({SIGTERM});
    blockOnly(wanted);
    const int descriptor = signalfd(-1, &wanted, 0);
    runOnEachKind([&] {
        signalfd_siginfo info{};
        CHECK_EQ(kill(getpid(), SIGTERM), 0);
        CHECK_EQ(read(descriptor, &info, sizeof info), sizeof info);
    });
    close(descriptor);
}

TEST(a_program_that_an_actor_or_a_task_starts_can_be_terminated) {
    blockOnly(setOf({}));
    shutdownOnSignals();
    runOnEachKind([] {
        char program[] = "sleep", seconds[] = "20";
        char* const arguments[] = {program, seconds, nullptr};
        pid_t child = 0;
        int status = 0;
        CHECK_EQ(posix_spawnp(&child, program, nullptr, nullptr, arguments, environ), 0);
        CHECK_EQ(kill(child, SIGTERM), 0);
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK(WIFSIGNALED(status));
    });
}

TEST(a_handler_that_runs_on_a_worker_does_not_end_its_wait) {
    check_skip_if(CHECK_IS_UNDER_TSAN, "ThreadSanitizer puts off a signal that comes in a wait");
    static std::atomic<int> handled{0};
    struct sigaction withoutRestart{};
    withoutRestart.sa_handler = [](int) { ++handled; };
    CHECK_EQ(sigaction(SIGUSR1, &withoutRestart, nullptr), 0);
    const Promise<void> go;
    std::atomic<pthread_t> worker{};
    const auto call = blockOn(spawn(), [&] {
        worker = pthread_self();
        go.future().get(patience);
    });
    for (int sent = 1; sent <= 20; ++sent) {
        CHECK_EQ(pthread_kill(worker, SIGUSR1), 0);
        CHECK_EVENTUALLY(handled == sent);
    }
    go.setValue();
    CHECK_OUTCOME(call, Status::Ok);
}

TEST(a_watcher_hears_a_signal_that_lands_on_a_worker) {
    const auto actor = spawn();
    const Tally heard;
    const auto watcher = EventLoop::of(actor).watchSignal(SIGHUP, [=](int) { heard.add(); });
    actor->call([] { raise(SIGHUP); });
    heard.waitFor(1);
}

TEST(the_librarys_own_threads_block_asynchronous_signals_and_not_faults) {
    checkOwnThreads([](const std::string& status) {
        const auto mask = std::stoull(fieldOf(status, "SigBlk"), nullptr, 16);
        const auto isBlocked = [=](int signal) { return (mask >> (signal - 1) & 1U) != 0; };
        const auto others = {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGALRM, SIGUSR1, SIGPIPE};
        const auto faults = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
        return std::all_of(others.begin(), others.end(), isBlocked) &&
               std::none_of(faults.begin(), faults.end(), isBlocked);
    });
}

TEST(every_thread_has_the_cpus_and_priority_of_the_process) {
    check_skip_if(!mayRaisePriority(), "it takes a privilege to raise a priority");
    std::thread([expected = scheduling()] {
        pinAndLowerThisThread();
        const std::string own = scheduling();
        checkOwnThreads([&](const std::string& status) {
            return scheduling(std::stoi(fieldOf(status, "Pid"))) == expected;
        });
        runOnEachKind([&] { CHECK_TEXT(scheduling(), expected); });
        CHECK_TEXT(scheduling(), own);
    }).join();
}

TEST(the_default_counts_are_not_those_of_a_pinned_caller) {
    unsetenv("ACTORRT_THREADS");
    const std::size_t cpus = ThreadPoolOptions().maxThreads - 1;
    check_skip_if(cpus == 1, "the process has only one CPU");
    std::thread([&] {
        pinAndLowerThisThread();
        CHECK_EQ(ThreadPoolOptions().maxThreads, cpus + 1);
        const Executor executor = workers(0);
        CHECK_EVENTUALLY(threadsNamed("test-").size() == cpus);
    }).join();
}

TEST(a_main_thread_that_pins_itself_later_does_not_pin_what_a_worker_starts) {
    const std::string expected = scheduling();
    const auto actor = spawn("", {workers(1)});
    outwaitTimers(1ms);
    pinAndLowerThisThread();
    actor->call([&] {
        ThreadPool pool;
        runIn(pool, [&] { CHECK_TEXT(scheduling(), expected); }).get(patience);
    });
}

TEST(a_start_hook_may_still_pin_its_thread) {
    std::thread([] {
        pinAndLowerThisThread();
        const Executor executor = Executor::scheduler({"own", 1, {}, pinAndLowerThisThread});
        spawn("", {executor})->call([] { CHECK_EQ(scheduling().rfind("1 CPUs", 0), 0); });
    }).join();
}

TEST(without_privileges_the_running_runtime_starts_the_threads_of_a_lowered_caller) {
    giveUpPrivileges();
    const Journal log = captureLog();
    spawn()->call(doNothing);
    std::thread([expected = scheduling()] {
        pinAndLowerThisThread();
        runOnEachKind([&] { CHECK_TEXT(scheduling(), expected); });
    }).join();
    CHECK_OK(shutdown(patience));
    CHECK_TEXT(log.text(), "");
}

TEST(without_privileges_a_lowered_first_caller_is_reported_once) {
    giveUpPrivileges();
    const Journal log = captureLog();
    std::thread([] {
        pinAndLowerThisThread();
        runOnEachKind(doNothing);
    }).join();
    log.waitFor("lower priority than the main thread");
    CHECK_OK(shutdown(patience));
    CHECK_EQ(occurrences(log, "lower priority"), 1);
}
