/* A system's process, its references, and its shared maps. */
#include "cell/system.h"

#include "base/error.h"

/* How many forks lie between the first system and this process. It changes only in a fresh child,
 * which has one thread. */
static unsigned fork_depth;

static void note_fork(void)
{
    fork_depth++;
    belay__runner *r = belay__runner_current();
    if (r) /* A callback has forked. The fast path of belay_send() would not notice. */
        belay__store_relaxed(r->ctx.cell_limit, 0);
}

belay_err belay__system_claim(belay_system *system)
{
    static _Atomic bool is_counting;
    /* Sequentially consistent. Two threads may both register the handler, which does no harm. */
    if (!is_counting && pthread_atfork(NULL, NULL, note_fork))
        return belay__no_memory();
    is_counting = true;
    system->fork_depth = fork_depth;
    return BELAY_OK;
}

belay_err belay__system_check(const belay_system *system)
{
    if (!system)
        return belay__error(BELAY_EINVAL, "system: is NULL");
    if (belay__unlikely(system->fork_depth != fork_depth))
        return belay__error(
            BELAY_EPLACEMENT,
            "the system belongs to the process that called fork(); create it after the fork");
    return BELAY_OK;
}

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
