/* The net effect of some commits: for each item the latest put or deletion. It holds the part of
 * SQLite's log that is not folded yet, one commit on its way to PostgreSQL, or all of a store in
 * memory. One thread uses it at a time, and zero is empty. */
#ifndef BELAY_STORE_MEMTABLE_H
#define BELAY_STORE_MEMTABLE_H

#include "base/map.h"
#include "store/tuple.h"

/* The items of one entity in one table. */
typedef struct belay__item_group {
    belay__map_node node;
    belay__items items;
    uint16_t name_size;
    unsigned char name[];
} belay__item_group;

typedef struct belay__memtable {
    belay__map maps[BELAY__RELATIONS];
    belay__builder groups[BELAY__RELATIONS]; /* arrays of pointers */
    size_t bytes;
} belay__memtable;

/* Applies a commit. False if it is damaged or memory has run out; some of it may be applied. */
bool belay__memtable_apply(belay__memtable *memtable, belay__slice commit);

/* The entity's items in that table, deleted ones included. Never NULL. */
const belay__items *belay__memtable_find(belay__memtable *memtable, belay__relation relation,
                                         belay__slice name);

/* Orders a table's groups by name, for belay__memtable_each(). */
void belay__memtable_sort(belay__memtable *memtable, belay__relation relation);

/* Visits a table's puts and deletions. Returns false if `visit` did. */
bool belay__memtable_each(const belay__memtable *memtable, belay__relation relation,
                          belay__tuple_fn *visit, void *user);

void belay__memtable_clear(belay__memtable *memtable);

#endif
