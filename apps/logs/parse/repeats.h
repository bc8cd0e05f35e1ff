/* Keys that come more than once. A database keeps only one value of a repeated key of a JSON
 * object, so all the values are gathered in an array. */
#ifndef LOGS_REPEATS_H
#define LOGS_REPEATS_H

#include "entry.h"

/* A cheap test that rules out repeats in most records: a Bloom filter. All zero is empty. */
typedef struct logs_seen_keys {
    uint64_t bits[4];
    bool may_repeat;
} logs_seen_keys;

static inline void logs_seen_keys_add(logs_seen_keys *seen, logs_text key)
{
    size_t hash = key.size * 67 + (size_t)(unsigned char)logs_at(key, 0) * 29 +
                  (size_t)(unsigned char)logs_at(key, key.size / 2) * 7 +
                  (unsigned char)logs_at(key, key.size - 1);
    uint64_t *word = &seen->bits[hash / 64 % LOGS_COUNT(seen->bits)];
    uint64_t bit = UINT64_C(1) << hash % 64;
    seen->may_repeat |= (*word & bit) != 0;
    *word |= bit;
}

/* Gathers the repeats in the object, still without its closing brace, that the entry's fields have
 * from the offset `start` on. Each array stands where its key first came. */
void logs_gather_repeats(logs_entry *entry, size_t start);

#endif
