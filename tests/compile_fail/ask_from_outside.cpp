// error: protected
#include <actorrt/actorrt.hpp>

int answer(actorrt::Actor& actor) {
    return actor.ask([] { return 42; }).get();
}
