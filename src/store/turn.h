/* One step of an entity, on a worker's stack.
 *
 * A step is prepared without the store's lock, which may fail, and then applied under it. Until
 * then the only traces that it leaves are edits to the entity's sets of items, which can be undone.
 * Callbacks work on a copy of the state. */
#ifndef BELAY_STORE_TURN_H
#define BELAY_STORE_TURN_H

#include "store/engine.h"

/* What becomes of the mail that a step is about. */
typedef enum belay__mail_fate {
    BELAY__MAIL_KEPT,      /* as it is */
    BELAY__MAIL_USED,      /* deleted */
    BELAY__MAIL_MARKED,    /* stored with the header in `message`, and still first */
    BELAY__MAIL_SET_ASIDE, /* stored, and not read again until the entity is released */
    BELAY__MAIL_SPILLED,   /* stored, and read back in its turn */
} belay__mail_fate;

/* What a step does, apart from its edits. Zero, with the entity's head, is nothing. */
typedef struct belay__change {
    belay__head head; /* its slices are the entity's, the turn's copy, or `troubles` */
    belay__mail_fate fate;
    belay__mail_queue sends;
    belay__mail_queue deadlines; /* for its own urgent queue */
    belay__mail *stashed;
    belay__item *casualty;
    unsigned char *troubles;
    belay_failure *refusal;
    size_t bytes; /* that the edits and sends add to a commit */
    uint64_t due_ms;
    int plain_requests;
    belay_ref unanswered; /* an ask */
    bool stashes, unstashes, deletes;
    bool is_lazy;    /* the new head alone is no reason to write */
    bool is_attempt; /* the mark must be stored before the entity goes on */
    bool has_run;    /* a callback has returned */
    bool escalates;
} belay__change;

typedef struct belay__turn {
    belay_ctx ctx;
    belay__store *store;
    belay_ctx *worker;
    belay__trail_slot *slot;
    belay__builder state; /* the copy */
    belay__builder edits;

    /* Set under the lock, as the step begins. */
    belay__entity *entity;
    belay__kind_spec *spec;
    belay_ref supervisor;
    belay__work work;
    belay__mail *mail;
    uint64_t epoch;
    uint64_t now_ms;
    bool is_careful;

    belay__message message; /* the mail's */
    belay__change change;
    belay_failure failure; /* if the change escalates */
    int poison;            /* the signal, or -1, if the mail was found guilty */
    bool is_out_of_memory; /* the step is dropped, and tried again later */
} belay__turn;

/* -- change.c -- */

void belay__change_begin(belay__turn *turn);

/* Undoes the edits and frees the rest, which leaves the change as it began. */
void belay__change_abort(belay__turn *turn);

/* Each of these adds to the change. It gives false, and marks the turn, when memory has run out. */
bool belay__change_put(belay__turn *turn, belay__relation relation, belay__slice key,
                       belay__slice value, uint64_t due_ms);
bool belay__change_delete(belay__turn *turn, belay__relation relation, belay__slice key);

/* Sends `msg` to an address, as from `sender`; `msg->sender` is that one's ref, or nobody. Returns
 * the mail, or NULL. */
belay__mail *belay__change_send(belay__turn *turn, belay__slice to, const belay_msg *msg,
                                belay__slice sender);

/* Applies the change, under the lock. False if memory has run out, and nothing was done. */
bool belay__change_apply(belay__turn *turn);

/* Returns `memory`, and marks the turn if that is NULL. */
static inline void *belay__turn_need(belay__turn *turn, void *memory)
{
    turn->is_out_of_memory |= !memory;
    return memory;
}

/* -- calls.c -- */

extern const belay__host belay__entity_host;

/* The turn, if `ctx` is an entity's; or NULL. */
static inline belay__turn *belay__turn_of(belay_ctx *ctx)
{
    return ctx && ctx->host == &belay__entity_host ? (belay__turn *)ctx : NULL;
}

/* Counts `bytes` more for the turn. Errors: BELAY_EFULL, which fails it. */
belay_err belay__turn_charge(belay__turn *turn, size_t bytes);

/* Fails the turn with "store.limit", and returns BELAY_EFULL. */
belay_err belay__turn_over_limit(belay__turn *turn, const char *what);

/* -- waits.c -- */

belay_err belay__timer_set(belay__turn *turn, uint64_t key, uint64_t delay_ms, uint64_t period_ms);
belay_err belay__timer_end(belay__turn *turn, uint64_t key);

/* Opens a request of the address `to`, and writes the address for its answer to `asker`. */
belay_err belay__request_open(belay__turn *turn, belay__slice to, uint64_t tag, uint64_t timeout_ms,
                              unsigned char asker[static BELAY__ADDRESS_MAX], size_t *asker_size);

/* Makes mail of the timers and deadlines that are due. */
void belay__waits_collect(belay__turn *turn);

/* Turns an answer or a deadline into the message for the handler, and uses its timer or request
 * up. `message` may point into `no_reply`. False if that timer or request has ended already. */
bool belay__waits_resolve(belay__turn *turn, belay__message *message, belay_no_reply *no_reply);

/* Deletes all timers and requests. */
void belay__waits_delete(belay__turn *turn);

/* -- receipt.c -- */

/* If the message's id has been used, answers it or has it wait, and returns true. */
bool belay__receipt_repeat(belay__turn *turn);

/* Uses the id up. Replies to the message have to go to the address that is written to `out`. */
belay__slice belay__receipt_open(belay__turn *turn, unsigned char out[static BELAY__ADDRESS_MAX]);

/* Keeps a BELAY__FIRST_REPLY, and passes it on to those who wait. */
void belay__receipt_complete(belay__turn *turn);

/* -- supervise.c -- */

/* Drops the change, and prepares what the strategy says about `failure` in its place. */
void belay__turn_supervise(belay__turn *turn, const belay_failure *failure);

/* The turn has succeeded, which ends a run of failures. */
void belay__turn_forgive(belay__turn *turn);

/* Ends the mail's ask or request at once if it is one, and otherwise sets it aside. */
void belay__turn_away(belay__turn *turn);

/* -- step.c -- */

/* Prepares the change for the turn's work. */
void belay__turn_prepare(belay__turn *turn);

/* Runs a callback on the copy of the state. Returns whether it succeeded. */
bool belay__turn_call_entity(belay__turn *turn, belay__call *call);

/* Fills the copy with `state`, and then zeroes, up to the kind's size. */
bool belay__turn_copy_state(belay__turn *turn, belay__slice state);

/* Identifies the mail by its receiver and its content. */
uint64_t belay__turn_mail_hash(const belay__turn *turn);

#endif
