// error: protected
#include <actorrt/actorrt.hpp>

void poke(actorrt::Actor& actor) {
    actor.enqueue([] {});
}
