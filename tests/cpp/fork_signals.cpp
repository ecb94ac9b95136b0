// Signals that come in the midst of a fork, or of work that holds forks off.
#include "support.hpp"

#include <fcntl.h>
#include <sys/syscall.h>

#include <csignal>

using namespace actorrt;

namespace {

enum Moment { Never, InSocket, BeforeFork, InParent, InChild };

Moment signalledAt = Never;

template <Moment Now>
void signalOnce() {
    if (signalledAt == Now) {
        signalledAt = Never;
        raise(SIGTERM);
    }
}

[[maybe_unused]] void hookForks() {
    pthread_atfork(signalOnce<BeforeFork>, signalOnce<InParent>, signalOnce<InChild>);
}

#if !CHECK_IS_UNDER_TSAN
/// Before the library is loaded, since the oldest handlers run nearest to the fork.
[[gnu::used, gnu::section(".preinit_array")]] void (*hookForksFirst)() = hookForks;
#endif

void signalAt(Moment moment) {
    check_skip_if(CHECK_IS_UNDER_TSAN, "ThreadSanitizer puts off a signal that comes in a fork");
    signalledAt = moment;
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

int adopted = -1;

void checkThatAChildLacksTheDescriptor() {
    const pid_t child = fork();
    if (child == 0)
        _exit(fcntl(adopted, F_GETFD) == -1 ? 0 : 1);
    int status = 0;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

Stream adoptAPipeAndForkOnTheSignal() {
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    std::signal(SIGTERM, [](int) { checkThatAChildLacksTheDescriptor(); });
    return EventLoop::current().adopt(adopted = ends[1]);
}

} // namespace

/// Takes the place of the system's, for the library too.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int socket(int domain, int type, int protocol) noexcept {
    signalOnce<InSocket>();
    return static_cast<int>(syscall(SYS_socket, domain, type, protocol));
}

TEST(it_is_not_taken_for_the_parents_shutdown) {
    signalAt(InChild);
    shutdownOnSignals();
    checkThatAChildDies();
    CHECK(!actorrt_is_terminating());
}

TEST(it_is_not_taken_by_the_parents_watcher) {
    signalAt(InChild);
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

TEST(its_handler_may_fork_too) {
    signalAt(Never);
    // Often enough that the child's alarm ends a fork that waits for itself.
    runInChild([] {
        const Stream stream = adoptAPipeAndForkOnTheSignal();
        for (int i = 0; i < 10; ++i) {
            for (const Moment moment : {BeforeFork, InParent, InChild}) {
                signalAt(moment);
                checkThatAChildLacksTheDescriptor();
            }
        }
    });
}

TEST(its_handler_may_fork_while_a_socket_is_being_opened) {
    const Stream stream = adoptAPipeAndForkOnTheSignal();
    signalAt(InSocket);
    EventLoop::current().bindUdp("127.0.0.1", 0, doNothing).close();
    CHECK(signalledAt == Never);
}
