// error: actorrt: expose needs a method, or a lambda whose parameters are not auto
#include <actorrt/actorrt.hpp>

struct Mirror : actorrt::Actor {
    Mirror() {
        expose("echo", [](auto value) { return value; });
    }
};
