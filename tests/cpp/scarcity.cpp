// Threads, descriptors and memory that cannot be had, and sizes that are absurd.
#include "every_part.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

using namespace actorrt;

namespace {

constexpr long plenty = 1'000'000;
std::atomic<long> threadsLeft{plenty};

void setLimit(int resource, rlim_t value) {
    rlimit limit{};
    CHECK_EQ(getrlimit(resource, &limit), 0);
    limit.rlim_cur = std::min(value, limit.rlim_max);
    CHECK_EQ(setrlimit(resource, &limit), 0);
}

void leaveThreads(long count) {
    threadsLeft = count;
}

void leaveDescriptors(long count) {
    const int lowestFree = dup(STDERR_FILENO);
    close(lowestFree);
    setLimit(RLIMIT_NOFILE, count == plenty ? RLIM_INFINITY : lowestFree + count);
}

/// Uses each part in a fresh runtime, with 0, 1, 2... of a resource left, until that is enough. A
/// part may wait for the shortage to pass, as work that was accepted does, or else it must say so.
/// Returns the parts that said so with none left.
std::string starveEachPart(void (*leave)(long)) {
    constexpr long most = 9;
    const Journal refused;
    for (const auto& part : parts::all) {
        for (long left = 0; left <= most; ++left) {
            const std::string outcome = runInChild([&] {
                fprintf(stderr, "%s, with %ld left: ", part.name, left);
                setenv("ACTORRT_THREADS", "2", 1);
                const Journal log = captureLog();
                const Latch isDone;
                std::thread relief([&] {
                    for (int waited = 0; waited < 100 && !isDone.isOpen(); ++waited)
                        check_sleep(MILLISECOND);
                    leave(plenty);
                });
                leave(left);
                const bool worked = parts::attempt(part, Status::Exhausted);
                isDone.open();
                relief.join();
                leave(plenty);
                useEveryPart();
                CHECK_OK(shutdown(patience));
                CHECK_EQ(actorrt_live_handles(), 0);
                fputs(worked ? "worked" : "refused", stderr);
            });
            if (left == 0 && outcome.find(": refused") != std::string::npos)
                refused.add(part.name);
        }
    }
    return refused.text();
}

/// From now on the process can grow by only so much.
void leaveMemory(rlim_t bytes) {
    FILE* file = fopen("/proc/self/statm", "r");
    CHECK(file);
    setLimit(RLIMIT_AS, std::stoul(readToEnd(file)) * getpagesize() + bytes);
}

} // namespace

// It takes the place of the system's, for the library too.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*body)(void*), void* data) noexcept {
    static const auto create =
        reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
    return threadsLeft-- > 0 ? create(thread, attributes, body, data) : EAGAIN;
}

TEST(a_lack_of_threads_is_exhausted_and_leaves_every_part_usable) {
    CHECK_TEXT(starveEachPart(leaveThreads),
               "call, dedicated thread, timer, batcher, supervisor, pool, space, thread's loop, "
               "actor's loop, simulation");
}

TEST(a_lack_of_descriptors_is_exhausted_and_leaves_every_part_usable) {
    CHECK_TEXT(starveEachPart(leaveDescriptors), "thread's loop, actor's loop");
}

TEST(work_that_was_accepted_runs_once_there_is_a_thread_again) {
    const Journal journal;
    const auto executor = workers(1);
    const auto blocker = spawn({}, {executor}), other = spawn({}, {executor});
    blocker->call(doNothing);
    leaveThreads(0);
    const Latch gate = blocker->hold();
    other->enqueue(journal.adding("ran"));
    CHECK_EVENTUALLY(threadsLeft < -1);
    CHECK_TEXT(journal.text(), "");
    leaveThreads(plenty);
    journal.waitFor("ran");
    gate.open();
}

TEST(a_lack_of_memory_for_the_hosts_data_is_exhausted) {
    check_skip_if(CHECK_IS_SANITIZED, "a sanitizer ends the process when memory runs out");
    constexpr std::size_t large = std::size_t{512} << 20;
    const auto* zeros = static_cast<const char*>(
        mmap(nullptr, large, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    CHECK(zeros != MAP_FAILED);
    useEveryPart();
    const auto actor = spawn();
    const SequentialSpace space;
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    StreamOptions roomy;
    roomy.maxOutput = 2 * large;
    const Stream stream = EventLoop::current().adopt(ends[1], roomy);
    leaveMemory(large / 2);

    actorrt_value* value = nullptr;
    const auto* bytes = reinterpret_cast<const uint8_t*>(zeros);
    const auto* nils = reinterpret_cast<actorrt_value* const*>(zeros);
    const std::size_t count = large / sizeof(void*);
    CHECK_STATUS(actorrt_value_create_bytes(bytes, large, &value), ACTORRT_EXHAUSTED);
    CHECK_STATUS(actorrt_value_create_string(zeros, large, &value), ACTORRT_EXHAUSTED);
    CHECK_STATUS(actorrt_value_create_list(nils, count, &value), ACTORRT_EXHAUSTED);
    CHECK_STATUS(actorrt_value_create_map(nils, count / 2, &value), ACTORRT_EXHAUSTED);
    CHECK_STATUS(space.put(std::string_view(zeros, large)), Status::Exhausted);
    CHECK_STATUS(stream.write({zeros, large}), Status::Exhausted);
    CHECK_EQ(stream.unsent(), 0);

    const actorrt_message_type type{large, 1, [](void*, void*) {}, nullptr};
    actorrt_message* message = nullptr;
    void* data = nullptr;
    CHECK_STATUS(actorrt_actor_reserve(actor->actorHandle(), ACTORRT_DELIVER_TRY, &type, nullptr,
                                       &message, &data),
                 ACTORRT_EXHAUSTED);
    CHECK_CONTAINS(lastError(), "no memory for a message of 536870912 bytes");

    setLimit(RLIMIT_AS, RLIM_INFINITY);
    CHECK_OK(stream.write("7"));
    char first = 0;
    CHECK(read(ends[0], &first, 1) == 1 && first == '7');
    useEveryPart();
}

TEST(the_largest_capacity_is_as_good_as_no_bound) {
    const auto actor = spawn({}, withCapacity(SIZE_MAX));
    const Latch processed;
    Batcher<int> batcher(actor, [=] { processed.open(); }, 0s, SIZE_MAX, SIZE_MAX);
    CHECK_OK(batcher.push(1));
    processed.wait();
    CHECK_EQ(batcher.pop().size(), 1);
    actor->call(doNothing);

    const QueueSpace space(SIZE_MAX);
    CHECK(space.put(1) == Status::Ok && space.getp(1));

    ThreadPoolOptions options;
    options.queueSize = options.delayQueueSize = SIZE_MAX;
    options.keepAlive = options.scaleOut = Duration::forever();
    ThreadPool pool(options);
    whenAll(pool.submit(doNothing), pool.submitAfter(1us, doNothing)).get(patience);

    SupervisorOptions policy;
    policy.maxRestarts = SIZE_MAX;
    policy.period = policy.maxBackoff = policy.stopTimeout = Duration::forever();
    const Supervisor supervisor(policy);
    const ActorRef child = supervisor.supervise([] { return spawn(); });
    kill(child).get(patience);
    child.as<OpenActor>(patience)->call(doNothing);
}

TEST(an_absurd_count_is_refused_before_any_of_it_is_made) {
    CHECK_THROWS(Status::InvalidArgument, Executor::scheduler({"many", SIZE_MAX}));
    CHECK_THROWS(Status::InvalidArgument, Executor::scheduler({"many", 1, SIZE_MAX}));
    ThreadPoolOptions options;
    options.maxThreads = SIZE_MAX;
    CHECK_THROWS(Status::InvalidArgument, ThreadPool{options});
    CHECK_THROWS(Status::InvalidArgument, startTrace("/dev/null", SIZE_MAX));
    for (const auto size : {&StreamOptions::maxFrame, &StreamOptions::maxOutput}) {
        StreamOptions limits;
        limits.*size = SIZE_MAX;
        CHECK_THROWS(Status::InvalidArgument, EventLoop::current().connect("127.0.0.1", 1, limits));
    }
    CHECK_EQ(threadsNamed("actorrt").size() + threadsNamed("many").size(), 0);
    useEveryPart();
}
