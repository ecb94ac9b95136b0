// Every way of waiting and ending at once, on every kind of actor.
#include "support.hpp"

#include <actorrt/coroutine.hpp>

#include <array>
#include <random>

namespace {

using actorrt::Future;
using actorrt::Retained;

/// Each thread draws its own seeded sequence.
std::size_t below(std::size_t limit) {
    static std::atomic<unsigned> nextSeed{1};
    thread_local std::mt19937 random(nextSeed++);
    return random() % limit;
}

struct Crowd;

class Member : public OpenActor {
public:
    explicit Member(Crowd* crowd) : OpenActor("member", randomOptions()), _crowd(crowd) {}

    Future<void> work(int depth) { return ask(&Member::_work, depth); }

private:
    static actorrt::ActorOptions randomOptions() {
        return {below(8) == 0 ? actorrt::Executor::dedicated() : actorrt::Executor(), below(2) * 2,
                below(4) == 0 ? actorrt::OnError::Stop : actorrt::OnError::Resume, below(2) == 0};
    }

    Retained<Member> _anyone();

    Future<void> _work(int depth) {
        _checkTurn();
        const std::size_t action = depth == 0 ? 0 : below(9);
        try {
            if (action == 1)
                co_await _anyone()->work(depth - 1);
            else if (action == 2)
                co_await actorrt::delay(100us);
            else
                _actWithoutAwait(action, depth - 1);
        } catch (const actorrt::Error&) {
            // Deadlocks, timeouts and actors that have ended are all part of the load.
        }
        _checkTurn();
    }

    void _actWithoutAwait(std::size_t action, int depth) {
        switch (action) {
        case 3:
            return _anyone()->work(depth).get(20ms);
        case 4:
            return static_cast<void>(_anyone()->enqueue(&Member::_work, depth));
        case 5:
            return _anyone()->waitTillCaughtUp();
        case 6:
            return static_cast<void>(actorrt::receive(50us));
        case 7:
            return static_cast<void>(enqueueAfter(200us, &Member::_checkTurn));
        case 8:
            if (below(20) == 0)
                throw std::logic_error("a crash");
            return check_sleep(below(50) == 0 ? 2 * MILLISECOND : 0);
        default:
            return;
        }
    }

    void _checkTurn() {
        CHECK_EQ(_inside++, 0);
        CHECK(currentActor() == this && !_hasStopped);
        CHECK_GE(eventCount(), 1);
        --_inside;
    }

    void onStop() override {
        _checkTurn();
        _hasStopped = true;
    }

    Crowd* _crowd;
    std::atomic<int> _inside{0};
    bool _hasStopped = false;
};

struct Crowd {
    Retained<Member> pick() {
        const std::lock_guard lock(mutex);
        return members[below(members.size())];
    }

    Retained<Member> replaceOne(Retained<Member> newcomer) {
        const std::lock_guard lock(mutex);
        std::swap(newcomer, members[below(members.size())]);
        return newcomer;
    }

    std::mutex mutex;
    std::array<Retained<Member>, 12> members;
};

Retained<Member> Member::_anyone() {
    return _crowd->pick();
}

void disturb(Crowd& crowd) {
    const Retained<Member> member = crowd.pick();
    const std::size_t action = below(60);
    Future<void> done;
    if (action < 3) {
        const Retained<Member> leaver = crowd.replaceOne(actorrt::makeRetained<Member>(&crowd));
        if (action == 2 && leaver != member)
            actorrt::link(leaver, member);
        done = action == 1 ? actorrt::stop(leaver) : actorrt::kill(leaver);
    } else {
        done = member->work(3);
        if (action < 10)
            done.cancel();
    }
    CHECK(done.wait(patience));
}

void runWithWorkers(const char* count) {
    setenv("ACTORRT_THREADS", count, 1);
    actorrt::setLogHandler([](actorrt::LogLevel level, const std::string& line) {
        if (level == actorrt::LogLevel::Error)
            FAIL("%s", line.c_str());
    });
    Crowd crowd;
    for (auto& member : crowd.members)
        member = actorrt::makeRetained<Member>(&crowd);
    std::array<std::thread, 3> callers;
    for (auto& caller : callers) {
        caller = std::thread([&] {
            for (int i = 0; i < MANY(4000); ++i)
                disturb(crowd);
        });
    }
    for (auto& caller : callers)
        caller.join();
    CHECK_OK(actorrt::shutdown(patience));
}

} // namespace

TEST(every_call_and_every_stop_is_answered_on_one_worker) {
    runWithWorkers("1");
}

TEST(every_call_and_every_stop_is_answered_on_eight_workers) {
    runWithWorkers("8");
}
