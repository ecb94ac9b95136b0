// error: actorrt: a topic's arguments outlive the publish, so they cannot be views
#include <actorrt/actorrt.hpp>

void announce(const actorrt::Topic<std::string_view>& news) {
    news.publish("gone");
}
