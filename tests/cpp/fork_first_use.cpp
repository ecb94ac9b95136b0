// The library's very first use comes while another thread forks. The usual `main` would use it
// sooner.
#include <actorrt/actorrt.hpp>

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <thread>

namespace {

struct Worker : actorrt::Actor {
    int answer() {
        return ask([] { return 42; }).get();
    }
};

std::promise<void> forkHasBegun, actorHasRun;

void waitForTheActor() {
    forkHasBegun.set_value();
    actorHasRun.get_future().wait();
}

} // namespace

int main() {
    pthread_atfork(waitForTheActor, nullptr, nullptr);
    std::thread firstUser([] {
        forkHasBegun.get_future().wait();
        actorrt::makeRetained<Worker>()->answer();
        actorHasRun.set_value();
    });
    const pid_t child = fork();
    if (child == 0) {
        alarm(30);
        _exit(actorrt::makeRetained<Worker>()->answer());
    }
    firstUser.join();
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 42
               ? 0
               : 1;
}
