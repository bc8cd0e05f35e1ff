#include "os/memory.h"

#include "os/poller.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's numbers, spelled out because musl ships no kernel headers. */
enum { FUTEX_WAIT_SHARED = 0, FUTEX_WAKE_SHARED = 1, POPULATE_FOR_WRITING = 23 };

enum { FIXED = F_SEAL_SHRINK | F_SEAL_GROW, FROZEN = FIXED | F_SEAL_WRITE };

static int give_up(int fd)
{
    int error = errno;
    belay__close(fd);
    errno = error;
    return -1;
}

static void *map(int fd, size_t size, int access, int flags)
{
    void *memory = mmap(NULL, size, access, flags, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

int belay__memory_open(size_t size)
{
    /* Past this limit ftruncate() would raise SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
        errno = EFBIG;
        return -1;
    }
    int fd = memfd_create("belay", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0 || fcntl(fd, F_ADD_SEALS, FIXED) < 0)
        return give_up(fd);
    return fd;
}

void *belay__memory_map(int fd, size_t size)
{
    void *memory = map(fd, size, PROT_READ | PROT_WRITE, MAP_SHARED);
    /* A process that is forked from this one must not write to it. */
    if (memory)
        madvise(memory, size, MADV_DONTFORK);
    return memory;
}

int belay__memory_protect(void *memory, size_t size)
{
    return mprotect(memory, size, PROT_READ);
}

void belay__memory_unmap(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

int belay__memory_freeze(size_t size, void (*fill)(void *memory, const void *arg), const void *arg)
{
    int fd = belay__memory_open(size);
    /* Reserved first, so that a lack of memory is an error and no SIGBUS. */
    if (fd < 0 || (errno = posix_fallocate(fd, 0, (off_t)size)) != 0)
        return give_up(fd);
    void *memory = belay__memory_map(fd, size);
    if (!memory)
        return give_up(fd);
    madvise(memory, size, POPULATE_FOR_WRITING); /* Saves a fault a page, from Linux 5.14 on. */
    fill(memory, arg);
    munmap(memory, size);
    return fcntl(fd, F_ADD_SEALS, FROZEN) < 0 ? give_up(fd) : fd;
}

void *belay__memory_map_frozen(int fd, size_t *size)
{
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat status;
    if (seals < 0 || (seals & FROZEN) != FROZEN || fstat(fd, &status) < 0) {
        errno = EINVAL;
        return NULL;
    }
    *size = (size_t)status.st_size;
    return map(fd, *size, PROT_READ, MAP_PRIVATE);
}

void belay__word_wait(const _Atomic uint32_t *word, uint32_t value)
{
    syscall(SYS_futex, word, FUTEX_WAIT_SHARED, value, NULL, NULL, 0);
}

void belay__word_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_SHARED, 1, NULL, NULL, 0);
}
