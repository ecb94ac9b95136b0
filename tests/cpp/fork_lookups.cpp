// A fork while names are being looked up. The system's resolver has locks that a child would
// inherit.
#include "loop_support.hpp"

#include <netdb.h>

namespace {

std::atomic<int> begun{0}, inProgress{0};
std::atomic<bool> isStuck{false};

void lookUpAName() {
    bool isOver = false;
    loop().connect("somewhere.invalid", 1).onDisconnected([&](const Disconnect& /*end*/) {
        isOver = true;
    });
    runUntil([&] { return isOver; });
}

} // namespace

/// Takes the place of the system's, for the library too.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* /*host*/, const char* /*service*/, const addrinfo* /*hints*/,
                           addrinfo** /*found*/) {
    ++inProgress;
    ++begun;
    do
        std::this_thread::sleep_for(2ms);
    while (isStuck);
    --inProgress;
    return EAI_NONAME;
}

TEST(a_child_inherits_no_lookup_in_progress) {
    skipIfBusyThreadsCannotFork();
    std::atomic<bool> isDone{false};
    std::vector<std::thread> clients(4);
    for (std::thread& client : clients) {
        client = std::thread([&] {
            while (!isDone)
                lookUpAName();
        });
    }
    for (int i = 0; i < 20; ++i) {
        const int before = begun;
        CHECK_EVENTUALLY(begun > before);
        const pid_t child = fork();
        if (child == 0)
            _exit(inProgress);
        int status = 0;
        CHECK_EQ(waitpid(child, &status, 0), child);
        CHECK_EQ(status, 0);
    }
    isDone = true;
    for (std::thread& client : clients)
        client.join();
}

TEST(a_lookup_that_gets_no_answer_stops_neither_a_fork_nor_the_childs_lookups) {
    skipIfBusyThreadsCannotFork();
    isStuck = true;
    std::thread client(lookUpAName);
    CHECK_EVENTUALLY(begun == 1);
    runInChild([] {
        isStuck = false;
        // Often enough that the child's alarm ends lookups that wait for the parent's fork.
        for (int i = 0; i < 20; ++i)
            lookUpAName();
        CHECK_EQ(begun.load(), 21);
    });
    isStuck = false;
    client.join();
}
