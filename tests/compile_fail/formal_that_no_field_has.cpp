// error: actorrt: this formal could never match
#include <actorrt/actorrt.hpp>

class Worker : public actorrt::Actor {};

// A field holds a reference to an actor, which is a formal<ActorRef>.
actorrt::Tuple hire(const actorrt::Space& space) {
    return space.get(actorrt::formal<Worker>);
}
