/* The counters are relaxed, so that they hide no race from ThreadSanitizer. */
#include "support/gauge.h"

#include <dirent.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef union header {
    size_t size;
    max_align_t alignment;
} header;

static _Atomic size_t bytes, peak_bytes;
static _Atomic long until_failure = -1;

static void count(size_t before, size_t after)
{
    size_t now = atomic_fetch_add_explicit(&bytes, after - before, memory_order_relaxed);
    now += after - before;
    if (now > atomic_load_explicit(&peak_bytes, memory_order_relaxed))
        atomic_store_explicit(&peak_bytes, now, memory_order_relaxed);
}

void *gauge_allocate(void *user, void *block, size_t size)
{
    (void)user;
    header *head = block ? (header *)block - 1 : NULL;
    size_t before = head ? head->size : 0;
    if (!size) {
        count(before, 0);
        free(head);
        return NULL;
    }
    if (atomic_fetch_sub_explicit(&until_failure, 1, memory_order_relaxed) == 0)
        return NULL;
    head = realloc(head, sizeof *head + size);
    if (!head)
        return NULL;
    head->size = size;
    count(before, size);
    return head + 1;
}

size_t gauge_bytes(void)
{
    return bytes;
}

size_t gauge_peak_bytes(void)
{
    return atomic_exchange(&peak_bytes, bytes);
}

long gauge_fail_after(long count)
{
    return atomic_exchange(&until_failure, count);
}

size_t gauge_descriptors(void)
{
    size_t open = 0;
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        abort();
    while (readdir(folder))
        open++;
    closedir(folder);
    return open;
}
