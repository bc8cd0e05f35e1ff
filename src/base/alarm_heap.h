/* Alarms by their time: a radix heap, which needs no memory of its own.
 *
 * An alarm is in the bucket of the highest bit in which its time differs from `base_ns`, a time
 * that has passed. Setting and cancelling take constant time, and nothing is sorted before it is
 * due: then a bucket is spread over the lower ones. Alarms with equal times keep their order. */
#ifndef BELAY_BASE_ALARM_HEAP_H
#define BELAY_BASE_ALARM_HEAP_H

#include "base/base.h"

typedef struct belay__runner belay__runner;

/* A ring, and not a belay__list, because alarms are added at the back and taken from the front. */
typedef struct belay__links {
    struct belay__links *next, *previous;
} belay__links;

/* Zero all but `fire`. worker/alarm.h has the calls, and says what `fire` may do. */
typedef struct belay__alarm {
    uint64_t due_ns;
    void (*fire)(belay__runner *r, struct belay__alarm *alarm);
    belay__links links;
    uint8_t worker; /* whose heap it was put in last; 0 if it is not set */
} belay__alarm;

enum { BELAY__BUCKETS = 64 };

typedef struct belay__bucket {
    belay__links ring;
    uint64_t soonest_ns; /* of those that it has had since it was empty */
} belay__bucket;

typedef struct belay__alarm_heap {
    uint64_t base_ns;
    uint64_t used; /* a bit for each bucket that may have alarms */
    belay__bucket buckets[BELAY__BUCKETS];
} belay__alarm_heap;

/* The heap starts zeroed. */
void belay__alarm_heap_add(belay__alarm_heap *heap, belay__alarm *alarm);

/* Does nothing unless the alarm is in a heap. */
void belay__alarm_heap_remove(belay__alarm *alarm);

/* Takes the first alarm that is due at `now_ns`, which never goes back. If there is none, it gives
 * NULL and sets `*next_ns` to a time no later than the first, or to BELAY__NEVER. */
belay__alarm *belay__alarm_heap_take(belay__alarm_heap *heap, uint64_t now_ns, uint64_t *next_ns);

/* Calls `visit` with the time of each alarm, in no particular order. */
void belay__alarm_heap_each(const belay__alarm_heap *heap,
                            void (*visit)(uint64_t due_ns, void *arg), void *arg);

#endif
