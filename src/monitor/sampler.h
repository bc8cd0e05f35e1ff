/* Finds which actors take the time and how long mail waits, by looking about 20 times a second.
 * Actors do nothing for it. They are known by their paths, and those without a name share one. */
#ifndef BELAY_MONITOR_SAMPLER_H
#define BELAY_MONITOR_SAMPLER_H

#include "cell/system.h"
#include "observe/incident.h"

enum { BELAY__TRACKED_PATHS = 128, BELAY__TOP_PATHS = 10 };

/* The message that was last in one mailbox, followed until its turn begins. */
typedef struct belay__followed_mail {
    belay_ref actor; /* nobody if none is followed */
    uint64_t since_ns;
    uint64_t position; /* in the mailbox, from 1 */
    uint64_t turns;    /* that the actor had ended, as of that position */
} belay__followed_mail;

typedef struct belay__tracked_path {
    char path[BELAY__PATH_BYTES]; /* empty if the entry is free */
    uint64_t hash;
    uint64_t current_ns, previous_ns; /* what was measured in the two periods of the window */
    belay__followed_mail mail;
} belay__tracked_path;

/* Zero is one that has not looked yet. */
typedef struct belay__sampler {
    uint64_t looked_ns, due_ns;
    uint64_t current_ns, previous_ns; /* the lengths of the two periods */
    uint64_t random;
    uint32_t next_cell;       /* of the sweep for mail */
    uint64_t workers_busy_ns; /* summed over the shared workers, since the first look */
    belay__tracked_path busy[BELAY__TRACKED_PATHS];  /* the time in callbacks */
    belay__tracked_path waits[BELAY__TRACKED_PATHS]; /* the longest wait */
} belay__sampler;

/* The paths with the highest values, the highest first. They are valid until the next look. */
typedef struct belay__top_paths {
    size_t count;
    struct belay__top_path {
        const char *path;
        double value;
    } of[BELAY__TOP_PATHS];
} belay__top_paths;

/* Looks if that is due, and returns the nanoseconds until the next look. */
uint64_t belay__sampler_run(belay__sampler *self, belay_system *system);

/* How far back the next two reach: from 15 to 30 seconds, once it has run for that long. */
static inline uint64_t belay__sampler_window_ns(const belay__sampler *self)
{
    return self->current_ns + self->previous_ns;
}

/* By the number of threads that they kept busy on average. */
belay__top_paths belay__sampler_busiest(const belay__sampler *self);

/* By the longest time that a message was seen to wait, in seconds. */
belay__top_paths belay__sampler_longest_waits(const belay__sampler *self);

#endif
