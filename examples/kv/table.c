/* Open addressing with linear probing. A short key and its value lie in their slot, so most
 * requests wait for memory only once. */
#include "table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>

enum { SLOTS_MIN = 64, HUGE_PAGE_BYTES = 2 << 20, SWEEPS_PER_ROUND = 100 };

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
    return mix(mix(hash, word), 0) | UINT64_C(1) << 63;
}

static bool is_elsewhere(const entry *slot)
{
    return (size_t)slot->key_size + slot->value_size > sizeof slot->here;
}

static const char *bytes_of(const entry *slot)
{
    return is_elsewhere(slot) ? slot->elsewhere : slot->here;
}

text entry_value(const entry *found)
{
    return (text){bytes_of(found) + found->key_size, found->value_size};
}

/* The key's slot, or the empty one where it belongs. */
static entry *slot_for(const table *self, text key, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        entry *slot = &self->slots[i & (self->slot_count - 1)];
        if (!slot->hash || (slot->hash == hash && slot->key_size == key.size &&
                            memcmp(bytes_of(slot), key.bytes, key.size) == 0))
            return slot;
    }
}

entry *table_find(const table *self, text key)
{
    entry *slot = self->count ? slot_for(self, key, table_hash(key)) : NULL;
    return slot && slot->hash ? slot : NULL;
}

static bool grow(table *self)
{
    table larger = {.slot_count = self->slot_count ? 2 * self->slot_count : SLOTS_MIN,
                    .count = self->count};
    size_t size = larger.slot_count * sizeof(entry);
    larger.slots = aligned_alloc(size < HUGE_PAGE_BYTES ? sizeof(entry) : HUGE_PAGE_BYTES, size);
    if (!larger.slots)
        return false;
    if (size >= HUGE_PAGE_BYTES)
        madvise(larger.slots, size, MADV_HUGEPAGE);
    memset(larger.slots, 0, size);
    for (size_t i = 0; i < self->slot_count; i++) {
        const entry *old = &self->slots[i];
        if (old->hash)
            *slot_for(&larger, (text){bytes_of(old), old->key_size}, old->hash) = *old;
    }
    free(self->slots);
    *self = larger;
    return true;
}

entry *table_put(table *self, text key, text value)
{
    if (2 * self->count >= self->slot_count && !grow(self))
        return NULL;
    entry fresh = {.hash = table_hash(key),
                   .expires_ns = NEVER,
                   .key_size = (uint32_t)key.size,
                   .value_size = (uint32_t)value.size};
    entry *slot = slot_for(self, key, fresh.hash);
    char *bytes = fresh.here, *old = is_elsewhere(slot) ? slot->elsewhere : NULL;
    if (!is_elsewhere(&fresh))
        free(old);
    else if (!(bytes = fresh.elsewhere = realloc(old, key.size + value.size)))
        return NULL;
    memcpy(bytes, key.bytes, key.size);
    memcpy(bytes + key.size, value.bytes, value.size);
    self->count += !slot->hash;
    *slot = fresh;
    return slot;
}

/* Later entries move back into the gap, unless that is before where their search begins. */
void table_remove(table *self, entry *found)
{
    size_t mask = self->slot_count - 1, gap = (size_t)(found - self->slots);
    if (is_elsewhere(found))
        free(found->elsewhere);
    for (size_t i = (gap + 1) & mask; self->slots[i].hash; i = (i + 1) & mask) {
        if (((i - self->slots[i].hash) & mask) >= ((i - gap) & mask)) {
            self->slots[gap] = self->slots[i];
            gap = i;
        }
    }
    self->slots[gap] = (entry){0};
    self->count--;
}

void table_sweep(table *self, uint64_t now_ns)
{
    for (size_t i = 0; self->count && i <= self->slot_count / SWEEPS_PER_ROUND; i++) {
        entry *slot = &self->slots[self->swept++ & (self->slot_count - 1)];
        while (slot->hash && slot->expires_ns <= now_ns)
            table_remove(self, slot);
    }
}

void table_free(void *table_to_free)
{
    table *self = table_to_free;
    for (size_t i = 0; i < self->slot_count; i++)
        if (is_elsewhere(&self->slots[i]))
            free(self->slots[i].elsewhere);
    free(self->slots);
}
