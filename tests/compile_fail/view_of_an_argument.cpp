// error: actorrt: the result is a view
#include <actorrt/actorrt.hpp>

struct Trimmer : actorrt::Actor {
    auto trim(const std::string& text) { return ask(&Trimmer::_trim, text); }
    std::vector<std::string_view> _trim(std::string_view text);
};
