/* Memory that comes straight from the operating system, and can be given back to it. */
#ifndef BELAY_OS_PAGES_H
#define BELAY_OS_PAGES_H

#include "base/base.h"

/* Zeroed memory at a multiple of `alignment`, or NULL. Both numbers are multiples of 64 KiB.
 * With `huge` the system may back it with huge pages, which are faster but come whole. */
void *belay__pages_map(size_t size, size_t alignment, bool huge);
void belay__pages_unmap(void *pages, size_t size);

/* Gives the memory behind whole pages back. They stay mapped, and read as zero. False, with
 * nothing changed, if the range is not whole pages or is locked in memory. */
bool belay__pages_discard(void *pages, size_t size);

/* Asks the C library to give back what malloc() no longer uses. */
void belay__malloc_trim(void);

/* Whether the process runs under a tool that checks the use of malloc(), such as AddressSanitizer
 * or Valgrind. */
BELAY_API bool belay__memory_is_checked(void);

#endif
