// What the C++ tests share.
//
// Copies of a Latch, a Tally or a Journal share one state. Capture them by value, and a message
// may outlive its case.
#pragma once

#include "check.h"

#include <actorrt/actorrt.hpp>

#include <dirent.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

using namespace std::chrono_literals;

/// Checks that a statement throws an actorrt::Error with that status.
#define CHECK_THROWS(expected, ...)                                                                \
    do {                                                                                           \
        actorrt_status thrown = ACTORRT_OK;                                                        \
        try {                                                                                      \
            __VA_ARGS__;                                                                           \
        } catch (const actorrt::Error& error) {                                                    \
            thrown = static_cast<actorrt_status>(error.status());                                  \
        }                                                                                          \
        check_status(__FILE__, __LINE__, #__VA_ARGS__, thrown,                                     \
                     static_cast<actorrt_status>(expected));                                       \
    } while (0)

inline constexpr std::chrono::nanoseconds patience{CHECK_PATIENCE};

class Tally {
public:
    void add(long amount = 1) const { *_count += amount; }
    operator long() const { return *_count; }
    void waitFor(long count) const { CHECK_EVENTUALLY(*_count >= count); }

private:
    std::shared_ptr<std::atomic<long>> _count = std::make_shared<std::atomic<long>>(0);
};

class Latch {
public:
    void open() const { _openings.add(); }
    bool isOpen() const { return _openings > 0; }
    /// Sleeps without the runtime's knowledge.
    void wait() const { _openings.waitFor(1); }

    /// Waits as a long computation would, keeping its core.
    void spin() const {
        for (const int64_t deadline = check_now() + CHECK_PATIENCE; !isOpen();)
            CHECK(check_now() < deadline);
    }

private:
    Tally _openings;
};

/// What happened, in order, from any thread.
class Journal {
public:
    void add(const std::string& entry) const {
        const std::lock_guard lock(_state->mutex);
        _state->text += (_state->text.empty() ? "" : ", ") + entry;
    }

    /// The entries, with commas between them.
    std::string text() const {
        const std::lock_guard lock(_state->mutex);
        return _state->text;
    }

    bool has(const std::string& part) const { return text().find(part) != std::string::npos; }
    void waitFor(const std::string& part) const { CHECK_EVENTUALLY(has(part)); }

    /// A message that adds `entry`.
    auto adding(std::string entry) const {
        return [journal = *this, entry = std::move(entry)] { journal.add(entry); };
    }

private:
    struct State {
        std::mutex mutex;
        std::string text;
    };
    std::shared_ptr<State> _state = std::make_shared<State>();
};

/// Pins the calling thread to the CPU that it is on.
inline void keepOneCpu() {
    const int cpu = sched_getcpu();
    CHECK_GE(cpu, 0);
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    CHECK_EQ(sched_setaffinity(0, sizeof only, &only), 0);
}

/// Sends the warnings and errors of the rest of the case to the result.
inline Journal captureLog() {
    const Journal log;
    actorrt::setLogHandler([log](actorrt::LogLevel level, const std::string& line) {
        if (level >= actorrt::LogLevel::Warning)
            log.add(line);
    });
    return log;
}

/// Something to put in a message or an actor, to see when that is destroyed.
using Token = std::shared_ptr<const int>;

inline Token makeToken() {
    return std::make_shared<const int>();
}

/// Whether every copy of `token` is gone.
inline bool isReturned(const Token& token) {
    return token.use_count() == 1;
}

inline void doNothing() {}

inline void mustNotRun() {
    FAIL("a call ran that must not");
}

/// An actor that a case can send anything to.
class OpenActor : public actorrt::Actor {
public:
    using Actor::Actor;
    using Actor::ask;
    using Actor::askUrgent;
    using Actor::enqueue;
    using Actor::enqueueAfter;
    using Actor::enqueueAsync;
    using Actor::enqueueEvery;
    using Actor::enqueueUrgent;
    using Actor::expose;
    using Actor::tryEnqueue;
    using Actor::tryEnqueueFor;

    /// Runs `action` as a message, and waits for it.
    void call(const std::function<void()>& action) {
        bool hasReturned = false;
        CHECK_OK(enqueue([&] {
            action();
            hasReturned = true;
        }));
        waitTillCaughtUp();
        CHECK(hasReturned);
    }

    /// Returns once the actor is in a message, which lasts until the result is opened.
    Latch hold() {
        const Latch entered, gate;
        CHECK_OK(enqueue([entered, gate] {
            entered.open();
            gate.wait();
        }));
        entered.wait();
        return gate;
    }
};

inline actorrt::Retained<OpenActor> spawn(const std::string& name = {},
                                          const actorrt::ActorOptions& options = {}) {
    return actorrt::makeRetained<OpenActor>(name, options);
}

inline actorrt::ActorOptions withCapacity(std::size_t capacity) {
    return {{}, capacity};
}

inline actorrt::Executor workers(std::size_t count) {
    return actorrt::Executor::scheduler({"test", count});
}

/// Returns when every timer that was set before, with a delay of up to `delay`, is due.
inline void outwaitTimers(std::chrono::nanoseconds delay) {
    const Latch fired;
    spawn()->enqueueAfter(delay, [fired] { fired.open(); });
    fired.wait();
}

/// Runs `call` on a thread of its own. Once constructed, that is blocked in the library.
class BlockedCall {
public:
    explicit BlockedCall(std::function<actorrt::Status()> call)
        : _thread([this, call = std::move(call)] {
              actorrt_thread_set_interrupt_poll(notePoll, &_wasPolled);
              _status = call();
              CHECK(_wasPolled);
          }) {
        CHECK_EVENTUALLY(_wasPolled);
    }

    actorrt::Status finish() {
        _thread.join();
        return _status;
    }

private:
    static bool notePoll(void* wasPolled) {
        *static_cast<std::atomic<bool>*>(wasPolled) = true;
        return false;
    }

    std::atomic<bool> _wasPolled{false};
    actorrt::Status _status{};
    std::thread _thread;
};

inline std::string readToEnd(FILE* file) {
    std::string text;
    for (int byte = 0; (byte = fgetc(file)) != EOF;)
        text += static_cast<char>(byte);
    fclose(file);
    return text;
}

/// The /proc status of each thread of this process whose name begins with `prefix`.
inline std::vector<std::string> threadsNamed(const std::string& prefix) {
    std::vector<std::string> statuses;
    DIR* tasks = opendir("/proc/self/task");
    CHECK(tasks);
    while (const dirent* task = readdir(tasks)) {
        const std::string id = task->d_name;
        FILE* file =
            id[0] == '.' ? nullptr : fopen(("/proc/self/task/" + id + "/status").c_str(), "r");
        std::string status = file ? readToEnd(file) : "";
        if (status.rfind("Name:\t" + prefix, 0) == 0)
            statuses.push_back(std::move(status));
    }
    closedir(tasks);
    return statuses;
}

inline std::string threadName() {
    char name[16];
    CHECK_EQ(pthread_getname_np(pthread_self(), name, sizeof name), 0);
    return name;
}

/// A leak check in a forked child would report all that only its parent's other threads knew of.
inline bool hasLostThreads = false;

// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer looks for this name.
extern "C" __attribute__((used)) inline int __lsan_is_turned_off() {
    return static_cast<int>(hasLostThreads);
}

/// Runs `body` in a forked process, which then calls exit(0). Returns what it wrote to stderr.
inline std::string runInChild(const std::function<void()>& body, int expectedExitCode = 0) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    const bool hasOtherThreads = threadsNamed("").size() > 1;
    const pid_t child = fork();
    CHECK_GE(child, 0);
    if (child == 0) {
        hasLostThreads |= hasOtherThreads;
        alarm(45); // later than a check gives up, and sooner than CTest does
        CHECK_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
        body();
        std::exit(0);
    }
    close(ends[1]);
    FILE* reader = fdopen(ends[0], "r");
    CHECK(reader);
    std::string written = readToEnd(reader);
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    if (!WIFEXITED(status) || WEXITSTATUS(status) != expectedExitCode)
        FAIL("the child ended with wait status %#x, and wrote:\n%s", status, written.c_str());
    return written;
}

/// The child could inherit a lock of the sanitizer's own allocator.
inline void skipIfBusyThreadsCannotFork() {
    check_skip_if(CHECK_IS_UNDER_TSAN, "ThreadSanitizer does not follow a fork of busy threads");
}
