/* A hash table of keys and values that may expire. Its memory is the C library's. */
#ifndef KV_TABLE_H
#define KV_TABLE_H

#include "protocol.h"

#define NEVER UINT64_MAX

/* A slot of the table, which fills one cache line. It may move at the table's next change. */
typedef struct entry {
    uint64_t hash;       /* 0 if the slot is empty */
    uint64_t expires_ns; /* or NEVER */
    uint32_t key_size, value_size;
    union { /* the key, and then the value */
        char here[40];
        char *elsewhere;
    };
} entry;

/* Zero is empty. */
typedef struct table {
    entry *slots;
    size_t slot_count, count;
    size_t swept; /* the slot at which the next sweep begins */
} table;

/* Makes the hashes of this process unlike any other's. Call it before the first one. */
void table_seed(void);
uint64_t table_hash(text key);

/* The entry, whether or not it has expired; or NULL. */
entry *table_find(const table *self, text key);

/* Sets the key's value, which then never expires. NULL when memory has run out. */
entry *table_put(table *self, text key, text value);

void table_remove(table *self, entry *found);

/* Removes what has expired from the next hundredth of the table. */
void table_sweep(table *self, uint64_t now_ns);

/* Takes a table, as a cleanup for belay_defer(). */
void table_free(void *self);

text entry_value(const entry *found);

#endif
