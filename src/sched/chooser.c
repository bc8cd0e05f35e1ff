#include "sched/chooser.h"

enum { UNIFORM, OLDEST_FIRST, NEWEST_FIRST, BY_PRIORITY, AS_WORKERS_DO, BIASES };

enum {
    UNBIASED_ONE_IN = 10, /* choices; so that no bias starves an actor for good */
    LAGGING_ONE_IN = 3,   /* seeds */
    LAG_RATES = 5,        /* from every choice to one in 16 */
    LAG_SCALES = 4,       /* at most 16, 64, 256 or 1,024 steps */
};

void belay__chooser_init(belay__chooser *chooser, uint64_t seed)
{
    chooser->random = seed;
    chooser->bias = belay__choose_below(chooser, BIASES);
    uint64_t salt = chooser->priority_salt = belay__random(&chooser->random);
    bool lags = chooser->bias != AS_WORKERS_DO && salt % LAGGING_ONE_IN == 0;
    chooser->lag_one_in = lags ? UINT32_C(1) << salt / LAGGING_ONE_IN % LAG_RATES : 0;
}

bool belay__choose_slice(belay__chooser *chooser)
{
    return (chooser->bias == AS_WORKERS_DO) != belay__choose_one_in(chooser, UNBIASED_ONE_IN);
}

uint32_t belay__choose_lag(belay__chooser *chooser)
{
    if (!chooser->lag_one_in || !belay__choose_one_in(chooser, chooser->lag_one_in))
        return 0;
    uint32_t most = UINT32_C(16) << 2 * belay__choose_below(chooser, LAG_SCALES);
    return 1 + belay__choose_below(chooser, most);
}

static uint64_t priority_of(const belay__chooser *chooser, belay__candidate candidate)
{
    uint64_t state = chooser->priority_salt ^ candidate.actor.id;
    return belay__random(&state);
}

belay__candidate belay__candidate_choose(belay__chooser *chooser,
                                         const belay__candidates *candidates)
{
    const belay__candidate *all = candidates->all, *end = all + candidates->count;
    const belay__candidate *choice = all + belay__choose_below(chooser, (uint32_t)(end - all));
    if (!choice->actor.id || belay__choose_one_in(chooser, UNBIASED_ONE_IN))
        return *choice;

    /* Each thread's candidates follow each other, oldest first. */
    if (chooser->bias == OLDEST_FIRST)
        while (choice > all && choice[-1].thread == choice->thread)
            choice--;
    if (chooser->bias == NEWEST_FIRST)
        while (choice + 1 < end && choice[1].thread == choice->thread)
            choice++;
    if (chooser->bias == BY_PRIORITY)
        for (const belay__candidate *other = all; other < end; other++)
            if (priority_of(chooser, *other) > priority_of(chooser, *choice))
                choice = other;
    return *choice;
}
