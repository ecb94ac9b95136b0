// error: actorrt: a Value does not convert to this type
#include <actorrt/actorrt.hpp>

int* read(const actorrt::Value& value) {
    return value.as<int*>();
}
