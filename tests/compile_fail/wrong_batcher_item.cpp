// error: actorrt: the item is not of the batcher's type
#include <actorrt/actorrt.hpp>

void add(actorrt::Batcher<int>& numbers) {
    numbers.push("one");
}
