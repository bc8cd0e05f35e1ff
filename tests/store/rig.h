/* One entity type that does what each message says, on a kit or on a system with real threads. */
#ifndef STORE_RIG_H
#define STORE_RIG_H

#include "support/suite.h"

#include <belay/store.h>
#include <belay/testkit.h>

/* An order is text: commands with spaces between them, which the entity carries out in one turn.
 *
 *     +N            adds to the count            ?           replies with the count
 *     log:TEXT      appends to the row "log"     log?        replies with that row
 *     put:K=V       del:K      rows?             rows, and a reply with all of them
 *     fail:KIND     delete     stop              stash       unstash     hold     unhold
 *     timer:KEY,DELAY,PERIOD   cancel:KEY
 *     send:KEY>ORDER           ask:KEY,TIMEOUT>ORDER         forward:KEY>ORDER
 *     keep          stores the sender's address  answer      replies there with the count
 *
 * The order after '>' takes the rest of the text. The key "@" is the actor in the kind's arguments.
 * A tick, an answer or a BELAY_NO_REPLY is logged, and an answer also ends a hold. */
enum { ORDER, REPLY };

typedef struct puppet {
    int64_t count;
    int64_t starts;
} puppet;

belay_receive_fn puppet_receive;
belay_start_fn puppet_start;
extern const belay_kind puppet_kind;

typedef struct rig {
    belay_kit *kit; /* NULL with real threads */
    belay_system *system;
    belay_ctx *ctx;
    belay_ref kind, store;
} rig;

/* Each opens a store and spawns `kind` as "puppet". Any of the pointers may be NULL. */
rig rig_on_kit(const belay_store_options *options, const belay_kind *kind);
rig rig_on_threads(const belay_store_options *options, const belay_kind *kind);
void rig_close(rig *r);

void rig_spawn_kind(rig *r, const belay_kind *kind);
void rig_stop_kind(rig *r);

belay_ref rig_entity(const rig *r, const char *key);
belay_msg order_of(const char *order);
void tell(const rig *r, const char *key, const char *order);

/* The reply as text, or the error as "error: DESCRIPTION KIND". Valid until the next call. */
const char *ask_ref(const rig *r, belay_ref to, const char *order);
const char *ask(const rig *r, const char *key, const char *order);

/* Lets virtual time pass. */
void advance(const rig *r, uint64_t time_ms);

belay_store_stats stats_of(const rig *r);

/* The path of a database in a fresh folder, which is removed when the program ends. */
const char *fresh_database(void);

#endif
