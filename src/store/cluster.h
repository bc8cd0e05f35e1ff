/* A store that is one node of a cluster, as the cluster's own files see it.
 *
 * PostgreSQL decides who owns a shard (leases.h), and the carrier only passes messages on. The
 * writer does all that concerns the database, between its cycles, and it alone opens and closes
 * shards. A thread, the courier, reads and writes the channels to the other nodes. Everything here
 * is under the store's lock.
 *
 *     cluster.c    joining, renewing, following the tables, and leaving
 *     handover.c   closing shards
 *     transit.c    stored mail between shards
 *     forward.c    messages from outside and their replies
 *     parking.c    asks to an entity that another node has parked
 *     courier.c    the thread
 *
 * The rest of the store reaches all this only through belay__cluster_ops. */
#ifndef BELAY_STORE_CLUSTER_H
#define BELAY_STORE_CLUSTER_H

#include "os/thread.h"
#include "store/channel.h"
#include "store/engine.h"
#include "store/leases.h"

/* How long an ask that is to end waits for a reply that may be on its way. */
enum { BELAY__REPLY_GRACE_MS = 2000 };

typedef struct belay__node_shard {
    belay__tenure tenure;
    uint64_t target; /* the process that should have it */

    /* Its entities run here while it is open. It opens once at most in each epoch. */
    bool is_open, is_closing;
    uint64_t closed_epoch;

    /* Mail from this node goes to one owner at a time, so that it keeps its order. */
    belay__mail_queue returned; /* by an owner that had closed it; older than `waiting` */
    belay__mail_queue waiting;
    uint32_t unconfirmed;
    uint64_t sent_epoch, refused_epoch;
} belay__node_shard;

/* The shards of a kind that some node runs or has run. It lasts as long as the store. */
typedef struct belay__shard_set {
    struct belay__shard_set *next;
    bool is_offered;     /* by a living node */
    bool has_successor;  /* another node is to have what this one has */
    uint64_t offer;      /* what this node has told the database; 0 if it does not run the kind */
    uint64_t crowded_ms; /* until when another node has too much of its mail; or 0 */
    belay__node_shard shards[BELAY__ENTITY_SHARDS];
    char name[BELAY_KIND_MAX + 1];
} belay__shard_set;

/* Another living node. */
typedef struct belay__peer {
    struct belay__peer *next;
    uint64_t process, address;
    belay__peer_channel channel;
    belay__mail_queue unconfirmed;        /* mail that it has neither accepted nor returned */
    uint64_t confirmed_count, seen_count; /* of the mail from here, and of the mail from there */
    uint64_t told_count;                  /* how much of the latter it knows to be settled */
    bool has_mail, has_taken_mail;        /* in transit: in the open commit, and in the writer's */
} belay__peer;

typedef enum belay__record_type {
    BELAY__RECORD_MAIL,     /* for an entity; the number is the epoch of its shard */
    BELAY__RECORD_REPLY,    /* for an actor that is no entity; the number is its ref */
    BELAY__RECORD_ACCEPTED, /* all mail up to this count */
    BELAY__RECORD_RETURNED, /* the mail with this count; all before it was accepted */
    BELAY__RECORD_TRANSIT,  /* the database has mail for the receiver */
    BELAY__RECORD_CHANGE,   /* the nodes or the shards have changed */
    BELAY__RECORD_CROWDED,  /* the named kind's senders are to pause for a moment */
    BELAY__RECORD_PARKED,   /* the named entity; all mail up to this count was accepted */
} belay__record_type;

struct belay__cluster {
    belay__carrier *carrier;
    uint64_t lease_ms;
    belay__shard_set *sets;
    belay__peer *peers;
    uint64_t epoch;     /* of the store, when the tables were read */
    uint64_t takeovers; /* shards opened here that their owners had not handed over */

    bool wants_renewal, wants_transit; /* in the next cycle */
    bool renews, reads_transit;        /* in the writer's cycle */
    bool has_own_mail;                 /* the open commit has mail in transit to this node */
    bool has_closing;
    belay__mail_queue parked,
        taken_parked;      /* names of entities: by the open commit, and by the writer's */
    uint64_t connected_ms; /* since when the database has answered; 0 after a failure */
    uint64_t cut_off_ms;   /* since when only others reach the carrier; or 0 */
    bool was_online, has_online_peer;

    size_t forwarded_bytes; /* of mail that is waiting or unconfirmed */
    bool is_crowded;
    belay__mail_queue asks;        /* that an owner has accepted; see forward.c */
    belay__mail_queue parked_asks; /* those of them whose entity has been parked */
    belay__mail_queue strays;      /* replies for processes that are not known yet */
    belay__mail_queue replies;     /* for actors here */

    pthread_t courier;
    pthread_cond_t roused;
    belay_ctx *ctx; /* the courier's, while it runs */
    bool is_roused, is_stopping;
};

static inline uint64_t belay__cluster_now_ms(void)
{
    return belay__clock_ns() / BELAY__NS_PER_MS + 1;
}

static inline void belay__courier_rouse(belay__cluster *cluster)
{
    if (!cluster->is_roused)
        pthread_cond_signal(&cluster->roused);
    cluster->is_roused = true;
}

/* Has the writer do what `flag` stands for. */
static inline void belay__cluster_want(belay__store *store, bool *flag)
{
    *flag = store->has_cluster_work = true;
    belay__wake_writer(store);
}

static inline belay__shard_set *belay__shard_set_find(const belay__cluster *cluster,
                                                      belay__slice kind)
{
    belay__shard_set *set = cluster->sets;
    while (set && !belay__slice_equal(kind, belay__slice_of(set->name, strlen(set->name))))
        set = set->next;
    return set;
}

/* The shard of an entity, or NULL if its kind is not known. */
static inline belay__node_shard *belay__shard_find(const belay__cluster *cluster, belay__slice name)
{
    belay__shard_set *set = belay__shard_set_find(cluster, belay__name_kind(name));
    return set ? &set->shards[belay__name_shard(name)] : NULL;
}

static inline belay__peer *belay__peer_find(const belay__cluster *cluster, uint64_t process)
{
    belay__peer *peer = cluster->peers;
    while (peer && peer->process != process)
        peer = peer->next;
    return peer;
}

/* Sends a record that is only a hint: without it, the peer finds out at its next renewal. */
static inline void belay__peer_notify(belay__cluster *cluster, belay__peer *peer,
                                      belay__record_type type)
{
    belay__peer_channel_write(&peer->channel, &(belay__channel_record){.type = (uint8_t)type},
                              true);
    belay__courier_rouse(cluster);
}

/* -- cluster.c -- */

/* Makes the store a node, which joins when the writer claims it. False without memory. */
bool belay__cluster_create(belay__store *store, belay__carrier *carrier);

/* -- handover.c -- */

/* Closes the shards that are closing. What their entities have only in memory goes into the open
 * commit, and once that is stored the shards may be released. No load may be under way. */
void belay__shards_close(belay__store *store);

/* -- transit.c -- */

void belay__transit_send(belay__store *store, belay__mail *mail);

/* Moves a page of mail to its receivers, in the open commit. The caller does not hold the lock. */
belay__db_status belay__transit_receive(belay__store *store, belay_ctx *ctx);

/* -- forward.c -- */

/* The set of a kind, which is added if need be. NULL when memory has run out. */
belay__shard_set *belay__shard_set_get(belay__cluster *cluster, belay__slice kind);

belay__routing belay__forward(belay__store *store, belay__target target, belay__mail *mail,
                              bool ignores_ceiling);

/* Sends on all mail and replies whose way is known by now. */
void belay__forward_all(belay__store *store);

/* Acts on the records that have come from the peer. */
void belay__forward_read(belay__store *store, belay__peer *peer);

/* Settles what was sent to a peer that is no longer in the list, and frees it. */
void belay__forward_drop_peer(belay__store *store, belay__peer *peer, belay__node_state state);

/* The replies to open asks may have been lost with the process `dead`, which may be 0. */
void belay__forward_doubt(belay__store *store, uint64_t dead);

/* Forgets the asks that have ended, and settles those whose replies are overdue. */
void belay__forward_sift(belay__store *store, uint64_t now_ms);

/* Tells the peers of the kinds that are crowded here, and lets senders go on when no peer has said
 * so lately. Returns whether it has to be called again soon. */
bool belay__forward_pace(belay__store *store, uint64_t now_ms);

/* Makes dead letters of all that waits, and ends the asks. */
void belay__forward_abandon(belay__store *store);

/* -- parking.c -- */

/* Notes an entity that the open commit parks. */
void belay__parking_note(belay__store *store, belay__slice name);

/* Tells the peers of the entities that the writer's commit has parked. */
void belay__parking_tell(belay__store *store);

/* A peer has parked the entity, so the asks from here to it are to end. */
void belay__parking_hear(belay__cluster *cluster, belay__slice name);

/* -- courier.c -- The caller does not hold the lock. */

belay_err belay__courier_start(belay__store *store);

/* Waits a short while for the peers to acknowledge all that was sent. Returns whether they have. */
bool belay__courier_flush(belay__store *store);

/* It does nothing if the courier is not running. */
void belay__courier_stop(belay__store *store);

#endif
