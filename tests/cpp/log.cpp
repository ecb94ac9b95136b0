// The log.
#include "support.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <csignal>
#include <stdexcept>

using namespace actorrt;

namespace {

void warn(const char* line) {
    CHECK_OK(actorrt_log_write(ACTORRT_LOG_WARNING, line));
}

void writeAtEveryLevel() {
    CHECK_OK(actorrt_log_write(ACTORRT_LOG_DEBUG, "debug"));
    CHECK_OK(actorrt_log_write(ACTORRT_LOG_INFO, "info"));
    CHECK_OK(actorrt_log_write(ACTORRT_LOG_WARNING, "warning"));
    CHECK_OK(actorrt_log_write(ACTORRT_LOG_ERROR, "error"));
}

/// Runs `body` in a process whose stderr is a pipe that nobody reads. When that is full, one
/// SIGTERM must end the process.
void checkTerminatedWhileBlocked(void (*body)()) {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    const int capacity = fcntl(ends[0], F_SETPIPE_SZ, 1);
    const pid_t child = fork();
    CHECK_GE(child, 0);
    if (child == 0) {
        close(ends[0]);
        CHECK_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
        body();
        _exit(0);
    }
    int unread = 0, status = 0;
    CHECK_EVENTUALLY(ioctl(ends[0], FIONREAD, &unread) == 0 && unread == capacity);
    CHECK_EQ(kill(child, SIGTERM), 0);
    CHECK_EVENTUALLY(waitpid(child, &status, WNOHANG) == child);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    close(ends[0]);
    close(ends[1]);
}

void overfillTheLog() {
    warn(std::string(1 << 17, 'x').c_str());
}

void recordALongTrace() {
    startTrace("/dev/stderr");
    const auto actor = spawn(std::string(200, 'x'));
    for (int i = 0; i < 500; ++i)
        actor->enqueue(doNothing);
    actor->waitTillCaughtUp();
}

void shutDownBrieflyOnSignals() {
    setExitGrace(50ms);
    shutdownOnSignals();
}

} // namespace

TEST(by_default_warnings_and_errors_go_to_stderr) {
    CHECK_TEXT(runInChild(writeAtEveryLevel), "actorrt: warning\nactorrt: error\n");
}

TEST(a_handler_gets_every_level_and_stderr_gets_nothing) {
    const auto logToHandler = [] {
        const Journal lines;
        setLogHandler([lines](LogLevel level, const std::string& line) {
            lines.add(std::to_string(static_cast<int>(level)) + " " + line);
        });
        writeAtEveryLevel();
        CHECK_TEXT(lines.text(), "0 debug, 1 info, 2 warning, 3 error");
    };
    CHECK_TEXT(runInChild(logToHandler), "");
}

TEST(an_empty_handler_restores_the_default) {
    const auto setAndClear = [] {
        const Token token = makeToken();
        setLogHandler([token](LogLevel /*level*/, const std::string& /*line*/) { mustNotRun(); });
        setLogHandler(nullptr);
        CHECK(isReturned(token));
        warn("back");
    };
    CHECK_TEXT(runInChild(setAndClear), "actorrt: back\n");
}

TEST(control_characters_are_escaped_and_bad_bytes_replaced) {
    const Journal log = captureLog();
    warn("a\nb\r\t\x1b[31m\x7f\xc2\x9b \xff é");
    CHECK_TEXT(log.text(), R"(a\nb\r\t\u{1b}[31m\u{7f}\u{9b} )"
                           "\xef\xbf\xbd é");
}

TEST(a_name_or_an_exception_cannot_forge_a_line) {
    const Journal log = captureLog();
    const auto actor = spawn("name\nforged");
    actor->enqueue([] { throw std::runtime_error("what\nforged\xff"); });
    actor->waitTillCaughtUp();
    CHECK_CONTAINS(log.text(), R"(name\nforged)");
    CHECK_CONTAINS(log.text(), R"(what\nforged)");
    CHECK(!log.has("\n"));
}

TEST(a_handler_may_replace_itself_and_lives_until_it_returns) {
    const Token token = makeToken();
    setLogHandler([&token, copy = token](LogLevel /*level*/, const std::string& /*line*/) {
        setLogHandler(nullptr);
        CHECK(!isReturned(token));
    });
    warn("line");
    CHECK(isReturned(token));
}

TEST(what_a_handler_logs_or_throws_goes_to_stderr) {
    const std::string written = runInChild([] {
        setLogHandler([](LogLevel /*level*/, const std::string& line) {
            CHECK_TEXT(line, "outer");
            warn("inner");
            throw std::runtime_error("thrown");
        });
        warn("outer");
    });
    CHECK_CONTAINS(written, "inner");
    CHECK_CONTAINS(written, "thrown");
}

TEST(no_line_is_lost_while_the_handler_changes) {
    constexpr int lines = 20000;
    const Tally received;
    const auto count = [received](LogLevel /*level*/, const std::string& /*line*/) {
        received.add();
    };
    setLogHandler(count);
    std::thread writer([] {
        for (int i = 0; i < lines; ++i)
            warn("line");
    });
    for (int i = 0; i < lines; ++i)
        setLogHandler(count);
    writer.join();
    CHECK_EQ(received, lines);
}

TEST(a_broken_stderr_raises_no_sigpipe) {
    runInChild([] {
        int ends[2];
        CHECK_EQ(pipe(ends), 0);
        close(ends[0]);
        CHECK_EQ(dup2(ends[1], STDERR_FILENO), STDERR_FILENO);
        std::signal(SIGPIPE, SIG_DFL);
        warn("nobody reads this");
    });
}

TEST(a_sigpipe_that_the_host_has_pending_stays) {
    runInChild([] {
        sigset_t set;
        sigemptyset(&set);
        sigaddset(&set, SIGPIPE);
        CHECK_EQ(pthread_sigmask(SIG_BLOCK, &set, nullptr), 0);
        raise(SIGPIPE);
        warn("line");
        CHECK(sigpending(&set) == 0 && sigismember(&set, SIGPIPE) == 1);
    });
}

TEST(a_process_whose_write_of_a_line_or_a_trace_is_blocked_can_be_terminated) {
    checkTerminatedWhileBlocked(overfillTheLog);
    checkTerminatedWhileBlocked([] {
        recordALongTrace();
        stopTrace();
    });
}

TEST(a_shutdown_on_a_signal_does_not_wait_for_ever_to_write_either) {
    checkTerminatedWhileBlocked([] {
        shutDownBrieflyOnSignals();
        const auto actor = spawn();
        actor->enqueueAfter(1h, mustNotRun); // the shutdown logs that it drops this
        overfillTheLog();
    });
    checkTerminatedWhileBlocked([] {
        shutDownBrieflyOnSignals();
        recordALongTrace();
        overfillTheLog();
    });
}
