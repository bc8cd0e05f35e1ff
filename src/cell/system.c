/* A system's references, and its shared maps. */
#include "cell/system.h"

void belay__system_release(belay_system *system)
{
    /* Acquire and release: the last holder sees all that the others did. Pairs with itself. */
    if (atomic_fetch_sub_explicit(&system->refcount, 1, memory_order_acq_rel) == 1)
        system->free(system);
}

void belay__shard_tidy(belay__shard *shard, const belay__allocator *allocator)
{
    belay__lock_take(&shard->lock);
    uint32_t size = belay__map_wanted_size(&shard->map);
    belay__lock_drop(&shard->lock);
    void *buckets = size ? belay__zalloc(allocator, size * sizeof(belay__map_node *)) : NULL;
    if (!buckets)
        return;
    belay__lock_take(&shard->lock);
    buckets = belay__map_rehash(&shard->map, buckets, size);
    belay__lock_drop(&shard->lock);
    belay__free(allocator, buckets);
}
