#include <actorrt/actorrt.hpp>

namespace {

class Doubler : public actorrt::Actor {
public:
    Doubler() {
        expose("twice", &Doubler::_twice);
        expose("twice_by_adder", [](const actorrt::Value& value) {
            return actorrt::lookup("adder").ask("add", value, value);
        });
    }

private:
    int _twice(int n) { return 2 * n; }
};

} // namespace

extern "C" void register_doubler() {
    actorrt::registerActor("doubler", actorrt::makeRetained<Doubler>());
}
