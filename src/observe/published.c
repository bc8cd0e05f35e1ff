/* See published.h. The slots' `set` is sequentially consistent, so whoever finds a set there also
 * sees what its library prepared before publishing it. */
#include "observe/published.h"

#include "cell/system.h"

belay__published *belay__metrics_publish(belay_system *system, const belay__metric_set *set)
{
    for (belay__published *slot = system->published;; slot++) {
        BELAY__ASSERT(slot < system->published + BELAY__METRIC_SETS_MAX);
        const belay__metric_set *found = slot->set;
        if ((!found && atomic_compare_exchange_strong(&slot->set, &found, set)) || found == set)
            return slot;
    }
}

const belay__metric_set *belay__metrics_read(belay_system *system, size_t slot,
                                             uint64_t values[BELAY__SET_METRICS_MAX])
{
    const belay__metric_set *set =
        slot < BELAY__METRIC_SETS_MAX ? system->published[slot].set : NULL;
    if (!set)
        return NULL;
    for (size_t i = 0; i < BELAY__SET_METRICS_MAX; i++)
        values[i] = belay__load_relaxed(system->published[slot].sums[i]);
    if (set->read)
        set->read(system, values);
    return set;
}
