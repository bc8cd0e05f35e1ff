/* What every part of the library uses: hints, time arithmetic, randomness and the allocator. */
#ifndef BELAY_BASE_BASE_H
#define BELAY_BASE_BASE_H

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

/* Copies between `part` and twice as many bytes, as two moves that may overlap. */
BELAY__INLINE void belay__copy_ends(char *to, const char *from, size_t size, size_t part)
{
    memcpy(to, from, part);
    memcpy(to + size - part, from + size - part, part);
}

enum { BELAY__SMALL_COPY_BYTES = 64 };

/* memcpy() for up to BELAY__SMALL_COPY_BYTES, where a call would cost more than the copy. */
BELAY__INLINE void belay__copy_small(void *to, const void *from, size_t size)
{
    if (belay__likely(size - 8 <= 8)) {
        belay__copy_ends(to, from, size, 8);
    } else if (size > 32) {
        belay__copy_ends(to, from, size, 32);
    } else if (size > 16) {
        belay__copy_ends(to, from, size, 16);
    } else if (size >= 4) {
        belay__copy_ends(to, from, size, 4);
    } else if (size) {
        belay__copy_ends(to, from, size, 1);
        ((char *)to)[size / 2] = ((const char *)from)[size / 2];
    }
}

/* memcpy() for hot paths, where most sizes are small. */
BELAY__INLINE void belay__copy(void *to, const void *from, size_t size)
{
    if (belay__likely(size <= BELAY__SMALL_COPY_BYTES))
        belay__copy_small(to, from, size);
    else
        memcpy(to, from, size);
}

/* Sets two neighbouring fields with one store. A load of both can then be served from the
 * processor's store buffer, which it cannot after two stores. */
BELAY__INLINE void belay__pair_store(void *fields, uint32_t first, uint32_t second)
{
    bool little = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;
    uint64_t both = little ? (uint64_t)second << 32 | first : (uint64_t)first << 32 | second;
    memcpy(fields, &both, sizeof both);
}

static inline uint64_t belay__min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t belay__max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `unit` is a power of two. */
BELAY__INLINE size_t belay__round_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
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
