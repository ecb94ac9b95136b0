// Each way of sending tells the log its method, its file and its line.
#include "support.hpp"

#include <actorrt/compat/litecore.hpp>

using namespace actorrt;

// These are not in an unnamed namespace, so that their symbols have their classes' names.

[[noreturn]] void fail() {
    throw std::runtime_error("no");
}

struct Base : OpenActor {
    Base() : OpenActor("target") {}
    using Actor::enqueueAll;

    void inherited() { fail(); }
    void caughtException(const std::exception& /*error*/) override {}
};

struct Target : Base {
    void plain() { fail(); }
    void constant() const { fail(); }
    void overloaded(int /*number*/) { fail(); }
    void overloaded(const std::string& /*text*/) {}
    void six(int, int, int, int, int, int) { fail(); }
    void seven(int, int, int, int, int, int, int) { fail(); }
};

struct Ported : litecore::actor::Actor {
    Ported() : Actor("target") {}
    using Actor::enqueue;
    using Actor::enqueueAfter;

    void plain() { fail(); }
    void seven(int, int, int, int, int, int, int) { fail(); }
    void caughtException(const std::exception& /*error*/) override {}
};

namespace {

/// Checks the failure that `send` leads to. It must send on the line where this call begins.
template <class Receiver = Target, class Send>
void checkSite(const std::string& method, Send send, int line = __builtin_LINE()) {
    setDebug(true);
    const Journal log = captureLog();
    const auto actor = makeRetained<Receiver>();
    send(*actor);
    log.waitFor("a call failed");
    kill(actor).get();
    CHECK_CONTAINS(log.text(), "it was " + method + " on actor \"target\" from " __FILE__ ":" +
                                   std::to_string(line));
}

} // namespace

TEST(every_way_of_sending_has_a_site) {
    const auto plain = &Target::plain;
    checkSite("Target::plain", [&](Target& it) { it.enqueue(plain); });
    checkSite("Target::plain", [&](Target& it) { CHECK_OK(it.tryEnqueue(plain)); });
    checkSite("Target::plain", [&](Target& it) { it.enqueueAsync(plain).get(); });
    checkSite("Target::plain", [&](Target& it) { it.ask(plain).wait(); });
    checkSite("Target::plain", [&](Target& it) { it.enqueueAfter(1ms, plain); });
    checkSite("Target::plain", [&](Target& it) { it.enqueueEvery(1ms, plain); });
    checkSite("Target::plain", [&](Target& it) { it.asynchronize(plain)(); });
    checkSite("Target::plain", [&](Target& it) { it.makeBlock(plain)().wait(); });
    const std::vector<int> items{1};
    checkSite("a call", [&](Target& it) { it.enqueueAll([](int) { fail(); }, items); });
}

TEST(every_kind_of_callable_has_a_site) {
    const auto overloaded = static_cast<void (Target::*)(int)>(&Target::overloaded);
    const std::function<void()> erased = fail;
    checkSite("Target::constant", [](Target& it) { it.enqueue(&Target::constant); });
    checkSite("Base::inherited", [](Target& it) { it.enqueue(&Target::inherited); });
    checkSite("Target::overloaded", [&](Target& it) { it.enqueue(overloaded, 1); });
    checkSite("fail", [](Target& it) { it.enqueue(&fail); });
    checkSite("a call", [](Target& it) { it.enqueue(fail); });
    checkSite("a call", [&](Target& it) { it.enqueue(erased); });
    checkSite("a call", [](Target& it) { it.enqueue([](auto) { fail(); }, 1); });
    checkSite("a call", [](Target& it) { it.enqueue([p = std::make_unique<int>()] { fail(); }); });
}

TEST(a_send_of_several_lines_has_its_first) {
    setDebug(true);
    const Journal log = captureLog();
    const auto actor = makeRetained<Target>();
    const int line = __LINE__ + 1;
    actor->enqueue([] {
        doNothing();
        fail();
    });
    log.waitFor("a call failed");
    CHECK_CONTAINS(log.text(), __FILE__ ":" + std::to_string(line));
}

TEST(litecores_forms_have_a_site) {
    const auto plain = &Ported::plain;
    checkSite<Ported>("Ported::plain", [&](Ported& it) { it.enqueue(plain); });
    checkSite<Ported>("Ported::plain", [&](Ported& it) { it.enqueueAfter(1ms, plain); });
    checkSite<Ported>("named", [&](Ported& it) { it.enqueue("named", plain); });
    checkSite<Ported>("named", [&](Ported& it) { it.enqueueAfter(1ms, "named", plain); });
    checkSite<Ported>("named", [](Ported& it) { it.enqueue("named", [](int) { fail(); }, 1); });
    checkSite<Ported>("named", [&](Ported& it) { it.asynchronize("named", plain)(); });
    checkSite<Ported>("a call", [](Ported& it) { it.enqueue([](const char*) { fail(); }, "x"); });
}

TEST(six_arguments_keep_the_site) {
    checkSite("Target::six", [](Target& it) { it.enqueue(&Target::six, 1, 2, 3, 4, 5, 6); });
    checkSite("Target::six", [](Target& it) { it.ask(&Target::six, 1, 2, 3, 4, 5, 6).wait(); });
}

TEST(more_arguments_keep_the_site) {
    const auto f = &Target::seven;
    const std::string name = "Target::seven";
    checkSite(name, [&](Target& it) { it.enqueue(f, 1, 2, 3, 4, 5, 6, 7); });
    checkSite(name, [&](Target& it) { CHECK_OK(it.tryEnqueue(f, 1, 2, 3, 4, 5, 6, 7)); });
    checkSite(name, [&](Target& it) { it.enqueueAsync(f, 1, 2, 3, 4, 5, 6, 7).get(); });
    checkSite(name, [&](Target& it) { it.enqueueAfter(1ms, f, 1, 2, 3, 4, 5, 6, 7); });
    checkSite(name, [&](Target& it) { it.enqueueEvery(1ms, f, 1, 2, 3, 4, 5, 6, 7); });
    const auto g = &Ported::seven;
    checkSite<Ported>("Ported::seven", [&](Ported& it) { it.enqueue(g, 1, 2, 3, 4, 5, 6, 7); });
}

TEST(an_ask_with_more_arguments_has_only_its_method) {
    setDebug(true);
    const Journal log = captureLog();
    const auto actor = makeRetained<Target>();
    const auto sum = [](auto... numbers) { return (numbers + ...); };
    CHECK_EQ(actor->ask(sum, 1, 2, 3, 4, 5, 6, 7, 8, 9).get(), 45);
    actor->ask(&Target::seven, 1, 2, 3, 4, 5, 6, 7).wait();
    log.waitFor("it was Target::seven on actor \"target\"");
    CHECK(!log.has(" from "));
}
