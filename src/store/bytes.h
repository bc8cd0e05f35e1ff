/* Bytes: borrowed slices, a growing buffer, little-endian numbers, and a keyed hash.
 *
 * Stored data depends on the byte order and on the hash, so neither may ever change. */
#ifndef BELAY_STORE_BYTES_H
#define BELAY_STORE_BYTES_H

#include "base/base.h"

#include <endian.h>

/* `data` may be NULL if `size` is 0. */
typedef struct belay__slice {
    const unsigned char *data;
    size_t size;
} belay__slice;

static inline belay__slice belay__slice_of(const void *data, size_t size)
{
    return (belay__slice){data, size};
}

/* As memcmp(), where a prefix comes first. */
static inline int belay__slice_compare(belay__slice a, belay__slice b)
{
    size_t common = a.size < b.size ? a.size : b.size;
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static inline bool belay__slice_equal(belay__slice a, belay__slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* Takes `size` bytes, which it must have, off the front of `rest`. */
static inline belay__slice belay__slice_take(belay__slice *rest, size_t size)
{
    belay__slice front = {rest->data, size};
    if (size)
        *rest = (belay__slice){rest->data + size, rest->size - size};
    return front;
}

/* Each belay__put function writes at `to`, and returns the end of what it wrote. */
static inline unsigned char *belay__put_slice(unsigned char *to, belay__slice slice)
{
    if (!slice.size)
        return to; /* which may be NULL */
    memcpy(to, slice.data, slice.size);
    return to + slice.size;
}

static inline unsigned char *belay__put_number(unsigned char *to, uint64_t number, size_t size)
{
    number = htole64(number);
    memcpy(to, &number, size);
    return to + size;
}

/* With the highest byte first, so that the bytes sort as the numbers do. */
static inline unsigned char *belay__put_sortable(unsigned char *to, uint64_t number)
{
    number = htobe64(number);
    memcpy(to, &number, sizeof number);
    return to + sizeof number;
}

static inline uint64_t belay__take_number(belay__slice *rest, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, belay__slice_take(rest, size).data, size);
    return le64toh(number);
}

static inline uint64_t belay__sortable_at(const unsigned char *bytes)
{
    uint64_t number;
    memcpy(&number, bytes, sizeof number);
    return be64toh(number);
}

/* A buffer that grows. Zero is empty. */
typedef struct belay__builder {
    unsigned char *data;
    size_t size, room;
} belay__builder;

/* Makes room for `more` bytes. False when memory has run out. */
bool belay__builder_reserve(belay__builder *builder, size_t more);

/* Appends the bytes. False when memory has run out. */
bool belay__builder_add(belay__builder *builder, const void *data, size_t size);

/* Empties it, and frees its memory if there is more than `keep_bytes`. */
void belay__builder_clear(belay__builder *builder, size_t keep_bytes);

static inline belay__slice belay__builder_slice(const belay__builder *builder)
{
    return (belay__slice){builder->data, builder->size};
}

/* SipHash-1-3. With a secret key, nobody can choose inputs that collide. */
uint64_t belay__siphash(const uint64_t key[static 2], belay__slice input);

#endif
