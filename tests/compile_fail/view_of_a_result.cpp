// error: actorrt: the result is a view
#include <actorrt/actorrt.hpp>

auto trim(const actorrt::Future<std::string>& text) {
    return text.then([](const std::string& it) { return std::string_view(it); });
}
