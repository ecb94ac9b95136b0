// error: actorrt: a parameter of an exposed method cannot be made from a Value
#include <actorrt/actorrt.hpp>

struct Point {};

struct Canvas : actorrt::Actor {
    Canvas() { expose("plot", &Canvas::plot); }
    void plot(Point point);
};
