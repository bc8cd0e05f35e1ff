/* The C library's allocator, as the program and Belay's libraries see it. */
#include "sweep.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCKS_MAX = 1 << 16 };

static struct plan {
    _Atomic uint64_t count;
    uint64_t first, last;
} * plan;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block {
    uintptr_t hidden; /* inverted, so that this list keeps no leak from LeakSanitizer */
    uint64_t number;
    size_t size;
} blocks[BLOCKS_MAX];
static size_t block_count;

void heap_init(void)
{
    plan = sweep_share(sizeof *plan);
}

void heap_arm(uint64_t first, uint64_t last)
{
    *plan = (struct plan){.first = first, .last = last};
}

uint64_t heap_count(void)
{
    return plan->count;
}

bool heap_has_failed(void)
{
    return plan->first && plan->count >= plan->first;
}

void heap_audit(void)
{
    if (block_count)
        sweep_fail("%zu blocks have leaked, such as allocation %ju, of %zu bytes", block_count,
                   (uintmax_t)blocks[0].number, blocks[0].size);
}

static void forget(uintptr_t address)
{
    pthread_mutex_lock(&lock);
    for (size_t i = block_count; i-- > 0;) {
        if (blocks[i].hidden == ~address) {
            blocks[i] = blocks[--block_count];
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

WRAP(void *, realloc, void *old, size_t size)
{
    if (!plan) /* a sanitizer is starting */
        return REAL(realloc)(old, size);
    uint64_t number = ++plan->count;
    if (number >= plan->first && number <= plan->last) {
        errno = ENOMEM;
        return NULL;
    }
    forget((uintptr_t)old);
    void *block = REAL(realloc)(old, size);
    pthread_mutex_lock(&lock);
    if (block_count == BLOCKS_MAX)
        sweep_fail("there are more than %d blocks", BLOCKS_MAX);
    if (block)
        blocks[block_count++] = (struct block){~(uintptr_t)block, number, size};
    pthread_mutex_unlock(&lock);
    return block;
}

WRAP(void *, malloc, size_t size)
{
    return __wrap_realloc(NULL, size);
}

WRAP(void *, calloc, size_t count, size_t size)
{
    void *block = __wrap_malloc(count * size);
    return block ? memset(block, 0, count * size) : NULL;
}

WRAP(char *, strdup, const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = __wrap_malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

WRAP(void, free, void *block)
{
    forget((uintptr_t)block);
    REAL(free)(block);
}

/* What it allocates is for the life of the process, and it comes first. */
WRAP(belay_err, belay_isolation_start, void)
{
    belay_err err = REAL(belay_isolation_start)();
    if (!err)
        block_count = 0;
    return err;
}
