// error: actorrt: an argument does not convert to a Value
#include <actorrt/actorrt.hpp>

void share(const actorrt::ActorRef& actor, int* pointer) {
    actor.tell("take", pointer);
}
