// error: actorrt: the result is a view
#include <actorrt/actorrt.hpp>

auto submit(actorrt::ThreadPool& pool, const std::string& text) {
    return pool.submit([text] { return text.c_str(); });
}
