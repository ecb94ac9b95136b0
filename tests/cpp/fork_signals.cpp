// A signal that reaches the child of a fork before the library's fork hooks have run.
#include "support.hpp"

#include <csignal>

using namespace actorrt;

namespace {

/// Call before the library is used, since the hooks of a child run oldest first.
void signalEachChildAtOnce() {
    check_skip_if(CHECK_IS_UNDER_TSAN, "ThreadSanitizer puts off a signal that comes in a fork");
    CHECK_EQ(pthread_atfork(nullptr, nullptr, [] { raise(SIGTERM); }), 0);
}

void checkThatAChildDies() {
    const pid_t child = fork();
    if (child == 0)
        _exit(0);
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK(WIFSIGNALED(status));
    CHECK_EQ(WTERMSIG(status), SIGTERM);
}

} // namespace

TEST(it_is_not_taken_for_the_parents_shutdown) {
    signalEachChildAtOnce();
    shutdownOnSignals();
    checkThatAChildDies();
    CHECK(!actorrt_is_terminating());
}

TEST(it_is_not_taken_by_the_parents_watcher) {
    signalEachChildAtOnce();
    shutdownOnSignals();
    const auto actor = spawn();
    const auto watcher = EventLoop::of(actor).watchSignal(SIGTERM, [](int) { mustNotRun(); });
    checkThatAChildDies();
}
