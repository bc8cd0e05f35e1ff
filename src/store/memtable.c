#include "store/memtable.h"

#include <stdlib.h>

/* What a group takes besides its own size: its slots in the arrays, and malloc's headers. */
enum { GROUP_OVERHEAD_BYTES = 64 };
enum { BATCH = 32 };

static const belay__allocator heap;

static belay__slice name_of(const belay__item_group *group)
{
    return (belay__slice){group->name, group->name_size};
}

static belay__item_group **groups_of(const belay__memtable *memtable, size_t relation,
                                     size_t *count)
{
    *count = memtable->groups[relation].size / sizeof(belay__item_group *);
    return (belay__item_group **)(void *)memtable->groups[relation].data;
}

static belay__item_group *find_group(belay__map *map, belay__slice name, uint64_t hash)
{
    belay__map_node *node = belay__map_find(map, hash);
    while (node && !belay__slice_equal(name_of((belay__item_group *)node), name))
        node = belay__map_find_next(node);
    return (belay__item_group *)node;
}

static belay__item_group *group_for(belay__memtable *memtable, const belay__tuple *tuple,
                                    uint64_t hash)
{
    belay__map *map = &memtable->maps[tuple->relation];
    belay__item_group *group = find_group(map, tuple->name, hash);
    if (group)
        return group;
    group = malloc(sizeof *group + tuple->name.size);
    if (!group || !belay__builder_add(&memtable->groups[tuple->relation], &group,
                                      sizeof(belay__item_group *))) {
        free(group);
        return NULL;
    }
    *group = (belay__item_group){.node.key = hash, .name_size = (uint16_t)tuple->name.size};
    belay__put_slice(group->name, tuple->name);
    belay__map_add(map, &heap, &group->node);
    memtable->bytes += sizeof *group + tuple->name.size + GROUP_OVERHEAD_BYTES;
    return group;
}

static bool put(belay__memtable *memtable, belay__items *items, const belay__tuple *tuple)
{
    belay__item *old = belay__items_find(items, tuple->item);
    if (old && old->value_size == tuple->value.size) {
        belay__put_slice(old->bytes, tuple->value);
        old->due_ms = tuple->due_ms;
        old->is_deleted = tuple->is_deleted;
        return true;
    }
    memtable->bytes -= items->bytes;
    bool is_put = belay__items_put(items, tuple);
    memtable->bytes += items->bytes;
    return is_put;
}

/* Finding a group and its item takes several cache misses in a row. Taking each step for a whole
 * batch of tuples lets the misses of different tuples overlap. */
static bool apply_batch(belay__memtable *memtable, const belay__tuple *tuples, size_t count)
{
    uint64_t hashes[BATCH];
    const belay__item_group *likely[BATCH];
    for (size_t i = 0; i < count; i++)
        hashes[i] = belay__name_hash(tuples[i].name);
    for (size_t i = 0; i < count; i++)
        belay__map_prefetch(&memtable->maps[tuples[i].relation], hashes[i]);
    for (size_t i = 0; i < count; i++)
        likely[i] =
            (belay__item_group *)belay__map_find(&memtable->maps[tuples[i].relation], hashes[i]);
    for (size_t i = 0; i < count; i++)
        if (likely[i])
            __builtin_prefetch(likely[i]->items.slots);
    for (size_t i = 0; i < count; i++)
        if (likely[i] && likely[i]->items.count)
            __builtin_prefetch(belay__items_at(&likely[i]->items, 0), 1);
    for (size_t i = 0; i < count; i++) {
        belay__item_group *group = group_for(memtable, &tuples[i], hashes[i]);
        if (!group || !put(memtable, &group->items, &tuples[i]))
            return false;
    }
    return true;
}

bool belay__memtable_apply(belay__memtable *memtable, belay__slice commit)
{
    belay__tuple tuples[BATCH];
    for (size_t count = BATCH; count == BATCH;) {
        for (count = 0; count < BATCH && belay__tuple_read(&commit, &tuples[count]);)
            count++;
        if (!apply_batch(memtable, tuples, count))
            return false;
    }
    return commit.size == 0;
}

const belay__items *belay__memtable_find(belay__memtable *memtable, belay__relation relation,
                                         belay__slice name)
{
    static const belay__items none;
    belay__map *map = &memtable->maps[relation];
    const belay__item_group *group =
        map->count ? find_group(map, name, belay__name_hash(name)) : NULL;
    return group ? &group->items : &none;
}

static int compare_groups(const void *a, const void *b)
{
    return belay__slice_compare(name_of(*(belay__item_group *const *)a),
                                name_of(*(belay__item_group *const *)b));
}

void belay__memtable_sort(belay__memtable *memtable, belay__relation relation)
{
    size_t count;
    belay__item_group **groups = groups_of(memtable, relation, &count);
    if (count > 1)
        qsort(groups, count, sizeof(belay__item_group *), compare_groups);
}

bool belay__memtable_each(const belay__memtable *memtable, belay__relation relation,
                          belay__tuple_fn *visit, void *user)
{
    size_t count;
    belay__item_group **groups = groups_of(memtable, relation, &count);
    for (size_t i = 0; i < count; i++) {
        const belay__items *items = &groups[i]->items;
        for (size_t j = 0; j < items->count; j++) {
            belay__tuple tuple =
                belay__item_tuple(belay__items_at(items, j), relation, name_of(groups[i]));
            if (!visit(user, &tuple))
                return false;
        }
    }
    return true;
}

void belay__memtable_clear(belay__memtable *memtable)
{
    for (size_t relation = 0; relation < BELAY__RELATIONS; relation++) {
        size_t count;
        belay__item_group **groups = groups_of(memtable, relation, &count);
        belay__map_clear(&memtable->maps[relation], &heap);
        for (size_t i = 0; i < count; i++) {
            belay__items_clear(&groups[i]->items);
            free(groups[i]);
        }
        belay__builder_clear(&memtable->groups[relation], 0);
    }
    memtable->bytes = 0;
}
