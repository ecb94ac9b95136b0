// error: actorrt: a subscriber takes the topic's arguments, by value or by const reference
#include <actorrt/actorrt.hpp>

void listen(const actorrt::Topic<int>& numbers, const actorrt::ActorRef& actor) {
    numbers.subscribe(actor, [](int& number) { ++number; });
}
