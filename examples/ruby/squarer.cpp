// The C++ side of foreman.rb. Loading this module registers its actor.
#include <actorrt/actorrt.hpp>

#include <cstdint>

class Squarer : public actorrt::Actor {
public:
    Squarer() : Actor("squarer") { expose("work", &Squarer::_work); }

private:
    int _work(actorrt::Space jobs, actorrt::ActorRef foreman) {
        int count = 0;
        for (; const auto job = jobs.getp("job", actorrt::formal<std::int64_t>); ++count) {
            const auto number = (*job)[1].as<std::int64_t>();
            jobs.put("square", number, number * number);
            foreman.tell("collect", number);
        }
        return count;
    }
};

__attribute__((constructor)) static void registerSquarer() {
    actorrt::registerActor("squarer", actorrt::makeRetained<Squarer>());
}
