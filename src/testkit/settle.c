/* Running the actors until they come to rest. */
#include "testkit/kit.h"

bool belay__kit_settle(belay_kit *kit)
{
    const belay__runner *r = belay__runner_current();
    if (!kit || (r && r->system == kit->system))
        return kit;
    belay_err err = belay_system_settle(kit->system, kit->settings.options.patience_ms);
    belay__descriptors_update(kit);
    return belay_kit_check(kit, !err, "the actors never come to rest");
}

bool belay_kit_advance(belay_kit *kit, uint64_t time_ms)
{
    if (kit && time_ms && belay_system_wait(kit->system, time_ms) == BELAY_EPLACEMENT)
        return belay__finding(kit, "a callback cannot let time pass");
    return belay__kit_settle(kit);
}
