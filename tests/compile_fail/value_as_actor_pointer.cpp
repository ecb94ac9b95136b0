// error: actorrt: take an actor as a Retained or an ActorRef
#include <actorrt/actorrt.hpp>

actorrt::Actor* read(const actorrt::Value& value) {
    return value.as<actorrt::Actor*>();
}
