/* Those who want to know when a cell closes: watchers, and the deadlines of drains. */
#ifndef BELAY_SUPERVISE_WATCH_H
#define BELAY_SUPERVISE_WATCH_H

#include "mailbox/batch.h"

/* An entry in a cell's `watchers`, under its lock. */
typedef struct belay__watch {
    belay__node node;
    unsigned flags;
    bool served; /* it needs no BELAY_STARTED now, and neither does any entry after it */
    void (*on_death)(belay__runner *r, struct belay__watch *watch, belay__incident *cause);
} belay__watch;

static inline void belay__watch_link(belay__cell *cell, belay__watch *entry)
{
    entry->served = false;
    belay__list_add(&cell->watchers, &entry->node);
}

belay_err belay__watch_prepare(belay__runner *r, const belay__effect *effect,
                               belay__prepared *watch);

/* The running actor no longer watches `target`. */
void belay__watch_end(belay__runner *r, belay_ref target);

/* Tells those of the running actor's watchers that asked with `flag`. */
void belay__watchers_announce(belay__runner *r, unsigned flag, belay__incident *cause);

/* Tells the watchers that were taken from a closed cell. */
void belay__watchers_notify(belay__runner *r, belay__node *watchers, belay__incident *cause);

#endif
