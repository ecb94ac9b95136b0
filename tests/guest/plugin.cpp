// A module that uses the library, for a host that knows nothing of it.
#include "every_part.hpp"

/// Once it returns, none of this module's code is queued or running.
extern "C" void use_every_part() {
    const std::size_t handles = actorrt_live_handles();
    useEveryPart();
    CHECK_EVENTUALLY(actorrt_live_handles() == handles);
}
