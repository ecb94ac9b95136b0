// Named calls after a delay or on a period, through an ActorRef.
#include "support.hpp"

using namespace actorrt;

TEST(a_reference_sets_timers_by_name) {
    const auto actor = spawn();
    const Tally once, beats;
    actor->expose("once", [once](int number) {
        CHECK_EQ(number, 7);
        once.add();
    });
    actor->expose("beat", [beats] { beats.add(); });
    const ActorRef ref = actor;
    const Timer delayed = ref.tellAfter(1ms, "once", 7), repeating = ref.tellEvery(1ms, "beat");
    once.waitFor(1);
    beats.waitFor(3);
    CHECK(!delayed.cancel());
    CHECK(repeating.cancel());
    CHECK_THROWS(Status::NotFound, ref.tellAfter(1ms, "unknown"));
    CHECK_THROWS(Status::InvalidArgument, ref.tellEvery(0ms, "beat"));
    stop(ref).get();
    CHECK(!ref.tellAfter(1ms, "once", 7));
}
