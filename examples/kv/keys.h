/* The keys as entities, for `example-kv PORT --db DATABASE`. */
#ifndef KV_KEYS_H
#define KV_KEYS_H

#include "protocol.h"

#include <belay.h>

/* Opens the store, in a program that is built with libbelay-store, and gives its actor. With the
 * URL of a NATS server, which may be NULL, the program is one node of a cluster. */
belay_ref keys_open(belay_system *system, const char *database, const char *nats_url);

void keys_spawn(belay_ctx *ctx);

/* The key's entity, which takes the same commands as a shard. Nobody if the key is too long. */
belay_ref keys_find(belay_ctx *ctx, text key);

#endif
