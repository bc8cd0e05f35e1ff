/* Converting between refs, addresses and names. */
#include "store/engine.h"

#include <stdio.h>

enum { ONCE_REF_LIFE_MS = 10 * 60 * 1000 };

belay__slice belay__store_address(belay__store *store, belay_ref ref,
                                  unsigned char out[static BELAY__ADDRESS_MAX])
{
    belay__slice address = {0};
    if (ref.id & BELAY__ROUTED_BIT)
        address = belay__directory_find(&store->directory, ref, out);
    return address.size ? address
                        : belay__target_write_actor(out, belay__store_process(store), ref);
}

bool belay__is_foreign_ask(const belay__store *store, belay__target target)
{
    if (!store->cluster || target.type != BELAY__TO_ACTOR ||
        belay__take_number(&target.id, 8) == belay__store_process(store))
        return false;
    return belay__engine_is_ask((belay_ref){belay__take_number(&target.id, 8)});
}

belay_ref belay__store_ref(belay__store *store, belay__slice address)
{
    belay__target target = belay__target_read(address);
    if (target.type == BELAY__TO_NOBODY || target.type == BELAY__TO_ACTOR) {
        belay_ref ref = belay__target_actor(target, belay__store_process(store));
        if (ref.id || !store->cluster || target.type == BELAY__TO_NOBODY)
            return ref.id ? ref : BELAY__LOST_REF;
    }
    uint64_t now_ms = belay__engine_wall_ms(store->system);
    uint64_t life_ms = target.type == BELAY__TO_ONCE ? ONCE_REF_LIFE_MS
                       : target.type == BELAY__TO_RECEIPT || belay__is_foreign_ask(store, target)
                           ? store->options.id_life_ms
                           : UINT64_MAX;
    return belay__directory_add(&store->directory, address, now_ms,
                                belay__later_ms(now_ms, life_ms));
}

belay__kind *belay__kind_find(const belay__store *store, belay__slice name)
{
    belay__kind *kind = name.size <= BELAY_KIND_MAX ? store->kinds : NULL;
    while (kind && (kind->name[name.size] || memcmp(kind->name, name.data, name.size) != 0))
        kind = kind->next;
    return kind;
}

void belay__entity_path(belay__store *store, belay__slice name, char *out, size_t room)
{
    belay__store_lock(store);
    const belay__kind *kind = belay__kind_find(store, belay__name_kind(name));
    bool has_path = kind && kind->path[0];
    int size = snprintf(out, room, "%s%s/", has_path ? "" : "/",
                        has_path ? kind->path : (const char *)name.data);
    pthread_mutex_unlock(&store->mutex);
    if ((size_t)size < room)
        belay__key_print(belay__name_key(name), out + size, room - (size_t)size);
}
