/* Alarms by their time: a radix heap, which needs no memory of its own.
 *
 * An alarm is in the bucket of the highest bit in which its time differs from `base_ns`, a time
 * that has passed. Setting and cancelling take constant time, and nothing is sorted before it is
 * due: then a bucket is spread over the lower ones. Alarms with equal times keep their order. */
#ifndef BELAY_SCHED_HEAP_H
#define BELAY_SCHED_HEAP_H

#include "cell/scheduler.h"

enum { BELAY__BUCKETS = 64 };

typedef struct belay__bucket {
    belay__links ring;
    uint64_t soonest_ns; /* of those that it has had since it was empty */
} belay__bucket;

typedef struct belay__heap {
    uint64_t base_ns;
    uint64_t used; /* a bit for each bucket that may have alarms */
    belay__bucket buckets[BELAY__BUCKETS];
} belay__heap;

/* The heap starts zeroed. */
void belay__heap_add(belay__heap *heap, belay__alarm *alarm);

/* Does nothing unless the alarm is in a heap. */
void belay__heap_remove(belay__alarm *alarm);

/* Takes the first alarm that is due at `now_ns`, which never goes back. If there is none, it gives
 * NULL and sets `*next_ns` to a time no later than the first, or to BELAY__NEVER. */
belay__alarm *belay__heap_take(belay__heap *heap, uint64_t now_ns, uint64_t *next_ns);

#endif
