#include "sched/chooser.h"

enum { UNIFORM, OLDEST_FIRST, NEWEST_FIRST, BY_RANK, AS_WORKERS_DO, BIASES };

/* One choice in this many ignores the bias. */
enum { ONE_IN = 10 };

void belay__chooser_init(belay__chooser *chooser, uint64_t seed)
{
    chooser->random = seed;
    chooser->bias = belay__choose_below(chooser, BIASES);
    chooser->rank_salt = belay__random(&chooser->random);
}

bool belay__chooser_defers(belay__chooser *chooser)
{
    return (chooser->bias == AS_WORKERS_DO) != (belay__choose_below(chooser, ONE_IN) == 0);
}

void belay__candidate_offer(belay__chooser *chooser, belay__candidates *candidates,
                            belay__candidate candidate)
{
    size_t place = candidates->seen++;
    if (place >= BELAY__CANDIDATES_MAX)
        place = belay__choose_below(chooser, (uint32_t)candidates->seen);
    else
        candidates->count++;
    if (place < BELAY__CANDIDATES_MAX)
        candidates->all[place] = candidate;
}

static uint64_t rank_of(const belay__chooser *chooser, belay__candidate candidate)
{
    uint64_t state = chooser->rank_salt ^ candidate.actor.id;
    return belay__random(&state);
}

belay__candidate belay__candidate_choose(belay__chooser *chooser,
                                         const belay__candidates *candidates)
{
    const belay__candidate *all = candidates->all, *end = all + candidates->count;
    const belay__candidate *choice = all + belay__choose_below(chooser, (uint32_t)(end - all));
    if (!choice->actor.id || belay__choose_below(chooser, ONE_IN) == 0)
        return *choice;

    /* Each thread's candidates follow each other, oldest first. */
    if (chooser->bias == OLDEST_FIRST)
        while (choice > all && choice[-1].thread == choice->thread)
            choice--;
    if (chooser->bias == NEWEST_FIRST)
        while (choice + 1 < end && choice[1].thread == choice->thread)
            choice++;
    if (chooser->bias == BY_RANK)
        for (const belay__candidate *other = all; other < end; other++)
            if (rank_of(chooser, *other) > rank_of(chooser, *choice))
                choice = other;
    return *choice;
}
