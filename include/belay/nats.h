/* Belay on several machines: actors on other nodes, and named actors, through a NATS server.
 *
 * A node is a system that is attached to NATS. Message bytes cross unchanged, so the nodes of a
 * cluster must agree on byte order and on the layout of their structs.
 * Link with libbelay-nats. The rules at the top of belay.h hold here too.
 *
 * SPDX-License-Identifier: MIT */
#ifndef BELAY_NATS_H
#define BELAY_NATS_H

#include <belay.h>

#ifdef __cplusplus
extern "C" {
#endif

/* == Nodes == */

/* A system's place in a cluster. Any thread may use it, until the system is destroyed. */
typedef struct belay_nats belay_nats;

/* Attaching copies what it needs. Credentials go to nats.c only, never to a log or an error. */
typedef struct belay_nats_options {
    const char *url;     /* or several, with commas between; default "nats://127.0.0.1:4222" */
    const char *cluster; /* 1 to 64 letters, digits, '-' and '_'; default "default" */

    const char *username;
    const char *password;
    const char *token;
    const char *credentials_file; /* a .creds file, with a JWT and its seed */

    /* Any of these, or a URL that begins with "tls://", makes TLS a must. */
    const char *tls_ca_file; /* default: the machine's authorities */
    const char *tls_cert_file;
    const char *tls_key_file;

    /* Called last, with the natsOptions, for all other settings of nats.c. It gives false to
     * refuse. The handlers for errors, and for losing, regaining and closing the connection, are
     * Belay's. */
    bool (*configure)(void *user, void *nats_options);
    void *user;

    uint32_t max_guests; /* actors and lookups that it serves for other nodes; default 1024 */
    uint64_t lost_ms;    /* a node that is silent for this long is lost; default 5000, from 100 */
    uint64_t find_ms;    /* how long to look for a node that has a name; default 10000 */
} belay_nats_options;

BELAY_API belay_err belay_nats_attach_sized(size_t options_size, belay_system *system,
                                            const belay_nats_options *options, belay_nats **nats);
BELAY_API belay_err belay_nats_offer_sized(uint64_t layout, belay_nats *nats, const char *name,
                                           const belay_props *props);

/* Connects, and from then on reconnects whenever it must. The system can then spawn with
 * BELAY_OTHER_NODE. Not from a callback, and after belay_isolation_start(): nats.c starts threads.
 * It also has the process ignore SIGPIPE. `options` and `nats` may be NULL.
 * Errors: BELAY_ESYSTEM if no server answers, or it refuses the credentials or TLS settings;
 *         BELAY_EEXIST if the system is attached; BELAY_EPLACEMENT if it is seeded. */
static inline belay_err belay_nats_attach(belay_system *system, const belay_nats_options *options,
                                          belay_nats **nats)
{
    return belay_nats_attach_sized(sizeof *options, system, options, nats);
}

/* Runs actors for the nodes that spawn with this `remote_name`, of 1 to 255 bytes. Each gets a
 * thread, or a process if the placement here is BELAY_OWN_PROCESS. Callbacks, state size and the
 * limits of a process come from `props`; arguments, mailbox, supervision, pool and `recycle_after`
 * are the spawner's.
 * Errors: BELAY_EEXIST. */
static inline belay_err belay_nats_offer(belay_nats *nats, const char *name,
                                         const belay_props *props)
{
    return belay_nats_offer_sized(BELAY_LAYOUT, nats, name, props);
}

/* == Named actors == */

/* Lets other nodes look `actor` up as `name`, of 1 to 255 bytes, until it stops.
 * Errors: BELAY_EEXIST if this node has a living actor of that name; BELAY_ENOTFOUND. */
BELAY_API belay_err belay_nats_export(belay_nats *nats, const char *name, belay_ref actor);

/* Spawns a child of `ctx` that stands for the actor exported as `name`. Send to it, ask it and
 * watch it at once: mail waits until the actor is found. It stops when that actor does, with the
 * same cause, and with "node.lost" if the node is lost or none has the name within `find_ms`.
 * Stopping or poisoning it leaves the other actor alone. Errors: as from belay_spawn(). */
BELAY_API belay_err belay_nats_lookup(belay_nats *nats, belay_ctx *ctx, const char *name,
                                      belay_ref *ref);

/* == Counters == */

typedef struct belay_nats_counters {
    uint64_t connected; /* 1 or 0 */
    uint64_t reconnects;
    uint64_t guests;      /* that it serves now */
    uint64_t lost;        /* actors, guests and lookups whose other node fell silent */
    uint64_t frames_sent; /* a frame is one NATS message, and holds any number of Belay's */
    uint64_t frames_received;
    uint64_t gaps; /* in what it sent, each repaired by sending again */

    /* Frames that it refused. */
    uint64_t malformed;
    uint64_t oversized;
    uint64_t wrong_version;
    uint64_t stale; /* for an instance or a lookup that is over */
} belay_nats_counters;

BELAY_API belay_err belay_nats_read_counters_sized(size_t counters_size, belay_nats *nats,
                                                   belay_nats_counters *counters);

/* The counts since the system was attached. */
static inline belay_err belay_nats_read_counters(belay_nats *nats, belay_nats_counters *counters)
{
    return belay_nats_read_counters_sized(sizeof *counters, nats, counters);
}

#ifdef __cplusplus
}
#endif

#endif
