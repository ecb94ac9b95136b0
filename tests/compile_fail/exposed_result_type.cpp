// error: actorrt: the result of an exposed method does not convert to a Value
#include <actorrt/actorrt.hpp>

struct Point {};

struct Canvas : actorrt::Actor {
    Canvas() { expose("origin", &Canvas::origin); }
    Point origin();
};
