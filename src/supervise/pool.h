/* Pools. A pool is an actor without callbacks, whose children are its workers. It keeps the mail,
 * and lends one envelope at a time to a worker that has reported itself idle, so nothing waits
 * behind a slow or failed worker. With a key it passes each envelope on at once, while there is
 * room. */
#ifndef BELAY_SUPERVISE_POOL_H
#define BELAY_SUPERVISE_POOL_H

#include "cell/system.h"

#define BELAY__NO_SLOT UINT32_MAX

typedef struct belay__pool_slot {
    belay__cell *worker; /* NULL once it has stopped */
    uint32_t next_idle;
    bool listed;
} belay__pool_slot;

struct belay__pool {
    _Atomic uint32_t failures; /* in a row; the workers count them */
    _Atomic uint32_t breaker;
    uint32_t size;
    uint32_t first_idle;
    belay__pool_slot slots[];
};

/* For the running pool. */
void belay__pool_start(belay__runner *r);

void belay__pool_offer(belay__runner *r, belay__cell *worker);
void belay__pool_lose(belay__runner *r, belay__cell *worker);

/* For a running worker: whether it can take an envelope now, and how its latest turn went. */
void belay__pool_set_idle(belay__runner *r, bool idle);
void belay__pool_note(belay__runner *r, bool handled);

#endif
