/* Reading a memtable on top of older tuples, which the caller feeds in order. The store in memory
 * feeds none. */
#ifndef BELAY_STORE_OVERLAY_H
#define BELAY_STORE_OVERLAY_H

#include "store/backend.h"
#include "store/memtable.h"

/* One belay__read under way. */
typedef struct belay__overlay {
    const belay__read *read;
    belay__tuple_fn *visit;
    const belay__items *newer;
    size_t next; /* in `newer` */
    bool is_paged;
    bool is_done; /* no older tuple is wanted any more */
    size_t count, bytes;
} belay__overlay;

belay__overlay belay__overlay_begin(belay__memtable *memtable, const belay__read *read,
                                    belay__tuple_fn *visit);

/* Takes the next older tuple; a belay__tuple_fn. */
bool belay__overlay_feed(void *overlay, const belay__tuple *older);

/* There are no more older tuples. */
void belay__overlay_end(belay__overlay *overlay);

/* Adds the size of the value to a uint64_t; a belay__tuple_fn. */
bool belay__overlay_measure(void *bytes, const belay__tuple *tuple);

/* The earliest places after a bookmark, of all that it is offered in any order. */
typedef struct belay__shortlist {
    const belay__bookmark *after;
    belay__bookmark *places; /* room for twice BELAY__UPCOMING_COUNT, made when it is needed */
    size_t count;
    bool is_cut; /* the first BELAY__UPCOMING_COUNT are sorted, and nothing later is wanted */
    bool is_out_of_memory;
} belay__shortlist;

/* A belay__tuple_fn. */
bool belay__shortlist_offer(void *shortlist, const belay__tuple *tuple);

/* Visits the places in order, and frees them. False if memory had run out. */
bool belay__shortlist_end(belay__shortlist *shortlist, belay__relation relation,
                          belay__tuple_fn *visit, void *user);

/* A scan of a whole table under way. */
typedef struct belay__overlay_scan {
    belay__item_group *const *groups;
    size_t group_count, next; /* the next item of the first group */
    belay__relation relation;
    belay__tuple_fn *visit;
    void *user;
    bool is_done;
} belay__overlay_scan;

belay__overlay_scan belay__overlay_scan_begin(belay__memtable *memtable, belay__relation relation,
                                              belay__tuple_fn *visit, void *user);

/* Takes the next older tuple, or NULL at the end; a belay__tuple_fn. */
bool belay__overlay_scan_feed(void *scan, const belay__tuple *older);

#endif
