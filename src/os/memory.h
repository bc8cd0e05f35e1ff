/* Memory that processes share, as descriptors. It is sealed, because a process that could shrink
 * it could make another fault. Calls give -1 or NULL, and errno, on failure. */
#ifndef BELAY_OS_MEMORY_H
#define BELAY_OS_MEMORY_H

#include "base/base.h"

#include <stdatomic.h>

/* A multiple of every page size in use. */
enum { BELAY__PAGE_BYTES_MAX = 64 << 10 };

/* Zeroed memory whose size cannot change. */
BELAY_API int belay__memory_open(size_t size);

/* Maps it for reading and writing. */
BELAY_API void *belay__memory_map(int fd, size_t size);

/* Makes whole pages of this process's mapping read-only. */
int belay__memory_protect(void *memory, size_t size);

/* NULL is ignored. */
BELAY_API void belay__memory_unmap(void *memory, size_t size);

/* Memory that `fill(memory, arg)` writes, and that nobody can change afterwards. */
int belay__memory_freeze(size_t size, void (*fill)(void *memory, const void *arg), const void *arg);

/* Maps all of it for reading, provided that it is frozen. */
void *belay__memory_map_frozen(int fd, size_t *size);

/* Sleeps while a shared word has `value`, or a little less. */
void belay__word_wait(const _Atomic uint32_t *word, uint32_t value);
void belay__word_wake(_Atomic uint32_t *word);

#endif
