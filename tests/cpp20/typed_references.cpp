// Coroutines behind a Ref<T>, and their aborts.
#include "support.hpp"

#include <actorrt/coroutine.hpp>

#include <span>
#include <stdexcept>

using namespace actorrt;

namespace {

class Scribe : public Actor {
public:
    Scribe() : Actor("scribe", {{}, 0, OnError::Stop}) {}

    Future<std::string> join(const std::string& key, std::unique_ptr<std::string> tail) {
        co_await delay(1ms);
        co_return key + *tail;
    }

    Future<void> sum(int /*key*/, std::span<const int> numbers, const Tally& total) {
        co_await delay(1ms);
        for (const int number : numbers)
            total.add(number);
    }

    Future<int> refuse(bool suspends, int depth) {
        if (depth > 0)
            co_return co_await refuse(suspends, depth - 1);
        if (suspends)
            co_await delay(1ms);
        throw Abort(std::range_error("too far"));
    }
};

} // namespace

TEST(a_coroutine_keeps_its_arguments_through_every_kind_of_reference) {
    const Supervisor supervisor;
    const std::vector<Ref<Scribe>> kinds{makeRetained<Scribe>(), supervisor.supervise<Scribe>(),
                                         supervisor.superviseRouter<Scribe>(Routing::ByKey, 2)};
    for (const Ref<Scribe>& scribe : kinds) {
        const Future<std::string> joined =
            scribe.ask(&Scribe::join, std::string(40, 'a'), std::make_unique<std::string>("b"));
        CHECK_TEXT(joined.get(patience), std::string(40, 'a').append("b"));

        const Tally once, beats;
        scribe.tellAfter(1ms, &Scribe::sum, 0, std::vector{1, 2}, once);
        const ScopedTimer timer = scribe.tellEvery(1ms, &Scribe::sum, 0, std::vector{5}, beats);
        once.waitFor(3);
        beats.waitFor(15);
        CHECK_EQ(once, 3);
    }
}

TEST(an_abort_passes_through_nested_coroutines_and_spares_the_actor) {
    const Journal log = captureLog();
    const Ref scribe = makeRetained<Scribe>();
    for (const bool suspends : {false, true}) {
        for (const int depth : {0, 2}) {
            scribe.tell(&Scribe::refuse, suspends, depth);
            try {
                scribe.ask(&Scribe::refuse, suspends, depth).get(patience);
                FAIL("it did not throw");
            } catch (const std::range_error&) {
            }
        }
    }
    CHECK_EVENTUALLY(scribe.eventCount() == 0);
    CHECK(isAlive(scribe));
    CHECK(log.has("threw: too far") && !log.has("crashed"));
}
