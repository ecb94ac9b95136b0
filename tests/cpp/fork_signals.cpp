// Signals in the child of a fork, which may come before the library's fork hooks have run.
#include "support.hpp"

#include <csignal>

using namespace actorrt;

namespace {

bool isChildSignalled = false;

[[maybe_unused]] void hookChildren() {
    pthread_atfork(nullptr, nullptr, [] {
        if (isChildSignalled)
            raise(SIGTERM);
    });
}

#if !CHECK_IS_UNDER_TSAN
/// Before the library is loaded, since the hooks of a child run oldest first.
[[gnu::used, gnu::section(".preinit_array")]] void (*hookChildrenFirst)() = hookChildren;
#endif

void signalEachChildAtOnce() {
    check_skip_if(CHECK_IS_UNDER_TSAN, "ThreadSanitizer puts off a signal that comes in a fork");
    isChildSignalled = true;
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

TEST(a_watcher_does_not_give_a_child_the_handler_for_the_parents_shutdown) {
    shutdownOnSignals();
    const auto actor = spawn();
    const auto watcher = EventLoop::of(actor).watchSignal(SIGTERM, [](int) { mustNotRun(); });
    runInChild([] { CHECK(std::signal(SIGTERM, SIG_DFL) == SIG_DFL); });
}
