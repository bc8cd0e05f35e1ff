#include "os/pages.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void *belay__pages_map(size_t size, size_t alignment, bool huge)
{
    char *mapped =
        mmap(NULL, size + alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        return NULL;
    size_t before = belay__round_up((uintptr_t)mapped, alignment) - (uintptr_t)mapped;
    if (before)
        munmap(mapped, before);
    munmap(mapped + before + size, alignment - before);
    madvise(mapped + before, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    return mapped + before;
}

void belay__pages_unmap(void *pages, size_t size)
{
    munmap(pages, size);
}

bool belay__pages_discard(void *pages, size_t size)
{
    enum { HUGE_BYTES = 2 << 20 };
    if (((uintptr_t)pages | size) % (size_t)sysconf(_SC_PAGESIZE))
        return false;
    /* The kernel would otherwise fill the hole again, to make a huge page of it. The advice covers
     * whole huge pages, so that it does not cut the mapping into many. */
    size_t before = (uintptr_t)pages % HUGE_BYTES;
    madvise((char *)pages - before, belay__round_up(before + size, HUGE_BYTES), MADV_NOHUGEPAGE);
    return madvise(pages, size, MADV_DONTNEED) == 0;
}

void belay__malloc_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* AddressSanitizer's runtime defines it, whether or not this library was built for that. */
extern int __asan_address_is_poisoned(const volatile void *address)
    __attribute__((weak, visibility("default")));

bool belay__memory_is_checked(void)
{
    const char *preloads = getenv("LD_PRELOAD");
    return __asan_address_is_poisoned || (preloads && strstr(preloads, "vgpreload_memcheck"));
}
