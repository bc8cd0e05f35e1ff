/* Those who want to know when a cell closes: watchers, and the deadlines of drains. */
#ifndef BELAY_SUPERVISE_WATCH_H
#define BELAY_SUPERVISE_WATCH_H

#include "mailbox/source.h"

/* An entry in a cell's `watchers`, under its lock. */
struct belay__watch {
    belay__watch *next, **link;
    unsigned flags;
    bool served; /* it needs no BELAY_STARTED now, and neither does any entry after it */
    void (*on_death)(belay__runner *r, belay__watch *watch, belay__incident *cause);
};

/* A watch is prepared, and then started or cancelled. */
belay_err belay__watch_prepare(belay__runner *r, belay_ref target, unsigned flags,
                               belay__source **watch);
void belay__watch_start(belay__runner *r, belay__source *watch);

/* The running actor no longer watches `target`. */
void belay__watch_end(belay__runner *r, belay_ref target);

/* Tells those of the running actor's watchers that asked with `flag`. */
void belay__watchers_announce(belay__runner *r, unsigned flag, belay__incident *cause);

/* Tells the watchers that were taken from a closed cell. */
void belay__watchers_notify(belay__runner *r, belay__watch *watchers, belay__incident *cause);

/* A drain is prepared, and then started or aborted. */
belay_err belay__drain_prepare(belay__runner *r, belay_ref target, uint64_t timeout_ms,
                               belay__watch **drain);
void belay__drain_start(belay__runner *r, belay__watch *drain);
void belay__drain_abort(belay__runner *r, belay__watch *drain);

/* Whether belay_drain() was called for the actor in a locked cell. */
bool belay__cell_is_draining(const belay__cell *cell);

#endif
