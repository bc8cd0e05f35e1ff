/* The supervision lane: orders go down and reports go up, past all mail. Neither needs memory: an
 * order is a bit in the cell, and a report links the child itself into its parent's list. A
 * belay__order only adds detail, and when there is no memory for one the bit goes alone. */
#ifndef BELAY_MAILBOX_SYSMSG_H
#define BELAY_MAILBOX_SYSMSG_H

#include "cell/system.h"

/* A restart or a stop, in detail. They are queued, so that each restart keeps its cause. */
struct belay__order {
    belay__order *next;
    belay__incident *cause;
    belay__replacement *replacement;
    uint64_t delay_ns;
    uint32_t budget_left;
    uint16_t bits; /* RESTART or STOP, with VERDICT and RETRY */
};

/* What an actor is to do next about its signals: one of these. */
typedef struct belay__signal {
    belay__life_event event;
    unsigned bits;       /* the orders behind `event`, or minor ones by themselves */
    belay__order *order; /* if there is detail; the taker's to free */
    belay__cell *child;  /* which reports `bits` */
} belay__signal;

static inline bool belay__cell_is_actor(const belay__cell *cell)
{
    unsigned owner = belay__key_owner(belay__peek(cell->key));
    return owner != BELAY__OWNER_OUTSIDE && owner != BELAY__OWNER_ASK &&
           owner != BELAY__OWNER_CLOSED;
}

/* The cell of `ref`, locked; NULL unless it is a living actor. */
belay__cell *belay__actor_lock(belay__runner *r, belay_ref ref);

/* Whether it lives, and has the order to stop by force. */
bool belay__actor_is_forced(belay__runner *r, belay_ref actor);

/* Gives a locked actor orders, and unlocks it. */
void belay__order_unlock(belay__runner *r, belay__cell *cell, unsigned bits);

/* Gives an actor orders, if it lives. */
BELAY_API void belay__order_ref(belay__runner *r, belay_ref actor, unsigned bits);

/* Lifts BELAY__ORDER_HOLD, and gives other orders. */
void belay__order_release(belay__runner *r, belay_ref actor, unsigned bits);

/* A copy of `detail` that holds its cause and replacement; NULL when memory has run out. */
belay__order *belay__order_create(belay__runner *r, const belay__order *detail);

/* NULL is ignored. */
void belay__order_free(belay__runner *r, belay__order *order);

/* Queues `order`, which it takes. */
void belay__order_queue(belay__runner *r, belay_ref actor, belay__order *order);

/* Queues a copy of `detail`, or failing that gives its bits; for a replacement, a stop. */
void belay__order_give(belay__runner *r, belay_ref actor, const belay__order *detail);

/* Tells the parent of `child`. The result goes to belay__gate_wake, once no lock is held. */
belay__gate *belay__report_quietly(belay__runner *r, belay__cell *child, unsigned bits);
void belay__report(belay__runner *r, belay__cell *child, unsigned bits);

/* Takes the most urgent signal that the running actor can act on; false if there is none. */
bool belay__signal_take(belay__runner *r, belay__signal *signal);

/* Leaves the running actor's signals for later, but learns whether it is forced. */
void belay__signals_defer(belay__runner *r);

/* Looks at deferred signals again. */
void belay__signals_recall(belay__runner *r);

#endif
