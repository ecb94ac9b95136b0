// A shared library with types of its own that are named as the program's are.
#include "library.hpp"

namespace {
struct Job {
    long id;
};
} // namespace

struct Hidden {
    char letter;
};

static actorrt::Value local() {
    struct Local {};
    return actorrt::Value::opaque(Local{});
}

Exported::Exported() : loaded(actorrt::delay({}).then([this] { return currentActor() == this; })) {}

Exported::~Exported() = default;

void putAll(const actorrt::Space& space) {
    using actorrt::Value;
    space.put("Shared", Value::opaque(Shared{7}));
    space.put("vector", Value::opaque(std::vector<Shared>(2)));
    space.put("Job", Value::opaque(Job{}));
    space.put("jobs", Value::opaque(std::vector<Job>(2)));
    space.put("Hidden", Value::opaque(Hidden{}));
    space.put("Local", local());
}
