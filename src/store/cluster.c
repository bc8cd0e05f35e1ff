/* A node's life in its cluster. After each commit that is due for it, the writer renews the lease,
 * releases the shards that the commit has closed, and takes those that are free and meant for this
 * node. If anything has changed, it reads the tables again, and opens only what they say is its. */
#include "store/cluster.h"

#include "base/error.h"

#include <stdlib.h>

static belay__slice slice_of_text(const char *text)
{
    return belay__slice_of(text, strlen(text));
}

/* An offer is 0 for a kind that is not running, and otherwise has its version in the upper bits. */
enum { OFFER_RUNS = 1, OFFER_DRAINS = 2, OFFER_VERSION_SHIFT = 2 };

static uint64_t offer_of(const belay__kind *kind)
{
    if (!kind || !kind->spec || kind->store->is_closed)
        return 0;
    return (uint64_t)kind->spec->kind.version << OFFER_VERSION_SHIFT | OFFER_RUNS |
           (kind->is_draining ? OFFER_DRAINS : 0);
}

static uint32_t version_of(uint64_t offer)
{
    return (uint32_t)(offer >> OFFER_VERSION_SHIFT);
}

/* == Following the tables == */

typedef struct view {
    belay__builder shard_bytes, node_bytes, candidates;
    const belay__node_row *nodes, *nodes_end;
} view;

static belay__node_state state_of(const view *seen, uint64_t process)
{
    for (const belay__node_row *node = seen->nodes; node < seen->nodes_end; node++)
        if (node->candidate.process == process)
            return node->state;
    return BELAY__NODE_DEAD;
}

/* With no view, all peers count as dead. */
static void drop_peers(belay__store *store, const view *seen)
{
    for (belay__peer **link = &store->cluster->peers, *peer; (peer = *link);) {
        belay__node_state state = seen ? state_of(seen, peer->process) : BELAY__NODE_DEAD;
        if (state == BELAY__NODE_LIVE) {
            link = &peer->next;
        } else {
            *link = peer->next;
            belay__forward_drop_peer(store, peer, state);
        }
    }
}

static bool add_peers(belay__store *store, const view *seen)
{
    belay__cluster *cluster = store->cluster;
    cluster->has_online_peer = false;
    for (const belay__node_row *node = seen->nodes; node < seen->nodes_end; node++) {
        uint64_t process = node->candidate.process;
        if (node->state != BELAY__NODE_LIVE || process == belay__store_process(store))
            continue;
        cluster->has_online_peer |= node->candidate.is_online;
        if (belay__peer_find(cluster, process))
            continue;
        belay__peer *peer = malloc(sizeof *peer);
        if (!peer)
            return false;
        *peer = (belay__peer){.next = cluster->peers, .process = process, .address = node->address};
        cluster->peers = peer;
    }
    return true;
}

/* Steps take numbers without the lock. */
static void raise_number(belay__store *store, uint64_t floor)
{
    uint64_t number = belay__load_relaxed(store->number);
    if (number < floor)
        atomic_fetch_add_explicit(&store->number, floor - number, memory_order_relaxed);
}

static void open_shard(belay__store *store, belay__node_shard *shard)
{
    shard->is_open = true;
    store->mail_scan.is_stale = store->wait_scan.is_stale = true;
    belay__cluster_want(store, &store->cluster->wants_transit);
    store->cluster->takeovers += shard->tenure.is_orphaned;
    if (shard->tenure.is_orphaned)
        belay__trail_inherit(&store->trail);
}

static bool is_to_take(const belay__store *store, const belay__shard_set *set,
                       const belay__node_shard *shard)
{
    return set->offer && !shard->tenure.owner && shard->target == belay__store_process(store) &&
           shard->tenure.version <= version_of(set->offer);
}

static bool is_to_release(const belay__store *store, const belay__node_shard *shard)
{
    return shard->tenure.owner == belay__store_process(store) && !shard->is_open;
}

/* Returns false if a shard that is open here belongs to another, so the database has gone back. */
static bool follow_set(belay__store *store, belay__shard_set *set, const belay__shard_rows *rows,
                       view *seen)
{
    belay__cluster *cluster = store->cluster;
    uint64_t self = belay__store_process(store), targets[BELAY__ENTITY_SHARDS];
    belay__candidate *candidates = (belay__candidate *)(void *)seen->candidates.data;
    size_t count = 0;
    for (const belay__node_row *node = seen->nodes; node < seen->nodes_end; node++)
        if (node->state == BELAY__NODE_LIVE && strcmp(node->kind, set->name) == 0)
            candidates[count++] = node->candidate;
    belay__shards_assign(rows->tenures, candidates, count, targets);
    set->is_offered = count > 0;
    set->has_successor = false;
    for (size_t i = 0; i < count; i++)
        set->has_successor |= candidates[i].process != self && !candidates[i].is_draining &&
                              candidates[i].version >= version_of(set->offer);

    for (belay__node_shard *shard = set->shards; shard < set->shards + BELAY__ENTITY_SHARDS;
         shard++) {
        belay__tenure tenure = rows->tenures[shard - set->shards];
        if (shard->is_open && (tenure.owner != self || tenure.epoch != shard->tenure.epoch))
            return false;
        shard->tenure = tenure;
        shard->target = targets[shard - set->shards];
        bool is_kept =
            shard->target == self && set->offer && tenure.version == version_of(set->offer);
        if (tenure.owner == self && !shard->is_open && !is_kept)
            shard->closed_epoch = tenure.epoch;
        if (tenure.owner == self && !shard->is_open && shard->closed_epoch != tenure.epoch)
            open_shard(store, shard);
        if (shard->is_open && !is_kept) {
            shard->is_closing = true;
            belay__cluster_want(store, &cluster->has_closing);
        }
        if (is_to_take(store, set, shard) || is_to_release(store, shard))
            belay__cluster_want(store, &cluster->wants_renewal);
    }
    return true;
}

static belay__db_status follow(belay__store *store, view *seen, belay__ruling *ruling)
{
    seen->nodes = (const belay__node_row *)(void *)seen->node_bytes.data;
    size_t node_count = seen->node_bytes.size / sizeof *seen->nodes;
    seen->nodes_end = node_count ? seen->nodes + node_count : seen->nodes;
    /* This node may have been evicted since its renewal. A peer that has left after that owed it no
     * confirmations, so the mail that lacks one must not count as undelivered. */
    if (!node_count || state_of(seen, belay__store_process(store)) != BELAY__NODE_LIVE) {
        *ruling = BELAY__DEPOSED;
        return BELAY__DB_OK;
    }
    raise_number(store, seen->nodes->number);
    drop_peers(store, seen);
    if (!add_peers(store, seen) ||
        !belay__builder_reserve(&seen->candidates, node_count * sizeof(belay__candidate)))
        return belay__store_no_memory(store);
    for (size_t at = 0; at < seen->shard_bytes.size; at += sizeof(belay__shard_rows)) {
        const belay__shard_rows *rows = (void *)(seen->shard_bytes.data + at);
        belay__shard_set *set = belay__shard_set_get(store->cluster, slice_of_text(rows->kind));
        if (!set)
            return belay__store_no_memory(store);
        if (!follow_set(store, set, rows, seen))
            *ruling = BELAY__REWOUND;
    }
    return BELAY__DB_OK;
}

static belay__db_status read_tables(belay__store *store, belay_ctx *ctx, belay__ruling *ruling)
{
    view seen = {0};
    belay__db_status status =
        belay__leases_read(store->backend, &seen.shard_bytes, &seen.node_bytes);
    if (!status) {
        belay__store_lock(store);
        status = follow(store, &seen, ruling);
        belay__store_unlock(store, ctx);
    }
    belay__builder_clear(&seen.shard_bytes, 0);
    belay__builder_clear(&seen.node_bytes, 0);
    belay__builder_clear(&seen.candidates, 0);
    return status;
}

/* == Renewing == */

/* Mail that was sent to a node which alone has lost the carrier holds up its shards at the senders.
 * So after one lease that node gives itself up for dead, and joins again. */
static bool is_cut_off(belay__cluster *cluster, bool is_online, uint64_t now_ms)
{
    cluster->was_online |= is_online;
    if (is_online || !cluster->was_online || !cluster->has_online_peer)
        cluster->cut_off_ms = 0;
    else if (!cluster->cut_off_ms)
        cluster->cut_off_ms = now_ms;
    return cluster->cut_off_ms && now_ms - cluster->cut_off_ms >= cluster->lease_ms;
}

/* A node evicts nobody until it has itself reached the database for a whole lease. So after an
 * outage every owner has time to renew. */
static void prepare_renewal(belay__store *store, belay__renewal *renewal)
{
    belay__cluster *cluster = store->cluster;
    uint64_t now_ms = belay__cluster_now_ms();
    if (!cluster->connected_ms || !store->stats.available)
        cluster->connected_ms = now_ms;
    *renewal = (belay__renewal){.process = belay__store_process(store),
                                .lease_ms = cluster->lease_ms,
                                .may_evict = now_ms - cluster->connected_ms >= cluster->lease_ms,
                                .is_online = !cluster->is_stopping &&
                                             cluster->carrier->is_online(cluster->carrier)};
    if (is_cut_off(cluster, renewal->is_online, now_ms))
        renewal->state = BELAY__NODE_DEAD;
    for (belay__shard_set *set = cluster->sets; set; set = set->next) {
        if (set->offer)
            belay__renewal_offer(renewal, set->name, version_of(set->offer),
                                 set->offer & OFFER_DRAINS);
        for (belay__node_shard *shard = set->shards; shard < set->shards + BELAY__ENTITY_SHARDS;
             shard++) {
            unsigned index = (unsigned)(shard - set->shards);
            if (is_to_release(store, shard) && shard->closed_epoch == shard->tenure.epoch)
                belay__renewal_release(renewal, set->name, index, shard->tenure.epoch);
            else if (is_to_take(store, set, shard))
                belay__renewal_take(renewal, set->name, index, shard->tenure.epoch,
                                    version_of(set->offer));
        }
    }
}

static belay__db_status renew(belay__store *store, belay_ctx *ctx, belay__ruling *ruling)
{
    belay__cluster *cluster = store->cluster;
    belay__renewal renewal;
    belay__renewed renewed;
    belay__store_lock(store);
    prepare_renewal(store, &renewal);
    belay__store_unlock(store, ctx);
    belay__db_status status = belay__leases_renew(store->backend, &renewal, &renewed);
    if (status)
        return status;
    if (!renewed.epoch || renewal.state == BELAY__NODE_DEAD)
        *ruling = BELAY__DEPOSED;
    else if (renewed.epoch != cluster->epoch)
        status = read_tables(store, ctx, ruling);
    if (status || *ruling != BELAY__IN_ORDER)
        return status;
    belay__store_lock(store);
    cluster->epoch = renewed.epoch;
    store->other_totals = renewed.others;
    belay__forward_all(store);
    belay__courier_rouse(cluster);
    for (belay__peer *peer = cluster->peers; peer && renewed.has_changed; peer = peer->next)
        belay__peer_notify(cluster, peer, BELAY__RECORD_CHANGE);
    belay__store_unlock(store, ctx);
    return BELAY__DB_OK;
}

/* == The writer's cycle == */

static void update_offers(belay__store *store)
{
    belay__cluster *cluster = store->cluster;
    for (const belay__kind *kind = store->kinds; kind; kind = kind->next) {
        belay__shard_set *set = belay__shard_set_get(cluster, slice_of_text(kind->name));
        uint64_t offer = offer_of(kind);
        if (!set || set->offer == offer)
            continue;
        bool is_same_kind = offer && version_of(offer) == version_of(set->offer);
        for (belay__node_shard *shard = set->shards; shard < set->shards + BELAY__ENTITY_SHARDS;
             shard++) {
            shard->is_closing |= shard->is_open && !is_same_kind;
            cluster->has_closing |= shard->is_closing;
        }
        set->offer = offer;
        cluster->wants_renewal = true;
    }
}

static void begin_cycle(belay__store *store, bool is_idle_due)
{
    belay__cluster *cluster = store->cluster;
    update_offers(store);
    if (cluster->has_closing)
        belay__shards_close(store);
    cluster->renews = cluster->wants_renewal || is_idle_due;
    cluster->reads_transit = cluster->wants_transit || cluster->has_own_mail || is_idle_due;
    cluster->wants_renewal = cluster->wants_transit = cluster->has_own_mail = false;
    store->has_cluster_work = false;
    belay__mail_join(&cluster->taken_parked, &cluster->parked);
    for (belay__peer *peer = cluster->peers; peer; peer = peer->next) {
        peer->has_taken_mail = peer->has_mail;
        peer->has_mail = false;
    }
}

static belay__db_status end_cycle(belay__store *store, belay_ctx *ctx, belay__ruling *ruling)
{
    belay__cluster *cluster = store->cluster;
    belay__store_lock(store);
    for (belay__peer *peer = cluster->peers; peer; peer = peer->next)
        if (peer->has_taken_mail)
            belay__peer_notify(cluster, peer, BELAY__RECORD_TRANSIT);
    belay__parking_tell(store);
    /* Mail must not be read again before the commit that has its deletion. */
    bool reads_transit = cluster->reads_transit && !store->is_closed;
    cluster->reads_transit = false;
    belay__store_unlock(store, ctx);

    *ruling = BELAY__IN_ORDER;
    belay__db_status status = cluster->renews ? renew(store, ctx, ruling) : BELAY__DB_OK;
    if (!status && *ruling == BELAY__IN_ORDER && reads_transit)
        status = belay__transit_receive(store, ctx);
    return status;
}

static belay__db_status each_command(belay__store *store, belay__tuple_fn *visit, void *user)
{
    belay__db_status status =
        belay__leases_read_inbox(store->backend, belay__store_process(store), false);
    if (!status)
        belay__postgres_visit(store->backend, BELAY__COMMANDS, visit, user);
    return status;
}

static uint64_t epoch_of(const belay__store *store, belay__slice name)
{
    const belay__node_shard *shard = belay__shard_find(store->cluster, name);
    return shard && shard->is_open ? shard->tenure.epoch : 0;
}

static bool is_handing_over(const belay__kind *kind)
{
    belay__shard_set *set = belay__shard_set_find(kind->store->cluster, slice_of_text(kind->name));
    if (set && set->has_successor)
        for (belay__node_shard *shard = set->shards; shard < set->shards + BELAY__ENTITY_SHARDS;
             shard++)
            if (shard->tenure.owner == belay__store_process(kind->store))
                return true;
    return false;
}

/* == Joining and leaving == */

static belay__db_status join(belay__store *store, uint64_t process, belay__fence *before)
{
    const belay__cluster *cluster = store->cluster;
    return belay__leases_join(store->backend, process, cluster->carrier->address, cluster->lease_ms,
                              before);
}

/* Mail that has not been sent to anybody goes on waiting. */
static void reset(belay__store *store)
{
    belay__cluster *cluster = store->cluster;
    for (belay__shard_set *set = cluster->sets; set; set = set->next) {
        for (belay__node_shard *shard = set->shards; shard < set->shards + BELAY__ENTITY_SHARDS;
             shard++) {
            shard->tenure = (belay__tenure){0};
            shard->is_open = shard->is_closing = false;
            shard->target = shard->closed_epoch = 0;
        }
    }
    drop_peers(store, NULL);
    belay__forward_doubt(store, 0);
    belay__mail_clear(&cluster->parked);
    belay__mail_clear(&cluster->taken_parked);
    for (belay__shard_set *set = cluster->sets; set; set = set->next)
        for (belay__node_shard *shard = set->shards; shard < set->shards + BELAY__ENTITY_SHARDS;
             shard++)
            shard->refused_epoch = 0;
    cluster->epoch = cluster->cut_off_ms = 0;
    cluster->was_online = false;
    belay__cluster_want(store, &cluster->wants_renewal);
}

/* The tables are read at once, so that the first message finds the kinds of other nodes. */
static belay_err start(belay__store *store, belay_ctx *ctx)
{
    belay__ruling ruling = BELAY__IN_ORDER;
    if (renew(store, ctx, &ruling))
        return belay__error(BELAY_ESYSTEM, "%s: %s", store->name, store->backend->error.text);
    return belay__courier_start(store);
}

/* A peer takes what a node that has left did not confirm as not delivered. If that may be untrue,
 * the node is recorded as dead. */
static void leave(belay__store *store, belay_ctx *ctx, bool is_stored)
{
    belay__renewal renewal = {.process = belay__store_process(store)};
    renewal.state = is_stored && belay__courier_flush(store) ? BELAY__NODE_LEFT : BELAY__NODE_DEAD;
    belay__renewed renewed;
    if (is_stored)
        belay__leases_renew(store->backend, &renewal, &renewed);
    belay__courier_stop(store);

    belay__store_lock(store);
    drop_peers(store, NULL);
    belay__forward_abandon(store);
    belay__mail_join(&store->relayed, &store->cluster->replies);
    belay__store_unlock(store, ctx);
}

static void free_cluster(belay__store *store)
{
    belay__cluster *cluster = store->cluster;
    belay__courier_stop(store);
    store->is_closed = true;
    drop_peers(store, NULL);
    belay__forward_abandon(store);
    belay__mail_clear(&cluster->replies);
    for (belay__shard_set *set; (set = cluster->sets); free(set))
        cluster->sets = set->next;
    pthread_cond_destroy(&cluster->roused);
    free(cluster);
}

bool belay__cluster_create(belay__store *store, belay__carrier *carrier)
{
    static const belay__cluster_ops ops = {
        .join = join,
        .start = start,
        .end_cycle = end_cycle,
        .each_command = each_command,
        .leave = leave,
        .free = free_cluster,
        .reset = reset,
        .begin_cycle = begin_cycle,
        .route = belay__forward,
        .send_stored = belay__transit_send,
        .note_parked = belay__parking_note,
        .epoch_of = epoch_of,
        .is_handing_over = is_handing_over,
    };
    belay__cluster *cluster = calloc(1, sizeof *cluster);
    if (!cluster)
        return false;
    cluster->carrier = carrier;
    cluster->lease_ms = store->options.lease_ms;
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&cluster->roused, &monotonic);
    pthread_condattr_destroy(&monotonic);
    store->cluster = cluster;
    store->cluster_ops = &ops;
    return true;
}
