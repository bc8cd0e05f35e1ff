/* The actor at every node. In each turn it does a few random things, may fail at any point, and
 * writes in the ledger what it expects of the runtime. */
#ifndef PROPERTY_ACTOR_H
#define PROPERTY_ACTOR_H

#include <belay.h>

extern const size_t actor_state_size;

belay_start_fn actor_start, actor_start_transactional;
belay_receive_fn actor_receive;
belay_stop_fn actor_stop;
belay_decide_fn actor_decide;

/* Spawns the children of the node `parent` that are missing; -1 for the top-level ones. Returns
 * false if memory ran out. */
bool spawn_children(belay_ctx *ctx, int parent);

#endif
