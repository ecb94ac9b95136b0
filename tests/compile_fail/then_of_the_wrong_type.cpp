// error: then needs a function of the future's result
#include <actorrt/actorrt.hpp>

#include <string>

void print(const actorrt::Future<int>& size) {
    size.then([](const std::string& /*text*/) {});
}
