/* The runner: one thread's means of acting in a system. Each worker's thread has one, and so has
 * each outside context and each thread of an actor's own. Its parts belong to the layers that their
 * comments name; only their shapes are here. */
#ifndef BELAY_CELL_RUNNER_H
#define BELAY_CELL_RUNNER_H

#include "cell/run_queue.h"
#include "os/thread.h"
#include "turn/ctx.h"

enum { BELAY__SPEC_SLOTS = 16 };

/* Envelopes on their way to one cell of another thread, so that they share one lock and one
 * notification. See mailbox/deliver.c. */
typedef struct belay__outbox {
    belay_ref to; /* nobody while the outbox is closed */
    belay__envelopes envelopes;
    uint64_t usage;
} belay__outbox;

/* The effects of one turn, prepared and not yet committed. See mailbox/batch.h. Zero is empty. */
typedef struct belay__batch {
    struct belay__prepared *effects;
    uint32_t count, room;
    uint64_t mail_bytes;          /* that it will add to mailboxes, in all */
    belay__map bytes_by_receiver; /* the same in detail; empty until that sum is too large */
} belay__batch;

/* What the running turn leaves to be done at its end. */
typedef struct belay__turn_state {
    bool stashing;
    belay_ref pause_for; /* the fullest mailbox that it has sent to past the mark */
    uint64_t pause_excess;
    belay__envelope *answer; /* to its latest blocking ask */
    belay_msg answer_view;
    /* What a decider is reading. The runner has its own copy and reference, so that they outlive
     * the child if the decider is abandoned. */
    belay__envelope *borrowed_envelope;
    belay__incident *borrowed_incident;
} belay__turn_state;

/* Closed cells that are ready for use. See cell/table.c. */
typedef struct belay__free_cells {
    uint32_t first, count;
} belay__free_cells;

struct belay__runner {
    belay_ctx ctx;
    belay_system *system;
    belay__cell *cell;         /* being run; NULL between cells */
    belay__envelope *envelope; /* being handled */
    unsigned owner;            /* the number of its worker, or BELAY__OWNER_NOBODY */

    /* For belay_send's fast path: the table's chunks as of ctx.cell_limit, and `owner` as it is in
     * a key. The watchdog closes the path by changing the second to BELAY__OWNER_NOBODY. */
    belay__cell **chunks;
    _Atomic uint64_t owner_bits;
    _Atomic uint64_t outbox_hint; /* the ref that the outbox was last seen to be open for */

    belay__outbox outbox;
    belay__batch batch;
    belay__turn_state turn;

    /* For balancing, which resets them. */
    uint64_t crossings;     /* messages that went to other threads or came from them */
    bool has_served_socket; /* libbelay-net has read or written */
    uint64_t items;         /* spawns, and messages that were added to mailboxes that had some */

    _Atomic bool blocked; /* in a blocking ask, where it may be reported but not abandoned */
    belay__parker parker; /* for blocking calls */
    belay__spinner spinner;
    uint64_t random;
    belay__free_cells free_cells;
    belay__spec *specs[BELAY__SPEC_SLOTS]; /* the latest that it has made; see cell/spec.c */

    belay__run_queue queue;
};

/* Whether the runner may use the fields that are the cell's owner's. For assertions. */
static inline bool belay__runner_may_run(const belay__runner *r, const belay__cell *cell)
{
    unsigned owner = belay__key_owner(belay__cell_key(cell));
    return belay__owner_is_worker(owner) ? owner == r->owner : cell == r->cell;
}

/* The runner with which this thread runs actors, or NULL. Safe in a signal handler. */
BELAY_API belay__runner *belay__runner_current(void);
void belay__runner_set_current(belay__runner *r);

#endif
