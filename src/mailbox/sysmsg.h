/* System messages, which overtake all mail: directives go from a parent down to a child, and
 * reports go up. Neither needs memory. A directive is a bit in the cell, and a report links the
 * child itself into its parent's list. A belay__directive only adds detail to the bit, which is
 * sent alone when there is no memory for one. */
#ifndef BELAY_MAILBOX_SYSMSG_H
#define BELAY_MAILBOX_SYSMSG_H

#include "cell/system.h"

/* A restart or a stop, in detail. They are queued, so that each restart keeps its cause. */
struct belay__directive {
    belay__directive *next;
    belay__incident *cause;
    belay__replacement *replacement;
    uint64_t delay_ns;
    uint32_t budget_left;
    uint16_t bits; /* RESTART or STOP, with VERDICT and RETRY */
};

/* What an actor is to do next about its system messages: one of these. */
typedef struct belay__sysmsg {
    belay__life_event event;
    unsigned bits;               /* the directives behind `event`, or minor ones by themselves */
    belay__directive *directive; /* if there is detail; the taker's to free */
    belay__cell *child;          /* which reports `bits` */
} belay__sysmsg;

/* Whether the actor, which is locked, has been told to stop or restart and has not done so. */
static inline bool belay__cell_is_awaited(const belay__cell *cell)
{
    unsigned bits = cell->directive_bits;
    return bits & BELAY__DIRECTIVE_STOP || (!(bits & BELAY__DIRECTIVE_DELAY_END) &&
                                            (cell->directives || bits & BELAY__DIRECTIVE_RESTART));
}

/* Whether the running actor's parent may restart it in order with its siblings. */
bool belay__actor_is_in_group(belay__runner *r);

/* Whether the running actor's group waits for it to end, while `target`, which is a member or
 * below one, takes no mail until then. */
bool belay__group_waits_for_asker(belay__runner *r, belay_ref target);

/* Whether it lives, and has the directive to stop by force. */
bool belay__actor_is_forced(belay__runner *r, belay_ref actor);

/* Gives a locked actor directives, and unlocks it. The runner's outbox must be flushed. */
void belay__direct_unlock(belay__runner *r, belay__cell *cell, unsigned bits);

/* Gives an actor directives, if it lives. */
BELAY_API void belay__direct(belay__runner *r, belay_ref actor, unsigned bits);

/* Lifts BELAY__DIRECTIVE_SUSPEND, and gives other directives. */
void belay__direct_unsuspend(belay__runner *r, belay_ref actor, unsigned bits);

/* A copy of `detail` that holds its cause and replacement; NULL when memory has run out. */
belay__directive *belay__directive_create(belay__runner *r, const belay__directive *detail);

/* NULL is ignored. */
void belay__directive_free(belay__runner *r, belay__directive *directive);

/* Queues `directive`, which it takes. With BELAY__DIRECTIVE_DELAY_END it also sets both delays, and
 * a stop does not take effect until the actor is given BELAY__DIRECTIVE_STOP. */
void belay__directive_queue(belay__runner *r, belay_ref actor, belay__directive *directive);

/* Queues a copy of `detail`, or failing that gives its bits; for a replacement, a stop. */
void belay__directive_send(belay__runner *r, belay_ref actor, const belay__directive *detail);

/* Tells the parent of `child`. The caller may hold the child's lock, and has flushed its outbox.
 * The result goes to belay__wakeup_send, once no lock is held. */
belay__wakeup belay__report_quietly(belay__runner *r, belay__cell *child, unsigned bits);
void belay__report(belay__runner *r, belay__cell *child, unsigned bits);

/* Takes the most urgent system message that the running actor can act on; false if there is none.
 */
bool belay__sysmsg_take(belay__runner *r, belay__sysmsg *sysmsg);

/* Leaves the running actor's system messages for later, but learns whether it is forced. */
void belay__sysmsgs_defer(belay__runner *r);

/* Looks at deferred system messages again. */
void belay__sysmsgs_recall(belay__runner *r);

#endif
