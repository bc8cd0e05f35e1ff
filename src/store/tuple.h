/* The data model. All that is stored is a tuple of one of a few tables, which share one shape:
 *
 *     (entity's name, item) -> (due time, value)
 *
 * A name is a kind, a zero byte and a key, so names sort by kind and then by key. A name also
 * decides a shard, which never changes. A commit is a list of tuples to put or delete, in which a
 * later one overrides an earlier one. So applying a commit twice is the same as applying it once.
 * format.h says what the items and values are. */
#ifndef BELAY_STORE_TUPLE_H
#define BELAY_STORE_TUPLE_H

#include "store/bytes.h"

#include <belay/store.h>

/* The numbers are stored. */
typedef enum belay__relation {
    BELAY__ENTITIES,
    BELAY__ROWS,
    BELAY__WAITS,    /* has due times */
    BELAY__MAIL,     /* is read in pages */
    BELAY__RECEIPTS, /* has due times, after which the database deletes the tuple */
    BELAY__QUARANTINE,
    BELAY__COMMANDS, /* an operator writes these, and the owner deletes them */
} belay__relation;

enum {
    BELAY__RELATIONS = BELAY__COMMANDS + 1,
    BELAY__ENTITY_SHARDS = 256,
    BELAY__NAME_MAX = BELAY_KIND_MAX + 1 + BELAY_KEY_MAX,
    BELAY__ITEM_MAX = 255,
    BELAY__TUPLE_HEADER_BYTES = 16,
};

/* The latest due time. Databases have signed numbers. */
#define BELAY__NEVER_MS ((uint64_t)INT64_MAX)

static inline uint64_t belay__later_ms(uint64_t time_ms, uint64_t by_ms)
{
    return by_ms > BELAY__NEVER_MS - time_ms ? BELAY__NEVER_MS : time_ms + by_ms;
}

/* The name of the table in SQL. */
const char *belay__relation_name(belay__relation relation);

static inline bool belay__relation_has_due(belay__relation relation)
{
    return relation == BELAY__WAITS || relation == BELAY__RECEIPTS;
}

/* Its slices are borrowed. */
typedef struct belay__tuple {
    belay__relation relation;
    bool is_deleted;
    belay__slice name, item, value;
    uint64_t due_ms; /* 0 in a table without due times */
} belay__tuple;

/* Sees one tuple, which is valid during the call. Returns whether it wants more. */
typedef bool belay__tuple_fn(void *user, const belay__tuple *tuple);

/* == Names == */

/* Writes a name to `out`. The slice is empty if the kind or the key is too long. */
belay__slice belay__name_join(unsigned char out[static BELAY__NAME_MAX], belay__slice kind,
                              belay__slice key);

static inline belay__slice belay__name_kind(belay__slice name)
{
    return (belay__slice){name.data, strnlen((const char *)name.data, name.size)};
}

static inline belay__slice belay__name_key(belay__slice name)
{
    size_t skipped = belay__name_kind(name).size + 1;
    return skipped <= name.size ? (belay__slice){name.data + skipped, name.size - skipped}
                                : (belay__slice){name.data, 0};
}

/* A hash that is the same in every process. */
uint64_t belay__name_hash(belay__slice name);

static inline unsigned belay__name_shard(belay__slice name)
{
    return (unsigned)(belay__name_hash(name) % BELAY__ENTITY_SHARDS);
}

/* Writes a key as text, with "%XX" for '%', '/', space and every byte that is not printable ASCII.
 * It is cut to fit. */
void belay__key_print(belay__slice key, char *out, size_t room);

/* == Commits == */

static inline size_t belay__tuple_size(size_t name_size, size_t item_size, size_t value_size)
{
    return BELAY__TUPLE_HEADER_BYTES + name_size + item_size + value_size;
}

/* Appends a tuple to a commit that has room for it. If the value's data is NULL, the caller fills
 * it in at the result. */
unsigned char *belay__tuple_write(belay__builder *commit, const belay__tuple *tuple);

/* Takes the first tuple off a commit. False at the end, and for damaged bytes, which it leaves. */
bool belay__tuple_read(belay__slice *commit, belay__tuple *tuple);

/* == Items in memory == */

/* An owned copy of a tuple's item, due time and value. */
typedef struct belay__item {
    uint64_t due_ms;
    uint32_t value_size;
    uint8_t key_size;
    bool is_deleted;
    _Alignas(8) unsigned char bytes[]; /* the value, and then the key */
} belay__item;

/* NULL when memory has run out. Free it with free(). As in belay__tuple_write(), the value's data
 * may be NULL. */
belay__item *belay__item_create(belay__slice key, belay__slice value, uint64_t due_ms);

static inline belay__slice belay__item_key(const belay__item *item)
{
    return (belay__slice){item->bytes + item->value_size, item->key_size};
}

static inline belay__slice belay__item_value(const belay__item *item)
{
    return (belay__slice){item->bytes, item->value_size};
}

/* About how much memory it takes. */
static inline size_t belay__item_bytes(const belay__item *item)
{
    return item ? 32 + (size_t)item->key_size + item->value_size : 0;
}

static inline belay__tuple belay__item_tuple(const belay__item *item, belay__relation relation,
                                             belay__slice name)
{
    return (belay__tuple){.relation = relation,
                          .is_deleted = item->is_deleted,
                          .name = name,
                          .item = belay__item_key(item),
                          .value = belay__item_value(item),
                          .due_ms = item->due_ms};
}

/* Items in the order of their keys. Zero is empty. The array has a gap where the latest item was
 * added or removed, so runs of changes at either end or in the middle move little. */
typedef struct belay__items {
    belay__item **slots;
    uint32_t count, room;
    uint32_t gap; /* how many items come before it */
    uint32_t bytes;
} belay__items;

static inline belay__item *belay__items_at(const belay__items *items, size_t index)
{
    return items->slots[index < items->gap ? index : index + items->room - items->count];
}

/* The index of the first item whose key is not below `key`. */
size_t belay__items_seek(const belay__items *items, belay__slice key);

/* The item with this key, or NULL. */
belay__item *belay__items_find(const belay__items *items, belay__slice key);

/* Makes room for one more item; room is never given back. False when memory has run out. */
bool belay__items_reserve(belay__items *items);

/* Puts `item`, or nothing if that is NULL, in the place of the item with this key, and returns that
 * one or NULL. There must be room. */
belay__item *belay__items_swap(belay__items *items, belay__slice key, belay__item *item);

/* Puts a copy of the tuple's item. False when memory has run out. */
bool belay__items_put(belay__items *items, const belay__tuple *tuple);

void belay__items_clear(belay__items *items);

#endif
