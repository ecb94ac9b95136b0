// error: actorrt: a batcher's items outlive the push
#include <actorrt/actorrt.hpp>

struct Log : actorrt::Actor {
    actorrt::Batcher<std::string_view> lines{this, [] {}};
};
