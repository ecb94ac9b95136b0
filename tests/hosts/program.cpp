// A program that has no RTTI, and has other libraries' macros in force. test_hosts.py builds it.
#include "macros.h"

#include <actorrt/compat/kthreadpool.hpp>
#include <actorrt/compat/litecore.hpp>
#include <actorrt/compat/qb.hpp>
#include <actorrt/coroutine.hpp>

#include "library.hpp"

#include <cassert>

#if !defined(forever) || !defined(Status) || !defined(Bool) || !defined(Always) ||                 \
    !defined(Data) || !defined(index) || !defined(min) || !defined(max)
#error "a macro is no longer in force"
#endif

using namespace actorrt;

static_assert(Duration::infinite().nanoseconds() == ACTORRT_FOREVER);
static_assert(static_cast<int>(Value::Kind::Boolean) == ACTORRT_VALUE_BOOL);
static_assert(static_cast<int>(Restart::Permanent) == ACTORRT_RESTART_ALWAYS);

namespace {

struct Job {
    long id;
};

struct Named {
    virtual ~Named() = default;
    int number() const { return _number; }
    int _number = 5;
};

struct Worker : Named, litecore::actor::Actor {
    using actorrt::Actor::ask;
    bool isCurrent() { return currentActor() == this; }
};

struct Stranger : Actor {
    void greet() {}
};

template <class F>
bool refuses(const std::string& cause, F action) {
    try {
        action();
    } catch (const Error& error) {
        return error.status() == CallStatus::InvalidArgument &&
               std::string(error.what()).find(cause) != std::string::npos;
    }
    return false;
}

void checkCasts() {
    const auto worker = makeRetained<Worker>();
    assert(worker->ask(&Worker::isCurrent).get());
    assert(worker->ask(&Named::number).get() == 5);
    assert(refuses("::Worker", [&] { worker->ask(&Stranger::greet).get(); }));
    assert(ActorRef(worker).as<Worker>() == worker);
    assert(refuses("::Stranger", [&] { ActorRef(worker).as<Stranger>(); }));

    const Retained<Worker> byNew = new Worker;
    assert(byNew->ask(&Worker::isCurrent).get());
    assert(refuses("makeRetained", [&] { ActorRef(byNew).as<Stranger>(); }));
}

} // namespace

struct Hidden {
    std::string text;
};

static auto local() {
    struct Local {};
    return Local{};
}

int main() {
    checkCasts();

    const Retained<Exported> byNew = new Exported;
    assert(byNew->loaded.get());
    assert(makeRetained<Exported>()->loaded.get());

    const SequentialSpace space;
    putAll(space);
    assert(space.get("Shared", formal<Shared>)[1].asOpaque<const Shared>().number == 7);
    assert(space.queryp("vector", formal<std::vector<Shared>>));
    assert(!space.queryp("Job", formal<Job>));
    assert(!space.queryp("jobs", formal<std::vector<Job>>));
    assert(!space.queryp("Hidden", formal<Hidden>));
    const auto ours = local();
    assert(!space.queryp("Local", formal<decltype(ours)>));
    assert(refuses("Job", [&] { space.query("Job", anyField)[1].asOpaque<Job>(); }));
    assert(Value::opaque(Job{3}).asOpaque<Job>().id == 3);
}
