/* What a pool shares with its workers. supervise/pool.h says how pools work. It lasts as long as
 * the pool's cell, and so longer than any worker. */
#ifndef BELAY_CELL_POOL_H
#define BELAY_CELL_POOL_H

#include "base/alarm_heap.h"
#include "cell/extra.h"
#include "rules/breaker.h"

#define BELAY__NO_SLOT UINT32_MAX

typedef struct belay__pool_slot {
    belay__cell *worker; /* NULL once it has stopped */
    uint32_t next_idle;
    bool listed; /* it is in the list of workers that have reported themselves idle */
} belay__pool_slot;

struct belay__pool {
    belay__cell *cell; /* fixed */
    uint32_t size;     /* fixed */

    /* Under the cell's lock. */
    belay__envelopes queue; /* see mailbox/pool_queue.h */
    uint64_t taken_usage;   /* of what workers have taken from it since the pool last looked */
    belay__breaker breaker;

    /* Any thread may read these without the lock. */
    _Atomic bool has_queue;
    _Atomic bool has_breaker;
    _Atomic uint32_t living; /* workers */

    /* The pool's own. */
    uint32_t queued; /* messages, as of its last look */
    uint32_t first_idle;
    uint64_t open_until_ns; /* 0 unless the breaker is open */
    belay__alarm half_open;
    belay__pool_slot slots[];
};

#endif
