/* Stored mail between shards. The sender's commit puts it in transit, and a commit of the
 * receiver's owner deletes it there and files it as ordinary mail, so it arrives exactly once.
 *
 * It goes this way even if one node has both shards, since they may have been apart a moment ago.
 * Its item is its number and its sender's process. A node raises its counter above all others when
 * it takes a shard, and its commits are in order, so one entity's mail appears in the order of its
 * numbers. */
#include "store/cluster.h"

#include <stdlib.h>

void belay__transit_send(belay__store *store, belay__mail *mail)
{
    belay__cluster *cluster = store->cluster;
    belay__slice name = belay__mail_name(mail);
    belay__stamp_version(mail, belay__kind_find(store, belay__name_kind(name)));
    unsigned char item[BELAY__COMMAND_ITEM_BYTES] = {BELAY__VERB_MAIL};
    belay__put_sortable(belay__put_sortable(item + 1, belay__store_number(store)),
                        belay__store_process(store));
    belay__tuple_write(&store->commit, &(belay__tuple){.relation = BELAY__COMMANDS,
                                                       .name = name,
                                                       .item = {item, sizeof item},
                                                       .value = belay__mail_value(mail)});
    store->totals.waiting++;

    const belay__node_shard *shard = belay__shard_find(cluster, name);
    belay__peer *owner = shard ? belay__peer_find(cluster, shard->tenure.owner) : NULL;
    if (owner)
        owner->has_mail = true;
    cluster->has_own_mail |= shard && shard->is_open;
    free(mail);
}

typedef struct page {
    belay__store *store;
    size_t count;
    bool is_out_of_memory;
} page;

static bool file_mail(void *user, const belay__tuple *tuple)
{
    page *found = user;
    belay__store *store = found->store;
    const belay__node_shard *shard = belay__shard_find(store->cluster, tuple->name);
    if (!shard || !shard->is_open)
        return true;
    belay__message message;
    if (!belay__message_read(tuple->value, &message))
        message = (belay__message){.type = BELAY_RESERVED, .data = tuple->value};
    belay__mail *mail = belay__mail_create(&message, tuple->name);
    if (!mail || !belay__builder_reserve(&store->commit,
                                         2 * belay__mail_tuple_size(mail->name_size, mail->size))) {
        free(mail);
        found->is_out_of_memory = true;
        return false;
    }
    belay__tuple_write(&store->commit, &(belay__tuple){.relation = BELAY__COMMANDS,
                                                       .is_deleted = true,
                                                       .name = tuple->name,
                                                       .item = tuple->item});
    store->totals.waiting--;
    belay__route_stored(store, mail, belay__name_shard(tuple->name));
    found->count++;
    return true;
}

belay__db_status belay__transit_receive(belay__store *store, belay_ctx *ctx)
{
    belay__db_status status =
        belay__leases_read_inbox(store->backend, belay__store_process(store), true);
    if (status)
        return status;
    page found = {.store = store};
    belay__store_lock(store);
    belay__postgres_visit(store->backend, BELAY__COMMANDS, file_mail, &found);
    /* There may be more. Reading again costs little beside the commit that follows anyway. */
    store->cluster->wants_transit |= found.count > 0;
    belay__store_unlock(store, ctx);
    return found.is_out_of_memory ? belay__store_no_memory(store) : BELAY__DB_OK;
}
