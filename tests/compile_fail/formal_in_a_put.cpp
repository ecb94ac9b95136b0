// error: actorrt: only a template can have formal or anyField
#include <actorrt/actorrt.hpp>

void stock(const actorrt::Space& fridge) {
    fridge.put("milk", actorrt::formal<int>);
}
