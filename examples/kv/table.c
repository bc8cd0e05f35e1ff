#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

enum { BUCKETS_MIN = 64, SWEEPS_PER_ROUND = 100 };

static uint64_t seed[2] = {0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9};

void table_seed(void)
{
    if (getrandom(seed, sizeof seed, 0) < 0) {
        /* The constants serve, except against clients that choose keys which collide. */
    }
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
    __extension__ unsigned __int128 product = (unsigned __int128)(hash ^ word) * (seed[1] | 1);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t table_hash(text key)
{
    uint64_t hash = seed[0], word;
    size_t i = 0;
    for (; i + sizeof word <= key.size; i += sizeof word) {
        memcpy(&word, key.bytes + i, sizeof word);
        hash = mix(hash, word);
    }
    for (word = key.size; i < key.size; i++)
        word = word << 8 | (unsigned char)key.bytes[i];
    return mix(mix(hash, word), 0);
}

/* The link to the key's entry, or the empty one at the end of its bucket. */
static entry **link_to(const table *self, text key, uint64_t hash)
{
    entry **link = &self->buckets[hash & (self->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || (*link)->key_size != key.size ||
                     memcmp((*link)->bytes, key.bytes, key.size) != 0))
        link = &(*link)->next;
    return link;
}

entry *table_find(const table *self, text key)
{
    return self->count ? *link_to(self, key, table_hash(key)) : NULL;
}

/* Without memory for more buckets, the chains grow. */
static void grow(table *self)
{
    size_t count = self->bucket_count ? 2 * self->bucket_count : BUCKETS_MIN;
    entry **buckets = calloc(count, sizeof *buckets);
    if (!buckets)
        return;
    for (size_t i = 0; i < self->bucket_count; i++) {
        for (entry *each = self->buckets[i], *next; each; each = next) {
            next = each->next;
            each->next = buckets[each->hash & (count - 1)];
            buckets[each->hash & (count - 1)] = each;
        }
    }
    free(self->buckets);
    self->buckets = buckets;
    self->bucket_count = count;
}

entry *table_put(table *self, text key, text value)
{
    if (self->count >= self->bucket_count)
        grow(self);
    if (!self->buckets)
        return NULL;
    uint64_t hash = table_hash(key);
    entry **link = link_to(self, key, hash), *found = *link;
    if (!found || found->value_size != value.size) {
        entry *next = found ? found->next : NULL;
        found = realloc(found, sizeof *found + key.size + value.size);
        if (!found)
            return NULL;
        self->count += !*link;
        *link = found;
        *found = (entry){next, hash, NEVER, (uint32_t)key.size, (uint32_t)value.size};
        memcpy(found->bytes, key.bytes, key.size);
    }
    found->expires_ns = NEVER;
    memcpy(found->bytes + key.size, value.bytes, value.size);
    return found;
}

static void unlink_entry(table *self, entry **link)
{
    entry *found = *link;
    *link = found->next;
    self->count--;
    free(found);
}

void table_remove(table *self, entry *found)
{
    entry **link = &self->buckets[found->hash & (self->bucket_count - 1)];
    while (*link != found)
        link = &(*link)->next;
    unlink_entry(self, link);
}

void table_sweep(table *self, uint64_t now_ns)
{
    for (size_t i = 0; self->count && i <= self->bucket_count / SWEEPS_PER_ROUND; i++) {
        self->swept = (self->swept + 1) & (self->bucket_count - 1);
        for (entry **link = &self->buckets[self->swept]; *link;) {
            if ((*link)->expires_ns <= now_ns)
                unlink_entry(self, link);
            else
                link = &(*link)->next;
        }
    }
}

void table_free(void *table_to_free)
{
    table *self = table_to_free;
    for (size_t i = 0; i < self->bucket_count; i++)
        while (self->buckets[i])
            unlink_entry(self, &self->buckets[i]);
    free(self->buckets);
}
