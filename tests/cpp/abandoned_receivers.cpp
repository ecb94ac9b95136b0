// A receiver that goes away without a stop lets its senders go.
#include "waiting_support.hpp"

using namespace actorrt;

TEST(a_receiver_that_is_released_with_values_unread_lets_its_muted_senders_go) {
    const Journal log = captureLog();
    const auto sender = spawn();
    {
        const auto receiver = spawn("", withCapacity(1));
        runOn(sender, [&] {
            CHECK_OK(send(receiver, 1));
            CHECK_OK(send(receiver, 2));
        }).get(patience);
    }
    log.waitFor("2 value(s) never received");
    runOn(sender, doNothing).get(patience);
}
