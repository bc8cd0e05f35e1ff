/* A bridge's ref table: the refs of its own system that the other side has seen, and forwarders for
 * those of the other side. All calls are the bridge's, with its context.
 *
 * Each actor that sends over a lookup gets a forwarder on the far side, a child of the bridge
 * there, so that replies find their way back. It stops when its original does. On the channel, a
 * ref is that of its own system, or BELAY__EXPORTED. */
#ifndef BELAY_NATS_REF_TABLE_H
#define BELAY_NATS_REF_TABLE_H

#include "base/map.h"

enum { BELAY__EXPORTED = 0 };

/* The type of a bridge's internal messages, which no user's message has, as a bridge watches no
 * signals. With a belay__ref_prefix it is a forwarder's mail. Empty, it tells the bridge to flush.
 */
enum { BELAY__BRIDGE_INTERNAL = BELAY_SIGNAL };

typedef struct belay__ref_prefix {
    uint64_t to;
    uint64_t type; /* then the message's bytes */
} belay__ref_prefix;

/* Zero, with `system` set, is empty. */
typedef struct belay__ref_table {
    belay_system *system;
    belay_ref exported;    /* on the exporting side */
    belay__map shared;     /* refs that the other side has seen, and so may send to */
    belay__map forwarders; /* by the ref that each stands for */

    /* Once the exported actor has stopped, its last messages may still be with forwarders. */
    bool is_ending;
    belay__map awaited;
} belay__ref_table;

/* Whether a message of this type may go to another node. Most of the runtime's own types refer to
 * things that exist only in their system. */
static inline bool belay__may_cross(uint32_t type)
{
    return type < BELAY_RESERVED || type == BELAY_QUARANTINED;
}

/* Fails the turn for a message that may not cross. */
void belay__refuse_type(belay_ctx *ctx, uint32_t type);

/* The number under which the other side knows the sender of a message. An actor is watched. */
uint64_t belay__ref_table_share(belay__ref_table *refs, belay_ctx *ctx, belay_ref sender);

/* Makes `to`, as the other side gave it, a ref of ours. False if it may not send there. */
bool belay__ref_table_admit(belay__ref_table *refs, belay_ctx *ctx, belay_ref *to);

/* Counts one answer to an ask of ours. False if none was due. */
bool belay__ref_table_count_answer(belay__ref_table *refs, belay_ctx *ctx, belay_ref ask);

/* Forgets an actor of ours that has stopped. Returns whether the other side knew it. */
bool belay__ref_table_unshare(belay__ref_table *refs, belay_ctx *ctx, belay_ref stopped);

/* Notes that an actor of ours has stopped. If it is the exported one, the forwarders are drained.
 * Returns true once the exported actor and all of them have stopped. */
bool belay__ref_table_wind_down(belay__ref_table *refs, belay_ctx *ctx, belay_ref stopped);

/* Returns the forwarder for an actor of the other side, and spawns it if need be. If there is
 * none it returns the zero ref, which makes the bridge the sender. */
belay_ref belay__ref_table_forwarder(belay__ref_table *refs, belay_ctx *ctx, uint64_t id);

/* Drains the forwarder of an actor of the other side that has stopped. */
void belay__ref_table_stop_forwarder(belay__ref_table *refs, belay_ctx *ctx, uint64_t id);

/* Frees the table when the bridge's instance ends. */
void belay__ref_table_free(belay__ref_table *refs);

#endif
