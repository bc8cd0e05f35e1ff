/* What every part of the library uses: hints, time arithmetic, randomness and the allocator. */
#ifndef BELAY_CORE_BASE_H
#define BELAY_CORE_BASE_H

#include <belay.h>

#include <assert.h>
#include <string.h>

/* For the library's own bugs only, never for a caller's mistake or the world's. */
#define BELAY__ASSERT(condition) assert(condition)

#define belay__likely(condition) __builtin_expect(!!(condition), 1)
#define belay__unlikely(condition) __builtin_expect(!!(condition), 0)
#define BELAY__INLINE static inline __attribute__((always_inline))
#define BELAY__NOINLINE __attribute__((noinline))

/* The struct of `type` whose `member` is at `pointer`. */
#define belay__container(pointer, type, member)                                                    \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#define BELAY__NEVER UINT64_MAX
#define BELAY__NS_PER_MS UINT64_C(1000000)

/* Time saturates at BELAY__NEVER. */
static inline uint64_t belay__ms_to_ns(uint64_t ms)
{
    return ms > BELAY__NEVER / BELAY__NS_PER_MS ? BELAY__NEVER : ms * BELAY__NS_PER_MS;
}

static inline uint64_t belay__later(uint64_t time_ns, uint64_t by_ns)
{
    return by_ns > BELAY__NEVER - time_ns ? BELAY__NEVER : time_ns + by_ns;
}

/* The next number of a SplitMix64 sequence. */
static inline uint64_t belay__random(uint64_t *state)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

/* The user's allocator, or the C library's if `call` is NULL. */
typedef struct belay__allocator {
    void *(*call)(void *user, void *block, size_t size);
    void *user;
} belay__allocator;

BELAY_API void *belay__malloc(const belay__allocator *allocator, size_t size);
BELAY_API void *belay__zalloc(const belay__allocator *allocator, size_t size);
BELAY_API void *belay__realloc(const belay__allocator *allocator, void *block, size_t size);
BELAY_API void belay__free(const belay__allocator *allocator, void *block);

#endif
