/* Ending the asks of other nodes when their entity is parked. Only an asker's node knows which asks
 * are still open, so the owner just tells its peers the name, once the parking is stored.
 *
 * Replies from earlier turns may still be on their way, and an ask whose turn took effect must not
 * end as stopped. So the asks first wait in `parked_asks`, until their `timeout_ms`. */
#include "store/cluster.h"

#include <stdlib.h>

/* Without memory the asks still have their timeouts. */
void belay__parking_note(belay__store *store, belay__slice name)
{
    belay__mail *entry = belay__mail_create(&(belay__message){0}, name);
    if (entry)
        belay__mail_push(&store->cluster->parked, entry);
}

void belay__parking_tell(belay__store *store)
{
    belay__cluster *cluster = store->cluster;
    for (belay__mail *entry; (entry = belay__mail_pop(&cluster->taken_parked)); free(entry)) {
        belay__channel_record record = {BELAY__RECORD_PARKED, .name = belay__mail_name(entry)};
        const belay__entity *entity = belay__entity_find(store, record.name);
        if (entity && entity->is_loaded && !(entity->head.flags & BELAY__PARKED))
            continue; /* It has been released already, and may have taken new asks. */
        for (belay__peer *peer = cluster->peers; peer; peer = peer->next) {
            record.number = peer->seen_count;
            belay__peer_channel_write(&peer->channel, &record, true);
        }
        belay__courier_rouse(cluster);
    }
}

/* An ask that is already in doubt is left to end as lost. */
void belay__parking_hear(belay__cluster *cluster, belay__slice name)
{
    uint64_t until_ms = belay__cluster_now_ms() + BELAY__REPLY_GRACE_MS;
    belay__mail_queue asks = {0};
    belay__mail_join(&asks, &cluster->asks);
    for (belay__mail *ask; (ask = belay__mail_pop(&asks));) {
        bool ends = !ask->timeout_ms && belay__slice_equal(belay__mail_name(ask), name);
        if (ends)
            ask->timeout_ms = until_ms;
        belay__mail_push(ends ? &cluster->parked_asks : &cluster->asks, ask);
    }
}
