/* What a system holds: its memory, through an allocator that counts, and the descriptors. */
#ifndef SUPPORT_GAUGE_H
#define SUPPORT_GAUGE_H

#include <stddef.h>

/* For belay_config's `allocate`. */
void *gauge_allocate(void *user, void *block, size_t size);

size_t gauge_bytes(void);

/* The most bytes that were in use since the last call. */
size_t gauge_peak_bytes(void);

/* Makes the allocation fail that comes after `count` more, and no other; a negative count none.
 * Returns what was left of the earlier count, which is negative if that failure has happened. */
long gauge_fail_after(long count);

/* How many descriptors the process has open. */
size_t gauge_descriptors(void);

#endif
