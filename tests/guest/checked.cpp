// Programs for a sanitizer or valgrind to judge: correct ones, and ones with one bug each.
#include "every_part.hpp"

using namespace actorrt;

namespace {

/// Orders two threads in time, in a way that gives a race detector no edge.
class Cue {
public:
    void give() { _isGiven.store(true, std::memory_order_relaxed); }
    void await() const { CHECK_EVENTUALLY(_isGiven.load(std::memory_order_relaxed)); }

private:
    std::atomic<bool> _isGiven{false};
};

/// A whole word, since ThreadSanitizer remembers only a few accesses to each.
[[gnu::used, maybe_unused]] std::int64_t shared;

/// Has two actors write `shared`, one after the other but with nothing to order them. Each keeps
/// its thread until both have, so they are on different ones.
template <class Send>
void race(Send send) {
    static Cue hasBegun, hasWritten, isOver;
    const auto first = spawn(), second = spawn(), bystander = spawn();
    send(first, [bystander] {
        hasBegun.await();
        ++shared;
        bystander->enqueue(doNothing);
        spawn()->enqueueAfter(1us, doNothing);
        hasWritten.give();
        isOver.await();
    });
    send(second, [=] {
        hasBegun.give();
        hasWritten.await();
        // These two outlive the write. A destructor comes after its actor's messages, and so after
        // whatever their worker ran before, which may be a message from the first writer.
        const auto told = spawn(), timed = spawn();
        told->enqueue(doNothing);
        timed->enqueueAfter(1us, doNothing);
        static_cast<void>(spawn());
        ++shared;
        isOver.give();
    });
    isOver.await();
    CHECK_OK(shutdown(patience));
}

} // namespace

TEST(correct_with_every_part) {
    std::thread other(useEveryPart);
    useEveryPart();
    other.join();
    CHECK_OK(shutdown(patience));
}

TEST(correct_with_plain_data_passed_every_way) {
    constexpr int rounds = 200;
    const auto executor = workers(4);
    ThreadPool pool;
    const SequentialSpace space;
    std::vector<Retained<OpenActor>> actors;
    std::vector<int> states(4);
    for (const bool isReentrant : {false, true, false, true})
        actors.push_back(spawn({}, {executor, 4, OnError::Resume, isReentrant}));

    for (int round = 0; round < rounds; ++round) {
        std::string text = "main";
        const Promise<void> done;
        for (std::size_t i = 0; i < actors.size(); ++i) {
            actors[i]->enqueue([&state = states[i]] {
                ++state;
                delay(1us).get();
                ++state;
            });
        }
        actors[0]->enqueueAfter(1us, [&, done] {
            text += ", timer";
            actors[1]->ask([&] { text += ", call"; }).get();
            pool.submit([&] { text += ", task"; }).get();
            actors[2]->enqueue([&, done] {
                space.get("turn");
                text += ", tuple";
                done.setValue();
            });
            text += ", put";
            space.put("turn");
        });
        done.future().get();
        CHECK_TEXT(text, "main, timer, call, task, put, tuple");
    }
    actors[0]->waitTillCaughtUp();
    CHECK_EVENTUALLY(actors[1]->eventCount() == 0);
    stop(actors[2]).get();
    CHECK_EQ(states[0] + states[1] + states[2], 6 * rounds);
    CHECK_OK(shutdown(patience));
}

TEST(correct_with_exceptions_passed_between_threads) {
    const auto actor = spawn({}, {workers(2)});
    ThreadPool pool;
    const auto fail = [] { throw std::runtime_error(std::string(100, 'x')); };
    for (int round = 0; round < 200; ++round) {
        for (const auto& future : {actor->ask(fail), pool.submit(fail), delay(0s).then(fail)}) {
            try {
                future.get();
                FAIL("it did not throw");
            } catch (const std::runtime_error& error) {
                CHECK_EQ(strlen(error.what()), 100);
            }
        }
    }
}

// Clang 14 forgets to destroy what `= {}` passes by value in a template.
TEST(correct_with_handles_that_are_cleared_in_a_template) {
    const auto clear = [](auto holder) { holder = {}; };
    clear(spawn());
    clear(workers(1));
    clear(Value("text"));
}

TEST(correct_with_no_shutdown) {
    useEveryPart();
}

TEST(race_between_messages) {
    race([](const auto& actor, auto call) { actor->enqueue(call); });
}

TEST(race_between_timers) {
    race([](const auto& actor, auto call) { actor->enqueueAfter(1ms, call); });
}

TEST(race_between_delays) {
    race([](const auto& actor, auto call) { actor->enqueue([=] { delay(1ms).then(call); }); });
}

TEST(race_with_a_sender_that_goes_on) {
    static Cue hasWritten;
    const auto actor = spawn();
    actor->enqueue([] {
        hasWritten.await();
        ++shared;
    });
    ++shared;
    hasWritten.give();
    actor->waitTillCaughtUp();
}

TEST(use_of_a_message_after_it_has_run) {
    static const volatile int* kept;
    const auto actor = spawn();
    actor->enqueue([](const int& argument) { kept = &argument; }, 7);
    actor->waitTillCaughtUp();
    shared = *kept;
    CHECK_OK(shutdown(patience));
}

// The scheduler's queues may still point to the last few.
TEST(leak_of_actors) {
    check_allow_leaks();
    for (int i = 0; i < 200; ++i)
        static_cast<void>(spawn().detach());
    CHECK_OK(shutdown(patience));
}
