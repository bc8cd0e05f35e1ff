/* The courier: the thread that acts on what the peers have sent, and sends what is written to their
 * channels. All that gathers while it is busy goes out in one packet for each peer. */
#include "store/cluster.h"

#include <unistd.h>

enum { IDLE_MS = 500, SIFT_MS = 50, FLUSH_MS = 1000 };

/* Runs on a thread of the carrier's. A process that is not known may have joined a moment ago, and
 * will send the packet again. */
static void receive(void *user, const belay__packet *packet)
{
    belay__store *store = user;
    belay__cluster *cluster = store->cluster;
    belay__store_lock(store);
    belay__peer *peer = belay__peer_find(cluster, packet->from);
    if (packet->to == belay__store_process(store)) {
        if (peer)
            belay__peer_channel_take(&peer->channel, packet);
        else if (packet->offset == 0)
            belay__cluster_want(store, &cluster->wants_renewal);
        belay__courier_rouse(cluster);
    }
    pthread_mutex_unlock(&store->mutex);
}

/* Appends the packets that are due, each followed by its data. Returns whether a channel will need
 * another look soon. A packet for which there is no memory is as if it were lost. */
static bool gather(belay__store *store, belay__builder *packets, uint64_t now_ms)
{
    belay__cluster *cluster = store->cluster;
    size_t data_max = cluster->carrier->data_max(cluster->carrier);
    bool is_busy = false;
    for (belay__peer *peer = cluster->peers; peer; peer = peer->next) {
        belay__packet packet = {peer->address, belay__store_process(store), .to = peer->process};
        while (belay__peer_channel_next(&peer->channel, now_ms, data_max, &packet)) {
            if (belay__builder_reserve(packets, sizeof packet + packet.size)) {
                belay__builder_add(packets, &packet, sizeof packet);
                belay__builder_add(packets, packet.data, packet.size);
            }
        }
        is_busy |= !belay__peer_channel_is_flushed(&peer->channel);
    }
    return is_busy;
}

static void send_all(belay__carrier *carrier, belay__builder *packets)
{
    enum { KEEP_BYTES = 1 << 20 };
    for (belay__slice rest = belay__builder_slice(packets); rest.size;) {
        belay__packet packet;
        memcpy(&packet, belay__slice_take(&rest, sizeof packet).data, sizeof packet);
        packet.data = belay__slice_take(&rest, packet.size).data;
        carrier->send(carrier, &packet);
    }
    belay__builder_clear(packets, KEEP_BYTES);
}

static void *run(void *user)
{
    belay__store *store = user;
    belay__cluster *cluster = store->cluster;
    belay__builder packets = {0};
    uint64_t sift_ms = 0;
    bool is_pacing = false;
    belay__thread_name("belay-courier");
    belay__store_lock(store);
    while (!cluster->is_stopping) {
        uint64_t now_ms = belay__cluster_now_ms();
        for (belay__peer *peer = cluster->peers; peer; peer = peer->next)
            belay__forward_read(store, peer);
        bool has_sifted = now_ms >= sift_ms;
        if (has_sifted) {
            is_pacing = belay__forward_pace(store, now_ms);
            belay__forward_sift(store, now_ms);
            sift_ms = now_ms + SIFT_MS;
        }
        bool is_busy = gather(store, &packets, now_ms) || is_pacing || !has_sifted;
        belay__mail_queue replies = {0};
        belay__mail_join(&replies, &cluster->replies);
        cluster->is_roused = false;
        belay__store_unlock(store, cluster->ctx);

        belay__output_send(store, cluster->ctx, &replies);
        send_all(cluster->carrier, &packets);

        struct timespec until = belay__timespec(
            belay__clock_ns() + belay__ms_to_ns(is_busy ? BELAY__CHANNEL_DELAY_MS : IDLE_MS));
        belay__store_lock(store);
        if (!cluster->is_roused)
            pthread_cond_timedwait(&cluster->roused, &store->mutex, &until);
    }
    pthread_mutex_unlock(&store->mutex);
    belay__builder_clear(&packets, 0);
    return NULL;
}

belay_err belay__courier_start(belay__store *store)
{
    belay__cluster *cluster = store->cluster;
    belay_err err = belay_ctx_open(store->system, &cluster->ctx);
    if (!err)
        err = belay__thread_start(&cluster->courier, run, store);
    if (err) {
        belay_ctx_close(cluster->ctx);
        cluster->ctx = NULL;
        return err;
    }
    cluster->carrier->listen(cluster->carrier, receive, store);
    return BELAY_OK;
}

bool belay__courier_flush(belay__store *store)
{
    for (uint64_t until_ms = belay__cluster_now_ms() + FLUSH_MS;; usleep(1000)) {
        bool is_flushed = true;
        belay__store_lock(store);
        for (const belay__peer *peer = store->cluster->peers; peer; peer = peer->next)
            is_flushed &= belay__peer_channel_is_flushed(&peer->channel) &&
                          peer->told_count == peer->seen_count && !peer->unconfirmed.last;
        pthread_mutex_unlock(&store->mutex);
        if (is_flushed || belay__cluster_now_ms() >= until_ms)
            return is_flushed;
    }
}

void belay__courier_stop(belay__store *store)
{
    belay__cluster *cluster = store->cluster;
    belay__store_lock(store);
    bool is_running = !cluster->is_stopping && cluster->ctx;
    cluster->is_stopping = true;
    belay__courier_rouse(cluster);
    pthread_mutex_unlock(&store->mutex);
    if (!is_running)
        return;
    cluster->carrier->listen(cluster->carrier, NULL, NULL);
    pthread_join(cluster->courier, NULL);
    belay_ctx_close(cluster->ctx);
    cluster->ctx = NULL;
}
